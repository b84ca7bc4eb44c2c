"""How many participants and runs does a study need?"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features


def power(
    pilot: Sequence[Patterns],
    n_participants: int | Sequence[int],
    n_runs: int | Sequence[int] | None = None,
    *,
    pilot_runs: int | None = None,
    n_tests: int = 1,
) -> pd.DataFrame:
    """The chance that a one-sided group test finds each region's effect, if the pilot is typical.

    A small pilot overestimates the effects that look best in it, so plan with a margin.

    Parameters
    ----------
    pilot
        Each participant's distinctness in regions, from `decode`. To plan the number of runs, give
        the results of ``permutation_test(measure="distinctness", n_null_maps=100)`` instead. Their
        null maps tell measurement noise, which more runs reduce, from differences between people.
    n_participants, n_runs
        The sizes to consider. By default the pilot's own number of runs.
    pilot_runs
        That number, which `n_runs` needs.
    n_tests
        The level of 0.05 is divided by this.

    Returns
    -------
    pandas.DataFrame
        The ``effect_size`` (Cohen's d) and ``power`` per region, map and size of study.

    Examples
    --------
    >>> maps = {"statistic": ["distinctness"], "chance": [0.0]}
    >>> pilot = [Patterns([[value]], maps) for value in (0.1, 0.5, -0.2, 0.4)]
    >>> power(pilot, [10, 30])["power"].round(2).tolist()
    [0.58, 0.96]
    """
    from scipy.stats import nct, t

    effects, noise = zip(*map(_effect_and_noise, pilot), strict=True)
    cohort = line_up(effects)
    if not isinstance(cohort.space, Features):
        raise InputError("Power is planned for regions. Decode the pilot in those.")
    if n_runs is not None and not (pilot_runs and all(noise)):
        raise InputError("Planning runs needs pilot_runs, and null maps from permutation_test.")
    mean = np.nanmean(cohort.effects, axis=0)
    variance = np.nanvar(cohort.effects, axis=0, ddof=1)
    tables = []
    run_counts: Any = n_runs or pilot_runs
    for count, runs in product(np.atleast_1d(n_participants), np.atleast_1d(run_counts)):
        planned = variance
        if n_runs is not None and pilot_runs:
            # Pure noise falls with the number of pairs of runs. The rest is taken to stay.
            measured = np.minimum(np.nanmean(line_up(noise).values, axis=0), variance)
            planned = variance + measured * (
                pilot_runs * (pilot_runs - 1) / (runs * (runs - 1)) - 1
            )
        sizes = mean / np.sqrt(planned)
        # The noncentral t's share beyond the Bonferroni-corrected threshold.
        chances = nct.sf(t.isf(ALPHA / n_tests, count - 1), count - 1, sizes * np.sqrt(count))
        table = Patterns(sizes, cohort.maps, cohort.space).to_table("effect_size")
        table = table.drop(columns=["statistic", "chance"], errors="ignore")
        tables.append(table.assign(n_participants=count, n_runs=runs, power=chances.ravel()))
    return pd.concat(tables, ignore_index=True)


def _effect_and_noise(result: Patterns) -> tuple[Patterns, Patterns | None]:
    if "permutation" not in result.samples:
        return result, None
    nulls = result.take(result.samples["permutation"].notna())
    nulls = nulls.replace(samples=nulls.samples.dropna(axis="columns", how="all"))
    is_true = (nulls.samples["permutation"] == 0).to_numpy()
    nulls = nulls.replace(samples=nulls.samples.drop(columns="permutation"))
    others = nulls.take(~is_true)
    # The variance under permutation is what pure noise adds to a participant's value.
    squares = (others.values - others.samples[["chance"]].to_numpy(float)) ** 2
    return nulls.take(is_true), others.replace(values=squares).average(list(others.samples))
