import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nipype_decoding import Patterns, differences, dissociation
from nipype_decoding.core.group.dissociation import DOUBLE, NONE, SINGLE
from nipype_decoding.core.spaces import Volume

LEVELS = pd.DataFrame({"visibility": ["high", "low"], "chance": 0.5})
GRID = Volume(np.ones((6, 6, 6), bool), np.eye(4))
CASES = {  # Rows are high and low visibility, columns two regions.
    "double": ([[0.2, 0], [0, 0.2]], DOUBLE),
    "single": ([[0.2, 0], [0, 0]], SINGLE),
    "single, the other region always informative": ([[0.2, 0.15], [0, 0.15]], SINGLE),
    "sensitivity": ([[0.4, 0.15], [0.16, 0.06]], SINGLE),
    "below chance": ([[0.2, -0.2], [0, 0]], SINGLE),
    "none": ([[0.2, 0.2], [0.1, 0.1]], NONE),
}


def verdict(effects, seed, space=None):
    values = np.random.default_rng(seed).normal(
        0.5, 0.05, (12, 2, 2 if space is None else len(space))
    )
    values[:, :, :2] += effects
    tests = dissociation(
        [Patterns(each, LEVELS, space) for each in values], "visibility", n_permutations=400
    ).tests
    return tests["verdict"].iloc[0]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("space", [None, GRID], ids=["regions", "maps"])
def test_only_a_crossover_is_a_double_dissociation(case, space):
    effects, expected = CASES[case]
    verdicts = pd.Series([verdict(effects, seed, space) for seed in range(40)])
    if expected == DOUBLE:
        assert (verdicts == DOUBLE).all()
    else:
        assert (verdicts == DOUBLE).sum() <= stats.binom.isf(0.01, 40, 0.05)
        assert space is not None or verdicts.mode()[0] == expected


@pytest.mark.slow
def test_choosing_peaks_from_the_others_finds_nothing_in_noise():
    found = sum(verdict(0, seed, GRID) != NONE for seed in range(200))
    assert found <= stats.binom.isf(0.01, 200, 0.05)


def test_the_interaction_and_simple_effects_equal_paired_t_tests():
    values = np.random.default_rng(0).normal(0.6, 0.1, (10, 2, 2))
    (a, b), (c, d) = values.transpose(1, 2, 0)
    expected = [
        stats.ttest_rel(*pair).statistic
        for pair in [(a - c, b - d), (a, c), (b, d), (a, b), (c, d)]
    ]
    tests = dissociation([Patterns(each, LEVELS) for each in values], "visibility").tests
    np.testing.assert_allclose(tests["t"], expected, atol=1e-6)


def test_differences_go_both_ways():
    result = differences(Patterns([[0.9], [0.6]], LEVELS), "visibility")
    assert list(result.samples["contrast"]) == ["high > low", "low > high"]
    np.testing.assert_allclose(result.values[:, 0], [0.3, -0.3])
