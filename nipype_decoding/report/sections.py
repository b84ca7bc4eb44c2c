"""From results to a report's sections: what each says, and what it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from nipype_decoding.core.statistics import MEASURED
from nipype_decoding.io.derivatives import Result, having
from nipype_decoding.report import eeg_blocks, group_blocks, participant_blocks, quality_blocks
from nipype_decoding.report.blocks import Block
from nipype_decoding.report.estimates import Estimate, is_estimate, measure_of
from nipype_decoding.report.findings import state_finding
from nipype_decoding.report.map_blocks import Scenery, describe_labels, describe_maps_of
from nipype_decoding.report.region_blocks import describe_null, describe_regions

_OF_THE_GROUP = {
    "dissociation": group_blocks.dissociation,
    "timecourses": group_blocks.time_courses,
    "latencies": group_blocks.latencies,
    "shares": group_blocks.shares,
    "analyses": group_blocks.analyses,
    "models": group_blocks.models,
}
"""What draws one of the group's tables, by suffix."""
_Together = Callable[[Sequence[Result], Sequence[Result]], Iterator[Block]]
_OF_PARTICIPANTS: dict[str, _Together] = {
    "behavior": participant_blocks.behavior,
    "confusions": participant_blocks.confusions,
    "confound": participant_blocks.confound,
    "distance": participant_blocks.distances,
    "dissimilarity": participant_blocks.rdms,
    "prediction": participant_blocks.predictions,
    "angle": participant_blocks.predictions,
    "reconstruction": participant_blocks.reconstructions,
    "scores": eeg_blocks.scores,
    "forward": eeg_blocks.forward,
    "amplitudes": eeg_blocks.amplitudes,
    "curves": eeg_blocks.curves,
    "choices": eeg_blocks.choices,
    "drifts": eeg_blocks.drifts,
    "collinearity": eeg_blocks.collinearity,
    "quality": quality_blocks.quality,
    "checks": quality_blocks.checks,
    "trials": quality_blocks.trials,
    "design": quality_blocks.designs,
}
"""What draws all participants' results of one suffix or statistic."""
_FIRST = ("dissociation", "behavior", "EEG")
_MINOR = ("auc", "similarity", "weight")
_NO_FINDING = ("confusion", "weight", "pattern")
_OF_QUALITY = ("quality", "design", "parcels", "mask")


@dataclass
class Section:
    """The results that share a title."""

    title: str
    results: list[Result]

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Maps before regions, and the main measure first."""

        def place(result: Result) -> tuple[bool, int]:
            measure = measure_of(result).removeprefix("difference in ")
            return not result.image, [*MEASURED, measure].index(measure)

        drawn = [result for result in self.results if is_estimate(result, self.results)]
        if having(self.results, suffix="scores"):  # That table has the same AUCs, with their test.
            drawn = [result for result in drawn if result.entities["stat"] != "auc"]
        return [Estimate(result, self.results) for result in sorted(drawn, key=place)]

    def _is_minor(self, estimate: Estimate) -> bool:
        """Whether another estimate of the same places says the same, more readably or surely."""
        measures = [
            other.measure.removeprefix("difference in ")
            for other in self.estimates
            if bool(other.result.image) == bool(estimate.result.image)
        ]
        measure = estimate.measure.removeprefix("difference in ")
        # Accuracy reads more easily, but a difference is only meaningful on a linear scale.
        if {"accuracy", "distinctness"} <= set(measures):
            is_contrast = estimate.alternative == "two-sided"
            if measure == ("accuracy" if is_contrast else "distinctness"):
                return True
        return measure in _MINOR and len(measures) > 1

    def findings(self) -> Iterator[str]:
        """A sentence on each main result."""
        yield from map(group_blocks.state_dissociation, having(self.results, suffix="dissociation"))
        components = having(self.results, suffix="components")
        if len(components) == 1:
            yield eeg_blocks.state_components(components[0])
        for estimate in self.estimates:
            if not self._is_minor(estimate) and estimate.measure not in _NO_FINDING:
                yield state_finding(estimate)

    def threats(self, in_group: bool) -> list[str]:
        """Its warnings, each once, with whom they concern."""
        # For each warning, whom it concerns. The inner dictionary is an ordered set.
        concerned: dict[str, dict[str, None]] = defaultdict(dict)
        for result in self.results:
            owner = result.entities.get("sub") if in_group else None
            said = {owner: result.metadata.get("Warnings", [])}
            for label, texts in (said | result.metadata.get("ParticipantWarnings", {})).items():
                for text in texts:
                    concerned[text] |= {f"sub-{label}": None} if label else {}
        return [
            f"{_some_of(list(labels))}: {text}" if labels else text
            for text, labels in concerned.items()
        ]

    def blocks(self, scenery: Scenery) -> Iterator[Block]:
        """Its figures and tables."""
        for estimate in self.estimates:
            if not estimate.result.image:
                yield from describe_regions(estimate, self._is_minor(estimate))
            elif not self._is_minor(estimate):
                yield from describe_maps_of(estimate, scenery)
            if not self._is_minor(estimate):
                yield from describe_null(estimate.leader)
        for statistic in ("overlap", "preference", "mask", "parcels"):
            for result in having(self.results, stat=statistic):
                yield from describe_labels(result, scenery)
        for suffix, describe in _OF_THE_GROUP.items():
            for result in having(self.results, suffix=suffix):
                yield from describe(result, self.results)
        for name, together in _OF_PARTICIPANTS.items():
            matching = having(self.results, suffix=name) or having(self.results, stat=name)
            if matching:
                yield from together(matching, self.results)
        # A table's notes are told with that table. Those of maps and regions come last.
        notes = (
            text
            for result in self.results
            if "stat" in result.entities
            for text in result.metadata.get("Notes", [])
        )
        yield from map(Block, dict.fromkeys(notes))


def _some_of(names: list[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(names[:most]) + rest


def make_sections(results: Sequence[Result], in_group: bool) -> tuple[list[Section], list[str]]:
    """A section per title, then quality control; and the tasks and spaces that they are of."""
    grouped: dict[tuple[str, str], list[Result]] = defaultdict(list)
    of_quality: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        kind = result.entities.get("stat", result.entities["suffix"])
        if kind in _OF_QUALITY:  # Analyses share their runs and regions, so the first one's do.
            earlier = of_quality[_origin(result, in_group), kind]
            if not earlier or earlier[0].entities["desc"] == result.entities["desc"]:
                earlier.append(result)
            continue
        words = [result.metadata.get("Title", result.entities.get("desc", "results"))]
        words.append(result.metadata.get("Question"))
        grouped[", ".join(filter(None, words)), _origin(result, in_group)].append(result)

    # Sections that share a first word stay together.
    families = [*_FIRST, *(title.split(",")[0] for title, _ in grouped)]
    keys = sorted(grouped, key=lambda key: (families.index(key[0].split(",")[0]), key[0]))
    for (origin, _), of_kind in of_quality.items():
        key = "quality control", origin
        keys += [] if key in keys else [key]
        grouped[key] += of_kind

    # A title names its task and space only where the report has several.
    origins = list(dict.fromkeys(origin for _, origin in keys))
    sections = [
        Section(f"{title} ({origin})" if origins[1:] and origin else title, grouped[title, origin])
        for title, origin in keys
    ]
    return sections, origins


def _origin(result: Result, in_group: bool) -> str:
    words = [f"task {result.entities['task']}"] if "task" in result.entities else []
    if not in_group and "space" in result.entities:
        words.append(f"{result.entities['space']} space")
    return ", ".join(words)
