"""Group tests against each participant's own permutation maps.

The maps pass through scratch files, so that only one bin or set is in memory at a time.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.cohort import Cohort, align, line_up
from nipype_decoding.core.group.linear import check_count
from nipype_decoding.core.group.prevalence import Pool, prevalence_test
from nipype_decoding.core.group.resampling import tail, tested_neighbors
from nipype_decoding.core.kernels.clusters import cluster_sums
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.tables import numbers
from nipype_decoding.core.threads import threaded_map


def two_step_test(
    results: Iterable[Patterns],
    method: str,
    chance: float | None,
    sign: int,
    n_permutations: int,
    threshold_p: float,
    seed: int,
    num_threads: int | None,
) -> tuple[Cohort, dict[str, np.ndarray], int]:
    """The true maps, the test's statistics, and the number of second-level permutations."""
    check_count(n_permutations)
    with TemporaryDirectory() as folder:
        stored = [_store(result, Path(folder, str(i))) for i, result in enumerate(results)]
        cohort = line_up([true for true, _ in stored], chance)
        draws = _draws([count for _, count in stored], n_permutations, seed)
        pools = _pools(cohort, stored, Path(folder), draws, sign)
        if method == "stelzer":
            return cohort, _stelzer(pools, cohort, threshold_p, num_threads), len(draws)
        statistics = prevalence_test(pools, cohort, sign, method == "allefeld", seed, num_threads)
        return cohort, statistics, len(draws)


def _store(result: Patterns, stem: Path) -> tuple[Patterns, int]:
    """Write one file per map. Return the true maps, and how many permutations each has."""
    if list(result.samples) == ["volume"]:  # Maps from elsewhere, the true labels first.
        result = Patterns(
            result.values, result.samples.rename(columns={"volume": "permutation"}), result.space
        )
    if "permutation" not in result.samples:
        raise InputError(
            "This test needs each participant's permutation maps, numbered under 'permutation' "
            "with 0 for the true labels. Make them with --n-label-permutations or n_null_maps."
        )
    order = numbers(result.samples, "permutation").to_numpy()
    labels = result.samples.drop(columns="permutation")
    groups = [rows[np.argsort(order[rows])] for rows in group_rows(labels, list(labels))]
    if len(set(map(len, groups))) > 1 or len(groups[0]) < 2:
        raise InputError("Each of a participant's maps needs the same permutations, two or more.")

    # One file per map, so that one map's permutations can be read alone.
    for i, rows in enumerate(groups):
        np.save(f"{stem}_{i}.npy", result.values[rows].astype(np.float32))
    firsts = [rows[0] for rows in groups]
    true = Patterns(result.values[firsts].astype(np.float32), labels.iloc[firsts], result.space)
    return true, len(groups[0])


def _draws(counts: list[int], n_permutations: int, seed: int) -> np.ndarray:
    # A draw takes one permutation from each participant. All there are, where few.
    if prod(counts) <= n_permutations:
        return np.array(list(product(*map(range, counts))))
    draws = np.random.default_rng(seed).integers(counts, size=(n_permutations, len(counts)))
    draws[0] = 0
    return draws


def _pools(
    cohort: Cohort, stored: list[tuple[Patterns, int]], folder: Path, draws: np.ndarray, sign: int
) -> Iterator[Pool | None]:
    trues, counts = zip(*stored, strict=True)
    _, _, rows, columns = align(trues)
    for row, chance in enumerate(cohort.maps["chance"]):
        present = [i for i, positions in enumerate(rows) if row in positions]
        tested = np.isfinite(cohort.values[present, row]).all(axis=0)
        if len(present) < max(2, len(trues) / 2) or not tested.any():
            yield None
            continue
        # All participants' permutations go into one matrix, and the draws then number its rows.
        starts = np.cumsum([0, *(counts[i] for i in present)])
        require_memory(
            4e-9 * starts[-1] * tested.sum(),
            f"A test of {starts[-1]:,} maps",
            "Keep fewer permutations.",
        )
        effects = np.empty((starts[-1], tested.sum()), np.float32)
        for i, part in zip(present, np.split(effects, starts[1:-1]), strict=True):
            positions = np.zeros(len(tested), int)
            positions[columns[i]] = np.arange(len(columns[i]))
            values = np.load(folder / f"{i}_{list(rows[i]).index(row)}.npy")
            part[:] = np.nan_to_num(
                sign * (values.take(positions[tested], axis=1) - np.float32(chance))
            )
        yield Pool(effects, draws[:, present] + starts[:-1], tested)
        # Free this map's matrix before the next one is made.
        del effects, part


def _stelzer(
    pools: Iterator[Pool | None], cohort: Cohort, threshold_p: float, num_threads: int | None
) -> dict[str, np.ndarray]:
    """Stelzer, Chen and Turner (2013), NeuroImage 65:69-82, with the largest cluster as the null.

    They pool the sizes of all clusters and control the false discovery rate among clusters. The
    largest one controls the family-wise error instead.

    Regions have no neighbors, so there the largest mean takes the place of the largest cluster.
    """
    observed = np.full(cohort.values.shape[1:], np.nan)
    nulls = []
    for row, pool in enumerate(pools):
        if not pool:
            continue
        if isinstance(cohort.space, Grid):
            neighbors = tested_neighbors(cohort.space, pool.tested[None])
            observed[row, pool.tested], null = _cluster_sizes(
                pool, neighbors, threshold_p, num_threads
            )
        else:
            means = _means(pool, slice(None))
            observed[row, pool.tested] = means[0]
            null = means.max(axis=1)
        nulls.append(null)
    p = np.where(np.isnan(observed), np.nan, tail(np.max(nulls, axis=0), observed - 1e-6))
    return {"score": observed, "p": p}


def _means(pool: Pool, part: slice) -> np.ndarray:
    effects = np.ascontiguousarray(pool.effects[:, part])
    total = effects[pool.draws[:, 0]]
    for rows in pool.draws.T[1:]:
        total += effects[rows]
    return total / pool.draws.shape[1]


def _cluster_sizes(
    pool: Pool, neighbors: np.ndarray, threshold_p: float, num_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The size of each voxel's cluster, and of each draw's largest."""
    n_draws = len(pool.draws)
    # Each voxel has its own threshold: this rank among its draws.
    rank = n_draws - 1 - max(1, int(threshold_p * n_draws))

    def above_threshold(part: slice) -> np.ndarray:
        means = np.ascontiguousarray(_means(pool, part).T)
        thresholds = np.partition(means, rank, axis=1)[:, rank, None]
        return np.argwhere(means > thresholds + 1e-6) + np.array([part.start, 0])

    found = np.vstack(list(threaded_map(above_threshold, pool.chunks(), num_threads)))
    observed = np.zeros(len(neighbors))
    null = np.zeros(n_draws)
    for draw, rows in pd.Series(found[:, 1]).groupby(found[:, 1]).indices.items():
        sizes = cluster_sums(found[rows, 0], np.ones(len(rows)), neighbors)
        null[draw] = sizes.max()
        if draw == 0:
            observed[found[rows, 0]] = sizes
    return observed, null
