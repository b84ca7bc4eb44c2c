"""Patterns by spatial scale. The idea is in Haynes (2015); this transform is our own choice."""

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt

from nipype_decoding.core.choices import MAX_SCALES
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume

_WAVELET = "db2"


def split_scales(patterns: Patterns, n_scales: int = 3) -> Patterns:
    """Each pattern once per ``scale``: the levels of an undecimated wavelet pyramid.

    Scale 1 holds wavelengths of 2 to 4 voxels, scale 2 those of 4 to 8, and the last all that is
    coarser. They add up to the pattern. Decode them with ``LeaveOut(by="scale")``.

    Parameters
    ----------
    patterns
        In a volume.
    n_scales
        How many parts to make.

    Returns
    -------
    Patterns
        The samples repeated, with a column ``scale``.
    """
    if not isinstance(patterns.space, Volume) or not 2 <= n_scales <= MAX_SCALES:
        raise InputError(f"Spatial scales need voxels, and from 2 to {MAX_SCALES} scales.")
    if "scale" in patterns.samples:
        raise InputError("The samples already have a column 'scale'. Rename it.")
    usable = np.isfinite(patterns.values).all(axis=0)
    space = patterns.space.subset(usable)
    mask = space.mask[tuple(slice(indices.min(), indices.max() + 1) for indices in space.voxels.T)]
    # Zeros outside the mask would make an edge, and an edge has every scale.
    nearest = distance_transform_edt(~mask, return_distances=False, return_indices=True)

    # So each voxel of the box takes the value of the nearest feature.
    sources = np.flatnonzero(usable)[np.cumsum(mask).reshape(mask.shape)[tuple(nearest)] - 1]
    filters = [[_low_pass(n, level) for n in mask.shape] for level in range(1, n_scales)]
    bands = np.empty((n_scales, len(patterns), len(space)), patterns.values.dtype)
    for row, values in enumerate(patterns.values):
        grid = values[sources].astype(float)
        levels = [grid[mask]]
        for x, y, z in filters:
            # The filter is separable: one matrix along each axis.
            levels.append((y @ np.tensordot(x, grid, 1) @ z.T)[mask])
        # A band is what one level has and the next, smoother one lacks.
        bands[:, row] = -np.diff(levels, axis=0, append=0)
    samples = pd.concat([patterns.samples.assign(scale=i + 1) for i in range(n_scales)])
    return Patterns(bands.reshape(-1, len(space)), samples, space, roles=patterns.roles)


def _low_pass(size: int, level: int) -> np.ndarray:
    """The matrix that leaves the approximation at `level` of a line with mirrored ends."""
    import pywt

    margin = 4 * 2**level
    # Filtering the identity gives the filter's matrix. The transform needs a multiple of 2^level.
    padded = np.pad(np.eye(size), ((margin, margin + -size % 2**level), (0, 0)), "symmetric")
    return pywt.mra(padded, _WAVELET, level, axis=0, transform="swt")[0][margin : margin + size]
