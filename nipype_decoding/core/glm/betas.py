"""From a participant's images to patterns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.glm.copies import N_PROBED_VOXELS, copy_error, find_copies
from nipype_decoding.core.glm.fit import Fit, fit_run, residuals
from nipype_decoding.core.glm.plan import Plan
from nipype_decoding.core.glm.stability import find_shrinkages
from nipype_decoding.core.images import ImageLike, name_of
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.samples import result_labels
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.threads import threaded_map

MAX_NOISE_FRAMES = 1000
_LARGEST_LOSS = 0.1
"""A run is named if its constant or missing voxels are more than this share of the mask."""


class Estimates(NamedTuple):
    """One model's results."""

    betas: Patterns
    """The patterns to decode, with their noise estimate if it was asked for."""
    effects: Patterns
    """Percent signal change per condition, averaged over runs."""
    warnings: list[str]


class _Fitted(NamedTuple):
    """One run of one plan."""

    plan: int
    run: int
    fit: Fit
    noise: np.ndarray


def estimate_betas(
    images: Sequence[ImageLike],
    plans: Sequence[Plan],
    space: Grid,
    *,
    noise_model: str = "ar1",
    normalize: bool = True,
    with_noise: bool = True,
    num_threads: int | None = None,
) -> list[Estimates]:
    """Fit every plan, reading each image once.

    With `normalize`, betas are divided by their voxel's residual standard deviation in their run.
    With `with_noise` they carry up to `MAX_NOISE_FRAMES` residual frames, in their own unit. Voxels
    that are constant or missing in any run are dropped.
    """

    def fit_image(number: int) -> tuple[list[_Fitted], np.ndarray]:
        series = space.read(images[number])
        fitted = _fit_image(series, number, plans, noise_model, with_noise)
        if np.isnan(fitted[0].fit.noise_sd).all():
            raise _unusable(series, name_of(images[number]))
        plan = plans[fitted[0].plan]
        # A few voxels' residuals are kept, by which a copied run is recognized.
        voxels = np.unique(np.linspace(0, len(space) - 1, N_PROBED_VOXELS).astype(int))
        probed = series[plan.runs[fitted[0].run].frames, voxels]
        return fitted, residuals(probed, plan.designs[fitted[0].run], len(probed))

    # Each image is read once, for all the plans that use it.
    numbers = sorted({plan.images[run] for plan in plans for run in _fitted_runs(plan)})
    totals = [_Total(plan, len(space), normalize) for plan in plans]
    usable = np.ones(len(space), bool)
    probes = {}
    warnings = []
    results = threaded_map(fit_image, numbers, num_threads)
    for number, (fitted, probe) in zip(numbers, results, strict=True):
        probes[number] = probe
        # A constant or missing voxel has a noise level of NaN, which fails this comparison.
        varies = np.all([part.fit.noise_sd > 0 for part in fitted], axis=0)
        usable &= varies
        if varies.mean() < 1 - _LARGEST_LOSS:
            warnings.append(
                f"{name_of(images[number])} is constant or missing in {1 - varies.mean():.0%} of "
                "the mask. Those voxels are left out of every run."
            )
        for part in fitted:
            totals[part.plan].add(part)
    for first, second in find_copies(probes) if probes else ():
        if any(plan.compares(first, second) for plan in plans):
            raise copy_error(name_of(images[first]), name_of(images[second]))
    # Each total is released as soon as its patterns are made.
    return [Estimates(*totals.pop(0).finish(space, usable), warnings) for _ in plans]


def _unusable(series: np.ndarray, name: str) -> InputError:
    blank = np.flatnonzero(~np.isfinite(series).any(axis=1))
    if 0 < len(blank) < len(series):
        return InputError(
            f"{name} has no values in volume {listing(blank + 1)}. Preprocess that run again, or "
            "leave it out."
        )
    return InputError(f"{name} is constant or missing throughout the mask.")


def _fitted_runs(plan: Plan) -> list[int]:
    return [run for run, rows in enumerate(plan.rows) if (rows >= 0).any()]


def _fit_image(
    series: np.ndarray, number: int, plans: Sequence[Plan], noise_model: str, with_noise: bool
) -> list[_Fitted]:
    """Designs that span the same frames are fitted in one pass."""
    by_frames = defaultdict(list)
    for position, plan in enumerate(plans):
        for run in _fitted_runs(plan):
            if plan.images[run] == number:
                frames = plan.runs[run].frames
                by_frames[frames.start, frames.stop].append((position, run))
    with_variances = any(plan.model.samples == "exemplar-t" for plan in plans)
    fitted = []
    for (start, stop), members in by_frames.items():
        designs = [plans[position].designs[run] for position, run in members]
        fits = fit_run(series[start:stop], designs, noise_model, with_variances)
        for (position, run), design, fit in zip(members, designs, fits, strict=True):
            # The runs contribute equally to the noise estimate.
            n_frames = max(1, MAX_NOISE_FRAMES // len(plans[position].runs)) if with_noise else 0
            noise = residuals(series[start:stop], design, n_frames)
            fitted.append(_Fitted(position, run, fit, noise))
    return fitted


class _Total:
    """One plan's estimates, gathered as the runs come in."""

    def __init__(self, plan: Plan, n_voxels: int, normalize: bool) -> None:
        self._plan = plan
        self._normalize = normalize
        self._gives_t = normalize and plan.model.samples == "exemplar-t"
        n_samples = len(plan.samples)
        every_row = np.concatenate(plan.rows)

        # An exemplar's pattern gathers its betas from several runs.
        self._n_runs = np.bincount(every_row[every_row >= 0], minlength=n_samples)
        self._sums = np.zeros((n_samples, n_voxels), np.float32)
        self._variances = np.zeros((n_samples if self._gives_t else 0, n_voxels), np.float32)
        self._noise: list[np.ndarray] = []

        # The mean response per condition is a weighted sum of the betas.
        time_columns = filter(None, [plan.roles.bin, plan.roles.time])
        names = [*plan.model.levels, *time_columns, *plan.model.class_columns[:1]]
        groups = group_rows(plan.samples, names)
        self._conditions = plan.samples[names].iloc[[rows[0] for rows in groups]]
        self._effects = np.zeros((len(groups), n_voxels), np.float32)
        self._averaging = np.zeros((len(groups), n_samples), np.float32)
        for weights, rows in zip(self._averaging, groups, strict=True):
            weights[rows] = 1 / (len(rows) * self._n_runs[rows])

    def add(self, fitted: _Fitted) -> None:
        plan = self._plan
        fit = fitted.fit
        kept = plan.rows[fitted.run] >= 0
        rows = plan.rows[fitted.run][kept]
        # Effects are taken before shrinking and normalizing, so they stay in percent.
        self._effects += self._averaging[:, rows] @ fit.betas[kept]
        for shrinkage in find_shrinkages(plan.designs[fitted.run], plan.model, kept):
            shrinkage.apply(fit.betas)
        unit = np.where(fit.noise_sd > 0, fit.noise_sd, np.nan) if self._normalize else 1
        if self._gives_t:
            self._sums[rows] += fit.betas[kept]
            self._variances[rows] += fit.variances[kept]
        else:
            self._sums[rows] += fit.betas[kept] / unit
        self._noise.append(fitted.noise / unit)

    def finish(self, space: Grid, usable: np.ndarray) -> tuple[Patterns, Patterns]:
        plan = self._plan
        space = space.subset(usable)
        values = self._sums.compress(usable, axis=1)
        if self._gives_t:
            # A t-value over runs: the sum of the betas over its standard error.
            values /= np.sqrt(self._variances.compress(usable, axis=1))
        else:
            values /= self._n_runs[:, None].astype(np.float32)
        noise = np.vstack([frames.compress(usable, axis=1) for frames in self._noise])
        betas = Patterns(
            values, plan.samples, space, roles=plan.roles, noise=noise if len(noise) else None
        )
        labels = pd.DataFrame(result_labels(self._conditions, plan.roles), self._conditions.index)
        effects = self._effects.compress(usable, axis=1)
        return betas, Patterns(effects, labels.assign(statistic="effect"), space)


def normalize_by_variance(betas: Patterns, variance: ImageLike) -> Patterns:
    """Divide imported betas by the root of a residual variance image."""
    assert isinstance(betas.space, Grid)
    values = betas.space.read(variance)
    if len(values) != 1:
        raise InputError(f"{name_of(variance)} has {len(values)} volumes. Give one.")
    return betas.replace(values=betas.values / np.sqrt(np.where(values > 0, values, np.nan)))
