"""The quick SVM solver: block pivoting on eight small problems at once.

Guess which multipliers lie strictly between their bounds, solve for those, and move every one
that breaks a condition (Hintermueller, Ito and Kunisch 2002). With fewer samples than voxels
nearly all are free, so this ends in a few rounds. It can cycle; the caller gives the lanes that
it could not certify to the solver that cannot.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.dual import (
    RIDGE,
    TOLERANCE,
    certify,
    fill_gradient,
    mean_diagonal,
)
from nipype_decoding.core.kernels.lanes import (
    ALL_LANES,
    WIDTH,
    Lanes,
    aligned_zeros,
    bits,
    get,
    like,
    maximum,
    put,
    where,
)

MAX_ROWS_IN_LANES = 32
"""Past this, solving one problem at a time is faster, since it can skip the fixed samples."""
_MAX_ROUNDS = 14


@kernel
def new_matrices(n: int) -> np.ndarray:
    """Room for `solve_lanes`: three matrices, each with two right-hand sides and a spare row."""
    return aligned_zeros(3 * (n + 3), n).reshape(3, n + 3, n, WIDTH)


@inner
def solve_lanes(
    q: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    intercept: bool,
    alpha: np.ndarray,
    gradient: np.ndarray,
    free: np.ndarray,
    matrices: np.ndarray,
) -> tuple[Lanes, int]:
    """Fill `alpha`. Return the intercepts and, as bits, the lanes that are at their optimum."""
    n = len(signs)
    scale = mean_diagonal(q, n)
    system = matrices[0]
    # Adding yy' changes nothing where y'a = 0, and lifts the null direction that centering makes.
    lift = scale if intercept else like(scale, 0.0)
    for i in range(n):
        put(free, i, 1.0)
        put(alpha, i, 0.0)
        for j in range(i + 1):
            put(system, i, j, get(q, i, j) + lift * (signs[i] * signs[j]))
        put(system, n + 1, i, signs[i])
    for number in range(1, _MAX_ROUNDS + 1):
        multiplier = _solve_free(matrices, signs, intercept, scale, free, alpha)
        if number > 1:  # At first no sample is fixed, so none can be released.
            fill_gradient(q, alpha, n, gradient)
        if bits(multiplier < np.inf) != ALL_LANES:
            # Without a free sample the system gives no intercept.
            middle = certify(alpha, gradient, signs, bounds, intercept, scale)[0]
            multiplier = where(multiplier < np.inf, multiplier, middle)
        changed = _choose_free(alpha, gradient, signs, bounds, multiplier, free)
        if not changed or number == _MAX_ROUNDS:
            break
        for i in range(n):
            # A sample that left through its upper bound is fixed there, and the others at zero.
            is_capped = (get(free, i) <= 0.0) & (get(alpha, i) >= bounds[i])
            put(alpha, i, where(is_capped, bounds[i], 0.0))
    if number == 1:
        fill_gradient(q, alpha, n, gradient)
    bias, is_optimal = certify(alpha, gradient, signs, bounds, intercept, scale)
    return bias, bits(is_optimal)


@inner
def _choose_free(
    alpha: np.ndarray,
    gradient: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    intercept: Lanes,
    free: np.ndarray,
) -> bool:
    """Fix the samples that left their bounds, and free those that pull inward. Did any change?"""
    changes = like(intercept, 0.0)
    for i in range(len(signs)):
        value = get(alpha, i)
        slope = get(gradient, i) + intercept * signs[i]
        is_released = where(value > 0.0, slope, 0.0 - slope) > 0.5 * TOLERANCE
        is_inside = (value >= 0.0) & (value <= bounds[i])
        was_free = get(free, i)
        now_free = where(was_free > 0.0, where(is_inside, 1.0, 0.0), where(is_released, 1.0, 0.0))
        changes += (now_free - was_free) * (now_free - was_free)
        put(free, i, now_free)
    return bits(changes > 0.0) != 0


@inner
def _solve_free(
    matrices: np.ndarray,
    signs: np.ndarray,
    intercept: bool,
    scale: Lanes,
    free: np.ndarray,
    alpha: np.ndarray,
) -> Lanes:
    """Put the free samples on the margin, given the fixed ones in `alpha`. Return the intercept."""
    n = len(signs)
    system, factor, unscaled = _parts(matrices)
    balance = like(scale, 0.0)
    for i in range(n):
        put(system, n, i, 1.0)
    for i in range(n):
        # Samples at their upper bound move to the right-hand side.
        fixed = get(alpha, i)
        if bits(fixed > 0.0):
            balance += fixed * signs[i]
            for j in range(n):
                pull = get(system, max(i, j), min(i, j))
                put(system, n, j, get(system, n, j) - pull * fixed)
    _factorize(matrices, n, free, scale * RIDGE)
    bias = like(scale, 0.0)
    if intercept:
        # The intercept is the one at which y'a comes out as zero.
        norm = like(scale, 0.0)
        for i in range(n):
            balance += get(factor, n, i) * get(unscaled, n + 1, i)
            norm += get(factor, n + 1, i) * get(unscaled, n + 1, i)
        bias = where(norm > 0.0, balance / norm, 0.0)
        for i in range(n):
            put(factor, n, i, get(factor, n, i) - bias * get(factor, n + 1, i))
        bias = where(norm > 0.0, bias, np.inf)
    # Back substitution, in the row of the first right-hand side.
    for i in range(n - 1, -1, -1):
        value = get(factor, n, i)
        put(alpha, i, get(alpha, i) + value)
        for j in range(i):
            put(factor, n, j, get(factor, n, j) - value * get(factor, i, j))
    return bias


@inner
def _factorize(matrices: np.ndarray, n: int, free: np.ndarray, ridge: Lanes) -> None:
    """The system as LDL' over the free samples, and the forward solve of the two rows below it.

    It fills L and LD, and so needs no square root, for which each column would have to wait. A
    column of zeros in L takes a fixed sample out of its lane's system.
    """
    system, factor, unscaled = _parts(matrices)
    for j in range(n):
        pivot = get(system, j, j)
        for k in range(j):
            pivot -= get(factor, j, k) * get(unscaled, j, k)
        reciprocal = get(free, j) / (maximum(pivot, 0.0) + ridge)
        # Two rows share each load. The last pair may reach into a spare row.
        for i in range(j + 1, n + 2, 2):
            upper = get(system, i, j)
            lower = get(system, i + 1, j)
            for k in range(j):
                upper -= get(factor, i, k) * get(unscaled, j, k)
                lower -= get(factor, i + 1, k) * get(unscaled, j, k)
            put(unscaled, i, j, upper)
            put(unscaled, i + 1, j, lower)
            put(factor, i, j, upper * reciprocal)
            put(factor, i + 1, j, lower * reciprocal)


@inner
def _parts(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The system, L and LD."""
    return matrices[0], matrices[1], matrices[2]
