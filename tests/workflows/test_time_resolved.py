"""The M/EEG pipeline, with no fMRI."""

import shutil
from dataclasses import replace

import mne
import pandas as pd
import pytest
from helpers import load_result, one, run_command, skip_figures, small_brain

from nipype_decoding.simulate import EEG_INFORMED, simulate_study

pytestmark = pytest.mark.slow

OPTIONS = ["--pipeline", "time-resolved", "--target", "category", "--eeg-window-s", "0.04"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    experiment, space = replace(EEG_INFORMED, n_runs=2), small_brain(EEG_INFORMED.sites, 12, 0)
    folder = simulate_study(
        tmp_path_factory.mktemp("eeg"), experiment, n_participants=6, space=space
    )
    shutil.rmtree(folder / "derivatives/fmriprep")
    return folder


def test_planted_components_are_found_at_their_times_and_sensors(study, tmp_path, monkeypatch):
    skip_figures(monkeypatch, but=("Group",))
    assert run_command(study, "out", "participant", *OPTIONS, "--sensor-searchlight") == 0
    assert run_command(study, "out", "group") == 0
    group = tmp_path / "out/group"
    test = load_result(group, "*desc-categoryDistinctness_stat-p_regions.tsv")
    p = pd.Series(test.values[:, 0], test.samples["time"])
    assert p.loc[0.35:0.45].max() <= 0.05 < p.loc[:0.05].min()
    sensors = load_result(group, "*SensorsDistinctness_stat-mean_regions.tsv").to_table("value")
    assert sensors.loc[sensors["value"].idxmax(), "region"] == "Cz"
    latency = pd.read_table(one(group, "*desc-category_latencies.tsv")).iloc[0]
    assert latency["peak"] == pytest.approx(0.4, abs=0.045) and latency["onset_high"] < 0.39
    page = (tmp_path / "out/group.html").read_text()
    assert "on the scalp" in page and "training at one time" in page


@pytest.mark.usefixtures("_no_figures")
def test_a_file_per_run_gives_what_one_file_gives(study, tmp_path):
    epochs = mne.read_epochs(one(study, "sub-01*epo.fif"), verbose="error")
    for run in (1, 2):
        part = epochs[(epochs.metadata["run"] == run).to_numpy()]
        part.metadata = part.metadata.drop(columns="run")
        part.save(f"sub-01_task-faces_run-0{run}_proc-clean_epo.fif", verbose="error")
    options = ["participant", *OPTIONS, "--no-generalize", "--participant-label", "01"]
    assert run_command(study, "whole", *options) == 0
    assert run_command(study, "parts", *options, "--eeg-dir", tmp_path) == 0
    whole, parts = (
        load_result(tmp_path / name, "*stat-distinctness_regions.tsv").values
        for name in ("whole", "parts")
    )
    assert parts == pytest.approx(whole, abs=1e-5)


@pytest.mark.usefixtures("_no_figures")
def test_rsa_over_time(study, tmp_path):
    pd.DataFrame({"coherence": [0.2, 0.25, 0.3, 0.35, 0.45], "level": range(5)}).to_csv(
        "model.csv", index=False
    )
    options = [*OPTIONS[:3], "coherence", *OPTIONS[4:], "--model-rdm", "model.csv"]
    for level in ("participant", "group"):
        assert run_command(study, "out", level, *options, "--participant-label", "01", "02") == 0
    fit = load_result(tmp_path / "out/group", "*stat-mean_regions.tsv")
    assert fit.samples["time"].nunique() == len(fit) > 20
