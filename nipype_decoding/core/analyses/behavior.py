"""What the participant did: sensitivity, confusions, and whether classes differ in difficulty."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.core.tables import column


def _counts(
    events: pd.DataFrame, category: str, choice: str, by: Sequence[str]
) -> list[tuple[dict, pd.DataFrame, int]]:
    """Per set: its labels, presented x chosen counts, and the trials without a response."""
    events = events[np.all([column(events, name).notna() for name in (category, *by)], axis=0)]
    presented = column(events, category)
    chosen = column(events, choice)
    classes = sorted({*presented, *chosen.dropna()})
    if not set(presented) & set(chosen):
        raise InputError(
            f"'{category}' holds {listing(presented.unique())} and '{choice}' holds "
            f"{listing(chosen.dropna().unique())}. Categories and choices need the same labels."
        )
    sets = []
    for rows in group_rows(events, by):
        counts = pd.crosstab(presented.to_numpy()[rows], chosen.to_numpy()[rows])
        labels = {name: column(events, name).iloc[rows[0]] for name in by}
        # Square, also where a class was never shown or never chosen in this set.
        counts = counts.reindex(index=classes, columns=classes, fill_value=0)
        sets.append((labels, counts, len(rows) - counts.to_numpy().sum()))
    return sets


def summarize_choices(
    events: pd.DataFrame, category: str, choice: str, by: Sequence[str] = ()
) -> pd.DataFrame:
    """Hit rate, false alarm rate, d' and share of choices, per set and presented category.

    Rates are over trials with a response. For d', a rate of 0 or 1 is moved half a trial inward.

    Parameters
    ----------
    events
        One row per trial.
    category, choice
        The columns of what was presented, and of what was chosen.
    by
        Columns whose levels are analyzed separately.

    Returns
    -------
    pandas.DataFrame
        One row per set and category.
    """
    tables = []
    for labels, counts, n_missed in _counts(events, category, choice, by):
        hits = np.diag(counts)
        shown = counts.sum(axis="columns")
        chosen = counts.sum(axis="index")
        others = shown.sum() - shown
        hit_rates = hits / shown
        alarm_rates = (chosen - hits) / others
        table = {
            "class": counts.index,
            "n_trials": shown,
            "hit_rate": hit_rates,
            "false_alarm_rate": alarm_rates,
            "d_prime": _z_score(hit_rates, shown) - _z_score(alarm_rates, others),
            "choice_share": chosen / shown.sum(),
            "missed_share": n_missed / (n_missed + shown.sum()),
        }
        tables.append(pd.DataFrame(labels | table))
    return pd.concat(tables, ignore_index=True)


def _z_score(rates: pd.Series, n_trials: pd.Series) -> pd.Series:
    # A rate of 0 or 1 would have an infinite z.
    return special.ndtri(rates.clip(0.5 / n_trials, 1 - 0.5 / n_trials))


def confusion_matrices(
    events: pd.DataFrame, category: str, choice: str, by: Sequence[str] = ()
) -> pd.DataFrame:
    """The share of each presented ``class`` that was chosen (``predicted``) as each class.

    Parameters
    ----------
    events, category, choice, by
        As in `summarize_choices`.

    Returns
    -------
    pandas.DataFrame
        One row per set and pair of classes.
    """
    tables = []
    for labels, counts, _ in _counts(events, category, choice, by):
        shares = counts.div(counts.sum(axis="columns").clip(lower=1), axis="index")
        cells = (
            shares.rename_axis(index="class", columns="predicted")
            .stack()
            .reset_index(name="confusion")
        )
        tables.append(pd.DataFrame(labels | cells.to_dict("list")))
    return pd.concat(tables, ignore_index=True)


def compare_classes(trials: pd.DataFrame, target: str, by: Sequence[str] = ()) -> pd.DataFrame:
    """Do ``response_time`` (one-way ANOVA) and ``error`` (chi-squared) differ between classes?

    Parameters
    ----------
    trials
        One row per trial, with those two columns.
    target
        The column of the classes.
    by
        Columns whose levels are analyzed separately.

    Returns
    -------
    pandas.DataFrame
        One row per set, measure and class, with the class's ``mean`` and the test's ``p``.
    """
    rows = []
    for members in group_rows(trials, by):
        in_set = trials.iloc[members]
        for measure, test in (("response_time", _anova), ("error", _chi_squared)):
            known = in_set.dropna(subset=measure) if measure in in_set else in_set[:0]
            if known[target].nunique() > 1:
                groups = known[measure].astype(float).groupby(known[target])
                labels = {name: in_set[name].iloc[0] for name in by}
                p = test(groups)
                rows += [
                    labels | {"measure": measure, "class": name, "mean": mean, "p": p}
                    for name, mean in groups.mean().items()
                ]
    return pd.DataFrame(rows, columns=[*by, "measure", "class", "mean", "p"])


def _sums_of_squares(groups: pd.api.typing.SeriesGroupBy) -> tuple[float, float, int]:
    """Between and within the groups, and the number of values."""
    fitted = groups.transform("mean")
    values = groups.transform(lambda group: group)
    return ((fitted - values.mean()) ** 2).sum(), ((values - fitted) ** 2).sum(), len(values)


def _anova(groups: pd.api.typing.SeriesGroupBy) -> float:
    between, within, n = _sums_of_squares(groups)
    k = groups.ngroups
    # Without spread in the groups F is undefined. Any difference is then certain.
    if within < 1e-18:
        return float(between < 1e-18 or n == k)
    return special.fdtrc(k - 1, n - k, between / (k - 1) / (within / (n - k)))


def _chi_squared(groups: pd.api.typing.SeriesGroupBy) -> float:
    between, within, n = _sums_of_squares(groups)
    # For values of 0 and 1, Pearson's statistic is n times the share of variance between groups.
    return special.chdtrc(groups.ngroups - 1, n * between / (between + within)) if between else 1.0


def exemplar_response_times(responses: pd.DataFrame) -> pd.Series:
    """Each ``exemplar``'s median ``response_time``, z-scored within ``participant`` where given."""
    times = responses["response_time"]
    if "participant" in responses:
        by_person = times.groupby(responses["participant"])
        times = (times - by_person.transform("mean")) / by_person.transform("std").replace(
            0, np.nan
        )
    return times.groupby(responses["exemplar"]).median().dropna()
