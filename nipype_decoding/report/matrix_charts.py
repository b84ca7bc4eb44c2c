"""Figures with a row and a column for each class: pairs, and confusions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.report.canvas import (
    MAX_PANELS,
    add_colorbar,
    diverging,
    panels,
    panels_of,
    short,
    styled,
)
from nipype_decoding.report.labels import chance_of, describe_maps
from nipype_decoding.report.region_charts import region_names, strongest

_MOST_LABELED_CELLS = 10


@styled
def plot_pairs(
    result: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "accuracy",
    ax: Any = None,
    title: str | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw each region's pairs of classes as a matrix.

    Parameters
    ----------
    result
        From decoding with ``LeaveOut(pairwise=True)``, in regions.
    p
        Its p-values. Significant pairs get a star.
    label
        What the values are.
    ax, title, cmap, vmin, vmax
        The axes to draw in, one per matrix; a heading; and the colors with their limits.

    Returns
    -------
    matplotlib.figure.Figure
    """
    # The classes are recovered from the pairs' names.
    sides = result.samples["pair"].str.partition(" vs ")[[0, 2]].to_numpy()
    codes, classes = pd.factorize(sides.ravel())
    first, second = codes.reshape(-1, 2).T
    others = result.samples.drop(columns="pair")
    sets = group_rows(others, [*set_columns(others), *others.filter(["time"])])
    regions = strongest(result, max(1, MAX_PANELS // len(sets)))
    side = min(4.5, 1.2 + 0.27 * len(classes))
    figure, axes = panels(len(sets) * len(result.space), side, side, ax=ax, title=title)
    chance = float(chance_of(result).mean())
    colors = diverging(result.values, chance, cmap=cmap, vmin=vmin, vmax=vmax)
    cells = [(region, rows) for region in regions for rows in sets]
    for axis, (region, rows) in zip(axes, cells, strict=False):
        matrix = np.full((len(classes), len(classes)), np.nan)
        matrix[second[rows], first[rows]] = result.values[rows, region]
        # The first row and the last column of a lower triangle are empty.
        image = axis.imshow(matrix[1:, :-1], **colors)
        marked = rows[:0] if p is None else rows[p.values[rows, region] <= ALPHA]
        # Where the cells are large enough for their numbers, the stars stand above those.
        has_numbers = len(classes) <= _MOST_LABELED_CELLS
        heights = second[marked] - 1 - 0.3 * has_numbers
        axis.plot(first[marked], heights, "*", color="white", mec="k", mew=0.3, ms=5)
        if has_numbers:
            _write_cells(axis, image)
        names = [short(name, 14) for name in classes]
        axis.set_xticks(range(len(names) - 1), names[:-1], rotation=_rotation(names))
        axis.set_yticks(range(len(names) - 1), names[1:])
        words = [region_names(result)[region], describe_maps(others)[rows[0]]]
        axis.set_title(short(", ".join(filter(None, words)), 36))
    for spare in axes[len(cells) :]:
        spare.set_visible(False)
    add_colorbar(image, axes, label)
    return figure


def _write_cells(axis: Any, image: Any) -> None:
    """Put each cell's number on it, in a color that stands out."""
    for (row, column), value in np.ma.ndenumerate(image.get_array()):
        is_dark = np.mean(image.to_rgba(value)[:3]) < 0.5
        color = "white" if is_dark else "black"
        axis.text(column, row, f"{value:.2f}", ha="center", va="center", c=color, size=7)


def _rotation(names: list[str]) -> int:
    """Labels below a matrix stand upright where they would otherwise run into one another."""
    return 90 if len(names) > 3 and max(map(len, names)) > 3 else 0


@styled
def plot_confusions(
    table: pd.DataFrame,
    answer: str = "predicted",
    *,
    ax: Any = None,
    title: str | None = None,
    cmap: Any = "Blues",
) -> Figure:
    """Draw one confusion matrix per region and set.

    Parameters
    ----------
    table
        With the columns ``class``, ``predicted`` and ``confusion``.
    answer
        What the columns of each matrix are called.
    ax, title, cmap
        The axes to draw in, one per matrix; a heading; and the colors.

    Returns
    -------
    matplotlib.figure.Figure
    """
    ignored = ("class", "predicted", "confusion", "statistic", "chance", "bin", "smallest_p")
    keys = [name for name in table if name not in ignored and not name.startswith("n_")]
    cells = panels_of(table, keys, "confusion")
    side = min(4.5, 1.2 + 0.27 * table["class"].nunique())
    figure, axes = panels(len(cells), side, side, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        matrix = rows.pivot(index="class", columns="predicted", values="confusion").astype(float)
        image = axis.imshow(matrix, cmap=cmap, vmin=0, vmax=1)
        if len(matrix) <= _MOST_LABELED_CELLS:
            _write_cells(axis, image)
        names = [short(name, 12) for name in matrix.index]
        axis.set_xticks(range(len(names)), names, rotation=_rotation(names))
        axis.set_yticks(range(len(names)), names)
        axis.set(title=heading, xlabel=answer, ylabel="true")
    if len(matrix) > _MOST_LABELED_CELLS:
        add_colorbar(image, axes, "share")
    return figure
