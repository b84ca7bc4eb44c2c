"""Distances along a mesh."""

import heapq

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel


@kernel
def gather_discs(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, centers: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dijkstra's search from each center, in a graph stored as compressed rows.

    Returns where each center's list starts, the vertices within `radius`, and their distances.
    SciPy's search would fill a whole row of distances per center.
    """
    best = np.full(len(starts) - 1, np.inf)
    bounds = np.zeros(len(centers) + 1, np.int64)
    vertices = np.empty(1024, np.int32)
    distances = np.empty(1024, np.float32)
    count = 0
    for disc, center in enumerate(centers):
        queue = [(0.0, np.int64(center))]
        best[center] = 0.0
        while queue:
            distance, vertex = heapq.heappop(queue)
            # A shorter way to this vertex was found after it was queued.
            if distance > best[vertex]:
                continue
            # The lists double when they are full.
            if count == len(vertices):
                vertices = np.concatenate((vertices, vertices))
                distances = np.concatenate((distances, distances))
            vertices[count] = vertex
            distances[count] = distance
            count += 1
            for edge in range(starts[vertex], starts[vertex + 1]):
                further = distance + lengths[edge]
                if further <= radius and further < best[ends[edge]]:
                    best[ends[edge]] = further
                    heapq.heappush(queue, (further, np.int64(ends[edge])))
        # Only what this search touched is reset, which keeps it independent of the mesh's size.
        for found in range(bounds[disc], count):
            best[vertices[found]] = np.inf
        bounds[disc + 1] = count
    return bounds, vertices[:count], distances[:count]
