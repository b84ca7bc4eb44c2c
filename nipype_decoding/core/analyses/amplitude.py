"""Taking a trial's overall strength out of its pattern, for distance to bound."""

import numpy as np
import pandas as pd

from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.gram import Tiles, tile
from nipype_decoding.core.splits import Partition


def less_run_means(data: BlockData, partition: Partition) -> BlockData:
    """The rows, less their share of their run's mean. Those means follow the rows in `data`.

    The share is measured along the other runs' mean. A plain projection on one noisy mean would
    leave the same remainder in training and test rows, and so a bias.
    """
    gathered = np.hstack(list(data.patterns()))
    rows, means = np.split(gathered, [len(partition.rows)])
    runs = pd.factorize(partition.scans, sort=True)[0]

    # For each run, the sum of the other runs' means.
    others = means.sum(axis=0) - means

    def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.add.reduceat(first * second, data.block.starts[:-1], axis=1)

    # Where runs hardly agree there is no common response, and the quotient would only add noise.
    least = 0.5 * np.sqrt(products(means, means) * products(others, others)) + 1e-300
    shares = products(rows, others[runs]) / np.maximum(products(means, others), least)[runs]
    rows = rows - np.repeat(shares, data.sizes, axis=1) * means[runs]
    # Little is left along the common response, and a classifier would magnify that little.
    common = means.mean(axis=0, keepdims=True)
    shares = products(rows, common) / products(common, common).clip(1e-300)
    rows = rows - np.repeat(shares, data.sizes, axis=1) * common

    # A single voxel has nothing but its amplitude.
    tiles: Tiles = tile(np.where(np.repeat(data.sizes > 1, data.sizes), rows, 0))
    return BlockData(tiles, data.block.renumbered())
