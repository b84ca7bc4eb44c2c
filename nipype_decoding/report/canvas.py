"""The look that all figures share. Nothing here touches pyplot or its global state."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which stays distinct in every common kind of color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, ORANGE = COLORS[:2]
GRAY = "#8a8f98"
PAGE_WIDTH = 7.1
"""In inches: two columns of a journal. No figure is wider, so none has to be shrunk."""
MAX_PANELS = 12
_STYLE: Any = {
    "text.parse_math": False,  # A label such as $5 is text.
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays editable.
    "svg.hashsalt": "nipype_decoding",  # The same results then give the same file.
}
_ON_AN_AXIS = {
    "rho": "rho, distance with RT",
    "r": "held-out correlation",
    "fit": "fit of the model RDM",
    "beta": "signal change (%) per SD",
    "identification": "identification accuracy",
}
Panel = tuple[str, pd.DataFrame]
"""A title, and the rows to draw under it."""


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draw with the package's style."""

    @wraps(draw)
    def drawing(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return draw(*arguments, **keywords)

    return drawing


def panels(
    count: int,
    width: float = 2.2,
    height: float = 1.9,
    *,
    ax: Any = None,
    title: str | None = None,
    most: int = MAX_PANELS,
    **sharing: Any,
) -> tuple[Figure, list[Any]]:
    """A figure with up to `most` axes, or the caller's own. A footnote counts what is left out."""
    if ax is not None:
        axes = list(np.ravel(ax))[:count]
        figure = axes[0].get_figure(root=True)
    else:
        n_shown = max(1, min(count, most))
        # As many columns as fit the page, and then as few as need no further row.
        n_columns = min(n_shown, max(1, int((PAGE_WIDTH - 0.2) / width)))
        n_rows = -(-n_shown // n_columns)
        n_columns = -(-n_shown // n_rows)
        size = min(n_columns * width + 0.7, PAGE_WIDTH), n_rows * height + 0.3
        figure = Figure(size, layout="constrained")
        axes = list(np.ravel(figure.subplots(n_rows, n_columns, squeeze=False, **sharing)))
        for spare in axes[n_shown:]:
            spare.remove()
        axes = axes[:n_shown]
        for axis in axes[-n_columns:]:  # Those above a removed one are now the lowest.
            axis.tick_params(labelbottom=True)
    if title:
        figure.suptitle(title)
    note_omitted(figure, len(axes), count, "panels")
    return figure, axes


def note_omitted(figure: Figure, n_shown: int, n_total: int, what: str) -> None:
    """Say below a figure that it holds only a part."""
    if n_shown < n_total:
        text = f"{figure.get_supxlabel()} Shown: {n_shown} of {n_total:,} {what}."
        figure.supxlabel(text.strip(), fontsize=7, color="#555e68")


def panels_of(table: pd.DataFrame, keys: Sequence[str], value: str) -> list[Panel]:
    """The table split by those `keys` that it has."""
    table = table.dropna(subset=value)
    keys = [name for name in keys if name in table]
    if not keys:
        return [("", table)]
    groups = table.groupby(keys, sort=False)
    return [(short(", ".join(map(str, key)), 36), rows) for key, rows in groups]


def montage_axis(
    columns: Sequence[str], rows: Sequence[str], aspect: float, ax: Any = None
) -> tuple[Figure, Any]:
    """An axis that labels a grid of pictures, each `aspect` times as high as wide."""
    cell = min((PAGE_WIDTH - 1.1) / len(columns), 2.5)
    size = cell * len(columns) + 1.1, cell * aspect * len(rows) + 0.45
    axis: Any = ax or Figure(size, layout="constrained").add_subplot()
    axis.set_frame_on(False)
    axis.set_xticks(np.arange(len(columns)) + 0.5, columns, fontsize=7)
    axis.set_yticks(np.arange(len(rows)) + 0.5, rows, rotation=90, va="center", fontsize=7)
    axis.tick_params(length=0, labeltop=True, labelbottom=False)
    return axis.get_figure(root=True), axis


def axis_label(label: str) -> str:
    """A figure leaves its caption behind, so a statistic's short name is spelled out."""
    return _ON_AN_AXIS.get(label, label)


def add_colorbar(image: Any, axes: list[Any], label: str) -> None:
    """A short color bar. One for accuracy shows only the values that an accuracy can take."""
    figure = axes[0].figure
    shrink = min(0.9, 1.8 / figure.get_figheight())
    # The gap is a share of the axes' width, so narrow axes need a larger one.
    width = figure.get_figwidth() * len(axes) / len(figure.axes)
    gap = 0.09 / max(width, 1.5)
    bar = figure.colorbar(
        image, ax=axes, label=axis_label(label), shrink=shrink, aspect=14, pad=gap
    )
    bar.solids.set_rasterized(True)
    if label == "accuracy":
        bar.ax.set_ylim(*np.clip(image.get_clim(), 0, 1))


def diverging(values: Any, center: float, **given: Any) -> dict[str, Any]:
    """Colors that are white at `center`. `given` may hold ``cmap``, ``vmin`` and ``vmax``."""
    reach = np.nanmax(np.abs(np.asarray(values, float) - center), initial=1e-6)
    colors = {"cmap": "RdBu_r", "vmin": center - reach, "vmax": center + reach}
    return colors | {name: value for name, value in given.items() if value is not None}


def short(label: object, most: int = 32) -> str:
    """A label that fits on an axis. Its end stays, where an atlas's names often differ."""
    text = str(label)
    if len(text) <= most:
        return text
    n_first = most // 2
    return f"{text[:n_first]}…{text[n_first + 1 - most :]}"


def as_svg(figure: Figure) -> str:
    """The figure with editable text. What is drawn as pixels has 200 of them per inch."""
    buffer = io.StringIO()
    with mpl.rc_context(_STYLE):
        undated = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(buffer, format="svg", dpi=200, metadata=undated)
    return buffer.getvalue()
