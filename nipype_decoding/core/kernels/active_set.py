"""The sure SVM solver: an active-set method that frees or fixes one multiplier per step.

No step raises the objective, and the free samples stay linearly independent, so it ends at the
exact optimum also for duplicated, rank-deficient and non-separable data (Scheinberg 2006, Journal
of Machine Learning Research 7:2237). A step costs one update of a Cholesky factor. Updating every
sample's gradient would cost more than that, so several samples are chosen from the same gradients.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.dual import (
    TOLERANCE,
    add_rows,
    certify,
    mean_diagonal,
)

_RESTARTS = 8  # Each sheds the rounding that the updates have gathered.
_STEPS_PER_GRADIENT = 12


@kernel
def solve_one(
    q: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    margins: np.ndarray,
    intercept: bool,
    alpha: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Improve a feasible `alpha`, such as zeros or a neighbor's, and fill `gradient`.

    The objective is ``a'Qa / 2 - margins'a``, and a classifier's margins are all 1.
    Returns the intercept, or NaN if rounding hides the optimum.
    """
    n = len(signs)
    scale = mean_diagonal(q, n)
    _fill_gradient(q, alpha, margins, gradient)
    for attempt in range(_RESTARTS):
        if attempt == _RESTARTS // 2:
            # A neighbor's large multipliers leave an error in y'a that small ones cannot absorb.
            alpha[:] = 0.0
            _fill_gradient(q, alpha, margins, gradient)
        _descend(q, signs, bounds, margins, scale if intercept else 0.0, scale, alpha, gradient)
        _fill_gradient(q, alpha, margins, gradient)
        bias, optimal = certify(alpha, gradient, signs, bounds, intercept, scale)
        if optimal:
            return bias
    return np.nan


@kernel
def _descend(
    q: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    margins: np.ndarray,
    lift: float,
    scale: float,
    alpha: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Step from any feasible `alpha` until no sample violates its condition.

    ``upper`` is the Cholesky factor U of ``Q + lift yy'`` over the free samples, and ``solved``
    is ``y`` after a forward solve with it. `lift` is zero where there is no intercept.
    """
    n = len(signs)
    upper = np.empty((n, n))
    solved = np.empty(n)
    column = np.empty(n)
    direction = np.empty(n)
    free = np.empty(n, np.int64)
    is_free = np.zeros(n, np.bool_)
    violations = np.zeros(n)
    priced = alpha.copy()  # The multipliers at which `gradient` holds.
    n_free = 0
    bias = 0.0
    entering = -1
    steps_left = 0
    threshold = 0.0

    # Each pass tries to free one sample, or goes on with the one that was blocked.
    for _ in range(400 * n):
        is_new = entering < 0
        is_fresh = False
        if is_new:
            entering = int(violations.argmax())
            if steps_left <= 0 or violations[entering] <= threshold:
                _update_gradient(q, alpha, priced, gradient)
                _fill_violations(alpha, gradient, signs, bias, bounds, is_free, violations)
                threshold = 0.1 * TOLERANCE + 5e-16 * scale * alpha.sum()
                entering = int(violations.argmax())
                if violations[entering] <= threshold:
                    return
                # With few free samples an update is cheap, and a good choice is worth more.
                steps_left = min(_STEPS_PER_GRADIENT, 1 + n_free // 8)
                is_fresh = True
            steps_left -= 1
            violations[entering] = 0.0
        y = signs[entering]
        # The chosen sample's own slope is always exact.
        slope = gradient[entering] if is_fresh else _dot(alpha, q[entering]) - margins[entering]
        slope += bias * y
        if is_new and _violation(slope, alpha[entering], bounds[entering]) <= threshold:
            entering = -1  # The steps since the last update have satisfied it.
            continue
        # The column that it would add to the factor, by forward substitution.
        for k in range(n_free):
            column[k] = q[entering, free[k]] + lift * y * signs[free[k]]
        pivot = q[entering, entering] + lift
        mismatch = y
        norm = 0.0
        for k in range(n_free):
            column[k] /= upper[k, k]
            _add(column[k + 1 : n_free], upper[k, k + 1 : n_free], -column[k])
            pivot -= column[k] * column[k]
            mismatch -= solved[k] * column[k]
            norm += solved[k] * solved[k]
        # A sample that depends on the free ones has no pivot. Its step is long, and meets a bound.
        pivot = max(pivot, 1e-16 * (q[entering, entering] + scale))

        blocker = -1
        if lift > 0.0 and n_free == 0:
            bias -= slope * y  # Alone, a multiplier cannot move; the intercept does.
        else:
            # The direction in which the free samples stay on the margin.
            way = -1.0 if slope > 0.0 else 1.0
            shift = mismatch / norm if lift > 0.0 else 0.0
            for k in range(n_free - 1, -1, -1):
                known = _dot(upper[k, k + 1 : n_free], direction[k + 1 : n_free])
                direction[k] = (-way * (column[k] + solved[k] * shift) - known) / upper[k, k]
            step = abs(slope) / (pivot + mismatch * shift)
            direction[n_free] = way
            free[n_free] = entering
            if lift > 0.0:  # Keep y'a = 0 to the last digit; restarts could not restore it.
                drift = way * y
                largest = 0
                for k in range(n_free):
                    drift += direction[k] * signs[free[k]]
                    largest = k if abs(direction[k]) > abs(direction[largest]) else largest
                direction[largest] -= drift * signs[free[largest]]
            # The step ends early where a multiplier reaches its bound.
            for k in range(n_free + 1):
                value = alpha[free[k]]
                room = bounds[free[k]] - value if direction[k] > 0.0 else value
                if room < step * abs(direction[k]):
                    step = max(room, 0.0) / abs(direction[k])
                    blocker = k
            for k in range(n_free + 1):
                alpha[free[k]] += step * direction[k]
            bias += step * way * shift

        # Nothing was in the way, so the sample joins the free ones.
        if blocker < 0:
            for k in range(n_free):
                upper[k, n_free] = column[k]
            upper[n_free, n_free] = np.sqrt(pivot)
            solved[n_free] = mismatch / upper[n_free, n_free]
            free[n_free] = entering
            is_free[entering] = True
            n_free = n_free + 1
            entering = -1
            continue
        # Otherwise the blocker is fixed at its bound. That may be the entering sample itself.
        alpha[free[blocker]] = bounds[free[blocker]] if direction[blocker] > 0.0 else 0.0
        if blocker == n_free:
            entering = -1
        else:
            is_free[free[blocker]] = False
            _remove(upper, solved, free, n_free, blocker)
            n_free -= 1


@kernel
def _fill_gradient(
    q: np.ndarray, alpha: np.ndarray, margins: np.ndarray, gradient: np.ndarray
) -> None:
    for i in range(len(alpha)):
        gradient[i] = -margins[i]
    add_rows(gradient[: len(alpha)], q, np.flatnonzero(alpha), alpha)


@kernel
def _update_gradient(
    q: np.ndarray, alpha: np.ndarray, priced: np.ndarray, gradient: np.ndarray
) -> None:
    """Move `gradient` from the multipliers `priced` to `alpha`."""
    changes = alpha - priced
    add_rows(gradient[: len(alpha)], q, np.flatnonzero(changes), changes)
    for i in range(len(alpha)):
        priced[i] = alpha[i]


@inner
def _violation(slope: float, multiplier: float, bound: float) -> float:
    """How fast the objective falls if this multiplier moves in a direction that is open to it."""
    can_move = multiplier > 0.0 if slope > 0.0 else multiplier < bound
    return abs(slope) if can_move else 0.0


@inner
def _fill_violations(
    alpha: np.ndarray,
    gradient: np.ndarray,
    signs: np.ndarray,
    bias: float,
    bounds: np.ndarray,
    is_free: np.ndarray,
    violations: np.ndarray,
) -> None:
    for i in range(len(signs)):
        violation = _violation(gradient[i] + bias * signs[i], alpha[i], bounds[i])
        violations[i] = 0.0 if is_free[i] else violation


@inner
def _remove(upper: np.ndarray, solved: np.ndarray, free: np.ndarray, n: int, gone: int) -> None:
    """Take one column out of the factor, and rotate it back to a triangle."""
    # The rows above the gap only move left.
    for k in range(gone + 1):
        row = upper[k, gone:n]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    # Below it, a Givens rotation clears the entry that now lies under the diagonal.
    for k in range(gone, n - 1):
        free[k] = free[k + 1]
        above = upper[k, k : n - 1]
        below = upper[k + 1, k + 1 : n]
        length = np.sqrt(above[0] * above[0] + below[0] * below[0])
        cos = above[0] / length
        sin = below[0] / length
        for j in range(len(above)):
            above[j], below[j] = cos * above[j] + sin * below[j], cos * below[j] - sin * above[j]
        for j in range(len(below) - 1):
            below[j] = below[j + 1]
        first = solved[k]
        second = solved[k + 1]
        solved[k] = cos * first + sin * second
        solved[k + 1] = cos * second - sin * first


@inner
def _add(target: np.ndarray, source: np.ndarray, weight: float) -> None:
    for i in range(len(target)):
        target[i] += weight * source[i]


@inner
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
