"""Reading the sidecars of format 1, which release 0.1 wrote. The files are never changed."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from nipype_decoding.core.errors import in_prose

_PROCEDURE = ("method", "n_permutations", "seed", "cluster_threshold_p", "min_coverage")
# Where format 2 keeps each setting, so that old results can be compared with today's options.
_TODAYS_KEYS = {
    "model_keep": "source.keep",
    "model_n_bins": "source.n_bins",
    "model_rt_model": "source.rt_model",
    "model_within": "source.within",
    "confounds": "source.confounds",
    "high_pass_s": "source.high_pass_s",
    "noise_model": "source.noise_model",
    "normalize": "source.normalize",
    "radius_voxels": "over.radius_voxels",
    "radius_mm": "over.radius_mm",
    "atlas_file": "over.atlas",
    "center": "method.center",
    "estimator": "method.estimator.name",
    "metric": "method.metric",
    "in_sample": "method.in_sample",
}
_STEP_TAGS = (
    "Rho|Auc|Confusion|Similarity|Difference|Groups|Both|Sites|MinusAdditive|MinusModulating"
)
_STEP_OF_SUFFIX = {
    "timecourses": "time-courses",
    "latencies": "time-courses",
    "shares": "shares",
    "dissociation": "dissociation",
    "cells": "dissociation",
}
_STAGES = {
    "Decode": "Held-out patterns were decoded with the estimator '{estimator}'",
    "DistanceToBound": (
        "Distances from the boundary were rank-correlated with reaction times (Grootswagers et "
        "al., 2018)"
    ),
    "WeightMaps": "Weights were turned into activation patterns (Haufe et al., 2014)",
    "Dissimilarities": "Dissimilarities ({metric}) were measured",
    "CompareModels": "Dissimilarities ({metric}) were compared with models ({comparison})",
    "Encode": "Each voxel was modeled by ridge regression",
    "Identify": "Held-out stimuli were identified (Kay et al., 2008)",
    "Reconstruct": "Held-out stimuli were reconstructed ({inversion})",
    "FitComponents": "EEG components' amplitudes modulated regressors (Sajda et al., 2009)",
}


def upgrade(content: Mapping[str, Any], entities: Mapping[str, str]) -> dict[str, Any]:
    """A sidecar with the entries that format 2 added."""
    settings = content.get("Settings", {})
    suffix = entities["suffix"]
    name = entities.get("desc", "")
    # A group's tables do not say what they came from, but only maps were smoothed.
    on_maps = suffix == "statmap" or "smoothing_fwhm_mm" in settings
    added: dict[str, Any] = {
        "Name": name,
        "Part": "statmap" if on_maps else "regions",
        "Space": settings.get("space"),
        "Target": settings.get("model_target"),
        "SourceName": name,
        "Inputs": {},
        "Comparable": {new: settings[old] for old, new in _TODAYS_KEYS.items() if old in settings},
        "Methods": {"Patterns": list(_patterns(settings)), "Analysis": list(_analysis(settings))},
        "Steps": dict(_steps(settings)),
        "Metric": settings.get("metric"),
        "Lock": settings.get("eeg", {}).get("lock"),
    }
    # Only the group's sidecars list participants.
    if "Participants" in content:
        added |= _group(settings, entities, added["Part"])
        added["Methods"]["Group"] = list(_tests(settings, len(content["Participants"])))
    elif suffix not in ("statmap", "regions") or (on_maps and entities["stat"] == "effect"):
        added["Part"] = "source"
    return {**content, **added}


def _group(settings: Mapping[str, Any], entities: Mapping[str, str], place: str) -> dict[str, Any]:
    # Format 1 joined an analysis's name and its group step in one label, as in ruleRhoBoth.
    name, tags = re.fullmatch(f"(.+?)((?:{_STEP_TAGS})*)", entities["desc"]).groups()  # type: ignore[union-attr]
    # A tag that names a statistic is no part of the step's name.
    step = _STEP_OF_SUFFIX.get(
        entities["suffix"], re.sub("^(Rho|Auc|Confusion|Similarity)", "", tags)
    )
    step = "ceiling" if entities.get("stat") == "ceiling" else step
    keys = (*_PROCEDURE, "smoothing_fwhm_mm", "template")
    return {
        "Name": name,
        "Part": f"{place}:{step}",
        "Procedure": {key: settings[key] for key in keys if key in settings},
    }


def _steps(settings: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """What its pipeline did at the group level, as far as the settings tell."""
    stage = settings.get("stage")
    yield "", {"kind": "test", "method": "signed-rank" if stage == "DistanceToBound" else "max-t"}
    if settings.get("cross"):
        yield "Both", {"kind": "conjunction", "column": settings["cross"]}
    elif settings.get("model_n_bins") and not {"train", "pairwise"} & set(settings):
        yield "time-courses", {"kind": "time-courses"}
    if stage == "Dissimilarities":
        yield "ceiling", {"kind": "ceiling", "target": settings["condition"]}


def _patterns(settings: Mapping[str, Any]) -> Iterator[str]:
    if "stage" not in settings:
        return
    yield (
        f"fMRIPrep derivatives (Esteban et al., 2019) in {settings['space']} space were analyzed "
        "with nipype_decoding 0.1 on Nipype (Gorgolewski et al., 2011)."
    )
    bins = settings["model_n_bins"]
    shape = f"in {bins} bins of one repetition time" if bins else "from SPM's canonical response"
    yield (
        f"Patterns were of the kind '{settings['model_samples']}', {shape}, with the confounds "
        f"{in_prose(settings['confounds'])}, a {settings['high_pass_s']:g} s high-pass filter and "
        f"{settings['noise_model'].upper()} noise."
    )
    for name, values in settings["model_keep"].items():
        yield f"Only trials with {name} equal to {in_prose(values, 'or')} were used."
    if settings["model_correct_only"]:
        yield "Where the events marked errors, only correct trials were used."
    if settings["model_rt_model"] != "none":
        yield f"The {settings['model_rt_model']} RT model was used (Woolgar et al., 2014)."


def _analysis(settings: Mapping[str, Any]) -> Iterator[str]:
    if settings.get("stage") not in _STAGES:
        return
    place = "the whole brain"
    for key, words in {
        "radius_voxels": "a searchlight with a radius of {:g} voxels",
        "radius_mm": "a searchlight with a radius of {:g} mm",
        "disc_radius_mm": "a searchlight with a radius of {:g} mm along the cortex",
        "atlas_file": "each region of {}",
        "localizer": "a localizer's regions",
    }.items():
        place = words.format(settings[key]) if key in settings else place
    yield f"{_STAGES[settings['stage']].format(**settings)}, in {place}."


def _tests(settings: Mapping[str, Any], count: int) -> Iterator[str]:
    if settings.get("smoothing_fwhm_mm"):
        yield f"Maps were smoothed within the mask ({settings['smoothing_fwhm_mm']:g} mm FWHM)."
    if "method" in settings:
        yield f"The results of {count} participants were tested by the {settings['method']} method."
