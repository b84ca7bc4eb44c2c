"""Distance to bound."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from nipype_decoding.core.analyses.distance import distance_to_bound, prepare
from nipype_decoding.core.choices import N_NULL_MAPS
from nipype_decoding.core.errors import InputError, warn
from nipype_decoding.core.folds import with_folds
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.tables import column
from nipype_decoding.io.behavior import read_exemplar_times, unmatched
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.base import Given, Workload
from nipype_decoding.methods.fitting import Fitting, Permuting


@dataclass(frozen=True)
class DistanceToBound(Permuting, Fitting):
    """Decode two classes, and correlate distances from the boundary with reaction times.

    Parameters
    ----------
    target, splits, center, whiten, estimator, exemplar, in_sample, n_permutations, seed
        As in `distance_to_bound`.
    behavior_file
        A table of reaction times per `exemplar`. By default the samples have their own.
    rt_column
        The column of the reaction times.

    Examples
    --------
    >>> DistanceToBound("animacy", exemplar="image", behavior_file="times.tsv").needs_times()
    False
    """

    _: KW_ONLY
    exemplar: str | None = None
    behavior_file: str | None = None
    rt_column: str = "response_time"
    in_sample: bool = False

    kind = "distance-to-bound"
    file_fields = ("behavior_file",)
    incidental = ("n_permutations", "seed")

    def needs_times(self) -> bool:
        return not self.behavior_file

    def check(self, given: Given) -> None:
        self._timed(given)

    def _timed(self, given: Given) -> tuple[Patterns, list[str]]:
        """The patterns with their folds and reaction times, and notes on those."""
        patterns = with_folds(given.patterns, self.target)
        notes: list[str] = []
        lacking: list[str] = []
        if self.behavior_file:
            if not self.exemplar:
                raise InputError("A behavior file needs the exemplar column that both tables have.")
            times, notes = read_exemplar_times(
                self.behavior_file, self.exemplar, self.target, self.rt_column
            )
            exemplars = column(patterns.samples, self.exemplar).astype(str)
            # Every pattern of an exemplar gets the time that the other people took for it.
            patterns = patterns.assign(**{self.rt_column: exemplars.map(times)})
            lacking = unmatched(times, exemplars, Path(self.behavior_file).name)
        try:
            splits = self.splits_for(given)
            prepare(
                patterns.samples, self.target, self.rt_column, splits, self.center, patterns.roles
            )
        except InputError as error:
            # Exemplars that did not match are the likely cause, so they are named along with it.
            raise InputError(" ".join([str(error), *lacking])) from None
        for message in lacking:
            warn(message)
        return patterns, notes

    def correlate(self, given: Given, **permutations: Any) -> Output:
        """Every statistic in one result."""
        patterns, notes = self._timed(given)
        result = distance_to_bound(
            patterns,
            self.target,
            self.rt_column,
            exemplar=self.exemplar,
            in_sample=self.in_sample,
            with_distances=not given.over.gives_maps,
            **self.options(given),
            **permutations,
        )
        return Output(result, metadata={"Notes": notes})

    def run(self, given: Given) -> list[Output]:
        output = self.correlate(given, **self.permutation_options())
        result = output.content
        # The permutations are saved apart, since they depend on more settings than the rest.
        is_test = result.samples["statistic"].isin(["p", "null", "pRho", "nullRho"])
        outputs = [Output(result.take(~is_test), metadata=output.metadata)]
        if is_test.any():
            outputs.append(self.as_permutations(result.take(is_test)))
        return outputs

    def workload(self, given: Given) -> Workload:
        return Workload(2, 2 + self.n_permutations, 3 * min(self.n_permutations, N_NULL_MAPS))

    def describe(self, given: Given) -> Iterator[str]:
        yield f"Decoding was done in {given.place}."
        yield from self.describe_fitting(given)
        which = "training" if self.in_sample else "held-out"
        yield (
            f"Within each class, {which} patterns' distances from the boundary were "
            "rank-correlated with reaction times (Grootswagers et al., 2018); a negative "
            "correlation means readable in behavior."
        )
        if not self.in_sample:
            yield "Unlike there, no pattern had trained the boundary that it was measured from."
        roles = given.patterns.roles
        if self.center and roles.scans and not (self.exemplar or roles.exemplar):
            yield "Each trial's overall amplitude, and each run's mean time, were taken out first."
