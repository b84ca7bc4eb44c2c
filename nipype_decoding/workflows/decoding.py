"""Plain decoding: where is there information about a variable?"""

from collections.abc import Sequence
from typing import Any

from nipype.pipeline.engine import Workflow

from nipype_decoding.core.tables import FilePath
from nipype_decoding.settings import Settings
from nipype_decoding.workflows.analyses import Analysis
from nipype_decoding.workflows.recipes import (
    decode_targets,
    regions,
    spheres,
    with_controls,
)
from nipype_decoding.workflows.study import Pipeline


def init_decoding_wf(
    *,
    bids_dir: FilePath,
    output_dir: FilePath,
    targets: Sequence[str],
    name: str = "decoding_wf",
    **options: Any,
) -> Workflow:
    """Decode each target from run-wise betas: in a searchlight, an atlas's regions, or both.

    An `atlas` alone gives regions only. `options` are the fields of `Settings`, such as `task` and
    `radius_mm`. With ``level="group"`` the workflow tests the results that are in `output_dir`.
    """
    settings = Settings(
        bids_dir=bids_dir, output_dir=output_dir, targets=targets, pipeline="decoding", **options
    )
    return PIPELINE.workflow(settings, name)


def _analyses(settings: Settings) -> list[Analysis]:
    has_radius = settings.radius_voxels is not None or settings.radius_mm is not None
    places = [spheres(settings)] if has_radius or not regions(settings) else []
    places += [regions(settings)] if regions(settings) else []
    return with_controls(settings, decode_targets(settings, places))


PIPELINE = Pipeline(_analyses)
