"""Interfaces that fit classifiers and regressions."""

from dataclasses import replace
from typing import Any

from nipype.interfaces.base import traits

from nipype_decoding import methods
from nipype_decoding.core.analyses.decoding import MEASURES, REGRESSION_MEASURES
from nipype_decoding.core.analyses.permutation import MAX_LABEL_PERMUTATIONS
from nipype_decoding.core.analyses.scales import split_scales
from nipype_decoding.core.choices import CONTROLS, MAX_SCALES
from nipype_decoding.core.estimators.choice import Estimator, resolve
from nipype_decoding.core.estimators.table import RECIPES
from nipype_decoding.core.splits import LeaveOut
from nipype_decoding.core.tables import read_table
from nipype_decoding.interfaces.base import (
    Checked,
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    StageInputSpec,
    centering,
    column_name,
    file,
    seed,
    sets,
    text,
    whitening,
)
from nipype_decoding.interfaces.neighborhoods import (
    AnalysisStage,
    NeighborhoodInputSpec,
    RegionsInputSpec,
)
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods import Given


class EstimatorInputSpec(StageInputSpec):
    """What is fitted to what."""

    target = column_name(
        "the column of the samples that holds the classes or numbers", mandatory=True
    )
    by = sets()
    center = centering()
    whiten = whitening()
    estimator = Checked(
        resolve,
        f"one of {', '.join(RECIPES)}, or a scikit-learn estimator",
        nohash=True,
        recorded=True,
        desc="the classifier or regression (default: svm)",
    )
    penalty = traits.List(
        traits.Float, desc="of a named estimator; the training runs choose among several"
    )
    n_selected = traits.List(traits.Int, desc="features to keep by their F, likewise")
    n_components = traits.List(traits.Int, desc="principal components to keep, likewise")


class Fitting(AnalysisStage):
    """A stage with an estimator."""

    def estimator(self) -> Any:
        """What the inputs choose."""
        estimator = self._given("estimator").get("estimator")
        tuning = self._given("penalty", "n_selected", "n_components")
        # Tuning needs a named estimator. Without any, the method picks one for its target.
        return Estimator(estimator or "svm", **tuning) if any(tuning.values()) else estimator

    def _fields(self, *names: str) -> dict[str, Any]:
        """Those of a `Fitting` method, and the named inputs."""
        held_out = self._given("leave_out").get("leave_out")
        splits = LeaveOut(held_out, **self._given("by", "train", "test", "cross", "pairwise"))
        chosen = {"splits": splits, "estimator": self.estimator()}
        return self._given("target", "center", "whiten", *names) | chosen

    def _method(self) -> Any:
        return methods.Decoding(
            **self._fields("across", "n_scales", "confound", "control", "measures")
        )


def held_out() -> Any:
    """What a fold is."""
    return text("what is held out whole (default: 'run', or 'fold' where there are no runs)")


def null_maps() -> Any:
    """For a two-step group test."""
    return traits.Range(low=0, desc="keep the maps of this many permutations, for GroupTest")


def _side(desc: str) -> Any:
    return traits.Either(traits.Str, traits.Dict(traits.Str), hash_files=False, desc=desc)


class _SplitsInputSpec(NeighborhoodInputSpec, EstimatorInputSpec):
    leave_out = held_out()
    train = _side("rows to train on, as {column: value}; or a column, for each level in turn")
    test = _side("rows to test on, likewise")
    cross = text("train on each level of this column, and test on each other one")
    across = text("test on cues in this column that did not train", xor=["train", "test", "cross"])
    pairwise = traits.Bool(desc="decode each pair of classes on its own")
    n_scales = traits.Range(2, MAX_SCALES, desc="decode this many spatial scales, each on its own")
    confound = text("a numeric column that must not explain the result")
    control = traits.Enum(*CONTROLS, desc="how it is controlled (default: regress)")


class _DecodeInputSpec(_SplitsInputSpec):
    measures = traits.List(
        traits.Enum(*MEASURES, "similarity", *REGRESSION_MEASURES),
        hash_files=False,
        desc="default: accuracy, or r for numbers",
    )
    confusions_file = file("for 'similarity': the participant's confusions, from SummarizeBehavior")


class Decode(Fitting):
    """Predict held-out classes or numbers in a searchlight, in regions or in the whole brain.

    >>> Decode(target="rule", radius_voxels=4, by=["bin"]).neighborhoods()
    Spheres(radius_voxels=4.0)
    """

    input_spec = _DecodeInputSpec

    stem = "decoding"

    def _compute(self, method: methods.Decoding, given: Given) -> Output:
        if self.inputs.confusions_file:
            given = replace(given, tables={"confusions": read_table(self.inputs.confusions_file)})
        return Output(method.scores(given, self.inputs.measures or None))


class _PermutationTestInputSpec(_SplitsInputSpec):
    n_permutations = traits.Range(2, MAX_LABEL_PERMUTATIONS, 1000, usedefault=True, desc="at most")
    measure = traits.Enum(
        "accuracy", "distinctness", "auc", "r", desc="default: accuracy, or r for numbers"
    )
    n_null_maps = null_maps()
    seed = seed()


class PermutationTest(Fitting):
    """Test one participant's score by permuting labels within runs, corrected over all maps.

    >>> PermutationTest(target="rule", radius_voxels=4).inputs.n_permutations
    1000
    """

    input_spec = _PermutationTestInputSpec

    stem = "permutations"

    def _compute(self, method: methods.Decoding, given: Given) -> Output:
        draws = self._given("n_permutations", "n_null_maps", "seed")
        test = method.permute(given, self.inputs.measure or None, **draws)
        return replace(method, **self._given("n_permutations", "seed")).as_permutations(test)


class _WeightMapsInputSpec(RegionsInputSpec, EstimatorInputSpec):
    pass


class WeightMaps(Fitting):
    """Map a linear estimator's weights and its activation patterns, fitted to all runs.

    >>> WeightMaps(target="rule", estimator="lda", penalty=[0.5]).estimator().penalty
    [0.5]
    """

    input_spec = _WeightMapsInputSpec
    stem = "weights"

    def _method(self) -> methods.Weights:
        return methods.Weights(**self._fields())


class _SplitScalesInputSpec(PatternsInputSpec):
    n_scales = traits.Range(2, MAX_SCALES, 3, usedefault=True, desc="levels of the wavelet pyramid")


class SplitScales(Stage):
    """Give each pattern once per spatial scale, for any analysis with ``by=["scale"]``.

    >>> SplitScales().inputs.n_scales
    3
    """

    input_spec = _SplitScalesInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        self._save(split_scales(self._load(), self.inputs.n_scales), "scales")
