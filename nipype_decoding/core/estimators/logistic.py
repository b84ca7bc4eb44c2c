"""Penalized logistic regression for many labelings of the same patterns at once."""

from typing import Any, NamedTuple

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import (
    Fitter,
    Recipe,
    class_pairs,
    held_out_scales,
    numbered_folds,
    to_lanes,
)
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.kernels.newton import MAX_NEWTON_ROWS, fill_log_odds
from nipype_decoding.core.kernels.scoring import vote
from nipype_decoding.core.splits import Fold, Partition

_TOLERANCE = 1e-6
_MAX_STEPS = 20_000
_ROUGH_TOLERANCE = 1e-5
_MAX_ROUGH_STEPS = 200
_LABELINGS_AT_ONCE = 128


class _Fits(NamedTuple):
    """Fits of one pair of classes that differ in their labels alone, as permutations do."""

    fold: Fold
    pair: int
    rows: np.ndarray
    positive: np.ndarray
    """Labelings x rows."""
    places: np.ndarray
    """Labelings x tests: where each decision value goes among the partition's tests."""


class Logistic(Fitter):
    """``StandardScaler`` and ``LogisticRegression``, one class against another."""

    needs_features = True

    def __init__(self, partition: Partition, penalty: float | None) -> None:
        self._partition = partition
        self._strength = 1 / (penalty or 1.0)
        self._pairs = class_pairs(len(partition.classes))

        # Fits on the same rows share their standardizing and their Gram matrix.
        shared: dict[tuple, list] = {}
        for tests, fold in numbered_folds(partition):
            for pair, (first, second) in enumerate(self._pairs):
                rows = fold.train[np.isin(fold.labels[fold.train], (first, second))]
                key = pair, rows.tobytes(), fold.train.tobytes(), fold.test.tobytes()
                places = np.arange(tests.start, tests.stop)
                shared.setdefault(key, []).append((fold, rows, fold.labels[rows] == second, places))
        self._fits = []
        for (pair, *_), members in shared.items():
            folds, row_lists, positive, all_places = zip(*members, strict=True)
            self._fits.append(
                _Fits(folds[0], pair, row_lists[0], np.array(positive), np.array(all_places))
            )

        # Newton's method suits few rows. Many rows are fitted by gradient steps, all labelings at
        # once.
        self._is_small = max(len(fits.rows) for fits in self._fits) <= MAX_NEWTON_ROWS
        n_fits = len(partition.folds) * len(self._pairs)
        self.block_size = 20_000 // n_fits if self._is_small else WIDTH

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        partition = self._partition
        values = np.empty((len(data), len(partition.tests), len(self._pairs)))
        squares = np.concatenate([np.einsum("bii->bi", grams) for grams in data.grams()])
        scales = [self._test_scales(squares, fits.fold) for fits in self._fits]
        if self._is_small:
            for fits, factors in zip(self._fits, scales, strict=True):
                weights = _sample_weights(fits.positive, partition.is_centered) / self._strength
                signed = np.where(fits.positive, weights, -weights)
                found = np.empty((len(data), *fits.places.shape))
                fill_log_odds(
                    data.tiles.values,
                    *data.block,
                    fits.rows,
                    fits.fold.test,
                    signed,
                    factors,
                    found,
                )
                values[:, fits.places, fits.pair] = found
        else:
            for at, patterns in enumerate(data.patterns()):
                for fits, factors in zip(self._fits, scales, strict=True):
                    test = patterns[fits.fold.test] * factors[at, :, None]
                    values[at, fits.places, fits.pair] = logistic_decisions(
                        patterns[fits.rows],
                        fits.positive,
                        test,
                        self._strength,
                        balanced=partition.is_centered,
                    )
        values = to_lanes(values)
        return vote(values, len(partition.classes), True), values

    def _test_scales(self, squares: np.ndarray, fold: Fold) -> np.ndarray:
        if not self._partition.is_centered:
            return np.ones((len(squares), len(fold.test)))
        return np.ascontiguousarray(held_out_scales(squares, fold))


def _sample_weights(positive: np.ndarray, balanced: bool) -> np.ndarray:
    if not balanced:
        return np.ones(positive.shape)
    share = positive.mean(axis=1, keepdims=True)
    # Each class gets half of the total weight.
    return 0.5 / np.where(positive, share, 1 - share)


def logistic_decisions(
    train: np.ndarray,
    positive: np.ndarray,
    test: np.ndarray,
    strength: float,
    balanced: bool = False,
) -> np.ndarray:
    """Labelings x tests of log odds, from labelings x training rows marked `positive`."""
    mean = train.mean(axis=0)
    spread = train.std(axis=0)

    # An infinite spread takes a constant feature out.
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
    train = (train - mean) / spread
    test = (test - mean) / spread

    # The principal axes, from whichever matrix is smaller.
    if train.shape[1] <= len(train):
        sizes, axes = np.linalg.eigh(train.T @ train)
    else:
        sizes, left = np.linalg.eigh(train @ train.T)
        axes = train.T @ left / np.sqrt(np.where(sizes > 1e-12 * sizes[-1], sizes, np.inf))
    weights = _sample_weights(positive, balanced)
    # In these coordinates the loss's curvature is at most 1 in every direction.
    largest = weights.max() / 4
    bounds = np.r_[np.maximum(sizes, 0) * largest + strength, len(train) * largest]
    design = np.c_[train @ axes, np.ones(len(train))] / np.sqrt(bounds)
    tested = np.c_[test @ axes, np.ones(len(test))] / np.sqrt(bounds)
    penalties = np.r_[strength / bounds[:-1], 0]
    solutions = [
        _minimize(design / 2, penalties, positive[part], weights[part])
        for part in np.array_split(range(len(positive)), -(-len(positive) // _LABELINGS_AT_ONCE))
    ]
    return np.vstack(solutions) @ tested.T


def _minimize(
    half: np.ndarray, penalties: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each labeling's coefficients. `half` is half the design, which is what tanh takes."""
    # The part of the gradient that does not depend on the coefficients.
    pull = ((2.0 * positive - 1) * weights) @ half
    # Most steps need no more than single precision, in which they cost a third.
    in_single = [values.astype(np.float32) for values in (half, penalties, pull, weights)]
    half_32, penalties_32, pull_32, weights_32 = in_single
    rough, _ = _descend(
        half_32, penalties_32, pull_32, weights_32, pull_32, _ROUGH_TOLERANCE, _MAX_ROUGH_STEPS
    )
    start = rough.astype(float)
    solved, has_converged = _descend(half, penalties, pull, weights, start, _TOLERANCE, _MAX_STEPS)
    if not has_converged:
        raise InputError("Logistic regression did not converge. Use a smaller penalty (C).")
    return solved


def _descend(
    half: np.ndarray,
    penalties: np.ndarray,
    pull: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    tolerance: float,
    n_steps: int,
) -> tuple[np.ndarray, bool]:
    """Nesterov's method, restarted where it runs uphill (O'Donoghue and Candes 2015).

    Returns the coefficients, and whether every labeling's gradient fell below `tolerance`.
    """
    is_weighted = (weights != 1).any()
    solved = np.empty_like(start)
    active = np.arange(len(start))
    current = ahead = start
    age = np.ones((len(start), 1), start.dtype)  # Steps since the last restart.
    for _ in range(n_steps):
        odds = ahead @ half.T
        np.tanh(odds, out=odds)
        if is_weighted:
            odds *= weights[active]
        gradient = odds @ half + ahead * penalties - pull
        step = ahead - gradient - current
        current = ahead - gradient
        age = np.where(np.einsum("ij,ij->i", gradient, step)[:, None] > 0, 0, age + 1)
        ahead = current + step * (age / (age + 3))
        is_done = np.einsum("ij,ij->i", gradient, gradient) < tolerance**2
        if is_done.any():
            # Finished labelings leave, so that the slow ones cost little.
            solved[active[is_done]] = current[is_done]
            active, current, ahead, age, pull = (
                state[~is_done] for state in (active, current, ahead, age, pull)
            )
            if not len(active):
                return solved, True
    solved[active] = current
    return solved, False


def _twin(penalty: float | None, balanced: bool) -> Any:
    from nipype_decoding.core.estimators.twins import LogisticTwin

    return LogisticTwin(penalty or 1.0, balanced)


LOGISTIC = Recipe(
    name="logistic",
    words="Logistic regression on standardized voxels ({penalty}, one class against another)",
    fitter=Logistic,
    twin=_twin,
)
