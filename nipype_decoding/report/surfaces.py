"""Figures of maps on the cortex."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy import ndimage, sparse

from nipype_decoding.core.spaces import Mesh, Surface
from nipype_decoding.report.canvas import montage_axis

_VIEWS = {
    "left lateral": (0, -1),
    "left medial": (0, 1),
    "right medial": (1, -1),
    "right lateral": (1, 1),
}
"""The hemisphere, and the side of the x axis from which it is seen."""
_SHAPE = (200, 290)


def draw_surfaces(
    space: Surface, values: np.ndarray, names: list[str], colors: dict[str, Any], ax: Any
) -> tuple[Figure, Any]:
    """Maps x features, each in four views of the inflated cortex. NaN shows the folds."""
    vertices, light, folds = _views(space.require_mesh())
    scale = ScalarMappable(Normalize(colors["vmin"], colors["vmax"]), colors["cmap"])

    # One more column of NaN, which the index -1 of an empty pixel picks.
    on_mesh = np.full((len(values), len(space.require_mesh().coordinates_mm) + 1), np.nan)
    on_mesh[:, space.vertices] = values
    seen = on_mesh[:, vertices]
    pictures = np.where(
        np.isfinite(seen)[..., None],
        np.asarray(scale.cmap(scale.norm(seen)))[..., :3],
        folds[..., None],
    )
    pictures = np.where(vertices[..., None] >= 0, pictures * light[..., None], 1)
    aspect = _SHAPE[0] / _SHAPE[1]
    figure, axis = montage_axis(list(_VIEWS), names, aspect, ax)
    axis.imshow(np.concatenate(pictures), extent=(0, 4, len(names), 0), aspect=aspect)
    return figure, scale


def _inflate(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed coordinates beside their normals, and which vertices lie in a sulcus."""
    # Averages each vertex's neighbors.
    mean = sparse.diags_array(1 / mesh.edges.sum(axis=1).clip(1)) @ mesh.edges
    points = original = mesh.coordinates_mm.astype(float)
    for _ in range(min(400, len(points) // 400)):
        points = (points + mean @ points) / 2
    a, b, c = points[mesh.faces.T]
    # A vertex's normal is the sum of its triangles' normals.
    normals = np.zeros_like(points)
    np.add.at(normals, mesh.faces, np.cross(b - a, c - a)[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    # Smoothing lifts the floor of a sulcus, so the vertex used to lie further in.
    in_sulcus = ((original - points) * normals).sum(axis=1) < 0
    return np.c_[points, normals], in_sulcus


@lru_cache(1)
def _views(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel of the four views: its vertex or -1, its lighting, and its shade of gray.

    With these every further map is one lookup, where drawing its triangles would take a second.
    """
    inflated, in_sulcus = _inflate(mesh)
    pictures = []
    # Points spread over a triangle, as shares of its corners. A fine mesh needs few.
    steps = np.argwhere(np.add.outer(*[np.arange(7)] * 2) <= 6) / 6
    shares = np.c_[steps, 1 - steps.sum(axis=1)][:: 1 if len(inflated) < 100_000 else 6]
    for hemisphere, side in _VIEWS.values():
        faces = mesh.faces[(mesh.faces[:, 0] >= mesh.n_left) == hemisphere]
        points = (shares @ inflated[faces, :3]).reshape(-1, 3)
        nearest = faces[:, shares.argmax(axis=1)].ravel()
        # Seen along the x axis, centered and scaled to the picture.
        flat = np.c_[-points[:, 2], side * points[:, 1]]
        flat -= (flat.min(axis=0) + flat.max(axis=0)) / 2
        pixels = (
            flat * 0.95 * (_SHAPE / np.ptp(flat, axis=0)).min() + np.divide(_SHAPE, 2)
        ).astype(int)
        # Far points are drawn first, and those that face away not at all.
        order = np.argsort(side * points[:, 0])
        order = order[side * inflated[nearest[order], 3] > -0.3]
        picture = np.full(_SHAPE, -1)
        picture[tuple(pixels[order].T)] = nearest[order]
        # Small gaps take the nearest drawn vertex.
        sources = ndimage.distance_transform_edt(
            picture < 0, return_distances=False, return_indices=True
        )
        pictures.append(
            np.where(
                ndimage.binary_closing(picture >= 0, iterations=2), picture[tuple(sources)], -1
            )
        )
    vertices = np.hstack(pictures)
    light = ndimage.gaussian_filter(0.65 + 0.35 * np.abs(inflated[vertices, 3]), 1.5)
    return vertices, light, ndimage.gaussian_filter(np.where(in_sulcus[vertices], 0.68, 0.88), 1.2)
