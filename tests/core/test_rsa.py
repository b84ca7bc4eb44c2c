"""RDMs and their comparison, against rsatoolbox."""

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from helpers import design, many_regions, noise_volume
from scipy import stats
from scipy.io import loadmat
from scipy.spatial.distance import pdist, squareform

from nipype_decoding import (
    InputError,
    Patterns,
    Spheres,
    as_rdms,
    compare_models,
    compare_rdms,
    dissimilarities,
    noise_ceiling,
)

THEIRS = {"spearman": "spearman", "pearson": "corr", "cosine": "cosine"}
KINDS = pd.Series(list("xxxyyy"), list("abcdef"))


def their_rdm(values, samples, metric, **options):
    data = rsatoolbox.data.Dataset(
        values, obs_descriptors=samples[["label", "run"]].to_dict("list")
    )
    rdm = rsatoolbox.rdm.calc_rdm(data, metric, "label", cv_descriptor="run", **options)
    rdm.sort_by(label="alpha")
    return rdm.dissimilarities[0]


@pytest.mark.parametrize("metric", ["crossnobis", "euclidean", "correlation"])
@pytest.mark.parametrize(("n_runs", "repeats"), [(2, 1), (5, 2)])
def test_searchlight_rdms_equal_rsatoolboxs(metric, n_runs, repeats):
    samples = design(n_runs, "kbjdiafcheg", repeats).sample(frac=1, random_state=0)
    patterns, over = noise_volume(samples, (4, 4, 12)), Spheres(radius_voxels=2)
    patterns.values += 50
    ours = dissimilarities(patterns, "label", over=over, metric=metric)
    assert ours.samples[["first", "second"]].sum(axis=1).tolist()[:3] == ["ab", "ac", "ad"]
    spheres = over.locate(patterns.space, np.ones(192, bool)).block(slice(None)).lists()
    for i in range(0, 192, 19):
        expected = their_rdm(patterns.values[:, spheres[i]], samples, metric)
        np.testing.assert_allclose(ours.values[:, i], expected, atol=1e-9)


@pytest.mark.parametrize("n_frames", [20, 200])
@pytest.mark.parametrize(
    ("metric", "theirs"), [("crossnobis", "crossnobis"), ("euclidean", "mahalanobis")]
)
def test_whitened_distances_equal_rsatoolboxs(metric, theirs, n_frames):
    rng, samples = np.random.default_rng(0), design(4, "abcd")
    mixing = rng.standard_normal((30, 30)) + 0.5
    values, residuals = (rng.standard_normal((n, 30)) @ mixing for n in (16, n_frames))
    noise = Patterns(residuals, pd.DataFrame(index=range(n_frames)))
    ours = dissimilarities(Patterns(values, samples), "label", metric=metric, residuals=noise)
    precision = rsatoolbox.data.prec_from_residuals(residuals, method="shrinkage_diag")
    np.testing.assert_allclose(
        ours.values[:, 0], their_rdm(values, samples, theirs, noise=precision), atol=1e-9
    )


@pytest.mark.parametrize("complete", [True, False])
def test_crossnobis_is_the_true_distance_on_average_also_where_runs_lack_conditions(complete):
    rng, samples = np.random.default_rng(0), design(4, "abc")
    values = rng.standard_normal((12, 60_000)) * np.tile([1, 3, 1], 4)[:, None] + 5
    values[2::3] += 0.5
    patterns, regions = many_regions(values, samples, 30)
    patterns = patterns if complete else patterns.take(~np.isin(range(12), [0, 4, 5]))
    found = dissimilarities(patterns, "label", over=regions).values
    assert (np.abs(found.mean(axis=1) - [0, 0.25, 0.25]) < 3.5 * stats.sem(found, axis=1)).all()


@pytest.mark.parametrize("method", THEIRS)
def test_fits_and_noise_ceilings_equal_rsatoolboxs(method):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((9, 5))
    people = np.array([pdist(truth + rng.standard_normal((9, 5))) for _ in range(6)])
    models = {"true": squareform(pdist(truth)), "tied": pdist(truth[:, :1] > 0)}
    rdms = [as_rdms({"region": each}) for each in people]
    ours = np.hstack([compare_rdms(each, models, method=method).values for each in rdms])
    theirs = rsatoolbox.rdm.RDMs(people)
    wanted = rsatoolbox.rdm.RDMs(np.array([pdist(truth), models["tied"]]))
    np.testing.assert_allclose(ours, rsatoolbox.rdm.compare(wanted, theirs, THEIRS[method]))
    ceiling = rsatoolbox.inference.boot_noise_ceiling(theirs, THEIRS[method])
    np.testing.assert_allclose(noise_ceiling(rdms, method=method).values[:, 0], ceiling)


def test_partial_fits_follow_the_formula():
    rng = np.random.default_rng(0)
    nuisance = rng.random(45)
    data, model = nuisance + rng.random((2, 45))
    r = stats.spearmanr([data, model, nuisance], axis=1).statistic
    expected = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    ours = compare_rdms(as_rdms({"x": data}), {"m": model}, nuisance={"n": nuisance})
    assert ours.values[0, 0] == pytest.approx(expected)


def test_a_searchlight_finds_the_planted_geometry_and_nothing_elsewhere():
    samples = design(6, "abcdef")
    patterns = noise_volume(samples, (20, 12, 12))
    corner = patterns.space.voxels[:, 0] < 4
    code = np.random.default_rng(1).standard_normal(corner.sum())
    patterns.values[:, corner] += np.outer(samples["label"].map(KINDS) == "x", code)
    over = Spheres(radius_voxels=2)
    fit = compare_models(patterns, "label", {"kind": KINDS}, over=over)
    assert fit.values[0, patterns.space.voxels[:, 0] < 2].mean() > 0.8
    assert abs(fit.values[0, patterns.space.voxels[:, 0] > 6].mean()) < 0.08
    in_two_steps = compare_rdms(dissimilarities(patterns, "label", over=over), {"kind": KINDS})
    np.testing.assert_allclose(fit.values, in_two_steps.values, atol=1e-12)


def test_a_labeled_model_may_be_in_any_order_or_one_triangle():
    patterns = noise_volume(design(3, "abcdef"), (3, 3, 3))
    square = pd.DataFrame(squareform(np.arange(15.0)), KINDS.index, KINDS.index)
    models = {
        "array": square.to_numpy(),
        "shuffled": square.loc[list("fbdace"), list("cafebd")],
        "triangle": square.where(np.tri(6, dtype=bool)),
    }
    # One call each, since BLAS may round equal rows of one product differently.
    fits = [compare_models(patterns, "label", {name: models[name]}).values for name in models]
    assert np.ptp(fits) == 0
    for model, message in [
        (square.drop(index="c"), "'c' is missing"),
        (square + np.tri(6), "not symmetric"),
        (20 - square, "similarities"),
        (np.ones(15), "constant"),
        (np.ones(14), "6 conditions"),
    ]:
        with pytest.raises(InputError, match=message):
            compare_models(patterns, "label", {"bad": model})


def test_a_condition_in_one_run_has_no_crossnobis():
    patterns = noise_volume(design(2, "abc"), (3, 3, 3)).take(range(5))
    with pytest.raises(InputError, match="'c' of 'label' occur in one run only"):
        dissimilarities(patterns, "label")


def test_human_it_correlates_with_animacy(real_data):
    folder = real_data / "kriegeskorte92_rdms"
    sessions = np.array(
        [each["RDM"] for each in loadmat(folder / "92_brainRDMs.mat")["RDMs"].ravel()]
    )
    animate = pd.read_table(folder / "categories.tsv")["animate"]
    fit = compare_rdms(as_rdms({"IT": sessions.mean(axis=0)}), {"animacy": animate})
    assert fit.values[0, 0] == pytest.approx(0.588, abs=5e-4)
