"""What all neighborhoods share: their files, their mask, and the space that those are drawn in."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.images import files_of_image
from nipype_decoding.core.neighborhoods.maps import Map, is_on_surface, read_maps
from nipype_decoding.core.paths import (
    PARTICIPANT,
    entity_in,
    fill_participant,
    is_path,
    map_paths,
    paths_in,
)
from nipype_decoding.core.spaces import Space, Volume
from nipype_decoding.core.tables import FilePath

ANATOMICAL_SPACES = ("T1w", "anat")
"""What fMRIPrep calls the space of a participant's own anatomy."""


class Block(NamedTuple):
    """Index lists, end to end: list i is ``features[starts[i]:starts[i + 1]]``."""

    starts: np.ndarray
    features: np.ndarray

    def lists(self) -> list[np.ndarray]:
        """One array per neighborhood."""
        return np.split(self.features, self.starts[1:-1])

    def renumbered(self) -> Block:
        """For values that were gathered by these lists, and so lie end to end."""
        return Block(self.starts, np.arange(len(self.features), dtype=np.uint32))

    def repeated(self, count: int, width: int) -> Block:
        """For `count` copies of `width` features end to end: each list takes its own from each."""
        shifts = width * np.arange(count, dtype=np.uint32)
        return Block(self.starts * count, (self.features[:, None] + shifts).ravel())


@dataclass(frozen=True)
class Layout:
    """Neighborhoods placed on some data. Their lists number the usable features only."""

    space: Space
    """The space of the results."""
    locations: np.ndarray
    """The features of `space` that have a neighborhood. The others stay NaN."""
    block: Callable[[Any], Block]
    """The index lists of a slice of `locations`. A searchlight also takes their positions."""
    largest: int
    """The size of a large neighborhood, to plan blocks by."""
    usable: np.ndarray
    """The features of the data that the lists number."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Neighborhoods(ABC):
    """What `Spheres`, `Discs`, `Regions` and `WholeBrain` share. Building one reads no file.

    Parameters
    ----------
    mask
        Confines the analysis: features outside it belong to no neighborhood.
    space
        The space that the files and coordinates are in, such as ``"T1w"`` or a template's name.
        By default their names tell.
    participant
        The label that stands for ``{participant}`` in any path. Set by `for_participant`.
    lookup
        For data in a participant's own space, an image of the template coordinates of each voxel,
        as `ResolveWarp` writes it. Files and coordinates in the template are then warped.
    """

    mask: Any = None
    space: str | None = None
    participant: str | None = None
    lookup: str | None = None

    kind: ClassVar[str]
    """The name of this kind in a study file."""
    gives_maps: ClassVar[bool] = False
    """Whether results are maps, and not tables of regions."""

    def __post_init__(self) -> None:
        # Paths become text and lists tuples, so that equal settings are equal however given.
        for name in self._file_fields():
            object.__setattr__(self, name, map_paths(os.fspath, getattr(self, name)))

    def __repr__(self) -> str:
        # Only what differs from the defaults is shown, with the kind's own fields first.
        given = [
            field.name for field in fields(self) if getattr(self, field.name) is not field.default
        ]
        shared = [field.name for field in fields(Neighborhoods)]
        given.sort(key=lambda name: name in shared)
        arguments = ", ".join(f"{name}={getattr(self, name)!r}" for name in given)
        return f"{type(self).__name__}({arguments})"

    @abstractmethod
    def locate(self, space: Space, usable: np.ndarray) -> Layout:
        """Place the neighborhoods on the features of `space` marked in `usable`."""

    @abstractmethod
    def _phrase(self) -> str:
        """`describe`, without the mask."""

    def describe(self) -> str:
        """A phrase for the methods text, to follow "in"."""
        if self.mask is None:
            return self._phrase()
        return f"{self._phrase()}, confined to {name_files(self.mask, 'a mask')}"

    def for_participant(self, label: str) -> Self:
        """The same neighborhoods, reading this participant's files wherever a path differs."""
        return replace(self, participant=label.removeprefix("sub-"))

    def with_paths(self, function: Callable[[str], FilePath]) -> Self:
        """A copy with `function` applied to every path, for example to make it absolute."""
        changes = {name: map_paths(function, getattr(self, name)) for name in self._file_fields()}
        return replace(self, **changes)

    def files(self) -> list[Path]:
        """Every file that `locate` reads. Folders are listed, and no file is opened."""
        paths = [self._filled(path) for path in self._paths()]
        return [file for path in paths for file in files_of_image(path)]

    def check_space(self, data_space: str) -> None:
        """Refuse files that are in another space than the data, where no warp can join the two.

        Parameters
        ----------
        data_space
            fMRIPrep's name for it, such as ``"MNI152NLin2009cAsym:res-2"``.
        """
        data_space = data_space.split(":")[0]
        # Files in a template can be warped to a participant's own space.
        if data_space in ANATOMICAL_SPACES:
            return
        if self.space and self.space != data_space:
            raise InputError(
                f"The data are in {data_space} space, and the regions and masks must be too. "
                f"They are said to be in {self.space} space."
            )
        for path in self._drawn_paths():
            named = self.space or _space_named_by(path)
            # "space-MNI152" is not precise enough to contradict any MNI152 template.
            if named and not data_space.lower().startswith(named.lower()):
                raise InputError(
                    f"{self._filled(path)} is named for the space {named}, and the data are in "
                    f"{data_space}. Use a file or data of the other space. If it does fit the "
                    f"data, give its space as {data_space}."
                )

    def needs_warp(self, grid: Space) -> bool:
        """Whether anything is drawn in a template, if `grid` is a participant's own anatomy."""
        if not isinstance(grid, Volume):
            return False
        return any(self._is_in_template(source, grid) for source in self._drawn())

    def template(self) -> str | None:
        """The template that `space` or the files' names give, if any."""
        named = {self.space or _space_named_by(path) for path in self._drawn_paths()}
        templates = {name for name in (*named, self.space) if name} - set(ANATOMICAL_SPACES)
        if len(templates) > 1:
            raise InputError(
                f"The regions and masks are named for the templates {listing(sorted(templates))}. "
                "Use those of one template in one analysis."
            )
        return templates.pop() if templates else None

    def _file_fields(self) -> list[str]:
        return ["mask", "lookup"]

    def _paths(self) -> list[str]:
        return paths_in([self.mask, self.lookup])

    def _drawn(self) -> list[Any]:
        """The images, paths and coordinates that lie in some space."""
        return parts_of(self.mask)

    def _drawn_paths(self) -> list[str]:
        # Files of vertices are checked by their number of vertices instead.
        return [path for path in self._drawn() if is_path(path) and not is_on_surface(path)]

    def _filled(self, source: Any) -> Any:
        return map_paths(lambda path: fill_participant(path, self.participant), source)

    def _is_in_template(self, source: Any, grid: Volume) -> bool:
        """For data in a participant's own anatomy, whether `source` has to be warped."""
        named = self.space or (_space_named_by(source) if is_path(source) else None)
        if named:
            return named not in ANATOMICAL_SPACES
        # With no space named, a file per participant is their own. Any other is if it has their
        # grid.
        if is_path(source) and PARTICIPANT in source:
            return False
        return not self._has_grid(source, grid)

    def _has_grid(self, source: Any, grid: Volume) -> bool:
        return isinstance(source, np.ndarray) or grid.matches(Volume.grid_of(source))

    def _points_mm(self, source: Any, grid: Volume) -> np.ndarray:
        """Where each voxel of the data lies, in the space of `source`."""
        if self.lookup and self._is_in_template(source, grid):
            return grid.read(self._filled(self.lookup)).T
        return grid.coordinates_mm

    def _maps(self, source: Any, space: Space) -> Iterator[Map]:
        return read_maps(self._filled(source), space, lambda grid: self._points_mm(source, grid))

    def _marked_by(self, mask: Any, space: Space, threshold: float | None = None) -> np.ndarray:
        """Mark the features inside one mask, or inside any of several."""
        inside = np.zeros(len(space), bool)
        for part in parts_of(mask):
            inside |= Map.only(self._maps(part, space)).inside(threshold)
        return inside

    def _within_mask(self, space: Space, usable: np.ndarray) -> np.ndarray:
        """Mark the usable features that `mask` allows."""
        if self.mask is None:
            return usable
        allowed = usable & self._marked_by(self.mask, space)
        if not allowed.any():
            name = name_files(self._filled(self.mask), "The mask")
            raise InputError(f"{name} does not overlap the data. Is it in the same space?")
        return allowed


def parts_of(mask: Any) -> list[Any]:
    """A mask's files or images. It has two where each hemisphere has a file."""
    if mask is None:
        return []
    if not isinstance(mask, tuple):
        return [mask]
    # A list of numbers has become a tuple by now, and is one mask.
    is_values = all(isinstance(item, int | float | np.generic) for item in mask)
    return [np.array(mask)] if is_values else list(mask)


def name_files(source: Any, otherwise: str) -> str:
    """The names of the files in `source`, for a sentence."""
    return " and ".join(Path(path).name for path in paths_in(source)) or otherwise


def _space_named_by(path: str) -> str | None:
    # FreeSurfer's volumes are in the participant's own anatomy.
    is_freesurfers = path.endswith((".mgz", ".mgh"))
    return entity_in(path, "space") or entity_in(path, "tpl") or ("T1w" if is_freesurfers else None)
