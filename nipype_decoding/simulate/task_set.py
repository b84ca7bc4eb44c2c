"""A task-switching study with the timing of Bode (2010), section 3.2."""

import numpy as np
import pandas as pd

from nipype_decoding.simulate.bold import Site
from nipype_decoding.simulate.study import Experiment

_TRIAL_S = 11.2
_PAUSE_S = 14.0
_LEAD_IN_S = 5.6
_N_TRIALS = 64


def _events(rng: np.random.Generator, person: int, run: int) -> pd.DataFrame:
    """Blocks of the four conditions, a pause after every 16 trials, and two cues for each rule."""
    trial = np.arange(_N_TRIALS)
    conditions = np.concatenate([rng.permutation(4) for _ in range(_N_TRIALS // 4)])
    rule, stimulus = divmod(conditions, 2)
    version = np.empty(_N_TRIALS, int)
    # Both cues of a rule occur equally often with each stimulus.
    for condition in range(4):
        version[conditions == condition] = rng.permutation(_N_TRIALS // 4) % 2
    correct = rng.random(_N_TRIALS) > 0.026
    return pd.DataFrame(
        {
            "onset": (_LEAD_IN_S + _TRIAL_S * trial + _PAUSE_S * (trial // 16)).round(3),
            "duration": _TRIAL_S,
            "rule": np.array(["A", "B"])[rule],
            "cue": np.array([["square", "circle"], ["star", "cross"]])[rule, version],
            "stimulus": np.array(["pattern1", "pattern2"])[stimulus],
            "response": np.where((rule == stimulus) == correct, "left", "right"),
            "correct": correct.astype(int),
        }
    )


TASK_SET = Experiment(
    task="switch",
    make_events=_events,
    sites=(
        Site("cue site", (24, -90, 3), "cue", delay_s=0.0, duration_s=1.4, amplitude=0.8),
        Site(
            "rule site",
            (-24, -45, 42),
            "rule",
            delay_s=0.0,
            duration_s=4.2,
            amplitude=0.3,
            activation=0.2,
        ),
        Site(
            "stimulus site", (-15, -90, 3), "stimulus", delay_s=4.2, duration_s=4.2, amplitude=0.3
        ),
        Site(
            "response site", (39, -15, 54), "response", delay_s=8.4, duration_s=2.8, amplitude=0.4
        ),
    ),
    n_runs=4,
    n_volumes=276,
    repetition_time=2.8,
)
"""The cue at 0 s, the stimulus at 4.2 s and the response at 8.4 s, each coded at its own site."""
