"""BIDS file names: reading their entities with pybids, and making labels from users' text."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from bids.layout import parse_file_entities
from bids.layout.models import Config, Entity

Entities = dict[str, Any]
_SHORT = {"subject": "sub", "session": "ses", "acquisition": "acq", "ceagent": "ce"}
_SHORT |= {"reconstruction": "rec", "direction": "dir"}


@cache
def _known_entities() -> list[Entity]:
    stock = [
        entity for name in ("bids", "derivatives") for entity in Config.load(name).entities.values()
    ]
    return stock + [Entity(name, rf"_{name}-([a-zA-Z0-9+]+)") for name in ("cohort", "stat")]


def parse_name(path: Path) -> Entities:
    """The entities in a file's name, in any order, with ``run`` as a number."""
    # pybids' patterns expect a separator before the first entity, and a slash before the subject.
    found = parse_file_entities(f"/_{path.name}".replace("/_sub-", "/sub-"), _known_entities())
    entities = {_SHORT.get(key, key): value for key, value in found.items()}
    return entities | ({"run": int(entities["run"])} if "run" in entities else {})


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
