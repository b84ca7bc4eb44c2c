"""Encoding models, and reading stimuli back out of them."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from nipype_decoding.core.analyses.encoding.prediction import encode, identify
from nipype_decoding.core.analyses.encoding.reconstruction import (
    choose_method,
    prior_examples,
    reconstruct,
)
from nipype_decoding.core.analyses.encoding.stimuli import Channels, FeatureSet, Stimuli
from nipype_decoding.core.errors import InputError
from nipype_decoding.io.outputs import Output
from nipype_decoding.io.stimuli import read_features
from nipype_decoding.methods.base import Given, Method

_INVERSION_WORDS = {
    "ml": "by maximum likelihood, with independent Gaussian noise",
    "map": "by maximum a posteriori, with a Gaussian prior from {} (Schoenmakers et al., 2013)",
    "pixels": (
        "by one ridge decoder per feature, where Miyawaki et al. (2008) combined sparse "
        "classifiers at several scales"
    ),
}


@dataclass(frozen=True)
class Encoding(Method):
    """Map how well each voxel's ridge model of the stimuli predicts unseen ones.

    Parameters
    ----------
    target
        The column that names each stimulus, or holds its angle.
    features
        The path of a table with that column, and one of numbers per feature.
    period, n_channels
        Or else: `Channels` on a circle of this length.
    by, center
        As in `encode`.

    Examples
    --------
    >>> Encoding("orientation", period=180).feature_set()
    Channels(period=180, n_channels=6)
    """

    target: str
    _: KW_ONLY
    features: str | None = None
    period: float | None = None
    n_channels: int = 6
    by: Sequence[str] = ()
    center: bool = True

    kind = "encoding"
    file_fields: ClassVar[tuple[str, ...]] = ("features",)
    gives_maps = True

    def feature_set(self) -> FeatureSet:
        """What the voxels are modeled by."""
        if self.features and not self.period:
            return read_features(self.features, self.target)
        if self.period and not self.features:
            return Channels(self.period, self.n_channels)
        raise InputError("Give the stimuli's features, or the period of an angle such as 180.")

    def check(self, given: Given) -> None:
        # Making them refuses a stimulus that has no features.
        self._stimuli(given)

    def _stimuli(self, given: Given) -> Stimuli:
        samples = given.patterns.samples
        roles = given.patterns.roles
        sets = given.sets(self.by)
        return Stimuli(samples, self.target, self.feature_set(), sets, self.center, roles)

    def _apply(self, analysis: Any, given: Given, **options: Any) -> list[Output]:
        options |= {"by": given.sets(self.by), "center": self.center}
        options["num_threads"] = given.num_threads
        return [Output(analysis(given.patterns, self.target, self.feature_set(), **options))]

    def run(self, given: Given) -> list[Output]:
        return self._apply(encode, given)

    def describe(self, given: Given) -> Iterator[str]:
        if self.features:
            inputs = f"the standardized features in {Path(self.features).name}"
            held_out = "one run and its stimuli"
        else:
            inputs = (
                f"{self.n_channels} channels on a circle of {self.period:g} (cosines raised to "
                f"the power {self.n_channels - 1}, where Brouwer and Heeger, 2009, used half-wave "
                "rectified and squared sinusoids)"
            )
            held_out = "one run"
        yield (
            f"Each voxel was modeled by ridge regression on {inputs}, with a penalty tuned inside "
            f"the training runs, leaving out {held_out} at a time."
        )


@dataclass(frozen=True)
class Identification(Encoding):
    """Tell unseen stimuli apart by their predicted patterns.

    Parameters
    ----------
    target, features, period, n_channels, by, center
        As in `Encoding`.

    Examples
    --------
    >>> Identification("image", features="features.tsv").kind
    'identification'
    """

    kind = "identification"
    gives_maps = False

    def run(self, given: Given) -> list[Output]:
        return self._apply(identify, given, over=given.over)

    def describe(self, given: Given) -> Iterator[str]:
        yield from super().describe(given)
        yield (
            f"In {given.place}, each held-out pattern was compared with its own "
            "prediction and with each other stimulus's (Kay et al., 2008)."
        )


@dataclass(frozen=True)
class Reconstruction(Encoding):
    """Estimate the features, or the angle, of each held-out stimulus.

    Parameters
    ----------
    target, features, period, n_channels, by, center
        As in `Encoding`.
    inversion
        The `method` of `reconstruct`.
    prior
        The path of other stimuli's features.

    Examples
    --------
    >>> Reconstruction("image", features="features.tsv", inversion="map").kind
    'reconstruction'
    """

    _: KW_ONLY
    inversion: str | None = None
    prior: str | None = None

    kind = "reconstruction"
    file_fields = ("features", "prior")
    gives_maps = False

    def _prior(self) -> pd.DataFrame | None:
        return read_features(self.prior) if self.prior else None

    def check(self, given: Given) -> None:
        prior_examples(self._prior(), self.target, self._stimuli(given))

    def run(self, given: Given) -> list[Output]:
        options = {"over": given.over, "prior": self._prior(), "method": self.inversion}
        return self._apply(reconstruct, given, **options)

    def describe(self, given: Given) -> Iterator[str]:
        yield from super().describe(given)
        channels = Channels(self.period, self.n_channels) if self.period else None
        words = _INVERSION_WORDS[choose_method(self.inversion, channels)]
        prior = Path(self.prior).name if self.prior else "the training runs"
        yield f"In {given.place}, stimuli were reconstructed {words.format(prior)}."
