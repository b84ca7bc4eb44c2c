"""EEG-informed fMRI: maps of where BOLD follows each EEG component (Sajda et al. 2009)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.eeg.behavior import relate_to_behavior
from nipype_decoding.core.analyses.eeg.discriminant import AMPLITUDE, discriminate, with_folds
from nipype_decoding.core.analyses.eeg.recording import join_trials
from nipype_decoding.core.analyses.eeg.regressors import Regressors, component_designs
from nipype_decoding.core.errors import InputError, concerning, in_prose
from nipype_decoding.core.glm.design import design_table
from nipype_decoding.core.glm.effects import fixed_effects
from nipype_decoding.core.glm.model import Run
from nipype_decoding.core.glm.trials import find_correctness
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.tables import column, has_column
from nipype_decoding.io.epochs import find_epochs, later_parts, read_recordings
from nipype_decoding.io.outputs import Output
from nipype_decoding.sources.base import Dataset, Found, Made, Ports, Preview
from nipype_decoding.sources.runs import FromRuns, reading_costs

# Without named components there is one, at the highest peak of the whole epoch.
_ANY_TIME = {"peak": (-1000.0, 1000.0)}
_DISCRIMINANT_WORDS = {
    "l2": "L2-penalized logistic regression",
    "l1": "L1-penalized logistic regression",
    "elastic-net": "elastic-net logistic regression",
    "bilinear": "logistic regression with space x time bilinear weights",
}


@dataclass(frozen=True, kw_only=True)
class EegComponents(FromRuns):
    """Discriminates two classes in EEG, and fits the components' amplitudes to fMRI runs.

    The fields are the parameters of `discriminate` and `component_designs`, with `folder` as in
    `Epochs`, `components` as the range of times in which each may peak, and `choice` as the column
    of chosen classes.
    """

    target: str
    folder: str | None = None
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    components: Mapping[str, Sequence[float]] = field(default_factory=dict)
    window_s: float = 0.06
    lock: str = "stimulus"
    band_hz: Sequence[float] = ()
    discriminant: str = "l2"
    n_permutations: int | None = None
    seed: int = 0
    identifier: str = "trial"
    conditions: Sequence[str] = ()
    evidence: bool = False
    timed: bool = False
    strength: str | None = None
    choice: str | None = None

    kind = "eeg-components"
    ports = (*FromRuns.ports, "in_files")
    file_fields = ("mesh", "folder")

    def find(self, dataset: Dataset, label: str) -> Found:
        found = super().find(dataset, label)
        paths = find_epochs(dataset.bids_dir, self.folder, label, found.task)
        # MNE splits a large file, and the later parts are read along with the first.
        parts = [part for path in paths for part in (path, *later_parts(path))]
        return replace(
            found, ports={**found.ports, "in_files": paths}, files=[*found.files, *parts]
        )

    @classmethod
    def files_behind(cls, ports: Ports) -> list[Path]:
        return [part for path in ports.get("in_files", ()) for part in later_parts(Path(path))]

    @classmethod
    def preview(cls, sources: Sequence[Self], ports: Ports) -> list[Preview]:
        (source,) = sources
        runs, space, _ = source.load(ports)
        trials = join_trials(read_recordings(ports["in_files"], source.keep))
        with concerning(ports["in_files"][0]):
            trials = with_folds(trials[column(trials, source.target).notna()], source.target)
            # Noise stands in for the amplitudes to come.
            rng = np.random.default_rng(0)
            names = source.components or _ANY_TIME
            trials = trials.reset_index(drop=True).assign(
                **{AMPLITUDE + name: rng.random(len(trials)) for name in names}
            )
            # Called for its checks of the choices and strengths.
            source._behavior(trials)
        regressors = source._regressors(trials, runs)
        costs: dict[str, Any] = reading_costs(runs, space)
        preview = Preview(
            samples=next(iter(regressors.designs.values())).samples,
            roles=Roles(),
            space=space,
            summary=f"{len(trials)} epochs; {regressors.notes[0]}",
            warnings=regressors.warnings,
            **costs,
        )
        return [preview]

    @classmethod
    def make(
        cls, sources: Sequence[Self], ports: Ports, with_noise: bool, num_threads: int
    ) -> list[Made]:
        (source,) = sources
        with concerning(ports["in_files"][0]):
            trials, components, outputs = source._discriminate(ports["in_files"], num_threads)
        maps, tables = source.fit(trials, ports, num_threads, components if source.timed else None)
        return [Made(maps, [*outputs, *tables])]

    def fit(
        self,
        trials: pd.DataFrame,
        ports: Ports,
        num_threads: int,
        timing: pd.DataFrame | None = None,
    ) -> Made:
        """The components' maps, with the regressors' collinearity and the design."""
        runs, space, series = self.load(ports)
        designs, collinearity, notes, warnings = self._regressors(trials, runs, timing)
        # A run without any EEG trial has no design.
        images = [series[position] for position in designs]
        maps = fixed_effects(images, list(designs.values()), space, self.noise_model, num_threads)
        matrices = design_table(
            {runs[position].name: design for position, design in designs.items()}
        )
        remarks = {"Notes": notes, "Warnings": warnings}
        return Made(
            maps,
            [Output(collinearity, "collinearity", metadata=remarks), Output(matrices, "design")],
        )

    def _discriminate(
        self, paths: Sequence[str], num_threads: int
    ) -> tuple[pd.DataFrame, pd.DataFrame, list[Output]]:
        found = discriminate(
            read_recordings(paths, self.keep),
            self.target,
            window_s=self.window_s,
            lock=self.lock,
            rt_column=self.rt_column,
            band_hz=self.band_hz or None,
            estimator=self.discriminant,
            n_permutations=self.n_permutations,
            seed=self.seed,
            num_threads=num_threads,
        )
        components = found.components(self.components or _ANY_TIME)
        trials = found.trials_with(components)
        tables = {
            "scores": found.scores,
            "components": components,
            "forward": found.forward_table(components),
            "amplitudes": found.amplitude_table(self.target, self.rt_column),
            "epochs": trials,
        }
        of_eeg = {"Title": "EEG", "Lock": self.lock}
        outputs = [Output(table, suffix, metadata=of_eeg) for suffix, table in tables.items()]
        outputs.append(Output(found.as_patterns(), metadata=of_eeg))
        for suffix, table in self._behavior(trials).items():
            sentences = []
            if suffix == "drifts":
                sentences.append(
                    "Drift rates were estimated in closed form from the share of correct trials "
                    "and their times (Wagenmakers et al., 2007)."
                )
            metadata = {"Title": "EEG, behavior", "Methods": {"Analysis": sentences}}
            outputs.append(Output(table, suffix, metadata=metadata))
        # A regressor at the component's own time lasts as long as its window.
        return trials, components.assign(duration=self.window_s), outputs

    def _behavior(self, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
        choice = self.choice or ("choice" if has_column(trials, "choice") else None)
        # Without choices or their correctness there is no behavior to relate the EEG to.
        if not (choice or find_correctness(trials)):
            return {}
        return relate_to_behavior(trials, self.target, choice, self.strength, self.rt_column)

    def _regressors(
        self, trials: pd.DataFrame, runs: Sequence[Run], timing: pd.DataFrame | None = None
    ) -> Regressors:
        if timing is not None and self.lock == "response":
            raise InputError("Regressors at a component's own time need stimulus-locked windows.")
        return component_designs(
            trials,
            runs,
            self.target,
            identifier=self.identifier,
            conditions=self.conditions,
            strength=self.strength,
            evidence=self.evidence,
            timing=timing,
            high_pass_s=self.high_pass_s,
        )

    def describe(self) -> Iterator[str]:
        feature = (
            "log power from {:g} to {:g} Hz".format(*self.band_hz) if self.band_hz else "amplitude"
        )
        yield (
            f"EEG trials were discriminated by {_DISCRIMINANT_WORDS[self.discriminant]} on their "
            f"{feature} in a sliding window of {1000 * self.window_s:g} ms, locked to the "
            f"{self.lock}, and scored on held-out runs or folds (Sajda et al., 2009)."
        )
        sign = " toward the trial's own class" if self.evidence else ""
        link = f"matched by {self.identifier}"
        if self.conditions:
            link = f"averaged for each {in_prose(self.conditions)}"
        place = " at the component's own time" if self.timed else ""
        yield (
            f"Each component's held-out amplitude{sign}, {link}, modulated one regressor{place}, "
            "beside the unmodulated events and reaction time; none was orthogonalized."
        )
        yield "Events were convolved with SPM's canonical response."
        yield from self.describe_noise()
