"""Any scikit-learn estimator, cloned and fitted for every fold of every neighborhood."""

from math import comb
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import (
    Fitter,
    numbered_folds,
    pair_differences,
    split_patterns,
    to_lanes,
)
from nipype_decoding.core.estimators.tuning import TOO_FEW_RUNS
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.splits import Fold, Partition


class Adapter(Fitter):
    """Where patterns are centered, a classifier's test patterns get the training patterns' length.

    With `distances`, decision values are distances from the boundary.
    """

    block_size = WIDTH
    needs_features = True

    def __init__(self, partition: Partition, model: Any, distances: bool) -> None:
        self._partition = partition
        self._distances = distances
        self._rescale = partition.is_centered and not (distances or partition.continuous)
        self._models = [with_inner_folds(model, partition, fold) for fold in partition.folds]
        self._classes = class_names(model, partition)

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        partition = self._partition
        n_pairs = 1 if partition.continuous else comb(len(self._classes), 2)
        values = np.zeros((len(data), len(partition.tests), n_pairs))
        predicted = np.zeros(values.shape[:2])
        for at, patterns in enumerate(data.patterns()):
            for number, (tests, fold) in enumerate(numbered_folds(partition)):
                train, test = split_patterns(patterns, fold, self._rescale)
                # The patterns are known to be finite, and checking again would slow down each small
                # fit.
                with config_context(assume_finite=True):
                    fitted = self.fit(number, train)
                    predicted[at, tests], values[at, tests] = self.apply(fitted, test, decisions)
                if self._distances:
                    values[at, tests] *= _distance_factor(fitted, train)
        return to_lanes(predicted), to_lanes(values)

    def fit(self, fold_number: int, train: np.ndarray) -> Any:
        """A copy of the model, fitted to that fold's training patterns."""
        targets = targets_for(self._classes, self._partition, self._partition.folds[fold_number])
        return clone(self._models[fold_number]).fit(train, targets)

    def apply(self, model: Any, test: np.ndarray, decisions: bool) -> tuple[np.ndarray, Any]:
        """A fitted model's predictions and, if asked for, tests x pairs of decision values."""
        if self._partition.continuous:
            numbers = np.ravel(model.predict(test))
            return numbers, numbers[:, None]
        codes = (model.predict(test)[:, None] == self._classes).argmax(axis=1)
        return codes, pair_decisions(model, test, self._classes) if decisions else 0


def class_names(model: Any, partition: Partition) -> np.ndarray:
    """What the model is told the classes are: numbers, unless its ``class_weight`` names them."""
    is_named = any(
        name.endswith("class_weight") and isinstance(value, dict)
        for name, value in model.get_params().items()
    )
    return partition.classes if is_named else np.arange(len(partition.classes))


def targets_for(classes: np.ndarray, partition: Partition, fold: Fold) -> np.ndarray:
    """What the training rows are fitted to."""
    return partition.targets(fold) if partition.continuous else classes[fold.labels[fold.train]]


def final_step(model: Any) -> Any:
    """The fitted estimator at the end of any searches and pipelines."""
    while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
        model = model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_
    return model


def votes_by_pairs(model: Any) -> bool:
    """Whether it fits one class against another, as ``SVC`` does."""
    return hasattr(model, "decision_function_shape")


def _distance_factor(model: Any, train: np.ndarray) -> float:
    """What turns decision values into distances. Without weights there is no boundary."""
    weights = getattr(final_step(model), "coef_", None)
    if weights is None:
        return 1.0
    length = float(np.linalg.norm(weights))
    # Weights that are zero but for rounding give no distance.
    return 1 / length if length**2 * train.var(axis=0).sum() > 1e-6 else 0.0


def with_inner_folds(model: Any, partition: Partition, fold: Fold) -> Any:
    """`model`, with any search inside it holding out whole runs, as the outer folds do.

    That replaces a ``cv`` that is None, a number of folds, or a splitter that wants groups.
    """
    parameters = model.get_params()
    units = partition.units[fold.train]
    changes = {}
    # Each step that has a `cv`, by the prefix of its parameters.
    owners = [name.removesuffix("cv") for name in parameters if name.split("__")[-1] == "cv"]
    for owner in owners:
        cv = parameters[f"{owner}cv"]
        count = len(np.unique(units))
        is_number = cv is None or isinstance(cv, int)
        is_nested = any(owner != other and owner.startswith(other) for other in owners)
        # A search within a search sees other rows, and a splitter of the user's own is left alone.
        if is_nested or not (is_number or "Group" in type(cv).__name__):
            continue
        if count < 2:
            raise InputError(TOO_FEW_RUNS)
        if is_number:
            cv = LeaveOneGroupOut() if cv is None or cv >= count else GroupKFold(cv)
        changes[f"{owner}cv"] = list(cv.split(units, fold.labels[fold.train], units))
    return clone(model).set_params(**changes) if changes else model


def pair_decisions(model: Any, data: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Samples x pairs of `classes`, positive for the second of each pair."""
    last = final_step(model)
    if votes_by_pairs(last):
        last.decision_function_shape = "ovo"
    elif "ovo" in map(str, last.get_params().values()) and len(classes) > 2:
        raise InputError(f"{model!r} must give one score per class; use its 'ovr' shape.")
    if hasattr(model, "decision_function"):
        scores = model.decision_function(data)
    elif hasattr(model, "predict_proba"):
        scores = model.predict_proba(data)
    else:
        raise InputError(f"{model!r} has neither decision_function nor predict_proba.")
    positions = [list(model.classes_).index(name) for name in classes]
    # Two classes have one score, which is the second one's lead.
    if scores.ndim == 1:
        scores = np.c_[np.zeros_like(scores), scores]
    elif votes_by_pairs(last):
        # libsvm's values favor the first class of each pair, in its own order of the classes.
        first, second = np.triu_indices(len(classes), 1)
        margins = np.zeros((len(data), len(classes), len(classes)))
        margins[:, first, second] = -scores
        margins[:, second, first] = scores
        return margins[:, np.take(positions, first), np.take(positions, second)]
    return pair_differences(scores[:, positions])
