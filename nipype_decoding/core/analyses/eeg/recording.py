"""From MNE's epochs to one pattern per trial and window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.tables import column, has_column, numbers

_FEWEST_FOR_A_SPHERE = 10
_USUAL_CENTER_M = (0.0, 0.0, 0.04)
"""Of a head, in MNE's head coordinates, whose origin lies between the ears."""


def import_mne() -> Any:
    """MNE, or how to get it."""
    try:
        import mne
    except ImportError:
        raise InputError(
            "EEG needs MNE. Install it with: pip install 'nipype_decoding[eeg]'"
        ) from None
    return mne


@dataclass(frozen=True)
class Recording:
    """Trials x channels x samples, in units of each channel type's standard deviation."""

    data: np.ndarray
    times: np.ndarray
    trials: pd.DataFrame
    channels: pd.DataFrame
    """``channel``, and ``x`` and ``y`` on a flattened head whose equator has the radius 1."""

    @classmethod
    def from_epochs(cls, epochs: Any, target: str | None = None) -> Recording:
        """The good brain channels of one or more runs; with a `target`, of labeled trials."""
        parts = list(epochs) if isinstance(epochs, list | tuple) else [epochs]
        names = shared_channels(parts)
        # Loading would drop bad epochs in place.
        with import_mne().use_log_level("error"):
            parts = [part if part.preload else part.copy().load_data() for part in parts]
        trials = join_trials(parts)
        arrays = [part.get_data(names, verbose="error") for part in parts]
        data = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        if target:
            labeled = column(trials, target).notna().to_numpy()
            data = data[labeled]
            trials = trials[labeled].reset_index(drop=True)

        # Over trials, so that the evoked response, which all trials share, does not count.
        variances = np.array([data[:, i].var(axis=0).mean() for i in range(len(names))])
        if not np.isfinite(variances).all() or not variances.any():
            raise InputError(
                "The epochs are flat or have missing values. Drop or interpolate those."
            )

        # A flat channel, such as the reference, holds nothing.
        if not variances.all():
            data = data[:, variances > 0]
            names = list(np.array(names)[variances > 0])

        # Volts and teslas differ by many powers of ten, so each type of sensor gets its own unit.
        types = parts[0].get_channel_types(names)
        spreads = np.sqrt(pd.Series(variances[variances > 0]).groupby(types).transform("mean"))
        return cls(
            data / spreads.to_numpy()[:, None],
            parts[0].times,
            trials,
            locate_channels(parts[0], names),
        )

    @property
    def period_s(self) -> float:
        """The time between samples."""
        return float(np.ptp(self.times) / max(len(self.times) - 1, 1)) or 1.0

    def power(self, band_hz: Sequence[float]) -> Recording:
        """The squared envelope in a band of frequencies."""
        from scipy import signal

        if len(band_hz) != 2 or not 0 < band_hz[0] < band_hz[1] < 0.5 / self.period_s:
            raise InputError(
                f"band_hz takes a low and a high frequency below {0.5 / self.period_s:g} Hz."
            )
        bank = signal.butter(3, band_hz, "bandpass", fs=1 / self.period_s, output="sos")
        # Filtered forward and backward, so that the envelope is not delayed.
        data = [
            np.abs(signal.hilbert(signal.sosfiltfilt(bank, trial, padlen=len(self.times) - 1))) ** 2
            for trial in self.data
        ]
        return replace(self, data=np.array(data))

    def response_locked(self, rt_column: str) -> Recording:
        """Time from the response, over the span that all trials with one in their epoch share."""
        times = numbers(self.trials, rt_column).to_numpy()
        kept = np.flatnonzero((times > max(self.times[0], 0)) & (times <= self.times[-1]))
        if len(kept) < len(times) / 2:
            raise InputError(
                f"Only {len(kept)} of {len(times)} responses lie inside their epoch, which ends at "
                f"{self.times[-1]:g} s. Give '{rt_column}' in seconds, and epochs that are "
                "long enough."
            )
        # Each response's sample, and the lags from it that every trial has.
        at = np.rint((times[kept] - self.times[0]) / self.period_s).astype(int)
        lags = np.arange(-at.min(), len(self.times) - at.max())
        data = np.take_along_axis(self.data[kept], (at[:, None] + lags)[:, None], axis=2)
        return Recording(
            data, lags * self.period_s, self.trials.iloc[kept].reset_index(drop=True), self.channels
        )

    def windows(self, window_s: float, step_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Each window's middle, and trials x windows x channels x samples. One is at time 0."""
        width, step = (max(1, round(given / self.period_s)) for given in (window_s, step_s))
        if not (window_s > 0 and step_s > 0 and width + step - 1 <= len(self.times)):
            raise InputError(
                "window_s and step_s must be above 0, and fit in the epochs' "
                f"{np.ptp(self.times):g} s."
            )
        # The first window starts so that a later one is centered on time 0.
        first = (-round(self.times[0] / self.period_s) - width // 2) % step
        times, data = (
            np.lib.stride_tricks.sliding_window_view(given, width, -1)[..., first::step, :]
            for given in (self.times, self.data)
        )
        return times.mean(axis=1).round(6) + 0.0, data.swapaxes(1, 2)


def shared_channels(parts: Sequence[Any]) -> list[str]:
    """The brain channels that are good in all of these epochs, which must have the same times."""
    mne = import_mne()
    if not parts or not all(isinstance(part, mne.BaseEpochs) for part in parts):
        raise InputError("Give MNE epochs, or a list with those of each run.")
    kinds = dict.fromkeys(["meg", "eeg", "seeg", "ecog", "dbs", "csd"], True)
    good = []
    for part in parts:
        if part.times.shape != parts[0].times.shape or not np.allclose(part.times, parts[0].times):
            raise InputError(
                "The runs' epochs differ in their times. Crop and resample them alike."
            )
        picks = mne.pick_types(part.info, ref_meg=False, exclude="bads", **kinds)
        good.append([part.ch_names[i] for i in picks])
    names = [name for name in good[0] if all(name in others for others in good)]
    if not names:
        raise InputError("The epochs have no good EEG or MEG channel. Set the channels' types.")
    return names


def join_trials(parts: Sequence[Any]) -> pd.DataFrame:
    """The metadata, with each epoch's ``event`` name. Several parts are a ``run`` each."""
    tables = []
    for number, part in enumerate(parts, start=1):
        table = (
            pd.DataFrame(index=range(len(part.events))) if part.metadata is None else part.metadata
        )
        table = table.reset_index(drop=True)
        if not has_column(table, "event"):
            names = {code: name for name, code in part.event_id.items()}
            table["event"] = [names.get(code) for code in part.events[:, 2]]
        if len(parts) > 1 and not has_column(table, "run"):
            table["run"] = number
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def locate_channels(epochs: Any, names: Sequence[str]) -> pd.DataFrame:
    """Each ``channel``, with its ``x`` and ``y``."""
    places = np.array(
        [epochs.info["chs"][epochs.ch_names.index(name)]["loc"][:3] for name in names]
    )
    return pd.DataFrame({"channel": names, **_flatten(places)})


def _flatten(places: np.ndarray) -> dict[str, np.ndarray]:
    """Angles from the top of the sphere that fits the sensors best; NaN without positions."""
    # MNE marks an unknown position by NaN, or by zeros.
    known = np.isfinite(places).all(axis=1) & places.any(axis=1)
    if known.sum() < 4:
        return dict.fromkeys("xy", np.full(len(places), np.nan))
    x, y, z = np.where(known[:, None], places - _center_of(places[known]), np.nan).T
    # The radius is the angle from the top, and the direction stays what it is from above.
    flat = np.arctan2(np.hypot(x, y), z) / (np.pi / 2) * np.exp(1j * np.arctan2(y, x))
    return {"x": flat.real.round(3), "y": flat.imag.round(3)}


def _center_of(places: np.ndarray) -> np.ndarray:
    # A headband's few sensors lie nearly in a plane, and any huge sphere would fit them.
    if len(places) < _FEWEST_FOR_A_SPHERE:
        return np.array(_USUAL_CENTER_M)
    # On a sphere around c, |x|^2 = 2 c'x + a constant, which is linear in c.
    design = np.c_[2 * places, np.ones(len(places))]
    return np.linalg.lstsq(design, (places**2).sum(axis=1))[0][:3]
