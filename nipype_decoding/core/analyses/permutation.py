"""Label permutations within one participant."""

from collections.abc import Callable
from dataclasses import replace
from math import comb
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.confounds import prepare_control
from nipype_decoding.core.analyses.decoding import (
    BY_RUN,
    EVERYWHERE,
    choose_measures,
    cue_splits,
    mean_over_cues,
)
from nipype_decoding.core.analyses.fitting import cross_validate
from nipype_decoding.core.engine import Job
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.exchanges import find_exchanges
from nipype_decoding.core.group.resampling import tail
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.neighborhoods import Block, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.samples import TIME_COLUMNS
from nipype_decoding.core.splits import Partition, as_splits

MAX_LABEL_PERMUTATIONS = 100_000
_VALUES_AT_ONCE = 2**17  # Per neighborhood. Eight of them then fit in the cache.
_SCORE = -1
"""In place of a permutation's number: the true map, as it is compared with the maxima."""


def permutation_test(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    splits: Any = BY_RUN,
    across: str | None = None,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    measure: str | None = None,
    confound: str | None = None,
    control: str = "regress",
    n_permutations: int = 1000,
    n_null_maps: int = 0,
    seed: int = 0,
    num_threads: int | None = None,
    progress: bool | None = None,
    distances: bool = False,
) -> Patterns:
    """Test a score by permuting labels, alike in all voxels and bins.

    Trials swap labels within their run, blocks swap whole, and with one label per run or person
    those swap.

    Parameters
    ----------
    patterns, target, over, splits, center, whiten, estimator, confound, control
        As in `decode`.
    num_threads, progress
        Likewise.
    across
        The cue of `decode_across`.
    measure
        What is tested: by default ``accuracy``, or ``r`` for numbers; or ``auc`` or
        ``distinctness``. The last is the most sensitive. It is divided by each location's spread
        under permutation, so that noisy locations do not set the threshold for all.
    n_permutations
        Counting the true labels. Where no more than this exist, each is used once.
    n_null_maps
        Also return the maps of this many permutations, for `group_test`. The others are reduced to
        their maximum as they come.
    seed
        Of the permutations.
    distances
        Classify as `distance_to_bound` does, by the side of the boundary alone.

    Returns
    -------
    Patterns
        ``p``, corrected over all maps and locations, then ``null`` maps by ``permutation``, of
        which 0 is the true labeling.

    Examples
    --------
    >>> table = {"run": np.repeat(range(4), 6), "rule": list("AABBBA" * 4)}
    >>> values = np.random.default_rng(0).standard_normal((24, 20))
    >>> values[np.array(table["rule"]) == "A"] += 2
    >>> permutation_test(Patterns(values, table), "rule", n_permutations=100).values
    array([[0.01]])
    """
    if not 2 <= n_permutations <= MAX_LABEL_PERMUTATIONS:
        raise InputError(f"n_permutations must be from 2 to {MAX_LABEL_PERMUTATIONS:,}.")
    splits = as_splits(splits)
    continuous = predicts_numbers(estimator)
    wanted = choose_measures([measure] if measure else None, continuous)
    if confound:
        patterns = prepare_control(patterns, target, confound, control)

    # A plan pairs each set's partition with its labelings. Decoding across cues has several.
    plans = []
    for variant in cue_splits(patterns.samples, target, across, splits) if across else [splits]:
        partitions = variant.partitions(
            patterns.samples, target, center, continuous, roles=patterns.roles
        )
        labelings = _labelings(patterns, partitions, n_permutations, seed)
        plans.append(list(zip(partitions, labelings, strict=True)))

    def permuted(part: slice) -> Job:
        jobs = [
            cross_validate(
                patterns,
                [_relabeled(partition, labelings[part]) for partition, labelings in plan],
                wanted,
                over,
                estimator,
                whiten=whiten,
                distances=distances,
                blind=True,
                confound=confound if control == "regress" else None,
            )
            for plan in plans
        ]
        return mean_over_cues(jobs, across) if across else jobs[0]

    # Fewer than were asked for, where fewer exist.
    count = min(len(plan[0][1]) for plan in plans)
    size = sum(_count_decisions(partition) for partition, _ in plans[0])
    # The spread under permutation needs all permutations of a location at once.
    studentize = measure == "distinctness"
    if studentize:
        n_weights = sum(len(p.rows) * len(p.folds) * len(p.classes) for p, _ in plans[0])
        work = f"{count:,} permutations of distinctness"
        require_memory(40e-9 * count * n_weights * len(plans), work, "Use fewer.")
    return summarize_null(
        permuted,
        count,
        step=count if studentize else _VALUES_AT_ONCE // size,
        n_null_maps=n_null_maps,
        studentize=studentize,
        num_threads=num_threads,
        progress=progress,
    )


def _count_decisions(partition: Partition) -> int:
    return len(partition.tests) * (1 if partition.continuous else comb(len(partition.classes), 2))


def summarize_null(
    permuted: Callable[[slice], Job],
    count: int,
    *,
    step: int,
    n_null_maps: int,
    sign: int = 1,
    studentize: bool = False,
    tag: str = "",
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Patterns:
    """Corrected p-values from `count` permutations, taken `step` at a time.

    `permuted` gives a slice of them, numbered from 0. `sign` is the direction of an effect, and
    `tag` ends the names of the statistics. To `studentize`, all must come in one step.
    """
    # Each permutation's highest score anywhere. Their distribution corrects for all tests.
    maxima = np.full(count, -np.inf)
    parts = []
    for first in range(0, count, max(step, 1)):
        job = permuted(slice(first, min(first + max(step, 1), count)))
        job.maps["permutation"] += first
        reduced = _reduced(job, n_null_maps, sign, studentize, maxima)
        parts.append(reduced.run(num_threads, progress))
    kept = Patterns.stack([parts[0], *filter(len, parts[1:])])
    is_score = kept.samples["permutation"].to_numpy() == _SCORE
    scores = kept.take(is_score)
    labels = scores.samples.drop(columns="permutation").assign(
        statistic=f"p{tag}", n_permutations=count, smallest_p=1 / count
    )

    # The small margin lets a maximum that ties with the score count, despite rounding.
    p_values = np.where(np.isnan(scores.values), np.nan, tail(maxima, scores.values - 1e-10))
    if not n_null_maps:
        return Patterns(p_values, labels, kept.space)
    nulls = kept.take(~is_score).assign(statistic=f"null{tag}")
    p = Patterns(p_values.astype(np.float32), labels, kept.space)
    return Patterns.stack([p, nulls.replace(values=nulls.values.astype(np.float32))])


def _reduced(job: Job, n_kept: int, sign: int, studentize: bool, maxima: np.ndarray) -> Job:
    """A job that keeps the first permutations' maps, and raises `maxima` by those of all."""
    numbers = job.maps["permutation"].to_numpy()
    chance = job.maps[["chance"]].to_numpy()
    # Permutations x maps: the rows of the job's result.
    by_permutation = np.argsort(numbers, kind="stable").reshape(len(set(numbers)), -1)
    lock = Lock()

    def measure(block: Block) -> np.ndarray:
        values = job.measure(block)[:, : len(block.starts) - 1]
        scores = sign * (values - chance)
        if studentize:
            null = scores[by_permutation]
            # The null's mean is zero, so its root mean square is its spread.
            scores[by_permutation] = null / np.sqrt((null**2).mean(axis=0)).clip(1e-300)
        with lock:
            np.fmax.at(maxima, numbers, np.fmax.reduce(scores, axis=1))
        return np.vstack([scores[numbers == 0], values[numbers < n_kept]])

    maps = [job.maps[numbers == 0].assign(permutation=_SCORE), job.maps[numbers < n_kept]]
    return job._replace(maps=pd.concat(maps), measure=measure)


def _relabeled(partition: Partition, labelings: np.ndarray) -> Partition:
    """More folds on the same Gram matrix."""
    n_maps = len(partition.maps)
    # Each permutation's folds count toward maps of their own.
    folds = [
        fold._replace(labels=labels, maps=fold.maps + number * n_maps)
        for number, labels in enumerate(labelings)
        for fold in partition.folds
    ]
    maps = pd.DataFrame({"permutation": range(len(labelings))}).merge(partition.maps, how="cross")
    return replace(partition, folds=folds, maps=maps)


def _labelings(
    patterns: Patterns, partitions: list[Partition], wanted: int, seed: int
) -> list[np.ndarray]:
    """For each partition, permutations x rows of labels. The first row is the truth."""
    # The bins of one set share their permutations, so they must keep its order or all ignore it.
    keys = [
        tuple(partition.maps.drop(columns=list(TIME_COLUMNS), errors="ignore").iloc[0])
        for partition in partitions
    ]
    exchanges = [
        find_exchanges(
            patterns.samples.iloc[partition.rows],
            patterns.roles,
            partition,
            patterns.values[partition.rows],
        )
        for partition in partitions
    ]
    for position, key in enumerate(keys):
        labels = partitions[position].folds[0].labels
        alike = [
            other
            for other, other_key, partition in zip(exchanges, keys, partitions, strict=True)
            if other_key == key and np.array_equal(partition.folds[0].labels, labels)
        ]
        exchanges[position] = min(alike, key=lambda option: option.n_relabelings)
    counts = {option.n_relabelings for option in exchanges}
    # Where all relabelings can be tried, the test is exact.
    if len(counts) == 1 and counts.pop() <= wanted:
        drawn = [option.every(np.random.default_rng([seed, 0])) for option in exchanges]
    else:
        sets = list(dict.fromkeys(keys))
        drawn = [
            option.draw(wanted, np.random.default_rng([seed, sets.index(key)]))
            for option, key in zip(exchanges, keys, strict=True)
        ]
    return [labelings.astype(np.int16) for labelings in drawn]
