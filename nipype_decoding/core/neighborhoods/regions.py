"""Named regions: those of an atlas, masks, spheres around coordinates, or the whole brain."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from nipype_decoding.core.errors import InputError, concerning, in_prose, listing
from nipype_decoding.core.neighborhoods.base import (
    Block,
    Layout,
    Neighborhoods,
    name_files,
    parts_of,
)
from nipype_decoding.core.neighborhoods.maps import Map
from nipype_decoding.core.neighborhoods.names import MASK_ENDINGS, name_for_file, name_numbers
from nipype_decoding.core.paths import PARTICIPANT, is_path, paths_in
from nipype_decoding.core.spaces import Features, Grid, Space, Volume
from nipype_decoding.core.tables import column, numbers, read_table

Region = tuple[str, np.ndarray]
"""A name, and the positions of its features in the space."""

_FILE_ENDINGS = (*MASK_ENDINGS, ".hdr", ".BRIK", ".gz")


@dataclass(frozen=True, repr=False)
class Regions(Neighborhoods):
    """Named regions, which may overlap. A region without usable features gets NaN.

    An atlas, masks and coordinates can be given together. Images are resampled to the data by
    nearest neighbor. Any path may hold ``{participant}``.

    Parameters
    ----------
    atlas
        An image of whole numbers, 0 for background; or with a `threshold`, one probabilistic map
        per volume. On a surface, a ``.dlabel.nii`` file, or the left and the right ``.label.gii``
        or ``.annot`` file. For plain features, one number per feature. A dictionary, a list of
        masks or a folder in this place is taken for `masks`.
    names
        Names for the atlas's numbers: a dictionary, a list in their order, or a table with the
        columns ``index`` and ``name``. A named region that the atlas lacks counts as empty.
    masks
        A dictionary from names to masks; or masks and folders of masks, named for their files.
    threshold
        The least value that belongs to a region, in maps that hold more than 0 and 1.
    coordinates
        Centers of spheres in mm: a dictionary from names to x, y and z, or the path of a table
        with the columns ``name``, ``x``, ``y`` and ``z``.
    radius_mm
        The radius of those spheres, inclusive.
    only
        The names of the regions to keep, in which ``*`` stands for any text.
    mask
        Confines every region, for example to gray matter.

    Examples
    --------
    >>> Regions({"ffa": "sub-{participant}/ffa.nii.gz", "ppa": "ppa.nii.gz"}).describe()
    'the regions ffa and ppa'
    >>> Regions(coordinates={"ffa": (40, -55, -12)}, radius_mm=8).describe()
    'spheres with a radius of 8 mm around ffa (40, -55, -12)'
    """

    atlas: Any = None
    names: Any = None
    _: KW_ONLY
    masks: Any = None
    threshold: float | None = None
    coordinates: Any = None
    radius_mm: float | None = None
    only: tuple[str, ...] = ()

    kind = "regions"

    def __post_init__(self) -> None:
        # Regions("folder") and Regions({name: mask}) give masks in the atlas's place.
        if self.masks is None and _is_masks(self.atlas):
            object.__setattr__(self, "masks", self.atlas)
            object.__setattr__(self, "atlas", None)
        if self.masks is not None and not isinstance(self.masks, Mapping | list | tuple):
            object.__setattr__(self, "masks", [self.masks])
        only = [self.only] if isinstance(self.only, str) else self.only
        object.__setattr__(self, "only", tuple(only))
        super().__post_init__()
        self._check_fields()

    def _check_fields(self) -> None:
        if self.atlas is None and not self.masks and self.coordinates is None:
            raise InputError("Regions needs an atlas, masks or coordinates.")
        if self.atlas is None and self.names is not None:
            raise InputError("Names go with an atlas. To name masks, give {name: mask}.")
        if isinstance(self.masks, tuple) and not all(map(is_path, self.masks)):
            raise InputError("Masks in memory have no file to be named for. Give {name: mask}.")
        if (self.coordinates is None) != (self.radius_mm is None):
            raise InputError("Spheres around coordinates need both coordinates and radius_mm.")
        if self.radius_mm is not None and not 0 < self.radius_mm < np.inf:
            raise InputError("The radius_mm of regions must be above 0.")
        if self.coordinates is not None and not is_path(self.coordinates):
            _check_coordinates(self.coordinates)

    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        regions = [*self._of_atlas(space), *self._of_masks(space), *self._of_coordinates(space)]
        regions = self._chosen(regions)
        repeated = [
            name for name, count in Counter(name for name, _ in regions).items() if count > 1
        ]
        if repeated:
            raise InputError(f"Two regions share a name: {listing(repeated)}. Give each its own.")
        allowed = self._within_mask(space, usable)
        if not any(allowed[features].any() for _, features in regions):
            name = name_files(self._filled([self.atlas, self.masks]), "The set of regions")
            cause = "" if self.threshold is None else f" at a threshold of {self.threshold:g}"
            raise InputError(f"{name} does not overlap the data{cause}. Is it in the same space?")
        return _layout(regions, space, usable, allowed)

    def _chosen(self, regions: list[Region]) -> list[Region]:
        names = [name for name, _ in regions]
        kept = set() if self.only else set(names)
        for pattern in self.only:
            # Compared as it is too, since a name may hold brackets.
            found = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
            if not found:
                raise InputError(
                    f"No region is called '{pattern}'. There are {listing(names, 30)}."
                )
            kept |= found
        return [(name, features) for name, features in regions if name in kept]

    def _of_atlas(self, space: Space) -> Iterator[Region]:
        if self.atlas is None:
            return
        maps = self._maps(self.atlas, space)
        first = next(maps)
        # Without a threshold it is one map of numbers. With one, each volume is a region's
        # probability.
        if self.threshold is None or first.names:
            yield from self._parcels(Map.only(iter([first, *maps])), self.names)
            return
        members = [np.flatnonzero(first.inside(self.threshold))]
        members += [np.flatnonzero(volume.inside(self.threshold)) for volume in maps]
        names = self._names(self.names, list(range(1, len(members) + 1)), first.source)
        for number, name in names.items():
            yield name, members[number - 1] if number <= len(members) else np.empty(0, int)

    def _parcels(self, atlas: Map, names: Any = None) -> Iterator[Region]:
        levels = atlas.levels()
        present = sorted(set(np.rint(levels).astype(int).tolist()) - {0})
        # Numbers that were stored as scaled integers come back slightly off.
        if not present or np.abs(levels - np.rint(levels)).max() > 0.01:
            raise InputError(
                f"{atlas.source} must hold a whole number for each region and 0 elsewhere. Give "
                "a probabilistic atlas a threshold, and resample by nearest neighbor."
            )
        if names is None and atlas.names:
            named = {number: atlas.names.get(number, str(number)) for number in present}
        else:
            named = self._names(names, present, atlas.source)
        # One pass finds the features of all regions.
        found = ndimage.value_indices(np.rint(atlas.at_features()).astype(int))
        for number, name in named.items():
            yield name, found[number][0] if number in found else np.empty(0, int)

    def _names(self, names: Any, present: list[int], atlas: str) -> dict[int, str]:
        # One person's atlas may lack some of the regions that the table names.
        is_personal = any(PARTICIPANT in path for path in paths_in(self.atlas))
        return name_numbers(
            self._filled(names) if is_path(names) else names, present, atlas, is_personal
        )

    def _of_masks(self, space: Space) -> Iterator[Region]:
        for name, mask in self._named_masks():
            # A file among the masks may itself hold several named parcels.
            if isinstance(self.masks, tuple) and mask.endswith(
                (".annot", ".label.gii", ".dlabel.nii")
            ):
                parcels = Map.only(self._maps(mask, space))
                if len(parcels.names) > 1:
                    yield from self._parcels(parcels)
                    continue
            yield name, np.flatnonzero(self._marked_by(mask, space, self.threshold))

    def _named_masks(self) -> list[tuple[str, Any]]:
        if isinstance(self.masks, Mapping):
            return [(str(name), mask) for name, mask in self.masks.items()]
        paths = [path for given in self.masks or () for path in self._listed(given)]
        return [(name_for_file(path, self.participant), path) for path in paths]

    def _listed(self, path: str) -> list[str]:
        """A mask, or the masks in a folder. They keep ``{participant}`` in their paths."""
        folder = Path(self._filled(path))
        if not folder.is_dir():
            return [path]
        names = sorted(
            file.name for file in folder.glob("[!.]*") if file.name.endswith(MASK_ENDINGS)
        )
        if not names:
            raise InputError(f"{folder} holds no mask. Masks end in {listing(MASK_ENDINGS)}.")
        return [os.fspath(Path(path, name)) for name in names]

    def _of_coordinates(self, space: Space) -> Iterator[Region]:
        if self.coordinates is None or self.radius_mm is None:
            return
        if not isinstance(space, Volume):
            raise InputError("Spheres around coordinates need voxels. On a surface, give labels.")
        centers = self.coordinates
        if is_path(centers):
            centers = _read_coordinates(self._filled(centers))
        points_mm = self._points_mm(self.coordinates, space)
        for name, center in centers.items():
            distances = np.linalg.norm(points_mm - np.asarray(center, float), axis=1)
            # Affines are stored in single precision, and the radius is inclusive.
            yield str(name), np.flatnonzero(distances <= self.radius_mm + 1e-4)

    def _phrase(self) -> str:
        parts = []
        if self.atlas is not None:
            parts.append(f"each region of {name_files(self.atlas, 'an atlas')}")
        if isinstance(self.masks, Mapping):
            parts.append(f"the region{'s' * (len(self.masks) > 1)} {in_prose(self.masks)}")
        elif self.masks:
            parts.append(f"the regions of {in_prose(Path(path).name for path in self.masks)}")
        if self.threshold is not None and parts:
            parts[-1] += f" (thresholded at {self.threshold:g})"
        if self.coordinates is not None:
            parts.append(f"spheres with a radius of {self.radius_mm:g} mm around {self._centers()}")
        kept = f", keeping {in_prose(self.only)}" if self.only else ""
        return in_prose(parts) + kept

    def _centers(self) -> str:
        if is_path(self.coordinates):
            return f"the coordinates in {Path(self.coordinates).name}"
        return in_prose(
            f"{name} ({x:g}, {y:g}, {z:g})" for name, (x, y, z) in self.coordinates.items()
        )

    def _file_fields(self) -> list[str]:
        # A dictionary or a list of names holds text that is no path.
        names = ["names"] if is_path(self.names) else []
        return ["atlas", *names, "masks", "coordinates", *super()._file_fields()]

    def _paths(self) -> list[str]:
        masks = [mask for _, mask in self._named_masks()]
        tables = [path for path in (self.names, self.coordinates) if is_path(path)]
        return [*paths_in([self.atlas, masks, tables]), *super()._paths()]

    def _drawn(self) -> list[Any]:
        masks = [part for _, mask in self._named_masks() for part in parts_of(mask)]
        centers = [] if self.coordinates is None else [self.coordinates]
        return [*parts_of(self.atlas), *masks, *centers, *super()._drawn()]

    def _has_grid(self, source: Any, grid: Volume) -> bool:
        return source is not self.coordinates and super()._has_grid(source, grid)


@dataclass(frozen=True, repr=False)
class WholeBrain(Neighborhoods):
    """All features together, as one region called ``brain``.

    Parameters
    ----------
    mask
        An image or its path. Only the features inside it are used.
    """

    kind = "whole-brain"

    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        has_sensors = isinstance(space, Features) and space.positions is not None
        everything = "sensors" if has_sensors else "brain", np.arange(len(space))
        return _layout([everything], space, usable, self._within_mask(space, usable))

    def _phrase(self) -> str:
        return "the whole brain"


def _layout(regions: list[Region], space: Space, usable: np.ndarray, allowed: np.ndarray) -> Layout:
    # The engine holds the usable features alone, so they are numbered among themselves.
    position_among_usable = np.cumsum(usable) - 1
    members = [position_among_usable[features[allowed[features]]] for _, features in regions]
    # Empty regions keep their place in the results, but get no list.
    filled = [features for features in members if len(features)]

    def block(part: slice) -> Block:
        starts = np.cumsum([0, *map(len, filled[part])])
        return Block(starts, np.concatenate(filled[part]).astype(np.uint32))

    grid = space.subset(usable) if isinstance(space, Grid) else None
    return Layout(
        space=Features(tuple(name for name, _ in regions), grid, tuple(members)),
        locations=np.flatnonzero([len(features) for features in members]),
        block=block,
        largest=max(map(len, filled)),
        usable=np.flatnonzero(usable),
    )


def _is_masks(source: Any) -> bool:
    """Whether what was given as the atlas is a dictionary, a list or a folder of masks."""
    if is_path(source):
        return os.fspath(source).endswith(".label") or not os.fspath(source).endswith(_FILE_ENDINGS)
    if not isinstance(source, list | tuple):
        return isinstance(source, Mapping)
    parcellations = [path for path in paths_in(source) if path.endswith((".annot", ".label.gii"))]
    # A left and a right parcellation are one atlas, and so is a plain list of numbers.
    is_pair = len(source) == len(parcellations) == 2
    is_numbers = all(isinstance(item, int | float | np.generic) for item in source)
    return not is_pair and not is_numbers


def _check_coordinates(centers: Any) -> None:
    if not isinstance(centers, Mapping) or not centers:
        raise InputError("Give coordinates as {name: (x, y, z)}, or as the path of a table.")
    for name, center in centers.items():
        values = np.asarray(center)
        if values.shape != (3,) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise InputError(f"The center of '{name}' must be three numbers: x, y and z in mm.")


def _read_coordinates(path: str) -> dict[str, np.ndarray]:
    table = read_table(path)
    with concerning(path):
        names = column(table, "name")
        is_wrong = names.duplicated() | names.isna()
        if is_wrong.any():
            raise InputError(f"row {is_wrong.idxmax()} needs a name that no other row has.")
        values = pd.concat([numbers(table, axis) for axis in "xyz"], axis="columns")
        centers = dict(zip(names, values.to_numpy(), strict=True))
        _check_coordinates(centers)
    return centers
