"""What shrinkage LDA and ridge regression share: the choice of the smaller system to solve.

Both invert a covariance of features. Woodbury's identity turns that into one of samples, whose Gram
matrix serves all folds. With many trials, the features are the fewer and are used directly.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np

from nipype_decoding.core.estimators.base import Fitter, FoldGroup, fold_groups
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.overlap import CLUMP_SIZE, Clump, as_one_clump, one_by_one
from nipype_decoding.core.splits import Partition

# With fewer rows, fitting a whole batch on Gram matrices beats fitting one neighborhood at a time.
_MANY_ROWS = 200
_WORK_PER_BLOCK = 1.5e11
_LARGEST_SYSTEM = 360  # About where the features become the fewer.


class ClosedForm(Fitter, ABC):
    """A fitter with two ways to the same scores."""

    needs_features = False

    def __init__(self, partition: Partition, penalty: float | None) -> None:
        self._partition = partition
        self._penalty = penalty
        self._groups = fold_groups(partition)
        self._n_train = min(len(fold.train) for fold in partition.folds)
        self.likes_clumps = self._n_train >= _MANY_ROWS
        # A factorization grows with the cube of its size, and a small one has a fixed cost.
        work = len(partition.folds) * (100**3 + min(self._n_train, _LARGEST_SYSTEM) ** 3)
        self.block_size = min(CLUMP_SIZE, int(_WORK_PER_BLOCK // work))

    def _scores(self, data: BlockData) -> np.ndarray:
        """Neighborhoods x outputs x tests."""
        clumps = self._clumps(data)
        parts = []
        if clumps:
            for clump in clumps:
                series = np.ascontiguousarray(data.rows(clump.features).T)
                fits = [self._fit_features(clump, series, group) for group in self._groups]
                parts.append(np.concatenate(fits, axis=2))
        else:
            for grams, sizes in data.batches():
                fits = [self._fit_grams(grams, sizes, group) for group in self._groups]
                parts.append(np.concatenate(fits, axis=2))
        # The groups' results go back into the order of the partition's tests.
        order = np.argsort(np.concatenate([group.tests for group in self._groups]))
        return np.concatenate(parts).take(order, axis=2)

    def _clumps(self, data: BlockData) -> Iterable[Clump] | None:
        """The neighborhoods, if they are best fitted over their features."""
        largest = data.sizes.max()
        if self._n_train < max(_MANY_ROWS, largest):
            return None
        whole = as_one_clump(data.block)
        if whole:
            return [whole]
        # Alone, a neighborhood needs its covariance anew in every fold.
        return one_by_one(data.block) if self._n_train >= 2 * largest else None

    @abstractmethod
    def _fit_grams(self, grams: np.ndarray, sizes: np.ndarray, group: FoldGroup) -> np.ndarray:
        """Neighborhoods x outputs x the group's tests."""

    @abstractmethod
    def _fit_features(self, clump: Clump, series: np.ndarray, group: FoldGroup) -> np.ndarray:
        """The same, from the clump's features x rows."""


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """Of a stack of matrices."""
    return np.einsum("bii->bi", matrices)
