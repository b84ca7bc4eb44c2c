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
from nipype_decoding.core.kernels.lanes import WIDTH, aligned_zeros, get, like, put, width_of

_FRAMES_AT_ONCE = 128  # Two strips of this height stay in the innermost cache.


@inner
def longest_list(starts: np.ndarray) -> int:
    """The size of the largest neighborhood."""
    longest = 0
    for at in range(len(starts) - 1):
        longest = max(longest, starts[at + 1] - starts[at])
    return longest


@kernel
def shared_products(series: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """``series @ series.T``, valid for the pairs of features that share a neighborhood.

    That is about a fifth of all pairs. They are found in tiles of one `PANEL` by one strip.
    """
    n_features, n_frames = series.shape
    width = width_of(series)
    n_strips = -(-n_features // width)
    strips = aligned_zeros(n_strips, n_frames).view(series.dtype)
    for feature in range(n_features):
        for frame in range(n_frames):
            set_entry(strips, frame, feature, series[feature, frame])
    is_needed = _needed_tiles(starts, members, n_strips, width)

    products = np.empty((n_strips * width, n_strips * width), series.dtype)
    square = np.zeros((width, width), series.dtype)
    for strip in range(n_strips):
        for other in range(strip + 1):
            panels = is_needed[strip, other * width // PANEL : (other + 1) * width // PANEL]
            if not panels.any():
                continue
            _fill_square(strips, other, strip, panels, square)
            for i in range(width):
                for j in range(width):
                    products[other * width + i, strip * width + j] = square[i, j]
                    if other < strip:
                        products[strip * width + i, other * width + j] = square[j, i]
    return products


@kernel
def _needed_tiles(starts: np.ndarray, members: np.ndarray, n_strips: int, width: int) -> np.ndarray:
    """Strips x panels: whether some neighborhood has a feature in both."""
    is_needed = np.zeros((n_strips, n_strips * width // PANEL), np.bool_)
    in_panel = np.empty(is_needed.shape[1], np.bool_)
    for at in range(len(starts) - 1):
        features = members[starts[at] : starts[at + 1]]
        in_panel[:] = False
        for feature in features:
            in_panel[feature // PANEL] = True
        previous = -1
        for feature in features:
            strip = np.int64(feature) // width
            if strip != previous:
                for panel in range(len(in_panel)):
                    is_needed[strip, panel] |= in_panel[panel]
            previous = strip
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
