"""From a held-out pattern back to its stimulus."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.analyses.encoding.prediction import VoxelModels
from nipype_decoding.core.analyses.encoding.ridge import TunedRidge
from nipype_decoding.core.analyses.encoding.stimuli import (
    Channels,
    FeatureSet,
    Split,
    Stimuli,
    feature_table,
)
from nipype_decoding.core.choices import RECONSTRUCTIONS
from nipype_decoding.core.engine import place, walk
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.neighborhoods import Block, Layout, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import column, numbers

MAX_RECONSTRUCTED_VALUES = 20_000_000
_Inverse = Callable[[np.ndarray], np.ndarray]
"""From a neighborhood's features to test samples x stimulus features, less the training mean."""


def reconstruct(
    patterns: Patterns,
    stimulus: str,
    features: FeatureSet,
    *,
    method: str | None = None,
    prior: pd.DataFrame | None = None,
    over: Neighborhoods = EVERYWHERE,
    by: str | Sequence[str] = (),
    center: bool = True,
    num_threads: int | None = None,
) -> Patterns:
    """Estimate each held-out sample's features, such as its pixels.

    Parameters
    ----------
    patterns, stimulus, features, by, center, num_threads
        As in `encode`.
    over
        As in `decode`.
    method
        ``ml`` inverts the voxels' models by maximum likelihood. It is the default for `Channels`,
        and is then the inverted channel model. ``map``, otherwise the default, adds a Gaussian
        prior (Schoenmakers et al. 2013). ``pixels`` fits one ridge decoder per feature instead
        (Miyawaki et al. 2008).
    prior
        Other stimuli of the same kind, whose covariance is the prior; by default the training ones.

    Returns
    -------
    Patterns
        ``fidelity``: the correlation of estimates with the truth, both less their fold's mean
        stimulus, so that chance is 0. For regions also each ``sample``'s ``reconstruction`` of each
        ``feature`` and, for channels, its ``angle``, beside the ``true`` value.
    """
    stimuli = Stimuli(patterns.samples, stimulus, features, by, center, patterns.roles)
    channels = features if isinstance(features, Channels) else None
    method = choose_method(method, channels)
    examples = prior_examples(prior, stimulus, stimuli)
    values, layout = place(patterns, over)

    # Regions keep their reconstructions. A searchlight keeps its scores alone.
    n_kept = len(stimuli.names) * isinstance(layout.space, Features)
    size = len(patterns) * n_kept * len(layout.space)
    if size > MAX_RECONSTRUCTED_VALUES:
        raise InputError(
            f"{size:,} reconstructed values exceed the limit of {MAX_RECONSTRUCTED_VALUES:,}. Use "
            "fewer regions or features."
        )
    totals = np.zeros((len(stimuli.maps), len(layout.space)))
    parts = []
    for fold in stimuli.folds:
        invert: _Inverse
        if method == "pixels":
            invert = partial(_decode_each, stimuli, fold, values)
        else:
            invert = _inverse(stimuli, fold, values, layout, method == "map", examples, num_threads)
        measure = partial(_score, invert, stimuli, fold, channels, n_kept)
        found = walk(layout, measure, 1 + len(fold.test) * n_kept, 8, num_threads)
        totals[fold.map] += found[0]
        if n_kept:
            angles = numbers(patterns.samples, stimulus).to_numpy() if channels else None
            parts += _samples(found[1:], stimuli, fold, layout, channels, angles)
    scores = Patterns(
        totals / stimuli.counts, stimuli.maps.assign(statistic="fidelity"), layout.space
    )
    return Patterns.stack([scores, *parts])


def choose_method(method: str | None, channels: Channels | None) -> str:
    """The method in force."""
    if method not in (None, *RECONSTRUCTIONS):
        raise InputError(f"method takes {listing(RECONSTRUCTIONS)}, not '{method}'.")
    return method or ("ml" if channels else "map")


def prior_examples(
    prior: pd.DataFrame | None, stimulus: str, stimuli: Stimuli
) -> np.ndarray | None:
    """The prior's stimuli x the features, less their mean."""
    if prior is None:
        return None
    with concerning(prior.attrs.get("source", "the prior")):
        table = pd.DataFrame({name: column(prior, name) for name in stimuli.names})
        if len(table) < 2:
            raise InputError("a covariance needs two stimuli or more, and better hundreds.")
    table.attrs["source"] = prior.attrs.get("source", "the prior")
    examples = feature_table(table, stimulus).to_numpy()
    return examples - examples.mean(axis=0)


def _inverse(
    stimuli: Stimuli,
    fold: Split,
    values: np.ndarray,
    layout: Layout,
    with_prior: bool,
    examples: np.ndarray | None,
    num_threads: int | None,
) -> _Inverse:
    """Voxels have independent Gaussian noise. All of this is in the ridge's components."""
    models = VoxelModels(stimuli, fold)
    fitted = models.fit(values, layout, num_threads)
    test = stimuli.sides(values, fold)[1]
    # Without a prior of its own, the training stimuli show what stimuli are like.
    examples = stimuli.sides(stimuli.values, fold)[0] if examples is None else examples
    projected = models.ridge.project(examples)
    covariance, to_features = (
        projected.T @ other / len(examples) for other in (projected, examples)
    )

    def invert(features: np.ndarray) -> np.ndarray:
        coefficients = fitted[:-1, features]
        noise = fitted[-1, features]
        # A voxel counts by the inverse of its noise.
        weighted = coefficients / np.where(noise > 0, noise, np.inf)
        precision = weighted @ coefficients.T
        evidence = weighted @ test[:, features].T
        if with_prior:
            # The posterior mean, in a form that never inverts the prior's covariance.
            system = np.eye(len(precision)) + precision @ covariance
            return np.linalg.solve(system, evidence).T @ to_features
        # Weighted least squares. With fewer voxels than components, the shortest solution is taken.
        estimates = np.linalg.pinv(precision, 1e-10, hermitian=True) @ evidence
        return estimates.T @ models.ridge.axes.T * models.ridge.scales

    return invert


def _decode_each(
    stimuli: Stimuli, fold: Split, values: np.ndarray, features: np.ndarray
) -> np.ndarray:
    train, test = stimuli.sides(values[:, features], fold)
    ridge = TunedRidge(train, stimuli.units[fold.train])
    return ridge.project(test) @ ridge.fit(stimuli.sides(stimuli.values, fold)[0])[0]


def _score(
    invert: _Inverse,
    stimuli: Stimuli,
    fold: Split,
    channels: Channels | None,
    n_kept: int,
    block: Block,
) -> np.ndarray:
    """Per neighborhood the fidelity, and then the estimates."""
    # The inverse gives deviations from the training stimuli's mean, which is added back.
    columns = []
    mean = stimuli.values[fold.train].mean(axis=0)
    for features in block.lists():
        pair = invert(features) + mean, stimuli.values[fold.test]
        ours, truth = (
            rows - rows.mean(axis=0)
            for rows in (map(channels.directions, pair) if channels else pair)
        )
        # A correlation that also holds for directions, which are complex numbers.
        fidelity = np.vdot(ours, truth).real / (np.linalg.norm(ours) * np.linalg.norm(truth) or 1)
        columns.append(np.r_[fidelity, pair[0][:, :n_kept].ravel()])
    return np.transpose(columns)


def _samples(
    estimates: np.ndarray,
    stimuli: Stimuli,
    fold: Split,
    layout: Layout,
    channels: Channels | None,
    angles: np.ndarray | None,
) -> list[Patterns]:
    shown = stimuli.maps.iloc[[fold.map] * len(fold.test)].drop(columns="chance")
    shown = shown.assign(sample=fold.test, stimulus=stimuli.labels.to_numpy()[fold.test])
    rows = shown.merge(pd.DataFrame({"feature": stimuli.names}), how="cross")
    rows = rows.assign(statistic="reconstruction", true=stimuli.values[fold.test].ravel())
    parts = [Patterns(estimates, rows, layout.space)]
    if channels and angles is not None:
        responses = estimates.reshape(len(shown), channels.n_channels, -1).swapaxes(1, 2)
        # From the population vector's direction in radians, to an angle within the period.
        decoded = (
            np.angle(channels.directions(responses)) % (2 * np.pi) * channels.period / (2 * np.pi)
        )
        parts.append(
            Patterns(
                decoded,
                shown.assign(statistic="angle", true=angles[fold.test] % channels.period),
                layout.space,
            )
        )
    return parts
