"""Representational similarity."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from nipype_decoding.core.analyses.rsa.comparison import compare_models, compare_rdms, model_fits
from nipype_decoding.core.analyses.rsa.rdms import dissimilarities, find_conditions
from nipype_decoding.core.errors import InputError, concerning, in_prose
from nipype_decoding.io.outputs import Output
from nipype_decoding.io.stimuli import read_models
from nipype_decoding.methods.base import Given, Method

_METRIC_WORDS = {
    "crossnobis": (
        "squared distances per voxel, cross-validated between runs (Walther et al., 2016)"
    ),
    "euclidean": "squared Euclidean distances per voxel between mean patterns",
    "correlation": "one less the correlation between mean patterns",
}
_COMPARISON_WORDS = {
    "spearman": "Spearman's correlation",
    "pearson": "Pearson's correlation",
    "cosine": "their cosine",
    "kendall": "Kendall's tau-a",
    "regression": "one regression on all of them",
}


@dataclass(frozen=True, kw_only=True)
class ModelFiles:
    """Model RDMs in files, and how data are compared with them."""

    models: Sequence[str] = ()
    nuisance: Sequence[str] = ()
    comparison: str = "spearman"

    def read_models(self, condition: str) -> tuple[dict[str, Any], list[str]]:
        """The arguments of `compare_rdms`, and notes on how the models were made."""
        models, notes = read_models(self.models, condition)
        nuisance, more_notes = read_models(self.nuisance, condition)
        arguments = {"models": models, "nuisance": nuisance, "method": self.comparison}
        return arguments, notes + more_notes


@dataclass(frozen=True)
class Similarity(ModelFiles, Method):
    """The fit of model RDMs to each neighborhood's. The RDMs of regions are kept too.

    Parameters
    ----------
    target
        The column of the conditions.
    by, metric, whiten
        As in `dissimilarities`.
    models, nuisance
        Paths of square tables, or of tables with a column per model. `nuisance` is partialled out.
    comparison
        The `method` of `compare_rdms`.

    Examples
    --------
    >>> Similarity("image", models=["pixels.tsv"]).metric
    'crossnobis'
    """

    target: str
    _: KW_ONLY
    by: Sequence[str] = ()
    metric: str = "crossnobis"
    whiten: bool = True

    kind = "similarity"
    file_fields = ("models", "nuisance")

    def check(self, given: Given) -> None:
        if not self.models and (given.over.gives_maps or self.nuisance):
            raise InputError("A searchlight and nuisance models need a model RDM to compare with.")
        # Other metrics are positive even in pure noise, and so is their cosine with any model.
        if self.comparison == "cosine" and self.metric != "crossnobis":
            raise InputError("The cosine has no chance level unless the metric is crossnobis.")
        samples = given.patterns.samples
        roles = given.patterns.roles
        sets = find_conditions(samples, self.target, self.metric, given.sets(self.by), roles)
        models, _ = self.read_models(self.target)
        # Each model must cover the conditions of every set.
        for conditions in sets if self.models else ():
            with concerning(", ".join(map(str, [*self.models, *self.nuisance]))):
                model_fits(conditions.pairs, **models)

    def options(self, given: Given) -> dict[str, Any]:
        """The arguments of `dissimilarities`."""
        return {
            "over": given.over,
            "metric": self.metric,
            "by": given.sets(self.by),
            "whiten": self.whiten,
            "num_threads": given.num_threads,
        }

    def run(self, given: Given) -> list[Output]:
        models, notes = self.read_models(self.target)
        # A searchlight's RDMs are too large to keep, so each is compared as it is made.
        if given.over.gives_maps:
            fits = compare_models(given.patterns, self.target, **models, **self.options(given))
            return [Output(fits, metadata={"Notes": notes})]
        rdms = dissimilarities(given.patterns, self.target, **self.options(given))
        outputs = [Output(rdms, metadata={"Metric": self.metric})]
        if self.models:
            outputs.insert(0, Output(compare_rdms(rdms, **models), metadata={"Notes": notes}))
        return outputs

    def describe(self, given: Given) -> Iterator[str]:
        yield f"Dissimilarities in {given.place} were {_METRIC_WORDS[self.metric]}."
        if self.whiten and given.patterns.noise is not None and self.metric != "correlation":
            yield "They were whitened by the residuals' covariance, shrunk toward its diagonal."
        if self.models:
            yield (
                f"They were compared with the models in {_names(self.models)} by "
                f"{_COMPARISON_WORDS[self.comparison]} (Kriegeskorte et al., 2008)."
            )
        if self.nuisance:
            yield f"The models in {_names(self.nuisance)} were partialled out of both sides."


def _names(paths: Sequence[str]) -> str:
    return in_prose(Path(path).name for path in paths)
