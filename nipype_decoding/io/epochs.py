"""Finding and reading a participant's EEG epochs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nipype_decoding.core.analyses.eeg.recording import import_mne, join_trials
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.paths import entity_in
from nipype_decoding.core.patterns import matching
from nipype_decoding.core.tables import FilePath, has_column

_USUAL_FOLDERS = ("eeg", "mne-bids-pipeline")


def list_recordings(bids_dir: FilePath, eeg_dir: FilePath | None) -> list[Path]:
    """Every ``*epo.fif`` file. Of one that MNE split, only the first part, which names the rest."""
    usual = [Path(bids_dir, "derivatives", name) for name in _USUAL_FOLDERS]
    roots = (
        [Path(eeg_dir)]
        if eeg_dir
        else [root for root in usual if root.is_dir()] or [Path(bids_dir)]
    )
    found = [
        path.absolute()
        for root in roots
        for folder in ("", "sub-*/**/")
        for path in sorted(root.glob(f"{folder}sub-*epo.fif"))
    ]
    if not found:
        raise InputError(
            f"{roots[0]} holds no sub-*_epo.fif file. Name their folder with --eeg-dir."
        )
    return [path for path in found if int(entity_in(path, "split") or 1) == 1]


def find_epochs(
    bids_dir: FilePath, eeg_dir: FilePath | None, label: str, task: str | None
) -> list[Path]:
    """The participant's files of one task, one per run or session. Cleaned ones are preferred."""
    found = [path for path in list_recordings(bids_dir, eeg_dir) if entity_in(path, "sub") == label]
    tasks = sorted({entity_in(path, "task") or "" for path in found} - {""})
    if not task and len(tasks) > 1:
        raise InputError(f"There are epochs of the tasks {listing(tasks)}. Choose one with --task.")
    found = [path for path in found if not task or entity_in(path, "task") in (task, None)]

    # MNE-BIDS-Pipeline writes epochs at each stage, and marks the last with proc-clean.
    found = (
        [path for path in found if entity_in(path, "proc") == "clean"]
        or [path for path in found if not entity_in(path, "proc")]
        or found
    )
    if not found:
        raise InputError(
            f"There is no sub-{label}_task-{task or '*'}_*epo.fif. Name its folder with --eeg-dir."
        )
    names = [
        (entity_in(path, "ses"), entity_in(path, "run"), entity_in(path, "acq")) for path in found
    ]
    if len(set(names)) < len(names):
        raise InputError(
            f"{listing(path.name for path in found)} hold the same run twice. Keep one version of "
            "each in that folder."
        )
    return found


def later_parts(path: Path) -> list[Path]:
    """The rest of a file that MNE split."""
    # MNE numbers the parts with a BIDS entity, or with a dash before the extension.
    by_entity = path.parent.glob(re.sub(r"split-\d+", "split-*", path.name))
    return sorted({*by_entity, *path.parent.glob(f"{path.stem}-[0-9]*.fif")} - {path})


def read_recordings(paths: Sequence[FilePath], keep: Mapping[str, Sequence[str]]) -> list[Any]:
    """Each file's epochs. Where names differ in session or run, the metadata gain that column."""
    parts = [read_epochs(path, keep) for path in paths]
    for key, name in (("ses", "session"), ("run", "run")):
        values = [entity_in(path, key) for path in paths]
        for part, value in zip(parts, values, strict=True):
            if len(set(values)) > 1 and not has_column(part.metadata, name):
                number = int(value) if key == "run" and value and value.isdigit() else value
                with import_mne().use_log_level("error"):
                    part.metadata = part.metadata.assign(**{name: number})
    return parts


def read_epochs(path: FilePath, keep: Mapping[str, Sequence[str]] | None = None) -> Any:
    """Epochs with metadata, of the trials to `keep`. Their samples are read when asked for."""
    mne = import_mne()
    with concerning(path):
        try:
            epochs = mne.read_epochs(path, preload=False, verbose="error")
        except Exception as error:  # MNE has no type of error for a damaged file.
            raise InputError(f"cannot be read as MNE epochs ({error}). Save it again.") from None
        with mne.use_log_level("error"):
            epochs.metadata = join_trials([epochs])
            return epochs[matching(epochs.metadata, dict(keep))] if keep else epochs
