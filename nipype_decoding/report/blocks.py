"""The parts of a report's section."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.tables import with_numbers
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report.viewer import Viewer

PARTICIPANT = "(participant)"
"""The column that `stacked` adds. No column of a user's has brackets around it by chance."""


class Block(NamedTuple):
    """A captioned figure, table or viewer, or just a sentence."""

    caption: str
    content: Figure | pd.DataFrame | Viewer | None = None
    folded: bool = False
    """Hidden until it is opened."""
    table: pd.DataFrame | None = None
    """The numbers behind a figure, which are saved beside it."""


def stacked(results: Sequence[Result], *numeric: str) -> pd.DataFrame:
    """Participants' tables below one another, with the named columns as numbers."""
    tables = [result.frame().assign(**{PARTICIPANT: result.entities["sub"]}) for result in results]
    return with_numbers(pd.concat(tables, ignore_index=True), numeric)


def averaged(results: Sequence[Result], with_errors: bool = False) -> str:
    """The words for a figure of several participants."""
    if len(results) == 1:
        return ""
    return ", averaged over participants" + (", with standard errors" if with_errors else "")


def columns_before(table: pd.DataFrame, name: str) -> list[str]:
    """Those that say what a row is of."""
    return list(table.columns[: table.columns.get_loc(name)])
