"""The SVM's two-class fits: how they are listed, posed and read out."""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.compiler import inner
from nipype_decoding.core.kernels.lanes import Lanes, get, like, maximum, put, sqrt, where

PLAIN, SCALE_FREE, DISTANCE = range(3)
"""What a decision value is.

PLAIN
    ``w'x + b``, as in libsvm.
SCALE_FREE
    The test pattern is first scaled to the training patterns' length, so that only its direction
    counts. Noise has the same directions in every class, however few trials went into its beta,
    so it scores exactly at chance.
DISTANCE
    Divided by the length of w. Patterns on the margin tie exactly. Where w is zero there is no
    boundary, and every distance is 0.
"""
_LEAST_SPREAD = 1e-6
"""Decision values that vary less than this come from a w that is zero but for rounding."""


class Problems(NamedTuple):
    """Every two-class fit that one Gram matrix serves, in flat arrays.

    A *mirrored* problem trains on the points ``+-(row - mirror) / 2``. By symmetry its intercept
    is zero and each pair shares one multiplier, so it is solved at half the size with twice the C.
    """

    starts: np.ndarray
    """Problem p owns the entries ``starts[p]:starts[p + 1]`` of the next four arrays."""
    rows: np.ndarray
    mirrors: np.ndarray
    """-1 throughout a problem that is not mirrored."""
    signs: np.ndarray
    bounds: np.ndarray
    """Each multiplier's upper bound: C, times the weight of its class."""
    outputs: np.ndarray
    """Per problem: its first test, one past its last, its pair of classes, and its fold."""
    train_starts: np.ndarray
    train_rows: np.ndarray
    """Each fold's training rows of all classes, end to end."""
    test_rows: np.ndarray
    kind: int
    families: np.ndarray
    """The first problems come in families, ``families[f]:families[f + 1]``, which differ in their
    signs alone."""
    repeats: np.ndarray
    """In a family: 0 for new signs, and 1 or -1 for the last new ones or their opposite."""


@inner
def product(gram: np.ndarray, row: int, mirror: int, sign: float, other: int) -> Lanes:
    """A signed training point times the sample `other`."""
    if mirror < 0:
        return get(gram, other, row) * sign
    return (get(gram, other, row) - get(gram, other, mirror)) * 0.5


@inner
def training(problems: Problems, p: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Problem `p`'s rows, mirrors, signs and bounds."""
    part = slice(problems.starts[p], problems.starts[p + 1])
    return problems.rows[part], problems.mirrors[part], problems.signs[part], problems.bounds[part]


@inner
def fill_q(gram: np.ndarray, problems: Problems, p: int, q: np.ndarray) -> bool:
    """Pose problem `p`, and return whether it has an intercept."""
    rows, mirrors, signs, _ = training(problems, p)
    is_mirrored = mirrors[0] >= 0
    for i in range(len(rows)):
        for j in range(len(rows)):
            if is_mirrored:
                # Both points are halved differences, so their product has four terms.
                with_row = product(gram, rows[j], mirrors[j], 1.0, rows[i])
                with_mirror = product(gram, rows[j], mirrors[j], 1.0, mirrors[i])
                put(q, i, j, (with_row - with_mirror) * 0.5)
            else:
                put(q, i, j, get(gram, rows[i], rows[j]) * (signs[i] * signs[j]))
    return not is_mirrored


@inner
def typical_square(gram: np.ndarray, problems: Problems, p: int) -> Lanes:
    """The mean squared length of the training patterns in problem `p`'s fold."""
    fold = problems.outputs[p, 3]
    rows = problems.train_rows[problems.train_starts[fold] : problems.train_starts[fold + 1]]
    total = like(get(gram, 0, 0), 0.0)
    for row in rows:
        total += get(gram, row, row)
    return total * (1 / len(rows))


@inner
def length_factor(kind: int, square: Lanes, typical: Lanes) -> Lanes:
    """The factor on a test pattern, from its squared length and the typical one."""
    if kind == SCALE_FREE:
        return sqrt(where(square > 0.0, typical / square, 0.0))
    return like(square, 1.0)


@inner
def decide(
    gram: np.ndarray,
    problems: Problems,
    p: int,
    alpha: np.ndarray,
    gradient: np.ndarray,
    bias: Lanes,
    decisions: np.ndarray,
) -> None:
    """Fill in problem `p`'s tests."""
    rows, mirrors, signs, _ = training(problems, p)
    typical = typical_square(gram, problems, p)
    # The squared length of w is a'Qa.
    squared_weights = like(bias, 0.0)
    for i in range(len(rows)):
        squared_weights += get(alpha, i) * (get(gradient, i) + 1.0)
    for test in range(problems.outputs[p, 0], problems.outputs[p, 1]):
        row = problems.test_rows[test]
        total = like(bias, 0.0)
        if mirrors[0] < 0:  # Asked once, so that the common loop has no branch in it.
            for i in range(len(rows)):
                total += get(alpha, i) * product(gram, rows[i], -1, signs[i], row)
        else:
            for i in range(len(rows)):
                total += get(alpha, i) * product(gram, rows[i], mirrors[i], signs[i], row)
        if mirrors[0] < 0:  # Two mirror images have the same length anyway.
            total = total * length_factor(problems.kind, get(gram, row, row), typical) + bias
        if problems.kind == DISTANCE:
            # Patterns on the margin differ by rounding alone, and are made to tie.
            beyond = maximum(total, 0.0 - total) - 1.0
            total = where(beyond * beyond < 1e-12, where(total > 0.0, 1.0, -1.0), total)
            has_boundary = squared_weights * typical > _LEAST_SPREAD
            total = where(has_boundary, total / sqrt(squared_weights), 0.0)
        put(decisions, test, total)
