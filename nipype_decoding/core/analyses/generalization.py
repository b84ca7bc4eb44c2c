"""Training at each time and testing at every other, for many trials and times.

The general engine would need the products of all trials at all times with one another. Here each
time's model is fitted once and applied to all times. Every pair of times then stands where a
neighborhood usually does, so the same measures serve.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.distinctness import distinctness, fold_weights
from nipype_decoding.core.analyses.fitting import MakeMeasure
from nipype_decoding.core.analyses.measures import Outcome
from nipype_decoding.core.engine import place
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import numbered_folds, pair_differences, rows_of
from nipype_decoding.core.estimators.choice import Estimator, predicts_numbers, resolve
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.roles import level_codes
from nipype_decoding.core.samples import result_labels
from nipype_decoding.core.scaling import TrainingNoise
from nipype_decoding.core.splits import Fold, LeaveOut, Partition
from nipype_decoding.core.threads import threaded_map
from nipype_decoding.core.whitening import Noise

_VALUES_AT_ONCE = 2**22
_FEWEST_ROWS = 1000


def is_long_generalization(patterns: Patterns, splits: LeaveOut, over: Neighborhoods) -> bool:
    """Whether `generalize` is the faster way to decode these."""
    time = patterns.roles.bin
    is_over_time = bool(time) and splits.train == splits.test == time and not patterns.roles.lag
    return is_over_time and len(patterns) >= _FEWEST_ROWS and not over.gives_maps


def split_trials(
    patterns: Patterns, target: str, splits: LeaveOut, center: bool, estimator: Any
) -> tuple[np.ndarray, list[Partition]]:
    """Trials x times of rows, and the partitions of the trials."""
    by_time = group_rows(patterns.samples, [str(patterns.roles.bin)])
    labels = level_codes(patterns.samples, [target, *patterns.roles.held_out])
    if not all(np.array_equal(labels[rows], labels[by_time[0]]) for rows in by_time):
        raise InputError("Every time needs the same trials, in the same order.")
    partitions = replace(splits, train=None, test=None).partitions(
        patterns.samples.iloc[by_time[0]],
        target,
        center,
        predicts_numbers(estimator),
        roles=patterns.roles,
    )
    return np.transpose(by_time), partitions


def generalize(
    patterns: Patterns,
    target: str,
    wanted: Sequence[MakeMeasure],
    *,
    over: Neighborhoods,
    splits: LeaveOut,
    center: bool,
    whiten: bool,
    estimator: Any,
    num_threads: int | None,
) -> Patterns:
    """What `decode` gives with ``LeaveOut(train="bin", test="bin")``."""
    rows, partitions = split_trials(patterns, target, splits, center, estimator)
    values, layout = place(patterns, over)
    needed_gb = 24e-9 * rows.size * layout.largest
    require_memory(needed_gb, f"Generalizing over {rows.shape[1]} times", "Use fewer times.")
    noise = Noise(patterns.noise, layout.usable) if whiten and patterns.noise is not None else None
    first_trial = patterns.samples.iloc[rows[0]]
    time_columns = filter(None, [patterns.roles.bin, patterns.roles.time])
    times = pd.DataFrame(
        result_labels({name: first_trial[name] for name in time_columns}, patterns.roles)
    )

    # Every training time with every test time.
    pairs = times.add_prefix("train_").merge(times.add_prefix("test_"), how="cross")
    results = []
    for partition in partitions:
        maps = pd.concat([make(partition).maps for make in wanted]).merge(pairs, how="cross")
        found = np.full((len(maps), len(layout.space)), np.nan)
        for location, features in zip(
            layout.locations, layout.block(slice(None)).lists(), strict=True
        ):
            series = values if len(features) == values.shape[1] else values[:, features]
            if noise:
                series = noise.decorrelated(series / noise.spreads[features], features)
            # A trial's times are centered as one long pattern, and then parted again.
            data = rows_of(series.take(rows, axis=0).reshape(len(rows), -1), partition)
            job = _Generalization(data.reshape(len(data), len(times), -1), partition, estimator)
            if not noise:
                job.find_noise_level(rescale=whiten and center)
            found[:, location] = job.run(wanted, num_threads).ravel()
        results.append(Patterns(found, maps, layout.space))
    return results[0] if len(results) == 1 else Patterns.stack(results)


class _Generalization:
    """Trials x times x features of one neighborhood."""

    def __init__(self, data: np.ndarray, partition: Partition, estimator: Any) -> None:
        self._data = data
        self._partition = partition
        self._estimator = resolve(estimator)
        self._factors = np.ones((len(partition.folds), data.shape[2]))
        self._variances = np.ones(len(partition.folds))

    def find_noise_level(self, rescale: bool) -> None:
        """From a few of the times, which all share their features' units."""
        levels = [
            TrainingNoise(self._data[:, time], self._partition, blind=False)
            for time in np.unique(np.linspace(0, self._data.shape[1] - 1, 5).astype(int))
        ]
        is_uneven = rescale and any(level.is_uneven() for level in levels)
        for number, fold in enumerate(self._partition.folds):
            if is_uneven:
                self._factors[number] = np.mean([level.factors(fold.train) for level in levels], 0)
            else:
                self._variances[number] = np.mean([level.variance(fold.train) for level in levels])

    def run(self, wanted: Sequence[MakeMeasure], num_threads: int | None) -> np.ndarray:
        """Maps x training times x test times."""
        partition = self._partition
        n_times = self._data.shape[1]
        scorers = {make: make(partition) for make in wanted if make is not distinctness}
        n_pairs = 1 if partition.continuous else len(partition.classes) ** 2 // 2

        # Training times are taken a few at a time, so that their decisions fit in memory.
        step = max(1, _VALUES_AT_ONCE // (n_times * len(partition.tests) * n_pairs))
        tested = [self._test_patterns(number, fold) for number, fold in enumerate(partition.folds)]

        with_decisions = any(scorer.needs_decisions for scorer in scorers.values())

        def measure(first: int) -> np.ndarray:
            times = slice(first, min(first + step, n_times))
            outcome = self._outcome(times, tested, with_decisions) if scorers else None
            parts = []
            for make in wanted:
                if outcome and make in scorers:
                    padded = scorers[make].compute(outcome)
                    # The test times were padded to whole lanes.
                    padded = padded.reshape(len(padded), times.stop - first, -1)
                    parts.append(padded[:, :, :n_times].reshape(len(padded), -1))
                else:
                    parts.append(self._distinctness(times))
            return np.vstack(parts)

        return np.hstack(list(threaded_map(measure, range(0, n_times, step), num_threads)))

    def _test_patterns(self, number: int, fold: Fold) -> np.ndarray:
        """Groups of times x tests x lanes x features, which is how the measures want their scores.

        They have the length 1 where they will get the training length.
        """
        n_times = self._data.shape[1]
        # The last time is repeated to fill the lanes.
        times = np.minimum(np.arange(-(-n_times // WIDTH) * WIDTH), n_times - 1)
        test = self._data[fold.test[:, None], times.reshape(-1, 1, WIDTH)]
        test *= self._factors[number]
        if self._rescales:
            test /= np.sqrt(np.einsum("...p,...p", test, test)).clip(1e-300)[..., None]
        return test

    @property
    def _rescales(self) -> bool:
        return self._partition.is_centered and not self._partition.continuous

    def _outcome(self, times: slice, tested: list[np.ndarray], with_decisions: bool) -> Outcome:
        n_groups = (times.stop - times.start) * len(tested[0])
        predicted = np.empty((n_groups, len(self._partition.tests), WIDTH))
        decisions = []
        for number, (tests, fold) in enumerate(numbered_folds(self._partition)):
            train = self._data[fold.train, times].swapaxes(0, 1)
            train *= self._factors[number]
            lengths = np.ones(len(train))
            if self._rescales:
                lengths = np.sqrt(np.einsum("bnp,bnp->b", train, train) / len(fold.train))
            guesses, values = self._fit_and_apply(fold, train, lengths, tested[number])
            predicted[:, tests] = guesses.reshape(n_groups, -1, WIDTH)
            if with_decisions:
                decisions.append(values.reshape(n_groups, len(fold.test), WIDTH, -1).mT)
        joined = (
            np.ascontiguousarray(np.concatenate(decisions, axis=1)) if decisions else np.empty(0)
        )
        return Outcome(predicted, joined, views=[], variances=self._variances)

    def _fit_and_apply(
        self, fold: Fold, train: np.ndarray, lengths: np.ndarray, test: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predictions and decision values, as training times x (test times x tests)."""
        partition = self._partition
        estimator = self._estimator
        test = test.reshape(-1, test.shape[-1])
        is_plain = isinstance(estimator, Estimator) and estimator.is_compiled

        # A closed form fits all training times at once, and applies them in one product.
        if is_plain and estimator.recipe.solve and not estimator.is_tuned:
            targets = partition.targets(fold) if partition.continuous else fold.labels[fold.train]
            weights, offsets = estimator.recipe.solve(train, targets, *estimator.penalties)
            # Scaling the weights spares scaling all tests anew for each training time.
            weights = weights * lengths[:, None, None]
            if weights.shape[1] == 2:  # One decision value says all.
                weights = np.diff(weights, axis=1)
                offsets = np.diff(offsets, axis=1)
            scores = weights.reshape(-1, test.shape[1]) @ test.T
            scores += offsets.reshape(-1, 1)
            scores = scores.reshape(*offsets.shape, -1).mT
            if partition.continuous:
                return scores[:, :, 0], scores
            if scores.shape[2] == 1:
                return scores[:, :, 0] > 0, scores
            return scores.argmax(axis=2), pair_differences(scores)

        from nipype_decoding.core.estimators.adapter import Adapter  # A second to import.

        if isinstance(estimator, Estimator):
            estimator = estimator.to_sklearn(partition.is_centered)

        # Any other estimator is fitted one time after another.
        adapter = Adapter(replace(partition, folds=[fold]), estimator, distances=False)
        outputs = [
            adapter.apply(adapter.fit(0, patterns), test * length, decisions=True)
            for patterns, length in zip(train, lengths, strict=True)
        ]
        return np.array([pair[0] for pair in outputs]), np.array([pair[1] for pair in outputs])

    def _distinctness(self, times: slice) -> np.ndarray:
        all_weights, n_pairs = fold_weights(self._partition)
        total = 0
        for weights, factors, variance in zip(
            all_weights, self._factors, self._variances, strict=True
        ):
            # c numbers the classes, t the training times, u the test times, p the features and m
            # the maps.
            means = np.einsum("nc,ntp->ctp", weights.means, self._data[:, times] * factors**2)
            contrasts = weights.contrasts.toarray().reshape(len(n_pairs), len(weights.test), -1)
            tests = np.tensordot(contrasts, self._data[weights.test], axes=(1, 0))
            total += np.einsum("ctp,mcup->mtu", means, tests, optimize=True) / variance
        return np.reshape(total, (len(n_pairs), -1)) / (n_pairs[:, None] * self._data.shape[2])
