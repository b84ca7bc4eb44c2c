"""Reading reaction times that were collected apart from the scans."""

from collections.abc import Iterable

import pandas as pd

from nipype_decoding.core.analyses.behavior import exemplar_response_times
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm.trials import find_correctness, is_correct
from nipype_decoding.core.patterns import matching
from nipype_decoding.core.tables import FilePath, column, has_column, numbers, read_table

PARTICIPANT_COLUMNS = [
    name + end
    for name in ("participant", "subject", "subj", "sub", "worker")
    for end in ("_id", "")
]


def read_exemplar_times(
    path: FilePath, exemplar: str, target: str, rt_column: str = "response_time"
) -> tuple[pd.Series, list[str]]:
    """One reaction time per exemplar, and notes on how it was made.

    Errors and misses are dropped. Where a ``contrast`` column names the task of each row, only the
    rows of `target` are used.
    """
    table = read_table(path)
    with concerning(path):
        # One file may hold the times of several categorization tasks.
        if has_column(table, "contrast"):
            table = table[matching(table, {"contrast": target})]
        columns = {"exemplar": column(table, exemplar), "response_time": numbers(table, rt_column)}
        person = next((name for name in PARTICIPANT_COLUMNS if has_column(table, name)), None)
        responses = pd.DataFrame(
            columns | ({"participant": column(table, person)} if person else {})
        )
        # A miss has no time, or a zero or negative code.
        used = responses["response_time"] > 0
        name = find_correctness(table)
        if name:
            used &= is_correct(column(table, name))
        for key, label in (("exemplar", exemplar), ("participant", person)):
            if not label:
                continue
            blank = used & responses[key].isna()
            if blank.any():
                raise InputError(
                    f"row {blank.idxmax()} has a reaction time and no '{label}'. Fill it in."
                )
    pooled = f"z-scored within '{person}'" if person else "pooled, as no column names participants"
    note = (
        f"Of {len(table):,} responses, {(~used).sum():,} errors and misses were dropped, and the "
        f"rest {pooled}."
    )
    return exemplar_response_times(responses[used]), [note]


def unmatched(times: pd.Series, exemplars: Iterable[str], name: str) -> list[str]:
    """Sentences that name every exemplar found in one table only."""
    shown = set(exemplars)
    cases = (
        (
            shown - set(times.index),
            f"have no usable reaction time in {name}; they are decoded but not correlated",
        ),
        (set(times.index) - shown, f"are in {name} but not among the patterns"),
    )
    return [
        f"The exemplars {listing(sorted(found), len(found))} {text}."
        for found, text in cases
        if found
    ]
