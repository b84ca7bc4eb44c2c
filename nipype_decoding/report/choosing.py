"""Which figure fits a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.statistics import SUPPORTING, tag_of
from nipype_decoding.report.eeg_charts import plot_sensors
from nipype_decoding.report.maps import plot_maps
from nipype_decoding.report.matrix_charts import plot_confusions, plot_pairs
from nipype_decoding.report.region_charts import (
    plot_null,
    plot_regions,
)
from nipype_decoding.report.stimulus_charts import plot_predictions, plot_rdms
from nipype_decoding.report.time_charts import plot_curves, plot_generalization

Plot = Callable[..., Figure]
_FEWEST_FOR_A_SCALP = 8
_OF_TABLES: dict[str, Plot] = {
    "confusion": plot_confusions,
    "dissimilarity": plot_rdms,
    "prediction": plot_predictions,
}


def choose_plot(result: Patterns, measure: str) -> Plot:
    """The function for maps or regions of one measure."""
    samples = result.samples
    if isinstance(result.space, Grid):
        return plot_maps
    if measure in _OF_TABLES:
        return _OF_TABLES[measure]
    if "train_time" in samples:
        return plot_generalization
    # A map from a headband's few sensors would be made up almost everywhere.
    if result.space.positions is not None and len(result.space) >= _FEWEST_FOR_A_SCALP:
        return plot_sensors
    if "time" in samples:
        return plot_curves
    return plot_pairs if "pair" in samples and samples["pair"].nunique() > 3 else plot_regions


def draw(plot: Plot, result: Patterns, p: Patterns | None, label: str, **options: Any) -> Figure:
    """Call it in the way that it takes."""
    for measure, of_table in _OF_TABLES.items():
        if plot is of_table:
            return plot(result.to_table(measure), **options)
    return plot(result, p, label=label, **options)


def plot_result(result: Patterns, statistic: str | None = None, **options: Any) -> Figure:
    """What `Patterns.plot` draws."""
    if "statistic" not in result.samples:
        raise InputError("These are patterns, not results. Decode them, or draw .to_image().")
    present = list(result.samples["statistic"].unique())

    def part(name: str) -> Patterns:
        chosen = result.select(statistic=name)
        # Columns that belong to other statistics are empty here, and would pass for sets.
        return chosen.replace(samples=chosen.samples.dropna(axis="columns", how="all"))

    drawn = [name for name in present if name not in SUPPORTING or name in _OF_TABLES]
    if statistic is None and not drawn and "null" in present:
        return plot_null(part("null"), **options)

    # A group's mean comes first, and else the first statistic that is drawn for its own sake.
    statistic = statistic or ("mean" if "mean" in present else [*drawn, *present][0])
    values = part(statistic)
    test = f"p{tag_of(statistic)}"
    plot = choose_plot(values, statistic)
    if statistic == "mean" and "ci_low" in present and plot in (plot_regions, plot_curves):
        options.setdefault("interval", Patterns.stack([part("ci_low"), part("ci_high")]))
    p = part(test) if test in present and statistic != test else None
    return draw(plot, values, p, options.pop("label", statistic), **options)
