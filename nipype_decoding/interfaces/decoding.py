"""Interfaces that walk neighborhoods."""

from typing import Any

import pandas as pd
from nipype.interfaces.base import traits

from nipype_decoding.core.analyses.activation import average_over
from nipype_decoding.core.analyses.decoding import cue_splits, decode, decode_across
from nipype_decoding.core.neighborhoods import Neighborhoods, Spheres, WholeBrain
from nipype_decoding.core.splits import LeaveOut
from nipype_decoding.interfaces.base import (
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    file,
    text,
    texts,
    threads,
)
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

    def check(self, samples: pd.DataFrame) -> None:
        """Raise now what running on patterns with this table would raise later."""


def _side(desc: str) -> Any:
    return traits.Either(traits.Str, traits.Dict(traits.Str), hash_files=False, desc=desc)


class DecodeInputSpec(NeighborhoodInputSpec):
    """A classification."""

    target = text("the column of the samples that holds the classes", mandatory=True)
    leave_out = traits.Str("run", usedefault=True, hash_files=False, desc="what is held out whole")
    by = texts("columns whose levels are decoded separately")
    train = _side("rows to train on, as {column: value}; or a column, for each level in turn")
    test = _side("rows to test on, likewise")
    across = text("test on levels of this column that did not train", xor=["train", "test"])
    center = traits.Bool(True, usedefault=True, desc="subtract each run's mean pattern")
    estimator = traits.Any(nohash=True, desc="a scikit-learn classifier (default: the fast SVM)")


class Decode(NeighborhoodStage):
    """Classify held-out patterns in spheres, in regions or in the whole brain.

    >>> Decode(target="rule", radius_voxels=4, by=["bin"]).splits()
    LeaveOut(column='run', by=['bin'], train=None, test=None)
    """

    input_spec = DecodeInputSpec

    def splits(self) -> LeaveOut:
        """What the inputs choose."""
        return LeaveOut(self.inputs.leave_out, **self._given("by", "train", "test"))

    def check(self, samples: pd.DataFrame) -> None:
        target, cue = self.inputs.target, self.inputs.across
        for splits in cue_splits(samples, target, cue, self.splits()) if cue else [self.splits()]:
            splits.partitions(samples, target, self.inputs.center)

    def _run(self) -> None:
        options = self._given("center", "estimator", "num_threads")
        options |= {"over": self.neighborhoods(), "splits": self.splits()}
        if self.inputs.across:
            result = decode_across(self._load(), self.inputs.target, self.inputs.across, **options)
        else:
            result = decode(self._load(), self.inputs.target, **options)
        self._save(result, "decoding")


class MeanActivation(NeighborhoodStage):
    """Average each map within each neighborhood: activation, to set beside information.

    >>> MeanActivation().neighborhoods()
    WholeBrain()
    """

    input_spec = NeighborhoodInputSpec

    def _run(self) -> None:
        self._save(average_over(self._load(), self.neighborhoods()), "activation")
