"""What a reader of the results must know about the design: warnings, and plain notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.exchanges import come_in_blocks
from nipype_decoding.core.glm import trials as roles
from nipype_decoding.core.glm.design import Design
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.trials import ROLE, correctness_column

_LOST = {
    roles.OUTSIDE: "lay outside the run",
    roles.UNSCANNED: "fell mostly on censored volumes or after the last one,",
}
_LEFT_OUT = {
    roles.FILTERED: "did not pass the filter",
    roles.MISSED: "had no response",
    roles.IN_GAP: "came just before a cut between folds",
}
SAME_ORDER = (
    "Several runs show the classes of '{target}' in the same order. Any departure from the assumed "
    "response then recurs with the classes, and can be decoded. The model takes up a common delay, "
    "width and fading, but this design cannot rule out other effects of order."
)
SHARED_RUNS = (
    "The exemplars that train and test come from the same runs, and so share noise. Scores can "
    "differ from chance without any effect, above all if the classes were shown in blocks."
)


def _trials(count: int) -> str:
    return "1 trial" if count == 1 else f"{count} trials"


def _classes_in_order(
    tables: Sequence[pd.DataFrame], runs: Sequence[Run], model: Model
) -> Iterator[pd.Series]:
    """For each run, the classes of its used trials by onset."""
    for trials, run in zip(tables, runs, strict=True):
        onsets = run.events["onset"][trials[ROLE] == roles.USED].sort_values()
        yield trials[model.target][onsets.index]


def order_repeats(tables: Sequence[pd.DataFrame], runs: Sequence[Run], model: Model) -> bool:
    """Whether at least half of the runs repeat an order of classes that another run has."""
    sequences = map(tuple, _classes_in_order(tables, runs, model))
    orders = Counter(labels for labels in sequences if len(set(labels)) > 1)
    # There are at most half as many distinct orders as runs.
    return 0 < 2 * len(orders) <= orders.total()


def has_blocks(tables: Sequence[pd.DataFrame], runs: Sequence[Run], model: Model) -> bool:
    """Whether the single trials of a class follow one another."""
    if not (model.per_trial and model.class_columns):
        return False
    sequences = _classes_in_order(tables, runs, model)
    return come_in_blocks([pd.factorize(labels)[0] for labels in sequences])


def run_warnings(run: Run, design: Design) -> list[str]:
    """What was lost from one run."""
    found = list(run.warnings)
    counts = design.trials[ROLE].value_counts()
    for role, cause in _LOST.items():
        if role in counts:
            found.append(f"{_trials(counts[role])} {cause} and gave no sample.")
    if design.ignored:
        found.append(
            "there are too few volumes to model the left-out events by "
            f"{listing(design.ignored)}, so unlike events share a regressor."
        )
    return [f"{Path(run.source).name}: {text}" for text in found]


def rt_warnings(checks: pd.DataFrame, model: Model) -> list[str]:
    """A sentence for each level at which reaction times differ between the classes."""
    if model.rt_model == "additive" or model.target.startswith("split("):
        return []
    differing = checks[(checks["measure"] == "response_time") & (checks["p"] < ALPHA)]
    advice = "which a classifier can exploit. Compare the three RT models."
    if model.rt_model == "modulating":
        advice = "so the modulating model can itself create decoding. Compare the three RT models."
    sentences = []
    # The table has a row per class. Without its last three columns, one per test is left.
    for _, row in differing.drop_duplicates(list(checks.columns[:-3])).iterrows():
        levels = "".join(f" at {name} '{row.iloc[i]}'" for i, name in enumerate(model.levels))
        sentences.append(
            f"Reaction times differ between the classes of '{model.target}'{levels} "
            f"(p = {row['p']:.2g}), {advice}"
        )
    return sentences


def describe_trials(runs: Sequence[Run], all_roles: pd.Series, model: Model) -> list[str]:
    """How many trials were used, and why others were not."""
    counts = all_roles.value_counts()
    manner = " by class" if model.class_columns else ""
    notes = [f"{counts.get(roles.USED, 0)} trials were modeled{manner}."]
    for role, cause in _LEFT_OUT.items():
        if role in counts:
            notes.append(f"{_trials(counts[role])} {cause} and went into a nuisance regressor.")
    if not model.correct_only:
        return notes
    names = np.unique([correctness_column(run.events, model) for run in runs])
    if len(names) > 1:
        raise InputError(
            f"Only some runs have the column '{names[-1]}'. Add it to all events files, or "
            "use every trial with --no-correct-only."
        )
    if names[0]:
        notes.append(f"Correct trials were told by the column '{names[0]}'.")
    elif not model.keep:
        notes.append("No trial was dropped as an error.")
    return notes
