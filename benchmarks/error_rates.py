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
SAMPLES = pd.DataFrame({"run": np.repeat(range(6), 2), "label": [0, 1] * 6})


def participant(rng: np.random.Generator, effect: float) -> tuple[float, Patterns]:
    """Their own smallest corrected p, and their smoothed permutation maps."""
    values = rng.standard_normal((12, len(SPACE))) / np.sqrt([5, 19] * 6)[:, None]
    values[1::2, SITE] += effect * rng.standard_normal(SITE.sum())
    options = {"over": Spheres(radius_voxels=1.5), "n_null_maps": 32, "num_threads": 1}
    result = permutation_test(Patterns(values, SAMPLES, SPACE), "label", **options)
    return result.values[0].min(), smooth(result.select(statistic="null"), 6)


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
    tests["conjunction (one effect absent)"] = conjunction(group_test(both, **options), ["side"])
    return {name: np.nanmin(test.select(statistic="p").values) for name, test in tests.items()}


def main(n_studies: int) -> None:
    rng, found = np.random.default_rng(0), defaultdict(list)
    for effect, count in ((0.0, n_studies), (0.6, 10)):
        others = [participant(rng, 0)[1] for _ in range(12)]
        for _ in range(count):
            own, people = zip(*(participant(rng, effect) for _ in range(12)), strict=True)
            found["label permutations", effect] += own
            for name, p in study(list(people), others).items():
                found[name, effect].append(p)
            others = others if effect else list(people)
    rates = pd.Series({key: np.mean(np.array(p) <= 0.05) for key, p in found.items()}).unstack(
        sort=False
    )
    print(rates.set_axis(["null", "planted"], axis="columns").round(3).to_string())
    print(f"Sampling error allows up to {binom.isf(0.025, n_studies, 0.05) / n_studies:.3f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
