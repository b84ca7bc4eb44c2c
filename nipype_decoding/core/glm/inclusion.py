"""Which runs an analysis can use.

By default every run that has a trial is used. With a `min_class_ratio`, as published for the
visibility design, a run is dropped where a class is missing or too rare, and so is a whole set
that loses more than half of its runs.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import listing
from nipype_decoding.core.glm.model import Model
from nipype_decoding.core.patterns import group_rows

RUN = "(run)"
COUNT = "(trials)"
EXCLUDED = "(excluded)"
_TOO_FEW_RUNS = "too few runs are left"
_NO_TRIAL = "no trial"


def count_trials(used: pd.DataFrame, runs: Sequence[str], model: Model) -> pd.DataFrame:
    """Trials per run, level and class, with the reason under `EXCLUDED` where they are dropped."""
    # Every combination, so that a class that a run lacks shows as a count of 0.
    grid = pd.DataFrame({RUN: runs})
    for names in filter(None, (model.levels, model.class_columns)):
        grid = grid.merge(used[names].drop_duplicates().sort_values(names), how="cross")
    counts = used.groupby(list(grid)).size().reset_index(name=COUNT)
    trials = grid.merge(counts, how="left").fillna({COUNT: 0}).astype({COUNT: int})
    # First each run is judged, and then each set by the runs that are left.
    reasons = np.full(len(trials), None)
    for rows in group_rows(trials, [RUN, *model.levels]):
        reasons[rows] = _why_drop_run(trials.iloc[rows], model)
    for rows in group_rows(trials, model.levels if model.min_class_ratio else model.by):
        usable = rows[pd.isna(reasons[rows])]
        reasons[usable] = _why_drop_set(trials.iloc[usable], len(runs), model)
    return trials.assign(**{EXCLUDED: reasons})


def _why_drop_run(trials: pd.DataFrame, model: Model) -> str | None:
    counts = trials[COUNT]
    if not counts.any():
        return _NO_TRIAL
    if not model.min_class_ratio or not model.class_columns or model.pools_runs:
        return None
    labels = trials[model.class_columns[-1]]
    if counts.min() == 0:
        return f"no trial of {labels.name} {listing(labels[counts == 0])}"
    if counts.min() < model.min_class_ratio * counts.max():
        rarest = labels[counts.idxmin()]
        commonest = labels[counts.idxmax()]
        return f"{counts.min()} trials of '{rarest}' against {counts.max()} of '{commonest}'"
    return None


def _why_drop_set(usable: pd.DataFrame, n_runs: int, model: Model) -> str | None:
    if model.class_columns:
        classes = usable.loc[usable[COUNT] > 0, model.target].unique()
        if len(classes) < 2:
            return f"the trials hold only the class {listing(classes)}"
    if model.pools_runs:
        return None
    fewest_runs = max(2, n_runs / 2) if model.min_class_ratio else 2
    return _TOO_FEW_RUNS if usable[RUN].nunique() < fewest_runs else None


def describe_exclusions(trials: pd.DataFrame, model: Model) -> list[str]:
    """One sentence per dropped run, or per dropped set."""
    sentences = []
    for rows in group_rows(trials, model.levels):
        runs = trials.iloc[rows].drop_duplicates(RUN)
        levels = [f" at {name} '{runs[name].iloc[0]}'" for name in model.levels]
        subject = f"'{model.target}'{''.join(levels)}"
        reasons = runs.set_index(RUN)[EXCLUDED]
        if reasons.notna().all():
            causes = reasons[reasons != _TOO_FEW_RUNS]
            example = f" (run {causes.index[0]}: {causes.iloc[0]})" if len(causes) else ""
            sentences.append(
                f"{subject} is left out, as {len(causes)} of {len(runs)} runs are "
                f"unusable{example}."
            )
            continue
        for run, reason in reasons.dropna().items():
            # A level may well have runs of its own.
            if reason != _NO_TRIAL or not model.levels or model.min_class_ratio:
                sentences.append(f"Run {run} is left out of {subject}: {reason}.")
    return sentences
