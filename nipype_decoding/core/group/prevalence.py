"""What share of people has the effect? (Allefeld, Goergen and Haynes 2016, NeuroImage 141:378)

The statistic is the smallest value that any participant has. The published correction covers only
the places where nobody has an effect. Where half of the people have one over a wide area, the other
half are lucky somewhere in it, and a majority is claimed. So the default also simulates that case.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.cohort import Cohort
from nipype_decoding.core.group.peaks import find_clusters
from nipype_decoding.core.group.resampling import tail
from nipype_decoding.core.kernels.resampling import in_lanes, largest_minimum
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.threads import threaded_map

_VOXELS_AT_ONCE = 512
_DRAWS_PER_SIZE = 400
_SHARES = np.linspace(0, 1, 101)


class Pool(NamedTuple):
    """One map's effects: all participants' permutations, as rows, x the locations tested."""

    effects: np.ndarray
    draws: np.ndarray
    """Second-level permutations x participants, of rows. The first is the true labeling."""
    tested: np.ndarray

    def chunks(self) -> list[slice]:
        """Parts of the locations that fit in the cache."""
        firsts = range(0, self.effects.shape[1], _VOXELS_AT_ONCE)
        return [slice(first, first + _VOXELS_AT_ONCE) for first in firsts]


def prevalence_test(
    pools: Iterator[Pool | None],
    cohort: Cohort,
    sign: int,
    as_published: bool,
    seed: int,
    num_threads: int | None,
) -> dict[str, np.ndarray]:
    """The ``minimum``, its corrected ``p``, ``pMajority``, and a bound on the ``prevalence``."""
    observed, uncorrected, n = np.full((3, *cohort.values.shape[1:]), np.nan)
    sizes = _subset_sizes(len(cohort.values))
    nulls = []
    partial_nulls = []
    for row, pool in enumerate(pools):
        if not pool:
            continue
        minimum = pool.effects[pool.draws[0]].min(axis=0)
        # Participants permute independently, so the chance that all reach the minimum is a product.
        by_participant = np.split(pool.effects, pool.draws[0, 1:])
        shares = [(maps >= minimum).mean(axis=0) for maps in by_participant]
        observed[row, pool.tested] = minimum
        uncorrected[row, pool.tested] = np.prod(shares, axis=0)
        n[row] = pool.draws.shape[1]
        subsets = [] if as_published else _subsets(pool, sizes, seed)
        null, *of_subsets = _largest_minima(pool, [pool.draws, *subsets], num_threads)
        nulls.append(null)
        partial_nulls.append(of_subsets)

    # The corrected test of the null hypothesis that nobody has the effect.
    p = np.where(np.isnan(observed), np.nan, tail(np.max(nulls, axis=0), observed))
    # The published bound: the largest prevalence that the minimum lets us reject.
    root = uncorrected ** (1 / n)
    with np.errstate(divide="ignore", invalid="ignore"):
        level = (ALPHA - p) / (1 - p)
        bound = np.where(uncorrected <= level, (level ** (1 / n) - root) / (1 - root), np.nan)
    majority = p + (1 - p) * (0.5 * root + 0.5) ** n
    found = np.isfinite(bound)
    if not as_published and found.any():
        chances = _chances(
            observed[found], np.max(partial_nulls, axis=0), sizes, int(n[found].min())
        )
        # Different people may have the effect in different places, so each place counts anew.
        chances = np.minimum(1, chances * _count_places(found, cohort))
        majority[found] = np.maximum(majority[found], chances[len(_SHARES) // 2])
        rejected = np.maximum((chances <= ALPHA).sum(axis=0) - 1, 0)
        bound[found] = np.minimum(bound[found], _SHARES[rejected])
    minimum = sign * observed + cohort.maps["chance"].to_numpy()[:, None]
    return {"minimum": minimum, "p": p, "pMajority": majority, "prevalence": bound}


def _subset_sizes(n_participants: int) -> np.ndarray:
    """Numbers of people without the effect. Skipping some keeps the time linear in all people."""
    # Each is about a fifth larger than the last.
    sizes = np.unique(np.round(1.2 ** np.arange(60))).astype(int)
    return sizes[sizes <= n_participants]


def _subsets(pool: Pool, sizes: np.ndarray, seed: int) -> list[np.ndarray]:
    """For each size, draws of so many people and of one permutation from each."""
    rng = np.random.default_rng(seed)
    draws = rng.permuted(pool.draws[rng.integers(len(pool.draws), size=_DRAWS_PER_SIZE)], axis=1)
    return [np.ascontiguousarray(draws[:, :size]) for size in sizes]


def _largest_minima(
    pool: Pool, all_draws: list[np.ndarray], num_threads: int | None
) -> list[np.ndarray]:
    def largest(part: slice) -> np.ndarray:
        lanes = in_lanes(pool.effects[:, part], -np.inf)
        return np.concatenate([largest_minimum(lanes, draws).max(axis=1) for draws in all_draws])

    maxima = np.max(list(threaded_map(largest, pool.chunks(), num_threads)), axis=0)
    return np.split(maxima, np.cumsum([len(draws) for draws in all_draws])[:-1])


def _chances(observed: np.ndarray, nulls: np.ndarray, sizes: np.ndarray, n: int) -> np.ndarray:
    """`_SHARES` x minima: how often each is reached anywhere, if that share has a huge effect."""
    tails = np.array([np.ones(len(observed)), *(tail(null, observed) for null in nulls)])
    # The number of people without the effect is binomial, and is rounded down to one of the sizes.
    below = bdtr(np.minimum(sizes - 1, n), n, 1 - _SHARES[:, None])
    return np.diff(below, prepend=0, append=1, axis=1) @ tails


def _count_places(found: np.ndarray, cohort: Cohort) -> int:
    if not isinstance(cohort.space, Grid):
        return int(found.any(axis=0).sum())
    return len(find_clusters(found * 1.0, found, cohort.space))
