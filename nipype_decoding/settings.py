# ruff: noqa: RUF009  (`_option` makes a dataclass field)
"""Every option of the prebuilt workflows, defined once. The command line is made from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing

PIPELINES = ("decoding", "task-set")
CONFOUNDS = ("motion", "motion24", "wm_csf", "global_signal", "compcor", "scrub", "none")
NOISE_MODELS = ("ar1", "ols")
_Path = str | PathLike[str]


def _option(default: Any, kind: type, help: str, **more: Any) -> Any:
    """`more` may hold ``flag``, ``many``, ``choices``, ``least`` and ``only`` (for pipelines)."""
    return field(default=default, metadata={"kind": kind, "help": help, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to analyze and how. Workflow factories take these as keyword arguments."""

    bids_dir: _Path
    output_dir: _Path
    level: str = "participant"
    pipeline: str = _option("decoding", str, "the analysis to run", choices=PIPELINES)

    fmriprep_dir: _Path | None = _option(
        None, Path, "fMRIPrep's output (default: BIDS_DIR/derivatives/fmriprep)"
    )
    task: str | None = _option(None, str, "the task label (default: the only one)")
    space: str | None = _option(
        None, str, "as in T1w or MNI152NLin6Asym:res-2 (default: the template, or else T1w)"
    )
    participant_labels: Sequence[str] = _option(
        (), str, "who to analyze (default: everyone)", flag="participant-label", many=True
    )

    targets: Sequence[str] = _option(
        (), str, "events columns to decode; rule+stimulus combines two", flag="target", many=True
    )
    by: Sequence[str] = _option((), str, "one analysis per level of these columns", many=True)
    keep: Mapping[str, Any] | None = _option(
        None, dict, "use only these trials, as COLUMN=VALUE[,VALUE]", many=True
    )
    correct_only: bool | None = _option(
        None,
        bool,
        "drop errors, by a column named correct, accuracy or response_accuracy "
        "(default: in task-set only)",
    )
    cue: str | None = _option(
        None, str, "also decode the first target across the cues in this column"
    )
    n_bins: int = _option(8, int, "FIR bins of one TR each", least=1, only=("task-set",))

    radius_voxels: float | None = _option(
        None, float, "searchlight radius in voxels (default: 4)", least=0
    )
    radius_mm: float | None = _option(None, float, "searchlight radius in mm", least=0)
    atlas: _Path | None = _option(None, Path, "image of numbered regions, in the data's space")
    atlas_labels: _Path | None = _option(None, Path, "table with the regions' index and name")

    confounds: Sequence[str] = _option(
        ("motion",), str, "nuisance regressors", choices=CONFOUNDS, many=True
    )
    high_pass_s: float = _option(128.0, float, "drift cut-off period; 0 for none", least=0)
    noise_model: str = _option("ar1", str, "temporal noise model", choices=NOISE_MODELS)
    normalize: bool = _option(True, bool, "divide betas by each voxel's residual SD")
    center: bool = _option(True, bool, "subtract each run's mean pattern")

    smoothing_fwhm_mm: float = _option(6.0, float, "smoothing before the group test", least=0)
    n_permutations: int = _option(5000, int, "sign flips in the group test", least=1)
    seed: int = _option(0, int, "for all random draws", least=0)

    num_threads: int | None = _option(
        None, int, "threads (default: all CPUs; 1 in workflow factories)", flag="nprocs", least=1
    )
    work_dir: _Path | None = _option(
        None, Path, "Nipype's cache, safe to delete (default: OUTPUT_DIR/.work)"
    )
    overwrite: bool = _option(False, bool, "replace results that were made with other settings")

    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(self, each.name, self._checked(each, getattr(self, each.name)))
        labels = [label.removeprefix("sub-") for label in self.participant_labels]
        object.__setattr__(self, "participant_labels", tuple(dict.fromkeys(labels)))
        if self.level not in ("participant", "group"):
            raise InputError(f"level must be 'participant' or 'group', not {self.level!r}.")
        if self.radius_voxels is not None and self.radius_mm is not None:
            raise InputError("Give --radius-voxels or --radius-mm, not both.")
        if self.atlas_labels and not self.atlas:
            raise InputError("--atlas-labels needs --atlas.")

    def _checked(self, option: Any, value: Any) -> Any:
        rules, flag = option.metadata, f"--{flag_of(option)}"
        if value is None or not rules or value == option.default:
            return value
        if self.pipeline not in rules.get("only", PIPELINES):
            raise InputError(f"{flag} belongs to the pipeline {listing(rules['only'])}.")
        if rules["kind"] is dict:
            return {name: [str(each) for each in _as_tuple(v)] for name, v in value.items()}
        items = _as_tuple(value) if rules.get("many") else (value,)
        for item in items:
            if not isinstance(item, _ACCEPTED[rules["kind"]]):
                raise InputError(f"{flag} takes a {rules['kind'].__name__}, not {item!r}.")
            if "choices" in rules and item not in rules["choices"]:
                raise InputError(f"{flag} takes {listing(rules['choices'])}, not {item!r}.")
            if "least" in rules and not rules["least"] <= item < float("inf"):
                raise InputError(f"{flag} must be at least {rules['least']}, not {item}.")
        if rules["kind"] is Path:
            return Path(value).absolute()
        return tuple(dict.fromkeys(items)) if rules.get("many") else rules["kind"](value)

    @property
    def work_path(self) -> Path:
        """Where Nipype keeps its cache."""
        return Path(self.work_dir or Path(self.output_dir, ".work")).absolute()


_ACCEPTED: dict[type, Any] = {
    str: str,
    int: int,
    float: int | float,
    bool: bool,
    Path: str | PathLike,
}


def _as_tuple(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


def flag_of(option: Any) -> str:
    """A field's name on the command line."""
    return option.metadata.get("flag", option.name.replace("_", "-"))
