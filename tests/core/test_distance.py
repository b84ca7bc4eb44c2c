import numpy as np
import pandas as pd
import pytest
from helpers import many_regions, tight_svc
from scipy import stats

from nipype_decoding import InputError, Patterns, distance_to_bound
from nipype_decoding.io.behavior import read_exemplar_times, unmatched


def exemplars(n_features, seed=0):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"label": ["a"] * 27 + ["b"] * 91, "fold": np.arange(118) % 4})
    samples["response_time"] = rng.normal(0.6, 0.1, 118).round(2)  # With ties.
    values = (
        rng.standard_normal((118, n_features)) + 0.3 * (samples["label"] == "b").to_numpy()[:, None]
    )
    values[4], values[34] = values[0], values[30]  # Tied distances, too.
    return values, samples


@pytest.mark.parametrize("n_features", [8, 150])
@pytest.mark.parametrize("in_sample", [False, True])
def test_distances_and_correlations_equal_scikit_learn_and_scipy(n_features, in_sample):
    values, samples = exemplars(n_features)
    samples.loc[[7, 50], "response_time"] = np.nan
    expected, signs = np.empty(118), np.where(samples["label"] == "b", 1, -1)
    for test in [samples["fold"].to_numpy() == fold for fold in range(4)]:
        train = test | ~test if in_sample else ~test
        model = tight_svc(class_weight="balanced").fit(values[train], signs[train])
        margins = (signs * model.decision_function(values))[test]
        margins[np.abs(margins - 1) < 1e-4] = 1
        expected[test] = (margins / np.linalg.norm(model.coef_)).round(9)
    result = distance_to_bound(
        Patterns(values, samples), "label", in_sample=in_sample, with_distances=True
    )
    distances = result.select(statistic="distance")
    np.testing.assert_allclose(
        distances.values[:, 0], expected[distances.samples["sample"].astype(int)], atol=1e-4
    )
    for label in "ab":
        own = samples["label"] == label
        rho = stats.spearmanr(
            expected[own], samples["response_time"][own], nan_policy="omit"
        ).statistic
        assert result.select(statistic="rho", **{"class": label}).values[0, 0] == pytest.approx(
            rho, abs=1e-9
        )
    if not in_sample:
        recalls = pd.Series(expected > 0).groupby([samples["fold"], samples["label"]]).mean()
        assert result.select(statistic="accuracy").values[0, 0] == pytest.approx(recalls.mean())


def test_another_linear_classifier_gives_geometric_distances_too():
    patterns = Patterns(*exemplars(30))
    ours, theirs = (
        distance_to_bound(patterns, "label", with_distances=True, estimator=each)
        for each in (None, tight_svc(class_weight="balanced"))
    )
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-3)


@pytest.mark.slow
def test_noise_is_at_chance_and_permutations_find_only_the_planted_class():
    rng, samples = np.random.default_rng(1), exemplars(1)[1].drop(columns="fold")
    values = rng.standard_normal((118, 40 * 300))
    values[:27, :40] += (1.5 - 5 * (samples["response_time"][:27].to_numpy() - 0.6))[:, None]
    patterns, regions = many_regions(values, samples, 40)
    result = distance_to_bound(patterns, "label", over=regions)
    np.testing.assert_allclose(result.values[:, 1:].mean(axis=1), [0.5, 0, 0], atol=0.025)
    found = []
    for first in range(0, values.shape[1], 120):
        patterns, regions = many_regions(values[:, first : first + 120], samples, 40)
        result = distance_to_bound(patterns, "label", over=regions, n_permutations=20, seed=first)
        found.append([result.select(statistic=name).values <= 0.05 for name in ("p", "pRho")])
    assert [np.argwhere(each).tolist() for each in found[0]] == [[[0, 0]]] * 2
    errors = np.sum([[each.any() for each in null] for null in found[1:]], axis=0)
    assert errors.max() <= stats.binom.isf(0.01, 99, 0.05)


def test_three_classes_and_missing_times_are_refused():
    values, samples = exemplars(5)
    with pytest.raises(InputError, match="two classes"):
        distance_to_bound(Patterns(values, samples.assign(label=[*"abc" * 39, "a"])), "label")
    with pytest.raises(InputError, match="0 different reaction times"):
        distance_to_bound(Patterns(values, samples.assign(response_time=np.nan)), "label")


RESPONSES = pd.DataFrame(
    {
        "subject": ["1"] * 5 + ["2"] * 4,
        "image": ["01", "x", "None", "x", "lost", "01", "x", "None", "x"],
        "response_time": [0.5, 0.6, 0.7, 9.0, None, 1.0, 1.4, 1.2, 0],
        "correct": [1, 1, 1, 0, 0, 1, 1, 1, 1],
    }
)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: RESPONSES.to_csv(path / "b.tsv", sep="\t", index=False, na_rep="n/a"),
        lambda path: RESPONSES.to_csv(
            path / "b.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n"
        ),
        lambda path: RESPONSES.to_csv(path / "b.csv", sep=";", decimal=",", index=False),
        lambda path: RESPONSES.rename(columns=str.title).to_csv(path / "b.csv"),
        lambda path: RESPONSES.to_excel(path / "b.xlsx", index=False),
    ],
)
def test_behavior_is_z_scored_within_people_however_it_was_saved(tmp_path, save):
    save(tmp_path)
    times, notes = read_exemplar_times(next(tmp_path.glob("b.*")), "image", "animacy")
    assert times.to_dict() == pytest.approx({"01": -1, "x": 0.5, "None": 0.5})
    assert "3 errors and misses" in notes[0]
    first, second = unmatched(times, ["1", "x", "None"], "b")
    assert "'1' have no usable" in first and "'01' are in b" in second
