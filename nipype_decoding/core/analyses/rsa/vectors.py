"""How alike two RDMs are, once each is a vector over the pairs of conditions."""

import numpy as np
from scipy.linalg import orth

from nipype_decoding.core.choices import COMPARISONS
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.kernels.pairs import average_ranks, kendall_tau_a


def ranks(rdms: np.ndarray) -> np.ndarray:
    """Of each row. A row with a missing value has none."""
    rdms = np.ascontiguousarray(rdms, float)
    known = ~np.isnan(rdms.sum(axis=1, keepdims=True))
    found = average_ranks(rdms, np.argsort(rdms, axis=1))
    return found if known.all() else np.where(known, found, np.nan)


class Comparison:
    """Fits models x pairs to RDMs, over the pairs that every model has."""

    def __init__(self, models: np.ndarray, method: str, nuisance: np.ndarray | None = None) -> None:
        if method not in COMPARISONS:
            raise InputError(f"method takes {listing(COMPARISONS)}, not '{method}'.")
        nuisance = models[:0] if nuisance is None else nuisance
        if len(nuisance) and method == "kendall":
            raise InputError("Kendall's tau cannot partial out other models. Use 'spearman'.")
        used = np.isfinite(np.vstack([models, nuisance])).all(axis=0)
        if used.sum() < len(nuisance) + 3:
            raise InputError(f"{used.sum()} pairs of conditions are too few to compare RDMs.")
        self.used = slice(None) if used.all() else used
        self.is_ranked = method in ("spearman", "kendall")
        self._method = method
        nuisance = ranks(nuisance[:, used]) if self.is_ranked else nuisance[:, used]

        # What is taken out of every RDM: the nuisance models and, but for a cosine, the mean.
        columns = np.vstack([nuisance, np.ones((int(method != "cosine"), used.sum()))])
        lengths = np.linalg.norm(columns, axis=1, keepdims=True)
        columns = (columns / np.where(lengths > 0, lengths, 1)).T
        self._basis = orth(columns) if columns.size else columns
        self.models = self.standardize(models[:, used])
        self._weights = self.models.T
        if method == "regression":
            if np.linalg.matrix_rank(self.models) < np.count_nonzero(self.models.any(axis=1)):
                raise InputError("One model follows from the others. Leave it out.")
            # Each model's coefficient beside all the others.
            self._weights = np.linalg.pinv(self.models)

    def fits(self, rdms: np.ndarray) -> np.ndarray:
        """RDMs x models."""
        standardized = self.standardize(rdms[:, self.used])
        if self._method != "kendall":
            return standardized @ self._weights
        return np.transpose([self.likeness(standardized, model[None]) for model in self.models])

    def likeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of standardized RDMs, row by row."""
        if self._method != "kendall":
            return (first * second).sum(axis=1)
        # Rounded, so that values that were tied before standardizing still are.
        return kendall_tau_a(first.round(12), np.broadcast_to(second, first.shape).round(12))

    def standardize(self, rdms: np.ndarray) -> np.ndarray:
        """Rank, take out the nuisance, and scale to length 1; or to 0 where nothing is left."""
        rdms = ranks(rdms) if self.is_ranked else rdms
        removed = rdms @ self._basis
        left = rdms - removed @ self._basis.T
        squares = np.einsum("ij,ij->i", left, left)
        squares[squares <= 1e-20 * (removed**2).sum(axis=1)] = np.inf
        left /= np.sqrt(squares)[:, None]
        return left
