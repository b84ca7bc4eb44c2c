"""The pieces that participants' and the group's graphs share."""

from pathlib import Path
from typing import Any

from nipype.interfaces.utility import IdentityInterface, Merge
from nipype.pipeline.engine import Node, Workflow

from nipype_decoding.core.errors import InputError
from nipype_decoding.interfaces import CollectResults, Report, SaveDerivative, SaveReport
from nipype_decoding.io.derivatives import Result, differences, is_simulated
from nipype_decoding.io.names import Entities
from nipype_decoding.settings import Settings


class Graph:
    """A workflow under construction, whose results are saved and end in a report."""

    def __init__(self, name: str, settings: Settings, entities: Entities) -> None:
        self.workflow, self.settings, self.entities = Workflow(name), settings, entities
        self.output_dir = str(Path(settings.output_dir).absolute())
        self._simulated = is_simulated(settings.bids_dir)
        self._saves: list[Node] = []

    def add(self, interface: Any, name: str, **sources: tuple[Node, Any]) -> Node:
        """Add a node, with each keyword connecting one of its inputs to a (node, port)."""
        node = interface if isinstance(interface, Node) else Node(interface, name)
        if "num_threads" in node.inputs.trait_names():
            node.n_procs = self.settings.num_threads or 1
        self.workflow.add_nodes([node])
        for port, source in sources.items():
            self.workflow.connect(*source, node, port)
        return node

    def save(
        self,
        name: str,
        label: str,
        metadata: dict[str, Any],
        suffix: str = "",
        **sources: tuple[Node, Any],
    ) -> None:
        """Save patterns, or with a `suffix` a plain table, as a derivative."""
        entities = self.entities | {"desc": label}
        metadata = metadata | {"Simulated": self._simulated}
        save = SaveDerivative(
            output_dir=self.output_dir, entities=entities, metadata=metadata, suffix=suffix
        )
        self._saves.append(self.add(save, f"save_{name}", **sources))

    def finish(self, title: str, file_name: str, also: list[str] | None = None) -> Workflow:
        """Report on all results, once they are saved."""
        saved = {f"in{i + 1}": (node, "out_files") for i, node in enumerate(self._saves)}
        merge = self.add(Merge(len(saved) + 1), "saved", **saved)
        merge.inputs.trait_set(**{f"in{len(saved) + 1}": also or []})
        collect = CollectResults(
            output_dir=self.output_dir, participant_label=self.entities.get("sub", "")
        )
        results = self.add(collect, "results", also=(merge, "out"))
        report = self.add(Report(title=title), "report", result_files=(results, "out_files"))
        copy = SaveReport(out_file=str(Path(self.output_dir, file_name)))
        page = self.add(copy, "save_report", in_file=(report, "out_file"))
        outputs = IdentityInterface(["result_files", "report"])
        self.add(
            outputs, "outputnode", result_files=(results, "out_files"), report=(page, "out_file")
        )
        return self.workflow


def patterns_of(node: Node) -> dict[str, tuple[Node, str]]:
    """Connections that carry a node's `Patterns` to the next."""
    return {"in_file": (node, "out_file"), "samples_file": (node, "samples_file")}


def find(results: list[Result], entities: Entities) -> list[Result]:
    """The results whose names have these entities."""
    return [each for each in results if entities.items() <= each.entities.items()]


def protect(results: list[Result], record: dict[str, Any], settings: Settings) -> None:
    """Refuse to replace results that were made with other settings."""
    for result in results:
        if (changes := differences(result, record)) and not settings.overwrite:
            raise InputError(
                f"{result.sidecar} was made with other settings ({changes}). "
                "Choose another output folder, or replace it with --overwrite."
            )
