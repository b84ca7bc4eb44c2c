"""Files as users really have them give the result of clean ones."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import edit_table, load_result, one, run_command

from nipype_decoding.core.images import write_image
from nipype_decoding.io.confounds import MOTION, read_confounds

pytestmark = pytest.mark.usefixtures("_no_figures")
OPTIONS = ["--target", "rule", "--radius-voxels", "1", "--participant-label", "01"]


def maps(study, output, *options):
    assert run_command(study, output, "participant", *OPTIONS, *options) == 0
    return [
        load_result(output, f"*stat-{name}_statmap.nii.gz").values
        for name in ("accuracy", "effect")
    ]


def events(study):
    return sorted(study.glob("sub-01/func/*_events.tsv"))


def rewrite(change):
    return lambda study: [path.write_bytes(change(path.read_bytes())) for path in events(study)]


def tables(change):
    return lambda study: [edit_table(path, change) for path in events(study)]


def rename(*pairs):
    def change(study):
        for path in list(study.glob("derivatives/fmriprep/sub-01/func/*")):
            name = path.name
            for old, new in pairs:
                name = name.replace(old, new)
            path.rename(path.with_name(name))

    return change


def legacy_layout(study):
    (root := study / "derivatives/fmriprep").rename(study / "old")
    root.mkdir()
    (study / "old").rename(root / "fmriprep")
    (root / "fmriprep/dataset_description.json").unlink()


def milliseconds(study):
    tables(lambda t: t.assign(onset=t["onset"].astype(float) * 1000))(study)
    (study / "task-switch_events.json").write_text('{"onset": {"Units": "ms"}}')


def nudged_affine(study):
    image = nib.load(path := one(study, "sub-01*run-02*bold.nii.gz"))
    affine = image.affine.copy()
    affine[:3, 3] += 0.002
    write_image(nib.Nifti1Image(np.asarray(image.dataobj), affine), path)


def other_spaces(study):
    for path in list(study.glob("derivatives/fmriprep/sub-01/func/*space-*")):
        for name in ("space-T1w", "space-MNI152NLin2009cAsym_res-2", "echo-1"):
            path.with_name(path.name.replace("space-MNI152NLin2009cAsym", name)).write_text(
                "not read"
            )


HARMLESS = {
    "CRLF, BOM and empty rows": rewrite(lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n\r\n")),
    "stray spaces": rewrite(lambda b: b.replace(b"\t", b" \t ")),
    "decimal commas": rewrite(lambda b: b.replace(b".", b",")),
    "letter case": tables(lambda t: t.rename(columns=str.upper)),
    "duplicate and shuffled rows": tables(
        lambda t: pd.concat([t, t[:5]]).sample(frac=1, random_state=0)
    ),
    "labels 01 and 1": tables(lambda t: t.replace({"rule": {"A": "01", "B": "1"}})),
    "labels NA and None": tables(lambda t: t.replace({"rule": {"A": "NA", "B": "None"}})),
    "awkward labels": tables(
        lambda t: t.replace({"rule": {"A": "constant", "B": "é face-left $x"}})
    ),
    "unpadded runs and old confounds": rename(("run-0", "run-"), ("timeseries", "regressors")),
    "legacy layout": legacy_layout,
    "milliseconds with units": milliseconds,
    "affines 0.002 mm apart": nudged_affine,
    "other spaces and echoes": other_spaces,
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_the_result_is_that_of_the_clean_files(study, tmp_path, kind):
    clean = maps(study, tmp_path / "clean")
    HARMLESS[kind](study)
    for found, expected in zip(maps(study, tmp_path / "changed"), clean, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_masks_are_intersected_and_bad_voxels_dropped_and_counted(study, tmp_path):
    mask, bold = (nib.load(one(study, f"sub-01*run-02*{end}.nii.gz")) for end in ("mask", "bold"))
    inside, series = np.asarray(mask.dataobj), np.asarray(bold.dataobj)
    first, second, third = map(tuple, np.argwhere(inside)[:3])
    count, inside[first], series[second], series[third][7] = inside.sum(), 0, 5, np.nan
    for image, data in ((mask, inside), (bold, series)):
        write_image(nib.Nifti1Image(data, image.affine), image.get_filename())
    assert np.isfinite(maps(study, tmp_path / "out")[0]).sum() == count - 3
    accuracy = nib.load(one(tmp_path / "out", "*accuracy_statmap.nii.gz")).get_fdata()
    assert np.isnan([accuracy[first], accuracy[second], accuracy[third]]).all()
    sidecar = json.loads(one(tmp_path / "out", "*_trials.json").read_text())
    assert (sidecar["VoxelsInMasks"], sidecar["VoxelsUsed"]) == (count - 1, count - 3)
    sizes = load_result(tmp_path / "out", "*stat-size_statmap.nii.gz").values
    assert sizes.max() == 7 and sizes.min() < 5


def test_events_outside_the_run_and_missing_values_are_counted(study, tmp_path, capsys):
    def damage(table):
        table.loc[[0, 1], "onset"], table.loc[2, "rule"], table.loc[3, "duration"] = (
            ["-40", "900"],
            "n/a",
            "n/a",
        )
        return table

    edit_table(events(study)[0], damage)
    maps(study, tmp_path / "out")
    for text in (capsys.readouterr().err, (tmp_path / "out/sub-01.html").read_text()):
        assert "run-01_events.tsv: 2 trials lay outside the run" in text
    assert pd.read_table(one(tmp_path / "out", "*_trials.tsv")).groupby("run")[
        "n_trials"
    ].sum().tolist() == [61, 64, 64]


def test_reaction_times_in_milliseconds_need_their_unit_where_they_are_used(
    study, tmp_path, capsys
):
    tables(lambda t: t.assign(response_time=["n/a", *range(500, 563)]))(study)
    maps(study, tmp_path / "unused")
    assert (
        run_command(study, tmp_path / "out", "participant", *OPTIONS, "--rt-model", "modulating")
        == 1
    )
    assert "milliseconds" in capsys.readouterr().err
    (study / "task-switch_events.json").write_text('{"response_time": {"Units": "milliseconds"}}')
    maps(study, tmp_path / "out", "--rt-model", "modulating")
    assert "3 trials had no response" in one(tmp_path / "out", "*_trials.json").read_text()


def test_a_region_that_is_empty_in_one_person_is_nan_for_them(study, tmp_path):
    atlas = np.asarray(nib.load(study / "sites.nii.gz").dataobj)
    for folder in (study, study / "derivatives/fmriprep"):
        (folder / "sub-03/func").mkdir(parents=True)
        for path in folder.glob("sub-02/func/*"):
            shutil.copy(path, folder / "sub-03/func" / path.name.replace("sub-02", "sub-03"))
    mask = nib.load(path := one(study, "sub-01*run-01*mask.nii.gz"))
    write_image(nib.Nifti1Image(np.asarray(mask.dataobj) * (atlas != 2), mask.affine), path)
    for level in ("participant", "group"):
        assert (
            run_command(
                study,
                tmp_path / "out",
                level,
                "--target",
                "rule",
                "--atlas",
                study / "sites.nii.gz",
            )
            == 0
        )
    own = [
        load_result(tmp_path / "out", f"sub-0{i}*accuracy_regions.tsv").values[0] for i in (1, 2)
    ]
    assert np.isnan(own[0]).tolist() == [False, True, False, False]
    assert (
        load_result(tmp_path / "out/group", "*rule_stat-mean_regions.tsv").values[0, 1] == own[1][1]
    )
    assert "region &#39;2&#39; has no voxel" in (tmp_path / "out/group.html").read_text()


def test_real_confounds_of_each_naming_give_every_strategy(real_data):
    for path in real_data.glob("fmriprep_outputs/confounds_nilearn/test*.tsv"):
        strategies = ["motion24", "wm_csf", "global_signal", "compcor", "scrub"]
        confounds = read_confounds(path, strategies, path.with_suffix(".json"))
        assert (
            confounds.notna().all(axis=None)
            and confounds.filter(regex="^(trans|rot)_").shape[1] == 24
        )
        assert (
            1 <= confounds.filter(like="comp_cor").shape[1] <= 6
            and confounds.filter(like="cosine").shape[1]
        )
        assert not confounds.T.duplicated().any()
        assert list(read_confounds(path, ["motion"]))[:6] == list(MOTION)


def add_images(stem, n_volumes, repetition_time, rng):
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem = f"{stem}_space-MNI152NLin2009cAsym_desc"
    write_image(
        nib.Nifti1Image(rng.normal(500, 5, (5, 5, 5, n_volumes)), np.eye(4)),
        f"{stem}-preproc_bold.nii.gz",
    )
    write_image(nib.Nifti1Image(np.ones((5, 5, 5)), np.eye(4)), f"{stem}-brain_mask.nii.gz")
    with open(f"{stem}-preproc_bold.json", "w") as file:  # noqa: PTH123
        json.dump({"RepetitionTime": repetition_time}, file)


@pytest.mark.slow
def test_dmcc_runs_with_its_real_events_and_confounds(real_data, tmp_path):
    study = shutil.copytree(
        real_data / "dmcc55b_task_switching", tmp_path / "study", copy_function=shutil.copyfile
    )
    for folder in (study, *study.rglob("*/")):
        folder.chmod(0o755)
    rng = np.random.default_rng(0)
    for path in study.rglob("*_desc-confounds_regressors.tsv"):
        add_images(
            path.with_name(path.name.split("_desc")[0]),
            len(pd.read_table(path)),
            1.2,
            rng,
        )
    options = [
        "--pipeline",
        "task-set",
        "--target",
        "trial_cue",
        "trial_switch",
        "--rt-model",
        "additive",
    ]
    options += ["--fmriprep-dir", study / "derivatives/fmriprep-1.3.2", "--radius-voxels", "1"]
    for level in ("participant", "group"):
        assert run_command(study, tmp_path / "out", level, *options) == 0
    trials = pd.read_table(one(tmp_path / "out", "sub-f1027ao*trialcue_trials.tsv"))
    correct = sum(
        pd.read_table(path)["response_accuracy"].sum()
        for path in study.glob("sub-f1027ao/*/func/*events.tsv")
    )
    assert (
        trials["n_trials"].sum() == correct and trials["run"][0] == "ses-wave1bas_acq-mb4AP_run-1"
    )
    assert load_result(
        tmp_path / "out/group", "*trialcue_stat-mean_statmap.nii.gz"
    ).values.mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("ds000105", ["--target", "trial_type"]),
        ("ds000114", ["--target", "trial_type"]),
        ("ds002", ["--target", "Response", "--rt-model", "modulating"]),
        ("ds102", ["--target", "Stimulus"]),
        ("ds002013", ["--target", "sector_1"]),
        ("ds002734", ["--target", "trial_type", "--keep", "trial_type=stim,resp"]),
        (
            "ds002739",
            [
                "--target",
                "trial_type",
                "--keep",
                "trial_type=dot_stim_validtrials,rating_stim_validtrials",
            ],
        ),
    ],
)
def test_real_events_files_run(real_data, tmp_path, dataset, options):
    path = sorted((real_data / "bids_events" / dataset).rglob("*_events.tsv"))[0]
    (study := tmp_path / "study").mkdir()
    shutil.copyfile(path, study / "task-x_events.tsv")  # Inherited by both runs.
    table = pd.read_table(path)
    for run in (1, 2):
        stem = study / f"derivatives/fmriprep/sub-01/func/sub-01_task-x_run-{run}"
        add_images(stem, int(table["onset"].max() / 2) + 15, 2.0, np.random.default_rng(run))
    assert (
        run_command(
            study,
            tmp_path / "out",
            "participant",
            *options,
            "--confounds",
            "none",
            "--radius-voxels",
            "1",
        )
        == 0
    )
    result = load_result(tmp_path / "out", "*accuracy_statmap.nii.gz")
    assert result.values.mean() == pytest.approx(result.samples["chance"][0], abs=0.15)
    counts = pd.read_table(one(tmp_path / "out", "*_trials.tsv"), dtype={options[1]: str}).query(
        "run == 1"
    )
    labels = pd.read_table(path, dtype=str).drop_duplicates()[options[1]].str.strip()
    assert all(
        0.9 * (labels == row[1]).sum() <= row[2] <= (labels == row[1]).sum()
        for row in counts.to_numpy()
    )
