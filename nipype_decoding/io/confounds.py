"""Choosing nuisance regressors from fMRIPrep's confounds."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.tables import FilePath, numbers, read_table

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_NILEARN_STRATEGIES = {
    "motion24": ("motion",),
    "wm_csf": ("wm_csf",),
    "global_signal": ("global_signal",),
    "compcor": ("high_pass", "compcor"),
    "scrub": ("scrub",),
}


def read_confounds(
    path: FilePath, strategies: Sequence[str], sidecar: FilePath | None = None
) -> pd.DataFrame:
    """The chosen regressors, and one more for each non-steady-state or scrubbed volume."""
    table = read_table(path)
    with concerning(path):
        names = [name for name in table if name.startswith("non_steady_state_outlier")]
        if "motion" in strategies and "motion24" not in strategies:
            names = [*MOTION, *names]
        confounds = pd.DataFrame({name: numbers(table, name) for name in names}, table.index)
        if others := [part for name in strategies for part in _NILEARN_STRATEGIES.get(name, ())]:
            more = _through_nilearn(path, sidecar, others, len(table))
            confounds = pd.concat([confounds, more.set_axis(table.index)], axis="columns")
            # nilearn counts non-steady-state volumes among the scrubbed ones.
            confounds = confounds.loc[:, ~confounds.T.duplicated().to_numpy()]
        # Differences have no value in the first row.
        confounds.iloc[:1] = confounds.bfill(limit=1).iloc[:1]
        for name, missing in confounds.isna().items():
            if missing.any():
                raise InputError(f"row {missing.idxmax()}, column '{name}' is missing. Fill it in.")
    return confounds


def _through_nilearn(
    path: FilePath, sidecar: FilePath | None, strategy: list[str], n_volumes: int
) -> pd.DataFrame:
    from nilearn.interfaces.fmriprep import load_confounds  # A second to import.

    # nilearn finds the table from the name of an image, so give it just the declared files.
    with TemporaryDirectory() as folder:
        stem = Path(folder, "sub-0_task-x_desc")
        shutil.copyfile(path, f"{stem}-confounds_timeseries.tsv")
        if sidecar:
            shutil.copyfile(sidecar, f"{stem}-confounds_timeseries.json")
        elif "compcor" in strategy:
            raise InputError("CompCor needs the JSON sidecar, which fMRIPrep writes from 1.4 on.")
        Path(bold := f"{stem}-preproc_bold.nii.gz").touch()
        try:
            confounds, kept = load_confounds(bold, strategy, n_compcor=6, scrub=0, demean=False)
        except ValueError as error:
            raise InputError(f"{error} Choose other --confounds.") from None
    volumes = np.arange(n_volumes)
    scrubbed = np.setdiff1d(volumes, kept if "scrub" in strategy and kept is not None else volumes)
    spikes = pd.DataFrame({f"scrubbed {i}": volumes == i for i in scrubbed}, volumes, dtype=float)
    return pd.concat([confounds, spikes], axis="columns")
