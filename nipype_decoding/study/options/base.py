"""How an option is declared and checked. The command line and its manual are made from this."""

import os
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing

_ACCEPTED: dict[type, Any] = {
    str: str,
    int: Integral,
    float: Real,
    bool: bool,
    Path: str | os.PathLike,
    dict: Mapping,
    object: object,
}


def option(default: Any, kind: type, text: str, **rules: Any) -> Any:
    """A field. `rules` may hold flag, many, choices, least, most and common."""
    return field(default=default, metadata={"kind": kind, "help": text, **rules})


def flag_of(declared: Field) -> str:
    """An option's name on the command line."""
    return declared.metadata.get("flag", declared.name.replace("_", "-"))


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, each checked by its rules. The docstring of a group is its heading."""

    def __post_init__(self) -> None:
        for declared in self.declared():
            object.__setattr__(self, declared.name, checked(declared, getattr(self, declared.name)))
        # Every group's own check runs, so that none has to call the next.
        for group in type(self).__mro__:
            if "check" in vars(group):
                vars(group)["check"](self)

    @classmethod
    def declared(cls) -> list[Field]:
        """The fields that are options."""
        return [declared for declared in fields(cls) if declared.metadata]


def checked(declared: Field, value: Any) -> Any:
    """The value in its usual form: lists as tuples, and paths as absolute text."""
    rules = declared.metadata
    flag = f"--{flag_of(declared)}"
    if value is None:
        return declared.default
    kind = rules["kind"]
    items = _as_tuple(value) if rules.get("many") else (value,)
    lowest = rules.get("least", -1e300)
    highest = rules.get("most", 1e300)
    for item in items:
        if not isinstance(item, _ACCEPTED[kind]):
            raise InputError(f"{flag} takes a {kind.__name__.lower()}, not {item!r}.")
        if "choices" in rules and item not in rules["choices"]:
            raise InputError(f"{flag} takes {listing(rules['choices'])}, not {item!r}.")
        if kind in (int, float) and not lowest <= item <= highest:
            limits = (
                f"from {lowest:,} to {highest:,}" if "most" in rules else f"at least {lowest:g}"
            )
            raise InputError(f"{flag} must be {limits}, not {item}.")
    if kind is object:
        return value
    if kind is dict:
        return {name: list(map(str, _as_tuple(values))) for name, values in value.items()} or None
    items = tuple(
        dict.fromkeys(str(Path(item).absolute()) if kind is Path else kind(item) for item in items)
    )
    return items if rules.get("many") else items[0]


def _as_tuple(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)
