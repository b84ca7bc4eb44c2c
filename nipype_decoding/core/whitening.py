"""Whitening each neighborhood by the covariance of its noise.

Neighboring voxels share much of their noise. Whitening weighs down what they share, so that a
pattern which the noise would have hidden stands out. It uses the residuals of the first level, and
so looks at no label.
"""

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.kernels.whitening import decorrelate, shrinkage_of
from nipype_decoding.core.neighborhoods import Block
from nipype_decoding.core.overlap import CLUMP_SIZE, Clump, as_one_clump, one_by_one

_FEWEST_FRAMES = 3
_FEATURES_AT_ONCE = 128


def block_size(n_rows: int) -> int:
    """More spheres share more products of voxels, until their whitened rows fill the cache."""
    return CLUMP_SIZE if n_rows <= 100 else 64


class Noise:
    """Frames x features of noise, whose correlations are shrunk toward zero before use."""

    def __init__(self, frames: np.ndarray, features: np.ndarray) -> None:
        standardized = np.empty((len(features), len(frames)), np.float32)
        for first in range(0, len(features), _FEATURES_AT_ONCE):  # So the transpose stays in cache.
            part = slice(first, first + _FEATURES_AT_ONCE)
            standardized[part] = frames.take(features[part], axis=1).T
        # With zero mean and unit length, the product of two series is their correlation.
        standardized -= standardized.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ft,ft->f", standardized, standardized))
        if len(frames) < _FEWEST_FRAMES or not (lengths > 0).all():
            raise InputError("The noise must vary over time in every feature of the patterns.")
        standardized /= lengths[:, None]
        self._standardized = standardized
        self._n_frames = len(frames)
        self.spreads = lengths / np.sqrt(len(frames) - 1)
        """Each feature's standard deviation."""

    def prepare(self, rows: np.ndarray) -> np.ndarray:
        """Rows x features as `whiten` takes them."""
        return np.ascontiguousarray((rows / self.spreads).T, np.float32)

    def whiten(self, prepared: np.ndarray, block: Block, symmetric: bool) -> np.ndarray:
        """Rows x the features of all the block's neighborhoods, end to end.

        With `symmetric`, each whitened feature stays as like its voxel as it can. Otherwise only
        the rows' products with one another have a meaning, which is many times faster.
        """
        whitened = prepared.take(block.features, axis=0)
        # Past this size, a matrix of frames is cheaper than one of features.
        most_features = 2 * self._n_frames
        whole = as_one_clump(block)
        if whole and np.diff(block.starts).max() <= most_features:
            self._divide(whole, whitened, symmetric)
            return whitened.T
        parts = np.split(whitened, block.starts[1:-1])
        for alone, part in zip(one_by_one(block), parts, strict=True):
            if len(part) > most_features:
                self._whiten_by_frames(part, alone.features)
            else:
                self._divide(alone, part, symmetric)
        return whitened.T

    def decorrelated(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Whiten rows x one neighborhood's `features` symmetrically, in units of `spreads`."""
        prepared = np.zeros((len(self.spreads), len(rows)), np.float32)
        prepared[features] = rows.T
        block = Block(np.array([0, len(features)]), features)
        return self.whiten(prepared, block, symmetric=True).astype(float)

    def _divide(self, clump: Clump, patterns: np.ndarray, symmetric: bool) -> None:
        """Whiten the clump's `patterns` in place."""
        correlations = clump.products(self._standardized[clump.features])
        if not symmetric:
            decorrelate(correlations, *clump.block, self._n_frames, patterns)
            return
        parts = np.split(patterns, clump.block.starts[1:-1])
        for members, part in zip(clump.block.lists(), parts, strict=True):
            # The inverse square root: shrinking changes the eigenvalues, and leaves the axes.
            variances, axes = np.linalg.eigh(correlations[np.ix_(members, members)], "U")
            shrinkage = self._shrinkage(variances, len(members))
            gains = (shrinkage + (1 - shrinkage) * variances) ** -0.5
            part[:] = axes * gains @ (axes.T @ part)

    def _shrinkage(self, variances: np.ndarray, size: int) -> float:
        """From the eigenvalues of the correlations, whose squares add up as the entries' do."""
        return shrinkage_of(float((variances**2).sum()) - size, size, self._n_frames)

    def _whiten_by_frames(self, part: np.ndarray, features: np.ndarray) -> None:
        """With more features than frames, only the directions that the frames span are changed."""
        # For the whole brain, a copy would cost as much as the arithmetic.
        is_everything = np.array_equal(features, np.arange(len(self.spreads)))
        series = self._standardized if is_everything else self._standardized[features]
        variances, axes = np.linalg.eigh((series.T @ series).astype(float))
        shrinkage = self._shrinkage(variances, len(features))
        variances = variances.clip(1e-6)
        # Every direction gets the gain of a zero eigenvalue, and the spanned ones this much more.
        gains = (shrinkage + (1 - shrinkage) * variances) ** -0.5 - shrinkage**-0.5
        mixing = (axes * (gains / variances) @ axes.T).astype(np.float32)
        part[:] = part * shrinkage**-0.5 + series @ (mixing @ (series.T @ part))
