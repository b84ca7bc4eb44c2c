"""Which rows train and which test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.patterns import group_rows, matching
from nipype_decoding.core.tables import column, has_column

Side = str | Mapping[str, Any] | None
MAX_SAMPLES = 10_000
"""Per set. The Gram matrix and the solver's two matrices then take 2.4 GB on each thread."""


class Fold(NamedTuple):
    """Rows of a `Partition`, and the map that each test row counts toward."""

    train: np.ndarray
    test: np.ndarray
    maps: np.ndarray


@dataclass(frozen=True)
class Partition:
    """One set of rows with its folds: all that one Gram matrix serves."""

    rows: np.ndarray
    """Positions in the samples table. The other arrays count within these rows."""
    labels: np.ndarray
    """Each row's class, as a position in `classes`."""
    classes: np.ndarray
    groups: np.ndarray | None
    """Rows with the same number are centered together. None means no centering."""
    folds: list[Fold]
    maps: pd.DataFrame
    """One row of labels per map."""

    @property
    def tests(self) -> np.ndarray:
        """The test rows of all folds, end to end."""
        return np.concatenate([fold.test for fold in self.folds])


@dataclass(frozen=True)
class LeaveOut:
    """Hold out each level of a column in turn.

    Parameters
    ----------
    column
        What is held out whole; usually ``"run"``.
    by
        Columns whose levels are analyzed separately, with one map each.
    train, test
        For cross-classification, the rows on each side: ``train={"visibility": "high"}``. A bare
        column name takes each of its levels in turn, so ``train="bin", test="bin"`` is temporal
        generalization. The held-out level never trains, whichever side its rows are on.
    """

    column: str = "run"
    _: KW_ONLY
    by: str | Sequence[str] = ()
    train: Side = None
    test: Side = None

    def partitions(self, samples: pd.DataFrame, target: str, center: bool) -> list[Partition]:
        """Split `samples` for decoding `target`, or say why that cannot be done."""
        by = [self.by] if isinstance(self.by, str) else list(self.by)
        if (self.train is None) != (self.test is None):
            raise InputError("Give both train= and test=, or neither.")
        for name in (target, self.column, *by):
            if (missing := column(samples, name).isna().to_numpy()).any():
                raise InputError(
                    f"sample {missing.argmax() + 1} has no '{name}'. Label it or leave it out."
                )
        partitions = []
        for rows in group_rows(samples, by):
            subset = samples.iloc[rows]
            labels = _labels(subset, by)
            with concerning(", ".join([target, *(f"{name} {labels[name]}" for name in by)])):
                partitions.append(self._partition(subset, rows, labels, target, center))
        return partitions

    def _partition(
        self, samples: pd.DataFrame, rows: np.ndarray, labels: dict, target: str, center: bool
    ) -> Partition:
        trains, tests = (list(_side(samples, each, getattr(self, each))) for each in _SIDES)
        sides = np.array([chosen for _, chosen in trains + tests])
        used = sides.any(axis=0)
        samples, sides = samples[used], sides[:, used]
        codes, classes = pd.factorize(column(samples, target), sort=True)
        held_out, levels = pd.factorize(column(samples, self.column))
        if len(samples) > MAX_SAMPLES:
            raise InputError(f"{len(samples):,} samples exceed the limit of {MAX_SAMPLES:,}.")
        if len(classes) < 2:
            raise InputError(f"decoding needs two classes or more, and has {listing(classes)}.")
        if len(levels) < 2:
            raise InputError(
                f"there is only one {self.column}, so none can be held out. Give two or more."
            )
        folds = []
        for i, trained in enumerate(sides[: len(trains)]):
            for code, level in enumerate(levels):
                maps, test = np.nonzero(sides[len(trains) :] & (held_out == code))
                fold = Fold(
                    np.flatnonzero(trained & (held_out != code)), test, maps + i * len(tests)
                )
                if len(test):
                    _check_classes(
                        classes, codes[fold.train], f"train on without {self.column} {level}"
                    )
                    folds.append(fold)
        for tested in sides[len(trains) :]:
            _check_classes(classes, codes[tested], "test")
        groups = _centering_groups(samples, sides, codes) if center else None
        partition = Partition(
            rows[used],
            codes,
            np.asarray(classes),
            groups,
            folds,
            pd.DataFrame([labels | train | test for train, _ in trains for test, _ in tests]),
        )
        _check_leaks(partition, samples, self.column)
        return partition


_SIDES = ("train", "test")


def _labels(samples: pd.DataFrame, names: Sequence[str]) -> dict[str, Any]:
    """The values that `samples` share in the named columns. A bin brings its time along."""
    if "bin" in names and "time" in samples:
        names = [*names, "time"]
    return {name: column(samples, name).iloc[0] for name in names}


def _side(samples: pd.DataFrame, name: str, side: Side) -> Iterator[tuple[dict, np.ndarray]]:
    """Each choice of rows on one side of the split, with its labels."""
    if isinstance(side, str):
        for rows in group_rows(samples, [side]):
            labels = _labels(samples.iloc[rows], [side])
            chosen = np.isin(np.arange(len(samples)), rows)
            yield {f"{name}_{key}": value for key, value in labels.items()}, chosen
    else:
        conditions = dict(side or {})
        labels = {
            f"{name}_{key}": "+".join(map(str, value)) if isinstance(value, list | tuple) else value
            for key, value in conditions.items()
        }
        yield labels, matching(samples, conditions)


def _check_classes(classes: pd.Index, present: np.ndarray, purpose: str) -> None:
    if len(lacking := classes[np.bincount(present, minlength=len(classes)) == 0]):
        raise InputError(
            f"there is no sample of class {listing(lacking)} to {purpose}. "
            "Each class must occur in at least two of the held-out groups."
        )


def _centering_groups(samples: pd.DataFrame, sides: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Number the rows by run and by side of the split; neither depends on their class."""
    runs = column(samples, "run") if has_column(samples, "run") else pd.Series(0, samples.index)
    _, groups = np.unique(np.c_[pd.factorize(runs)[0], sides.T], axis=0, return_inverse=True)
    for group in range(groups.max() + 1):
        if np.ptp(codes[groups == group]) == 0:
            raise InputError(
                f"run {runs[groups == group].iloc[0]} holds one class only, so centering within "
                "runs would erase the effect. Leave that run out, or use center=False "
                "(--no-center)."
            )
    return groups


def _check_leaks(partition: Partition, samples: pd.DataFrame, held_out: str) -> None:
    """Samples of one run share noise and model errors, so no run may both train and test."""
    if not has_column(samples, "run"):
        return
    runs, names = pd.factorize(column(samples, "run"))
    for fold in partition.folds:
        if len(shared := np.intersect1d(runs[fold.train], runs[fold.test])):
            raise InputError(
                f"leaving out '{held_out}' puts run {names[shared[0]]} in both the training and "
                "the test set, which leaks. Hold out whole runs, or groups of them."
            )
