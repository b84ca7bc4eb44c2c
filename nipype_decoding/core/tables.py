"""Tables of text: the one place where they are read and written."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TextIO

import numpy as np
import pandas as pd

from nipype_decoding.core.cells import FilePath as FilePath
from nipype_decoding.core.cells import read_cells
from nipype_decoding.core.errors import InputError, concerning, listing

MISSING = "n/a"
_SHAPE = "A table needs a header, and the same columns in each row."
_FORMULA = r"(?='*[=+\-@](?![\d.]*(?:[eE][+-]?\d+)?$))"


def read_table(path: FilePath) -> pd.DataFrame:
    """Read a TSV, CSV or xlsx file as text.

    Only ``n/a`` and empty cells are missing, so that labels such as ``None`` or ``01`` survive.
    Titles above the header and empty rows are skipped.

    Parameters
    ----------
    path
        UTF-8 text separated by tabs, commas or semicolons; or a workbook, for its first sheet.

    Returns
    -------
    pandas.DataFrame
        The rows, indexed by their line numbers so that a message can name them.
    """
    with concerning(path):
        cells = read_cells(path)
        text = _tidied(cells.to_numpy())
        is_filled = pd.notna(text)
        rows = np.flatnonzero(is_filled.any(axis=1))
        if not len(rows):
            raise InputError(f"the table is empty. {_SHAPE}")
        # The first row with any text is the header.
        is_named = is_filled[rows[0]]
        header = pd.Index(text[rows[0], is_named].tolist())
        rows = rows[1:]
        repeated = header[header.duplicated()]
        if len(repeated):
            raise InputError(f"column {listing(repeated)} appears twice. Rename one.")
        # pandas and R write their row numbers in a first column without a name.
        strays = rows[(is_filled & ~is_named)[rows, 1:].any(axis=1)]
        if len(strays):
            raise InputError(
                f"line {cells.index[strays[0]]} has a value in a column without a name. {_SHAPE}"
            )
    return pd.DataFrame(text[np.ix_(rows, is_named)], cells.index[rows], header, dtype="str")


def _tidied(cells: np.ndarray) -> np.ndarray:
    """Strip each cell and mark the missing ones. Each distinct text is handled once, for speed."""
    codes, distinct = pd.factorize(cells.ravel())
    return np.array(list(map(_tidy, distinct)), object)[codes].reshape(cells.shape)


def _tidy(cell: str) -> str | None:
    text = unicodedata.normalize("NFC", cell.strip())
    if text.startswith("'"):  # The apostrophe that `write_table` puts before a formula.
        text = re.sub(f"^'{_FORMULA}", "", text)
    return None if text.lower() in ("", MISSING) else text


def as_table(source: Any) -> pd.DataFrame:
    """A table from whatever a user would pass as one.

    Parameters
    ----------
    source
        A DataFrame, the path of a file, a named Series, a dictionary of columns, or a list with a
        dictionary for each row.

    Returns
    -------
    pandas.DataFrame
        A DataFrame is returned as it is, and a file as `read_table` reads it.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | PathLike):
        return read_table(source)
    if isinstance(source, pd.Series) and source.name is not None:
        return source.to_frame()
    is_rows = isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source)
    if not is_rows and not isinstance(source, Mapping):
        raise InputError(
            "A table needs names for its columns. Give a DataFrame, a file, or a dictionary such "
            "as {'run': [1, 1, 2, 2], 'label': ['a', 'b', 'a', 'b']}."
        )
    try:
        return pd.DataFrame(list(source) if is_rows else dict(source))
    except ValueError:
        raise InputError("The columns of a table must be lists of one length.") from None


def write_table(table: pd.DataFrame, path: FilePath | TextIO) -> None:
    """Write a TSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        # Each distinct text is checked once.
        codes, distinct = pd.factorize(table[name].astype("string"), use_na_sentinel=False)
        table[name] = _as_text(distinct).array[codes]
    table.columns = _as_text(table.columns.astype(str))
    table.to_csv(path, sep="\t", index=False, na_rep=MISSING, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.str.replace(f"^{_FORMULA}", "'", regex=True)


def plain(name: object) -> str:
    """A column's name without letter case, spaces or underscores."""
    return str(name).casefold().replace(" ", "").replace("_", "")


def has_column(table: pd.DataFrame, name: str) -> bool:
    """Whether `column` would find `name`."""
    return any(plain(other) == plain(name) for other in table.columns)


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`, or else the only one that is `plain`ly the same."""
    if isinstance(name, pd.Series | np.ndarray | list):
        raise InputError(
            f"give the name of a column, and not its values. The columns are {listing(table, 30)}."
        )
    if name in table.columns:
        return table[name]
    matches = [other for other in table.columns if plain(other) == plain(name)]
    if len(matches) > 1:
        raise InputError(f"the columns {listing(matches)} could each be '{name}'. Rename one.")
    if not matches:
        raise InputError(f"there is no column '{name}'. The columns are {listing(table, 30)}.")
    return table[matches[0]].rename(name)


def numbers(table: pd.DataFrame, name: str, allow_infinite: bool = False) -> pd.Series:
    """A column as floats, with NaN where it is missing."""
    text = column(table, name)
    values = pd.to_numeric(text, errors="coerce").astype(float)
    # The usual case: every cell is a plain number or missing.
    if np.isfinite(values.to_numpy()).sum() == text.count():
        return values
    if not pd.api.types.is_numeric_dtype(text):
        text = text.replace("\N{MINUS SIGN}", "-", regex=True)  # As pasted from a paper.
        values = pd.to_numeric(_with_decimal_points(text), errors="coerce").astype(float)
    # A cell is bad if it has text but gave no number. R writes its missing values as NA.
    bad = text[(values.isna() if allow_infinite else ~np.isfinite(values)) & text.notna()]
    bad = bad[~bad.astype(str).str.lower().isin(["nan", "na"])]
    if len(bad):
        raise InputError(
            f"row {bad.index[0]}, column '{name}': '{bad.iloc[0]}' is not a number. "
            f"Write it with a decimal point and no unit, or as {MISSING}."
        )
    return values


def _with_decimal_points(text: pd.Series) -> pd.Series:
    """Replace decimal commas, unless they could all be marks of thousands, as in 1,234."""
    cells = text.dropna().astype(str)
    commas = cells[cells.str.contains(",")]
    if (
        cells.str.contains(".", regex=False).any()
        or commas.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+").all()
    ):
        return text
    return cells.str.replace(",", ".").reindex(text.index)


def with_numbers(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Turn those of the named columns into numbers that hold nothing else."""
    table = table.copy()
    for name in set(names) & set(table.columns):
        values = pd.to_numeric(table[name], errors="coerce")
        # No cell was lost in the conversion.
        if values.count() == table[name].count():
            table[name] = values
    return table


def by_label(table: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """The rows of a Series or DataFrame for `names`, compared as text."""
    table = table.set_axis(table.index.astype(str))
    twice = table.index[table.index.duplicated()]
    if len(twice):
        raise InputError(f"{listing(twice.unique())} has more than one row. Keep one.")
    lacking = names.difference(table.index)
    if len(lacking):
        raise InputError(
            f"{listing(lacking)} is missing; there is {listing(table.index)}. Spell the "
            "labels as the events do."
        )
    return table.loc[names]


def same_labels(first: pd.Series, second: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Two tables' labels as comparable text. Where all are numbers, 1, 01 and 1.0 agree."""
    both = pd.concat([first, second], ignore_index=True).astype(object)
    values = pd.to_numeric(both, errors="coerce")
    if values.count() == both.count():
        both = values.map("{:.15g}".format, na_action="ignore")
    text = both.map(lambda label: str(label).strip(), na_action="ignore").to_numpy(object)
    return text[: len(first)], text[len(first) :]
