"""Is the effect above chance in the group?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.cohort import Cohort, line_up
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.threads import threaded_map

MAX_PERMUTATIONS = 1_000_000
_ROUNDING = 1e-6  # Maps are stored in single precision; less than this from chance is chance.


def group_test(
    results: Sequence[Patterns],
    *,
    chance: float | None = None,
    method: str = "max-t",
    n_permutations: int = 5000,
    seed: int = 0,
    num_threads: int | None = None,
) -> Patterns:
    """One-sided sign-flip test, corrected over all maps and locations (Nichols and Holmes 2002).

    Parameters
    ----------
    results
        One `Patterns` per participant. A voxel is tested where everyone who has that map has a
        value; a region, where at least half do.
    chance
        The value that means no effect. By default, the results' ``chance`` column.
    n_permutations
        Where there are no more sign patterns than this, all are used and the test is exact.

    Returns
    -------
    Patterns
        Each map three times: ``statistic`` is ``t``, ``p`` (family-wise) and ``mean``.
    """
    if method != "max-t":
        raise InputError(f"method must be 'max-t', not {method!r}.")
    cohort = line_up(results, chance)
    counts, tested = _coverage(cohort)
    effects = np.nan_to_num(cohort.effects[:, tested])
    effects[np.abs(effects) < _ROUNDING * np.abs(cohort.maps["chance"]).max()] = 0
    flips = sign_flips(len(results), n_permutations, seed)
    t, p = _max_t(effects, counts[tested], flips, num_threads)
    maps = np.full((3, *tested.shape), np.nan)
    maps[:, tested] = t, p, np.nanmean(cohort.values[:, tested], axis=0)
    labels = cohort.maps.assign(
        n_participants=counts.max(axis=1), n_permutations=len(flips), smallest_p=1 / len(flips)
    )
    samples = pd.concat([labels.assign(statistic=name) for name in ("t", "p", "mean")])
    return Patterns(maps.reshape(len(samples), -1), samples, cohort.space)


def _coverage(cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """How many participants have each value, and where that is enough."""
    known = np.isfinite(cohort.values)
    share = 1.0 if isinstance(cohort.space, Volume) else 0.5
    counts = known.sum(axis=0)
    tested = counts >= np.maximum(2, share * known.any(axis=2).sum(axis=0))[:, None]
    if not tested.any():
        raise InputError("No location has a value in enough participants. Are they in one space?")
    return counts, tested


def sign_flips(n_participants: int, n_permutations: int, seed: int) -> np.ndarray:
    """Flips x participants of +1 and -1, the first being no flip. All there are, where few."""
    if not 1 <= n_permutations <= MAX_PERMUTATIONS:
        raise InputError(f"n_permutations must be from 1 to {MAX_PERMUTATIONS:,}.")
    if 2**n_participants <= n_permutations:
        flipped = np.arange(2**n_participants)[:, None] >> np.arange(n_participants) & 1
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(n_permutations, n_participants))
        flipped[0] = 0
    return 1.0 - 2.0 * flipped


def _max_t(
    effects: np.ndarray, counts: np.ndarray, flips: np.ndarray, num_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Flips leave the sum of squares alone, so t rises with the sum of the scaled effects."""
    norms = np.sqrt(counts * (effects**2).sum(axis=0))
    scaled = effects / np.where(norms > 0, norms, 1)
    step = max(64, 2**19 // len(flips))
    jobs = [
        columns[first : first + step]
        for count in np.unique(counts)
        for columns in [np.flatnonzero(counts == count)]
        for first in range(0, len(columns), step)
    ]

    def largest(columns: np.ndarray) -> np.ndarray:
        return _t_value((scaled[:, columns].T @ flips.T).max(axis=0), counts[columns[0]])

    null = np.full(len(flips), -np.inf)
    for maxima in threaded_map(largest, jobs, num_threads):
        np.maximum(null, maxima, out=null)
    sums = scaled.sum(axis=0)
    # Accuracies are discrete, so ties are common, and they must count against the effect.
    below = np.searchsorted(np.sort(null), _t_value(sums - _ROUNDING, counts))
    return _t_value(sums, counts), 1 - below / len(flips)


def _t_value(scaled_sum: np.ndarray, count: np.ndarray) -> np.ndarray:
    spread = 1 - scaled_sum**2
    with np.errstate(divide="ignore"):
        return scaled_sum * np.sqrt((count - 1) / np.where(spread > 1e-14, spread, 0))
