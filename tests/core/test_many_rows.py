"""With many more trials than features, LDA and ridge are solved over the features."""

import numpy as np
import pytest
from helpers import by_sample, design
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from nipype_decoding import Estimator, Patterns, Spheres, decision_values, decode, permutation_test
from nipype_decoding.core.estimators import linear, relabeled_lda
from nipype_decoding.core.spaces import Volume


@pytest.fixture
def trials():
    rng = np.random.default_rng(0)
    table = design(4, "abc", repeats=30).sample(frac=0.9, random_state=0).sort_index()
    values = rng.standard_normal((len(table), 6)) @ rng.standard_normal((6, 6))
    return Patterns(values, table.assign(number=values[:, 0] + rng.standard_normal(len(table))))


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(("name", "target"), [("lda", "label"), ("ridge", "number")])
def test_both_ways_give_the_same_values(trials, name, target, center, monkeypatch):
    measures = ["prediction"] if name == "ridge" else ["accuracy", "auc", "confusion"]
    options = {"estimator": name, "center": center, "measures": measures}
    over_features = decode(trials, target, **options)
    monkeypatch.setattr(linear, "_MANY_ROWS", np.inf)
    over_rows = decode(trials, target, **options)
    np.testing.assert_allclose(over_features.values, over_rows.values, atol=1e-7)


def test_they_equal_scikit_learns(trials):
    pair = trials.select(label=["a", "b"])
    pair = Patterns.stack([pair, pair.assign(run=pair.samples["run"] + 4)])
    pair = pair.replace(values=pair.values + np.random.default_rng(1).random(pair.values.shape))
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage=0.3, priors=[0.5, 0.5])
    ours, theirs = (
        by_sample(decision_values(pair, "label", estimator=model, center=False))
        for model in (Estimator("lda", penalty=0.3), peer)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-7)
    ours, theirs = (
        decode(trials, "number", estimator=model, center=False).values
        for model in (Estimator("ridge", penalty=5), Ridge(5))
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize(("name", "target"), [("lda", "label"), ("ridge", "number")])
def test_overlapping_spheres_give_what_each_gives_alone(trials, name, target, monkeypatch):
    rng = np.random.default_rng(1)
    space = Volume(rng.random((6, 5, 5)) < 0.9, np.eye(4))
    values = trials.values @ rng.standard_normal((6, len(space)))
    patterns = Patterns(values + rng.standard_normal(values.shape), trials.samples, space)
    options = {"over": Spheres(radius_voxels=3), "estimator": name, "whiten": False}
    shared = decision_values(patterns, target, **options)
    monkeypatch.setattr(linear, "_MANY_ROWS", np.inf)
    alone = decision_values(patterns, target, **options)
    np.testing.assert_allclose(shared.values, alone.values, atol=1e-7)


@pytest.mark.parametrize("classes", ["ab", "abcd"])
@pytest.mark.parametrize("n_features", [1, 7, 90])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("penalty", [(), 0.3, 1])
def test_permutations_of_lda_equal_one_fit_after_another(
    classes, n_features, center, penalty, monkeypatch
):
    rng = np.random.default_rng(0)
    table = design(4, classes, repeats=5)
    table["label"] = table.groupby("run")["label"].transform(rng.permutation)
    values = rng.standard_normal((len(table), n_features)).cumsum(axis=1)
    patterns = Patterns(values + (table[["label"]] == "a").to_numpy(), table)
    options = {"estimator": Estimator("lda", penalty=penalty), "center": center}
    options |= {"n_permutations": 20, "n_null_maps": 20}
    for measure in ("auc", "accuracy"):
        monkeypatch.setattr(relabeled_lda, "_FEWEST_LABELINGS", 2)
        shared = permutation_test(patterns, "label", measure=measure, **options)
        monkeypatch.setattr(relabeled_lda, "_FEWEST_LABELINGS", np.inf)
        apart = permutation_test(patterns, "label", measure=measure, **options)
        np.testing.assert_allclose(shared.values, apart.values, atol=1e-6)


@pytest.mark.parametrize("repeats", [3, 80])
def test_permutations_of_ridge_equal_scikit_learns(repeats):
    rng = np.random.default_rng(0)
    table = design(4, "a", repeats).assign(number=rng.standard_normal(4 * repeats))
    patterns = Patterns(rng.standard_normal((len(table), 9)), table)
    options = {"n_permutations": 12, "n_null_maps": 12, "center": False}
    ours, theirs = (
        permutation_test(patterns, "number", estimator=model, **options).values
        for model in (Estimator("ridge", penalty=5), Ridge(5))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_lda_takes_folds_of_unequal_size_that_each_rescale_the_features():
    rng = np.random.default_rng(0)
    table = design(4, "ab", repeats=10).iloc[3:]
    values = rng.standard_normal((len(table), 40)) + (table[["label"]] == "a").to_numpy()
    patterns = Patterns(values * rng.lognormal(0, 1, 40), table)
    assert decode(patterns, "label", estimator="lda").values.item() > 0.95
