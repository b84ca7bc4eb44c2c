"""Comparing models with one another, and M/EEG with fMRI."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nipype_decoding.core.analyses.rsa.comparison import compare_models, compare_rdms, sets_of_rdms
from nipype_decoding.core.analyses.rsa.models import Models, model_vectors
from nipype_decoding.core.analyses.rsa.vectors import Comparison
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.patterns import Patterns, set_columns
from nipype_decoding.core.spaces import Features

FEWEST_CONDITIONS = 6


def model_differences(
    rdms: Sequence[Patterns],
    models: Models,
    *,
    method: str = "spearman",
    n_bootstraps: int = 200,
    seed: int = 0,
) -> pd.DataFrame:
    """Does one model fit better than another, in other people and for other conditions too?

    Parameters
    ----------
    rdms
        Each participant's `dissimilarities`, in regions.
    models, method
        As in `compare_rdms`.
    n_bootstraps, seed
        Of the resamples of the conditions.

    Returns
    -------
    pandas.DataFrame
        Per region and ``contrast`` of two models: the mean ``difference`` in fit, and two-sided
        p-values, corrected over all rows by Bonferroni's method. ``p_participants`` holds for these
        conditions alone. ``p_conditions`` adds the variance from resampling them.
    """
    cohort = line_up(rdms, 0.0)
    if len(models) < 2 or not isinstance(cohort.space, Features):
        raise InputError("Comparing models needs two or more of them, and RDMs of regions.")
    pairs = np.array(list(combinations(range(len(models)), 2)))
    names = [f"{list(models)[first]} - {list(models)[second]}" for first, second in pairs]
    rng = np.random.default_rng(seed)
    tables = []
    for rows in sets_of_rdms(cohort.maps):
        maps = cohort.maps.iloc[rows]
        vectors = model_vectors(models, maps)
        draws, n_conditions = _resampled_pairs(maps, n_bootstraps, rng)
        labels = {name: maps[name].iloc[0] for name in [*set_columns(maps), "time"] if name in maps}
        labels = {name: value for name, value in labels.items() if name not in ("first", "second")}
        for location, region in enumerate(cohort.space.names):
            values = cohort.values[:, rows, location]
            values = values[np.isfinite(values).all(axis=1)]
            if len(values) < 2:
                continue
            # Draws x participants x models. Draw 0 has all the conditions.
            fits = np.array([Comparison(vectors[:, d], method).fits(values[:, d]) for d in draws])
            gaps = fits[:, :, pairs[:, 0]] - fits[:, :, pairs[:, 1]]
            mean = gaps[0].mean(axis=0)
            of_people = gaps[0].var(axis=0, ddof=1) / len(values)
            # The variance over draws of conditions adds to that over people.
            of_both = of_people + gaps[1:].mean(axis=1).var(axis=0, ddof=1)
            found = {
                "contrast": names,
                "difference": mean,
                "se": np.sqrt(of_people),
                "p_participants": _two_sided(mean, of_people, len(values) - 1),
                "p_conditions": _two_sided(mean, of_both, min(len(values), n_conditions) - 1),
            }
            tables.append(pd.DataFrame({"region": region, **labels, **found}))
    table = pd.concat(tables, ignore_index=True)
    tests = ["p_participants", "p_conditions"]

    # Bonferroni's correction, over all regions, sets and pairs of models.
    table[tests] = (table[tests] * len(table)).clip(upper=1)
    return table


def _two_sided(mean: np.ndarray, variance: np.ndarray, degrees: int) -> np.ndarray:
    return 2 * stdtr(degrees, -np.abs(mean) / np.sqrt(variance.clip(1e-30)))


def _resampled_pairs(
    maps: pd.DataFrame, count: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], int]:
    """Positions among the pairs: all of them, then those of each draw of conditions."""
    codes, names = pd.factorize(maps[["first", "second"]].to_numpy().ravel())
    first, second = codes.reshape(-1, 2).T
    if len(names) < FEWEST_CONDITIONS:
        raise InputError("A test over conditions needs six or more of them.")
    # Where each two conditions stand among the pairs.
    position = np.full((len(names), len(names)), -1)
    position[first, second] = position[second, first] = np.arange(len(maps))
    draws = [np.arange(len(maps))]
    while len(draws) <= count:
        chosen = rng.integers(len(names), size=len(names))
        drawn = position[np.ix_(chosen, chosen)][np.triu_indices(len(names), 1)]
        if len(set(chosen)) > 2:
            draws.append(drawn[drawn >= 0])  # A condition is not compared with its own copy.
    return draws, len(names)


def fuse(
    courses: Patterns, fmri: Patterns, condition: str | None = None, **options: Any
) -> Patterns:
    """Where in the brain is the geometry that M/EEG has at each time? (Cichy et al. 2016)

    Parameters
    ----------
    courses
        One RDM per time, from ``dissimilarities(epochs, condition, by="bin")``.
    fmri
        RDMs of regions; or with a `condition`, the patterns to make them from.
    condition
        The column of `fmri` that holds the conditions.
    **options
        Those of `compare_rdms`; or with a `condition`, of `compare_models`, such as ``over``.

    Returns
    -------
    Patterns
        The ``fit`` at each ``bin`` and ``time``, in each region or searchlight.
    """
    if "bin" not in courses.samples or len(courses.space) != 1:
        raise InputError("Fusion needs one RDM per time, made over all sensors with by='bin'.")
    table = courses.samples.assign(value=courses.values[:, 0])
    names = pd.unique(table[["first", "second"]].to_numpy().ravel())
    # Each time's RDM serves as a model for the fMRI data.
    models = {
        str(number): rows.pivot(index="first", columns="second", values="value").reindex(
            index=names, columns=names
        )
        for number, rows in table.groupby("bin")
    }
    if condition:
        fits = compare_models(fmri, condition, models, **options)
    else:
        fits = compare_rdms(fmri, models, **options)
    bins = fits.samples["model"].astype(int)
    times = bins.map(table.groupby("bin")["time"].first())
    return Patterns(
        fits.values, fits.samples.drop(columns="model").assign(bin=bins, time=times), fits.space
    )
