"""Decoding between participants."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from nipype_decoding.core.analyses.decoding import decode
from nipype_decoding.core.analyses.permutation import permutation_test
from nipype_decoding.core.errors import warn
from nipype_decoding.core.estimators.choice import describe_estimator
from nipype_decoding.core.neighborhoods import Regions, WholeBrain
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.samples import result_name
from nipype_decoding.core.splits import LeaveOut
from nipype_decoding.core.tables import column, has_column
from nipype_decoding.io.outputs import Output
from nipype_decoding.io.participants import ID
from nipype_decoding.steps.base import Step
from nipype_decoding.steps.members import Members


@dataclass(frozen=True)
class BetweenParticipants(Step):
    """Decode from the participants' mean responses, leaving one person out at a time.

    It is a step of a searchlight analysis, whose results include those maps.

    Parameters
    ----------
    target
        The analysis's own target; or a column of ``participants.tsv``, which is decoded from each
        person's mean over conditions.
    regions
        By default, the whole brain.
    estimator
        Use ``ridge`` for scores.

    Examples
    --------
    >>> BetweenParticipants("diagnosis").name
    'Between'
    """

    target: str
    _: KW_ONLY
    regions: Regions | None = None
    estimator: str = "svm"

    kind = "between-participants"
    name = "Between"
    file_fields = ("regions",)

    def columns(self) -> list[str]:
        return [self.target]

    def run(self, members: Members) -> Iterator[Output]:
        patterns, target = self._patterns(members)
        over = self.regions or WholeBrain()
        options: dict[str, Any] = {
            "over": over,
            "splits": LeaveOut(by=list(filter(None, [patterns.roles.bin]))),
            "estimator": self.estimator,
            "num_threads": members.num_threads,
        }
        scores = decode(patterns, target, **options)

        # Each permutation fits every fold again, so fewer are drawn than for a sign-flip test.
        draws: dict[str, Any] = {
            "n_permutations": min(self.n_permutations, 1000),
            "seed": self.seed,
        }
        p = permutation_test(patterns, target, **options, **draws)
        sentences = [
            f"{self.target} was decoded between participants in {over.describe()}, holding people "
            "out, and tested by permutations of the labels.",
            *describe_estimator(self.estimator),
        ]
        described = {"Question": f"{self.target} between participants"}
        described["Measure"] = scores.samples["statistic"].iloc[0]
        result = Patterns.stack([scores, p])
        yield self.output(result, members, "effect", sentences, tag=self.name, **described)

    def _patterns(self, members: Members) -> tuple[Patterns, str]:
        effects = members.of("effect", self.smoothing_fwhm_mm)
        stacked = Patterns.stack(
            [responses.assign(**{ID: label}) for label, responses in effects.items()]
        )
        bins = {name: name for name in ("bin", "time") if name in stacked.samples}

        # Each participant takes the place of a run, and is held out whole.
        roles = Roles(scans=(ID,), participant=ID, **bins)

        # The target may be a condition that everyone has a response to.
        if has_column(stacked.samples, result_name(self.target)):
            return stacked.replace(roles=roles), result_name(self.target)

        # Otherwise the target describes the people themselves, and each has one pattern.
        values = column(members.design(), self.target).set_axis(members.labels)
        for label in values.index[values.isna()]:
            warn(f"sub-{label} has no '{self.target}', and is left out.")
        means = stacked.average([ID, *bins])
        means = means.assign(**{self.target: means.samples[ID].map(values)})
        return means.take(means.samples[self.target].notna()).replace(roles=roles), self.target
