"""The compiled factorizations agree with LAPACK at every size around their tiles' edges."""

import numpy as np
import pytest

from nipype_decoding.core.kernels.cholesky import solve
from nipype_decoding.core.kernels.covariance import shared_products
from nipype_decoding.core.kernels.tridiagonal import tridiagonalize
from nipype_decoding.core.kernels.whitening import decorrelate, shrinkage_of

SIZES = [*range(1, 36), 63, 64, 65, 257]


def test_solve_equals_lapacks():
    rng = np.random.default_rng(0)
    for n in SIZES:
        data = rng.standard_normal((3, n, n // 2 + 1))
        matrices = data @ data.mT
        ridges = rng.random(3) + 0.1
        sides = rng.standard_normal((3, rng.integers(1, 12), n))
        expected = np.linalg.solve(matrices + ridges[:, None, None] * np.eye(n), sides.mT).mT
        np.testing.assert_allclose(solve(matrices, ridges, sides), expected, atol=1e-9)


def test_tridiagonalize_is_a_rotation():
    rng = np.random.default_rng(0)
    for n in SIZES:
        data = rng.standard_normal((n, rng.integers(1, 2 * n + 1)))
        data[rng.random(n) < 0.2] = 0
        diagonal, beside, rotation = tridiagonalize(data @ data.T)
        expected = np.diag(diagonal) + np.diag(beside[:-1], 1) + np.diag(beside[:-1], -1)
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(n), atol=1e-12)
        np.testing.assert_allclose(rotation @ data @ data.T @ rotation.T, expected, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shared_products_hold_every_pair_that_a_neighborhood_needs(dtype):
    rng = np.random.default_rng(0)
    series = rng.standard_normal((301, 150)).astype(dtype)
    lists = [first + rng.permutation(40)[: rng.integers(1, 9)] for first in range(0, 262, 9)]
    starts = np.cumsum([0, *map(len, lists)])
    products = shared_products(series, starts, np.concatenate(lists).astype(np.uint32))
    for members in lists:
        expected = series[members] @ series[members].T
        found = products[np.ix_(members, members)]
        np.testing.assert_allclose(np.triu(found), np.triu(expected), atol=1e-3)


def test_whitened_products_are_mahalanobis_products():
    rng = np.random.default_rng(0)
    correlations = np.corrcoef(rng.standard_normal((500, 300)).cumsum(axis=1).T).astype(np.float32)
    lists = [rng.permutation(300)[:n] for n in rng.permutation(SIZES)]
    starts = np.cumsum([0, *map(len, lists)])
    patterns = rng.standard_normal((starts[-1], 5)).astype(np.float32)
    whitened = patterns.copy()
    decorrelate(correlations, starts, np.concatenate(lists).astype(np.uint32), 500, whitened)
    for start, members in zip(starts, lists, strict=False):
        matrix = correlations[np.ix_(members, members)].astype(float)
        share = shrinkage_of((matrix**2).sum() - len(matrix), len(matrix), 500)
        shrunk = (1 - share) * matrix + share * np.eye(len(matrix))
        before = patterns[start : start + len(members)]
        after = whitened[start : start + len(members)]
        expected = before.T @ np.linalg.solve(shrunk, before)
        np.testing.assert_allclose(after.T @ after, expected, atol=1e-4 * expected.max())
