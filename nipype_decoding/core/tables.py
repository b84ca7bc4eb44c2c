"""Tables of text: the one place where they are read and written."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing

FilePath = str | PathLike[str]
MISSING = "n/a"
_FORMULA = r"(?='*[=+\-@](?![\d.]*(?:[eE][+-]?\d+)?$))"


def read_table(path: FilePath) -> pd.DataFrame:
    """Read a TSV or CSV file as text, indexed by line number.

    Only ``n/a`` and empty cells are missing, so that labels such as ``None`` or ``01`` survive.
    """
    separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
    with concerning(path):
        cells = _read_cells(path, separator)
        header, table = cells.iloc[0], cells.iloc[1:]
        if len(header) == 1 and any(mark in header.iloc[0] for mark in ",;\t"):
            kind = "commas" if separator == "," else "tabs"
            raise InputError(f"the header has no {kind}. Save it with {kind} between columns.")
        if len(repeated := header[header.duplicated() & header.notna()]):
            raise InputError(f"column {listing(repeated)} appears twice. Rename one.")
    return table.set_axis(list(header), axis="columns").loc[:, header.notna().to_numpy()]


def _read_cells(path: FilePath, separator: str) -> pd.DataFrame:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            lines = file.readlines()
        cells = pd.read_csv(
            path,
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skiprows=(blank := next((i for i, line in enumerate(lines) if line.strip()), 0)),
        )
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(
            f"{str(error).strip()}. A table needs one header line and the same columns in each row."
        ) from None
    text = pd.Series(cells.to_numpy().ravel(), dtype=str).str.strip()
    text = text.str.replace(f"^'{_FORMULA}", "", regex=True)
    text = text.mask(text.str.lower().isin(["", MISSING]))
    values = text.to_numpy(dtype=object).reshape(cells.shape)
    cells = pd.DataFrame(values, index=cells.index + blank + 1).dropna(how="all")
    if cells.empty:
        raise InputError("the table is empty.")
    return cells


def write_table(table: pd.DataFrame, path: FilePath) -> None:
    """Write a TSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = _as_text(table[name].astype("string"))
    table.columns = _as_text(table.columns.astype(str))
    table.to_csv(path, sep="\t", index=False, na_rep=MISSING, lineterminator="\n")


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.str.replace(f"^{_FORMULA}", "'", regex=True)


def has_column(table: pd.DataFrame, name: str) -> bool:
    """Whether `column` would find `name`."""
    return any(str(each).casefold() == name.casefold() for each in table.columns)


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column called `name`, in any letter case where no name is exactly that."""
    if name in table.columns:
        return table[name]
    matches = [each for each in table.columns if str(each).casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"there is no column '{name}'. The columns are {listing(table, 30)}.")
    return table[matches[0]].rename(name)


def numbers(table: pd.DataFrame, name: str, allow_infinite: bool = False) -> pd.Series:
    """A column as floats, with NaN where it is missing."""
    text = column(table, name)
    values = pd.to_numeric(text, errors="coerce").astype(float)
    bad = text[(values.isna() if allow_infinite else ~np.isfinite(values)) & text.notna()]
    bad = bad[~bad.astype(str).str.lower().isin(["nan", "na"])]
    if len(bad):
        raise InputError(
            f"row {bad.index[0]}, column '{name}': '{bad.iloc[0]}' is not a number. "
            f"Write it with a decimal point and no unit, or as {MISSING}."
        )
    return values


def with_numbers(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Turn those of the named columns into numbers that hold nothing else."""
    table = table.copy()
    for name in set(names) & set(table.columns):
        values = pd.to_numeric(table[name], errors="coerce")
        if values.count() == table[name].count():
            table[name] = values
    return table
