"""The figures and tables that each kind of result gets."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nipype_decoding.core.group.peaks import ALPHA, find_clusters
from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.group.timing import time_courses
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features, Volume
from nipype_decoding.core.tables import read_table, with_numbers
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report import charts
from nipype_decoding.report.maps import chance_of, describe_maps, plot_maps

_DISPLAY_FWHM_MM = 6.0
_MAX_ROWS = 40


class Block(NamedTuple):
    """A captioned figure or table, or just a sentence. `folded` hides it until it is opened."""

    caption: str
    content: Figure | pd.DataFrame | None = None
    folded: bool = False


def sibling(result: Result, results: list[Result], **changes: str) -> Result | None:
    """The result whose name differs by `changes`."""
    return next((each for each in results if each.entities == result.entities | changes), None)


def _estimate(result: Result, results: list[Result]) -> tuple[Patterns, Patterns | None]:
    """The values, and their p-values if they were tested."""
    tested = sibling(result, results, stat="p") if result.entities["stat"] == "mean" else None
    return result.patterns(), tested.patterns() if tested else None


def _maps(result: Result, results: list[Result]) -> Iterator[Block]:
    maps, p = _estimate(result, results)
    if p is None:
        maps = smooth(maps, _DISPLAY_FWHM_MM)
        caption = f"Accuracy, smoothed at {_DISPLAY_FWHM_MM:g} mm for display and not tested."
    elif (p.values <= ALPHA).any():
        caption = f"Mean accuracy where the corrected p is at most {ALPHA}."
    else:
        caption = f"No voxel is significant (smallest corrected p: {np.nanmin(p.values):.2g}). Mean accuracy, unthresholded."
    significant = p if p is not None and (p.values <= ALPHA).any() else None
    mni = significant is not None and result.entities["space"].startswith("MNI152")
    sets = group_rows(maps.samples, set_columns(maps.samples) if "time" in maps.samples else [])
    for rows in sets:
        own = "".join(
            f"{name} {maps.samples[name].iloc[rows[0]]}: "
            for name in set_columns(maps.samples)
            if len(sets) > 1
        )
        figure = plot_maps(maps.take(rows), significant and significant.take(rows), mni=mni)
        yield Block(f"{own}{caption} Left is left.", figure)
    if significant is not None:
        yield Block("Peaks of the significant clusters.", peak_table(maps, p))
    elif p is None:
        yield Block("The highest peaks. Noise has peaks too.", peak_table(maps).head(5))


def peak_table(maps: Patterns, p: Patterns | None = None) -> pd.DataFrame:
    """Clusters of significant voxels or, without `p`, of the highest percent."""
    assert isinstance(maps.space, Volume)
    strength = maps.values - chance_of(maps)
    marked = strength >= np.nanquantile(strength, 0.99) if p is None else p.values <= ALPHA
    clusters = find_clusters(np.abs(strength), marked, maps.space).head(_MAX_ROWS)
    at_peak = clusters["map"].to_numpy(int), clusters["feature"].to_numpy(int)
    table = (
        clusters[["x", "y", "z"]].add_suffix(" (mm)").assign(voxels=clusters["members"].map(len))
    )
    if len(maps) > 1:
        table["peak at"] = np.array(describe_maps(maps.samples))[at_peak[0]]
    table["value"] = maps.values[at_peak]
    if p is not None:
        table["smallest corrected p"] = [
            np.nanmin(p.values[:, each]) for each in clusters["members"]
        ]
    return table


def _regions(result: Result, results: list[Result]) -> Iterator[Block]:
    values, p = _estimate(result, results)
    assert isinstance(values.space, Features)
    marks = "" if p is None else f" Marks show a corrected p of at most {ALPHA}."
    if "train_time" in values.samples:
        yield Block(
            f"Training at one time and testing at another.{marks}",
            charts.plot_generalization(values, p),
        )
    elif "time" not in values.samples:
        yield Block(
            f"Accuracy per region; the line is chance.{marks}", charts.plot_regions(values, p)
        )
    elif p is None and (effects := sibling(result, results, stat="effect")):
        table = time_courses([values], [effects.patterns()])
        yield Block("Information and activation over time.", charts.plot_time_courses(table))
    if empty := [
        name
        for name, own in zip(values.space.names, values.values.T, strict=True)
        if np.isnan(own).all()
    ]:
        yield Block(f"Regions without data: {', '.join(empty)}.")
    if "train_time" not in values.samples:
        table = values.to_table("value")
        table = table[
            ["region", *set_columns(values.samples), *table.filter(["time"]), "value", "chance"]
        ]
        if p is not None:
            table["corrected p"] = p.values.ravel()
        best = table.sort_values("value", ascending=False, kind="stable").drop_duplicates(
            ["region", *set_columns(values.samples)]
        )
        caption = "Each region's best bin." if "time" in table else "The values."
        yield Block(caption, best.head(_MAX_ROWS).sort_index(key=lambda i: i % len(values.space)))


def _time_courses(result: Result, results: list[Result]) -> Iterator[Block]:
    names = ["bin", "time", "chance", "accuracy", "accuracy_sem", "bold", "bold_sem"]
    if len(table := with_numbers(result.frame(), names)):
        where = "in each region"
        if "smoothing_fwhm_mm" in result.metadata["Settings"]:
            where = (
                "in each significant cluster, at the voxel where the other participants peak. The "
                "clusters come from the same data, so these curves describe and do not test"
            )
        yield Block(
            f"Information and activation (mean and standard error) {where}.",
            charts.plot_time_courses(table),
        )


def _latencies(result: Result, results: list[Result]) -> Iterator[Block]:
    table = read_table(result.table).dropna(subset="peak")
    for name in ("onset", "peak") if len(table) else ():
        parts = [table.pop(name + end).astype(float) for end in ("", "_low", "_high")]
        table[f"{name} (s)"] = [
            f"{a:.1f} [{b:.1f}, {c:.1f}]" for a, b, c in zip(*parts, strict=True)
        ]
    if len(table):
        caption = "Onset (half the peak's height) and peak of significant effects, with 95% bootstrap intervals."
        yield Block(caption, table)


def trial_counts(results: list[Result]) -> Iterator[Block]:
    """Trials per class: by run for one participant, and by participant for several."""
    tables = [each.frame().assign(participant=each.entities["sub"]) for each in results]
    table = pd.concat(tables, ignore_index=True)
    conditions = list(table.columns[1 : table.columns.get_loc("n_trials")])
    index = "run" if len(results) == 1 else "participant"
    used = (
        table
        if len(results) == 1
        else table.assign(n_trials=table["n_trials"] * table["excluded"].isna())
    )
    used = used.assign(**{"(class)": table[conditions].astype(str).agg(", ".join, axis="columns")})
    counts = used.pivot_table("n_trials", index, "(class)", "sum", fill_value=0, sort=False)
    yield Block(
        f"Trials per {index} and {', '.join(conditions)}.",
        counts.reset_index(allow_duplicates=True),
        folded=True,
    )
    if len(results) == 1:
        metadata = results[0].metadata
        dropped = metadata["VoxelsInMasks"] - metadata["VoxelsUsed"]
        voxels = f"{metadata['VoxelsUsed']:,} voxels were used, and {dropped:,} constant or missing ones dropped."
        yield Block(" ".join([*metadata["Notes"], voxels]))


def _designs(result: Result, results: list[Result]) -> Iterator[Block]:
    caption = f"Design matrices of participant {result.entities['sub']}."
    yield Block(caption, charts.plot_designs(read_table(result.table)), folded=True)


_Drawer = Callable[[Result, list[Result]], Iterator[Block]]
DRAWERS: dict[tuple[str, str | None], _Drawer] = {
    ("statmap", "accuracy"): _maps,
    ("statmap", "mean"): _maps,
    ("regions", "accuracy"): _regions,
    ("regions", "mean"): _regions,
    ("timecourses", None): _time_courses,
    ("latencies", None): _latencies,
    ("design", None): _designs,
}
"""By suffix and statistic, in the order of the page."""
