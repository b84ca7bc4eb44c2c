"""The Gram matrix of one neighborhood."""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner
from nipype_decoding.core.kernels.lanes import WIDTH, aligned_zeros, get, put

_FEATURES_PER_PASS = 320  # A large region is summed in parts that stay in the cache.


def tile(values: np.ndarray) -> np.ndarray:
    """Lay samples x features out as tiles x features x `WIDTH` samples, padded with zeros."""
    tiles = aligned_zeros(-(-len(values) // WIDTH), values.shape[1])
    for each, first in zip(tiles, range(0, len(values), WIDTH), strict=True):
        each[:, : len(values) - first] = values[first : first + WIDTH].T
    return tiles


@inner
def fill_gram(tiles: np.ndarray, features: np.ndarray, gram: np.ndarray) -> None:
    """Sum the samples' products over `features` into the lower triangle of `gram`.

    `gram` is samples x tiles x `WIDTH`. Each 8 x 8 part is held in registers while it is summed.
    """
    for first in range(0, max(len(features), 1), _FEATURES_PER_PASS):
        last = min(first + _FEATURES_PER_PASS, len(features))
        for i in range(len(tiles)):
            row = i * WIDTH
            for j in range(i + 1):
                if first == 0:
                    for k in range(WIDTH):
                        put(gram, row + k, j, 0.0)
                s0, s1 = get(gram, row, j), get(gram, row + 1, j)
                s2, s3 = get(gram, row + 2, j), get(gram, row + 3, j)
                s4, s5 = get(gram, row + 4, j), get(gram, row + 5, j)
                s6, s7 = get(gram, row + 6, j), get(gram, row + 7, j)
                for position in range(first, last):
                    feature = features[np.uint64(position)]
                    others = get(tiles, j, feature)
                    s0 += others * get(tiles, i, feature, 0)
                    s1 += others * get(tiles, i, feature, 1)
                    s2 += others * get(tiles, i, feature, 2)
                    s3 += others * get(tiles, i, feature, 3)
                    s4 += others * get(tiles, i, feature, 4)
                    s5 += others * get(tiles, i, feature, 5)
                    s6 += others * get(tiles, i, feature, 6)
                    s7 += others * get(tiles, i, feature, 7)
                for k, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                    put(gram, row + k, j, total)
