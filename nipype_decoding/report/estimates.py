"""A saved result, together with the test and the intervals that were saved beside it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.peaks import values_at
from nipype_decoding.core.patterns import Patterns, set_columns
from nipype_decoding.core.spaces import Grid, Volume
from nipype_decoding.core.statistics import SUPPORTING, describe, tag_of
from nipype_decoding.io.derivatives import Result
from nipype_decoding.io.storage import grid_of

_PERMUTED = ("accuracy", "r", "rho", "distinctness")
_MNI_CODE = 4  # NIFTI_XFORM_MNI_152


def measure_of(result: Result) -> str:
    """What a result's values are."""
    statistic = result.entities.get("stat", "")
    # A group's mean or p is of some measure, which its sidecar names.
    is_own = statistic in _PERMUTED or "Measure" not in result.metadata
    return statistic if is_own else str(result.metadata["Measure"])


def is_in_mni(result: Result) -> bool:
    """Whether its name says so, or else its header does, as that of another program's maps may."""
    if "space" in result.entities or not result.image:
        return result.entities.get("space", "").startswith("MNI152")
    grid = grid_of(result.image)
    return isinstance(grid, Volume) and _MNI_CODE in grid.codes


def sibling(result: Result, results: Sequence[Result], **changes: str) -> Result | None:
    """The result whose name differs by `changes`, unless it was made with conflicting settings."""
    settings = result.metadata.get("Settings", {})
    for other in results:
        if other.entities == result.entities | changes:
            theirs = other.metadata.get("Settings", {})
            # Stages differ in their kind, so only the settings that both have are compared.
            shared = settings.keys() & theirs.keys() - {"stage", "kind"}
            if all(settings[key] == theirs[key] for key in shared):
                return other
    return None


def is_estimate(result: Result, results: Sequence[Result]) -> bool:
    """Whether it is drawn for its own sake. A term with several coefficients has only its F."""
    statistic = result.entities.get("stat")
    if statistic == "F":
        return not sibling(result, results, stat="mean")
    return statistic is not None and statistic not in SUPPORTING


class Estimate:
    """Maps or regions of one measure. `results` are all those of its section."""

    def __init__(self, result: Result, results: Sequence[Result]) -> None:
        self.result = result
        self.results = results
        self.values = result.patterns()
        self.measure = measure_of(result)
        self.is_group = result.entities["stat"] in ("mean", "F")
        self.is_modeled = self.is_group and bool({"term", "formula"} & self._settings.keys())
        self.is_in_mni = is_in_mni(result)

    @property
    def _settings(self) -> dict[str, Any]:
        return self.result.metadata.get("Settings", {})

    @property
    def label(self) -> str:
        """For an axis."""
        if self.result.entities["stat"] == "F":
            return f"F of {self.measure}"
        name = "AUC" if self.measure == "auc" else self.measure
        return f"coefficient of {name}" if self.is_modeled else name

    @property
    def words(self) -> str:
        """For a caption."""
        if self.is_modeled:
            return self.label
        return ("mean " if self.is_group else "") + describe(self.measure).words

    @property
    def is_share(self) -> bool:
        """Whether its values lie between 0 and 1, and read best in percent."""
        return self.measure in ("accuracy", "identification") and not self.is_modeled

    @property
    def alternative(self) -> str | None:
        """The side on which an effect lies."""
        return "two-sided" if self._is_contrast else describe(self.measure).alternative

    @property
    def _is_contrast(self) -> bool:
        return self.is_modeled or self.measure.startswith("difference")

    def beside(self, statistic: str) -> Patterns | None:
        """Another statistic of the same analysis."""
        found = sibling(self.result, self.results, stat=statistic)
        return found.patterns() if found else None

    @cached_property
    def own_p(self) -> Patterns | None:
        """The corrected p-values of this very measure."""
        if self.is_group:
            return self.beside("p")
        return self.beside(f"p{tag_of(self.measure)}") if self.measure in _PERMUTED else None

    @cached_property
    def leader(self) -> Estimate:
        """Accuracy is the readable effect size, and distinctness its more sensitive test."""
        if self.measure != "accuracy" or self.is_modeled:
            return self
        # The distinctness of the same analysis, in the same places.
        for other in self.results:
            is_alike = all(
                other.metadata.get(key) == self.result.metadata.get(key) for key in ("Name", "Part")
            )
            is_in_place = all(
                other.entities.get(key) == self.result.entities.get(key)
                for key in ("sub", "suffix")
            )
            is_values = other.entities.get("stat") in ("mean", "distinctness")
            if is_alike and is_in_place and is_values and measure_of(other) == "distinctness":
                candidate = Estimate(other, self.results)
                # Even untested, it tells apart the many places whose accuracies tie.
                is_as_sure = candidate.own_p or not self.own_p
                if is_as_sure and candidate.values.values.shape == self.values.values.shape:
                    return candidate
        return self

    @property
    def p(self) -> Patterns | None:
        """The p-values that its figure marks."""
        return self.leader.own_p

    @property
    def is_significant(self) -> bool:
        """Whether any of those is."""
        return self.p is not None and bool((self.p.values <= ALPHA).any())

    def describe_p(self) -> str:
        """As in "the corrected p of distinctness"."""
        return "the corrected p" + ("" if self.leader is self else " of distinctness")

    def describe_floor(self) -> str:
        """A sentence on the test's resolution, if it has one."""
        floor = self.p.samples.get("smallest_p", pd.Series([0])).max() if self.p else 0
        return f" The smallest attainable p is {floor:.2g}." if floor else ""

    @cached_property
    def interval(self) -> Patterns | None:
        """The lower 95% limits of the group's mean, then the upper ones."""
        limits = self._saved_limits() if self.result.image is None else self._limits_from_t()
        if limits is None:
            return None
        if self.is_share:  # A t interval knows nothing of the ceiling.
            limits = [np.clip(limit, 0, 1) for limit in limits]
        return Patterns.stack([self.values.replace(values=limit) for limit in limits])

    def _saved_limits(self) -> list[np.ndarray] | None:
        table = self.result.frame()
        if "ci_low" not in table:
            return None
        shape = self.values.values.shape
        return [table[name].to_numpy(float).reshape(shape) for name in ("ci_low", "ci_high")]

    def _limits_from_t(self) -> list[np.ndarray] | None:
        from scipy.special import stdtrit

        # A contrast's degrees of freedom are not saved with its maps.
        t = self.beside("t") if self.is_group and not self._is_contrast else None
        if t is None or "n_participants" not in t.samples:
            return None
        assert isinstance(self.values.space, Grid)
        # Maps have no saved interval, but the standard error is the effect over its t.
        effects = self.values.values - self.values.samples[["chance"]].to_numpy(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.abs(effects / values_at(t, self.values.space.sites))
        margin = errors * stdtrit(t.samples["n_participants"].min() - 1, 1 - ALPHA / 2)
        return [self.values.values - margin, self.values.values + margin]

    def participants(self) -> pd.DataFrame | None:
        """The values behind the group's mean of regions."""
        for result in self.results:
            is_own = result.metadata.get("Part") == self.result.metadata.get("Part")
            if result.entities["suffix"] == "values" and is_own:
                table = result.frame()
                table = table[table["statistic"] == self.measure].astype({"value": float})
                keys = set_columns(self.values.samples)
                return table if len(table) and set(keys) <= set(table) else None
        return None
