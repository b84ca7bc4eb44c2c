"""Writing a simulated study as a BIDS dataset with fMRIPrep derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.eeg.recording import import_mne
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import write_json
from nipype_decoding.core.images import write_image
from nipype_decoding.core.spaces import Grid, Surface, Volume
from nipype_decoding.core.tables import FilePath, write_table
from nipype_decoding.core.threads import threaded_map
from nipype_decoding.io.description import SIMULATOR
from nipype_decoding.io.layout import DEFAULT_SPACE
from nipype_decoding.simulate.anatomy import Anatomy
from nipype_decoding.simulate.bold import Noise, Site, brain, simulate_noise, simulate_signal


@dataclass(frozen=True)
class Experiment:
    """A task and the effects to plant. Change one with `dataclasses.replace`.

    Parameters
    ----------
    task
        Its name in the files.
    make_events
        Gives a run's events from a random generator, the participant's number and the run's, both
        from 0.
    sites
        The effects.
    n_runs, n_volumes, repetition_time
        Per participant, per run, and in seconds.
    noise
        What is added to them.
    make_tables, make_epochs
        Give tables beside the scans, and M/EEG epochs.
    """

    task: str
    make_events: Callable[[np.random.Generator, int, int], pd.DataFrame]
    sites: Sequence[Site]
    n_runs: int
    n_volumes: int
    repetition_time: float
    noise: Noise = field(default_factory=Noise)
    make_tables: Callable[[np.random.Generator], dict[str, pd.DataFrame]] | None = None
    """Gives tables by file name, such as responses collected apart from the scans."""
    make_epochs: Callable[[pd.DataFrame, np.random.Generator], Any] | None = None
    """Gives a participant's MNE epochs, from the events of all their runs."""


def simulate_study(
    folder: FilePath,
    experiment: Experiment,
    *,
    n_participants: int = 12,
    space: Grid | None = None,
    own_anatomy: bool = False,
    seed: int = 0,
    num_threads: int | None = None,
) -> Path:
    """Write events, derivatives and an atlas of the sites (``sites.nii.gz``, ``sites.tsv``).

    Parameters
    ----------
    folder
        It must be new or empty.
    experiment
        The task and its effects.
    n_participants
        How many people do it.
    space
        By default `brain` at 3 mm. With `cortex`, the atlas is ``sites.dscalar.nii``.
    own_anatomy
        Put each participant in a T1w volume of their own, with transforms to the template.
    seed, num_threads
        The files depend on the seed alone.

    Returns
    -------
    Path
        The folder.
    """
    root = Path(folder)
    space = brain() if space is None else space
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(f"{root} is not empty. Give a new folder for the simulated study.")
    if experiment.make_epochs:
        import_mne()
    (root / "derivatives/fmriprep").mkdir(parents=True)
    _write_atlas(root, experiment.sites, space)
    if experiment.make_tables:
        for name, table in experiment.make_tables(np.random.default_rng(seed)).items():
            write_table(table, root / name)
    jobs = [(person, run) for person in range(n_participants) for run in range(experiment.n_runs)]
    heads = [
        _write_anatomy(root, space, seed, person)
        if own_anatomy and isinstance(space, Volume)
        else space
        for person in range(n_participants)
    ]
    events = list(
        threaded_map(
            lambda job: _write_run(root, experiment, heads[job[0]], seed, *job), jobs, num_threads
        )
    )
    for person in range(n_participants if experiment.make_epochs else 0):
        _write_epochs(
            root,
            experiment,
            events[person * experiment.n_runs :][: experiment.n_runs],
            seed,
            person,
        )
    timing = {"TaskName": experiment.task, "RepetitionTime": experiment.repetition_time}
    write_json(timing, root / f"task-{experiment.task}_bold.json")
    description = {
        "Name": "Simulated data",
        "BIDSVersion": "1.10.0",
        "GeneratedBy": [{"Name": SIMULATOR}],
    }
    write_json(
        description | {"DatasetType": "derivative"},
        root / "derivatives/fmriprep/dataset_description.json",
    )
    write_json(description, root / "dataset_description.json")
    return root


def _write_epochs(
    root: Path, experiment: Experiment, runs: list[pd.DataFrame], seed: int, person: int
) -> None:
    assert experiment.make_epochs
    events = pd.concat([table.assign(run=i + 1) for i, table in enumerate(runs)], ignore_index=True)
    epochs = experiment.make_epochs(events, np.random.default_rng([seed, person, 3000]))
    name = f"sub-{person + 1:02d}"
    folder = root / "derivatives/eeg" / name / "eeg"
    folder.mkdir(parents=True)
    epochs.save(folder / f"{name}_task-{experiment.task}_epo.fif", verbose="error")


def _write_atlas(root: Path, sites: Sequence[Site], space: Grid) -> None:
    # Sites that share a name are one region.
    places = {site.name: site for site in sites}
    labels = np.zeros((1, len(space)), np.int16)
    for number, site in enumerate(places.values(), 1):
        labels[0, site.voxels(space.coordinates_mm)] = number
    if isinstance(space, Volume):
        write_image(_image(labels, space).slicer[..., 0], root / "sites.nii.gz")
    else:
        space.write(labels, root / "sites.dscalar.nii")
    write_table(
        pd.DataFrame({"index": range(1, len(places) + 1), "name": list(places)}), root / "sites.tsv"
    )


def _image(values: np.ndarray, space: Volume) -> nib.Nifti1Image:
    return space.to_image(values, values.dtype.type(0))


def _write_mask(space: Volume, path: Path) -> None:
    write_image(nib.Nifti1Image(space.mask.astype(np.uint8), space.affine), path)


def _write_anatomy(root: Path, template: Volume, seed: int, person: int) -> Anatomy:
    anatomy = Anatomy.random(template, np.random.default_rng([seed, person, 2000]))
    name = f"sub-{person + 1:02d}"
    folder = root / "derivatives/fmriprep" / name / "anat"
    folder.mkdir(parents=True)
    anatomy.write(folder / f"{name}_from-T1w_to-{DEFAULT_SPACE}_mode-image_xfm.h5")
    anatomy.write(folder / f"{name}_from-{DEFAULT_SPACE}_to-T1w_mode-image_xfm.h5", inverse=True)
    _write_mask(template, folder / f"{name}_space-{DEFAULT_SPACE}_desc-brain_mask.nii.gz")
    return anatomy


def _write_run(
    root: Path, experiment: Experiment, head: Grid | Anatomy, seed: int, person: int, run: int
) -> pd.DataFrame:
    space: Grid
    if isinstance(head, Anatomy):
        space = head.space
        points = head.to_template(head.space.coordinates_mm)
        label = "T1w"
    else:
        space = head
        points = head.coordinates_mm
        label = DEFAULT_SPACE
    rng = np.random.default_rng([seed, person, run])
    tr = experiment.repetition_time
    events = experiment.make_events(rng, person, run)

    # fMRIPrep corrects slice timing to the middle of the acquisition.
    timing = {"RepetitionTime": tr, "SliceTimingCorrected": True, "StartTime": round(0.49 * tr, 3)}
    frame_times = timing["StartTime"] + tr * np.arange(experiment.n_volumes)
    series, confounds = simulate_noise(experiment.n_volumes, space, experiment.noise, rng)

    # Each voxel's noise level and baseline are the same in all of a participant's runs.
    anatomy = np.random.default_rng([seed, person, 1000])
    series *= anatomy.lognormal(0, 0.3, len(space)).astype(np.float32)
    series += simulate_signal(events, frame_times, experiment.sites, points, [seed, person])
    series = (1 + series / 100) * anatomy.uniform(600, 1400, len(space)).astype(np.float32)

    name = f"sub-{person + 1:02d}"
    raw = root / name / "func"
    derived = root / "derivatives/fmriprep" / name / "func"
    raw.mkdir(parents=True, exist_ok=True)
    derived.mkdir(parents=True, exist_ok=True)
    stem = f"{name}_task-{experiment.task}_run-{run + 1:02d}"
    write_table(events, raw / f"{stem}_events.tsv")
    write_table(confounds, derived / f"{stem}_desc-confounds_timeseries.tsv")
    if isinstance(space, Surface):
        for side, image in zip("LR", space.to_gifti(series), strict=True):
            image.to_filename(derived / f"{stem}_hemi-{side}_space-fsaverage5_bold.func.gii")
            write_json(timing, derived / f"{stem}_hemi-{side}_space-fsaverage5_bold.json")
        return events
    assert isinstance(space, Volume)
    stem += f"_space-{label}_desc"
    bold = _image(series, space)
    bold.header.set_zooms((*bold.header.get_zooms()[:3], tr))
    write_image(bold, derived / f"{stem}-preproc_bold.nii.gz")
    write_json(timing, derived / f"{stem}-preproc_bold.json")
    _write_mask(space, derived / f"{stem}-brain_mask.nii.gz")
    return events
