"""The participants' results of one analysis, as a group step reads them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.group.warping import warp
from nipype_decoding.core.patterns import Patterns, as_samples
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.statistics import MEASURED, describe
from nipype_decoding.core.storage import load_patterns, sibling
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.participants import read_participants
from nipype_decoding.io.storage import load_lookup

PLAIN = "value"
"""The statistic of maps that name none, such as those of another program."""

ByLabel = dict[str, Patterns]


class Members:
    """Each participant's files, read by statistic when they are needed.

    Parameters
    ----------
    files
        By participant. A file may hold one statistic or several.
    name
        The analysis's.
    lookups
        By participant, what warps their maps to the template.
    participants_file
        The table that describes them.
    related
        The members of other analyses, by name, for steps that compare analyses.
    """

    def __init__(
        self,
        files: Mapping[str, Sequence[FilePath]],
        *,
        name: str = "results",
        lookups: Mapping[str, FilePath] | None = None,
        participants_file: FilePath | None = None,
        related: Mapping[str, Members] | None = None,
        num_threads: int | None = None,
    ) -> None:
        self.name = name
        self.labels = list(files)
        self.related = dict(related or {})
        self.num_threads = num_threads
        self.tests: dict[str, Patterns] = {}
        """Finished tests against chance, which later steps build on."""
        self._lookups = dict(lookups or {})
        self._participants_file = participants_file
        self._prepared: dict[tuple[str, float], ByLabel] = {}

        # For each statistic, each participant's file. Only the small tables are read here.
        self._paths: dict[str, dict[str, FilePath]] = {}
        for label, paths in files.items():
            for path in paths:
                for statistic in _statistics_in(path):
                    self._paths.setdefault(statistic, {}).setdefault(label, path)

    def has(self, statistic: str) -> bool:
        """Whether everyone has it."""
        return len(self._paths.get(statistic, ())) == len(self.labels)

    def tested(self) -> list[str]:
        """The statistics that have a chance level, the main one first."""
        # The package's own measures come in their usual order, and then any others.
        known = [name for name in dict.fromkeys([*MEASURED, *self._paths]) if self.has(name)]
        return [name for name in known if describe(name).alternative]

    def leading(self) -> str:
        """The statistic for questions that a ceiling would distort."""
        return "distinctness" if self.has("distinctness") else self.tested()[0]

    def are_maps(self, statistic: str) -> bool:
        """Whether it is in images, and not in tables of regions."""
        return not str(next(iter(self._paths[statistic].values()))).endswith(".tsv")

    def of(self, statistic: str, smoothing_fwhm_mm: float = 0.0) -> ByLabel:
        """Everyone's regions, or their maps in the group's space."""
        key = statistic, smoothing_fwhm_mm
        if key not in self._prepared:
            self._prepared[key] = dict(zip(self.labels, self.stream(*key), strict=True))
        return self._prepared[key]

    def stream(self, statistic: str, smoothing_fwhm_mm: float) -> Iterator[Patterns]:
        """The same one at a time, for what is too large to keep."""
        if not self.has(statistic):
            lacking = [
                label for label in self.labels if label not in self._paths.get(statistic, ())
            ]
            raise InputError(f"There is no {statistic} for {listing(lacking)}. Run them again.")
        for label in self.labels:
            path = self._paths[statistic][label]
            result = load_patterns(path, _table_of(path))
            if "statistic" in result.samples:
                result = result.select(statistic=statistic)
                # Columns that belong to the file's other statistics are empty in these rows.
                result = result.replace(samples=result.samples.dropna(axis="columns", how="all"))
            if isinstance(result.space, Grid):
                # Smoothing comes second, so that its width is the same in everyone's final map.
                if label in self._lookups:
                    result = warp(result, load_lookup(self._lookups[label]))
                result = smooth(result, smoothing_fwhm_mm)
            yield result

    def design(self) -> pd.DataFrame:
        """One row per participant, in order."""
        return read_participants(self._participants_file, self.labels)


def _table_of(path: FilePath) -> Path | None:
    table = sibling(path, ".tsv")
    return table if table.is_file() else None


def _statistics_in(path: FilePath) -> list[str]:
    table = _table_of(path)
    samples = as_samples(table) if table else pd.DataFrame()
    return list(samples["statistic"].unique()) if "statistic" in samples else [PLAIN]
