"""Where the time goes in the workloads that miss their goal, beside this machine's limits."""

import cProfile
import pstats
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from searchlight import SPHERES, Around
from workloads import ONE_THREAD, print_header, print_row, seconds, smooth_patterns, whole_brain

from nipype_decoding import Estimator, LeaveOut, Patterns, decode, permutation_test
from nipype_decoding.core.kernels.lanes import get, put

_PARTNERS = 1797
"""The voxels that share some sphere with a given one."""


@numba.njit(fastmath={"contract"})
def _multiply_and_add(lanes: np.ndarray, count: int) -> None:
    """Six independent chains of eight lanes, which fill the registers of AVX2."""
    x = get(lanes, 0)
    a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6
    for _ in range(count):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    put(lanes, 0, a + b + c + d + e + f)


class Profiled(NamedTuple):
    """A workload on some of its locations, and the arithmetic that no exact method avoids."""

    name: str
    work: Callable[[], object]
    n_locations: int
    multiply_adds: float
    """Per location, in double precision. One in single precision counts half."""


def _products(n_rows: int) -> float:
    """Updating a Gram matrix for the 49 voxels that enter a sphere, and the 49 that leave."""
    return 98 * n_rows**2 / 2


def _factorization(n_rows: int) -> float:
    return n_rows**3 / 6


def _decoding(name: str, patterns, centers, multiply_adds: float, **options) -> Profiled:
    def work(chosen=centers) -> None:
        decode(patterns, "label", over=Around(SPHERES, chosen), **options, **ONE_THREAD)

    work(centers[:16])  # Loads the compiled code.
    return Profiled(name, work, len(centers), multiply_adds)


def _workloads() -> Iterator[Profiled]:
    voxels = whole_brain().voxels
    everywhere = np.arange(len(voxels))
    octant = np.flatnonzero((voxels < np.median(voxels, axis=0)).all(axis=1))
    betas = smooth_patterns(3, 6)
    trials = smooth_patterns(2, 6, 36)

    fits = 4 * _factorization(72)
    yield _decoding("C", smooth_patterns(2, 4, 12), octant, _products(96) + fits)

    noisy = betas.replace(noise=smooth_patterns(1, 1000, seed=1).values)
    # Each voxel's products with half of its partners, over all frames.
    whitening = (_PARTNERS / 2 * 1000 + _factorization(257) + 18 * 257**2 / 2) / 2
    yield _decoding("L", noisy, everywhere, whitening, measures=["accuracy", "distinctness"])

    fits = 6 * (_PARTNERS / 2 * 360 + _factorization(257))
    yield _decoding("M, LDA", trials, octant, fits, estimator="lda")

    permuted = smooth_patterns(2, 5, 14)
    options = {"over": Around(SPHERES, octant[:400]), "estimator": "lda"} | ONE_THREAD
    permute = partial(permutation_test, permuted, "label", n_permutations=200, **options)
    permute(n_permutations=20)
    # Each fold is made tridiagonal once, and each labeling is turned into that basis.
    yield Profiled("N, LDA", permute, 400, 5 * (4 * _factorization(112) + 200 * 112**2))

    small_fits = _products(18) + 18 * _factorization(10)
    yield _decoding("O", betas, everywhere, small_fits, estimator=Estimator(penalty=0.001))
    # Standardizing gives each fold products of its own.
    fits = 18 * (257 * 10**2 / 2 + _factorization(10))
    yield _decoding("P, logistic", betas, octant, fits, estimator="logistic")

    fits = 28 * 8 * _factorization(112)
    yield _decoding("S", smooth_patterns(8, 8, 8), octant[:400], _products(512) + fits)

    data = np.random.default_rng(0).standard_normal((300 * 200, 64))
    table = {"label": np.arange(300) % 2, "run": np.arange(300) // 60}
    samples = pd.DataFrame(table).merge(pd.DataFrame({"bin": range(200)}), how="cross")
    splits = LeaveOut(train="bin", test="bin")
    options = {"splits": splits, "estimator": "lda"} | ONE_THREAD
    generalize = partial(decode, Patterns(data, samples), "label", **options)
    generalize()
    # Per training time: each fold's covariance, and the scores of every trial at every time.
    yield Profiled("Q", generalize, 200, 5 * 240 * 64**2 / 2 + 300 * 200 * 64)


def _print_profile(workload: Profiled, rate: float) -> None:
    profile = cProfile.Profile()
    profile.runcall(workload.work)
    stats = pstats.Stats(profile)
    # Time in a kernel counts for the Python function that called it.
    times = sorted(((entry[2], key[2]) for key, entry in stats.stats.items()), reverse=True)
    parts = ", ".join(f"`{name}` {time / stats.total_tt:.0%}" for time, name in times[:4])
    taken = 1e6 * stats.total_tt / workload.n_locations
    print_row(workload.name, taken, 1e6 * workload.multiply_adds / rate, parts)


def main() -> None:
    print_header("This machine", "")
    rate = 8 * 6e8 / seconds(lambda: _multiply_and_add(np.full((1, 8), 0.5), 10**8))
    print_row("Multiply-adds per nanosecond", rate / 1e9)
    print_header("Profile", "Microseconds per location", "At the peak rate", "Largest parts")
    for workload in _workloads():
        _print_profile(workload, rate)
