"""Simulate studies, analyze them, and point to the reports."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from nipype_decoding import cli
from nipype_decoding.core.errors import InputError

_VOXEL_MM = 8.0  # Coarse, so that the demo is quick.
_OPTIONS = {
    "task-set": ["--target", "rule", "stimulus", "response", "--cue", "cue"],
    "visibility": ["--target", "choice", "--by", "visibility"],
    "distance-to-bound": [
        "--target",
        "animacy",
        "--exemplar",
        "exemplar",
        "--behavior-file",
        "{}/behavior.tsv",
    ],
    "rsa": ["--target", "image", "--model-rdm", "{}/pixels.tsv", "{}/meanings.tsv"],
    "encoding": [
        "--target",
        "image",
        "--features",
        "{}/features.tsv",
        "--prior",
        "{}/prior.tsv",
        "--reconstruct",
        "map",
        "ml",
        "pixels",
    ],
    "time-resolved": ["--target", "category", "--eeg-window-s", "0.02"],
    "eeg-informed": [
        "--target",
        "category",
        "--strength",
        "coherence",
        "--component",
        "early=0.1,0.25",
        "late=0.3,0.6",
    ],
}
_PLACES = ["--radius-mm", "12", "--atlas", "{}/sites.nii.gz", "--atlas-labels", "{}/sites.tsv"]
_BY_DEFAULT = ["task-set", "visibility", "distance-to-bound"]
_NEED_MNE = ["time-resolved", "eeg-informed"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the demo and return its exit status."""
    parser = argparse.ArgumentParser(prog="nipype-decoding-demo", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the simulated studies and results go")
    parser.add_argument(
        "--pipeline",
        choices=list(_OPTIONS),
        nargs="+",
        default=_BY_DEFAULT + _NEED_MNE if find_spec("mne") else _BY_DEFAULT,
        help="default: the first three, and with MNE the last two",
    )
    parser.add_argument(
        "--n-participants", type=int, choices=range(2, 101), metavar="N", help="default: 10 or 15"
    )
    arguments = parser.parse_args(argv)
    print(
        "These data are simulated. Their effects are planted, and say nothing about the brain.",
        flush=True,
    )
    try:
        for pipeline in arguments.pipeline:
            status = _demonstrate(pipeline, arguments.folder / pipeline, arguments.n_participants)
            if status:
                return status
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    for pipeline in arguments.pipeline:
        print(
            f"Report on the simulated {pipeline} study: "
            f"{(arguments.folder / pipeline).absolute()}/results/group.html"
        )
    return 0


def _demonstrate(pipeline: str, folder: Path, n_participants: int | None) -> int:
    from nipype_decoding import simulate  # Slow; --help must not wait.
    from nipype_decoding.io.description import is_simulated
    from nipype_decoding.io.layout import list_participants

    experiment = {
        "task-set": simulate.TASK_SET,
        "visibility": simulate.VISIBILITY,
        "distance-to-bound": simulate.DISTANCE,
        "rsa": simulate.IMAGES,
        "encoding": simulate.IMAGES,
        "time-resolved": simulate.EEG_INFORMED,
        "eeg-informed": simulate.EEG_INFORMED,
    }[pipeline]
    # A correlation with reaction times is a weaker effect than decoding.
    n_participants = n_participants or (15 if pipeline == "distance-to-bound" else 10)
    study = folder / "study"
    if not is_simulated(study) or len(list_participants(study)) != n_participants:
        print(f"Simulating {n_participants} participants in {study}", flush=True)
        simulate.simulate_study(
            study, experiment, n_participants=n_participants, space=simulate.brain(_VOXEL_MM)
        )
    places = [] if pipeline in _NEED_MNE else _PLACES
    options = ["--pipeline", pipeline, "--task", experiment.task, "--plugin", "MultiProc"]
    options += [word.format(study) for word in _OPTIONS[pipeline] + places]
    for level in ("participant", "group"):
        command = [str(study), str(folder / "results"), level, *options]
        print(f"$ nipype-decoding {shlex.join(command)}", flush=True)
        status = cli.main(command)
        if status:
            return status
    return 0
