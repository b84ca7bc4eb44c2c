"""Which estimator is meant, and the fastest way to fit it."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from nipype_decoding.core.errors import InputError, in_prose, listing
from nipype_decoding.core.estimators.base import Fitter, Recipe
from nipype_decoding.core.estimators.svm import LinearSVM
from nipype_decoding.core.estimators.table import RECIPES
from nipype_decoding.core.estimators.tuning import Tuned, inner_folds
from nipype_decoding.core.splits import Partition


@dataclass(frozen=True)
class Estimator:
    """A built-in estimator. Where a parameter has several values, the training runs choose one.

    Parameters
    ----------
    name
        For classes ``svm``, ``lda`` (with shrinkage), ``logistic``, and the nonlinear ``rbf`` and
        ``forest``. For numbers ``ridge`` and ``svr``.
    penalty
        C; for ``ridge`` alpha; for ``lda`` the shrinkage; for ``forest`` the share of features per
        split. By default C is 1, and ``lda`` and ``ridge`` set their own from the training runs.
    n_selected
        Keep this many features, those with the largest F in the training runs.
    n_components
        Then keep this many of the training runs' principal components.

    Examples
    --------
    >>> Estimator("svm", penalty=[0.01, 1]).penalties
    [0.01, 1.0]
    """

    name: str = "svm"
    _: KW_ONLY
    penalty: float | Sequence[float] = ()
    n_selected: int | Sequence[int] = ()
    n_components: int | Sequence[int] = ()

    def __post_init__(self) -> None:
        if self.name not in RECIPES:
            raise InputError(f"The estimators are {listing(RECIPES)}, not '{self.name}'.")
        largest = self.recipe.largest_penalty
        counts = [*self.selected_counts, *self.component_counts]
        if not all(0 < value <= largest for value in self.penalties) or min(counts, default=1) < 1:
            raise InputError(
                f"The penalty of '{self.name}' must be above 0 and at most {largest}, and numbers "
                "of features or components at least 1."
            )

    @property
    def recipe(self) -> Recipe:
        """Its row in the table of estimators."""
        return RECIPES[self.name]

    @property
    def penalties(self) -> list[float]:
        """`penalty` as a list."""
        return np.array(self.penalty, float, ndmin=1).tolist()

    @property
    def selected_counts(self) -> list[int]:
        """`n_selected` as a list."""
        return np.array(self.n_selected, int, ndmin=1).tolist()

    @property
    def component_counts(self) -> list[int]:
        """`n_components` as a list."""
        return np.array(self.n_components, int, ndmin=1).tolist()

    @property
    def is_tuned(self) -> bool:
        """Whether the training runs have anything to choose."""
        return max(len(self.penalties), len(self.selected_counts), len(self.component_counts)) > 1

    @property
    def is_compiled(self) -> bool:
        """Whether it runs without scikit-learn."""
        return bool(self.recipe.fitter) and not (self.selected_counts or self.component_counts)

    def to_sklearn(self, centered: bool = False, rescale: bool = True) -> Any:
        """The same model as a scikit-learn object.

        Parameters
        ----------
        centered
            Give it what goes with centering: class weights, and test patterns of typical length.
        rescale
            If false, test patterns keep their length even so.

        Returns
        -------
        sklearn.pipeline.Pipeline or sklearn.model_selection.GridSearchCV
        """
        from nipype_decoding.core.estimators.pipelines import build  # A second to import.

        counts = self.selected_counts, self.component_counts
        return build(self.recipe, self.penalties, *counts, centered=centered, rescale=rescale)


def resolve(estimator: Any) -> Any:
    """An `Estimator` for None or a name. A scikit-learn classifier or regressor stays as it is."""
    if estimator is None or isinstance(estimator, str):
        return Estimator(estimator or "svm")
    if not isinstance(estimator, Estimator) and _kind(estimator) not in ("classifier", "regressor"):
        raise InputError(
            f"estimator must be one of {listing(RECIPES)}, or a scikit-learn classifier or "
            f"regressor, not {estimator!r}."
        )
    return estimator


def _kind(model: Any) -> str | None:
    # A class has the method too, but cannot be fitted.
    is_model = hasattr(model, "__sklearn_tags__") and not isinstance(model, type)
    return model.__sklearn_tags__().estimator_type if is_model else None


def predicts_numbers(estimator: Any) -> bool:
    """Whether it is a regression."""
    estimator = resolve(estimator)
    if isinstance(estimator, Estimator):
        return estimator.recipe.predicts_numbers
    return _kind(estimator) == "regressor"


def describe_estimator(estimator: Any) -> Iterator[str]:
    """Sentences for the methods text."""
    estimator = resolve(estimator)
    if not isinstance(estimator, Estimator):
        yield f"The scikit-learn estimator {' '.join(repr(estimator).split())} was fitted."
        return
    steps = {
        "voxels with the largest F": estimator.selected_counts,
        "principal components": estimator.component_counts,
    }
    for step, counts in steps.items():
        if counts:
            yield f"The training runs' {in_prose(counts, 'or')} {step} were kept."
    recipe = estimator.recipe
    penalty = recipe.default_penalty
    if estimator.penalties:
        values = in_prose([f"{value:g}" for value in estimator.penalties], "or")
        penalty = f"{recipe.penalty_name} = {values}"
    yield recipe.words.format(penalty=penalty) + " was fitted."
    if estimator.is_tuned:
        yield "Those values were chosen by leaving out each of the training runs in turn."


def check_inner_folds(estimator: Any, partitions: Sequence[Partition]) -> None:
    """Refuse a search for which the training runs are too few."""
    if isinstance(estimator, Estimator) and estimator.is_tuned:
        for partition in partitions:
            inner_folds(partition, partition.folds[0])


def make_fitter(partition: Partition, estimator: Any, distances: bool = False) -> Fitter:
    """Bind `estimator` to a partition's folds.

    With `distances`, decision values are distances from the boundary.
    """
    estimator = resolve(estimator)
    if isinstance(estimator, Estimator) and estimator.is_compiled:
        make_compiled = estimator.recipe.fitter
        penalties = estimator.penalties
        assert make_compiled
        if not distances and len(penalties) > 1:
            return Tuned(partition, make_compiled, penalties)
        if not distances:
            return make_compiled(partition, next(iter(penalties), None))
        # Only the plain SVM's compiled form knows the length of its weights.
        if make_compiled is LinearSVM and len(penalties) <= 1:
            return LinearSVM(partition, next(iter(penalties), None), distances=True)
    from nipype_decoding.core.estimators.adapter import Adapter  # A second to import.

    if isinstance(estimator, Estimator):
        estimator = estimator.to_sklearn(partition.is_centered, rescale=not distances)
    return Adapter(partition, estimator, distances)
