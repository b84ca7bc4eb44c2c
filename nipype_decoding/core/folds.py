"""Making folds for patterns that have no scans to hold out."""

import numpy as np
import pandas as pd

from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.roles import free_name
from nipype_decoding.core.tables import column

N_FOLDS = 4


def assign_folds(
    labels: pd.Series, n_folds: int = N_FOLDS, *, consecutive: bool = False
) -> np.ndarray:
    """Spread each class over the folds, which are numbered from 1.

    Rows are dealt to the folds in turn. With `consecutive`, neighboring rows stay together
    instead, as they must where they share slow drifts. The rows are then cut at the same places
    for all classes, unless a fold would lack one.
    """
    classes = labels.groupby(labels.to_numpy())
    positions = classes.cumcount().to_numpy()
    if not consecutive:
        return positions % n_folds + 1
    # First try the same cuts for all classes, and else cut each class on its own.
    stretches = np.arange(len(labels)) * n_folds // len(labels) + 1
    if pd.crosstab(stretches, labels.to_numpy()).to_numpy().all():
        return stretches
    return positions * n_folds // classes.transform("size").to_numpy() + 1


def with_folds(
    patterns: Patterns, target: str, n_folds: int = N_FOLDS, *, consecutive: bool = False
) -> Patterns:
    """`patterns`, with folds from `assign_folds` if they have nothing else to hold out."""
    if patterns.roles.held_out:
        return patterns
    name = free_name("fold", patterns.samples)
    folds = assign_folds(column(patterns.samples, target), n_folds, consecutive=consecutive)
    return patterns.assign(**{name: folds}).with_roles(fold=name)
