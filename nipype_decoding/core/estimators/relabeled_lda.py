"""LDA for many labelings of the same rows, where the classes are equally large.

Let K hold the products of the centered training rows, and let the orthonormal columns of E span a
labeling's contrasts between classes. The within-class scatter is then the total scatter less a term
of E's rank, so every score follows from ``Z = (K + ridge I)^-1 E`` (Treder 2019). The ridge differs
between labelings, because the shrinkage is estimated from each. One rotation makes K tridiagonal,
and each Z then costs a single pass over the rows.

With unequal classes the rows' weights depend on their labels, and nothing can be shared.
"""

from collections.abc import Sequence

import numpy as np

from nipype_decoding.core.estimators.base import held_out_scales
from nipype_decoding.core.estimators.shrinkage import Moments, shrink
from nipype_decoding.core.kernels.tridiagonal import solve_shifted, tridiagonalize
from nipype_decoding.core.splits import Fold

_FEWEST_LABELINGS = 16  # The rotation costs about as much as this many plain fits.


def can_share_a_basis(folds: Sequence[Fold]) -> bool:
    """Whether `RelabeledLDA` applies to these folds of one `FoldGroup`, and is worth it."""
    if len(folds) < _FEWEST_LABELINGS:
        return False
    return all(np.ptp(np.bincount(fold.labels[fold.train])) == 0 for fold in folds)


class RelabeledLDA:
    """In its arrays, c numbers the contrasts, n the training rows and p the labelings."""

    def __init__(self, folds: Sequence[Fold], penalty: float | None, rescale: bool) -> None:
        self._fold = folds[0]
        self._penalty = penalty
        self._rescale = rescale
        labels = np.array([fold.labels[fold.train] for fold in folds]).T
        n_classes = labels.max() + 1
        # Orthonormal columns that are orthogonal to a constant.
        basis = np.linalg.svd(np.ones((1, n_classes)))[2][1:].T
        self._codes = basis * np.sqrt(n_classes / len(labels))
        """Classes x c: the row of E that a member of each class has."""
        self._contrasts = np.ascontiguousarray(self._codes.T[:, labels])
        """E, as c x n x p."""

    def scores(self, grams: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Neighborhoods x classes x the tests of one labeling after another."""
        return np.array([self._scores(gram, size) for gram, size in zip(grams, sizes, strict=True)])

    def _scores(self, gram: np.ndarray, n_features: int) -> np.ndarray:
        products, tests = self._centered(gram)
        n_rows = len(products)
        diagonal, beside, rotation = tridiagonalize(products)
        moments = self._moments(products, n_features, mean_square=gram.diagonal().mean())
        shrunk = shrink(moments, self._penalty)
        ridges = n_rows * shrunk.ridge
        solved, with_contrasts, between = solve_shifted(
            diagonal, beside, ridges, rotation @ self._contrasts
        )
        # Taking the classes' means out of the scatter multiplies Z by the inverse of ridge E'Z.
        correction = np.linalg.inv(with_contrasts * ridges[:, None, None])
        mixing = correction @ self._codes.T * (n_rows / shrunk.kept)[:, None, None]

        # Half of what each class's own mean scores.
        offsets = np.einsum("kc,pcd,pdk->kp", self._codes, between, mixing) / 2
        # Z is still rotated, so the tests' products are rotated to meet it.
        tested = solved.mT @ (rotation @ tests)
        scores = np.einsum("cpt,pck->kpt", tested, mixing, order="C")
        scores -= offsets[:, :, None]
        return scores.reshape(len(scores), -1)

    def _centered(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """K, and n x tests of products with the tests, all about the training rows' mean."""
        rows = gram[self._fold.train]
        rows -= rows.mean(axis=0)
        products = rows.take(self._fold.train, axis=1)
        tests = rows.take(self._fold.test, axis=1)
        if self._rescale:
            tests *= held_out_scales(gram.diagonal(), self._fold)
        with_mean = products.mean(axis=1, keepdims=True)
        products -= with_mean
        return products, tests - with_mean

    def _moments(self, products: np.ndarray, n_features: int, mean_square: float) -> Moments:
        """Of each labeling's covariance, whose residuals have the products (I - EE')K(I - EE')."""
        contrasts = self._contrasts
        n_rows = len(products)
        applied = products @ contrasts
        between = np.einsum("cnp,dnp->cdp", contrasts, applied)

        # Each residual's squared length: the diagonal of K - 2 KEE' + E(E'KE)E'.
        lengths = np.einsum("cdp,dnp->cnp", between, contrasts)
        lengths -= applied
        lengths -= applied
        lengths = np.einsum("cnp,cnp->np", lengths, contrasts)
        lengths += products.diagonal()[:, None]

        # The sum of that matrix's squared entries, expanded likewise.
        squares = np.vdot(products, products) - 2 * np.einsum("cnp,cnp->p", applied, applied)
        squares += (between**2).sum(axis=(0, 1))
        return Moments(
            trace=(products.trace() - between.trace()) / n_rows,
            squares=squares / n_rows**2,
            fourth=np.einsum("np,np->p", lengths, lengths) / n_rows**2,
            n_rows=n_rows,
            n_features=n_features,
            mean_square=np.asarray(mean_square),
        )
