"""From plain records to the parts of an analysis, saying where a record is wrong."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_type_hints

from nipype_decoding.core.errors import InputError, listing, suggest
from nipype_decoding.core.estimators.choice import Estimator
from nipype_decoding.core.neighborhoods import (
    Discs,
    EachFeature,
    Regions,
    SensorPatches,
    Spheres,
    WholeBrain,
)
from nipype_decoding.sources.localizer import Localizer

Place = tuple[str | int, ...]
"""The keys that lead to a value."""

NEIGHBORHOODS = {
    cls.kind: cls
    for cls in (Spheres, Discs, Regions, WholeBrain, Localizer, SensorPatches, EachFeature)
}


class RecordError(InputError):
    """A mistake at one `place` of a record."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def load_kind(
    kinds: Mapping[str, type], record: Any, place: Place = (), default: str | None = None
) -> Any:
    """The part whose class the record names under ``kind``."""
    kind = _as_table(record, place).get("kind", default)
    if not isinstance(kind, str) or kind not in kinds:
        raise RecordError((*place, "kind"), f"takes {listing(kinds)}.")
    return load(kinds[kind], record, place)


def load(cls: type, record: Any, place: Place = (), **ready: Any) -> Any:
    """An instance of a dataclass. `ready` holds fields that are loaded already."""
    hints = get_type_hints(cls)
    declared = {field.name: field for field in fields(cls)}
    values = dict(ready)
    for key, value in _as_table(record, place).items():
        # Keys may be spelled as flags are.
        name = key.replace("-", "_")
        if name in ready or (key == "kind" and hasattr(cls, "kind")):
            continue
        if name not in declared:
            raise RecordError((*place, key), f"there is no such key.{suggest(name, declared)}")
        values[name] = _load_value(hints[name], value, (*place, key))
    # Checked here, since the dataclass's own error would not say where in the file.
    for name, field in declared.items():
        if name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise RecordError(place, f"the key '{name}' is missing.")
    try:
        return cls(**values)
    except InputError as error:
        raise RecordError(place, str(error)) from None


def _as_table(record: Any, place: Place) -> Mapping[str, Any]:
    if not isinstance(record, Mapping):
        raise RecordError(place, "takes a table of keys and values.")
    return record


def _load_value(hint: Any, value: Any, place: Place) -> Any:
    import pydantic  # Slow to import.

    if hint is Estimator and isinstance(value, str):
        value = {"name": value}
    # A field that holds another part, perhaps optionally, is loaded in the same way.
    for option in (hint, *get_args(hint)):
        if isinstance(option, type) and is_dataclass(option):
            return load(option, value, place)

    # Labels are text, but `correct = 1` is what people type. So is one name in place of a list.
    adapter = pydantic.TypeAdapter(hint, config={"coerce_numbers_to_str": True})
    listed: Any = [value]
    if isinstance(value, Mapping):
        listed = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
    problems = []
    # The complaint about the value as typed is the one that the user can act on.
    for candidate in (value, listed):
        try:
            return adapter.validate_python(candidate)
        except pydantic.ValidationError as error:
            problems.append(error.errors()[0]["msg"])
    raise RecordError(place, f"{problems[0]}, not {value!r}.")
