"""The inputs and the clock that all benchmarks share."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_mni152_brain_mask
from scipy.ndimage import gaussian_filter

from nipype_decoding import Patterns
from nipype_decoding.core.spaces import Volume


class Row(NamedTuple):
    """One line of the table. Times are for the whole workload, in seconds."""

    workload: str
    ours: float
    peer: float
    floor: float | None = None
    goal: float | None = None
    note: str = ""


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


@cache
def whole_brain(voxel_mm: int = 3) -> Volume:
    """nilearn's bundled MNI mask: 69,765 voxels at 3 mm."""
    return Volume.from_masks([load_mni152_brain_mask(resolution=voxel_mm)])


def smooth_patterns(
    n_classes: int, n_runs: int, repeats: int = 1, space: Volume | None = None, seed: int = 0
) -> Patterns:
    """Unit-variance noise of 2 voxels FWHM, with a class signal in the back third of the brain."""
    space, rng = space or whole_brain(), np.random.default_rng(seed)
    labels = np.tile(np.arange(n_classes), n_runs * repeats)
    samples = pd.DataFrame({"run": np.repeat(range(n_runs), n_classes * repeats), "label": labels})
    shape = space.mask.shape
    values = np.array(
        [gaussian_filter(rng.standard_normal(shape, np.float32), 0.85)[space.mask] for _ in labels]
    )
    values /= values.std()
    back = space.voxels[:, 1] < np.quantile(space.voxels[:, 1], 1 / 3)
    signal = rng.standard_normal((n_classes, back.sum())) * 0.3 / np.sqrt(repeats)
    values[:, back] += signal[labels].astype(np.float32)
    return Patterns(values, samples, space)


def as_mask(space: Volume) -> nib.Nifti1Image:
    """A space as the image that peers want."""
    return nib.Nifti1Image(space.mask.astype(np.uint8), space.affine)
