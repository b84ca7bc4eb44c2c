"""Figures that relate decoding to behavior."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.report.canvas import (
    BLUE,
    GRAY,
    ORANGE,
    note_omitted,
    panels,
    panels_of,
    short,
    styled,
)


@styled
def plot_cells(
    cells: pd.DataFrame, measure: str = "accuracy", *, ax: Any = None, title: str | None = None
) -> Figure:
    """Draw each participant's line across the two conditions, per region.

    Parameters
    ----------
    cells
        From `dissociation`.
    measure
        The column to draw.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    by = cells.columns[1]
    regions = panels_of(cells, ["region"], measure)
    figure, axes = panels(len(regions), 1.6, 2.0, sharey=True, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, regions, strict=False):
        values = rows.pivot(index=by, columns="participant", values=measure)
        axis.plot([0, 1], values, color=GRAY, alpha=0.4, linewidth=0.8)
        axis.errorbar(
            [0, 1], values.mean(axis=1), values.sem(axis=1), color=BLUE, marker="o", linewidth=2
        )
        axis.axhline(
            float(rows["chance"].iloc[0]) * (measure == "accuracy"),
            color=GRAY,
            linestyle="--",
            linewidth=1,
        )
        axis.set_xticks([0, 1], map(short, values.index))
        axis.set(title=heading, xlabel=short(by), xlim=(-0.3, 1.3))
    axes[0].set_ylabel("BOLD response (%)" if measure == "activation" else measure)
    return figure


@styled
def plot_distances(table: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw reaction times against distances from the boundary, per region.

    Parameters
    ----------
    table
        The ``distance`` statistic of `distance_to_bound`, as a table.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    not_keys = (
        "distance",
        "response_time",
        "class",
        "sample",
        "run",
        "trial",
        "exemplar",
        "statistic",
        "bin",
        "(participant)",
    )
    cells = panels_of(
        table.dropna(subset="response_time"),
        [name for name in table if name not in not_keys],
        "distance",
    )
    figure, axes = panels(len(cells), 2.2, 2.3, sharey=True, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        for color, (name, points) in zip((BLUE, ORANGE), rows.groupby("class"), strict=False):
            x = points["distance"]
            y = points["response_time"]
            # Spearman's correlation.
            rho = x.rank().corr(y.rank()) if x.nunique() > 1 else 0
            axis.plot(
                x,
                y,
                ".",
                color=color,
                alpha=0.7,
                markersize=4,
                rasterized=len(points) > 1000,
                label=f"{short(name, 16)}: rho = {rho:.2f}",
            )
        axis.axvline(0, color=GRAY, linestyle="--", linewidth=1)
        axis.set_xlabel("distance from the boundary")
        # The legend stands between the title and the points, and so hides none.
        axis.set_title(heading, pad=27)
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        axis.legend(fontsize=7, handletextpad=0, labelspacing=0.2, **above)
    axes[0].set_ylabel("reaction time (s, or z-score)")
    return figure


@styled
def plot_shares(table: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw each region's share of significant voxels.

    Parameters
    ----------
    table
        From `region_shares`.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    strongest = table.groupby("region", sort=False)["share"].max().nlargest(30).index
    cells = panels_of(
        table[table["region"].isin(strongest)],
        list(table.columns[1 : table.columns.get_loc("voxels")]),
        "share",
    )
    figure, axes = panels(
        len(cells), 3.2, 0.5 + 0.2 * len(strongest), sharey=True, ax=ax, title=title
    )
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        axis.barh(range(len(rows)), rows["share"], color=BLUE, alpha=0.6)
        axis.hlines(range(len(rows)), rows["share_5"], rows["share_95"], color="black", linewidth=1)
        axis.plot(rows["share_50"], range(len(rows)), "k|", clip_on=False)
        axis.set_yticks(range(len(rows)), map(short, rows["region"]))
        axis.set(
            title=heading, xlabel="share of voxels", xlim=(0, 1.02), ylim=(len(rows) - 0.4, -0.6)
        )
    note_omitted(figure, len(strongest), table["region"].nunique(), "regions, the strongest")
    return figure


@styled
def plot_hit_rates(table: pd.DataFrame, keys: list[str]) -> Figure:
    """A bar per participant and level, averaged over the last of `keys`: the categories."""
    figure, (axis,) = panels(1, 4.5, 1.8)
    levels = table[keys[:-1]].astype(str).agg(", ".join, axis="columns") if keys[1:] else ""
    rates = table.assign(level=levels).pivot_table("hit_rate", "(participant)", "level")
    width = 0.8 / rates.shape[1]
    for number, (level, values) in enumerate(rates.items()):
        axis.bar(
            np.arange(len(rates)) + number * width - 0.4, values, width, align="edge", label=level
        )
    ticks = range(0, len(rates), -(-len(rates) // 20))
    axis.set_xticks(ticks, [short(rates.index[tick], 8) for tick in ticks])
    axis.set(xlabel="participant", ylabel="hit rate", ylim=(0, 1))
    if keys[1:]:
        figure.legend(loc="outside right upper", title=short(keys[0]))
    return figure
