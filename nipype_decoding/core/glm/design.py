"""One run's design matrix, checked before any image is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm import nuisance, regressors
from nipype_decoding.core.glm.linear import cleaned_frames, decompose, new_columns, separate_fits
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.nuisance import Group, summed
from nipype_decoding.core.glm.trials import (
    RESPONSE_TIME,
    ROLE,
    UNSCANNED,
    USED,
    frame_offsets,
    label_trials,
)
from nipype_decoding.core.patterns import group_rows

RT_REGRESSOR = RESPONSE_TIME
# The columns of `Design.samples`, beside the conditions.
EVENT = "(event)"
N_TRIALS = "(trials)"
BIN = "(bin)"
FRAME = "(frame)"

_LEAST_SCANNED = 1 / 3
"""A sample must rest on at least this share of the response to one whole trial."""


@dataclass(frozen=True)
class Design:
    """A design matrix, and how it gives one pattern for each row of `samples`."""

    matrix: pd.DataFrame
    samples: pd.DataFrame
    """The conditions, the position of the first `EVENT`, `N_TRIALS`, the `BIN` and the `FRAME`."""
    trials: pd.DataFrame
    """Every event, from `label_trials`."""
    weights: np.ndarray
    """Samples x columns of the matrix: the betas that each sample is, or rests on."""
    readout: Callable[[float], np.ndarray] | np.ndarray | None = None
    """Where samples are no betas of the matrix: samples x frames, or that per AR(1) coefficient."""
    energies: np.ndarray | None = None
    """Each estimate's precision, were its regressor alone in the model with a constant."""
    ignored: Sequence[str] = ()
    """Columns by which the left-out events could not be told apart, for lack of volumes."""
    tails: np.ndarray | None = None
    """With FIR bins, each class's canonical response. A long event's outlasts the bins, and must
    not pass for noise, or whitening would take the signal away."""


def make_design(
    run: Run,
    model: Model,
    high_pass_s: float = 128.0,
    order_repeats: bool = False,
    in_blocks: bool = False,
) -> Design:
    """Regressors for the conditions, then other events, confounds, drift and a constant.

    Parameters
    ----------
    run, model
        The events, and which of them make which patterns.
    high_pass_s
        Drift with this period or a longer one is modeled. 0 models none.
    order_repeats
        Other runs have the same order of trials, so more of the common response is modeled.
    in_blocks
        A class's trials follow one another. With ``lss``, the other trials then share a regressor
        whatever their class: a model that knew the blocks would put more noise between the true
        classes than between permuted ones.

    Returns
    -------
    Design
    """
    slow = nuisance.slow_columns(run, high_pass_s)
    with concerning(run.source):
        trials = label_trials(run, model)
        trials.loc[_barely_scanned(run, model, trials), ROLE] = UNSCANNED
        # Every event's response is made once. A regressor is a sum of some of them.
        responses = _responses(run, model, trials, run.frame_times)
        members = _sample_members(trials, model)
        if model.per_trial:
            is_blind = in_blocks and model.samples == "lss"
            names = [*model.levels, *(() if is_blind else model.class_columns)]
            classes = _named_groups(trials, names)
        else:
            classes = _named(trials, model, members)
        # Only LSA gives each trial a column. LSS starts from the classes' columns.
        modeled = _named(trials, model, members) if model.samples == "lsa" else classes
        wanted = summed(responses, modeled)
        others, ignored = _other_columns(run, model, trials, responses, classes, wanted, slow)
    if order_repeats:
        guards = nuisance.order_columns(run, model, trials, responses, _lengths(run, model, trials))
        # A guard that the classes largely explain would take their signal with it.
        others.append(_new(guards, [wanted, slow[["(constant)"]]], least_share=0.5))
    design = Design(
        matrix=pd.concat([wanted, *others, slow], axis="columns"),
        samples=_samples(run, model, trials, members),
        trials=trials,
        weights=np.eye(wanted.shape[1], sum(part.shape[1] for part in [wanted, *others, slow])),
        ignored=ignored,
    )
    # The tails need degrees of freedom to spare.
    if model.n_bins and len(design.matrix) - design.matrix.shape[1] > 2 * len(classes):
        whole = _responses(run, replace(model, n_bins=None, fir_s=None), trials, run.frame_times)
        design = replace(design, tails=summed(whole, classes).to_numpy())
    if model.reads_volumes:
        return _reading_volumes(design, run, model, slow)
    if model.samples == "lss":
        return _fitting_separately(design, responses, classes)
    return replace(design, energies=len(wanted) * wanted.to_numpy().var(axis=0))


def _groups_of_used(trials: pd.DataFrame, names: Sequence[str]) -> list[np.ndarray]:
    used = np.flatnonzero(trials[ROLE] == USED)
    return [used[rows] for rows in group_rows(trials.iloc[used], names)] if len(used) else []


def _sample_members(trials: pd.DataFrame, model: Model) -> list[np.ndarray]:
    """The positions of the events behind each sample, bins aside."""
    if model.per_trial:
        return list(np.flatnonzero(trials[ROLE] == USED)[:, None])
    return _groups_of_used(trials, model.conditions)


def _named_groups(trials: pd.DataFrame, names: Sequence[str]) -> list[Group]:
    """The single trials that are alike in the named columns."""
    return [(_name(trials, names, rows), rows) for rows in _groups_of_used(trials, names)]


def _named(trials: pd.DataFrame, model: Model, members: list[np.ndarray]) -> list[Group]:
    names = [_name(trials, model.conditions, rows) for rows in members]
    if model.per_trial:
        rows = trials.index[trials[ROLE] == USED]
        names = [f"{name}, row {row}" for name, row in zip(names, rows, strict=True)]
    return list(zip(names, members, strict=True))


def _name(trials: pd.DataFrame, names: Sequence[str], rows: np.ndarray) -> str:
    return ", ".join(str(trials[name].iloc[rows[0]]) for name in names) or "trials"


def _samples(
    run: Run, model: Model, trials: pd.DataFrame, members: list[np.ndarray]
) -> pd.DataFrame:
    firsts = np.array([rows[0] for rows in members], int)
    counts = np.array([len(rows) for rows in members], int)
    samples = trials[model.conditions].iloc[firsts].assign(**{EVENT: firsts, N_TRIALS: counts})
    n_bins, width = frame_offsets(run, model)[1].shape
    n_frames = 1 if model.samples == "window" else width
    # Each sample gets a row for every bin, and within a bin for every frame.
    samples = samples.iloc[np.repeat(np.arange(len(members)), n_bins * n_frames)]
    positions = np.arange(len(samples))
    steps = {BIN: positions // n_frames % n_bins, FRAME: positions % n_frames}
    return samples.assign(**steps).reset_index(drop=True)


def _stretching_times(model: Model, trials: pd.DataFrame) -> pd.Series:
    """The reaction times of the events that last as long as theirs. The others' are missing."""
    is_labeled = trials[model.conditions].notna().all(axis="columns")
    return trials[RESPONSE_TIME].where(is_labeled & (model.rt_model == "modulating"))


def _lengths(run: Run, model: Model, trials: pd.DataFrame) -> np.ndarray:
    return _stretching_times(model, trials).fillna(run.events["duration"]).to_numpy(float)


def _responses(run: Run, model: Model, trials: pd.DataFrame, frame_times: np.ndarray) -> np.ndarray:
    """Frames x events x bins, with one bin for the canonical response."""
    onsets = run.events["onset"].to_numpy(float)
    if model.n_bins:
        # Bins have no duration to stretch. A brief event's response grows with its length.
        times = _stretching_times(model, trials)
        heights = (times / times.mean()).fillna(1).to_numpy()[:, None]
        return heights * regressors.fir(onsets, frame_times, run.repetition_time, model.n_bins)
    lengths = _lengths(run, model, trials)
    return regressors.canonical(onsets, lengths, frame_times, model.hrf)[:, :, None]


def _barely_scanned(run: Run, model: Model, trials: pd.DataFrame) -> np.ndarray:
    """Mark the trials of samples whose response falls on censored volumes, or after the run."""
    is_lost = np.zeros(len(trials), bool)
    if model.reads_volumes:
        used = np.flatnonzero(trials[ROLE] == USED)
        firsts, offsets = frame_offsets(run, model)
        censored = run.censored[firsts[used, None, None] + offsets]
        lost_bins = censored.mean(axis=2) > (0.5 if model.samples == "window" else 0)
        is_lost[used] = lost_bins.any(axis=1)
        return is_lost
    # The run is imagined to go on, so that every trial has its whole response.
    n_later = model.n_bins or int(regressors.RESPONSE_S / run.repetition_time)
    frame_times = run.start_time + run.repetition_time * np.arange(len(run.confounds) + n_later)
    responses = _responses(run, model, trials, frame_times)
    scanned = np.flatnonzero(~run.censored)
    for rows in _sample_members(trials, model):
        whole_trial = (responses[:, rows] ** 2).sum(axis=0).mean(axis=0)
        seen = (responses[:, rows].sum(axis=1)[scanned] ** 2).sum(axis=0)
        is_lost[rows] = (seen < _LEAST_SCANNED * whole_trial).any()
    return is_lost


def _other_columns(
    run: Run,
    model: Model,
    trials: pd.DataFrame,
    responses: np.ndarray,
    classes: list[Group],
    wanted: pd.DataFrame,
    slow: pd.DataFrame,
) -> tuple[list[pd.DataFrame], list[str]]:
    """The event regressors that give no sample, and the labels that there was no room for."""
    # Left-out events may use half of the degrees of freedom that remain.
    spare_frames = len(slow) - slow.shape[1] - wanted.shape[1] * (1 + model.hrf_derivatives)
    columns_per_group = responses.shape[2] * (1 + model.hrf_derivatives)
    most = spare_frames // 2 // columns_per_group
    left_out, ignored = nuisance.left_out_groups(run, model, trials, most)
    lengths = _lengths(run, model, trials)
    parts = [summed(responses, left_out)]
    parts += nuisance.derivative_columns(
        run, model, lengths, [*classes, *left_out], model.hrf_derivatives
    )
    if model.rt_model == "modulating" and model.fixed_response:
        fixed = _responses(run, replace(model, rt_model="none"), trials, run.frame_times)
        stretched = _stretching_times(model, trials).notna() & (trials[ROLE] != USED)
        groups = [*_groups_of_used(trials, model.levels), np.flatnonzero(stretched)]
        shared = [("(fixed duration)", rows) for rows in groups]
        parts.append(summed(fixed, shared))
        # A response that is merely late would pass for a longer one, and so for the slower class.
        durations = run.events["duration"].to_numpy(float)
        parts += nuisance.derivative_columns(
            run, model, durations, shared, 0 if model.n_bins else 2
        )
    modulators = nuisance.modulator_columns(run, model, trials, responses, left_out)
    return [_new(parts, [wanted, slow]), *modulators], ignored


def _new(
    candidates: list[pd.DataFrame], present: list[pd.DataFrame], least_share: float = 1e-5
) -> pd.DataFrame:
    """The candidates, less those that only repeat other columns.

    A second row per trial at a fixed lag is part of the trial's time course, and would otherwise
    make every FIR design with such rows singular.
    """
    table = pd.concat(candidates, axis="columns")
    if table.empty:
        return table
    return table.loc[:, new_columns(table.to_numpy(), np.hstack(present), least_share)]


def _reading_volumes(design: Design, run: Run, model: Model, slow: pd.DataFrame) -> Design:
    firsts, offsets = frame_offsets(run, model)
    frames = firsts[design.trials[ROLE] == USED, None, None] + offsets
    frames = frames.reshape(-1, offsets.shape[1] if model.samples == "window" else 1)
    return replace(
        design,
        weights=np.zeros((len(frames), design.matrix.shape[1])),
        readout=cleaned_frames(slow.to_numpy(), frames),
    )


def _fitting_separately(design: Design, responses: np.ndarray, classes: list[Group]) -> Design:
    n_frames, n_events, n_bins = responses.shape
    used = np.flatnonzero(design.trials[ROLE] == USED)
    class_numbers = np.zeros(n_events, int)
    for number, (_, rows) in enumerate(classes):
        class_numbers[rows] = number
    class_columns = class_numbers[used, None] * n_bins + np.arange(n_bins)
    return replace(
        design,
        weights=design.weights[class_columns.ravel()],
        readout=partial(separate_fits, design.matrix.to_numpy(), responses[:, used], class_columns),
        energies=n_frames * responses[:, used].var(axis=0).ravel(),
    )


def design_table(designs: Mapping[str, Design]) -> pd.DataFrame:
    """The named runs' matrices, one below the other."""
    matrices = {}
    for run, design in designs.items():
        # Columns of the same name are told apart by primes.
        repeats = design.matrix.columns.to_series().groupby(level=0).cumcount()
        names = [name + "'" * n for name, n in repeats.items()]
        matrices[run] = design.matrix.round(6).set_axis(names, axis="columns")
    # The copy joins the columns into one block. pandas warns when it inserts among many.
    return pd.concat(matrices, names=["(run)"]).copy().reset_index(level=0)


def check_estimable(design: Design, wanted: np.ndarray) -> None:
    """Refuse a design from which the `wanted` samples cannot be told apart."""
    n_frames, n_columns = design.matrix.shape
    if n_columns >= n_frames:
        raise InputError(
            f"the design has {n_columns} regressors for {n_frames} volumes "
            f"({listing(design.matrix, 6)}). Use fewer conditions, bins or confounds."
        )
    estimable = decompose(design.matrix.to_numpy())[2]
    if design.weights[wanted][:, ~estimable].any():
        raise InputError(
            f"the design is singular: {listing(design.matrix.columns[~estimable], 20)} cannot be "
            "estimated separately. Conditions must not share all their onsets, and FIR bins need "
            "jitter or rest between trials; fewer bins may help."
        )
