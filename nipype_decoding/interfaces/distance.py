"""The interface that relates distances from the boundary to reaction times."""

from nipype.interfaces.base import traits

from nipype_decoding import methods
from nipype_decoding.core.analyses.permutation import MAX_LABEL_PERMUTATIONS
from nipype_decoding.interfaces.base import file, reaction_times, seed, text
from nipype_decoding.interfaces.decoding import EstimatorInputSpec, Fitting, held_out, null_maps
from nipype_decoding.interfaces.neighborhoods import NeighborhoodInputSpec
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods import Given


class _DistanceToBoundInputSpec(NeighborhoodInputSpec, EstimatorInputSpec):
    leave_out = held_out()
    exemplar = text("the column that names the stimuli, in the samples and in behavior_file")
    behavior_file = file(
        "reaction times per exemplar (default: those in the samples)", requires=["exemplar"]
    )
    rt_column = reaction_times()
    in_sample = traits.Bool(desc="measure distances on training patterns, as published")
    n_permutations = traits.Range(0, MAX_LABEL_PERMUTATIONS, desc="also test by permutation")
    n_null_maps = null_maps()
    seed = seed()


class DistanceToBound(Fitting):
    """Decode two classes, and correlate distances from the boundary with reaction times.

    Regions also give each sample's distance.

    >>> DistanceToBound(target="animacy", radius_voxels=3).inputs.rt_column
    'response_time'
    """

    input_spec = _DistanceToBoundInputSpec

    stem = "distance"

    def _method(self) -> methods.DistanceToBound:
        return methods.DistanceToBound(
            **self._fields("exemplar", "behavior_file", "rt_column", "in_sample")
        )

    def _compute(self, method: methods.DistanceToBound, given: Given) -> Output:
        output = method.correlate(given, **self._given("n_permutations", "n_null_maps", "seed"))
        # The parts of rho serve the pipeline's group step alone.
        statistics = output.content.samples["statistic"]
        return Output(output.content.take(statistics != "rhoPart"), metadata=output.metadata)
