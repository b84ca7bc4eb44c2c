"""The files and values that apply to a run under BIDS inheritance."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import read_json
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.names import Entities, join_entities, parse_name


def inherited(bids_dir: Path, run: Entities, ending: str) -> list[Path]:
    """The raw files that apply to a run under BIDS inheritance, the most specific last."""
    folders = [bids_dir]
    for part in (f"sub-{run['sub']}", *([f"ses-{run['ses']}"] if "ses" in run else []), "func"):
        folders.append(folders[-1] / part)
    applicable = []
    for depth, folder in enumerate(folders):
        for path in [*folder.glob(f"[!.]*_{ending}"), *folder.glob(ending)]:
            named = {k: v for k, v in parse_name(path).items() if k not in ("suffix", "extension")}
            # A file applies if the run has every entity that its name has.
            if named.items() <= run.items():
                applicable.append((depth, len(named), path))
    applicable.sort()
    if len(applicable) > 1 and applicable[-1][:2] == applicable[-2][:2]:
        rivals = f"{applicable[-2][2]} and {applicable[-1][2].name}"
        raise InputError(f"{rivals} both apply to {join_entities(run)}. Remove one.")
    return [path for *_, path in applicable]


def merge_sidecars(paths: Iterable[FilePath]) -> dict[str, Any]:
    """Later sidecars override earlier ones."""
    return {key: value for path in paths for key, value in read_json(path).items()}


def timing(bold: Path, derived: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
    """Some fMRIPrep releases wrote wrong NIfTI headers, so only sidecars are trusted."""
    repetition_time = (raw | derived).get("RepetitionTime")
    if not isinstance(repetition_time, int | float) or not 0 < repetition_time < 100:
        raise InputError(
            f"The JSON sidecar of {bold} must give RepetitionTime in seconds, and has "
            f"{repetition_time}. Sparse designs with VolumeTiming are not supported."
        )
    start_time = derived.get("StartTime", 0.0)
    slices = (raw | derived).get("SliceTiming")
    if "StartTime" not in derived and derived.get("SliceTimingCorrected", True) and slices:
        # Before 20.2.4 fMRIPrep corrected to the middle slice without saying so.
        start_time = (min(slices) + max(slices)) / 2
    if not isinstance(start_time, int | float) or not 0 <= start_time <= repetition_time:
        raise InputError(f"StartTime and SliceTiming of {bold} must be in seconds, within one TR.")
    return {"repetition_time": float(repetition_time), "start_time": float(start_time)}
