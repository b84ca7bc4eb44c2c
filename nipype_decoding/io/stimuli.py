"""Reading what is known about the stimuli: model RDMs and features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.tables import FilePath, column, has_column, numbers, plain, read_table


def read_models(paths: Sequence[FilePath], condition: str) -> tuple[dict[str, Any], list[str]]:
    """Model RDMs by name, and notes on how they were made.

    A square table with the labels in its header is one model, named for its file. A table with a
    row per `condition` gives one model for each other column.
    """
    models: dict[str, Any] = {}
    for path in paths:
        table = read_table(path)
        with concerning(path):
            found = _models_in(table, condition, Path(path).stem)
            if not found or set(found) & set(models):
                raise InputError(
                    "it has no model, or one named as in another file. Rename or add a column."
                )
        models |= found
    return models, [
        _note(name, model) for name, model in models.items() if isinstance(model, pd.Series)
    ]


def _models_in(table: pd.DataFrame, condition: str, name: str) -> dict[str, Any]:
    is_labeled = has_column(table, condition)
    labels = column(table, condition) if is_labeled else table.iloc[:, 0]
    if not is_labeled and table.shape[1] == len(table):  # Rows in the header's order.
        labels = pd.Series(table.columns)
    # It is a square table if the rows' labels are mostly its columns' names.
    if labels.map(plain).isin(map(plain, table.columns)).mean() > 0.5:
        matrix = pd.DataFrame({label: numbers(table, label) for label in labels})
        return {name: matrix.set_axis(labels)}
    if not is_labeled:
        raise InputError(
            f"its {len(table)} rows do not match its {table.shape[1]} columns. Give a square "
            f"table with the labels in its header, or a column '{condition}' and one column per "
            "model."
        )
    others = [heading for heading in table if plain(heading) != plain(condition)]
    return {heading: _attribute(table, heading).set_axis(labels) for heading in others}


def _attribute(table: pd.DataFrame, name: str) -> pd.Series:
    """Numbers if most cells look like one, so that a slip in one of them is an error."""
    is_numeric = table[name].dropna().str.match(r"[-+]?[.,]?\d[\d.,eE+-]*$").mean() > 0.5
    values = numbers(table, name) if is_numeric else table[name]
    if values.isna().any():
        raise InputError(
            f"row {values.isna().idxmax()}, column '{name}' is missing. Fill it in, or remove "
            "the column."
        )
    if not is_numeric:
        spellings = values.drop_duplicates()
        alike = (
            spellings.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(keep=False)
        )
        if alike.any():
            raise InputError(
                f"column '{name}' has {listing(spellings[alike])}. Spell them alike, or "
                "clearly apart."
            )
    return values


def _note(name: str, values: pd.Series) -> str:
    if values.dtype == float:
        return f"The model '{name}' is the absolute difference of its numbers."
    return f"The model '{name}' is 0 within and 1 between {listing(values.unique())}."


def read_features(path: FilePath, stimulus: str | None = None) -> pd.DataFrame:
    """A table of features that names its file in errors. It must have the column `stimulus`."""
    table = read_table(path)
    if stimulus:
        with concerning(path):
            column(table, stimulus)
    table.attrs["source"] = str(path)
    return table
