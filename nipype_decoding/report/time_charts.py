"""Figures of results over time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.report.canvas import (
    BLUE,
    COLORS,
    GRAY,
    MAX_PANELS,
    ORANGE,
    add_colorbar,
    axis_label,
    diverging,
    note_omitted,
    panels,
    short,
    styled,
)
from nipype_decoding.report.labels import chance_of, describe_maps
from nipype_decoding.report.region_charts import region_names, strongest

_MOST_MARKED_TIMES = 25


@styled
def plot_curves(
    result: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "accuracy",
    interval: Patterns | None = None,
    ax: Any = None,
    title: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw each region's values over time, with a bar under the significant spans.

    Parameters
    ----------
    result
        Maps x regions, with a ``time`` for each map. Each set gets a line.
    p, label, interval, title, vmin, vmax
        As in `plot_regions`.
    ax
        The axes to draw in, one per region.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = Patterns([[0.5], [0.8], [0.6]], {"time": [0, 2, 4], "chance": 0.5})
    >>> plot_curves(result).axes[0].get_xlabel()
    'time (s)'
    """
    sets = group_rows(result.samples, set_columns(result.samples))
    size = (3.2, 2.0) if len(result.space) <= 2 else (2.2, 1.7)
    figure, axes = panels(len(result.space), *size, ax=ax, title=title, sharey=True)
    names = describe_maps(result.samples, with_time=False)
    for axis, region in zip(axes, strongest(result, len(axes)), strict=True):
        for number, (color, rows) in enumerate(zip(COLORS, sets, strict=False)):
            rows = rows[np.argsort(result.samples["time"].to_numpy()[rows])]
            times = result.samples["time"].to_numpy(float)[rows]
            marker = "o" if len(times) <= _MOST_MARKED_TIMES else ""
            style = {"color": color, "marker": marker, "markersize": 2.5, "linewidth": 1.2}
            axis.plot(times, result.values[rows, region], label=short(names[rows[0]]), **style)
            if interval is not None:
                low, high = interval.values[[rows, len(result) + rows], region]
                axis.fill_between(times, low, high, color=color, alpha=0.2, linewidth=0)
            if p is not None:
                _mark_spans(axis, times, p.values[rows, region] <= ALPHA, number, color)
        axis.axhline(chance_of(result)[0, 0], color=GRAY, linestyle="--", linewidth=0.8)
        axis.set(title=short(region_names(result)[region]), xlabel="time (s)", ymargin=0.12)
        if axis.get_subplotspec() is None or axis.get_subplotspec().is_first_col():
            axis.set_ylabel(axis_label(label))
    if vmin is not None or vmax is not None:
        axes[0].set_ylim(vmin, vmax)
    if len(sets) > 1:
        axes[0].legend(fontsize=7)
    note_omitted(figure, len(COLORS), len(sets), "lines")
    return figure


def _mark_spans(axis: Any, times: np.ndarray, marked: np.ndarray, number: int, color: str) -> None:
    half_step = np.median(np.diff(times)) / 2 if len(times) > 1 else 0.5
    # A span starts at every second change, and ends at the next.
    edges = np.flatnonzero(np.diff([False, *marked, False]))
    starts = times[edges[::2]] - half_step
    ends = times[edges[1::2] - 1] + half_step
    # Each line's bars have their own height, as a share of the axis.
    heights = np.full(len(starts), 0.025 + 0.035 * number)
    for start, end, height in zip(starts, ends, heights, strict=True):
        along_bottom = axis.get_xaxis_transform()
        axis.plot([start, end], [height] * 2, lw=2.5, c=color, transform=along_bottom)


@styled
def plot_time_courses(table: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw information beside the mean BOLD response.

    Parameters
    ----------
    table
        From `time_courses`. Its first statistic is drawn.
    ax, title
        The axes to draw in, one per region, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    keys = list(table.columns[: table.columns.get_loc("bin")])
    measure = table.columns[table.columns.get_loc("time") + 1]
    groups = [rows for _, rows in table.groupby(keys, sort=False)]
    figure, axes = panels(len(groups), 2.2, 1.7, ax=ax, title=title, sharey=True)
    # Where there are more regions than panels, those with the highest peaks are drawn.
    order = np.argsort([-rows[measure].max() for rows in groups], kind="stable")
    for axis, position in zip(axes, sorted(order[: len(axes)]), strict=True):
        rows = groups[position]
        _draw_course(axis, rows, measure, BLUE)
        axis.axhline(rows["chance"].iloc[0], color=GRAY, linestyle="--", linewidth=0.8)
        axis.set(title=short(", ".join(map(str, rows[keys].iloc[0]))), xlabel="time from onset (s)")
        place = axis.get_subplotspec()
        if place is None or place.is_first_col():
            axis.set_ylabel(measure, color=BLUE)
        if "bold" in rows:
            # The BOLD response has its own scale, on the right.
            twin = axis.twinx()
            _draw_course(twin, rows, "bold", ORANGE)
            twin.spines["right"].set_visible(True)
            if place is None or place.is_last_col() or axis is axes[-1]:
                twin.set_ylabel("BOLD response (%)", color=ORANGE)
    return figure


def _draw_course(axis: Any, rows: pd.DataFrame, name: str, color: str) -> None:
    error = rows[f"{name}_sem"].fillna(0)
    axis.plot(rows["time"], rows[name], color=color, linewidth=1.2)
    low = rows[name] - error
    high = rows[name] + error
    axis.fill_between(rows["time"], low, high, color=color, alpha=0.2, linewidth=0)
    axis.tick_params(axis="y", labelcolor=color)


@styled
def plot_generalization(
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
    """Draw each region's matrix of training times and test times.

    Parameters
    ----------
    result
        From decoding with ``LeaveOut(train="bin", test="bin")``, in regions.
    p
        Its p-values. Significant cells get a dot, or where there are many, an outline.
    label, ax, title, cmap, vmin, vmax
        As in `plot_pairs`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    sets = group_rows(result.samples, set_columns(result.samples))
    regions = strongest(result, max(1, MAX_PANELS // len(sets)))
    cells = [(region, rows) for region in regions for rows in sets]
    count = len(sets) * len(result.space)
    side = 2.8 if count == 1 else 2.0
    figure, axes = panels(
        count, side + 0.2, side, ax=ax, title=title, most=min(len(cells), MAX_PANELS)
    )
    chance = float(chance_of(result).mean())
    colors = diverging(result.values, chance, cmap=cmap, vmin=vmin, vmax=vmax)
    described = describe_maps(result.samples, with_time=False)
    for axis, (region, rows) in zip(axes, cells, strict=False):
        table = result.samples.iloc[rows][["train_time", "test_time"]]
        table["value"] = result.values[rows, region]
        table["marked"] = False if p is None else p.values[rows, region] <= ALPHA
        matrix = table.pivot(index="train_time", columns="test_time", values="value")
        image = axis.pcolormesh(matrix.columns, matrix.index, matrix, rasterized=True, **colors)
        _mark_cells(axis, table)
        words = [region_names(result)[region], described[rows[0]]]
        axis.set_title(short(", ".join(filter(None, words))))
        axis.set(xlabel="test time (s)", ylabel="training time (s)", box_aspect=1)
    add_colorbar(image, axes, label)
    return figure


def _mark_cells(axis: Any, table: pd.DataFrame) -> None:
    marked = table[table["marked"]]
    # Dots would blacken a large matrix, which gets an outline instead.
    if len(table) <= _MOST_MARKED_TIMES**2:
        axis.plot(marked["test_time"], marked["train_time"], "k.", markersize=2)
    elif len(marked):
        matrix = table.pivot(index="train_time", columns="test_time", values="marked")
        axis.contour(matrix.columns, matrix.index, matrix, [0.5], colors="k", linewidths=0.6)
