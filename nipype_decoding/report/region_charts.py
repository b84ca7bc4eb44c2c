"""Figures of regions' values: points with intervals, and null distributions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns, set_columns
from nipype_decoding.core.spaces import Features
from nipype_decoding.report.canvas import (
    BLUE,
    COLORS,
    GRAY,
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

_MOST_REGIONS = 30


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
    labels = [short(name, 44) for name in names]
    figure, (axis,) = panels(1, 2.8 + 0.07 * max(map(len, labels)), height, ax=ax, title=title)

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
    if len(result) > 1:
        # Lines between the regions show which points belong together.
        borders = np.arange(len(names) - 1) + 0.5
        across = axis.get_yaxis_transform()
        axis.hlines(borders, 0, 1, color=GRAY, alpha=0.3, linewidth=0.5, transform=across)
    axis.set_yticks(range(len(names)), labels)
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
    # The more people there are, the fainter each, so that the mean still stands out.
    alpha = min(0.4, 2 / np.sqrt(len(values) / len(places) + 1))
    axis.plot(values, heights, ".", ms=3.5, mew=0, alpha=alpha, rasterized=is_many, **style)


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
