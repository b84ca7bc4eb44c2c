"""EEG discriminants, their relation to behavior, and fMRI regressors from them."""

import sys

import mne
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nipype_decoding import InputError
from nipype_decoding.core.analyses.eeg.behavior import weibull
from nipype_decoding.eeg import (
    Run,
    choice_probabilities,
    component_designs,
    discriminate,
    drift_rates,
    psychometrics,
)
from nipype_decoding.simulate import EEG_INFORMED
from nipype_decoding.simulate.eeg import BOUNDARY, COMPONENTS, NONDECISION_S, diffuse, scalp_pattern

RANGES = {"early": (0.1, 0.25), "late": (0.3, 0.6)}


def events(n_runs=3, seed=0):
    rng = np.random.default_rng(seed)
    return [EEG_INFORMED.make_events(rng, 0, run).assign(run=run + 1) for run in range(n_runs)]


@pytest.fixture(scope="module")
def epochs():
    return EEG_INFORMED.make_epochs(
        pd.concat(events(), ignore_index=True), np.random.default_rng(0)
    )


def from_array(data, labels, tmin=0.0, **columns):
    info, metadata = (
        mne.create_info(data.shape[1], 100, "eeg"),
        pd.DataFrame({"label": labels, **columns}),
    )
    return mne.EpochsArray(data, info, tmin=tmin, metadata=metadata, verbose="error")


def best(result):
    return result.scores.loc[result.scores["auc"].idxmax()]


@pytest.fixture(scope="module")
def tutorial(real_data):
    path = real_data / "eeglab_tutorial_eeg" / "eeglab_data.set"
    raw = mne.io.read_raw_eeglab(path, eog=["EOG1", "EOG2"], preload=True, verbose="error")
    content = loadmat(path, simplify_cells=True)
    squares = pd.DataFrame(content.get("EEG", content)["event"]).query("type == 'square'")
    return (
        raw,
        squares["latency"].round().astype(int).to_numpy() - 1,
        squares["position"].astype(int).to_numpy(),
    )


def cut(raw, onsets, labels, **options):
    marks = np.c_[onsets, 0 * onsets, 0 * onsets + 1]
    return mne.Epochs(
        raw, marks, metadata=pd.DataFrame({"label": labels}), verbose="error", **options
    )


@pytest.mark.slow
def test_auc_on_a_real_recording_equals_a_scikit_learn_loop(tutorial):
    real = cut(*tutorial, tmin=-0.2, tmax=0.7)
    result = discriminate(real, "label", n_permutations=0)
    data, labels, folds = (
        real.get_data("eeg", verbose="error"),
        result.trials["label"],
        result.trials["fold"],
    )
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9, max_iter=5000))
    for time, ours in result.scores.to_numpy():
        means = data[:, :, np.abs(real.times - time) < 0.03].mean(axis=2)
        scores = [
            roc_auc_score(
                labels[folds == k],
                model.fit(means[folds != k], labels[folds != k]).decision_function(
                    means[folds == k]
                ),
            )
            for k in set(folds)
        ]
        assert ours == pytest.approx(np.mean(scores), abs=1e-9)


def test_a_real_response_is_told_from_the_baseline(tutorial):
    raw, onsets, _ = tutorial
    starts = np.c_[onsets[2:] - 77, onsets[2:]].ravel()  # The first two overlap.
    real = cut(raw, starts, ["baseline", "stimulus"] * 78, tmin=-0.1, tmax=0.55, baseline=(None, 0))
    result = discriminate(real, "label")
    assert (
        best(result)["auc"] > 0.85
        and 0.2 < best(result)["time"] < 0.5
        and best(result)["p"] == 1 / 200
    )


def test_planted_components_are_recovered_in_time_on_the_scalp_and_per_trial(epochs):
    result = discriminate(epochs, "category")
    components = result.components()
    assert (
        len(components) == 2
        and components["time"].tolist() == result.components(RANGES)["time"].tolist()
    )
    trials = result.trials_with(result.components(RANGES))
    for time, (name, (peak_s, width_s, center)) in zip(
        components["time"], COMPONENTS.items(), strict=True
    ):
        assert abs(time - peak_s) <= width_s
        assert np.corrcoef(result.forward.loc[time], scalp_pattern(epochs.info, center))[0, 1] > 0.9
        faces = trials.query("category == 'face'")
        assert faces[f"amplitude_{name}"].corr(faces[f"planted_{name}"]) > 0.7
    scores = result.scores
    assert (scores["p"] <= 0.05).equals(scores["auc"] > scores["threshold"] + 1e-6)
    assert (scores.query("time < 0.05")["p"] > 0.05).all()


@pytest.mark.parametrize("estimator", ["l2", LogisticRegression()])
def test_the_unit_does_not_matter(epochs, estimator):
    options = {"estimator": estimator, "step_s": 0.2, "n_permutations": 0}
    volts = discriminate(epochs, "category", **options)
    microvolts = discriminate(
        epochs.copy().apply_function(lambda x: x * 1e6), "category", **options
    )
    for name in ("scores", "amplitudes", "forward"):
        np.testing.assert_allclose(getattr(volts, name), getattr(microvolts, name), atol=1e-5)


@pytest.mark.parametrize("counts", [(40, 40), (15, 85)])
def test_noise_stays_at_chance_and_below_the_threshold(counts):
    rng, areas, alarms = np.random.default_rng(0), [], 0
    for _ in range(30):
        noise = from_array(
            rng.standard_normal((sum(counts), 6, 30)),
            rng.permutation(np.repeat(["a", "b"], counts)),
        )
        scores = discriminate(noise, "label", step_s=0.06, n_permutations=40).scores
        areas.append(scores["auc"].mean())
        alarms += (scores["p"] <= 0.05).any()
    assert abs(np.mean(areas) - 0.5) < 3 * stats.sem(areas) and alarms <= stats.binom.isf(
        0.01, 30, 0.05
    )


@pytest.mark.parametrize("estimator", ["l1", "elastic-net", "bilinear"])
def test_other_penalties_find_the_late_component(epochs, estimator):
    peak = best(discriminate(epochs, "category", estimator=estimator, step_s=0.2))
    assert peak["auc"] > 0.8 and peak["time"] == pytest.approx(0.4, abs=0.01)


def test_only_the_bilinear_form_sees_a_wave_whose_mean_is_zero():
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 60)
    data = rng.standard_normal((120, 8, 21))
    data += 0.4 * np.multiply.outer(
        labels, np.outer(rng.standard_normal(8), np.cos(np.pi * np.arange(21)))
    )
    options = {"window_s": 0.1, "step_s": 0.1, "n_permutations": 0}
    assert best(discriminate(from_array(data, labels), "label", **options))["auc"] < 0.65
    assert (
        best(discriminate(from_array(data, labels), "label", estimator="bilinear", **options))[
            "auc"
        ]
        > 0.9
    )


def test_band_power_and_csp_see_an_oscillation_of_random_phase():
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 50)
    data = rng.standard_normal((100, 6, 100))
    data[:, 0] += (
        1.5 * labels[:, None] * np.sin(2 * np.pi * (np.arange(100) / 10 + rng.random((100, 1))))
    )
    options = {"window_s": 0.3, "step_s": 0.3, "n_permutations": 0}
    csp = make_pipeline(mne.decoding.CSP(2), LogisticRegression())
    for more, low, high in [
        ({}, 0, 0.7),
        ({"band_hz": (8, 12)}, 0.9, 1),
        ({"band_hz": (30, 40)}, 0, 0.7),
        ({"estimator": csp}, 0.9, 1),
    ]:
        assert (
            low
            < best(discriminate(from_array(data, labels), "label", **options, **more))["auc"]
            <= high
        )


def test_locking_to_the_response_finds_what_precedes_it():
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 60)
    data, times = rng.standard_normal((120, 6, 150)), rng.uniform(0.4, 1.1, 120)
    data[:, :3] += (
        2
        * (
            labels[:, None] * np.exp(-(((np.arange(150) / 100 - times[:, None] + 0.1) / 0.03) ** 2))
        )[:, None]
    )
    times[:3] = [np.nan, 0, 9]
    given = from_array(data, labels, response_time=times)
    locked = discriminate(given, "label", lock="response", n_permutations=0)
    assert (
        best(locked)["auc"]
        > 0.95
        > 0.8
        > best(discriminate(given, "label", n_permutations=0))["auc"]
    )
    assert best(locked)["time"] == pytest.approx(-0.1, abs=0.03) and len(locked.trials) == 117
    with pytest.raises(InputError, match="in seconds"):
        discriminate(from_array(data, labels, response_time=times * 1000), "label", lock="response")


def test_without_mne_the_error_says_how_to_get_it(epochs, monkeypatch):
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(InputError, match=r"pip install 'nipype_decoding\[eeg\]'"):
        discriminate(epochs, "category")


def test_planted_thresholds_are_recovered():
    rng, strength = np.random.default_rng(0), np.repeat([0.1, 0.2, 0.3, 0.4, 0.6], 1000)
    is_face = np.arange(5000) % 2
    # Two unit normals d apart have the area ndtr(d / sqrt 2).
    apart = np.sqrt(2) * stats.norm.ppf(weibull(strength, 0.4, 2))
    trials = pd.DataFrame({"category": np.where(is_face, "face", "car"), "coherence": strength})
    trials["amplitude_late"] = is_face * apart + rng.standard_normal(5000)
    trials["correct"] = rng.random(5000) < weibull(strength, 0.25, 3)
    fits = (
        psychometrics(trials, "category", "coherence")
        .groupby("source")[["threshold", "slope"]]
        .first()
    )
    np.testing.assert_allclose(fits["threshold"], [0.25, 0.4], rtol=0.06)
    np.testing.assert_allclose(fits["slope"], [3, 2], rtol=0.2)


def test_two_components_together_tell_the_classes_as_the_closed_form_says():
    rng = np.random.default_rng(0)
    is_face, strength = np.tile([0, 1], 4000), np.repeat([0.5, 1.0], 4000)
    trials = pd.DataFrame({"category": is_face, "coherence": strength, "correct": True})
    for name in ("amplitude_early", "amplitude_late"):
        trials[name] = is_face * strength + rng.standard_normal(8000)
    curve = psychometrics(trials, "category", "coherence").query("source == 'early+late'")
    np.testing.assert_allclose(curve["performance"], stats.norm.cdf([0.5, 1.0]), atol=0.02)


def test_planted_drift_rates_and_choice_signals_are_recovered():
    rng = np.random.default_rng(0)
    sign, drift = np.tile([-1, 1], 2000), np.repeat([0.8, 2.0], 2000)
    upper, times = diffuse(sign * drift, rng)
    trials = pd.DataFrame(
        {"side": sign, "answer": np.where(upper, "1", "-1"), "response_time": times}
    )
    trials = trials.assign(
        amplitude_late=sign * drift + rng.normal(0, 0.1, 4000),
        amplitude_early=sign + rng.standard_normal(4000),
    )
    rates = drift_rates(trials, "side", "answer").set_index(["component", "half"])
    np.testing.assert_allclose(rates.loc["late", "drift"][["low", "high"]], [0.8, 2.0], rtol=0.1)
    np.testing.assert_allclose(
        rates.loc["late", ["boundary", "nondecision_s"]], [[BOUNDARY, NONDECISION_S]] * 2, rtol=0.06
    )
    assert np.ptp(rates.loc["early", "drift"]) < 0.15
    late, early = choice_probabilities(trials, "side", "answer").to_dict("records")
    assert (
        late["p"] < 1e-9
        and early["p"] > 0.05
        and early["choice_probability"] == pytest.approx(0.5, abs=0.03)
    )
    one = trials.query("side == 1")
    expected = roc_auc_score(one["answer"] == "1", one["amplitude_late"])
    assert choice_probabilities(one, "side", "answer")["choice_probability"][0] == pytest.approx(
        expected
    )


@pytest.fixture
def session():
    tables = events(2)
    runs = [
        Run(
            str(i + 1),
            own.astype({"trial": str}),
            pd.DataFrame(index=range(195)),
            2.0,
            response_times=own["response_time"],
        )
        for i, own in enumerate(tables)
    ]
    return pd.concat(tables, ignore_index=True).rename(
        columns={"planted_late": "amplitude_late"}
    ), runs


def test_rejected_and_reordered_epochs_shift_nothing(session):
    trials, runs = session
    trials["amplitude_late"] = 1.0 * ((trials["run"] == 2) & (trials["trial"] == 40)) + (
        trials["trial"] == 1
    )
    kept = trials.drop(index=[3, 85, 86, 100]).sample(frac=1, random_state=0)
    regressor = component_designs(kept, runs, "category").designs[1].matrix["late"][20:]
    assert runs[1].frame_times[regressor.idxmax()] - runs[1].events["onset"][39] == pytest.approx(
        5.3, abs=1.1
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.assign(trial=t["trial"] + 1),
            "'81 of run 1', '81 of run 2' have no fMRI event",
        ),
        (lambda t: t.assign(trial=t["trial"] % 80 + 1), "out of step"),
        (lambda t: t.drop(columns="run"), "missing or repeated"),
    ],
)
def test_a_mismatch_is_an_error(session, change, message):
    with pytest.raises(InputError, match=message):
        component_designs(change(session[0]), session[1], "category")


def test_separate_recordings_give_each_condition_its_mean(session):
    trials, runs = session
    options = {"conditions": ["coherence"], "evidence": True}
    found = component_designs(trials.drop(columns="trial"), runs, "category", **options)
    signs = np.where(trials["category"] == "face", 1, -1)
    means = signs * (signs * trials["amplitude_late"]).groupby(trials["coherence"]).transform(
        "mean"
    )
    same = component_designs(trials.assign(amplitude_late=means), runs, "category", **options)
    np.testing.assert_allclose(found.designs[0].matrix, same.designs[0].matrix, atol=1e-9)
    assert found.collinearity.query("regressor == other")["vif"].between(1, 2).all()
    with pytest.raises(InputError, match=r"condition '0\.45' has no EEG trial"):
        component_designs(trials.query("coherence < 0.4"), runs, "category", **options)
