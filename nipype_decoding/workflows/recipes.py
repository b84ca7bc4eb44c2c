"""From the options that all pipelines share to analyses."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype_decoding.core.choices import RT_MODELS, TWO_STEP_METHODS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.model import Model
from nipype_decoding.interfaces import CountVoxels, Decode, MeanActivation, PermutationTest
from nipype_decoding.io.names import make_labels
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis

Place = dict[str, Any]
"""The inputs that tell a stage where to look."""
_NULL_MAPS = 100
_WHERE = (
    "radius_voxels",
    "radius_mm",
    "atlas_file",
    "atlas_labels_file",
    "atlas_space",
    "localizer",
)


def spheres(settings: Settings) -> Place:
    """The searchlight."""
    if settings.radius_mm is not None:
        return {"radius_mm": settings.radius_mm}
    return {"radius_voxels": 4.0 if settings.radius_voxels is None else settings.radius_voxels}


def regions(settings: Settings) -> Place:
    """The atlas or the localizer; empty, which means the whole brain, where there is neither."""
    if settings.localizer_task:
        contrasts = list(settings.localizer_contrasts)
        return {
            "localizer": {
                "task": settings.localizer_task,
                "column": settings.localizer_column,
                "contrasts": contrasts,
            }
        }
    given = {"atlas_file": settings.atlas, "atlas_labels_file": settings.atlas_labels}
    place = {name: existing(path) for name, path in given.items() if path}
    return place | ({"atlas_space": settings.atlas_space} if settings.atlas_space else {})


def existing(path: Any) -> str:
    """The path of a file that the user named."""
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    return str(path)


def decode_targets(
    settings: Settings, places: list[Place], targets: Sequence[str] = (), **defaults: Any
) -> list[Analysis]:
    """Decode each target in each place. `defaults` are the pipeline's own for `Model`."""
    if not (targets := targets or settings.targets):
        raise InputError("Name the events columns to decode with --target.")
    model: dict[str, Any] = defaults | {
        "by": tuple(settings.by),
        "keep": dict(settings.keep or {}),
        "within": settings.exemplar,
    }
    model |= {"samples": "exemplar"} if settings.exemplar else {}
    for name in ("correct_only", "min_class_ratio", "samples", "window_s", "rt_model"):
        if getattr(settings, name) is not None:
            model[name] = getattr(settings, name)
    analyses = []
    for target, label in zip(targets, make_labels(targets), strict=True):
        own = Model(target, **model)
        inputs = {"target": target, "by": own.sets, "center": settings.center}
        analyses += [
            measuring(Analysis(label, target, own, inputs | place), *settings.measures)
            for place in places
        ]
    return analyses


def measuring(analysis: Analysis, *measures: str, **inputs: Any) -> Analysis:
    """The same fits, with more measures."""
    statistics = tuple(dict.fromkeys([*analysis.statistics, *measures]))
    return replace(
        analysis,
        statistics=statistics,
        inputs={**analysis.inputs, **inputs, "measures": list(statistics)},
    )


def in_pairs(analysis: Analysis) -> Analysis:
    """Each pair of classes on its own."""
    return analysis.variant("Pairs", "pairs of classes", pairwise=True)


def with_controls(settings: Settings, analyses: list[Analysis]) -> list[Analysis]:
    """Add what the options ask of every target, or of the first."""
    main = [each for each in analyses if not each.is_variant]
    first = [each for each in main if each.label == main[0].label]
    more = [in_pairs(each) for each in main if settings.pairwise]
    if cue := settings.cue:
        more += [
            each.variant("AcrossCues", f"across {cue}", {"within": cue}, across=cue)
            for each in first
        ]
    for each in first if (cross := settings.cross) else ():
        others = [name for name in each.model.by if name != cross]
        by = [name for name in each.model.sets if name != cross]
        more.append(
            each.variant("Crossed", f"across {cross}", {"by": (*others, cross)}, by=by, cross=cross)
        )
    if settings.rt_check:
        more += [rt_variant(each, name) for each in main for name in RT_MODELS[1:]]
        more += [_speed(each, settings) for each in first if each.stage is Decode]
    names = {(each.label, each.suffix) for each in analyses}
    return analyses + [each for each in more if (each.label, each.suffix) not in names]


def rt_variant(analysis: Analysis, rt_model: str) -> Analysis:
    """The same analysis under a reaction-time model."""
    return analysis.variant(f"Rt{rt_model.title()}", f"{rt_model} RT model", {"rt_model": rt_model})


def _speed(analysis: Analysis, settings: Settings) -> Analysis:
    target = f"split({settings.rt_column})"
    model = {"target": target, "within": None, "samples": "run-wise"}
    return replace(
        analysis.variant("", "", model, target=target),
        label="RtSplit",
        title="fast against slow trials",
    )


def activation(analysis: Analysis) -> Analysis:
    """The mean response, where and for the conditions that `analysis` decodes."""
    place = {name: value for name, value in analysis.inputs.items() if name in _WHERE}
    return replace(analysis, inputs=place, stage=MeanActivation, statistics=("effect",))


def sizes(analysis: Analysis) -> Analysis:
    """The number of voxels in each of an analysis's neighborhoods."""
    return replace(activation(analysis), stage=CountVoxels, statistics=("size",))


def permuted(analysis: Analysis, settings: Settings) -> Analysis | None:
    """The permutation test of an analysis, if the settings call for one."""
    count = settings.n_label_permutations or (
        _NULL_MAPS if settings.method in TWO_STEP_METHODS else 0
    )
    if not count or "accuracy" not in analysis.statistics:
        return None
    inputs = analysis.variant(
        "", "", n_permutations=count, n_null_maps=min(count, _NULL_MAPS), seed=settings.seed
    ).inputs
    if analysis.stage is Decode:
        return replace(analysis, inputs=inputs, stage=PermutationTest, statistics=("p", "null"))
    return replace(analysis, inputs=inputs, statistics=("p", "null", "pRho", "nullRho"))
