"""How far LDA shrinks its covariance toward a multiple of the identity."""

from typing import Any, NamedTuple

import numpy as np

# Ledoit and Wolf's estimate is 0 for two samples, whose matrix is singular.
LEAST_SHRINKAGE = 1e-4


class Moments(NamedTuple):
    """What shrinkage needs to know about some covariances. The arrays broadcast together."""

    trace: np.ndarray
    squares: Any
    """The sum of a covariance's squared entries. Only an estimated shrinkage reads it."""
    fourth: Any
    """The sum of the fourth powers of its residuals' lengths. Likewise."""
    n_rows: int
    n_features: Any
    mean_square: np.ndarray
    """The squared length of a class's mean, beside which the spread can count as none."""


class Shrunk(NamedTuple):
    """A shrunk covariance is ``kept * covariance + floor * I``."""

    kept: np.ndarray
    floor: np.ndarray

    @property
    def ridge(self) -> np.ndarray:
        """What goes on the diagonal of the plain covariance, if the sum is then scaled."""
        return self.floor / self.kept


def shrink(moments: Moments, shrinkage: float | None) -> Shrunk:
    """By a given share, or by Ledoit and Wolf's (2004), J. Multivariate Analysis 88:365-411."""
    variance = moments.trace / moments.n_features
    if shrinkage:
        shares = np.full(variance.shape, shrinkage)
    else:
        # The share is the covariance's sampling error over its distance from the target.
        noise = moments.fourth - moments.squares / moments.n_rows
        distance = moments.squares - moments.n_features * variance**2
        ratio = np.divide(noise, distance, out=np.ones_like(noise), where=distance > 0)
        shares = np.clip(ratio, LEAST_SHRINKAGE, 1)
    # Without spread within the classes, the nearest mean wins.
    has_spread = variance > 1e-14 * moments.mean_square
    return Shrunk(np.maximum(1 - shares, 1e-30), np.where(has_spread, shares * variance, 1))
