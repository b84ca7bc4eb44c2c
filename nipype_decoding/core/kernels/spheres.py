"""Index lists of spheres."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel

_AT_ONCE = 16


@kernel
def gather_spheres(
    counts: np.ndarray, centers: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the features around each center; return where each list starts, and the lists.

    ``counts[v]`` is the number of features before voxel v of the flat, padded grid. A sphere is a
    bundle of `lines` (first offset, one past the last), and the features on a line are consecutive.
    """
    size = 0
    for line in range(len(lines)):
        size += lines[line, 1] - lines[line, 0]
    starts = np.zeros(len(centers) + 1, np.int64)
    features = np.empty(len(centers) * size + _AT_ONCE, np.uint32)
    end = np.uint64(0)
    for sphere, center in enumerate(centers):
        for line in range(len(lines)):
            first = counts[np.uint64(center + lines[line, 0])]
            count = np.uint64(counts[np.uint64(center + lines[line, 1])] - first)
            # Writing a fixed number and keeping fewer beats a loop of varying length.
            for k in range(_AT_ONCE):
                features[end + np.uint64(k)] = first + k
            if count > _AT_ONCE:
                for k in range(_AT_ONCE, count):
                    features[end + np.uint64(k)] = first + k
            end += count
        starts[sphere + 1] = end
    return starts, features[:end]
