"""Figures of regions' values: points with intervals, matrices, and null distributions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features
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
    panels_of,
    short,
    styled,
)
from nipype_decoding.report.labels import chance_of, describe_maps

_MOST_REGIONS = 30
_MOST_LABELED_CELLS = 10


def strongest(result: Patterns, most: int) -> list[int]:
    """The positions of the regions that depart most from chance, in their own order."""
    peaks = np.nan_to_num(np.abs(result.values - chance_of(result)), nan=-1).max(axis=0)
    return sorted(np.argsort(-peaks, kind="stable")[:most])


def region_names(result: Patterns) -> np.ndarray:
    """Refuses maps."""
    if not isinstance(result.space, Features):
        raise InputError("These patterns are maps. Use plot_maps.")
    return np.array(result.space.names, object)


@styled
def plot_regions(
    result: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "accuracy",
    ceiling: Patterns | None = None,
    interval: Patterns | None = None,
    participants: pd.DataFrame | None = None,
    ax: Any = None,
    title: str | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw each region's value beside its chance level.

    Parameters
    ----------
    result
        Maps x regions. Up to six maps get a color each; more are drawn as a matrix.
    p
        Their p-values. Significant ones get a star.
    label
        What the values are.
    ceiling
        From `noise_ceiling`. It is drawn in gray.
    interval
        The lower limit of every map, then the upper one.
    participants
        Their values, as ``to_table("value")`` gives them, one table below the other.
    ax, title, vmin, vmax
        The axes to draw in, a heading, and the limits of the values.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = Patterns([[0.8, 0.5]], {"chance": [0.5]})
    >>> plot_regions(result, title="rule").axes[0].get_xlabel()
    'accuracy'
    """
    chosen = strongest(result, _MOST_REGIONS)
    names = region_names(result)[chosen]
    if len(result) > len(COLORS) or "seed" in result.samples:
        return _plot_grid(result, p, chosen, label, ax, title, vmin=vmin, vmax=vmax)
    height = 0.45 + len(names) * (0.12 + 0.12 * len(result)) + 0.12 * (len(result) - 1)
    figure, (axis,) = panels(1, 3.6, height, ax=ax, title=title)

    # The maps of one region share three quarters of its row.
    spacing = 0.75 / len(result)
    for row, name in enumerate(describe_maps(result.samples)):
        places = np.arange(len(names)) + (row - (len(result) - 1) / 2) * spacing
        style = {"color": COLORS[row], "clip_on": False}
        if participants is not None:
            values_of_people = _rows_like(participants, result.samples.iloc[[row]])
            _draw_participants(
                axis, values_of_people, dict(zip(names, places, strict=True)), spacing, style
            )
        if interval is not None:
            low, high = interval.values[[row, len(result) + row]][:, chosen]
            axis.hlines(places, low, high, linewidth=1.5, color=COLORS[row])
        values = result.values[row, chosen]
        axis.plot(values, places, "o", markersize=5, mec="white", label=short(name, 40), **style)
        for place in () if p is None else places[p.values[row, chosen] <= ALPHA]:
            # Stars stand to the right of the axes, where no point can hide them.
            at_margin = axis.get_yaxis_transform()
            axis.text(
                1.01,
                place + 0.12,
                "*",
                size=11,
                weight="bold",
                va="center",
                transform=at_margin,
                **style,
            )
    if ceiling is not None:
        for low, high in ceiling.values[:, chosen].reshape(-1, 2, len(names)):
            axis.barh(range(len(names)), high - low, 0.9, low, color=GRAY, alpha=0.3, zorder=0)
    for chance in np.unique(chance_of(result)):
        axis.axvline(chance, color=GRAY, linestyle="--", linewidth=0.8, zorder=0)
    axis.set_yticks(range(len(names)), list(map(short, names)))
    axis.use_sticky_edges = False
    axis.set(xlabel=axis_label(label), ylim=(len(names) - 0.5, -0.5))
    axis.set_xlim(vmin, vmax)
    if len(result) > 1:
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
        is_brief = max(map(len, describe_maps(result.samples))) <= 18
        axis.legend(ncols=2 if is_brief else 1, handletextpad=0.1, columnspacing=0.8, **above)
    note_omitted(figure, len(names), len(result.space), "regions, the strongest")
    return figure


def _rows_like(table: pd.DataFrame, sample: pd.DataFrame) -> pd.DataFrame:
    for name in set_columns(sample):
        if name in table:
            table = table[table[name].astype(str) == str(sample[name].iloc[0])]
    return table


def _draw_participants(
    axis: Any, table: pd.DataFrame, places: dict[str, float], spacing: float, style: dict[str, Any]
) -> None:
    heights = table["region"].astype(str).map(places).dropna()
    # Seeded jitter, so that points do not hide one another and the figure is the same each time.
    heights += np.random.default_rng(0).uniform(-0.3, 0.3, len(heights)) * spacing
    values = table.loc[heights.index, "value"]
    # So many points as vectors would make the file large.
    is_many = len(values) > 1500
    axis.plot(values, heights, ".", ms=3.5, mew=0, alpha=0.4, rasterized=is_many, **style)


def _plot_grid(
    result: Patterns,
    p: Patterns | None,
    chosen: list[int],
    label: str,
    ax: Any,
    title: str | None,
    **limits: Any,
) -> Figure:
    """Regions x maps."""
    rows = np.arange(min(len(result), _MOST_REGIONS))
    size = 2 + 0.17 * len(rows), 1.3 + 0.17 * len(chosen)
    figure, (axis,) = panels(1, *size, ax=ax, title=title)
    values = result.values[rows][:, chosen].T
    image = axis.imshow(values, **diverging(values, float(chance_of(result).mean()), **limits))
    if p is not None:
        marked_rows, marked_columns = np.nonzero(p.values[rows][:, chosen].T <= ALPHA)
        axis.plot(marked_columns, marked_rows, "k*", markersize=3)
    maps = [short(name, 24) for name in describe_maps(result.samples)[: len(rows)]]
    axis.set_xticks(rows, maps, rotation=90, fontsize=7)
    axis.set_yticks(range(len(chosen)), list(map(short, region_names(result)[chosen])), fontsize=7)
    add_colorbar(image, [axis], label)
    note_omitted(figure, len(chosen), len(result.space), "regions, the strongest")
    note_omitted(figure, len(rows), len(result), "columns")
    return figure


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
    side = min(4.5, 1.5 + 0.2 * len(classes))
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
        axis.plot(first[marked], second[marked] - 1, "*", color="white", mec="k", mew=0.3, ms=5)
        names = [short(name, 14) for name in classes]
        axis.set_xticks(range(len(names) - 1), names[:-1], rotation=90)
        axis.set_yticks(range(len(names) - 1), names[1:])
        words = [region_names(result)[region], describe_maps(others)[rows[0]]]
        axis.set_title(short(", ".join(filter(None, words)), 36))
    for spare in axes[len(cells) :]:
        spare.set_visible(False)
    add_colorbar(image, axes, label)
    return figure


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
        for (row, column), share in np.ndenumerate(matrix):
            if len(matrix) <= _MOST_LABELED_CELLS:
                # Text must stand out from a dark cell.
                color = "white" if share > 0.6 else "black"
                axis.text(column, row, f"{share:.2f}", ha="center", va="center", c=color, size=7)
        names = [short(name, 12) for name in matrix.index]
        axis.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0)
        axis.set_yticks(range(len(names)), names)
        axis.set(title=heading, xlabel=answer, ylabel="true")
    if len(matrix) > _MOST_LABELED_CELLS:
        add_colorbar(image, axes, "share")
    return figure


@styled
def plot_null(
    null: Patterns, *, label: str = "accuracy", ax: Any = None, title: str | None = None
) -> Figure:
    """Draw what permuted labels score, beside the true score.

    Parameters
    ----------
    null
        The ``null`` maps of `permutation_test`. Each permutation counts with its highest value: in
        each region over its maps, or in a searchlight over all locations.
    label
        What the values are.
    ax, title
        The axes to draw in, one per region, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    # Permutation 0 is the true labeling.
    highest = pd.DataFrame(null.values).groupby(null.samples["permutation"].to_numpy()).max()
    if isinstance(null.space, Features):
        order = np.argsort(-highest.iloc[0].fillna(-np.inf).to_numpy(), kind="stable")
        highest = highest.set_axis(null.space.names, axis="columns").iloc[:, order]
    else:
        highest = highest.max(axis="columns").to_frame("highest in the map")
    highest = highest.dropna(axis="columns")
    figure, axes = panels(highest.shape[1], 1.7, 1.4, ax=ax, title=title, most=4)
    for axis, (name, scores) in zip(axes, highest.items(), strict=False):
        axis.hist(scores.iloc[1:], bins=15, color=BLUE, alpha=0.6, histtype="stepfilled")
        axis.axvline(scores.iloc[0], color=ORANGE)
        axis.set(title=short(name, 26), xlabel=axis_label(label))
    axes[0].set_ylabel("permutations")
    return figure
