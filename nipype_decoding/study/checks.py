"""All that can be known of a participant without reading their data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nipype_decoding.core.errors import InputError, collecting_warnings, concerning, try_each
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.spaces import Features, Space, Surface
from nipype_decoding.io.derivatives import list_results
from nipype_decoding.io.layout import OWN_SPACES, list_participants
from nipype_decoding.io.names import Entities
from nipype_decoding.io.replacing import earlier_results, refuse_conflicts
from nipype_decoding.io.transforms import choose_template, find_transform, list_templates
from nipype_decoding.methods import Given
from nipype_decoding.sources import Source
from nipype_decoding.sources.base import Found, Preview
from nipype_decoding.sources.localizer import Localizer
from nipype_decoding.study import costs, records
from nipype_decoding.study.analysis import Analysis, Study, in_batches, name_sources, namer_of


@dataclass(frozen=True, kw_only=True)
class CheckedAnalysis:
    """An analysis that has passed, with the participant's label in its paths."""

    analysis: Analysis
    metadata: dict[str, Any]
    cost: costs.Cost
    transform: str | None
    """Brings regions from a template to the participant's own space."""
    localizer: tuple[Source, Found] | None


@dataclass(frozen=True, kw_only=True)
class CheckedBatch:
    """Analyses whose sources share one pass over the files."""

    found: Found
    entities: Entities
    sources: list[dict[str, Any]]
    """The metadata of each source."""
    previews: list[Preview]
    cost: costs.Cost
    analyses: list[CheckedAnalysis]

    def costs(self) -> list[costs.Cost]:
        """Of the patterns, then of each analysis."""
        return [self.cost, *(analysis.cost for analysis in self.analyses)]


@dataclass
class Participant:
    """Someone whose input has passed."""

    label: str
    batches: list[CheckedBatch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def costs(self) -> list[costs.Cost]:
        """Of every node."""
        return [cost for batch in self.batches for cost in batch.costs()]

    def describe(self) -> Iterator[str]:
        """What a dry run says."""
        memory_gb, seconds = zip(*self.costs(), strict=True)
        for batch in self.batches:
            found = batch.found
            space = batch.previews[0].space
            n_runs = len(found.ports.get("bold_files", ()))
            data = f"{n_runs} runs" if n_runs else f"{len(found.files)} files"
            data += f" of task {found.task}" if found.task else ""
            data += f" in {found.space} space" if found.space else ""
            yield f"sub-{self.label}: {data}, {len(space):,} {getattr(space, 'unit', 'features')}"
            for metadata, preview in zip(batch.sources, batch.previews, strict=True):
                yield f"  {metadata['Title']}: {preview.summary}"
        yield (
            f"  needs about {costs.BASE_GB + max(memory_gb):.1f} GB and "
            f"{costs.in_words(sum(seconds))}"
        )


def check_participant(study: Study, label: str) -> Participant:
    """Find the files, build every design and split, and raise all that is wrong with them."""
    participant = Participant(label)
    with collecting_warnings() as warnings:
        participant.batches = try_each(
            lambda analyses: _check_batch(study, label, analyses), in_batches(study.analyses)
        )
    previews = [preview for batch in participant.batches for preview in batch.previews]
    said = [text for preview in previews for text in preview.warnings]
    # Analyses that share a source raise the same warnings, which are told once.
    participant.warnings = list(dict.fromkeys([*said, *warnings]))
    costs.check_memory(study.execution, max(cost.memory_gb for cost in participant.costs()))
    # Earlier results with other settings are never replaced in silence.
    if not study.execution.overwrite:
        existing = list_results(study.output_path, f"sub-{label}")
        for batch in participant.batches:
            for metadata in [*(analyses.metadata for analyses in batch.analyses), *batch.sources]:
                refuse_conflicts(earlier_results(existing, batch.entities, metadata), metadata)
    return participant


def _check_batch(study: Study, label: str, analyses: Sequence[Analysis]) -> CheckedBatch:
    namers = name_sources(analyses)
    first = namers[0].source
    records.require_files(getattr(first, "mesh", ()))
    found = first.find(study.dataset, label)
    # One call for the batch, so that its tables and headers are read once.
    previews = type(first).preview([namer.source for namer in namers], found.ports)
    checker = _Checker(study, label, found)

    def check(analysis: Analysis) -> CheckedAnalysis:
        namer = namer_of(analysis, namers)
        return checker.check(analysis, namer, previews[namers.index(namer)])

    with_noise = any(analysis.method.whiten for analysis in analyses)
    return CheckedBatch(
        found=found,
        entities=records.entities_of(label, found),
        sources=[records.source_metadata(study, namer, found) for namer in namers],
        previews=previews,
        cost=costs.cost_of_sources(previews, with_noise, study.execution.num_threads or 1),
        analyses=try_each(check, analyses),
    )


class _Checker:
    """Checks the analyses of one participant's files. Neighborhoods are laid out once."""

    def __init__(self, study: Study, label: str, found: Found) -> None:
        self._study = study
        self._label = label
        self._found = found
        self._placed: dict[str, tuple[tuple[int, int], list[str]]] = {}
        self._localizers: dict[str, tuple[Source, Found]] = {}

    def check(self, general: Analysis, namer: Analysis, preview: Preview) -> CheckedAnalysis:
        analysis = general.for_participant(self._label)
        over = analysis.over
        method = analysis.method
        space = preview.space
        files: list[Any] = [*over.files(), *method.files()]
        records.require_files(files)
        if isinstance(space, Surface) and analysis.part == "statmap":
            space.require_mesh()
        transform = self._transform([over, *method.regions()], space)
        localizer = self._localizer(over, analysis.source) if isinstance(over, Localizer) else None

        # The number of neighborhoods and the size of the largest, for the estimate of cost.
        sizes = 1, len(space)
        empty_regions: list[str] = []
        if not (localizer or transform):  # Those regions exist only once the run has made them.
            with concerning(analysis.title):
                sizes, empty_regions = self._place(over, space)
        files += [*([transform] if transform else []), *(localizer[1].files if localizer else ())]

        given = Given(patterns=preview.patterns(), over=over, tables=preview.tables)
        cost = costs.Cost(0, 0)
        if self._is_possible(analysis, given, preview):
            threads = self._study.execution.num_threads or 1
            cost = costs.cost_of_analysis(analysis, given, len(space), sizes, threads)
        metadata = records.analysis_metadata(self._study, general, namer, self._found, files)
        return CheckedAnalysis(
            analysis=analysis,
            metadata=metadata | {"Warnings": empty_regions},
            cost=cost,
            transform=transform,
            localizer=localizer,
        )

    def _is_possible(self, analysis: Analysis, given: Given, preview: Preview) -> bool:
        if analysis.method.needs_times() and preview.why_no_times:
            raise InputError(f"{preview.why_no_times} Or give a --behavior-file.")
        try:
            if preview.why_empty:
                raise InputError(preview.why_empty)
            analysis.method.check(given)
        except InputError:
            # An optional analysis that cannot be done is skipped.
            if not analysis.optional:
                raise
            return False
        return True

    def _place(self, over: Neighborhoods, space: Space) -> tuple[tuple[int, int], list[str]]:
        """The neighborhoods' number and size, and a warning for each region that stays empty."""
        key = repr(as_record(over))
        if key not in self._placed:
            layout = over.locate(space, np.ones(len(space), bool))
            names = layout.space.names if isinstance(layout.space, Features) else ()
            # `locations` lists the regions that do have voxels.
            empty = np.delete(np.array(names, object), layout.locations) if names else ()
            warnings = [f"The region '{name}' has no voxel in the mask." for name in empty]
            self._placed[key] = (len(layout.locations), layout.largest), warnings
        return self._placed[key]

    def _localizer(self, over: Localizer, analyzed: Source) -> tuple[Source, Found]:
        if over.task in [self._found.task, *np.atleast_1d(getattr(analyzed, "task", "") or "")]:
            raise InputError(
                "The localizer must be another task: regions from the tested data are circular."
            )
        source = over.source(analyzed, self._found.space)
        key = repr(as_record(source))
        if key not in self._localizers:
            found = source.find(self._study.dataset, self._label)
            # Called for its checks of the localizer's events and contrasts.
            source.preview([source], found.ports)
            self._localizers[key] = source, found
        return self._localizers[key]

    def _transform(self, places: Sequence[Neighborhoods], grid: Space) -> str | None:
        """The transform that brings regions and masks to data in T1w space, if they need one."""
        space = self._found.space
        for place in places if space else ():
            place.check_space(str(space))
        if space not in OWN_SPACES or not any(place.needs_warp(grid) for place in places):
            return None
        folder = Path(self._study.dataset.preprocessed(), f"sub-{self._label}")
        template = next(filter(None, (place.template() for place in places)), None)
        if not template and not list_templates(folder):
            # With one participant, an atlas without a transform can only be their own.
            if len(list_participants(folder.parent)) == 1:
                return None
            raise InputError(
                f"One atlas cannot fit several people's T1w spaces, and {folder}/anat has no "
                "transform to warp it with. Fetch fMRIPrep's transforms, or insist with "
                "--atlas-space T1w."
            )
        return find_transform(
            folder, template or choose_template(folder, self._study.group.template), "T1w"
        )
