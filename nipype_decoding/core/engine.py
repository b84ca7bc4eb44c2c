"""The one loop over neighborhoods: in blocks, on threads, with progress."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.neighborhoods import Block, Layout, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.progress import reporting_progress
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.threads import run_each

_MAX_INDICES_PER_BLOCK = 2**19
MAX_RESULT_VALUES = 2**30


def place(patterns: Patterns, over: Neighborhoods) -> tuple[np.ndarray, Layout]:
    """Drop the features that are constant or ever missing, and lay `over` on the others."""
    # One NaN in a feature makes its minimum NaN, so the extremes tell all.
    low = patterns.values.min(axis=0)
    high = patterns.values.max(axis=0)
    usable = np.isfinite(low) & np.isfinite(high) & (low < high)
    if not usable.any():
        raise InputError("Every feature is constant or has missing values. Check the mask.")
    values = patterns.values if usable.all() else patterns.values.compress(usable, axis=1)
    return values, over.locate(patterns.space, usable)


class Job(NamedTuple):
    """An analysis, ready to run."""

    layout: Layout
    maps: pd.DataFrame
    """One row of labels per map."""
    measure: Callable[[Block], np.ndarray]
    """Turns a block into maps x neighborhoods. Columns beyond its neighborhoods are ignored."""
    block_size: int = 256
    """How many neighborhoods make a fraction of a second of work."""
    dtype: Any = float
    is_compact: bool = False
    """Whether a block should be a clump of a searchlight's centers, and not a line of them."""

    def run(self, num_threads: int | None = None, progress: bool | None = None) -> Patterns:
        """Fill maps x locations with `measure`, and label the result.

        Blocks do not depend on the number of threads, so neither do results. The progress bar
        shows on terminals, unless `progress` says otherwise.
        """
        layout = self.layout
        maps = self._empty_maps()
        parts = self._parts()

        def fill(number: int) -> None:
            locations = layout.locations[parts[number]]
            first, last = locations[[0, -1]]
            # Consecutive locations are written as a slice, which is faster.
            columns = slice(first, last + 1) if last - first < len(locations) else locations
            maps[:, columns] = self.measure(layout.block(parts[number]))[:, : len(locations)]
            advance(len(locations))

        with reporting_progress(len(layout.locations), progress) as advance:
            run_each(fill, range(len(parts)), num_threads)
        return Patterns(maps, self.maps, layout.space)

    def _empty_maps(self) -> np.ndarray:
        n_maps = len(self.maps)
        n_locations = len(self.layout.space)
        remedy = "Use regions, or fewer maps per call."
        if n_maps * n_locations > MAX_RESULT_VALUES:
            raise InputError(
                f"{n_maps:,} maps of {n_locations:,} locations exceed the limit of "
                f"{MAX_RESULT_VALUES:,} values. {remedy}"
            )
        needed_gb = 1e-9 * np.dtype(self.dtype).itemsize * n_maps * n_locations
        require_memory(needed_gb, f"A result of {n_maps:,} maps", remedy)
        maps = np.empty((n_maps, n_locations), self.dtype)

        # Only the locations without a neighborhood are cleared. The others will be written anyway.
        is_absent = np.ones(n_locations, bool)
        is_absent[self.layout.locations] = False
        maps[:, is_absent] = np.nan
        return maps

    def _parts(self) -> list[Any]:
        """Which of the layout's locations make each block."""
        layout = self.layout
        size = min(self.block_size, _MAX_INDICES_PER_BLOCK // layout.largest)
        # A whole number of lanes, so that only the last block has idle ones.
        size = max(1, size // WIDTH) * WIDTH
        count = len(layout.locations)
        if self.is_compact and isinstance(layout.space, Grid):
            points = layout.space.coordinates_mm[layout.locations]
            return _clumps(points, np.arange(count), size)
        if self.is_compact:  # Regions share little, and should spread over the threads.
            size = WIDTH
        return [slice(first, first + size) for first in range(0, count, size)]


def walk(
    layout: Layout,
    measure: Callable[[Block], np.ndarray],
    n_maps: int,
    block_size: int,
    num_threads: int | None = None,
) -> np.ndarray:
    """Run a `Job` whose maps need no labels."""
    return (
        Job(layout, pd.DataFrame(index=range(n_maps)), measure, block_size).run(num_threads).values
    )


def _clumps(points: np.ndarray, members: np.ndarray, size: int) -> list[np.ndarray]:
    """Halve the `members` across their longest axis, until each part has at most `size`."""
    if len(members) <= size:
        return [np.sort(members)]
    axis = np.ptp(points[members], axis=0).argmax()
    members = members[np.argsort(points[members, axis], kind="stable")]
    # The cut falls on a multiple of `size`, so that nearly every clump is full.
    middle = -(-len(members) // (2 * size)) * size
    return _clumps(points, members[:middle], size) + _clumps(points, members[middle:], size)
