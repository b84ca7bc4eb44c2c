"""Inner loops of the group tests that are no matrix products."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel
from nipype_decoding.core.kernels.lanes import (
    WIDTH,
    aligned_zeros,
    get,
    maximum,
    minimum,
    put,
    where,
)


@kernel
def signed_ranks(effects: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Per row of `effects`: the sum of positive ranks, its null mean and variance, and its exact
    upper tail. The tail is NaN where the row is longer than ``exact[has ties or zeros]``."""
    results = np.full((len(effects), 4), np.nan)
    ranks = np.empty(effects.shape[1], np.int64)  # Doubled, so that tied ranks are whole.
    chances = np.empty(exact.max() * (exact.max() + 1) + 1)
    untied = np.zeros((exact.max() + 1, len(chances)))
    for row, values in enumerate(effects):
        n = size = total = positive = squares = 0
        tied = False
        for value in values:
            size += np.isfinite(value)
            if abs(value) > 0:
                # Zeros and missing values get no rank.
                below = equal = 0
                for other in values:
                    below += (abs(other) < abs(value)) & (other != 0)
                    equal += abs(other) == abs(value)
                ranks[n] = rank = 2 * below + equal + 1
                n += 1
                total += rank
                squares += rank**2
                tied = tied or equal > 1
                positive += rank * (value > 0)
        results[row, 0] = positive / 2
        results[row, 1] = total / 4
        results[row, 2] = squares / 16
        if size > exact[int(tied or n < size)]:
            continue
        if tied or untied[n, 0] == 0:  # Without ties the distribution depends on n alone.
            tails = chances if tied else untied[n]
            # The distribution of the sum: each rank is in it or not, with equal chances.
            for j in range(total + 1):
                tails[j] = 0.5**n if j == 0 else 0.0
            for rank in ranks[:n]:
                for j in range(total, rank - 1, -1):
                    tails[j] += tails[j - rank]
            # Summed from the top, it gives the tails.
            for j in range(total - 1, -1, -1):
                tails[j] += tails[j + 1]
        results[row, 3] = chances[positive] if tied else untied[n, positive]
    return results


@kernel
def histograms(sums: np.ndarray, regions: np.ndarray, n_regions: int, n_values: int) -> np.ndarray:
    """Draws x regions x values: how many voxels of each region have each whole-number sum."""
    counts = np.zeros((len(sums), n_regions, n_values), np.int32)
    for draw in range(len(sums)):
        for voxel in range(len(regions)):
            counts[draw, regions[voxel], np.uint32(sums[draw, voxel])] += 1
    return counts


def in_lanes(values: np.ndarray, fill: float) -> np.ndarray:
    """Rows x voxels as groups of voxels x rows x `WIDTH`."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % WIDTH)), constant_values=fill)
    return np.ascontiguousarray(padded.reshape(len(values), -1, WIDTH).swapaxes(0, 1), float)


@kernel
def largest_minimum(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """For each draw of rows, the largest over voxels of the smallest over those rows."""
    largest = aligned_zeros(1, len(draws))[0]
    for draw in range(len(draws)):
        put(largest, draw, -np.inf)
    for group in range(len(values)):
        for draw in range(len(draws)):
            smallest = get(values, group, draws[draw, 0])
            for i in range(1, draws.shape[1]):
                smallest = minimum(smallest, get(values, group, draws[draw, i]))
            put(largest, draw, maximum(get(largest, draw), smallest))
    return largest


@kernel
def peaks_of_others(values: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Where the signed sum of the other participants is highest, and lowest, within each lane.

    Returns (height, group) x (2 x participants) x lanes, with the troughs' heights negated.
    """
    n = len(signs)
    found = aligned_zeros(2, 2 * n)
    for i in range(2 * n):
        put(found, 0, i, -np.inf)
    for group in range(len(values)):
        total = get(values, group, 0) * signs[0]
        for i in range(1, n):
            total += get(values, group, i) * signs[i]
        for i in range(n):
            others = total - get(values, group, i) * signs[i]
            for k in (i, n + i):
                higher = others > get(found, 0, k)
                put(found, 0, k, where(higher, others, get(found, 0, k)))
                put(found, 1, k, where(higher, group, get(found, 1, k)))
                # The second pass finds the lowest value as the highest negative one.
                others = 0.0 - others
    return found
