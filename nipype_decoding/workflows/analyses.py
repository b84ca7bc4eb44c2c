"""What a pipeline consists of, as plain data."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.glm.model import Model
from nipype_decoding.interfaces import Decode, MeanActivation
from nipype_decoding.interfaces.decoding import NeighborhoodStage
from nipype_decoding.io.names import make_labels
from nipype_decoding.settings import Settings

FIRST_LEVEL = ("confounds", "high_pass_s", "noise_model", "normalize")


@dataclass(frozen=True)
class Analysis:
    """One stage applied to one model's betas, and how its result is named."""

    label: str
    """The ``desc`` in file names."""
    title: str
    model: Model
    inputs: Mapping[str, Any] = field(default_factory=dict)
    stage: type[NeighborhoodStage] = Decode
    statistics: tuple[str, ...] = ("accuracy",)

    @property
    def suffix(self) -> str:
        """The ending of file names."""
        return "statmap" if {"radius_voxels", "radius_mm"} & set(self.inputs) else "regions"

    def variant(self, label: str, title: str, **inputs: Any) -> "Analysis":
        """A related analysis, with `label` and `title` appended and `inputs` changed."""
        inputs = {**self.inputs, **inputs}
        return replace(
            self, label=self.label + label, title=f"{self.title}, {title}", inputs=inputs
        )

    def record(self, settings: Settings, space: str) -> dict[str, Any]:
        """All that the result depends on, for its sidecar."""
        inputs = {
            name: _fingerprint(value) if name.endswith("_file") else value
            for name, value in self.inputs.items()
        }
        return model_record(self.model, settings, space) | {"stage": self.stage.__name__, **inputs}


def model_record(model: Model, settings: Settings, space: str) -> dict[str, Any]:
    """All that a model's betas depend on."""
    first_level = {name: getattr(settings, name) for name in FIRST_LEVEL}
    return {"space": space, **{f"model_{k}": v for k, v in asdict(model).items()}, **first_level}


def _fingerprint(path: str) -> str:
    return f"{Path(path).name} (SHA-256 {_digest(path, Path(path).stat().st_mtime_ns)})"


@cache
def _digest(path: str, modified: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def spheres(settings: Settings) -> dict[str, Any]:
    """A stage's inputs for the searchlight."""
    if settings.radius_mm is not None:
        return {"radius_mm": settings.radius_mm}
    return {"radius_voxels": 4.0 if settings.radius_voxels is None else settings.radius_voxels}


def regions(settings: Settings) -> dict[str, Any]:
    """A stage's inputs for the atlas, or for the whole brain where there is none."""
    given = {"atlas_file": settings.atlas, "atlas_labels_file": settings.atlas_labels}
    for path in filter(None, given.values()):
        if not Path(path).is_file():
            raise InputError(f"{path} does not exist. Check the path of the atlas and its labels.")
    return {name: str(path) for name, path in given.items() if path}


def decode_targets(
    settings: Settings, places: list[dict[str, Any]], **model: Any
) -> list[Analysis]:
    """Decode each target in each of `places`, and the first also across cues where asked."""
    if not settings.targets:
        raise InputError("Name the events columns to decode with --target.")
    model |= {"by": tuple(settings.by), "keep": dict(settings.keep or {})}
    if settings.correct_only is not None:
        model["correct_only"] = settings.correct_only
    analyses = []
    for target, label in zip(settings.targets, make_labels(settings.targets), strict=True):
        own = Model(target, **model)
        inputs = {"target": target, "by": own.sets, "center": settings.center}
        analyses += [Analysis(label, target, own, inputs | place) for place in places]
    if settings.cue:
        with_cues = replace(analyses[0].model, cue=settings.cue)
        analyses += [
            replace(
                each.variant("AcrossCues", f"across {settings.cue}", across=settings.cue),
                model=with_cues,
            )
            for each in analyses[: len(places)]
        ]
    return analyses


def activation(analysis: Analysis, place: dict[str, Any]) -> Analysis:
    """The mean response in `place`, for the conditions that `analysis` decodes."""
    return replace(analysis, inputs=place, stage=MeanActivation, statistics=("effect",))


def label_models(analyses: list[Analysis]) -> list[Analysis]:
    """The first analysis of each model, which lends the model its name."""
    models = [analysis.model for analysis in analyses]
    return [each for i, each in enumerate(analyses) if each.model not in models[:i]]
