"""LDA, logistic regression, regression on numbers, tuning, weights and spatial scales."""

import numpy as np
import pandas as pd
import pytest
from helpers import by_sample, design, many_regions, noise_volume, tight_svc
from scipy.ndimage import gaussian_filter
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from nipype_decoding import (
    Estimator,
    InputError,
    LeaveOut,
    Patterns,
    Spheres,
    decision_values,
    decode,
    permutation_test,
    split_scales,
    weight_maps,
)
from nipype_decoding.core.estimators.table import RECIPES
from nipype_decoding.core.grams import Grams


def held_out(model, patterns, method="predict", target="label"):
    samples = patterns.samples
    options = {"groups": samples["run"], "cv": LeaveOneGroupOut(), "method": method}
    return cross_val_predict(model, patterns.values, samples[target], **options)


def planted(samples, n_features, effect=0.5, seed=0):
    rng, codes = np.random.default_rng(seed), pd.factorize(samples["label"])[0]
    means = effect * rng.standard_normal((codes.max() + 1, n_features))
    return Patterns(rng.standard_normal((len(samples), n_features)) + means[codes], samples)


def numeric(n_runs=5, n_trials=12, n_features=40, effect=0.4, seed=0):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"run": np.repeat(range(n_runs), n_trials)})
    samples["value"] = rng.normal(5, 2, len(samples)) + samples["run"]
    signal = effect * np.outer(samples["value"], rng.standard_normal(n_features)) / 2
    return Patterns(rng.standard_normal(signal.shape) + signal, samples)


@pytest.mark.parametrize("n_rows", [9, 18, 23])
def test_sliding_gram_matrices_are_exact_after_a_huge_voxel_has_left(n_rows):
    patterns = noise_volume(design(n_rows, "a"), (5, 5, 30))
    patterns.values[:, 310] *= 1e9
    block = Spheres(radius_voxels=3).locate(patterns.space, np.ones(750, bool)).block(slice(None))
    ours = np.concatenate(list(Grams(patterns.values).batches(block)))
    for gram, features in zip(ours, block.lists(), strict=True):
        expected = patterns.values[:, features] @ patterns.values[:, features].T
        np.testing.assert_allclose(gram, expected, rtol=0, atol=1e-13 * np.trace(expected))


@pytest.mark.parametrize(("repeats", "n_features"), [(1, 60), (4, 5), (25, 30)])
@pytest.mark.parametrize("shrinkage", [0.05, 0.6, 1.0])
def test_lda_equals_scikit_learns_for_the_same_shrinkage(repeats, n_features, shrinkage):
    patterns = planted(design(4, "abc", repeats), n_features)
    patterns = patterns.take(np.arange(len(patterns)) != 1)  # Unequal classes.
    model = LinearDiscriminantAnalysis("lsqr", shrinkage, priors=[1 / 3] * 3)
    scores = held_out(model, patterns, "decision_function")
    ours = decision_values(
        patterns, "label", estimator=Estimator("lda", penalty=shrinkage), center=False
    )
    np.testing.assert_allclose(
        by_sample(ours), scores[:, [1, 2, 2]] - scores[:, [0, 0, 1]], atol=1e-8
    )


def test_ldas_own_shrinkage_is_ledoit_and_wolfs():
    patterns = planted(design(2, "ab", 15), 20)
    patterns.values = patterns.values @ np.random.default_rng(1).standard_normal((20, 20))
    train, labels = patterns.values[30:], patterns.samples["label"][30:]
    residuals = train - pd.DataFrame(train).groupby(labels.to_numpy()).transform("mean").to_numpy()
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    assert 0.1 < shrinkage < 0.9
    model = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(train, labels)
    ours = by_sample(decision_values(patterns, "label", estimator="lda", center=False))
    np.testing.assert_allclose(
        ours[:30, 0], model.decision_function(patterns.values[:30]), atol=1e-8
    )


@pytest.mark.parametrize(("n_features", "effect"), [(8, 0.3), (8, 3), (200, 0.3)])
def test_logistic_regression_equals_scikit_learns(n_features, effect):
    patterns = planted(design(4, "ab", 10), n_features, effect).take(np.arange(80) % 8 != 1)
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=10_000))
    ours = by_sample(decision_values(patterns, "label", estimator="logistic", center=False))
    np.testing.assert_allclose(
        ours[:, 0], held_out(model, patterns, "decision_function"), atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lda", "logistic", "rbf"])
def test_noisier_classes_do_not_lift_noise_above_chance(name):
    samples, count = design(6, "abc"), {"lda": 4000, "logistic": 500, "rbf": 500}[name]
    noise = np.random.default_rng(0).standard_normal((18, count * 60))
    noise /= np.sqrt(np.tile([6, 10, 20], 6))[:, None]
    patterns, regions = many_regions(noise, samples, 60)
    scores = decode(patterns, "label", over=regions, estimator=name).values[0]
    assert abs(scores.mean() - 1 / 3) < 3 * scores.std() / np.sqrt(count)


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [
        (Estimator("ridge", penalty=7.0), Ridge(7.0), 1e-8),
        # libsvm keeps its kernel in single precision, which bounds the agreement.
        ("svr", SVR(kernel="linear", tol=1e-9), 1e-3),
        (Estimator("svr", penalty=0.01), SVR(kernel="linear", C=0.01, tol=1e-9), 1e-3),
    ],
)
@pytest.mark.parametrize("n_trials", [12, 60])
def test_predicted_numbers_equal_scikit_learns(ours, theirs, tolerance, n_trials):
    patterns = numeric(n_trials=n_trials, n_features=8)
    found = decode(patterns, "value", estimator=ours, center=False, measures=["r", "prediction"])
    expected = held_out(theirs, patterns, target="value")
    np.testing.assert_allclose(
        by_sample(found.select(statistic="prediction"))[:, 0], expected, atol=tolerance
    )
    runs = patterns.samples.assign(guess=expected).groupby("run")
    r = np.mean([run["guess"].corr(run["value"]) for _, run in runs])
    assert found.values[0, 0] == pytest.approx(r, abs=tolerance)


def test_regression_finds_a_planted_number_in_any_unit_and_nothing_in_noise():
    patterns = numeric()
    r = decode(patterns, "value", estimator="ridge").values[0, 0]
    assert r > 0.8
    small = Patterns(
        patterns.values * 1e-9, patterns.samples.assign(value=lambda t: t["value"] * 1e-13)
    )
    assert decode(small, "value", estimator="ridge").values[0, 0] == pytest.approx(r)
    assert permutation_test(patterns, "value", estimator="ridge", n_permutations=200).values < 0.01
    noise = numeric(n_features=40_000, effect=0)
    noise, regions = many_regions(noise.values, noise.samples, 20)
    for center in (True, False):
        null = decode(noise, "value", over=regions, estimator="ridge", center=center).values
        assert abs(null.mean()) < 3 * null.std() / np.sqrt(null.size)


def test_words_are_no_numbers():
    with pytest.raises(InputError, match="row 1, column 'label': 'a' is not a number"):
        decode(planted(design(3, "ab"), 4), "label", estimator="ridge")


def test_a_nonlinear_code_needs_a_nonlinear_classifier():
    samples = design(4, "ab", 20)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(samples), 2))
    signs[:, 1] = signs[:, 0] * np.where(samples["label"] == "a", 1, -1)
    patterns = Patterns(signs + np.random.default_rng(1).normal(0, 0.2, signs.shape), samples)
    scores = {
        name: decode(patterns, "label", estimator=name).values[0, 0]
        for name in ("svm", "rbf", "forest")
    }
    assert scores["svm"] < 0.8 and min(scores["rbf"], scores["forest"]) > 0.95


TUNED = Estimator(penalty=[0.01, 1], n_selected=[5, 40], n_components=4)


def test_tuning_selection_and_pca_leave_noise_at_chance():
    samples = design(3, "ab", 4)
    patterns, regions = many_regions(
        np.random.default_rng(0).standard_normal((24, 40 * 400)), samples, 400
    )
    scores = decode(patterns, "label", over=regions, estimator=TUNED).values[0]
    assert abs(scores.mean() - 0.5) < 3 * scores.std() / np.sqrt(40) < 0.06


def test_selection_finds_a_few_informative_features_among_many():
    patterns = planted(design(4, "ab", 6), 4000, effect=0)
    patterns.values[::2, :5] += 2
    assert (
        decode(patterns, "label").values < 0.85 < decode(patterns, "label", estimator=TUNED).values
    )


def test_a_search_holds_out_whole_training_runs():
    samples, seen = design(4, "ab", 3), []

    def spy(model, data, labels):
        seen.append(set(data[:, 0]))
        return 0.0

    patterns = Patterns(np.c_[samples["run"], np.arange(24)], samples).take(
        np.random.default_rng(0).permutation(24)
    )
    search = make_pipeline(GridSearchCV(SVC(), {"C": [1]}, scoring=spy))
    decode(patterns, "label", estimator=search, center=False)
    assert [len(runs) for runs in seen] == [1] * 12
    with pytest.raises(InputError, match="three runs or more"):
        decode(patterns.select(run=[0, 1]), "label", estimator=search)


@pytest.mark.parametrize(
    "estimator",
    ["svm", "lda", Estimator("logistic", penalty=1000), Estimator(n_components=2, n_selected=2)],
)
def test_a_voxel_that_only_cancels_noise_has_a_weight_but_no_pattern(estimator):
    samples, rng = design(4, "ab", 100), np.random.default_rng(0)
    shared = 3 * rng.standard_normal(400).repeat(2)  # The same in both classes.
    signal = np.where(samples["label"] == "b", 1, -1)
    values = np.c_[signal + shared, shared] + rng.normal(0, 0.3, (len(samples), 2))
    maps = weight_maps(Patterns(values, samples), "label", estimator=estimator)
    (weight, pattern), names = maps.values, maps.samples[["statistic", "contrast"]]
    assert names.to_numpy().tolist() == [["weight", "b > a"], ["pattern", "b > a"]]
    assert weight[0] > 0 and weight[1] < -0.8 * weight[0]
    assert abs(pattern[1]) < 0.1 * pattern[0]


def test_weights_equal_scikit_learns():
    patterns = planted(design(3, "abc", 2), 50)
    ours = weight_maps(patterns, "label", center=False).select(statistic="weight").values
    expected = -tight_svc().fit(patterns.values, patterns.samples["label"]).coef_
    np.testing.assert_allclose(ours, expected, atol=1e-5)
    through = weight_maps(patterns, "label", center=False, estimator=tight_svc()).values[:3]
    np.testing.assert_allclose(through, expected, atol=1e-5)
    numbers = numeric()
    ridge = weight_maps(numbers, "value", center=False, estimator=Estimator("ridge", penalty=3))
    np.testing.assert_allclose(
        ridge.values[0], Ridge(3).fit(numbers.values, numbers.samples["value"]).coef_, atol=1e-9
    )
    with pytest.raises(InputError, match="not linear"):
        weight_maps(patterns, "label", estimator="rbf")


def test_scales_add_up_and_hold_the_code_planted_in_them():
    samples = design(6, "ab", 4)
    patterns = noise_volume(samples, (20, 20, 20))
    coarse = gaussian_filter(np.random.default_rng(1).standard_normal((20, 20, 20)), 5).ravel()
    fine = (np.indices((20, 20, 20)).sum(axis=0) % 2 - 0.5).ravel()
    found = {}
    for name, code in {"fine": fine, "coarse": coarse / coarse.std() / 2, "none": 0}.items():
        own = Patterns(
            patterns.values + 0.4 * np.outer(samples["label"] == "a", code), samples, patterns.space
        )
        bands = split_scales(own, 3)
        np.testing.assert_allclose(
            bands.values.reshape(3, 48, -1).sum(axis=0), own.values, atol=1e-9
        )
        found[name] = decode(bands, "label", splits=LeaveOut(by="scale")).values[:, 0]
    assert found["fine"][0] > 0.9 > 0.75 > found["fine"][1:].max()
    assert found["coarse"][2] > 0.9 > 0.75 > found["coarse"][:2].max()
    assert found["none"].max() < 0.75


def test_lda_after_selection_refuses_a_covariance_that_would_not_fit():
    patterns = planted(design(3, "ab"), 6000)
    assert decode(patterns, "label", estimator=Estimator("lda", penalty=[0.1, 0.5])).values == 1
    with pytest.raises(InputError, match="Select fewer"):
        decode(patterns, "label", estimator=Estimator("lda", n_selected=5500))


def unequal(classes, n_features, n_trials=9):
    """Single trials with a weak effect, of which the first class has fewer."""
    patterns = planted(design(4, classes, n_trials), n_features, effect=0.25)
    return patterns.take((patterns.samples["label"] != "a") | (patterns.samples["repeat"] < 3))


COMPILED = [name for name, recipe in RECIPES.items() if recipe.fitter]


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(("classes", "n_trials"), [("ab", 5), ("abc", 5), ("abc", 20)])
@pytest.mark.parametrize("penalty", [(), 0.05])
def test_each_twin_is_the_model_of_its_fitter(name, center, classes, n_trials, penalty):
    patterns, target = unequal(classes, 25, n_trials), "label"
    if RECIPES[name].predicts_numbers:
        patterns, target = numeric(n_features=25), "value"
    compiled, twin = (
        decision_values(patterns, target, center=center, estimator=estimator).values
        for estimator in (
            Estimator(name, penalty=penalty),
            Estimator(name, penalty=penalty, n_selected=25),
        )
    )
    np.testing.assert_allclose(compiled, twin, atol=1e-4)


@pytest.mark.parametrize(("name", "kernel"), [("svm", "linear"), ("rbf", "rbf")])
@pytest.mark.parametrize("c", [0.3, 5])
def test_any_c_kernel_and_class_weights_give_libsvms_decisions(name, kernel, c):
    patterns, estimator = unequal("ab", 25), Estimator(name, penalty=c)
    plain = SVC(kernel=kernel, C=c, tol=1e-6)
    ours = by_sample(decision_values(patterns, "label", estimator=estimator, center=False))
    np.testing.assert_allclose(
        ours[:, 0], held_out(plain, patterns, "decision_function"), atol=1e-3
    )
    estimator = Estimator(name, penalty=c + 1)
    weighted = SVC(kernel=kernel, C=c + 1, tol=1e-6, class_weight="balanced")
    ours, theirs = (decision_values(patterns, "label", estimator=e) for e in (estimator, weighted))
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-3)


@pytest.mark.parametrize("name", ["svm", "lda", "logistic", "ridge"])
def test_compiled_tuning_chooses_what_a_grid_search_chooses(name):
    patterns, target = unequal("abc", 25), "label"
    if name == "ridge":
        patterns, target = numeric(n_features=25), "value"
    penalties = [1.0, 300.0] if name == "ridge" else [0.003, 0.9]
    compiled, searched, first, second = (
        decision_values(patterns, target, estimator=Estimator(name, **options)).values
        for options in (
            {"penalty": penalties},
            {"penalty": penalties, "n_selected": 25},
            {"penalty": penalties[0]},
            {"penalty": penalties[1]},
        )
    )
    np.testing.assert_allclose(compiled, searched, atol=1e-4)
    assert (np.isclose(compiled, first, atol=1e-4) | np.isclose(compiled, second, atol=1e-4)).all()


@pytest.mark.parametrize("estimator", [None, "lda", SVC()])
def test_neither_accuracy_nor_auc_of_noise_depends_on_the_trial_counts(estimator):
    samples, count = design(6, "abc"), 150 if isinstance(estimator, SVC) else 3000
    noise = np.random.default_rng(0).standard_normal((18, count * 100))
    patterns, regions = many_regions(noise / np.sqrt(np.tile([5, 5, 20], 6))[:, None], samples, 100)
    result = decode(
        patterns, "label", over=regions, estimator=estimator, measures=["accuracy", "auc"]
    )
    errors = result.values.std(axis=1) / np.sqrt(count)
    assert (np.abs(result.values.mean(axis=1) - [1 / 3, 0.5]) < 3 * errors).all()


def test_a_rare_class_is_found_as_well_as_lda_finds_it():
    labels = np.tile(np.arange(30) < 6, 5)
    samples = pd.DataFrame({"run": np.repeat(range(5), 30), "label": labels})
    rng = np.random.default_rng(0)
    values = rng.standard_normal((150, 700)) + np.outer(labels, 0.45 * rng.standard_normal(700))
    patterns, regions = many_regions(values, samples, 7)
    svm, lda = (decode(patterns, "label", over=regions, estimator=name) for name in ("svm", "lda"))
    assert svm.values.mean() > lda.values.mean() - 0.02 > 0.6


def test_a_one_against_one_svc_in_a_pipeline_gives_its_true_auc():
    patterns = planted(design(4, "abc", 3), 30, effect=2)
    for shape in ("ovo", "ovr"):
        model = make_pipeline(StandardScaler(), SVC(kernel="linear", decision_function_shape=shape))
        assert decode(patterns, "label", estimator=model, measures=["auc"]).values == 1


def test_labels_that_look_like_numbers_suit_the_forest():
    assert (
        decode(planted(design(3, "12", 4), 10, effect=3), "label", estimator="forest").values == 1
    )
