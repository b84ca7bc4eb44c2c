"""What the group's workflow is made from: for each analysis its files, steps and sidecars."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import nibabel as nib

from nipype_decoding.core.choices import N_NULL_MAPS, TWO_STEP_METHODS
from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.group.cohort import GB_PER_VALUE
from nipype_decoding.core.paths import PARTICIPANT, entity_in
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.storage import count_maps
from nipype_decoding.core.tables import column, has_column
from nipype_decoding.io.derivatives import Result, list_results, owner_of
from nipype_decoding.io.fingerprints import name_and_content, record_settings
from nipype_decoding.io.layout import OWN_SPACES
from nipype_decoding.io.names import Entities, join_tasks
from nipype_decoding.io.outputs import merge_metadata
from nipype_decoding.io.participants import read_participants
from nipype_decoding.io.replacing import earlier_results, refuse_conflicts
from nipype_decoding.io.storage import grid_of
from nipype_decoding.io.transforms import choose_template, find_reference, find_transform
from nipype_decoding.steps import Step, Test, TwoGroups, Versus
from nipype_decoding.study import costs, records
from nipype_decoding.study.analysis import Study
from nipype_decoding.study.freshness import roots_of
from nipype_decoding.study.gathering import Gathered, Gathering
from nipype_decoding.study.options.pipelines import MapsOptions

Files = dict[str, list[str]]
"""By participant."""

# Which of the participants' own tables the group's report shows, by suffix or statistic.
_OF_THE_EXCLUDED_TOO = ("trials", "checks", "behavior", "confusions", "quality")
_OF_EVERYONE = (
    "distance",
    "dissimilarity",
    "angle",
    "scores",
    "components",
    "forward",
    "curves",
    "choices",
    "drifts",
    "collinearity",
    "confound",
)
_OF_THE_FIRST = ("design", "reconstruction", "prediction", "amplitudes")


class Warp(NamedTuple):
    """The inputs of `ResolveWarp`."""

    transform_file: str
    reference_file: str
    voxel_mm: float


@dataclass(frozen=True, kw_only=True)
class GroupTask:
    """One analysis at the group level."""

    name: str
    entities: Entities
    files: Files
    steps: Sequence[Step]
    parts: list[dict[str, Any]]
    """The metadata of each step."""
    memory_gb: float
    related: dict[str, Files] = field(default_factory=dict)
    warps: dict[str, Warp] = field(default_factory=dict)
    participants_file: Path | None = None


class GroupPlan(NamedTuple):
    """All of them, and what else the report shows."""

    tasks: list[GroupTask]
    shown: list[Result]
    warnings: list[str]


def plan_group(study: Study) -> GroupPlan:
    """Find and check the participants' results. This writes nothing."""
    gathering = Gathering(study)
    gathered = gathering.gather()
    tasks = [_task(study, analysis, gathered, list(gathering.warnings)) for analysis in gathered]
    return _checked(study, tasks, list(_shown(gathering, gathered)))


def _checked(study: Study, tasks: list[GroupTask], shown: list[Result]) -> GroupPlan:
    existing = list_results(study.output_path, owner_of(tasks[0].entities))
    for task in tasks:
        costs.check_memory(study.execution, task.memory_gb)
        for metadata in () if study.execution.overwrite else task.parts:
            refuse_conflicts(earlier_results(existing, task.entities, metadata), metadata)
    warnings = [text for task in tasks for part in task.parts for text in part["Warnings"]]
    return GroupPlan(tasks, shown, list(dict.fromkeys(warnings)))


def _task(
    study: Study, gathered: Gathered, everything: list[Gathered], warnings: list[str]
) -> GroupTask:
    first = gathered.first
    metadata = gathered.first.metadata
    others = {
        other.first.metadata["Name"]: other for other in everything if other.key == gathered.key
    }

    # A step that compares with an absent analysis is dropped.
    steps = [step for step in gathered.steps if set(step.related()) <= set(others)]
    related = {name: others[name] for step in steps for name in step.related()}
    template, warps = _warps(study, [gathered, *related.values()])
    entities = {
        "task": first.entities.get("task"),
        "space": template or first.entities.get("space"),
    }
    participants_file = _participants_file(study, steps, list(gathered.results))

    shared = {key: metadata[key] for key in ("Name", "Title", "Target", "SourceName", "Methods")}
    shared |= {"Participants": list(gathered.results), "Warnings": [*warnings, *gathered.warnings]}

    # The group's report repeats these, since its reader may never open a participant's.
    shared["ParticipantWarnings"] = {
        label: results[0].metadata["Warnings"]
        for label, results in gathered.results.items()
        if results[0].metadata.get("Warnings")
    }
    if template:
        warped = f"Maps and masks were warped to {template} with fMRIPrep's transforms."
        shared = merge_metadata(shared, {"Methods": {"Group": [warped]}})

    # Each step records the files that it reads, so that it alone goes out of date with them.
    parts = []
    for step in steps:
        read = [gathered, *(related[name] for name in step.related())]
        files = [
            result.path
            for analysis in read
            for results in analysis.results.values()
            for result in results
        ]
        files += [
            *step.files(),
            *([participants_file] if participants_file and step.columns() else []),
        ]
        settings = {"template": template, "analysis": metadata["Settings"]}
        parts.append(_part(study, step, metadata["Part"], shared, settings, files))
    return GroupTask(
        name=metadata["Name"],
        entities=_entities(study, entities),
        files=_files(gathered),
        steps=steps,
        parts=parts,
        memory_gb=_memory_gb(first.patterns().values.size, len(gathered.results), steps),
        related={name: _files(other) for name, other in related.items()},
        warps=warps,
        participants_file=participants_file,
    )


def _files(gathered: Gathered) -> Files:
    return {
        label: [str(result.path) for result in results]
        for label, results in gathered.results.items()
    }


def _entities(study: Study, names: dict[str, Any]) -> Entities:
    return {key: value for key, value in (names | {"group": study.group.label}).items() if value}


def _part(
    study: Study,
    step: Step,
    place: str,
    shared: dict[str, Any],
    settings: dict[str, Any],
    files: list[Any],
) -> dict[str, Any]:
    records.require_files(files)
    roots = {"": study.output_path, "raw": study.dataset.bids_dir}
    # The plain test, whose name is empty, warns for all steps of a group that is too small.
    cautions = list(step.cautions(len(shared["Participants"]))) if step.name == "" else []
    return shared | {
        "Part": f"{place}:{step.name}",
        "Settings": record_settings(step) | step.procedure() | settings,
        "Warnings": shared["Warnings"] + cautions,
        **records.provenance(study, files, roots),
    }


def _memory_gb(n_values: int, n_participants: int, steps: Sequence[Step]) -> float:
    """A test of one statistic, beside the others' maps. A two-step test holds one map's nulls."""
    has_nulls = any(step.method in TWO_STEP_METHODS for step in steps)
    # Beside the test itself: six other maps of float32, and the permutation maps.
    per_value = GB_PER_VALUE + 24e-9 + (4e-9 * N_NULL_MAPS if has_nulls else 0)
    return 0.5 + per_value * n_values * n_participants


def _participants_file(study: Study, steps: Sequence[Step], labels: list[str]) -> Path | None:
    path = study.dataset.bids_dir / "participants.tsv"
    if not any(step.columns() for step in steps):
        return None
    if not path.is_file() and not any(isinstance(step, TwoGroups) for step in steps):
        return None  # The model may be of the results' own labels alone.
    table = read_participants(path, labels)
    for step in steps:
        # This raises the usual error, which lists the columns that there are.
        if isinstance(step, TwoGroups) and not has_column(table, step.column):
            with concerning(path):
                column(table, step.column)
    return path


def _warps(study: Study, analyses: list[Gathered]) -> tuple[str | None, dict[str, Warp]]:
    """The template for maps in the participants' own spaces, and how each gets there."""
    first = analyses[0].first
    space = first.metadata["Space"]
    if first.image and space == "fsnative":
        raise InputError(
            "Maps in fsnative space do not align across participants. Analyze a template surface, "
            "such as --space fsaverage5."
        )
    if not first.image:
        return None, {}
    grid = grid_of(first.image)

    # Maps in a template's space need no warp, but must share one grid.
    if space not in OWN_SPACES:
        for results in analyses[0].results.values():
            grid.check_grid(results[0].image, str(first.image))
        return None, {}
    assert isinstance(grid, Volume)
    labels = sorted({label for analysis in analyses for label in analysis.results})
    folders = {label: roots_of(first, study)["preprocessed"] / f"sub-{label}" for label in labels}
    template = choose_template(folders[labels[0]], study.group.template)
    reference = find_reference(folders[labels[0]], template)

    # The group's grid gets the data's voxel size, not the template's finer one.
    voxel_mm = round(float(nib.affines.voxel_sizes(grid.affine).mean()), 1)
    return template, {
        label: Warp(find_transform(folder, "T1w", template), reference, voxel_mm)
        for label, folder in folders.items()
    }


def _shown(gathering: Gathering, gathered: list[Gathered]) -> Iterator[Result]:
    def key(result: Result, name: str) -> tuple:
        return result.entities.get("task"), result.metadata.get("Space"), result.metadata.get(name)

    analyzed = {
        key(analysis.first, name) for analysis in gathered for name in ("Name", "SourceName")
    }
    for result in gathering.found:
        kind = result.entities.get("stat", result.entities["suffix"])
        owner = result.entities["sub"]
        if key(result, "Name") not in analyzed:
            continue
        if result.image:
            # An atlas that everyone shares names the group's peaks.
            places = result.metadata["Settings"].get("over", {})
            is_shared = places.get("kind") == "regions" and PARTICIPANT not in repr(places)
            is_shared &= result.metadata.get("Space") not in OWN_SPACES
            if kind == "parcels" and is_shared and owner == min(gathering.included):
                yield result
            continue
        is_of_everyone = kind in _OF_EVERYONE and owner in gathering.included
        # Some tables are too large to show for everyone, so the first participant's stand for all.
        is_example = kind in _OF_THE_FIRST and owner == min(gathering.included)
        if kind in _OF_THE_EXCLUDED_TOO or is_of_everyone or is_example:
            yield result


def plan_maps(study: Study, options: MapsOptions) -> GroupPlan:
    """A group test of another program's maps. For a two-step test, volumes are permutations."""
    procedure = study.group.procedure
    # Another program's maps do not say what value means no effect.
    is_told = bool(options.versus or options.group_model) or options.chance is not None
    if len(options.maps) < 2 or not is_told or (options.versus and options.chance is not None):
        raise InputError(
            "The maps pipeline runs at the group level, on two or more --maps, with either "
            "--chance or --versus."
        )
    paths = [*options.maps, *options.versus]
    grid = grid_of(paths[0])
    for path in paths:
        grid.check_grid(path, paths[0])
    if options.group_method not in TWO_STEP_METHODS and len(set(map(count_maps, paths))) > 1:
        raise InputError(
            "The maps differ in their number of volumes. Give each participant the same."
        )

    files = _by_participant(options.maps)
    related = {}
    steps = list(map(study.group.applied_to, study.group.steps))
    if options.versus:
        related["versus"] = _by_participant(options.versus)
        if options.paired and len(options.maps) != len(options.versus):
            raise InputError("--paired needs as many --versus as --maps, in the same order.")
        if options.paired:
            # Pairs are matched by their order, whatever their paths say.
            related["versus"] = dict(zip(files, related["versus"].values(), strict=True))
        steps.append(
            Versus("versus", paired=options.paired, tag="", question="difference", **procedure)
        )
    elif options.chance is not None:
        steps.append(Test(chance=options.chance, **procedure))

    participants_file = _participants_file(study, steps, list(files))
    shared: dict[str, Any] = {
        "Name": "maps",
        "Title": "maps",
        "Participants": list(files),
        "Warnings": [],
    }
    shared["Methods"] = {"Patterns": [records.SOFTWARE]}
    settings = {"maps": list(map(name_and_content, paths))}
    read = [*paths, *filter(None, [participants_file])]
    task = GroupTask(
        name="maps",
        entities=_entities(study, {"task": join_tasks(options.task), "space": options.space}),
        files=files,
        steps=steps,
        parts=[_part(study, step, "statmap", shared, settings, read) for step in steps],
        memory_gb=1,
        related=related,
        participants_file=participants_file,
    )
    return _checked(study, [task], [])


def _by_participant(paths: Sequence[str]) -> Files:
    """By the labels in the paths, or where those do not tell them apart, by the paths."""
    # The label may be in a folder's name, as well as in the file's.
    named = [entity_in(path.replace(os.sep, "_"), "sub") for path in paths]
    if None in named or len(set(named)) < len(named):
        folder = os.path.commonpath([Path(path).parent for path in paths])
        named = [os.path.relpath(path, folder) for path in paths]
    return {str(label): [path] for label, path in zip(named, paths, strict=True)}
