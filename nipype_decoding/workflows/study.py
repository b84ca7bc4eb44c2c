"""A whole study's workflow, for any pipeline."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nipype.pipeline.engine import Workflow

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.interfaces import MeanActivation
from nipype_decoding.io.derivatives import check_output_dir
from nipype_decoding.io.layout import find_fmriprep, list_participants
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis
from nipype_decoding.workflows.group import GroupGraph
from nipype_decoding.workflows.participant import init_participant_wf


class Pipeline(NamedTuple):
    """The analyses of each participant, and what the group adds to testing them against chance."""

    analyses: Callable[[Settings], list[Analysis]]
    extend_group: Callable[[GroupGraph, list[Analysis]], None] | None = None


def init_study_wf(
    pipeline: Pipeline,
    settings: Settings,
    name: str,
    skip: Callable[[InputError], None] | None = None,
) -> Workflow:
    """Build one level of a study. This reads tables and headers, and writes nothing.

    Participants with bad input are passed to `skip` and left out. Without it, their problems are
    raised together.
    """
    if Path(settings.output_dir).resolve() == Path(settings.bids_dir).resolve():
        raise InputError("The output folder is the BIDS dataset itself. Give a folder of its own.")
    check_output_dir(Path(settings.output_dir))
    analyses = pipeline.analyses(settings)
    workflow = Workflow(name, base_dir=str(settings.work_path))
    workflow.config["execution"] = {
        "remove_unnecessary_outputs": False,
        "crashfile_format": "txt",
        "crashdump_dir": str(settings.work_path / "crashes"),
        "poll_sleep_duration": 0.05,
    }
    if settings.level == "group":
        workflow.add_nodes([_init_group_wf(pipeline, settings, analyses)])
        return workflow
    problems: list[InputError] = []
    for label in _participants(settings):
        try:
            with concerning(f"sub-{label}"):
                workflow.add_nodes([init_participant_wf(settings, label, analyses)])
        except InputError as error:
            (skip or problems.append)(error)
    if problems:
        raise InputError("\n".join(map(str, problems)))
    return workflow


def _participants(settings: Settings) -> list[str]:
    folder = find_fmriprep(settings.bids_dir, settings.fmriprep_dir)
    if folder.resolve() == Path(settings.output_dir).resolve():
        raise InputError("The output folder is fMRIPrep's. Give a folder of its own.")
    return list(settings.participant_labels or list_participants(folder))


def _init_group_wf(pipeline: Pipeline, settings: Settings, analyses: list[Analysis]) -> Workflow:
    everyone = []
    with suppress(InputError):  # The group level needs no fMRIPrep folder; it only names absentees.
        everyone = _participants(settings)
    graph = GroupGraph(settings, everyone)
    tested = [analysis for analysis in analyses if analysis.stage is not MeanActivation]
    for analysis in tested:
        graph.test(analysis)
    if pipeline.extend_group:
        pipeline.extend_group(graph, tested)
    return graph.report(tested)
