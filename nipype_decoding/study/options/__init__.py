"""The options of the command and of the prebuilt workflows. They load no library."""

from annotationlib import get_annotations
from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any

from nipype_decoding.core.errors import InputError, listing, suggest
from nipype_decoding.study.options import pipelines
from nipype_decoding.study.options.base import Options, checked, flag_of
from nipype_decoding.study.options.pipelines import PipelineOptions
from nipype_decoding.study.options.shared import Execution

PIPELINES: dict[str, type[PipelineOptions]] = {
    "decoding": pipelines.DecodingOptions,
    "task-set": pipelines.TaskSetOptions,
    "visibility": pipelines.VisibilityOptions,
    "distance-to-bound": pipelines.DistanceOptions,
    "rsa": pipelines.RsaOptions,
    "encoding": pipelines.EncodingOptions,
    "time-resolved": pipelines.TimeResolvedOptions,
    "eeg-informed": pipelines.EegInformedOptions,
    "maps": pipelines.MapsOptions,
}


def sections(*takers: type[Options]) -> dict[type[Options], list[Field]]:
    """The options of the given pipelines, under the group that declares each."""
    found = {}
    for taker in takers:
        for group in reversed(taker.__mro__):
            # A class's own annotations leave out what it inherits.
            own_names = get_annotations(group)
            if issubclass(group, Options) and own_names:
                found[group] = [field for field in group.declared() if field.name in own_names]
    return found


def every_option() -> dict[str, Field]:
    """By keyword."""
    groups = sections(*PIPELINES.values(), Execution).values()
    return {field.name: field for group in groups for field in group}


def split_options(pipeline: str, given: Mapping[str, Any]) -> tuple[PipelineOptions, Execution]:
    """Sort keywords into the pipeline's options and those for running it."""
    if pipeline not in PIPELINES:
        raise InputError(f"The pipelines are {listing(PIPELINES)}, not '{pipeline}'.")
    remaining = dict(given)
    of_pipeline, running = (
        {field.name: remaining.pop(field.name) for field in fields(taker) if field.name in given}
        for taker in (PIPELINES[pipeline], Execution)
    )
    known = every_option()
    for name, value in remaining.items():
        if name not in known:
            raise InputError(f"There is no option '{name}'.{suggest(name, known)}")
        # Another pipeline's option is harmless at its default, as in a saved file.
        if checked(known[name], value) != known[name].default:
            takers = [key for key, taker in PIPELINES.items() if hasattr(taker, name)]
            raise InputError(f"--{flag_of(known[name])} belongs to the pipeline {listing(takers)}.")
    return PIPELINES[pipeline](**of_pipeline), Execution(**running)
