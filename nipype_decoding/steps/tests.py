"""Steps that test: against chance, by a model, or between conditions, groups and analyses."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import pandas as pd

from nipype_decoding.core.errors import InputError, in_prose, listing, warn
from nipype_decoding.core.group.contrasts import conjunction, differences
from nipype_decoding.core.group.formula import Formula
from nipype_decoding.core.group.tests import is_moderated
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.samples import result_name
from nipype_decoding.core.statistics import describe, tag_of
from nipype_decoding.core.tables import column
from nipype_decoding.io.names import make_labels
from nipype_decoding.io.outputs import Output
from nipype_decoding.io.participants import ID
from nipype_decoding.steps import wording
from nipype_decoding.steps.base import Step
from nipype_decoding.steps.members import Members

_MEAN = "~ 1"
_IN_DETAIL = ("auc", "confusion", "similarity")
"""Statistics that are tested against chance, and enter no further comparison."""


def compared(members: Members) -> list[str]:
    """The statistics that models and differences are tested on."""
    tested = members.tested()
    return [name for name in tested if name not in _IN_DETAIL] or tested


@dataclass(frozen=True)
class Test(Step):
    """Test the mean against chance, or one term of a model.

    Parameters
    ----------
    formula, term
        As in `group_test`. Names are columns of ``participants.tsv``, labels of the results, or
        ``region``.
    together_with
        The names of other analyses, which the correction then covers too.
    chance
        For results that state none.
    **procedure
        The fields of `Step`, such as ``method="tfce"``.

    Examples
    --------
    >>> Test("~ group + age", term="group").name
    'GroupGivenAge'
    """

    formula: str = _MEAN
    _: KW_ONLY
    term: str | None = None
    together_with: Sequence[str] = ()
    chance: float | None = None

    kind = "test"
    __test__ = False  # For pytest, which would collect it by its name.

    def __post_init__(self) -> None:
        super().__post_init__()
        # A term that the formula lacks is refused now, and not after the participants have run.
        self._term()

    def columns(self) -> list[str]:
        return [] if self.formula == _MEAN else Formula.parse(self.formula).columns

    def _term(self) -> Sequence[str]:
        is_plain = self.formula == _MEAN and self.term is None  # The parser is slow to import.
        return () if is_plain else Formula.parse(self.formula).find(self.term)

    def related(self) -> Sequence[str]:
        return self.together_with

    @property
    def name(self) -> str:
        term = self._term()
        others = [name for name in self.columns() if name not in term]
        # The name goes into file names, as in GroupXVisibilityGivenAge. The plain test has none.
        words = ["X".join(map(_capitalized, term)) or ("Mean" if others else "")]
        words += ["Given", *map(_capitalized, others)] if others else []
        return "".join(words) + ("Joint" if self.together_with else "")

    def run(self, members: Members) -> Iterator[Output]:
        # Only the plain test of the mean has no name.
        if self.name:
            yield from (self._modeled(members, name) for name in compared(members))
            return
        for statistic in members.tested():
            yield self._of_mean(members, statistic)
        yield from self._values(members)

    def _of_mean(self, members: Members, statistic: str) -> Output:
        test = self.against_chance(members, statistic, self.chance)
        method = self.method_for(members, statistic)
        alternative = describe(statistic).alternative
        sentences = [
            *wording.describe_mean(test, method, alternative),
            wording.describe_correction(test, method, self.cluster_threshold_p),
        ]
        if method == "max-t" and is_moderated(test.space, [statistic]):
            sentences.append(wording.MODERATED)
        if self.is_over_exemplars(members, statistic):
            sentences.append(
                "Correlations had to be significant over exemplars as well as over participants."
            )
        # Information cannot truly lie below chance, so a mean above it says only that some have it.
        if alternative == "greater" and method not in ("prevalence", "allefeld"):
            sentences.append(wording.SOME)
        return self.output(test, members, statistic, sentences, tag=tag_of(statistic))

    def _modeled(self, members: Members, statistic: str) -> Output:
        results: object = self.results(members, statistic)
        sentences = []
        questions = []
        if self.together_with:
            others = {name: members.related[name] for name in self.together_with}
            if any(other.labels != members.labels for other in others.values()):
                raise InputError("A correction over targets needs the same participants in each.")
            results = {members.name: results} | {
                name: self.results(other, statistic) for name, other in others.items()
            }
            questions.append(f"corrected together with {in_prose(self.together_with)}")
            sentences.append(f"One correction covered {in_prose([members.name, *others])}.")

        # Without columns this is the test of the mean, corrected together with other analyses.
        model = {"alternative": describe(statistic).alternative}
        if self.columns():
            model = {"formula": self.formula, "term": self.term, "design": members.design()}
            term = ":".join(self._term()) or "intercept"
            questions.append(f"{term} in {self.formula}")
            sentences.append(
                f"The term {term} of the model {self.formula} was tested by rearranging what the "
                "other terms left unexplained."
            )
        method = self.contrast_method(is_paired=not self.columns())
        test = self._test(results, members, method=method, chance=self.chance, **model)
        sentences.append(wording.describe_correction(test, method, self.cluster_threshold_p))
        tag = tag_of(statistic) + self.name
        question = ", ".join(questions)
        return self.output(test, members, statistic, sentences, tag=tag, Question=question)

    def _values(self, members: Members) -> Iterator[Output]:
        """One tidy table, with a row per participant, region and condition."""
        # Maps, and matrices of training by test time, are too large for such a table.
        tables = [
            result.to_table("value").assign(**{ID: f"sub-{label}"})
            for statistic in members.tested()
            if not members.are_maps(statistic)
            for label, result in members.of(statistic, self.smoothing_fwhm_mm).items()
            if "train_bin" not in result.samples
        ]
        if tables:
            table = pd.concat(tables, ignore_index=True)
            yield Output(table[[ID, *table.columns.drop(ID)]], "values")


def _capitalized(name: str) -> str:
    (label,) = make_labels([name])
    return label[0].upper() + label[1:]


@dataclass(frozen=True)
class Differences(Step):
    """Test the paired differences between the levels of the column `by`, both ways.

    Parameters
    ----------
    by
        A label of the results, such as ``visibility``.

    Examples
    --------
    >>> Differences("visibility").name
    'Difference'
    """

    by: str

    kind = "differences"
    name = "Difference"

    def run(self, members: Members) -> Iterator[Output]:
        for statistic in compared(members):
            results = self.results(members, statistic)
            # Someone who has only one of the levels has no difference.
            gaps = list(
                filter(len, (differences(result, result_name(self.by)) for result in results))
            )
            if len(gaps) < 2:
                warn(f"Too few participants have two levels of '{self.by}' to compare them.")
                return
            test = self._test(gaps, members, method=self.contrast_method(is_paired=True))
            question = f"differences between levels of {self.by}"
            yield _difference(self, test, members, statistic, question, is_paired=True)


@dataclass(frozen=True)
class TwoGroups(Step):
    """Compare the two groups in a `column` of ``participants.tsv``.

    Parameters
    ----------
    column
        Whoever has no value in it is left out.

    Examples
    --------
    >>> TwoGroups("diagnosis").columns()
    ['diagnosis']
    """

    column: str

    kind = "two-groups"
    name = "Groups"

    def columns(self) -> list[str]:
        return [self.column]

    def run(self, members: Members) -> Iterator[Output]:
        sides = column(members.design(), self.column).set_axis(members.labels)
        for label in sides.index[sides.isna()]:
            warn(f"sub-{label} has no '{self.column}', and is left out of the comparison.")
        groups = sides.groupby(sides).groups
        if len(groups) != 2 or min(map(len, groups.values())) < 2:
            raise InputError(
                f"column '{self.column}' needs two groups of two or more, and has "
                f"{listing(groups)}."
            )
        for statistic in compared(members):
            results = members.of(statistic, self.smoothing_fwhm_mm)
            first, second = ([results[label] for label in result] for result in groups.values())
            method = self.contrast_method(is_paired=False)
            test = self._test(first, members, versus=second, method=method, alternative="two-sided")
            yield _difference(
                self, test, members, statistic, " minus ".join(groups), is_paired=False
            )


@dataclass(frozen=True)
class Versus(Step):
    """Test the difference from another analysis.

    Parameters
    ----------
    other
        Its name.
    paired
        Both are of the same participants. Whoever has only one is left out.
    tag, question
        For the files' names and the report. By default they name `other`.
    same_scale
        Both analyses' patterns have the same unit. If not, distinctness is not compared, since it
        grows with the square of that unit.

    Examples
    --------
    >>> Versus("stimulus").name
    'MinusStimulus'
    """

    other: str
    _: KW_ONLY
    paired: bool = True
    tag: str | None = None
    question: str | None = None
    same_scale: bool = True

    kind = "versus"

    @property
    def name(self) -> str:
        return f"Minus{_capitalized(self.other)}" if self.tag is None else self.tag

    def related(self) -> Sequence[str]:
        return [self.other]

    def run(self, members: Members) -> Iterator[Output]:
        other = members.related[self.other]
        for statistic in filter(other.has, compared(members)):
            if statistic == "distinctness" and not self.same_scale:
                continue
            first, second = (
                result.of(statistic, self.smoothing_fwhm_mm) for result in (members, other)
            )
            # The inclusion rules may have left different people in the two analyses.
            if self.paired:
                first = {label: result for label, result in first.items() if label in second}
                second = {label: second[label] for label in first}
            test = self._test(
                list(first.values()),
                members,
                versus=list(second.values()),
                paired=self.paired,
                method=self.contrast_method(self.paired),
                alternative="two-sided",
            )
            question = self.question or f"minus {self.other}"
            yield _difference(self, test, members, statistic, question, self.paired)


def _difference(
    step: Step, test: Patterns, members: Members, statistic: str, question: str, is_paired: bool
) -> Output:
    how = "within participants" if is_paired else "between groups"
    if not (is_paired or step.equal_spread):
        how += ", each with its own spread"
    sentences = [
        f"Differences were tested in both directions, {how}.",
        wording.describe_correction(
            test, step.contrast_method(is_paired), step.cluster_threshold_p
        ),
    ]
    described = {"Question": question, "Measure": f"difference in {statistic}"}
    tag = tag_of(statistic) + step.name
    return step.output(test, members, statistic, sentences, tag=tag, **described)


@dataclass(frozen=True)
class Conjunction(Step):
    """Where both directions of a cross-classification are significant.

    Parameters
    ----------
    column
        The column that was crossed.

    Examples
    --------
    >>> Conjunction("task").name
    'Both'
    """

    column: str

    kind = "conjunction"
    name = "Both"

    def run(self, members: Members) -> Iterator[Output]:
        sides = [f"{side}_{result_name(self.column)}" for side in ("train", "test")]
        sentence = (
            "The conjunction took the larger p of both directions, so it shows that each is "
            "present (Nichols et al., 2005)."
        )
        for statistic in compared(members):
            both = conjunction(self.against_chance(members, statistic), sides)
            tag = tag_of(statistic) + self.name
            yield self.output(
                both, members, statistic, [sentence], tag=tag, Question="both directions"
            )
