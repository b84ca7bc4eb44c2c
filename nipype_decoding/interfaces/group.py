"""Interfaces from participants' maps to a group result."""

from nipype.interfaces.base import traits

from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.group.tests import MAX_PERMUTATIONS, group_test
from nipype_decoding.interfaces.base import (
    CohortInputSpec,
    PatternsInputSpec,
    PatternsOutputSpec,
    Stage,
    seed,
    threads,
)


class _NormalizeMapsInputSpec(PatternsInputSpec):
    smoothing_fwhm_mm = traits.Range(low=0.0, value=6.0, usedefault=True, desc="0 for none")


class NormalizeMaps(Stage):
    """Prepare one participant's maps for the group: smooth them within their mask.

    >>> NormalizeMaps().inputs.smoothing_fwhm_mm
    6.0
    """

    input_spec = _NormalizeMapsInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        self._save(smooth(self._load(), self.inputs.smoothing_fwhm_mm), "normalized")


class _GroupTestInputSpec(CohortInputSpec):
    chance = traits.Float(desc="the value that means no effect (default: the 'chance' column)")
    method = traits.Enum("max-t", usedefault=True, desc="the test and its correction")
    n_permutations = traits.Range(1, MAX_PERMUTATIONS, 5000, usedefault=True, desc="sign flips")
    seed = seed()
    num_threads = threads()


class GroupTest(Stage):
    """Test participants' maps or regions against chance, corrected over all of them.

    The output holds each map three times: ``t``, ``p`` and ``mean``.

    >>> GroupTest(chance=0.5).inputs.method
    'max-t'
    """

    input_spec = _GroupTestInputSpec
    output_spec = PatternsOutputSpec

    def _run(self) -> None:
        options = self._given("chance", "method", "n_permutations", "seed", "num_threads")
        self._save(group_test(self._load_cohort(), **options), "group")
