"""The figures of the tables that the group's steps give."""

from collections.abc import Iterator, Sequence

import pandas as pd

from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import with_numbers
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report import behavior_charts
from nipype_decoding.report.blocks import Block, columns_before
from nipype_decoding.report.estimates import measure_of, sibling
from nipype_decoding.report.region_charts import plot_regions
from nipype_decoding.report.time_charts import plot_time_courses

_MOST_VERDICTS = 10


def time_courses(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """The group's information and activation over time."""
    table = result.frame()
    if table.empty or "bold" not in table:  # The analysis's own figure then shows it all.
        return
    table = with_numbers(table, list(table.columns[table.columns.get_loc("time") :]))
    is_of_maps = result.metadata["Part"].startswith("statmap")
    where = "in each region"
    if is_of_maps:
        where = (
            "in each significant cluster, at the voxel where the other participants peak. The "
            "clusters come from the same data, so these curves describe and do not test"
        )
    caption = f"Information and activation (mean and standard error) {where}."
    yield Block(caption, plot_time_courses(table), folded=not is_of_maps, table=table)


def latencies(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """Onsets and peaks."""
    table = result.frame().dropna(subset="peak")
    for name in ("onset", "peak"):
        parts = [table.pop(name + end).astype(float) for end in ("", "_low", "_high")]
        table[f"{name} (s)"] = list(map("{:.3g} [{:.3g}, {:.3g}]".format, *parts, strict=True))
    if len(table):
        caption = "Onset (half the peak's height) and peak of significant effects"
        yield Block(f"{caption}, with 95% bootstrap intervals.", table)


def shares(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """Each region's share of significant voxels."""
    table = with_numbers(result.frame(), ["share", "share_5", "share_50", "share_95"])
    what = "readable in behavior" if measure_of(result) == "rho" else "decodable"
    caption = (
        f"Share of each region that is {what}. Lines run from the 5th to the 95th percentile over "
        "resampled participants."
    )
    yield Block(caption, behavior_charts.plot_shares(table), table=table)


def state_verdicts(tests: pd.DataFrame) -> str:
    """Those of a dissociation's pairs of regions, the positive ones first."""
    # "double dissociation" sorts before the other verdicts.
    pairs = tests.drop_duplicates(["region_a", "region_b"]).sort_values("verdict", kind="stable")
    verdicts = [
        f"{row.region_a} and {row.region_b}: {row.verdict}"
        for row in pairs.head(_MOST_VERDICTS).itertuples()
    ]
    if len(pairs) > _MOST_VERDICTS:
        verdicts.append(f"and {len(pairs) - _MOST_VERDICTS:,} more pairs")
    return "; ".join(verdicts) + "."


def state_dissociation(result: Result) -> str:
    """The finding: the verdicts, and the strongest interaction."""
    tests = with_numbers(result.frame(), ["difference", "t", "p"])
    if tests.empty:
        return "No two places could be compared."
    # The first measure is the one that the verdict rests on.
    tests = tests[tests["measure"] == tests["measure"].iloc[0]]
    best = tests[tests["effect"] == "interaction"].sort_values("p").iloc[0]
    return (
        f"{state_verdicts(tests)} The strongest interaction in {best['measure']} is "
        f"{best['difference']:.3g} (t = {best['t']:.1f}; corrected p = {best['p']:.2g}; "
        f"{len(result.metadata['Participants'])} participants)."
    )


def dissociation(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """The verdict, the cells and the tests; then the same for the other measures."""
    tests = with_numbers(result.frame(), ["difference", "t", "p"])
    cells = sibling(result, results, suffix="cells")
    for number, (measure, rows) in enumerate(tests.groupby("measure", sort=False)):
        lead = f"Verdict on the information, by {measure}"
        if measure == "activation":
            lead = "Univariate control, on mean activation"
        table = with_numbers(cells.frame(), [measure]) if cells else None
        figure = None if table is None else behavior_charts.plot_cells(table, measure)
        key = " Gray lines are participants; blue is their mean and its standard error."
        yield Block(f"{lead}. {state_verdicts(rows)}{key if figure else ''}", figure, table=table)
        names = {"p": "corrected p", "region_a": "region", "region_b": "against"}
        yield Block(
            "The interaction and its simple effects, two-sided.",
            rows.drop(columns=["measure"]).rename(columns=names),
            folded=len(rows) > 5 or number > 0,
        )


def analyses(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """Several analyses' means side by side."""
    table = with_numbers(result.frame(), ["mean", "se", "ci_low", "ci_high", "p"])
    caption = "The analyses side by side, with standard errors."
    if "time" in table:
        yield Block(caption, table, folded=True)
        return
    regions = tuple(table["region"].unique())

    # Regions vary fastest in the table, so each analysis is labeled by its first row.
    samples = table.iloc[:: len(regions)]
    keys = [name for name in columns_before(table, "chance") if name not in ("region", "mean")]
    samples = samples[[*keys, "analysis", "chance"]].reset_index(drop=True)

    def as_patterns(values: pd.Series) -> Patterns:
        return Patterns(values.to_numpy().reshape(-1, len(regions)), samples, Features(regions))

    limits = [as_patterns(table["mean"] + sign * table["se"]) for sign in (-1, 1)]
    figure = plot_regions(
        as_patterns(table["mean"]),
        as_patterns(table["p"]),
        label=measure_of(result),
        interval=Patterns.stack(limits),
    )
    yield Block(caption, figure, table=table)


def models(result: Result, results: Sequence[Result]) -> Iterator[Block]:
    """Which model RDM fits better."""
    table = result.frame()
    numeric = [name for name in table if name.startswith(("p", "difference", "se", "t"))]
    yield Block("Differences between the models' fits.", with_numbers(table, numeric), True)
