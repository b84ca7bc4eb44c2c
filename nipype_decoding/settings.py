# ruff: noqa: RUF009  (`_option` makes a dataclass field)
"""Every option of the prebuilt workflows, defined once. The command line is made from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from nipype_decoding.core import choices
from nipype_decoding.core.errors import InputError, listing

PIPELINES = ("decoding", "task-set", "visibility", "distance-to-bound", "maps")
PLUGINS = ("Linear", "MultiProc", "SLURM", "SLURMGraph")
_Path = str | PathLike[str]
_ACCEPTED: dict[type, Any] = {
    str: str,
    int: Integral,
    float: Real,
    bool: bool,
    Path: str | PathLike,
    dict: Mapping,
}
_CLASSIFYING, _VISIBILITY, _DISTANCE, _MAPS = (
    PIPELINES[:3],
    ("visibility",),
    ("distance-to-bound",),
    ("maps",),
)


def _option(default: Any, kind: type, help: str, **more: Any) -> Any:
    """`more` may hold ``flag``, ``many``, ``choices``, ``least``, ``most``, ``only`` (pipelines)
    and ``section`` (a heading that starts here)."""
    return field(default=default, metadata={"kind": kind, "help": help, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to analyze and how. Workflow factories take these as keyword arguments."""

    bids_dir: _Path
    output_dir: _Path
    level: str = "participant"

    pipeline: str = _option(
        "decoding", str, "the analysis to run", choices=PIPELINES, section="data"
    )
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
        (),
        str,
        "events columns to decode; rule+stimulus combines two",
        flag="target",
        many=True,
        section="trials",
    )
    by: Sequence[str] = _option((), str, "one analysis per level of these columns", many=True)
    keep: Mapping[str, Any] | None = _option(
        None, dict, "use only these trials, as COLUMN=VALUE[,VALUE]"
    )
    correct_only: bool | None = _option(
        None,
        bool,
        "drop errors, by a column named correct, accuracy or response_accuracy "
        "(default: in task-set, and for distances of single trials)",
    )
    min_class_ratio: float | None = _option(
        None,
        float,
        "drop runs whose rarest class is below this share of the commonest "
        "(default: 0.25 in visibility, else 0)",
        least=0,
        most=1,
    )

    samples: str | None = _option(
        None,
        str,
        "what a pattern is (default: exemplar with --exemplar, else run-wise; lss in "
        "distance-to-bound)",
        choices=choices.SAMPLE_KINDS,
        section="patterns",
    )
    exemplar: str | None = _option(None, str, "the events column that names each stimulus")
    n_bins: int = _option(
        8, int, "bins of one TR each", least=1, most=choices.MAX_BINS, only=("task-set",)
    )
    window_s: Sequence[float] = _option(
        (4.0, 8.0), float, "start and end of the volumes read after each onset", many=True, least=0
    )
    confounds: Sequence[str] = _option(
        ("motion",), str, "nuisance regressors", choices=choices.CONFOUNDS, many=True
    )
    high_pass_s: float = _option(128.0, float, "drift cut-off period; 0 for none", least=0)
    noise_model: str = _option("ar1", str, "temporal noise model", choices=choices.NOISE_MODELS)
    normalize: bool = _option(True, bool, "divide betas by each voxel's residual SD")
    rt_column: str = _option("response_time", str, "the column of reaction times")
    rt_model: str = _option(
        "none", str, "how reaction times enter the model", choices=choices.RT_MODELS
    )
    rt_check: bool = _option(False, bool, "compare the three RT models, and decode RT itself")

    radius_voxels: float | None = _option(
        None, float, "searchlight radius in voxels (default: 4)", least=0, section="places"
    )
    radius_mm: float | None = _option(None, float, "searchlight radius in mm", least=0)
    atlas: _Path | None = _option(None, Path, "image of numbered regions")
    atlas_labels: _Path | None = _option(None, Path, "table with the regions' index and name")
    atlas_space: str | None = _option(
        None,
        str,
        "for data in T1w space: T1w, or the template to warp the atlas from (default: "
        "the template, unless the atlas has the data's grid or space-T1w in its name)",
    )
    localizer_task: str | None = _option(None, str, "a separate task that defines regions")
    localizer_contrasts: Sequence[str] = _option(
        (), str, "one region each, as in 'objects>noise'", flag="localizer-contrast", many=True
    )
    localizer_column: str = _option("trial_type", str, "the localizer's column of conditions")

    center: bool = _option(True, bool, "subtract each run's mean pattern", section="analyses")
    measures: Sequence[str] = _option(
        (), str, "compute these too", choices=("auc", "confusion"), many=True, only=_CLASSIFYING
    )
    pairwise: bool = _option(False, bool, "also decode each pair of classes", only=_CLASSIFYING)
    cue: str | None = _option(
        None, str, "also decode the first target across this column's cues", only=_CLASSIFYING
    )
    cross: str | None = _option(
        None,
        str,
        "also cross-classify the first target between this column's levels",
        only=_CLASSIFYING,
    )
    category: str | None = _option(
        None,
        str,
        "the column of presented categories (default: another target, or category, "
        "stimulus or trial_type, whichever has the choices' labels)",
        only=_VISIBILITY,
    )
    button: str | None = _option(
        None, str, "the column of buttons (default: button or response_button)", only=_VISIBILITY
    )
    accuracy_range: Mapping[str, Any] | None = _option(
        None,
        dict,
        "leave out participants whose hit rate is outside LEVEL=MIN,MAX",
        only=_VISIBILITY,
    )
    behavior_file: _Path | None = _option(
        None, Path, "reaction times per exemplar (default: those in the events)", only=_DISTANCE
    )
    in_sample: bool = _option(
        False, bool, "measure distances on training patterns, as published", only=_DISTANCE
    )

    n_label_permutations: int | None = _option(
        None,
        int,
        "test each participant by permuting labels (default: 100 for stelzer and "
        "prevalence, else no test)",
        least=2,
        most=100_000,
        section="inference",
    )
    group_method: str | None = _option(
        None,
        str,
        "the group test (default: max-t; signed-rank in distance-to-bound)",
        choices=choices.GROUP_METHODS,
    )
    n_permutations: int = _option(
        5000, int, "permutations in the group test", least=1, most=choices.MAX_PERMUTATIONS
    )
    cluster_threshold_p: float = _option(
        0.001, float, "forms clusters for cluster-mass and stelzer", least=1e-9, most=0.5
    )
    min_coverage: float | None = _option(
        None, float, "share of participants needed at a voxel (default: all)", least=0.01, most=1
    )
    smoothing_fwhm_mm: float = _option(6.0, float, "smoothing before the group test", least=0)
    template: str | None = _option(
        None, str, "where T1w maps are warped to (default: MNI152NLin2009cAsym)"
    )
    compare_groups: str | None = _option(
        None, str, "also compare the two groups in this column of participants.tsv"
    )
    n_bootstraps: int = _option(
        10_000,
        int,
        "draws of participants for regions' shares",
        least=1,
        most=100_000,
        only=_DISTANCE,
    )
    seed: int = _option(0, int, "for all random draws", least=0)
    maps: Sequence[_Path] = _option(
        (), Path, "one image per participant, made elsewhere", many=True, only=_MAPS
    )
    versus: Sequence[_Path] = _option(
        (), Path, "images to compare them with", many=True, only=_MAPS
    )
    paired: bool = _option(False, bool, "--versus has the same participants, in order", only=_MAPS)
    chance: float | None = _option(
        None, float, "the value in --maps that means no effect", only=_MAPS
    )

    num_threads: int | None = _option(
        None,
        int,
        "threads (default: the CPUs allotted; 1 per node on Slurm and in workflow factories)",
        flag="nprocs",
        least=1,
        section="running",
    )
    plugin: str = _option("Linear", str, "how the command runs Nipype's graph", choices=PLUGINS)
    sbatch_args: str = _option("", str, "added to each job, as in --sbatch-args='--time=30'")
    work_dir: _Path | None = _option(
        None, Path, "Nipype's cache, safe to delete (default: OUTPUT_DIR/.work)"
    )
    overwrite: bool = _option(False, bool, "replace results that were made with other settings")
    dry_run: bool = _option(False, bool, "check the study and describe it; read no series")

    def __post_init__(self) -> None:
        for each in options():
            object.__setattr__(self, each.name, self._checked(each, getattr(self, each.name)))
        labels = [label.removeprefix("sub-") for label in self.participant_labels]
        object.__setattr__(self, "participant_labels", tuple(dict.fromkeys(labels)))
        conflicts = {
            "level must be 'participant' or 'group'.": self.level not in ("participant", "group"),
            "Give --radius-voxels or --radius-mm, not both.": None
            not in (self.radius_voxels, self.radius_mm),
            "--atlas-labels and --atlas-space need --atlas.": not self.atlas
            and (self.atlas_labels or self.atlas_space),
            "Give --localizer-task together with --localizer-contrast.": bool(self.localizer_task)
            != bool(self.localizer_contrasts),
            "Give --atlas or a localizer, not both.": self.atlas and self.localizer_task,
            "Give --cue or --exemplar, not both.": self.cue and self.exemplar,
            (
                "--behavior-file needs --exemplar, the column that both tables have."
            ): self.behavior_file and not self.exemplar,
            "--rt-check runs all three models; leave --rt-model out.": self.rt_check
            and self.rt_model != "none",
        }
        for message in (message for message, found in conflicts.items() if found):
            raise InputError(message)

    def _checked(self, option: Any, value: Any) -> Any:
        rules, flag, kind = option.metadata, f"--{flag_of(option)}", option.metadata["kind"]
        items = _as_tuple(value) if rules.get("many") else (value,)
        if value is None or (items if rules.get("many") else value) == option.default:
            return option.default
        if self.pipeline not in rules.get("only", [self.pipeline]):
            raise InputError(f"{flag} belongs to the pipeline {listing(rules['only'])}.")
        low, high = rules.get("least", -1e300), rules.get("most", 1e300)
        for item in items:
            if not isinstance(item, _ACCEPTED[kind]):
                raise InputError(f"{flag} takes a {kind.__name__.lower()}, not {item!r}.")
            if item not in rules.get("choices", [item]):
                raise InputError(f"{flag} takes {listing(rules['choices'])}, not {item!r}.")
            if kind in (int, float) and not low <= item <= high:
                limits = f"from {low:,} to {high:,}" if "most" in rules else f"at least {low:g}"
                raise InputError(f"{flag} must be {limits}, not {item}.")
        if kind is dict:
            return {name: [str(each) for each in _as_tuple(own)] for name, own in value.items()}
        items = tuple(
            dict.fromkeys(Path(each).absolute() if kind is Path else kind(each) for each in items)
        )
        return items if rules.get("many") else items[0]

    @property
    def work_path(self) -> Path:
        """Where Nipype keeps its cache."""
        return Path(self.work_dir or Path(self.output_dir, ".work")).absolute()

    @property
    def method(self) -> str:
        """The group test in force."""
        return self.group_method or ("signed-rank" if self.pipeline in _DISTANCE else "max-t")


def options() -> list[Any]:
    """The fields of `Settings` that are options, and not the command's three arguments."""
    return [each for each in fields(Settings) if each.metadata]


def _as_tuple(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple | set) else (value,)


def flag_of(option: Any) -> str:
    """A field's name on the command line."""
    return option.metadata.get("flag", option.name.replace("_", "-"))
