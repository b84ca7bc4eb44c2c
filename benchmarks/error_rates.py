"""Each test's rate of false alarms on simulated null studies, and its power on planted ones.

Usage: python benchmarks/error_rates.py [N_STUDIES]

Participants' maps are real searchlight accuracies of noise, with their permutations, smoothed.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.stats import binom

from nipype_decoding import (
    Patterns,
    Regions,
    Spheres,
    conjunction,
    differences,
    group_test,
    permutation_test,
    smooth,
)
from nipype_decoding.core.choices import GROUP_METHODS, TWO_STEP_METHODS
from nipype_decoding.core.spaces import Volume

SPACE = Volume(np.ones((8, 8, 8), bool), np.diag([3.0, 3, 3, 1]))
SITE = np.linalg.norm(SPACE.voxels - 3, axis=1) <= 2


def permuted(rng: np.random.Generator, effect: float, counts: list[int], **options) -> Patterns:
    """One participant's test. Each run has a pattern per entry of `counts`, of that many trials."""
    samples = pd.DataFrame(
        {"run": np.repeat(range(6), len(counts)), "label": [0, 1] * 3 * len(counts)}
    )
    values = rng.standard_normal((len(samples), len(SPACE))) / np.sqrt(counts * 6)[:, None]
    values[1::2, SITE] += effect * rng.standard_normal(SITE.sum())
    options = {"over": Spheres(radius_voxels=1.5), "num_threads": 1} | options
    return permutation_test(Patterns(values, samples, SPACE), "label", **options)


def in_regions(effect: float, count: int) -> list[float]:
    """Participants' smallest corrected p over eight regions."""
    rng, over = np.random.default_rng(1), Regions((SPACE.voxels // 4) @ [4, 2, 1] + 1)
    tests = (permuted(rng, effect, [4] * 4, over=over, n_permutations=100) for _ in range(count))
    return [test.values.min() for test in tests]


def participant(rng: np.random.Generator, effect: float) -> Patterns:
    """Smoothed permutation maps of run-wise betas."""
    return smooth(permuted(rng, effect, [5, 19], n_null_maps=32).select(statistic="null"), 6)


def study(people: list[Patterns], others: list[Patterns]) -> dict[str, float]:
    """Each test's smallest corrected p. `others` never have an effect."""
    true, null = ([each.take([0]) for each in group] for group in (people, others))
    options = {"n_permutations": 1000, "cluster_threshold_p": 0.01, "num_threads": 1}
    tests = {
        name: group_test(people if name in TWO_STEP_METHODS else true, method=name, **options)
        for name in GROUP_METHODS
    }
    for name, paired in (("paired", True), ("two-sample", False)):
        tests[name] = group_test(
            true, versus=null, paired=paired, alternative="two-sided", **options
        )
    both = [
        Patterns(
            [a.values[0], b.values[0]], pd.DataFrame({"side": ["a", "b"], "chance": 0.5}), SPACE
        )
        for a, b in zip(true, null, strict=True)
    ]
    tests["differences both ways"] = group_test(
        [differences(each, "side") for each in both], **options
    )
    pairs = [
        (each.select(side="a").values, other.values)
        for each, other in zip(both, [*true[1:], true[0]], strict=True)
    ]
    twice = [Patterns(np.vstack(pair), both[0].samples, SPACE) for pair in pairs]
    tests["conjunction"] = conjunction(group_test(twice, **options), ["side"])
    return {name: np.nanmin(test.select(statistic="p").values) for name, test in tests.items()}


def main(n_studies: int) -> None:
    rng, found = np.random.default_rng(0), defaultdict(list)
    for effect, count in ((0.0, n_studies), (0.6, 10)):
        found["label permutations, regions", effect] = in_regions(effect, count)
        others = [participant(rng, 0) for _ in range(12)]
        for _ in range(count):
            people = [participant(rng, effect) for _ in range(12)]
            own = permuted(rng, effect, [4] * 4, n_permutations=100)
            found["label permutations, searchlight", effect].append(own.values.min())
            for name, p in study(people, others).items():
                found[name, effect].append(p)
            others = others if effect else people
    rates = pd.Series({key: np.mean(np.array(p) <= 0.05) for key, p in found.items()}).unstack(
        sort=False
    )
    print(rates.set_axis(["null", "planted"], axis="columns").round(3).to_string())
    print(f"Sampling error allows up to {binom.isf(0.025, n_studies, 0.05) / n_studies:.3f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
