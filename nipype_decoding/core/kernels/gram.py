"""Gram matrices of neighborhoods, each updated from the one before where they overlap."""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import (
    SUMS_IN_REGISTERS,
    WIDTH,
    aligned_zeros,
    get,
    large_zeros,
    like,
    put,
    sum_of_lanes,
)

_FEATURES_PER_PASS = 320  # A large region is summed in parts that stay in the cache.
_HELD, _ENTERED, _PRESENT = range(3)  # The entries of `Slider.state`.
_SQUARE = 24
_MAX_TURNOVER = 32.0
"""Start afresh once this many times the present sum has passed through, so that rounding stays
at the last digits even after a huge feature has left."""


class Tiles(NamedTuple):
    """Samples x features, laid out for `slide`."""

    values: np.ndarray
    """Tiles x features x `WIDTH` samples, padded with zeros."""
    energies: np.ndarray
    """Each feature's sum of squares."""
    n_rows: int


@kernel
def _fill_tiles(values: np.ndarray, tiles: np.ndarray, energies: np.ndarray) -> None:
    for first in range(0, values.shape[1], 256):
        for row in range(len(values)):
            for feature in range(first, min(first + 256, values.shape[1])):
                tiles[row // WIDTH, feature, row % WIDTH] = value = values[row, feature]
                energies[feature] += value * value


@kernel
def _fill_from_columns(columns: np.ndarray, tiles: np.ndarray, energies: np.ndarray) -> None:
    n_features, n_rows = columns.shape
    for feature in range(n_features):
        for row in range(n_rows):
            put(tiles, row // WIDTH, feature, row % WIDTH, columns[feature, row])
    for number in range(len(tiles)):
        for feature in range(n_features):
            values = get(tiles, number, feature)
            energies[feature] += sum_of_lanes(values * values)


def tile(values: np.ndarray) -> Tiles:
    """Lay out samples x features."""
    tiles = large_zeros(-(-len(values) // WIDTH), values.shape[1])
    energies = np.zeros(values.shape[1])
    if values.dtype == np.float32 and values.strides[0] == values.itemsize:
        _fill_from_columns(values.T, tiles, energies)  # As whitening leaves them.
    else:
        _fill_tiles(np.ascontiguousarray(values, float), tiles, energies)
    return Tiles(tiles, energies, len(values))


class Slider(NamedTuple):
    """A Gram matrix, and what `slide` remembers between neighborhoods."""

    tiled: np.ndarray
    gram: np.ndarray
    """The same memory as a plain matrix. Only the lower triangle is valid."""
    stamps: np.ndarray
    """Per feature, two more than the last neighborhood that held it."""
    changes: np.ndarray
    state: np.ndarray
    """The neighborhood in `gram`, the energy that has entered, and the energy that is left."""


@kernel
def new_slider(tiles: Tiles, starts: np.ndarray) -> Slider:
    """Room to `slide` over one block."""
    padded = len(tiles.values) * WIDTH
    longest = 0
    for at in range(len(starts) - 1):
        longest = max(longest, starts[at + 1] - starts[at])
    tiled = aligned_zeros(padded, len(tiles.values))
    state = np.zeros(3)
    state[_HELD] = -2  # Not even the first neighborhood follows this one.
    stamps = np.zeros(len(tiles.energies), np.uint32)
    changes = np.empty((2, longest + 1), np.uint32)
    return Slider(tiled, tiled.reshape(padded, padded), stamps, changes, state)


@inner
def slide(tiles: Tiles, starts: np.ndarray, features: np.ndarray, at: int, slider: Slider) -> None:
    """Make ``slider.gram`` that of neighborhood `at`. Neighborhoods must not go backward."""
    members = features[starts[at] : starts[at + 1]]
    state = slider.state
    stamps = slider.stamps
    if state[_HELD] == at:
        return
    entering = slider.changes[0]
    leaving = slider.changes[1]
    n_in = n_out = np.uint64(0)
    follows = state[_HELD] == at - 1
    state[_HELD] = at
    if tiles.n_rows > WIDTH:  # For fewer samples, finding the changes costs what it saves.
        # A feature enters unless the neighborhood before this one stamped it.
        for feature in members:
            entering[n_in] = feature
            n_in += np.uint64(not follows or stamps[feature] != at + 1)
            stamps[feature] = at + 2
        # The features of that one leave, unless they were stamped just now.
        for feature in features[starts[at - follows] : starts[at]]:
            leaving[n_out] = feature
            n_out += np.uint64(stamps[feature] != at + 2)
        gained = _energy(tiles, entering[:n_in])
        lost = _energy(tiles, leaving[:n_out])
        state[_ENTERED] += gained
        state[_PRESENT] += gained - lost
        if n_in + n_out < len(members) and state[_ENTERED] < _MAX_TURNOVER * state[_PRESENT]:
            _add_products(tiles, entering[:n_in], leaving[:n_out], 1.0, slider.tiled)
            return
        state[_ENTERED] = state[_PRESENT] = _energy(tiles, members)

    # Too much has changed, so the matrix is summed afresh.
    for first in range(0, max(len(members), 1), _FEATURES_PER_PASS):
        part = members[first : first + _FEATURES_PER_PASS]
        _add_products(tiles, part, part[:0], 1.0 if first else 0.0, slider.tiled)


@inner
def _energy(tiles: Tiles, features: np.ndarray) -> float:
    total = 0.0
    for feature in features:
        total += tiles.energies[feature]
    return total


@inner
def _add_products(
    tiles: Tiles, added: np.ndarray, removed: np.ndarray, kept: float, gram: np.ndarray
) -> None:
    """Multiply `gram` by `kept`, and update it with the features that are added and removed."""
    for row in range(0, tiles.n_rows, SUMS_IN_REGISTERS):
        n_rows = min(SUMS_IN_REGISTERS, tiles.n_rows - row)
        for j in range(row // WIDTH + 1):
            zero = like(get(gram, 0, 0), 0.0)
            sums = (zero, zero, zero, zero, zero, zero, zero, zero)
            # The second call subtracts the first one's sums.
            sums = _sum_products(tiles.values, removed, row, n_rows, j, sums)
            sums = _sum_products(tiles.values, added, row, n_rows, j, sums)
            for k in range(SUMS_IN_REGISTERS):
                put(gram, row + k, j, sums[k] + get(gram, row + k, j) * kept)


@inner
def _sum_products(
    tiles: np.ndarray, features: np.ndarray, row: int, n_rows: int, j: int, less: tuple
) -> tuple:
    """The products of a few rows with tile j, summed over `features`, `less` some earlier sums."""
    i = row // WIDTH
    lane = row % WIDTH
    s0 = 0.0 - less[0]
    s1 = 0.0 - less[1]
    s2 = 0.0 - less[2]
    s3 = 0.0 - less[3]
    s4 = 0.0 - less[4]
    s5 = 0.0 - less[5]
    s6 = 0.0 - less[6]
    s7 = 0.0 - less[7]
    for feature in features:
        others = get(tiles, j, feature)
        s0 += others * get(tiles, i, feature, lane)
        s1 += others * get(tiles, i, feature, lane + 1)
        if n_rows > 2:  # Otherwise the rest of the tile is padding.
            s2 += others * get(tiles, i, feature, lane + 2)
            s3 += others * get(tiles, i, feature, lane + 3)
            if SUMS_IN_REGISTERS == 8:
                s4 += others * get(tiles, i, feature, lane + 4)
                s5 += others * get(tiles, i, feature, lane + 5)
                s6 += others * get(tiles, i, feature, lane + 6)
                s7 += others * get(tiles, i, feature, lane + 7)
    return s0, s1, s2, s3, s4, s5, s6, s7


@kernel
def fill_grams(
    tiles: Tiles,
    starts: np.ndarray,
    features: np.ndarray,
    first: int,
    slider: Slider,
    grams: np.ndarray,
) -> None:
    """Fill neighborhoods x samples x samples, from the neighborhood `first` on."""
    for k in range(len(grams)):
        slide(tiles, starts, features, first + k, slider)
        _mirror(slider.gram, grams[k])


@inner
def _mirror(lower: np.ndarray, whole: np.ndarray) -> None:
    """Fill a symmetric matrix from its lower triangle, in squares that stay in the cache."""
    n = len(whole)
    for top in range(0, n, _SQUARE):
        for left in range(0, top + 1, _SQUARE):
            for i in range(top, min(top + _SQUARE, n)):
                for j in range(left, min(left + _SQUARE, i + 1)):
                    put(whole, i, j, get(lower, i, j))
                    put(whole, j, i, get(lower, i, j))
