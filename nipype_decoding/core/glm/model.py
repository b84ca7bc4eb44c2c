"""What a first-level model is made from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import HRFS, MAX_BINS, RT_MODELS, SAMPLE_KINDS, TARGET_KINDS
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.roles import free_name


@dataclass(frozen=True)
class Model:
    """Which trials make which patterns.

    Wherever a column is named, a BIDS entity of the runs (``task``, ``ses``, ``run``, ``acq``,
    ``dir``, ``rec``) can stand. If the events have a column of the same name, ``events:task`` and
    ``bids:task`` say which is meant.

    Parameters
    ----------
    target
        The events column of the classes. ``rule+stimulus`` combines two, ``choice=category``
        gives ``correct`` and ``error``, and ``split(column)`` gives ``low`` and ``high`` halves.
    by
        Columns whose levels are analyzed separately.
    within
        A column that splits each class further: the cues of a rule, or the exemplars of a category.
    keep
        Use only trials with one of these values in each named column. ``*`` stands for any text,
        and ``n/a`` for a missing value. The other rows stay in the model as nuisance regressors.
    correct_only
        Use only correct trials, where the events say which those are.
    n_bins
        Fit this many finite impulse response (FIR) bins, in place of the canonical response.
    samples
        ``run-wise``: a beta per condition and run. ``exemplar``: a mean beta per level of `within`
        and group of runs. ``exemplar-t``: one t-value per level over all runs, as published.
        ``lsa``, ``lss``: a beta per trial. ``volumes``, ``window``, ``spatiotemporal``: the volumes
        in `window_s` after each onset, as separate samples, averaged, or joined end to end.
    window_s
        Start and end of the volumes that are read, in seconds after the onset.
    rt_model
        ``additive``: one more regressor of height RT. ``modulating``: each event lasts its RT.
    min_class_ratio
        Above 0, drop a run whose rarest class has fewer trials than this times its commonest.
    target_kind
        ``class``, ``number`` or ``stimulus``.
    classes
        New labels for the target, each with the values that it pools, written as in `keep`:
        ``{"usual": ["*_Typical"], "unusual": ["*_Atypical"]}``. Other values are left out.
    across
        Columns whose levels get patterns of their own, so that one level can train and another
        test. Unlike a level of `by`, such a level need not hold every class or several runs.
    fir_s
        In place of `n_bins`: as many bins as cover this many seconds.
    hrf
        The canonical response: ``spm`` or ``glover``.
    hrf_derivatives
        1 adds each condition's derivative over time as a nuisance, and 2 that over dispersion too.
    modulators
        Numeric columns. Each scales one more regressor, which is common to all classes.
    max_motion_mm
        Drop a run whose mean framewise displacement is greater.
    fold_column
        Hold out the levels of this column. A run is cut wherever the level changes.
    n_folds
        Cut each run into this many stretches with equal numbers of trials, and hold those out.
    gap_s
        A trial that ends less than this long before a cut gives no sample.
    case_sensitive
        Labels that differ only in letter case are different labels, and not a slip.
    stabilize
        Shrink those differences between a run's patterns that its design barely determines.
    fixed_response
        Beside the ``modulating`` regressors, fit one of fixed duration that all classes share.
        Without it, as published, a response that ignores RT looks larger in the faster class.

    Examples
    --------
    >>> Model("choice", by=["visibility"], fir_s=20).sets
    ['visibility', 'bin']
    """

    target: str
    by: Sequence[str] = ()
    within: str | None = None
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    correct_only: bool = False
    n_bins: int | None = None
    samples: str = "run-wise"
    window_s: Sequence[float] = (4.0, 8.0)
    rt_model: str = "none"
    min_class_ratio: float = 0.0
    target_kind: str = "class"
    _: KW_ONLY
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    across: Sequence[str] = ()
    fir_s: float | None = None
    hrf: str = "spm"
    hrf_derivatives: int = 0
    modulators: Sequence[str] = ()
    max_motion_mm: float | None = None
    fold_column: str | None = None
    n_folds: int | None = None
    gap_s: float = 16.0
    case_sensitive: bool = False
    stabilize: bool = True
    fixed_response: bool = True

    def __post_init__(self) -> None:
        # A lone name would otherwise be read letter by letter.
        for name in ("by", "across", "modulators"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, (getattr(self, name),))
        for name in ("keep", "classes"):
            lists = {
                key: [values] if np.isscalar(values) else values
                for key, values in getattr(self, name).items()
            }
            object.__setattr__(self, name, lists)
        self._check_values()
        self._check_combinations()

    def _check_values(self) -> None:
        choices = {
            "samples": SAMPLE_KINDS,
            "rt_model": RT_MODELS,
            "target_kind": TARGET_KINDS,
            "hrf": HRFS,
            "hrf_derivatives": (0, 1, 2),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} takes {listing(allowed)}, not '{getattr(self, name)}'.")
        for name in ("fir_s", "max_motion_mm", "gap_s"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < np.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        if self.n_bins is not None and not 1 <= self.n_bins <= MAX_BINS:
            raise InputError(f"n_bins must be from 1 to {MAX_BINS}, not {self.n_bins}.")
        if self.n_folds is not None and self.n_folds < 2:
            raise InputError(f"n_folds must be 2 or more, not {self.n_folds}.")
        if len(self.window_s) != 2 or not 0 <= self.window_s[0] < self.window_s[1]:
            raise InputError(
                f"window_s takes a start and a later end in seconds, not {self.window_s}."
            )

    def _check_combinations(self) -> None:
        if len(set(self.conditions)) < len(self.conditions):
            raise InputError(f"{listing(self.conditions)} name one column twice. Use each once.")
        if self.pools_runs and not self.within:
            raise InputError("Exemplar patterns need the column that names them: give --exemplar.")
        for first, second in (("n_bins", "fir_s"), ("fold_column", "n_folds")):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"Give {first} or {second}, not both.")
        if self.classes and self.target_kind == "number":
            raise InputError("classes pools labels, and this target is a number.")
        if self.hrf_derivatives and (self.has_bins or self.reads_volumes):
            raise InputError("Bins and volumes assume no response, so they have no derivatives.")
        # Where each trial has an amplitude of its own, no regressor can take a share of it.
        is_free = self.reads_volumes or (self.samples == "lsa" and self.has_bins)
        if (self.rt_model == "additive" and self.per_trial) or (
            self.rt_model != "none" and is_free
        ):
            raise InputError(
                f"The {self.rt_model} RT model cannot act on '{self.samples}' samples, where each "
                "trial has a free amplitude. Use run-wise or exemplar samples."
            )
        if self.modulators and self.per_trial:
            raise InputError(
                f"Modulators cannot act on '{self.samples}' samples, where each trial has a free "
                "amplitude. Use run-wise or exemplar samples."
            )

    @property
    def levels(self) -> list[str]:
        """The columns whose levels get patterns of their own, whatever the class."""
        return [*self.by, *self.across]

    @property
    def conditions(self) -> list[str]:
        """The columns that label a pattern."""
        return [*self.levels, self.target, *([self.within] if self.within else [])]

    @property
    def class_columns(self) -> list[str]:
        """The columns whose combinations are counted as classes."""
        if self.target_kind != "class":
            return []
        # Run-wise patterns need every cue of a class in each run. Exemplars may come and go.
        return self.conditions[len(self.levels) :] if self.samples == "run-wise" else [self.target]

    @property
    def named_columns(self) -> list[str]:
        """Every column that the model names, with the parts of combined ones."""
        names = [*self.conditions, *self.keep, *self.modulators]
        names += [self.fold_column] if self.fold_column else []
        # As in "rule+stimulus", "choice=category" and "split(response_time)".
        parts = [part for name in names for part in re.split(r"^split\(|\)$|[+=]", name) if part]
        return list(dict.fromkeys([*names, *parts]))

    @property
    def label_columns(self) -> list[str]:
        """The events' columns whose values become labels as they are."""
        unchanged = [name for name in self.conditions if name != self.target]
        if not self.classes and self.target_kind != "number":
            unchanged.append(self.target)
        parts = [part for name in unchanged for part in re.split("[+=]", name)]
        return list(dict.fromkeys([*unchanged, *parts]))

    @property
    def has_bins(self) -> bool:
        """Whether there are patterns for each time after the onset."""
        return bool(self.n_bins or self.fir_s)

    @property
    def bin_column(self) -> str:
        """The column of the patterns' table that numbers the bins."""
        return free_name("bin", [*self.conditions, self.fold_column])

    @property
    def sets(self) -> list[str]:
        """The columns of the patterns' table whose levels are decoded separately."""
        return [*self.by, *([self.bin_column] if self.has_bins else [])]

    @property
    def pools_runs(self) -> bool:
        """Whether a pattern combines several runs."""
        return self.samples in ("exemplar", "exemplar-t")

    @property
    def per_trial(self) -> bool:
        """Whether each trial gives its own patterns."""
        return self.samples != "run-wise" and not self.pools_runs

    @property
    def reads_volumes(self) -> bool:
        """Whether patterns are cleaned volumes, and not estimates."""
        return self.samples in ("volumes", "window", "spatiotemporal")


class Stretch(NamedTuple):
    """Where a piece of a run lies within it."""

    first_frame: int
    start_s: float
    """Trials that begin from `start_s` until `end_s` belong to this piece."""
    end_s: float


WHOLE_RUN = Stretch(0, -np.inf, np.inf)


@dataclass(frozen=True)
class Run:
    """All that a design needs to know about one run; no voxels.

    Parameters
    ----------
    name
        What tells this run from the participant's others.
    events
        With ``onset`` and ``duration`` in seconds.
    confounds
        One row per volume. A column that is zero in all rows but one censors that volume.
    repetition_time, start_time
        Seconds between volumes, and when the first was sampled.
    source
        What messages call the events.
    response_times
        The events' reaction times in seconds.
    why_no_times
        What to say where those are needed and there are none.
    entities
        The BIDS entities of the run's files, such as ``{"task": "faces", "run": "1"}``.
    motion_mm
        The mean framewise displacement, where it is known.
    warnings
        What was amiss in the run's files.
    stretch
        Where this piece lies, once a run has been cut into folds.
    """

    name: str
    events: pd.DataFrame
    confounds: pd.DataFrame
    repetition_time: float
    start_time: float = 0.0
    source: str = "the events"
    response_times: pd.Series | None = None
    _: KW_ONLY
    why_no_times: str = "there are no reaction times."
    entities: Mapping[str, str] = field(default_factory=dict)
    motion_mm: float | None = None
    warnings: Sequence[str] = ()
    stretch: Stretch = WHOLE_RUN

    @property
    def frame_times(self) -> np.ndarray:
        """When each volume was sampled, on the events' clock."""
        return self.start_time + self.repetition_time * np.arange(len(self.confounds))

    @property
    def frames(self) -> slice:
        """Its volumes within the image."""
        return slice(self.stretch.first_frame, self.stretch.first_frame + len(self.confounds))

    @property
    def censored(self) -> np.ndarray:
        """Marks the volumes that a confound of their own takes out of the fit."""
        nonzero = self.confounds.to_numpy(float) != 0
        # Such a confound is nonzero in exactly one volume.
        return nonzero[:, nonzero.sum(axis=0) == 1].any(axis=1)
