"""The SVM solver for permutations: one inverse serves every labeling of the same few rows.

Were all samples on the margin, the signed multipliers would be that inverse times the labels.
Mostly they are, or all but one or two, which are then eliminated. Lanes that need more, or whose
matrix is poorly conditioned, are left to the other solvers.

Each stage is done for a batch of labelings before the next begins. The CPU then overlaps their
work, where the stages of one labeling would each have to wait for the last.
"""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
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
    shaped,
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
_BATCH = 12
_LEAST_PIVOT = 1e-4  # Of the mean diagonal. The inverse then keeps about eleven digits.
# What is noted of each elimination. The shares of all earlier ones come last.
_WORST, _PIVOT, _EXCESS, _SCALE, _BEYOND, _SHARES = range(6)


class _Batch(NamedTuple):
    """The labelings that are being solved together."""

    problems: np.ndarray
    n_eliminated: np.ndarray
    unfinished: np.ndarray
    """The positions of those that still have a negative multiplier."""
    vectors: np.ndarray
    """For each: its signed multipliers and intercept, and then each elimination's column."""
    notes: np.ndarray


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
    inverse = shaped(aligned_zeros(n + 1, n + 1), (n + 1, n + 1, WIDTH))
    products = shaped(aligned_zeros(n + most, n + 1), (n + most, n + 1, WIDTH))
    n_steps = 1 + _MAX_ELIMINATED
    n_notes = _SHARES + _MAX_ELIMINATED
    batch = _Batch(
        np.zeros(_BATCH + 1, np.int64),
        np.zeros(_BATCH, np.int64),
        np.zeros(_BATCH, np.int64),
        shaped(aligned_zeros(_BATCH * n_steps, n + 1), (_BATCH, n_steps, n + 1, WIDTH)),
        shaped(aligned_zeros(_BATCH * n_steps, n_notes), (_BATCH, n_steps, n_notes, WIDTH)),
    )
    for group in range(len(grams)):
        for family in range(len(problems.families) - 1):
            members = range(problems.families[family], problems.families[family + 1])
            _gather(grams[group], problems, members.start, n, products)
            sound = _invert(products, n, batch.vectors[0, 0], inverse)
            _solve_family(
                problems,
                members,
                n,
                inverse,
                products,
                sound,
                batch,
                solved[group],
                decisions[group],
            )


@inner
def _solve_family(
    problems: Problems,
    members: range,
    n: int,
    inverse: np.ndarray,
    products: np.ndarray,
    sound: int,
    batch: _Batch,
    solved: np.ndarray,
    decisions: np.ndarray,
) -> None:
    failures = 0
    end = members.start
    # Where most labelings fail, the other solvers would do them all again anyway.
    while end < members.stop and failures <= 4 + (end - members.start) // 2:
        # A batch takes the next few new labelings. Their repeats need no solution of their own.
        first = end
        count = 0
        while end < members.stop and (count < _BATCH or problems.repeats[end] != 0):
            batch.problems[count] = end
            count += problems.repeats[end] == 0
            end += 1
        _solve_batch(problems, count, n, inverse, batch)

        for at in range(count):
            p = batch.problems[at]
            good = sound & _optimal_lanes(problems, at, n, batch)
            failures += good != ALL_LANES
            solved[p] = good
            start, stop, pair, _ = problems.outputs[p]
            for test in range(stop - start):
                value = _times(products, n + test, batch.vectors[at, 0], n + 1)
                put(decisions, start + test, pair, value)
        original = first
        for p in range(first, end):
            if problems.repeats[p] == 0:
                original = p
                continue
            solved[p] = solved[original]
            start, stop, pair, _ = problems.outputs[p]
            source, _, source_pair, _ = problems.outputs[original]
            for test in range(stop - start):
                value = get(decisions, source + test, source_pair) * problems.repeats[p]
                put(decisions, start + test, pair, value)


@inner
def _gather(grams: np.ndarray, problems: Problems, p: int, n: int, products: np.ndarray) -> None:
    """Each training and test row's products with the training rows, and a 1 for the intercept."""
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
def _solve_batch(
    problems: Problems, count: int, n: int, inverse: np.ndarray, batch: _Batch
) -> None:
    """Solve with every sample on the margin, and then eliminate negative multipliers in rounds."""
    for at in range(count):
        signs = training(problems, batch.problems[at])[2]
        for i in range(n + 1):
            put(batch.vectors, at, 0, i, _times(inverse, i, signs, n))
        batch.unfinished[at] = at
    # Multipliers are about as large as the inverse's diagonal.
    rounding = get(inverse, 0, 0) * 1e-12
    for step in range(_MAX_ELIMINATED + 1):
        n_unfinished = 0
        for at in batch.unfinished[:count]:
            signs = training(problems, batch.problems[at])[2]
            worst = _most_negative(batch.vectors[at, 0], signs, n, rounding)
            put(batch.notes, at, step, _WORST, worst)
            batch.n_eliminated[at] = step
            batch.unfinished[n_unfinished] = at
            n_unfinished += bits(worst >= 0.0) != 0
        count = n_unfinished
        if count == 0 or step == _MAX_ELIMINATED:
            return
        for at in batch.unfinished[:count]:
            _pick_columns(inverse, n, step, batch.vectors[at], batch.notes[at, step])
        for at in batch.unfinished[:count]:
            _eliminate(n, step, batch.vectors[at], batch.notes[at, step])


@inner
def _most_negative(solution: np.ndarray, signs: np.ndarray, n: int, rounding: Lanes) -> Lanes:
    """The number of each lane's most negative multiplier, or -1 where it has none."""
    lowest = 0.0 - rounding
    worst = like(lowest, -1.0)
    for i in range(n):
        value = get(solution, i) * signs[i]
        worst = where(value < lowest, i, worst)
        lowest = minimum(lowest, value)
    return worst


@inner
def _pick_columns(
    inverse: np.ndarray, n: int, step: int, vectors: np.ndarray, note: np.ndarray
) -> None:
    """Each lane wants another column of the inverse, so they are copied one number at a time."""
    for lane in range(WIDTH):
        j = max(np.int64(get(note, _WORST, lane)), 0)
        for i in range(n + 1):
            put(vectors, 1 + step, i, lane, get(inverse, j, i, lane))
        put(note, _PIVOT, lane, get(inverse, j, j, lane))
        put(note, _EXCESS, lane, get(vectors, 0, j, lane))
        for earlier in range(_MAX_ELIMINATED - 1):
            if earlier < step:
                put(note, _SHARES + earlier, lane, get(vectors, 1 + earlier, j, lane))


@inner
def _eliminate(n: int, step: int, vectors: np.ndarray, note: np.ndarray) -> None:
    """Fix each lane's worst multiplier at 0. The column that does so is kept for later steps."""
    solution = vectors[0]
    column = vectors[1 + step]
    # The column is made orthogonal to those before it, so that their zeros stay zeros.
    pivot = get(note, _PIVOT)
    for earlier in range(_MAX_ELIMINATED - 1):
        if earlier < step:
            share = get(note, _SHARES + earlier)
            pivot -= share * share
            for i in range(n + 1):
                put(column, i, get(column, i) - share * get(vectors, 1 + earlier, i))
    scale = where((pivot > 0.0) & (get(note, _WORST) >= 0.0), 1.0 / sqrt(pivot), 0.0)
    excess = get(note, _EXCESS) * scale
    put(note, _SCALE, scale)
    put(note, _EXCESS, excess)
    for i in range(n + 1):
        put(column, i, get(column, i) * scale)
        put(solution, i, get(solution, i) - excess * get(column, i))


@inner
def _optimal_lanes(problems: Problems, at: int, n: int, batch: _Batch) -> int:
    """As bits: the lanes in which a labeling's solution meets all conditions of the optimum."""
    _, _, signs, bounds = training(problems, batch.problems[at])
    notes = batch.notes[at]
    n_eliminated = batch.n_eliminated[at]
    # This solver knows no upper bounds, so its answer holds only if it stays below them.
    excess = get(batch.vectors, at, 0, 0) * signs[0] - bounds[0]
    for i in range(1, n):
        excess = maximum(excess, get(batch.vectors, at, 0, i) * signs[i] - bounds[i])
    optimal = (get(notes, n_eliminated, _WORST) < 0.0) & (excess <= 0.0)

    # An eliminated sample must lie beyond the margin. It does when it is eliminated, but later
    # ones may pull it back. How far it lies follows by back substitution.
    for step in range(n_eliminated - 1, -1, -1):
        left = get(notes, step, _EXCESS)
        for later in range(step + 1, n_eliminated):
            left -= get(notes, later, _BEYOND) * get(notes, later, _SHARES + step)
        put(notes, step, _BEYOND, left * get(notes, step, _SCALE))
        optimal = optimal & (left * get(notes, step, _EXCESS) >= 0.0)
    return bits(optimal)


@inner
def _times(matrix: np.ndarray, row: int, vector: np.ndarray, n: int) -> Lanes:
    even = odd = like(get(matrix, 0, 0), 0.0)
    for j in range(0, n - 1, 2):
        even += get(matrix, row, j) * get(vector, j)
        odd += get(matrix, row, j + 1) * get(vector, j + 1)
    if n % 2:
        even += get(matrix, row, n - 1) * get(vector, n - 1)
    return even + odd
