"""Predicting held-out responses from stimulus features, and telling stimuli apart by them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.analyses.encoding.ridge import TunedRidge
from nipype_decoding.core.analyses.encoding.stimuli import FeatureSet, Split, Stimuli
from nipype_decoding.core.analyses.measures import unit_length
from nipype_decoding.core.engine import place, walk
from nipype_decoding.core.grams import Grams
from nipype_decoding.core.neighborhoods import Block, EachFeature, Layout, Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features

_VOXELS_AT_ONCE = 256


def encode(
    patterns: Patterns,
    stimulus: str,
    features: FeatureSet,
    *,
    by: str | Sequence[str] = (),
    center: bool = True,
    num_threads: int | None = None,
) -> Patterns:
    """Fit a ridge model of the features to each voxel, and map its held-out correlation ``r``.

    Each voxel's penalty is tuned inside the training runs. A held-out run's stimuli never train.

    Parameters
    ----------
    patterns, center, num_threads
        As in `decode`.
    by
        Columns whose levels are analyzed separately.
    stimulus
        The column that names what was shown; for `Channels`, its angle.
    features
        A table of numbers with one row per stimulus, labeled by its index or by the column
        `stimulus`; or `Channels`, where angles may recur in training.

    Returns
    -------
    Patterns
        A map of ``r`` for each set.
    """
    stimuli = Stimuli(patterns.samples, stimulus, features, by, center, patterns.roles)
    values, layout = place(patterns, EachFeature())

    def correlate(model: VoxelModels, block: Block) -> np.ndarray:
        train, test = stimuli.sides(values[:, block.features], model.fold)
        predicted = model.tested @ model.ridge.fit(train)[0]
        # Both sides are centered, so the product of their unit vectors is their correlation.
        return (unit_length(predicted, 0) * unit_length(test, 0)).sum(axis=0)[None]

    totals = np.zeros((len(stimuli.maps), len(layout.space)))
    for fold in stimuli.folds:
        totals[fold.map] += walk(
            layout, partial(correlate, VoxelModels(stimuli, fold)), 1, _VOXELS_AT_ONCE, num_threads
        )[0]
    return Patterns(totals / stimuli.counts, stimuli.maps.assign(statistic="r"), layout.space)


def identify(
    patterns: Patterns,
    stimulus: str,
    features: FeatureSet,
    *,
    over: Neighborhoods = EVERYWHERE,
    by: str | Sequence[str] = (),
    center: bool = True,
    num_threads: int | None = None,
) -> Patterns:
    """Tell unseen stimuli apart by their predicted patterns (Kay et al. 2008).

    ``identification`` is how often a held-out pattern is more like its own stimulus's prediction
    than another's. Chance is 0.5, however many stimuli there are.

    Parameters
    ----------
    patterns, stimulus, features, by, center, num_threads
        As in `encode`.
    over
        As in `decode`.

    Returns
    -------
    Patterns
        The ``identification`` in each neighborhood.
    """
    stimuli = Stimuli(patterns.samples, stimulus, features, by, center, patterns.roles)
    values, layout = place(patterns, over)
    totals = np.zeros((len(stimuli.maps), len(layout.space)))
    for fold in stimuli.folds:
        models = VoxelModels(stimuli, fold)
        _, first, stimulus_of_test = np.unique(
            stimuli.codes[fold.test], return_index=True, return_inverse=True
        )
        predicted = models.tested[first] @ models.fit(values, layout, num_threads)[:-1]
        observed = values[fold.test].astype(float)
        # The predictions come first, and then the held-out patterns.
        grams = Grams(
            np.vstack([responses - responses.mean(axis=0) for responses in (predicted, observed)])
        )
        totals[fold.map] += walk(
            layout, partial(_identified, grams, stimulus_of_test), 1, 256, num_threads
        )[0]
    maps = stimuli.maps.assign(statistic="identification", chance=0.5)
    return Patterns(totals / stimuli.counts, maps, layout.space)


def _identified(grams: Grams, stimulus_of_test: np.ndarray, block: Block) -> np.ndarray:
    n = stimulus_of_test.max() + 1
    scores = []
    # Each stimulus counts once, however often it was tested.
    weights = 1 / np.bincount(stimulus_of_test)[stimulus_of_test]
    for products in grams.batches(block):
        lengths = np.sqrt(np.einsum("bii->bi", products[:, :n, :n]).clip(1e-300))
        likeness = products[:, n:, :n] / lengths[:, None]
        # Each other stimulus counts 1 if the true one fits better, and -1 if it fits worse.
        wins = np.sign(
            likeness[:, np.arange(len(stimulus_of_test)), stimulus_of_test, None] - likeness
        ).sum(axis=2)
        # From the balance of wins and losses to the share of wins.
        scores.append(0.5 + wins @ weights / (2 * n * (n - 1)))
    return np.concatenate(scores)[None]


class VoxelModels:
    """One fold's models. `tested` holds the held-out stimuli, as the ridge's components."""

    def __init__(self, stimuli: Stimuli, fold: Split) -> None:
        train, test = stimuli.sides(stimuli.values, fold)
        self.ridge = TunedRidge(train, stimuli.units[fold.train])
        self.fold = fold
        self._stimuli = stimuli
        self.tested = self.ridge.project(test)

    def fit(self, values: np.ndarray, layout: Layout, num_threads: int | None) -> np.ndarray:
        """Coefficients, then the noise variance, of each feature in a neighborhood of `layout`."""
        needed = np.ones(values.shape[1], bool)
        if isinstance(layout.space, Features):
            # Voxels outside all regions need no model.
            needed = np.isin(np.arange(len(needed)), np.concatenate(layout.space.members))
        voxels = EachFeature().locate(Features(("",) * len(needed)), needed)

        def measure(block: Block) -> np.ndarray:
            train = self._stimuli.sides(values[:, voxels.usable[block.features]], self.fold)[0]
            return np.vstack(self.ridge.fit(train))

        return walk(voxels, measure, self.tested.shape[1] + 1, _VOXELS_AT_ONCE, num_threads)
