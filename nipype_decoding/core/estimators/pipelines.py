"""The built-in estimators as scikit-learn objects, with selection, PCA and tuning inside."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, SelectorMixin, f_classif, f_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from nipype_decoding.core.estimators.base import Recipe


class TypicalLength(TransformerMixin, BaseEstimator):
    """Scales test patterns to the training patterns' length, and leaves those as they are."""

    def fit(self, data: np.ndarray, labels: Any = None) -> TypicalLength:
        self.length_ = np.sqrt(np.einsum("ij,ij->", data, data) / len(data))
        return self

    def fit_transform(self, data: np.ndarray, labels: Any = None, **unused: Any) -> np.ndarray:
        self.fit(data)
        return data

    def transform(self, data: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(data, axis=1, keepdims=True)
        return data * (self.length_ / np.where(lengths > 0, lengths, 1))


class StrongestFeatures(SelectorMixin, BaseEstimator):
    """The `k` features with the largest F, or all there are in a small neighborhood."""

    def __init__(self, k: int, continuous: bool) -> None:
        self.k = k
        self.continuous = continuous

    def fit(self, data: np.ndarray, labels: np.ndarray) -> StrongestFeatures:
        score = f_regression if self.continuous else f_classif
        if len(labels) <= len(set(labels)) * (not self.continuous) or len(labels) < 3:
            score = _variance  # One pattern per class leaves no noise for an F.
        selector = SelectKBest(score, k=min(self.k, data.shape[1]))
        self.kept_ = selector.fit(data, labels).get_support()
        return self

    def _get_support_mask(self) -> np.ndarray:
        return self.kept_


def _variance(data: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return data.var(axis=0)


class FirstComponents(TransformerMixin, BaseEstimator):
    """PCA that keeps `n_components`, or all there are in a small neighborhood."""

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def fit(self, data: np.ndarray, labels: Any = None) -> FirstComponents:
        count = max(1, min(self.n_components, len(data) - 1, data.shape[1]))
        fitted = PCA(count, svd_solver="full").fit(data)
        self.mean_ = fitted.mean_
        self.components_ = fitted.components_
        return self

    def transform(self, data: np.ndarray) -> np.ndarray:
        return (data - self.mean_) @ self.components_.T


def build(
    recipe: Recipe,
    penalties: Sequence[float],
    n_selected: Sequence[int],
    n_components: Sequence[int],
    centered: bool,
    rescale: bool = True,
) -> Any:
    """A pipeline; inside a grid search where any of the lists offers a choice."""
    # The options for each step. A step without any is left out.
    choices: dict[str, list] = {
        "length": [TypicalLength()] if centered and rescale and not recipe.predicts_numbers else [],
        "select": [StrongestFeatures(count, recipe.predicts_numbers) for count in n_selected],
        "reduce": [FirstComponents(count) for count in n_components],
        "model": [recipe.twin(penalty, centered) for penalty in penalties]
        or [recipe.twin(None, centered)],
    }
    pipeline = Pipeline([(name, steps[0]) for name, steps in choices.items() if steps])
    grid = {name: steps for name, steps in choices.items() if len(steps) > 1}
    if not grid:
        return pipeline
    scoring = "neg_mean_squared_error" if recipe.predicts_numbers else _balanced_accuracy
    return GridSearchCV(pipeline, grid, scoring=scoring, error_score="raise")


def _balanced_accuracy(model: Any, data: np.ndarray, labels: np.ndarray) -> float:
    """scikit-learn's own scorer takes longer than a small fit."""
    hits = model.predict(data) == labels
    return float(np.mean([hits[labels == label].mean() for label in np.unique(labels)]))
