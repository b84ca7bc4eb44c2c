"""A simulated masking study, from derivatives to the verdict."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import distances_mm, edit_table, load_result, one, run_command, run_study, small_brain

from nipype_decoding.simulate import VISIBILITY, simulate_study
from nipype_decoding.workflows import init_visibility_wf

OPTIONS = [
    "--pipeline",
    "visibility",
    "--target",
    "choice",
    "--by",
    "visibility",
    "--radius-mm",
    "12",
]
VISUAL, PARIETAL, MOTOR = VISIBILITY.sites
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return run_study(tmp_path_factory, VISIBILITY, *OPTIONS)


@pytest.mark.parametrize(
    ("label", "rows", "site"),
    [
        ("choice", {"visibility": "high"}, VISUAL),
        ("choice", {"visibility": "low"}, PARIETAL),
        ("choiceDifference", {"contrast": "high > low"}, VISUAL),
        ("choiceDifference", {"contrast": "low > high"}, PARIETAL),
        ("choicePairs", {"visibility": "low"}, PARIETAL),
        ("categorySimilarity", {"visibility": "high"}, VISUAL),
        ("button", {}, MOTOR),
    ],
)
def test_each_effect_is_at_its_own_site_alone(planted, label, rows, site):
    p = load_result(planted / "group", f"*desc-{label}_stat-p_statmap.nii.gz").select(**rows)
    significant, distances = p.values <= 0.05, distances_mm(p, site)
    assert significant[:, distances < 8].any(axis=1).all()
    assert distances[significant.any(axis=0)].max() < 30


def test_the_verdict_is_a_double_dissociation_of_information_and_not_of_activation(planted):
    verdicts = (
        pd.read_table(one(planted, "*_dissociation.tsv")).groupby("measure")["verdict"].first()
    )
    assert verdicts["accuracy"] == "double dissociation" != verdicts["activation"]
    assert "double dissociation" in (planted / "group.html").read_text()


def test_behavior_follows_the_planted_visibility(planted):
    tables = pd.concat(pd.read_table(path) for path in planted.glob("sub-*/func/*_behavior.tsv"))
    rates = tables.groupby("visibility")["hit_rate"].mean()
    np.testing.assert_allclose(rates, [0.9 + 0.1 / 3, 0.15 + 0.85 / 3], atol=0.03)


def localizer_events(rng, person, run):
    kinds = rng.permutation(["objects", "faces", "noise"] * 5)
    return pd.DataFrame({"onset": 8 + 20.0 * np.arange(15), "duration": 10.0, "trial_type": kinds})


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Three participants, with a localizer for the visual and the parietal site."""
    folder, space = tmp_path_factory.mktemp("small"), small_brain(VISIBILITY.sites, 6, 6)
    study = simulate_study(
        folder / "study", replace(VISIBILITY, n_runs=4), n_participants=3, space=space
    )
    sites = [
        replace(
            site,
            codes="trial_type",
            duration_s=10,
            amplitude=0,
            activation=lambda e, k=kind: 2.0 * (e["trial_type"] == k),
        )
        for site, kind in ((VISUAL, "objects"), (PARIETAL, "faces"))
    ]
    localizer = replace(
        VISIBILITY, task="loc", make_events=localizer_events, sites=sites, n_runs=1, n_volumes=120
    )
    other = simulate_study(folder / "other", localizer, n_participants=3, space=space, seed=1)
    shutil.copytree(other, study, dirs_exist_ok=True, ignore=shutil.ignore_patterns("sites.*"))
    return study


@pytest.mark.usefixtures("_no_figures")
def test_a_missing_choice_drops_its_run_or_its_participant_and_changes_nobody_else(small, tmp_path):
    study, output = shutil.copytree(small, tmp_path / "study"), tmp_path / "out"
    options = [*OPTIONS, "--task", "masking"]
    init_visibility_wf(bids_dir=study, output_dir=output, task="masking", radius_mm=12).run()
    before = {path: path.read_bytes() for path in output.glob("sub-0[23]/func/*")}

    def never_noise(events):
        return events.assign(
            choice=events["choice"].mask(
                (events["visibility"] == "low") & (events["choice"] == "noise"), "chair"
            )
        )

    edit_table(one(study, "sub-01*masking_run-02_events.tsv"), never_noise)
    assert run_command(study, output, "participant", *options) == 0
    assert (
        "Run 2 is left out of &#39;choice&#39; at visibility &#39;low&#39;: no trial of "
        "choice &#39;noise&#39;" in (output / "sub-01.html").read_text()
    )
    for run in (1, 3):
        edit_table(one(study, f"sub-01*masking_run-0{run}_events.tsv"), never_noise)
    assert run_command(study, output, "participant", *options) == 0
    assert run_command(study, output, "group", *options) == 0
    samples = load_result(output / "group", "*desc-choice_stat-p_statmap.nii.gz").samples
    assert samples.set_index("visibility")["n_participants"].to_dict() == {"high": 3, "low": 2}
    assert (
        "sub-01: &#39;choice&#39; at visibility &#39;low&#39; is left out, as 3 of 4 runs"
        in (output / "group.html").read_text()
    )
    assert before == {path: path.read_bytes() for path in output.glob("sub-0[23]/func/*")}

    edit_table(one(output, "sub-03*_behavior.tsv"), lambda table: table.assign(hit_rate="0.2"))
    options += ["--accuracy-range", "high=0.8,1"]
    assert run_command(study, output, "group", *options) == 1  # It would replace another group.
    assert run_command(study, output, "group", *options, "--overwrite") == 0
    assert "sub-03 is left out: the hit rate" in (output / "group.html").read_text()


@pytest.mark.usefixtures("_no_figures")
def test_localizer_regions_hold_the_choice_at_their_own_visibility(small, tmp_path):
    options = [
        *OPTIONS,
        "--task",
        "masking",
        "--localizer-contrast",
        "objects>noise",
        "faces>noise",
    ]
    assert run_command(small, tmp_path, "participant", *options, "--localizer-task", "masking") == 1
    for level in ("participant", "group"):
        assert run_command(small, tmp_path, level, *options, "--localizer-task", "loc") == 0
    cells = (
        pd.read_table(one(tmp_path, "*_cells.tsv"))
        .groupby(["region", "visibility"])["accuracy"]
        .mean()
    )
    assert cells["objects>noise", "high"] > cells["objects>noise", "low"] + 0.2
    assert cells["faces>noise", "low"] > cells["faces>noise", "high"] + 0.2


def test_controls_and_other_samples_run_through_to_the_report(small, tmp_path):
    study = shutil.copytree(small, tmp_path / "study")
    for folder in (study, study / "derivatives/fmriprep"):
        for path in list(folder.glob("sub-03/func/*")):
            (copy := folder / "sub-04/func" / path.name.replace("sub-03", "sub-04")).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(path, copy)
    (study / "participants.tsv").write_text(
        "participant_id\tage\nsub-01\told\nsub-02\tyoung\nsub-03\told\nsub-04\tyoung\n"
    )
    options = [
        "--task",
        "masking",
        "--target",
        "button",
        "--atlas",
        study / "sites.nii.gz",
        "--cross",
        "visibility",
        "--rt-check",
    ]
    options += ["--pairwise", "--measures", "auc", "confusion", "--compare-groups", "age"]
    for level in ("participant", "group"):
        assert run_command(study, tmp_path / "out", level, *options) == 0
    means = {
        path.name.split("desc-")[1].split("_")[0]: pd.read_table(path)
        for path in tmp_path.glob("out/group/*stat-mean_regions.tsv")
    }
    for name in (
        "button",
        "buttonAuc",
        "buttonPairs",
        "buttonCrossedBoth",
        "buttonRtAdditive",
        "buttonRtModulating",
    ):
        assert means[name].groupby("region")["mean"].mean()[3] > 0.65, name
    assert {
        "buttonMinusAdditive",
        "buttonMinusModulating",
        "RtSplit",
        "buttonGroups",
        "buttonConfusion",
    } < set(means)
    assert "buttonDistinctness" in means and "buttonDistinctnessMinusModulating" not in means
    page = (tmp_path / "out/group.html").read_text()
    assert all(
        phrase in page
        for phrase in (
            "Woolgar",
            "conjunction",
            "Differences between the classes",
            "old minus young",
        )
    )
