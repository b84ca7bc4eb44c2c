"""The group's graph. It reads the written results, so that one failed participant blocks nobody."""

import logging
from typing import Any

from nipype.pipeline.engine import MapNode, Node, Workflow

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.group.peaks import ALPHA
from nipype_decoding.core.spaces import Volume
from nipype_decoding.interfaces import GroupTest, NormalizeMaps
from nipype_decoding.io.derivatives import Result, as_results, differences, list_files
from nipype_decoding.io.layout import OWN_SPACES, choose_space, list_participants
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis
from nipype_decoding.workflows.graph import Graph, find, patterns_of, protect

logger = logging.getLogger("nipype_decoding")


class GroupGraph(Graph):
    """A `Graph` that knows the participants' results."""

    def __init__(self, settings: Settings, everyone: list[str]) -> None:
        labels = settings.participant_labels or list_participants(settings.output_dir)
        found = [
            each for label in labels for each in as_results(list_files(settings.output_dir, label))
        ]
        found = find(found, {"task": settings.task} if settings.task else {})
        if len(tasks := sorted({each.entities["task"] for each in found})) != 1:
            raise InputError(
                f"{settings.output_dir} must hold participants' results for one task, and has "
                f"{listing(tasks)}. Run the participant level first, and name the task with --task."
            )
        models = find(found, {"suffix": "trials"})
        self.space = choose_space(
            (each.metadata["Settings"]["space"] for each in models), settings.space
        )
        entities = {"task": tasks[0], "space": self.space.split(":")[0]}
        super().__init__(
            f"group_{tasks[0]}_{entities['space']}".replace("+", "_"), settings, entities
        )
        self.found, self.everyone = find(found, entities), sorted({*everyone, *labels})
        self._existing = find(as_results(list_files(settings.output_dir, None)), entities)
        self._nodes: dict[tuple[str, str], Node] = {}

    def results(self, analysis: Analysis, statistic: str | None = None) -> list[Result]:
        """The participants' results of an analysis, all made with the present settings."""
        name = {
            "desc": analysis.label,
            "stat": statistic or analysis.statistics[0],
            "suffix": analysis.suffix,
        }
        results = find(self.found, name)
        for result in results:
            if changes := differences(result, analysis.record(self.settings, self.space)):
                raise InputError(
                    f"{result.sidecar} was made with other settings ({changes}). Give the group "
                    "level the same options, or run that participant again with --overwrite."
                )
        have = [result.entities["sub"] for result in results]
        if lacking := sorted(set(self.settings.participant_labels) - set(have)):
            raise InputError(
                f"There is no result of '{analysis.title}' for {listing(lacking)}. Run them first."
            )
        if len(results) < 2:
            raise InputError(
                f"A group needs two or more participants, and {self.output_dir} has "
                f"{analysis.suffix} results of '{analysis.title}' for {listing(have)}. "
                "Run the participant level first, with the same options."
            )
        return results

    def effects(self, analysis: Analysis) -> list[Result]:
        """The maps of mean responses of the participants in `results`."""
        name = {"desc": analysis.label, "stat": "effect", "suffix": "statmap"}
        by_label = {each.entities["sub"]: each for each in find(self.found, name)}
        labels = [result.entities["sub"] for result in self.results(analysis)]
        if lacking := sorted(set(labels) - set(by_label)):
            raise InputError(f"The results of {listing(lacking)} are unfinished. Run them again.")
        return [by_label[label] for label in labels]

    def metadata(self, analysis: Analysis, title: str | None = None) -> dict[str, Any]:
        """The sidecar of a group result, with what its reader must be warned of."""
        results = self.results(analysis)
        labels = [result.entities["sub"] for result in results]
        names = [
            "n_permutations",
            "seed",
            *(["smoothing_fwhm_mm"] if analysis.suffix == "statmap" else []),
        ]
        record = analysis.record(self.settings, self.space) | {
            name: getattr(self.settings, name) for name in names
        }
        warnings = []
        if absent := sorted(set(self.everyone) - set(labels)):
            warnings.append(f"Participants {listing(absent, 50)} have no result and are left out.")
        if (smallest := 1 / min(2 ** len(labels), self.settings.n_permutations)) > ALPHA:
            warnings.append(
                f"With {len(labels)} participants and these sign flips no p can be below "
                f"{smallest:.3g}, so nothing can be significant."
            )
        return {
            "Title": title or analysis.title,
            "Settings": record,
            "Participants": labels,
            "Sources": [
                str((each.image or each.table).relative_to(self.output_dir)) for each in results
            ],
            "Warnings": warnings,
        }

    def normalized(self, analysis: Analysis) -> dict[str, tuple[Node, str]]:
        """Connections that carry every participant's smoothed maps."""
        key = analysis.label, "normalize"
        if key not in self._nodes:
            results = self.results(analysis)
            self._check_grids(results)
            smooth = NormalizeMaps(smoothing_fwhm_mm=self.settings.smoothing_fwhm_mm)
            node = MapNode(smooth, ["in_file", "samples_file"], f"{analysis.label}_normalize")
            node.inputs.in_file, node.inputs.samples_file = as_files(results)
            self._nodes[key] = self.add(node, node.name)
        return {
            "in_files": (self._nodes[key], "out_file"),
            "samples_files": (self._nodes[key], "samples_file"),
        }

    def _check_grids(self, results: list[Result]) -> None:
        if self.space in OWN_SPACES:
            raise InputError(
                f"Maps in {self.space} space do not align across participants. Decode in a "
                "template space (--space), or in regions."
            )
        grid = Volume.grid_of(results[0].image)
        for result in results:
            grid.check_grid(result.image, str(results[0].image))

    def test(self, analysis: Analysis) -> Node:
        """The node that tests an analysis against chance; its result is saved."""
        key = analysis.label, analysis.suffix
        if key not in self._nodes:
            metadata, name = self.metadata(analysis), f"{analysis.label}_{analysis.suffix}_test"
            protect(
                find(self._existing, {"desc": analysis.label, "suffix": analysis.suffix}),
                metadata["Settings"],
                self.settings,
            )
            test = GroupTest(n_permutations=self.settings.n_permutations, seed=self.settings.seed)
            if analysis.suffix == "statmap":
                self._nodes[key] = self.add(test, name, **self.normalized(analysis))
            else:
                test.inputs.in_files = as_files(self.results(analysis))[0]
                self._nodes[key] = self.add(test, name)
            self.save(name, analysis.label, metadata, **patterns_of(self._nodes[key]))
        return self._nodes[key]

    def report(self, analyses: list[Analysis]) -> Workflow:
        """End the graph. The report also shows the participants' trials, and one's designs."""
        for warning in dict.fromkeys(
            w for each in analyses for w in self.metadata(each)["Warnings"]
        ):
            logger.warning("%s", warning)
        labels = {each.label for each in analyses}
        own = [each for each in self.found if each.entities["desc"] in labels]
        shown = find(own, {"suffix": "trials"}) + find(
            own, {"suffix": "design", "sub": own[0].entities["sub"]}
        )
        return self.finish(
            "Group",
            "group.html",
            [str(path) for each in shown for path in (each.table, each.sidecar)],
        )


def as_files(results: list[Result]) -> tuple[list[str], list[str]]:
    """The files of the results' values, and of their samples."""
    return [str(each.image or each.table) for each in results], [
        str(each.table) for each in results
    ]
