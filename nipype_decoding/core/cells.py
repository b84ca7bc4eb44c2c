"""From a file to cells of text: separators, quotation marks, and titles above the header."""

import csv
import re
import warnings
from collections import Counter
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from nipype_decoding.core.errors import InputError

FilePath = str | PathLike[str]
MAX_TABLE_BYTES = 2 * 10**9
_FIRST_LINES = 200
"""How far to look for the separator and the header, or for the end of a quoted cell."""


def read_text(path: FilePath) -> str:
    """The content of a UTF-8 file, whatever its line ends."""
    try:
        if Path(path).stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"a table may have {MAX_TABLE_BYTES / 1e9:g} GB. Is this one?")
        return Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8, or as .xlsx.") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None


def read_cells(path: FilePath) -> pd.DataFrame:
    """The cells from the header on, indexed by line number. Short rows end in empty cells."""
    if Path(path).suffix.lower() == ".xlsx":
        rows = _read_sheet(path)
    else:
        rows = _split(read_text(path).split("\n"), is_tsv=Path(path).suffix.lower() == ".tsv")
    header = _find_header(rows)
    rows = {number: cells for number, cells in rows.items() if number >= header}
    width = max(map(len, rows.values()), default=0)
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    return pd.DataFrame(padded, list(rows), dtype=object)


def _read_sheet(path: FilePath) -> dict[int, list[str]]:
    try:
        # openpyxl warns of styles and extensions that it skips, and only the values matter here.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            sheet = pd.read_excel(path, engine="openpyxl", header=None, dtype=str, na_filter=False)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
    except (ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"this is no Excel workbook ({error}). Save it again.") from None
    # A cell that shows an error, such as #N/A, comes back as missing. It is not empty.
    return dict(enumerate(sheet.fillna("#N/A").to_numpy().tolist(), start=1))


def _split(lines: list[str], is_tsv: bool) -> dict[int, list[str]]:
    separator, width = _find_separator(lines, is_tsv)
    rows = {}
    position = 0
    while position < len(lines):
        if '"' in lines[position]:
            cells, n_lines = _split_quoted(lines, position, separator, width)
        else:
            cells = lines[position].split(separator)
            n_lines = 1
        # Line numbers count from 1, as in an editor.
        rows[position + 1] = cells
        position += n_lines
    return rows


def _find_separator(lines: list[str], is_tsv: bool) -> tuple[str, int]:
    """The mark that divides the most lines into equally many cells, and that number of cells."""
    # Quoted text is blanked, since it may hold any mark.
    first = [re.sub('"[^"\t]*"', "x", line) for line in lines[:_FIRST_LINES] if line.strip()]
    n_lines = {}
    widths = {}
    for mark in "\t;,":
        counts = Counter(line.count(mark) + 1 for line in first if mark in line)
        widths[mark], n_lines[mark] = counts.most_common(1)[0] if counts else (1, 0)
    # Spreadsheets save with semicolons where the comma is the decimal mark.
    separator = ";" if n_lines[";"] >= n_lines[","] else ","

    # Tabs hardly occur in text, so they need only half as many lines to win.
    has_tabs = 2 * sum("\t" in line for line in first) >= n_lines[separator]
    # A .tsv file of one column may have commas in its cells.
    is_regular = widths[separator] > 2 and n_lines[separator] >= 0.9 * (len(first) - 3)
    is_one_column = is_tsv and first and separator not in first[0] and not is_regular
    if has_tabs or is_one_column:
        separator = "\t"
    return separator, widths[separator]


def _split_quoted(
    lines: list[str], position: int, separator: str, width: int
) -> tuple[list[str], int]:
    """The row that starts at `position`, and how many lines it takes.

    Quotation marks that enclose a cell are removed, as spreadsheets and R mean them to be. All
    others are text: in a table of words, a quotation may open in one row and close in a later one.
    """
    ahead = (line + "\n" for line in lines[position : position + _FIRST_LINES])
    reader = csv.reader(ahead, delimiter=separator, strict=True, skipinitialspace=True)

    # The reading in which quotation marks join nothing.
    as_text = [re.sub('^ *"([^"]*)" *$', r"\1", cell) for cell in lines[position].split(separator)]
    try:
        cells = next(reader)
    except csv.Error:
        return as_text, 1
    if reader.line_num == 1:
        # In a full row of a TSV file, quotation marks that span a tab are text.
        joins_cells = len(cells) < len(as_text) == width
        return (as_text if joins_cells and separator == "\t" else cells), 1
    # The quotation spans lines. If those are complete rows, it is text too.
    last_line = lines[position + reader.line_num - 1]
    are_whole_rows = len(as_text) == width == last_line.count(separator) + 1
    if are_whole_rows or any("\n" in cell and "\t" in cell for cell in cells):
        return as_text, 1
    return cells, reader.line_num


def _find_header(rows: dict[int, list[str]]) -> int:
    """The number of the first line that is no title, which is one far shorter than the rows."""
    filled = {}
    for number in list(rows)[:_FIRST_LINES]:
        columns = [i for i, cell in enumerate(rows[number]) if cell.strip()]
        if columns:
            filled[number] = columns
    if not filled:
        return 0
    numbers = list(filled)
    # The first column that any row uses.
    margin = min(columns[0] for columns in filled.values())
    for i, number in enumerate(numbers[:-1]):
        columns = filled[number]
        later = sorted(len(filled[other]) for other in numbers[i + 1 :])
        is_alone = columns == [margin] and later[-1] > 1
        is_comment = rows[number][columns[0]].lstrip().startswith("#") and len(columns) < later[-1]
        is_short = len(columns) > 1 and 2 * len(columns) <= later[len(later) // 2]
        if not (is_alone or is_comment or is_short):
            return number
    # Only the last line is wider than the others, so it is the one that is wrong.
    return numbers[0]
