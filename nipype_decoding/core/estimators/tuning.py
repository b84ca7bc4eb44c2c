"""Choosing a penalty inside the training runs, on the Gram matrices that serve the outer folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import Fitter
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.splits import Fold, Partition

TOO_FEW_RUNS = "Tuning holds out one of the training runs, so it needs three runs or more."


class Tuned(Fitter):
    """In each fold and neighborhood, the penalty that does best with each training run held out."""

    def __init__(
        self,
        partition: Partition,
        make_fitter: Callable[[Partition, float], Fitter],
        penalties: Sequence[float],
    ) -> None:
        inner = [inner_folds(partition, fold) for fold in partition.folds]
        # Inner folds are just more folds of the same rows, so they share its Gram matrices.
        folds = [*partition.folds, *(fold for folds in inner for fold in folds)]
        nested = replace(partition, folds=folds)
        self._fitters = [make_fitter(nested, penalty) for penalty in penalties]
        self._continuous = partition.continuous
        self._n_tests = len(partition.tests)
        self._fold_of_test = np.repeat(
            np.arange(len(inner)), [len(fold.test) for fold in partition.folds]
        )
        truths = []
        weights = []
        for outer, folds in zip(partition.folds, inner, strict=True):
            values = np.zeros(len(outer.labels))
            values[outer.train] = (
                partition.targets(outer) if self._continuous else outer.labels[outer.train]
            )
            truths += [values[fold.test] for fold in folds]
            weights.append(np.concatenate([self._test_weights(fold) for fold in folds]))
        self._truths = np.concatenate(truths)[:, None]

        # Outer folds x inner tests: turns hits or errors into each outer fold's score.
        self._averaging = block_diag(*weights)
        self.needs_features = self._fitters[0].needs_features
        self.likes_clumps = self._fitters[0].likes_clumps
        self.block_size = self._fitters[0].block_size // len(penalties)

    def _test_weights(self, fold: Fold) -> np.ndarray:
        if self._continuous:
            return np.full(len(fold.test), 1 / len(fold.test))
        _, codes, counts = np.unique(
            fold.labels[fold.test], return_inverse=True, return_counts=True
        )
        return 1 / (counts[codes] * len(counts))

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        scores = []
        predictions = []
        values = []
        for fitter in self._fitters:
            predicted, decided = fitter.held_out(data, True)
            guesses = predicted[:, self._n_tests :]
            if self._continuous:
                scores.append(self._averaging @ -((guesses - self._truths) ** 2))
            else:
                # Rounded, so that the order of a sum does not break a tie.
                scores.append((self._averaging @ (guesses == self._truths)).round(12))
            predictions.append(predicted[:, : self._n_tests])
            values.append(decided[:, : self._n_tests])
        # Of tied penalties the first wins, as in scikit-learn's search.
        best = np.argmax(scores, axis=0)[None, :, self._fold_of_test]
        return (
            np.take_along_axis(np.array(predictions), best, axis=0)[0],
            np.take_along_axis(np.array(values), best[:, :, :, None], axis=0)[0],
        )


def inner_folds(partition: Partition, fold: Fold) -> list[Fold]:
    """Each of the fold's training runs, held out from the others."""
    units = partition.units[fold.train]
    folds = []
    for unit in np.unique(units):
        train = fold.train[units != unit]
        test = fold.train[units == unit]
        is_complete = len(np.unique(fold.labels[train])) == len(partition.classes)
        if len(train) and (is_complete or partition.continuous):
            folds.append(Fold(train, test, np.zeros_like(test), fold.labels))
    if not folds:
        raise InputError(TOO_FEW_RUNS)
    return folds
