"""Univariate descriptions: mean activation, its differences, and the size of neighborhoods."""

from itertools import combinations

import numpy as np
import pandas as pd

from nipype_decoding.core.engine import Job, place
from nipype_decoding.core.neighborhoods import Block, Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.splits import held_out_units
from nipype_decoding.core.tables import column


def average_over(maps: Patterns, over: Neighborhoods) -> Patterns:
    """Each map's mean in each neighborhood."""
    usable = np.isfinite(maps.values).all(axis=0)
    values = maps.values[:, usable].astype(float)
    layout = over.locate(maps.space, usable)

    def measure(block: Block) -> np.ndarray:
        # The lists lie end to end, so one call sums each of them.
        sums = np.add.reduceat(values[:, block.features], block.starts[:-1], axis=1)
        return sums / np.diff(block.starts)

    return Job(layout, maps.samples, measure, block_size=64).run()


def neighborhood_sizes(patterns: Patterns, over: Neighborhoods) -> Patterns:
    """How many voxels each neighborhood has. Spheres are smaller at the edge of the mask."""
    layout = place(patterns, over)[1]
    labels = pd.DataFrame({"statistic": ["size"]})
    return Job(layout, labels, lambda block: np.diff(block.starts)[None], block_size=4096).run()


def contrast_means(effects: Patterns, target: str, sets: list[str]) -> Patterns:
    """Each class's mean response less each later class's, labeled under ``contrast``."""
    means = effects.average([*sets, target])
    classes = column(means.samples, target).to_numpy()
    pairs = [pair for rows in group_rows(means.samples, sets) for pair in combinations(rows, 2)]
    first, second = np.transpose(pairs)
    names = [f"{a} - {b}" for a, b in zip(classes[first], classes[second], strict=True)]
    labels = means.samples.filter([*sets, "time"]).iloc[first]
    labels = labels.assign(contrast=names, statistic="activation", chance=0.0)
    return Patterns(means.values[first] - means.values[second], labels, means.space)


def preferences(patterns: Patterns, target: str) -> Patterns:
    """The class that each voxel responds to most, numbered from 1: in all, odd and even runs."""
    # Units count from 0, and the first run is an odd one.
    is_odd = held_out_units(patterns.samples, patterns.roles) % 2 == 0
    codes, classes = pd.factorize(column(patterns.samples, target), sort=True)
    halves = {"all": np.ones(len(patterns), bool), "odd": is_odd, "even": ~is_odd}
    maps = []
    for rows in halves.values():
        means = pd.DataFrame(patterns.values[rows]).groupby(codes[rows]).mean()
        maps.append(1 + means.index.to_numpy()[means.to_numpy().argmax(axis=0)])
    legend = "; ".join(f"{number}: {name}" for number, name in enumerate(classes, start=1))
    labels = {"statistic": "preference", "runs": list(halves), "legend": legend}
    return Patterns(maps, labels, patterns.space)


def region_map(patterns: Patterns, over: Neighborhoods) -> Patterns:
    """Where the regions lie: their numbers from 1. Of two that overlap, the smaller shows."""
    regions = place(patterns, over)[1].space
    assert isinstance(regions, Features) and regions.grid
    numbers = np.zeros(len(regions.grid))
    # Largest first, so that smaller regions are painted over it.
    for region in np.argsort([-len(members) for members in regions.members], kind="stable"):
        numbers[regions.members[region]] = region + 1
    legend = "; ".join(f"{number}: {name}" for number, name in enumerate(regions.names, start=1))
    return Patterns([numbers], {"statistic": ["parcels"], "legend": legend}, regions.grid)
