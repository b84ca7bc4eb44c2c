"""RSA, encoding, regression, weights and tuning, through the command."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    distances_mm,
    edit_table,
    load_result,
    one,
    run_command,
    skip_figures,
    small_brain,
)

from nipype_decoding import InputError
from nipype_decoding.io.stimuli import read_models
from nipype_decoding.simulate import IMAGES, Site, simulate_study

pytestmark = pytest.mark.slow

VISUAL, MEANING = IMAGES.sites


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    space = small_brain(IMAGES.sites, 8, 14)
    return simulate_study(
        tmp_path_factory.mktemp("images"), replace(IMAGES, n_runs=3), n_participants=7, space=space
    )


@pytest.fixture
def analyze(images, tmp_path, monkeypatch):
    """Runs both levels in the sites, and returns the group's report."""
    skip_figures(monkeypatch, but=("Group",))

    def run(*options):
        options += ("--atlas", images / "sites.nii.gz", "--atlas-labels", images / "sites.tsv")
        for level in ("participant", "group"):
            assert run_command(images, tmp_path / "out", level, *options) == 0
        return (tmp_path / "out/group.html").read_text()

    return run


def group(tmp_path, ending):
    return load_result(tmp_path / "out/group", f"*desc-{ending}")


def is_found(p, site):
    """Significant in the site, and nowhere far from it."""
    distances = distances_mm(p, site)[p.values[0] <= 0.05]
    return (
        len(distances)
        and distances.min() < site.radius_mm
        and distances.max() < site.radius_mm + 22
    )


def test_each_model_fits_its_own_site(images, analyze, tmp_path):
    models = "--model-rdm", images / "pixels.tsv", images / "meanings.tsv"
    page = analyze("--pipeline", "rsa", "--target", "image", *models, "--radius-mm", 9, "--whiten")
    p = group(tmp_path, "image_stat-p_statmap.nii.gz")
    assert is_found(p.select(model="pixels"), VISUAL)
    assert (group(tmp_path, "image_stat-p_regions.tsv").values <= 0.05).tolist() == [
        [True, False],
        [False, True],
    ]
    fits, (lower, upper) = (
        group(tmp_path, f"image_stat-{name}_regions.tsv").values for name in ("mean", "ceiling")
    )
    assert (
        (lower < upper).all()
        and (np.diag(fits) < upper).all()
        and (np.diag(fits) > 0.8 * lower).all()
    )
    assert "noise ceiling" in page and "whitened" in page and "Dissimilarities (crossnobis)" in page


def test_encoding_predicts_identifies_and_reconstructs_in_the_visual_site(
    images, analyze, tmp_path
):
    tables = "--features", images / "features.tsv", "--prior", images / "prior.tsv"
    page = analyze(
        "--pipeline", "encoding", "--target", "image", *tables, "--reconstruct", "map", "ml"
    )
    assert is_found(group(tmp_path, "image_stat-p_statmap.nii.gz"), VISUAL)
    for label in ("Identified", "Map"):
        assert (group(tmp_path, f"image{label}_stat-p_regions.tsv").values[0] <= 0.05).tolist() == [
            True,
            False,
        ]
    with_prior, without = (
        group(tmp_path, f"image{name}_stat-mean_regions.tsv").values[0, 0] for name in ("Map", "Ml")
    )
    assert with_prior > max(0.6, without) and "and their reconstructions" in page


def test_a_number_is_regressed_with_weights_and_by_scale(analyze, tmp_path):
    page = analyze("--target", "brightness", "--estimator", "ridge", "--weights", "--n-scales", 2)
    assert group(tmp_path, "brightness_stat-p_regions.tsv").values[0, 0] <= 0.05
    fine, coarse = group(tmp_path, "brightnessScales_stat-mean_regions.tsv").values[:, 0]
    assert coarse > 0.6 and coarse > fine  # Brightness drives the whole site alike.
    pattern = group(tmp_path, "brightnessWeights_stat-mean_statmap.nii.gz")
    assert (pattern.values[0, distances_mm(pattern, VISUAL) < VISUAL.radius_mm] > 0).all()
    assert "Ridge regression" in page and "Haufe" in page and "Each held-out prediction" in page


def test_tuning_and_selection_are_options(images, tmp_path, _no_figures):
    options = (
        "--target",
        "meaning",
        "--participant-label",
        "01",
        "--whole-brain",
        "--samples",
        "lss",
    )
    tuning = "--estimator", "rbf", "--n-selected", 10, 100, "--n-components", 5
    assert run_command(images, tmp_path, "participant", *options, *tuning) == 0
    assert load_result(tmp_path, "*accuracy_regions.tsv").values[0, 0] > 0.6
    assert json.loads(one(tmp_path, "*accuracy_regions.json").read_text())["Settings"]["method"][
        "estimator"
    ]["n_selected"] == [10, 100]


def test_angles_are_reconstructed_from_single_trials(tmp_path):
    def events(rng, person, run):
        return IMAGES.make_events(rng, person, run).assign(angle=rng.integers(0, 180, 60))

    def tuned(events, n_voxels, rng):
        return np.cos(
            np.radians(2 * (events[["angle"]].to_numpy() - rng.uniform(0, 180, n_voxels)))
        )

    sites = [Site("V1", (0, -81, 6), tuned, duration_s=2.0, amplitude=2, radius_mm=21)]
    experiment = replace(IMAGES, make_events=events, sites=sites, n_runs=3)
    study = simulate_study(
        tmp_path / "study", experiment, n_participants=1, space=small_brain(sites, 8, 0)
    )
    assert (
        run_command(
            study,
            "out",
            "participant",
            "--pipeline",
            "encoding",
            "--target",
            "angle",
            "--period",
            180,
        )
        == 0
    )
    angles = load_result(tmp_path / "out", "*stat-angle_regions.tsv")
    assert np.abs((angles.values[:, 0] - angles.samples["true"] + 90) % 180 - 90).mean() < 10


@pytest.mark.parametrize(
    ("options", "name", "change", "message"),
    [
        (["rsa", "--model-rdm"], "meanings.tsv", lambda t: t[1:], "'image01' is missing"),
        (
            ["rsa", "--model-rdm"],
            "pixels.tsv",
            lambda t: t.iloc[:, 3:],
            "60 rows do not match its 58 columns",
        ),
        (
            ["encoding", "--features"],
            "features.tsv",
            lambda t: t.replace("1", "one"),
            "is not a number",
        ),
        (["encoding", "--features"], "features.tsv", lambda t: t.iloc[:, 1:], "no column 'image'"),
    ],
)
def test_a_bad_table_is_named_before_any_work(
    images, tmp_path, caplog, options, name, change, message
):
    (path := tmp_path / name).write_bytes((images / name).read_bytes())
    edit_table(path, change)
    arguments = "--participant-label", "01", "--target", "image", "--pipeline", *options, path
    assert run_command(images, "out", "participant", *arguments) == 1
    assert message in caplog.text and name in caplog.text and not (tmp_path / "out").exists()


def test_models_are_read_as_pandas_and_spreadsheets_write_them(tmp_path):
    square = pd.DataFrame([[0, 1, 2.5], [1, 0, 3], [2.5, 3, 0]], list("abc"), list("abc"))
    square.to_csv("indexed.csv")
    square.to_csv("bare.tsv", sep="\t", index=False)
    square[::-1].rename_axis("item").to_csv("german.csv", sep=";", decimal=",")
    square.rename(columns=str.upper).assign(note="x", item=square.index).to_csv(
        "typed.csv", index=False
    )
    files = ["indexed.csv", "bare.tsv", "german.csv", "typed.csv"]
    for model in read_models(files, "item")[0].values():
        np.testing.assert_array_equal(model.loc[list("abc"), list("abc")], square)
    for cells, message in {
        ("1", "2", "3 cm"): "row 4, column 'size': '3 cm' is not a number",
        ("big", "n/a", "small"): "row 3, column 'size' is missing",
        ("big", "Big", "small"): "'big', 'Big'. Spell them alike",
    }.items():
        (tmp_path / "sizes.tsv").write_text("item\tsize\na\t{}\nb\t{}\nc\t{}\n".format(*cells))
        with pytest.raises(InputError, match=message):
            read_models(["sizes.tsv"], "item")
