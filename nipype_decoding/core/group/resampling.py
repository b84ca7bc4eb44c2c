"""Corrected p-values, from the largest statistic of each permutation."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nipype_decoding.core.group.cohort import Cohort
from nipype_decoding.core.group.linear import Contrast, t_value
from nipype_decoding.core.kernels.clusters import cluster_sums, enhance
from nipype_decoding.core.patterns import set_columns
from nipype_decoding.core.samples import TIME_COLUMNS
from nipype_decoding.core.spaces import Space
from nipype_decoding.core.threads import threaded_map

_TIE = 1e-6  # Accuracies are discrete, so ties are common, and they must count against the effect.
_VALUES_AT_ONCE = 2**19

Scorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the tests' heights to the tests that score at all, and their scores."""


def tail(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of the null distribution at or above each observed value."""
    return (len(null) - np.searchsorted(np.sort(null), observed)) / len(null)


def max_t(contrast: Contrast, two_sided: bool, num_threads: int | None) -> np.ndarray:
    """Corrected p-values of each test (Nichols and Holmes 2002)."""
    observed = contrast.correlations()[0]
    if two_sided:
        observed = np.abs(observed)
    null = largest_t(contrast, two_sided, num_threads)
    return tail(null, t_value(observed - _TIE, contrast.degrees))


def largest_t(contrast: Contrast, two_sided: bool, num_threads: int | None) -> np.ndarray:
    """The largest t of each draw."""
    step = max(64, _VALUES_AT_ONCE // (contrast.n_draws * len(contrast.weights)))
    # Among tests with the same degrees of freedom, the largest correlation has the largest t.
    jobs = []
    for degrees in np.unique(contrast.degrees):
        alike = np.flatnonzero(contrast.degrees == degrees)
        jobs += np.split(alike, range(step, len(alike), step))

    def largest(tests: np.ndarray) -> np.ndarray:
        correlations = contrast.correlations(slice(None), tests)
        if two_sided:
            np.abs(correlations, out=correlations)
        return t_value(correlations.max(axis=1), contrast.degrees[tests[0]])

    null = np.full(contrast.n_draws, -np.inf)
    for maxima in threaded_map(largest, jobs, num_threads):
        np.maximum(null, maxima, out=null)
    return null


def tested_neighbors(
    space: Space, tested: np.ndarray, labels: pd.DataFrame | None = None
) -> np.ndarray:
    """Each test's neighbors; an absent one gets the number of tests.

    `tested` is maps x locations. With the maps' `labels`, a location also touches itself in the
    time bins before and after.
    """
    # One spare row and column, which the index -1 of an absent neighbor picks.
    numbers = np.full(
        (tested.shape[0] + 1, tested.shape[1] + 1), np.count_nonzero(tested), np.int32
    )
    numbers[:-1, :-1][tested] = np.arange(np.count_nonzero(tested))
    maps, features = np.nonzero(tested)
    in_space = numbers[maps[:, None], space.neighbors()[features]]
    if labels is None:
        return in_space
    return np.hstack([in_space, numbers[_adjacent_maps(labels)[maps], features[:, None]]])


def _adjacent_maps(labels: pd.DataFrame) -> np.ndarray:
    """Maps x those one bin earlier or later on any axis of time, or -1."""
    axes = [name for name in TIME_COLUMNS if name.endswith("bin") and name in labels]
    keys = labels[[*set_columns(labels), *axes]].astype(dict.fromkeys(axes, float))
    if not axes or keys.duplicated().any():
        return np.empty((len(labels), 0), int)
    index = pd.MultiIndex.from_frame(keys)
    moved = [keys.assign(**{axis: keys[axis] + step}) for axis in axes for step in (-1, 1)]
    return np.transpose([index.get_indexer(pd.MultiIndex.from_frame(table)) for table in moved])


def choose_scorer(
    method: str, cohort: Cohort, tested: np.ndarray, thresholds: np.ndarray
) -> Scorer | None:
    """How `method` scores clusters, or None where each test stands alone.

    Cluster mass is the sum over a cluster of the excess over the cluster-forming `thresholds`.
    Threshold-free cluster enhancement has H = 2 and E = 0.5.
    """
    if method not in ("cluster-mass", "tfce"):
        return None
    neighbors = tested_neighbors(cohort.space, tested, cohort.maps)
    if not neighbors.size:
        return None

    def mass(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        above = np.flatnonzero(heights > thresholds)
        return above, cluster_sums(above, heights[above] - thresholds[above], neighbors)

    def enhancement(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positive = np.flatnonzero(heights > 0)
        # Clusters are grown from the highest test down.
        order = positive[np.argsort(-heights[positive])]
        return order, enhance(order, heights[order], neighbors)

    return mass if method == "cluster-mass" else enhancement


def score_map(heights: np.ndarray, scorer: Scorer, two_sided: bool) -> np.ndarray:
    """The score of every test."""
    scores = np.zeros(len(heights))
    for side in (1, -1) if two_sided else (1,):
        tests, found = scorer(side * heights)
        scores[tests] = found
    return scores


def largest_scores(
    contrast: Contrast, scorer: Scorer, two_sided: bool, num_threads: int | None
) -> np.ndarray:
    """The largest score of each draw."""
    sides = (1, -1) if two_sided else (1,)
    step = max(1, 2 * _VALUES_AT_ONCE // (len(contrast.degrees) * len(contrast.weights)))

    def largest(first: int) -> list[float]:
        maxima = []
        for correlations in contrast.correlations(slice(first, first + step)):
            heights = contrast.heights(correlations)
            maxima.append(max(scorer(side * heights)[1].max(initial=0) for side in sides))
        return maxima

    firsts = range(0, contrast.n_draws, step)
    return np.concatenate(list(threaded_map(largest, firsts, num_threads)))


def max_score(
    contrast: Contrast, scorer: Scorer, two_sided: bool, num_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each test's score, and its p-value against the largest score of each draw."""
    observed = score_map(contrast.heights(contrast.correlations()[0]), scorer, two_sided)
    null = largest_scores(contrast, scorer, two_sided, num_threads)
    return observed, tail(null, observed * (1 - _TIE))
