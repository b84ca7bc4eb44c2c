"""The SVM's dual problem, and the proof that a solution is its optimum.

Minimize ``a'Qa / 2 - sum(a)`` over ``0 <= a <= bounds``, with ``y'a = 0`` where there is an
intercept. ``Q[i, j]`` is ``y[i] y[j]`` times the product of samples i and j. Every function here
works on one problem, or on `WIDTH` of them in lanes.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner
from nipype_decoding.core.kernels.lanes import Lanes, get, like, maximum, minimum, put, where

TOLERANCE = 1e-8
"""In units of the margin. libsvm's default is 1e-3."""
RIDGE = 1e-12
"""Times the size of Q's entries, picks one solution where Q is singular. The proof uses Q alone."""


@inner
def mean_diagonal(q: np.ndarray, n: int) -> Lanes:
    """The size of Q's entries, or 1 where all are zero."""
    total = get(q, 0, 0)
    for i in range(1, n):
        total += get(q, i, i)
    return where(total > 0.0, total / n, 1.0)


@inner
def fill_gradient(q: np.ndarray, alpha: np.ndarray, n: int, gradient: np.ndarray) -> None:
    """``Qa - 1``."""
    for i in range(n):
        put(gradient, i, _row_times(q, i, alpha, n) - 1.0)


@inner
def _row_times(q: np.ndarray, i: int, alpha: np.ndarray, n: int) -> Lanes:
    """Row i of Q times `alpha`, in four sums that need not wait for one another."""
    s0 = s1 = s2 = s3 = like(get(alpha, 0), 0.0)
    for j in range(0, n - 3, 4):
        s0 += get(q, i, j) * get(alpha, j)
        s1 += get(q, i, j + 1) * get(alpha, j + 1)
        s2 += get(q, i, j + 2) * get(alpha, j + 2)
        s3 += get(q, i, j + 3) * get(alpha, j + 3)
    for j in range(n - n % 4, n):
        s0 += get(q, i, j) * get(alpha, j)
    return (s0 + s1) + (s2 + s3)


@inner
def certify(
    alpha: np.ndarray,
    gradient: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    intercept: bool,
    scale: Lanes,
) -> tuple[Lanes, Lanes]:
    """Return the intercept, and whether `alpha` meets the Karush-Kuhn-Tucker conditions.

    Each sample limits the intercept from above, from below or both. At the optimum the limits
    leave room; like libsvm, take the middle of it.
    """
    # How far the multipliers are from being feasible.
    total = balance = outside = like(scale, 0.0)
    for i in range(len(signs)):
        value = get(alpha, i)
        total += value
        balance += value * signs[i]
        outside = maximum(outside, maximum(value - bounds[i], 0.0 - value))
    rounding = 1e-12 * total
    low = like(scale, -np.inf)
    high = like(scale, np.inf)
    for i in range(len(signs)):
        # The intercept that would put this sample exactly on the margin.
        on_margin = get(gradient, i) * -signs[i]
        can_rise = get(alpha, i) < bounds[i] - rounding
        can_fall = get(alpha, i) > rounding
        limits_low = can_rise if signs[i] > 0 else can_fall
        limits_high = can_fall if signs[i] > 0 else can_rise
        low = where(limits_low, maximum(low, on_margin), low)
        high = where(limits_high, minimum(high, on_margin), high)
    bias = (low + high) * 0.5 if intercept else like(scale, 0.0)
    if intercept:
        outside = maximum(outside, maximum(balance, 0.0 - balance))
    # The gradient cannot be known more exactly than its terms were rounded.
    tolerance = TOLERANCE + 2e-15 * scale * total
    return bias, (outside <= rounding) & (low - bias <= tolerance) & (bias - high <= tolerance)


@inner
def add_rows(target: np.ndarray, q: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """Add these rows of one Q, each times its entry in `weights`.

    They go four at a time, so that `target` is read and written less often.
    """
    n_in_fours = len(rows) - len(rows) % 4
    for k in range(0, n_in_fours, 4):
        a = rows[k]
        b = rows[k + 1]
        c = rows[k + 2]
        d = rows[k + 3]
        weight_a = weights[a]
        weight_b = weights[b]
        weight_c = weights[c]
        weight_d = weights[d]
        for i in range(len(target)):
            first_pair = weight_a * get(q, a, i) + weight_b * get(q, b, i)
            target[i] += first_pair + weight_c * get(q, c, i) + weight_d * get(q, d, i)
    for row in rows[n_in_fours:]:
        weight = weights[row]
        for i in range(len(target)):
            target[i] += weight * get(q, row, i)
