"""Blocks from tables that each participant has. They take one participant's, or everyone's."""

from collections.abc import Iterator, Sequence

from nipype_decoding.io.derivatives import Result
from nipype_decoding.report import stimulus_charts
from nipype_decoding.report.behavior_charts import plot_distances, plot_hit_rates
from nipype_decoding.report.blocks import PARTICIPANT, Block, averaged, columns_before, stacked
from nipype_decoding.report.matrix_charts import plot_confusions


def behavior(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Hit rates, d' and choice balance."""
    names = ["hit_rate", "false_alarm_rate", "d_prime", "choice_share", "missed_share"]
    table = stacked(results, *names)
    keys = columns_before(table, "n_trials")
    means = table.groupby(keys, as_index=False)[names].mean()
    words = {name: name.replace("d_prime", "d'").replace("_", " ") for name in names}
    caption = f"Performance per presented category{averaged(results)}."
    yield Block(caption, means.rename(columns=words))
    if len(results) > 1:
        yield Block("Each participant's hit rate.", plot_hit_rates(table, keys), table=table)


def confusions(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """What was chosen for what was shown."""
    table = stacked(results, "confusion")
    means = table.groupby(columns_before(table, "confusion"), as_index=False)["confusion"].mean()
    figure = plot_confusions(means, "chosen")
    yield Block("Choices for each presented category.", figure, table=means)


def distances(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Distance against reaction time. An exemplar's patterns are averaged."""
    if "time" in results[0].frame():  # The correlation's time course says more than a panel each.
        return
    table = stacked(results, "distance", "response_time")
    caption = "Each sample's distance from the boundary"
    if "trial" not in table and ("exemplar" in table or len(results) > 1):
        # The points are then those that the correlation was computed from.
        values = ["distance", "response_time"]
        keys = [name for name in table if name not in (*values, "sample", PARTICIPANT)]
        table = table.groupby(keys, as_index=False, dropna=False, sort=False)[values].mean()
        caption = f"Each exemplar's mean distance from the boundary{averaged(results)},"
    yield Block(f"{caption} against its reaction time.", plot_distances(table), table=table)


def confound(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """The same analysis, of the confound alone."""
    table = stacked(results)
    score = table.columns[1]
    keys = [name for name in table if name not in (score, PARTICIPANT, "statistic")]
    means = table.astype({score: float}).groupby(keys, as_index=False, sort=False)[score].mean()
    yield Block(f"Decoding from the confound alone{averaged(results)}.", means)


def rdms(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """The regions' dissimilarities. Over time, those of the time at which they are largest."""
    table = stacked(results, "dissimilarity")
    keys = [name for name in table if name not in ("dissimilarity", PARTICIPANT)]
    means = table.groupby(keys, as_index=False, dropna=False, sort=False)["dissimilarity"].mean()
    caption = f"Dissimilarities ({results[0].metadata['Metric']}){averaged(results)}"
    shown = means
    if "time" in means:
        peak = means.groupby("time")["dissimilarity"].mean().idxmax()
        shown = means[means["time"] == peak].drop(columns=["bin", "time"])
        caption += f", at their peak of {peak:g} s"
    yield Block(f"{caption}.", stimulus_charts.plot_rdms(shown), table=means)


def predictions(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Held-out numbers or angles."""
    name = results[0].entities["stat"]
    whose = "all participants" if results[1:] else f"participant {results[0].entities['sub']}"
    table = stacked(results, name)
    figure = stimulus_charts.plot_predictions(table, name)
    yield Block(f"Each held-out {name} of {whose}.", figure, table=table)


def reconstructions(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """The first participant's first stimuli."""
    figure = stimulus_charts.plot_reconstructions(stacked(results[:1], "reconstruction"))
    whose = f"participant {results[0].entities['sub']}"
    yield Block(f"The first held-out stimuli of {whose}, and their reconstructions.", figure)
