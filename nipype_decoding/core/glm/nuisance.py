"""The regressors of no interest: left-out events, effects common to all classes, and drift."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nipype_decoding.core.glm import regressors
from nipype_decoding.core.glm.labels import read_labels
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.trials import RESPONSE_TIME, ROLE, USED, find_correctness
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.core.tables import column, has_column, numbers

Group = tuple[str, np.ndarray]
"""A name, and the positions of the events that share a regressor."""
_MOST_KINDS = 12


def summed(responses: np.ndarray, groups: Sequence[Group]) -> pd.DataFrame:
    """One column per group of events and bin, from frames x events x bins."""
    n_frames, _, n_bins = responses.shape
    sums = [responses[:, rows].sum(axis=1) for _, rows in groups]
    endings = [f", bin {k}" for k in range(n_bins)] if n_bins > 1 else [""]
    names = [name + ending for name, _ in groups for ending in endings]
    return pd.DataFrame(np.hstack([np.empty((n_frames, 0)), *sums]), columns=names)


def slow_columns(run: Run, high_pass_s: float) -> pd.DataFrame:
    """The run's confounds, its drift and a constant."""
    # CompCor must go with fMRIPrep's own cosines, and two drift bases are nearly singular.
    has_drift = any(str(name).startswith("cosine") for name in run.confounds)
    n_frames = len(run.confounds)
    drift = regressors.cosine_drift(n_frames, run.repetition_time, 0 if has_drift else high_pass_s)
    parts = [
        run.confounds.reset_index(drop=True).astype(float),
        pd.DataFrame(drift).add_prefix("drift "),
        pd.DataFrame({"(constant)": np.ones(n_frames)}),
    ]
    return pd.concat(parts, axis="columns")


def left_out_groups(
    run: Run, model: Model, trials: pd.DataFrame, most: int
) -> tuple[list[Group], list[str]]:
    """Group the events that give no sample as finely as they are labeled.

    Were unlike events to share a regressor, its misfit would leak into the classes next to them.

    Returns
    -------
    groups
        At most `most`, unless even one group per role is more.
    ignored
        The columns that had to be ignored to stay within `most`, the finest first.
    """
    positions = np.flatnonzero(trials[ROLE] != USED)
    if not len(positions):
        return [], []
    labels = _labels_of_kinds(run.events.iloc[positions], model, trials.iloc[positions])
    ignored = []

    # Where the groups would be too many, the column with the most values is given up first.
    while len(labels.drop_duplicates()) > most and labels.shape[1] > 1:
        ignored.append(labels.drop(columns=ROLE).nunique(dropna=False).idxmax())
        labels = labels.drop(columns=ignored[-1])
    groups = []
    cells = labels.to_numpy()
    for rows in group_rows(labels.astype(str), list(labels)):
        role, *values = cells[rows[0]]
        words = dict.fromkeys(str(value) for value in values if pd.notna(value))
        name = f"{role}: {', '.join(words)}" if words else role
        groups.append((f"({name})", positions[rows]))
    return groups, ignored


def _labels_of_kinds(events: pd.DataFrame, model: Model, trials: pd.DataFrame) -> pd.DataFrame:
    labels = {ROLE: trials[ROLE]}
    for name in model.conditions:
        labels[name] = read_labels(events, name) if model.classes else trials[name]
    correctness = find_correctness(events) if model.correct_only else None
    for name in filter(None, [*model.keep, "trial_type", correctness]):
        if has_column(events, name):
            labels.setdefault(name, column(events, name))
    table = pd.DataFrame(labels)
    if has_column(events, "trial_type"):
        return table

    # Without BIDS's column for the kind of event, any column of a few labels may be that column.
    unnamed = events[trials[model.target].isna()].drop(columns=["onset", "duration"])
    for name, values in unnamed.items():
        # Fractions, or values that hardly recur, are measurements and no labels.
        is_measure = (pd.to_numeric(values, errors="coerce") % 1 > 0).any()
        if name in table or is_measure or not 0 < values.nunique() <= values.count() / 2:
            continue
        finer = table.join(values)
        if len(finer.loc[unnamed.index].drop_duplicates()) <= _MOST_KINDS:
            table = finer
    return table


def modulator_columns(
    run: Run, model: Model, trials: pd.DataFrame, responses: np.ndarray, left_out: Sequence[Group]
) -> list[pd.DataFrame]:
    """Regressors scaled by the reaction time and by each modulator, less its mean in the run."""
    used = np.flatnonzero(trials[ROLE] == USED)
    everything = np.arange(len(trials))
    columns = []
    if model.rt_model == "additive":
        heights = _centered(trials[RESPONSE_TIME], [used])
        columns.append(summed(responses * heights, [(RESPONSE_TIME, everything)]))
    for name in model.modulators:
        values = numbers(run.events, name)
        sides = {name: [used], f"{name}, other events": [rows for _, rows in left_out]}
        for title, groups in sides.items():
            heights = _centered(values, groups)
            if heights.any():
                columns.append(summed(responses * heights, [(f"({title})", everything)]))
    return columns


def _centered(values: pd.Series, groups: Sequence[np.ndarray]) -> np.ndarray:
    """Events x 1: each value less its group's mean. It is 0 if missing, or in no group."""
    heights = np.zeros((len(values), 1))
    for rows in groups:
        members = values.iloc[rows]
        # Rounded, so that equal values give exact zeros.
        heights[rows, 0] = (members - members.mean()).fillna(0).round(9)
    return heights


def derivative_columns(
    run: Run, model: Model, lengths: np.ndarray, groups: Sequence[Group], count: int
) -> list[pd.DataFrame]:
    """The first `count` derivatives of each group's canonical response."""
    if not count:
        return []
    onsets = run.events["onset"].to_numpy()
    changes = regressors.derivatives(onsets, lengths, run.frame_times, model.hrf)
    return [
        summed(change[:, :, None], groups).add_suffix(f", {kind} derivative")
        for kind, change in list(changes.items())[:count]
    ]


def order_columns(
    run: Run, model: Model, trials: pd.DataFrame, responses: np.ndarray, lengths: np.ndarray
) -> list[pd.DataFrame]:
    """How all trials together depart from the model: in shape, and by fading over the run.

    Where every run has the same order of trials, such misfit gives each class the same error in
    every run, which a classifier learns.
    """
    used = np.flatnonzero(trials[ROLE] == USED)
    fading = summed(responses * _centered(run.events["onset"], [used]), [("(fading)", used)])
    count = 0 if model.n_bins else 2
    return [*derivative_columns(run, model, lengths, [("(all trials)", used)], count), fading]
