"""A samples table on disk: a TSV file, and beside it a JSON file with its types and roles."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import read_json
from nipype_decoding.core.roles import Roles, free_name
from nipype_decoding.core.statistics import MEASURED, SUPPORTING
from nipype_decoding.core.tables import FilePath, read_table, with_numbers

NUMERIC_COLUMNS = (
    "chance",
    "n_trials",
    "n_participants",
    "smallest_p",
    "n_permutations",
    "permutation",
    "true",
)
TIME_COLUMNS = tuple(
    f"{side}{name}" for side in ("", "train_", "test_") for name in ("bin", "time")
)
MEAN_COLUMNS = ("se", "ci_low", "ci_high", "bf10")
"""Statistics that a saved table of regions has as columns beside the mean."""
RESULT_COLUMNS = (
    *NUMERIC_COLUMNS,
    *TIME_COLUMNS,
    *("statistic", "region", "value", "class", "predicted", "pair", "contrast", "sample"),
    *("model", "seed", "first", "second", "participant_id"),
    *MEAN_COLUMNS,
    *MEASURED,
    *SUPPORTING,
)
"""The names that tables of results use for their own columns."""
SIDECAR_KEY = "SamplesTable"
_TYPES = {
    "integer": "integer",
    "floating": "number",
    "mixed-integer-float": "number",
    "boolean": "boolean",
}
_READERS: dict[str, Any] = {"integer": int, "number": float, "boolean": lambda x: x == "True"}


def result_name(name: str, roles: Roles | None = None) -> str:
    """What a column of the samples is called in a table of results.

    The time axis is ``bin`` and ``time``. Another column that has the name of one of the results'
    own gets an underscore after it.
    """
    if roles and name in (roles.bin, roles.time):
        return "bin" if name == roles.bin else "time"
    return free_name(name, RESULT_COLUMNS)


def result_labels(labels: Any, roles: Roles) -> dict[str, Any]:
    """The entries of a dictionary or the columns of a table, each under its `result_name`."""
    return {result_name(name, roles): value for name, value in labels.items()}


def describe_samples(samples: pd.DataFrame, roles: Roles) -> dict[str, Any]:
    """What a TSV file loses of a table, as entries for its sidecar."""
    columns = {str(name): _describe_column(samples[name]) for name in samples}
    declared = {role: name for role, name in asdict(roles).items() if name}
    return {SIDECAR_KEY: {"Columns": columns, "Roles": declared}}


def _describe_column(values: pd.Series) -> dict[str, Any]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values.cat.categories.to_series()
        order = {"Levels": levels.astype(str).tolist(), "Ordered": bool(values.cat.ordered)}
        # A categorical column has the type of its levels, and their order besides.
        return _describe_column(levels) | order
    return {"Type": _TYPES.get(pd.api.types.infer_dtype(values, skipna=True), "text")}


def saved_description(path: FilePath) -> dict[str, Any] | None:
    """What `describe_samples` said of this table; None if this package did not write it."""
    sidecar = Path(path).with_suffix(".json")
    return read_json(sidecar).get(SIDECAR_KEY) if sidecar.is_file() else None


def read_samples(path: FilePath) -> tuple[pd.DataFrame, Roles]:
    """Read a samples table and its roles. Without a sidecar from this package, labels stay text."""
    table = read_table(path).reset_index(drop=True)
    described = saved_description(path)
    if described is None:
        # Only the columns that the package itself defines are known to be numbers.
        table = with_numbers(table, NUMERIC_COLUMNS + TIME_COLUMNS)
        return table, Roles.usual(table)
    try:
        for name, description in described["Columns"].items():
            if name in table:
                table[name] = _restore_column(table[name], description)
        return table, Roles(**described["Roles"]).within(table)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} does not agree with the column types in its .json sidecar ({error}). If you "
            "edited the table, delete that sidecar."
        ) from None


def _restore_column(text: pd.Series, description: dict[str, Any]) -> pd.Series:
    read = _READERS.get(description["Type"], str)
    # Each distinct text is converted once.
    codes, distinct = pd.factorize(text)
    # The code of a missing cell is -1, which picks the last entry.
    levels = pd.Series([*map(read, distinct), float("nan")], dtype=object)
    values = pd.Series(levels.to_numpy()[codes], text.index, dtype=object)
    if "Levels" in description:
        order = [read(level) for level in description["Levels"]]
        if not values.dropna().isin(order).all():
            raise ValueError(f"'{text.name}' has a new level")
        return values.astype(pd.CategoricalDtype(order, description["Ordered"]))
    # Whole numbers stay whole where some are missing.
    keep_objects = description["Type"] == "integer" and values.isna().any()
    return values if keep_objects else values.infer_objects()
