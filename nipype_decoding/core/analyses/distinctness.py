"""How far apart the classes' mean patterns lie, in units of the noise.

The difference between two classes in the training runs is multiplied with that in the held-out
run. Their noise is independent, so the product is 0 on average where the classes do not differ,
however unequal their counts (Walther et al. 2016). Unlike accuracy it has no ceiling and no ties.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nipype_decoding.core.analyses.measures import Measure, Outcome
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import FoldGroup, fold_groups
from nipype_decoding.core.splits import Partition


class _Weights(NamedTuple):
    """For the folds of one `FoldGroup`."""

    test: np.ndarray
    means: np.ndarray
    """Rows x (folds x classes): makes each class's mean of the training rows."""
    contrasts: sparse.csr_array
    """Maps x (tests x folds x classes): sums the tests' products with those means."""
    n_pairs: np.ndarray
    """How many pairs of classes that is, for each map."""


def fold_weights(partition: Partition) -> tuple[list[_Weights], np.ndarray]:
    """The weights of each `FoldGroup`, and how many pairs of classes each map sums."""
    all_weights = [_weights(group, partition) for group in fold_groups(partition)]
    n_pairs = np.sum([weights.n_pairs for weights in all_weights], axis=0)
    if not n_pairs.all():
        raise InputError("Distinctness needs held-out groups that hold more than one class.")
    return all_weights, n_pairs


def distinctness(partition: Partition) -> Measure:
    """The squared distance per feature, averaged over folds and pairs of classes."""
    all_weights, n_pairs = fold_weights(partition)

    def compute(outcome: Outcome) -> np.ndarray:
        totals = np.zeros((len(partition.maps), len(outcome.views[0])))
        for position, data in enumerate(outcome.views):
            # One view of the data serves all folds, unless each has its own.
            served = range(len(all_weights)) if len(outcome.views) == 1 else [position]
            first = 0
            for grams in data.grams():
                for group in served:
                    weights = all_weights[group]
                    # Each test pattern's product with each class's training mean.
                    products = grams[:, weights.test].reshape(-1, grams.shape[2]) @ weights.means
                    summed = weights.contrasts @ products.reshape(len(grams), -1).T
                    totals[:, first : first + len(grams)] += summed / outcome.variances[group]
                first += len(grams)
        return totals / np.outer(n_pairs, outcome.views[0].sizes)

    maps = partition.maps.assign(statistic="distinctness", chance=0.0)
    return Measure(maps, compute, reads_patterns=True)


def _weights(group: FoldGroup, partition: Partition) -> _Weights:
    train = group.folds[0].train
    test = group.folds[0].test
    n_classes = len(partition.classes)
    labels = np.array([fold.labels for fold in group.folds], int)

    # Folds x rows x classes.
    in_class = labels[:, :, None] == np.arange(n_classes)
    means = np.zeros(in_class.shape)
    means[:, train] = in_class[:, train] / in_class[:, train].sum(axis=1, keepdims=True)

    # A cell is the tests of one fold that count toward one map. Over the pairs of the classes in
    # a cell, a test counts for its own class's mean once per other class, and against each other.
    maps = np.array([fold.maps for fold in group.folds])
    keys = maps + len(partition.maps) * np.arange(len(maps))[:, None]
    cell_keys, cells = np.unique(keys, return_inverse=True)
    counts = np.zeros((len(cell_keys), n_classes))
    np.add.at(counts, cells, in_class[:, test])
    present = counts > 0
    n_present = present.sum(axis=1)
    contrasts = n_present[cells, None] * in_class[:, test] - present[cells]

    # Dividing by the class's count makes the sum over its tests a mean.
    contrasts = contrasts / (counts[cells] * in_class[:, test]).sum(axis=2, keepdims=True)

    # Each entry counts toward one map, so the matrix is sparse.
    entries = contrasts.swapaxes(0, 1).ravel()
    map_of_entry = np.repeat(maps.T.ravel(), n_classes)
    shape = (len(partition.maps), len(entries))
    return _Weights(
        test=test,
        means=means.swapaxes(0, 1).reshape(labels.shape[1], -1),
        contrasts=sparse.csr_array((entries, (map_of_entry, np.arange(len(entries)))), shape),
        n_pairs=np.bincount(
            cell_keys % len(partition.maps), n_present * (n_present - 1) / 2, len(partition.maps)
        ),
    )
