"""The compiled SVM is the SVM: it agrees with libsvm on easy and on awkward data."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import by_sample, design, libsvm_decisions, many_regions, tight_svc

from nipype_decoding import Estimator, LeaveOut, Patterns, Regions, decision_values, decode
from nipype_decoding.core.analyses.fitting import cross_validate
from nipype_decoding.core.analyses.measures import decision
from nipype_decoding.core.kernels.active_set import solve_one


def separable(rng, n):
    return rng.standard_normal((n, 120))


def non_separable(rng, n):
    return rng.standard_normal((n, 3))


def rank_deficient(rng, n):
    return rng.standard_normal((n, 4)) @ rng.standard_normal((4, 30)) / 4


def duplicated(rng, n):
    """Copies fall in the same class and in different ones."""
    return rng.standard_normal((max(3, n // 3), 20))[rng.integers(max(3, n // 3), size=n)] / 3


def badly_scaled(rng, n):
    return rng.standard_normal((n, 25)) * np.logspace(-4, 1, 25)


def tiny(rng, n):
    return rng.standard_normal((n, 40)) * 1e-3


def huge(rng, n):
    return rng.standard_normal((n, 150)) * 1e4


def integers(rng, n):
    return rng.integers(-1, 2, (n, 4)).astype(float)


KINDS = [separable, non_separable, rank_deficient, duplicated, badly_scaled, tiny, huge, integers]


def random_study(kind, seed):
    rng = np.random.default_rng(seed)
    samples = design(rng.integers(3, 7), "abcd"[: rng.integers(2, 5)], rng.integers(1, 5))
    if seed % 2:  # Unequal classes.
        samples = samples[(samples["repeat"] == 0) | (rng.random(len(samples)) < 0.6)]
    return kind(rng, len(samples)), samples


@pytest.mark.parametrize("kind", KINDS)
def test_decision_values_equal_libsvm(kind):
    for seed in range(25):
        values, samples = random_study(kind, seed)
        ours = by_sample(decision_values(Patterns(values, samples), "label", center=False))
        # libsvm keeps its kernel in single precision, which bounds the agreement.
        np.testing.assert_allclose(ours, libsvm_decisions(values, samples), atol=1e-3, err_msg=seed)


@pytest.mark.parametrize("kind", [separable, non_separable, rank_deficient])
def test_an_offset_changes_nothing(kind):
    for seed in range(8):
        values, samples = random_study(kind, seed)
        ours = by_sample(decision_values(Patterns(values + 1e6, samples), "label", center=False))
        np.testing.assert_allclose(ours, libsvm_decisions(values, samples), atol=1e-3)


@pytest.mark.parametrize("n_features", [5, 150, 400])
def test_many_samples_equal_libsvm(n_features):
    samples = design(4, "ab", 30)
    values = np.random.default_rng(n_features).standard_normal((len(samples), n_features))
    ours = by_sample(decision_values(Patterns(values, samples), "label", center=False))
    np.testing.assert_allclose(ours, libsvm_decisions(values, samples), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("c", [1, 0.01])
def test_dozens_of_samples_in_more_features_equal_libsvm(kind, c):
    """Two overlapping regions, so that the second starts from the solution of the first."""
    rng = np.random.default_rng(0)
    samples = design(4, "ab", 8).iloc[3:]
    values = np.tile(kind(rng, len(samples)), 30)[:, :100] / 3
    both = Patterns(np.hstack([values[:, :80], values[:, 10:90]]), samples)
    options = {"over": Regions(np.repeat([1, 2], 80)), "center": False}
    ours = decision_values(both, "label", estimator=Estimator(penalty=c), **options)
    theirs = decision_values(both, "label", estimator=tight_svc().set_params(C=c), **options)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-3)


@pytest.mark.parametrize("scales", [(-6, 3), (2, 3), (-8, -6), (0, 0)])
def test_no_duality_gap_where_libsvm_would_not_converge(scales):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n, n_features = rng.integers(6, 60), rng.integers(1, 30)
        points = rng.standard_normal((n, n_features)) * np.logspace(*scales, n_features)
        signs, alpha = np.where(np.arange(n) % 3, 1.0, -1.0), np.zeros(n)
        signed = points * signs[:, None]
        bias = solve_one(signed @ signed.T, signs, np.ones(n), np.ones(n), True, alpha, np.empty(n))
        weights = alpha @ signed
        primal = weights @ weights / 2 + np.maximum(0, 1 - signs * (points @ weights + bias)).sum()
        assert alpha.min() >= 0 and alpha.max() <= 1 and abs(alpha @ signs) < 1e-9
        assert primal == pytest.approx(alpha.sum() - weights @ weights / 2, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_neighborhood_does_not_depend_on_those_solved_beside_it(kind):
    samples, rng = design(4, "abc", 2), np.random.default_rng(0)
    parts = [each(rng, len(samples)) for each in [*KINDS, kind]]
    atlas = np.repeat(np.arange(len(parts)) + 1, [part.shape[1] for part in parts])
    together = decision_values(
        Patterns(np.hstack(parts), samples), "label", over=Regions(atlas), whiten=False
    )
    for i, part in enumerate(parts):
        alone = decision_values(Patterns(part, samples), "label", whiten=False)
        np.testing.assert_allclose(together.values[:, i], alone.values[:, 0], atol=1e-7)


def center_runs(values, n_runs):
    runs = values.reshape(n_runs, -1, values.shape[1])
    return runs - runs.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("kind", KINDS)
def test_run_wise_two_class_decoding_is_libsvm_on_centered_runs(kind):
    for seed in range(8):
        samples = design(5, "ab")
        values = kind(np.random.default_rng(seed), len(samples))
        centered = center_runs(values, 5).reshape(values.shape)
        ours = by_sample(decision_values(Patterns(values, samples), "label", whiten=False))
        np.testing.assert_allclose(ours, libsvm_decisions(centered, samples), atol=1e-3)


@pytest.mark.parametrize(("classes", "repeats"), [("abc", 1), ("ab", 3)])
def test_centered_decoding_is_libsvm_on_test_patterns_of_typical_length(classes, repeats):
    samples = design(5, classes, repeats)
    values = np.random.default_rng(0).standard_normal((len(samples), 12))
    ours = by_sample(decision_values(Patterns(values, samples), "label"))
    test, *others = center_runs(values, 5)
    labels = samples["label"].to_numpy()[len(test) :]
    train = np.vstack(others)
    model = tight_svc().fit(train[labels != "c"], labels[labels != "c"])
    lengths = np.linalg.norm(test, axis=1) / np.sqrt((train**2).sum(axis=1).mean())
    expected = model.decision_function(test / lengths[:, None])
    np.testing.assert_allclose(ours[: len(test), 0], expected, atol=1e-4)


def test_uncentered_accuracy_is_that_of_svc_tied_votes_included():
    samples = design(6, "abcde")
    values = np.random.default_rng(0).standard_normal((len(samples), 20 * 8))
    patterns, regions = Patterns(values, samples), Regions(np.repeat(np.arange(20) + 1, 8))
    ours = decode(patterns, "label", over=regions, center=False)
    theirs = decode(patterns, "label", over=regions, center=False, estimator=tight_svc())
    np.testing.assert_array_equal(ours.values, theirs.values)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    ("n_runs", "size", "scale"), [(4, 40, 1), (4, 12, 1), (4, 4, 1), (4, 40, 0.1), (6, 14, 10)]
)
def test_permutations_that_share_an_inverse_equal_fits_of_their_own(n_runs, size, scale, center):
    samples, rng = design(n_runs, "abc"), np.random.default_rng(0)
    values = scale * rng.standard_normal((3 * n_runs, 19 * size)) * rng.lognormal(0, 1, 19 * size)
    patterns, regions = many_regions(values, samples, size)
    (partition,) = LeaveOut().partitions(samples, "label", center)
    labelings = [rng.permuted(np.tile([0, 1, 2], (n_runs, 1)), axis=1).ravel() for _ in range(60)]
    folds = [[fold._replace(labels=each) for fold in partition.folds] for each in labelings]

    def decisions(folds):
        return (
            cross_validate(patterns, [replace(partition, folds=folds)], [decision], regions)
            .run()
            .values
        )

    together = decisions([fold for own in folds for fold in own])
    np.testing.assert_allclose(together, np.vstack([decisions(own) for own in folds]), atol=1e-6)
