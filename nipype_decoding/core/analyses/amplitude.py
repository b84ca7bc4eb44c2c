"""Patterns without their overall strength, for distance to bound."""

import numpy as np
import pandas as pd

from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.amplitude import fill_remainders
from nipype_decoding.core.kernels.gram import tile
from nipype_decoding.core.splits import Partition


def less_run_means(data: BlockData, partition: Partition) -> BlockData:
    """The rows, less their share of their run's mean. Those means follow the rows in `data`."""
    runs = pd.factorize(partition.scans, sort=True)[0]
    starts, features = data.block
    remainders = np.empty((len(runs), len(features)))
    fill_remainders(data.tiles.values, starts, features, runs, remainders)
    return BlockData(tile(remainders), data.block.renumbered())
