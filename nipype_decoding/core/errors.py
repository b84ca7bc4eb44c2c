"""The error that users can fix."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """Input that cannot be analyzed. The message names the cause and a remedy."""


class InputWarning(UserWarning):
    """Something in the input that the reader of the results must know."""


def warn(message: str) -> None:
    """Give an `InputWarning`. A pipeline puts it in the report."""
    warnings.warn(message, InputWarning, stacklevel=3)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Give a list that afterwards holds each `InputWarning`. Libraries' warnings are dropped."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield messages
    messages += dict.fromkeys(str(w.message) for w in caught if w.category is InputWarning)


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put `subject` (a file, a run, a participant) in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(
            "\n".join(f"{subject}: {line}" for line in str(error).splitlines())
        ) from None


def try_each[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item]
) -> list[Outcome]:
    """Map over `items`, and raise all their problems at once, one to a line."""
    outcomes = []
    problems = []
    for item in items:
        try:
            # A failure does not stop the loop, so the user can fix everything in one go.
            outcomes.append(function(item))
        except InputError as error:
            problems += str(error).splitlines()
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    return outcomes


def in_prose(items: Iterable[object], last: str = "and") -> str:
    """A list for a sentence: ``a, b and c``."""
    *others, final = map(str, items)
    return f"{', '.join(others)} {last} {final}" if others else final


def suggest(name: str, known: Iterable[str]) -> str:
    """A question to follow a message, where a known name is close."""
    return "".join(f" Did you mean '{close}'?" for close in get_close_matches(name, list(known), 1))


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items for a message."""
    # One more than is shown tells whether any are left.
    quoted = [f"'{item}'" for item in islice(items, most + 1)]
    return ", ".join(quoted[:most] + ["..."] * (len(quoted) > most)) or "none"
