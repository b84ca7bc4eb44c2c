"""What is computed from held-out decisions. Each measure is written once, for all classifiers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.classifiers import class_pairs
from nipype_decoding.core.kernels.scoring import tally
from nipype_decoding.core.splits import Partition


class Measure(NamedTuple):
    """Labels for some maps, and how to get them from predictions and decision values."""

    maps: pd.DataFrame
    compute: Callable[[np.ndarray, np.ndarray], np.ndarray]
    needs_decisions: bool = False


def held_out_samples(partition: Partition) -> pd.DataFrame:
    """One row per test: its ``fold``, ``map`` and ``label``."""
    sizes = [len(fold.test) for fold in partition.folds]
    maps = np.concatenate([fold.maps for fold in partition.folds])
    folds = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame({"fold": folds, "map": maps, "label": partition.labels[partition.tests]})


def _recall_weights(tests: pd.DataFrame, n_classes: int) -> np.ndarray:
    """Weights that average within each fold and class, then over the folds that have the class."""
    cells = tests["map"].to_numpy() * n_classes + tests["label"].to_numpy()
    _, first, inverse, counts = np.unique(
        cells * len(tests) + tests["fold"].to_numpy(), True, True, True
    )
    return 1 / (counts[inverse] * np.bincount(cells[first])[cells])


def accuracy(partition: Partition) -> Measure:
    """Balanced accuracy: the mean of the classes' recalls."""
    tests, n_classes = held_out_samples(partition), len(partition.classes)
    weights = _recall_weights(tests, n_classes) / n_classes
    labels, maps = tests["label"].to_numpy(copy=True), tests["map"].to_numpy(copy=True)

    def compute(predicted: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        # Rounding makes equal counts equal, whatever the order in which they were summed.
        return tally(predicted, labels, maps, weights, len(partition.maps)).round(14)

    return Measure(partition.maps.assign(statistic="accuracy", chance=1 / n_classes), compute)


def decision(partition: Partition) -> Measure:
    """The decision values themselves: one map per test and pair of classes."""
    tests, pairs = held_out_samples(partition), np.array(class_pairs(len(partition.classes)))
    maps = partition.maps.iloc[tests["map"].repeat(len(pairs))].assign(
        statistic="decision",
        sample=partition.rows[partition.tests].repeat(len(pairs)),
        negative=np.tile(partition.classes[pairs[:, 0]], len(tests)),
        positive=np.tile(partition.classes[pairs[:, 1]], len(tests)),
    )

    def compute(predicted: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        return decisions.transpose(1, 2, 0, 3).reshape(len(maps), -1)

    return Measure(maps, compute, needs_decisions=True)
