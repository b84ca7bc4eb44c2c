"""Whitening exactly as rsatoolbox does it, for results that must agree to the last digit."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid, Space


class ResidualCovariance:
    """A covariance shrunk toward its diagonal (Schaefer and Strimmer 2005), as in rsatoolbox."""

    def __init__(self, residuals: Patterns, space: Space, usable: np.ndarray) -> None:
        if (
            isinstance(space, Grid)
            and isinstance(residuals.space, Grid)
            and space.matches(residuals.space)
        ):
            usable = residuals.space.features_of(space.sites[usable])
        elif len(residuals.space) != len(space):
            usable = np.array([-1])
        values = residuals.values.take(usable, axis=1)
        if (usable < 0).any() or len(values) < 3 or not (np.ptp(values, axis=0) > 0).all():
            raise InputError("The residuals must vary over time in every feature of the patterns.")
        self._values = np.ascontiguousarray(values.T)

    def divide(self, patterns: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Patterns x `features`, times the inverse of those features' covariance."""
        # Series of unit length, whose products are correlations.
        z = self._values[features].astype(float)
        z -= z.mean(axis=1, keepdims=True)
        p, n = z.shape
        spread = z.std(axis=1, ddof=1)
        z /= spread[:, None] * np.sqrt(n - 1)
        products = z @ z.T if p <= n else z.T @ z
        squares = z**2

        # The sum of the squared correlations, and of their sampling variances.
        between = (products**2).sum() - p
        fourth = (n - 1) * ((squares.sum(axis=0) ** 2).sum() - (squares**2).sum())
        shrinkage = np.clip(n * (fourth - between) / (n - 1) ** 2 / max(between, 1e-12), 1e-6, 1)
        factor = cho_factor(
            (1 - shrinkage) * products + shrinkage * np.eye(len(products)), check_finite=False
        )
        scaled = (patterns / spread).T
        if p <= n:
            return cho_solve(factor, scaled, check_finite=False).T / spread
        # With more features than frames, Woodbury's identity keeps the matrix small.
        return (
            (scaled - (1 - shrinkage) * z @ cho_solve(factor, z.T @ scaled)).T / shrinkage / spread
        )
