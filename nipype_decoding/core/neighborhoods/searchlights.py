"""A neighborhood around every voxel or vertex."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.kernels.spheres import gather_spheres
from nipype_decoding.core.neighborhoods.base import Block, Layout, Neighborhoods
from nipype_decoding.core.spaces import Space, Surface, Volume
from nipype_decoding.core.spaces.surface import MAX_REACH_MM

MAX_SPHERE_VOXELS = 50_000
_SOURCE = "(Kriegeskorte et al., 2006)"


class _Searchlight(Neighborhoods):
    gives_maps = True

    @abstractmethod
    def _around_each(self, space: Space, usable: np.ndarray) -> Layout:
        """`locate`, without the mask."""

    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        if self.mask is None:
            return self._around_each(space, usable)
        allowed = self._within_mask(space, usable)
        layout = self._around_each(space, allowed)
        # That layout numbers the allowed features, and analyses number all usable ones.
        positions = np.flatnonzero(allowed[usable]).astype(np.uint32)

        def block(part: slice) -> Block:
            starts, features = layout.block(part)
            return Block(starts, positions[features])

        return replace(layout, block=block, usable=np.flatnonzero(usable))


@dataclass(frozen=True, kw_only=True, repr=False)
class Spheres(_Searchlight):
    """A searchlight around every voxel, clipped to the mask. Give one radius, which is inclusive.

    Parameters
    ----------
    radius_voxels
        Counts steps on the grid, whatever the voxels' size.
    radius_mm
        A distance in the world, also on anisotropic and oblique grids.
    mask
        An image or its path. Only the voxels inside it are centers or members of a sphere.

    Examples
    --------
    >>> Spheres(radius_mm=8, mask="gray.nii.gz").describe()
    'a searchlight with a radius of 8 mm (Kriegeskorte et al., 2006), confined to gray.nii.gz'
    """

    radius_voxels: float | None = None
    radius_mm: float | None = None

    kind = "spheres"

    def __post_init__(self) -> None:
        super().__post_init__()
        radii = [radius for radius in (self.radius_voxels, self.radius_mm) if radius is not None]
        if len(radii) != 1 or not 0 <= radii[0] < np.inf:
            raise InputError("Spheres needs one of radius_voxels and radius_mm, at least 0.")

    def _phrase(self) -> str:
        if self.radius_mm is None:
            return f"a searchlight with a radius of {self.radius_voxels:g} voxels {_SOURCE}"
        return f"a searchlight with a radius of {self.radius_mm:g} mm {_SOURCE}"

    def _around_each(self, space: Space, usable: np.ndarray) -> Layout:
        if not isinstance(space, Volume):
            raise InputError(
                "Spheres need voxels, from Patterns.from_image. On a surface use Discs, with a "
                "radius in mm."
            )
        ball = self._ball(space)
        reach = np.array(ball.shape) // 2

        # With a margin around the grid, no sphere needs a test for its edge.
        mask = np.pad(space.subset(usable).mask, np.c_[reach, reach])
        # The number of features before each voxel is also the number of the next one.
        counts = np.zeros(mask.size + 1, np.uint32)
        np.cumsum(mask.ravel(), out=counts[1:], dtype=np.uint32)
        centers = np.flatnonzero(mask)
        # A ball is a bundle of lines along the last axis, on which features are consecutive.
        x, y = np.nonzero(ball.any(axis=2))
        corner = np.c_[x, y, ball[x, y].argmax(axis=1)] - reach
        firsts = corner @ [mask.shape[1] * mask.shape[2], mask.shape[2], 1]
        lines = np.c_[firsts, firsts + ball[x, y].sum(axis=1)]

        def block(part: slice) -> Block:
            return Block(*gather_spheres(counts, centers[part], lines))

        kept = np.flatnonzero(usable)
        return Layout(space, locations=kept, block=block, largest=int(ball.sum()), usable=kept)

    def _ball(self, space: Volume) -> np.ndarray:
        # The columns are the steps from one voxel to the next, in the unit of the radius.
        axes = np.eye(3) if self.radius_mm is None else space.affine[:3, :3]
        # Affines are stored in single precision; 3 x 2.4 mm must still be within 7.2 mm.
        radius = (self.radius_mm or self.radius_voxels or 0) * (1 + 1e-6)
        # How many voxels the ball reaches along each axis, also on an oblique grid.
        reach = np.floor(radius * np.linalg.norm(np.linalg.inv(axes), axis=1))
        reach = np.minimum(reach, np.array(space.mask.shape) - 1).astype(int)
        offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
        ball = np.linalg.norm(offsets @ axes.T, axis=-1) <= radius
        if ball.sum() > MAX_SPHERE_VOXELS:
            raise InputError(
                f"This radius gives spheres of {ball.sum():,} voxels, and the limit is "
                f"{MAX_SPHERE_VOXELS:,}. Check its unit, or use regions."
            )
        return ball


@dataclass(frozen=True, kw_only=True, repr=False)
class Discs(_Searchlight):
    """A searchlight around every vertex, by distance along the mesh: it never jumps a sulcus.

    Parameters
    ----------
    radius_mm
        The greatest distance from the center.
    mask
        A CIFTI file, or a file for each hemisphere. Only its vertices are centers or members.
    """

    radius_mm: float

    kind = "discs"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.radius_mm <= MAX_REACH_MM:
            raise InputError(f"The radius of Discs must be from 0 to {MAX_REACH_MM} mm.")

    def _phrase(self) -> str:
        return (
            f"a searchlight with a radius of {self.radius_mm:g} mm along the cortex "
            "(Oosterhof et al., 2010)"
        )

    def _around_each(self, space: Space, usable: np.ndarray) -> Layout:
        if not isinstance(space, Surface):
            raise InputError("Discs need vertices. Use Patterns.from_surface, or Spheres.")
        surface = space.subset(usable)
        # CIFTI's subcortical voxels have no vertex, and so no disc.
        centers = np.flatnonzero(surface.vertices >= 0)

        def block(part: slice) -> Block:
            found = surface.within(centers[part], self.radius_mm)
            return Block(found.indptr.astype(np.int64), found.indices.astype(np.uint32))

        # About fifty discs are enough to plan by.
        some_discs = block(slice(None, None, len(centers) // 50 + 1))
        largest = int(np.diff(some_discs.starts).max(initial=1))
        kept = np.flatnonzero(usable)
        return Layout(space, locations=kept[centers], block=block, largest=largest, usable=kept)


class EachFeature(_Searchlight):
    """Every voxel, vertex or feature on its own."""

    kind = "each-feature"

    def _phrase(self) -> str:
        return "each voxel or vertex"

    def _around_each(self, space: Space, usable: np.ndarray) -> Layout:
        kept = np.flatnonzero(usable)
        numbers = np.arange(len(kept), dtype=np.uint32)

        def block(part: slice) -> Block:
            return Block(np.arange(len(numbers[part]) + 1), numbers[part])

        return Layout(space, locations=kept, block=block, largest=1, usable=kept)
