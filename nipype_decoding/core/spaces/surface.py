"""Vertices of the cortex and, from CIFTI files, the voxels below it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2MetaData, ScalarAxis
from scipy import sparse

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import Image, name_of
from nipype_decoding.core.spaces.grid import SIGMA_PER_FWHM, Grid
from nipype_decoding.core.spaces.mesh import Mesh
from nipype_decoding.core.spaces.surface_files import (
    CORTICES,
    SurfaceLike,
    describe_surface,
    hemispheres_axis,
    open_cifti,
    read_surface,
)
from nipype_decoding.core.tables import FilePath

_MESH_KEY = "NipypeDecodingMesh"
MAX_REACH_MM = 50


@dataclass(frozen=True, eq=False)
class Surface(Grid):
    """The columns of a CIFTI `axis` marked in `mask`. Only distances and figures need the `mesh`,
    which saved files carry along as a volume carries its affine."""

    axis: BrainModelAxis
    mesh: Mesh | None = None
    extension = ".dscalar.nii"
    unit = "vertices"

    @classmethod
    def grid_of(cls, source: SurfaceLike, mesh: Any = None) -> Surface:
        """Every column of a file. `mesh` is as in `Mesh.load`; by default the one in the file."""
        axis = describe_surface(source)[1]
        cifti = open_cifti(source)
        # The package's own files carry their mesh, so that later stages need not be given it.
        kept = (cifti.image.header.matrix.metadata or {}).get(_MESH_KEY) if cifti else None
        if mesh:
            mesh = Mesh.load(mesh)
        elif kept:
            mesh = Mesh.from_text(kept)
        else:
            mesh = None
        if mesh:
            sizes = [mesh.n_left, len(mesh.coordinates_mm) - mesh.n_left]
            counts = [axis.nvertices.get(name, 0) for name in CORTICES]
            if counts != sizes:
                raise InputError(
                    f"The hemispheres of {name_of(source)} have {counts[0]:,} and {counts[1]:,} "
                    f"vertices, and the mesh has {sizes[0]:,} and {sizes[1]:,}. Give the mesh of "
                    "that space."
                )
        return cls(np.ones(len(axis), bool), axis, mesh)

    @classmethod
    def from_mesh(cls, source: Any) -> Surface:
        """Every vertex of a mesh."""
        mesh = Mesh.load(source)
        axis = hemispheres_axis(mesh.n_left, len(mesh.coordinates_mm) - mesh.n_left)
        return cls(np.ones(len(axis), bool), axis, mesh)

    @cached_property
    def vertices(self) -> np.ndarray:
        """Each feature's vertex, counting from the left hemisphere on; -1 for voxels."""
        left, right = (self.axis.name[self.mask] == name for name in CORTICES)
        within_hemisphere = self.axis.vertex[self.mask]
        return np.select(
            [left, right],
            [within_hemisphere, within_hemisphere + self.axis.nvertices.get(CORTICES[0], 0)],
            -1,
        )

    def require_mesh(self) -> Mesh:
        """The mesh, or how to give one."""
        if self.mesh is None:
            raise InputError(
                "Searchlights, smoothing and clusters on a surface need its mesh. Give the left "
                "and the right midthickness .surf.gii file with --mesh (mesh=), or use an "
                "--atlas."
            )
        return self.mesh

    @property
    def coordinates_mm(self) -> np.ndarray:
        points = self.require_mesh().coordinates_mm[self.vertices].astype(float)
        # Subcortical voxels take their place from the affine, not from the mesh.
        below = self.vertices < 0
        if below.any():
            points[below] = nib.affines.apply_affine(
                self.axis.affine, self.axis.voxel[self.mask][below]
            )
        return points

    @cached_property
    def _feature_of_vertex(self) -> np.ndarray:
        # One spare entry, which takes the -1 of voxels.
        features = np.full(len(self.require_mesh().coordinates_mm) + 1, -1, np.int32)
        features[self.vertices] = np.arange(len(self))
        return features

    def within(self, features: np.ndarray, radius_mm: float) -> sparse.csr_array:
        """Cortical `features` x all features: distances along the mesh, up to `radius_mm`."""
        if radius_mm > MAX_REACH_MM:
            raise InputError(
                f"A reach of {radius_mm:.0f} mm along the cortex exceeds the limit of "
                f"{MAX_REACH_MM}."
            )
        return self._among_features(self.require_mesh().within(self.vertices[features], radius_mm))

    def _among_features(self, rows: sparse.csr_array) -> sparse.csr_array:
        columns = self._feature_of_vertex[rows.indices]
        kept = columns >= 0
        # Where each row starts, once the vertices outside the mask are gone.
        starts = np.r_[0, np.cumsum(kept)][rows.indptr]
        return sparse.csr_array(
            (rows.data[kept], columns[kept], starts), (rows.shape[0], len(self))
        )

    def neighbors(self, corners: bool = False) -> np.ndarray:
        cortical = np.flatnonzero(self.vertices >= 0)
        rows = self._among_features(self.require_mesh().edges[self.vertices[cortical]])
        counts = np.diff(rows.indptr)
        table = np.full((len(self), counts.max(initial=1)), -1)
        position_in_row = np.arange(rows.nnz) - rows.indptr[:-1].repeat(counts)
        table[cortical.repeat(counts), position_in_row] = rows.indices
        return table

    def blur(self, fwhm_mm: float) -> Callable[[np.ndarray], np.ndarray]:
        """Along the mesh, each vertex weighted by its area. Voxels stay as they are.

        A fine mesh takes several narrow passes, whose variances add; one wide kernel would fill
        gigabytes.
        """
        areas = self.require_mesh().areas_mm2
        cortical = np.flatnonzero(self.vertices >= 0)
        variance = (fwhm_mm * SIGMA_PER_FWHM) ** 2

        # Several narrow passes add up to one wide one, and each needs far fewer neighbors.
        n_passes = max(1, int(variance / (2 * areas.mean())))

        # Beyond 3.5 SD a Gaussian has next to no weight.
        weights = self.within(cortical, 3.5 * np.sqrt(variance / n_passes))
        shares = np.exp(-(weights.data**2) * np.float32(n_passes / (2 * variance)))
        weights.data = shares * areas[self.vertices].astype(np.float32)[weights.indices]
        totals = weights.sum(axis=1).clip(1e-30)

        def apply(values: np.ndarray) -> np.ndarray:
            result = values.astype(np.float32)
            for _ in range(n_passes):
                result[cortical] = weights @ result / totals
            return result

        return apply

    def matches(self, other: Grid) -> bool:
        return isinstance(other, Surface) and self.axis == other.axis

    def check_grid(self, source: SurfaceLike, own_name: str = "the first run") -> None:
        axis = describe_surface(source)[1]
        if axis != self.axis:
            raise InputError(
                f"The surfaces differ: {name_of(source)} has {len(axis):,} columns and {own_name} "
                f"has {len(self.axis):,}, or they lie elsewhere. Use one template and density."
            )

    def read(self, source: SurfaceLike) -> np.ndarray:
        self.check_grid(source)
        values = read_surface(source)
        return np.ascontiguousarray(values[:, self.mask], np.result_type(values, np.float32))

    def columns_in(self, axis: BrainModelAxis) -> np.ndarray:
        """Each feature's column in another file, or -1."""
        for name in set(axis.nvertices) & set(self.axis.nvertices):
            if axis.nvertices[name] != self.axis.nvertices[name]:
                raise InputError(
                    f"a hemisphere has {axis.nvertices[name]:,} vertices, and the data's has "
                    f"{self.axis.nvertices[name]:,}. Give an atlas on the data's mesh."
                )
        columns = {key: i for i, key in enumerate(_places(axis))}
        return np.array([columns.get(key, -1) for key in _places(self.axis)])[self.mask]

    def to_image(self, values: np.ndarray) -> Image:
        """A CIFTI image of dense scalars."""
        data = np.full((len(values), len(self.axis)), np.nan, np.float32)
        data[:, self.mask] = values
        image = nib.Cifti2Image(
            data, (ScalarAxis([f"map {i + 1}" for i in range(len(data))]), self.axis)
        )
        if self.mesh:
            image.header.matrix.metadata = Cifti2MetaData({_MESH_KEY: self.mesh.text})
        image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
        return image

    def to_gifti(self, values: np.ndarray) -> list[Image]:
        """A GIFTI image of maps x features for the left hemisphere, and one for the right."""
        sizes = [self.axis.nvertices.get(name, 0) for name in CORTICES]
        # The spare column takes the voxels, whose vertex is -1, and is left behind.
        data = np.full((len(values), sum(sizes) + 1), np.nan, np.float32)
        data[:, self.vertices] = values
        return [
            nib.GiftiImage(
                meta=nib.gifti.GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{side}"),
                darrays=[nib.gifti.GiftiDataArray(row) for row in half],
            )
            for side, half in zip(
                ("Left", "Right"), np.split(data, np.cumsum(sizes), axis=1), strict=False
            )
        ]

    def write(self, values: np.ndarray, path: FilePath) -> None:
        Path(path).write_bytes(self.to_image(values).to_bytes())


def _places(axis: BrainModelAxis) -> list[tuple]:
    """Vertices by structure and number; voxels by position."""
    affine = np.eye(4) if axis.affine is None else axis.affine
    points = nib.affines.apply_affine(affine, axis.voxel).round(1).tolist()
    return [
        (name, vertex) if vertex >= 0 else tuple(point)
        for name, vertex, point in zip(
            axis.name.tolist(), axis.vertex.tolist(), points, strict=True
        )
    ]
