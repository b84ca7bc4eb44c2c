"""One participant's graph: runs, patterns, analyses, derivatives, report."""

import os
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.interfaces import (
    CollectRuns,
    CountVoxels,
    MeanActivation,
    ResolveWarp,
    SummarizeBehavior,
    WarpAtlas,
)
from nipype_decoding.interfaces.bids import RUN_PORTS
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis, label_models, model_record
from nipype_decoding.workflows.checks import Checked, estimator, localizer
from nipype_decoding.workflows.graph import Graph, find, patterns_of

WARP_GB = 1.5
_BETAS = {"in_file": "betas_files", "samples_file": "samples_files"}
_EFFECTS = {"in_file": "effect_files", "samples_file": "effect_samples_files"}


def init_participant_wf(settings: Settings, checked: Checked, analyses: list[Analysis]) -> Workflow:
    """Build the graph of a checked participant.

    Outputs
    -------
    result_files, report
    """
    graph = _ParticipantGraph(settings, checked, analyses)
    for i, analysis in enumerate(label_models(analyses)):
        graph.save_model(i, analysis)
    for analysis, remarks in zip(analyses, checked.remarks, strict=True):
        graph.analyze(analysis, remarks)
    label = checked.participant.label
    return graph.finish(f"Participant {label}", f"sub-{label}.html")


class _ParticipantGraph(Graph):
    def __init__(self, settings: Settings, checked: Checked, analyses: list[Analysis]) -> None:
        own = checked.participant
        super().__init__(
            settings, {"sub": own.label, "task": own.task, "space": own.space.split(":")[0]}
        )
        self.checked, self.threads = checked, settings.num_threads or 1
        self.usable = [plan.model for plan in checked.plans if len(plan.samples)]
        paths = [path for run in own.runs for path in (run.bold, run.events, run.confounds) if path]
        self.sources = [os.path.relpath(path, settings.bids_dir) for path in paths]
        self.betas = self.add(
            estimator(analyses, settings),
            "betas",
            self._runs(own.task),
            checked.fitting_gb(self.threads),
        )

    def _runs(self, task: str) -> dict[str, Any]:
        own = self.checked.participant
        collect = CollectRuns(
            bids_dir=self.settings.bids_dir,
            fmriprep_dir=self.checked.fmriprep_dir,
            participant_label=own.label,
            task=task,
            space=own.space,
        )
        runs = self.add(collect, f"runs_{task}", data_gb=0)
        return {port: (runs, port) for port in RUN_PORTS}

    def _metadata(self, analysis: Analysis, record: dict[str, Any]) -> dict[str, Any]:
        return {"Title": analysis.title, "Settings": record, "Sources": self.sources}

    def save_model(self, i: int, analysis: Analysis) -> None:
        """Save what describes the i-th model, under the name of its first analysis."""
        metadata = self._metadata(
            analysis, model_record(analysis.model, self.settings, self.checked.participant.space)
        )
        self.save(
            analysis.label,
            "trials",
            metadata,
            _pick(self.betas, i, in_file="trials_files", metadata_file="summary_files"),
        )
        self.save(analysis.label, "design", metadata, _pick(self.betas, i, in_file="design_files"))
        if len(self.checked.plans[i].checks):
            self.save(
                analysis.label, "checks", metadata, _pick(self.betas, i, in_file="checks_files")
            )
        if analysis.model in self.usable:
            effects = _pick(self.betas, self.usable.index(analysis.model), **_EFFECTS)
            self.save(analysis.label, "statmap", metadata, effects, ("effect",))

    def analyze(self, analysis: Analysis, remarks: dict[str, list[str]] | None) -> None:
        """Run and save an analysis, unless the participant is excluded from it."""
        metadata = self._metadata(
            analysis, analysis.record(self.settings, self.checked.participant.space)
        )
        sources = self._behavior(analysis) if "behavior" in analysis.inputs else {}
        if remarks is None:  # What an earlier run wrote must not reach the group.
            self.obsolete += find(
                self.existing, {"desc": analysis.label, "suffix": analysis.suffix}
            )
            return
        ports = _EFFECTS if analysis.stage is MeanActivation else _BETAS
        sources |= _pick(self.betas, self.usable.index(analysis.model), **ports)
        sources |= self._atlas() if analysis.suffix == "regions" else {}
        if analysis.stage is CountVoxels and analysis.suffix == "regions":
            remarks = {"Warnings": self.checked.warnings}
        name = f"{analysis.label}_{analysis.statistics[0]}_{analysis.suffix}"
        node = self.add(
            analysis.interface(), name, sources, self.checked.analysis_gb(analysis, self.threads)
        )
        self.save(
            analysis.label,
            analysis.suffix,
            metadata | remarks,
            patterns_of(node),
            analysis.statistics,
        )

    def _behavior(self, analysis: Analysis) -> dict[str, Any]:
        if "behavior" not in self.nodes:
            options, events = (
                analysis.inputs["behavior"],
                self._runs(self.entities["task"])["events_files"],
            )
            node = self.add(
                SummarizeBehavior(**options), "behavior", {"events_files": events}, data_gb=0
            )
            metadata = self._metadata(analysis, options) | {"Title": "behavior"}
            for suffix in ("behavior", "confusions"):
                self.save(analysis.label, suffix, metadata, {"in_file": (node, f"{suffix}_file")})
        return {"confusions_file": (self.nodes["behavior"], "confusions_file")}

    def _atlas(self) -> dict[str, Any]:
        """Connections from the stage that makes the participant's own regions, if one does."""
        if task := self.settings.localizer_task:
            node = self.add(
                localizer(self.settings),
                "localizer",
                self._runs(task),
                self.checked.fitting_gb(self.threads),
            )
            return {port: (node, port) for port in ("atlas_file", "atlas_labels_file")}
        if transform := self.checked.atlas_transform:
            resolve = ResolveWarp(
                transform_file=transform, reference_file=self.checked.participant.runs[0].mask
            )
            lookup = self.add(resolve, "from_template", data_gb=WARP_GB), "lookup_file"
            node = self.add(
                WarpAtlas(atlas_file=self.settings.atlas), "atlas", {"lookup_file": lookup}
            )
            return {"atlas_file": (node, "atlas_file")}
        return {}


def _pick(node: Node, index: int, **ports: str) -> dict[str, Any]:
    """Connections from one item of a node's lists."""
    return {port: (node, (source, _item, index)) for port, source in ports.items()}


def _item(items: list, index: int) -> object:
    return items[index]
