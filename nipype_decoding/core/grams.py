"""A block of neighborhoods with its numbers: all that an analysis sees of the data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nipype_decoding.core.kernels.gram import Tiles, fill_grams, new_slider, tile
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.neighborhoods import Block

_VALUES_AT_ONCE = 2**16  # So that a batch stays in the cache while NumPy works on it.


@dataclass(frozen=True)
class BlockData:
    """Some rows' numbers in each neighborhood of a block.

    Plain patterns share one set of `tiles` among all blocks. Whitened ones differ from one
    neighborhood to the next, so each block brings its own, and `block` numbers those.
    """

    tiles: Tiles
    block: Block

    def __len__(self) -> int:
        return len(self.block.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        """The number of features in each neighborhood."""
        return np.diff(self.block.starts)

    def grams(self) -> Iterator[np.ndarray]:
        """The rows' products: neighborhoods x rows x rows, a few neighborhoods at a time."""
        n_rows = self.tiles.n_rows
        step = -(-max(1, _VALUES_AT_ONCE // n_rows**2) // WIDTH) * WIDTH  # Whole groups of lanes.
        slider = new_slider(self.tiles, self.block.starts)
        for first in range(0, len(self), step):
            grams = np.empty((min(step, len(self) - first), n_rows, n_rows))
            fill_grams(self.tiles, self.block.starts, self.block.features, first, slider, grams)
            yield grams

    def batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`grams`, each batch with its neighborhoods' `sizes`."""
        sizes = self.sizes
        first = 0
        for grams in self.grams():
            yield grams, sizes[first : first + len(grams)]
            first += len(grams)

    def sums(self) -> np.ndarray:
        """Neighborhoods x rows: each row's sum over the features."""
        # Tiles x features x lanes, summed over each neighborhood's features.
        gathered = self.tiles.values[:, self.block.features]
        totals = np.add.reduceat(gathered, self.block.starts[:-1], axis=1)
        return totals.swapaxes(0, 1).reshape(len(self), -1)[:, : self.tiles.n_rows]

    def adjusted(
        self, factors: np.ndarray | None, regression: tuple[np.ndarray, np.ndarray] | None
    ) -> BlockData:
        """With each feature multiplied by its factor, and a regressor's part taken out.

        `regression` is the regressor, and the weights that give its slope from the rows.
        """
        # Only the features of this block are adjusted, and they are numbered anew.
        is_member = np.zeros(len(self.tiles.energies), bool)
        is_member[self.block.features] = True
        positions = (np.cumsum(is_member) - 1).astype(np.uint32)
        rows = self.rows(is_member)
        if factors is not None:
            rows = rows * factors[is_member]
        if regression is not None:
            regressor, slope = regression
            rows = rows - np.outer(regressor, slope @ rows)
        return BlockData(tile(rows), Block(self.block.starts, positions[self.block.features]))

    def patterns(self) -> Iterator[np.ndarray]:
        """Rows x features, one neighborhood at a time."""
        return map(self.rows, self.block.lists())

    def rows(self, features: np.ndarray) -> np.ndarray:
        """Rows x some of the features that `block` numbers."""
        chosen = self.tiles.values[:, features]
        # The tiles' lanes become rows again, without the padding.
        return chosen.mT.reshape(-1, chosen.shape[1])[: self.tiles.n_rows]


class Grams:
    """Gram matrices of the rows of `data`."""

    def __init__(self, data: np.ndarray) -> None:
        self.tiles = tile(data)

    def batches(self, block: Block) -> Iterator[np.ndarray]:
        """Neighborhoods x samples x samples, a few neighborhoods at a time."""
        return BlockData(self.tiles, block).grams()
