"""From a participant's images to patterns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.fit import Fit, fit_run
from nipype_decoding.core.glm.plan import Plan
from nipype_decoding.core.images import ImageLike, name_of
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.threads import threaded_map


class Estimates(NamedTuple):
    """One model's results."""

    betas: Patterns
    """The patterns to decode."""
    effects: Patterns
    """Percent signal change per condition, averaged over runs."""


def estimate_betas(
    images: Sequence[ImageLike],
    plans: Sequence[Plan],
    space: Volume,
    *,
    noise_model: str = "ar1",
    normalize: bool = True,
    num_threads: int | None = None,
) -> list[Estimates]:
    """Fit every plan, reading each run once.

    With `normalize`, betas are divided by their voxel's residual standard deviation in their run.
    Voxels that are constant or missing in any run are dropped.
    """

    def fit(run: int) -> dict[int, Fit]:
        wanted = [i for i, plan in enumerate(plans) if plan.kept[run].any()]
        if not wanted:
            return {}
        designs = [plans[i].designs[run] for i in wanted]
        fits = fit_run(space.read(images[run]), designs, noise_model)
        if np.isnan(fits[0].noise_sd).all():
            raise InputError(f"{name_of(images[run])} is constant or missing throughout the mask.")
        return {
            i: Fit(
                each.betas[plans[i].kept[run]].astype(np.float32), each.noise_sd.astype(np.float32)
            )
            for i, each in zip(wanted, fits, strict=True)
        }

    by_run = list(threaded_map(fit, range(len(images)), num_threads))
    usable = np.all([each.noise_sd > 0 for fits in by_run for each in fits.values()], axis=0)
    space, estimates = space.subset(usable), []
    for i, plan in enumerate(plans):
        own = [
            Fit(*(part.compress(usable, -1) for part in fits.pop(i)))
            for fits in by_run
            if i in fits
        ]
        betas = Patterns(np.vstack([each.betas for each in own]), plan.samples, space)
        effects = betas.average([*plan.model.sets, plan.model.target])
        effects.samples = effects.samples.drop(columns=["n_trials"], errors="ignore")
        effects.samples["statistic"] = "effect"
        if normalize:
            betas.values = np.vstack([each.betas / each.noise_sd for each in own])
        estimates.append(Estimates(betas, effects))
    return estimates


def normalize_by_variance(betas: Patterns, variance: ImageLike) -> Patterns:
    """Divide imported betas by the root of a residual variance image."""
    assert isinstance(betas.space, Volume)
    values = betas.space.read(variance)
    if len(values) != 1:
        raise InputError(f"{name_of(variance)} has {len(values)} volumes. Give one.")
    return Patterns(
        betas.values / np.sqrt(np.where(values > 0, values, np.nan)), betas.samples, betas.space
    )
