import nibabel as nib
import numpy as np
import pytest
from helpers import design, many_regions, noise_volume, tight_svc
from nilearn.decoding import SearchLight
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nipype_decoding import (
    InputError,
    LeaveOut,
    Patterns,
    Regions,
    Spheres,
    decode,
    decode_across,
)


def with_signal(samples, column, n_features=40, strength=1.0, seed=0):
    rng = np.random.default_rng(seed)
    codes, levels = samples[column].factorize()
    signal = rng.standard_normal((len(levels), n_features))[codes]
    return rng.standard_normal(signal.shape) + strength * signal


@pytest.mark.parametrize(("classes", "repeats"), [("ab", 1), ("abc", 1), ("ab", 4)])
def test_searchlight_equals_nilearn(classes, repeats):
    patterns = noise_volume(design(4, classes, repeats), (6, 6, 5))
    patterns.values = patterns.values.astype(np.float32)
    mask = nib.Nifti1Image(patterns.space.mask.astype("u1"), patterns.space.affine)
    peer = SearchLight(
        mask, radius=6.01, estimator=tight_svc(), cv=LeaveOneGroupOut(), scoring="accuracy"
    )
    peer.fit(patterns.to_image(), patterns.samples["label"].to_numpy(), patterns.samples["run"])
    ours = decode(patterns, "label", over=Spheres(radius_voxels=2), center=False)
    np.testing.assert_allclose(ours.to_image().get_fdata()[..., 0], peer.scores_, atol=1e-6)


def test_a_planted_site_is_found_and_nothing_else():
    patterns = noise_volume(design(8, "abc"), (36, 36, 36))
    distances = np.linalg.norm(patterns.space.voxels - 3, axis=1)
    patterns.values[:, distances <= 2] = with_signal(
        patterns.samples, "label", (distances <= 2).sum()
    )
    accuracy = decode(patterns, "label", over=Spheres(radius_voxels=2)).values[0]
    assert accuracy[distances <= 1].min() > 0.9
    assert accuracy[distances > 5].mean() == pytest.approx(1 / 3, abs=0.02)


def unequal_noise(samples, counts, n_regions, size):
    """Run-wise betas of pure noise, noisier where they average fewer trials."""
    values = np.random.default_rng(0).standard_normal((len(samples), n_regions * size), np.float32)
    values /= np.sqrt(np.array(counts, np.float32))[samples["label"], None]
    return many_regions(values, samples, size)


@pytest.mark.slow
@pytest.mark.parametrize("counts", [(5, 19), (6, 10, 20), (1, 50, 50)])
@pytest.mark.parametrize("crossed", [False, True])
def test_unequal_trial_counts_leave_noise_at_chance(counts, crossed):
    samples = design(6, range(len(counts)), side=["x", "y"][: 1 + crossed])
    patterns, regions = unequal_noise(samples, counts, 30_000, 33)
    splits = LeaveOut(train={"side": "x"}, test={"side": "y"}) if crossed else LeaveOut()
    accuracy = decode(patterns, "label", over=regions, splits=splits).values.mean()
    assert accuracy == pytest.approx(1 / len(counts), abs=0.005)


def test_without_centering_unequal_counts_do_fake_information():
    patterns, regions = unequal_noise(design(6, range(2)), (5, 19), 2000, 33)
    assert decode(patterns, "label", over=regions, center=False).values.mean() > 0.52


def test_results_ignore_spelling_row_order_and_threads():
    patterns, over = noise_volume(design(4, "abcd"), (14, 14, 14)), Spheres(radius_voxels=1)
    expected = decode(patterns, "label", over=over, num_threads=1).values
    np.testing.assert_array_equal(
        decode(patterns, "label", over=over, num_threads=3).values, expected
    )
    shuffled = patterns.take(np.random.default_rng(0).permutation(len(patterns)))
    shuffled.samples["label"] = shuffled.samples["label"].map(
        dict(zip("abcd", "zxwy", strict=True))
    )
    np.testing.assert_allclose(decode(shuffled, "label", over=over).values, expected, atol=1e-12)


def test_any_classifier_equals_scikit_learns_own_loop_with_unequal_classes():
    samples = design(5, "abc", 6).sample(frac=0.8, random_state=0)
    values = with_signal(samples, "label", 10, 0.5)
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())
    folds = {"groups": samples["run"], "cv": LeaveOneGroupOut(), "scoring": "balanced_accuracy"}
    expected = cross_val_score(model, values, samples["label"], **folds).mean()
    result = decode(Patterns(values, samples), "label", estimator=model, center=False)
    assert result.values[0, 0] == pytest.approx(expected)


def test_generalization_holds_only_between_bins_that_share_a_code():
    samples = design(10, "ab", 4, bin=range(3))
    samples["code"] = samples["label"] + (samples["bin"] == 2).astype(str)
    patterns = Patterns(with_signal(samples, "code", 4000, 0.13), samples)
    matrix = decode(patterns, "label", splits=LeaveOut(train="bin", test="bin"))
    assert list(matrix.samples["test_bin"]) == [0, 1, 2] * 3
    matrix = matrix.values.reshape(3, 3)
    assert matrix[:2, :2].min() > 0.85 and max(matrix[2, :2].max(), matrix[:2, 2].max()) < 0.7
    separate = decode(patterns, "label", splits=LeaveOut(by="bin"))
    np.testing.assert_allclose(np.diag(matrix), separate.values[:, 0])


def test_across_cues_finds_the_rule_and_not_the_cue():
    samples = design(6, "AB", version=["1", "2"])
    samples["cue"] = samples["label"] + samples["version"]
    values = np.hstack([with_signal(samples, "label", 50), with_signal(samples, "cue", 50 * 300)])
    patterns, regions = many_regions(values, samples, 50)
    across = decode_across(patterns, "label", "cue", over=regions).values[0]
    assert across[0] == 1 and across[1:].mean() == pytest.approx(0.5, abs=0.03)
    assert decode(patterns, "label", over=regions).values[0, 1:].mean() > 0.95
    with pytest.raises(InputError, match="each cue in one class"):
        decode_across(patterns, "label", "version")


def test_bad_voxels_and_empty_regions_are_nan_and_spoil_nothing():
    patterns = noise_volume(design(4, "ab"), (4, 4, 4))
    patterns.values[2, 0], patterns.values[:, 1] = np.nan, 7
    maps = decode(patterns, "label", over=Spheres(radius_voxels=1)).values[0]
    assert np.isnan(maps[:2]).all() and np.isfinite(maps[2:]).all()
    result = decode(patterns, "label", over=Regions([1, 1] + [2] * 62))
    assert np.isnan(result.values[0, 0])
    assert np.nanmax(result.to_image().get_fdata()) == result.values[0, 1]


@pytest.mark.parametrize(
    ("rows", "splits", "message"),
    [
        ("run == 0", LeaveOut(), "only one run"),
        ("label == 'a'", LeaveOut(), "two classes"),
        (
            "label != 'c' or run == 0",
            LeaveOut(),
            "no sample of class 'c' to train on without run 0",
        ),
        ("run >= 0", LeaveOut("repeat"), "leaks"),
        ("run >= 0", LeaveOut("session"), "no column 'session'"),
        ("run >= 0", LeaveOut(train={"repeat": 0}, test={"repeat": 5}), "no row has repeat = '5'"),
    ],
)
def test_impossible_splits_are_refused(rows, splits, message):
    samples = design(3, "abc", 2).query(rows)
    with pytest.raises(InputError, match=message):
        decode(Patterns(with_signal(samples, "label"), samples), "label", splits=splits)
