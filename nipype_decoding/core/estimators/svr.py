"""Linear support vector regression, through the SVM's own solver."""

from typing import Any

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import Fitter, Recipe, numbered_folds, to_lanes
from nipype_decoding.core.estimators.svm import TOO_EXTREME
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.svm import regress
from nipype_decoding.core.splits import Partition

EPSILON = 0.1
"""Errors up to this size cost nothing. It is libsvm's default, in the target's unit."""


class LinearSVR(Fitter):
    """The exact optimum of ``SVR(kernel="linear")``."""

    needs_features = False

    def __init__(self, partition: Partition, penalty: float | None) -> None:
        self._partition = partition
        self._c = penalty or 1.0
        self.block_size = int(2e8 // sum(2000 + len(fold.train) ** 3 for fold in partition.folds))

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        predicted = np.empty((len(data), len(self._partition.tests)))
        # Each solution is the start for the next neighborhood.
        multipliers = [np.zeros(2 * len(fold.train)) for fold in self._partition.folds]
        first = 0
        for grams in data.grams():
            batch = predicted[first : first + len(grams)]
            first += len(grams)
            for (tests, fold), alpha in zip(
                numbered_folds(self._partition), multipliers, strict=True
            ):
                # The solver's tolerance assumes targets near 1. Scaling all three is exact.
                targets = self._partition.targets(fold)
                unit = targets.std() or 1.0
                scaled = (targets - targets.mean()) / unit
                fitted = regress(
                    grams, fold.train, fold.test, scaled, EPSILON / unit, self._c / unit, alpha
                )
                batch[:, tests] = targets.mean() + unit * fitted
        if np.isnan(predicted).any():
            raise InputError(TOO_EXTREME)
        in_lanes = to_lanes(predicted)
        return in_lanes, in_lanes[:, :, None]


def _twin(penalty: float | None, balanced: bool) -> Any:
    from sklearn import svm

    return svm.SVR(kernel="linear", C=penalty or 1.0, epsilon=EPSILON, tol=1e-6)


SVR = Recipe(
    name="svr",
    words="Linear support vector regression ({penalty})",
    predicts_numbers=True,
    fitter=LinearSVR,
    twin=_twin,
)
