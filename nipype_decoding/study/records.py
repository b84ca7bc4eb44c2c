"""What the sidecars say of an analysis, before it has run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nipype_decoding import __version__
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.description import NAME, is_simulated
from nipype_decoding.io.fingerprints import record_inputs, record_settings
from nipype_decoding.io.names import Entities
from nipype_decoding.methods.fitting import Permuting
from nipype_decoding.sources.base import Found
from nipype_decoding.study.analysis import Analysis, Study

SOFTWARE = f"Analyses were run with {NAME} {__version__} on Nipype (Gorgolewski et al., 2011)."


def require_files(paths: Iterable[FilePath]) -> None:
    """Refuse a path that the user named, and that leads nowhere."""
    for path in paths:
        if not Path(path).is_file():
            raise InputError(f"{path} does not exist. Check the path.")


def entities_of(label: str, found: Found) -> Entities:
    """The parts of a participant's file names."""
    # File names leave out a resolution, as in MNI152NLin6Asym:res-2.
    entities = {
        "sub": label,
        "task": found.task,
        "space": found.space and found.space.split(":")[0],
    }
    return {key: value for key, value in entities.items() if value}


def settings_of(analysis: Analysis) -> dict[str, Any]:
    """All that its results depend on, the participant's files aside."""
    return {name: record_settings(getattr(analysis, name)) for name in ("source", "over", "method")}


def provenance(study: Study, files: Iterable[FilePath], roots: dict[str, Path]) -> dict[str, Any]:
    """Which files a result was made from, and their fingerprints."""
    inputs = record_inputs(files, roots)
    links = {name: os.path.relpath(root, study.output_path) for name, root in roots.items() if name}
    return {
        "Sources": list(inputs),
        "Inputs": inputs,
        "DatasetLinks": links,
        "Simulated": is_simulated(study.bids_dir),
    }


def source_metadata(study: Study, namer: Analysis, found: Found) -> dict[str, Any]:
    """For the tables that describe a source, which has the name of its first analysis."""
    return {
        "Name": namer.name,
        "Part": "source",
        "Title": namer.title,
        "Target": namer.source.target,
        "SourceName": namer.name,
        "Space": found.space,
        "Settings": {"space": found.space, "source": record_settings(namer.source)},
        "Methods": {"Patterns": [*found.origin, SOFTWARE]},
        **provenance(study, found.files, study.dataset.roots()),
    }


def analysis_metadata(
    study: Study, analysis: Analysis, namer: Analysis, found: Found, more_files: Iterable[FilePath]
) -> dict[str, Any]:
    """For an analysis's results. The group level needs nothing else to go on."""
    # Paths relative to the output folder survive a move of the whole study.
    movable = analysis.with_paths(lambda path: os.path.relpath(path, study.output_path))
    metadata = source_metadata(study, namer, found) | {
        "Name": analysis.name,
        "Part": analysis.part,
        "Title": analysis.title,
        "Optional": analysis.optional,
        "Settings": {"space": found.space, **settings_of(analysis)},
        "Source": as_record(movable.source),
        "Steps": {step.name: as_record(step) for step in movable.group},
        **provenance(study, [*found.files, *more_files], study.dataset.roots()),
    }
    if isinstance(analysis.method, Permuting) and analysis.method.n_permutations:
        metadata |= analysis.method.draws()
    return metadata
