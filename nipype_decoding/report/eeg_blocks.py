"""Blocks of the EEG-informed pipeline, from one participant's tables or everyone's."""

from collections.abc import Iterator, Sequence

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.tables import read_table
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report import eeg_charts
from nipype_decoding.report.blocks import Block, averaged, stacked


def state_components(result: Result) -> str:
    """A participant's finding: each component's window, and how well it discriminates."""
    parts = []
    for _, row in result.frame().iterrows():
        test = f"corrected p = {float(row['p']):.2g}" if "p" in row else "not tested"
        peak = f"at {float(row['time']):.3g} s, AUC {float(row['auc']):.3g}"
        parts.append(f"{row['component']} {peak} ({test})")
    return f"Components: {'; '.join(parts)}."


def scores(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """When the classes differ."""
    picked = stacked(
        [other for other in others if other.entities["suffix"] == "components"], "auc", "p"
    )
    curves = stacked(results, "auc", "threshold")
    figure = eeg_charts.plot_discrimination(curves, picked)
    yield Block(
        f"Discrimination over time{averaged(results, with_errors=True)}.", figure, table=curves
    )
    table = picked.drop(columns="threshold", errors="ignore").rename(
        columns={"(participant)": "participant", "p": "corrected p"}
    )
    weak = (picked["p"] > ALPHA).sum() if "p" in picked else 0
    caption = "The components' windows."
    if weak:
        caption += (
            f" {weak} of {len(picked)} are not significant, so their amplitudes may be noise."
        )
    yield Block(caption, table, folded=len(results) > 1)


def forward(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Where on the scalp."""
    table = stacked(results, "x", "y", "pattern")
    caption = f"Forward models{averaged(results)}, in the data's SD per unit of amplitude."
    yield Block(caption, eeg_charts.plot_scalp_maps(table), table=table)


def amplitudes(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Every trial."""
    locked = results[0].metadata["Lock"] == "response"
    yield Block(
        f"Single trials of participant {results[0].entities['sub']}. The line is the "
        f"{'stimulus' if locked else 'response'}.",
        eeg_charts.plot_single_trials(read_table(results[0].table), locked),
    )


def curves(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Neurometric against psychometric."""
    table = stacked(results, "strength", "performance", "threshold", "slope")
    yield Block(
        f"Psychometric and neurometric curves{averaged(results)}.",
        eeg_charts.plot_psychometrics(table),
        table=table,
    )


def choices(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Choice probabilities."""
    groups = stacked(results, "choice_probability", "p").groupby(
        "component", as_index=False, sort=False
    )
    summary = (
        {"p": ("p", "first")}
        if len(results) == 1
        else {"standard error": ("choice_probability", "sem")}
    )
    table = groups.agg(**{"choice probability": ("choice_probability", "mean")}, **summary)
    yield Block(
        f"How well each component tells the choice for the same stimulus{averaged(results)}. "
        "Chance is 0.5.",
        table,
    )


def drifts(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Drift rates."""
    table = stacked(results, "strength", "drift")
    if table["drift"].count():
        yield Block(
            f"Drift rates of trials split by amplitude{averaged(results, with_errors=True)}.",
            eeg_charts.plot_drifts(table),
            table=table,
        )


def collinearity(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Whether the regressors can be told apart."""
    table = stacked(results, "r", "vif")
    matrix = table.pivot_table("r", "regressor", "other", sort=False).round(2).add_prefix("r with ")
    matrix["largest VIF"] = table.groupby("regressor")["vif"].max().round(2)
    caption = (
        f"Collinearity of the fMRI regressors{averaged(results)}. A variance inflation factor "
        "above 5 costs much power."
    )
    yield Block(caption, matrix.reset_index())
