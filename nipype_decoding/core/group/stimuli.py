"""Effects that must hold over stimuli as well as over participants.

Where everyone sees the same stimuli, a chance pairing of those stimuli with their reaction times
recurs in every participant. No number of participants averages it out.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.cohort import Cohort, line_up
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.tables import column

BY_STIMULUS = {"rhoPart": "rho"}
"""Statistics with one map per stimulus, and the statistic that is the mean of those maps."""


def average_stimuli(results: Iterable[Patterns], stimuli: str) -> tuple[list[Patterns], Patterns]:
    """Each participant's mean over stimuli, and each stimulus's summed effect over participants.

    The results are read one at a time.
    """
    means: list[Patterns] = []
    total = None
    for result in results:
        name = column(result.samples, stimuli).name
        if "chance" not in result.samples:
            raise InputError("A test over stimuli needs results with a 'chance' column.")
        labels = result.samples.drop(columns=name).replace({"statistic": BY_STIMULUS})
        means.append(Patterns(result.values, labels, result.space).average(list(labels)))
        effects = Patterns(
            result.values - labels[["chance"]].to_numpy(),
            labels.assign(stimulus=result.samples[name].astype(str)),
            result.space,
        )
        if total is not None:
            # A running total, so that only two results are ever in memory.
            both = line_up([total, effects])
            effects = Patterns(np.nansum(both.values, axis=0), both.maps, both.space)
        total = effects
    if total is None:
        raise InputError("A group needs two or more participants, and has 0.")
    return means, total


def stimulus_effects(total: Patterns, cohort: Cohort, tested: np.ndarray) -> np.ndarray:
    """Stimuli x the `tested` maps and locations of the cohort. NaN where a map lacks a stimulus."""
    keys = [name for name in cohort.maps if name in total.samples]
    numbers, names = pd.factorize(total.samples["stimulus"])
    effects = np.full((len(names), *tested.shape), np.nan)
    together = pd.concat([cohort.maps[keys], total.samples[keys]], ignore_index=True)
    for rows in group_rows(together, keys):
        # The first row of each group is the cohort's map, and the others are its stimuli.
        of_stimuli = rows[1:] - len(cohort.maps)
        effects[numbers[of_stimuli], rows[0]] = total.values[of_stimuli]
    return effects[:, tested]
