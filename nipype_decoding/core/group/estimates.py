"""How large an effect is, how sure that is, and how strongly the data speak against one."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, stdtr, stdtrit

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.group.linear import Regressors

PRIOR_SCALE = 2**-0.5
"""Of the Cauchy prior on the standardized effect: half of its mass lies within 0.707 SD."""


class Estimate(NamedTuple):
    """A term's coefficient in each test."""

    value: np.ndarray
    se: np.ndarray
    degrees: np.ndarray
    size: np.ndarray
    """The size of a single group that would measure a standardized effect as precisely."""

    @property
    def t(self) -> np.ndarray:
        """Infinite where there is an effect without any spread."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(np.abs(self.value) > 1e-12, self.value / self.se, 0.0)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% confidence interval, which is not corrected for the number of tests."""
        margin = self.se * stdtrit(self.degrees, 1 - ALPHA / 2)
        return self.value - margin, self.value + margin


def estimate(values: np.ndarray, model: Regressors, equal_spread: bool = False) -> Estimate:
    """Fit participants x tests. Groups keep their own variances, as in Welch's test."""
    if model.is_mean and not model.nuisance.size:  # Here NaN may mark a participant as absent.
        counts = np.isfinite(values).sum(axis=0)
        se = np.nanstd(values, axis=0, ddof=1) / np.sqrt(counts)
        return Estimate(np.nanmean(values, axis=0), se, counts - 1, counts)
    if equal_spread:
        model = model._replace(groups=np.zeros_like(model.groups))

    # The coefficient is this weighted sum of the participants' values.
    direction = model.basis()[:, 0]
    weights = direction / (direction @ model.tested[:, 0])
    variances, degrees = model.variances(values)

    # Each group's share of the coefficient's variance, from which the degrees of freedom follow.
    parts = np.bincount(model.groups, weights**2)[:, None] * variances + 1e-100
    variance = parts.sum(axis=0)
    satterthwaite = variance**2 / (parts**2 / degrees[:, None]).sum(axis=0)
    # A difference is standardized as it is, and a slope per SD of its covariate.
    is_slope = len(np.unique(model.tested)) > 2
    unit = model.tested.std(ddof=1) if is_slope else 1.0
    size = np.full(len(variance), 1 / (unit**2 * (weights**2).sum()))
    return Estimate(weights @ values, np.sqrt(variance), satterthwaite, size)


def bayes_factors(effect: Estimate, alternative: str) -> np.ndarray:
    """How much likelier each t is with an effect than without, under a Cauchy prior on its size.

    A one-sided `alternative` keeps that half of the prior. A Cauchy distribution is a mixture of
    normal ones, under each of which t is a stretched t, so one sum over their variances remains.
    """
    # The mixture's weights: an inverse gamma density, on a grid of log variances.
    log_variances = np.linspace(-8, 30, 761)[:, None]
    log_prior = -log_variances / 2 - PRIOR_SCALE**2 / 2 * np.exp(-log_variances)
    log_prior -= logsumexp(log_prior)
    t = np.clip(effect.t, -1e3, 1e3)
    degrees = effect.degrees
    added = effect.size * np.exp(log_variances)
    shrunk = t / np.sqrt(1 + added)

    # How much likelier t is under each variance than under none.
    log_ratios = (degrees + 1) / 2 * np.log((degrees + t**2) / (degrees + shrunk**2))
    log_ratios -= np.log1p(added) / 2
    shares = np.ones_like(log_ratios)
    if alternative != "two-sided":
        # Twice the posterior probability that the effect has the expected sign.
        toward = shrunk if alternative == "greater" else -shrunk
        scale = np.sqrt(added * (degrees + 1) / (degrees + shrunk**2))
        shares = 2 * stdtr(degrees + 1, toward * scale)
    log_factors = logsumexp(log_prior + log_ratios, axis=0, b=shares)
    return np.exp(np.minimum(log_factors, 80))  # Files hold single precision.
