"""Methods that rest on the classifier's evidence for each trial."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from nipype_decoding.core.analyses.evidence import connectivity, trial_evidence, users_column
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.neighborhoods import Neighborhoods, Regions
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.samples import result_labels
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import column
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.base import Given
from nipype_decoding.methods.fitting import Fitting


@dataclass(frozen=True)
class Applied(Fitting):
    """Apply a classifier to trials of other classes, as in studies of imagery or reactivation.

    Parameters
    ----------
    target, splits, center, whiten, estimator
        As in `trial_evidence`. `splits` says which rows train and which test.

    Examples
    --------
    >>> from nipype_decoding import LeaveOut
    >>> Applied("item", splits=LeaveOut(train={"task": "seen"}, test={"task": "imagined"})).kind
    'applied'
    """

    kind = "applied"

    def check(self, given: Given) -> None:
        if given.over.gives_maps or not self.splits.train:
            raise InputError("Applying a classifier needs regions, and rows to train and test on.")
        self.check_splits(given.patterns, self.splits_for(given), open_tests=True)

    def run(self, given: Given) -> list[Output]:
        table = trial_evidence(given.patterns, self.target, **self.options(given))
        roles = given.patterns.roles
        names = [*given.sets(self.splits.by), *filter(None, [roles.time])]
        labels = result_labels({name: column(table, users_column(name)) for name in names}, roles)

        # Test trials need not belong to any class that trained.
        labels["trials"] = column(table, users_column(self.target)).fillna("unlabeled")

        # The mean evidence for each class, per kind of trial, becomes a result that the group can
        # test.
        evidence = table.filter(regex="^evidence_.").rename(
            columns=lambda name: name.removeprefix("evidence_")
        )
        keys = [values.rename(name) for name, values in labels.items()]
        means = evidence.groupby([*keys, table["region"]], sort=False).mean()

        # From a column per class, to a row per class and a column per region.
        wide = means.rename_axis(columns="class").stack().unstack("region", sort=False)
        samples = wide.index.to_frame(index=False).assign(statistic="evidence", chance=0.0)
        result = Patterns(wide.to_numpy(), samples, Features(tuple(wide.columns)))
        return [Output(result), Output(table, "evidence")]

    def describe(self, given: Given) -> Iterator[str]:
        yield f"Each test trial's evidence for each class was read in {given.place}."
        yield from self.describe_fitting(given)


@dataclass(frozen=True)
class Connectivity(Fitting):
    """Informational connectivity between regions, or from `seeds` to every searchlight.

    Parameters
    ----------
    target, seeds, splits, center, whiten, estimator
        As in `connectivity`.

    Examples
    --------
    >>> Connectivity("category", seeds=Regions({"ffa": "ffa.nii.gz"})).seeds.describe()
    'the region ffa'
    """

    _: KW_ONLY
    seeds: Regions | None = None

    kind = "connectivity"
    file_fields = ("seeds",)

    def for_participant(self, label: str) -> Self:
        return replace(self, seeds=self.seeds and self.seeds.for_participant(label))

    def regions(self) -> list[Neighborhoods]:
        return [self.seeds] if self.seeds else []

    def check(self, given: Given) -> None:
        if given.over.gives_maps and not self.seeds:
            raise InputError("Connectivity with a searchlight needs seed regions.")
        self.check_splits(given.patterns, self.splits_for(given))

    def run(self, given: Given) -> list[Output]:
        # The seeds reach a participant's own space by the same warp as the other regions.
        seeds = self.seeds and replace(self.seeds, lookup=given.over.lookup)
        return [
            Output(connectivity(given.patterns, self.target, seeds=seeds, **self.options(given)))
        ]

    def describe(self, given: Given) -> Iterator[str]:
        yield from self.describe_fitting(given)
        seeds = self.seeds.describe() if self.seeds else "each other one"
        yield (
            f"Held-out trials' evidence in {given.place} was correlated with that in "
            f"{seeds}, less each class's mean in its fold."
        )
