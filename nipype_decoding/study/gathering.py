"""The participants' results, as the group level finds them in the output folder."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.parts import describe_changes, flatten
from nipype_decoding.core.patterns import matching
from nipype_decoding.core.statistics import MEASURED, describe
from nipype_decoding.core.tables import numbers
from nipype_decoding.io.derivatives import Result, having, list_results
from nipype_decoding.io.layout import choose_space, list_participants
from nipype_decoding.io.names import join_tasks
from nipype_decoding.steps import STEPS, BetweenParticipants, Step, Test
from nipype_decoding.study.analysis import Analysis, Study
from nipype_decoding.study.freshness import Freshness
from nipype_decoding.study.loading import load_kind
from nipype_decoding.study.options.files import located
from nipype_decoding.study.records import settings_of

ByLabel = dict[str, list[Result]]


@dataclass(frozen=True, kw_only=True)
class Gathered:
    """One analysis's results, and what the group does with them."""

    results: ByLabel
    """Of the participants who are included."""
    steps: list[Step]
    warnings: list[str]

    @property
    def first(self) -> Result:
        """One of its own results, which describes them all."""
        return next(iter(self.results.values()))[0]

    @property
    def key(self) -> tuple:
        """What the analyses that a step compares with it have in common."""
        return (
            self.first.entities.get("task"),
            self.first.metadata["Space"],
            self.first.metadata["Part"],
        )


class Gathering:
    """Finds each analysis's results, and says who is left out of which and why."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.warnings: dict[str, None] = {}
        """Those that concern the whole group, each once."""
        self._freshness = Freshness(study)
        labels = study.participants or list_participants(study.output_path)
        self.found = [
            result for label in labels for result in list_results(study.output_path, f"sub-{label}")
        ]
        if study.group.task:
            self.found = having(self.found, task=join_tasks(study.group.task))

        # Someone who was named must have results. Others who lack them only get a warning.
        have = {result.entities["sub"] for result in self.found}
        lacking = sorted(set(study.participants) - have)
        if lacking or not have:
            whose = listing(lacking) if lacking else "any participant"
            raise InputError(
                f"{study.output_dir} has no results for {whose}. Run the participant level first."
            )

        # Whoever fMRIPrep has, and this folder lacks, is worth a warning.
        with suppress(InputError):  # Results in a template space need no fMRIPrep folder.
            if not study.participants and any(
                result.entities["suffix"] == "design" for result in self.found
            ):
                labels = list_participants(study.dataset.preprocessed())
        absent = sorted(set(labels) - have)
        if absent:
            self._warn(f"Participants {listing(absent, 50)} have no results and are left out.")
        self.included = have - self._outside_accuracy_range()

    def gather(self) -> list[Gathered]:
        """Every analysis that is asked for and has a group."""
        analyses = self._chosen()
        gathered = list(filter(None, map(self._gather, analyses)))
        if not gathered:
            raise InputError(" ".join(["No analysis has two participants left.", *self.warnings]))
        self.warnings |= self._freshness.warnings
        return self._with_joint_test(gathered) if self.study.group.joint else gathered

    def _warn(self, text: str) -> None:
        self.warnings[text] = None

    def _chosen(self) -> list[list[Result]]:
        """The results of each analysis, in one space."""
        study = self.study
        by_analysis = defaultdict(list)
        for result in self.found:
            metadata = result.metadata
            if metadata.get("Part", "source") != "source" and self._is_wanted(metadata):
                by_analysis[result.entities.get("task"), metadata["Name"], metadata["Part"]].append(
                    result
                )
        names = {name for _, name, _ in by_analysis}
        targets = {results[0].metadata["Target"] for results in by_analysis.values()}

        # A pipeline's options name targets, and a study file names analyses.
        lacking = [target for target in study.group.targets if target not in targets]
        if study.defaults is None:
            lacking = [
                analysis.name
                for analysis in study.analyses
                if analysis.name not in names and not analysis.optional
            ]
        if lacking:
            raise InputError(
                f"{study.output_dir} has no results of {listing(lacking)}. Run the participant "
                "level first."
            )
        chosen = []
        for results in by_analysis.values():
            # Participants may have been run in several spaces, of which the group takes one.
            spaces = {result.metadata["Space"] for result in results}
            if len(spaces) > 1 or (study.group.space and spaces != {None}):
                wanted = choose_space(filter(None, spaces), study.group.space)
                results = [result for result in results if result.metadata["Space"] == wanted]
            chosen.append(results)
        return chosen

    def _is_wanted(self, metadata: Mapping[str, Any]) -> bool:
        study = self.study
        # Where nothing is named, everything in the folder is wanted.
        if not (study.analyses or study.group.targets):
            return True
        is_named = any(analysis.name == metadata["Name"] for analysis in study.analyses)
        return is_named or metadata["Target"] in study.group.targets

    def _gather(self, results: list[Result]) -> Gathered | None:
        by_label: ByLabel = defaultdict(list)
        for result in sorted(results, key=_main_first):
            if result.entities["sub"] in self.included and "stat" in result.entities:
                by_label[result.entities["sub"]].append(result)
        metadata = results[0].metadata
        reasons = dict.fromkeys(self.included - set(by_label), "there is no result")
        chances = {label: its_results[0].chance for label, its_results in by_label.items()}

        # Someone with another chance level had other classes, and cannot be averaged with the rest.
        usual = Counter(chances.values()).most_common(1)
        reasons |= {
            label: "the number of classes differs"
            for label in chances
            if chances[label] != usual[0][0]
        }
        warnings = [
            f"sub-{label} is left out of '{metadata['Title']}': {reasons[label]}."
            for label in sorted(reasons)
        ]
        kept = {label: by_label[label] for label in sorted(by_label) if label not in reasons}
        if len(kept) < 2:
            self._warn(
                f"'{metadata['Title']}' needs two or more participants, and has {listing(kept)}."
            )
            return None

        kept_results = [result for its_results in kept.values() for result in its_results]
        analysis = self._asked_for(kept_results[0], self.study.analyses)
        self._require_same_settings(kept_results, analysis)
        self._freshness.check(kept_results)
        for its_results in kept.values():
            its_results += self._of_source(its_results[0])
        return Gathered(
            results=kept, steps=self._steps(kept_results[0], analysis), warnings=warnings
        )

    def _of_source(self, result: Result) -> list[Result]:
        """What its source measured: mean responses, or the EEG's scores."""
        names = {key: result.entities.get(key) for key in ("sub", "task", "space")}
        found = [
            other
            for other in having(self.found, **names, desc=result.metadata["SourceName"])
            if other.metadata.get("Part") == "source"
            and other.entities.get("stat") in ("effect", "auc")
        ]
        # One that was made later, under other settings, would not be of these patterns.
        source = result.metadata["Settings"].get("source")
        found = [other for other in found if other.metadata["Settings"].get("source") == source]
        self._freshness.check(found)
        # Regions have their mean responses among their own results.
        return found if result.image else []

    def _asked_for(self, result: Result, analyses: Iterable[Analysis]) -> Analysis | None:
        metadata = result.metadata
        kind = metadata["Settings"].get("method", {}).get("kind")
        for analysis in analyses:
            is_same_method = self.study.defaults is None or kind in (None, analysis.method.kind)
            has_name = analysis.name == metadata["Name"] and analysis.part == metadata["Part"]
            if has_name and is_same_method:
                return analysis
        return None

    def _require_same_settings(self, results: Sequence[Result], analysis: Analysis | None) -> None:
        # First the participants must agree with one another, and then with what is asked for now.
        first = _comparable(results[0])
        for result in results:
            other = _comparable(result)
            is_other_stage = result.entities["stat"] != results[0].entities["stat"]
            if result.metadata["FormatVersion"] == 1 and is_other_stage:
                other = first | other  # Each stage recorded its own settings alone.
            changes = describe_changes(first, other)
            if result.metadata["FormatVersion"] != results[0].metadata["FormatVersion"]:
                changes = "one is from release 0.1"
            if changes:
                raise InputError(
                    f"{result.sidecar} was made with other settings than "
                    f"sub-{results[0].entities['sub']} ({changes}). Run one of them again with "
                    "--overwrite."
                )
        if analysis is None:
            return
        asked = flatten(settings_of(analysis))
        keys = (set(asked) | set(first)) - {"space"}
        if self.study.defaults is not None:  # Only what an option has set must agree.
            default = self._asked_for(results[0], self.study.defaults)
            usual = flatten(settings_of(default)) if default else asked
            keys = {key for key in asked if asked[key] != usual.get(key)}
        if results[0].metadata["FormatVersion"] == 1:
            keys &= set(first)
        changes = describe_changes(
            *({key: side[key] for key in keys if key in side} for side in (first, asked))
        )
        if changes:
            raise InputError(
                f"{results[0].sidecar} was made with other settings ({changes}). Leave that out "
                "at the group level, or run the participants again with --overwrite."
            )

    def _steps(self, result: Result, analysis: Analysis | None) -> list[Step]:
        """The analysis's own, as the study or else the result has them, and those for everyone."""
        study = self.study
        steps = {step.name: step for step in analysis.group} if analysis else {}
        if analysis is None or study.defaults is not None:
            # The steps that the participant level recorded apply, unless an option has changed them
            # since.
            for name, record in result.metadata["Steps"].items():
                if name not in steps or steps[name] in self._default_steps(result):
                    step = load_kind(STEPS, record)
                    steps[name] = step.with_paths(lambda path: located(path, study.output_path))
        # Added steps follow the procedure of the plain test, whose name is empty.
        shared = steps[""].procedure() if "" in steps else {}
        # Decoding between participants reads a source's mean responses, so once per source is
        # enough.
        is_main = result.image and result.metadata["Name"] == result.metadata["SourceName"]
        for step in study.group.steps:
            if is_main or not isinstance(step, BetweenParticipants):
                steps[step.name] = replace(step, **shared)
        return list(map(study.group.applied_to, steps.values()))

    def _default_steps(self, result: Result) -> Sequence[Step]:
        default = self._asked_for(result, self.study.defaults or ())
        return default.group if default and result.metadata["FormatVersion"] > 1 else ()

    def _with_joint_test(self, gathered: list[Gathered]) -> list[Gathered]:
        """The first target's analysis gains a test that covers the other targets' too."""
        mains = defaultdict(list)
        for analysis in gathered:
            # A variant's title has more words than its target.
            if analysis.first.metadata["Title"] == analysis.first.metadata["Target"]:
                mains[analysis.key].append(analysis)
        for first, *others in mains.values():
            if others:
                names = [other.first.metadata["Name"] for other in others]
                first.steps.append(Test(together_with=names, **first.steps[0].procedure()))
        return gathered

    def _outside_accuracy_range(self) -> set[str]:
        excluded = set()
        behavior = having(self.found, suffix="behavior")
        for level, limits in self.study.group.accuracy_range.items():
            are_numbers = all(str(limit).replace(".", "", 1).isdigit() for limit in limits)
            if len(limits) != 2 or not behavior or not are_numbers:
                raise InputError(
                    "--accuracy-range takes LEVEL=MIN,MAX as fractions, and needs the presented "
                    "--category."
                )
            for result in behavior:
                table = result.frame()
                label = result.entities["sub"]
                # The table's first column holds the levels, such as those of visibility.
                rows = table[matching(table, {table.columns[0]: level})].dropna(subset="hit_rate")
                # Over all trials at that level, whatever their category.
                rate = np.average(numbers(rows, "hit_rate"), weights=rows["n_trials"])
                if not float(limits[0]) <= rate <= float(limits[1]):
                    excluded.add(label)
                    text = (
                        f"the hit rate at '{level}' is {rate:.2f}, outside {limits[0]} to "
                        f"{limits[1]}"
                    )
                    self._warn(f"sub-{label} is left out: {text}.")
        return excluded


def _main_first(result: Result) -> tuple:
    statistic = result.entities.get("stat", "")
    # Tested statistics sort before the others, in the order in which reports show them.
    return describe(statistic).alternative is None, [*MEASURED, statistic].index(statistic)


def _comparable(result: Result) -> dict[str, Any]:
    return flatten(result.metadata.get("Comparable", result.metadata["Settings"]))
