"""Interfaces that move maps and atlases between spaces."""

from nipype.interfaces.base import TraitedSpec, traits

from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.group.warping import resolve_warp, warp, warp_atlas
from nipype_decoding.core.images import write_image
from nipype_decoding.interfaces.base import (
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    StageInputSpec,
    file,
)
from nipype_decoding.io.storage import load_lookup


class _ResolveWarpInputSpec(StageInputSpec):
    transform_file = file("fMRIPrep's from-<old>_to-<new>_mode-image_xfm.h5", mandatory=True)
    reference_file = file("an image in the new space", mandatory=True)
    voxel_mm = traits.Range(low=0.1, desc="spacing of the new grid (default: the reference's)")


class _ResolveWarpOutputSpec(TraitedSpec):
    lookup_file = file("where each voxel of the new grid lies in the old space")


class ResolveWarp(Stage):
    """Load a transform once, for any number of `NormalizeMaps` and `WarpAtlas` nodes.

    >>> ResolveWarp(voxel_mm=3).inputs.voxel_mm
    3.0
    """

    input_spec = _ResolveWarpInputSpec
    output_spec = _ResolveWarpOutputSpec

    def _run(self) -> None:
        lookup = resolve_warp(
            self.inputs.transform_file, self.inputs.reference_file, self.inputs.voxel_mm or None
        )
        path = self._folder / "lookup.nii.gz"
        write_image(lookup.to_image(), path)
        self._results["lookup_file"] = path


class _NormalizeMapsInputSpec(PatternsInputSpec):
    lookup_file = file(
        "from ResolveWarp (default: the maps stay in their space)", xor=["transform_file"]
    )
    transform_file = file(
        "or else the transform itself", xor=["lookup_file"], requires=["reference_file"]
    )
    reference_file = file("the grid for transform_file")
    smoothing_fwhm_mm = traits.Range(low=0.0, value=6.0, usedefault=True, desc="0 for none")


class NormalizeMaps(Stage):
    """Prepare one participant's maps for the group: warp and smooth them, within their mask.

    >>> NormalizeMaps().inputs.smoothing_fwhm_mm
    6.0
    """

    input_spec = _NormalizeMapsInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        maps = self._load()
        inputs = self.inputs
        if inputs.lookup_file:
            maps = warp(maps, load_lookup(inputs.lookup_file))
        elif inputs.transform_file:
            maps = warp(maps, resolve_warp(inputs.transform_file, inputs.reference_file))
        self._save(smooth(maps, inputs.smoothing_fwhm_mm), "normalized")


class _WarpAtlasInputSpec(StageInputSpec):
    atlas_file = file("image of numbered regions, in a template's space", mandatory=True)
    lookup_file = file("from ResolveWarp, with the transform from that template", mandatory=True)


class _WarpAtlasOutputSpec(TraitedSpec):
    atlas_file = file("the atlas on the participant's grid")


class WarpAtlas(Stage):
    """Bring a template atlas to a participant, by nearest neighbor.

    >>> list(WarpAtlas.output_spec().get())
    ['atlas_file']
    """

    input_spec = _WarpAtlasInputSpec
    output_spec = _WarpAtlasOutputSpec

    def _run(self) -> None:
        atlas = warp_atlas(self.inputs.atlas_file, load_lookup(self.inputs.lookup_file))
        path = self._folder / "atlas.nii.gz"
        write_image(atlas, path)
        self._results["atlas_file"] = path
