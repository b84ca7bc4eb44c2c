"""Index lists of spheres."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel


@kernel
def gather_spheres(
    counts: np.ndarray, centers: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the features around each center; return where each list starts, and the lists.

    ``counts[v]`` is the number of features before voxel v of the flat, padded grid. A sphere is a
    bundle of `lines` (first offset, one past the last), and the features on a line are consecutive.
    """
    longest = 0
    size = 0
    for line in range(len(lines)):
        longest = max(longest, lines[line, 1] - lines[line, 0])
        size += lines[line, 1] - lines[line, 0]
    starts = np.zeros(len(centers) + 1, np.int64)
    features = np.empty(len(centers) * size + longest + 16, np.uint32)
    end = np.uint64(0)
    for sphere, center in enumerate(centers):
        for line in range(len(lines)):
            first = counts[np.uint64(center + lines[line, 0])]
            # Writing a fixed 16 at a time and keeping fewer beats a loop of varying length.
            for part in range(0, longest, 16):
                for k in range(16):
                    features[end + np.uint64(part + k)] = first + part + k
            end += np.uint64(counts[np.uint64(center + lines[line, 1])] - first)
        starts[sphere + 1] = end
    return starts, features[:end]
