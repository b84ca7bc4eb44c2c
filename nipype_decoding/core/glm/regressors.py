"""Columns of a design matrix."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammainc

from nipype_decoding.core.errors import InputError

ONSET_TOLERANCE_S = 0.05
"""A frame this long before an onset still counts as its first: logs are a little off the grid."""
RESPONSE_S = 50.0
"""Nothing is left of a response this long after its event has ended."""


class _Shape(NamedTuple):
    """A peak less an undershoot. Each is a gamma density with this mean delay and dispersion."""

    peak_s: float
    undershoot_s: float
    peak_dispersion: float
    undershoot_dispersion: float
    undershoot_size: float


_SHAPES = {"spm": _Shape(6, 16, 1, 1, 1 / 6), "glover": _Shape(6, 12, 0.9, 0.9, 0.48)}


def canonical(
    onsets: np.ndarray, durations: np.ndarray, frame_times: np.ndarray, hrf: str = "spm"
) -> np.ndarray:
    """Frames x events: the response to each event, which a long event holds at 1.

    The convolution is in closed form. An event without duration is an impulse with the area of a
    one-second event, so that betas are on one scale.
    """
    return _convolve(onsets, durations, frame_times, _SHAPES[hrf])


def derivatives(
    onsets: np.ndarray, durations: np.ndarray, frame_times: np.ndarray, hrf: str = "spm"
) -> dict[str, np.ndarray]:
    """How `canonical` changes with the time, and with the dispersion of its peak."""
    step = 0.01
    shape = _SHAPES[hrf]
    wider = shape._replace(peak_dispersion=shape.peak_dispersion + step)
    response = _convolve(onsets, durations, frame_times, shape)
    return {
        "time": (response - _convolve(onsets + step, durations, frame_times, shape)) / step,
        "dispersion": (response - _convolve(onsets, durations, frame_times, wider)) / step,
    }


def _convolve(
    onsets: np.ndarray, durations: np.ndarray, frame_times: np.ndarray, shape: _Shape
) -> np.ndarray:
    lags = frame_times[:, None] - onsets
    durations = np.broadcast_to(durations, lags.shape)
    responses = np.zeros(lags.shape)
    active = (lags > 0) & (lags < durations + RESPONSE_S)
    # An impulse is a very brief, very tall event.
    width = np.where(durations[active] > 0, durations[active], 1e-4)
    height = np.where(durations[active] > 0, 1, 1e4)
    since_end = np.maximum(lags[active] - width, 0)
    # The response to a block is that to its start, less that to its end.
    responses[active] = height * (_integral(lags[active], shape) - _integral(since_end, shape))
    return responses


def _integral(lags: np.ndarray, shape: _Shape) -> np.ndarray:
    peak = gammainc(shape.peak_s / shape.peak_dispersion, lags / shape.peak_dispersion)
    undershoot = gammainc(
        shape.undershoot_s / shape.undershoot_dispersion, lags / shape.undershoot_dispersion
    )
    return (peak - shape.undershoot_size * undershoot) / (1 - shape.undershoot_size)


def first_frames(onsets: np.ndarray, frame_times: np.ndarray, repetition_time: float) -> np.ndarray:
    """The first frame sampled at or after each onset. A missing onset lies far before the run."""
    tolerance = min(ONSET_TOLERANCE_S, repetition_time / 4)
    frames = np.ceil((onsets - frame_times[0] - tolerance) / repetition_time)
    return np.nan_to_num(frames, nan=-1e9).astype(int)


def fir(onsets: np.ndarray, frame_times: np.ndarray, bin_s: float, n_bins: int) -> np.ndarray:
    """Frames x events x bins: bin k holds the frame sampled k to k + 1 bins after the onset."""
    lags = np.arange(len(frame_times))[:, None] - first_frames(onsets, frame_times, bin_s)
    return lags[:, :, None] == np.arange(n_bins)


def cosine_drift(n_frames: int, repetition_time: float, high_pass_s: float) -> np.ndarray:
    """Frames x cosines with periods of `high_pass_s` and longer; none where that is 0."""
    if high_pass_s and not high_pass_s > 2 * repetition_time:
        raise InputError(
            f"A high-pass period of {high_pass_s:g} s would remove everything. Give "
            f"--high-pass-s in seconds and not in Hz: {high_pass_s:g} Hz is "
            f"{1 / high_pass_s:.3g} s."
        )
    # Cosine k has a period of twice the run's length over k.
    order = int(2 * n_frames * repetition_time / high_pass_s) if high_pass_s else 0
    return np.cos(np.outer(np.arange(n_frames) + 0.5, np.arange(1, order + 1)) * np.pi / n_frames)
