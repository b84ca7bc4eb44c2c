"""What the methods share that fit an estimator."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from nipype_decoding.core.choices import N_NULL_MAPS
from nipype_decoding.core.errors import in_prose
from nipype_decoding.core.estimators.choice import (
    Estimator,
    check_inner_folds,
    describe_estimator,
    predicts_numbers,
    resolve,
)
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.splits import LeaveOut, as_splits
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.base import Given, Method


@dataclass(frozen=True)
class Fitting(Method):
    """The fields are the parameters of `decode`. Time bins are analyzed separately."""

    target: str
    _: KW_ONLY
    splits: LeaveOut = LeaveOut()  # noqa: RUF009  (it is frozen)
    center: bool = True
    whiten: bool = True
    estimator: Estimator = Estimator()  # noqa: RUF009

    def __post_init__(self) -> None:
        # A name or a scikit-learn object may stand for either.
        object.__setattr__(self, "estimator", resolve(self.estimator))
        object.__setattr__(self, "splits", as_splits(self.splits))

    def splits_for(self, given: Given) -> LeaveOut:
        """`splits`, with a map for each bin unless it trains and tests across them."""
        splits = self.splits
        time_bin = given.patterns.roles.bin
        # A side is a column's name, or a dictionary whose keys are columns.
        for side in (splits.train, splits.cross):
            if time_bin in ([side] if isinstance(side, str) else side or ()):
                return splits
        return replace(splits, by=given.sets(splits.by))

    def options(self, given: Given) -> dict[str, Any]:
        """The arguments that the functions of the core share."""
        return {
            "over": given.over,
            "splits": self.splits_for(given),
            "center": self.center,
            "whiten": self.whiten,
            "estimator": self.estimator,
            "num_threads": given.num_threads,
        }

    def check_splits(self, patterns: Patterns, splits: LeaveOut, open_tests: bool = False) -> None:
        """Refuse splits that leak, or that lack a class."""
        if patterns.roles.bin and splits.train == splits.test == patterns.roles.bin:
            # Every pair of times has the folds of one time.
            splits = replace(splits, train=None, test=None, by=[*splits.by, patterns.roles.bin])
        partitions = splits.partitions(
            patterns.samples,
            self.target,
            self.center,
            predicts_numbers(self.estimator),
            roles=patterns.roles,
            open_tests=open_tests,
        )
        check_inner_folds(self.estimator, partitions)

    def describe_fitting(self, given: Given) -> Iterator[str]:
        """How the patterns were prepared, and what was fitted to which."""
        roles = given.patterns.roles
        if self.whiten and given.patterns.noise is not None:
            yield (
                "Each neighborhood was whitened by the covariance of its residuals, shrunk toward "
                "its diagonal (Walther et al., 2016)."
            )
        elif self.whiten and self.center:
            yield "Features that differed in their noise were scaled by it, in the training rows."
        if self.center:
            yield "Patterns were centered" + (" within each run." if roles.scans else ".")
        yield from describe_estimator(self.estimator)
        if self.center and not predicts_numbers(self.estimator):
            yield "The classes had equal weight."

        held_out = in_prose(self.splits.held_out(roles) or ["row"]).replace(
            "run_group", "group of runs"
        )
        if self.splits.cv:
            yield f"The folds were those of {self.splits.cv!r}."
        elif roles.exemplar and roles.scans:
            yield f"Each {held_out} was held out in turn, together with the tested exemplars."
        else:
            yield f"Each {held_out} was held out in turn."
        yield from self._describe_sides(given)

    def _describe_sides(self, given: Given) -> Iterator[str]:
        splits = self.splits
        time_bin = given.patterns.roles.bin
        sets = [name for name in given.sets(splits.by) if name != time_bin]
        if sets:
            yield f"Each level of {in_prose(sets)} was analyzed separately."
        if splits.cross:
            yield f"Models trained at one level of {splits.cross} were tested at the others."
        elif isinstance(splits.train, str):
            yield f"The model of each {splits.train} was also tested at every {splits.test}."
        elif splits.train and not isinstance(splits.test, str | None):
            train, test = (
                in_prose(f"{name} {_levels(value)}" for name, value in side.items())
                for side in (splits.train, splits.test)
            )
            yield f"Models were trained on {train}, and tested on {test}."


def _levels(value: Any) -> str:
    return in_prose(value, "or") if isinstance(value, list | tuple) else str(value)


@dataclass(frozen=True, kw_only=True)
class Permuting:
    """A test of each participant, by `n_permutations` of their labels. 0 gives none."""

    n_permutations: int = 0
    seed: int = 0

    def permutation_options(self) -> dict[str, Any]:
        """The arguments of `permutation_test`."""
        kept = min(self.n_permutations, N_NULL_MAPS)
        return {"n_permutations": self.n_permutations, "n_null_maps": kept, "seed": self.seed}

    def as_permutations(self, result: Patterns) -> Output:
        """P-values and null maps, with what they depend on beyond the analysis."""
        sentence = (
            f"Each participant was tested by up to {self.n_permutations:,} permutations of the "
            "labels that kept runs and blocks whole, with the maximum as the correction. That "
            "shows that this person's data hold information, and says nothing about others."
        )
        return Output(result, metadata=self.draws() | {"Methods": {"Analysis": [sentence]}})

    def draws(self) -> dict[str, Any]:
        """The entry of a sidecar that tells one set of permutations from another."""
        return {"Permutations": {"n_permutations": self.n_permutations, "seed": self.seed}}
