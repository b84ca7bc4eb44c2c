"""The group's graph. It reads written results, so that one failed participant blocks nobody."""

import logging
import os
from typing import Any

import nibabel as nib
from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.core.choices import ALPHA, RT_MODELS, TWO_STEP_METHODS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.tests import smallest_p
from nipype_decoding.core.spaces import Volume
from nipype_decoding.interfaces import Conjunction, GroupTest, NormalizeMaps, ResolveWarp
from nipype_decoding.io.derivatives import Result
from nipype_decoding.io.layout import OWN_SPACES, find_fmriprep
from nipype_decoding.io.transforms import choose_template, find_reference, find_transform
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis
from nipype_decoding.workflows.graph import Graph, find, patterns_of
from nipype_decoding.workflows.participant import WARP_GB
from nipype_decoding.workflows.recipes import activation, permuted, rt_variant
from nipype_decoding.workflows.results import ByLabel, Results

logger = logging.getLogger("nipype_decoding")
_SHOWN = ("trials", "checks", "behavior", "confusions")


def group_options(settings: Settings, method: str) -> dict[str, Any]:
    """The inputs of `GroupTest` that the settings give."""
    names = ("n_permutations", "seed", "cluster_threshold_p", "min_coverage")
    return {"method": method} | {
        name: getattr(settings, name) for name in names if getattr(settings, name) is not None
    }


def power_warnings(count: int, settings: Settings) -> list[str]:
    """Say so where too few participants make every result null."""
    if (smallest := smallest_p(settings.method, count, settings.n_permutations)) <= ALPHA:
        if settings.method == "signed-rank" and smallest / ALPHA > 0.005:
            return [
                f"With {count} participants the signed-rank test passes the FDR only for an "
                f"effect in {smallest / ALPHA:.1%} of a map or more. Consider --group-method max-t."
            ]
        return []
    return [
        f"With {count} participants the {settings.method} test gives no p below "
        f"{smallest:.3g}, so no group result can be significant."
    ]


class GroupGraph(Graph):
    """A `Graph` whose inputs are the participants' results."""

    def __init__(self, settings: Settings, analyses: list[Analysis]) -> None:
        self.results = results = Results(settings)
        self.analyses = [each for each in analyses if each.tested and results.of(each)]
        if not self.analyses:
            raise InputError(
                " ".join(["No analysis has two participants left.", *results.warnings])
            )
        self._template = None
        if results.space in OWN_SPACES and any(each.suffix == "statmap" for each in self.analyses):
            self._template = choose_template(self._folder(min(results.included)), settings.template)
        super().__init__(
            settings, {"task": results.task, "space": self._template or results.space.split(":")[0]}
        )

    def _folder(self, label: str) -> Any:
        return (
            find_fmriprep(self.results.settings.bids_dir, self.results.settings.fmriprep_dir)
            / f"sub-{label}"
        )

    def metadata(self, analysis: Analysis, title: str = "", /, **record: Any) -> dict[str, Any]:
        """The sidecar of a group result that rests on `analysis`."""
        results = self.results.of(analysis)
        if analysis.suffix == "statmap":
            record |= {
                "smoothing_fwhm_mm": self.settings.smoothing_fwhm_mm,
                "template": self._template,
            }
        return {
            "Title": ", ".join(filter(None, [analysis.title, title])),
            "Settings": analysis.record(self.settings, self.results.space) | record,
            "Participants": list(results),
            "Sources": [
                os.path.relpath(each.image or each.table, self.output_dir)
                for each in results.values()
            ],
            "Warnings": list(self.results.warnings) + power_warnings(len(results), self.settings),
        }

    def cohort(
        self,
        results: ByLabel,
        data: str = "in_files",
        samples: str = "samples_files",
        smooth: bool = True,
    ) -> dict[str, Any]:
        """Inputs that carry the participants' regions, or their maps in the group's space."""
        first = next(iter(results.values()))
        if not first.image:
            return {data: [str(each.table) for each in results.values()]}
        if not self._template:
            grid = Volume.grid_of(first.image)
            for each in results.values():
                grid.check_grid(each.image, str(first.image))
        nodes = [self._normalize(label, each, smooth) for label, each in results.items()]
        name = f"{nodes[0].name}_to_{len(nodes)}_{data}"
        return {
            port: self.gather(f"{name}_{output}", [(node, output) for node in nodes])
            for port, output in ((data, "out_file"), (samples, "samples_file"))
        }

    def effects(self, analysis: Analysis) -> dict[str, Any]:
        """Inputs that carry the mean responses of the participants in `analysis`."""
        labels = self.results.of(analysis)
        found = self.results.named(activation(analysis).label, analysis.suffix, stat="effect")
        if lacking := sorted(set(labels) - set(found)):
            raise InputError(
                f"The results of sub-{lacking[0]} are unfinished. Run the participant again."
            )
        return self.cohort(
            {label: found[label] for label in labels},
            "effect_files",
            "effect_samples_files",
            smooth=False,
        )

    def _normalize(self, label: str, result: Result, smooth: bool) -> Node:
        sources: dict[str, Any] = {"in_file": result.image, "samples_file": result.table}
        if self._template:
            sources["lookup_file"] = self._lookup(label, self._template), "lookup_file"
        stage = NormalizeMaps(smoothing_fwhm_mm=self.settings.smoothing_fwhm_mm * smooth)
        name = f"{result.entities['desc']}_{result.entities['stat']}_{label}"
        return self.add(
            stage, name, sources, 1.5 if result.entities["stat"].startswith("null") else 0.5
        )

    def _lookup(self, label: str, template: str) -> Node:
        """One node per participant, however many maps it serves."""
        if (name := f"to_template_{label}") not in self.nodes:
            first = next(each for each in self.results.found if each.image)
            voxel_mm = round(
                float(nib.affines.voxel_sizes(Volume.grid_of(first.image).affine).mean()), 1
            )
            reference = find_reference(self._folder(first.entities["sub"]), template)
            transform = find_transform(self._folder(label), "T1w", template)
            self.add(
                ResolveWarp(transform_file=transform, reference_file=reference, voxel_mm=voxel_mm),
                name,
                data_gb=WARP_GB,
            )
        return self.nodes[name]

    def test(self, analysis: Analysis, statistic: str = "accuracy") -> Node:
        """The node that tests a statistic against chance; its result is saved."""
        tag, method = "" if statistic == "accuracy" else statistic.title(), self.settings.method
        if (name := f"{analysis.label}{tag}_{analysis.suffix}_test") in self.nodes:
            return self.nodes[name]
        results, null = self.results.of(analysis, statistic), permuted(analysis, self.settings)
        if method in TWO_STEP_METHODS and null and f"null{tag}" in null.statistics:
            results = {
                label: each
                for label, each in self.results.of(null, f"null{tag}").items()
                if label in results
            }
        elif method in TWO_STEP_METHODS:
            method = "max-t"
        inputs = {"alternative": "less" if statistic == "rho" else "greater", "method": method}
        return self._tested(analysis, tag, "", statistic, self.cohort(results), **inputs)

    def contrast(
        self,
        analysis: Analysis,
        tag: str,
        title: str,
        sources: dict[str, Any],
        statistic: str = "accuracy",
        **inputs: Any,
    ) -> Node:
        """A test of differences, for which participants' own permutations are no null."""
        method = "max-t" if self.settings.method in TWO_STEP_METHODS else self.settings.method
        if method == "signed-rank" and "versus_files" in sources and not inputs.get("paired"):
            method = "t-fdr"
        return self._tested(
            analysis, tag, title, f"difference in {statistic}", sources, method=method, **inputs
        )

    def _tested(
        self,
        analysis: Analysis,
        tag: str,
        title: str,
        measure: str,
        sources: dict[str, Any],
        **inputs: Any,
    ) -> Node:
        inputs |= group_options(self.settings, inputs["method"])
        label, count = analysis.label + tag, len(self.results.of(analysis))
        node = self.add(
            GroupTest(**inputs), f"{label}_{analysis.suffix}_test", sources, 1 + 0.08 * count
        )
        self.save(
            label,
            analysis.suffix,
            self.metadata(analysis, title, **inputs) | {"Measure": measure},
            patterns_of(node),
        )
        return node

    def test_all(self) -> None:
        """Test every analysis, and add the comparisons that the options ask for."""
        for analysis in self.analyses:
            for statistic in analysis.tested:
                self.test(analysis, statistic)
            if cross := analysis.inputs.get("cross"):
                self._conjoin(analysis, cross)
            if self.settings.compare_groups:
                self._compare_groups(analysis)
            if self.settings.rt_check:
                self._compare_rt_models(analysis)

    def _conjoin(self, analysis: Analysis, cross: str) -> None:
        label, test = f"{analysis.label}Both", self.test(analysis)
        node = self.add(
            Conjunction(over=[f"train_{cross}", f"test_{cross}"]),
            f"{label}_{analysis.suffix}",
            patterns_of(test),
        )
        metadata = self.metadata(
            analysis,
            "both directions",
            **group_options(self.settings, self.settings.method),
            conjunction=True,
        )
        self.save(label, analysis.suffix, metadata | {"Measure": "accuracy"}, patterns_of(node))

    def _versus(self, first: ByLabel, second: ByLabel) -> dict[str, Any]:
        return self.cohort(first) | self.cohort(second, "versus_files", "versus_samples_files")

    def _compare_groups(self, analysis: Analysis) -> None:
        for statistic in {"accuracy", "rho"}.intersection(analysis.tested):
            results = self.results.of(analysis, statistic)
            groups = self.results.groups(results)
            sides = self._versus(
                *({label: results[label] for label in labels} for labels in groups.values())
            )
            tag = "Groups" if statistic == "accuracy" else "RhoGroups"
            self.contrast(
                analysis, tag, " minus ".join(groups), sides, statistic, alternative="two-sided"
            )

    def _compare_rt_models(self, analysis: Analysis) -> None:
        for name in RT_MODELS[1:]:
            other = [
                each
                for each in self.analyses
                if (each.label, each.suffix)
                == (f"{analysis.label}Rt{name.title()}", analysis.suffix)
            ]
            if other:
                plain, modeled = (
                    self.results.of(analysis),
                    self.results.of(rt_variant(analysis, name)),
                )
                both = [label for label in plain if label in modeled]
                sides = self._versus(
                    *({label: each[label] for label in both} for each in (plain, modeled))
                )
                self.contrast(
                    analysis,
                    f"Minus{name.title()}",
                    f"no RT model minus {name}",
                    sides,
                    paired=True,
                    alternative="two-sided",
                )

    def report(self) -> Workflow:
        """End the graph. The report also shows the participants' tables, and one's designs."""
        for warning in dict.fromkeys(
            text for each in self.analyses for text in self.metadata(each)["Warnings"]
        ):
            logger.warning("%s", warning)
        labels, found = {each.label for each in self.analyses}, self.results.found
        shown = [each for each in found if each.entities["suffix"] in _SHOWN]
        shown = [
            each
            for each in shown
            if each.entities["desc"] in labels or self.settings.pipeline == "visibility"
        ]
        own = [
            each
            for each in found
            if each.entities["desc"] in labels and each.entities["sub"] in self.results.included
        ]
        shown += (
            find(own, {"stat": "distance"})
            + find(own, {"stat": "size", "suffix": "regions"})
            + find(own, {"suffix": "design", "sub": own[0].entities["sub"]})
        )
        return self.finish("Group", "group.html", shown)
