"""Telling a copy of a scan from another scan.

Two reconstructions of one scan share their noise. If one trains and the other tests, pure noise
is decoded perfectly.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.model import Run

VERSION_ENTITIES = ("rec", "echo", "part", "proc")
"""In BIDS, these tell versions of one acquisition apart."""
N_PROBED_VOXELS = 200
_LEAST_CORRELATION = 0.5
_LARGEST_SHIFT = 30  # In volumes: a copy may have lost its first few.
_LEAK = "If one trained and the other tested, noise would be decoded."


def refuse_named_copies(runs: Sequence[Run]) -> None:
    """Refuse two runs whose names say that they are one scan."""
    for first, second in combinations(runs, 2):
        differing = [
            name
            for name in {**first.entities, **second.entities}
            if first.entities.get(name) != second.entities.get(name)
        ]
        if differing and set(differing) <= set(VERSION_ENTITIES):
            name = differing[0]
            raise InputError(
                f"The runs {first.name} and {second.name} are two versions of one scan. {_LEAK} "
                f"Choose one, as with --keep {name}={second.entities.get(name, 'n/a')}."
            )


def find_copies(residuals: Mapping[int, np.ndarray]) -> list[tuple[int, int]]:
    """The pairs of runs that share their noise, from each one's frames x the same voxels."""
    # Correlations at all shifts come from one product of spectra. Padding keeps them from wrapping
    # around.
    length = next_fast_len(max(map(len, residuals.values())) + _LARGEST_SHIFT)
    spectra = []
    for frames in residuals.values():
        # Differences leave out slow responses, which two runs of one design can share.
        steps = np.nan_to_num(np.diff(frames, axis=0), posinf=0, neginf=0)
        steps /= np.linalg.norm(steps, axis=0).clip(1e-30) * np.sqrt(steps.shape[1])
        spectra.append(rfft(steps, length, axis=0))
    stacked = np.stack(spectra, axis=1)  # Frequencies x runs x voxels.
    numbers = list(residuals)
    shifts = np.arange(-_LARGEST_SHIFT, _LARGEST_SHIFT + 1) % length
    pairs = []
    for position, number in enumerate(numbers):
        # This run with each earlier one, summed over the voxels.
        products = stacked[:, :position] @ stacked[:, position, :, None].conj()
        correlations = irfft(products[:, :, 0], length, axis=0)[shifts].max(axis=0)
        pairs += [(numbers[i], number) for i in np.flatnonzero(correlations > _LEAST_CORRELATION)]
    return pairs


def copy_error(first: str, second: str) -> InputError:
    """The refusal of two images that `find_copies` paired."""
    return InputError(
        f"{first} and {second} have the same noise, so they are copies of one scan. {_LEAK} "
        "Leave one of them out."
    )
