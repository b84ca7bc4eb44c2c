"""A masked categorization study with the design of Bode (2010), section 4.2."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nipype_decoding.simulate.bold import Site
from nipype_decoding.simulate.study import Experiment

_CATEGORIES = np.array(["chair", "noise", "piano"])
_SEEN = {"high": 0.9, "low": 0.15}


def _events(rng: np.random.Generator, person: int, run: int) -> pd.DataFrame:
    """72 trials. What is not seen is guessed, with a bias of the participant's own."""
    # Three categories by two visibilities, each equally often.
    shown, is_high = np.divmod(rng.permutation(72) % 6, 2)
    # Seeded by the participant alone, so that the bias lasts through their runs.
    bias = np.random.default_rng(person).dirichlet([25] * 3)
    seen = rng.random(72) < np.where(is_high, _SEEN["high"], _SEEN["low"])
    chosen = np.where(seen, shown, rng.choice(3, 72, p=bias))
    lengths = rng.permutation([5.0, 7.0, 9.0] * 24)
    return pd.DataFrame(
        {
            "onset": 5.6 + np.cumsum(lengths) - lengths,
            "duration": 2.668,
            "visibility": np.where(is_high, "high", "low"),
            "category": _CATEGORIES[shown],
            "choice": _CATEGORIES[chosen],
            "button": np.array(["index", "middle", "ring"])[rng.permutation(72) % 3],
            "response_time": rng.lognormal(-0.1, 0.25, 72).round(3),
        }
    )


def at_levels(**amplitudes: float) -> Callable[[pd.DataFrame], pd.Series]:
    """An amplitude that depends on the trial's visibility."""
    return lambda events: events["visibility"].map(amplitudes)


VISIBILITY = Experiment(
    task="masking",
    make_events=_events,
    sites=(
        Site(
            "visual site",
            (42, -72, -6),
            "choice",
            duration_s=2.668,
            amplitude=at_levels(high=0.5, low=0),
        ),
        Site(
            "parietal site",
            (0, -57, 42),
            "choice",
            duration_s=2.668,
            amplitude=at_levels(high=0, low=0.5),
        ),
        Site("motor site", (-39, -18, 54), "button", delay_s=3.0, amplitude=1.2),
    ),
    n_runs=6,
    n_volumes=188,
    repetition_time=2.8,
)
"""One site holds the choice for clear stimuli, one for masked stimuli, and one holds the button."""
