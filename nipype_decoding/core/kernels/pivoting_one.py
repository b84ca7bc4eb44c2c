"""Block pivoting on one problem of dozens to hundreds of samples.

The method is that of `pivoting`. Working on one problem lets it factorize the free samples alone,
and start from the free samples of the neighborhood before. It then takes four or five rounds.
"""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.cholesky import (
    entry,
    factorize,
    gather,
    new_strips,
    set_entry,
    substitute_back,
)
from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.dual import RIDGE, TOLERANCE, add_rows, certify, mean_diagonal
from nipype_decoding.core.kernels.lanes import WIDTH, aligned_zeros, get, put

_MAX_ROUNDS = 16


class Workspace(NamedTuple):
    """Arrays that one problem after another reuses."""

    strips: np.ndarray
    solution: np.ndarray
    trial: np.ndarray
    """The multipliers of this round, which may break their bounds."""
    is_free: np.ndarray
    free: np.ndarray
    """The free samples' numbers."""
    capped: np.ndarray
    """Those of the samples at their upper bound."""


@kernel
def new_workspace(n: int) -> Workspace:
    """For problems of up to n samples."""
    strips = new_strips(n, n + 2)
    solution = aligned_zeros(1, len(strips))[0]
    free = np.empty(n, np.uint64)
    return Workspace(strips, solution, np.empty(n), np.empty(n, np.bool_), free, free.copy())


@kernel
def pivot_one(
    q: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    intercept: bool,
    alpha: np.ndarray,
    gradient: np.ndarray,
    work: Workspace,
) -> float:
    """Replace `alpha`, a guess or zeros, with the optimum, and fill `gradient`.

    Returns the intercept. Where the rounds do not end, that is NaN and `alpha` stays as it was.
    """
    n = len(signs)
    scale = mean_diagonal(q, n)
    trial = work.trial
    # The guess says which samples start free. Without one, all do.
    has_guess = alpha.any()
    for i in range(n):
        work.is_free[i] = 0.0 < alpha[i] < bounds[i] or not has_guess
        trial[i] = alpha[i]
    for _ in range(_MAX_ROUNDS):
        multiplier = _solve_free(q, signs, bounds, intercept, scale, gradient, work)
        # A free sample stays so inside its bounds. A fixed one is freed if its slope points inward.
        n_changes = 0
        for i in range(n):
            slope = gradient[i] + multiplier * signs[i]
            is_inside = (trial[i] >= 0.0) & (trial[i] <= bounds[i])
            is_released = (slope if trial[i] > 0.0 else -slope) > 0.5 * TOLERANCE
            stays_free = is_inside if work.is_free[i] else is_released
            n_changes += stays_free != work.is_free[i]
            work.is_free[i] = stays_free
        if n_changes == 0:
            bias, is_optimal = certify(trial, gradient, signs, bounds, intercept, scale)
            if not is_optimal:
                break
            for i in range(n):
                alpha[i] = min(max(trial[i], 0.0), bounds[i])
            return bias
    return np.nan


@inner
def _solve_free(
    q: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    intercept: bool,
    scale: float,
    gradient: np.ndarray,
    work: Workspace,
) -> float:
    """Put the free samples on the margin and the others at a bound. Return the intercept."""
    n = len(signs)
    trial = work.trial
    n_free = n_capped = 0
    balance = 0.0
    for i in range(n):
        # Written for every sample and kept for the free ones, which spares an unpredictable branch.
        work.free[n_free] = i
        n_free += work.is_free[i]
        if trial[i] >= bounds[i] and not work.is_free[i]:
            work.capped[n_capped] = i
            n_capped += 1
            balance += bounds[i] * signs[i]
            trial[i] = bounds[i]
        else:
            trial[i] = 0.0
        gradient[i] = -1.0
    free = work.free[:n_free]
    add_rows(gradient[:n], q, work.capped[:n_capped], trial)

    # Two right-hand sides: what the margin still needs, and the signs, for the intercept.
    needs = n_free
    sides = n_free + 1
    strips = work.strips
    gather(q, free, n_free + 2, strips)
    # Adding yy' changes nothing where y'a = 0, and lifts the null direction that centering makes.
    lift = scale if intercept else 0.0
    _add_lift(strips, free, signs, lift, work.solution)
    for k, i in enumerate(free):
        set_entry(strips, k, needs, -gradient[i] - lift * balance * signs[i])
        set_entry(strips, k, sides, signs[i])
    factorize(strips, n_free, n_free + 2, scale * RIDGE)

    # The intercept is the one at which y'a comes out as zero.
    bias = 0.0
    if intercept and n_free:
        norm = 0.0
        for k in range(n_free):
            balance += entry(strips, k, needs) * entry(strips, k, sides)
            norm += entry(strips, k, sides) ** 2
        bias = balance / norm
        for k in range(n_free):
            set_entry(strips, k, needs, entry(strips, k, needs) - bias * entry(strips, k, sides))
    substitute_back(strips, n_free, needs, work.solution)
    for k, i in enumerate(free):
        trial[i] = work.solution[k // WIDTH, k % WIDTH]
    add_rows(gradient[:n], q, free, trial)
    return bias


@inner
def _add_lift(
    strips: np.ndarray, free: np.ndarray, signs: np.ndarray, lift: float, scratch: np.ndarray
) -> None:
    """Add `lift` times yy' over the free samples."""
    n_strips = -(-len(free) // WIDTH)
    put(scratch, max(n_strips - 1, 0), 0.0)
    # The lanes of `scratch` lie end to end, so its first row reaches them all.
    for k, i in enumerate(free):
        put(scratch, 0, k, get(signs, i))
    for strip in range(n_strips):
        lifts = get(scratch, strip) * lift
        for k in range(min(len(free), (strip + 1) * WIDTH)):
            put(strips, strip, k, get(strips, strip, k) + lifts * get(scratch, 0, k))
