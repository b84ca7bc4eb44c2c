"""Study files: several analyses in one TOML file."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, concerning, suggest
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.tables import FilePath
from nipype_decoding.methods import METHODS
from nipype_decoding.sources import SOURCES
from nipype_decoding.steps import STEPS
from nipype_decoding.study.analysis import Analysis, Study
from nipype_decoding.study.loading import NEIGHBORHOODS, Place, RecordError, load, load_kind
from nipype_decoding.study.options.files import as_toml, located, read_toml

VERSION = 1
"""An absent key means the default of this version, so changing a default must raise it."""

_KEYS = ("version", "fmriprep_dir", "source", "analysis")


def read_study(path: FilePath, bids_dir: FilePath, output_dir: FilePath) -> Study:
    """Read a study file. Its paths start at its own folder.

    Parameters
    ----------
    path
        A TOML file with one ``[[analysis]]`` table per analysis.
    bids_dir, output_dir
        As in `Study`.

    Returns
    -------
    Study

    Examples
    --------
    >>> _ = Path("study.toml").write_text('[[analysis]]\\nname = "rule"\\nsource.target = "rule"')
    >>> read_study("study.toml", "switch", "out").analyses[0].method.kind
    'decoding'
    """
    path = Path(path)
    content = read_toml(path)
    try:
        analyses = _load_analyses(content)
    except RecordError as error:
        place = _origin(content, error.place)
        keys = ".".join(key for key in place if isinstance(key, str))
        line = _find_line(path.read_text("utf-8-sig").splitlines(), place)
        raise InputError(f"{path}, line {line}, {keys}: {error}") from None
    fmriprep_dir = content.get("fmriprep_dir")
    with concerning(path):
        return Study(
            bids_dir=bids_dir,
            output_dir=output_dir,
            analyses=[
                analysis.with_paths(lambda given: located(given, path.parent))
                for analysis in analyses
            ],
            fmriprep_dir=fmriprep_dir and located(str(fmriprep_dir), path.parent),
        )


def _load_analyses(content: Mapping[str, Any]) -> list[Analysis]:
    for key in content:
        if key not in _KEYS:
            raise RecordError((key,), f"there is no such key.{suggest(key, _KEYS)}")
    if content.get("version", VERSION) != VERSION:
        raise RecordError(("version",), f"this release reads version {VERSION}.")
    records = content.get("analysis")
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise RecordError(("analysis",), "start each one with [[analysis]], in double brackets.")
    return [
        _load_analysis(record, content.get("source", {}), ("analysis", number))
        for number, record in enumerate(records)
    ]


def _load_analysis(record: Mapping[str, Any], shared_source: Any, place: Place) -> Analysis:
    # An analysis's own keys override those of the shared [source] table.
    source_record = record.get("source", {})
    if isinstance(source_record, dict) and isinstance(shared_source, dict):
        source_record = shared_source | source_record
    source = load_kind(SOURCES, source_record, (*place, "source"), "first-level")

    method_record = record.get("method", {})
    if isinstance(method_record, dict) and method_record.get("kind") != "as-given":
        # A method analyzes its source's target, unless it names another.
        method_record = {"target": source.target} | method_record
    method = load_kind(METHODS, method_record, (*place, "method"), "decoding")

    # Sets that the source makes apart are analyzed apart, unless the method says otherwise.
    by = getattr(source, "by", ())
    if by and "splits" not in method_record and hasattr(method, "splits"):
        method = replace(method, splits=replace(method.splits, by=by))
    elif by and "by" not in method_record and hasattr(method, "by"):
        method = replace(method, by=by)

    parts = {"source": source, "method": method}
    if "over" in record:
        parts["over"] = load_kind(NEIGHBORHOODS, record["over"], (*place, "over"))
    if "group" in record:
        steps = record["group"] if isinstance(record["group"], list) else [record["group"]]
        parts["group"] = [
            load_kind(STEPS, step, (*place, "group", number), "test")
            for number, step in enumerate(steps)
        ]
    return load(Analysis, record, place, **parts)


def _origin(content: Mapping[str, Any], place: Place) -> Place:
    """A key that an analysis takes from the shared source stands there."""
    # Such a place reads: analysis, its number, source, the key.
    if place[2:3] != ("source",) or len(place) < 4:
        return place
    is_own = place[3] in content["analysis"][place[1]].get("source", {})
    return place if is_own or place[3] not in content.get("source", {}) else place[2:]


def _find_line(lines: list[str], place: Place) -> int:
    """The parser keeps no positions, so each key is looked for from the last one on."""
    line = 0
    name = ""
    for key in place:
        if isinstance(key, str):
            name = re.escape(key)
            # The key, outside a comment, before an equals sign or as part of a table's header.
            pattern = rf"""^[^#]*(?<![\w-]){name}["']?\s*[=.\]]"""
            skipped = 0
        else:
            # A number counts the tables of the last name, as in [[analysis]].
            pattern = rf"^\s*\[\[.*{name}\s*\]\]"
            skipped = key
        later = [number for number in range(line, len(lines)) if re.search(pattern, lines[number])]
        line = later[skipped] if len(later) > skipped else line
    return line + 1


def format_study(study: Study, folder: Path) -> str:
    """The study as a file in `folder`, with paths that start there."""
    lines = [f"version = {VERSION}"]
    if study.fmriprep_dir:
        lines.append(f"fmriprep_dir = {as_toml(os.path.relpath(study.fmriprep_dir, folder))}")
    for analysis in study.analyses:
        record = as_record(analysis.with_paths(lambda path: os.path.relpath(path, folder)))
        if hasattr(analysis.method, "splits"):
            record["method"].setdefault("splits", {})  # Without it, the source's `by` would apply.
        lines += [
            "",
            "[[analysis]]",
            *(f"{key} = {as_toml(value)}" for key, value in record.items()),
        ]
    return "\n".join(lines) + "\n"
