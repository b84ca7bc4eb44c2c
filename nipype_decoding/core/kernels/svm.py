"""Held-out decision values of the linear SVM (C = 1) for a block of neighborhoods."""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.active_set import solve_one
from nipype_decoding.core.kernels.compiler import kernel
from nipype_decoding.core.kernels.gram import fill_gram
from nipype_decoding.core.kernels.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    get,
    like,
    put,
    sqrt,
    where,
)
from nipype_decoding.core.kernels.pivoting import SPARE_ROWS, solve_lanes

_MAX_ROWS_IN_LANES = 160  # Past this, eight problems no longer fit in the cache.


class Problems(NamedTuple):
    """Every two-class fit that one Gram matrix serves, in flat arrays.

    A *mirrored* problem trains on the points ``+-(row - mirror) / 2``. By symmetry its intercept
    is zero and each pair shares one multiplier, so it is solved at half the size with twice the C.
    """

    starts: np.ndarray
    """Problem p owns the entries ``starts[p]:starts[p + 1]`` of the next three arrays."""
    rows: np.ndarray
    mirrors: np.ndarray
    """-1 throughout a problem that is not mirrored."""
    signs: np.ndarray
    outputs: np.ndarray
    """Per problem: its first test, one past its last, and its pair of classes."""
    test_rows: np.ndarray
    scale_free: bool
    """Scale the intercept by each test pattern's length, relative to the training patterns'.

    Predictions then depend on a pattern's direction alone. Noise has the same directions in every
    class, however few trials went into its beta, so it scores exactly at chance.
    """


@kernel
def fill_decisions(
    tiles: np.ndarray,
    n_rows: int,
    starts: np.ndarray,
    features: np.ndarray,
    problems: Problems,
    decisions: np.ndarray,
) -> None:
    """Fill `decisions`: groups of `WIDTH` neighborhoods x tests x pairs x `WIDTH`."""
    n_locations, padded = len(starts) - 1, len(tiles) * WIDTH
    largest = 0
    for p in range(len(problems.outputs)):
        largest = max(largest, problems.starts[p + 1] - problems.starts[p])
    in_lanes = n_rows <= _MAX_ROWS_IN_LANES
    n, m = (n_rows, largest) if in_lanes else (0, 0)
    grams, qs = aligned_zeros(n, n), aligned_zeros(m, m)
    factor, vectors = aligned_zeros(m + SPARE_ROWS, m), aligned_zeros(3, m)
    alphas, gradients, free = vectors[0], vectors[1], vectors[2]
    held_outs = aligned_zeros(1, len(problems.test_rows))[0]
    tiled_gram = aligned_zeros(padded, len(tiles))
    gram, q = tiled_gram.reshape(padded, padded), np.empty((largest, largest))
    alpha, held_out = np.empty(largest), np.empty(len(problems.test_rows))

    for group in range(len(decisions)):
        for lane in range(WIDTH if in_lanes else 0):
            location = group * WIDTH + lane
            if location < n_locations:  # Spare lanes repeat the last neighborhood.
                fill_gram(tiles, features[starts[location] : starts[location + 1]], tiled_gram)
            for i in range(n):
                for j in range(i + 1):
                    put(grams, i, j, lane, get(gram, i, j))
        unsolved = np.full(len(problems.outputs), 2**WIDTH - 1)
        for p in range(len(unsolved) if in_lanes else 0):
            rows, mirrors, signs, bound, intercept = _problem(problems, p)
            first, last, pair = problems.outputs[p]
            _fill_q(grams, rows, mirrors, signs, qs)
            bias, solved = solve_lanes(qs, signs, bound, intercept, alphas, gradients, free, factor)
            unsolved[p] -= solved
            tests = problems.test_rows[first:last]
            _decide(
                grams, rows, mirrors, signs, alphas, bias, tests, problems.scale_free, held_outs
            )
            for test in range(first, last):
                put(decisions, group, test, pair, get(held_outs, test - first))

        for lane in range(min(WIDTH, n_locations - group * WIDTH)):
            location, has_gram = group * WIDTH + lane, False
            for p in range(len(unsolved)):
                if not unsolved[p] >> lane & 1:
                    continue
                if not has_gram:
                    fill_gram(tiles, features[starts[location] : starts[location + 1]], tiled_gram)
                    has_gram = True
                rows, mirrors, signs, bound, intercept = _problem(problems, p)
                first, last, pair = problems.outputs[p]
                _fill_q(gram, rows, mirrors, signs, q)
                offset = solve_one(q, signs, bound, intercept, alpha)
                tests = problems.test_rows[first:last]
                _decide(
                    gram, rows, mirrors, signs, alpha, offset, tests, problems.scale_free, held_out
                )
                for test in range(first, last):
                    put(decisions, group, test, pair, lane, held_out[test - first])


@kernel
def _problem(problems: Problems, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, bool]:
    """Rows, mirrors, signs, the multipliers' upper bound, and whether there is an intercept."""
    first, last = problems.starts[p], problems.starts[p + 1]
    mirrored = problems.mirrors[first] >= 0
    rows, mirrors = problems.rows[first:last], problems.mirrors[first:last]
    return rows, mirrors, problems.signs[first:last], 2.0 if mirrored else 1.0, not mirrored


@kernel
def _product(gram: np.ndarray, row: int, mirror: int, sign: float, other: int) -> Lanes:
    """A signed training point times the sample `other`."""
    product = get(gram, max(row, other), min(row, other))
    if mirror < 0:
        return product * sign
    return (product - get(gram, max(mirror, other), min(mirror, other))) * 0.5


@kernel
def _fill_q(
    gram: np.ndarray, rows: np.ndarray, mirrors: np.ndarray, signs: np.ndarray, q: np.ndarray
) -> None:
    for i in range(len(rows)):
        for j in range(i + 1):
            value = _product(gram, rows[i], mirrors[i], signs[i], rows[j]) * signs[j]
            if mirrors[j] >= 0:
                value = (value - _product(gram, rows[i], mirrors[i], signs[i], mirrors[j])) * 0.5
            put(q, i, j, value)
            put(q, j, i, value)


@kernel
def _decide(
    gram: np.ndarray,
    rows: np.ndarray,
    mirrors: np.ndarray,
    signs: np.ndarray,
    alpha: np.ndarray,
    bias: Lanes,
    tests: np.ndarray,
    scale_free: bool,
    decisions: np.ndarray,
) -> None:
    typical = like(bias, 0.0)
    for row in rows:
        typical += get(gram, row, row)
    per_square = where(typical > 0.0, len(rows) / typical, 0.0)
    for t in range(len(tests)):
        total = bias
        if scale_free and mirrors[0] < 0:
            total *= sqrt(get(gram, tests[t], tests[t]) * per_square)
        for i in range(len(rows)):
            total += get(alpha, i) * _product(gram, rows[i], mirrors[i], signs[i], tests[t])
        put(decisions, t, total)
