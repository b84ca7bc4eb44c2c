"""A noise level for patterns that come without residuals, from their training rows alone.

Voxels differ in their units, and a classifier listens to the loudest. Their spread within the
classes measures that. Their total spread would not do, because it holds the signal too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from nipype_decoding.core.splits import Partition

_N_PROBED_FEATURES = 2000
_LEAST_RELIABILITY = 0.15
"""Spreads that are mostly sampling error would be shrunk so far that scaling changed nothing."""


class _Spreads(NamedTuple):
    """Log variances, with the mean and variance that sampling adds to them."""

    logs: np.ndarray
    bias: float
    error: float

    def reliability(self) -> float:
        """The share of their variance that is not sampling error."""
        return max(0.0, 1 - self.error / max(self.logs.var(), 1e-12))


class TrainingNoise:
    """Each fold's noise level in `data`, which holds a partition's rows.

    With `blind`, the labels are not used, so that the level holds for any permutation of them.
    """

    def __init__(self, data: np.ndarray, partition: Partition, blind: bool) -> None:
        self._data = data
        # A sample of the features is enough to tell their typical spread.
        self._probe = data[:, :: max(1, data.shape[1] // _N_PROBED_FEATURES)]
        labels = partition.folds[0].labels
        # Where labels must not be used, all rows count as one class.
        self._labels = 0 * labels if blind or partition.continuous else labels
        self._groups = 0 * labels if partition.groups is None else partition.groups

    def is_uneven(self) -> bool:
        """Whether the features' spreads differ by clearly more than sampling error."""
        spreads = self._spreads(self._probe, np.flatnonzero(self._labels >= 0))
        if spreads is None:
            return False
        margin = 1 + 6 / np.sqrt(len(spreads.logs))  # Three standard errors of their variance.
        return spreads.reliability() > max(_LEAST_RELIABILITY, 1 - 1 / margin)

    def variance(self, train: np.ndarray) -> float:
        """Of a typical feature."""
        spreads = self._spreads(self._probe, train)
        return 1.0 if spreads is None else float(np.exp(spreads.logs.mean() - spreads.bias))

    def factors(self, train: np.ndarray) -> np.ndarray:
        """What gives each feature unit noise. Log variances are shrunk toward their mean."""
        spreads = self._spreads(self._data, train)
        if spreads is None:
            return np.ones(self._data.shape[1])
        mean = spreads.logs.mean()
        # A feature keeps only the reliable part of its departure from the mean.
        shrunk = mean - spreads.bias + spreads.reliability() * (spreads.logs - mean)
        return np.exp(-shrunk / 2)

    def _spreads(self, data: np.ndarray, rows: np.ndarray) -> _Spreads | None:
        labels = self._labels[rows]
        classes = np.unique(labels)
        # Each class's mean costs a degree of freedom, and so does each further centered group.
        degrees = len(rows) - len(classes) - (len(np.unique(self._groups[rows])) - 1)
        if degrees < 1:
            return None
        squares = np.zeros(data.shape[1])
        for label in classes:
            members = data[rows[labels == label]]
            members -= members.mean(axis=0)
            squares += np.einsum("ij,ij->j", members, members)
        if not squares.any():
            return None
        # A feature that never varies within a class counts as typical, and not as free of noise.
        typical = np.median(squares[squares > 0])
        squares[squares < 1e-20 * typical] = typical

        # The log of a chi-squared variable has a known mean and variance.
        half = degrees / 2
        return _Spreads(np.log(squares / degrees), digamma(half) - np.log(half), polygamma(1, half))
