"""The covariances of many overlapping neighborhoods, from one matrix of products.

Neighboring spheres share most of their voxels, so each pair's product is computed once for a whole
block. Each neighborhood then gathers its own rows and columns from that matrix.
"""

import numpy as np

from nipype_decoding.core.kernels.cholesky import (
    PANEL,
    column_products,
    entry,
    factorize,
    gather,
    new_strips,
    set_entry,
    substitute_back,
)
from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import (
    WIDTH,
    aligned_zeros,
    get,
    large_zeros,
    like,
    put,
    width_of,
)

_FRAMES_AT_ONCE = 128  # Two strips of this height stay in the innermost cache.


@inner
def longest_list(starts: np.ndarray) -> int:
    """The size of the largest neighborhood."""
    longest = 0
    for at in range(len(starts) - 1):
        longest = max(longest, starts[at + 1] - starts[at])
    return longest


def shared_products(series: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """``series @ series.T``, valid where `gather` reads it for these neighborhoods.

    That is about a sixth of all pairs. They are found in tiles of one `PANEL` by one strip.
    """
    width = WIDTH * 8 // series.itemsize
    n_strips = -(-len(series) // width)
    strips = large_zeros(n_strips, series.shape[1]).view(series.dtype)
    products = np.empty((n_strips * width, n_strips * width), series.dtype)
    _fill_products(series, _needed_tiles(starts, members, n_strips, width), strips, products)
    return products


@kernel
def _fill_products(
    series: np.ndarray, is_needed: np.ndarray, strips: np.ndarray, products: np.ndarray
) -> None:
    width = width_of(strips)
    for feature in range(len(series)):
        for frame in range(series.shape[1]):
            set_entry(strips, frame, feature, series[feature, frame])
    square = np.zeros((width, width), series.dtype)
    for down in range(len(strips)):
        for across in range(len(strips)):
            panels = is_needed[down * width // PANEL : (down + 1) * width // PANEL, across]
            if not panels.any():
                continue
            _fill_square(strips, down, across, panels, square)
            for i in range(width):
                for j in range(width):
                    put(products, down * width + i, across * width + j, get(square, i, j))


@kernel
def _needed_tiles(starts: np.ndarray, members: np.ndarray, n_strips: int, width: int) -> np.ndarray:
    """Panels x strips: whether some list has a feature of the panel before one of the strip."""
    is_needed = np.zeros((n_strips * width // PANEL, n_strips), np.bool_)
    comes_later = np.empty(n_strips, np.bool_)
    for at in range(len(starts) - 1):
        comes_later[:] = False
        for position in range(starts[at + 1] - 1, starts[at] - 1, -1):
            feature = np.int64(members[position])
            comes_later[feature // width] = True
            # The features of one panel mostly stand together, and the first speaks for all.
            if position == starts[at] or members[position - 1] // PANEL != feature // PANEL:
                needs = is_needed[feature // PANEL]
                for strip in range(n_strips):
                    needs[strip] |= comes_later[strip]
    return is_needed


@inner
def _fill_square(
    strips: np.ndarray, first: int, second: int, panels: np.ndarray, square: np.ndarray
) -> None:
    """The products of two strips' columns, in the rows that belong to the marked `panels`."""
    width = width_of(strips)
    n_frames = strips.shape[1]
    for row in range(width):
        put(square, row, 0.0)
    for frame in range(0, n_frames, _FRAMES_AT_ONCE):
        end = min(frame + _FRAMES_AT_ONCE, n_frames)
        for row in range(0, width, PANEL):
            if panels[row // PANEL]:
                sums = column_products(strips, frame, end, first * width + row, second)
                for k in range(PANEL):
                    put(square, row + k, get(square, row + k) + sums[k])


@inner
def sum_of_squares(strips: np.ndarray, size: int) -> float:
    """Of all entries of a symmetric matrix, as `gather` leaves it."""
    width = width_of(strips)
    total = 0.0
    for strip in range(-(-size // width)):
        squares = like(get(strips, 0, 0), 0.0)
        for row in range(min(size, (strip + 1) * width)):
            squares += get(strips, strip, row) * get(strips, strip, row)
        put(strips, 0, size, squares)  # A spare row, from which single lanes can be read.
        for lane in range(width):
            total += 2 * get(strips, 0, size, lane)
    put(strips, 0, size, 0.0)
    for i in range(size):
        total -= entry(strips, i, i) ** 2
    return total


@kernel
def squared_norms(products: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The sum of the squared entries of each neighborhood's matrix."""
    norms = np.empty(len(starts) - 1)
    for at in range(len(norms)):
        features = members[starts[at] : starts[at + 1]]
        total = 0.0
        for i, feature in enumerate(features):
            row = products[feature]
            total += row[feature] ** 2
            later = features[i + 1 :]
            for j in range(len(later)):
                total += 2 * row[later[j]] ** 2
        norms[at] = total
    return norms


@kernel
def solve_each(
    products: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    ridges: np.ndarray,
    sides: np.ndarray,
) -> np.ndarray:
    """Each neighborhood's part of `sides`, times the inverse of its matrix with its ridge.

    `sides` has a column per feature, and the result a column per entry of `members`.
    """
    largest = longest_list(starts)
    strips = new_strips(largest, largest + len(sides))
    solution = aligned_zeros(1, len(strips))[0]
    solutions = np.empty((len(sides), len(members)))
    for at in range(len(starts) - 1):
        features = members[starts[at] : starts[at + 1]]
        n = len(features)
        gather(products, features, n + len(sides), strips)
        for side in range(len(sides)):
            for i in range(n):
                set_entry(strips, i, n + side, sides[side, features[i]])
        factorize(strips, n, n + len(sides), ridges[at])
        for side in range(len(sides)):
            substitute_back(strips, n, n + side, solution)
            for i in range(n):
                solutions[side, starts[at] + i] = solution[i // WIDTH, i % WIDTH]
    return solutions


@kernel
def weighted_sums(
    series: np.ndarray, starts: np.ndarray, members: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Neighborhoods x rows of `weights` x frames: the weighted sum of their features' series."""
    sums = np.zeros((len(starts) - 1, len(weights), series.shape[1]))
    for at in range(len(sums)):
        for position in range(starts[at], starts[at + 1]):
            source = series[members[position]]
            for output in range(len(weights)):
                total = sums[at, output]
                weight = weights[output, position]
                for frame in range(len(source)):
                    total[frame] += weight * source[frame]
    return sums
