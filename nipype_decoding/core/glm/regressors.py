"""Columns of a design matrix."""

import numpy as np
from scipy.special import gammainc

ONSET_TOLERANCE_S = 0.05
"""A frame this long before an onset still counts as its first: logs are a little off the grid."""
_UNDERSHOOT = 1 / 6


def canonical(onsets: np.ndarray, durations: np.ndarray, frame_times: np.ndarray) -> np.ndarray:
    """Frames x events: SPM's response to each event, which a long event holds at 1.

    The convolution is in closed form. An event without duration is an impulse with the area of a
    one-second event, so that betas are on one scale.
    """
    lags = frame_times[:, None] - onsets
    durations = np.broadcast_to(durations, lags.shape)
    responses = np.zeros(lags.shape)
    active = (lags > 0) & (lags < durations + 50)
    lags, durations = lags[active], durations[active]
    width = np.where(durations > 0, durations, 1e-4)
    height = np.where(durations > 0, 1, 1e4)
    responses[active] = height * (_integral(lags) - _integral(np.maximum(lags - width, 0)))
    return responses


def _integral(lags: np.ndarray) -> np.ndarray:
    return (gammainc(6, lags) - _UNDERSHOOT * gammainc(16, lags)) / (1 - _UNDERSHOOT)


def first_frames(onsets: np.ndarray, frame_times: np.ndarray, repetition_time: float) -> np.ndarray:
    """The first frame sampled at or after each onset."""
    tolerance = min(ONSET_TOLERANCE_S, repetition_time / 4)
    return np.ceil((onsets - frame_times[0] - tolerance) / repetition_time).astype(int)


def fir(onsets: np.ndarray, frame_times: np.ndarray, bin_s: float, n_bins: int) -> np.ndarray:
    """Frames x events x bins: bin k holds the frame sampled k to k + 1 bins after the onset."""
    lags = np.arange(len(frame_times))[:, None] - first_frames(onsets, frame_times, bin_s)
    return lags[:, :, None] == np.arange(n_bins)


def cosine_drift(n_frames: int, repetition_time: float, high_pass_s: float) -> np.ndarray:
    """Frames x cosines with periods of `high_pass_s` and longer; none where that is 0."""
    order = int(2 * n_frames * repetition_time / high_pass_s) if high_pass_s else 0
    return np.cos(np.outer(np.arange(n_frames) + 0.5, np.arange(1, order + 1)) * np.pi / n_frames)
