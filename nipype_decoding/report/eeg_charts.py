"""Figures of M/EEG. Those of tables take one participant's, or several stacked."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.analyses.eeg.behavior import weibull
from nipype_decoding.core.analyses.eeg.recording import import_mne
from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features
from nipype_decoding.report.canvas import (
    BLUE,
    GRAY,
    ORANGE,
    add_colorbar,
    diverging,
    panels,
    panels_of,
    short,
    styled,
)
from nipype_decoding.report.labels import chance_of, describe_maps

_HEAD_RADIUS_M = 0.095
_MAPS_PER_ROW = 6


@styled
def plot_discrimination(
    scores: pd.DataFrame,
    components: pd.DataFrame | None = None,
    *,
    ax: Any = None,
    title: str | None = None,
) -> Figure:
    """Draw the AUC over time, with its threshold.

    Parameters
    ----------
    scores
        One or several participants' `Discriminant.scores`.
    components
        Their times are marked.
    ax, title
        The axes to draw in, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, (axis,) = panels(1, 4.2, 2.1, ax=ax, title=title)
    curve = scores.groupby("time")["auc"].agg(["mean", "sem"])
    axis.plot(curve["mean"], color=BLUE)
    axis.fill_between(
        curve.index,
        curve["mean"] - curve["sem"],
        curve["mean"] + curve["sem"],
        color=BLUE,
        alpha=0.2,
        linewidth=0,
    )
    axis.axhline(0.5, color=GRAY, linestyle="--", linewidth=1)
    if "threshold" in scores:
        axis.axhline(
            scores["threshold"].mean(), color=ORANGE, linewidth=1, label="corrected p = 0.05"
        )
        axis.legend(loc="upper left")
    for name, time in (
        () if components is None else components.groupby("component")["time"].mean().items()
    ):
        axis.axvline(time, color=GRAY, linewidth=0.8)
        axis.text(time, 1.02, short(name), ha="center", transform=axis.get_xaxis_transform())
    axis.set(xlabel="time (s)", ylabel="held-out AUC")
    return figure


@styled
def plot_scalp_maps(forward: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw each component's pattern on the scalp, nose up.

    Parameters
    ----------
    forward
        From `Discriminant.forward_table`. Sensors without positions are drawn as bars.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    cells = panels_of(forward, ["component"], "pattern")
    figure, axes = panels(len(cells), 2.1, 1.8, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        means = rows.groupby("channel", sort=False)[["x", "y", "pattern"]].mean()
        axis.set_title(f"{heading}, {1000 * rows['time'].mean():.0f} ms")
        colors = diverging(means["pattern"], 0)
        image = _draw_scalp(axis, means[["x", "y"]].to_numpy(), means["pattern"].to_numpy(), colors)
        if image:
            add_colorbar(image, [axis], "")
    return figure


@styled
def plot_sensors(
    result: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "pattern",
    ax: Any = None,
    title: str | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw scalp maps at evenly spaced times, one of which is the peak's.

    Parameters
    ----------
    result
        Maps x sensors, such as the activation patterns of `weight_maps`.
    p
        Their p-values. Significant sensors get a white dot.
    label, ax, title, cmap, vmin, vmax
        As in `plot_pairs`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    assert isinstance(result.space, Features) and result.space.positions is not None
    spread = np.nan_to_num(result.values - chance_of(result)) ** 2
    shown = []
    for rows in group_rows(result.samples, set_columns(result.samples)):
        # Evenly spaced times, shifted so that one of them is the peak.
        step = -(-len(rows) // _MAPS_PER_ROW)
        peak = spread[rows].sum(axis=1).argmax()
        shown += list(rows[peak % step :: step])
    figure, axes = panels(len(shown), 1.1, 1.25, ax=ax, title=title, most=4 * _MAPS_PER_ROW)
    chance = float(chance_of(result).mean())
    colors = diverging(result.values[shown], chance, cmap=cmap, vmin=vmin, vmax=vmax)
    names = describe_maps(result.samples)
    for axis, row in zip(axes, shown, strict=False):
        marked = None if p is None else p.values[row] <= ALPHA
        image = _draw_scalp(axis, result.space.positions, result.values[row], colors, marked)
        axis.set_title(names[row].replace(", ", "\n"), fontsize=7)
    if image:
        add_colorbar(image, axes, label)
    return figure


def _draw_scalp(
    axis: Any,
    positions: np.ndarray,
    values: np.ndarray,
    colors: dict[str, Any],
    marked: np.ndarray | None = None,
) -> Any:
    """MNE's map. Sensors that share a place, as gradiometers do, are averaged."""
    # MNE wants positions in meters.
    table = pd.DataFrame(positions * _HEAD_RADIUS_M, columns=["x", "y"])
    table = table.assign(value=values, marked=False if marked is None else marked).dropna()
    places = table.groupby(["x", "y"], as_index=False).agg({"value": "mean", "marked": "any"})
    # Too few known places to interpolate between.
    if len(places) < 4:
        axis.bar(range(len(values)), values, color=BLUE)
        axis.set_xlabel("channel")
        return None
    image, _ = import_mne().viz.plot_topomap(
        places["value"].to_numpy(),
        places[["x", "y"]].to_numpy(),
        axes=axis,
        show=False,
        sphere=_HEAD_RADIUS_M,
        contours=0,
        cmap=colors["cmap"],
        vlim=(colors["vmin"], colors["vmax"]),
        mask=places["marked"].to_numpy(),
        mask_params={"markersize": 2.5, "markeredgewidth": 0.3},
    )
    return image


@styled
def plot_single_trials(
    amplitudes: pd.DataFrame,
    response_locked: bool = False,
    *,
    ax: Any = None,
    title: str | None = None,
) -> Figure:
    """Draw each class's trials over time, sorted by reaction time.

    Parameters
    ----------
    amplitudes
        From `Discriminant.amplitude_table`.
    response_locked
        Time counts from the response, so the line marks the stimulus.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    classes = amplitudes.groupby("class")
    values = amplitudes.iloc[:, 2:].astype(float)
    times = values.columns.astype(float)

    # A few extreme trials must not wash out the colors.
    reach = np.quantile(np.abs(values), 0.98)
    figure, axes = panels(len(classes), 3.0, 2.4, ax=ax, title=title)
    for axis, (name, rows) in zip(axes, classes, strict=False):
        marks = rows["response_time"].astype(float).sort_values()
        trials = np.arange(len(rows)) + 1
        image = axis.pcolormesh(
            times,
            trials,
            values.loc[marks.index],
            cmap="RdBu_r",
            vmin=-reach,
            vmax=reach,
            rasterized=True,
        )
        # Counted from the response, the stimulus lies one reaction time earlier.
        axis.plot(-marks if response_locked else marks, trials, "k", linewidth=1, scalex=False)
        axis.set(title=short(name), xlabel="time (s)", xlim=(times.min(), times.max()))
    axes[0].set_ylabel("trials, by reaction time")
    add_colorbar(image, axes, "held-out amplitude")
    return figure


@styled
def plot_psychometrics(curves: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw psychometric and neurometric points, with their Weibull fits.

    Parameters
    ----------
    curves
        From `psychometrics`. Several participants are averaged.
    ax, title
        The axes to draw in, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, (axis,) = panels(1, 4, 2.8, ax=ax, title=title)
    strengths = np.linspace(0, 1.1 * curves["strength"].max(), 100)
    for name, rows in curves.groupby("source", sort=False):
        # One fit per participant. The line is the mean of their curves, not the curve of their
        # mean.
        fits = rows[["threshold", "slope"]].drop_duplicates().to_numpy()
        fitted = np.mean([weibull(strengths, *fit) for fit in fits], axis=0)
        label = f"{short(name)}: threshold {np.median(fits[:, 0]):.2g}"
        (line,) = axis.plot(
            strengths, fitted, label=label, **({"color": "black"} if name == "behavior" else {})
        )
        axis.plot(
            rows.groupby("strength")["performance"].mean(),
            "o",
            color=line.get_color(),
            markersize=4,
        )
    axis.set(xlabel="stimulus strength", ylabel="share correct, or AUC")
    axis.legend(loc="lower right")
    return figure


@styled
def plot_drifts(drifts: pd.DataFrame, *, ax: Any = None, title: str | None = None) -> Figure:
    """Draw the drift rates of each component's stronger and weaker trials.

    Parameters
    ----------
    drifts
        From `drift_rates`.
    ax, title
        The axes to draw in, one per panel, and a heading.

    Returns
    -------
    matplotlib.figure.Figure
    """
    cells = panels_of(drifts, ["component"], "drift")
    figure, axes = panels(len(cells), 2.9, 2.4, sharey=True, ax=ax, title=title)
    for axis, (heading, rows) in zip(axes, cells, strict=False):
        for color, (half, trials) in zip((ORANGE, BLUE), rows.groupby("half"), strict=False):
            rates = trials.groupby("strength")["drift"].agg(["mean", "sem"])
            axis.errorbar(
                rates.index,
                rates["mean"],
                rates["sem"].fillna(0),
                color=color,
                marker="o",
                markersize=4,
                label=f"{half} amplitude",
            )
        axis.set(title=heading, xlabel="stimulus strength")
        # Without a column of strengths there is one level, and the axis would mean nothing.
        axis.xaxis.set_visible(rows["strength"].nunique() > 1)
    axes[0].set_ylabel("drift rate")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
