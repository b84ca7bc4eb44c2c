"""The SVM solver for permutations: one inverse serves every labeling of the same few rows.

Were all samples on the margin, the signed multipliers would be that inverse times the labels.
Mostly they are, or all but one or two, which are then eliminated. Lanes that need more, or whose
matrix is poorly conditioned, are left to the other solvers.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.dual import TOLERANCE
from nipype_decoding.core.kernels.lanes import (
    ALL_LANES,
    WIDTH,
    Lanes,
    aligned_zeros,
    bits,
    get,
    like,
    maximum,
    minimum,
    put,
    sqrt,
    where,
)
from nipype_decoding.core.kernels.problems import (
    Problems,
    length_factor,
    product,
    training,
    typical_square,
)

MAX_SHARED_ROWS = 24
_MAX_ELIMINATED = 4
_WORST, _PIVOT, _EXCESS, _SHARES = range(4)  # What `_eliminate` notes of each lane's column.
_LEAST_PIVOT = 1e-4  # Of the mean diagonal. The inverse then keeps about eleven digits.


@kernel
def solve_families(
    grams: np.ndarray, problems: Problems, size: tuple, solved: np.ndarray, decisions: np.ndarray
) -> None:
    """Fill the decisions of the problems in families, and note their good lanes in `solved`.

    `grams` is groups x samples x samples x lanes. Each family has ``len(size)`` rows: as the length
    of a tuple that is a constant to the compiler, which unrolls the loops.
    """
    n = len(size)
    most = 0
    for p in problems.families[:-1]:
        most = max(most, problems.outputs[p, 1] - problems.outputs[p, 0])
    inverse = aligned_zeros(n + 1, n + 1)
    products = aligned_zeros(n + most, n + 1)
    vectors = aligned_zeros(2 + _MAX_ELIMINATED, n + most + _SHARES + _MAX_ELIMINATED)
    for group in range(len(grams)):
        for family in range(len(problems.families) - 1):
            members = range(problems.families[family], problems.families[family + 1])
            _solve_family(
                grams[group],
                problems,
                members,
                n,
                inverse,
                products,
                vectors,
                solved[group],
                decisions[group],
            )


@inner
def _solve_family(
    grams: np.ndarray,
    problems: Problems,
    members: range,
    n: int,
    inverse: np.ndarray,
    products: np.ndarray,
    vectors: np.ndarray,
    solved: np.ndarray,
    decisions: np.ndarray,
) -> None:
    n_tests = _gather(grams, problems, members.start, n, products)
    failures = 0
    sound = good = _invert(products, n, vectors[0], inverse)
    for p in members:
        # Where most labelings fail, the other solvers would do them all again anyway.
        if failures > 4 + (p - members.start) // 2:
            break
        # A repeated labeling keeps the last solution.
        if problems.repeats[p] == 0:
            _, _, signs, bounds = training(problems, p)
            good = sound & _solve(inverse, products, signs, bounds, n, vectors)
            for test in range(n_tests):
                put(vectors, 1, test, _times(products, n + test, vectors[0], n + 1))
            failures += good != ALL_LANES
        solved[p] = good
        start = problems.outputs[p, 0]
        pair = problems.outputs[p, 2]
        flip = -1.0 if problems.repeats[p] < 0 else 1.0
        for test in range(n_tests):
            put(decisions, start + test, pair, get(vectors, 1, test) * flip)


@inner
def _gather(grams: np.ndarray, problems: Problems, p: int, n: int, products: np.ndarray) -> int:
    """The training and then the test rows' products with the training rows, and a column of
    ones for the intercept. Returns the number of tests."""
    rows = training(problems, p)[0]
    tests = problems.test_rows[problems.outputs[p, 0] : problems.outputs[p, 1]]
    typical = typical_square(grams, problems, p)
    for i in range(n + len(tests)):
        row = rows[i] if i < n else tests[i - n]
        scale = like(typical, 1.0)
        if i >= n:
            scale = length_factor(problems.kind, get(grams, row, row), typical)
        for j in range(n):
            put(products, i, j, product(grams, rows[j], -1, 1.0, row) * scale)
        put(products, i, n, 1.0)
    return len(tests)


@inner
def _invert(products: np.ndarray, n: int, column: np.ndarray, inverse: np.ndarray) -> int:
    """Rows that turn labels into signed multipliers that add up to 0, and last into the intercept.

    This is the sweep operator on the products, bordered by ones. Adding a constant to them changes
    nothing, and lifts the null direction that centering makes. Returns the sound lanes, as bits.
    """
    lift = like(get(products, 0, 0), 0.0)
    for i in range(n):
        lift += get(products, i, i) * (1 / n)
    for i in range(n + 1):
        for j in range(i + 1):
            put(inverse, i, j, get(products, i, j) + lift if i < n else like(lift, 1.0 * (j < n)))
    least = lift
    # Sweeping every row in turn leaves minus the inverse. Only the lower triangle is kept.
    for k in range(n + 1):
        least = minimum(least, get(inverse, k, k)) if k < n else least
        reciprocal = 1.0 / get(inverse, k, k)
        for i in range(n + 1):
            put(column, i, get(inverse, max(i, k), min(i, k)))
            put(inverse, max(i, k), min(i, k), 0.0)
        put(column, k, -1.0)
        for i in range(n + 1):
            share = get(column, i) * reciprocal
            for j in range(i + 1):
                put(inverse, i, j, get(inverse, i, j) - share * get(column, j))
    largest = like(lift, 0.0)
    for i in range(n + 1):
        for j in range(i + 1):
            put(inverse, i, j, 0.0 - get(inverse, i, j))
            put(inverse, j, i, get(inverse, i, j))
        largest = maximum(largest, get(inverse, i, i)) if i < n else largest
    return bits((least > _LEAST_PIVOT * lift) & (largest * lift < 1 / _LEAST_PIVOT))


@inner
def _solve(
    inverse: np.ndarray,
    products: np.ndarray,
    signs: np.ndarray,
    bounds: np.ndarray,
    n: int,
    vectors: np.ndarray,
) -> int:
    """Put the signed multipliers and the intercept in ``vectors[0]``. Return the optimal lanes."""
    solution = vectors[0]
    for i in range(n + 1):
        put(solution, i, _times(inverse, i, signs, n))
    for step in range(_MAX_ELIMINATED + 1):
        # Find each lane's most negative multiplier.
        lowest = highest = get(solution, 0) * signs[0]
        worst = like(lowest, 0.0)
        for i in range(1, n):
            value = get(solution, i) * signs[i]
            worst = where(value < lowest, i, worst)
            lowest = minimum(lowest, value)
            highest = maximum(highest, value)
        negative = lowest < -1e-12 * highest
        if bits(negative) == 0 or step == _MAX_ELIMINATED:
            break
        _eliminate(inverse, n, where(negative, worst, -1.0), step, vectors)
    # This solver knows no upper bounds, so its answer holds only if it stays below them all.
    least_bound = bounds[0]
    for i in range(1, n):
        least_bound = min(least_bound, bounds[i])
    optimal = (lowest >= -1e-12 * highest) & (highest <= least_bound)
    # A lone eliminated sample lies beyond the margin. One of several might not.
    for i in range(n if step > 1 else 0):
        optimal = optimal & (_times(products, i, solution, n + 1) * signs[i] >= 1.0 - TOLERANCE)
    return bits(optimal)


@inner
def _eliminate(inverse: np.ndarray, n: int, worst: Lanes, step: int, vectors: np.ndarray) -> None:
    """Fix each lane's `worst` multiplier at 0. The column that does so is kept for later steps."""
    solution = vectors[0]
    picked = vectors[1]
    column = vectors[2 + step]
    # Each lane wants another column, so they are copied one number at a time.
    put(picked, _WORST, maximum(worst, 0.0))
    for lane in range(WIDTH):
        j = np.uint64(get(picked, _WORST, lane))
        for i in range(n + 1):
            put(column, i, lane, get(inverse, j, i, lane))
        put(picked, _PIVOT, lane, get(inverse, j, j, lane))
        put(picked, _EXCESS, lane, get(solution, j, lane))
        for earlier in range(step):
            put(picked, _SHARES + earlier, lane, get(vectors, 2 + earlier, j, lane))

    # The column is made orthogonal to those before it, so that their zeros stay zeros.
    pivot = get(picked, _PIVOT)
    for earlier in range(step):
        share = get(picked, _SHARES + earlier)
        pivot -= share * share
        for i in range(n + 1):
            put(column, i, get(column, i) - share * get(vectors, 2 + earlier, i))
    scale = where((pivot > 0.0) & (worst >= 0.0), 1.0 / sqrt(pivot), 0.0)
    excess = get(picked, _EXCESS) * scale
    for i in range(n + 1):
        put(column, i, get(column, i) * scale)
        put(solution, i, get(solution, i) - excess * get(column, i))


@inner
def _times(matrix: np.ndarray, row: int, vector: np.ndarray, n: int) -> Lanes:
    even = odd = like(get(matrix, 0, 0), 0.0)
    for j in range(0, n - 1, 2):
        even += get(matrix, row, j) * get(vector, j)
        odd += get(matrix, row, j + 1) * get(vector, j + 1)
    if n % 2:
        even += get(matrix, row, n - 1) * get(vector, n - 1)
    return even + odd
