import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel, compute_regressor, run_glm
from scipy.signal import lfilter

from nipype_decoding import InputError
from nipype_decoding.core.glm import regressors
from nipype_decoding.core.glm.betas import estimate_betas
from nipype_decoding.core.glm.design import N_TRIALS, make_design
from nipype_decoding.core.glm.fit import fit_run
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.plan import plan_model
from nipype_decoding.core.spaces import Volume


def make_run(name="1", n_frames=200, seed=0, **columns):
    rng = np.random.default_rng(seed)
    events = {"onset": np.arange(24) * 15 + rng.uniform(0, 6, 24), "duration": 2.0}
    events |= {"kind": rng.permutation(list("abc") * 8), **columns}
    return Run(
        name, pd.DataFrame(events), pd.DataFrame(rng.standard_normal((n_frames, 3))), 2.0, 1.0
    )


def series_for(design, n_voxels=60, seed=0):
    rng = np.random.default_rng(seed)
    noise = lfilter([1], [1, -0.4], rng.standard_normal((len(design.matrix), n_voxels)), axis=0)
    return (
        500
        + noise
        + design.matrix.to_numpy() @ rng.standard_normal((design.matrix.shape[1], n_voxels))
    )


@pytest.mark.parametrize("duration", [0.5, 3.0, 22.5])
def test_the_canonical_response_is_nilearns(duration):
    onsets, times = np.array([3.3, 50, 97.1]), np.arange(100) * 1.5
    theirs = compute_regressor([onsets, [duration] * 3, [1] * 3], "spm", times, oversampling=500)[0]
    ours = regressors.canonical(onsets, np.full(3, duration), times).sum(axis=1)
    np.testing.assert_allclose(ours, theirs[:, 0], atol=0.01 * ours.max())


def test_an_event_without_duration_weighs_as_one_second():
    impulse, second = regressors.canonical(np.array([0.5, 0]), np.array([0, 1]), np.arange(30.0)).T
    np.testing.assert_allclose(impulse, second, atol=0.003)


@pytest.mark.parametrize(("onset", "frame"), [(28.0, 10), (27.93, 10), (28.01, 10), (28.5, 11)])
def test_fir_bins_start_at_the_first_frame_from_the_onset(onset, frame):
    bins = regressors.fir(np.array([onset]), np.arange(30) * 2.8, 2.8, 3)[:, 0]
    assert list(bins.argmax(axis=0)) == [frame, frame + 1, frame + 2] and bins.sum() == 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_bins", [None, 5])
def test_ols_betas_equal_nilearns_for_the_same_design(n_bins):
    runs = [make_run("1"), make_run("2", seed=1)]
    plan, space = (
        plan_model(runs, Model("kind", n_bins=n_bins)),
        Volume(np.ones((3, 4, 5), bool), np.eye(4)),
    )
    images = [space.to_image(series_for(design, seed=i)) for i, design in enumerate(plan.designs)]
    ((betas, *_),) = estimate_betas(images, [plan], space, noise_model="ols", normalize=False)
    ((normalized, *_),) = estimate_betas(images, [plan], space, noise_model="ols")
    peer = FirstLevelModel(
        mask_img=nib.Nifti1Image(np.ones((3, 4, 5)), np.eye(4)), noise_model="ols"
    )
    matrix = plan.designs[1].matrix
    peer.fit(images[1], design_matrices=matrix.rename(columns=str))
    noise_sd = np.sqrt(peer.results_[0][0.0].dispersion)
    for i, contrast in enumerate(np.eye(matrix.shape[1])[: len(plan.designs[1].samples)]):
        expected = peer.compute_contrast(contrast, output_type="effect_size").get_fdata().ravel()
        np.testing.assert_allclose(betas.select(run="2").values[i], expected, atol=1e-4)
        np.testing.assert_allclose(
            normalized.select(run="2").values[i], expected / noise_sd, atol=1e-3
        )


def test_ar1_betas_equal_nilearns_without_its_rounding():
    design = make_design(make_run(), Model("kind"))
    series = series_for(design)
    (fit,) = fit_run(series, [design])
    labels, results = run_glm(
        100 * series / series.mean(axis=0), design.matrix.to_numpy(), bins=10**8
    )
    for voxel, label in enumerate(labels):
        np.testing.assert_allclose(fit.betas[:, voxel], results[label].theta[:3, 0], atol=1e-6)
        assert fit.noise_sd[voxel] ** 2 == pytest.approx(results[label].dispersion[0], rel=1e-5)


def test_fir_on_a_real_time_course_equals_least_squares(real_data):
    data = pd.read_csv(real_data / "nitime_event_related/event_related_fmri.csv")
    trials = data[data["events"] > 0]
    events = pd.DataFrame({"onset": trials.index * 2.0, "duration": 0.0, "kind": trials["events"]})
    design = make_design(Run("1", events, data[[]], 2.0), Model("kind", n_bins=15), high_pass_s=0)
    bold = data[["bold"]].to_numpy() - data["bold"].mean() + 100
    lagged = [
        (data["events"] == kind).shift(lag, fill_value=False)
        for kind in range(1, 7)
        for lag in range(15)
    ]
    expected = np.linalg.lstsq(np.column_stack([*lagged, np.ones(len(data))]), bold)[0][:-1]
    (fit,) = fit_run(bold, [design], "ols")
    np.testing.assert_allclose(fit.betas, expected, atol=1e-10)
    assert 2 <= fit.betas.reshape(6, 15).mean(axis=0).argmax() <= 4  # A peak after 4 to 8 s.


def test_errors_stay_in_the_model_and_out_of_the_betas():
    run = make_run(correct=["1"] * 18 + ["0"] * 6)
    design = make_design(run, Model("kind", correct_only=True))
    assert design.samples[N_TRIALS].sum() == 18
    responses = regressors.canonical(
        run.events["onset"].to_numpy(), np.full(24, 2.0), run.frame_times
    )
    series = responses @ np.where(run.events["correct"] == "1", 1.0, 9.0)[:, None]
    (fit,) = fit_run(series - series.mean() + 100, [design], "ols")
    np.testing.assert_allclose(fit.betas, 1)


def test_targets_combine():
    design = make_design(make_run(side=["l", "r"] * 12), Model("kind+side"))
    assert list(design.samples["kind+side"]) == ["a+l", "a+r", "b+l", "b+r", "c+l", "c+r"]


@pytest.mark.parametrize("n_bins", [None, 4])
def test_unlabeled_rows_at_a_fixed_lag_do_not_break_the_design(n_bins):
    runs = []
    for name in "12":
        run = make_run(name, trial_type="cue")
        later = run.events.assign(onset=run.events["onset"] + 2, kind=None, trial_type="probe")
        runs.append(
            Run(name, pd.concat([run.events, later], ignore_index=True), run.confounds, 2.0)
        )
    plan = plan_model(runs, Model("kind", n_bins=n_bins))
    assert plan.designs[0].matrix.filter(like="probe").shape[1] == 1


def test_a_run_without_a_class_is_dropped_only_under_the_published_rule():
    runs = [make_run("1"), make_run("2", seed=1), make_run("3", kind=["a", "b"] * 12)]
    assert len(plan_model(runs, Model("kind")).samples) == 8
    plan = plan_model(runs, Model("kind", min_class_ratio=0.25))
    assert set(plan.samples["run"]) == {"1", "2"}
    assert plan.warnings == ["Run 3 is left out of 'kind': no trial of kind 'c'."]


def test_trials_outside_the_run_give_no_sample():
    late = make_run(onset=np.r_[-3, np.arange(21) * 15 + 9, 500, 510])
    plan = plan_model([late, make_run("2")], Model("kind"))
    assert plan.samples.groupby("run")["n_trials"].sum().tolist() == [21, 24]
    assert "3 trials lay outside" in plan.warnings[0]


@pytest.mark.parametrize(
    ("columns", "model", "message"),
    [
        (
            {"onset": np.repeat(np.arange(8) * 40.0, 3), "kind": list("abc") * 8},
            Model("kind"),
            "singular: 'a', 'b', 'c'",
        ),
        (
            {"onset": np.arange(24) * 8.0, "kind": list("ab") * 12},
            Model("kind", n_bins=12),
            "singular",
        ),
        ({}, Model("kind", n_bins=64), "202 regressors for 200 volumes"),
        ({}, Model("kind", keep={"kind": ["z"]}), "no row has kind = 'z'"),
        ({"correct": "2"}, Model("kind", correct_only=True), "row 0, column 'correct'"),
    ],
)
def test_impossible_designs_are_refused(columns, model, message):
    with pytest.raises(InputError, match=message):
        plan_model([make_run(name, **columns) for name in "12"], model)
