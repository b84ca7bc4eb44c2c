"""The pipelines of M/EEG."""

from dataclasses import replace
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.choice import Estimator, resolve
from nipype_decoding.core.neighborhoods import SensorPatches
from nipype_decoding.methods import AsGiven, Decoding, DistanceToBound, Similarity, Weights
from nipype_decoding.sources import EegComponents, Epochs
from nipype_decoding.steps import Ceiling, Test, TimeCourses
from nipype_decoding.study.analysis import Analysis
from nipype_decoding.study.options.pipelines import EegInformedOptions, TimeResolvedOptions
from nipype_decoding.study.presets.building import (
    across_bins,
    fields_from,
    fitting_fields,
    named_targets,
    permutation_fields,
    variant,
    variants,
)
from nipype_decoding.study.presets.toolkit import model_fields

# Neighboring times and sensors are so alike that a strict threshold would only split clusters.
_OVER_TIME = Test(method="cluster-mass", cluster_threshold_p=0.05)
_LINEAR = ("lda", "svm", "logistic", "ridge", "svr")


def time_resolved(options: TimeResolvedOptions) -> list[Analysis]:
    """When do the sensors hold information, and does its code last?"""
    steps = [_OVER_TIME, TimeCourses(**_OVER_TIME.procedure())]
    main = []
    more = []
    for name, target in named_targets(options).items():
        windows: dict[str, Any] = {"window_s": options.eeg_window_s, "step_s": options.eeg_step_s}
        source = Epochs(target, options.eeg_dir, **windows, **fields_from(options, Epochs))
        fitting = fitting_fields(options, source, default="lda")
        method = Decoding(
            target,
            measures=options.measures,
            tables=False,
            **fitting,
            **permutation_fields(options),
        )
        analysis = Analysis(name=name, title=target, source=source, method=method, group=steps)
        # With model RDMs, their fit takes the place of decoding.
        if options.model_rdms:
            models = model_fields(options)
            similarity = Similarity(target, by=options.by, metric=options.metric, **models)
            more.append(
                replace(analysis, method=similarity, group=[*steps, Ceiling(target, **models)])
            )
            continue
        main.append(analysis)
        if options.generalize and not options.train:
            # Permuting every pair of times would take as many times longer as there are times.
            more.append(across_bins(replace(analysis, method=replace(method, n_permutations=0))))
        estimator = resolve(method.estimator)
        # Only a linear estimator has weights to turn into activation patterns.
        if isinstance(estimator, Estimator) and estimator.name in _LINEAR:
            weights = Weights(target, **fitting)
            more.append(
                replace(variant(analysis, "Weights", "activation patterns"), method=weights)
            )
        if options.sensor_searchlight:
            more.append(replace(variant(analysis, "Sensors", "by sensor"), over=SensorPatches()))
        if options.distances:
            distance = DistanceToBound(target, rt_column=options.rt_column, **fitting)
            more.append(
                replace(variant(analysis, "Distance", "distance to bound"), method=distance)
            )
    return [*main, *(variants(options, main) if main else ()), *more]


def eeg_informed(options: EegInformedOptions) -> list[Analysis]:
    """When does a decision form, and where? (Sajda et al. 2009, section IV)"""
    targets = named_targets(options)
    if len(targets) != 1:
        raise InputError("The eeg-informed pipeline takes one --target, with two classes.")
    ((name, target),) = targets.items()
    given: dict[str, Any] = fields_from(options, EegComponents) | {
        "folder": options.eeg_dir,
        "components": _ranges(options),
        "window_s": options.eeg_window_s or EegComponents.window_s,
        "n_permutations": options.n_label_permutations,
        "identifier": options.trial_id,
        "timed": options.component_timing,
    }
    source = EegComponents(target=target, **given)
    return [Analysis(name=name, title=target, source=source, method=AsGiven())]


def _ranges(options: EegInformedOptions) -> dict[str, list[float]]:
    remedy = "--component takes NAME=START,END in seconds, as in late=0.3,0.6."
    try:
        ranges = {name: list(map(float, ends)) for name, ends in (options.components or {}).items()}
    except ValueError:
        raise InputError(remedy) from None
    if any(len(ends) != 2 for ends in ranges.values()):
        raise InputError(remedy)
    return ranges
