"""Writing a simulated study as a BIDS dataset with fMRIPrep derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import write_image
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath, write_table
from nipype_decoding.core.threads import threaded_map
from nipype_decoding.io.derivatives import SIMULATOR
from nipype_decoding.io.files import write_json
from nipype_decoding.io.layout import DEFAULT_SPACE
from nipype_decoding.simulate.anatomy import Anatomy
from nipype_decoding.simulate.bold import Noise, Site, brain, simulate_noise, simulate_signal


@dataclass(frozen=True)
class Experiment:
    """A task and the effects to plant. Change one with `dataclasses.replace`.

    `make_events` gets a random generator, the participant's number and the run's, both from 0.
    """

    task: str
    make_events: Callable[[np.random.Generator, int, int], pd.DataFrame]
    sites: Sequence[Site]
    n_runs: int
    n_volumes: int
    repetition_time: float
    noise: Noise = field(default_factory=Noise)
    make_behavior: Callable[[np.random.Generator], pd.DataFrame] | None = None
    """Gives ``behavior.tsv``: responses collected apart from the scans."""


def simulate_study(
    folder: FilePath,
    experiment: Experiment,
    *,
    n_participants: int = 12,
    space: Volume | None = None,
    own_anatomy: bool = False,
    seed: int = 0,
    num_threads: int | None = None,
) -> Path:
    """Write events, derivatives and an atlas of the sites (``sites.nii.gz``, ``sites.tsv``).

    `space` is the brain; by default `brain` at 3 mm. `folder` must be new or empty. With
    `own_anatomy` each participant is in a T1w space of their own, with transforms to the template.
    """
    root, space = Path(folder), brain() if space is None else space
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(f"{root} is not empty. Give a new folder for the simulated study.")
    (root / "derivatives/fmriprep").mkdir(parents=True)
    _write_atlas(root, experiment.sites, space)
    if experiment.make_behavior:
        write_table(experiment.make_behavior(np.random.default_rng(seed)), root / "behavior.tsv")
    jobs = [(person, run) for person in range(n_participants) for run in range(experiment.n_runs)]
    heads = [
        _write_anatomy(root, space, seed, person) if own_anatomy else space
        for person in range(n_participants)
    ]
    list(
        threaded_map(
            lambda job: _write_run(root, experiment, heads[job[0]], seed, *job), jobs, num_threads
        )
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


def _write_atlas(root: Path, sites: Sequence[Site], space: Volume) -> None:
    places = {site.name: site for site in sites}
    labels = np.zeros((1, len(space)), np.int16)
    for number, site in enumerate(places.values(), 1):
        labels[0, site.voxels(space.coordinates_mm)] = number
    write_image(_image(labels, space).slicer[..., 0], root / "sites.nii.gz")
    write_table(
        pd.DataFrame({"index": range(1, len(places) + 1), "name": list(places)}), root / "sites.tsv"
    )


def _image(values: np.ndarray, space: Volume) -> nib.Nifti1Image:
    return space.to_image(values, values.dtype.type(0))


def _write_mask(space: Volume, path: Path) -> None:
    write_image(nib.Nifti1Image(space.mask.astype(np.uint8), space.affine), path)


def _write_anatomy(root: Path, template: Volume, seed: int, person: int) -> Anatomy:
    anatomy, name = (
        Anatomy.random(template, np.random.default_rng([seed, person, 2000])),
        f"sub-{person + 1:02d}",
    )
    (folder := root / "derivatives/fmriprep" / name / "anat").mkdir(parents=True)
    anatomy.write(folder / f"{name}_from-T1w_to-{DEFAULT_SPACE}_mode-image_xfm.h5")
    anatomy.write(folder / f"{name}_from-{DEFAULT_SPACE}_to-T1w_mode-image_xfm.h5", inverse=True)
    _write_mask(template, folder / f"{name}_space-{DEFAULT_SPACE}_desc-brain_mask.nii.gz")
    return anatomy


def _write_run(
    root: Path, experiment: Experiment, head: Volume | Anatomy, seed: int, person: int, run: int
) -> None:
    if isinstance(head, Anatomy):
        space, points, label = head.space, head.to_template(head.space.coordinates_mm), "T1w"
    else:
        space, points, label = head, head.coordinates_mm, DEFAULT_SPACE
    rng, tr = np.random.default_rng([seed, person, run]), experiment.repetition_time
    events = experiment.make_events(rng, person, run)
    timing = {"RepetitionTime": tr, "SliceTimingCorrected": True, "StartTime": round(0.49 * tr, 3)}
    frame_times = timing["StartTime"] + tr * np.arange(experiment.n_volumes)
    series, confounds = simulate_noise(experiment.n_volumes, space, experiment.noise, rng)
    anatomy = np.random.default_rng([seed, person, 1000])
    series *= anatomy.lognormal(0, 0.3, len(space)).astype(np.float32)
    series += simulate_signal(events, frame_times, experiment.sites, points, [seed, person])
    series = (1 + series / 100) * anatomy.uniform(600, 1400, len(space)).astype(np.float32)

    name = f"sub-{person + 1:02d}"
    raw, derived = (each / name / "func" for each in (root, root / "derivatives/fmriprep"))
    for each in (raw, derived):
        each.mkdir(parents=True, exist_ok=True)
    stem = f"{name}_task-{experiment.task}_run-{run + 1:02d}"
    write_table(events, raw / f"{stem}_events.tsv")
    write_table(confounds, derived / f"{stem}_desc-confounds_timeseries.tsv")
    stem += f"_space-{label}_desc"
    bold = _image(series, space)
    bold.header.set_zooms((*bold.header.get_zooms()[:3], tr))
    write_image(bold, derived / f"{stem}-preproc_bold.nii.gz")
    write_json(timing, derived / f"{stem}-preproc_bold.json")
    _write_mask(space, derived / f"{stem}-brain_mask.nii.gz")
