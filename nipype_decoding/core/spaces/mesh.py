"""The shape of the cortex."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import nibabel as nib
import numpy as np
from scipy import sparse

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import reading
from nipype_decoding.core.kernels.geodesics import gather_discs

BUNDLED = "fsaverage5"


@dataclass(frozen=True, eq=False)
class Mesh:
    """Both hemispheres' vertices, the left first, and the triangles between them."""

    coordinates_mm: np.ndarray
    faces: np.ndarray
    n_left: int
    name: str = ""

    @classmethod
    def load(cls, source: Mesh | str | Sequence[Any]) -> Mesh:
        """``"fsaverage5"``, or the left and the right midthickness surface as GIFTI files."""
        if isinstance(source, Mesh):
            return source
        if source == BUNDLED:
            return _fsaverage5()
        if not isinstance(source, list | tuple) or len(source) != 2:
            raise InputError(f"A mesh is '{BUNDLED}', or the left and the right .surf.gii file.")
        return cls._joined(_read_hemisphere(source[0]), _read_hemisphere(source[1]))

    @classmethod
    def _joined(cls, left: tuple, right: tuple, name: str = "") -> Mesh:
        faces = np.vstack([left[1], right[1] + len(left[0])]).astype(np.int32)
        return cls(np.vstack([left[0], right[0]]).astype(np.float32), faces, len(left[0]), name)

    @cached_property
    def text(self) -> str:
        """The name of the bundled mesh, or the mesh as GIFTI, to keep in a file's metadata."""
        if self.name:
            return self.name
        arrays = [(self.coordinates_mm, "pointset"), (self.faces, "triangle")]
        meta = nib.gifti.GiftiMetaData(LeftVertices=str(self.n_left))
        image = nib.GiftiImage(
            meta=meta, darrays=[nib.gifti.GiftiDataArray(*array) for array in arrays]
        )
        return image.to_bytes().decode()

    @staticmethod
    @lru_cache(1)
    def from_text(text: str) -> Mesh:
        """The inverse of `text`. One participant's files then share their mesh and its paths."""
        if text == BUNDLED:
            return _fsaverage5()
        image = nib.GiftiImage.from_bytes(text.encode())
        points, faces = _triangles(image, "The mesh in the file's metadata")
        return Mesh(points, faces, int(image.meta["LeftVertices"]))

    @cached_property
    def _sides(self) -> np.ndarray:
        """Each triangle's three sides, as their two ends (in order) and the opposite corner."""
        sides = np.vstack([np.roll(self.faces, shift, axis=1) for shift in range(3)])
        sides[:, :2].sort(axis=1)
        # Sorted, so that the two triangles of one side stand next to each other.
        return sides[np.lexsort((sides[:, 1], sides[:, 0]))]

    @cached_property
    def edges(self) -> sparse.csr_array:
        """Vertices x vertices, nonzero where a triangle's side joins them."""
        return self._graph(self._sides[:, :2], np.ones(len(self._sides)))

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        """A third of each triangle goes to each of its corners."""
        a, b, c = self.coordinates_mm[self.faces.T].astype(float)
        thirds = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 6
        return np.bincount(self.faces.ravel(), thirds.repeat(3), len(self.coordinates_mm))

    @cached_property
    def _paths(self) -> sparse.csr_array:
        """Sides, and straight lines across two triangles laid flat. Sides alone would zigzag."""
        sides = self._sides
        points = self.coordinates_mm.astype(float)
        base, corner = (points[sides[:, i]] - points[sides[:, 0]] for i in (1, 2))
        length = np.linalg.norm(base, axis=1)

        # Each opposite corner in the plane of its triangle: how far along the side, and how far
        # from it.
        along = (base * corner).sum(axis=1) / np.maximum(length, 1e-9)
        height = np.sqrt(np.maximum((corner**2).sum(axis=1) - along**2, 1e-18))
        # The line between two opposite corners counts only if it crosses the side that they share.
        i = np.flatnonzero((sides[:-1, :2] == sides[1:, :2]).all(axis=1))
        crossing = along[i] + (along[i + 1] - along[i]) * height[i] / (height[i] + height[i + 1])
        i = i[(crossing > 0) & (crossing < length[i])]
        pairs = np.vstack([sides[:, :2], np.sort(np.c_[sides[i, 2], sides[i + 1, 2]], axis=1)])
        across = np.hypot(along[i] - along[i + 1], height[i] + height[i + 1])
        return self._graph(pairs, np.maximum(np.r_[length, across], 1e-9))

    def _graph(self, pairs: np.ndarray, lengths: np.ndarray) -> sparse.csr_array:
        n = len(self.coordinates_mm)
        # A sparse matrix would add up the lengths of a repeated pair.
        once = np.unique(pairs.astype(np.int64) @ [n, 1], return_index=True)[1]
        upper = sparse.csr_array((lengths[once], tuple(pairs[once].T)), (n, n))
        return upper + upper.T

    def within(self, centers: np.ndarray, radius_mm: float) -> sparse.csr_array:
        """Centers x vertices: the distances along the mesh up to `radius_mm`, zeros included."""
        paths = self._paths
        graph = (
            paths.indptr.astype(np.int32, copy=False),
            paths.indices.astype(np.int32, copy=False),
        )
        starts, vertices, distances = gather_discs(*graph, paths.data, centers, float(radius_mm))
        return sparse.csr_array((distances, vertices, starts), (len(centers), paths.shape[0]))


def _read_hemisphere(path: Any) -> tuple[np.ndarray, np.ndarray]:
    with reading(path):
        image = nib.load(path)
    return _triangles(image, path)


def _triangles(image: Any, name: object) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(image, nib.GiftiImage):
        points, faces = image.agg_data(("pointset", "triangle"))
        if np.ndim(points) == np.ndim(faces) == 2 and 0 <= faces.min() <= faces.max() < len(points):
            return points, faces
    raise InputError(f"{name} holds no surface. Give a midthickness .surf.gii file.")


@cache
def _fsaverage5() -> Mesh:
    from nilearn.datasets import load_fsaverage  # This one is bundled with nilearn; no download.

    meshes = load_fsaverage(BUNDLED)
    pial = meshes["pial"].parts
    white = meshes["white_matter"].parts
    left, right = (
        ((pial[side].coordinates + white[side].coordinates) / 2, pial[side].faces)
        for side in ("left", "right")
    )
    return Mesh._joined(left, right, BUNDLED)
