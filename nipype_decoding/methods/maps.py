"""Methods that give a value for each voxel or sensor."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from nipype_decoding.core.analyses.activation import average_over, contrast_means, preferences
from nipype_decoding.core.analyses.weights import check_linear, weight_maps
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.samples import result_name
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.base import Given, Method
from nipype_decoding.methods.fitting import Fitting


@dataclass(frozen=True)
class Weights(Fitting):
    """A linear estimator's weights and its activation patterns, fitted to all runs.

    Parameters
    ----------
    target, center, whiten, estimator
        As in `weight_maps`.
    splits
        Only its `by` counts.

    Examples
    --------
    >>> Weights("rule", estimator="lda").gives_maps
    True
    """

    kind = "weights"
    gives_maps = True

    def check(self, given: Given) -> None:
        check_linear(self.estimator, given.patterns.roles)
        self.check_splits(given.patterns, self.splits_for(given))

    def run(self, given: Given) -> list[Output]:
        options = self.options(given)
        # Nothing is held out: weights describe one fit to all the patterns.
        del options["splits"], options["num_threads"]
        by = given.sets(self.splits.by)
        return [Output(weight_maps(given.patterns, self.target, by=by, **options))]

    def describe(self, given: Given) -> Iterator[str]:
        yield (
            f"Weights were fitted to all runs in {given.place}, and turned into "
            "activation patterns (Haufe et al., 2014)."
        )


@dataclass(frozen=True)
class Activation(Method):
    """The univariate analysis: each pair of classes' difference, and each voxel's preferred class.

    Parameters
    ----------
    target
        The column of the classes.
    by
        Columns whose levels are analyzed separately.

    Examples
    --------
    >>> Activation("rule").kind
    'activation'
    """

    target: str
    _: KW_ONLY
    by: Sequence[str] = ()

    kind = "activation"

    def run(self, given: Given) -> list[Output]:
        if given.effects is None:
            raise InputError("These patterns come without mean responses to compare.")
        effects = average_over(given.effects, given.over)
        sets = [result_name(name, given.patterns.roles) for name in given.sets(self.by)]
        outputs = [Output(contrast_means(effects, result_name(self.target), sets))]
        if given.over.gives_maps:
            outputs.append(Output(preferences(given.patterns, self.target)))
        return outputs

    def describe(self, given: Given) -> Iterator[str]:
        yield f"The classes' mean responses were compared in {given.place}."


@dataclass(frozen=True)
class AsGiven(Method):
    """For a source whose patterns are results already.

    Examples
    --------
    >>> AsGiven().gives_maps
    True
    """

    kind = "as-given"
    gives_maps = True

    def run(self, given: Given) -> list[Output]:
        return [Output(given.patterns)]

    def describe(self, given: Given) -> Iterator[str]:
        yield from ()
