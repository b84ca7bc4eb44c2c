"""scikit-learn objects that are the same models as the compiled fitters.

They stand in wherever selection or PCA comes first.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import class_weights, predict_by_votes
from nipype_decoding.core.estimators.shrinkage import LEAST_SHRINKAGE
from nipype_decoding.core.estimators.svm import TOO_EXTREME
from nipype_decoding.core.kernels.active_set import solve_one

MAX_LDA_FEATURES = 5000


class LdaTwin(ClassifierMixin, BaseEstimator):
    """Linear discriminants with equal priors, by default with Ledoit and Wolf's shrinkage."""

    def __init__(self, shrinkage: float | None = None) -> None:
        self.shrinkage = shrinkage

    def fit(self, data: np.ndarray, labels: np.ndarray) -> LdaTwin:
        if data.shape[1] > MAX_LDA_FEATURES:
            raise InputError(
                f"After selection, LDA takes up to {MAX_LDA_FEATURES:,} features, and has "
                f"{data.shape[1]:,}. Select fewer, or all of them by leaving the selection out."
            )
        self.classes_, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        means = np.array([data[codes == code].mean(axis=0) for code in range(len(counts))])
        # Every class counts alike in the covariance.
        weights = np.sqrt(len(data) / (len(counts) * counts[codes]))
        residuals = weights[:, None] * (data - means[codes])
        if residuals.any():
            estimate = ledoit_wolf_shrinkage(residuals, assume_centered=True)
            shrinkage = self.shrinkage or max(estimate, LEAST_SHRINKAGE)
            priors = np.full(len(counts), 1 / len(counts))
            model = LinearDiscriminantAnalysis("lsqr", shrinkage, priors).fit(data, labels)
            self.coef_ = model.coef_
            self.intercept_ = model.intercept_
        else:  # Without spread within the classes, the nearest mean wins.
            terms = np.c_[means, -(means**2).sum(axis=1) / 2]
            terms = np.diff(terms, axis=0) if len(counts) == 2 else terms
            self.coef_ = terms[:, :-1]
            self.intercept_ = terms[:, -1]
        return self

    def decision_function(self, data: np.ndarray) -> np.ndarray:
        scores = data @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, data: np.ndarray) -> np.ndarray:
        scores = self.decision_function(data)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


class RidgeTwin(RegressorMixin, BaseEstimator):
    """Ridge regression, whose default penalty is the training patterns' mean squared length."""

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, data: np.ndarray, targets: np.ndarray) -> RidgeTwin:
        model = Ridge(self.alpha or data.var(axis=0).sum() or 1.0).fit(data, targets)
        self.coef_ = model.coef_
        self.intercept_ = model.intercept_
        return self

    def predict(self, data: np.ndarray) -> np.ndarray:
        return data @ self.coef_ + self.intercept_


class _ByPairs(ClassifierMixin, BaseEstimator):
    """One class against another. Weights and decision values follow the conventions of ``SVC``."""

    decision_function_shape = "ovo"

    def _pairs(self, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each pair's rows, and which of them are of its second class."""
        self.classes_ = np.unique(labels)
        for first, second in combinations(self.classes_, 2):
            rows = np.flatnonzero((labels == first) | (labels == second))
            yield rows, labels[rows] == second

    def _favoring_second(self, data: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @property
    def _sign(self) -> int:
        # SVC's values favor the second class if there are two, and otherwise the first of each
        # pair.
        return 1 if len(self.classes_) == 2 else -1

    def decision_function(self, data: np.ndarray) -> np.ndarray:
        values = self._sign * self._favoring_second(data)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, data: np.ndarray) -> np.ndarray:
        return self.classes_[predict_by_votes(self._favoring_second(data), len(self.classes_))]


class LogisticTwin(_ByPairs):
    """Logistic regression on standardized features."""

    def __init__(self, c: float = 1.0, balanced: bool = False) -> None:
        self.c = c
        self.balanced = balanced

    def fit(self, data: np.ndarray, labels: np.ndarray) -> LogisticTwin:
        weights = []
        intercepts = []
        class_weight = "balanced" if self.balanced else None
        for rows, positive in self._pairs(labels):
            scaler = StandardScaler().fit(data[rows])
            model = LogisticRegression(
                alpha=1 / self.c, class_weight=class_weight, tol=1e-8, max_iter=9999
            )
            model.fit(scaler.transform(data[rows]), positive)
            # The scaling is folded into the weights, which then apply to raw features.
            weights.append(model.coef_[0] / scaler.scale_)
            intercepts.append(model.intercept_[0] - weights[-1] @ scaler.mean_)
        self.coef_ = self._sign * np.array(weights)
        self.intercept_ = self._sign * np.array(intercepts)
        return self

    def _favoring_second(self, data: np.ndarray) -> np.ndarray:
        return self._sign * (data @ self.coef_.T + self.intercept_)


class SvmTwin(_ByPairs):
    """``SVC``, through the compiled solver.

    With class weights and a small C, every multiplier is at its bound and any intercept in a range
    is optimal. Rounding makes libsvm take one end of it, and so predict a single class.
    """

    def __init__(self, kernel: str = "linear", c: float = 1.0, balanced: bool = False) -> None:
        self.kernel = kernel
        self.c = c
        self.balanced = balanced

    def fit(self, data: np.ndarray, labels: np.ndarray) -> SvmTwin:
        self.train_ = data
        gram = self._products(data)
        codes = np.unique(labels, return_inverse=True)[1]
        bounds = self.c * (class_weights(codes) if self.balanced else np.ones(len(codes)))
        multipliers = []
        intercepts = []
        for rows, positive in self._pairs(labels):
            signs = np.where(positive, 1.0, -1.0)
            alpha = np.zeros(len(rows))
            q = gram[np.ix_(rows, rows)] * np.outer(signs, signs)
            margins = np.ones(len(rows))
            gradient = np.empty(len(rows))
            intercepts.append(solve_one(q, signs, bounds[rows], margins, True, alpha, gradient))
            multipliers.append(np.bincount(rows, alpha * signs, len(data)))
        if np.isnan(intercepts).any():
            raise InputError(TOO_EXTREME)
        self.multipliers_ = np.array(multipliers)
        self.biases_ = np.array(intercepts)
        if self.kernel == "linear":
            self.coef_ = self._sign * self.multipliers_ @ data
        return self

    def _products(self, data: np.ndarray) -> np.ndarray:
        mean = self.train_.mean(axis=0)  # A shared offset changes nothing, and would cost digits.
        if self.kernel == "linear":
            return (data - mean) @ (self.train_ - mean).T
        width = self.train_.var() * data.shape[1] or 1.0
        return np.exp(-cdist(data, self.train_, "sqeuclidean") / width)

    def _favoring_second(self, data: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return (data - self.train_.mean(axis=0)) @ self.coef_.T * self._sign + self.biases_
        return self._products(data) @ self.multipliers_.T + self.biases_

    def predict(self, data: np.ndarray) -> np.ndarray:
        values = self._favoring_second(data)
        return self.classes_[predict_by_votes(values, len(self.classes_), self.balanced)]
