"""Figures by which to judge the data and the model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.report.canvas import BLUE, PAGE_WIDTH, panels, short, styled

_QUALITY_LABELS = {
    "motion_mm": "motion (mm)",
    "censored": "censored volumes",
    "largest_vif": "largest VIF",
}
_MOST_TICKS = 25


@styled
def plot_quality(table: pd.DataFrame, by: str) -> Figure:
    """A point per run for motion, censoring and collinearity, along the column `by`."""
    shown = [name for name in _QUALITY_LABELS if table[name].notna().any()]
    figure, axes = panels(len(shown), 2.2 if by == "run" else 6.4, 1.5)
    places, names = pd.factorize(table[by])
    ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
    for axis, name in zip(axes, shown, strict=True):
        axis.plot(places, table[name], ".", color=BLUE, alpha=0.7, clip_on=False)
        axis.set_xticks(ticks, [short(names[tick], 10) for tick in ticks], fontsize=7)
        axis.set(ylabel=_QUALITY_LABELS[name], xlabel=by.strip("()"), xmargin=0.05)
        # A count that is zero throughout would otherwise get an axis of fractions.
        least_top = 5 if name == "censored" else 0.1
        axis.set_ylim(0, max(1.15 * table[name].max(), least_top))
    return figure


@styled
def plot_designs(table: pd.DataFrame) -> Figure:
    """The runs' design matrices, one below the other, each column scaled to its own maximum."""
    runs = table.iloc[:, 0]
    matrix = table.iloc[:, 1:].astype(float)
    scaled = matrix / matrix.abs().groupby(runs).transform("max").replace(0, 1)
    figure = Figure((PAGE_WIDTH, 4.2), layout="constrained")
    axis = figure.add_subplot()
    extent = (-0.5, matrix.shape[1] - 0.5, len(matrix) - 0.5, -0.5)
    # Repeated columns stay sharp while the many rows are averaged into pixels.
    picture = np.repeat(scaled.to_numpy(np.float32), -(-400 // matrix.shape[1]), axis=1)
    axis.imshow(
        picture,
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        aspect="auto",
        extent=extent,
        interpolation_stage="data",
    )
    step = -(-matrix.shape[1] // 55)
    axis.set_xticks(
        range(0, matrix.shape[1], step),
        [short(name, 24) for name in matrix.columns[::step]],
        rotation=90,
        fontsize=6,
    )
    firsts = runs.reset_index(drop=True).drop_duplicates()
    axis.set_yticks(firsts.index, [short(f"run {name}", 24) for name in firsts], va="top")
    axis.hlines(firsts.index[1:] - 0.5, -0.5, matrix.shape[1] - 0.5, color="black", linewidth=0.6)
    return figure
