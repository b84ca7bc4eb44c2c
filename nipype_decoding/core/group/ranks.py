"""The signed-rank test, the false discovery rate, and their bootstrap over participants."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.group.peaks import values_at
from nipype_decoding.core.kernels.resampling import histograms, signed_ranks
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns, set_columns
from nipype_decoding.core.spaces import Features, Grid
from nipype_decoding.core.threads import threaded_map

_EXACT_UP_TO = np.array([50, 13])  # Participants, without and with ties: SciPy's limits.
_DRAWS_AT_ONCE = 100
_MOST_T_DRAWS = 2000


def signed_rank(effects: np.ndarray) -> np.ndarray:
    """One-sided p-values of participants x tests, as from SciPy's ``wilcoxon``. NaN is absent."""
    sums, means, variances, exact = signed_ranks(np.ascontiguousarray(effects.T), _EXACT_UP_TO).T
    normal = ndtr((means - sums) / np.sqrt(np.where(variances > 0, variances, 1)))
    # Exact where that was affordable. Without any nonzero effect there is no evidence.
    return np.where(variances > 0, np.where(np.isnan(exact), normal, exact), 1)


def adjust_fdr(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(-p)
    adjusted = np.empty(len(p))
    # From the largest p down, so that no adjusted value exceeds that of a larger p.
    adjusted[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return adjusted


def region_shares(
    results: Sequence[Patterns],
    p: Patterns,
    regions: Neighborhoods,
    *,
    alternative: str = "greater",
    method: str = "signed-rank",
    n_bootstraps: int = 10_000,
    seed: int = 0,
    num_threads: int | None = None,
) -> pd.DataFrame:
    """Each region's share of significant voxels in `p`, and its bootstrap percentiles.

    Parameters
    ----------
    results, p
        The participants' maps, and the corrected p-values of their group test.
    regions
        Where to count.
    alternative, method
        Those of that test. For ``signed-rank``, each draw of participants repeats the test and its
        FDR, as published. For any other, a draw counts the voxels whose t reaches that of the
        weakest significant voxel.
    n_bootstraps, seed, num_threads
        Of the draws. Repeated participants make them liberal, so they show spread and test nothing.

    Returns
    -------
    pandas.DataFrame
    """
    cohort = line_up(results)
    n = len(results)

    # A draw says how often each participant is taken.
    draws = np.random.default_rng(seed).multinomial(n, [1 / n] * n, n_bootstraps)
    assert isinstance(cohort.space, Grid)
    tables = []
    p_values = values_at(p, cohort.space.sites)
    sign = -1 if alternative == "less" else 1
    for row, effects in enumerate(sign * cohort.effects.swapaxes(0, 1)):
        known = np.isfinite(effects).any(axis=1)
        usable = np.isfinite(effects[known]).all(axis=0) & np.isfinite(p_values[row])
        if not usable.any():
            continue
        layout = regions.locate(cohort.space, usable)
        assert isinstance(layout.space, Features)
        members = layout.space.members
        # Regions may overlap, so voxels are counted by the set of regions that they lie in.
        is_member = np.zeros((np.count_nonzero(usable), len(members)), bool)
        for region, voxels in enumerate(members):
            is_member[voxels, region] = True
        combinations, numbers = np.unique(is_member, axis=0, return_inverse=True)
        sizes = np.array([len(voxels) or np.nan for voxels in members])
        values = effects[known][:, usable]
        weights = draws[:, known]
        is_significant = p_values[row, usable] <= ALPHA
        if method == "signed-rank":
            counts = _bootstrap(
                values, weights, numbers.astype(np.uint32), len(combinations), num_threads
            )
            counts = counts @ combinations
        else:
            counts = _above_weakest(values, weights[:_MOST_T_DRAWS], is_significant, is_member)
        found = is_significant @ is_member.astype(float)
        table = {"region": layout.space.names, **cohort.maps.loc[row, set_columns(cohort.maps)]}
        table |= {"voxels": np.nan_to_num(sizes).astype(int), "share": found / sizes}
        table |= {f"share_{q}": np.percentile(counts, q, axis=0) / sizes for q in (5, 50, 95)}
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def _above_weakest(
    effects: np.ndarray, draws: np.ndarray, is_significant: np.ndarray, is_member: np.ndarray
) -> np.ndarray:
    """Draws x regions of the voxels that are as strong as the weakest significant one."""

    def strengths(weights: np.ndarray) -> np.ndarray:  # They rise with t.
        return weights @ effects / np.sqrt(weights @ effects**2).clip(1e-30)

    least = strengths(np.ones(len(effects)))[is_significant].min(initial=np.inf)
    parts = np.array_split(draws, -(-len(draws) // _DRAWS_AT_ONCE))
    members = is_member.astype(np.float32)
    return np.vstack([(strengths(part) >= least).astype(np.float32) @ members for part in parts])


def _bootstrap(
    effects: np.ndarray,
    draws: np.ndarray,
    regions: np.ndarray,
    n_regions: int,
    num_threads: int | None,
) -> np.ndarray:
    """Draws x regions of significant voxels.

    The sum of positive ranks counts the pairs of participants with a positive sum, so it is one
    matrix product. It takes few values, so the FDR needs a histogram and no sort.
    """
    first, second = np.triu_indices(len(effects))
    # Twice each pair's contribution, so that a tie is a whole number too.
    positive = np.array(
        [1 + np.sign(effects[i] + effects[j]) for i, j in zip(first, second, strict=True)],
        np.float32,
    )
    # Every value that twice the sum can take.
    doubled = np.arange(draws.sum(axis=1).max() * (draws.sum(axis=1).max() + 1) + 1)

    def count(start: int) -> np.ndarray:
        counts = draws[start : start + _DRAWS_AT_ONCE]
        # How often each pair occurs in a draw. A participant also pairs with their own copies.
        pairs = np.where(
            first == second,
            counts[:, first] * (counts[:, first] + 1) // 2,
            counts[:, first] * counts[:, second],
        )
        found = histograms(pairs.astype(np.float32) @ positive, regions, n_regions, len(doubled))
        n = counts.sum(axis=1, keepdims=True)
        # Copies of a participant are tied, which lowers the variance.
        variance = (
            n * (n + 1) * (2 * n + 1) / 24 - (counts**3 - counts).sum(axis=1, keepdims=True) / 48
        )
        p = ndtr((n * (n + 1) / 4 - doubled / 2) / np.sqrt(np.maximum(variance, 1e-9)))
        # Benjamini and Hochberg's rule: once a sum passes, every larger one does.
        at_least = found.sum(axis=1)[:, ::-1].cumsum(axis=1)[:, ::-1]
        passes = np.logical_or.accumulate(p <= ALPHA * at_least / len(regions), axis=1)
        return (found * passes[:, None]).sum(axis=2)

    return np.vstack(list(threaded_map(count, range(0, len(draws), _DRAWS_AT_ONCE), num_threads)))
