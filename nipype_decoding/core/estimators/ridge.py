"""Ridge regression.

The default penalty is the training patterns' mean squared length. That has no unit, and is the
best penalty where the patterns explain half of the target's variance.
"""

from typing import Any

import numpy as np

from nipype_decoding.core.estimators.base import FoldGroup, Recipe, to_lanes
from nipype_decoding.core.estimators.linear import ClosedForm, diagonals
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.cholesky import solve
from nipype_decoding.core.kernels.covariance import solve_each, weighted_sums
from nipype_decoding.core.kernels.scatter import scatter_products
from nipype_decoding.core.overlap import Clump


class Ridge(ClosedForm):
    """Permutations change the right-hand side alone, so they share one factorization."""

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        predicted = to_lanes(self._scores(data)[:, 0])
        return predicted, predicted[:, :, None]

    def _targets(self, group: FoldGroup) -> tuple[np.ndarray, np.ndarray]:
        """Folds x training rows of centered targets, and a column of their means."""
        targets = np.array([self._partition.targets(fold) for fold in group.folds])
        means = targets.mean(axis=1, keepdims=True)
        return targets - means, means

    def _fit_grams(self, grams: np.ndarray, sizes: np.ndarray, group: FoldGroup) -> np.ndarray:
        fold = group.folds[0]
        n = len(fold.train)
        targets, means = self._targets(group)
        scatter, residuals, _ = scatter_products(grams, fold.train, np.zeros(n, int), fold.test)
        alphas = _alphas(self._penalty, mean_squares=diagonals(scatter).sum(axis=1))
        # The test patterns' products with the training rows, both about the training mean.
        tests = (residuals[:, 1:] - residuals[:, :1]) / np.sqrt(n)
        # The inverse can be applied to either side, and costs less on the shorter one.
        if len(targets) <= len(fold.test):
            sides = np.broadcast_to(targets, (len(grams), *targets.shape))
            predicted = solve(scatter, alphas / n, sides) @ tests.mT
        else:
            predicted = targets @ solve(scatter, alphas / n, tests).mT
        return (predicted + means).reshape(len(grams), 1, -1)

    def _fit_features(self, clump: Clump, series: np.ndarray, group: FoldGroup) -> np.ndarray:
        fold = group.folds[0]
        starts, members = clump.block
        targets, means = self._targets(group)
        train = series.take(fold.train, axis=1)
        offsets = train.mean(axis=1, keepdims=True)
        train -= offsets
        variances = np.einsum("fn,fn->f", train, train) / len(fold.train)
        alphas = _alphas(self._penalty, np.add.reduceat(variances[members], starts[:-1]))
        weights = solve_each(clump.products(train), starts, members, alphas, targets @ train.T)
        test = series.take(fold.test, axis=1) - offsets
        predicted = weighted_sums(test, starts, members, weights)
        return (predicted + means).reshape(len(predicted), 1, -1)


def _alphas(penalty: float | None, mean_squares: np.ndarray) -> np.ndarray:
    if penalty:
        return np.full(len(mean_squares), penalty)
    return np.where(mean_squares > 0, mean_squares, 1)


def solve_ridge(
    train: np.ndarray, targets: np.ndarray, alpha: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the offset, from the covariance of the features themselves."""
    mean = train.mean(axis=1, keepdims=True)
    centered = train - mean
    scatter = centered.mT @ centered
    alphas = _alphas(alpha, diagonals(scatter).sum(axis=1) / len(targets))
    weights = solve(scatter, alphas, (targets @ centered)[:, None])
    return weights, targets.mean() - (weights * mean).sum(axis=2)


def _ridge_twin(penalty: float | None, balanced: bool) -> Any:
    from nipype_decoding.core.estimators.twins import RidgeTwin

    return RidgeTwin(penalty)


RIDGE = Recipe(
    name="ridge",
    words="Ridge regression ({penalty})",
    penalty_name="alpha",
    default_penalty="with the patterns' mean squared length as the penalty",
    predicts_numbers=True,
    fitter=Ridge,
    solve=solve_ridge,
    twin=_ridge_twin,
)
