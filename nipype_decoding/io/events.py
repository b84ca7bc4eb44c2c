"""Reading a BIDS events file."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.tables import FilePath, numbers, plain, read_table

_MILLISECONDS = {"ms", "msec", "millisecond", "milliseconds"}
_SLOWEST_RESPONSE_S = 60


def read_events(path: FilePath, sidecar: Mapping[str, Any], run_s: float) -> pd.DataFrame:
    """Events with ``onset`` and ``duration`` in seconds, in a run that lasts `run_s`.

    Other columns stay text. A missing duration is 0. Of identical rows one is kept, and
    ``attrs["duplicates"]`` counts the others.
    """
    table = read_table(path)
    events = table.drop_duplicates()
    with concerning(path):
        times = {name: seconds(events, name, sidecar) for name in ("onset", "duration")}
        times["duration"] = times["duration"].fillna(0)
        for name, values in times.items():
            if len(bad := values[values.isna() | ((values < 0) & (name == "duration"))]):
                raise InputError(
                    f"row {bad.index[0]}, column '{name}' is missing or negative. "
                    "Give it in seconds, or remove the row."
                )
        if times["onset"].median() > 10 * run_s or times["duration"].median() > run_s:
            name = "onset" if times["onset"].median() > 10 * run_s else "duration"
            raise InputError(
                f"column '{name}' is typically {times[name].median():g}, in a run of {run_s:g} s. "
                'If these are milliseconds, convert them or state "Units": "ms" in events.json.'
            )
    events = events.drop(columns=[name for name in events if plain(name) in times])
    events = events.assign(**times)
    events.attrs["duplicates"] = len(table) - len(events)
    return events


def seconds(events: pd.DataFrame, name: str, sidecar: Mapping[str, Any]) -> pd.Series:
    """A column of times, converted where the sidecar says that it is in milliseconds."""
    described = {plain(key): value for key, value in sidecar.items()}.get(plain(name))
    units = described.get("Units", "s") if isinstance(described, dict) else "s"
    return numbers(events, name) / (1000 if str(units).lower() in _MILLISECONDS else 1)


def response_times(events: pd.DataFrame, name: str, sidecar: Mapping[str, Any]) -> pd.Series | str:
    """Reaction times in seconds, missing where they are 0 or less; or else what is wrong.

    Most analyses need none, so a problem becomes an error only where they are used.
    """
    try:
        times = seconds(events, name, sidecar)
    except InputError as error:
        return f"{error} Name the reaction times with --rt-column."
    times = times.where(times > 0)
    if times.count() and times.median() > _SLOWEST_RESPONSE_S:
        return (
            f"column '{name}' is typically {times.median():g}. If these are milliseconds, convert "
            'them or state "Units": "ms" in events.json.'
        )
    return times
