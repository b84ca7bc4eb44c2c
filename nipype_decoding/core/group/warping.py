"""Moving maps and atlases between spaces, with fMRIPrep's transforms and without ANTs.

A transform is first resolved into a *lookup*: where each voxel of the new grid lies in the old
space. That is small, so a large warp is loaded once however many maps follow.
"""

import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import sparse

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import Image, ImageLike, load_image, read_volume
from nipype_decoding.core.neighborhoods import labels_at
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath

MAX_LOOKUP_VOXELS = 20_000_000


def resolve_warp(
    transform: FilePath, reference: ImageLike, voxel_mm: float | None = None
) -> Patterns:
    """Find where each voxel of a new grid lies in the old space.

    Parameters
    ----------
    transform
        To bring T1w maps to a template, fMRIPrep's ``from-T1w_to-<template>`` file. The opposite
        file raises no error and gives a wrong image.
    reference
        An image on the new grid.
    voxel_mm
        Use that grid at this spacing.

    Returns
    -------
    Patterns
        The lookup for `warp`, whose rows are x, y and z in mm.
    """
    from nitransforms import linear, manip  # Slow to import.

    grid = Volume.grid_of(reference)
    if voxel_mm:
        steps = voxel_mm / nib.affines.voxel_sizes(grid.affine)
        shape = ((np.array(grid.mask.shape) - 1) / steps).astype(int) + 1
        grid = Volume(np.ones(shape, bool), grid.affine @ np.diag([*steps, 1]))
    if len(grid) > MAX_LOOKUP_VOXELS:
        raise InputError(
            f"A grid of {len(grid):,} voxels exceeds the limit of {MAX_LOOKUP_VOXELS:,}."
        )
    try:
        # nitransforms warns that it misses a reference, which it does not need here.
        with warnings.catch_warnings(action="ignore"):
            if Path(transform).suffix == ".h5":
                loaded = manip.load(transform, fmt="h5")
            else:
                loaded = linear.load(transform, fmt="itk")
            # Where all points lie on its lattice, nitransforms indexes the field without checking
            # its bounds. One more point off the lattice makes it interpolate.
            points = np.asarray(loaded.map(np.vstack([grid.coordinates_mm, [np.pi] * 3])))[:-1]
    except Exception as error:  # nitransforms and h5py share no type of error.
        raise InputError(
            f"{transform} cannot be read as an ITK transform ({error}). Fetch it again."
        ) from None
    return Patterns(points.T, pd.DataFrame({"axis": list("xyz")}), grid)


def warp(maps: Patterns, lookup: Patterns) -> Patterns:
    """Interpolate linearly among the voxels that have a value; the mask is warped along.

    A voxel gets a value where at least half of its weight falls inside the mask. Nothing from
    outside leaks in, so chance stays chance up to the edge.

    Parameters
    ----------
    maps
        In the old space.
    lookup
        From `resolve_warp`.

    Returns
    -------
    Patterns
        The maps on the lookup's grid.
    """
    if not (isinstance(maps.space, Volume) and isinstance(lookup.space, Volume)):
        raise InputError("Only maps of voxels can be warped.")
    points = nib.affines.apply_affine(np.linalg.inv(maps.space.affine), lookup.values.T)
    corners = np.floor(points).astype(int)

    # New voxels x old features, from the eight corners around each point. It serves all maps.
    weights = sparse.csr_array((len(points), len(maps.space)))
    for offset in np.ndindex(2, 2, 2):
        features = maps.space.features_at(corners + offset)
        rows = np.flatnonzero(features >= 0)
        shares = (1 - np.abs(points[rows] - corners[rows] - offset)).prod(axis=1)
        weights += sparse.csr_array((shares, (rows, features[rows])), weights.shape)
    inside = weights.sum(axis=1) >= 0.5
    if not inside.any():
        raise InputError("The warped maps miss the reference grid. Is this the right transform?")
    weights = weights[inside]
    warped = np.empty((len(maps), inside.sum()), maps.values.dtype)
    for values, result in zip(maps.values, warped, strict=True):
        # Dividing by the weight that fell on known voxels keeps the edge from fading.
        total = weights @ np.isfinite(values)
        result[:] = weights @ np.nan_to_num(values) / np.where(total >= 0.5, total, np.nan)
    return Patterns(warped, maps.samples, lookup.space.subset(inside))


def warp_atlas(atlas: ImageLike, lookup: Patterns) -> Image:
    """An atlas on the lookup's grid, by nearest neighbor.

    Parameters
    ----------
    atlas
        An image of numbered regions.
    lookup
        From `resolve_warp`.

    Returns
    -------
    nibabel.Nifti1Image
        The same numbers, on that grid.
    """
    assert isinstance(lookup.space, Volume)
    labels = labels_at(np.nan_to_num(read_volume(atlas)), load_image(atlas).affine, lookup.values.T)
    return lookup.space.to_image(labels[None], np.float32(0))
