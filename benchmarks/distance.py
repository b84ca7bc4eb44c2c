"""Many samples, distance to bound, and its bootstrap."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from searchlight import SPHERES, nilearn_seconds, ours_seconds
from workloads import Row, seconds, smooth_patterns, whole_brain

from nipype_decoding import Patterns, Regions, Spheres, distance_to_bound, group_test, region_shares
from nipype_decoding.core.neighborhoods import Block, Layout


def workload_c() -> Iterator[Row]:
    patterns = smooth_patterns(2, 4, 12)
    ours = ours_seconds(patterns, 1)
    yield Row("C. 96 exemplars", ours, nilearn_seconds(patterns, 300), 50, 150)

    patterns.samples["response_time"] = np.random.default_rng(0).random(96)
    correlation = seconds(
        lambda: distance_to_bound(patterns, "label", over=SPHERES, num_threads=1, progress=False), 1
    )
    yield Row("C with distance-RT correlations, beside C", correlation, ours, 1 / 1.5)

    space, people = whole_brain(), smooth_patterns(3, 15).values.reshape(15, 3, -1)
    results = [
        Patterns(each + 0.2, pd.DataFrame({"class": list("abc"), "chance": 0}), space)
        for each in people
    ]
    p = group_test(results, method="signed-rank").select(statistic="p")
    regions = Regions(np.arange(len(space)) // 3000 + 1)
    region_shares(results, p, regions, n_bootstraps=1)
    bootstrap = seconds(lambda: region_shares(results, p, regions, num_threads=1), 1)
    yield Row("10,000 bootstraps of 3 maps, beside 15 times C", bootstrap, 15 * correlation, 1)


def workload_d() -> Iterator[Row]:
    # The whole brain takes a quarter of an hour, so ours too is timed on a sample and scaled.
    space = whole_brain()
    distances = np.abs(space.voxels - [33, 28, 30]).max(axis=1)
    patterns = smooth_patterns(2, 6, 36, space.subset(distances <= 9))
    for name, radius, count in (("D. 432 trials", 4, 20), ("D, radius 2", 2, 3)):
        over = _Interior(Spheres(radius_voxels=radius), distances[distances <= 9] <= 3)
        ours = ours_seconds(patterns, 1, over=over) / 343 * len(space)
        peer = nilearn_seconds(patterns, count, over) / len(patterns.space) * len(space)
        yield Row(name, ours, peer, 5, 25, "both on unclipped spheres")


class _Interior:
    """The spheres around some centers only."""

    def __init__(self, spheres: Spheres, centers: np.ndarray) -> None:
        self.spheres, self.centers = spheres, np.flatnonzero(centers)

    def locate(self, space, usable) -> Layout:
        whole = self.spheres.locate(space, usable)
        lists = [whole.block(slice(i, i + 1)).features for i in self.centers]

        def block(part: slice) -> Block:
            return Block(np.cumsum([0, *map(len, lists[part])]), np.concatenate(lists[part]))

        return Layout(space, self.centers, block, whole.largest)
