"""The discriminants that scikit-learn's interface carries."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from nipype_decoding.core.estimators.logistic import logistic_decisions

_ROUNDS = 4


def sparse_logistic(l1_ratio: float, c: float) -> Any:
    """L1 or elastic-net logistic regression."""
    model = LogisticRegression(
        alpha=1 / c, l1_ratio=l1_ratio, solver="saga", max_iter=5000, tol=1e-3, random_state=0
    )
    return make_pipeline(StandardScaler(), model)


def on_samples(estimator: Any, n_channels: int) -> Any:
    """`estimator`, given trials x channels x samples."""
    return make_pipeline(
        FunctionTransformer(_unflatten, kw_args={"n_channels": n_channels}), estimator
    )


def _unflatten(data: np.ndarray, n_channels: int) -> np.ndarray:
    return data.reshape(len(data), n_channels, -1)


class Bilinear(ClassifierMixin, BaseEstimator):
    """One weight per channel times one per sample (Dyrholm, Christoforou and Parra 2007).

    Each set of weights is in turn a logistic regression, given the other.
    """

    def __init__(self, c: float = 1.0) -> None:
        self.c = c

    def fit(self, data: np.ndarray, labels: np.ndarray) -> Bilinear:
        self.classes_, codes = np.unique(labels, return_inverse=True)
        difference = data[codes == 1].mean(axis=0) - data[codes == 0].mean(axis=0)
        difference /= data.std(axis=(0, 2))[:, None]
        # Start from the time course that dominates the difference between the classes.
        self.temporal_ = np.linalg.svd(difference, full_matrices=False)[2][0]
        # With one set of weights held fixed, the other is a plain logistic regression.
        for _ in range(_ROUNDS):
            self.spatial_, _ = self._weights(data @ self.temporal_, codes)
            self.temporal_, self.intercept_ = self._weights(self.spatial_ @ data, codes)
        return self

    def _weights(self, inputs: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float]:
        # The outputs for unit inputs and for zero give the weights and the intercept.
        probes = np.eye(inputs.shape[1] + 1, inputs.shape[1])
        (outputs,) = logistic_decisions(inputs, codes[None] == 1, probes, 1 / self.c)
        return outputs[:-1] - outputs[-1], outputs[-1]

    def decision_function(self, data: np.ndarray) -> np.ndarray:
        return self.spatial_ @ data @ self.temporal_ + self.intercept_

    def predict(self, data: np.ndarray) -> np.ndarray:
        return self.classes_[(self.decision_function(data) > 0) * 1]
