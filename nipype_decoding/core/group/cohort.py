"""Participants' results, lined up map by map and location by location."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.patterns import Patterns, group_rows, shared_labels
from nipype_decoding.core.spaces import Features, Grid, Space

GB_PER_VALUE = 44e-9
"""A test holds about five copies of the participants' values, in double precision."""
_PERSONAL = {"participant", "subject", "participant_id", "chance", "n_trials", "run"}


class Cohort(NamedTuple):
    """Participants x maps x locations, NaN where someone has no value."""

    values: np.ndarray
    maps: pd.DataFrame
    space: Space

    @property
    def effects(self) -> np.ndarray:
        """The values less their map's chance level."""
        chance = self.maps["chance"].to_numpy()[:, None]
        effects = self.values - chance
        # Maps are stored in single precision, so what is this close to chance is chance.
        effects[np.abs(effects) < 1e-6 * np.abs(chance)] = 0
        return effects

    def coverage(self, share: float | None = None) -> np.ndarray:
        """Mark the maps x locations at which enough participants have a value."""
        # A voxel needs everyone, but a region that some people lack is still worth testing.
        share = share or (1.0 if isinstance(self.space, Grid) else 0.5)
        known = np.isfinite(self.values)
        present = known.any(axis=2).sum(axis=0)[:, None]
        # The share is of those who have the map at all, and those must be half of the group.
        enough = (known.sum(axis=0) >= np.maximum(2, share * present)) & (present >= len(known) / 2)
        if not enough.any():
            raise InputError(
                "No location has a value in enough participants. Are they in one space?"
            )
        return enough


def line_up(results: Sequence[Patterns], chance: float | None = None) -> Cohort:
    """Match maps by their labels, and locations by their place or name."""
    if len(results) < 2:
        raise InputError(f"A group needs two or more participants, and has {len(results)}.")
    maps, space, rows, columns = align(results)
    if chance is not None:
        maps = maps.assign(chance=chance)
    if "chance" not in maps or maps["chance"].isna().any():
        raise InputError(
            "The maps share no chance level. Do all participants have the same classes? For maps "
            "without a 'chance' column, give chance=0.5 or whatever value means no effect."
        )
    needed_gb = GB_PER_VALUE * len(results) * len(maps) * len(space)
    require_memory(
        needed_gb, f"A test of {len(results)} x {len(maps):,} maps", "Test fewer maps at a time."
    )
    values = np.full((len(results), len(maps), len(space)), np.nan)
    for of_participant, result, its_rows, its_columns in zip(
        values, results, rows, columns, strict=True
    ):
        of_participant[np.ix_(its_rows, its_columns)] = result.values
    values[np.isinf(values)] = np.nan
    return Cohort(values, maps.reset_index(drop=True), space)


def join_targets(results: Mapping[str, Iterable[Patterns]]) -> list[Patterns]:
    """One result per participant, which holds the maps of every ``target``."""
    lists = {name: list(of_target) for name, of_target in results.items()}
    if len(set(map(len, lists.values()))) != 1:
        counts = ", ".join(f"'{name}' has {len(of_target)}" for name, of_target in lists.items())
        raise InputError(
            f"Each target needs the same participants, but {counts or 'none is given'}."
        )
    joined = []
    for of_participant in zip(*lists.values(), strict=True):
        parts = [
            Patterns(result.values, result.samples.assign(target=name), result.space)
            for name, result in zip(lists, of_participant, strict=True)
        ]
        joined.append(Patterns.stack(parts))
    return joined


def align(
    results: Sequence[Patterns],
) -> tuple[pd.DataFrame, Space, list[np.ndarray], list[np.ndarray]]:
    """The maps and the space of all results together, and where each one's rows and columns go."""
    space, columns = _common_space([result.space for result in results])
    maps, rows = _common_maps([result.samples for result in results])
    return maps, space, rows, columns


def _common_maps(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[np.ndarray]]:
    every = pd.concat(tables, ignore_index=True)
    keys = [name for name in every if name not in _PERSONAL]
    if all(len(table) == 1 for table in tables):
        # Columns that differ for everyone only name the participant or the file.
        keys = [name for name in keys if name in ("bin", "time") or every[name].duplicated().any()]
    # Maps that their labels do not tell apart are matched in order.
    repeats = [
        table.assign(one=1)
        .groupby(["one", *table.columns.intersection(keys)], dropna=False)
        .cumcount()
        for table in tables
    ]
    groups = sorted(
        group_rows(every.assign(**{"(repeat)": np.concatenate(repeats)}), [*keys, "(repeat)"]),
        key=min,
    )

    # For each participant's row, the common map that it belongs to.
    position = np.empty(len(every), int)
    for i, members in enumerate(groups):
        position[members] = i
    rows = np.split(position, np.cumsum([len(table) for table in tables])[:-1])
    times_differ = (
        "bin" in every and "time" in every and every.groupby("bin")["time"].nunique().max() > 1
    )
    if times_differ or not any(len(members) > 1 for members in groups):
        raise InputError(
            f"The participants' maps do not match in their labels ({', '.join(keys)}). Do they "
            "differ in repetition time, bins or conditions?"
        )
    return shared_labels(every, groups), rows


def _common_space(spaces: Sequence[Space]) -> tuple[Space, list[np.ndarray]]:
    named = [space.names for space in spaces if isinstance(space, Features)]
    if len(named) == len(spaces):
        names = pd.Index([name for part in named for name in part]).unique()
        columns = [names.get_indexer(part) for part in named]
        positions = None
        for space, part in zip(spaces, columns, strict=True):
            if getattr(space, "positions", None) is not None:
                positions = np.full((len(names), 2), np.nan) if positions is None else positions
                positions[part] = space.positions  # type: ignore[union-attr]
        return Features(tuple(names), positions=positions), columns
    grids = [space for space in spaces if isinstance(space, Grid)]
    if len(grids) < len(spaces):
        raise InputError("Some results are maps and some are regions. Test one kind at a time.")
    for i, grid in enumerate(grids):
        if not grids[0].matches(grid):
            raise InputError(
                f"The grids differ between participants 1 and {i + 1} in the list. "
                "A group test needs all maps on one template grid."
            )
    # The union of the masks. Coverage later decides which of its voxels are tested.
    mask = reduce(np.logical_or, (grid.mask for grid in grids))
    return replace(grids[0], mask=mask), [np.flatnonzero(grid.mask[mask]) for grid in grids]
