"""Simulated BOLD series: planted responses in structured noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from nipype_decoding.core.glm.regressors import canonical
from nipype_decoding.core.spaces import Grid, Surface, Volume
from nipype_decoding.core.spaces.grid import SIGMA_PER_FWHM
from nipype_decoding.io.confounds import MOTION

N_DUMMY_VOLUMES = 2
_PerTrial = float | Callable[[pd.DataFrame], "pd.Series"]


@dataclass(frozen=True)
class Site:
    """A sphere that responds on every trial, with a pattern that depends on the trial's class.

    Parameters
    ----------
    codes
        The events column whose classes each get a random pattern, different in each participant.
        Or a function of the events, the number of voxels and a random generator, which gives
        trials x voxels.
    delay_s, duration_s
        When the response starts after the trial's onset, and how long it lasts.
    amplitude
        The patterns' standard deviation, in percent signal change for a sustained response.
    activation
        The response common to all voxels and classes, in the same unit.

    The last three may also be functions that give one value per row of the events.
    """

    name: str
    center_mm: tuple[float, float, float]
    codes: str | Callable[[pd.DataFrame, int, np.random.Generator], np.ndarray]
    delay_s: float = 0.0
    duration_s: _PerTrial = 1.0
    amplitude: _PerTrial = 0.5
    activation: _PerTrial = 1.0
    radius_mm: float = 12.0

    def voxels(self, points_mm: np.ndarray) -> np.ndarray:
        """Which of the template points lie inside the site."""
        distances = np.linalg.norm(points_mm - self.center_mm, axis=1)
        return np.flatnonzero(distances <= self.radius_mm)

    def patterns(self, events: pd.DataFrame, n_voxels: int, seed: Sequence[int]) -> np.ndarray:
        """Trials x voxels, the same in every run with this `seed`."""
        if callable(self.codes):
            return self.codes(events, n_voxels, np.random.default_rng([*seed, *self.name.encode()]))
        trials = np.zeros((len(events), n_voxels))
        for label in events[self.codes].dropna().unique():
            # Seeded by the label, so that a class has the same pattern in every run.
            rng = np.random.default_rng([*seed, *f"{self.name}/{label}".encode()])
            trials[(events[self.codes] == label).to_numpy()] = rng.standard_normal(n_voxels)
        return trials


@dataclass(frozen=True)
class Noise:
    """Noise in percent of the signal. Its size also varies from voxel to voxel."""

    sd: float = 1.0
    autocorrelation: float = 0.3
    fwhm_mm: float = 5.0
    drift: float = 1.0
    motion: float = 0.5


def brain(voxel_mm: float = 3.0) -> Volume:
    """The MNI brain mask that comes with nilearn, on a grid of this spacing.

    Parameters
    ----------
    voxel_mm
        The length of a voxel's edge.

    Returns
    -------
    Volume
        A `space` for `simulate_study`.

    Examples
    --------
    >>> len(brain(voxel_mm=3))
    69765
    """
    from nilearn.datasets import load_mni152_brain_mask

    fine = load_mni152_brain_mask(resolution=1)
    shape = np.ceil((np.array(fine.shape) - 1) / voxel_mm).astype(int)
    steps = np.ix_(*(np.rint(np.arange(n) * voxel_mm).astype(int) for n in shape))
    return Volume(np.asarray(fine.dataobj)[steps] > 0, fine.affine @ np.diag([*[voxel_mm] * 3, 1]))


def cortex() -> Surface:
    """The fsaverage5 surface that comes with nilearn.

    Returns
    -------
    Surface
        A `space` for `simulate_study`.
    """
    return Surface.from_mesh("fsaverage5")


def simulate_signal(
    events: pd.DataFrame,
    frame_times: np.ndarray,
    sites: Sequence[Site],
    points_mm: np.ndarray,
    seed: Sequence[int],
) -> np.ndarray:
    """Frames x voxels of planted responses. A `seed` fixes the patterns, and so the participant."""
    signal = np.zeros((len(frame_times), len(points_mm)), np.float32)
    for site in sites:
        durations, amplitudes, activations = (
            np.broadcast_to(
                np.asarray(value(events) if callable(value) else value, float), len(events)
            )
            for value in (site.duration_s, site.amplitude, site.activation)
        )
        voxels = site.voxels(points_mm)
        trials = site.patterns(events, len(voxels), seed)
        responses = canonical(events["onset"].to_numpy() + site.delay_s, durations, frame_times)
        signal[:, voxels] += responses @ (trials * amplitudes[:, None] + activations[:, None])
    return signal


def _smooth_noise(space: Grid, fwhm_mm: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if not isinstance(space, Volume):
        blur = space.blur(fwhm_mm)
        while True:
            yield blur(rng.standard_normal(len(space)))
    # The smallest box around the brain. Wrapping keeps the variance even at its edges.
    mask = space.mask[tuple(slice(indices.min(), indices.max() + 1) for indices in space.voxels.T)]
    sigmas = fwhm_mm * SIGMA_PER_FWHM / nib.affines.voxel_sizes(space.affine)
    while True:
        white = rng.standard_normal(mask.shape, np.float32)
        yield gaussian_filter(white, sigmas, truncate=2.5, mode="wrap")[mask]


def simulate_noise(
    n_frames: int, space: Grid, noise: Noise, rng: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame]:
    """Frames x voxels of noise, and the confounds that fMRIPrep would report for it."""
    series = np.empty((n_frames, len(space)), np.float32)
    frames = _smooth_noise(space, noise.fwhm_mm, rng)
    for frame in range(n_frames):
        series[frame] = next(frames)
        if frame:
            series[frame] += noise.autocorrelation * series[frame - 1]
    series *= noise.sd / series.std()

    # A random walk: three shifts in mm, and three turns in radians.
    motion = np.cumsum(rng.standard_normal((n_frames, 6)), axis=0) * ([0.02] * 3 + [0.0004] * 3)
    phase = np.linspace(0, np.pi, n_frames)
    slow = np.c_[np.cos(phase), np.cos(2 * phase)] * noise.drift

    # Drift and motion each reach every voxel with a weight of its own.
    sources = np.c_[slow, motion / motion.std(axis=0) * noise.motion / np.sqrt(6)]
    series += (sources @ rng.standard_normal((sources.shape[1], len(space)))).astype(np.float32)
    confounds = pd.DataFrame(motion, columns=MOTION)
    steps = confounds.diff().abs()

    # Turns count as arcs on a sphere of 50 mm, as in fMRIPrep.
    confounds["framewise_displacement"] = steps.to_numpy() @ ([1] * 3 + [50] * 3)
    # The first volumes are brighter, until the magnetization settles.
    for frame in range(N_DUMMY_VOLUMES):
        series[frame] += 8 / (frame + 1)
        confounds[f"non_steady_state_outlier{frame:02d}"] = (np.arange(n_frames) == frame) * 1
    confounds["global_signal"] = 1000 + 10 * series.mean(axis=1)
    return series, confounds
