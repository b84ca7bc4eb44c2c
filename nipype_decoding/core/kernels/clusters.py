"""Clusters at every height at once, from one pass over the voxels in descending order."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel


@kernel
def _merge_tree(order: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """For each position in `order`, the next position whose voxel joins its cluster, or -1.

    `neighbors` lists each voxel's neighbors, with the number of voxels for one that is absent.
    """
    position = np.full(len(neighbors) + 1, -1, np.int32)
    parents = np.full(len(order), -1, np.int32)
    # A union-find forest, in which each cluster's root is its latest voxel.
    newest = np.arange(len(order)).astype(np.int32)
    for i, voxel in enumerate(order):
        position[voxel] = i
        for side in range(neighbors.shape[1]):
            other = position[neighbors[voxel, side]]
            if other < 0:
                continue
            # Climb to the root, and halve the path on the way.
            while newest[other] != other:
                newest[other] = newest[newest[other]]
                other = newest[other]
            if other != i:
                parents[other] = newest[other] = i
    return parents


@kernel
def cluster_sums(voxels: np.ndarray, values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """For each of the `voxels`, the sum of `values` over its connected cluster."""
    parents = _merge_tree(voxels, neighbors)
    sums = values.copy()
    # Sums flow up to each cluster's root, and then back down to its members.
    for i in range(len(voxels)):
        if parents[i] >= 0:
            sums[parents[i]] += sums[i]
    for i in range(len(voxels) - 1, -1, -1):
        if parents[i] >= 0:
            sums[i] = sums[parents[i]]
    return sums


@kernel
def enhance(order: np.ndarray, heights: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Threshold-free cluster enhancement (Smith and Nichols 2009) of descending, positive heights.

    The integral of ``extent^0.5 height^2`` is exact: between two merges the extent is constant.
    """
    parents = _merge_tree(order, neighbors)
    sizes = np.ones(len(order))
    scores = np.empty(len(order))
    for i in range(len(order)):
        if parents[i] >= 0:
            sizes[parents[i]] += sizes[i]
    for i in range(len(order) - 1, -1, -1):
        # Each voxel adds its own layer to the score of the voxel that next joined its cluster.
        floor, below = (heights[parents[i]], scores[parents[i]]) if parents[i] >= 0 else (0.0, 0.0)
        scores[i] = below + np.sqrt(sizes[i]) * (heights[i] ** 3 - floor**3) / 3
    return scores
