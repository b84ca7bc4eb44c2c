"""The prebuilt pipelines. Each is a function from its options to a list of analyses."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.tables import FilePath
from nipype_decoding.steps import BetweenParticipants, Step, Test, TwoGroups
from nipype_decoding.study.analysis import Analysis, GroupLevel, Study
from nipype_decoding.study.options.pipelines import PipelineOptions, VisibilityOptions
from nipype_decoding.study.options.shared import Execution
from nipype_decoding.study.presets import electric, published, toolkit
from nipype_decoding.study.presets.columns import find_columns

PRESETS: dict[str, Callable[[Any], list[Analysis]]] = {
    "decoding": toolkit.decoding,
    "task-set": published.task_set,
    "visibility": published.visibility,
    "distance-to-bound": published.distance_to_bound,
    "rsa": toolkit.rsa,
    "encoding": toolkit.encoding,
    "time-resolved": electric.time_resolved,
    "eeg-informed": electric.eeg_informed,
}

_NAMING = ("targets", "betas", "features", "period", "model_rdms", "category", "button")
"""The options without which a pipeline would have other analyses, or none."""


def preset_study(
    pipeline: str,
    options: PipelineOptions,
    *,
    bids_dir: FilePath,
    output_dir: FilePath,
    level: str,
    execution: Execution,
) -> Study:
    """The study that a pipeline's options describe."""
    if level not in ("participant", "group"):
        raise InputError("level must be 'participant' or 'group'.")
    is_group = level == "group"
    if isinstance(options, VisibilityOptions):
        options = find_columns(options, Path(bids_dir), is_quiet=is_group)
    analyses: list[Analysis] = []
    defaults: list[Analysis] = []
    if pipeline in PRESETS and (not is_group or _names_analyses(options)):
        analyses = PRESETS[pipeline](options)
    if is_group and analyses:
        # The same analyses with default options. By comparing with them, the group level tells what
        # the user has set.
        naming = {name: getattr(options, name) for name in _NAMING if hasattr(options, name)}
        defaults = PRESETS[pipeline](type(options)(space=options.space, **naming))
    return Study(
        bids_dir=bids_dir,
        output_dir=output_dir,
        analyses=analyses,
        fmriprep_dir=options.fmriprep_dir,
        participants=options.participant_labels,
        group=group_level(options),
        execution=execution,
        defaults=defaults,
    )


def _names_analyses(options: Any) -> bool:
    """The group level can do without: it then goes by the results alone."""
    lacks_features = hasattr(options, "features") and not (options.features or options.period)
    return bool(options.targets or isinstance(options, VisibilityOptions)) and not lacks_features


def group_level(options: PipelineOptions) -> GroupLevel:
    """What the options ask of the group level."""
    # Options that are not set stay None, and so leave each step's own value alone.
    procedure = {field.name: getattr(options, field.name, None) for field in fields(Step)}
    procedure["method"] = options.group_method
    steps: list[Step] = []
    if options.group_model:
        steps += [Test(options.group_model, term=term) for term in options.group_term]
        # Without a named term, the model must have only one.
        steps = steps or [Test(options.group_model)]
    if options.compare_groups:
        steps.append(TwoGroups(options.compare_groups))
    if options.decode_between:
        steps.append(BetweenParticipants(options.decode_between))
    return GroupLevel(
        label=options.group_label,
        template=options.template,
        accuracy_range=options.accuracy_range or {},
        procedure={name: value for name, value in procedure.items() if value is not None},
        steps=steps,
        joint=options.correct_over_targets,
        task=options.task,
        space=options.space,
        targets=getattr(options, "targets", ()),
    )
