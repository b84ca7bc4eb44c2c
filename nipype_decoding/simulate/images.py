"""A study of 10 x 10 images, after Miyawaki et al. (2008), for RSA and encoding models."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist, squareform

from nipype_decoding.simulate.bold import Site
from nipype_decoding.simulate.study import Experiment

_N_IMAGES = 60
_SIDE = 10
_NAMES = pd.Index([f"image{i + 1:02d}" for i in range(_N_IMAGES)], name="image")
_PIXELS = np.argwhere(np.ones((_SIDE, _SIDE)))


def _blobs(count: int, seed: int) -> pd.DataFrame:
    noise = np.random.default_rng(seed).standard_normal((count, _SIDE, _SIDE))
    pixels = gaussian_filter(noise, (0, 2, 2)).reshape(count, -1) > 0
    return pd.DataFrame(pixels * 1, columns=[f"row{y}column{x}" for y, x in _PIXELS])


_IMAGES = _blobs(_N_IMAGES, 0).set_axis(_NAMES)
_MEANINGS = pd.Series(np.arange(_N_IMAGES) // 20, _NAMES).map(dict(enumerate("ABC")))


def _events(rng: np.random.Generator, person: int, run: int) -> pd.DataFrame:
    """Each image once, 6 s apart, with some slots left empty."""
    shown = rng.permutation(_NAMES)
    onsets = 6 + 6.0 * np.sort(rng.choice(72, _N_IMAGES, replace=False))
    return pd.DataFrame(
        {
            "onset": onsets,
            "duration": 2.0,
            "image": shown,
            "meaning": _MEANINGS[shown].to_numpy(),
            "brightness": _IMAGES.mean(axis="columns")[shown].to_numpy(),
        }
    )


def _retinotopic(events: pd.DataFrame, n_voxels: int, rng: np.random.Generator) -> np.ndarray:
    """Each voxel sums the pixels in a small receptive field."""
    centers = rng.uniform(0, _SIDE - 1, (n_voxels, 1, 2))
    fields = np.exp(-((_PIXELS - centers) ** 2).sum(axis=2) / 2)
    return _IMAGES.loc[events["image"]].to_numpy() @ (fields / fields.sum(axis=1, keepdims=True)).T


def _tables(rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    return {
        "features.tsv": _IMAGES.reset_index(),
        "prior.tsv": _blobs(500, 1),
        "pixels.tsv": pd.DataFrame(
            squareform(pdist(_IMAGES, "hamming")), _NAMES, list(_NAMES)
        ).reset_index(),
        "meanings.tsv": _MEANINGS.reset_index(name="meaning"),
    }


IMAGES = Experiment(
    task="images",
    make_events=_events,
    sites=(
        Site("visual site", (0, -81, 6), _retinotopic, duration_s=2.0, amplitude=6, radius_mm=21),
        Site("meaning site", (-48, -21, -12), "meaning", duration_s=2.0, amplitude=1.2),
    ),
    n_runs=4,
    n_volumes=230,
    repetition_time=2.0,
    make_tables=_tables,
)
"""One site sees the pixels, and one holds a meaning that has nothing to do with them."""
