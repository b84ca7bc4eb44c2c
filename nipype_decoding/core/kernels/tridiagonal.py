"""Solving one symmetric matrix with many different ridges on its diagonal.

Householder's reflections rotate it to a tridiagonal matrix, at a fifth of the cost of its
eigenvectors. A ridge commutes with that rotation, and a tridiagonal system takes one pass down its
rows and one back (Golub and Van Loan, Matrix Computations, sections 8.3 and 4.3).
"""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import WIDTH, aligned_zeros, get, put


@kernel
def tridiagonalize(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The diagonal of ``R @ matrix @ R.T``, the entries beside it, and the rotation R."""
    n = len(matrix)
    n_tiles = -(-n // WIDTH)
    tiled = aligned_zeros(n + 1, n_tiles)  # The last row is scratch.
    rows = tiled.reshape(n + 1, n_tiles * WIDTH)
    for i in range(n):
        for j in range(n):
            rows[i, j] = matrix[i, j]
    diagonal = np.empty(n)
    beside = np.zeros(n)

    # Row i turns into the vector v of the reflection I - vv' that clears it.
    for i in range(n):
        diagonal[i] = rows[i, i]
        beside[i] = _make_reflection(rows[i], i + 1, n)
        # Reflecting both sides subtracts vw' + wv', where w is Av less half its part along v.
        _combine_rows(tiled, tiled, rows[i], i + 1, n)
        along = 0.0
        for j in range(i + 1, n):
            along += rows[i, j] * rows[n, j]
        for j in range(i + 1, n):
            rows[n, j] -= along / 2 * rows[i, j]
        for j in range(i + 1, n):
            in_reflection = rows[i, j]
            in_product = rows[n, j]
            for tile in range((i + 1) // WIDTH, n_tiles):
                change = get(tiled, n, tile) * in_reflection + get(tiled, i, tile) * in_product
                put(tiled, j, tile, get(tiled, j, tile) - change)

    # Multiplied from the last to the first, each reflection touches only the corner below it.
    product = aligned_zeros(n, n_tiles)
    for i in range(n - 1, -1, -1):
        product[i, i // WIDTH, i % WIDTH] = 1.0
        _combine_rows(product, tiled, rows[i], i + 1, n)
        for j in range(i + 1, n):
            in_reflection = rows[i, j]
            for tile in range((i + 1) // WIDTH, n_tiles):
                put(product, j, tile, get(product, j, tile) - get(tiled, n, tile) * in_reflection)
    return diagonal, beside, product.reshape(n, n_tiles * WIDTH)[:, :n].T


@inner
def _make_reflection(row: np.ndarray, first: int, n: int) -> float:
    """Turn `row` into the v that folds its entries from `first` on into one. Return that one."""
    squares = 0.0
    for j in range(first):
        row[j] = 0.0
    for j in range(first, n):
        squares += row[j] ** 2
    if squares == 0.0:
        return 0.0
    folded = -np.copysign(np.sqrt(squares), row[first])  # The sign that avoids cancellation.
    scale = 1 / np.sqrt(squares - folded * row[first])
    row[first] -= folded
    for j in range(first, n):
        row[j] *= scale
    return folded


@inner
def _combine_rows(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, first: int, n: int
) -> None:
    """Put the weighted sum of `source`'s rows from `first` on into row n of `target`."""
    for tile in range(first // WIDTH, source.shape[1]):
        put(target, n, tile, 0.0)
        even = odd = get(target, n, tile)
        for j in range(first, n - 1, 2):
            even += get(source, j, tile) * weights[j]
            odd += get(source, j + 1, tile) * weights[j + 1]
        if (n - first) % 2:
            even += get(source, n - 1, tile) * weights[n - 1]
        put(target, n, tile, even + odd)


@kernel
def solve_shifted(
    diagonal: np.ndarray, beside: np.ndarray, ridges: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve ``(T + ridge I) Z = E`` for each ridge and its own E. Also return E'Z and E'TZ.

    E and Z are columns x rows x ridges, and their products are ridges x columns x columns.
    """
    n_columns, n, count = sides.shape
    # The pivots of each ridge's elimination. The innermost loops run over ridges, and vectorize.
    reciprocals = np.empty((n, count))
    for p in range(count):
        reciprocals[0, p] = 1 / (diagonal[0] + ridges[p])
    for i in range(1, n):
        for p in range(count):
            pivot = diagonal[i] + ridges[p] - beside[i - 1] ** 2 * reciprocals[i - 1, p]
            reciprocals[i, p] = 1 / pivot

    # One pass down the rows, and one back.
    solved = sides.copy()
    for z in solved:
        for i in range(1, n):
            for p in range(count):
                z[i, p] -= beside[i - 1] * reciprocals[i - 1, p] * z[i - 1, p]
        for i in range(n - 1, -1, -1):
            below = z[min(i + 1, n - 1)]  # The last row has a zero beside it.
            for p in range(count):
                z[i, p] = (z[i, p] - beside[i] * below[p]) * reciprocals[i, p]

    plain = np.zeros((n_columns, n_columns, count))
    through = np.zeros((n_columns, n_columns, count))
    for c in range(n_columns):
        for d in range(n_columns):
            z = solved[d]
            for i in range(n):
                above = z[max(i - 1, 0)]
                below = z[min(i + 1, n - 1)]
                left = beside[i - 1] if i else 0.0
                for p in range(count):
                    applied = left * above[p] + diagonal[i] * z[i, p] + beside[i] * below[p]
                    plain[c, d, p] += sides[c, i, p] * z[i, p]
                    through[c, d, p] += sides[c, i, p] * applied
    return solved, plain.transpose(2, 0, 1), through.transpose(2, 0, 1)
