"""What is computed from held-out decisions. Each measure is written once, for all classifiers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.estimators.base import class_pairs, from_lanes
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.scoring import count_below, tally
from nipype_decoding.core.patterns import group_rows, matching
from nipype_decoding.core.splits import Partition
from nipype_decoding.core.tables import numbers

_LARGEST_R = 0.999  # Two perfect confusion matrices would have an infinite Fisher z.


class Outcome(NamedTuple):
    """What one partition gives in one block of neighborhoods."""

    predicted: np.ndarray
    decisions: np.ndarray
    """Both as `Fitter.held_out` returns them."""
    views: list[BlockData]
    """The patterns themselves: once, or once per `FoldGroup` where each has scaled them."""
    variances: np.ndarray
    """The variance of their noise, for each `FoldGroup`."""


class Measure(NamedTuple):
    """Labels for some maps, and how to get maps x neighborhoods from an `Outcome`."""

    maps: pd.DataFrame
    compute: Callable[[Outcome], np.ndarray]
    needs_decisions: bool = False
    reads_patterns: bool = False
    """It needs no estimator."""


def held_out_samples(partition: Partition) -> pd.DataFrame:
    """One row per test: its ``fold``, ``map`` and ``label``."""
    folds = partition.folds
    return pd.DataFrame(
        {
            "fold": np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
            "map": np.concatenate([fold.maps for fold in folds]),
            "label": np.concatenate([fold.labels[fold.test] for fold in folds]),
        }
    )


def _recall_weights(partition: Partition) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each test's map, label and weight. Weights average within each fold and class, and then over
    the folds that have the class."""
    folds, maps, labels = held_out_samples(partition).to_numpy().T
    # A cell is one class in one map. Within it, tests are counted per fold.
    cells = maps * len(partition.classes) + labels
    _, first, inverse, counts = np.unique(
        cells * len(folds) + folds, return_index=True, return_inverse=True, return_counts=True
    )
    return maps, labels, 1 / (counts[inverse] * np.bincount(cells[first])[cells])


def _tallied(maps: pd.DataFrame, entries: np.ndarray, weights: np.ndarray) -> Measure:
    entries = np.ascontiguousarray(entries)
    # Rounding makes equal counts equal, whatever the order in which they were summed.
    return Measure(
        maps, lambda outcome: tally(outcome.predicted, entries, weights, len(maps)).round(14)
    )


def accuracy(partition: Partition) -> Measure:
    """Balanced accuracy: the mean of the classes' recalls."""
    maps, labels, weights = _recall_weights(partition)
    n_classes = len(partition.classes)
    table = partition.maps.assign(statistic="accuracy", chance=1 / n_classes)
    # An entry says: if this test is predicted as this class, add its weight to this map.
    return _tallied(table, np.c_[np.arange(len(maps)), labels, maps], weights / n_classes)


def confusion(partition: Partition) -> Measure:
    """The share of each ``class`` that is ``predicted`` as each class."""
    maps, labels, weights = _recall_weights(partition)
    n = len(partition.classes)
    # Every test has an entry for each class that it might be predicted as.
    tests, predicted = np.divmod(np.arange(len(maps) * n), n)
    cells = pd.MultiIndex.from_product([partition.classes] * 2, names=["class", "predicted"])
    table = partition.maps.assign(statistic="confusion", chance=1 / n)
    table = table.merge(cells.to_frame(index=False), how="cross")
    entries = np.c_[tests, predicted, (maps[tests] * n + labels[tests]) * n + predicted]
    return _tallied(table, entries, weights[tests])


def similarity(behavior: pd.DataFrame, partition: Partition) -> Measure:
    """Fisher z of the correlation between the classifier's confusion matrix and the participant's,
    diagonal included (Bode 2010, Appendix B).

    `behavior` has ``class``, ``predicted``, ``confusion`` and the sets.
    """
    confusions = confusion(partition)
    theirs = []
    cells = [(str(a), str(b)) for a in partition.classes for b in partition.classes]
    for labels in partition.maps.to_dict("records") or [{}]:
        rows = behavior[matching(behavior, {k: v for k, v in labels.items() if k in behavior})]
        keys = rows[["class", "predicted"]].astype(str).itertuples(index=False, name=None)
        shares = dict(zip(keys, numbers(rows, "confusion"), strict=True))
        if len(shares) < len(rows) or set(cells) - set(shares):
            raise InputError(
                f"behavior needs one row per set and pair of {listing(partition.classes)}."
            )
        theirs.append([shares[cell] for cell in cells])
    weights = unit_length(np.array(theirs), axis=1)

    def compute(outcome: Outcome) -> np.ndarray:
        matrices = confusions.compute(outcome).reshape(*weights.shape, -1)
        r = np.einsum("mc,mcl->ml", weights, unit_length(matrices, axis=1))
        return np.arctanh(np.clip(r, -_LARGEST_R, _LARGEST_R))

    return Measure(partition.maps.assign(statistic="similarity", chance=0.0), compute)


def unit_length(values: np.ndarray, axis: int) -> np.ndarray:
    """Center and scale, so that a product is a correlation. A constant correlates at 0."""
    centered = values - values.mean(axis, keepdims=True)
    lengths = np.sqrt((centered**2).sum(axis, keepdims=True))
    # An infinite length turns a constant into zeros.
    rounding = 1e-12 * np.abs(values).max(axis, keepdims=True)
    return centered / np.where(lengths > rounding, lengths, np.inf)


def auc(partition: Partition) -> Measure:
    """Area under the ROC curve within each fold, averaged over folds and pairs of classes."""
    tests = held_out_samples(partition)
    cells = []
    labels = tests["label"].to_numpy()
    for rows in group_rows(tests, ["fold", "map"]):
        for pair, classes in enumerate(class_pairs(len(partition.classes))):
            negatives, positives = (rows[labels[rows] == label] for label in classes)
            if len(negatives) and len(positives):
                cells.append((tests["map"].iloc[rows[0]], pair, positives, negatives))
    counts = np.bincount([cell[0] for cell in cells], minlength=len(partition.maps))
    if not counts.all():
        raise InputError("AUC needs held-out groups that hold more than one class.")

    def compute(outcome: Outcome) -> np.ndarray:
        totals = np.zeros((len(counts), outcome.predicted[:, 0].size))
        for row, pair, positives, negatives in cells:
            # The AUC is the share of pairs in which the positive sample scores higher.
            below = count_below(outcome.decisions, pair, positives, negatives)
            totals[row] += below.mean(axis=0) / len(negatives)
        return (totals / counts[:, None]).round(14)

    return Measure(
        partition.maps.assign(statistic="auc", chance=0.5), compute, needs_decisions=True
    )


def correlation(partition: Partition) -> Measure:
    """Pearson's r of predicted and true numbers within each fold, averaged over folds.

    Pooled over folds it would be negative on noise, since a fold's mean is missing from its own
    training set.
    """
    tests = held_out_samples(partition)
    truth = partition.classes[tests["label"]]
    cells = [rows for rows in group_rows(tests, ["fold", "map"]) if np.ptp(truth[rows]) > 0]
    owners = tests["map"].to_numpy()[[rows[0] for rows in cells]]
    counts = np.bincount(owners, minlength=len(partition.maps))
    if not counts.all():
        raise InputError("A correlation needs held-out groups in which the target varies.")
    weights = [unit_length(truth[rows], 0) for rows in cells]

    def compute(outcome: Outcome) -> np.ndarray:
        values = from_lanes(outcome.predicted)
        totals = np.zeros((len(counts), values.shape[1]))
        for row, rows, true_scores in zip(owners, cells, weights, strict=True):
            totals[row] += true_scores @ unit_length(values[rows], 0)
        return totals / counts[:, None]

    return Measure(partition.maps.assign(statistic="r", chance=0.0), compute)


def decision(partition: Partition) -> Measure:
    """The decision values, one map per test and pair of classes; or the predicted numbers."""
    tests = held_out_samples(partition)
    maps = partition.maps.iloc[tests["map"]].assign(
        statistic="decision", sample=partition.rows[partition.tests]
    )
    if partition.continuous:
        maps = maps.assign(statistic="prediction", true=partition.classes[tests["label"]])
    else:
        pairs = partition.classes[np.array(class_pairs(len(partition.classes)))]
        maps = maps.merge(pd.DataFrame(pairs, columns=["negative", "positive"]), how="cross")

    def compute(outcome: Outcome) -> np.ndarray:
        return from_lanes(outcome.decisions).reshape(len(maps), -1)

    return Measure(maps, compute, needs_decisions=True)
