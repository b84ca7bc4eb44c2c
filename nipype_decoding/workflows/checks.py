"""All that can be known of a participant without reading a series."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from nipype_decoding.core.errors import InputError, concerning, try_each
from nipype_decoding.core.glm.model import Run
from nipype_decoding.core.glm.plan import Plan
from nipype_decoding.core.images import load_image
from nipype_decoding.core.spaces import Features, Volume
from nipype_decoding.interfaces import EstimateBetas, Localize, SummarizeBehavior
from nipype_decoding.interfaces.bids import as_ports
from nipype_decoding.io.layout import (
    OWN_SPACES,
    Participant,
    find_fmriprep,
    find_runs,
    list_participants,
)
from nipype_decoding.io.transforms import choose_template, find_transform, list_templates
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import FIRST_LEVEL, Analysis, label_models
from nipype_decoding.workflows.graph import BASE_GB

logger = logging.getLogger("nipype_decoding")


@dataclass
class Checked:
    """A participant whose input has passed."""

    participant: Participant
    fmriprep_dir: Path
    runs: list[Run]
    space: Volume
    plans: list[Plan]
    atlas_transform: str | None
    warnings: list[str] = field(default_factory=list)
    remarks: list[dict[str, list[str]] | None] = field(default_factory=list)
    """Per analysis, its notes and warnings; None where the participant is excluded from it."""

    def plan_of(self, analysis: Analysis) -> Plan:
        """The plan of the patterns that an analysis reads."""
        return next(plan for plan in self.plans if plan.model == analysis.model)

    def fitting_gb(self, num_threads: int) -> float:
        """The runs being read, and the patterns being gathered."""
        volumes = max(len(run.confounds) for run in self.runs) * min(num_threads, len(self.runs))
        return (
            4e-9
            * len(self.space)
            * (1.3 * volumes + 3 * sum(len(plan.samples) for plan in self.plans))
        )

    def analysis_gb(self, analysis: Analysis, num_threads: int) -> float:
        """Copies of the patterns, each thread's matrices, and any permutation maps."""
        samples = self.plan_of(analysis).samples
        n_sets = len(samples.groupby(analysis.model.sets)) if analysis.model.sets else 1
        null_maps = (
            3 * n_sets * analysis.inputs.get("n_null_maps", 0) * (analysis.suffix == "statmap")
        )
        matrices = 32e-9 * num_threads * (len(samples) / n_sets) ** 2
        return (
            0.3
            + 4e-9 * len(self.space) * (6 * len(samples) + null_maps)
            + matrices
            + (null_maps > 0)
        )


def estimator(analyses: list[Analysis], settings: Settings) -> EstimateBetas:
    """The stage that fits all of the analyses' models."""
    options = {name: getattr(settings, name) for name in FIRST_LEVEL} | {
        "confounds": list(settings.confounds)
    }
    return EstimateBetas(
        targets=[asdict(each.model) for each in label_models(analyses)],
        skip_unusable=True,
        **options,
    )


def localizer(settings: Settings) -> Localize:
    """The stage that makes regions from the localizer task."""
    noise = {
        "confounds": list(settings.confounds),
        "high_pass_s": settings.high_pass_s,
        "noise_model": settings.noise_model,
    }
    return Localize(
        contrasts=list(settings.localizer_contrasts), column=settings.localizer_column, **noise
    )


def check_participant(settings: Settings, label: str, analyses: list[Analysis]) -> Checked:
    """Find the runs, build every design and split, and raise what is wrong with them."""
    fmriprep_dir = find_fmriprep(settings.bids_dir, settings.fmriprep_dir)
    participant = find_runs(settings.bids_dir, label, settings.task, settings.space, fmriprep_dir)
    stage, ports = estimator(analyses, settings), as_ports(participant.runs)
    stage.inputs.trait_set(**ports)
    plans, runs, space = stage.plan()
    transform = _atlas_transform(settings, participant, fmriprep_dir / f"sub-{label}", space)
    checked = Checked(participant, fmriprep_dir, runs, space, plans, transform)
    if settings.localizer_task:
        _check_localizer(settings, checked)
    if behavior := next(filter(None, (each.inputs.get("behavior") for each in analyses)), None):
        SummarizeBehavior(events_files=ports["events_files"], **behavior).summarize()
    for analysis in {each.suffix: each for each in analyses}.values():
        checked.warnings += _check_neighborhoods(analysis, checked)
    checked.remarks = try_each(lambda analysis: _check_analysis(analysis, checked), analyses)
    warnings = checked.warnings + [text for plan in plans for text in plan.warnings]
    warnings += [text for each in checked.remarks if each for text in each.get("Warnings", [])]
    for warning in dict.fromkeys(warnings):
        logger.warning("sub-%s: %s", label, warning)
    return checked


def _check_localizer(settings: Settings, checked: Checked) -> None:
    own, task, stage = checked.participant, settings.localizer_task, localizer(settings)
    if task == own.task:
        raise InputError(
            "The localizer must be another task: regions from the tested data are circular."
        )
    runs = find_runs(settings.bids_dir, own.label, task, own.space, checked.fmriprep_dir).runs
    stage.inputs.trait_set(**as_ports(runs))
    stage.plan()


def _check_neighborhoods(analysis: Analysis, checked: Checked) -> list[str]:
    """Lay them on the mask, and warn of regions that stay empty."""
    if analysis.suffix == "regions" and checked.atlas_transform:
        return []  # Not known until the atlas is warped.
    with concerning(analysis.title):
        over = analysis.interface().neighborhoods()
        found = over.locate(checked.space, np.ones(len(checked.space), bool)).space
    regions = zip(found.names, found.members, strict=True) if isinstance(found, Features) else ()
    return [
        f"The region '{name}' has no voxel in the mask." for name, own in regions if not len(own)
    ]


def _check_analysis(analysis: Analysis, checked: Checked) -> dict[str, list[str]] | None:
    plan = checked.plan_of(analysis)
    cross = analysis.inputs.get("cross")
    if analysis.optional and (plan.samples.empty or (cross and plan.samples[cross].nunique() < 2)):
        return None
    plan.require_samples()
    if analysis.inputs.get("rt_column") and not analysis.inputs.get("behavior_file"):
        for run in (run for run in checked.runs if isinstance(run.response_times, str)):
            raise InputError(f"{run.source}: {run.response_times} Or give a --behavior-file.")
    return analysis.interface().check(plan.samples)


def _atlas_transform(
    settings: Settings, participant: Participant, folder: Path, space: Volume
) -> str | None:
    """The transform that brings the atlas to data in T1w space, if it needs one."""
    if not settings.atlas or settings.atlas_space in (participant.space.split(":")[0], *OWN_SPACES):
        return None
    if participant.space not in OWN_SPACES:
        if settings.atlas_space:
            raise InputError(
                f"The data are in {participant.space} space, and the atlas must be too."
            )
        return None
    atlas = load_image(settings.atlas)
    is_own = "space-T1w" in Path(settings.atlas).name or space.has_grid(atlas.shape, atlas.affine)
    if not settings.atlas_space and is_own:
        return None
    if not settings.atlas_space and not list_templates(folder):
        if len(list_participants(folder.parent)) == 1:
            return None
        raise InputError(
            f"One atlas cannot fit several people's T1w spaces, and {folder}/anat has no transform "
            "to warp it with. Fetch fMRIPrep's transforms, or insist with --atlas-space T1w."
        )
    return find_transform(
        folder, settings.atlas_space or choose_template(folder, settings.template), "T1w"
    )


def describe(checked: Checked, analyses: list[Analysis], num_threads: int) -> str:
    """What a dry run says of one participant."""
    participant = checked.participant
    needs = [
        checked.fitting_gb(num_threads),
        *(checked.analysis_gb(each, num_threads) for each in analyses),
    ]
    lines = [
        f"sub-{participant.label}: {len(checked.runs)} runs of task {participant.task} in "
        f"{participant.space} space, "
        f"{len(checked.space):,} voxels; designs are estimable; needs about "
        f"{BASE_GB + max(needs):.1f} GB"
    ]
    for analysis in label_models(analyses):
        plan = checked.plan_of(analysis)
        used = plan.trials[plan.trials["excluded"].isna()]
        counts = used.groupby([*plan.model.by, plan.model.target], as_index=False)["n_trials"].sum()
        classes = ", ".join(
            f"{'/'.join(map(str, row[:-1]))} {row[-1]}" for row in counts.to_numpy()
        )
        lines.append(
            f"  {analysis.title}: {len(plan.samples)} patterns from {used['run'].nunique()} "
            f"runs; trials: {classes or 'none'}"
        )
    return "\n".join(lines)
