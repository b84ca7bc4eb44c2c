"""Cutting a run into stretches that can be held out from one another.

Each stretch is fitted on its own volumes, with its own drift and confounds, so no volume serves two
folds. The trials just before a cut give no sample, because their responses reach across it.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.glm.model import Model, Run, Stretch
from nipype_decoding.core.glm.regressors import RESPONSE_S, first_frames
from nipype_decoding.core.glm.trials import ROLE, USED, label_trials
from nipype_decoding.core.tables import column


def cut_run(run: Run, model: Model) -> list[Run]:
    """The stretches of a run, in order; or the run itself, if the model cuts it nowhere."""
    if not model.fold_column and not model.n_folds:
        return [run]
    with concerning(run.source):
        onsets = run.events["onset"][label_trials(run, model)[ROLE] == USED].sort_values()
        if onsets.empty:
            return [run]
        if model.fold_column:
            cuts = _changes_of_level(run.events, model.fold_column, onsets)
        else:
            parts = np.array_split(onsets.to_numpy(), min(model.n_folds or 1, len(onsets)))
            cuts = [part[0] for part in parts[1:]]
        shortest_s = np.diff([onsets.iloc[0], *cuts]).min(initial=np.inf)
        if shortest_s < 2 * model.gap_s:
            cause = f"'{model.fold_column}' changes" if model.fold_column else "a fold would end"
            raise InputError(
                f"{cause} after only {shortest_s:g} s, and responses that close together overlap. "
                f"Folds within a run must last {2 * model.gap_s:g} s or more. Use fewer, longer "
                "ones, or hold out whole runs."
            )
    if not cuts:
        return [run]
    edges = pairwise([-np.inf, *cuts, np.inf])
    return [_stretch(run, start, end, number) for number, (start, end) in enumerate(edges, 1)]


def _changes_of_level(events: pd.DataFrame, name: str, onsets: pd.Series) -> list[float]:
    """The onset of each trial whose level differs from that of the trial before it."""
    levels = column(events, name)[onsets.index]
    if levels.isna().any():
        raise InputError(f"row {levels.isna().idxmax()} is a trial without a '{name}'. Fill it in.")
    changes = levels.to_numpy()[1:] != levels.to_numpy()[:-1]
    return list(onsets.to_numpy()[1:][changes])


def _stretch(run: Run, start_s: float, end_s: float, number: int) -> Run:
    edges = np.clip([start_s, end_s], run.start_time, run.frame_times[-1] + run.repetition_time)
    first, last = first_frames(edges, run.frame_times, run.repetition_time)
    confounds = run.confounds.iloc[first:last]
    # Cosines over the whole run are no basis for the drift of a part of it.
    is_cosine = confounds.columns.astype(str).str.startswith("cosine")
    confounds = confounds.loc[:, confounds.any().to_numpy() & ~is_cosine]
    onsets = run.events["onset"]
    # Earlier events stay in the model for as long as their responses last.
    is_felt = (onsets + run.events["duration"] + RESPONSE_S > start_s) & (onsets < end_s)
    return replace(
        run,
        name=f"{run.name}_fold-{number}",
        events=run.events[is_felt],
        confounds=confounds,
        start_time=run.frame_times[first],
        stretch=Stretch(first_frame=int(first), start_s=start_s, end_s=end_s),
    )
