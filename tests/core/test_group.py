from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nipype_decoding import InputError, Patterns, group_test, smooth
from nipype_decoding.core.group.timing import latencies
from nipype_decoding.core.spaces import Volume

GRID = Volume(np.ones((9, 9, 9), bool), np.diag([3.0, 3, 3, 1]))


def cohort(values, space=None):
    bins = np.arange(values.shape[1])
    samples = pd.DataFrame({"bin": bins, "time": 2.0 * bins + 1, "chance": 0.5})
    return [Patterns(each, samples, space) for each in values]


def test_smoothing_keeps_a_uniform_map_uniform_up_to_edges_and_holes():
    values = np.full((1, 1, 729), 0.5)
    values[..., ::7] = np.nan
    np.testing.assert_array_equal(smooth(cohort(values, GRID)[0], 6).values, values[0])


def test_smoothing_has_the_stated_width():
    space = Volume(np.ones((21, 21, 21), bool), np.diag([1.0, 1.5, 3, 1]))
    spike = (space.voxels == 10).all(axis=1)[None, None] * 1.0
    blurred = smooth(cohort(spike, space)[0], 6).to_image().get_fdata()[..., 0]
    halves = blurred[13, 10, 10], blurred[10, 12, 10], blurred[10, 10, 11]
    np.testing.assert_allclose(halves, blurred.max() / 2, rtol=0.01)


def test_max_t_equals_an_enumeration_with_scipy_ties_and_gaps_included():
    values = np.random.default_rng(0).binomial(8, 0.6, (8, 3, 10)) / 8
    values[0, :, 0] = np.nan
    result = group_test(cohort(values))

    def t(effects):
        return stats.ttest_1samp(effects, 0, nan_policy="omit").statistic

    flips = np.array(list(product([1, -1], repeat=8)))[:, :, None, None]
    null = np.array([t(flip * (values - 0.5)).max() for flip in flips])
    np.testing.assert_allclose(result.select(statistic="t").values, t(values - 0.5), atol=1e-12)
    expected = (null[:, None, None] >= t(values - 0.5) - 1e-9).mean(axis=0)
    np.testing.assert_allclose(result.select(statistic="p").values, expected)


@pytest.mark.slow
def test_the_error_rate_is_nominal_over_voxels_and_bins():
    studies = np.random.default_rng(0).normal(0.5, 0.1, (300, 9, 4, 30))
    smallest = [group_test(cohort(each)).select(statistic="p").values.min() for each in studies]
    low, high = stats.binom.interval(0.99, 300, 0.05)
    assert low <= (np.array(smallest) <= 0.05).sum() <= high


def test_a_planted_effect_is_found_in_its_bin_at_any_thread_count():
    values = np.random.default_rng(0).normal(0.5, 0.05, (20, 3, 729))
    values[:, 1, 100] += 0.15
    results = [group_test(cohort(values, GRID), num_threads=n) for n in (1, 2)]
    assert np.argwhere(results[0].select(statistic="p").values <= 0.05).tolist() == [[1, 100]]
    np.testing.assert_array_equal(results[0].values, results[1].values)


def test_maps_exactly_at_chance_are_not_significant_in_single_precision():
    values = np.full((10, 1, 5), 1 / 3, np.float32)
    assert (group_test(cohort(values), chance=1 / 3).select(statistic="p").values == 1).all()


def test_maps_are_matched_by_label_and_refused_where_they_cannot_be():
    results = cohort(np.random.default_rng(0).normal(0.6, 0.1, (6, 3, 4)))
    expected = group_test(results).values
    results[2] = results[2].take([2, 0, 1])
    np.testing.assert_array_equal(group_test(results).values, expected)
    results[2].samples["time"] *= 1.5
    with pytest.raises(InputError, match="do not match"):
        group_test(results)


def test_maps_without_labels_are_matched_in_order():
    values = np.random.default_rng(0).normal(0.6, 0.1, (6, 3, 4))
    bare = [Patterns(each, pd.DataFrame(index=range(3))) for each in values]
    np.testing.assert_array_equal(
        group_test(bare, chance=0.5).values, group_test(cohort(values)).values
    )


def test_latencies_of_a_known_curve():
    curve = 0.5 + np.array([0, 0.05, 0.15, 0.2, 0.1, 0])[:, None]
    values = curve + np.random.default_rng(0).normal(0, 0.01, (15, 6, 1))
    row = latencies(cohort(values)).iloc[0]
    assert row["onset"] == pytest.approx(4, abs=0.1) and row["peak"] == 7
    assert 3.7 < row["onset_low"] < row["onset"] < row["onset_high"] < 4.3
