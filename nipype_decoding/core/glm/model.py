"""What a first-level model is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, listing

MAX_BINS = 64
_RESERVED = {"run", "bin", "time", "n_trials", "statistic", "chance", "region"}


@dataclass(frozen=True)
class Model:
    """Which trials make which betas: one per run and combination of the columns named here.

    Parameters
    ----------
    target
        The events column that holds the classes. ``"rule+stimulus"`` combines two.
    by
        Columns whose levels are analyzed separately.
    cue
        A column that splits each class further, such as the cues that stand for one rule.
    keep
        Use only trials with one of these values in each named column. The others stay in the
        model as nuisance regressors, as do events without a label.
    correct_only
        Use only correct trials, where the events say which those are.
    n_bins
        Fit this many finite impulse response (FIR) bins, in place of the canonical response.
    """

    target: str
    by: Sequence[str] = ()
    cue: str | None = None
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    correct_only: bool = False
    n_bins: int | None = None

    def __post_init__(self) -> None:
        if taken := _RESERVED.intersection(self.conditions):
            raise InputError(
                f"Results use the name {listing(taken)} themselves. Rename the column."
            )
        if len(set(self.conditions)) < len(self.conditions):
            raise InputError(f"{listing(self.conditions)} name one column twice. Use each once.")
        if self.n_bins is not None and not 1 <= self.n_bins <= MAX_BINS:
            raise InputError(f"n_bins must be from 1 to {MAX_BINS}, not {self.n_bins}.")

    @property
    def conditions(self) -> list[str]:
        """The columns whose combinations each get a beta."""
        return [*self.by, self.target, *([self.cue] if self.cue else [])]

    @property
    def sets(self) -> list[str]:
        """The columns of the betas' table whose levels are decoded separately."""
        return [*self.by, *(["bin"] if self.n_bins else [])]


@dataclass(frozen=True)
class Run:
    """All that a design needs to know about one run; no voxels.

    `events` has ``onset`` and ``duration`` in seconds, and messages call it `source`. `confounds`
    has one row per volume. The first volume is sampled at `start_time`.
    """

    name: str
    events: pd.DataFrame
    confounds: pd.DataFrame
    repetition_time: float
    start_time: float = 0.0
    source: str = "the events"

    @property
    def frame_times(self) -> np.ndarray:
        """When each volume was sampled, on the events' clock."""
        return self.start_time + self.repetition_time * np.arange(len(self.confounds))
