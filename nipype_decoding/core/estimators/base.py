"""What every way of fitting has in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np

from nipype_decoding.core.centering import offset_weights
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.kernels.scoring import vote
from nipype_decoding.core.splits import Fold, Partition


class Fitter(Protocol):
    """An estimator, bound to the rows and folds of one `Partition`."""

    block_size: int
    """How many neighborhoods make a fraction of a second of work."""

    needs_features: bool
    """Whether the answer changes if the features are rotated or shifted."""

    likes_clumps: bool = False
    """Whether it shares work among neighborhoods that overlap, as a clump of spheres does."""

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        """Predicted classes or numbers (groups x tests x lanes) and, if asked for, decision values
        (groups x tests x pairs of classes x lanes), positive for the second class of the pair.

        Neighborhood i is lane ``i % WIDTH`` of group ``i // WIDTH``.
        """


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One row in the table of estimators."""

    name: str
    words: str
    """The subject of a sentence in the methods text, with ``{penalty}`` in it."""
    twin: Callable[[float | None, bool], Any]
    """Makes the scikit-learn model, from the penalty and whether classes are weighted equally."""
    fitter: Callable[[Partition, float | None], Fitter] | None = None
    """The same model compiled, where there is one."""
    solve: Callable[..., tuple[np.ndarray, np.ndarray]] | None = None
    """Where it has a closed form: from batches x rows x features, the targets and any penalty, to
    batches x outputs x features of weights and batches x outputs of offsets."""
    predicts_numbers: bool = False
    is_linear: bool = True
    penalty_name: str = "C"
    default_penalty: str = "C = 1"
    largest_penalty: float = np.inf


def class_weights(labels: np.ndarray) -> np.ndarray:
    """A weight for each sample that gives every class the same total. Their mean is 1."""
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])


def predict_by_votes(decisions: np.ndarray, n_classes: int, weigh_ties: bool = True) -> np.ndarray:
    """The class that wins most pairs, for samples x pairs of decision values."""
    return vote(to_lanes(decisions[None]), n_classes, weigh_ties)[0, :, 0].astype(int)


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    """Pairs in the order of the decision values."""
    return list(combinations(range(n_classes), 2))


def pair_differences(scores: np.ndarray) -> np.ndarray:
    """Decision values, from one score per class on the last axis."""
    first, second = np.transpose(class_pairs(scores.shape[-1]))
    return scores[..., second] - scores[..., first]


def to_lanes(values: np.ndarray) -> np.ndarray:
    """Neighborhoods x anything as groups x anything x lanes."""
    # The last group is filled up with zeros.
    padded = np.zeros((-(-len(values) // WIDTH) * WIDTH, *values.shape[1:]))
    padded[: len(values)] = values
    return np.ascontiguousarray(
        np.moveaxis(padded.reshape(len(padded) // WIDTH, WIDTH, *values.shape[1:]), 1, -1)
    )


def from_lanes(values: np.ndarray) -> np.ndarray:
    """Groups x anything x lanes as anything x neighborhoods."""
    return np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)


def center(data: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract each group's mean row, in place."""
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        if rows[-1] - rows[0] < len(rows):  # A slice needs no copies.
            data[rows[0] : rows[-1] + 1] -= data[rows[0] : rows[-1] + 1].mean(axis=0)
        else:
            data[rows] -= data[rows].mean(axis=0)
    return data


def rows_of(values: np.ndarray, partition: Partition, keep_offset: bool = True) -> np.ndarray:
    """A partition's patterns, centered if it says so. Every feature is treated alike.

    Pass a fitter's `needs_features` as `keep_offset`. For the others an offset that all rows share
    changes nothing, and a large one would cost digits.
    """
    # The rows of one trial's lags are joined end to end.
    rows = partition.rows[:, None] + np.arange(partition.n_lags)
    data = values[rows].reshape(len(rows), -1).astype(float, copy=False)
    if partition.groups is not None and partition.pools is not None:
        # The runs differ in their classes' shares, so a plain mean would hold some of the effect.
        weights = offset_weights(partition.groups, partition.pools, partition.folds[0].labels)
        data -= (weights @ data)[partition.groups]
        return data
    if partition.groups is not None:
        return center(data, partition.groups)
    if not keep_offset:
        data -= data.mean(axis=0)
    return data


def relative_lengths(squares: np.ndarray, fold: Fold) -> np.ndarray:
    """Each test pattern's length over the training patterns', from all rows' squared lengths."""
    typical = squares[..., fold.train].mean(axis=-1, keepdims=True)
    return np.sqrt(squares[..., fold.test] / np.where(typical > 0, typical, np.inf))


def held_out_scales(squares: np.ndarray, fold: Fold) -> np.ndarray:
    """The factors that give each test pattern the training patterns' length. Zeros stay zeros."""
    lengths = relative_lengths(squares, fold)
    return 1 / np.where(lengths > 0, lengths, 1)


def split_patterns(data: np.ndarray, fold: Fold, rescale: bool) -> tuple[np.ndarray, np.ndarray]:
    """The training and the test patterns; with `rescale`, the latter at the former's length."""
    if not rescale:
        return data[fold.train], data[fold.test]
    scales = held_out_scales(np.einsum("ij,ij->i", data, data), fold)
    return data[fold.train], data[fold.test] * scales[:, None]


def numbered_folds(partition: Partition) -> Iterator[tuple[slice, Fold]]:
    """Each fold, with its place among the partition's tests."""
    first = 0
    for fold in partition.folds:
        yield slice(first, first + len(fold.test)), fold
        first += len(fold.test)


class FoldGroup(NamedTuple):
    """Folds that differ in their labels alone, as permutations do."""

    folds: list[Fold]
    tests: np.ndarray
    """Their places among the partition's tests."""


def fold_groups(partition: Partition) -> list[FoldGroup]:
    """The partition's folds, grouped by their training and test rows."""
    groups: dict[tuple[bytes, bytes], list[tuple[slice, Fold]]] = {}
    for tests, fold in numbered_folds(partition):
        groups.setdefault((fold.train.tobytes(), fold.test.tobytes()), []).append((tests, fold))
    return [
        FoldGroup(
            folds=[fold for _, fold in members],
            tests=np.concatenate([np.arange(tests.start, tests.stop) for tests, _ in members]),
        )
        for members in groups.values()
    ]
