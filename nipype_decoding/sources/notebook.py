"""From images to patterns in one call, without Nipype."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, warn
from nipype_decoding.core.files import read_json
from nipype_decoding.core.glm.betas import estimate_betas
from nipype_decoding.core.glm.plan import plan_model
from nipype_decoding.core.images import load_image, name_of
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.spaces.surface_files import is_surface
from nipype_decoding.core.tables import as_table, has_column
from nipype_decoding.io.confounds import MOTION
from nipype_decoding.io.layout import RunFiles
from nipype_decoding.io.runs import load_runs
from nipype_decoding.io.sidecars import timing
from nipype_decoding.sources.first_level import FirstLevel


def first_level(
    bold: Any,
    events: Any,
    target: str = "trial_type",
    *,
    mask: Any = None,
    confounds: Any = None,
    strategies: Sequence[str] = ("motion",),
    repetition_time: float | None = None,
    start_time: float | None = None,
    mesh: Any = None,
    num_threads: int | None = None,
    **model: Any,
) -> Patterns:
    """Estimate patterns from fMRI runs.

    Parameters
    ----------
    bold
        One image or path per run.
    events
        One table or path per run, with ``onset`` and ``duration`` in seconds.
    target
        The events' column of the classes.
    mask
        One image or path, or one per run. By default every voxel that varies.
    confounds
        One table or path per run. From fMRIPrep's, the `strategies` are taken. Any other table is
        used whole.
    strategies
        Any of ``motion``, ``motion24``, ``wm_csf``, ``global_signal``, ``compcor`` and ``scrub``.
    repetition_time, start_time
        Seconds between volumes, and when the first was sampled. By default they come from the JSON
        file beside each series; without one, from its header and 0.
    mesh
        For series on a surface, as in `Patterns.from_surface`.
    num_threads
        By default, all that the process may use.
    **model
        The fields of `FirstLevel`, such as ``samples="lss"``, ``n_bins=8`` or ``keep=``.

    Returns
    -------
    Patterns
        With their noise estimate, so that `decode` whitens them.

    Examples
    --------
    >>> import nibabel as nib
    >>> rng = np.random.default_rng(0)
    >>> runs = [nib.Nifti1Image(rng.normal(100, 1, (3, 3, 3, 60)), np.eye(4)) for _ in range(2)]
    >>> tables = [
    ...     {"onset": [10, 40, 70], "duration": 2, "rule": list(order)} for order in ("ABA", "BAB")
    ... ]
    >>> first_level(runs, tables, "rule", repetition_time=2).samples["rule"].tolist()
    ['A', 'B', 'A', 'B']
    """
    series = _per_run(bold, None, "bold")
    masks = _per_run(mask, len(series), "mask")
    if mask is None and not is_surface(series[0]):
        # Without a mask all voxels are read, and the constant ones drop out later.
        grid = Volume.grid_of(series[0])
        masks = [grid.to_image(np.ones((1, len(grid))))] * len(series)
    tables = _per_run(confounds, len(series), "confounds")
    reading: dict[str, Any] = {"confounds": ("none",) if confounds is None else strategies}

    # A table that is not fMRIPrep's was chosen by the user already, so all of it is used.
    if confounds is not None and not has_column(as_table(tables[0]), MOTION[0]):
        tables = [as_table(table).rename(columns=str) for table in tables]
        reading = {"confounds": ("none",), "confound_columns": ["*"]}
    source = FirstLevel(target, **(reading | model))
    files = [
        RunFiles(
            name=str(number + 1),
            bold=image,
            events=run_events,
            mask=masks[number],
            confounds=tables[number],
            confounds_sidecar=_sidecar_of(tables[number]),
            **_timing(image, repetition_time, start_time),
        )
        for number, (image, run_events) in enumerate(
            zip(series, _per_run(events, len(series), "events"), strict=True)
        )
    ]
    runs, space = load_runs(files, source, mesh)
    plan = plan_model(runs, source, source.high_pass_s)
    plan.require_samples()
    (estimates,) = estimate_betas(
        series,
        [plan],
        space,
        noise_model=source.noise_model,
        normalize=source.normalize,
        num_threads=num_threads,
    )

    # Without a mask the background is expected to drop out, which deserves no warning.
    for message in plan.warnings + ([] if mask is None else estimates.warnings):
        warn(message)
    return estimates.betas


def _per_run(value: Any, count: int | None, name: str) -> list[Any]:
    if isinstance(value, np.ndarray) and name == "confounds":
        value = pd.DataFrame(value)
    # One value serves every run.
    if not isinstance(value, list | tuple):
        return [value] * (count or 1)
    if count and len(value) != count:
        raise InputError(f"There are {count} runs, and {name} has {len(value)} items.")
    return [pd.DataFrame(item) if isinstance(item, np.ndarray) else item for item in value]


def _sidecar_of(source: Any) -> Path | None:
    if not is_path(source):
        return None
    path = Path(source).with_name(Path(source).name.split(".")[0] + ".json")
    return path if path.is_file() else None


def _timing(image: Any, repetition_time: float | None, start_time: float | None) -> dict[str, Any]:
    sidecar = _sidecar_of(image)
    stated = read_json(sidecar) if sidecar else {}
    given = {"RepetitionTime": repetition_time, "StartTime": start_time}
    # What the caller gives wins over the sidecar, and the sidecar over the header.
    stated |= {key: value for key, value in given.items() if value is not None}
    if "RepetitionTime" not in stated:
        header = None if is_surface(image) else load_image(image).header
        # A header that was never given a time has 1 there, without a unit.
        if header is None or (header.get_zooms()[-1] == 1 and header.get_xyzt_units()[1] != "sec"):
            raise InputError(f"{name_of(image)} does not state its TR. Give repetition_time.")
        stated["RepetitionTime"] = float(header.get_zooms()[-1])
    return timing(Path(name_of(image)), stated, {})
