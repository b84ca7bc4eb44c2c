"""A simultaneous EEG and fMRI study with rejected epochs."""

import shutil
import sys

import mne
import pandas as pd
import pytest
from helpers import distances_mm, load_result, one, run_command, run_study

from nipype_decoding.simulate import EEG_INFORMED
from nipype_decoding.workflows import init_eeg_informed_wf

pytestmark = pytest.mark.slow

OPTIONS = "--pipeline", "eeg-informed", "--target", "category"
COMPONENTS = "--component", "early=0.1,0.25", "late=0.3,0.6"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    options = "--strength", "coherence", "--n-label-permutations", 40
    return run_study(tmp_path_factory, EEG_INFORMED, *OPTIONS, *COMPONENTS, *options)


def test_each_regressor_finds_its_own_site_and_no_other(out):
    assert len(pd.read_table(one(out / "sub-01", "*_epochs.tsv"))) < 230  # Of 240.
    p = load_result(out / "group", "*stat-p_statmap.nii.gz")
    for name, site in zip(["early", "late", "response time"], EEG_INFORMED.sites, strict=True):
        distances, found = distances_mm(p, site), p.select(regressor=name).values[0] <= 0.05
        assert found[distances < 8].mean() > 0.5 and distances[found].max() < site.radius_mm + 10


def test_the_late_component_alone_sorts_the_drift_rates(out):
    drifts = pd.concat(map(pd.read_table, out.glob("sub-*/func/*_drifts.tsv")))
    rates = drifts.groupby(["component", "half"])["drift"].mean()
    # Halves of a normal with an SD of 0.7 lie 1.1 apart; the EEG's noise blurs the split.
    assert 0.6 < rates["late", "high"] - rates["late", "low"] < 1.2
    assert abs(rates["early", "high"] - rates["early", "low"]) < 0.2


@pytest.mark.parametrize("name", ["sub-01.html", "group.html"])
def test_the_report_has_every_part(out, name):
    page = (out / name).read_text()
    for caption in (
        "Discrimination over time",
        "Forward models",
        "Single trials",
        "neurometric",
        "Drift rates",
        "Collinearity",
        "per SD of amplitude",
    ):
        assert caption in page


@pytest.mark.usefixtures("_no_figures")
def test_separate_recordings_through_the_factory(out, tmp_path):
    options = {
        "conditions": ["category", "coherence"],
        "components": {"late": [0.3, 0.6]},
        "n_label_permutations": 2,
    }
    init_eeg_informed_wf(
        bids_dir=out.parent / "study",
        output_dir=tmp_path,
        targets=["category"],
        participant_labels=["01"],
        **options,
    ).run()
    t = load_result(tmp_path, "*stat-t_statmap.nii.gz").select(regressor="late")
    assert t.values[0, distances_mm(t, EEG_INFORMED.sites[1]) < 8].min() > 5


def test_identifiers_out_of_step_stop_the_participant_before_any_work(out, tmp_path, caplog):
    epochs = mne.read_epochs(one(out.parent / "study", "sub-01*epo.fif"), verbose="error")
    epochs.metadata = epochs.metadata.assign(trial=epochs.metadata.groupby("run").cumcount() + 1)
    epochs.save("sub-01_task-faces_epo.fif", verbose="error")
    arguments = out.parent / "study", "out", "participant", *OPTIONS, "--eeg-dir", tmp_path
    assert run_command(*arguments, "--participant-label", "01", "02") == 1
    assert "out of step" in caplog.text and "There is no sub-02_task-faces" in caplog.text
    assert not (tmp_path / "out").exists()
    shutil.copy(one(out / "sub-01", "*_epochs.tsv"), "sub-01_task-faces_epo.fif")
    assert (
        run_command(*arguments, "--participant-label", "01") == 1
        and "cannot be read as MNE epochs" in caplog.text
    )


def test_without_mne_only_this_pipeline_is_refused(out, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "mne", None)
    arguments = out.parent / "study", "out", "participant", "--dry-run", "--participant-label", "01"
    assert run_command(*arguments, *OPTIONS) == 1 and "nipype_decoding[eeg]" in caplog.text
    assert run_command(*arguments, "--target", "category") == 0
