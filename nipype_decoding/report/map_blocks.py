"""The figures and tables of maps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.peaks import values_at
from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features, Grid, Volume
from nipype_decoding.io.derivatives import Result, having
from nipype_decoding.report import maps as drawing
from nipype_decoding.report.blocks import Block
from nipype_decoding.report.estimates import Estimate, is_in_mni, measure_of
from nipype_decoding.report.labels import capitalized, chance_of, describe_maps
from nipype_decoding.report.matrix_charts import plot_confusions, plot_pairs
from nipype_decoding.report.tables import peak_table, region_table
from nipype_decoding.report.viewer import MOST_MAPS, view_maps

_DISPLAY_FWHM_MM = 6.0
_MOST_FIGURES = 8
_LABEL_CAPTIONS = {
    "parcels": "The regions.",
    "mask": "The localizer's regions.",
    "overlap": "Where the significant voxels overlap.",
    "preference": "The class that each voxel responds to most: in all, odd and even runs.",
}


class Scenery(NamedTuple):
    """What a report's maps are drawn on, and named by."""

    anatomy_file: str | None
    parcels: Sequence[Result]

    def background(self, result: Result) -> dict[str, Any]:
        """The arguments of `plot_maps`."""
        in_template = is_in_mni(result)
        return {"mni": in_template, "bg_img": None if in_template else self.anatomy_file}

    def regions(self, estimate: Estimate) -> Patterns | None:
        """An atlas on the same grid, if one was analyzed."""
        for result in having(self.parcels, space=estimate.result.entities.get("space")):
            parcels = result.patterns()
            assert isinstance(parcels.space, Grid) and isinstance(estimate.values.space, Grid)
            if parcels.space.matches(estimate.values.space):
                return parcels
        return None


def describe_maps_of(estimate: Estimate, scenery: Scenery) -> Iterator[Block]:
    """Slices, peaks, and other views of what is significant."""
    maps = estimate.values
    p = estimate.p
    if estimate.measure == "confusion":
        yield _confusions_at_peak(estimate)
        return
    if _has_many_pairs(maps):
        yield _pairs_at_peak(estimate)
    if p is None and not estimate.is_group:
        # One participant's accuracy takes only a few values, and noise often reaches the highest.
        estimate = estimate.leader
        maps = estimate.values
    significant = p if estimate.is_significant else None
    words = estimate.words

    # One participant's untested map is too speckled to read.
    if not (significant or estimate.is_group or estimate.measure in ("pattern", "weight")):
        maps = smooth(maps, _DISPLAY_FWHM_MM)
        words += f", smoothed at {_DISPLAY_FWHM_MM:g} mm for display"
    options: dict[str, Any] = {"label": estimate.label, "regions": scenery.regions(estimate)}

    # Every significant cluster is listed, or else the three highest peaks.
    peaks = peak_table(maps, significant, most=None if significant else 3, **options)

    if _has_many_pairs(maps):
        yield from _over_pairs(estimate, maps, words, scenery, peaks)
    else:
        yield from _slices(estimate, maps, significant, _caption(estimate, words), scenery, peaks)
    if significant:
        yield Block("Peaks of the significant clusters.", peaks, folded=len(peaks) > 10)
        yield from _other_views(estimate, significant)
    elif p is None and estimate.measure != "weight":
        yield Block("The strongest peaks. Noise has peaks too.", peaks, folded=True)
    if isinstance(maps.space, Volume):
        background = scenery.background(estimate.result)
        which = "map" if len(maps) == 1 else "maps"
        if len(maps) > MOST_MAPS:
            which = f"{MOST_MAPS} strongest of {len(maps):,} maps"
        viewer = view_maps(maps, significant, label=estimate.label, **background)
        yield Block(f"Explore the {which}.", viewer, folded=True)
    yield from _prevalence(estimate.leader, scenery)


def _has_many_pairs(maps: Patterns) -> bool:
    return "pair" in maps.samples and maps.samples["pair"].nunique() > 3


def _over_pairs(
    estimate: Estimate, maps: Patterns, words: str, scenery: Scenery, peaks: Any
) -> Iterator[Block]:
    """One map of the mean over pairs stands for them all. The viewer has each pair's own."""
    others = maps.samples.drop(columns="pair")
    groups = group_rows(others, [*set_columns(others), *others.filter(["time"])])
    labels = others.iloc[[rows[0] for rows in groups]]
    means = Patterns([maps.values[rows].mean(axis=0) for rows in groups], labels, maps.space)
    caption = _caption(estimate, f"{words}, averaged over {len(groups[0])} pairs")
    least_p = None
    if estimate.p is not None and estimate.is_significant:
        least_p = means.replace(
            values=np.array([estimate.p.values[rows].min(axis=0) for rows in groups])
        )
        caption += " One such pair suffices."
    yield from _slices(estimate, means, least_p, caption, scenery, peaks)


def _slices(
    estimate: Estimate,
    maps: Patterns,
    p: Patterns | None,
    caption: str,
    scenery: Scenery,
    peaks: Any,
) -> Iterator[Block]:
    options: dict[str, Any] = dict(scenery.background(estimate.result), label=estimate.label)
    if isinstance(maps.space, Volume):
        if p and estimate.is_group and estimate.measure == "rho":
            options["under"] = _decodable(estimate.results)
        caption += " Green: where the category is decodable." if options.get("under") else ""
        caption += " Left is left."
        if estimate.is_group and not (options["mni"] or "space" in estimate.result.entities):
            caption += " If these maps are in MNI space, --space MNI152 draws them on its anatomy."
    # A map that shows nothing significant is folded away, unless it is the main one.
    is_minor = estimate.is_group and p is None and estimate.measure != "accuracy"
    # Over time, each set needs a figure of its own.
    sets = group_rows(maps.samples, set_columns(maps.samples) if "time" in maps.samples else [])
    names = describe_maps(maps.samples, with_time=False)
    for rows in sets[:_MOST_FIGURES]:
        figure = drawing.plot_maps(maps.take(rows), p and p.take(rows), **options)
        heading = f"{capitalized(names[rows[0]])}: " if len(sets) > 1 else ""
        yield Block(heading + caption, figure, folded=is_minor, table=peaks)
    if len(sets) > _MOST_FIGURES:
        yield Block(f"{len(sets) - _MOST_FIGURES} more sets are in {estimate.result.path.name}.")


def _caption(estimate: Estimate, words: str) -> str:
    words = capitalized(words)
    if estimate.p is None:
        return f"{words}; not tested."
    floor = estimate.describe_floor()
    if estimate.is_significant:
        return f"{words}, where {estimate.describe_p()} is at most {ALPHA}.{floor}"
    place = "voxel" if isinstance(estimate.values.space, Volume) else "vertex"
    smallest = np.nanmin(estimate.p.values)
    return (
        f"No {place} is significant (smallest corrected p: {smallest:.2g}). {words}, "
        f"unthresholded.{floor}"
    )


def _other_views(estimate: Estimate, p: Patterns) -> Iterator[Block]:
    if not (estimate.is_group and estimate.is_in_mni and isinstance(p.space, Volume)):
        return
    summary = drawing.summarize_significant(estimate.values, p)
    yield Block(
        "All significant voxels in a glass brain, each at its strongest.",
        drawing.plot_glass(summary, estimate.label),
    )
    cortex = drawing.project_to_cortex(summary)
    # The values are thresholded already, so p-values of 0 let all of them through.
    everywhere = cortex.replace(values=np.zeros_like(cortex.values))
    yield Block(
        "The same on the cortex, to within a few mm.",
        drawing.plot_maps(cortex, everywhere, label=estimate.label),
        folded=True,
    )


def _decodable(results: Sequence[Result]) -> Patterns | None:
    for result in having(results, stat="p", suffix="statmap"):
        if measure_of(result) == "accuracy":
            return result.patterns()
    return None


def _prevalence(estimate: Estimate, scenery: Scenery) -> Iterator[Block]:
    found = estimate.beside("prevalence")
    space = estimate.values.space
    if found is None or not np.isfinite(found.values).any():
        return
    assert isinstance(space, Grid)
    bound = Patterns(values_at(found, space.sites), found.samples.assign(chance=0.0), space)
    # In place of p-values: 0 wherever there is a bound to draw.
    shown = bound.replace(values=np.where(np.isfinite(bound.values), 0, 1))
    largest = np.nanmax(bound.values)
    yield Block(
        f"At least this share of people has the effect (the largest bound is {largest:.2f}).",
        drawing.plot_maps(bound, shown, label="prevalence", **scenery.background(estimate.result)),
    )


def _at_peak(maps: Patterns, strength: np.ndarray) -> tuple[int, Features]:
    assert isinstance(maps.space, Grid)
    peak = int(np.nanargmax(strength))
    # Adding 0.0 turns a negative zero into a plain one.
    name = "{:.0f}, {:.0f}, {:.0f} mm".format(*maps.space.coordinates_mm[peak].round() + 0.0)
    return peak, Features((name,))


def _confusions_at_peak(estimate: Estimate) -> Block:
    maps = estimate.values
    is_correct = (maps.samples["class"] == maps.samples["predicted"]).to_numpy()
    peak, place = _at_peak(maps, maps.values[is_correct].mean(axis=0))
    table = Patterns(maps.values[:, [peak]], maps.samples, place).to_table("confusion")
    caption = f"Confusions where accuracy peaks. {estimate.result.path.name} has every location's."
    return Block(caption, plot_confusions(table), table=table)


def _pairs_at_peak(estimate: Estimate) -> Block:
    maps = estimate.values
    peak, place = _at_peak(maps, (maps.values - chance_of(maps)).mean(axis=0))
    values, p = (
        patterns and Patterns(patterns.values[:, [peak]], maps.samples, place)
        for patterns in (maps, estimate.p)
    )
    assert values
    return Block(
        f"{capitalized(estimate.words)} of each pair, where the mean over pairs peaks.",
        plot_pairs(values, p, label=estimate.label),
        table=region_table(values, p, estimate.label),
    )


def describe_labels(result: Result, scenery: Scenery) -> Iterator[Block]:
    """A map of regions, of preferred classes or of overlap."""
    maps = result.patterns()
    statistic = result.entities["stat"]
    is_drawable = isinstance(maps.space, Volume) or getattr(maps.space, "mesh", None)
    if not (is_drawable and "legend" in maps.samples and (maps.values > 0).any()):
        return
    caption = _LABEL_CAPTIONS[statistic]
    if statistic == "preference":
        # The second and third maps are of the odd and the even runs.
        same = np.mean(maps.values[1] == maps.values[2])
        caption += f" The two halves agree in {same:.0%} of the voxels."
    figure = drawing.plot_labels(maps, **scenery.background(result))
    yield Block(caption, figure, folded=statistic != "overlap")
