"""An object study after Grootswagers, Cichy and Carlson (2018), with reaction times from others."""

import numpy as np
import pandas as pd

from nipype_decoding.simulate.bold import Site
from nipype_decoding.simulate.study import Experiment

_N_ANIMATE = 27
_N_INANIMATE = 91
_EXEMPLARS = pd.DataFrame(
    {
        "exemplar": [f"image{i + 1:03d}" for i in range(_N_ANIMATE + _N_INANIMATE)],
        "animacy": ["animate"] * _N_ANIMATE + ["inanimate"] * _N_INANIMATE,
    }
)
_TYPICALITY = pd.Series(
    np.random.default_rng(0).uniform(0.2, 1.8, len(_EXEMPLARS)), _EXEMPLARS["exemplar"]
)


def _events(rng: np.random.Generator, person: int, run: int) -> pd.DataFrame:
    """Each exemplar once, 4 s apart, with a quarter of the slots left empty."""
    slots = np.sort(rng.choice(156, len(_EXEMPLARS), replace=False))
    shown = _EXEMPLARS.iloc[rng.permutation(len(_EXEMPLARS))].reset_index(drop=True)
    return pd.concat(
        [pd.DataFrame({"onset": 6 + 4.0 * slots, "duration": 0.5}), shown], axis="columns"
    )


def _behavior(rng: np.random.Generator) -> pd.DataFrame:
    """Fifty other people. Typical exemplars are fast in both classes. Some trials fail."""
    table = pd.DataFrame({"participant_id": [f"p{i + 1:02d}" for i in range(50)]}).merge(
        _EXEMPLARS[["exemplar"]], how="cross"
    )
    # Some people are slower than others throughout.
    pace = np.repeat(rng.lognormal(0, 0.2, 50), len(_EXEMPLARS))
    times = (
        pace
        * (0.75 - 0.1 * table["exemplar"].map(_TYPICALITY))
        * rng.lognormal(0, 0.15, len(table))
    )
    missed = rng.random(len(table)) < 0.02
    return table.assign(
        response_time=times.round(3).mask(missed),
        correct=((rng.random(len(table)) > 0.04) & ~missed) * 1,
    )


def _graded(events: pd.DataFrame) -> pd.Series:
    return events["exemplar"].map(_TYPICALITY).where(events["animacy"] == "animate", 1)


DISTANCE = Experiment(
    task="objects",
    make_events=_events,
    sites=(
        Site("decodable site", (-18, -90, 0), "animacy", duration_s=0.5, amplitude=2.5),
        Site(
            "readable site",
            (42, -54, -12),
            "animacy",
            duration_s=0.5,
            amplitude=lambda events: 2.5 * _graded(events),
        ),
    ),
    n_runs=4,
    n_volumes=325,
    repetition_time=2.0,
    make_tables=lambda rng: {"behavior.tsv": _behavior(rng)},
)
"""Both sites tell animate from inanimate. In one, typical animate exemplars stand out more."""
