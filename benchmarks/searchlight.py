"""Searchlights beside nilearn's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from nilearn.decoding.searchlight import search_light
from nipype import Node
from scipy.sparse import csr_matrix
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.svm import SVC
from workloads import Row, seconds, smooth_patterns, with_threads

from nipype_decoding import LeaveOut, Patterns, Spheres, decode
from nipype_decoding.core.neighborhoods import Layout
from nipype_decoding.core.storage import save_patterns
from nipype_decoding.interfaces import Decode

SPHERES = Spheres(radius_voxels=4)


class Around(NamedTuple):
    """The spheres of some centers only."""

    over: Spheres
    centers: np.ndarray

    def locate(self, space, usable) -> Layout:
        whole = self.over.locate(space, usable)
        return replace(
            whole, locations=self.centers, block=lambda part: whole.block(self.centers[part])
        )


class Sampled(NamedTuple):
    """One run of eight centers in every `step`."""

    over: Spheres
    step: int

    def locate(self, space, usable) -> Layout:
        firsts = range(0, len(space) - 8, 8 * self.step)
        return Around(self.over, np.add.outer(firsts, range(8)).ravel()).locate(space, usable)


def sample_spheres(patterns: Patterns, count: int, over: Spheres = SPHERES) -> list[np.ndarray]:
    """The voxels of randomly chosen spheres."""
    layout = over.locate(patterns.space, np.ones(len(patterns.space), bool))
    centers = np.random.default_rng(0).choice(len(layout.locations), count, replace=False)
    return [layout.block(slice(i, i + 1)).features for i in centers]


def nilearn_seconds(
    patterns: Patterns, count: int, over: Spheres = SPHERES, estimator=None
) -> float:
    """The loop inside nilearn's SearchLight on a sample of spheres, scaled to all of them."""
    spheres = sample_spheres(patterns, count, over)
    indices, starts = np.concatenate(spheres), np.cumsum([0, *map(len, spheres)])
    adjacency = csr_matrix(
        (np.ones(len(indices)), indices, starts), (count, len(patterns.space))
    ).tolil()
    labels, runs = (patterns.samples[name].to_numpy() for name in ("label", "run"))
    model = SVC(kernel="linear") if estimator is None else estimator

    def run() -> None:
        search_light(
            patterns.values, labels, model, adjacency, runs, cv=LeaveOneGroupOut(), n_jobs=1
        )

    return seconds(run, 1) / count * len(patterns.space)


@cache
def nilearn_map_seconds() -> float:
    """One map of workload A."""
    return nilearn_seconds(smooth_patterns(2, 4), 500)


def ours_seconds(patterns: Patterns, repeats: int = 5, **options) -> float:
    options = {"over": SPHERES, "num_threads": 1, "progress": False} | options
    return seconds(lambda: decode(patterns, "label", **options), repeats)


def _through_node(patterns: Patterns) -> float:
    with TemporaryDirectory() as folder:
        image, table, *_ = map(str, save_patterns(patterns, Path(folder, "betas")))
        stage = Decode(in_file=image, samples_file=table, target="label", radius_voxels=4)
        return seconds(Node(stage, "decode", base_dir=folder, overwrite=True).run)


def _run_wise(name: str, patterns: Patterns, peer: float, floor: int, goal: int) -> Iterator[Row]:
    ours_seconds(patterns, 1)  # Loads the compiled code.
    ours, note = with_threads(lambda n: ours_seconds(patterns, 1, num_threads=n), 25)
    yield Row(name, ours, peer, floor, goal, note)
    yield Row(f"{name[0]}, center=False", ours_seconds(patterns, center=False), peer, floor, goal)
    yield Row(f"{name[0]}, as a node", _through_node(patterns), peer, note="reads and writes files")


def workload_a() -> Iterator[Row]:
    bins, peer = [smooth_patterns(2, 4, seed=seed) for seed in range(8)], nilearn_map_seconds()
    yield from _run_wise("A. 8 betas, 2 classes", bins[0], peer, 6000, 15000)
    table = pd.concat([each.samples.assign(bin=i) for i, each in enumerate(bins)])
    timed = Patterns(np.vstack([each.values for each in bins]), table, bins[0].space)
    splits = LeaveOut(by="bin")
    ours, note = with_threads(lambda n: ours_seconds(timed, 1, splits=splits, num_threads=n), 15)
    yield Row("A in 8 time bins", ours, 8 * peer, note=note)


def workload_b() -> Iterator[Row]:
    patterns = smooth_patterns(3, 6)
    yield from _run_wise(
        "B. 18 betas, 3 classes", patterns, nilearn_seconds(patterns, 300), 2000, 5000
    )
    confusion = ours_seconds(patterns, measures=["accuracy", "confusion"])
    yield Row("B with confusion matrices, beside B", confusion, ours_seconds(patterns), 1 / 1.5)
