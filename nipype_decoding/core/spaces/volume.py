"""Voxels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import nibabel as nib
import numpy as np
from scipy.ndimage import gaussian_filter

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import (
    Image,
    ImageLike,
    count_volumes,
    iter_volumes,
    load_image,
    name_of,
    read_volume,
    write_volumes,
)
from nipype_decoding.core.spaces.grid import SIGMA_PER_FWHM, Grid
from nipype_decoding.core.tables import FilePath

GRID_TOLERANCE_MM = 0.01
"""Headers store affines in single precision, and tools round them differently."""
_ALIGNED = (2, 0)
_NAN = np.float32(np.nan)


@dataclass(frozen=True, eq=False)
class Volume(Grid):
    """The voxels inside `mask`, in C order, on the grid that `affine` places in the world."""

    affine: np.ndarray
    codes: tuple[int, int] = _ALIGNED
    """NIfTI's sform and qform codes, which tell viewers whether that world is a template's."""
    extension = ".nii.gz"
    unit = "voxels"

    @classmethod
    def grid_of(cls, source: ImageLike) -> Volume:
        """Every voxel of an image's grid."""
        image = load_image(source)
        return cls(np.ones(image.shape[:3], bool), image.affine, _codes_of(image))

    @classmethod
    def from_masks(cls, masks: Sequence[ImageLike]) -> Volume:
        """The voxels that lie inside every mask."""
        volume = cls.grid_of(masks[0])
        for mask in masks:
            volume.check_grid(mask, name_of(masks[0]))
            volume = replace(volume, mask=volume.mask & (np.nan_to_num(read_volume(mask)) != 0))
            if not volume.mask.any():
                raise InputError(f"{name_of(mask)} leaves no voxel in the mask. Check that file.")
        return volume

    @cached_property
    def voxels(self) -> np.ndarray:
        """Features x 3 grid indices."""
        return np.argwhere(self.mask)

    @cached_property
    def _file_order(self) -> np.ndarray:
        # Each feature's position within a volume on disk, where the first axis changes fastest.
        return np.ravel_multi_index(tuple(self.voxels.T), self.mask.shape, order="F")

    @property
    def coordinates_mm(self) -> np.ndarray:
        """Features x 3 world coordinates."""
        return nib.affines.apply_affine(self.affine, self.voxels)

    def features_at(self, voxels: np.ndarray) -> np.ndarray:
        """The feature at each grid index; -1 outside the mask or the grid."""
        # A border of -1 around the grid catches every index that falls outside it.
        features = np.full(np.add(self.mask.shape, 2), -1)
        features[1:-1, 1:-1, 1:-1][self.mask] = np.arange(len(self))
        return features[tuple(np.clip(voxels + 1, 0, np.add(self.mask.shape, 1)).T)]

    def neighbors(self, corners: bool = False) -> np.ndarray:
        # The 27 steps within a cube. Those of reach 1 cross a face.
        steps = np.argwhere(np.ones((3, 3, 3))) - 1
        reach = np.abs(steps).sum(axis=1)
        features = np.full(np.add(self.mask.shape, 2), -1, np.int32)
        features[1:-1, 1:-1, 1:-1][self.mask] = np.arange(len(self))
        # In the flat padded grid, each step is one fixed offset.
        offsets = (
            steps[reach > 0 if corners else reach == 1] @ features.strides // features.itemsize
        )
        return features.ravel()[np.flatnonzero(features >= 0)[:, None] + offsets]

    def blur(self, fwhm_mm: float) -> Callable[[np.ndarray], np.ndarray]:
        sigmas = fwhm_mm * SIGMA_PER_FWHM / nib.affines.voxel_sizes(self.affine)
        grid = np.zeros(self.mask.shape)

        def apply(values: np.ndarray) -> np.ndarray:
            grid[self.mask] = values
            return gaussian_filter(grid, sigmas, mode="constant")[self.mask]

        return apply

    def matches(self, other: Grid) -> bool:
        return isinstance(other, Volume) and self.has_grid(other.mask.shape, other.affine)

    def has_grid(self, shape: Sequence[int], affine: np.ndarray) -> bool:
        """Whether voxels with the same index are at the same place."""
        same_shape = tuple(shape[:3]) == self.mask.shape
        return same_shape and np.allclose(affine, self.affine, rtol=0, atol=GRID_TOLERANCE_MM)

    def check_grid(self, source: ImageLike, own_name: str = "the mask") -> None:
        """Refuse an image on another grid."""
        image = load_image(source)
        if not self.has_grid(image.shape, image.affine):
            raise InputError(
                f"The grids differ: {name_of(source)} has shape {image.shape[:3]} and {own_name} "
                f"has {self.mask.shape}; their affines differ by up to "
                f"{np.abs(image.affine - self.affine).max():.3g} mm. Resample them to one grid, "
                "for example with an fMRIPrep output space that has a res- label."
            )

    def read(self, source: ImageLike) -> np.ndarray:
        """Volumes x features. A file is streamed, so that only the masked voxels are ever held."""
        self.check_grid(source)
        image = load_image(source)
        # Single precision halves the memory, and is kept unless the file has more.
        dtype = np.float64 if image.get_data_dtype() == np.float64 else np.float32
        values = np.empty((count_volumes(image), len(self)), dtype)
        first = 0
        for volumes in iter_volumes(source):
            values[first : first + len(volumes)] = volumes.take(self._file_order, axis=1)
            first += len(volumes)
        return values

    def to_image(self, values: np.ndarray, outside: np.generic = _NAN) -> Image:
        """A 4D image of maps x features. `outside` fills the background and sets the type."""
        # Volumes are filled in the file's own order, so that writing them needs no copy.
        data = np.full((len(values), self.mask.size), outside)
        for volume, row in zip(data, values, strict=True):
            volume[self._file_order] = row
        image = nib.Nifti1Image(data.T.reshape(*self.mask.shape, -1, order="F"), self.affine)
        image.header.set_xyzt_units("mm")
        sform_code, qform_code = self.codes
        image.set_sform(self.affine, sform_code)
        image.set_qform(self.affine, qform_code)
        return image

    def write(self, values: np.ndarray, path: FilePath) -> None:
        """Save `to_image` as ``.nii.gz``, without ever holding more than a few volumes of it."""
        parts = (self.to_image(values[first : first + 16]) for first in range(0, len(values), 16))
        write_volumes(parts, len(values), path)


def _codes_of(image: Image) -> tuple[int, int]:
    if not isinstance(image.header, nib.Nifti1Header):
        return _ALIGNED
    sform_code = int(image.header["sform_code"])
    qform, qform_code = image.header.get_qform(coded=True)
    # A qform may lead to another world than the sform, and only one affine is kept.
    if qform_code and not np.allclose(qform, image.affine, rtol=0, atol=GRID_TOLERANCE_MM):
        qform_code = 0
    return (sform_code, int(qform_code)) if sform_code or qform_code else _ALIGNED
