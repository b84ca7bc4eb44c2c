"""Cholesky's factorization of one matrix, with the right-hand sides carried along.

The matrix is kept in *strips*: entry (i, j) is ``strips[j // width, i, j % width]``, so that one
row of a strip is one vector of lanes. Only the entries on and above the diagonal matter. Four rows
are finished at a time: each strip of them loses its products with all earlier rows, which is
nearly all of the work and runs in registers. Columns beyond the matrix get the same treatment,
and so come out solved against the transposed factor.

For 50 to 400 rows this is about twice as fast as LAPACK, which spends that time on packing.
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    get,
    like,
    put,
    sum_of_lanes,
    width_of,
)

PANEL = 4
"""The rows that are finished together. Strips need this many spare rows, holding finite numbers."""


@kernel
def new_strips(n_rows: int, n_columns: int) -> np.ndarray:
    """Room for a matrix of float64, with its right-hand sides."""
    return aligned_zeros(-(-n_columns // WIDTH), n_rows + PANEL)


@inner
def entry(strips: np.ndarray, row: int, column: int) -> float:
    """Read one number."""
    width = np.uint64(width_of(strips))
    return get(strips, np.uint64(column) // width, row, np.uint64(column) % width)


@inner
def set_entry(strips: np.ndarray, row: int, column: int, value: float) -> None:
    """Write one number."""
    width = np.uint64(width_of(strips))
    put(strips, np.uint64(column) // width, row, np.uint64(column) % width, value)


@inner
def gather(matrix: np.ndarray, members: np.ndarray, n_columns: int, strips: np.ndarray) -> None:
    """Fill `strips` with the `members`' rows and columns of `matrix`, and zeros up to `n_columns`.

    Ascending members read `matrix` on and above its diagonal only.
    """
    width = width_of(strips)
    n = len(members)
    n_whole = n // width
    for i in range(n):
        source = members[i]
        home = i // width
        put(strips, home, i, 0.0)
        for j in range(i, min(n, (home + 1) * width)):
            put(strips, home, i, j - home * width, get(matrix, source, members[np.uint64(j)]))
        # Whole strips have a loop of fixed length, which the compiler unrolls.
        for strip in range(home + 1, n_whole):
            for lane in range(width):
                column = members[np.uint64(strip * width + lane)]
                put(strips, strip, i, lane, get(matrix, source, column))
        for strip in range(max(home + 1, n_whole), -(-n_columns // width)):
            put(strips, strip, i, 0.0)
        if home < n_whole:
            for j in range(n_whole * width, n):
                set_entry(strips, i, j, get(matrix, source, members[np.uint64(j)]))


@inner
def column_products(
    strips: np.ndarray, first_row: int, end_row: int, left: int, strip: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Over some rows, the products of the four columns from `left` with each column of `strip`."""
    home = left // width_of(strips)
    lane = left % width_of(strips)
    a = b = c = d = like(get(strips, 0, 0), 0.0)
    for row in range(first_row, end_row):
        others = get(strips, strip, row)
        a += others * get(strips, home, row, lane)
        b += others * get(strips, home, row, lane + 1)
        c += others * get(strips, home, row, lane + 2)
        d += others * get(strips, home, row, lane + 3)
    return a, b, c, d


@inner
def _subtract_earlier_rows(strips: np.ndarray, top: int, strip: int) -> None:
    a, b, c, d = column_products(strips, 0, top, top, strip)
    put(strips, strip, top, get(strips, strip, top) - a)
    put(strips, strip, top + 1, get(strips, strip, top + 1) - b)
    put(strips, strip, top + 2, get(strips, strip, top + 2) - c)
    put(strips, strip, top + 3, get(strips, strip, top + 3) - d)


@inner
def _reciprocal_root(pivot: float, ridge: float, is_in_matrix: bool) -> float:
    return 1 / np.sqrt(max(pivot, 0.0) + ridge) if is_in_matrix else 0.0


@kernel
def factorize(strips: np.ndarray, n: int, n_columns: int, ridge: float) -> None:
    """Turn an n x n matrix into U, where ``U'U`` is the matrix plus `ridge` on its diagonal.

    The diagonal then holds reciprocals. Each further column b, up to `n_columns`, becomes the
    solution of ``U'x = b``.
    """
    n_strips = -(-n_columns // width_of(strips))
    for top in range(0, n, PANEL):
        home = top // width_of(strips)
        for strip in range(home, n_strips):
            _subtract_earlier_rows(strips, top, strip)

        # The factor of the 4 x 4 corner. Rows past the matrix get a reciprocal of zero.
        r0 = _reciprocal_root(entry(strips, top, top), ridge, True)
        u01 = entry(strips, top, top + 1) * r0
        u02 = entry(strips, top, top + 2) * r0
        u03 = entry(strips, top, top + 3) * r0
        r1 = _reciprocal_root(entry(strips, top + 1, top + 1) - u01 * u01, ridge, top + 1 < n)
        u12 = (entry(strips, top + 1, top + 2) - u01 * u02) * r1
        u13 = (entry(strips, top + 1, top + 3) - u01 * u03) * r1
        pivot = entry(strips, top + 2, top + 2) - u02 * u02 - u12 * u12
        r2 = _reciprocal_root(pivot, ridge, top + 2 < n)
        u23 = (entry(strips, top + 2, top + 3) - u02 * u03 - u12 * u13) * r2
        pivot = entry(strips, top + 3, top + 3) - u03 * u03 - u13 * u13 - u23 * u23
        r3 = _reciprocal_root(pivot, ridge, top + 3 < n)

        for strip in range(home, n_strips):
            a = get(strips, strip, top) * r0
            b = (get(strips, strip, top + 1) - a * u01) * r1
            c = (get(strips, strip, top + 2) - a * u02 - b * u12) * r2
            d = (get(strips, strip, top + 3) - a * u03 - b * u13 - c * u23) * r3
            put(strips, strip, top, a)
            put(strips, strip, top + 1, b)
            put(strips, strip, top + 2, c)
            put(strips, strip, top + 3, d)
        set_entry(strips, top, top, r0)
        set_entry(strips, top + 1, top + 1, r1)
        set_entry(strips, top + 2, top + 2, r2)
        set_entry(strips, top + 3, top + 3, r3)


@inner
def substitute_back(strips: np.ndarray, n: int, column: int, solution: np.ndarray) -> None:
    """Finish the solve of a `column` that `factorize` carried along.

    `solution` is strips x lanes, and holds the answer end to end.
    """
    n_strips = -(-n // WIDTH)
    for home in range(n_strips - 1, -1, -1):
        top = home * WIDTH
        n_lanes = min(WIDTH, n - top)
        put(solution, home, 0.0)
        # First what the later strips contribute, in which no row waits for another.
        for lane in range(n_lanes):
            known = like(get(solution, 0), 0.0)
            for strip in range(home + 1, n_strips):
                known += get(strips, strip, top + lane) * get(solution, strip)
            put(solution, home, lane, entry(strips, top + lane, column) - sum_of_lanes(known))
        for lane in range(n_lanes - 1, -1, -1):
            value = get(solution, home, lane) * get(strips, home, top + lane, lane)
            put(solution, home, lane, value)
            for earlier in range(lane):
                share = get(strips, home, top + earlier, lane)
                put(solution, home, earlier, get(solution, home, earlier) - value * share)


def solve(matrices: np.ndarray, ridges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A stack of `rows`, each times the inverse of its matrix with its ridge on the diagonal."""
    return _solve(*(np.ascontiguousarray(stack, float) for stack in (matrices, ridges, rows)))


@kernel
def _solve(matrices: np.ndarray, ridges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    count, n_sides, n = rows.shape
    strips = new_strips(n, n + n_sides)
    solution = aligned_zeros(1, len(strips))[0]
    everything = np.arange(n)
    solutions = np.empty((count, n_sides, n))
    for at in range(count):
        gather(matrices[at], everything, n + n_sides, strips)
        for side in range(n_sides):
            for i in range(n):
                set_entry(strips, i, n + side, rows[at, side, i])
        factorize(strips, n, n + n_sides, ridges[at])
        for side in range(n_sides):
            substitute_back(strips, n, n + side, solution)
            for i in range(n):
                solutions[at, side, i] = solution[i // WIDTH, i % WIDTH]
    return solutions
