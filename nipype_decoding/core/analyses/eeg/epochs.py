"""M/EEG epochs as patterns: a row per trial and time, and a feature per sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.eeg.recording import Recording
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns, group_rows, shared_labels
from nipype_decoding.core.roles import Roles, free_name
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import column, has_column

N_FOLDS = 5


def epochs_as_patterns(
    epochs: Any, window_s: float | None = None, step_s: float | None = None
) -> Patterns:
    """What `Patterns.from_epochs` gives."""
    recording = Recording.from_epochs(epochs)
    if window_s or step_s:
        window_s = window_s or recording.period_s
        times, windows = recording.windows(window_s, step_s or window_s)
        data = windows.mean(axis=3)
    else:
        # Adding zero turns -0.0 into 0.0, which would otherwise show in the tables.
        times = recording.times.round(6) + 0.0
        data = recording.data.swapaxes(1, 2)
    samples, roles = describe_times(recording.trials, times)
    space = sensor_space(recording.channels)
    return Patterns(data.reshape(-1, len(space)), samples, space, roles=roles)


def sensor_space(channels: pd.DataFrame) -> Features:
    """From a table of each ``channel`` and its ``x`` and ``y``."""
    return Features(tuple(channels["channel"]), positions=channels[["x", "y"]].to_numpy(float))


def describe_times(trials: pd.DataFrame, times: np.ndarray) -> tuple[pd.DataFrame, Roles]:
    """Each trial's row once per time. Without several runs, stretches of trials are held out."""
    # The user's metadata may have columns of these names already.
    roles: dict[str, Any] = {name: free_name(name, trials) for name in ("bin", "time")}
    roles["trial"] = free_name("epoch", trials)
    trials = trials.assign(**{roles["trial"]: np.arange(len(trials))})
    usual = Roles.usual(trials)
    scans = usual.scans or tuple(name for name in ("session", "ses") if name in trials)

    # Several runs, or else sessions, are held out. A single run is no use for that.
    if usual.scan_codes(trials).any() or (scans and not usual.scans):
        roles["scans"] = scans
    elif has_column(trials, "fold"):
        roles["fold"] = column(trials, "fold").name
    else:  # Neighboring trials share drifts, so they stay together.
        roles["fold"] = "fold"
        trials["fold"] = np.arange(len(trials)) * N_FOLDS // len(trials) + 1
    samples = trials.iloc[np.repeat(np.arange(len(trials)), len(times))].reset_index(drop=True)
    samples[roles["bin"]] = np.tile(np.arange(len(times)), len(trials))
    samples[roles["time"]] = np.tile(times, len(trials))
    return samples, Roles(**roles)


def average_trials(patterns: Patterns, by: str | Sequence[str], size: int) -> Patterns:
    """Average each `size` consecutive trials of a class within their fold, to lower the noise.

    Parameters
    ----------
    patterns
        Single trials.
    by
        The column of the classes, and any others whose levels must not be mixed.
    size
        Trials per average. Those left over are dropped, so that all averages are equally noisy.

    Returns
    -------
    Patterns
    """
    roles = patterns.roles
    names = [*([by] if isinstance(by, str) else by), *roles.held_out, *filter(None, [roles.bin])]
    # Trials that are left over at the end of a class are dropped.
    groups = [
        rows[first : first + size]
        for rows in group_rows(patterns.samples, names)
        for first in range(0, len(rows) - size + 1, size)
    ]
    if size < 1 or not groups:
        raise InputError(f"No fold has {size} trials of one class to average.")
    # Averages keep the order of their first trials.
    members = np.array(sorted(groups, key=min))
    samples = shared_labels(patterns.samples, list(members))
    if roles.trial:
        samples = samples.assign(**{roles.trial: patterns.samples[roles.trial].iloc[members[:, 0]]})
    return patterns.replace(values=patterns.values[members].mean(axis=1), samples=samples)
