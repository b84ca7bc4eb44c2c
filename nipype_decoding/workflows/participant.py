"""One participant's graph: runs, betas, analyses, derivatives, report."""

import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.interfaces import CollectRuns, EstimateBetas, MeanActivation
from nipype_decoding.interfaces.bids import RUN_PORTS, as_ports
from nipype_decoding.io.derivatives import as_results, list_files
from nipype_decoding.io.layout import Participant, find_fmriprep, find_runs
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import FIRST_LEVEL, Analysis, label_models, model_record
from nipype_decoding.workflows.graph import Graph, find, patterns_of, protect

logger = logging.getLogger("nipype_decoding")


def init_participant_wf(settings: Settings, label: str, analyses: list[Analysis]) -> Workflow:
    """Check everything that can be checked without reading a series, then build the graph.

    Outputs
    -------
    result_files, report
    """
    fmriprep_dir = find_fmriprep(settings.bids_dir, settings.fmriprep_dir)
    participant = find_runs(settings.bids_dir, label, settings.task, settings.space, fmriprep_dir)
    space = participant.space
    entities = {"sub": label, "task": participant.task, "space": space.split(":")[0]}
    _check_inputs(participant, analyses, settings)
    _check_outputs(entities, space, analyses, settings)

    graph = Graph(
        f"sub_{label}_{participant.task}_{entities['space']}".replace("+", "_"), settings, entities
    )
    collect = CollectRuns(
        bids_dir=settings.bids_dir,
        fmriprep_dir=fmriprep_dir,
        participant_label=label,
        task=participant.task,
        space=space,
    )
    runs = graph.add(collect, "runs")
    betas = graph.add(
        _estimator(analyses, settings), "betas", **{port: (runs, port) for port in RUN_PORTS}
    )
    sources = _sources(participant, Path(settings.bids_dir).absolute())
    named = label_models(analyses)
    for i, each in enumerate(named):
        record = model_record(each.model, settings, space)
        metadata = {"Title": each.title, "Settings": record, "Sources": sources}
        _save_model(graph, betas, i, each.label, metadata)
    for analysis in analyses:
        i = [each.model for each in named].index(analysis.model)
        ports = _EFFECTS if analysis.stage is MeanActivation else _BETAS
        name = f"{analysis.label}_{analysis.statistics[0]}_{analysis.suffix}"
        node = graph.add(analysis.stage(**analysis.inputs), name, **_pick(betas, i, **ports))
        metadata = {
            "Title": analysis.title,
            "Settings": analysis.record(settings, space),
            "Sources": sources,
        }
        graph.save(name, analysis.label, metadata, **patterns_of(node))
    return graph.finish(f"Participant {label}", f"sub-{label}.html")


_BETAS = {"in_file": "betas_files", "samples_file": "samples_files"}
_EFFECTS = {"in_file": "effect_files", "samples_file": "effect_samples_files"}


def _estimator(analyses: list[Analysis], settings: Settings) -> EstimateBetas:
    options = {name: getattr(settings, name) for name in FIRST_LEVEL}
    options["confounds"] = list(settings.confounds)
    return EstimateBetas(targets=[asdict(each.model) for each in label_models(analyses)], **options)


def _save_model(graph: Graph, betas: Node, i: int, label: str, metadata: dict[str, Any]) -> None:
    trials = _pick(betas, i, in_file="trials_files", metadata_file="summary_files")
    graph.save(f"{label}_trials", label, metadata, "trials", **trials)
    graph.save(
        f"{label}_design", label, metadata, "design", **_pick(betas, i, in_file="design_files")
    )
    graph.save(f"{label}_effects", label, metadata, **_pick(betas, i, **_EFFECTS))


def _pick(node: Node, index: int, **ports: str) -> dict[str, Any]:
    """Connections from one item of a node's lists."""
    return {port: (node, (source, _item, index)) for port, source in ports.items()}


def _item(items: list, index: int) -> object:
    return items[index]


def _sources(participant: Participant, bids_dir: Path) -> list[str]:
    paths = [
        path for run in participant.runs for path in (run.bold, run.events, run.confounds) if path
    ]
    return [os.path.relpath(path, bids_dir) for path in paths]


def _check_inputs(participant: Participant, analyses: list[Analysis], settings: Settings) -> None:
    estimator = _estimator(analyses, settings)
    estimator.inputs.trait_set(**as_ports(participant.runs))
    plans, _, space = estimator.plan()
    for plan in plans:
        if plan.samples.empty:
            reasons = " ".join(plan.warnings)
            raise InputError(
                f"Too few runs have every class of '{plan.model.target}'. {reasons} "
                "Leave a rare class out with --keep."
            )
    for analysis in analyses:
        stage = analysis.stage(**analysis.inputs)
        with concerning(analysis.title):
            stage.neighborhoods().locate(space, np.ones(len(space), bool))
        stage.check(next(plan for plan in plans if plan.model == analysis.model).samples)
    for warning in dict.fromkeys(each for plan in plans for each in plan.warnings):
        logger.warning("sub-%s: %s", participant.label, warning)


def _check_outputs(
    entities: dict, space: str, analyses: list[Analysis], settings: Settings
) -> None:
    existing = find(as_results(list_files(settings.output_dir, entities["sub"])), entities)
    for each in label_models(analyses):
        trials = find(existing, {"desc": each.label, "suffix": "trials"})
        protect(trials, model_record(each.model, settings, space), settings)
    for each in analyses:
        for statistic in each.statistics:
            results = find(existing, {"desc": each.label, "stat": statistic, "suffix": each.suffix})
            protect(results, each.record(settings, space), settings)
