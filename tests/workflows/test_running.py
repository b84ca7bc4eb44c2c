"""Dry runs, saved settings, the cache, and runs that are cut short."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import edit_table, load_result, one, outputs, run_command

from nipype_decoding.core.spaces import Volume
from nipype_decoding.interfaces import Analyze
from nipype_decoding.interfaces.base import Stage

OPTIONS = ["--target", "rule", "stimulus", "--radius-voxels", "1"]


def node_of(folder):
    """The participant and the stage, as in ("01", "betas") or ("01", "rule_statmap_wf")."""
    *_, parent, name = Path(folder).parts
    return re.search(r"/sub_(\w+)_wf/", str(folder))[1], parent if name == "analyze" else name


@pytest.fixture
def computed(monkeypatch):
    """The folders of the nodes that compute, as opposed to those that list or copy."""
    folders, run = [], Stage._run_interface

    def record(self, runtime):
        folders.extend([] if self.always_run else [node_of(runtime.cwd)])
        return run(self, runtime)

    monkeypatch.setattr(Stage, "_run_interface", record)
    return folders


def test_a_dry_run_lists_every_problem_and_reads_no_series(study, tmp_path, capsys):
    for path in study.rglob("*bold.nii.gz"):
        path.write_bytes(path.read_bytes()[:20_000])
    for run, name in ((1, "rule"), (3, "stimulus")):
        edit_table(
            one(study, f"sub-02*run-0{run}_events.tsv"), lambda t, name=name: t.drop(columns=name)
        )
    assert run_command(study, tmp_path / "out", "participant", *OPTIONS, "--dry-run") == 1
    text = capsys.readouterr().err
    assert (
        "sub-01: 3 runs of task switch" in text
        and "rule: 6 patterns from 3 runs; trials: A 96, B 96" in text
    )
    assert (
        "run-01_events.tsv: there is no column 'rule'" in text
        and "run-03_events.tsv: there is no column 'stimulus'" in text
    )
    assert " GB" in text and not (tmp_path / "out").exists()


@pytest.mark.usefixtures("_no_figures")
def test_saved_settings_repeat_a_run(study, tmp_path, capsys):
    options = [*OPTIONS, "--keep", "correct=1", "--no-center", "--atlas", "study/sites.nii.gz"]
    assert run_command(study, tmp_path / "a", "participant", *options) == 0
    assert (
        run_command(
            study,
            tmp_path / "b",
            "participant",
            "--config",
            tmp_path / "a/code/decoding_participant.toml",
        )
        == 0
    )
    assert outputs(tmp_path / "a") == outputs(tmp_path / "b")
    (tmp_path / "typo.toml").write_text("radius_voxel = 2")
    assert run_command(study, tmp_path / "c", "participant", "--config", "typo.toml") == 1
    assert "Did you mean 'radius-voxels'" in capsys.readouterr().err


@pytest.mark.usefixtures("_no_figures")
def test_exactly_the_affected_nodes_run_again(study, tmp_path, computed):
    def rerun(*options):
        computed.clear()
        assert run_command(study, tmp_path / "out", "participant", *OPTIONS, *options) == 0
        return {label for label, _ in computed}, {stage for _, stage in computed}

    decoders = {"rule_statmap_wf", "stimulus_statmap_wf", "report"}
    assert rerun("--nprocs", "1") == ({"01", "02"}, {"betas", *decoders})
    assert rerun("--nprocs", "2") == (set(), set())
    edit_table(one(study, "sub-02*run-01_events.tsv"), lambda table: table[1:])
    assert rerun() == ({"02"}, {"betas", *decoders})
    assert rerun("--radius-voxels", "2", "--overwrite") == ({"01", "02"}, decoders)
    one(tmp_path / "out", "sub-01*desc-rule_stat-accuracy_statmap.nii.gz").unlink()
    assert rerun("--radius-voxels", "2")[1] <= {"report"}
    assert one(tmp_path / "out", "sub-01*desc-rule_stat-accuracy_statmap.nii.gz")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_a_rerun_after_a_kill_at_each_stage_gives_the_same_and_repeats_nothing(
    study, tmp_path, computed, how
):
    options = ["participant", *OPTIONS, "--participant-label", "01"]
    assert run_command(study, tmp_path / "whole", *options) == 0
    stages = ["betas", "analyze", "save_rule_statmap", "report"]
    for stage in stages if how == signal.SIGKILL else stages[:1]:
        output = tmp_path / stage
        process = subprocess.Popen(
            [sys.executable, "-m", "nipype_decoding.cli", study, output, *options],
            stderr=subprocess.PIPE,
            text=True,
        )
        while not list(output.glob(f".work/**/{stage}/_inputs.pklz")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(how)
        errors = process.communicate(timeout=60)[1]
        assert (
            process.returncode == (130 if how == signal.SIGINT else -9)
            and "Traceback" not in errors
        )
        assert outputs(output).items() <= outputs(tmp_path / "whole").items()
        finished = {
            node_of(path.parent)
            for path in output.glob(".work/**/_0x*[0-9a-f].json")
            if "unfinished" not in path.name
        }
        computed.clear()
        assert run_command(study, output, *options) == 0
        assert outputs(output) == outputs(tmp_path / "whole") and not finished & set(computed)


@pytest.mark.usefixtures("_no_figures")
def test_a_killed_worker_fails_its_participant_and_no_other(study, tmp_path, monkeypatch, capsys):
    run = Analyze._run
    with monkeypatch.context() as patch:
        patch.setattr(
            Analyze,
            "_run",
            lambda self: os.kill(os.getpid(), 9) if "sub_01" in str(self._folder) else run(self),
        )
        assert (
            run_command(study, tmp_path / "out", "participant", *OPTIONS, "--plugin", "MultiProc")
            == 1
        )
    assert "sub-01: RuntimeError: its worker process was killed" in capsys.readouterr().err
    assert [path.name for path in tmp_path.glob("out/*.html")] == ["sub-02.html"]
    assert (
        run_command(study, tmp_path / "out", "participant", *OPTIONS, "--plugin", "MultiProc") == 0
    )
    assert np.isfinite(
        load_result(tmp_path / "out", "sub-01*rule_stat-accuracy_statmap.nii.gz").values
    ).all()


@pytest.mark.usefixtures("_no_figures")
def test_a_full_disk_is_named_and_leaves_no_half_written_file(study, tmp_path, monkeypatch, capsys):
    def fill(space, values, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Volume, "write", fill)
        assert run_command(study, tmp_path / "out", "participant", *OPTIONS) == 1
    errors = capsys.readouterr().err
    assert "No space left on device" in errors and "Traceback" not in errors
    assert not [path for path in tmp_path.glob("out/sub-*/func/*") if path.read_bytes() == b"half"]
    assert run_command(study, tmp_path / "out", "participant", *OPTIONS) == 0
