"""Logistic regression of a few samples, by Newton's method on their Gram matrix.

The weights are a sum of the standardized training patterns, so there is one unknown per sample
and one for the intercept. Each step solves one small linear system.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import WIDTH

MAX_NEWTON_ROWS = 48
_MAX_STEPS = 200
_TOLERANCE = 1e-5
"""On a step's change in log odds. The error that is left is about its square."""
_LARGEST_STEP = 8.0  # In log odds. A full step from far away can overshoot.


@kernel
def fill_log_odds(
    tiles: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    signed_weights: np.ndarray,
    test_scales: np.ndarray,
    log_odds: np.ndarray,
) -> None:
    """Fill neighborhoods x labelings x tests.

    `signed_weights` is labelings x training rows: C times each sample's weight, negative for the
    first class. `test_scales` is neighborhoods x tests, and multiplies each test pattern.
    """
    n = len(train)
    # Standardizing does not depend on the neighborhood, so it is done once for the block.
    places = np.full(tiles.shape[1], -1)
    count = 0
    for feature in features:
        if places[feature] < 0:
            places[feature] = count
            count += 1
    standardized = np.empty((count, n + len(test) + 1))
    for feature in np.flatnonzero(places >= 0):
        _standardize(tiles, feature, train, test, standardized[places[feature]])

    solutions = np.zeros((len(signed_weights), n + 1))
    system = np.empty((n + 2, n))
    vectors = np.empty((3, n))
    gathered = np.empty((np.diff(starts).max(), standardized.shape[1]))
    for at in range(len(starts) - 1):
        members = features[starts[at] : starts[at + 1]]
        for position, feature in enumerate(members):
            for row in range(standardized.shape[1]):
                gathered[position, row] = standardized[places[feature], row]
        # The products of the training rows, the tests and the mean, all in one matrix.
        products = gathered[: len(members)].T @ gathered[: len(members)]
        for labeling, solution in enumerate(solutions):
            _solve(products, signed_weights[labeling], solution, system, vectors)
            for t in range(len(test)):
                # The tests were scaled but not centered, so the mean's product is subtracted here.
                total = solution[n]
                for i in range(n):
                    total += solution[i] * (
                        products[n + t, i] * test_scales[at, t] - products[-1, i]
                    )
                log_odds[at, labeling, t] = total


@inner
def _standardize(
    tiles: np.ndarray, feature: int, train: np.ndarray, test: np.ndarray, column: np.ndarray
) -> None:
    """The training rows' z-scores; then the test rows and the mean, divided by the spread."""
    n = len(train)
    mean = 0.0
    for i, row in enumerate(train):
        column[i] = tiles[row // WIDTH, feature, row % WIDTH]
        mean += column[i] / n
    variance = 0.0
    for i in range(n):
        column[i] -= mean
        variance += column[i] * column[i] / n
    for t, row in enumerate(test):
        column[n + t] = tiles[row // WIDTH, feature, row % WIDTH]
    column[-1] = mean
    factor = 1 / np.sqrt(variance) if variance > 1e-24 * mean * mean else 0.0
    for i in range(len(column)):
        column[i] *= factor


@inner
def _solve(
    gram: np.ndarray,
    signed_weights: np.ndarray,
    solution: np.ndarray,
    system: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Improve `solution`: each sample's coefficient, then the intercept.

    It starts from the last neighborhood's, which is close in a searchlight.
    """
    n = len(signed_weights)
    odds = vectors[0]
    step = vectors[1]
    changes = vectors[2]
    for attempt in range(_MAX_STEPS):
        if attempt % 25 == 24:  # That start was a poor one.
            solution[:] = 0.0
        # A step is a weighted ridge regression on the linearized targets.
        for i in range(n):
            odds[i] = solution[n]
            for j in range(n):
                odds[i] += gram[i, j] * solution[j]
                system[i, j] = gram[i, j]
            sign = 1.0 if signed_weights[i] > 0 else -1.0
            # The probability of the wrong class, kept off 0 and 1 so that the weight stays finite.
            miss = min(max(1 / (1 + np.exp(sign * odds[i])), 1e-14), 1 - 1e-9)
            system[i, i] += 1 / (abs(signed_weights[i]) * miss * (1 - miss))
            system[n, i] = odds[i] + sign / (1 - miss)
            system[n + 1, i] = 1.0
        # That gives where a full step would land, and how far each sample's log odds would move.
        intercept = _solve_bordered(system, step)
        largest = 0.0
        for i in range(n):
            changes[i] = intercept - odds[i]
            for j in range(n):
                changes[i] += gram[i, j] * step[j]
            largest = max(largest, abs(changes[i]))
        share = min(1.0, _LARGEST_STEP / (1 + attempt // 25) / max(largest, 1e-300))
        for i in range(n):
            solution[i] += share * (step[i] - solution[i])
        solution[n] += share * (intercept - solution[n])
        if largest < _TOLERANCE:
            return


@inner
def _solve_bordered(system: np.ndarray, coefficients: np.ndarray) -> float:
    """Coefficients that add up to zero, and the intercept, by Cholesky's method.

    Below the matrix, `system` has the targets and a row of ones.
    """
    n = len(coefficients)
    for j in range(n):
        reciprocal = 0.0
        for i in range(j, n + 2):
            total = system[i, j]
            for k in range(j):
                total -= system[i, k] * system[j, k]
            if i == j:
                reciprocal = 1 / np.sqrt(total)
                total = 1.0
            system[i, j] = total * reciprocal
    # The intercept is the one at which the coefficients add up to zero.
    along = norm = 0.0
    for i in range(n):
        along += system[n, i] * system[n + 1, i]
        norm += system[n + 1, i] * system[n + 1, i]
    intercept = along / norm
    for i in range(n - 1, -1, -1):
        total = system[n, i] - intercept * system[n + 1, i]
        for k in range(i + 1, n):
            total -= system[k, i] * coefficients[k]
        coefficients[i] = total * system[i, i]
    return intercept
