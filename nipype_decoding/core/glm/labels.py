"""Reading labels from events: combined, pooled and chosen by patterns."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.tables import MISSING, column, has_column, numbers

_MEANT_AS_MISSING = ("nan", "#n/a", "null")


def read_labels(events: pd.DataFrame, name: str) -> pd.Series:
    """A column, or what ``a+b``, ``a=b`` or ``split(a)`` makes of columns."""
    if has_column(events, name):
        return column(events, name)
    # A median split, within the run.
    split = re.fullmatch(r"split\((.+)\)", name)
    if split:
        values = numbers(events, split[1]).dropna()
        halves = (values > values.median()).map({False: "low", True: "high"})
        return halves.reindex(events.index)
    columns = [column(events, part) for part in re.split("[+=]", name)]
    parts = pd.concat(columns, axis="columns").dropna()
    if "=" in name:
        # As in "choice=category": correct where the two agree.
        same = parts.iloc[:, 0] == parts.iloc[:, -1]
        return same.map({True: "correct", False: "error"}).reindex(events.index)
    combined = pd.Series(["+".join(map(str, row)) for row in parts.to_numpy()], parts.index, object)
    if combined.nunique() < len(parts.drop_duplicates()):
        raise InputError(f"the labels in '{name}' are ambiguous once joined by '+'. Rename them.")
    return combined.reindex(events.index)


def matches(labels: pd.Series, patterns: Iterable[object]) -> pd.Series:
    """Mark the labels that fit a pattern. ``*`` is any text, and ``n/a`` a missing label."""
    texts = [str(pattern) for pattern in patterns]
    expression = "|".join(re.escape(text).replace(r"\*", ".*") for text in texts)
    fitting = [label for label in labels.dropna().unique() if re.fullmatch(expression, str(label))]
    return labels.isin(fitting) | (labels.isna() & (MISSING in texts))


def pool(labels: pd.Series, classes: Mapping[str, Sequence[str]]) -> pd.Series:
    """The class whose patterns each label fits. It is missing where there is none."""
    pooled = pd.Series(None, labels.index, object)
    for name, patterns in classes.items():
        members = matches(labels, patterns)
        taken = members & pooled.notna()
        if taken.any():
            raise InputError(
                f"'{labels[taken].iloc[0]}' fits both the classes '{pooled[taken].iloc[0]}' and "
                f"'{name}'. Narrow their patterns."
            )
        pooled[members] = name
    return pooled


def require_matches(labels: pd.Series, name: str, patterns: Iterable[object]) -> None:
    """Refuse a pattern that no label fits, since it is most likely misspelled."""
    for pattern in patterns:
        if not matches(labels, [pattern]).any():
            known = listing(labels.dropna().unique(), 30)
            raise InputError(f"no row has {name} = '{pattern}'. It takes {known}.")


def check_spelling(labels: pd.Series, name: str, case_sensitive: bool) -> None:
    """Refuse labels that are more likely slips than classes. The index says where each stands."""
    spellings: dict[str, str] = {}
    for place, label in labels.astype(str).drop_duplicates().items():
        if label.casefold() in _MEANT_AS_MISSING:
            raise InputError(
                f"{place}, column '{name}': '{label}' would be a class. Write {MISSING} for a "
                "missing label. If it is a class, give it another name through classes."
            )
        # The first spelling that was seen, whatever its letter case.
        first = spellings.setdefault(label.casefold(), label)
        if first != label and not case_sensitive:
            raise InputError(
                f"{place}, column '{name}': '{label}' differs from '{first}' only in letter case. "
                "Spell them alike, pool them through classes, or set case_sensitive if both are "
                "meant."
            )
