"""A whole study's workflow: the one module that finds files, and wires saving and reports."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.interfaces import (
    CollectResults,
    MakePatterns,
    Report,
    ResolveWarp,
    SaveReport,
    SaveResults,
)
from nipype_decoding.io.derivatives import owner_of
from nipype_decoding.io.names import Entities
from nipype_decoding.io.transforms import find_anatomy
from nipype_decoding.study.analysis import Study
from nipype_decoding.study.checks import (
    CheckedAnalysis,
    CheckedBatch,
    Participant,
    check_participant,
)
from nipype_decoding.study.costs import WARP_GB
from nipype_decoding.study.tasks import GroupPlan, GroupTask, plan_group
from nipype_decoding.workflows.execution import Owned, StudyWorkflow
from nipype_decoding.workflows.nodes import (
    gather,
    item,
    light_node,
    listed,
    node_name,
    ports_node,
    working_node,
)
from nipype_decoding.workflows.stages import add_analyses, init_group_wf

logger = logging.getLogger("nipype_decoding")

Port = tuple[Any, str]
"""A node or a workflow, and one of its outputs."""


def init_study_wf(study: Study, level: str = "participant", name: str = "study_wf") -> Workflow:
    """Check a study, and build its workflow. That reads tables and headers, and writes nothing.

    Parameters
    ----------
    study
        Its dataset, analyses and output folder.
    level
        ``participant``, or ``group`` for the results that are in the output folder.
    name
        Of the workflow.

    Returns
    -------
    nipype.Workflow
        It saves every result, and a report for each participant or the group.

    Raises
    ------
    InputError
        With every participant's problems.
    """
    if level == "group":
        return StudyWorkflow(name, study, [group_part(study)])
    parts = list(participant_parts(study))
    # A workflow is built for everyone or for no one, and the error lists all that is wrong.
    problems = [str(part) for part in parts if isinstance(part, InputError)]
    if problems:
        raise InputError("\n".join(problems))
    return StudyWorkflow(name, study, [part for part in parts if isinstance(part, Owned)])


def participant_parts(study: Study) -> Iterator[Owned | InputError]:
    """Each participant's graph, or what is wrong with their input."""
    study.check_output()
    if not study.analyses:
        raise InputError("The study has no analysis.")
    everyone = study.analyses[0].source.participants(study.dataset)
    # A group too small for its test is better known before hours of work.
    for step in study.analyses[0].group[:1] if len(everyone) > 1 else ():
        for caution in study.group.applied_to(step).cautions(len(everyone)):
            logger.warning("%s", caution)
    for label in study.participants or everyone:
        try:
            with concerning(f"sub-{label}"):
                participant = check_participant(study, label)
        except InputError as error:
            yield error
            continue
        except OSError as error:
            yield InputError(f"sub-{label}: {error}")
            continue
        for warning in participant.warnings:
            logger.warning("sub-%s: %s", label, warning)
        if study.execution.dry_run:
            logger.info("%s", "\n".join(participant.describe()))
        yield Owned(f"sub-{label}", _participant_wf(study, participant), participant.warnings)


def _participant_wf(study: Study, participant: Participant) -> Workflow:
    workflow = Workflow(node_name("sub", participant.label, "wf"))
    saved = []
    for batch in participant.batches:
        batch_wf = _batch_wf(study, batch)
        workflow.add_nodes([batch_wf])
        saved.append((batch_wf, "saved.out"))
    entities = participant.batches[0].entities
    report = Report(title=f"Participant {participant.label}")
    with suppress(InputError):  # Betas and epochs need no fMRIPrep folder.
        anatomy = find_anatomy(
            study.dataset.preprocessed() / owner_of(entities), entities.get("space")
        )
        if anatomy and "space" in entities:
            report.inputs.anatomy_file = anatomy
    _add_report(workflow, study, entities, saved, report)
    return workflow


def _batch_wf(study: Study, batch: CheckedBatch) -> Workflow:
    first = batch.analyses[0].analysis
    num_threads = study.execution.num_threads or 1
    workflow = Workflow(
        node_name(first.name, batch.entities.get("task"), batch.entities.get("space"))
    )
    memory_gb = [cost.memory_gb for cost in batch.costs()]
    analyses = [checked.analysis for checked in batch.analyses]
    patterns_wf, analysis_wfs = add_analyses(workflow, analyses, num_threads, memory_gb)
    patterns_wf.get_node("inputnode").inputs.trait_set(**batch.found.ports)

    # The source's tables are saved even where no analysis is possible, since they say why.
    saves = [_save_node(study, "save_patterns", batch.entities, batch.sources, memory_gb[0])]
    workflow.connect(patterns_wf, "outputnode.source_files", saves[0], "in_files")
    helpers: dict[str, Node] = {}
    for checked, analysis_wf in zip(batch.analyses, analysis_wfs, strict=True):
        # The check has run and warned already, so the node need not repeat it.
        analysis_wf.get_node("analyze").inputs.is_checked = True
        for port, source in _own_regions(batch, checked, helpers).items():
            workflow.connect(*source, analysis_wf, f"inputnode.{port}")
        name = node_name("save", checked.analysis.name, checked.analysis.part)
        saves.append(
            _save_node(study, name, batch.entities, [checked.metadata], checked.cost.memory_gb)
        )
        workflow.connect(analysis_wf, ("outputnode.output_files", listed), saves[-1], "in_files")
    gather(workflow, "saved", [(save, "out_files") for save in saves])
    return workflow


def _own_regions(
    batch: CheckedBatch, checked: CheckedAnalysis, helpers: dict[str, Node]
) -> dict[str, tuple[Node, Any]]:
    """The nodes that make a participant's own regions. Analyses share them through `helpers`."""
    sources: dict[str, tuple[Node, Any]] = {}
    if checked.transform:
        # A run's brain mask has the grid that the regions must be brought to.
        reference = batch.found.ports["mask_files"][0]
        stage = ResolveWarp(transform_file=checked.transform, reference_file=reference)
        node = working_node(stage, f"from_template_{len(helpers)}", WARP_GB)
        sources["lookup_file"] = helpers.setdefault(checked.transform, node), "lookup_file"
    if checked.localizer:
        source, found = checked.localizer
        stage = MakePatterns(sources=[source], with_noise=False, **found.ports)
        node = working_node(stage, f"localizer_{len(helpers)}", batch.cost.memory_gb)
        sources["localizer_file"] = (
            helpers.setdefault(repr(source), node),
            ("patterns_files", item, 0),
        )
    return sources


def _save_node(
    study: Study, name: str, entities: Entities, parts: list[dict[str, Any]], memory_gb: float
) -> Node:
    stage = SaveResults(
        output_dir=study.output_path,
        entities=entities,
        parts=parts,
        overwrite=study.execution.overwrite,
    )
    return working_node(stage, name, memory_gb)


def group_part(study: Study, plan: GroupPlan | None = None) -> Owned:
    """The group's graph. It reads saved results, so that one failed participant blocks nobody."""
    study.check_output()
    plan = plan or plan_group(study)
    for warning in plan.warnings:
        logger.warning("%s", warning)
    entities = plan.tasks[0].entities
    workflow = Workflow(node_name(owner_of(entities), "wf"))
    lookups: dict[str, Node] = {}
    saved = [(_add_group_task(workflow, study, task, lookups), "out_files") for task in plan.tasks]
    shown = [path for result in plan.shown for path in result.files]
    _add_report(
        workflow,
        study,
        entities,
        saved,
        Report(title=" ".join(filter(None, ["Group", study.group.label]))),
        shown,
    )
    return Owned(owner_of(entities), workflow, plan.warnings)


def _add_group_task(
    workflow: Workflow, study: Study, task: GroupTask, lookups: dict[str, Node]
) -> Node:
    # A group's part is named as in "statmap:Difference".
    place = task.parts[0]["Part"].split(":")[0]
    name = node_name(task.name, place, task.entities.get("task"), task.entities.get("space"))
    num_threads = study.execution.num_threads or 1
    group_wf = init_group_wf(
        steps=task.steps, num_threads=num_threads, memory_gb=task.memory_gb, name=name
    )
    inputs = group_wf.get_node("inputnode").inputs
    inputs.trait_set(result_files=list(task.files.values()), participant_labels=list(task.files))
    if task.participants_file:
        inputs.participants_file = task.participants_file
    stage = group_wf.get_node("group").inputs
    stage.trait_set(name=task.name, related_files=task.related, lookup_labels=list(task.warps))

    # One node per participant, however many analyses it serves.
    for label, warp in task.warps.items():
        if label not in lookups:
            lookups[label] = working_node(
                ResolveWarp(**warp._asdict()), node_name("to_template", label), WARP_GB
            )
    if task.warps:
        merged = gather(
            workflow, f"{name}_lookups", [(lookups[label], "lookup_file") for label in task.warps]
        )
        workflow.connect(merged, "out", group_wf, "inputnode.lookup_files")
    save = _save_node(study, f"save_{name}", task.entities, task.parts, task.memory_gb / 2)
    workflow.connect(group_wf, "outputnode.output_files", save, "in_files")
    return save


def _add_report(
    workflow: Workflow,
    study: Study,
    entities: Entities,
    saved: Sequence[Port],
    stage: Report,
    shown: Sequence[str] = (),
) -> None:
    """Report on all of the owner's results once they are saved, and on those that are `shown`."""
    owner = owner_of(entities)
    labels = {
        "participant_label": entities.get("sub", ""),
        "group_label": entities.get("group", ""),
    }

    # Files that exist already enter through a node, to be merged with those still to come.
    others = ports_node("shown", ["files"])
    others.inputs.files = list(shown)
    merged = gather(workflow, "saved", [*saved, (others, "files")])
    collect = light_node(CollectResults(output_dir=study.output_path, **labels), "results")
    report = working_node(stage, "report", memory_gb=1)
    destinations = {
        "out_file": study.output_path / f"{owner}.html",
        "figures_dir": study.output_path / owner / "figures",
    }
    save = light_node(SaveReport(**destinations), "save_report")
    outputnode = ports_node("outputnode", ["result_files", "report"])

    workflow.connect(merged, "out", collect, "also")
    workflow.connect([(collect, report, [("out_files", "result_files"), ("notices", "notices")])])
    workflow.connect([(report, save, [("out_file", "in_file"), ("figure_files", "figure_files")])])
    workflow.connect(collect, "out_files", outputnode, "result_files")
    workflow.connect(save, "out_file", outputnode, "report")
