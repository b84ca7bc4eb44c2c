"""Neighborhoods that share features, and so the products of those features."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nipype_decoding.core.kernels.covariance import shared_products
from nipype_decoding.core.neighborhoods import Block

CLUMP_SIZE = 512
"""A cube of this many spheres needs the fewest products per sphere."""
_MOST_SHARED_FEATURES = 4000


class Clump(NamedTuple):
    """Neighborhoods whose covariances are gathered from one matrix of products."""

    features: np.ndarray
    """All the features that they hold."""
    block: Block
    """Their lists, which number those `features`."""

    def products(self, series: np.ndarray) -> np.ndarray:
        """Of `features` x frames. Each list's matrix is valid on and above its diagonal."""
        if len(self.block.starts) == 2:
            return series @ series.T
        return shared_products(np.ascontiguousarray(series), *self.block)


def as_one_clump(block: Block) -> Clump | None:
    """The whole block, where its neighborhoods overlap enough for that to save work."""
    is_member = np.zeros(block.features.max() + 1, bool)
    is_member[block.features] = True
    union = np.flatnonzero(is_member)
    # Sharing pays if one matrix of all features is smaller than the neighborhoods' own together.
    if len(union) > _MOST_SHARED_FEATURES or len(union) ** 2 >= (np.diff(block.starts) ** 2).sum():
        return None
    positions = (np.cumsum(is_member) - 1).astype(np.uint32)
    return Clump(union, Block(block.starts, positions[block.features]))


def one_by_one(block: Block) -> Iterator[Clump]:
    """Each neighborhood as a clump of its own."""
    for features in block.lists():
        yield Clump(features, Block(np.array([0, len(features)]), features).renumbered())
