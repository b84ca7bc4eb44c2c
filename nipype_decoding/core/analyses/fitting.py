"""From patterns and folds to a job for the engine: whitening, fitting and measuring."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core import whitening
from nipype_decoding.core.analyses.amplitude import less_run_means
from nipype_decoding.core.analyses.confounds import regression_weights
from nipype_decoding.core.analyses.measures import Measure, Outcome
from nipype_decoding.core.engine import Job, place
from nipype_decoding.core.estimators.base import Fitter, fold_groups, rows_of
from nipype_decoding.core.estimators.choice import make_fitter
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.gram import tile
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.memory import require_fitting_memory
from nipype_decoding.core.neighborhoods import Block, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.scaling import TrainingNoise
from nipype_decoding.core.splits import Partition
from nipype_decoding.core.tables import numbers

MakeMeasure = Callable[[Partition], Measure]
_MOST_VALUES_PER_BLOCK = 2**22


def cross_validate(
    patterns: Patterns,
    partitions: Sequence[Partition],
    wanted: Sequence[MakeMeasure],
    over: Neighborhoods,
    estimator: Any = None,
    *,
    whiten: bool = False,
    distances: bool = False,
    blind: bool = False,
    without_amplitude: bool = False,
    confound: str | None = None,
) -> Job:
    """Fitting every fold in every neighborhood, and the `wanted` measures of the outcome.

    Parameters
    ----------
    whiten
        Divide by the noise's covariance. Centered patterns without a noise estimate are divided
        by each feature's spread in the training rows instead.
    distances
        Decision values are distances from the boundary.
    blind
        The folds hold permutations, so that spread must not depend on the labels.
    without_amplitude
        Take out of each pattern whatever looks like its run's mean pattern.
    confound
        A column of the samples, which each fold regresses out of the patterns.
    """
    values, layout = place(patterns, over)
    n_lags = partitions[0].n_lags
    sizes = [len(partition.rows) for partition in partitions]
    require_fitting_memory(sizes, values.shape[1] * n_lags, WIDTH)
    noise = None
    if whiten and patterns.noise is not None:
        noise = whitening.Noise(patterns.noise, layout.usable)

    # Each set of rows gets its fitter, and its numbers in the layout that the kernels read.
    measures = [[make(partition) for partition in partitions] for make in wanted]
    sets = []
    rows = []
    for position, partition in enumerate(partitions):
        fitted = _Set(partition, [group[position] for group in measures], estimator, distances)
        data = rows_of(values, partition, keep_offset=fitted.needs_features or without_amplitude)
        if noise is None:
            fitted.find_noise_level(data, rescale=whiten and partition.is_centered, blind=blind)
        if confound:
            regressor = numbers(patterns.samples, confound).to_numpy()[:, None]
            fitted.regress_out(rows_of(regressor, partition)[:, 0])
        if without_amplitude:
            plain = pd.DataFrame(rows_of(values, replace(partition, groups=None)))
            # The runs' mean patterns ride along as further rows, so they are whitened alike.
            data = np.vstack([data, plain.groupby(partition.scans).mean()])
        sets.append(fitted)
        rows.append(noise.prepare(data.reshape(len(data) * n_lags, -1)) if noise else tile(data))
    read = _whitened(noise, rows, sets, n_lags) if noise else _plain(rows, values.shape[1], n_lags)

    def measure(block: Block) -> np.ndarray:
        outcomes = [
            fitted.outcome(less_run_means(data, partition) if without_amplitude else data)
            for fitted, data, partition in zip(sets, read(block), partitions, strict=True)
        ]
        count = len(block.starts) - 1
        parts = [
            scorer.compute(outcome)[:, :count]
            for group in measures
            for scorer, outcome in zip(group, outcomes, strict=True)
        ]
        return np.vstack(parts)

    maps = pd.concat([scorer.maps for group in measures for scorer in group], ignore_index=True)

    # The slowest fitter sets the size of a block, unless the results would fill the memory.
    block_size = min(_MOST_VALUES_PER_BLOCK // len(maps), *(fitted.block_size for fitted in sets))
    if noise:  # A smaller block would repeat the products of voxels, which cost more than a fit.
        return Job(
            layout, maps, measure, whitening.block_size(sum(sizes) * n_lags), is_compact=True
        )
    likes_clumps = any(fitted.likes_clumps for fitted in sets)
    return Job(layout, maps, measure, block_size, is_compact=likes_clumps)


def _plain(
    all_tiles: list[Any], n_features: int, n_lags: int
) -> Callable[[Block], list[BlockData]]:
    def read(block: Block) -> list[BlockData]:
        # A spatiotemporal pattern takes its voxels once from each lag.
        block = block.repeated(n_lags, n_features) if n_lags > 1 else block
        return [BlockData(tiles, block) for tiles in all_tiles]

    return read


def _whitened(
    noise: whitening.Noise, rows: list[Any], sets: list[_Set], n_lags: int
) -> Callable[[Block], list[BlockData]]:
    """One whitening of a neighborhood serves all sets, folds and permutations."""
    # The sets' rows are whitened side by side, and split again afterward.
    ends = np.cumsum([part.shape[1] for part in rows])
    prepared = np.hstack(rows)
    symmetric = any(fitted.needs_features for fitted in sets)

    def read(block: Block) -> list[BlockData]:
        parts = np.split(noise.whiten(prepared, block, symmetric), ends[:-1])
        all_tiles = [tile(part.reshape(len(part) // n_lags, -1)) for part in parts]
        width = len(block.features)
        return _plain(all_tiles, width, n_lags)(block.renumbered())

    return read


class _Set:
    """One partition, with what fits it."""

    def __init__(
        self, partition: Partition, measures: Sequence[Measure], estimator: Any, distances: bool
    ) -> None:
        self._partition = partition
        self._measures = measures
        self._make_fitter = lambda part: make_fitter(part, estimator, distances)
        self._needs_decisions = any(measure.needs_decisions for measure in measures)

        # Distinctness alone needs no classifier.
        needs_fits = not all(measure.reads_patterns for measure in measures)
        self._fitters: list[Fitter] = [self._make_fitter(partition)] if needs_fits else []
        self._groups = fold_groups(partition)
        self._factors: list[Any] = [None] * len(self._groups)
        self._regressions: list[Any] = [None] * len(self._groups)
        self._differs_by_fold = False
        self._variances = np.ones(len(self._groups))
        self.needs_features = any(fitter.needs_features for fitter in self._fitters)
        self.likes_clumps = any(fitter.likes_clumps for fitter in self._fitters)
        self.block_size = min((fitter.block_size for fitter in self._fitters), default=1024)

    def find_noise_level(self, data: np.ndarray, rescale: bool, blind: bool) -> None:
        """For patterns without residuals. Where features differ in it, each fold rescales them."""
        level = TrainingNoise(data, self._partition, blind)
        trains = [group.folds[0].train for group in self._groups]
        if rescale and level.is_uneven():
            self._factors = [level.factors(train) for train in trains]
            self._fit_folds_apart()
        elif any(measure.reads_patterns for measure in self._measures):
            self._variances = np.array([level.variance(train) for train in trains])

    def regress_out(self, confound: np.ndarray) -> None:
        """Take a confound out of the patterns, by its slope in each fold's training rows."""
        self._regressions = [regression_weights(confound, group.folds[0]) for group in self._groups]
        self._fit_folds_apart()

    def _fit_folds_apart(self) -> None:
        if self._fitters and not self._differs_by_fold:
            parts = [replace(self._partition, folds=group.folds) for group in self._groups]
            self._fitters = list(map(self._make_fitter, parts))
        self._differs_by_fold = True

    def outcome(self, data: BlockData) -> Outcome:
        """What the measures are computed from."""
        views = [data]
        if self._differs_by_fold:
            # Scaling and regression come from each fold's training rows, so each fold sees other
            # data.
            views = list(map(data.adjusted, self._factors, self._regressions, strict=True))
        fits = [
            fitter.held_out(view, self._needs_decisions)
            for fitter, view in zip(self._fitters, views, strict=False)
        ]
        if not fits:
            return Outcome(np.empty(0), np.empty(0), views, self._variances)
        if len(fits) == 1:
            return Outcome(*fits[0], views, self._variances)

        # The groups' results go back into the order of the partition's tests.
        order = np.argsort(np.concatenate([group.tests for group in self._groups]))
        predicted = np.concatenate([fit[0] for fit in fits], axis=1).take(order, axis=1)
        decisions = np.concatenate([fit[1] for fit in fits], axis=1)
        if self._needs_decisions:
            decisions = decisions.take(order, axis=1)
        return Outcome(predicted, decisions, views, self._variances)
