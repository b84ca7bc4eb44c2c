"""Saving one part of an analysis as a whole, and never over other work by accident.

A part is what one node gives: a source's tables, an analysis's maps or regions, or one group step.
Each of its sidecars names it under ``Name`` and ``Part``.
"""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.parts import describe_changes
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.derivatives import (
    Result,
    folder_of,
    having,
    list_results,
    owner_of,
    save_result,
    save_table,
)
from nipype_decoding.io.fingerprints import find_changes
from nipype_decoding.io.names import Entities
from nipype_decoding.io.outputs import Output


def earlier_results(
    results: Iterable[Result], entities: Entities, metadata: Mapping[str, Any]
) -> list[Result]:
    """Those that belong to the part that `metadata` describes."""
    alike = having(results, task=entities.get("task"), space=entities.get("space"))
    key = metadata["Name"], metadata["Part"]
    return [r for r in alike if (r.metadata.get("Name"), r.metadata.get("Part")) == key]


def refuse_conflicts(earlier: Iterable[Result], metadata: Mapping[str, Any]) -> None:
    """Refuse to replace what was made with other settings, data or participants."""
    for result in earlier:
        cause = _conflict(result.metadata, metadata)
        if cause:
            aside = (
                "another --group-label" if "Participants" in metadata else "another output folder"
            )
            raise InputError(
                f"{result.sidecar} was made {cause}. Choose {aside}, or replace it with "
                "--overwrite."
            )


def _conflict(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    if old.get("Participants") != new.get("Participants"):
        differing = set(old.get("Participants", ())) ^ set(new.get("Participants", ()))
        return f"from other participants ({listing(sorted(differing))})"
    settings = new["Settings"]
    # Format 1 recorded only a group test's procedure in a form that can be compared.
    if old["FormatVersion"] == 1:
        if "Participants" not in old:
            return "by release 0.1, whose results differ from today's"
        settings = {key: settings.get(key) for key in old["Procedure"] if key in settings}
        old = {"Settings": {key: old["Procedure"][key] for key in settings}}
    changes = describe_changes(old["Settings"], settings)
    if "Permutations" in old and "Permutations" in new:
        changes = changes or describe_changes(old["Permutations"], new["Permutations"])
    if changes:
        return f"with other settings ({changes})"
    # Edited files are meant to be analyzed anew, and a copy of the dataset is the same dataset.
    # A group's data are the participants' results, wherever those came from.
    links = old.get("DatasetLinks", new["DatasetLinks"])
    is_elsewhere = links != new["DatasetLinks"] and "Participants" not in new
    if is_elsewhere and sorted(old["Inputs"].values()) != sorted(new["Inputs"].values()):
        return f"from another dataset ({listing(old['DatasetLinks'].values())})"
    return ""


def replace_part(
    outputs: Iterable[Output],
    output_dir: FilePath,
    entities: Entities,
    metadata: Mapping[str, Any],
    overwrite: bool,
) -> list[Path]:
    """Save `outputs`, and remove what is left of the part from other settings or inputs."""
    owner = owner_of(entities)
    earlier = earlier_results(list_results(output_dir, owner), entities, metadata)
    if not overwrite:
        refuse_conflicts(earlier, metadata)
    outdated = [
        result
        for result in earlier
        if any(result.metadata.get(key) != metadata[key] for key in ("Settings", "Inputs"))
    ]
    written = []
    for output in outputs:
        names = entities | {"desc": metadata["Name"] + output.tag}
        sidecar = output.adding(metadata).metadata
        if "Permutations" not in output.metadata:
            sidecar = {key: value for key, value in sidecar.items() if key != "Permutations"}
        if isinstance(output.content, Patterns):
            written += save_result(output.content, output_dir, names, sidecar)
        else:
            written += save_table(output.content, output_dir, names, output.suffix, sidecar)
    # Old files go only after the new ones are safely written.
    for result in outdated:
        if result.sidecar not in written:
            result.remove()
    return written


def find_outdated(results: Iterable[Result]) -> list[Result]:
    """Those whose inputs have been edited since."""
    verdicts: dict[str, bool] = {}
    outdated = []
    for result in results:
        inputs = result.metadata.get("Inputs", {})
        key = repr(inputs)  # Many results share them.
        if key not in verdicts:
            edited, _ = find_changes(inputs, result.roots)
            verdicts[key] = bool(edited)
        if verdicts[key]:
            outdated.append(result)
    return outdated


def remove_drafts(output_dir: FilePath, owner: str) -> None:
    """Delete what a killed run left half written."""
    for path in folder_of(output_dir, owner).glob(".*.part"):
        path.unlink(missing_ok=True)


def remove_figures(folder: Path, kept: Container[Path]) -> None:
    """Delete the figures and tables of an earlier report. Other files are the user's."""
    for path in [*folder.glob("*_figure.svg"), *folder.glob("*_figure.tsv")]:
        if path not in kept:
            path.unlink(missing_ok=True)
