"""Classifiers turn a block of neighborhoods into held-out decisions. The engine does the rest."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.kernels.gram import tile
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.kernels.scoring import vote
from nipype_decoding.core.kernels.svm import DISTANCE, PLAIN, SCALE_FREE, Problems, fill_decisions
from nipype_decoding.core.neighborhoods import Block
from nipype_decoding.core.splits import Partition


class Classifier(Protocol):
    """A classifier, bound to the rows and folds of one `Partition`."""

    block_size: int
    """How many neighborhoods make a fraction of a second of work."""

    def held_out(self, block: Block, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        """Predicted classes (groups x tests x lanes) and, if asked for, decision values (groups x
        tests x pairs of classes x lanes), positive for the second class of the pair.

        Neighborhood i is lane ``i % WIDTH`` of group ``i // WIDTH``.
        """


def make_classifier(
    values: np.ndarray, partition: Partition, estimator: Any, distances: bool = False
) -> Classifier:
    """The compiled SVM, or the adapter where a scikit-learn `estimator` is given.

    With `distances`, decision values are distances from the boundary.
    """
    rows = partition.rows[:, None] + np.arange(partition.n_lags)
    data = values[rows].reshape(len(rows), -1).astype(float, copy=False)
    if partition.groups is not None:
        for group in range(partition.groups.max() + 1):
            members = partition.groups == group
            data[members] -= data[members].mean(axis=0)
    elif estimator is None:
        data -= data.mean(axis=0)  # The intercept absorbs it; large offsets would cost digits.
    if estimator is not None:
        return Adapter(data, partition, estimator, distances)
    return LinearSVM(
        data,
        partition,
        DISTANCE if distances else PLAIN if partition.groups is None else SCALE_FREE,
    )


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """Pairs in the order of the decision values."""
    return list(combinations(range(n_classes), 2))


class LinearSVM:
    """The exact linear SVM with C = 1, one class against another, on one Gram matrix."""

    def __init__(self, data: np.ndarray, partition: Partition, kind: int) -> None:
        self._tiles, self._partition = tile(data), partition
        rows, mirrors, signs, outputs = zip(*_two_class_problems(partition), strict=True)
        self._problems = Problems(
            np.cumsum([0, *map(len, rows)]),
            np.concatenate(rows),
            np.concatenate(mirrors),
            np.concatenate(signs),
            np.array(outputs),
            partition.tests,
            kind,
        )
        self.block_size = int(2e8 // sum(500 + len(each) ** 3 for each in rows))

    def held_out(self, block: Block, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        partition, n_classes = self._partition, len(self._partition.classes)
        values = np.zeros(_decisions_shape(block, len(self._problems.test_rows), n_classes))
        fill_decisions(self._tiles, len(partition.rows), *block, self._problems, values)
        if np.isnan(values.sum()):
            raise InputError(
                "The patterns' scales are too extreme for the SVM to reach its optimum in double "
                "precision. Divide each feature by its noise level."
            )
        # Without centering the result is libsvm's throughout, its rule for tied votes included.
        return vote(values, n_classes, partition.groups is not None), values


def _decisions_shape(block: Block, n_tests: int, n_classes: int) -> tuple[int, int, int, int]:
    return -(-(len(block.starts) - 1) // WIDTH), n_tests, len(class_pairs(n_classes)), WIDTH


def _two_class_problems(partition: Partition) -> Iterator[tuple]:
    """Rows, mirrors, signs and outputs of each fit; see `Problems`."""
    groups, first_test = partition.groups, 0
    # Centering a run of two patterns makes each the mirror image of the other.
    mirrored = (
        groups is not None and len(partition.classes) == 2 and (np.bincount(groups) == 2).all()
    )
    for train, test, _, labels in partition.folds:
        for pair, (i, j) in enumerate(class_pairs(len(partition.classes))):
            outputs = (first_test, first_test + len(test), pair)
            if groups is not None and mirrored:
                rows, mirrors = train[np.lexsort((groups[train], labels[train] == 0))].reshape(
                    2, -1
                )
                yield rows, mirrors, np.ones(len(rows)), outputs
            else:
                rows = train[(labels[train] == i) | (labels[train] == j)]
                yield rows, np.full(len(rows), -1), np.where(labels[rows] == j, 1.0, -1.0), outputs
        first_test += len(test)


class Adapter:
    """Any scikit-learn classifier, cloned and fitted for every fold of every neighborhood."""

    block_size = WIDTH

    def __init__(
        self, data: np.ndarray, partition: Partition, estimator: Any, distances: bool
    ) -> None:
        from sklearn.base import clone, is_classifier  # A second to import, so only on demand.

        if not hasattr(estimator, "get_params") or not is_classifier(estimator):
            raise InputError(f"estimator must be a scikit-learn classifier, not {estimator!r}.")
        self._data, self._partition, self._distances = data, partition, distances
        self._fresh = lambda: clone(estimator)

    def held_out(self, block: Block, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        partition, n_classes = self._partition, len(self._partition.classes)
        values = np.zeros(_decisions_shape(block, len(partition.tests), n_classes))
        predicted = np.zeros_like(values[:, :, 0])
        for location, features in enumerate(block.lists()):
            group, lane = divmod(location, WIDTH)
            data, first = self._data[:, features], 0
            for train, test, _, labels in partition.folds:
                # The user's own labels, so that class_weight and the like can name them.
                model = self._fresh().fit(data[train], partition.classes[labels[train]])
                tests = slice(first, first := first + len(test))
                guesses = model.predict(data[test])
                predicted[group, tests, lane] = (guesses[:, None] == partition.classes).argmax(
                    axis=1
                )
                if decisions:
                    values[group, tests, :, lane] = _pair_decisions(
                        model, data[test], partition.classes
                    )
                if self._distances and hasattr(model, "coef_"):
                    values[group, tests, :, lane] /= np.linalg.norm(model.coef_) or 1
        return predicted, values


def _pair_decisions(model: Any, data: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if hasattr(model, "decision_function"):
        scores = model.decision_function(data)
    elif hasattr(model, "predict_proba"):
        scores = model.predict_proba(data)
    else:
        raise InputError(f"{model!r} has neither decision_function nor predict_proba.")
    if scores.ndim == 1:
        scores = np.c_[np.zeros_like(scores), scores]
    if scores.shape[1] != len(classes) or getattr(model, "decision_function_shape", "") == "ovo":
        raise InputError(f"{model!r} must give one score per class; use its 'ovr' shape.")
    scores = scores[:, [list(model.classes_).index(name) for name in classes]]
    first, second = np.transpose(class_pairs(len(classes)))
    return scores[:, second] - scores[:, first]
