"""A different anatomy per participant, with the transforms that fMRIPrep would write for it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from nipype_decoding.core.neighborhoods import labels_at
from nipype_decoding.core.spaces import Volume

_LPS = np.array([-1.0, -1.0, 1.0])  # ITK's axes.
_BEND_MM = 4.0
_WAVELENGTH_MM = 120.0


@dataclass(frozen=True)
class Anatomy:
    """A template point x lies at ``affine(x + bend(x))`` in the participant's T1w space."""

    template: Volume
    affine: np.ndarray
    phases: np.ndarray

    @classmethod
    def random(cls, template: Volume, rng: np.random.Generator) -> Anatomy:
        """A head that is shifted by centimeters, turned, scaled and bent."""
        axes = Rotation.from_rotvec(rng.normal(0, 0.12, 3)).as_matrix() * rng.uniform(0.9, 1.05, 3)
        return cls(
            template,
            nib.affines.from_matvec(axes, rng.normal(0, 15, 3)),
            rng.uniform(0, 2 * np.pi, 3),
        )

    def _bend(self, points: np.ndarray) -> np.ndarray:
        # Each axis is bent by a wave along another one.
        return _BEND_MM * np.sin(
            2 * np.pi * np.roll(points, 1, axis=1) / _WAVELENGTH_MM + self.phases
        )

    def _unbend(self, bent: np.ndarray) -> np.ndarray:
        # A fixed-point iteration. It converges fast, since the bend is slight.
        points = bent
        for _ in range(8):
            points = bent - self._bend(points)
        return points

    def to_template(self, points_mm: np.ndarray) -> np.ndarray:
        """Where T1w points lie in the template."""
        return self._unbend(nib.affines.apply_affine(np.linalg.inv(self.affine), points_mm))

    @cached_property
    def space(self) -> Volume:
        """The participant's brain, on a grid of its own."""
        size = nib.affines.voxel_sizes(self.template.affine)
        inside = self.template.coordinates_mm
        points = nib.affines.apply_affine(self.affine, inside + self._bend(inside))
        # A box around the moved brain, with a margin of a voxel or more.
        shape = np.ceil(np.ptp(points, axis=0) / size).astype(int) + 3
        grid = Volume(
            np.ones(shape, bool), nib.affines.from_matvec(np.diag(size), points.min(axis=0) - size)
        )
        in_template = self.to_template(grid.coordinates_mm)
        return grid.subset(labels_at(self.template.mask, self.template.affine, in_template) > 0)

    def write(self, path: Path, inverse: bool = False) -> None:
        """Write ``from-T1w_to-<template>``, or its inverse, as an ITK composite transform."""
        grid = Volume(np.ones(self.template.mask.shape, bool), self.template.affine)
        points = grid.coordinates_mm
        matrix = np.linalg.inv(self.affine) if inverse else self.affine
        shifts = (self._unbend(points) - points if inverse else self._bend(points)) * _LPS
        axes = _LPS[:, None] * grid.affine[:3]
        size = nib.affines.voxel_sizes(grid.affine)

        # ITK's fixed parameters of a field: size, origin, spacing and direction.
        geometry = np.r_[grid.mask.shape, axes[:, 3], size, (axes[:, :3] / size).ravel()]
        # Those of an affine transform: the matrix row by row, then the shift.
        linear = np.r_[(_LPS[:, None] * matrix[:3, :3] * _LPS).ravel(), _LPS * matrix[:3, 3]]
        # In ITK the first axis changes fastest.
        field = shifts.reshape(*grid.mask.shape, 3).transpose(2, 1, 0, 3).ravel()
        parts = [
            ("AffineTransform", linear, np.zeros(3)),
            ("DisplacementFieldTransform", field, geometry),
        ]
        with h5py.File(path, "w") as file:
            file["TransformGroup/0/TransformType"] = [b"CompositeTransform_double_3_3"]
            # ITK applies the last transform of a composite first.
            for i, (kind, parameters, fixed) in enumerate(parts[::-1] if inverse else parts, 1):
                file[f"TransformGroup/{i}/TransformType"] = [f"{kind}_double_3_3".encode()]
                file[f"TransformGroup/{i}/TransformParameters"] = parameters
                file[f"TransformGroup/{i}/TransformFixedParameters"] = fixed
