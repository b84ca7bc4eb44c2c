"""The table that describes the participants."""

from collections.abc import Sequence

import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.tables import FilePath, column, read_table

ID = "participant_id"


def read_participants(path: FilePath | None, labels: Sequence[str]) -> pd.DataFrame:
    """Their rows, in order. Whoever is not listed has only missing values."""
    identifiers = [f"sub-{label}" for label in labels]
    if path is None:
        return pd.DataFrame({ID: identifiers})
    table = read_table(path)
    with concerning(path):
        given = column(table, ID)
        names = given.str.removeprefix("sub-").dropna()
        if names.duplicated().any():
            row = names.duplicated().idxmax()
            raise InputError(f"row {row} lists sub-{names[row]} again. Give each person one row.")
    rows = table.drop(columns=given.name).loc[names.index].set_axis(names)
    # Labels stay text, so 01 and 1 are different people.
    return rows.reindex(labels).set_axis(identifiers).reset_index(names=ID)
