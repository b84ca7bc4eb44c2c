"""fMRIPrep's GIFTI and CIFTI outputs, through the command."""

import re
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from helpers import distances_mm, load_result, run_command, skip_figures

from nipype_decoding.core.spaces.surface_files import read_surface
from nipype_decoding.simulate import VISIBILITY, cortex, simulate_study

pytestmark = pytest.mark.slow

SITE = VISIBILITY.sites[2]
OPTIONS = "--target", "button", "--noise-model", "ols"


@pytest.fixture(scope="module")
def _study(tmp_path_factory):
    space = cortex()
    near = np.linalg.norm(space.coordinates_mm - SITE.center_mm, axis=1) < 35
    experiment = replace(VISIBILITY, sites=[SITE], n_runs=3)
    space = space.subset(near | (np.arange(len(space)) >= len(space) - 20))
    return simulate_study(
        tmp_path_factory.mktemp("surface"), experiment, n_participants=6, space=space
    )


@pytest.fixture
def study(_study, tmp_path):
    return shutil.copytree(_study, tmp_path / "study")


def test_a_searchlight_on_fsaverage5_finds_the_site(study, tmp_path, monkeypatch):
    skip_figures(monkeypatch, but=("Group",))
    for level in ("participant", "group"):
        assert (
            run_command(
                study, "out", level, *OPTIONS, "--space", "fsaverage5", "--group-method", "tfce"
            )
            == 0
        )
    p = load_result(
        tmp_path / "out/group", "*space-fsaverage5_desc-button_stat-p_statmap.dscalar.nii"
    )
    distances, found = distances_mm(p, SITE), p.values[0] <= 0.05
    assert found[distances < 8].all() and distances[found].max() < SITE.radius_mm + 15
    page = (tmp_path / "out/group.html").read_text()
    assert "10 mm along the cortex" in page and re.search(
        r"Significant in \d+ of [\d,]+ vertices", page
    )


def test_a_surface_is_never_the_default_and_needs_both_hemispheres(study, caplog):
    assert run_command(study, "out", "participant", *OPTIONS, "--dry-run") == 1
    assert "Choose one of 'fsaverage5' with --space" in caplog.text
    next(study.rglob("sub-01*run-02*hemi-R*.gii")).unlink()
    assert (
        run_command(study, "out", "participant", *OPTIONS, "--space", "fsaverage5", "--dry-run")
        == 1
    )
    assert "no right hemisphere" in caplog.text


@pytest.mark.usefixtures("_no_figures")
def test_fsnative_uses_the_participants_midthickness_and_has_no_group_map(study, tmp_path, caplog):
    mesh, options = (
        cortex().mesh,
        (*OPTIONS, "--space", "fsnative", "--participant-label", "01", "02"),
    )
    for path in list(study.rglob("*fsaverage5*")):
        path.rename(str(path).replace("fsaverage5", "fsnative"))
    assert (
        run_command(study, "out", "participant", *options) == 1 and "need its mesh" in caplog.text
    )
    for label in ("01", "02"):
        (anat := study / f"derivatives/fmriprep/sub-{label}/anat").mkdir()
        for side, points in zip("LR", np.split(mesh.coordinates_mm, 2), strict=True):
            arrays = [
                nib.gifti.GiftiDataArray(points, "pointset"),
                nib.gifti.GiftiDataArray(mesh.faces[:20480], "triangle"),
            ]
            nib.GiftiImage(darrays=arrays).to_filename(
                anat / f"sub-{label}_hemi-{side}_midthickness.surf.gii"
            )
    assert run_command(study, "out", "participant", *options) == 0
    accuracy = load_result(tmp_path / "out/sub-01", "*accuracy_statmap.dscalar.nii")
    assert accuracy.values[0, distances_mm(accuracy, SITE) < 8].mean() > 0.8
    assert run_command(study, "out", "group", *options) == 1 and "do not align" in caplog.text


def test_cifti_series_are_decoded_in_named_parcels(study, tmp_path):
    space = cortex()
    kept = np.arange(len(space)) % 50 > 0  # Like the medial wall, these are not in the file.
    for left in list(study.rglob("sub-01*hemi-L*.gii")):
        series = read_surface([left, str(left).replace("hemi-L", "hemi-R")])[:, kept]
        image = nib.Cifti2Image(
            series, (nib.cifti2.SeriesAxis(0, 2.8, len(series)), space.axis[kept])
        )
        stem = str(left).replace("hemi-L_space-fsaverage5_bold.func.gii", "space-fsLR_den-91k_bold")
        image.to_filename(f"{stem}.dtseries.nii")
        shutil.copy(str(left).replace(".func.gii", ".json"), f"{stem}.json")
    distances = np.linalg.norm(space.coordinates_mm - SITE.center_mm, axis=1)
    names = {i: (name, (0, 0, 0, 1)) for i, name in enumerate(["???", "motor", "ring"])}
    labels = ((distances < 12) + 2 * ((distances > 20) & (distances < 30)))[None].astype(np.float32)
    nib.Cifti2Image(labels, (nib.cifti2.LabelAxis(["parcels"], names), space.axis)).to_filename(
        "parcels.dlabel.nii"
    )
    options = (
        "--space",
        "fsLR",
        "--atlas",
        "parcels.dlabel.nii",
        "--participant-label",
        "01",
        "--samples",
        "lss",
    )
    assert run_command(study, "out", "participant", *OPTIONS, *options) == 0
    accuracy = load_result(tmp_path / "out", "*space-fsLR_desc-button_stat-accuracy_regions.tsv")
    assert accuracy.space.names == ("motor", "ring")
    assert accuracy.values[0, 0] > 0.7 and accuracy.values[0, 1] < 0.43
