"""BIDS file names: reading their entities, and making labels from users' text."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Entities = dict[str, Any]
_OF_RAW_DATA = "sub ses task acq ce rec dir run proc mod echo flip inv mt part recording chunk"
_OF_DERIVATIVES = "space atlas roi label desc hemi seg res den model subset cohort stat"
_KEYS = f"{_OF_RAW_DATA} {_OF_DERIVATIVES}".split()
_ENTITY = re.compile("(?:^|_)([a-z]+)-([a-zA-Z0-9+]+)")
_SUFFIX = re.compile(r"(?:^|_)([a-zA-Z0-9+]+)\.[^_]+$")
_EXTENSION = re.compile(r"(\.[^_]+)$")


def parse_name(path: Path) -> Entities:
    """The entities in the name of an MRI file, in any order, with ``run`` as a number.

    It agrees with pybids, whose import alone would take a tenth of a small analysis's time.
    """
    found = dict(_ENTITY.findall(path.name))
    # In one fixed order, since runs are named and sorted by their entities.
    entities: Entities = {key: found[key] for key in _KEYS if key in found}
    if str(entities.get("run")).isdigit():
        entities["run"] = int(entities["run"])
    # Older releases of fMRIPrep wrote surfaces with an extension and no suffix.
    for key, pattern in {"suffix": _SUFFIX, "extension": _EXTENSION}.items():
        match = pattern.search(path.name)
        if match:
            entities[key] = match[1]
    return entities


def join_entities(entities: Mapping[str, Any]) -> str:
    """``sub-01_task-x`` from ``{"sub": "01", "task": "x"}``."""
    return "_".join(f"{key}-{value}" for key, value in entities.items())


def join_tasks(tasks: Sequence[str]) -> str:
    """The task in the names of results, for one task or several."""
    return "X".join(sorted(tasks))


def make_labels(texts: Sequence[str]) -> list[str]:
    """Alphanumeric labels for file names, distinct even where letter case is ignored."""
    plain = [re.sub("[^a-zA-Z0-9]", "", text.replace("+", "X"))[:60] for text in texts]
    folded = [label.lower() for label in plain]
    # A label that lost too much to stand for its text alone gets a hash of that text.
    return [
        label
        if label
        and text.isascii()
        and (label == text == text.lower() or folded.count(label.lower()) == 1)
        else label + hashlib.sha256(text.encode()).hexdigest()[:6]
        for text, label in zip(texts, plain, strict=True)
    ]
