"""Where the significant effects are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.cohort import line_up
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features, Grid

MAX_SITES = 6


def find_clusters(strength: np.ndarray, marked: np.ndarray, space: Grid) -> pd.DataFrame:
    """Connected clusters of the voxels marked in any map, strongest first.

    Columns: the ``map`` and ``feature`` of the peak, its ``x``, ``y`` and ``z`` in mm, and the
    cluster's features as ``members``.
    """
    labels = np.zeros(len(space), int)
    anywhere = marked.max(axis=0)
    if anywhere.any():
        # Clusters are the connected parts of the graph of marked neighbors. Label 0 is outside.
        neighbors = space.subset(anywhere).neighbors(corners=True)
        voxels, side = np.nonzero(neighbors >= 0)
        graph = coo_array(
            (np.ones(len(voxels)), (voxels, neighbors[voxels, side])), (len(neighbors),) * 2
        )
        labels[anywhere] = connected_components(graph, directed=False)[1] + 1
    strength = np.where(marked, strength, -np.inf)
    best = strength.max(axis=0)
    coordinates = space.coordinates_mm.round(1)
    clusters = []
    for (members,) in ndimage.value_indices(labels, ignore_value=0).values():
        peak = members[best[members].argmax()]
        clusters.append((best[peak], strength[:, peak].argmax(), peak, *coordinates[peak], members))
    table = pd.DataFrame(clusters, columns=["peak", "map", "feature", "x", "y", "z", "members"])
    return table.sort_values("peak", ascending=False, kind="stable", ignore_index=True)


def sample_sites(
    results: Sequence[Patterns], p: Patterns, others: Sequence[Patterns]
) -> tuple[list[Patterns], list[Patterns]]:
    """Each participant's `results` and `others` at one voxel of each significant cluster in `p`.

    The voxel is where the mean of the other participants peaks, so that a participant's own noise
    does not pick it. The clusters come from everyone: the values describe, and test nothing.
    """
    cohort = line_up(results)
    assert isinstance(cohort.space, Grid) and isinstance(p.space, Grid)
    effects = np.nan_to_num(cohort.effects)
    total = effects.sum(axis=0)
    marked = values_at(p, cohort.space.sites) <= ALPHA
    clusters = find_clusters(total, marked, cohort.space).head(MAX_SITES)
    space = Features(tuple(f"{c.x:g}, {c.y:g}, {c.z:g} mm" for c in clusters.itertuples()))
    sampled: tuple[list[Patterns], list[Patterns]] = [], []
    if clusters.empty:
        return sampled
    for of_participant, *maps in zip(effects, results, others, strict=True):
        # The total less this participant is the sum of the others.
        chosen = [
            members[(total - of_participant)[:, members].max(axis=0).argmax()]
            for members in clusters["members"]
        ]
        for found, source in zip(sampled, maps, strict=True):
            found.append(
                Patterns(values_at(source, cohort.space.sites[chosen]), source.samples, space)
            )
    return sampled


def values_at(maps: Patterns, sites: np.ndarray) -> np.ndarray:
    """Maps x the given sites of their grid, NaN outside their mask."""
    assert isinstance(maps.space, Grid)
    chosen = maps.space.features_of(sites)
    return np.where(chosen >= 0, maps.values[:, chosen], np.nan)
