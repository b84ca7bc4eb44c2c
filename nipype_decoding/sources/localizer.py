"""Regions from a separate localizer task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses import localizer
from nipype_decoding.core.errors import InputError, in_prose
from nipype_decoding.core.neighborhoods import Layout, Neighborhoods, Regions
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.spaces import Space
from nipype_decoding.sources.base import Made, Ports, Preview, Source
from nipype_decoding.sources.runs import FromRuns, reading_costs


@dataclass(frozen=True, kw_only=True)
class ContrastMaps(FromRuns):
    """The t-maps of contrasts between a task's conditions."""

    target: str
    contrasts: Sequence[str]

    kind = "contrast-maps"

    @classmethod
    def preview(cls, sources: Sequence[Self], ports: Ports) -> list[Preview]:
        (source,) = sources
        runs, space, _ = source.load(ports)
        designs = localizer.contrast_designs(
            runs, source.target, source.contrasts, source.high_pass_s
        )
        summary = f"{len(source.contrasts)} contrasts in {len(runs)} runs"
        samples = designs[0].samples
        costs: dict[str, Any] = reading_costs(runs, space)
        return [Preview(samples=samples, roles=Roles(), space=space, summary=summary, **costs)]

    @classmethod
    def make(
        cls, sources: Sequence[Self], ports: Ports, with_noise: bool, num_threads: int
    ) -> list[Made]:
        (source,) = sources
        runs, space, series = source.load(ports)
        designs = localizer.contrast_designs(
            runs, source.target, source.contrasts, source.high_pass_s
        )
        return [
            Made(localizer.localize(series, designs, space, source.noise_model, num_threads), [])
        ]

    def describe(self) -> Iterator[str]:
        return self.describe_noise()


@dataclass(frozen=True, kw_only=True, repr=False)
class Localizer(Neighborhoods):
    """One region per contrast of another task: its strongest voxels among those that pass.

    Each region is chosen on its own, so two may overlap.

    Parameters
    ----------
    task, column
        The localizer's task label, and its events' column of conditions.
    contrasts
        As in ``objects>noise`` or ``faces+bodies>houses``.
    n_voxels, threshold_p
        The most voxels in a region, and the uncorrected p that each must reach.
    mask
        Only voxels inside it are chosen.
    """

    task: str
    contrasts: Sequence[str]
    column: str = "trial_type"
    n_voxels: int = localizer.MAX_VOXELS
    threshold_p: float = localizer.THRESHOLD_P

    kind = "localizer"

    def source(self, analyzed: Source, space: str | None) -> ContrastMaps:
        """What gives its t-maps, from runs that are read as the `analyzed` ones are."""
        if not isinstance(analyzed, FromRuns):
            raise InputError("A localizer needs fMRIPrep's runs. For existing betas give masks.")
        # The space is the one that was found for the analyzed runs, so that the grids agree.
        reading: dict[str, Any] = analyzed.reading() | {"task": self.task, "space": space}
        return ContrastMaps(target=self.column, contrasts=self.contrasts, **reading)

    def choose(self, t_maps: Patterns) -> Patterns:
        """The regions, as one ``mask`` per ``contrast``."""
        allowed = self._within_mask(t_maps.space, np.ones(len(t_maps.space), bool))
        # The mask applies before the choice, so that a region gets its full number of voxels.
        values = np.where(allowed, t_maps.values, np.nan)
        chosen = localizer.strongest_voxels(values, self.n_voxels, self.threshold_p)
        samples = pd.DataFrame({"contrast": self.contrasts, "statistic": "mask"})
        return Patterns(chosen, samples, t_maps.space)

    def as_regions(self, masks: Patterns) -> Regions:
        """What `choose` gave, to analyze in."""
        images = [masks.take([row]).to_image() for row in range(len(masks))]
        return Regions(dict(zip(self.contrasts, images, strict=True)))

    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        raise InputError("A localizer's regions exist only inside a study's workflow.")

    def _phrase(self) -> str:
        return (
            f"the up to {self.n_voxels} strongest voxels (p < {self.threshold_p:g}) of "
            f"{in_prose(self.contrasts)} in the task {self.task}"
        )
