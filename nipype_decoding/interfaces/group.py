"""Interfaces from participants' results to the group's."""

from nipype.interfaces.base import TraitedSpec, traits

from nipype_decoding.core.choices import ALTERNATIVES, GROUP_METHODS
from nipype_decoding.core.group.contrasts import conjunction, differences
from nipype_decoding.core.group.dissociation import dissociation
from nipype_decoding.core.group.ranks import region_shares
from nipype_decoding.core.group.tests import group_test
from nipype_decoding.core.storage import load_patterns
from nipype_decoding.interfaces.base import (
    CohortInputSpec,
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    WithEffectsInputSpec,
    file,
    files,
    permutations,
    seed,
    text,
    texts,
    threads,
)


class _GroupTestInputSpec(CohortInputSpec):
    chance = traits.Float(desc="the value that means no effect (default: the 'chance' column)")
    method = traits.Enum(*GROUP_METHODS, usedefault=True, desc="the test and its correction")
    alternative = traits.Enum(*ALTERNATIVES, desc="default: greater; for a term, two-sided")
    compare = text("test the paired differences between this column's levels, both ways")
    versus_files = files("test the difference from these results")
    versus_samples_files = files("their tables")
    paired = traits.Bool(desc="versus_files are of the same participants, in order")
    design_file = file("table with one row per result, for the formula", requires=["formula"])
    formula = text("a model such as '~ group + age'")
    term = text("its term to test", requires=["formula"])
    equal_spread = traits.Bool(desc="assume that groups vary alike")
    n_permutations = permutations()
    cluster_threshold_p = traits.Range(
        0.0, 0.5, exclude_low=True, desc="forms clusters (default: 0.001)"
    )
    min_coverage = traits.Range(0.0, 1.0, desc="share of participants needed at a location")
    seed = seed()
    num_threads = threads()


class GroupTest(Stage):
    """Test participants' maps or regions, made here or elsewhere, corrected over all of them.

    The output holds each map once per statistic, among them ``p`` and ``mean``.

    >>> GroupTest(chance=0.5).inputs.method
    'max-t'
    """

    input_spec = _GroupTestInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        options = self._given("chance", "method", "alternative", "paired", "n_permutations", "seed")
        options |= self._given("cluster_threshold_p", "min_coverage", "num_threads")
        options |= self._given("formula", "term", "equal_spread")
        options["design"] = self.inputs.design_file or None
        if self.inputs.versus_files:
            options["versus"] = self._cohort("versus_files", "versus_samples_files")
        results = self._cohort()
        if self.inputs.compare:
            # Someone who has only one of the levels has no difference.
            results = filter(len, (differences(result, self.inputs.compare) for result in results))
        self._save(group_test(results, **options), "group")


class _ConjunctionInputSpec(PatternsInputSpec):
    over = texts("the columns in which the maps to join differ", mandatory=True)


class Conjunction(Stage):
    """Keep the weakest of several tested maps, such as both directions of a cross-classification.

    >>> Conjunction(over=["train_task", "test_task"]).inputs.over
    ['train_task', 'test_task']
    """

    input_spec = _ConjunctionInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        self._save(conjunction(self._load(), self.inputs.over), "conjunction")


class _DissociationInputSpec(WithEffectsInputSpec):
    by = text("the column with the two conditions", mandatory=True)
    participant_labels = texts("names for the participants (default: their positions)")
    n_permutations = permutations()
    seed = seed()
    num_threads = threads()


class _DissociationOutputSpec(TraitedSpec):
    tests_file = file("the interaction, its simple effects and a verdict, per pair of regions")
    cells_file = file("each participant's value per region and condition")


class Dissociation(Stage):
    """Test for a double dissociation: in given regions, or where the other participants' maps peak.

    >>> Dissociation(by="visibility").inputs.n_permutations
    5000
    """

    input_spec = _DissociationInputSpec
    output_spec = _DissociationOutputSpec

    def _run(self) -> None:
        options = self._given("n_permutations", "seed", "num_threads")
        tests, cells = dissociation(
            list(self._cohort()), self.inputs.by, self._effects(), **options
        )
        if self.inputs.participant_labels:
            # `dissociation` knows the participants by their positions.
            cells["participant"] = [self.inputs.participant_labels[i] for i in cells["participant"]]
        self._write_each(tests=tests, cells=cells)


class _RegionSharesInputSpec(CohortInputSpec):
    test_file = file("the group test of in_files", mandatory=True)
    test_samples_file = file("its table", mandatory=True)
    atlas_file = file("image of numbered regions", mandatory=True)
    atlas_right_file = file("on a surface, the right hemisphere's")
    atlas_labels_file = file("table with the regions' 'index' and 'name'")
    alternative = traits.Enum("greater", "less", usedefault=True, desc="the direction of an effect")
    method = traits.Enum(*GROUP_METHODS, desc="of that test (default: signed-rank)")
    n_bootstraps = traits.Range(1, 100_000, 10_000, usedefault=True, desc="draws of participants")
    seed = seed()
    num_threads = threads()


class _RegionSharesOutputSpec(TraitedSpec):
    out_file = file("each region's share of significant voxels, with its bootstrap percentiles")


class RegionShares(Stage):
    """How much of each region is significant, and how sure that is.

    >>> RegionShares(alternative="less").inputs.n_bootstraps
    10000
    """

    input_spec = _RegionSharesInputSpec
    output_spec = _RegionSharesOutputSpec

    def _run(self) -> None:
        inputs = self.inputs
        options = self._given("alternative", "method", "n_bootstraps", "seed", "num_threads")
        p = load_patterns(inputs.test_file, inputs.test_samples_file).select(statistic="p")
        regions = self._atlas()
        self._results["out_file"] = self._write(
            region_shares(list(self._cohort()), p, regions, **options), "shares"
        )
