"""A run's BIDS entities, as columns of its events."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.tables import column, has_column, plain

EVENTS_PREFIX = "events:"
BIDS_PREFIX = "bids:"


def with_entities(runs: Sequence[Run], model: Model) -> tuple[list[Run], list[str]]:
    """Add a column for each entity that differs between the runs, or that the model names.

    Where the events have a column of the same name, the two stay apart: one gets a prefix.

    Returns
    -------
    runs
        With the new columns in their events.
    columns
        The new columns that patterns should carry along. The run's name is carried anyway.
    """
    entities = pd.DataFrame([{"run": run.name, **run.entities} for run in runs], dtype=object)
    named = [plain(name) for name in model.named_columns]
    tables = [run.events.copy() for run in runs]
    carried = []
    for name, values in entities.items():
        varies = values.nunique(dropna=False) > 1
        # Does the bare name mean the entity? Where the user names a column of the events, that
        # column wins.
        if not any(has_column(table, name) for table in tables):
            is_bare = True
        elif plain(name) in named:
            is_bare = varies and _restates(tables, name, values)
        else:
            is_bare = varies
        entity_column = name if is_bare else BIDS_PREFIX + name
        for table, value in zip(tables, values, strict=True):
            if has_column(table, name) and (is_bare or plain(EVENTS_PREFIX + name) in named):
                table[EVENTS_PREFIX + name] = column(table, name)
            if plain(BIDS_PREFIX + name) in named:
                table[BIDS_PREFIX + name] = value
            if (varies and name != "run") or (is_bare and plain(name) in named):
                table[entity_column] = value
        if varies and name != "run":
            carried.append(entity_column)
    return [replace(run, events=table) for run, table in zip(runs, tables, strict=True)], carried


def _restates(tables: Sequence[pd.DataFrame], name: str, values: pd.Series) -> bool:
    """Whether the events' column sorts the trials exactly as the entity does."""
    pairs = {
        (value, label)
        for table, value in zip(tables, values, strict=True)
        if has_column(table, name)
        for label in column(table, name).dropna().unique()
    }
    return len(pairs) == len({value for value, _ in pairs}) == len({label for _, label in pairs})
