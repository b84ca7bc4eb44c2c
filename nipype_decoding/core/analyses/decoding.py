"""Cross-validated classification and regression."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses import measures as scores
from nipype_decoding.core.analyses.confounds import prepare_control
from nipype_decoding.core.analyses.distinctness import distinctness
from nipype_decoding.core.analyses.fitting import MakeMeasure, cross_validate
from nipype_decoding.core.analyses.generalization import generalize, is_long_generalization
from nipype_decoding.core.engine import Job
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.neighborhoods import Neighborhoods, Regions, WholeBrain
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.samples import result_name
from nipype_decoding.core.splits import LeaveOut, as_splits
from nipype_decoding.core.tables import column, numbers

EVERYWHERE = WholeBrain()
BY_RUN = LeaveOut()
MAX_CUE_PAIRINGS = 256
MEASURES: dict[str, MakeMeasure] = {
    "accuracy": scores.accuracy,
    "distinctness": distinctness,
    "auc": scores.auc,
    "confusion": scores.confusion,
}
REGRESSION_MEASURES: dict[str, MakeMeasure] = {
    "r": scores.correlation,
    "prediction": scores.decision,
}


def decode(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    splits: Any = BY_RUN,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    measures: Sequence[str] | None = None,
    behavior: pd.DataFrame | None = None,
    confound: str | None = None,
    control: str = "regress",
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Patterns:
    """Predict the classes, or numbers, of held-out patterns in every neighborhood.

    Parameters
    ----------
    patterns
        Betas or other patterns. Features that are constant or ever missing are left out.
    target
        The column of ``patterns.samples`` that holds the classes; or numbers, for a regressor.
    over
        `Spheres`, `Discs`, `Regions` or `WholeBrain`.
    splits
        Which rows train and which test: a `LeaveOut`, or a scikit-learn splitter.
    center
        Subtract each run's offset, weigh the classes equally, and give held-out patterns the
        training patterns' length. That keeps noise at chance when classes have unequal numbers of
        trials. Without it, plain patterns get exactly ``SVC(kernel="linear", C=1)``.
    whiten
        Divide each neighborhood by the covariance of ``patterns.noise``. Where there is none,
        centered features that differ in their spread are put on one scale, from the training runs.
    estimator
        In place of the linear SVM: a name such as ``"lda"`` or ``"ridge"``, an `Estimator`, or any
        scikit-learn classifier or regressor. A search inside it holds out whole training runs.
    measures
        Any of ``accuracy`` (the default), ``distinctness``, ``auc``, ``confusion`` and
        ``similarity``. For numbers, the correlation ``r`` (the default) and each ``prediction``.
    behavior
        For ``similarity``: the participant's confusion matrices, from `confusion_matrices`.
    confound, control
        A numeric column, such as the reaction time, that must not explain the result. ``regress``
        takes it out of the patterns, by its slope in the training rows. ``match`` uses only trials
        that have a partner of each other class with nearly the same value.
    num_threads
        By default, all that the process may use. Results do not depend on it.
    progress
        Show a progress bar. By default, on terminals only.

    Returns
    -------
    Patterns
        Maps x locations of each measure, named under ``statistic``; NaN where nothing was computed.
        Accuracy is balanced, and a fraction.

    Examples
    --------
    >>> table = {"run": np.repeat(range(6), 2), "rule": ["A", "B"] * 6}
    >>> values = np.random.default_rng(0).standard_normal((12, 50))
    >>> values[::2] += 1
    >>> decode(Patterns(values, table), "rule").values
    array([[1.]])
    """
    continuous = predicts_numbers(estimator)
    splits = as_splits(splits)
    wanted = choose_measures(measures, continuous, behavior)
    if confound:
        patterns = prepare_control(patterns, target, confound, control)
    elif is_long_generalization(patterns, splits, over):
        return generalize(
            patterns,
            target,
            wanted,
            over=over,
            splits=splits,
            center=center,
            whiten=whiten,
            estimator=estimator,
            num_threads=num_threads,
        )
    partitions = splits.partitions(
        patterns.samples, target, center, continuous, roles=patterns.roles
    )
    # Matching has dropped its trials already, and leaves nothing to do in the folds.
    regressed = confound if control == "regress" else None
    job = cross_validate(
        patterns, partitions, wanted, over, estimator, whiten=whiten, confound=regressed
    )
    return job.run(num_threads, progress)


def decode_confound(patterns: Patterns, target: str, confound: str, **options: Any) -> Patterns:
    """Run the same analysis on a confound in place of the brain (Goergen et al. 2018).

    What the confound alone decodes, any region that follows it could decode too.

    Parameters
    ----------
    patterns, target
        As in `decode`.
    confound
        A numeric column of the samples.
    **options
        Those of `decode`, but for ``over``.

    Returns
    -------
    Patterns
        With one region, named for the confound.
    """
    patterns = prepare_control(patterns, target, confound, "regress")
    values = numbers(patterns.samples, confound).to_numpy()[:, None]
    # A unit spread gives the penalty the meaning that it has for normalized betas.
    alone = Patterns(values / values.std(), patterns.samples, roles=patterns.roles)
    return decode(alone, target, over=Regions(np.array([1]), [confound]), **options)


def choose_measures(
    names: Sequence[str] | None, continuous: bool, behavior: pd.DataFrame | None = None
) -> list[MakeMeasure]:
    """The named measures, or the default one."""
    known = dict(REGRESSION_MEASURES if continuous else MEASURES)
    if behavior is not None and not continuous:
        known["similarity"] = partial(scores.similarity, behavior)
    if names is None:
        names = list(known)[:1]
    names = [names] if isinstance(names, str) else list(names)
    if not names or set(names) - set(known):
        raise InputError(
            f"measures takes {listing(MEASURES)} and, with behavior=, 'similarity'; for numbers, "
            f"{listing(REGRESSION_MEASURES)}."
        )
    return [known[name] for name in names]


def decision_values(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    splits: Any = BY_RUN,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    num_threads: int | None = None,
) -> Patterns:
    """The held-out decision values behind `decode`.

    Parameters
    ----------
    patterns, target, over, splits, center, whiten, estimator, num_threads
        As in `decode`.

    Returns
    -------
    Patterns
        One row per held-out ``sample`` (its position in `patterns`) and pair of classes. Values
        above zero favor the class named under ``positive``.
    """
    partitions = as_splits(splits).partitions(
        patterns.samples, target, center, predicts_numbers(estimator), roles=patterns.roles
    )
    job = cross_validate(patterns, partitions, [scores.decision], over, estimator, whiten=whiten)
    return job.run(num_threads)


def decode_across(
    patterns: Patterns, target: str, cue: str, *, splits: Any = BY_RUN, **options: Any
) -> Patterns:
    """Decode classes that have several cues each, testing on cues that did not train.

    What survives is the rule rather than the look of its cue. Every way to hold out one cue per
    class is averaged.

    Parameters
    ----------
    patterns, target, splits
        As in `decode`.
    cue
        The column of the cues.
    **options
        The other parameters of `decode`.

    Returns
    -------
    Patterns
        As in `decode`.
    """
    # The score is the mean over every way to hold out one cue of each class.
    pairings = cue_splits(patterns.samples, target, cue, as_splits(splits))
    results = [decode(patterns, target, splits=result, **options) for result in pairings]
    mean = sum(result.values for result in results) / len(results)
    return Patterns(mean, without_cues(results[0].samples, cue), results[0].space)


def mean_over_cues(jobs: Sequence[Job], cue: str) -> Job:
    """One job that averages those of `cue_splits`."""
    return jobs[0]._replace(
        maps=without_cues(jobs[0].maps, cue),
        measure=lambda block: np.mean([job.measure(block) for job in jobs], axis=0),
    )


def without_cues(maps: pd.DataFrame, cue: str) -> pd.DataFrame:
    """The labels of the mean over `cue_splits`."""
    return maps.drop(columns=[f"{side}_{result_name(cue)}" for side in ("train", "test")])


def cue_splits(samples: pd.DataFrame, target: str, cue: str, splits: LeaveOut) -> list[LeaveOut]:
    """`splits` once for every way to test on one cue per class and train on the others."""
    cues = column(samples, cue).groupby(column(samples, target)).unique()
    every = [name for names in cues for name in names]
    if len(set(every)) < len(every) or min(map(len, cues)) < 2:
        found = "; ".join(f"'{label}' has {listing(names)}" for label, names in cues.items())
        raise InputError(
            f"decoding across '{cue}' needs two or more cues for each '{target}', and each cue in "
            f"one class only, but {found}."
        )
    count = prod(map(len, cues))
    if count > MAX_CUE_PAIRINGS:
        raise InputError(f"'{cue}' gives {count:,} pairings; the limit is {MAX_CUE_PAIRINGS}.")
    return [
        replace(splits, train={cue: [c for c in every if c not in held]}, test={cue: list(held)})
        for held in product(*cues)
    ]
