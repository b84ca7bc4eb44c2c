"""Smoothing that respects the mask."""

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid


def smooth(maps: Patterns, fwhm_mm: float) -> Patterns:
    """Replace each voxel by a Gaussian-weighted mean of the voxels that have a value.

    A uniform map stays uniform up to the edge of the mask. Ordinary smoothing pulls accuracies
    there toward zero, which a test against chance then mistakes for an effect. On a surface,
    distances run along the mesh.

    Parameters
    ----------
    maps
        In a volume or on a surface.
    fwhm_mm
        The Gaussian's full width at half of its maximum.

    Returns
    -------
    Patterns
        The same maps, smoothed.
    """
    if not isinstance(maps.space, Grid):
        raise InputError("Only maps of voxels or vertices can be smoothed.")
    if not fwhm_mm >= 0:
        raise InputError(f"fwhm_mm must be 0 or more, not {fwhm_mm}.")
    if not fwhm_mm:
        return maps
    blur = maps.space.blur(fwhm_mm)
    smoothed = np.full_like(maps.values, np.nan)
    full_weight = blur(np.ones(len(maps.space)))
    for values, result in zip(maps.values, smoothed, strict=True):
        known = np.isfinite(values)
        if known.any():
            # Taking one value out first keeps a constant map exactly constant.
            level = float(values[known][0])
            weight = full_weight if known.all() else blur(known)
            result[known] = level + blur(np.where(known, values - level, 0))[known] / weight[known]
    return Patterns(smoothed, maps.samples, maps.space)
