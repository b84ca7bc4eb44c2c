"""Finding runs in trees rebuilt from fMRIPrep's own lists of outputs."""

import json
import re
from pathlib import Path

import pytest
from bids.layout import parse_file_entities

from nipype_decoding import InputError
from nipype_decoding.io.layout import find_runs, list_participants
from nipype_decoding.io.names import make_labels, parse_name


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("{}")


def rebuild(root, listing):
    """An empty-file copy of a listing, with zero-padded raw events for each run."""
    names = [re.search(r"sub-[^/_]+/.*\.\w+$", line) for line in listing.read_text().split()]
    names = [name[0] for name in names if name and "/func/" in name[0]]
    touch(root / "derivatives/fmriprep", names)
    for name in names:
        if stem := re.match(
            r"(.*?)(_echo-\d)?_(desc-confounds|desc-hmc_boldref|bold_confounds)", name
        ):
            padded = re.sub(r"run-(\d)(?!\d)", r"run-0\1", stem[1])
            touch(root, [f"{padded}_events.tsv"])
            (root / f"{padded}_bold.json").write_text('{"RepetitionTime": 2}')
    return list_participants(root / "derivatives/fmriprep")[0], re.search(
        r"task-([^_]+)", names[0]
    )[1]


def test_every_release_pairs_each_run_with_its_own_files(real_data, tmp_path):
    listings = sorted(real_data.glob("fmriprep_outputs/ci_listings/*/*.txt"))
    listings += sorted(real_data.glob("fmriprep_outputs/*/file_listing.txt"))
    paired = 0
    for i, listing in enumerate(listings):
        root = tmp_path / str(i)
        label, task = rebuild(root, listing)
        if not re.search(r"space-\S+_desc-preproc_bold.nii", listing.read_text()):
            with pytest.raises(InputError, match=r"before fMRIPrep 1\.2|--level"):
                find_runs(root, label, task)
            continue
        participant = find_runs(root, label, task)
        assert participant.space.startswith("MNI152NLin2009cAsym"), listing
        assert len({run.name for run in participant.runs}) == len(participant.runs)
        for run in participant.runs:
            paths = run.bold, run.mask, run.confounds, run.events
            assert len({tuple(re.findall(r"run-0*(\d+)", path.name)) for path in paths}) == 1
            assert participant.space.split(":")[0] in run.mask.name
        paired += 1
    assert paired > 35


def test_every_release_pairs_its_surface_series(real_data, tmp_path):
    listings = sorted(real_data.glob("fmriprep_outputs/ci_listings/*/*.txt"))
    found = []
    for i, listing in enumerate(listings):
        label, task = rebuild(root := tmp_path / str(i), listing)
        pattern = r"space-(fs\w+?)_(?:hemi-L|den-91k_bold.dtseries|bold.func)"
        for space in set(re.findall(pattern, listing.read_text())):
            for run in find_runs(root, label, task, space).runs:
                assert space in run.bold.name and run.mask is None
                if run.bold.suffix == ".gii":
                    assert run.right_bold.name == run.bold.name.replace("hemi-L", "hemi-R")
            found.append(space)
    assert set(found) == {"fsaverage5", "fsnative", "fsLR"} and len(found) > 30


def tree(root, runs, spaces=("space-T1w",), sidecar=None, raw=None):
    for run in runs:
        session = run.split("_")[0] + "/" if run.startswith("ses") else ""
        stem = f"derivatives/fmriprep/sub-1/{session}func/sub-1_task-x_{run}"
        for space in spaces:
            touch(
                root,
                [f"{stem}_{space}_desc-{end}.nii.gz" for end in ("preproc_bold", "brain_mask")],
            )
            (root / f"{stem}_{space}_desc-preproc_bold.json").write_text(json.dumps(sidecar or {}))
    touch(root, ["task-x_events.tsv"])
    (root / "task-x_bold.json").write_text(
        json.dumps({"RepetitionTime": 2} if raw is None else raw)
    )
    return root


def test_runs_sort_as_numbers_and_own_events_beat_inherited_ones(tmp_path):
    touch(
        tree(tmp_path, ["run-1", "run-10", "run-2"]), ["sub-1/func/sub-1_task-x_run-01_events.tsv"]
    )
    runs = find_runs(tmp_path, "1").runs
    assert [run.name for run in runs] == ["1", "2", "10"]
    assert [run.events.parent == tmp_path for run in runs] == [False, True, True]


def test_runs_may_differ_in_other_entities_alone(tmp_path):
    names = ["ses-a_dir-AP", "ses-a_dir-PA", "ses-b_dir-AP"]
    assert [run.name for run in find_runs(tree(tmp_path, names), "1").runs] == names
    touch(
        tmp_path / "derivatives/fmriprep/sub-1",
        [f"ses-{s}/anat/sub-1_desc-preproc_T1w.nii.gz" for s in "ab"],
    )
    with pytest.raises(InputError, match="own anatomical reference"):
        find_runs(tmp_path, "1")


def test_variants_of_a_space_must_be_chosen(tmp_path):
    tree(
        tmp_path, ["run-1"], ["space-T1w", "space-Kids_cohort-1_res-2", "space-Kids_cohort-2_res-2"]
    )
    with pytest.raises(
        InputError, match="'Kids:cohort-1:res-2', 'Kids:cohort-2:res-2' with --space"
    ):
        find_runs(tmp_path, "1")
    assert "cohort-2" in find_runs(tmp_path, "1", space="Kids:cohort-2").runs[0].mask.name


@pytest.mark.parametrize(
    ("sidecar", "expected"),
    [({"StartTime": 0.7}, 0.7), ({"SliceTimingCorrected": False}, 0), ({}, 0.9)],
)
def test_start_time_follows_slice_timing_correction(tmp_path, sidecar, expected):
    tree(
        tmp_path, ["run-1"], sidecar=sidecar, raw={"RepetitionTime": 2, "SliceTiming": [0, 1.8, 1]}
    )
    assert find_runs(tmp_path, "1").runs[0].start_time == expected


def test_a_missing_repetition_time_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"preproc_bold\.nii\.gz must give RepetitionTime"):
        find_runs(tree(tmp_path, ["run-1"], raw={}), "1")


def test_targets_never_share_a_file_name():
    targets = ["trial_type", "trialtype", "Rule", "rule", "规则", "刺激", "a+b", "../x"]
    labels = make_labels(targets)
    assert len({label.lower() for label in labels}) == len(targets)
    assert all(label.isascii() and label.isalnum() for label in labels)
    assert make_labels(["trial_type", "rule+stimulus"]) == ["trialtype", "ruleXstimulus"]


@pytest.mark.parametrize(
    "name",
    [
        "sub-01_ses-pre_task-a+b_acq-mb4_ce-x_rec-y_dir-AP_run-010_echo-2_part-mag_bold.nii.gz",
        "sub-01_run-2_task-x_space-MNI152NLin6Asym_res-2_desc-preproc_bold.json",
        "sub-01_task-x_hemi-L_space-fsaverage5_bold.func.gii",
        "sub-01_task-x_space-fsLR_den-91k_bold.dtseries.nii",
        "sub-01_task-go-nogo_unknown-key_events.tsv",
        "sub-01_task-x_space-fsaverage5_hemi-L.func.gii",
        "task-x_events.tsv",
        "events.json",
    ],
)
def test_names_are_read_as_pybids_reads_them(name):
    short = {"subject": "sub", "session": "ses", "acquisition": "acq", "ceagent": "ce"}
    short |= {"reconstruction": "rec", "direction": "dir"}
    theirs = {short.get(key, key): value for key, value in parse_file_entities(f"/{name}").items()}
    assert parse_name(Path(name)) == theirs
