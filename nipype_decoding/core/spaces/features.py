"""Features that have names and no geometry of their own."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import Image
from nipype_decoding.core.spaces.grid import Grid


@dataclass(frozen=True)
class Features:
    """Named features. Regions also keep the `grid` they came from and their `members` in it.

    Spaces with the same names are equal, as one person's region stands for another's.
    """

    names: tuple[str, ...]
    grid: Grid | None = field(default=None, compare=False)
    members: tuple[np.ndarray, ...] = field(default=(), compare=False)
    positions: np.ndarray | None = field(default=None, compare=False)
    """For sensors, x and y on a flattened head. NaN where they are not known."""

    def __len__(self) -> int:
        return len(self.names)

    def neighbors(self) -> np.ndarray:
        """Features x the sensors that they touch, padded with -1. Other features touch none.

        Sensors touch if they share a place, or an edge of Delaunay's triangles, as in MNE.
        """
        from scipy.spatial import Delaunay, QhullError

        if self.positions is None:
            return np.empty((len(self), 0), int)
        touching = np.zeros((len(self), len(self)), bool)
        known = np.flatnonzero(np.isfinite(self.positions[:, 0]))
        if len(known) > 2:
            places, place_of = np.unique(self.positions[known], axis=0, return_inverse=True)
            linked = np.eye(len(places), dtype=bool)
            with suppress(QhullError):  # They lie on one line.
                corners = Delaunay(places).simplices
                linked[corners[:, :, None], corners[:, None]] = True
            touching[np.ix_(known, known)] = linked[np.ix_(place_of, place_of)]
            np.fill_diagonal(touching, False)
        # Sorting moves each row's neighbors to the front.
        first = np.argsort(~touching, axis=1, kind="stable")[:, : touching.sum(axis=1).max()]
        return np.where(np.take_along_axis(touching, first, axis=1), first, -1)

    def to_image(self, values: np.ndarray) -> Image:
        """Each region painted in its value. Of two that overlap, the smaller shows."""
        if self.grid is None:
            raise InputError("These patterns have no voxels. Use .values or .to_table() instead.")
        painted = np.full((len(values), len(self.grid)), np.nan)
        largest_first = np.argsort([-len(members) for members in self.members], kind="stable")
        for region in largest_first:
            painted[:, self.members[region]] = values[:, [region]]
        return self.grid.to_image(painted)
