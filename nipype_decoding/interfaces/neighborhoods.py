"""What the interfaces that analyze patterns share, and two that only describe neighborhoods."""

from typing import Any

from nipype.interfaces.base import traits

from nipype_decoding.core.analyses.activation import average_over, neighborhood_sizes
from nipype_decoding.core.neighborhoods import Discs, Neighborhoods, Spheres, WholeBrain
from nipype_decoding.core.storage import sibling
from nipype_decoding.interfaces.base import (
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    file,
    threads,
)
from nipype_decoding.io.outputs import Output, metadata_beside
from nipype_decoding.methods import Given

SEARCHLIGHTS = ("radius_voxels", "radius_mm", "disc_radius_mm")


def _instead_of_others(name: str) -> list[str]:
    return [other for other in (*SEARCHLIGHTS, "atlas_file") if other != name]


def _radius(name: str, desc: str) -> Any:
    return traits.Range(low=0.0, xor=_instead_of_others(name), desc=desc)


class RegionsInputSpec(PatternsInputSpec):
    """Where to look. Without an atlas, in all features together."""

    atlas_file = file("numbered regions: an image, CIFTI parcels, or a left hemisphere's")
    atlas_right_file = file("the right hemisphere's .label.gii or .annot", requires=["atlas_file"])
    atlas_labels_file = file("table with the regions' 'index' and 'name'")
    num_threads = threads()


class NeighborhoodInputSpec(RegionsInputSpec):
    """Or in a searchlight."""

    radius_voxels = _radius("radius_voxels", "searchlight radius")
    radius_mm = _radius("radius_mm", "searchlight radius")
    disc_radius_mm = _radius("disc_radius_mm", "searchlight radius along a surface")
    atlas_file = file(
        "numbered regions: an image, CIFTI parcels, or a left hemisphere's", xor=list(SEARCHLIGHTS)
    )


class AnalysisStage(Stage):
    """A stage that turns patterns into maps or regions."""

    output_spec = PatternsOutputSpec
    stem = "result"
    """The name of the file that it writes."""

    def neighborhoods(self) -> Neighborhoods:
        """What the inputs choose."""
        if self._given("atlas_file"):
            return self._atlas()
        radius = self._given(*SEARCHLIGHTS)
        if "disc_radius_mm" in radius:
            return Discs(radius_mm=radius["disc_radius_mm"])
        return Spheres(**radius) if radius else WholeBrain()

    def _method(self) -> Any:
        """The `Method` that the inputs describe."""
        raise NotImplementedError

    def _compute(self, method: Any, given: Given) -> Output:
        # A method's first output is its main result.
        return method.run(given)[0]

    def _run(self) -> None:
        method = self._method()
        given = Given(
            patterns=self._load(), over=self.neighborhoods(), num_threads=self.inputs.num_threads
        )
        described = {"Methods": {"Analysis": list(method.describe(given))}}
        output = (
            self._compute(method, given)
            .adding(described)
            .adding(metadata_beside(self.inputs.in_file))
        )
        path = output.write(self._folder / self.stem)
        self._results.update(out_file=path, samples_file=sibling(path, ".tsv"))


class MeanActivation(AnalysisStage):
    """Average each map within each neighborhood: activation, to set beside information.

    >>> MeanActivation().neighborhoods()
    WholeBrain()
    """

    input_spec = NeighborhoodInputSpec

    def _run(self) -> None:
        self._save(average_over(self._load(), self.neighborhoods()), "activation")


class CountVoxels(AnalysisStage):
    """Give the size of each sphere, disc or region.

    >>> CountVoxels(disc_radius_mm=9).neighborhoods()
    Discs(radius_mm=9.0)
    """

    input_spec = NeighborhoodInputSpec

    def _run(self) -> None:
        self._save(neighborhood_sizes(self._load(), self.neighborhoods()), "sizes")
