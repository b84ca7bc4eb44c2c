"""Differences between a result's maps, and conjunctions of tests."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns, group_rows, shared_labels
from nipype_decoding.core.tables import column


def differences(result: Patterns, by: str) -> Patterns:
    """Each level of `by` less each other one, both ways, labeled under ``contrast``.

    Parameters
    ----------
    result
        One participant's maps or regions.
    by
        The label whose levels are compared.

    Returns
    -------
    Patterns
        One map per ordered pair of levels, with a chance level of 0.
    """
    levels = column(result.samples, by)
    others = result.samples.drop(columns=levels.name)
    # Maps are compared with those that agree in every other label.
    groups = group_rows(others, list(others))
    pairs = np.array([pair for rows in groups for pair in permutations(rows, 2)], int).reshape(
        -1, 2
    )
    names = [f"{levels[first]} > {levels[second]}" for first, second in pairs]
    samples = others.iloc[pairs[:, 0]].assign(contrast=names, chance=0.0)
    return Patterns(result.values[pairs[:, 0]] - result.values[pairs[:, 1]], samples, result.space)


def conjunction(test: Patterns, over: Sequence[str]) -> Patterns:
    """Where all effects are present: the weakest of the maps that differ in the columns `over`.

    Taking the largest p needs no further correction (Nichols et al. 2005).

    Parameters
    ----------
    test
        From `group_test`.
    over
        The labels in which its effects differ. For ``train_x`` and ``test_x``, the two directions
        of each pair of levels are joined.

    Returns
    -------
    Patterns
        Like `test`, with one map in place of each group of effects.
    """
    samples = test.samples.drop(columns=[column(test.samples, name).name for name in over])
    # The two directions between a pair of levels belong together.
    if len(over) == 2 and over[0].removeprefix("train_") == over[1].removeprefix("test_"):
        samples["pair"] = [
            " and ".join(sorted(map(str, sides))) for sides in test.samples[list(over)].to_numpy()
        ]
    groups = group_rows(samples, [name for name in samples if name != "n_participants"])
    if min(map(len, groups)) < 2:
        raise InputError(f"A conjunction needs two maps or more that differ in {', '.join(over)}.")
    # The weakest is the largest p-value, but the smallest of any other statistic.
    is_p = pd.Series(test.samples["statistic"]).str.fullmatch("p|p[A-Z].*")
    weakest = [(np.max if is_p[rows[0]] else np.min)(test.values[rows], axis=0) for rows in groups]
    return Patterns(weakest, shared_labels(samples, groups), test.space)
