"""The distinct orders of a list of labels, for tests that can try them all."""

from collections.abc import Iterator
from math import factorial, prod

import numpy as np


def count_orders(labels: np.ndarray) -> int:
    """How many distinct orders the labels have, which are whole numbers from 0."""
    return factorial(len(labels)) // prod(map(factorial, np.bincount(labels).tolist()))


def all_orders(labels: np.ndarray) -> np.ndarray:
    """Orders x labels: each distinct order once, and the given one first."""
    others = [order for order in _orders(np.sort(labels)) if (order != labels).any()]
    return np.array([labels, *others])


def _orders(ascending: np.ndarray) -> Iterator[np.ndarray]:
    if ascending[0] == ascending[-1]:
        yield ascending
        return
    # Each distinct label leads once, followed by every order of the rest.
    for first in np.unique(ascending, return_index=True)[1]:
        for rest in _orders(np.delete(ascending, first)):
            yield np.r_[ascending[first], rest]
