"""The quick SVM solver: block pivoting on eight small problems at once.

Guess which multipliers lie strictly between their bounds, solve for those, and move every one
that breaks a condition (Hintermueller, Ito and Kunisch 2002). With fewer samples than voxels
nearly all are free, so this ends in a few rounds. It can cycle; the caller gives the lanes that
it could not certify to the solver that cannot.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner
from nipype_decoding.core.kernels.dual import TOLERANCE, certify, fill_gradient, mean_diagonal
from nipype_decoding.core.kernels.lanes import (
    ALL_LANES,
    Lanes,
    bits,
    get,
    like,
    maximum,
    put,
    sqrt,
    where,
)

_MAX_ROUNDS = 14
_RIDGE = 1e-12  # Picks one solution where Q is singular. The certificate uses the true Q.
SPARE = 5
"""Around the factor: two right-hand sides, and room to work on 4 x 4 entries at a time."""


@inner
def solve_lanes(
    q: np.ndarray,
    signs: np.ndarray,
    bound: float,
    intercept: bool,
    alpha: np.ndarray,
    gradient: np.ndarray,
    free: np.ndarray,
    factor: np.ndarray,
) -> tuple[Lanes, int]:
    """Fill `alpha`. Return the intercepts and, as bits, the lanes that are at their optimum."""
    n = len(signs)
    scale = mean_diagonal(q, n)
    for i in range(n):
        put(free, i, 1.0)
        put(alpha, i, 0.0)
    for rounds_left in range(_MAX_ROUNDS - 1, -1, -1):
        multiplier = _solve_free(q, signs, intercept, scale, free, factor, alpha)
        fill_gradient(q, alpha, n, gradient)
        bias, optimal = certify(alpha, gradient, signs, bound, intercept, scale)
        if bits(optimal) == ALL_LANES or rounds_left == 0:
            break
        # Without a free sample the system gives no intercept.
        multiplier = where(multiplier < np.inf, multiplier, bias)
        for i in range(n):
            value, slope = get(alpha, i), get(gradient, i) + multiplier * signs[i]
            released = where(value > 0.0, slope, 0.0 - slope) > 0.5 * TOLERANCE
            inside = (value >= 0.0) & (value <= bound)
            is_free = get(free, i) > 0.0
            stays_free = where(is_free, where(inside, 1.0, 0.0), where(released, 1.0, 0.0))
            # A finished lane keeps its guess, so that it does not depend on its neighbors.
            put(free, i, where(optimal, get(free, i), stays_free))
            put(alpha, i, where((get(free, i) <= 0.0) & (value >= bound), bound, 0.0))
    return bias, bits(optimal)


@inner
def _solve_free(
    q: np.ndarray,
    signs: np.ndarray,
    intercept: bool,
    scale: Lanes,
    free: np.ndarray,
    factor: np.ndarray,
    alpha: np.ndarray,
) -> Lanes:
    """Put the free samples on the margin, given the fixed ones in `alpha`. Return the intercept."""
    n = len(signs)
    # Adding yy' changes nothing where y'a = 0, and lifts the null direction that centering makes.
    lift = scale if intercept else like(scale, 0.0)
    balance = like(scale, 0.0)
    for i in range(n):
        for j in range(i + 1):
            put(factor, i, j, get(q, i, j) + lift * (signs[i] * signs[j]))
        put(factor, n, i, 1.0)
        put(factor, n + 1, i, signs[i])
    for i in range(n):
        fixed = get(alpha, i)
        if bits(fixed > 0.0):
            balance += fixed * signs[i]
            for j in range(n):
                pull = get(q, i, j) + lift * (signs[i] * signs[j])
                put(factor, n, j, get(factor, n, j) - pull * fixed)
    _factorize(factor, n, free, scale * _RIDGE)
    bias = like(scale, 0.0)
    if intercept:
        norm = like(scale, 0.0)
        for i in range(n):
            balance += get(factor, n, i) * get(factor, n + 1, i)
            norm += get(factor, n + 1, i) * get(factor, n + 1, i)
        bias = where(norm > 0.0, balance / norm, 0.0)
        for i in range(n):
            put(factor, n, i, get(factor, n, i) - bias * get(factor, n + 1, i))
        bias = where(norm > 0.0, bias, np.inf)
    for i in range(n - 1, -1, -1):
        value = get(factor, n, i) * get(factor, i, i)
        put(alpha, i, get(alpha, i) + value)
        for j in range(i):
            put(factor, n, j, get(factor, n, j) - value * get(factor, i, j))
    return bias


@inner
def _factorize(factor: np.ndarray, n: int, free: np.ndarray, ridge: Lanes) -> None:
    """Cholesky in place over the free samples, carrying rows n and n + 1 through the forward solve.

    The diagonal holds reciprocals. A zero there takes a fixed sample out of its lane's system.
    """
    for j in range(0, n, 4):
        for i in range(j, n + 2, 4):
            _subtract_earlier_columns(factor, i, j)
        for column in range(j, min(j + 4, n)):
            reciprocal = like(ridge, 0.0)
            for i in range(column, n + 2):
                total = get(factor, i, column)
                for k in range(j, column):
                    total -= get(factor, i, k) * get(factor, column, k)
                if i == column:
                    reciprocal = get(free, column) / sqrt(maximum(total, 0.0) + ridge)
                    total = like(ridge, 1.0)
                put(factor, i, column, total * reciprocal)


@inner
def _subtract_earlier_columns(factor: np.ndarray, i: int, j: int) -> None:
    """Update the 4 x 4 entries from (i, j). Sixteen sums in registers need only eight loads."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = like(get(factor, 0, 0), 0.0)
    c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = a0
    for k in range(j):
        s0, s1 = get(factor, j, k), get(factor, j + 1, k)
        s2, s3 = get(factor, j + 2, k), get(factor, j + 3, k)
        a, b = get(factor, i, k), get(factor, i + 1, k)
        c, d = get(factor, i + 2, k), get(factor, i + 3, k)
        a0, a1, a2, a3 = a0 + a * s0, a1 + a * s1, a2 + a * s2, a3 + a * s3
        b0, b1, b2, b3 = b0 + b * s0, b1 + b * s1, b2 + b * s2, b3 + b * s3
        c0, c1, c2, c3 = c0 + c * s0, c1 + c * s1, c2 + c * s2, c3 + c * s3
        d0, d1, d2, d3 = d0 + d * s0, d1 + d * s1, d2 + d * s2, d3 + d * s3
    if j:
        _subtract(factor, i, j, a0, a1, a2, a3)
        _subtract(factor, i + 1, j, b0, b1, b2, b3)
        _subtract(factor, i + 2, j, c0, c1, c2, c3)
        _subtract(factor, i + 3, j, d0, d1, d2, d3)


@inner
def _subtract(
    factor: np.ndarray, i: int, j: int, s0: Lanes, s1: Lanes, s2: Lanes, s3: Lanes
) -> None:
    put(factor, i, j, get(factor, i, j) - s0)
    put(factor, i, j + 1, get(factor, i, j + 1) - s1)
    put(factor, i, j + 2, get(factor, i, j + 2) - s2)
    put(factor, i, j + 3, get(factor, i, j + 3) - s3)
