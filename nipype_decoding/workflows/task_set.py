"""Task-set decoding: where and when in a trial is there information? (Bode 2010, section 3.2)"""

from collections.abc import Sequence
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.core.tables import FilePath
from nipype_decoding.interfaces import SampleSites, TimeCourses
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import (
    Analysis,
    activation,
    decode_targets,
    regions,
    spheres,
)
from nipype_decoding.workflows.group import GroupGraph, as_files
from nipype_decoding.workflows.study import Pipeline, init_study_wf


def init_task_set_wf(
    *,
    bids_dir: FilePath,
    output_dir: FilePath,
    targets: Sequence[str],
    name: str = "task_set_wf",
    **options: Any,
) -> Workflow:
    """Decode each target in each FIR bin of correct trials.

    Gives searchlight maps, and for the `atlas`'s regions (or the whole brain) time courses and
    train-bin x test-bin generalization. `options` are the fields of `Settings`, such as `task`,
    `n_bins` and `cue`. With ``level="group"`` the workflow tests the results that are in
    `output_dir`, and adds onset and peak latencies.
    """
    settings = Settings(
        bids_dir=bids_dir, output_dir=output_dir, targets=targets, pipeline="task-set", **options
    )
    return init_study_wf(PIPELINE, settings, name)


def _analyses(settings: Settings) -> list[Analysis]:
    places = [spheres(settings), regions(settings)]
    analyses = decode_targets(settings, places, n_bins=settings.n_bins, correct_only=True)
    for each in [each for each in analyses if each.suffix == "regions"]:
        analyses.append(activation(each, regions(settings)))
        if "across" not in each.inputs:
            sides = {"by": list(settings.by), "train": "bin", "test": "bin"}
            analyses.append(each.variant("AcrossBins", "across time", **sides))
    return analyses


def _extend_group(graph: GroupGraph, analyses: list[Analysis]) -> None:
    for each in (each for each in analyses if "train" not in each.inputs):
        courses = TimeCourses(seed=graph.settings.seed)
        sources: dict[str, tuple[Node, str]]
        if each.suffix == "regions":
            effects = activation(each, regions(graph.settings))
            courses.inputs.in_files = as_files(graph.results(each))[0]
            courses.inputs.effect_files = as_files(graph.results(effects))[0]
            label, sources = each.label, {"test_file": (graph.test(each), "out_file")}
        else:
            sites = _sample_sites(graph, each)
            label = f"{each.label}Sites"
            sources = {"in_files": (sites, "out_files"), "effect_files": (sites, "effect_files")}
        node = graph.add(courses, f"{label}_courses", **sources)
        for suffix, port in {
            "timecourses": "time_courses_file",
            "latencies": "latencies_file",
        }.items():
            graph.save(
                f"{label}_{suffix}", label, graph.metadata(each), suffix, in_file=(node, port)
            )


def _sample_sites(graph: GroupGraph, analysis: Analysis) -> Node:
    sample, test = SampleSites(), graph.test(analysis)
    sample.inputs.effect_files, sample.inputs.effect_samples_files = as_files(
        graph.effects(analysis)
    )
    tested = {"test_file": (test, "out_file"), "test_samples_file": (test, "samples_file")}
    return graph.add(sample, f"{analysis.label}_sites", **graph.normalized(analysis), **tested)


PIPELINE = Pipeline(_analyses, _extend_group)
