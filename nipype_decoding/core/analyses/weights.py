"""What a linear decoder weighs, and what the brain does (Haufe et al. 2014, NeuroImage 87:96)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.engine import place
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import (
    class_pairs,
    pair_differences,
    relative_lengths,
    rows_of,
)
from nipype_decoding.core.estimators.choice import Estimator, make_fitter, predicts_numbers, resolve
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.gram import tile
from nipype_decoding.core.neighborhoods import Block, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.scaling import TrainingNoise
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.splits import Fold, LeaveOut, Partition
from nipype_decoding.core.whitening import Noise


def weight_maps(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    by: str | Sequence[str] = (),
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
) -> Patterns:
    """Fit a linear estimator to all runs, in the whole brain or in each region.

    Parameters
    ----------
    patterns, target, over, center, whiten, estimator
        As in `decode`.
    by
        Columns whose levels are analyzed separately.

    Returns
    -------
    Patterns
        In the space of `patterns`, per ``contrast`` of two classes: the ``weight`` of each feature,
        and the activation ``pattern``, which is the feature's change per unit of the decoder's
        output. A feature that only cancels noise has a weight, but no pattern. Patterns of time
        bins are per SD of that output, so that they can be compared over time.
    """
    estimator = resolve(estimator)
    check_linear(estimator, patterns.roles)
    splits = LeaveOut(by=by)
    partitions = splits.partitions(
        patterns.samples, target, center, predicts_numbers(estimator), roles=patterns.roles
    )
    values, layout = place(patterns, over)
    if not isinstance(layout.space, Features):
        raise InputError("Weight maps need regions or the whole brain, as searchlights overlap.")
    noise = Noise(patterns.noise, layout.usable) if whiten and patterns.noise is not None else None
    is_over_time = patterns.roles.bin in ([by] if isinstance(by, str) else by)
    results = []
    for partition in partitions:
        data = rows_of(values, partition)
        names = _contrasts(partition, target)
        factors = np.ones(data.shape[1])
        if noise:
            factors = 1 / noise.spreads
        elif whiten and center:
            level = TrainingNoise(data, partition, blind=False)
            if level.is_uneven():
                factors = level.factors(np.arange(len(data)))
        maps = np.full((2, len(names), len(patterns.space)), np.nan)
        for features in layout.block(slice(None)).lists():
            centered = data[:, features] - data[:, features].mean(axis=0)
            scaled = centered * factors[features]
            if noise:  # The whitening is symmetric, so it also carries the weights back.
                weights = _weights(noise.decorrelated(scaled, features), partition, estimator)
                weights = noise.decorrelated(weights, features) * factors[features]
            else:
                weights = _weights(scaled, partition, estimator) * factors[features]
            for i, rows in enumerate(_rows(partition)):
                spread = centered[rows] - centered[rows].mean(axis=0)
                output = spread @ weights[i]
                # The activation pattern is each feature's regression on the decoder's output.
                pattern = output @ spread / (output @ output or 1)
                if is_over_time:  # A decoder of noise has small outputs, and so a large pattern.
                    pattern *= output.std()
                maps[:, i, layout.usable[features]] = weights[i], pattern
        labels = partition.maps.iloc[[0] * len(names)].assign(contrast=names, chance=0.0)
        results += [
            Patterns(part, labels.assign(statistic=name), patterns.space)
            for name, part in zip(("weight", "pattern"), maps, strict=True)
        ]
    return Patterns.stack(results)


def check_linear(estimator: Any, roles: Roles) -> None:
    """Refuse what has no single weight per feature."""
    estimator = resolve(estimator)
    if isinstance(estimator, Estimator) and not estimator.recipe.is_linear:
        raise InputError(
            f"'{estimator.name}' is not linear, so it has no weights. Use another estimator."
        )
    if roles.lag:
        raise InputError(
            "Spatiotemporal patterns have no single weight per voxel. Use other samples."
        )


def _contrasts(partition: Partition, target: str) -> list[str]:
    names = partition.classes
    if partition.continuous:
        return [target]
    return [f"{names[j]} > {names[i]}" for i, j in class_pairs(len(names))]


def _rows(partition: Partition) -> list[np.ndarray]:
    labels = partition.folds[0].labels
    if partition.continuous:
        return [labels >= 0]
    return [np.isin(labels, pair) for pair in class_pairs(len(partition.classes))]


def _weights(data: np.ndarray, partition: Partition, estimator: Any) -> np.ndarray:
    """Pairs x features, of the estimator as it is fitted to all rows."""
    from sklearn.base import clone  # A second to import.

    from nipype_decoding.core.estimators import adapter

    every = np.arange(len(data))
    fold = Fold(every, every, 0 * every, partition.folds[0].labels)
    model = estimator
    if isinstance(estimator, Estimator):
        if estimator.is_compiled and estimator.name != "logistic":  # That one standardizes.
            return _compiled_weights(data, replace(partition, folds=[fold]), estimator)
        model = estimator.to_sklearn(partition.is_centered, rescale=False)
    targets = adapter.targets_for(adapter.class_names(model, partition), partition, fold)
    model = clone(adapter.with_inner_folds(model, partition, fold)).fit(data, targets)
    model = getattr(model, "best_estimator_", model)
    *steps, last = [step for _, step in getattr(model, "steps", [("", model)])]
    if not hasattr(last, "coef_"):
        raise InputError(f"{last!r} is not linear, so it has no weights. Use a linear estimator.")
    weights = np.atleast_2d(last.coef_)
    if len(weights) > 1:  # libsvm has one row per pair, and the others one per class.
        weights = -weights if adapter.votes_by_pairs(last) else pair_differences(weights.T).T

    # Each step before the classifier is undone, back to the original features.
    for step in reversed(steps):
        if hasattr(step, "get_support"):
            weights = step.inverse_transform(weights)
        elif hasattr(step, "components_") and not getattr(step, "whiten", False):
            weights = weights @ step.components_
        elif hasattr(step, "with_std"):
            weights = weights / (step.scale_ if step.with_std else 1)
        else:
            raise InputError(f"Weights cannot be traced back through {step!r}. Leave it out.")
    return weights


def _compiled_weights(data: np.ndarray, partition: Partition, estimator: Estimator) -> np.ndarray:
    """These weights are sums of the patterns, so the outputs for those determine them."""
    (fold,) = partition.folds
    block = Block(np.array([0, data.shape[1]]), np.arange(data.shape[1], dtype=np.uint32))
    fitter = make_fitter(partition, estimator)
    outputs = fitter.held_out(BlockData(tile(data), block), True)[1][0, :, :, 0]
    lengths = np.ones(len(data))
    if partition.is_centered and not partition.continuous:
        lengths = relative_lengths(np.einsum("ij,ij->i", data, data), fold)
    # Each output is (weights x pattern) / length + intercept, and the patterns add up to zero.
    outputs = outputs - np.average(outputs, axis=0, weights=lengths)
    return np.linalg.lstsq(data, outputs * lengths[:, None], rcond=1e-9)[0].T
