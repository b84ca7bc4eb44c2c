"""Quality control, from one participant's tables or everyone's."""

from collections.abc import Iterator, Sequence

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.tables import read_table
from nipype_decoding.io.derivatives import Result
from nipype_decoding.report.blocks import PARTICIPANT, Block, columns_before, stacked
from nipype_decoding.report.quality_charts import plot_designs, plot_quality


def quality(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Motion, censoring and collinearity of each run."""
    table = stacked(results, "motion_mm", "censored", "largest_vif")
    caption = (
        "Each run's mean framewise displacement, censored volumes and collinearity. A variance "
        "inflation factor (VIF) above 5 costs much power."
    )
    if len(table):
        yield Block(
            caption, plot_quality(table, PARTICIPANT if results[1:] else "run"), table=table
        )


def checks(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Whether reaction times and errors differ between the classes."""
    table = stacked(results, "mean", "p")
    keys = [PARTICIPANT, *columns_before(table, "class"), "p"]
    wide = table.pivot(index=keys, columns="class", values="mean")
    wide = wide.add_prefix("mean for ").reset_index()
    counts = (wide["p"] < ALPHA).groupby(wide["measure"]).agg(["sum", "size"])
    found = "; ".join(
        f"{name.replace('_', ' ')} in {row['sum']} of {row['size']} tests"
        for name, row in counts.iterrows()
    )
    yield Block(f"Differences between the classes (p < {ALPHA}): {found}.", wide, folded=True)


def trials(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """Trials per class: by run for one participant, and by participant for several."""
    table = stacked(results)
    index = PARTICIPANT if len(results) > 1 else "run"
    conditions = columns_before(table, "n_trials")[1:]
    if len(results) > 1:
        # A participant's total counts only the runs that were used.
        table["n_trials"] *= table["excluded"].isna()
    classes = table[conditions].astype(str).agg(", ".join, axis="columns")
    table["(class)"] = classes if conditions else "trials"
    counts = table.pivot_table("n_trials", index, "(class)", "sum", fill_value=0, sort=False)
    if len(results) > 1:
        voxels = {result.entities["sub"]: result.metadata["VoxelsUsed"] for result in results}
        counts["(voxels used)"] = counts.index.map(voxels)
    else:
        reasons = table.dropna(subset="excluded").groupby("run")["excluded"].first()
        counts = counts.join(reasons.rename("(excluded)")) if len(reasons) else counts
    counts = counts.reset_index(allow_duplicates=True)
    yield Block(f"Trials per {' and '.join([index.strip('()'), *conditions])}.", counts, True)
    if len(results) == 1:
        metadata = results[0].metadata
        n_used = metadata["VoxelsUsed"]
        n_dropped = metadata["VoxelsInMasks"] - n_used
        coverage = (
            f"{n_used:,} voxels were used, and {n_dropped:,} constant or missing ones dropped."
        )
        yield Block(" ".join([*metadata["Notes"], coverage]))


def designs(results: Sequence[Result], others: Sequence[Result]) -> Iterator[Block]:
    """The first participant's design matrices."""
    label = results[0].entities["sub"]
    title = results[0].metadata["Title"]
    caption = f"Design matrices of participant {label}, for '{title}'. Each model's are saved too."
    yield Block(caption, plot_designs(read_table(results[0].table)), folded=True)
