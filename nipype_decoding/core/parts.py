"""The small frozen objects that make up an analysis, and the plain records that stand for them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from nipype_decoding.core.images import files_of_image
from nipype_decoding.core.paths import map_paths, paths_in
from nipype_decoding.core.tables import FilePath


@dataclass(frozen=True)
class Part:
    """What a study file holds, a factory takes, a node hashes and a sidecar records."""

    kind: ClassVar[str]
    """Its name in a study file."""
    file_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that hold paths."""
    incidental: ClassVar[tuple[str, ...]] = ()
    """The fields that choose or add files, and so may differ between results of one analysis."""

    def with_paths(self, function: Callable[[str], FilePath]) -> Self:
        """A copy with `function` applied to every path, for example to make it absolute."""
        changes = {}
        for name in self.file_fields:
            value = getattr(self, name)
            is_part = hasattr(value, "with_paths")
            changes[name] = value.with_paths(function) if is_part else map_paths(function, value)
        return replace(self, **changes)

    def files(self) -> list[Path]:
        """The files that it reads for every participant."""
        values = [getattr(self, name) for name in self.file_fields]
        direct = [file for path in paths_in(values) for file in files_of_image(path)]
        nested = [file for part in values if hasattr(part, "files") for file in part.files()]
        return direct + nested


def as_record(value: Any) -> Any:
    """Plain dictionaries and lists. A field that has its default is left out.

    A new field therefore leaves the records of earlier results as they are.
    """
    if is_dataclass(value) and not isinstance(value, type):
        record = {"kind": value.kind} if hasattr(value, "kind") else {}
        for field in fields(value):
            # Defaults are compared as records, so that a list and a tuple of the same items agree.
            default = field.default if field.default_factory is MISSING else field.default_factory()
            entry = as_record(getattr(value, field.name))
            if default is MISSING or entry != as_record(default):
                record[field.name] = entry
        return record
    if isinstance(value, Mapping):
        return {str(key): as_record(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_record(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    return value if value is None or isinstance(value, str | int | float) else _identify(value)


def _identify(value: Any) -> str:
    """A scikit-learn object, or an image in memory, whose text alone would not tell it apart."""
    from joblib import hash as hash_object

    if hasattr(value, "get_params"):
        from sklearn.base import clone

        # A clone has the parameters without any fitted state.
        return f"{' '.join(repr(value).split())} [{hash_object(clone(value))[:8]}]"
    content = (np.asarray(value.dataobj), value.affine) if hasattr(value, "dataobj") else value
    return f"{type(value).__name__} [{hash_object(content)[:8]}]"


def flatten(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dictionaries as one, with keys such as ``over.radius_mm``."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def describe_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """How two records differ. Empty where they do not."""
    before = flatten(old)
    after = flatten(new)
    return "; ".join(
        f"{key} was {before.get(key, 'the default')} and is now {after.get(key, 'the default')}"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    )
