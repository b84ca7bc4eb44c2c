"""Which events are trials of which condition."""

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.labels import matches, pool, read_labels
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.regressors import ONSET_TOLERANCE_S, first_frames
from nipype_decoding.core.tables import column, has_column, numbers, plain

# The model's own columns are in brackets, which keeps them apart from the user's.
ROLE = "(role)"
RESPONSE_TIME = "(response time)"
ERROR = "(error)"

USED = "used"
UNLABELED = "unlabeled"
FILTERED = "filtered out"
OUTSIDE = "outside the run"
ELSEWHERE = "in another fold"
IN_GAP = "before a cut"
MISSED = "no response"
UNSCANNED = "barely scanned"

CORRECTNESS_COLUMNS = ("correct", "accuracy", "response_accuracy")
_WORDS = dict.fromkeys(["true", "yes", "correct"], 1.0)
_WORDS |= dict.fromkeys(["false", "no", "incorrect", "error", "wrong", "miss", "nan"], 0.0)
_RESPONSE_LAG_S = 2.0  # The canonical response has barely begun by then.


def label_trials(run: Run, model: Model) -> pd.DataFrame:
    """Each event's conditions, `RESPONSE_TIME`, `ERROR` and `ROLE`: `USED`, or why not."""
    events = run.events
    trials = pd.DataFrame({name: read_labels(events, name) for name in model.conditions})
    if model.target_kind == "number":
        trials[model.target] = numbers(events, model.target)
    unwanted = pd.Series(False, events.index)
    if model.classes:
        pooled = pool(trials[model.target], model.classes)
        unwanted = trials[model.target].notna() & pooled.isna()
        # Trials outside the pooled classes keep their label, and are modeled apart.
        trials[model.target] = pooled.mask(unwanted, trials[model.target])
    for name, patterns in model.keep.items():
        unwanted |= ~matches(column(events, name), patterns)
    unlabeled = trials.isna().any(axis="columns")
    times = _response_times(run, model)

    # Where several reasons apply, the last one stands.
    onsets = events["onset"].to_numpy()
    ends = onsets + events["duration"].to_numpy()
    roles = np.full(len(events), USED, object)
    roles[~_inside(run, model)] = OUTSIDE
    roles[ends + model.gap_s > run.stretch.end_s] = IN_GAP
    roles[times.isna() & (model.rt_model != "none")] = MISSED
    roles[unwanted] = FILTERED

    # Errors are noted before they are filtered out, so that error rates can be compared.
    errors = _errors(events).where((roles == USED) & ~unlabeled)
    correctness = correctness_column(events, model)
    if correctness:
        roles[~is_correct(column(events, correctness))] = FILTERED
    roles[unlabeled] = UNLABELED
    roles[onsets < run.stretch.start_s] = ELSEWHERE

    untimed = events.index[np.isnan(onsets) & (roles == OUTSIDE)]
    if len(untimed):
        raise InputError(
            f"row {untimed[0]} is a trial of '{model.target}', but its 'onset' is missing. Give it "
            "in seconds, or leave such rows out of the analysis."
        )
    return trials.assign(**{RESPONSE_TIME: times, ERROR: errors, ROLE: roles})


def _response_times(run: Run, model: Model) -> pd.Series:
    if run.response_times is None:
        if model.rt_model != "none":
            raise InputError(run.why_no_times)
        return pd.Series(np.nan, run.events.index)
    times = run.response_times.reindex(run.events.index)
    # A response that came before its stimulus gives the event no length.
    return times.where(times > 0) if model.rt_model == "modulating" else times


def frame_offsets(run: Run, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For samples read from volumes: each event's first frame, and bins x the frames after it."""
    start, end = model.window_s
    width = max(1, round((end - start) / run.repetition_time))
    if not model.reads_volumes or (model.n_bins and model.samples == "volumes"):
        width = 1
    onsets = run.events["onset"].to_numpy() + (0 if model.n_bins else start)
    firsts = first_frames(onsets, run.frame_times, run.repetition_time)
    return firsts, np.arange(model.n_bins or 1)[:, None] + np.arange(width)


def _inside(run: Run, model: Model) -> pd.Series:
    onsets = run.events["onset"]
    # A block may begin a little before the first volume, if most of it was scanned.
    has_begun = onsets + run.events["duration"] / 2 >= -ONSET_TOLERANCE_S
    if model.reads_volumes or (model.per_trial and model.n_bins):
        firsts, offsets = frame_offsets(run, model)
        return has_begun & (firsts >= 0) & (firsts + offsets.max() < len(run.frame_times))
    return has_begun & (onsets <= run.frame_times[-1] - (0 if model.n_bins else _RESPONSE_LAG_S))


def find_correctness(table: pd.DataFrame) -> str:
    """The name of the column that marks errors, or ""."""
    return next((name for name in CORRECTNESS_COLUMNS if has_column(table, name)), "")


def correctness_column(events: pd.DataFrame, model: Model) -> str:
    """The column by which `model` drops errors, or "". One that it uses otherwise is exempt."""
    # A user who decodes or filters by correctness wants the errors too.
    in_use = set(map(plain, model.named_columns)) & set(map(plain, CORRECTNESS_COLUMNS))
    is_exempt = in_use or "=" in model.target
    return find_correctness(events) if model.correct_only and not is_exempt else ""


def is_correct(values: pd.Series) -> pd.Series:
    """Read a column of 1 and 0, true and false, or the like. Missing is not correct."""
    outcomes = _outcomes(values)
    unknown = values[outcomes.isna() & values.notna()]
    if len(unknown):
        raise InputError(
            f"row {unknown.index[0]}, column '{values.name}': '{values[unknown.index[0]]}' says "
            "neither correct nor wrong. Use 1 and 0 there; or, for events, choose trials with "
            f"--keep {values.name}=VALUE or use them all with --no-correct-only."
        )
    return outcomes == 1


def _outcomes(values: pd.Series) -> pd.Series:
    """1 for correct, 0 for wrong, and NaN for anything else."""
    # Each distinct value is read once.
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    outcomes = np.array(list(map(_outcome, distinct)), float)
    return pd.Series(outcomes[codes], values.index)


def _outcome(value: object) -> float:
    if pd.isna(value):
        return np.nan
    text = str(value).lower()
    number = pd.to_numeric(text, errors="coerce")
    return number if number in (0, 1) else _WORDS.get(text, np.nan)


def _errors(events: pd.DataFrame) -> pd.Series:
    name = find_correctness(events)
    return 1 - _outcomes(column(events, name)) if name else pd.Series(np.nan, events.index)
