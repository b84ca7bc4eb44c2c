"""What the columns of a samples table mean."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.tables import column, plain

# A run never spans two people or two visits, so these can only tell scans apart. A task can
# change within a run, so it names a scan only where the source of the patterns says so.
_PEOPLE = ("participant", "participantid", "subject", "sub")
_VISITS = ("session", "ses")
RUN_GROUP = "run_group"
"""The usual name for the runs that exemplar patterns are pooled over."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Which columns of a samples table have a meaning. All others are labels or covariates.

    Parameters
    ----------
    scans
        The columns that together name an independent scan, such as ``("session", "run")``. The
        patterns of one scan share noise, so a scan is never split between training and test.
    participant
        Whose pattern it is, where the table holds several people.
    fold
        What is held out by default, in place of the scans.
    exemplar
        The stimulus, where a tested stimulus must never train. Scans and exemplars are then held
        out together, and `fold`, if there is one, groups the exemplars.
    trial
        Names a trial within its scan. The rows of one trial share their label.
    onset
        When the trial began, in seconds from the start of its scan.
    bin, time
        The number of a time bin after the onset, and its time in seconds.
    lag
        Counts 0, 1, 2... over consecutive rows that are joined into one spatiotemporal pattern.

    Examples
    --------
    >>> Roles(scans=("day", "block"), onset="start").scans
    ('day', 'block')
    """

    scans: tuple[str, ...] = ()
    participant: str | None = None
    fold: str | None = None
    exemplar: str | None = None
    trial: str | None = None
    onset: str | None = None
    bin: str | None = None
    time: str | None = None
    lag: str | None = None

    def __post_init__(self) -> None:
        scans = (self.scans,) if isinstance(self.scans, str) else tuple(self.scans)
        object.__setattr__(self, "scans", scans)

    @classmethod
    def usual(cls, samples: pd.DataFrame) -> Roles:
        """The roles of a table that declares none.

        A scan is named by ``run``, together with the participant and the session if the table has
        them. Without runs, ``fold`` is held out. ``bin`` and ``time`` give the time axis.
        """
        participant = _find(samples, _PEOPLE)
        run = _find(samples, ["run"])
        scan_columns = [participant, _find(samples, _VISITS), run] if run else []
        has_bins = "bin" in samples
        # Exemplar patterns have neither a run of their own nor the same exemplar in two folds.
        if not run and {RUN_GROUP, "fold"} <= set(samples):
            return cls(scans=(RUN_GROUP,), fold="fold", exemplar="fold")
        return cls(
            scans=tuple(name for name in scan_columns if name),
            participant=participant,
            fold=None if run else _find(samples, ["fold"]),
            bin="bin" if has_bins else None,
            time="time" if has_bins and "time" in samples else None,
        )

    @property
    def held_out(self) -> tuple[str, ...]:
        """The columns whose levels are held out by default. Empty if there are none."""
        if self.exemplar and self.scans:
            return self.scans
        return (self.fold,) if self.fold else self.scans

    def check(self, samples: pd.DataFrame) -> None:
        """Refuse a role whose column is not in `samples`."""
        if self.within(samples) != self:
            raise InputError(
                f"{self} names a column that is missing. The columns are {listing(samples, 30)}."
            )

    def within(self, samples: pd.DataFrame) -> Roles:
        """These roles, less those whose columns `samples` lacks."""
        single = asdict(self)
        scans = tuple(name for name in single.pop("scans") if name in samples)
        lost = {role: None for role, name in single.items() if name not in samples}
        return replace(self, scans=scans, **lost)

    def scan_codes(self, samples: pd.DataFrame) -> np.ndarray:
        """Number each row's scan from 0, in order of appearance. Without scans, all are 0."""
        return level_codes(samples, self.scans)


def level_codes(samples: pd.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Number the combinations of the named columns from 0, in order of appearance."""
    codes = np.zeros(len(samples), np.intp)
    for name in names:
        own_codes, levels = pd.factorize(column(samples, name), use_na_sentinel=False)
        # Numbering anew after each column keeps the codes small.
        codes = pd.factorize(codes * len(levels) + own_codes)[0]
    return codes


def name_level(samples: pd.DataFrame, names: Iterable[str], row: int) -> str:
    """The level of the row at this position, for a message: ``session 2, run 1``."""
    return ", ".join(f"{name} {column(samples, name).iloc[row]}" for name in names)


def free_name(name: str, taken: Iterable[object]) -> str:
    """`name`, with as many underscores after it as keep it apart from a user's columns."""
    names = set(taken)
    while name in names:
        name += "_"
    return name


def _find(samples: pd.DataFrame, spellings: Iterable[str]) -> str | None:
    """The first column that has one of these names, letter case aside."""
    for spelling in spellings:
        # The exact spelling wins where a table has, say, both "run" and "Run".
        if spelling in samples:
            return spelling
        for name in samples:
            if plain(name) == spelling:
                return name
    return None
