"""Classification and regression."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from nipype_decoding.core.analyses.confounds import prepare_control
from nipype_decoding.core.analyses.decoding import (
    choose_measures,
    cue_splits,
    decode,
    decode_across,
    decode_confound,
)
from nipype_decoding.core.analyses.evidence import fold_accuracies, trial_evidence
from nipype_decoding.core.analyses.permutation import permutation_test
from nipype_decoding.core.analyses.scales import split_scales
from nipype_decoding.core.choices import N_NULL_MAPS
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.base import Given, Workload
from nipype_decoding.methods.fitting import Fitting, Permuting


@dataclass(frozen=True)
class Decoding(Permuting, Fitting):
    """Predict held-out classes or numbers.

    Parameters
    ----------
    target, splits, center, whiten, estimator, confound, control
        As in `decode`. Time bins are decoded separately, unless `splits` crosses them.
    measures
        Those to add to accuracy and distinctness, or for numbers to ``r``.
    across
        The cue of `decode_across`.
    n_scales
        Decode this many spatial scales, each on its own.
    tables
        For regions, also give each sample's evidence and each fold's accuracy.
    n_permutations, seed
        Test each participant by this many permutations of the labels.

    Examples
    --------
    >>> Decoding("rule", measures=["auc"]).statistics()
    ['accuracy', 'distinctness', 'auc']
    """

    _: KW_ONLY
    measures: Sequence[str] = ()
    across: str | None = None
    n_scales: int | None = None
    confound: str | None = None
    control: str = "regress"
    tables: bool = True

    kind = "decoding"
    incidental = ("measures", "tables", "n_permutations", "seed")

    def statistics(self) -> list[str]:
        """What is measured."""
        return list(dict.fromkeys([*self._tested(), *self.measures]))

    def _tested(self) -> list[str]:
        return ["r"] if predicts_numbers(self.estimator) else ["accuracy", "distinctness"]

    def check(self, given: Given) -> None:
        behavior = given.tables.get("confusions")
        choose_measures(self.statistics(), predicts_numbers(self.estimator), behavior)
        patterns = given.patterns
        splits = self.splits_for(given)
        if self.confound:
            patterns = prepare_control(patterns, self.target, self.confound, self.control)
        # Generalizing across cues has one set of splits for each choice of held-out cues.
        variants = [splits]
        if self.across:
            variants = cue_splits(patterns.samples, self.target, self.across, splits)
        for variant in variants:
            self.check_splits(patterns, variant)

    def run(self, given: Given) -> list[Output]:
        outputs = [Output(self.scores(given, self.statistics()))]
        for measure in self._tested() if self.n_permutations else ():
            test = self.permute(given, measure, **self.permutation_options())
            if measure == "distinctness":
                # Its p-values and null maps need other file names than accuracy's.
                test = test.assign(statistic=test.samples["statistic"] + "Distinctness")
            outputs.append(self.as_permutations(test))
        # If the confound alone predicts the classes, it could explain the result.
        if self.confound and not self.across:
            outputs.append(self._confound_alone(given))
        elif self.tables and not (given.over.gives_maps or self.across or self.n_scales):
            outputs += self._trial_tables(given)
        return outputs

    def scores(self, given: Given, measures: Sequence[str] | None) -> Patterns:
        """The named measures."""
        patterns, options = self._arguments(given)
        options |= {"measures": measures, "behavior": given.tables.get("confusions")}
        if self.across:
            return decode_across(patterns, self.target, self.across, **options)
        return decode(patterns, self.target, **options)

    def permute(self, given: Given, measure: str | None, **permutations: Any) -> Patterns:
        """The permutation test of one measure."""
        patterns, options = self._arguments(given)
        options |= {"across": self.across, "measure": measure, **permutations}
        return permutation_test(patterns, self.target, **options)

    def _arguments(self, given: Given) -> tuple[Patterns, dict[str, Any]]:
        options = self.options(given)
        options.update(confound=self.confound, control=self.control)
        if not self.n_scales:
            return given.patterns, options
        # Each scale is one more set of patterns, which is decoded on its own.
        options["splits"] = replace(options["splits"], by=[*options["splits"].by, "scale"])
        return split_scales(given.patterns, self.n_scales), options

    def _confound_alone(self, given: Given) -> Output:
        options = self.options(given)
        # The confound is one number per pattern, and has no neighborhoods.
        del options["over"]
        alone = decode_confound(given.patterns, self.target, str(self.confound), **options)
        return Output(alone.to_table().rename(columns={"region": "confound"}), "confound")

    def _trial_tables(self, given: Given) -> list[Output]:
        evidence = trial_evidence(given.patterns, self.target, **self.options(given))
        outputs = [Output(evidence, "evidence")]
        if not predicts_numbers(self.estimator) and self.target in evidence:
            sets = [name for name in given.sets(self.splits.by) if name in evidence]
            outputs.append(Output(fold_accuracies(evidence, self.target, sets), "folds"))
        return outputs

    def workload(self, given: Given) -> Workload:
        n_classes = given.patterns.samples[self.target].nunique()
        copies = (self.n_scales or 1) * (max(1, n_classes // 2) if self.splits.pairwise else 1)
        kept = min(self.n_permutations, N_NULL_MAPS) * len(self._tested())
        return Workload(copies, copies * (1 + self.n_permutations), kept)

    def describe(self, given: Given) -> Iterator[str]:
        yield f"Decoding was done in {given.place}."
        yield from self.describe_fitting(given)
        if predicts_numbers(self.estimator):
            yield "The score was the correlation of predicted and true values within each fold."
        else:
            yield (
                "The scores were balanced accuracy, and distinctness: the cross-validated squared "
                "distance between the classes' means, in units of noise (Walther et al., 2016)."
            )
        if self.n_scales:
            yield (
                f"Patterns were also split into {self.n_scales} spatial scales, the finest being "
                "1. Haynes (2015) describes the idea; the undecimated Daubechies-2 pyramid is "
                "this package's choice."
            )
        if self.across:
            yield (
                f"For generalization across {self.across}, classifiers were tested on one cue per "
                "class that they had not been trained on."
            )
        if "similarity" in self.measures:
            yield (
                "The classifier's confusion matrix was correlated with the participant's, "
                "diagonal included; Walther et al. (2009) correlated the errors alone."
            )
        if self.confound:
            how = "regressed out, by its slope in the training rows"
            how = how if self.control == "regress" else "matched between the classes in each run"
            yield (
                f"The confound {self.confound} was {how} (Snoek et al., 2019), and the analysis "
                "was repeated on the confound alone (Görgen et al., 2018)."
            )
