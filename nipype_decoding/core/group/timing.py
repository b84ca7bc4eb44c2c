"""When information appears and peaks."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import warn
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features

_N_BOOTSTRAPS = 2000


def latencies(
    results: Sequence[Patterns], p: Patterns | None = None, seed: int = 0
) -> pd.DataFrame:
    """Onset and peak of each region's mean time course, with 95% bootstrap intervals.

    The peak is the time of the highest bin, or the mean time of tied ones. The onset is when the
    rise to that peak passes half its height above chance.

    Parameters
    ----------
    results
        Each participant's distinctness in regions and bins. Where they hold several statistics,
        that one is used. Accuracy has a ceiling, so its onset comes earlier for a stronger effect.
    p
        The group's p-values. A region without a significant bin then gets NaN.
    seed
        Of the resamples of participants.

    Returns
    -------
    pandas.DataFrame
    """
    results = list(map(_without_ceiling, results))
    names = [name + end for name in ("onset", "peak") for end in ("", "_low", "_high")]
    if not results:
        return pd.DataFrame(columns=["region", *names])
    cohort = line_up(results)
    rng = np.random.default_rng(seed)
    assert isinstance(cohort.space, Features)
    effects = cohort.effects
    sets = set_columns(cohort.maps)
    if set(cohort.maps.get("statistic", ())) == {"accuracy"} and effects.mean(axis=0).max() > 0.25:
        warn("Accuracy nears its ceiling, which makes onsets early. Measure distinctness too.")
    table = []
    for rows in group_rows(cohort.maps, sets):
        rows = rows[np.argsort(cohort.maps["time"].to_numpy()[rows])]
        times = cohort.maps["time"].to_numpy()[rows]
        for i, region in enumerate(cohort.space.names):
            row = {"region": region, **cohort.maps.loc[rows[0], sets]}
            curves = effects[:, rows, i]
            curves = curves[np.isfinite(curves).all(axis=1)]
            if len(curves) and (p is None or (p.values[rows, i] <= ALPHA).any()):
                draws = rng.multinomial(len(curves), [1 / len(curves)] * len(curves), _N_BOOTSTRAPS)
                # The first row is the plain mean, and the others are resampled.
                means = np.vstack([np.ones(len(curves)), draws]) @ curves / len(curves)
                for name, values in zip(("onset", "peak"), _landmarks(means, times), strict=True):
                    low, high = np.percentile(values[1:], [2.5, 97.5])
                    row |= {name: values[0], f"{name}_low": low, f"{name}_high": high}
            table.append(row)
    return pd.DataFrame(table, columns=["region", *sets, *names]).round(3)


def _without_ceiling(result: Patterns) -> Patterns:
    has_distinctness = "distinctness" in set(result.samples.get("statistic", ()))
    return result.select(statistic="distinctness") if has_distinctness else result


def _landmarks(curves: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    highest = curves >= curves.max(axis=1, keepdims=True) - 1e-9
    rows = np.arange(len(curves))
    peaks = highest.argmax(axis=1)
    half = curves[rows, peaks] / 2
    bins = np.arange(len(times))

    # The last bin before the peak that is below half its height. The onset lies between that bin
    # and the next.
    last_below = np.where((curves < half[:, None]) & (bins < peaks[:, None]), bins, -1).max(axis=1)
    before = np.maximum(last_below, 0)
    after = last_below + 1
    rise = curves[rows, after] - curves[rows, before]
    share = np.clip((half - curves[rows, before]) / np.where(rise > 0, rise, np.inf), 0, 1)
    onsets = times[before] + share * (times[after] - times[before])
    return onsets, highest @ times / highest.sum(axis=1)


def time_courses(information: Sequence[Patterns], effects: Sequence[Patterns] = ()) -> pd.DataFrame:
    """Information beside the BOLD response, per region and bin.

    Parameters
    ----------
    information
        Each participant's accuracy, or another statistic, in regions and bins.
    effects
        Their mean responses in the same regions.

    Returns
    -------
    pandas.DataFrame
        The mean and its standard error (``_sem``) of each statistic, and of the ``bold`` response.
        ``chance`` is that of the first statistic.
    """
    if not information:
        return pd.DataFrame(columns=["region", "bin", "time", "accuracy", "bold", "chance"])
    samples = information[0].samples
    measures = {"accuracy": list(information)}
    if "statistic" in samples:
        measures = {
            name: [result.select(statistic=name) for result in information]
            for name in samples["statistic"].unique()
        }
    measures |= {"bold": list(effects)} if effects else {}
    keys = ["region", *set_columns(samples), "bin", "time"]
    parts = []
    for name, results in measures.items():
        sets = [key for key in keys[1:] if key in results[0].samples]
        long = pd.concat([result.average(sets).to_table("value") for result in results])
        summary = long.groupby(["region", *sets], sort=False)["value"].agg(["mean", "sem"])
        parts.append(summary.set_axis([name, f"{name}_sem"], axis="columns").reset_index())
    table = reduce(lambda left, right: left.merge(right, how="left"), parts)
    return table.assign(chance=samples["chance"].iloc[0])
