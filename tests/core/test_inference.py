"""Permutation tests and the group methods, against independent code and on null studies."""

from functools import partial
from itertools import product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import design, many_regions, noise_volume
from nilearn.mass_univariate import permuted_ols
from scipy import ndimage, stats

from nipype_decoding import (
    InputError,
    LeaveOut,
    Patterns,
    Regions,
    Spheres,
    decode,
    group_test,
    permutation_test,
    region_shares,
)
from nipype_decoding.core.choices import GROUP_METHODS, TWO_STEP_METHODS
from nipype_decoding.core.group.ranks import _bootstrap
from nipype_decoding.core.spaces import Volume

GRID = Volume(np.ones((8, 8, 8), bool), np.eye(4))
SITE = np.linalg.norm(GRID.voxels - 3, axis=1) <= 2


def cohort(values, space=None):
    """Participants x locations, or participants x permutations x locations."""
    if values.ndim == 2:
        return [Patterns([each], pd.DataFrame({"chance": [0.0]}), space) for each in values]
    return [
        Patterns(each, pd.DataFrame({"permutation": range(len(each)), "chance": 0.0}), space)
        for each in values
    ]


def statistic(result, name):
    return result.select(statistic=name).values[0]


def smooth_study(seed, effect=0.0, n=10):
    values = ndimage.gaussian_filter(
        np.random.default_rng(seed).standard_normal((n, 8, 8, 8, 8)), (0, 0, 0.8, 0.8, 0.8)
    )
    values = values.reshape(n, 8, -1) / values.std()
    values[:, 0, SITE] += effect
    return values


def p_of(values, method, **options):
    results = cohort(values if method in TWO_STEP_METHODS else values[:, 0], GRID)
    return statistic(
        group_test(
            results, method=method, **{"n_permutations": 200, "cluster_threshold_p": 0.01} | options
        ),
        "p",
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", GROUP_METHODS)
def test_each_method_holds_its_level_and_finds_a_planted_site(method):
    errors = sum(p_of(smooth_study(seed), method).min() <= 0.05 for seed in range(100))
    assert errors <= stats.binom.isf(0.01, 100, 0.05)
    significant = p_of(smooth_study(0, 2.5), method) <= 0.05
    assert significant[SITE].mean() > 0.5 and significant[~SITE].mean() < 0.05


@pytest.mark.parametrize("method", GROUP_METHODS)
def test_the_thread_count_changes_nothing(method):
    values = smooth_study(1, 1, 14)
    one, three = (p_of(values, method, n_permutations=3000, num_threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("n", [6, 13, 15, 60])
@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
def test_signed_rank_and_its_fdr_equal_scipys(n, alternative):
    values = np.random.default_rng(n).normal(0.3, 1, (n, 12))
    values[:, :3] = values[:, :3].round()  # Ties and zeros.
    result = group_test(cohort(values), method="signed-rank", alternative=alternative)
    expected = [stats.wilcoxon(each, alternative=alternative).pvalue for each in values.T]
    np.testing.assert_allclose(statistic(result, "pUncorrected"), expected)
    np.testing.assert_allclose(statistic(result, "p"), stats.false_discovery_control(expected))


def test_paired_and_two_sample_tests_equal_scipys():
    first, second = np.random.default_rng(0).standard_normal((2, 6, 7))
    for paired, test in (
        (True, stats.ttest_rel),
        (False, partial(stats.ttest_ind, equal_var=False)),
    ):
        options = {"versus": cohort(second), "paired": paired, "alternative": "two-sided"}
        result = group_test(cohort(first), method="t-fdr", **options)
        np.testing.assert_allclose(statistic(result, "t"), test(first, second).statistic)
        np.testing.assert_allclose(statistic(result, "pUncorrected"), test(first, second).pvalue)
        np.testing.assert_allclose(
            statistic(result, "mean"), first.mean(axis=0) - second.mean(axis=0)
        )
    exact = stats.permutation_test(
        (first[:, 0], second[:4, 0]), lambda a, b: a.mean() - b.mean(), alternative="greater"
    )
    shuffled = group_test(cohort(first[:, :1]), versus=cohort(second[:4, :1]), equal_spread=True)
    assert statistic(shuffled, "p")[0] == pytest.approx(exact.pvalue)


def test_cluster_scores_equal_their_definitions():
    results = cohort(smooth_study(0, 1)[:, 0], GRID)
    tfce, mass = (
        group_test(results, method=each, n_permutations=50, cluster_threshold_p=0.05)
        for each in ("tfce", "cluster-mass")
    )
    t, expected = statistic(tfce, "t").reshape(8, 8, 8), 0
    for height in np.arange(0.001, t.max(), 0.002):
        labels = ndimage.label(t > height)[0]
        expected += (labels > 0) * np.sqrt(np.bincount(labels.ravel()))[labels] * height**2 * 0.002
    np.testing.assert_allclose(statistic(tfce, "score"), expected.ravel(), rtol=0.01, atol=0.01)
    excess = np.maximum(t - stats.t.isf(0.05, 9), 0)
    labels = ndimage.label(excess > 0)[0].ravel()
    np.testing.assert_allclose(
        statistic(mass, "score"), np.bincount(labels, excess.ravel())[labels]
    )


def test_coverage_and_too_few_participants():
    values = smooth_study(0)[:, 0]
    values[:2, 5] = np.nan
    assert np.isnan(statistic(group_test(cohort(values, GRID)), "p")[5])
    t = statistic(group_test(cohort(values, GRID), min_coverage=0.8), "t")
    assert t[5] == pytest.approx(stats.ttest_1samp(values[2:, 5], 0).statistic)
    with pytest.warns(UserWarning, match="no p can be below 0.0625"):
        group_test(cohort(values[2:6]))
    with pytest.raises(InputError, match="permutation maps"):
        group_test(cohort(values), method="prevalence")


def test_the_bootstrap_equals_repeating_scipys_test():
    rng = np.random.default_rng(0)
    effects, draws = (
        rng.normal(np.linspace(-0.3, 1.2, 90), 1, (15, 90)),
        rng.multinomial(15, [1 / 15] * 15, 8),
    )
    regions = np.arange(90, dtype=np.uint32) // 30
    for draw, counts in zip(draws, _bootstrap(effects, draws, regions, 3, 1), strict=True):
        p = stats.wilcoxon(
            np.repeat(effects, draw, axis=0), alternative="greater", method="asymptotic"
        ).pvalue
        np.testing.assert_array_equal(
            counts, np.bincount(regions, stats.false_discovery_control(p) <= 0.05)
        )
    results = cohort(smooth_study(0, 2, 15)[:, 0], GRID)
    p = group_test(results, method="signed-rank").select(statistic="p")
    shares = region_shares(results, p, Regions(2 - SITE), n_bootstraps=300)
    assert shares["share"][0] == 1 and shares["share_5"][0] > 0.9 and shares["share_50"][1] < 0.1


def test_few_label_permutations_are_enumerated_and_alike_in_all_bins():
    samples = design(4, "ab", bin=[0, 1])
    patterns = noise_volume(samples, (5, 5, 5))
    patterns.values[samples["bin"] == 1] = patterns.values[samples["bin"] == 0]
    options = {"over": Spheres(radius_voxels=1), "splits": LeaveOut(by="bin")}
    result = permutation_test(patterns, "label", n_null_maps=100, **options)
    null = result.select(statistic="null", bin=0).values
    np.testing.assert_array_equal(null, result.select(statistic="null", bin=1).values)
    expected = []
    for swaps in product([False, True], repeat=4):
        labels = (samples["label"] == "a") ^ np.array(swaps)[samples["run"]]
        expected.append(
            decode(
                Patterns(patterns.values, samples.assign(label=labels), patterns.space),
                "label",
                **options,
            ).values[0]
        )
    assert len(null) == 8 and set(map(tuple, null)) == set(map(tuple, expected))
    np.testing.assert_allclose(
        statistic(result, "p"), (np.max(expected, axis=1)[:, None] >= expected[0]).mean(axis=0)
    )


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "repeats"), [("abc", 1), ("ab", 4)])
def test_label_permutations_hold_their_level_and_find_a_planted_region(classes, repeats):
    samples = design(5, classes, repeats)

    def p_values(seed, effect=0.0, **options):
        values = np.random.default_rng(seed).standard_normal((len(samples), 80))
        values[:, :10] += effect * np.eye(3, 10)[samples["label"].factorize()[0]]
        patterns, regions = many_regions(values, samples, 10)
        return permutation_test(
            patterns, "label", over=regions, n_permutations=60, **options
        ).values[0]

    assert sum(p_values(seed).min() <= 0.05 for seed in range(100)) <= stats.binom.isf(
        0.01, 100, 0.05
    )
    assert list(p_values(0, 6) <= 0.05) == [True] + [False] * 7
    np.testing.assert_array_equal(p_values(0, num_threads=1), p_values(0, num_threads=2))


@pytest.fixture(scope="module")
def cichy(real_data):
    """Twelve people's real accuracy maps, with 16 permutations each."""
    paths = sorted(real_data.glob("cichy2011_accuracy_maps/permutations_4mm/*.nii*"))
    return [
        Patterns.from_image(path, pd.DataFrame({"permutation": range(16), "chance": 0.5}))
        for path in paths
    ]


@pytest.mark.slow
def test_real_t_maps_equal_scipy_and_max_t_agrees_with_nilearn(real_data):
    paths = sorted(real_data.glob("cichy2011_accuracy_maps/unpermuted/**/*.nii*"))
    result = group_test(
        [Patterns.from_image(path, pd.DataFrame({"name": [path.name]})) for path in paths],
        chance=0.5,
    )
    t, p, _ = np.moveaxis(result.to_image().get_fdata(), 3, 0)
    data = np.array([nib.load(path).get_fdata()[np.isfinite(t)] for path in paths]) - 0.5
    assert data.shape == (12, 48999)
    np.testing.assert_allclose(t[np.isfinite(t)], stats.ttest_1samp(data, 0).statistic, atol=1e-4)
    peer = permuted_ols(
        np.ones((12, 1)),
        data,
        model_intercept=False,
        n_perm=2000,
        two_sided_test=False,
        random_state=0,
    )
    np.testing.assert_allclose(p[np.isfinite(t)], 10 ** -peer["logp_max_t"][0], atol=0.035)
    x, y, z = nib.affines.apply_affine(result.space.affine, np.argwhere(p <= 0.05)).T
    assert (y < -40).mean() > 0.95 and np.median(np.abs(x)) > 20 and np.median(z) < 10


def test_real_prevalence_equals_an_enumeration_of_its_definition(cichy):
    volumes = np.array([each.to_image().get_fdata() for each in cichy[:7]])
    data = volumes[:, np.isfinite(volumes).all(axis=(0, 4))][:, ::12, :4].swapaxes(1, 2)
    result = group_test(cohort(data), method="allefeld", n_permutations=4**7)
    minima = np.array(
        [data[range(7), list(choice)].min(axis=0) for choice in product(range(4), repeat=7)]
    )
    uncorrected, corrected = (
        (minima >= minima[0]).mean(axis=0),
        (minima.max(axis=1)[:, None] >= minima[0]).mean(axis=0),
    )
    np.testing.assert_allclose(statistic(result, "p"), corrected)

    def p_at(prevalence):
        return (
            corrected
            + (1 - corrected) * ((1 - prevalence) * uncorrected ** (1 / 7) + prevalence) ** 7
        )

    np.testing.assert_allclose(statistic(result, "pMajority"), p_at(0.5))
    bound = statistic(result, "prevalence")
    assert np.isfinite(bound).sum() > 5 and (np.isfinite(bound) == (p_at(0) <= 0.05)).all()
    np.testing.assert_allclose(p_at(bound)[np.isfinite(bound)], 0.05)


@pytest.mark.parametrize("method", TWO_STEP_METHODS)
def test_two_step_tests_find_the_real_effect_and_not_a_permuted_one(cichy, method):
    assert (statistic(group_test(iter(cichy), method=method), "p") <= 0.05).sum() > 100
    rolled = [
        Patterns(np.roll(each.values[1:], i, axis=0), each.samples[:-1], each.space)
        for i, each in enumerate(cichy)
    ]
    assert np.nanmin(statistic(group_test(rolled, method=method), "p")) > 0.05
