import numpy as np
import pandas as pd
import pytest
from helpers import design, many_regions, tight_svc
from scipy import stats
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score

from nipype_decoding import (
    LeaveOut,
    Patterns,
    compare_classes,
    confusion_matrices,
    conjunction,
    decode,
    group_test,
    summarize_choices,
)


def weak_signal(samples, seed=0):
    rng, codes = np.random.default_rng(seed), samples["label"].factorize()[0]
    return rng.standard_normal((len(samples), 15)) + 0.4 * rng.standard_normal((9, 15))[codes]


def test_confusions_and_their_likeness_to_behavior_equal_scikit_learn_and_scipy():
    samples = design(5, "abc", 4)
    values, labels = weak_signal(samples), samples["label"].to_numpy()
    guesses = cross_val_predict(
        tight_svc(), values, labels, groups=samples["run"], cv=LeaveOneGroupOut()
    )
    expected = confusion_matrix(labels, guesses, normalize="true")
    events = samples.assign(choice=np.random.default_rng(0).choice(list("abc"), len(samples)))
    behavior = confusion_matrices(events, "label", "choice")
    options = {"center": False, "measures": ["confusion", "similarity"], "behavior": behavior[::-1]}
    result = decode(Patterns(values, samples), "label", **options)
    np.testing.assert_allclose(result.select(statistic="confusion").values.reshape(3, 3), expected)
    own = confusion_matrix(labels, events["choice"], normalize="true")
    r = stats.pearsonr(expected.ravel(), own.ravel()).statistic
    assert result.select(statistic="similarity").values[0, 0] == pytest.approx(np.arctanh(r))


def test_likeness_to_behavior_is_zero_on_noise():
    samples = design(6, "abc")
    patterns, regions = many_regions(
        np.random.default_rng(0).standard_normal((18, 20 * 4000)), samples, 20
    )
    behavior = confusion_matrices(
        samples.assign(choice=list("aab" * 2 + "abc" * 4)), "label", "choice"
    )
    result = decode(patterns, "label", over=regions, measures=["similarity"], behavior=behavior)
    assert abs(result.values.mean()) < 3 * stats.sem(result.values[0])


@pytest.mark.parametrize("estimator", [None, tight_svc()])
def test_auc_equals_scikit_learns(estimator):
    samples = design(4, "ab", 9).sample(frac=0.8, random_state=0)
    values, folds = weak_signal(samples), {"groups": samples["run"], "cv": LeaveOneGroupOut()}
    expected = cross_val_score(tight_svc(), values, samples["label"], scoring="roc_auc", **folds)
    result = decode(
        Patterns(values, samples), "label", center=False, measures=["auc"], estimator=estimator
    )
    assert result.values[0, 0] == pytest.approx(expected.mean())


def test_pairwise_decoding_equals_decoding_each_pair():
    patterns = Patterns(weak_signal(samples := design(6, "abc", 2)), samples)
    result = decode(patterns, "label", splits=LeaveOut(pairwise=True))
    assert list(result.samples["pair"]) == ["a vs b", "a vs c", "b vs c"]
    assert result.values[1, 0] == decode(patterns.select(label=["a", "c"]), "label").values[0, 0]


def test_a_shared_code_cross_classifies_and_unrelated_codes_do_not():
    samples, results = design(6, "ab", task=["free", "guess"]), []
    codes = samples["label"].factorize()[0], (samples["label"] + samples["task"]).factorize()[0]
    for seed in range(14):
        rng = np.random.default_rng(seed)
        values = np.hstack([rng.standard_normal((4, 80))[each] for each in codes]) + rng.normal(
            0, 1.5, (24, 160)
        )
        patterns, regions = many_regions(values, samples, 80)
        assert (
            decode(patterns, "label", over=regions, splits=LeaveOut(by="task")).values.min() > 0.8
        )
        results.append(decode(patterns, "label", over=regions, splits=LeaveOut(cross="task")))
    assert results[0].samples[["train_task", "test_task"]].to_numpy().tolist() == [
        ["free", "guess"],
        ["guess", "free"],
    ]
    test = group_test(results)
    p = conjunction(test, ["train_task", "test_task"]).select(statistic="p").values
    np.testing.assert_array_equal(p[0], test.select(statistic="p").values.max(axis=0))
    assert p[0, 0] < 0.001 and p[0, 1] > 0.05


def test_d_prime_and_rates_from_known_counts():
    shown = ["a"] * 10 + ["b"] * 11
    events = pd.DataFrame({"shown": shown, "chosen": ["a"] * 10 + ["a"] * 2 + ["b"] * 8 + [None]})
    row = summarize_choices(events, "shown", "chosen").iloc[0]
    assert (row["hit_rate"], row["false_alarm_rate"], row["choice_share"]) == (1, 0.2, 0.6)
    assert row["d_prime"] == pytest.approx(stats.norm.ppf(0.95) - stats.norm.ppf(0.2))
    assert row["missed_share"] == pytest.approx(1 / 21)


def test_rt_and_error_tests_equal_scipys():
    rng = np.random.default_rng(0)
    trials = design(1, "abc", 30).assign(
        response_time=rng.lognormal(size=90), error=rng.random(90) < 0.3
    )
    p = compare_classes(trials, "label").groupby("measure")["p"].first()
    times = [own for _, own in trials.groupby("label")["response_time"]]
    assert p["response_time"] == pytest.approx(stats.f_oneway(*times).pvalue)
    assert p["error"] == pytest.approx(
        stats.chi2_contingency(pd.crosstab(trials["label"], trials["error"])).pvalue
    )
