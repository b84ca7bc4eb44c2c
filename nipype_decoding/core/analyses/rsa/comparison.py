"""How well models explain RDMs, and how well any model could."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.analyses.rsa.models import Models, model_vectors
from nipype_decoding.core.analyses.rsa.rdms import Summary, find_conditions, rdm_job
from nipype_decoding.core.analyses.rsa.vectors import Comparison, ranks
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns

_OF_A_PAIR = ["first", "second"]


def compare_models(
    patterns: Patterns,
    condition: str,
    models: Models,
    *,
    over: Neighborhoods = EVERYWHERE,
    metric: str = "crossnobis",
    method: str = "spearman",
    nuisance: Models | None = None,
    by: str | Sequence[str] = (),
    whiten: bool = True,
    residuals: Patterns | None = None,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Patterns:
    """Fit models to each neighborhood's RDM, without the memory that keeping the RDMs takes.

    Parameters
    ----------
    patterns, condition, over, metric, by, whiten, residuals, num_threads, progress
        As in `dissimilarities`.
    models, method, nuisance
        As in `compare_rdms`.

    Returns
    -------
    Patterns
        The ``fit`` of each ``model`` in each neighborhood.
    """
    sets = find_conditions(patterns.samples, condition, metric, by, patterns.roles)
    summaries = [model_fits(conditions.pairs, models, method, nuisance) for conditions in sets]
    job = rdm_job(patterns, sets, summaries, over, metric, whiten, residuals)
    return job.run(num_threads, progress)


def compare_rdms(
    rdms: Patterns, models: Models, *, method: str = "spearman", nuisance: Models | None = None
) -> Patterns:
    """The ``fit`` of each ``model`` to each location's RDM.

    Parameters
    ----------
    rdms
        From `dissimilarities` or `as_rdms`.
    models
        By name: a square DataFrame labeled by condition, an array in the order of the sorted
        labels, or a Series of the conditions' categories or numbers. NaN leaves a pair out.
    method
        ``spearman``, ``pearson``, ``kendall`` (tau-a, for models with ties), ``cosine``, which has
        a chance level with crossnobis only, or ``regression``, each model's standardized weight
        when all are fitted together.
    nuisance
        Models to partial out of both sides.

    Returns
    -------
    Patterns
        Models x locations, for each set of RDMs.
    """
    results = []
    for rows in sets_of_rdms(rdms.samples):
        maps, compute = model_fits(rdms.samples.iloc[rows], models, method, nuisance)
        results.append(Patterns(compute(rdms.values[rows].T).T, maps, rdms.space))
    return Patterns.stack(results)


def noise_ceiling(
    rdms: Sequence[Patterns],
    *,
    method: str = "spearman",
    nuisance: Models | None = None,
    models: Models | None = None,
) -> Patterns:
    """The ``lower`` and ``upper`` bound on the mean fit of the true model (Nili et al. 2014).

    They are each participant's fit to the mean RDM of the others, and of all. Pairs that `models`
    leave out are left out here too, as are pairs that not everyone has.

    Parameters
    ----------
    rdms
        Each participant's, from `dissimilarities`.
    method, nuisance, models
        As in `compare_rdms`.

    Returns
    -------
    Patterns
        Both bounds in each region.
    """
    cohort = line_up(rdms, 0.0)
    results = []
    for rows in sets_of_rdms(cohort.maps):
        # Participants x locations x pairs, of those who have this set.
        values = cohort.values[:, rows].swapaxes(1, 2)
        values = values[np.isfinite(values).any(axis=(1, 2))]
        shared = np.isfinite(values).any(axis=1).all(axis=0)
        comparison = _comparison(cohort.maps.iloc[rows[shared]], models or {}, method, nuisance)
        values = values[:, :, shared][:, :, comparison.used]
        standardized = np.array([comparison.standardize(rdms) for rdms in values])
        # The RDM that fits everyone best is the mean of their ranks, or of their standardized
        # values.
        votes = np.nan_to_num(
            [ranks(rdms) for rdms in values] if comparison.is_ranked else standardized
        )
        n_present = np.isfinite(standardized[:, :, 0]).sum(axis=0)
        bounds = []
        # The lower bound leaves the participant out of that mean, and the upper one does not.
        for left_out in (1, 0):
            fits = [
                comparison.likeness(
                    rdms, comparison.standardize(votes.sum(axis=0) - left_out * vote)
                )
                for vote, rdms in zip(votes, standardized, strict=True)
            ]
            bounds.append(np.nansum(fits, axis=0) / np.where(n_present > 1, n_present, np.nan))
        maps = _labels(cohort.maps.iloc[rows], 2).assign(
            statistic="ceiling", bound=["lower", "upper"]
        )
        results.append(Patterns(bounds, maps, cohort.space))
    return Patterns.stack(results)


def model_fits(
    pairs: pd.DataFrame, models: Models, method: str, nuisance: Models | None
) -> Summary:
    """What compares RDMs over these `pairs` with the models."""
    if not models:
        raise InputError("Give at least one model RDM.")
    comparison = _comparison(pairs, models, method, nuisance)
    empty = ~comparison.models.any(axis=1)
    if empty.any():
        raise InputError(
            f"The model {listing(np.array(list(models))[empty])} is constant, or nothing is "
            "left of it once the nuisance models are partialled out."
        )
    # A cosine is positive on noise, unless the distances are cross-validated.
    chance = 0.0 if method != "cosine" or "chance" in pairs else np.nan
    maps = _labels(pairs, len(models)).assign(statistic="fit", model=list(models), chance=chance)
    return Summary(maps, comparison.fits)


def sets_of_rdms(maps: pd.DataFrame) -> list[np.ndarray]:
    if not set(_OF_A_PAIR) <= set(maps):
        raise InputError("These are no RDMs: they lack the columns 'first' and 'second'.")
    return group_rows(maps, _set_names(maps))


def _set_names(maps: pd.DataFrame) -> list[str]:
    return [
        name
        for name in [*set_columns(maps), *maps.filter(["bin", "time"])]
        if name not in _OF_A_PAIR
    ]


def _labels(pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    return pairs.iloc[[0] * count][_set_names(pairs)]


def _comparison(
    pairs: pd.DataFrame, models: Models, method: str, nuisance: Models | None
) -> Comparison:
    return Comparison(model_vectors(models, pairs), method, model_vectors(nuisance or {}, pairs))
