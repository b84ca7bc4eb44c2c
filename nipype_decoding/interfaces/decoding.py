"""Interfaces that walk neighborhoods."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import traits

from nipype_decoding.core.analyses.activation import average_over, neighborhood_sizes
from nipype_decoding.core.analyses.decoding import cue_splits, decode, decode_across
from nipype_decoding.core.analyses.distance import distance_to_bound, prepare
from nipype_decoding.core.analyses.measures import MEASURES
from nipype_decoding.core.analyses.permutation import MAX_LABEL_PERMUTATIONS, permutation_test
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.neighborhoods import Neighborhoods, Spheres, WholeBrain
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.splits import LeaveOut, assign_folds
from nipype_decoding.core.tables import column, has_column, read_table
from nipype_decoding.interfaces.base import (
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    file,
    seed,
    text,
    texts,
    threads,
)
from nipype_decoding.io.behavior import read_exemplar_times, unmatched
from nipype_decoding.io.storage import load_atlas

_WHERE = ["radius_voxels", "radius_mm", "atlas_file"]


def _instead_of_others(name: str) -> list[str]:
    return [other for other in _WHERE if other != name]


class NeighborhoodInputSpec(PatternsInputSpec):
    """Where to look. With neither a radius nor an atlas, in all voxels together."""

    radius_voxels = traits.Range(
        low=0.0, xor=_instead_of_others("radius_voxels"), desc="searchlight radius"
    )
    radius_mm = traits.Range(
        low=0.0, xor=_instead_of_others("radius_mm"), desc="searchlight radius"
    )
    atlas_file = file("image of numbered regions", xor=_instead_of_others("atlas_file"))
    atlas_labels_file = file("table with the regions' 'index' and 'name'")
    num_threads = threads()


class NeighborhoodStage(Stage):
    """A stage that turns patterns into maps or regions."""

    output_spec = PatternsOutputSpec

    def neighborhoods(self) -> Neighborhoods:
        """What the inputs choose."""
        if self.inputs.atlas_file:
            return load_atlas(self.inputs.atlas_file, self.inputs.atlas_labels_file or None)
        radius = self._given("radius_voxels", "radius_mm")
        return Spheres(**radius) if radius else WholeBrain()

    def check(self, samples: pd.DataFrame) -> dict[str, list[str]]:
        """Raise now what patterns with this table would raise later; return notes and warnings."""
        return {}


def _side(desc: str) -> Any:
    return traits.Either(traits.Str, traits.Dict(traits.Str), hash_files=False, desc=desc)


class _ClassifyInputSpec(NeighborhoodInputSpec):
    target = text("the column of the samples that holds the classes", mandatory=True)
    leave_out = text("what is held out whole (default: 'run', or 'fold' where there are no runs)")
    by = texts("columns whose levels are decoded separately")
    center = traits.Bool(True, usedefault=True, desc="subtract each run's mean pattern")
    estimator = traits.Any(nohash=True, desc="a scikit-learn classifier (default: the fast SVM)")


class _SplitsInputSpec(_ClassifyInputSpec):
    train = _side("rows to train on, as {column: value}; or a column, for each level in turn")
    test = _side("rows to test on, likewise")
    cross = text("train on each level of this column, and test on each other one")
    across = text("test on cues in this column that did not train", xor=["train", "test", "cross"])
    pairwise = traits.Bool(desc="decode each pair of classes on its own")


class _Classifying(NeighborhoodStage):
    def splits(self, samples: pd.DataFrame) -> LeaveOut:
        """What the inputs choose."""
        held_out = (
            "fold" if has_column(samples, "fold") and not has_column(samples, "run") else "run"
        )
        return LeaveOut(
            self.inputs.leave_out or held_out,
            **self._given("by", "train", "test", "cross", "pairwise"),
        )

    def check(self, samples: pd.DataFrame) -> dict[str, list[str]]:
        target, cue, splits = self.inputs.target, self.inputs.across, self.splits(samples)
        for each in cue_splits(samples, target, cue, splits) if cue else [splits]:
            each.partitions(samples, target, self.inputs.center)
        return {}

    def _options(self, patterns: Patterns, *names: str) -> dict[str, Any]:
        options = self._given("center", "estimator", "num_threads", *names)
        return options | {"over": self.neighborhoods(), "splits": self.splits(patterns.samples)}


class _DecodeInputSpec(_SplitsInputSpec):
    measures = traits.List(
        traits.Enum(*MEASURES, "similarity"), hash_files=False, desc="default: accuracy"
    )
    confusions_file = file("for 'similarity': the participant's confusions, from SummarizeBehavior")


class Decode(_Classifying):
    """Classify held-out patterns in spheres, in regions or in the whole brain.

    >>> Decode(target="rule", radius_voxels=4, by=["bin"]).neighborhoods()
    Spheres(radius_voxels=4.0, radius_mm=None)
    """

    input_spec = _DecodeInputSpec

    def _run(self) -> None:
        patterns, inputs = self._load(), self.inputs
        options = self._options(patterns, "measures")
        if inputs.confusions_file:
            options["behavior"] = read_table(inputs.confusions_file)
        analysis = partial(decode_across, cue=inputs.across) if inputs.across else decode
        self._save(analysis(patterns, inputs.target, **options), "decoding")


def _null_maps() -> Any:
    return traits.Range(low=0, desc="keep the maps of this many permutations, for GroupTest")


class _PermutationTestInputSpec(_SplitsInputSpec):
    n_permutations = traits.Range(2, MAX_LABEL_PERMUTATIONS, 1000, usedefault=True, desc="at most")
    n_null_maps = _null_maps()
    seed = seed()


class PermutationTest(_Classifying):
    """Test one participant's accuracy by permuting labels within runs, corrected over all maps.

    >>> PermutationTest(target="rule", radius_voxels=4).inputs.n_permutations
    1000
    """

    input_spec = _PermutationTestInputSpec

    def _run(self) -> None:
        patterns = self._load()
        options = self._options(patterns, "across", "n_permutations", "n_null_maps", "seed")
        self._save(permutation_test(patterns, self.inputs.target, **options), "permutations")


class _DistanceToBoundInputSpec(_ClassifyInputSpec):
    exemplar = text("the column that names the stimuli, in the samples and in behavior_file")
    behavior_file = file(
        "reaction times per exemplar (default: those in the samples)", requires=["exemplar"]
    )
    rt_column = traits.Str(
        "response_time", usedefault=True, hash_files=False, desc="the column of reaction times"
    )
    in_sample = traits.Bool(desc="measure distances on training patterns, as published")
    n_permutations = traits.Range(0, MAX_LABEL_PERMUTATIONS, desc="also test by permutation")
    n_null_maps = _null_maps()
    seed = seed()


class DistanceToBound(_Classifying):
    """Decode two classes, and correlate distances from the boundary with reaction times.

    Regions also give each sample's distance.

    >>> DistanceToBound(target="animacy", radius_voxels=3).inputs.rt_column
    'response_time'
    """

    input_spec = _DistanceToBoundInputSpec

    def check(self, samples: pd.DataFrame) -> dict[str, list[str]]:
        samples, remarks = self._timed(samples)
        try:
            prepare(
                samples,
                self.inputs.target,
                self.inputs.rt_column,
                self.splits(samples),
                self.inputs.center,
            )
        except InputError as error:
            raise InputError(" ".join([str(error), *remarks.get("Warnings", [])])) from None
        return remarks

    def _timed(self, samples: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        inputs = self.inputs
        if not has_column(samples, "run") and not has_column(samples, "fold"):
            samples = samples.assign(fold=assign_folds(column(samples, inputs.target)))
        if inputs.exemplar:
            samples = samples.assign(exemplar=column(samples, inputs.exemplar))
        if not inputs.behavior_file:
            return samples, {}
        times, notes = read_exemplar_times(
            inputs.behavior_file, inputs.exemplar, inputs.target, inputs.rt_column
        )
        warnings = unmatched(times, samples["exemplar"], Path(inputs.behavior_file).name)
        return samples.assign(**{inputs.rt_column: samples["exemplar"].map(times)}), {
            "Notes": notes,
            "Warnings": warnings,
        }

    def _run(self) -> None:
        patterns, inputs = self._load(), self.inputs
        for warning in self.check(patterns.samples).get("Warnings", []):
            logging.getLogger("nipype.interface").warning("%s", warning)
        patterns.samples = self._timed(patterns.samples)[0]
        options = self._options(patterns, "in_sample", "n_permutations", "n_null_maps", "seed")
        options["with_distances"] = not isinstance(options["over"], Spheres)
        self._save(
            distance_to_bound(patterns, inputs.target, inputs.rt_column, **options), "distance"
        )


class MeanActivation(NeighborhoodStage):
    """Average each map within each neighborhood: activation, to set beside information.

    >>> MeanActivation().neighborhoods()
    WholeBrain()
    """

    input_spec = NeighborhoodInputSpec

    def _run(self) -> None:
        self._save(average_over(self._load(), self.neighborhoods()), "activation")


class CountVoxels(NeighborhoodStage):
    """Give the size of each sphere or region.

    >>> CountVoxels(radius_mm=9).neighborhoods()
    Spheres(radius_voxels=None, radius_mm=9.0)
    """

    input_spec = NeighborhoodInputSpec

    def _run(self) -> None:
        self._save(neighborhood_sizes(self._load(), self.neighborhoods()), "sizes")
