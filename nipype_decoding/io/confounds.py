"""Choosing nuisance regressors from fMRIPrep's confounds."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.files import read_json
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.tables import FilePath, as_table, column, has_column, numbers, plain

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
N_COMPCOR = 6
SCRUB_LIMITS = {"framewise_displacement": 0.5, "std_dvars": 1.5}
_SIGNALS = {"wm_csf": ("csf", "white_matter"), "global_signal": ("global_signal",)}
_SOMETIMES_ABSENT = ("motionoutlier", "nonsteadystate", "aromamotion", "cosine")
"""Families of columns of which a run may have none."""

Columns = dict[str, pd.Series]


def read_confounds(
    path: FilePath | pd.DataFrame,
    strategies: Sequence[str],
    sidecar: FilePath | None = None,
    columns: Sequence[str] = (),
) -> pd.DataFrame:
    """The chosen regressors, and one more for each non-steady-state or scrubbed volume.

    Parameters
    ----------
    path
        One run's table of confounds, or its file.
    strategies
        Any of `choices.CONFOUNDS`. With ``none`` alone, only `columns` are read.
    sidecar
        The table's JSON file, which tells the tissue of each CompCor component.
    columns
        Further columns by name, in which ``*`` stands for any text.

    Returns
    -------
    pandas.DataFrame
        Volumes x regressors, without missing values.
    """
    table = as_table(path)
    with concerning(path) if is_path(path) else nullcontext():
        chosen: Columns = {}
        if "motion" in strategies and "motion24" not in strategies:
            chosen |= {name: numbers(table, name) for name in MOTION}
        if set(strategies) - {"none"}:
            chosen |= _family(table, "non_steady_state_outlier")
        # So far, all but the motion columns mark non-steady-state volumes.
        unsteady = sum(values for name, values in chosen.items() if name not in MOTION)
        chosen |= dict(sorted(_further_signals(table, strategies, sidecar).items()))
        if "scrub" in strategies:
            chosen |= _spikes(table, unless=np.asarray(unsteady) != 0)
        # A column that is also named by hand is taken once.
        taken = set(map(plain, chosen))
        chosen |= {
            name: numbers(table, name)
            for name in _named(table, columns)
            if plain(name) not in taken
        }
        return _complete(pd.DataFrame(chosen, table.index))


def _further_signals(
    table: pd.DataFrame, strategies: Sequence[str], sidecar: FilePath | None
) -> Columns:
    signals = {
        name: numbers(table, name) for strategy in strategies for name in _SIGNALS.get(strategy, ())
    }
    if "motion24" in strategies:
        for name in MOTION:
            signals |= _expansion(table, name)
    if "compcor" in strategies:
        # The components were found after these cosines were removed, so they go together.
        signals |= _family(table, "cosine") | _compcor(table, sidecar)
    return signals


def _family(table: pd.DataFrame, prefix: str) -> Columns:
    """The columns that are `prefix` and a number, in the order of their numbers."""
    found = {}
    for name in table:
        match = re.fullmatch(rf"{plain(prefix)}(\d+)", plain(name))
        if match:
            found[int(match[1]), name.lower()] = name
    return {key[1]: numbers(table, found[key]) for key in sorted(found)}


def _expansion(table: pd.DataFrame, name: str) -> Columns:
    """A signal, its differences, and the squares of both. fMRIPrep writes them from 1.4 on."""
    signal = numbers(table, name)
    computed = {
        name: signal,
        f"{name}_derivative1": signal.diff(),
        f"{name}_power2": signal**2,
        f"{name}_derivative1_power2": signal.diff() ** 2,
    }
    return {
        key: numbers(table, key) if has_column(table, key) else computed[key] for key in computed
    }


def _compcor(table: pd.DataFrame, sidecar: FilePath | None) -> Columns:
    """The first components of the mask that combines white matter and CSF."""
    components = _family(table, "a_comp_cor")
    described = read_json(sidecar) if sidecar else {}
    masks = {
        plain(name): entry["Mask"]
        for name, entry in described.items()
        if isinstance(entry, dict) and "Mask" in entry
    }
    # Only from 1.4 to 20.2 do the components of three masks share this prefix.
    is_mixed = len(components) > N_COMPCOR and not _family(table, "w_comp_cor")
    if is_mixed and not masks:
        raise InputError(
            "only the JSON file beside this table tells which tissue each CompCor component comes "
            "from. Fetch it, or name the columns to use."
        )
    combined = [name for name in components if not masks or masks.get(plain(name)) == "combined"]
    if not combined:
        raise InputError("there is no anatomical CompCor component. Choose other confounds.")
    return {name: components[name] for name in combined[:N_COMPCOR]}


def _spikes(table: pd.DataFrame, unless: np.ndarray) -> Columns:
    """One regressor for each volume with too much motion, `unless` it has one already."""
    is_outlier = np.zeros(len(table), bool)
    for name, limit in SCRUB_LIMITS.items():
        is_outlier |= numbers(table, name).to_numpy() > limit
    volumes = pd.Series(range(len(table)), table.index)
    scrubbed = np.flatnonzero(is_outlier & ~unless)
    return {f"scrubbed {volume}": (volumes == volume).astype(float) for volume in scrubbed}


def _named(table: pd.DataFrame, patterns: Sequence[str]) -> list[str]:
    names = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        # A plain name must exist. A pattern may match nothing, in the families that a run can lack.
        if not set(pattern) & set("*?["):
            names.append(column(table, pattern).name)
            continue
        found = [name for name in table if fnmatchcase(name.lower(), pattern.lower())]
        if not found and not plain(pattern).startswith(_SOMETIMES_ABSENT):
            raise InputError(
                f"no column matches '{pattern}'. The columns are {listing(table, 30)}."
            )
        names += found
    return names


def _complete(confounds: pd.DataFrame) -> pd.DataFrame:
    # Differences have no value in the first row.
    values = confounds.to_numpy(float, copy=True)
    if len(values) > 1:
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    missing = np.argwhere(np.isnan(values))
    if len(missing):
        row, position = missing[0]
        raise InputError(
            f"row {confounds.index[row]}, column '{confounds.columns[position]}' is missing. "
            "Fill it in, or choose other confounds."
        )
    return pd.DataFrame(values, confounds.index, confounds.columns)
