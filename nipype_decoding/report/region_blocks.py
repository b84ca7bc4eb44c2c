"""The figures and tables of regions and sensors."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import listing
from nipype_decoding.core.group.timing import time_courses
from nipype_decoding.core.samples import MEAN_COLUMNS
from nipype_decoding.core.statistics import tag_of
from nipype_decoding.io.participants import ID
from nipype_decoding.report.blocks import Block
from nipype_decoding.report.choosing import choose_plot, draw
from nipype_decoding.report.estimates import Estimate
from nipype_decoding.report.labels import capitalized
from nipype_decoding.report.region_charts import plot_null, plot_regions, region_names
from nipype_decoding.report.tables import best_rows, region_table
from nipype_decoding.report.time_charts import plot_curves, plot_time_courses

_CAPTIONS = {
    "plot_confusions": "The classifier's confusions.",
    "plot_generalization": "{words} when training at one time and testing at another.",
    "plot_sensors": "{words} on the scalp.",
    "plot_pairs": "{words} of each pair of classes.",
    "plot_curves": "{words} over time; the dashed line is chance.",
    "plot_regions": "{words} per region; the dashed line is chance.",
}
_OUTLYING_Z = 3.5


def describe_regions(estimate: Estimate, is_minor: bool) -> Iterator[Block]:
    """The figure that fits, and the values. A minor measure's are folded."""
    values = estimate.values
    p = estimate.p
    label = estimate.label
    plot = choose_plot(values, estimate.measure)
    caption = _CAPTIONS[plot.__name__].format(words=capitalized(estimate.words))
    more = {}
    if plot is plot_regions:
        ceiling = estimate.beside("ceiling") if estimate.measure == "fit" else None
        more = {"ceiling": ceiling, "participants": estimate.participants()}
        caption += " Gray: the noise ceiling." if ceiling else ""
        caption += "" if more["participants"] is None else " Small points are participants."
    if plot in (plot_regions, plot_curves) and estimate.interval:
        more["interval"] = estimate.interval
        caption += " Intervals are of 95% confidence."
    if p is not None and estimate.measure != "confusion":
        caption += f" Marks show where {estimate.describe_p()} is at most {ALPHA}."
        caption += estimate.describe_floor()
    table = _values(estimate)

    # Figures take most of a report's time, so a participant's minor measures get a table alone.
    if estimate.is_group or not is_minor:
        figure = draw(plot, values, p, label=label, **more)
        yield Block(caption, figure, folded=is_minor, table=table)

    if estimate.measure == "accuracy" and plot is plot_curves and estimate.beside("effect"):
        courses = time_courses([values], [estimate.beside("effect")])  # type: ignore[list-item]
        figure = plot_time_courses(courses)
        yield Block("Information and activation over time.", figure, True, table=courses)
    empty = region_names(values)[np.isnan(values.values).all(axis=0)]
    if len(empty) and not is_minor:
        yield Block(f"Regions without data: {listing(empty, 50)}.")
    if "train_time" not in table and estimate.measure != "confusion":
        place = "region" if getattr(values.space, "positions", None) is None else "sensor"
        what = f"each {place}'s best time" if "time" in table else "the values"
        if "time" in table and len(values.space) == 1:
            what = "the best time"
        yield Block(f"{capitalized(label)}: {what}.", best_rows(table, label), folded=True)
    if not is_minor and more.get("participants") is not None:
        yield from _outliers(more["participants"])


def _values(estimate: Estimate) -> pd.DataFrame:
    saved = estimate.result.frame().filter(MEAN_COLUMNS).astype(float)
    more = {name: saved[name].to_numpy() for name in saved}
    if estimate.leader is not estimate and estimate.p is not None:
        more["corrected p of distinctness"] = estimate.p.values
    return region_table(estimate.values, estimate.own_p, estimate.label, **more)


def _outliers(table: pd.DataFrame) -> Iterator[Block]:
    """Whose mean over regions lies far from the others', in robust standard deviations."""
    means = table.groupby(ID)["value"].mean()
    deviations = (means - means.median()).abs()
    # This factor makes the median deviation of normal data their SD.
    spread = 1.4826 * deviations.median()
    outlying = means.index[deviations > _OUTLYING_Z * spread]
    # Among fewer people, the spread is too uncertain to call anyone an outlier.
    if len(means) >= 8 and spread > 0 and len(outlying):
        yield Block(
            f"More than {_OUTLYING_Z} robust SD from the median participant, and still included: "
            f"{listing(outlying, 50)}."
        )


def describe_null(estimate: Estimate) -> Iterator[Block]:
    """What a participant's permutations scored."""
    null = None if estimate.is_group else estimate.beside(f"null{tag_of(estimate.measure)}")
    if null and estimate.own_p and np.isfinite(null.values).any():
        # Permutation 0 is the true labeling.
        count = null.samples["permutation"].nunique() - 1
        yield Block(
            f"{capitalized(estimate.words)} under the first {count} permutations of the labels; "
            "the line is the true labels' score.",
            plot_null(null, label=estimate.label),
            folded=True,
            table=None if estimate.result.image else null.to_table(estimate.label),
        )
