"""Held-out decision values of the SVM, from a batch of Gram matrices.

Block pivoting is tried first, which is quick but can fail: on eight small problems at a time by
`solve_lanes`, or on a larger one by `pivot_one`. Whatever it cannot prove optimal goes to
`solve_one`, which cannot fail.
"""

import numpy as np

from nipype_decoding.core.kernels.active_set import solve_one
from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import ALL_LANES, WIDTH, aligned_zeros, get, put
from nipype_decoding.core.kernels.pivoting import MAX_ROWS_IN_LANES, new_matrices, solve_lanes
from nipype_decoding.core.kernels.pivoting_one import new_workspace, pivot_one
from nipype_decoding.core.kernels.problems import Problems, decide, fill_q, training

_MOST_GRAM_ROWS_IN_LANES = 400  # Eight such matrices take 10 MB.


@kernel
def fill_decisions(
    grams: np.ndarray,
    sizes: np.ndarray,
    problems: Problems,
    multipliers: np.ndarray,
    done: np.ndarray,
    decisions: np.ndarray,
) -> bool:
    """Fill `decisions`: groups of `WIDTH` neighborhoods x tests x pairs x `WIDTH`.

    `sizes` are the neighborhoods' numbers of features. `done` is groups x problems, with a bit for
    each lane that is solved already. Returns whether every problem reached its optimum.
    """
    n_locations, n_rows, _ = grams.shape
    n_problems = len(problems.outputs)
    largest = 0
    for p in range(n_problems):
        largest = max(largest, problems.starts[p + 1] - problems.starts[p])

    # Scratch arrays for the lanes are empty where those are not used.
    in_lanes = largest <= MAX_ROWS_IN_LANES and n_rows <= _MOST_GRAM_ROWS_IN_LANES
    lane_rows = n_rows if in_lanes else 0
    lane_size = largest if in_lanes else 0
    lane_grams = aligned_zeros(lane_rows, lane_rows)
    lane_qs = aligned_zeros(lane_size, lane_size)
    vectors = aligned_zeros(3, lane_size)
    matrices = new_matrices(lane_size)
    lane_tests = aligned_zeros(1, len(problems.test_rows))[0]
    q = np.empty((largest, largest))
    work = new_workspace(largest)
    margins = np.ones(largest)
    gradient = np.empty(largest)
    tests = np.empty(len(problems.test_rows))

    for group in range(len(decisions)):
        first = group * WIDTH
        n_lanes = min(WIDTH, n_locations - first)
        solved = done[group]
        if in_lanes:
            for lane in range(WIDTH):
                gram = grams[first + min(lane, n_lanes - 1)]  # Spare lanes repeat the last one.
                for i in range(n_rows):
                    for j in range(i + 1):
                        put(lane_grams, i, j, lane, gram[i, j])
            for i in range(n_rows):
                for j in range(i):
                    put(lane_grams, j, i, get(lane_grams, i, j))
            _solve_all(
                lane_grams,
                problems,
                lane_qs,
                matrices,
                vectors,
                lane_tests,
                solved,
                decisions[group],
            )

        # What is left open is solved one lane and problem at a time.
        finished = ALL_LANES
        for lanes in solved:
            finished &= lanes
        for lane in range(n_lanes):
            for p in range(0 if finished >> lane & 1 else n_problems):
                if solved[p] >> lane & 1:
                    continue
                gram = grams[first + lane]
                intercept = fill_q(gram, problems, p, q)
                members = slice(problems.starts[p], problems.starts[p + 1])
                signs = problems.signs[members]
                bounds = problems.bounds[members]
                alpha = multipliers[members]
                bias = np.nan
                # With more samples than features, pivoting meets singular systems and rarely ends.
                if not in_lanes and len(signs) <= sizes[first + lane]:
                    bias = pivot_one(q, signs, bounds, intercept, alpha, gradient, work)
                if np.isnan(bias):
                    bias = solve_one(q, signs, bounds, margins, intercept, alpha, gradient)
                if np.isnan(bias):
                    return False
                decide(gram, problems, p, alpha, gradient, bias, tests)
                for test in range(problems.outputs[p, 0], problems.outputs[p, 1]):
                    put(decisions, group, test, problems.outputs[p, 2], lane, tests[test])
    return True


@inner
def _solve_all(
    grams: np.ndarray,
    problems: Problems,
    qs: np.ndarray,
    matrices: np.ndarray,
    vectors: np.ndarray,
    tests: np.ndarray,
    solved: np.ndarray,
    decisions: np.ndarray,
) -> None:
    """Try every open problem in lanes, and note in `solved` which lanes reached their optimum."""
    alpha = vectors[0]
    gradient = vectors[1]
    free = vectors[2]
    for p in range(len(solved)):
        if solved[p] == ALL_LANES:
            continue
        intercept = fill_q(grams, problems, p, qs)
        _, _, signs, bounds = training(problems, p)
        bias, solved[p] = solve_lanes(qs, signs, bounds, intercept, alpha, gradient, free, matrices)
        decide(grams, problems, p, alpha, gradient, bias, tests)
        for test in range(problems.outputs[p, 0], problems.outputs[p, 1]):
            put(decisions, test, problems.outputs[p, 2], get(tests, test))


@kernel
def regress(
    grams: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    targets: np.ndarray,
    epsilon: float,
    c: float,
    alpha: np.ndarray,
) -> np.ndarray:
    """Neighborhoods x tests of support vector regression, or NaN where rounding hides the optimum.

    Each sample enters the classifier's problem twice: once to keep the prediction above its target
    less `epsilon`, and once, with the other sign, to keep it below its target plus `epsilon`.
    """
    n = 2 * len(train)
    rows = np.empty(n, np.uint64)
    signs = np.empty(n)
    margins = np.empty(n)
    for i in range(n):
        rows[i] = train[i // 2]
        signs[i] = -1.0 if i % 2 else 1.0
        margins[i] = signs[i] * targets[i // 2] - epsilon
    bounds = np.full(n, c)
    q = np.empty((n, n))
    gradient = np.empty(n)
    predicted = np.empty((len(grams), len(test)))
    for at, gram in enumerate(grams):
        for i in range(n):
            for j in range(n):
                q[i, j] = gram[rows[i], rows[j]] * (signs[i] * signs[j])
        bias = solve_one(q, signs, bounds, margins, True, alpha, gradient)
        for position, row in enumerate(test):
            total = bias
            for i in range(n):
                total += alpha[i] * signs[i] * gram[row, rows[i]]
            predicted[at, position] = total
    return predicted
