"""The error that users can fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class InputError(ValueError):
    """Input that cannot be analyzed. The message names the cause and a remedy."""


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put `subject` (a file, a run, a participant) in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items for a message."""
    quoted = [f"'{item}'" for item in islice(items, most + 1)]
    return ", ".join(quoted[:most] + ["..."] * (len(quoted) > most)) or "none"
