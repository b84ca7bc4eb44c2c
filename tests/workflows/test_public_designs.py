"""Public datasets' unedited events, with simulated series, through the command."""

import json
import shutil
from typing import NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import load_result, one, run_command
from validity.noise import autocorrelated, responses

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_no_figures")]
SHAPE = (21, 6, 5)
"""One region per slice. The first holds the effect."""


class Dataset(NamedTuple):
    events: str
    tr_s: float
    classes: object
    options: str
    n_volumes: tuple = ()


DATASETS = {
    "ds003548": Dataset(
        "*", 2, "trial_type", "--target trial_type --keep trial_type=happy,sad,angry,neutral"
    ),
    "ds001506": Dataset("*", 2, "stimulus_id", "--target stimulus_id --keep event_type=1"),
    "ds003342": Dataset(
        "*",
        2,
        lambda events: events["trial_type"].str.extract("_(Typical|Atypical)")[0],
        "--target trial_type --classes usual=*_Typical unusual=*_Atypical",
    ),
    "ds000233": Dataset(
        "*",
        2,
        "taxonomy",
        "--task beh tax --target taxonomy --train bids:task=beh --test bids:task=tax",
    ),
    "ds002306": Dataset("*", 2, "trial_type", "--target trial_type"),
    "ds004562": Dataset(
        "*fmri*",
        2.3,
        "stimulus_direction",
        "--target stimulus_direction --leave-out session_number",
    ),
    "ds000140": Dataset(
        "*",
        2,
        lambda events: (events["temperature"] > 44.8).where(events["temperature"].notna()),
        "--target temperature --classes warm=42.*,43.*,44.* hot=45.*,46.*,47.* --cumulative-onsets",
        n_volumes=(209, 209, 191, 209, 209, 209, 191, 209, 209),
    ),
    "ds004636": Dataset("*twoByTwo*", 0.68, "events:task", "--target events:task --n-folds 5"),
}


def add_series(study, dataset):
    rng, codes, start_s = np.random.default_rng(0), {}, 0
    for number, path in enumerate(sorted(study.rglob(f"{dataset.events}_events.tsv"))):
        events = pd.read_table(path)
        onsets = events["onset"] - start_s
        n_volumes = int((onsets + events["duration"]).max() / dataset.tr_s) + 8
        if dataset.n_volumes:
            n_volumes = dataset.n_volumes[number]
            start_s += n_volumes * dataset.tr_s
        labels = dataset.classes
        labels = labels(events) if callable(labels) else events[labels.removeprefix("events:")]
        patterns = np.ones((len(events), np.prod(SHAPE)))
        for label in labels.dropna().unique():
            patterns[labels == label, :30] += codes.setdefault(label, rng.standard_normal(30))
        shapes = responses(onsets, events["duration"].fillna(1).to_numpy(), n_volumes, dataset.tr_s)
        shapes = np.nan_to_num(shapes) / np.nanmedian(shapes.max(axis=0))
        series = 100 + autocorrelated(rng, n_volumes, patterns.shape[1]) + shapes @ patterns

        name = path.name.removesuffix("_events.tsv")
        name = name if name.startswith("sub-") else f"sub-01_{name}"
        owners = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        folder = study.joinpath("derivatives/fmriprep", *owners, "func")
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{folder / name}_space-T1w_desc"
        save(series.T.reshape(*SHAPE, -1), f"{stem}-preproc_bold.nii.gz")
        save(np.ones(SHAPE), f"{stem}-brain_mask.nii.gz")
        folder.joinpath(f"{stem}-preproc_bold.json").write_text(
            json.dumps({"RepetitionTime": dataset.tr_s})
        )
    save(np.indices(SHAPE)[0] + 1, study / "slices.nii.gz")


def save(values, path):
    nib.Nifti1Image(values.astype("f4"), np.eye(4)).to_filename(path)


def copy_of(real_data, name, tmp_path):
    study = tmp_path / "study"
    shutil.copytree(real_data / "bids_events" / name, study, copy_function=shutil.copyfile)
    for folder in (study, *study.rglob("*/")):
        folder.chmod(0o755)
    add_series(study, DATASETS[name])
    return study, "out", "participant", "--confounds", "none", "--atlas", study / "slices.nii.gz"


@pytest.mark.parametrize("name", DATASETS)
def test_the_natural_analysis_finds_the_effect_and_chance_elsewhere(name, real_data, tmp_path):
    assert run_command(*copy_of(real_data, name, tmp_path), *DATASETS[name].options.split()) == 0
    result = load_result(tmp_path / "out", "*stat-accuracy_regions.tsv")
    planted, *others = result.values[0]
    chance = result.samples["chance"].iloc[0]
    distinctness = load_result(tmp_path / "out", "*stat-distinctness_regions.tsv").values[0]
    assert distinctness[0] > 3 * distinctness[1:].max() and planted > chance + 0.3
    assert abs(np.mean(others) - chance) < 3 * np.std(others, ddof=1) / np.sqrt(len(others))


def test_the_trial_table_has_the_users_own_columns(real_data, tmp_path):
    options = ["--task", "tax", "--target", "taxonomy", "--samples", "lss", "--save-patterns"]
    assert run_command(*copy_of(real_data, "ds000233", tmp_path), *options) == 0
    table = pd.read_table(one(tmp_path / "out", "*_evidence.tsv")).query("region == 1")
    events = pd.read_table(one(tmp_path / "study", "*task-tax_run-1_events.tsv"))
    columns = ["onset", "taxonomy", "stim_file", "mirror"]
    assert table.loc[table["run"] == 1, columns].values.tolist() == events[columns].values.tolist()
    assert (table["predicted"] == table["taxonomy"]).mean() > 0.6
    assert len(load_result(tmp_path / "out", "*stat-patterns_statmap.nii.gz")) == len(table)


def test_a_classifier_is_applied_to_classes_that_it_never_saw(real_data, tmp_path):
    options = (
        "--target trial_type --apply --task beh tax --train "
        "trial_type=bird_eating,insect_eating bids:task=beh --test bids:task=tax"
    )
    assert run_command(*copy_of(real_data, "ds000233", tmp_path), *options.split()) == 0
    table = pd.read_table(one(tmp_path / "out", "*_evidence.tsv")).query("region == 1")
    evidence = table.groupby("trial_type")["evidence_bird_eating"].mean()
    assert evidence["bird_running"] > 0 > evidence["insect_running"]
