"""Reading a BIDS events file."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.tables import as_table, numbers, plain

_PER_SECOND = dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1)
_PER_SECOND |= dict.fromkeys(["ms", "msec", "msecs", "millisecond", "milliseconds"], 1000)
_SLOWEST_RESPONSE_S = 60
_EARLIEST_RESPONSE_S = -5
_IN_MILLISECONDS = 'If these are milliseconds, convert them or state "Units": "ms" in events.json.'


def read_events(
    source: Any, sidecar: Mapping[str, Any], run_s: float, start_s: float = 0.0
) -> pd.DataFrame:
    """Events with ``onset`` and ``duration`` in seconds, in a run that lasts `run_s`.

    `source` is a file or a table, whose onsets count from `start_s` before the run. Other columns
    stay as they are. A missing duration is 0. Of identical rows one is kept, and
    ``attrs["duplicates"]`` counts the others.
    """
    table = as_table(source)
    table = table if table.index.is_unique else table.reset_index(drop=True)
    events = table.drop_duplicates()
    with concerning(source if is_path(source) else "the events"):
        onsets = seconds(events, "onset", sidecar) - start_s
        durations = seconds(events, "duration", sidecar).fillna(0)
        if (durations < 0).any():
            row = (durations < 0).idxmax()
            raise InputError(f"row {row}, column 'duration' is negative. Give it in seconds.")
        _refuse_milliseconds(onsets, durations, run_s)
    events = events.drop(columns=[name for name in events if plain(name) in ("onset", "duration")])
    events = events.assign(onset=onsets, duration=durations)
    events.attrs["duplicates"] = len(table) - len(events)
    return events


def _refuse_milliseconds(onsets: pd.Series, durations: pd.Series, run_s: float) -> None:
    # Medians, so that one stray row decides nothing.
    if onsets.median() > 10 * run_s:
        raise InputError(
            f"column 'onset' is typically {onsets.median():g}, in a run of {run_s:g} s. "
            f"{_IN_MILLISECONDS} If they run on from earlier runs, give --cumulative-onsets."
        )
    duration = durations[durations > 0].median()
    spacing = onsets[durations > 0].drop_duplicates().sort_values().diff().median()
    # Long events that overlap many of their successors are milliseconds too.
    if duration > run_s or (duration >= 16 and duration > 4 * spacing and durations.median() > 0):
        raise InputError(
            f"column 'duration' is typically {duration:g}, in a run of {run_s:g} s with an event "
            f"every {spacing:g} s. {_IN_MILLISECONDS}"
        )


def seconds(events: pd.DataFrame, name: str, sidecar: Mapping[str, Any]) -> pd.Series:
    """A column of times, converted where the sidecar says that it is in milliseconds."""
    values = numbers(events, name)
    described = {plain(key): value for key, value in sidecar.items()}.get(plain(name))
    units = described.get("Units", "s") if isinstance(described, dict) else "s"
    # Sidecars also say "seconds (s)" or "[s]".
    words = re.findall("[a-z]+", str(units).lower()) or ["s"]
    if words[0] not in _PER_SECOND:
        raise InputError(f"events.json gives '{name}' in '{units}'. Convert it to seconds.")
    return values / _PER_SECOND[words[0]]


def response_times(events: pd.DataFrame, name: str, sidecar: Mapping[str, Any]) -> pd.Series:
    """Reaction times in seconds. An early response is negative, but 0, -1 and -999 mark a miss."""
    try:
        times = seconds(events, name, sidecar)
    except InputError as error:
        raise InputError(f"{error} Name the reaction times with --rt-column.") from None
    times = times.mask(numbers(events, name).isin([0, -1]) | (times < _EARLIEST_RESPONSE_S))
    if times.count() and times.median() > _SLOWEST_RESPONSE_S:
        raise InputError(f"column '{name}' is typically {times.median():g}. {_IN_MILLISECONDS}")
    return times
