"""Results follow their inputs, and never replace other work by accident."""

import json
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import edit_table, load_result, one, run_command, small_brain

from nipype_decoding.simulate import VISIBILITY, simulate_study

pytestmark = pytest.mark.usefixtures("_no_figures")
OPTIONS = ["--target", "button", "--whole-brain"]


@pytest.fixture(scope="module")
def _three(tmp_path_factory):
    experiment = replace(VISIBILITY, n_runs=3)
    space = small_brain(experiment.sites, 12, 0)
    return simulate_study(
        tmp_path_factory.mktemp("three"), experiment, n_participants=3, space=space
    )


@pytest.fixture
def study(_three, tmp_path):
    return Path(shutil.copytree(_three, tmp_path / "study"))


def shuffle_labels(study, label, seed=0):
    order = np.random.default_rng(seed).permutation
    path = one(study, f"sub-{label}*run-01_events.tsv")
    edit_table(path, lambda table: table.assign(button=order(table["button"])))


def group_mean(output):
    return load_result(output / "group", "*Distinctness_stat-mean_regions.tsv").values


def test_changed_inputs_are_refused_by_name_and_missing_ones_warned_of(study, caplog):
    assert run_command(study, "out", "participant", *OPTIONS) == 0
    copied = shutil.copytree(study, "copy")
    assert run_command(copied, "out", "group") == 0
    shuffle_labels(study, "02")
    assert run_command(study, "out", "group") == 1
    assert "sub-02: 'button' is out of date" in caplog.text
    assert run_command(study, "out", "participant", *OPTIONS, "--participant-label", "02") == 0
    shutil.rmtree(study / "derivatives")
    assert run_command(study, "out", "group") == 0 and "are gone" in caplog.text


def test_an_analysis_is_replaced_as_a_whole(study, tmp_path):
    options = ["participant", *OPTIONS, "--participant_label", "01"]
    assert (
        run_command(study, "out", *options, "--measures", "auc", "--n-label-permutations", 9) == 0
    )
    assert len(list(tmp_path.glob("out/sub-01/func/*stat-[apn]u*.json"))) == 3
    assert run_command(study, "out", *options, "--keep", "visibility=high", "--overwrite") == 0
    for path in tmp_path.glob("out/sub-01/func/*.json"):
        assert json.loads(path.read_text())["Settings"]["source"]["keep"] == {
            "visibility": ["high"]
        }


def test_the_report_leaves_out_an_analysis_whose_inputs_changed(study, tmp_path):
    options = ["participant", "--whole-brain", "--participant-label", "01"]
    assert run_command(study, "out", *options, "--target", "button") == 0
    shuffle_labels(study, "01")
    assert run_command(study, "out", *options, "--target", "choice") == 0
    assert "&#39;button&#39; is not shown" in (tmp_path / "out/sub-01.html").read_text()


def test_other_data_or_participants_replace_nothing_and_can_stand_beside(study, tmp_path, caplog):
    assert run_command(study, "out", "participant", *OPTIONS) == 0
    other = Path(shutil.copytree(study, "other"))
    shuffle_labels(other, "01")
    assert run_command(other, "out", "participant", *OPTIONS, "--participant-label", "01") == 1
    assert "from another dataset" in caplog.text
    assert run_command(study, "out", "group") == 0
    everyone, subset = group_mean(tmp_path / "out"), ["--participant-label", "01", "02"]
    assert run_command(study, "out", "group", *subset) == 1
    assert run_command(study, "out", "group", *subset, "--group-label", "two") == 0
    assert (tmp_path / "out/group-two.html").exists() and group_mean(tmp_path / "out") == everyone


def test_a_moved_output_folder_reruns(study, tmp_path):
    options = ["participant", *OPTIONS, "--participant-label", "01"]
    assert run_command(study, "out", *options) == 0
    before = load_result(tmp_path / "out", "*accuracy_regions.tsv").values
    Path("out").rename("moved")
    assert run_command(study, "moved", *options) == 0
    assert load_result(tmp_path / "moved", "*accuracy_regions.tsv").values == before


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_after_any_edits_and_reruns_the_group_equals_a_clean_runs_or_is_refused(study, seed):
    rng, stale, n_compared = np.random.default_rng(seed), set(), 0
    assert run_command(study, "out", "participant", *OPTIONS) == 0
    for step in range(9):
        action = (
            rng.choice(["edit", "touch", "rerun", "group"])
            if step < 7
            else ("all", "group")[step - 7]
        )
        label = f"0{rng.integers(1, 4)}"
        if action == "edit":
            shuffle_labels(study, label, step)
            stale.add(label)
        elif action == "touch":
            one(study, f"sub-{label}*run-02*bold.nii.gz").touch()
        elif action in ("rerun", "all"):
            labels = [label] if action == "rerun" else ["01", "02", "03"]
            assert (
                run_command(study, "out", "participant", *OPTIONS, "--participant-label", *labels)
                == 0
            )
            stale -= set(labels)
        else:
            assert run_command(study, "out", "group") == bool(stale)
            for level in () if stale else ("participant", "group"):
                assert run_command(study, f"clean{step}", level, *OPTIONS) == 0
            if not stale:
                assert group_mean(Path("out")) == group_mean(Path(f"clean{step}"))
                n_compared += 1
    assert n_compared


def start(*arguments):
    command = [sys.executable, "-m", "nipype_decoding.cli", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def test_a_second_command_on_one_participant_waits(study, tmp_path):
    (tmp_path / "out/.locks").mkdir(parents=True)
    with FileLock(tmp_path / "out/.locks/sub-01"):
        process = start(study, "out", "participant", *OPTIONS, "--participant-label", "01")
        assert any("Waiting for another command" in line for line in process.stderr)
        assert not (tmp_path / "out/sub-01").exists()
    process.communicate(timeout=120)
    assert process.returncode == 0 and (tmp_path / "out/sub-01.html").exists()


def test_sigterm_leaves_no_worker(study, tmp_path):
    process = start(study, "out", "participant", *OPTIONS, "--plugin", "MultiProc")
    while not list(tmp_path.glob("out/.work/**/betas/_inputs.pklz")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    # The pipe closes only once every process that inherited it has ended.
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in errors


def test_results_of_release_0_1_give_their_group_test_and_report(tmp_path, monkeypatch, caplog):
    monkeypatch.undo()  # With figures.
    with tarfile.open(Path(__file__).parents[1] / "data/format1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    output = tmp_path / "out"
    participants = {path: path.read_bytes() for path in output.glob("sub-*/func/*")}
    names = [
        path.name
        for path in output.glob("group/*choice_stat-[pm]*_*")
        if "statmap.tsv" not in path.name
    ]
    before = {name: load_result(output, name).values for name in names if not name.endswith("json")}
    assert len(before) == 4
    assert (
        run_command(
            tmp_path / "study", output, "group", "--pipeline", "task-set", "--target", "choice"
        )
        == 0
    )
    for name, values in before.items():
        np.testing.assert_allclose(load_result(output, name).values, values, atol=1e-6)
    assert participants == {path: path.read_bytes() for path in participants}
    page = (output / "group.html").read_text()
    assert "3 participants" in page and "in 3 bins" in page and page.count("<img") > 3
