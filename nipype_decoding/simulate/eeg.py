"""A face and car study with EEG recorded in the scanner, after Philiastides and Sajda (2006)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from nipype_decoding.core.analyses.eeg.recording import import_mne
from nipype_decoding.simulate.bold import Site
from nipype_decoding.simulate.study import Experiment

COMPONENTS = {"early": (0.17, 0.025, "PO4"), "late": (0.40, 0.05, "Cz")}
"""Each one's peak and SD in seconds, and the channel at the center of its scalp pattern."""
BOUNDARY = 1.4
NONDECISION_S = 0.35
_COHERENCES = (0.2, 0.25, 0.3, 0.35, 0.45)
_N_TRIALS = 80
_RATE_HZ = 200
_REJECTED = 0.12


def diffuse(drifts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whether each walk ends at the upper boundary, and the reaction time."""
    step_s = 5e-4
    position = np.zeros(len(drifts))
    times = np.full(len(drifts), NONDECISION_S)
    walking = np.arange(len(drifts))
    while len(walking):
        position[walking] += rng.normal(drifts[walking] * step_s, np.sqrt(step_s))
        times[walking] += step_s
        walking = walking[np.abs(position[walking]) < BOUNDARY / 2]
    return position > 0, times


def _events(rng: np.random.Generator, person: int, run: int) -> pd.DataFrame:
    """Both components grow with coherence and vary by trial. The late one is the drift rate."""
    # Two categories by five coherences, each equally often.
    is_face, level = np.divmod(rng.permutation(_N_TRIALS) % 10, 5)
    coherence = np.array(_COHERENCES)[level]
    evidence = (2 * is_face - 1) * (coherence / 0.3) ** 2
    early, late = evidence * [[0.7], [1.1]] + rng.normal(0, 0.7, (2, _N_TRIALS))
    chose_face, times = diffuse(late, rng)
    return pd.DataFrame(
        {
            "onset": 6 + np.cumsum(rng.permutation([3.0, 4.0, 5.0, 6.0] * (_N_TRIALS // 4))),
            "duration": 0.5,
            "trial": np.arange(_N_TRIALS) + 1,
            "category": np.where(is_face, "face", "car"),
            "coherence": coherence,
            "choice": np.where(chose_face, "face", "car"),
            "response_time": times.round(3),
            "planted_early": early.round(3),
            "planted_late": late.round(3),
        }
    )


def scalp_pattern(info: Any, center: str) -> np.ndarray:
    """A broad bump around one channel, under the average reference."""
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    squared_m = ((places - places[info.ch_names.index(center)]) ** 2).sum(axis=1)
    pattern = np.exp(-squared_m / 0.07**2)
    return pattern - pattern.mean()


def _epochs(events: pd.DataFrame, rng: np.random.Generator) -> Any:
    """32 channels of noise that is correlated in space and time, with some epochs rejected."""
    mne = import_mne()
    times = np.arange(-0.2 * _RATE_HZ, 0.8 * _RATE_HZ) / _RATE_HZ
    montage = mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, _RATE_HZ, "eeg").set_montage(montage)
    events = events[rng.random(len(events)) > _REJECTED]

    # A source under each channel spreads to its neighbors.
    mixing = np.array([scalp_pattern(info, name) for name in info.ch_names]) / 2 + np.eye(32)
    data = mixing @ lfilter([0.6], [1, -0.8], rng.standard_normal((len(events), 32, len(times))))
    for name, (peak_s, width_s, center) in COMPONENTS.items():
        course = np.exp(-0.5 * ((times - peak_s) / width_s) ** 2)
        data += 3 * np.multiply.outer(
            events[f"planted_{name}"].to_numpy(), np.outer(scalp_pattern(info, center), course)
        )
    metadata = events.drop(columns=["onset", "duration"])
    return mne.EpochsArray(data * 5e-6, info, tmin=times[0], metadata=metadata, verbose="error")


def _follows(name: str, gain: float) -> Any:
    return lambda events: 1 + gain * events[name]


EEG_INFORMED = Experiment(
    task="faces",
    make_events=_events,
    sites=(
        Site(
            "early site",
            (39, -54, -15),
            "category",
            amplitude=0,
            activation=_follows("planted_early", 2),
        ),
        Site(
            "late site",
            (-42, -75, 0),
            "category",
            amplitude=0,
            activation=_follows("planted_late", 2),
        ),
        Site(
            "RT site", (0, 12, 48), "category", amplitude=0, activation=_follows("response_time", 4)
        ),
    ),
    n_runs=3,
    n_volumes=195,
    repetition_time=2.0,
    make_epochs=_epochs,
)
"""One site follows the early component, one the late component, and one only reaction time."""
