"""Patterns that another program estimated."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, collecting_warnings, concerning, in_prose
from nipype_decoding.core.formats.finding import list_betas, refuse_copies, require_runs
from nipype_decoding.core.formats.listing import Listing
from nipype_decoding.core.glm import labels
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.paths import PARTICIPANT, fill_participant
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.samples import result_labels
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.spaces.mesh import BUNDLED
from nipype_decoding.core.tables import column
from nipype_decoding.io.outputs import Output
from nipype_decoding.io.runs import mesh_of
from nipype_decoding.sources.base import Dataset, Found, Made, Ports, Preview, Source


@dataclass(frozen=True)
class ExistingBetas(Source):
    """Betas from SPM, FEAT, AFNI or GLMsingle, or any images with a table.

    Parameters
    ----------
    paths
        ``SPM.mat``, ``.feat`` folders, a stats bucket, GLMsingle's file, or images. Each may hold
        ``{participant}``, and ``*`` for several runs or images.
    target
        The column of the classes. The readers give ``condition``.
    table
        More columns: one row per beta, or one per ``condition``. Images and GLMsingle need it, and
        take the ``.tsv`` file of the same name by default.
    mask
        The brain mask. For GLMsingle it also gives the grid.
    by, keep, classes
        As in `FirstLevel`.
    normalize
        Divide by the root of the residual variance, where the program wrote one.
    task, space, mesh
        For the names of the results; and for a surface, its midthickness files.

    Examples
    --------
    >>> ExistingBetas("glm/sub-{participant}/SPM.mat").target
    'condition'
    """

    paths: str | Sequence[str]
    target: str = "condition"
    table: str | None = None
    mask: str | None = None
    by: Sequence[str] = ()
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    normalize: bool = True
    task: str | None = None
    space: str | None = None
    mesh: Sequence[str] = ()

    kind = "existing-betas"
    ports = ("in_files", "table_file", "mask_files", "mesh_name", "mesh_files")
    file_fields = ("paths", "table", "mask", "mesh")
    incidental = ("task", "space")

    @property
    def _patterns(self) -> list[str]:
        return (
            [str(self.paths)] if isinstance(self.paths, str | Path) else list(map(str, self.paths))
        )

    def batch(self) -> object:
        return as_record([self.paths, self.table, self.mask, self.normalize, self.mesh])

    def participants(self, dataset: Dataset) -> list[str]:
        pattern = self._patterns[0]
        if PARTICIPANT not in pattern:
            # A path without the placeholder is one person's, who is named in it or else called 01.
            named = re.findall(r"sub-([a-zA-Z0-9]+)", pattern)
            return named[-1:] or ["01"]
        # The labels are whatever stands in the placeholder's place in the paths that exist.
        parts = [re.escape(part).replace(r"\*", "[^/]*") for part in pattern.split(PARTICIPANT)]
        matches = [
            re.fullmatch("([a-zA-Z0-9]+)".join(parts), path) for path in _expand(pattern, "*")
        ]
        found = sorted({match[1] for match in matches if match})
        if not found:
            raise InputError(f"No file is named like {pattern}. Check the path.")
        return found

    def find(self, dataset: Dataset, label: str) -> Found:
        first = self._patterns[0]
        # Otherwise one person's betas would be analyzed under everyone's name.
        is_one_persons = PARTICIPANT not in first and "sub-" in first
        if is_one_persons and [label] != self.participants(dataset):
            raise InputError(f"{first} is not theirs. Write {PARTICIPANT} in it.")
        paths = []
        for pattern in self._patterns:
            # A pattern that fits nothing is kept, so that the error can name it.
            paths += _expand(pattern, label) or [fill_participant(pattern, label)]
        table, mask = (path and fill_participant(path, label) for path in (self.table, self.mask))
        ports = {
            "in_files": paths,
            "mask_files": [mask] if mask else [],
            "mesh_name": BUNDLED if self.space == BUNDLED else "",
            "mesh_files": [fill_participant(path, label) for path in self.mesh],
        }
        ports |= {"table_file": table} if table else {}

        # Warnings are dropped here, since `preview` and `make` report the same ones.
        with collecting_warnings():
            listing = _listing(ports)
        return Found(
            ports=ports,
            files=[*listing.files, *ports["mask_files"]],
            task=self.task,
            space=self.space,
            origin=[f"The patterns were betas from {listing.program}."],
        )

    @classmethod
    def files_behind(cls, ports: Ports) -> list[Path]:
        with collecting_warnings():
            return list(_listing(ports).files)

    @classmethod
    def preview(cls, sources: Sequence[Self], ports: Ports) -> list[Preview]:
        with collecting_warnings() as warnings:
            listing = _listing(ports)
        previews = []
        for source in sources:
            samples = source._chosen(listing).reset_index(drop=True)
            preview = Preview(
                samples=samples,
                roles=Roles.usual(samples),
                space=_space(listing, ports),
                summary=f"{len(samples)} betas from {listing.program}",
                reading_gb=8e-9 * len(listing.samples) * len(listing.space),
                warnings=warnings,
            )
            previews.append(preview)
        return previews

    @classmethod
    def make(
        cls, sources: Sequence[Self], ports: Ports, with_noise: bool, num_threads: int
    ) -> list[Made]:
        with collecting_warnings() as warnings:
            listing = _listing(ports)
        betas = listing.load(sources[0].normalize)
        assert isinstance(betas.space, Grid)
        # Within the user's mask, if there is one.
        betas = betas.take_features(_space(listing, ports).mask[betas.space.mask])
        refuse_copies(betas, listing.files[0])
        sentences = []
        if sources[0].normalize and listing.variances:
            sentences.append("They were divided by each voxel's residual standard deviation.")
        metadata = {"Warnings": warnings, "Methods": {"Patterns": sentences}}
        return [source._made(betas, listing, metadata) for source in sources]

    def _made(self, betas: Patterns, listing: Listing, metadata: dict) -> Made:
        samples = self._chosen(listing)
        patterns = Patterns(betas.values[samples.index], samples, betas.space)
        time_columns = filter(None, [patterns.roles.bin, patterns.roles.time])
        names = [*self.by, *time_columns, self.target]

        # A target that hardly repeats, such as a number, has no mean response per level.
        if patterns.samples[self.target].nunique() > len(patterns) / 2:
            names.pop()
        means = patterns.average(names)
        conditions = {name: column(means.samples, name) for name in names}
        table = pd.DataFrame(result_labels(conditions, patterns.roles), means.samples.index)
        effects = Patterns(means.values, table.assign(statistic="effect"), means.space)
        return Made(patterns, [Output(effects, metadata=metadata)])

    def _chosen(self, listing: Listing) -> pd.DataFrame:
        """The samples that pass the filters, indexed by their position among all."""
        samples = listing.samples.reset_index(drop=True)
        with concerning(listing.files[0]):
            targets = labels.read_labels(samples, self.target)
            for patterns in self.classes.values():
                labels.require_matches(targets, self.target, patterns)
            targets = labels.pool(targets, self.classes) if self.classes else targets
            is_kept = targets.notna()
            for name, patterns in self.keep.items():
                labels.require_matches(column(samples, name), name, patterns)
                is_kept &= labels.matches(column(samples, name), patterns)
            # Only the labels that remain can be mistaken for one another.
            labels.check_spelling(
                targets[is_kept].rename(lambda row: f"beta {row + 1}"), self.target, False
            )
        return samples.assign(**{self.target: targets})[is_kept]

    def describe(self) -> Iterator[str]:
        for name, values in self.keep.items():
            yield f"Only betas with {name} equal to {in_prose(values, 'or')} were used."
        for name, values in self.classes.items():
            yield f"The class {name} pooled {in_prose(values)}."


def _expand(pattern: str, label: str) -> list[str]:
    """The paths that fit, with numbers in their natural order: run2 before run10."""
    # Only * is special. Brackets in a folder's name are part of that name.
    escaped = "*".join(map(glob.escape, pattern.replace(PARTICIPANT, label).split("*")))
    paths = glob.glob(escaped)  # noqa: PTH207  (the pattern is absolute)
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(12), path))


def _listing(ports: Ports) -> Listing:
    if not ports.get("in_files"):
        raise InputError("in_files is not set. Connect or set it.")
    masks = ports.get("mask_files") or [None]
    paths = list(map(Path, ports["in_files"]))
    listing = list_betas(paths, ports.get("table_file"), masks[0], mesh_of(ports))
    require_runs(listing)
    return listing


def _space(listing: Listing, ports: Ports) -> Grid:
    space = listing.space
    for mask in ports.get("mask_files") or ():
        space = space.subset(np.nan_to_num(space.read(mask)[0]) != 0)
    return space
