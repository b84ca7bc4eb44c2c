"""Which rows train and which test."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.centering import plan_centering
from nipype_decoding.core.covering import join_units
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.folds import assign_folds
from nipype_decoding.core.patterns import group_rows, matching
from nipype_decoding.core.roles import Roles, level_codes, name_level
from nipype_decoding.core.samples import result_labels
from nipype_decoding.core.tables import column, numbers

Side = str | Mapping[str, Any] | None
MAX_CLASSES = 200
MAX_SAMPLES = 10_000
"""Per set. The Gram matrix and the solver's two matrices then take 2.4 GB on each thread."""


class Fold(NamedTuple):
    """Rows of a `Partition`, the map that each test row counts toward, and all rows' classes."""

    train: np.ndarray
    test: np.ndarray
    maps: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Partition:
    """One set of rows with its folds: all that one Gram matrix serves."""

    rows: np.ndarray
    """Positions in the samples table. The other arrays count within these rows."""
    classes: np.ndarray
    """Labels are positions in this. For a continuous target it holds the distinct numbers."""
    groups: np.ndarray | None
    """Rows with the same number are centered together. None means no centering."""
    folds: list[Fold]
    maps: pd.DataFrame
    """One row of labels per map."""
    units: np.ndarray
    """Rows with the same number are held out together."""
    held_out: np.ndarray
    """The same, before those that lack a class were joined."""
    sides: np.ndarray
    """Rows with the same number are on the same sides of a cross-classification, bins aside."""
    continuous: bool = False
    n_lags: int = 1
    """A spatiotemporal pattern is this many consecutive rows of the table, joined end to end."""
    scans: np.ndarray | None = None
    """Rows with the same number come from one scan. None where the patterns have no scans."""
    pools: np.ndarray | None = None
    """Where runs differ in their classes' shares: the rows whose offsets are fitted together."""

    @property
    def is_centered(self) -> bool:
        """Whether patterns are centered, which brings class weights and a typical length too."""
        return self.groups is not None

    @property
    def tests(self) -> np.ndarray:
        """The test rows of all folds, end to end."""
        return np.concatenate([fold.test for fold in self.folds])

    def targets(self, fold: Fold) -> np.ndarray:
        """The training rows' classes or numbers. Numbers are centered where the patterns are."""
        targets = self.classes[fold.labels[fold.train]]
        if not self.continuous or self.groups is None:
            return targets
        groups = self.groups[fold.train]
        means = np.bincount(groups, targets)[groups] / np.bincount(groups)[groups]
        return targets - means + targets.mean()


class _Division(NamedTuple):
    """Which rows may train and which may test in one fold, and the fold's name for messages."""

    name: str
    train: np.ndarray
    test: np.ndarray


_Choice = tuple[dict[str, Any], np.ndarray]
"""Labels for one side of a split, and which rows are on it."""


@dataclass(frozen=True)
class LeaveOut:
    """Hold out each level of a column in turn. It never trains, whichever side its rows are on.

    Parameters
    ----------
    column
        What is held out whole, such as ``"session"``. By default each scan, or each fold of
        patterns that declare folds.
    by
        Columns whose levels are analyzed separately, with one map each.
    train, test
        For cross-classification, the rows on each side: ``train={"visibility": "high"}``. A bare
        column name takes each of its levels in turn, so ``train="bin", test="bin"`` is temporal
        generalization.
    cross
        A column: train on each of its levels and test on each other one.
    pairwise
        Decode each pair of classes on its own.
    cv
        A scikit-learn splitter, such as ``GroupKFold(3)``, whose groups are the levels of `column`.
    """

    column: str | None = None
    _: KW_ONLY
    by: str | Sequence[str] = ()
    train: Side = None
    test: Side = None
    cross: str | None = None
    pairwise: bool = False
    cv: Any = None

    def held_out(self, roles: Roles) -> tuple[str, ...]:
        """The columns whose levels are held out. A splitter may do without any."""
        # Exemplar folds are held out along with the scans, never in their place.
        if self.column and not (roles.exemplar and roles.scans and self.column == roles.fold):
            return (self.column,)
        # Asking for "run" gives the user an error that names the missing column.
        return roles.held_out or (() if self.cv else ("run",))

    def partitions(
        self,
        samples: pd.DataFrame,
        target: str,
        center: bool,
        continuous: bool = False,
        *,
        roles: Roles | None = None,
        open_tests: bool = False,
    ) -> list[Partition]:
        """Split `samples` for decoding `target`, or say why that cannot be done.

        With `open_tests`, rows that only test may have another class, or none. Their label is -1.
        """
        roles = roles or Roles.usual(samples)
        if continuous:
            if self.pairwise:
                raise InputError("A continuous target has no pairs of classes.")
            counted_from_1 = samples.set_axis(range(1, len(samples) + 1))  # For error messages.
            samples = samples.assign(**{target: numbers(counted_from_1, target).to_numpy()})
        by = [self.by] if isinstance(self.by, str) else list(self.by)
        if (self.train is None) != (self.test is None) or (self.cross and self.train):
            raise InputError("Give train= and test= together, or cross=, or none of them.")
        for name in (*self.held_out(roles), *by):
            labeled(samples, name)
        if not open_tests:
            labeled(samples, target)
        n_lags = _count_lags(samples, roles)
        partitions = []

        # A spatiotemporal pattern is known by the first of its rows.
        samples = samples.reset_index(drop=True).iloc[::n_lags]
        for rows in group_rows(samples, by):
            labels = set_labels(samples.iloc[rows], by, roles)
            with concerning(", ".join(filter(None, [target, name_level(samples, by, rows[0])]))):
                for subset, pair in self._subsets(samples.iloc[rows], target):
                    partition = self._partition(
                        subset, roles, labels | pair, target, center, continuous, open_tests
                    )
                    partitions.append(replace(partition, n_lags=n_lags))
        return partitions

    def _subsets(self, samples: pd.DataFrame, target: str) -> list[tuple[pd.DataFrame, dict]]:
        classes = column(samples, target)
        pairs = list(combinations(sorted(classes.dropna().unique()), 2)) if self.pairwise else []
        subsets = [
            (samples[classes.isin(pair)], {"pair": "{} vs {}".format(*pair)}) for pair in pairs
        ]
        return subsets or [(samples, {})]

    def _partition(
        self,
        samples: pd.DataFrame,
        roles: Roles,
        labels: dict,
        target: str,
        center: bool,
        continuous: bool,
        open_tests: bool,
    ) -> Partition:
        # Each side is a set of rows: all of them, or one level of a cross-classification.
        trains, tests = (
            _side(samples, roles, name, self.cross or getattr(self, name))
            for name in ("train", "test")
        )
        sides = np.array([chosen for _, chosen in trains + tests])
        # Rows on no side play no part, not even in centering.
        used = sides.any(axis=0)
        samples = samples[used]
        sides = sides[:, used]
        targets = column(samples, target)
        if open_tests and not continuous:
            # A class that never trains counts as no class.
            targets = targets.where(targets.isin(targets[sides[: len(trains)].any(axis=0)]))
        codes, classes = pd.factorize(targets, sort=True)
        # A row without a class can only be tested.
        sides[: len(trains)] &= codes >= 0
        self._check_sizes(len(samples), classes, len(trains), continuous)
        # What is held out together.
        names = self.held_out(roles)
        held_out = level_codes(samples, names) if names else np.arange(len(samples))
        units = held_out if self.cv else join_units(held_out, codes, sides, center, continuous)
        divisions = self._divisions(samples, names, units, codes)
        if roles.exemplar and roles.scans:
            divisions = _without_tested_exemplars(divisions, samples, roles, codes)

        # Numbers need not occur in every fold, as classes must.
        needed = classes[:0] if continuous else classes
        folds: list[Fold] = []
        maps: list[dict] = []

        # One fit serves all the test sides of a training side, each of which has its own map.
        for i, (train_labels, _) in enumerate(trains):
            # With cross=, a level is not tested on itself.
            others = [j for j in range(len(tests)) if not (self.cross and i == j)]
            tested = sides[len(trains) :][others]
            for division in divisions:
                train = np.flatnonzero(sides[i] & division.train)
                tested_maps, test = np.nonzero(tested & division.test)
                if len(test):
                    _check_classes(needed, codes[train], f"train on without {division.name}")
                    folds.append(Fold(train, test, tested_maps + len(maps), codes))
            maps += [labels | train_labels | tests[j][0] for j in others]
        for chosen in () if open_tests else sides[len(trains) :]:
            _check_classes(needed, codes[chosen], "test")

        # The finished folds are checked, so that a user's own splitter is checked too.
        _check_leaks(
            folds, samples, roles, repr(self.cv) if self.cv else f"leaving out {listing(names)}"
        )
        scans = roles.scan_codes(samples)
        groups = pools = None
        if center:
            groups, pools = plan_centering(scans, units, sides, codes, continuous)
        return Partition(
            rows=samples.index.to_numpy(),
            classes=np.asarray(classes),
            groups=groups,
            folds=folds,
            maps=pd.DataFrame(maps),
            units=units,
            held_out=held_out,
            sides=self._side_codes(samples, roles),
            continuous=continuous,
            scans=scans if roles.scans else None,
            pools=pools,
        )

    def _side_codes(self, samples: pd.DataFrame, roles: Roles) -> np.ndarray:
        sides = [self.cross, self.train, self.test]
        # A trial keeps its label in every bin, so bins are no sides.
        names = [side for side in sides if isinstance(side, str) and side != roles.bin]
        codes = level_codes(samples, names)
        if isinstance(self.train, Mapping) and set(self.train) != {roles.bin}:
            # Sides given by their values add one more distinction: training or not.
            codes = 2 * codes + matching(samples, dict(self.train))
        return codes

    def _divisions(
        self, samples: pd.DataFrame, names: Sequence[str], units: np.ndarray, codes: np.ndarray
    ) -> list[_Division]:
        """Each way to hold rows out: a unit at a time, or as the splitter says."""
        if self.cv:
            return _splitter_divisions(self.cv, units if names else None, codes)
        # Units are numbered from 0, so here they are all the same one.
        if not units.any():
            raise InputError(
                f"there is only one {names[-1]}, so none can be held out. Give two or more."
            )
        first_rows = np.unique(units, return_index=True)[1]
        return [
            _Division(name_level(samples, names, row), train=units != unit, test=units == unit)
            for unit, row in enumerate(first_rows)
        ]

    def _check_sizes(
        self, n_samples: int, classes: pd.Index, n_sides: int, continuous: bool
    ) -> None:
        if n_samples > MAX_SAMPLES:
            raise InputError(f"{n_samples:,} samples exceed the limit of {MAX_SAMPLES:,}.")
        if len(classes) < 2:
            raise InputError(f"decoding needs two classes or more, and has {listing(classes)}.")
        if len(classes) > MAX_CLASSES and not continuous:
            raise InputError(
                f"{len(classes):,} classes exceed the limit of {MAX_CLASSES}. Is this column "
                "a label? For numbers, use the estimator 'ridge'."
            )
        if self.cross and n_sides < 2:
            raise InputError(f"cross-classification needs two usable levels of '{self.cross}'.")


def as_splits(splits: Any) -> LeaveOut:
    """A `LeaveOut` as it is, or one that follows a scikit-learn splitter."""
    if isinstance(splits, LeaveOut):
        return splits
    if not hasattr(splits, "get_n_splits"):
        raise InputError(f"splits must be a LeaveOut or a scikit-learn splitter, not {splits!r}.")
    return LeaveOut(cv=splits)


def _splitter_divisions(cv: Any, groups: np.ndarray | None, codes: np.ndarray) -> list[_Division]:
    rows = np.arange(len(codes))
    with warnings.catch_warnings():
        # Some splitters ignore groups. The check for leaks then says what matters.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        try:
            pairs = list(cv.split(rows[:, None], codes, groups))
        except ValueError as error:
            raise InputError(f"{cv!r} cannot split these samples: {error}") from None
    return [
        _Division(f"fold {number}", train=np.isin(rows, train), test=np.isin(rows, test))
        for number, (train, test) in enumerate(pairs, start=1)
    ]


def _without_tested_exemplars(
    divisions: list[_Division], samples: pd.DataFrame, roles: Roles, codes: np.ndarray
) -> list[_Division]:
    """Where a division has exemplars on both sides, it is tested one fold of them at a time."""
    exemplars = level_codes(samples, filter(None, [roles.exemplar]))
    if roles.fold:
        folds = level_codes(samples, [roles.fold])
    else:
        # Exemplars are dealt to folds within their classes, and each row follows its exemplar.
        first_rows = np.unique(exemplars, return_index=True)[1]
        folds = assign_folds(pd.Series(codes[first_rows]))[exemplars]
    finer = []
    for division in divisions:
        if not np.isin(exemplars[division.test], exemplars[division.train]).any():
            finer.append(division)
            continue
        for fold in np.unique(folds[division.test]):
            name = f"{division.name} and a fold of exemplars"
            is_tested = folds == fold
            finer.append(_Division(name, division.train & ~is_tested, division.test & is_tested))
    return finer


def labeled(samples: pd.DataFrame, name: str) -> pd.Series:
    """A column in which every sample must have a value."""
    missing = column(samples, name).isna().to_numpy()
    if missing.any():
        raise InputError(
            f"sample {missing.argmax() + 1} has no '{name}'. Label it or leave it out."
        )
    return column(samples, name)


def held_out_units(samples: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Number the rows by what is held out by default: their fold, or else their scan."""
    names = LeaveOut().held_out(roles)
    for name in names:
        labeled(samples, name)
    return level_codes(samples, names)


def _count_lags(samples: pd.DataFrame, roles: Roles) -> int:
    if not roles.lag:
        return 1
    lags = numbers(samples, roles.lag).to_numpy()
    count = len(np.unique(lags))
    if not np.array_equal(lags, np.tile(np.arange(count), len(lags) // count)):
        raise InputError(
            f"Each trial's rows must follow one another, with '{roles.lag}' 0, 1, 2 and so on."
        )
    return count


def set_labels(samples: pd.DataFrame, names: Sequence[str], roles: Roles) -> dict[str, Any]:
    """The values that `samples` share in the named columns. A bin brings its time along."""
    if roles.time and roles.bin in names:
        names = [*names, roles.time]
    return result_labels({name: column(samples, name).iloc[0] for name in names}, roles)


def _side(samples: pd.DataFrame, roles: Roles, name: str, side: Side) -> list[_Choice]:
    if isinstance(side, str):
        choices = [
            (set_labels(samples.iloc[rows], [side], roles), np.isin(np.arange(len(samples)), rows))
            for rows in group_rows(samples, [side])
        ]
    else:
        conditions = dict(side or {})
        # Several values on one side are named together, as in "left+right".
        labels = {
            key: "+".join(map(str, value)) if isinstance(value, list | tuple) else value
            for key, value in conditions.items()
        }
        choices = [(result_labels(labels, roles), matching(samples, conditions))]
    return [
        ({f"{name}_{key}": value for key, value in level.items()}, rows) for level, rows in choices
    ]


def _check_classes(classes: pd.Index, present: np.ndarray, purpose: str) -> None:
    if not len(present):
        raise InputError(f"there is no sample to {purpose}.")
    absent = np.bincount(present, minlength=len(classes))[: len(classes)] == 0
    if absent.any():
        raise InputError(
            f"there is no sample of class {listing(classes[absent])} to {purpose}. "
            "Each class must occur in at least two of the held-out groups. Leave a rare class "
            "out, or for numbers use the estimator 'ridge'."
        )


def _check_leaks(folds: list[Fold], samples: pd.DataFrame, roles: Roles, cause: str) -> None:
    """Samples of one scan share noise and model errors, so no scan may both train and test."""
    if not roles.scans:
        return
    scans = roles.scan_codes(samples)
    for fold in folds:
        leaking = fold.test[np.isin(scans[fold.test], scans[fold.train])]
        if len(leaking):
            raise InputError(
                f"{cause} puts {name_level(samples, roles.scans, leaking[0])} in both the training "
                "and the test set, which leaks. Hold out whole runs, or groups of them."
            )
