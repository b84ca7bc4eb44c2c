"""Masks and atlases of any format, laid over the features of the data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.images import iter_volumes, load_image, name_of, reading
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.spaces import Space, Surface, Volume
from nipype_decoding.core.spaces.surface_files import (
    CORTICES,
    describe_surface,
    is_surface,
    read_annotation,
    read_parcels,
)

SIDES = ("left", "right")
_SIDE_IN_NAME = (r"(^|[._-])(lh|hemi-L|L|left)[._-]", r"(^|[._-])(rh|hemi-R|R|right)[._-]")


@dataclass(frozen=True)
class Map:
    """One volume or surface of a mask or an atlas."""

    source: str
    """How a message refers to it."""
    values: np.ndarray
    """All of its values, also those that lie outside the data."""
    places: np.ndarray
    """For each feature of the data its place in `values`, or -1."""
    names: dict[int, str] = field(default_factory=dict)
    """The names that the file gives to its numbers."""
    is_list: bool = False
    """Whether the file lists its members, so that their values matter only to a threshold."""

    @staticmethod
    def only(maps: Iterator[Map]) -> Map:
        """The one map of a file."""
        first, *others = maps
        if others:
            raise InputError(
                f"{first.source} has {len(others) + 1} volumes. Give one 3D volume, or give "
                "probabilistic maps as the atlas, with a threshold."
            )
        return first

    def at_features(self) -> np.ndarray:
        """The value at each feature of the data; 0 where there is none."""
        return np.where(self.places >= 0, np.nan_to_num(self.values[self.places]), 0)

    def levels(self) -> np.ndarray:
        """The distinct values other than 0, in order."""
        present = self.values[(self.values != 0) & np.isfinite(self.values)]
        return np.sort(pd.unique(present.astype(float)))

    def inside(self, threshold: float | None = None) -> np.ndarray:
        """Mark the features in the mask. A map of several values needs a `threshold`."""
        levels = self.levels()
        values = self.at_features()
        # Resampling and scaled integers leave rounding errors in a mask of ones.
        is_binary = not len(levels) or np.allclose(levels, levels[0], rtol=1e-4, atol=0)
        if is_binary or (self.is_list and threshold is None):
            return values != 0
        self._check_threshold(levels, threshold)
        # Files hold single precision, in which 0.7 is a little less than 0.7.
        return (values.astype(np.float32) >= np.float32(threshold)) & (values != 0)

    def _check_threshold(self, levels: np.ndarray, threshold: float | None) -> None:
        extent = f"{self.source} holds values from {levels[0]:.3g} to {levels[-1]:.3g}"
        if threshold is None:
            raise InputError(
                f"{extent}, and a mask holds 0 and 1. Threshold it, or if its numbers stand for "
                "regions, give it as an atlas."
            )
        # Probabilistic atlases come in percent or as fractions, and a threshold in the wrong one
        # keeps all or nothing.
        is_percent = 50 < levels[-1] <= 100 and (levels == np.rint(levels)).all()
        if is_percent and 0 < threshold < 1:
            raise InputError(f"{extent}. Give the threshold in percent too, not as {threshold:g}.")
        if levels[0] > 0 and levels[-1] <= 1 < threshold:
            raise InputError(f"{extent}. Give the threshold as a fraction, not as {threshold:g}.")


def is_on_surface(source: Any) -> bool:
    """Whether a mask or an atlas is made of vertices."""
    return is_surface(source) or (is_path(source) and str(source).endswith(".label"))


def read_maps(
    source: Any, space: Space, points_mm: Callable[[Volume], np.ndarray]
) -> Iterator[Map]:
    """Each map of a file, an image or an array. Volumes are sampled by nearest neighbor.

    `points_mm` gives the coordinates, in the image's world, of the voxels of the data.
    """
    if is_on_surface(source):
        yield _surface_map(source, space)
    elif isinstance(source, np.ndarray | pd.Series | tuple):
        yield _array_map(np.asarray(source), space)
    else:
        image = load_image(source)
        if not isinstance(space, Volume) or image.ndim < 3:
            raise _misfit(name_of(source), space)
        places = _nearest_voxels(image.shape[:3], image.affine, points_mm(space))
        for volumes in iter_volumes(source):
            for values in volumes:
                yield Map(name_of(source), values, places)


def labels_at(labels: np.ndarray, affine: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """The label of the voxel nearest to each point; 0 outside the image."""
    places = _nearest_voxels(labels.shape, affine, points_mm)
    return np.where(places >= 0, labels.ravel("F")[places], 0)


def _nearest_voxels(shape: tuple, affine: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
    """Positions in the file's order of voxels; -1 outside the image."""
    indices = nib.affines.apply_affine(np.linalg.inv(affine), points_mm)
    # A point halfway between two voxels goes to the upper one, whatever the rounding error.
    voxels = np.floor(np.nan_to_num(indices, nan=-1) + 0.5 + 1e-4).astype(int)
    inside = ((voxels >= 0) & (voxels < shape)).all(axis=1)
    places = np.ravel_multi_index(tuple(voxels.T), shape, mode="clip", order="F")
    return np.where(inside, places, -1)


def _array_map(values: np.ndarray, space: Space) -> Map:
    if values.dtype.kind in "biuf":
        if values.shape == (len(space),):
            return Map("The array", values, np.arange(len(space)))
        if isinstance(space, Volume) and values.shape == space.mask.shape:
            return Map("The array", values.ravel(), space.sites)
    raise _misfit(f"An array of shape {values.shape}", space)


def _surface_map(source: Any, space: Space) -> Map:
    if not isinstance(space, Surface):
        raise _misfit(name_of(source), space)
    if is_path(source) and source.endswith((".label", ".annot", ".gii")):
        return _hemisphere_map(source, space)
    values, names = read_parcels(source)
    with concerning(name_of(source)):
        places = space.columns_in(describe_surface(source)[1])
    return Map(name_of(source), values, places, names)


def _hemisphere_map(path: str, space: Surface) -> Map:
    side = _side_of(path)
    n_vertices = space.axis.nvertices.get(CORTICES[side], 0)
    if path.endswith(".label"):
        values = _read_label(path, n_vertices)
        names: dict[int, str] = {}
    else:
        values, names = read_annotation(path)
    if values.shape != (n_vertices,):
        raise InputError(
            f"{path} has {len(values):,} vertices, and the data's {SIDES[side]} hemisphere has "
            f"{n_vertices:,}. Give a file on the data's mesh."
        )
    on_side = space.axis.name[space.mask] == CORTICES[side]
    places = np.where(on_side, space.axis.vertex[space.mask], -1)
    names = {number: f"{SIDES[side]} {name}" for number, name in names.items()}
    return Map(path, values, places, names, is_list=path.endswith(".label"))


def _side_of(path: str) -> int:
    sides = [side for side in (0, 1) if re.search(_SIDE_IN_NAME[side], Path(path).name)]
    if len(sides) != 1:
        raise InputError(
            f"{path} holds one hemisphere, and its name does not say which. Begin the name with "
            "'lh.' or 'rh.', or put 'hemi-L' or 'hemi-R' in it."
        )
    return sides[0]


def _read_label(path: str, n_vertices: int) -> np.ndarray:
    """A FreeSurfer label lists vertices, each with a value that is often left at 0."""
    with reading(path):
        # After a comment and a count, each line holds a vertex, x, y, z and a value.
        rows = Path(path).read_text().splitlines()[2:]
        cells = np.array([row.split() for row in rows if row.strip()], float).reshape(-1, 5)
    vertices = cells[:, 0].astype(int)
    outside = vertices[(vertices < 0) | (vertices >= n_vertices)]
    if len(outside):
        raise InputError(
            f"{path} lists vertex {outside.max():,}, and that hemisphere of the data has "
            f"{n_vertices:,}. Bring the label to the data's mesh with mri_label2label."
        )
    values = np.zeros(n_vertices)
    # A member whose value is 0 is still a member.
    values[vertices] = np.where(cells[:, 4] == 0, np.finfo(float).tiny, cells[:, 4])
    return values


def _misfit(name: str, space: Space) -> InputError:
    return InputError(
        f"{name} does not fit the data. Give an image for voxels, a file of vertices for a "
        f"surface, or one number for each of the {len(space):,} features."
    )
