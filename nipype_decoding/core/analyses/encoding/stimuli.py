"""What was shown, and folds that test on what training has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.estimators.base import center
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.splits import LeaveOut, held_out_units, labeled
from nipype_decoding.core.tables import by_label, column, has_column, numbers, plain

_STIMULUS_FOLDS = 4


@dataclass(frozen=True)
class Channels:
    """Tuning curves that tile a circle, such as orientation.

    Each is a cosine of half the angle, raised to one less than their number. The model is Brouwer
    and Heeger's (2009), but their channels were half-wave rectified cosines, squared.

    Parameters
    ----------
    period
        The length of the circle: 180 for orientations, 360 for directions.
    n_channels
        How many curves are spread evenly over it.
    """

    period: float = 180.0
    n_channels: int = 6

    def __post_init__(self) -> None:
        if not (self.period > 0 and 3 <= self.n_channels <= 360):
            raise InputError("Channels need a period above 0, and from 3 to 360 channels.")

    @property
    def centers(self) -> np.ndarray:
        """The angle that each prefers."""
        return np.arange(self.n_channels) * self.period / self.n_channels

    def respond(self, angles: np.ndarray) -> np.ndarray:
        """Angles x channels, which add up to 1."""
        half_angles = np.pi * (angles[:, None] - self.centers) / self.period
        curves = np.abs(np.cos(half_angles)) ** (self.n_channels - 1)
        return curves / curves.sum(axis=1, keepdims=True)

    def directions(self, responses: np.ndarray) -> np.ndarray:
        """The population vector of each row, as a complex number of length 1."""
        return np.exp(1j * np.angle(responses @ np.exp(2j * np.pi * self.centers / self.period)))


type FeatureSet = pd.DataFrame | Channels
"""A table of numbers with one row per stimulus, labeled by its index or by the stimulus column."""


class Split(NamedTuple):
    """One fold, as rows of the samples."""

    map: int
    train: np.ndarray
    test: np.ndarray


class Stimuli:
    """Each sample's features, and the folds. This needs the samples' table only."""

    def __init__(
        self,
        samples: pd.DataFrame,
        stimulus: str,
        features: FeatureSet,
        by: str | Sequence[str],
        centered: bool,
        roles: Roles,
    ) -> None:
        self.labels = labeled(samples, stimulus)
        self.codes = pd.factorize(self.labels)[0]
        self.units = held_out_units(samples, roles)
        self._groups = self.units if centered and roles.scans else None
        if isinstance(features, Channels):
            self.names = features.centers
            self.values = features.respond(numbers(samples, stimulus).to_numpy())
        else:
            table = feature_table(features, stimulus, pd.Index(self.labels.unique()).astype(str))
            self.names = table.columns.to_numpy()
            self.values = table.to_numpy()[self.codes]
        if not np.ptp(self.values, axis=0).any():
            raise InputError(f"The features are the same for every '{stimulus}'.")

        # Splits need a target. The row's number is one that every design allows.
        numbered = samples.assign(**{"(row)": np.arange(len(samples))})
        partitions = LeaveOut(by=by).partitions(numbered, "(row)", False, True, roles=roles)
        self.maps = pd.concat(
            [partition.maps for partition in partitions], ignore_index=True
        ).assign(chance=0.0)

        # A fold that tests a single stimulus has nothing to correlate or tell apart.
        self.folds = [
            Split(i, *rows)
            for i, partition in enumerate(partitions)
            for fold in partition.folds
            for rows in self._unseen(
                partition.rows[fold.train],
                partition.rows[fold.test],
                isinstance(features, Channels),
            )
            if len(set(self.codes[rows[1]])) > 1
        ]
        served = [fold.map for fold in self.folds]

        # How many folds add to each map, to turn their sum into a mean.
        self.counts = np.bincount(served, minlength=len(self.maps))[:, None]
        if (
            not self.counts.all()
            or min(len(set(self.units[fold.train])) for fold in self.folds) < 2
        ):
            raise InputError(
                f"An encoding model needs three runs or more, and four levels of '{stimulus}' or "
                "more: it is tuned inside the training runs, and tested on stimuli that did "
                "not train."
            )

    def _unseen(self, train: np.ndarray, test: np.ndarray, may_repeat: bool) -> Iterator[tuple]:
        """With enough features a model would recall a repeated stimulus, whatever they mean."""
        new = ~np.isin(self.codes[train], self.codes[test])
        # If few training rows repeat a tested stimulus, they are dropped. Otherwise the stimuli are
        # tested a part at a time.
        if may_repeat or new.mean() >= 1 - 1 / _STIMULUS_FOLDS:
            yield train if may_repeat else train[new], test
            return
        shown = np.unique(self.codes[test])
        count = min(_STIMULUS_FOLDS, len(shown) // 2)
        for held_out in (shown[i::count] for i in range(count)):
            yield (
                train[~np.isin(self.codes[train], held_out)],
                test[np.isin(self.codes[test], held_out)],
            )

    def sides(self, values: np.ndarray, fold: Split) -> tuple[np.ndarray, np.ndarray]:
        """The training and test rows of `values`, less each run's mean or the training mean."""
        train = values[fold.train].astype(float)
        test = values[fold.test].astype(float)
        if self._groups is None:
            return train - train.mean(axis=0), test - train.mean(axis=0)
        return center(train, self._groups[fold.train]), center(test, self._groups[fold.test])


def feature_table(
    features: pd.DataFrame, stimulus: str, names: pd.Index | None = None
) -> pd.DataFrame:
    """Stimuli x features as numbers: all rows, or those of `names`."""
    with concerning(features.attrs.get("source", "the features")):
        labels = column(features, stimulus) if has_column(features, stimulus) else features.index
        table = features.drop(columns=[name for name in features if plain(name) == plain(stimulus)])
        try:
            # The quick way first. The slow one names the cell that is no number.
            table = table.astype(float)
        except ValueError, TypeError:
            table = pd.DataFrame({name: numbers(table, name) for name in table})
        if table.empty:
            raise InputError("there is no feature. Give one column of numbers for each.")
        table = table.set_axis(labels)
        table = table if names is None else by_label(table, names)
        bad = np.argwhere(~np.isfinite(table.to_numpy()))
        if len(bad):
            raise InputError(
                f"'{table.index[bad[0, 0]]}' has no number in column "
                f"'{table.columns[bad[0, 1]]}'. Fill it in."
            )
    return table
