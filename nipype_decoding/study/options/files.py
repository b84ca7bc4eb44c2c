"""Options as a flat TOML file, and what such a file shares with a study file."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, suggest
from nipype_decoding.study.options import every_option
from nipype_decoding.study.options.base import Options, flag_of


def read_toml(path: Path) -> dict[str, Any]:
    """Its content."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from None


def read_options(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Options by keyword. Keys are flags or keywords, and paths start at the file's folder."""
    known = {}
    for declared in every_option().values():
        known[flag_of(declared)] = known[declared.name.replace("_", "-")] = declared
    found = {}
    for key, value in content.items():
        if key == "pipeline":
            found[key] = value
            continue
        if key.replace("_", "-") not in known:
            raise InputError(f"{path}: there is no option '{key}'.{suggest(key, known)}")
        declared = known[key.replace("_", "-")]
        is_path = declared.metadata["kind"] is Path
        found[declared.name] = _located(value, path.parent) if is_path else value
    return found


def _located(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_located(item, folder) for item in value]
    return located(value, folder) if isinstance(value, str) else value


def located(path: str, folder: Path) -> str:
    """A path as a file in `folder` means it."""
    return os.path.normpath(folder.absolute() / Path(path).expanduser())


def format_options(pipeline: str, options: Options, folder: Path) -> str:
    """All that decides the results, defaults included, for a file in `folder`."""
    lines = [f"pipeline = {as_toml(pipeline)}\n"]
    for declared in options.declared():
        value = getattr(options, declared.name)
        # The participants are left out, so that each job of an array writes the same file.
        if value in (None, ()) or declared.name == "participant_labels":
            continue
        if declared.metadata["kind"] is Path and declared.metadata.get("many"):
            value = [os.path.relpath(path, folder) for path in value]
        elif declared.metadata["kind"] is Path:
            value = os.path.relpath(value, folder)
        lines.append(f"{flag_of(declared)} = {as_toml(value)}\n")
    return "".join(lines)


def as_toml(value: Any) -> str:
    """One value, on one line."""
    if isinstance(value, Mapping):
        keys = [key if key.isidentifier() and key.isascii() else as_toml(key) for key in value]
        pairs = zip(keys, map(as_toml, value.values()), strict=True)
        return "{" + ", ".join(f"{key} = {text}" for key, text in pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    # JSON spells strings, numbers and truth values as TOML does.
    return json.dumps(value, default=str, ensure_ascii=False)
