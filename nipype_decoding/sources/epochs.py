"""Patterns from M/EEG epochs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from nipype_decoding.core.analyses.eeg import recording
from nipype_decoding.core.analyses.eeg.epochs import average_trials, describe_times, sensor_space
from nipype_decoding.core.errors import concerning, in_prose
from nipype_decoding.core.glm import labels
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.paths import entity_in
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.io.epochs import find_epochs, later_parts, list_recordings, read_recordings
from nipype_decoding.sources.base import Dataset, Found, Made, Ports, Preview, Source


@dataclass(frozen=True)
class Epochs(Source):
    """M/EEG epochs as MNE writes them, with a pattern per trial and time.

    Parameters
    ----------
    target
        A column of the metadata, or ``event`` for the events' names.
    folder
        Holds each participant's ``*epo.fif`` files. By default ``derivatives/eeg`` or
        ``derivatives/mne-bids-pipeline``, or else the dataset itself.
    task, by, keep, classes
        As in `FirstLevel`.
    window_s, step_s
        Average a sliding window of this length, moved by this step.
    n_averaged
        Average this many trials of a class within their fold.

    Examples
    --------
    >>> list(Epochs("category", window_s=0.02).describe())[-1]
    'Samples were averaged in a sliding window of 20 ms.'
    """

    target: str
    folder: str | None = None
    task: str | None = None
    by: Sequence[str] = ()
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    window_s: float | None = None
    step_s: float | None = None
    n_averaged: int = 1

    kind = "epochs"
    file_fields = ("folder",)
    incidental = ("task", "folder")

    def batch(self) -> Any:
        return as_record([self.folder, self.task, self.keep, self.window_s, self.step_s])

    def participants(self, dataset: Dataset) -> list[str]:
        paths = list_recordings(dataset.bids_dir, self.folder)
        return sorted({entity_in(path, "sub") or "" for path in paths})

    def find(self, dataset: Dataset, label: str) -> Found:
        paths = find_epochs(dataset.bids_dir, self.folder, label, self.task)
        return Found(
            ports={"in_files": paths},
            files=[part for path in paths for part in (path, *later_parts(path))],
            task=entity_in(paths[0], "task"),
        )

    @classmethod
    def files_behind(cls, ports: Ports) -> list[Path]:
        return [part for path in ports.get("in_files", ()) for part in later_parts(Path(path))]

    @classmethod
    def preview(cls, sources: Sequence[Self], ports: Ports) -> list[Preview]:
        first = sources[0]
        parts = read_recordings(ports["in_files"], first.keep)
        with concerning(ports["in_files"][0]):
            channels = recording.locate_channels(parts[0], recording.shared_channels(parts))
            trials = recording.join_trials(parts)
            # Every time has the same trials, so two of them show any problem.
            samples, roles = describe_times(trials, parts[0].times[:2])
            every = Patterns(np.empty((len(samples), 0)), samples, roles=roles)
            chosen = [source._chosen(every) for source in sources]
        n_times = len(parts[0].times)
        return [
            Preview(
                samples=patterns.samples,
                roles=patterns.roles,
                space=sensor_space(channels),
                summary=f"{len(trials)} epochs of {n_times} samples in {len(parts)} files",
                reading_gb=32e-9 * len(trials) * n_times * len(channels),
            )
            for patterns in chosen
        ]

    @classmethod
    def make(
        cls, sources: Sequence[Self], ports: Ports, with_noise: bool, num_threads: int
    ) -> list[Made]:
        first = sources[0]
        parts = read_recordings(ports["in_files"], first.keep)
        with concerning(ports["in_files"][0]):
            every = Patterns.from_epochs(parts, first.window_s, first.step_s)
            return [Made(source._chosen(every), []) for source in sources]

    def _chosen(self, patterns: Patterns) -> Patterns:
        targets = labels.read_labels(patterns.samples, self.target)
        for wanted in self.classes.values():
            labels.require_matches(targets, self.target, wanted)
        targets = labels.pool(targets, self.classes) if self.classes else targets
        patterns = patterns.replace(samples=patterns.samples.assign(**{self.target: targets}))
        # `take` copies the values, so it is spared where every epoch has a label.
        if targets.isna().any():
            patterns = patterns.take(targets.notna())
        if self.n_averaged == 1:
            return patterns
        return average_trials(patterns, [self.target, *self.by], self.n_averaged)

    def describe(self) -> Iterator[str]:
        yield "Each type of sensor was divided by its standard deviation over trials."
        for name, values in self.keep.items():
            yield f"Only epochs with {name} equal to {in_prose(values, 'or')} were used."
        for name, values in self.classes.items():
            yield f"The class {name} pooled {in_prose(values)}."
        if self.window_s:
            yield f"Samples were averaged in a sliding window of {1000 * self.window_s:g} ms."
        if self.n_averaged > 1:
            yield f"Each {self.n_averaged} trials of a class were averaged within their fold."
