"""Whitening many neighborhoods, from the correlations of all the features that they hold."""

import numpy as np

from nipype_decoding.core.kernels.cholesky import entry, factorize, gather, new_strips, set_entry
from nipype_decoding.core.kernels.compiler import kernel
from nipype_decoding.core.kernels.covariance import longest_list, sum_of_squares

LEAST_SHRINKAGE = 0.2
"""The weakest directions of the residuals say little about the betas' noise. In resampled images
they hold no signal either, and whitening them fully would only add noise."""


@kernel
def shrinkage_of(squares: float, size: int, n_frames: int) -> float:
    """The share of the squared correlations that chance alone would give, or the least allowed.

    `squares` is their sum off the diagonal. White noise is left almost as it is.
    """
    by_chance = size * (size - 1) / (n_frames - 1)
    return min(1.0, max(LEAST_SHRINKAGE, by_chance / max(squares, 1e-12)))


@kernel
def decorrelate(
    correlations: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    n_frames: int,
    patterns: np.ndarray,
) -> None:
    """Divide each neighborhood's patterns by the Cholesky factor of its shrunk correlations.

    `patterns` is members x rows, in float32, and is changed in place.
    """
    n_rows = patterns.shape[1]
    largest = longest_list(starts)
    # Singles take half the room, so a view of half as many columns holds them all.
    strips = new_strips(largest, (largest + n_rows + 1) // 2).view(np.float32)
    for at in range(len(starts) - 1):
        first = starts[at]
        size = starts[at + 1] - first
        gather(correlations, members[first : first + size], size + n_rows, strips)
        shrinkage = shrinkage_of(sum_of_squares(strips, size) - size, size, n_frames)
        if shrinkage == 1.0:
            continue
        # (1 - s) R + s I is (1 - s) times (R + ridge I), which spares a pass over the matrix.
        gain = np.float32((1 - shrinkage) ** -0.5)
        for i in range(size):
            for row in range(n_rows):
                set_entry(strips, i, size + row, patterns[first + i, row])
        factorize(strips, size, size + n_rows, shrinkage / (1 - shrinkage))
        for i in range(size):
            for row in range(n_rows):
                patterns[first + i, row] = entry(strips, i, size + row) * gain
