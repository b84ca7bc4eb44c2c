"""Finding a participant's runs in a BIDS dataset and its fMRIPrep derivatives (1.2 and later).

Only the participant's own folders are listed. A ``BIDSLayout`` of pybids would index the whole
study, and cannot inherit events for a raw image that was not downloaded.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing, try_each
from nipype_decoding.core.spaces.mesh import BUNDLED
from nipype_decoding.core.tables import FilePath
from nipype_decoding.io.names import Entities, join_entities, parse_name
from nipype_decoding.io.sidecars import inherited, merge_sidecars, timing

DEFAULT_SPACE = "MNI152NLin2009cAsym"
OWN_SPACES = ("T1w", "anat")
_NOT_OF_THE_RUN = {"space", "cohort", "res", "den", "hemi", "desc", "echo", "suffix", "extension"}
_Named = list[tuple[Path, Entities]]


@dataclass(frozen=True)
class RunFiles:
    """One run's files, and what its sidecars say."""

    name: str
    bold: FilePath
    events: FilePath
    mask: FilePath | None
    confounds: FilePath | None
    repetition_time: float
    start_time: float = 0.0
    confounds_sidecar: FilePath | None = None
    events_sidecars: tuple[FilePath, ...] = ()
    right_bold: FilePath | None = None
    """With GIFTI files `bold` is the left hemisphere."""
    entities: Mapping[str, str] = field(default_factory=dict)

    @property
    def paths(self) -> list[FilePath]:
        """Every file that is read."""
        named = [self.bold, self.right_bold, self.mask, self.events, self.confounds]
        return [*filter(None, [*named, self.confounds_sidecar]), *self.events_sidecars]

    @property
    def series(self) -> Any:
        """The file, or the pair of them."""
        return (self.bold, self.right_bold) if self.right_bold else self.bold


@dataclass(frozen=True)
class Participant:
    """The runs of the chosen tasks in one space, which is named as in ``MNI152NLin6Asym:res-2``."""

    label: str
    tasks: list[str]
    space: str
    runs: list[RunFiles]
    mesh_files: list[Path]
    """Empty where none are needed or known."""
    timing_files: list[Path]
    """The sidecars that gave the repetition and start times."""

    @property
    def mesh_name(self) -> str:
        """The space, if its mesh is bundled."""
        return BUNDLED if self.space == BUNDLED else ""


def find_fmriprep(bids_dir: FilePath, fmriprep_dir: FilePath | None = None) -> Path:
    """The folder that holds fMRIPrep's ``sub-*`` folders."""
    if not Path(bids_dir).is_dir():
        raise InputError(f"The BIDS folder {bids_dir} does not exist.")
    root = Path(fmriprep_dir or Path(bids_dir, "derivatives", "fmriprep")).absolute()
    # Older releases write into a further folder of their own name.
    for folder in (root, root / "fmriprep"):
        if any(path.is_dir() for path in folder.glob("sub-*")):
            return folder
    nearby = sorted(Path(bids_dir).glob("derivatives/*/"))
    raise InputError(
        f"{root} holds no participants. Name fMRIPrep's output folder with --fmriprep-dir"
        + (f"; there is {listing(nearby)}." if nearby else ".")
    )


def list_participants(folder: FilePath) -> list[str]:
    """The labels of the ``sub-*`` folders."""
    return sorted(path.name[4:] for path in Path(folder).glob("sub-*") if path.is_dir())


def is_surface_space(space: str | None) -> bool:
    """Whether fMRIPrep writes GIFTI or CIFTI files for this space."""
    return (space or "").startswith(("fsaverage", "fsnative", "fsLR", "onavg"))


def choose_space(available: Iterable[str], wanted: str | None) -> str:
    """The `wanted` space; by default the template, or T1w where there is none; never a surface."""
    available = sorted(set(available))
    if wanted:
        # A name alone fits all of its resolutions, so it suffices where there is one.
        name, *variant = wanted.split(":")
        fitting = [
            s for s in available if s.split(":")[0] == name and {*variant} <= {*s.split(":")}
        ]
        choices = [wanted] if wanted in available else fitting
    else:
        # Each list narrows the one before, and the narrowest that is not empty decides.
        volumes = [space for space in available if not is_surface_space(space)]
        templates = [space for space in volumes if space.split(":")[0] not in OWN_SPACES]
        usual = [space for space in templates if space.split(":")[0] == DEFAULT_SPACE]
        choices = [DEFAULT_SPACE] if DEFAULT_SPACE in usual else usual or templates or volumes
    if len(choices) != 1:
        lack = (
            f"no space '{wanted}'" if wanted else "no volume (fMRIPrep needs --level full for one)"
        )
        cause = "Several spaces fit" if choices else f"There is {lack}"
        raise InputError(f"{cause}. Choose one of {listing(choices or available)} with --space.")
    return choices[0]


def find_runs(
    bids_dir: FilePath,
    label: str,
    task: str | Sequence[str] | None = None,
    space: str | None = None,
    fmriprep_dir: FilePath | None = None,
    mesh_files: Sequence[FilePath] = (),
    excluded: Sequence[str] = (),
) -> Participant:
    """Pair each preprocessed series with its mask, confounds and events, by entities.

    `excluded` names runs to leave out by some of their entities, as in ``sub-01_run-3``.
    """
    folder = find_fmriprep(bids_dir, fmriprep_dir) / f"sub-{label}"
    # BIDS labels hold letters, digits and plus signs, so none can lead to another folder.
    if not label.replace("+", "").isalnum() or not folder.is_dir():
        known = listing(list_participants(folder.parent))
        raise InputError(f"There is no {folder}. The participants are {known}.")
    files = _without(_functional_files(folder), excluded, label)
    tasks = _choose_tasks(files, [task] if isinstance(task, str) else task or [], folder)
    files = [(path, entities) for path, entities in files if entities.get("task") in tasks]
    series = _preprocessed_series(files, folder)
    space = choose_space((_space_of(entities) for _, entities in series), space)
    chosen = [(path, entities) for path, entities in series if _space_of(entities) == space]

    # Padded with zeros, so that run 10 comes after run 9.
    chosen.sort(
        key=lambda named: [(key, str(value).zfill(9)) for key, value in _run_of(named[1]).items()]
    )
    _check_complete(chosen, files, folder, space)
    root = Path(bids_dir).absolute()
    found = try_each(lambda named: _run_files(*named, files, root, len(tasks) > 1), chosen)
    return Participant(
        label=label,
        tasks=tasks,
        space=space,
        runs=[run for run, _ in found],
        mesh_files=list(map(Path, mesh_files)) or _find_mesh(folder, space),
        timing_files=[path for _, sidecars in found for path in sidecars],
    )


def _functional_files(folder: Path) -> _Named:
    try:
        folders = [folder / "func", *sorted(folder.glob("ses-*/func"))]
        paths = [path for func in folders if func.exists() for path in sorted(func.iterdir())]
    except PermissionError as error:
        raise InputError(f"{error.filename} cannot be read. Ask for permission to.") from None
    named = [(path, parse_name(path)) for path in paths if path.name.startswith("sub-")]
    for path, entities in named:
        if path.name.endswith(".dtseries.nii"):  # Before 20.0 these had no entity for their space.
            entities.setdefault("space", "fsLR")
        if entities.get("part") == "mag":  # Only some of a run's files have it.
            del entities["part"]
    # What still has a part is a phase image, which holds no BOLD signal to decode.
    return [(path, entities) for path, entities in named if "part" not in entities]


def _without(files: _Named, excluded: Sequence[str], label: str) -> _Named:
    for name in excluded:
        # With a suffix, the entities read as a file's name, so the usual parser serves.
        wanted = parse_name(Path(f"{name}_bold.nii"))
        wanted = {key: value for key, value in wanted.items() if key not in _NOT_OF_THE_RUN}
        if not set(wanted) - {"sub"}:
            raise InputError(f"'{name}' names no run. Write its entities, as in sub-01_run-3.")
        kept = [named for named in files if not wanted.items() <= named[1].items()]
        # A run that names no participant may be absent from some of them.
        if len(kept) == len(files) and wanted.get("sub") == label:
            raise InputError(f"There is no run {name} to leave out. Check its entities.")
        files = kept
    return files


def _choose_tasks(files: _Named, wanted: Sequence[str], folder: Path) -> list[str]:
    tasks = sorted({entities["task"] for _, entities in files if "task" in entities})
    lacking = [task for task in wanted if task not in tasks]
    if lacking or not (wanted or len(tasks) == 1):
        cause = f"no task {listing(lacking)}" if lacking else f"{len(tasks)} tasks"
        raise InputError(f"{folder} has {cause}. Choose among {listing(tasks)} with --task.")
    return list(wanted) or tasks


def _find_mesh(folder: Path, space: str) -> list[Path]:
    """The participant's own midthickness surfaces carry no space entity."""
    name = space.split(":")[0]
    paths = (
        sorted(folder.glob("**/anat/sub-*_midthickness.surf.gii")) if is_surface_space(name) else []
    )
    named = [(path, parse_name(path)) for path in paths if path.exists()]
    surfaces = [
        path
        for path, entities in named
        if entities.get("space", "fsnative") == name and "desc" not in entities
    ]
    return surfaces if len(surfaces) == 2 else []


def _run_of(entities: Entities) -> Entities:
    return {key: value for key, value in entities.items() if key not in _NOT_OF_THE_RUN}


def _space_of(entities: Entities) -> str:
    variant = [f"{key}-{entities[key]}" for key in ("cohort", "res", "den") if key in entities]
    return ":".join([entities.get("space", ""), *variant])


def _having(files: _Named, extensions: tuple[str, ...], **wanted: Any) -> _Named:
    return [
        (path, entities)
        for path, entities in files
        if entities.get("extension") in extensions and wanted.items() <= entities.items()
    ]


def _preprocessed_series(files: _Named, folder: Path) -> _Named:
    series = _having(files, (".nii", ".nii.gz"), desc="preproc", suffix="bold")
    # The left hemisphere stands for the pair. The right one is found with the run's other files.
    surfaces = _having(files, (".func.gii",), hemi="L") + _having(files, (".dtseries.nii",))
    series += [named for named in surfaces if is_surface_space(named[1].get("space"))]
    registered = [named for named in series if "space" in named[1]]
    if registered:
        return registered
    if any("_bold_" in path.name for path, _ in files):
        raise InputError(f"{folder} has names from before fMRIPrep 1.2. Run a newer fMRIPrep.")
    if series:
        raise InputError(
            f"{folder} has BOLD series in native space only, where runs are not aligned with one "
            "another. Run fMRIPrep with --level full and a template or T1w in --output-spaces."
        )
    raise InputError(
        f"{folder} has no preprocessed BOLD volumes (*_desc-preproc_bold.nii.gz). fMRIPrep writes "
        "none with --level minimal; run it with --level full, or fetch the files."
    )


def _check_complete(chosen: _Named, files: _Named, folder: Path, space: str) -> None:
    runs = [_run_of(entities) for _, entities in chosen]
    for i, run in enumerate(runs):
        if run in runs[:i]:
            twins = f"{chosen[runs.index(run)][0]} and {chosen[i][0].name}"
            raise InputError(f"{twins} are the same run. Keep one of them in that folder.")
    # Confounds without a series show that a run is missing, as after a partial download.
    for path, entities in _having(files, (".tsv",), desc="confounds"):
        if _run_of(entities) not in runs:
            raise InputError(
                f"{path} belongs to a run without a BOLD series in space {space}. Fetch that "
                "series, or leave the run out with --exclude-runs."
            )
    # fMRIPrep can give each session its own T1w reference, and those are not aligned.
    anatomies = {
        path.parent
        for path in folder.glob("ses-*/anat/*_desc-preproc_T1w.nii*")
        if any(path.parent.parent.name == f"ses-{run.get('ses')}" for run in runs)
    }
    if space in OWN_SPACES and len(anatomies) > 1:
        raise InputError(
            f"{folder} has its own anatomical reference in each session, so {space} space differs "
            "between them. Use a template space."
        )


def _run_files(
    bold: Path, entities: Entities, files: _Named, bids_dir: Path, has_tasks: bool
) -> tuple[RunFiles, list[Path]]:
    """A run, and the sidecars that give its timing."""
    run = _run_of(entities)
    of_run = [(path, found) for path, found in files if _run_of(found) == run]
    in_space = [(path, found) for path, found in of_run if _space_of(found) == _space_of(entities)]
    masks = _having(in_space, (".nii", ".nii.gz"), desc="brain", suffix="mask")
    rights = [path for path, _ in _having(in_space, (".func.gii",), hemi="R") if "hemi" in entities]
    if "hemi" in entities and not rights:
        raise InputError(f"{bold} has no right hemisphere beside it. Fetch it.")
    if not masks and not is_surface_space(entities["space"]):
        raise InputError(
            f"{bold} has no brain mask (*_desc-brain_mask.nii.gz) beside it. Fetch it."
        )

    # By BIDS inheritance, from the dataset's top down. The last file is the nearest, and wins.
    events = inherited(bids_dir, run | {"part": "mag"}, "events.tsv")
    if not events:
        raise InputError(
            f"{bids_dir} has no events file for {join_entities(run)}. Add or fetch it."
        )
    sidecars = [path for path, _ in _having(in_space, (".json",), desc="preproc", suffix="bold")]
    if not masks:  # Not every release writes a surface's timing beside it.
        found = _having(of_run, (".json",), desc="preproc", suffix="bold")[:1] + _having(
            in_space, (".json",), suffix="bold"
        )
        sidecars = [path for path, _ in found]

    # The preprocessed series has no echo or part in its name, but the raw files may.
    raw_sidecars = inherited(bids_dir, run | {"echo": "1", "part": "mag"}, "bold.json")
    # A run is named by its number alone, unless more is needed to tell runs apart.
    identity = {key: value for key, value in run.items() if key != "sub"}
    if not has_tasks:
        del identity["task"]
    tables = [
        [path for path, _ in _having(of_run, (end,), desc="confounds")] for end in (".tsv", ".json")
    ]

    # A folder lists an annexed file even where its content has not been fetched.
    for path in (bold, *rights, *(path for path, _ in masks), events[-1], *tables[0]):
        if not path.exists():
            raise InputError(f"{path} is a link without content. Fetch it, as with 'datalad get'.")
    found_files = RunFiles(
        name=str(run["run"]) if set(identity) == {"run"} else join_entities(identity) or "1",
        bold=bold,
        events=events[-1],
        mask=masks[0][0] if masks else None,
        right_bold=next(iter(rights), None),
        confounds=next(reversed(tables[0]), None),
        confounds_sidecar=next(reversed(tables[1]), None),
        events_sidecars=tuple(inherited(bids_dir, run | {"part": "mag"}, "events.json")),
        entities={key: str(value) for key, value in run.items() if key != "sub"},
        **timing(bold, merge_sidecars(sidecars), merge_sidecars(raw_sidecars)),
    )
    return found_files, [*raw_sidecars, *sidecars]
