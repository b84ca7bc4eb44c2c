"""Reading all of a participant's runs but their voxels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, try_each
from nipype_decoding.core.glm.model import Run
from nipype_decoding.core.images import name_of
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.spaces import Grid, Surface, Volume
from nipype_decoding.core.spaces.surface_files import is_surface
from nipype_decoding.core.storage import count_maps
from nipype_decoding.core.tables import as_table, has_column, numbers
from nipype_decoding.io.confounds import read_confounds
from nipype_decoding.io.events import read_events, response_times
from nipype_decoding.io.layout import Participant, RunFiles
from nipype_decoding.io.sidecars import merge_sidecars

MAX_RUN_GB = 16
"""Masked voxels x volumes x 4 bytes: 17,000 volumes of a whole brain at 2 mm."""
RUN_PORTS = {
    "run_names": "name",
    "run_entities": "entities",
    "bold_files": "bold",
    "right_bold_files": "right_bold",
    "events_files": "events",
    "mask_files": "mask",
    "confounds_files": "confounds",
    "confounds_sidecars": "confounds_sidecar",
    "events_sidecars": "events_sidecars",
    "repetition_times": "repetition_time",
    "start_times": "start_time",
}
"""The lists that carry runs between nodes, and the field of `RunFiles` that each one holds."""
_SMALLEST_MASK = 0.85
"""A run is named if its mask has less than this share of what most runs' masks have."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What to take from the runs' tables."""

    confounds: Sequence[str] = ("motion",)
    confound_columns: Sequence[str] = ()
    rt_column: str = "response_time"
    cumulative_onsets: bool = False


def as_ports(participant: Participant) -> dict[str, Any]:
    """The mesh, and one list per port with one item per run. It is empty unless all have one."""
    runs = participant.runs
    ports = {port: [getattr(run, name) for run in runs] for port, name in RUN_PORTS.items()}
    ports["events_sidecars"] = [list(paths) for paths in ports["events_sidecars"]]
    # A port with a gap could not be matched to its runs, so it is left empty.
    ports = {port: [] if None in values else values for port, values in ports.items()}
    return ports | {"mesh_name": participant.mesh_name, "mesh_files": participant.mesh_files}


def from_ports(ports: Mapping[str, Any]) -> list[RunFiles]:
    """The runs that `as_ports` or a user's own nodes give. A single item stands for all runs."""
    for port in ("bold_files", "events_files", "repetition_times"):
        if not ports.get(port):
            raise InputError(f"{port} is not set. Connect or set it, with one item per run.")
    n_runs = len(ports["bold_files"])
    defaults: dict[str, list[Any]] = {
        "start_times": [0.0],
        "events_sidecars": [()],
        "run_entities": [{}],
        "run_names": [str(number + 1) for number in range(n_runs)],
    }
    columns = {}
    for port, name in RUN_PORTS.items():
        values = list(ports.get(port) or defaults.get(port, [None]))
        if len(values) not in (1, n_runs):
            raise InputError(f"There are {n_runs} bold_files, but {len(values)} {port}.")
        # A single item is repeated for every run.
        columns[name] = values * (n_runs // len(values))
    if len(set(columns["name"])) < n_runs:
        raise InputError("run_names must name each run differently.")
    return [RunFiles(**{name: columns[name][i] for name in columns}) for i in range(n_runs)]


def mesh_of(ports: Mapping[str, Any]) -> Any:
    """The mesh that the ports give, if any."""
    return list(ports.get("mesh_files") or ()) or ports.get("mesh_name") or None


def require_confounds(files: RunFiles, reading: Reading) -> None:
    """Refuse a run without the confounds that are asked for."""
    if files.confounds is None and (set(reading.confounds) - {"none"} or reading.confound_columns):
        raise InputError(
            f"{name_of(files.bold)} has no confounds file. Fetch it, or use --confounds none."
        )


def load_runs(
    files: Sequence[RunFiles], reading: Reading, mesh: Any = None
) -> tuple[list[Run], Grid]:
    """The runs' tables, checked against their images' headers, and the voxels in every mask."""
    space: Grid
    notes: list[list[str]] = [[] for _ in files]
    if is_surface(files[0].bold):
        space = Surface.grid_of(files[0].series, mesh)
    elif files[0].mask is None:
        raise InputError(f"{name_of(files[0].bold)} needs a brain mask. Give mask_files.")
    else:
        space = Volume.from_masks([run.mask for run in files])
        notes = _small_masks([run.mask for run in files])
    lengths_s = [count_maps(run.series) * run.repetition_time for run in files]
    # Cumulative onsets count from the start of the first run. Others count from 0.
    starts_s = np.cumsum([0, *lengths_s[:-1]]) * reading.cumulative_onsets
    runs = try_each(lambda i: _load_run(files[i], reading, space, starts_s[i]), range(len(files)))
    pairs = zip(runs, notes, strict=True)
    return [replace(run, warnings=[*run.warnings, *more]) for run, more in pairs], space


def _small_masks(masks: Sequence[Any]) -> list[list[str]]:
    sizes = np.array([len(Volume.from_masks([mask])) for mask in masks])
    # Of two runs the larger mask is the norm, where a median would lie between them.
    shares = sizes / np.percentile(sizes, 50, method="higher")
    return [
        [f"its mask {name_of(mask)} lacks {1 - share:.0%} of the brain, which every run loses."]
        if share < _SMALLEST_MASK
        else []
        for mask, share in zip(masks, shares, strict=True)
    ]


def _load_run(files: RunFiles, reading: Reading, space: Grid, start_s: float) -> Run:
    space.check_grid(files.series, "the first run" if files.mask is None else "its mask")
    n_volumes = count_maps(files.series)
    size_gb = n_volumes * len(space) * 4 / 1e9
    if size_gb > MAX_RUN_GB:
        raise InputError(
            f"{name_of(files.bold)} needs {size_gb:.0f} GB inside the mask, and the limit is "
            f"{MAX_RUN_GB}. Use a coarser output space."
        )
    confounds, motion_mm = _load_confounds(files, reading, n_volumes)
    sidecar = merge_sidecars(files.events_sidecars)
    events = read_events(files.events, sidecar, n_volumes * files.repetition_time, start_s)
    n_duplicates = events.attrs["duplicates"]
    run = Run(
        name=files.name,
        events=events,
        confounds=confounds,
        repetition_time=files.repetition_time,
        start_time=files.start_time,
        source=str(files.events) if is_path(files.events) else f"the events of run {files.name}",
        entities=dict(files.entities),
        motion_mm=motion_mm,
        warnings=[f"{n_duplicates} duplicate rows were dropped."] if n_duplicates else [],
    )
    try:
        return replace(run, response_times=response_times(events, reading.rt_column, sidecar))
    except InputError as error:  # Most analyses need none, so this waits until they are used.
        return replace(run, why_no_times=str(error))


def _load_confounds(
    files: RunFiles, reading: Reading, n_volumes: int
) -> tuple[pd.DataFrame, float | None]:
    """The regressors, and the mean framewise displacement."""
    require_confounds(files, reading)
    confounds = pd.DataFrame(index=range(n_volumes))
    if files.confounds is None:
        return confounds, None
    table = files.confounds
    source = files.confounds if is_path(files.confounds) else "The confounds table"
    if set(reading.confounds) - {"none"} or reading.confound_columns:
        table = as_table(table)
        with concerning(source):
            confounds = read_confounds(
                table, reading.confounds, files.confounds_sidecar, reading.confound_columns
            )
    if len(confounds) != n_volumes:
        raise InputError(
            f"{source} has {len(confounds)} rows, but {name_of(files.bold)} has {n_volumes} "
            "volumes. Use both as fMRIPrep wrote them."
        )
    with suppress(InputError):  # Only a limit on motion needs it, and says so.
        table = as_table(table)
        if has_column(table, "framewise_displacement"):
            return confounds, float(numbers(table, "framewise_displacement").mean())
    return confounds, None
