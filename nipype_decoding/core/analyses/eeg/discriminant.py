"""When do two kinds of trial differ, and by how much on each trial?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.eeg.recording import Recording
from nipype_decoding.core.analyses.fitting import cross_validate
from nipype_decoding.core.analyses.measures import auc, decision
from nipype_decoding.core.analyses.permutation import permutation_test
from nipype_decoding.core.choices import ALPHA, DISCRIMINANTS
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.estimators.choice import Estimator, resolve
from nipype_decoding.core.folds import assign_folds
from nipype_decoding.core.neighborhoods import Regions
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.splits import LeaveOut, labeled
from nipype_decoding.core.tables import column, has_column, numbers

AMPLITUDE = "amplitude_"
"""Starts the name of a component's column in a table of trials."""
_N_FOLDS = 5
_N_PERMUTATIONS = 200
_LEAST_PROMINENCE = 0.05
Ranges = Mapping[str, Sequence[float]]
"""For each component, the first and the last time in seconds at which it may peak."""


@dataclass(frozen=True)
class Discriminant:
    """The result of `discriminate`."""

    scores: pd.DataFrame
    """Per window its middle ``time`` and held-out ``auc``. With permutations also ``p`` and the
    ``threshold`` above which p is at most 0.05, both corrected over windows."""
    trials: pd.DataFrame
    """The metadata of the trials used, with the ``fold`` in which each was held out, and the
    ``positive`` class, which is the one that sorts second."""
    amplitudes: pd.DataFrame
    """Trials x times of held-out outputs. They are higher for the positive class."""
    forward: pd.DataFrame
    """Times x channels: the scalp pattern, per unit of amplitude, in the data's SD."""
    channels: pd.DataFrame

    def components(self, ranges: Ranges | None = None) -> pd.DataFrame:
        """The ``scores`` of each named ``component``'s window: the middle of the highest peak in
        its range of times. The AUC saturates, so its very highest window would be a noisy choice.

        Without `ranges`: each distinct, significant peak of the AUC, or else the best window.
        """
        from scipy.signal import find_peaks

        scores = self.scores
        chosen = {}
        for name, limits in (ranges or {}).items():
            if len(limits) != 2 or not scores["time"].between(*limits).any():
                raise InputError(
                    f"The component '{name}' needs a start and an end in seconds, with a window "
                    f"between them. The windows run from {scores['time'].min():g} to "
                    f"{scores['time'].max():g} s."
                )
            areas = scores["auc"][scores["time"].between(*limits)]
            chosen[name] = _middle(areas, areas.idxmax())
        if not ranges:
            # Each significant peak is a component. Without any, the highest window is the only one.
            floor = scores["threshold"][0] + 1e-6 if "threshold" in scores else np.inf
            # The zeros at both ends let a peak lie at the edge.
            peaks = (
                find_peaks(np.r_[0, scores["auc"], 0], floor, prominence=_LEAST_PROMINENCE)[0] - 1
            )
            chosen = {
                str(i + 1): _middle(scores["auc"], at)
                for i, at in enumerate(peaks.tolist() or [scores["auc"].idxmax()])
            }
        return (
            scores.loc[list(chosen.values())].set_axis(list(chosen)).reset_index(names="component")
        )

    def trials_with(self, components: pd.DataFrame) -> pd.DataFrame:
        """`trials`, with a column ``amplitude_<name>`` for each of the `components`."""
        named = zip(components["component"], components["time"], strict=True)
        return self.trials.assign(
            **{AMPLITUDE + name: self.amplitudes[time] for name, time in named}
        )

    def forward_table(self, components: pd.DataFrame) -> pd.DataFrame:
        """Each component's ``pattern`` at each channel."""
        table = components[["component", "time"]].merge(self.channels, how="cross")
        return table.assign(pattern=self.forward.loc[components["time"]].to_numpy().ravel())

    def amplitude_table(self, target: str, rt_column: str = "response_time") -> pd.DataFrame:
        """`amplitudes` with one column per time, after each trial's ``class`` and reaction time."""
        times = numbers(self.trials, rt_column) if has_column(self.trials, rt_column) else np.nan
        labels = pd.DataFrame({"class": column(self.trials, target), "response_time": times})
        return labels.join(self.amplitudes.round(4))

    def as_patterns(self) -> Patterns:
        """The AUC of each window, for `group_test`."""
        times = self.scores["time"]
        labels = {"statistic": "auc", "chance": 0.5, "bin": range(len(times)), "time": times}
        return Patterns(self.scores[["auc"]], labels, Features(("sensors",)))


def _middle(areas: pd.Series, peak: int) -> int:
    """The center of the stretch around `peak` that stays in the top quarter of its height."""
    level = areas[peak] - max(_LEAST_PROMINENCE, (areas[peak] - 0.5) / 4)
    # The count rises at every window below the level, so it numbers the stretches above it.
    stretches = (areas < level).cumsum()
    around = areas[(stretches == stretches[peak]) & (areas >= level)]
    # The center of mass of what lies above the level, which is steadier than the peak itself.
    excess = around.clip(upper=areas[peak]) - level
    return round(np.average(excess.index, weights=excess))


def discriminate(
    epochs: Any,
    target: str,
    *,
    window_s: float = 0.06,
    step_s: float | None = None,
    lock: str = "stimulus",
    rt_column: str = "response_time",
    band_hz: Sequence[float] | None = None,
    estimator: Any = "l2",
    c: float = 1.0,
    leave_out: str | None = None,
    n_permutations: int | None = None,
    seed: int = 0,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Discriminant:
    """Discriminate two classes of trials in a sliding window, on held-out trials.

    Parameters
    ----------
    epochs, target
        MNE epochs, and the column of their metadata that holds the classes.
    window_s, step_s
        The window's length, and its step; by default a third of that.
    lock
        ``stimulus``, or ``response`` to count time from the metadata's `rt_column`, in seconds.
    band_hz
        Use the log power between these two frequencies, in place of the mean amplitude.
    estimator
        Logistic regression on standardized channels with the penalty ``l2``, ``l1`` or
        ``elastic-net``, whose inverse strength is `c`; or ``bilinear``, which also weighs the
        samples in the window. Or any scikit-learn classifier: it gets trials x channels, or
        trials x channels x samples if its first step is MNE's, such as CSP.
    leave_out
        The metadata column whose levels are held out. By default ``fold``, or ``run``, or five
        folds of consecutive trials from each class.
    n_permutations
        Of the labels within folds, counting the true ones. By default 200 for ``l2``, else none.
    seed, num_threads, progress
        As in `permutation_test`.

    Returns
    -------
    Discriminant
        Each window's AUC, the trials' amplitudes and the forward models.
    """
    if lock not in ("stimulus", "response"):
        raise InputError(f"lock takes 'stimulus' or 'response', not '{lock}'.")
    recording = Recording.from_epochs(epochs, target)
    recording = recording if band_hz is None else recording.power(band_hz)
    recording = recording.response_locked(rt_column) if lock == "response" else recording
    times, windows = recording.windows(window_s, window_s / 3 if step_s is None else step_s)
    means = windows.mean(axis=3) if band_hz is None else np.log(windows.mean(axis=3))
    model, wants_samples = _model(estimator, c, len(recording.channels))
    trials = with_folds(recording.trials, target, leave_out)
    samples = pd.DataFrame({"class": column(trials, target), "fold": trials["fold"]})
    features = (windows if wants_samples else means).reshape(len(trials), -1)
    if wants_samples and not np.ptp(features, axis=0).all():
        raise InputError("A sample is the same on every trial. Use a baseline of more than one.")
    patterns = Patterns(features, samples)

    # Each window is a region of the features, so the usual engine does the sliding.
    over = Regions(np.repeat(np.arange(len(times)) + 1, features.shape[1] // len(times)))
    partitions = LeaveOut("fold").partitions(samples, "class", False)
    found = cross_validate(patterns, partitions, [auc, decision], over, model).run(
        num_threads, progress
    )
    scores = pd.DataFrame({"time": times, "auc": found.values[0]})
    if n_permutations is None:
        n_permutations = _N_PERMUTATIONS if estimator == "l2" else 0
    if n_permutations:
        options = {
            "over": over,
            "estimator": model,
            "num_threads": num_threads,
            "progress": progress,
        }
        scores = scores.assign(**_significance(patterns, n_permutations, seed=seed, **options))

    # The first row is the AUC. The others come fold by fold, and go back into trial order.
    amplitudes = found.values[1:][np.argsort(partitions[0].tests)]
    forward = _forward_models(means, amplitudes)
    return Discriminant(
        scores,
        trials.assign(positive=partitions[0].classes[1]),
        pd.DataFrame(amplitudes, columns=times),
        pd.DataFrame(forward, times, recording.channels["channel"]),
        recording.channels,
    )


def _significance(patterns: Patterns, count: int, **options: Any) -> dict[str, Any]:
    test = permutation_test(
        patterns,
        "class",
        splits=LeaveOut("fold"),
        center=False,
        measure="auc",
        n_permutations=count,
        n_null_maps=count,
        **options,
    )
    # The threshold is the AUC that only 5% of the permutations exceed in any window.
    maxima = np.sort(np.nanmax(test.values[1:], axis=1))[::-1]
    return {
        "p": test.values[0].astype(float).round(6),
        "threshold": float(maxima[int(ALPHA * len(maxima))]),
    }


def _forward_models(means: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Windows x channels: each channel's regression on the amplitude."""
    centered = amplitudes - amplitudes.mean(axis=0)
    return (
        np.einsum("twc,tw->wc", means, centered) / (centered**2).sum(axis=0).clip(1e-300)[:, None]
    )


def with_folds(trials: pd.DataFrame, target: str, leave_out: str | None = None) -> pd.DataFrame:
    """The trials with their ``fold``, if they have two classes."""
    labels = column(trials, target)
    if labels.nunique() != 2 or labels.value_counts().min() < 2:
        raise InputError(
            f"A discriminant needs two classes of two trials or more, and '{target}' has "
            f"{listing(labels.unique())}. Select the epochs of two."
        )
    given = (
        name
        for name in ("fold", "run")
        if has_column(trials, name) and column(trials, name).nunique() > 1
    )
    leave_out = leave_out or next(given, None)
    if leave_out:
        return trials.assign(fold=labeled(trials, leave_out))
    # Neighboring trials share drifts, so they stay together.
    count = min(_N_FOLDS, labels.value_counts().min())
    return trials.assign(fold=assign_folds(labels, count, consecutive=True))


def _model(estimator: Any, c: float, n_channels: int) -> tuple[Any, bool]:
    """What the engine fits, and whether it takes every sample of a window."""
    if estimator == "l2":
        return Estimator("logistic", penalty=c), False
    from nipype_decoding.core.analyses.eeg import models  # Imports scikit-learn.

    if estimator == "bilinear":
        return models.on_samples(models.Bilinear(c), n_channels), True
    if estimator in DISCRIMINANTS:
        return models.sparse_logistic(1.0 if estimator == "l1" else 0.5, c), False
    # MNE's transformers, such as CSP, want channels x samples. Look for one at the front.
    first = resolve(estimator)
    while hasattr(first, "steps") or hasattr(first, "param_grid"):
        first = first.steps[0][1] if hasattr(first, "steps") else first.estimator
    if type(first).__module__.startswith("mne.") and type(first).__name__ != "LinearModel":
        return models.on_samples(estimator, n_channels), True
    return estimator, False
