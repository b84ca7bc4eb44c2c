"""From options to neighborhoods."""

from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.neighborhoods import Discs, Neighborhoods, Regions, Spheres, WholeBrain
from nipype_decoding.io.layout import is_surface_space
from nipype_decoding.sources.localizer import Localizer
from nipype_decoding.study.options.pipelines import FmriOptions

_RADIUS_VOXELS = 4.0
_DISC_RADIUS_MM = 10.0


def confinement(options: FmriOptions) -> dict[str, Any]:
    """The fields that all neighborhoods share."""
    return {"mask": options.mask, "space": options.atlas_space if options.mask else None}


def searchlight(options: FmriOptions) -> Neighborhoods:
    """Spheres, or on a surface discs."""
    if is_surface_space(options.space):
        if options.radius_voxels is not None:
            raise InputError("A surface has no voxels. Give --radius-mm.")
        radius_mm = _DISC_RADIUS_MM if options.radius_mm is None else options.radius_mm
        return Discs(radius_mm=radius_mm, **confinement(options))
    if options.radius_mm is not None:
        return Spheres(radius_mm=options.radius_mm, **confinement(options))
    radius = _RADIUS_VOXELS if options.radius_voxels is None else options.radius_voxels
    return Spheres(radius_voxels=radius, **confinement(options))


def regions(options: FmriOptions) -> Neighborhoods:
    """The regions or the localizer; where there is neither, the whole brain."""
    # Neighborhoods that were given as objects win over all other options.
    if options.over is not None:
        return next((place for place in _given(options) if not place.gives_maps), WholeBrain())
    if options.localizer_task:
        return Localizer(
            task=options.localizer_task,
            contrasts=options.localizer_contrasts,
            column=options.localizer_column,
            n_voxels=options.localizer_voxels,
            threshold_p=options.localizer_p,
            **confinement(options),
        )
    if not (options.atlas or options.regions or options.coordinates):
        return WholeBrain(**confinement(options))
    return Regions(
        (options.atlas, options.atlas_right) if options.atlas_right else options.atlas,
        options.atlas_labels,
        masks=options.regions or None,
        threshold=options.region_threshold,
        coordinates=options.coordinates,
        radius_mm=options.sphere_radius_mm if options.coordinates else None,
        mask=options.mask,
        space=options.atlas_space,
    )


def has_radius(options: FmriOptions) -> bool:
    """Whether the user asked for a searchlight."""
    return options.radius_voxels is not None or options.radius_mm is not None


def chosen_places(options: FmriOptions) -> list[Neighborhoods]:
    """The searchlight, unless regions or the whole brain are asked for without a radius."""
    if options.over is not None:
        return _given(options)
    if isinstance(regions(options), WholeBrain) and not options.whole_brain:
        return [searchlight(options)]
    return [searchlight(options), regions(options)] if has_radius(options) else [regions(options)]


def both_places(options: FmriOptions) -> list[Neighborhoods]:
    """The searchlight and the regions, as the published pipelines have them."""
    if options.over is not None:
        return _given(options)
    if options.whole_brain and not has_radius(options):
        return [regions(options)]
    return [searchlight(options), regions(options)]


def _given(options: FmriOptions) -> list[Neighborhoods]:
    return list(options.over) if isinstance(options.over, list | tuple) else [options.over]
