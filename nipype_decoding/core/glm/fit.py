"""Least squares for several designs in one pass over a run's time series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nipype_decoding.core.glm.design import Design, decompose

_VOXELS_PER_STEP = 1024


class Fit(NamedTuple):
    """Estimates in percent of each voxel's mean. Constant and missing voxels are NaN."""

    betas: np.ndarray
    noise_sd: np.ndarray


class _Solver:
    """Generalized least squares with each voxel's own AR(1) coefficient, and no loop over voxels.

    Whitening makes the normal matrix ``(1 + r^2) I - r L - r^2 e e'``, where L sums each frame's
    two neighbors and e marks the last frame. In a basis of the design that diagonalizes L, this is
    a diagonal matrix less a rank-one term, which Sherman and Morrison's formula inverts.
    """

    def __init__(self, design: Design) -> None:
        basis, to_betas, _ = decompose(design.matrix.to_numpy())
        neighbors = np.zeros_like(basis)
        neighbors[1:] += basis[:-1]
        neighbors[:-1] += basis[1:]
        lags, rotation = np.linalg.eigh(basis.T @ neighbors)
        self.projector = np.hstack([basis @ rotation, neighbors @ rotation]).T
        self.lags, self.last = lags[:, None], basis[-1] @ rotation
        self.to_betas = to_betas[: len(design.samples)] @ rotation
        self.n_frames, self.rank = basis.shape

    def solve(self, series: np.ndarray, squares: np.ndarray, lagged: np.ndarray | None) -> Fit:
        """`squares` is each series' product with itself, and `lagged` twice that with its shift."""
        projected = self.projector[: self.rank if lagged is None else None] @ series
        coefficients = projected[: self.rank]
        residual = squares - _dots(coefficients, coefficients)
        if lagged is not None:
            shifted = projected[self.rank :]
            covariance = lagged + _dots(coefficients, self.lags * coefficients - 2 * shifted)
            rho = covariance / 2 / residual * self.n_frames / (self.n_frames - 1)
            rho = np.clip(rho, -0.99, 0.99)
            right = (1 + rho**2) * coefficients - rho * shifted
            right -= np.outer(self.last, rho**2 * series[-1])
            inverse = 1 / (1 + rho**2 - self.lags * rho)
            gain = rho**2 / (1 - rho**2 * (self.last**2 @ inverse))
            coefficients = right * inverse
            coefficients += inverse * np.outer(self.last, gain * (self.last @ coefficients))
            residual = (1 + rho**2) * squares - rho * lagged - (rho * series[-1]) ** 2
            residual -= _dots(right, coefficients)
        noise_sd = np.sqrt(np.maximum(residual, 0) / (self.n_frames - self.rank))
        return Fit(self.to_betas @ coefficients, noise_sd)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def fit_run(series: np.ndarray, designs: Sequence[Design], noise_model: str = "ar1") -> list[Fit]:
    """Fit each design to frames x voxels, by ordinary least squares ("ols") or with AR(1) noise."""
    solvers, n_voxels = [_Solver(design) for design in designs], series.shape[1]
    fits = [Fit(np.empty((len(each.samples), n_voxels)), np.empty(n_voxels)) for each in designs]
    for first in range(0, n_voxels, _VOXELS_PER_STEP):
        part = slice(first, first + _VOXELS_PER_STEP)
        with np.errstate(divide="ignore", invalid="ignore"):
            centered = series[:, part].astype(float)
            means = centered.mean(axis=0)
            centered -= means
            squares = _dots(centered, centered)
            lagged = 2 * _dots(centered[1:], centered[:-1]) if noise_model == "ar1" else None
            varies = squares > len(series) * (1e-12 * means) ** 2
            percent = np.where(varies, 100 / np.maximum(means, 1), np.nan)
            for solver, fit in zip(solvers, fits, strict=True):
                betas, noise_sd = solver.solve(centered, squares, lagged)
                fit.betas[:, part], fit.noise_sd[part] = betas * percent, noise_sd * percent
    return fits
