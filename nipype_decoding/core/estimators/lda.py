"""Linear discriminants with equal priors, the covariance shrunk toward a multiple of I.

The covariance is the mean of the classes' covariances. A pattern's score for a class is its product
with that class's weights, less half of what the class's own mean would score.
"""

from typing import Any

import numpy as np

from nipype_decoding.core.estimators.base import (
    FoldGroup,
    Recipe,
    held_out_scales,
    pair_differences,
    to_lanes,
)
from nipype_decoding.core.estimators.linear import ClosedForm, diagonals
from nipype_decoding.core.estimators.relabeled_lda import RelabeledLDA, can_share_a_basis
from nipype_decoding.core.estimators.shrinkage import Moments, shrink
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.cholesky import solve
from nipype_decoding.core.kernels.covariance import solve_each, squared_norms, weighted_sums
from nipype_decoding.core.kernels.scatter import scatter_products
from nipype_decoding.core.overlap import Clump
from nipype_decoding.core.splits import Fold, Partition


class ShrinkageLDA(ClosedForm):
    """Its outputs are the classes' scores."""

    def __init__(self, partition: Partition, penalty: float | None) -> None:
        super().__init__(partition, penalty)
        # Folds that differ in their labels alone, as permutations do, can share one decomposition.
        self._relabeled = {
            id(group): RelabeledLDA(group.folds, penalty, partition.is_centered)
            for group in self._groups
            if can_share_a_basis(group.folds)
        }

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(data)
        # A running maximum is many times faster than argmax over so short an axis.
        best = scores[:, 0]
        predicted = np.zeros(best.shape)
        for label in range(1, scores.shape[1]):
            predicted = np.maximum(predicted, label * (scores[:, label] > best))
            best = np.maximum(best, scores[:, label])
        values = pair_differences(scores.mT) if decisions else scores[:, :0, :0]
        return to_lanes(predicted), to_lanes(values)

    def _fit_grams(self, grams: np.ndarray, sizes: np.ndarray, group: FoldGroup) -> np.ndarray:
        if id(group) in self._relabeled:
            return self._relabeled[id(group)].scores(grams, sizes)
        fits = [self._fit_fold(grams, sizes, fold) for fold in group.folds]
        return np.concatenate(fits, axis=2)

    def _fit_fold(self, grams: np.ndarray, sizes: np.ndarray, fold: Fold) -> np.ndarray:
        labels = fold.labels[fold.train]
        scatter, residuals, means = scatter_products(grams, fold.train, labels, fold.test)
        n_classes = means.shape[2]
        moments = _moments(scatter, diagonals(scatter), sizes, mean_square=means[:, 0, 0])
        shrunk = shrink(moments, self._penalty)
        # Woodbury's identity, on the products of the means and then the tests with the means.
        explained = residuals @ solve(scatter, shrunk.ridge, residuals[:, :n_classes]).mT
        products = (means - explained) / shrunk.floor[:, None, None]
        scores = products[:, n_classes:].mT
        if self._partition.is_centered:
            scores = scores * held_out_scales(diagonals(grams), fold)[:, None]

        # Less half of what each class's own mean scores.
        return scores - diagonals(products[:, :n_classes])[:, :, None] / 2

    def _fit_features(self, clump: Clump, series: np.ndarray, group: FoldGroup) -> np.ndarray:
        starts, members = clump.block
        # All arrays here cover the whole clump, and each neighborhood sums its own features.
        ones = np.ones((1, len(members)))

        def summed(values: np.ndarray) -> np.ndarray:
            """From features x anything to neighborhoods x anything."""
            return weighted_sums(np.ascontiguousarray(values), starts, members, ones)[:, 0]

        train = series.take(group.folds[0].train, axis=1).T
        test = series.take(group.folds[0].test, axis=1)
        scales: Any = 1.0
        if self._partition.is_centered:
            scales = held_out_scales(summed(series**2), group.folds[0])[:, None]
        fits = []
        for fold in group.folds:
            means, residuals = _means_and_residuals(train, fold.labels[fold.train])
            products = clump.products(residuals.T)
            lengths = summed(residuals.T**2)
            moments = Moments(
                trace=lengths.sum(axis=1),
                squares=None if self._penalty else squared_norms(products, starts, members),
                fourth=(lengths**2).sum(axis=1),
                n_rows=len(train),
                n_features=np.diff(starts),
                mean_square=summed(means[:1].T ** 2)[:, 0],
            )
            shrunk = shrink(moments, self._penalty)
            weights = solve_each(products, starts, members, shrunk.ridge, means)
            # Half of what each class's own mean scores.
            offsets = np.add.reduceat(weights * means[:, members], starts[:-1], axis=1) / 2
            scores = weighted_sums(test, starts, members, weights) * scales - offsets.T[:, :, None]
            fits.append(scores / shrunk.kept[:, None, None])
        return np.concatenate(fits, axis=2)


def _moments(
    scatter: np.ndarray, lengths: np.ndarray, n_features: Any, mean_square: np.ndarray
) -> Moments:
    """`scatter` is that of the features, or of the residuals with these squared `lengths`."""
    return Moments(
        trace=lengths.sum(axis=1),
        squares=np.einsum("bij,bij->b", scatter, scatter),
        fourth=(lengths**2).sum(axis=1),
        n_rows=lengths.shape[1],
        n_features=n_features,
        mean_square=mean_square,
    )


def _means_and_residuals(train: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Residuals are weighted so that their scatter is the mean of the classes' covariances."""
    counts = np.bincount(labels)
    in_class = np.eye(len(counts))[labels]
    means = (in_class / counts).T @ train
    residuals = train - in_class @ means
    residuals *= (counts[labels] * len(counts))[:, None] ** -0.5
    return means, residuals


def solve_lda(
    train: np.ndarray, labels: np.ndarray, shrinkage: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's weights and offset, from the covariance of the features themselves."""
    means, residuals = _means_and_residuals(train, labels)
    covariance = residuals.mT @ residuals
    lengths = np.einsum("bnp,bnp->bn", residuals, residuals)
    moments = _moments(covariance, lengths, train.shape[2], (means[:, 0] ** 2).sum(axis=1))
    shrunk = shrink(moments, shrinkage)
    weights = solve(covariance, shrunk.ridge, means) / shrunk.kept[:, None, None]
    return weights, -(weights * means).sum(axis=2) / 2


def _lda_twin(penalty: float | None, balanced: bool) -> Any:
    from nipype_decoding.core.estimators.twins import LdaTwin

    return LdaTwin(penalty)


LDA = Recipe(
    name="lda",
    words="Linear discriminant analysis ({penalty})",
    penalty_name="shrinkage",
    default_penalty="with shrinkage; Ledoit and Wolf, 2004",
    largest_penalty=1,
    fitter=ShrinkageLDA,
    solve=solve_lda,
    twin=_lda_twin,
)
