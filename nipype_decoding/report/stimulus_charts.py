"""Figures of RDMs, predicted numbers and reconstructed stimuli."""

from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from nipype_decoding.report.canvas import (
    BLUE,
    GRAY,
    add_colorbar,
    note_omitted,
    panels,
    panels_of,
    short,
    styled,
)

_MOST_SHOWN = 12
_MOST_REGIONS = 6


def _keys(table: pd.DataFrame, *value_names: str) -> list[str]:
    return [
        name
        for name in table
        if name
        not in (*value_names, "statistic", "chance", "sample", "stimulus", "true", "(participant)")
    ]


@styled
def plot_rdms(table: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw one dissimilarity matrix per region and set.

    Parameters
    ----------
    table
        From `dissimilarities`, as a table. Repeated pairs are averaged.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    cells = panels_of(table, _keys(table, "first", "second", "dissimilarity"), "dissimilarity")
    names = pd.Index(pd.unique(table[["first", "second"]].to_numpy().ravel()))
    figure, axes = panels(len(cells), 2.9, 2.6, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        means = rows.groupby(["first", "second"])["dissimilarity"].mean()
        first, second = (names.get_indexer(means.index.get_level_values(i)) for i in (0, 1))
        matrix = np.full((len(names), len(names)), np.nan)
        matrix[first, second] = matrix[second, first] = means
        image = axis.imshow(matrix, interpolation="nearest")
        add_colorbar(image, [axis], "dissimilarity")
        # Every name if they fit, and otherwise evenly spaced ones.
        ticks = range(0, len(names), -(-len(names) // _MOST_SHOWN))
        axis.set_xticks(ticks, [short(names[i], 12) for i in ticks], rotation=90, fontsize=7)
        axis.set_yticks(ticks, [short(names[i], 12) for i in ticks], fontsize=7)
        axis.set_title(heading)
    return figure


@styled
def plot_predictions(
    table: pd.DataFrame, name: str = "prediction", *, ax: Any = None, title: str | None = None
) -> Figure:
    """Draw held-out numbers against the true ones.

    Parameters
    ----------
    table
        A result as a table, with the column ``true``.
    name
        Its statistic: ``prediction`` or ``angle``.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    cells = panels_of(table, _keys(table, name), name)
    figure, axes = panels(len(cells), 1.7, 1.8, sharex=True, sharey=True, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        axis.plot(
            *[[rows["true"].min(), rows["true"].max()]] * 2, color=GRAY, linestyle="--", linewidth=1
        )
        axis.plot(
            rows["true"],
            rows[name],
            ".",
            color=BLUE,
            markersize=3,
            rasterized=len(rows) > 1000,
            alpha=min(0.7, 20 / len(rows) ** 0.5),
        )
        axis.set(title=heading, xlabel="true")
    axes[0].set_ylabel("decoded")
    return figure


@styled
def plot_reconstructions(table: pd.DataFrame) -> Figure:
    """The first few stimuli above each region's estimates, from a table of ``reconstruction``.

    Parameters
    ----------
    table
        A square number of features, 16 or more, is drawn as an image filled row by row.

    Returns
    -------
    matplotlib.figure.Figure
    """
    n_stimuli = table["sample"].nunique()
    table = table[table["sample"].isin(table["sample"].unique()[:_MOST_SHOWN])]
    cells = panels_of(table, _keys(table, "feature", "reconstruction"), "reconstruction")
    rows = [
        ("shown", cells[0][1], "true"),
        *((title, part, "reconstruction") for title, part in cells[:_MOST_REGIONS]),
    ]
    n_shown = table["sample"].nunique()
    n_features = table["feature"].nunique()

    # A square number of features is taken for the pixels of an image.
    side = isqrt(n_features) if n_features >= 16 and isqrt(n_features) ** 2 == n_features else 0
    figure = Figure((1.3 + 0.48 * n_shown, 0.3 + 0.52 * len(rows)), layout="constrained")
    for (axis,), (title, part, name) in zip(
        figure.subplots(len(rows), squeeze=False), rows, strict=True
    ):
        values = part[name].to_numpy(float).reshape(-1, n_features)
        if side:
            # A column of NaN parts one image from the next.
            tiles = np.pad(
                values.reshape(-1, side, side), ((0, 0), (0, 0), (0, 1)), constant_values=np.nan
            )
            colors = colormaps["gray"].with_extremes(bad=BLUE)
            axis.imshow(
                np.hstack(list(tiles))[:, :-1],
                colors,
                vmin=part["true"].min(),
                vmax=part["true"].max(),
            )
        else:
            axis.plot(np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan).ravel(), color=BLUE)
        axis.set(xticks=[], yticks=[], frame_on=False)
        axis.set_ylabel(short(title, 22), rotation=0, ha="right", va="center")
    note_omitted(figure, n_shown, n_stimuli, "stimuli")
    note_omitted(figure, _MOST_REGIONS, len(cells), "regions")
    return figure
