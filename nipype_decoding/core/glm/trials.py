"""Which events are trials of which condition."""

import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.tables import column, has_column

USED, UNLABELED, FILTERED, OUTSIDE = "used", "unlabeled", "filtered out", "outside the run"
CORRECTNESS_COLUMNS = ("correct", "accuracy", "response_accuracy")
_CORRECT = {"1", "1.0", "true", "yes", "correct"}
_WRONG = {"0", "0.0", "false", "no", "incorrect", "error", "wrong", "miss"}
_RESPONSE_LAG_S = 2.0  # The canonical response has barely begun by then.


def label_trials(run: Run, model: Model) -> tuple[pd.DataFrame, pd.Series]:
    """Each event's condition, and its role: `USED`, or why it is only a nuisance."""
    events = run.events
    labels = pd.DataFrame({name: _labels(events, name) for name in model.conditions})
    kept = pd.Series(True, events.index)
    for name, values in model.keep.items():
        kept &= column(events, name).astype(str).isin([str(value) for value in values])
    if name := correctness_column(events, model):
        kept &= _is_correct(column(events, name))
    last_onset = run.frame_times[-1] - (0 if model.n_bins else _RESPONSE_LAG_S)
    roles = pd.Series(USED, events.index)
    roles[~events["onset"].between(0, last_onset)] = OUTSIDE
    roles[~kept] = FILTERED
    roles[labels.isna().any(axis="columns")] = UNLABELED
    return labels, roles


def correctness_column(events: pd.DataFrame, model: Model) -> str:
    """The column by which `model` drops errors, or "". A column that it uses otherwise is exempt."""
    in_use = {
        part.casefold() for name in (*model.conditions, *model.keep) for part in name.split("+")
    }
    found = [name for name in CORRECTNESS_COLUMNS if has_column(events, name)]
    return found[0] if model.correct_only and found and not in_use.intersection(found) else ""


def _is_correct(values: pd.Series) -> pd.Series:
    text = values.dropna().astype(str).str.lower()
    if len(unknown := text[~text.isin(_CORRECT | _WRONG)]):
        raise InputError(
            f"row {unknown.index[0]}, column '{values.name}': '{values[unknown.index[0]]}' says "
            f"neither correct nor wrong. Choose trials with --keep {values.name}=VALUE, or use "
            "them all with --no-correct-only."
        )
    return text.isin(_CORRECT).reindex(values.index, fill_value=False)


def _labels(events: pd.DataFrame, name: str) -> pd.Series:
    if has_column(events, name) or "+" not in name:
        return column(events, name)
    parts = pd.concat([column(events, part) for part in name.split("+")], axis="columns").dropna()
    combined = pd.Series(["+".join(map(str, row)) for row in parts.to_numpy()], parts.index, object)
    if combined.nunique() < len(parts.drop_duplicates()):
        raise InputError(f"the labels in '{name}' are ambiguous once joined by '+'. Rename them.")
    return combined.reindex(events.index)
