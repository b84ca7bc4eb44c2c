"""Least squares for several designs in one pass over a run's time series."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nipype_decoding.core.glm.design import Design
from nipype_decoding.core.glm.linear import decompose

_VOXELS_PER_STEP = 2048
_RHO_STEP = 0.02  # Where each coefficient needs a matrix of its own.


class Fit(NamedTuple):
    """Estimates in percent of each voxel's mean. Constant and missing voxels are NaN."""

    betas: np.ndarray
    noise_sd: np.ndarray
    variances: np.ndarray
    """Of the betas; without rows unless asked for."""
    rho: np.ndarray


class _Solver:
    """Generalized least squares with each voxel's own AR(1) coefficient, and no loop over voxels.

    Whitening makes the normal matrix ``(1 + r^2) I - r L - r^2 e e'``, where L sums each frame's
    two neighbors and e marks the last frame. In a basis of the design that diagonalizes L, this is
    a diagonal matrix less a rank-one term, which Sherman and Morrison's formula inverts.
    """

    def __init__(self, design: Design, with_variances: bool) -> None:
        basis, to_betas, _ = decompose(design.matrix.to_numpy())
        # L times the basis.
        neighbors = np.zeros_like(basis)
        neighbors[1:] += basis[:-1]
        neighbors[:-1] += basis[1:]
        lags, rotation = np.linalg.eigh(basis.T @ neighbors)
        # Drift and FIR bins, shifted by a frame, hardly leave the design. The few directions in
        # which anything does are all that the series must be projected on besides.
        outside = neighbors @ rotation - basis @ rotation * lags
        directions, sizes, mixing = np.linalg.svd(outside, full_matrices=False)
        is_needed = sizes > 1e-12
        self.projector = np.hstack([basis @ rotation, directions[:, is_needed]]).T
        self.to_outside = mixing[is_needed].T * sizes[is_needed]
        self.lags = lags[:, None]
        self.last = basis[-1] @ rotation
        self.to_betas = design.weights @ to_betas @ rotation
        self.to_variances = self.to_betas if with_variances else self.to_betas[:0]
        self.n_frames, self.rank = basis.shape

    def solve(self, series: np.ndarray, squares: np.ndarray, lagged: np.ndarray | None) -> Fit:
        """`squares` is each series' product with itself, and `lagged` twice that with its shift."""
        projected = self.projector[: self.rank if lagged is None else None] @ series
        coefficients = projected[: self.rank]
        rho = np.zeros(len(squares))
        # Ordinary least squares, which in an orthonormal basis is the projection itself.
        residual = squares - _dots(coefficients, coefficients)
        spreads = (self.to_variances**2).sum(axis=1, keepdims=True)
        if lagged is not None:
            shifted = self.lags * coefficients + self.to_outside @ projected[self.rank :]
            # The residuals' correlation with their neighbors, without forming the residuals.
            covariance = lagged + _dots(coefficients, self.lags * coefficients - 2 * shifted)
            rho = np.clip(
                covariance / 2 / residual * self.n_frames / (self.n_frames - 1), -0.99, 0.99
            )
            # The right-hand side of the whitened normal equations.
            right = (1 + rho**2) * coefficients - rho * shifted
            right -= np.outer(self.last, rho**2 * series[-1])
            # The diagonal matrix's inverse, and the weight of the rank-one correction.
            inverse = 1 / (1 + rho**2 - self.lags * rho)
            gain = rho**2 / (1 - rho**2 * (self.last**2 @ inverse))
            coefficients = right * inverse
            coefficients += inverse * np.outer(self.last, gain * (self.last @ coefficients))
            # The whitened series' sum of squares, less what the fit explains.
            residual = (1 + rho**2) * squares - rho * lagged - (rho * series[-1]) ** 2
            residual -= _dots(right, coefficients)
            spreads = (
                self.to_variances**2 @ inverse
                + gain * (self.to_variances * self.last @ inverse) ** 2
            )
        noise = np.maximum(residual, 0) / (self.n_frames - self.rank)
        return Fit(self.to_betas @ coefficients, np.sqrt(noise), spreads * noise, rho)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def fit_run(
    series: np.ndarray,
    designs: Sequence[Design],
    noise_model: str = "ar1",
    with_variances: bool = False,
) -> list[Fit]:
    """Fit each design to frames x voxels, by ordinary least squares ("ols") or with AR(1) noise."""
    solvers = [_Solver(design, with_variances) for design in designs]
    n_voxels = series.shape[1]
    # The leading shape of each field of `Fit`.
    shapes = [
        [solver.to_betas.shape[:1], (), solver.to_variances.shape[:1], ()] for solver in solvers
    ]
    fits = [
        Fit(*(np.empty((*rows, n_voxels), series.dtype) for rows in field_shapes))
        for field_shapes in shapes
    ]
    means, percent = np.empty((2, n_voxels))
    for first in range(0, n_voxels, _VOXELS_PER_STEP):
        part = slice(first, first + _VOXELS_PER_STEP)
        with np.errstate(divide="ignore", invalid="ignore"):
            # A part at a time stays in the cache, where double precision costs little.
            centered = series[:, part].astype(float)
            means[part] = centered.mean(axis=0)
            centered -= means[part]
            squares = _dots(centered, centered)
            lagged = 2 * _dots(centered[1:], centered[:-1]) if noise_model == "ar1" else None
            varies = squares > len(series) * (1e-12 * means[part]) ** 2
            # A mean below 1 counts as 1, as in nilearn, so that demeaned data keep their unit.
            percent[part] = np.where(varies, 100 / np.maximum(means[part], 1), np.nan)
            for solver, fit in zip(solvers, fits, strict=True):
                solved = solver.solve(centered, squares, lagged)
                # Betas and their SD scale with the unit, variances with its square, and rho not at
                # all.
                for whole, values, power in zip(fit, solved, (1, 1, 2, 0), strict=True):
                    whole[..., part] = values * percent[part] ** power
    for design, fit in zip(designs, fits, strict=True):
        if design.readout is not None:
            _read_out(series, means, design.readout, fit)
            fit.betas[:] *= percent
    return fits


def residuals(series: np.ndarray, design: Design, most: int) -> np.ndarray:
    """What ordinary least squares leaves of evenly spread frames, in percent of the mean."""
    if not most:
        return series[:0]
    frames = np.linspace(0, len(series) - 1, min(most, len(series))).astype(int)
    signal = design.matrix.to_numpy()
    if design.tails is not None:
        signal = np.hstack([signal, design.tails])
    basis = decompose(signal)[0].astype(series.dtype)
    with np.errstate(invalid="ignore"):  # Such voxels are dropped later.
        means = series.mean(axis=0)
        centered = series - means
        left = centered[frames] - basis[frames] @ (basis.T @ centered)
    return left * (100 / np.maximum(means, 1))


def _read_out(
    series: np.ndarray,
    means: np.ndarray,
    readout: Callable[[float], np.ndarray] | np.ndarray,
    fit: Fit,
) -> None:
    """Replace the betas with weighted sums of frames, voxels of like coefficient together."""
    # Weights that do not depend on the coefficient put all voxels in one step.
    steps = np.rint(np.nan_to_num(fit.rho) / _RHO_STEP) * callable(readout)
    for step in np.unique(steps):
        weights = readout(step * _RHO_STEP) if callable(readout) else readout
        weights = weights.astype(series.dtype)
        voxels = np.flatnonzero(steps == step)
        for part in np.array_split(voxels, -(-len(voxels) // _VOXELS_PER_STEP)):
            frames = series.take(part, axis=1)
            with np.errstate(invalid="ignore"):
                frames -= means[part].astype(series.dtype)
                fit.betas[:, part] = weights @ frames
