"""Distance to bound: does a pattern's distance from the boundary predict the reaction time?

Grootswagers, Cichy and Carlson (2018), NeuroImage 179:252-262.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.analyses.fitting import MakeMeasure, cross_validate
from nipype_decoding.core.analyses.measures import (
    Measure,
    Outcome,
    accuracy,
    decision,
    held_out_samples,
    unit_length,
)
from nipype_decoding.core.analyses.permutation import permutation_test, summarize_null
from nipype_decoding.core.engine import Job
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.folds import with_folds
from nipype_decoding.core.kernels.scoring import count_below
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.roles import Roles, level_codes
from nipype_decoding.core.splits import Fold, LeaveOut, Partition, as_splits
from nipype_decoding.core.tables import column, numbers

_FEWEST_TIMES = 3
_PERMUTATIONS_AT_ONCE = 8192


def distance_to_bound(
    patterns: Patterns,
    target: str,
    response_time: str = "response_time",
    *,
    over: Neighborhoods = EVERYWHERE,
    splits: Any = None,
    in_sample: bool = False,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    exemplar: str | None = None,
    with_distances: bool = False,
    n_permutations: int = 0,
    n_null_maps: int = 0,
    seed: int = 0,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Patterns:
    """Decode two classes, and correlate distances with reaction times within each class.

    A slow trial has a larger response for that reason alone, which would move it toward or away
    from the boundary. The distances of centered single trials are therefore measured without the
    mean pattern's direction, and their times less each run's mean.

    Parameters
    ----------
    patterns, target, over, center, whiten, estimator, num_threads, progress
        As in `decode`.
    response_time
        The column of reaction times. Samples without one are decoded but not correlated.
    splits
        By default runs are held out; without a ``run`` column, a ``fold`` column or four folds.
    in_sample
        Measure distances on the training patterns, as published. Most then tie on the margin.
        Accuracy is held out either way.
    exemplar
        The column that names the stimuli. Each one's distances are then averaged, and its part of
        the correlation is returned as ``rhoPart``, which `group_test` tests over stimuli.
    with_distances
        Also return each sample's ``distance``, which is positive on its own class's side.
    n_permutations, n_null_maps, seed
        Also run `permutation_test`, and test ``rho`` likewise (``pRho`` and ``nullRho``) by
        permuting reaction times within class and held-out group.

    Returns
    -------
    Patterns
        ``accuracy``, and Spearman's ``rho`` per ``class``: negative where far patterns are fast.
    """
    if predicts_numbers(estimator):
        raise InputError("A boundary needs a classifier, and this estimator is a regression.")
    patterns = with_folds(patterns, target)
    samples = patterns.samples
    roles = patterns.roles
    splits = as_splits(splits or LeaveOut())
    held_out = prepare(samples, target, response_time, splits, center, roles)
    measured = [_in_sample(partition) for partition in held_out] if in_sample else held_out
    times = numbers(samples, response_time).to_numpy()

    # Single trials of one person, as against patterns of exemplars.
    are_trials = center and bool(roles.scans) and not (roles.exemplar or exemplar)
    items = _items(samples, roles, times, exemplar, are_trials)

    def fitting(partitions: list[Partition], wanted: list[MakeMeasure], of_times: bool) -> Job:
        options: dict[str, Any] = {"whiten": whiten, "without_amplitude": are_trials and of_times}
        return cross_validate(
            patterns, partitions, wanted, over, estimator, distances=True, **options
        )

    wanted: list[MakeMeasure] = [partial(_rho, items, items.times[None])]
    if exemplar:
        wanted.append(partial(_rho_parts, items))
    if with_distances:
        wanted.append(partial(_distance, samples, roles, exemplar, times))
    if in_sample or are_trials:
        # Accuracy comes from other fits than the distances here, and so takes a job of its own.
        jobs = [fitting(held_out, [accuracy], False), fitting(measured, wanted, True)]
    else:
        jobs = [fitting(held_out, [accuracy, *wanted], False)]
    parts = [job.run(num_threads, progress) for job in jobs]
    if not n_permutations:
        return Patterns.stack(parts)

    # Two null distributions: permuted labels for accuracy, and permuted times for the correlation.
    shuffled = _shuffled(items, held_out, n_permutations, seed)
    running: dict[str, Any] = {
        "n_null_maps": n_null_maps,
        "num_threads": num_threads,
        "progress": progress,
    }
    of_labels = permutation_test(
        patterns,
        target,
        over=over,
        splits=splits,
        center=center,
        whiten=whiten,
        estimator=estimator,
        n_permutations=n_permutations,
        seed=seed,
        distances=True,
        **running,
    )
    of_times = summarize_null(
        lambda part: fitting(measured, [partial(_rho, items, shuffled[part], numbered=True)], True),
        n_permutations,
        step=_PERMUTATIONS_AT_ONCE // len(held_out),
        sign=-1,
        tag="Rho",
        **running,
    )
    return Patterns.stack([*parts, of_labels, of_times])


class _Items(NamedTuple):
    """What is correlated: trials, or exemplars that may each have several samples."""

    codes: np.ndarray
    """Each sample's item."""
    times: np.ndarray
    names: np.ndarray
    """Both per item."""


def _items(
    samples: pd.DataFrame, roles: Roles, times: np.ndarray, exemplar: str | None, by_scan: bool
) -> _Items:
    if by_scan:  # People speed up from run to run, and distances are centered within runs.
        scans = roles.scan_codes(samples)
        times = times - pd.Series(times).groupby(scans).transform("mean").to_numpy()
    # Where the role only names the folds, the rows are exemplars already.
    if not exemplar and roles.exemplar and roles.exemplar != roles.fold:
        exemplar = roles.exemplar
    if not exemplar:
        return _Items(np.arange(len(samples)), times, np.arange(len(samples)))
    codes = level_codes(samples, [exemplar])
    medians = pd.Series(times).groupby(codes).median().to_numpy()
    return _Items(codes, medians, column(samples, exemplar).groupby(codes).first().to_numpy())


def prepare(
    samples: pd.DataFrame,
    target: str,
    response_time: str,
    splits: LeaveOut,
    center: bool,
    roles: Roles,
) -> list[Partition]:
    """Split the samples, and refuse what cannot be correlated."""
    partitions = splits.partitions(samples, target, center, roles=roles)
    times = numbers(samples, response_time).to_numpy()
    for partition in partitions:
        if len(partition.classes) != 2:
            raise InputError(
                f"A boundary lies between two classes, but '{target}' has "
                f"{listing(partition.classes)}. Keep two of them."
            )
        for cell in _cells(partition, _items(samples, roles, times, None, False)):
            count = len(set(times[partition.rows[partition.tests[cell.tests]]]))
            if count < _FEWEST_TIMES:
                raise InputError(
                    f"Class '{partition.classes[cell.label]}' of '{target}' has {count} "
                    f"different reaction times, and a correlation needs {_FEWEST_TIMES}. Check "
                    "that there are reaction times, and that the tables name the exemplars alike."
                )
    return partitions


def _in_sample(partition: Partition) -> Partition:
    if len(partition.maps) > 1:
        raise InputError("In-sample distances cannot be combined with cross-classification.")
    every = np.arange(len(partition.rows))
    return replace(partition, folds=[Fold(every, every, 0 * every, partition.folds[0].labels)])


class _Cell(NamedTuple):
    """The items of one map and class that have a reaction time."""

    map: int
    label: int
    tests: np.ndarray
    items: np.ndarray
    averaging: np.ndarray | None
    """Items x tests, where an item has several."""

    def ranks(self, decisions: np.ndarray) -> np.ndarray:
        """Items x neighborhoods: the ranks of their distances, centered and of length 1."""
        positions = self.tests
        if self.averaging is not None:
            # An exemplar's distance is the mean over its samples.
            decisions = (self.averaging @ decisions[:, self.tests, 0])[:, :, None]
            positions = np.arange(len(self.items))
        ranks = count_below(np.ascontiguousarray(decisions), 0, positions, positions)
        # The first class lies on the negative side.
        return (2 * self.label - 1) * unit_length(ranks, axis=0)


def _cells(partition: Partition, items: _Items) -> list[_Cell]:
    tests = held_out_samples(partition)
    item_of_test = items.codes[partition.rows[partition.tests]]
    cells = []
    for rows in group_rows(tests, ["map", "label"]):
        timed = rows[np.isfinite(items.times[item_of_test[rows]])]
        members = pd.unique(item_of_test[timed])
        averaging = None
        if len(members) < len(timed):
            averaging = members[:, None] == item_of_test[timed]
            averaging = averaging / averaging.sum(axis=1, keepdims=True)
        number, label = tests[["map", "label"]].iloc[rows[0]]
        cells.append(_Cell(number, label, timed, members, averaging))
    return cells


def _time_ranks(times: np.ndarray) -> np.ndarray:
    return unit_length(pd.DataFrame(times).rank(axis=1).to_numpy(), axis=1)


def _labels(partition: Partition, cells: list[_Cell], repeats: Any) -> pd.DataFrame:
    rows, labels = np.repeat([cell[:2] for cell in cells], repeats, axis=0).T
    return partition.maps.iloc[rows].assign(chance=0.0, **{"class": partition.classes[labels]})


def _rho(items: _Items, times: np.ndarray, partition: Partition, numbered: bool = False) -> Measure:
    """Spearman's correlation with each row of `times`, which is versions x items."""
    cells = _cells(partition, items)
    # With both sets of ranks centered and of length 1, their product is the correlation.
    weights = [_time_ranks(times[:, cell.items]) for cell in cells]
    maps = _labels(partition, cells, len(times)).assign(statistic="rho")
    if numbered:
        maps["permutation"] = np.tile(np.arange(len(times)), len(cells))

    def compute(outcome: Outcome) -> np.ndarray:
        pairs = zip(weights, cells, strict=True)
        return np.vstack([ranks @ cell.ranks(outcome.decisions) for ranks, cell in pairs])

    return Measure(maps, compute, needs_decisions=True)


def _rho_parts(items: _Items, partition: Partition) -> Measure:
    """The product of each exemplar's two standardized ranks. Their mean is the correlation."""
    cells = _cells(partition, items)
    weights = [len(cell.items) * _time_ranks(items.times[None, cell.items]).T for cell in cells]
    maps = _labels(partition, cells, [len(cell.items) for cell in cells])
    names = np.concatenate([items.names[cell.items] for cell in cells])

    def compute(outcome: Outcome) -> np.ndarray:
        pairs = zip(weights, cells, strict=True)
        return np.vstack([ranks * cell.ranks(outcome.decisions) for ranks, cell in pairs])

    return Measure(maps.assign(statistic="rhoPart", exemplar=names), compute, needs_decisions=True)


def _distance(
    samples: pd.DataFrame,
    roles: Roles,
    exemplar: str | None,
    times: np.ndarray,
    partition: Partition,
) -> Measure:
    raw = decision(partition)
    labels = held_out_samples(partition)["label"].to_numpy()
    rows = raw.maps["sample"].to_numpy()
    sources = {
        "run": roles.scans[-1] if roles.scans and not roles.exemplar else None,
        "trial": roles.trial,
        "exemplar": exemplar or roles.exemplar,
    }
    known = {
        name: column(samples, source).to_numpy()[rows] for name, source in sources.items() if source
    }
    known |= {"class": partition.classes[labels], "response_time": times[rows]}
    maps = raw.maps.drop(columns=["negative", "positive"]).assign(statistic="distance", **known)
    # Distances count as positive on the correct side of the boundary.
    signs = (2 * labels - 1)[:, None]
    return Measure(maps, lambda outcome: signs * raw.compute(outcome), needs_decisions=True)


def _shuffled(items: _Items, partitions: list[Partition], count: int, seed: int) -> np.ndarray:
    """Permutations x items. Folds differ in their offset, so times stay within their fold."""
    shuffled = np.tile(items.times, (count, 1))
    for partition in partitions:
        rng = np.random.default_rng(seed)  # Anew, so that all bins share their draws.
        tests = held_out_samples(partition)
        item_of_test = items.codes[partition.rows[partition.tests]]
        for cell in group_rows(tests, ["fold", "map", "label"]):
            members = pd.unique(item_of_test[cell])
            timed = members[np.isfinite(items.times[members])]
            # Row 0 keeps the true times.
            shuffled[1:, timed] = rng.permuted(np.tile(items.times[timed], (count - 1, 1)), axis=1)
    return shuffled
