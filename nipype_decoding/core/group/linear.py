"""A linear model over participants, and the rearrangements of its residuals that test one term.

The statistic is the ordinary t or F. Its null distribution comes from what the other terms leave
of each participant's value (Freedman and Lane's scheme), rearranged in two ways:

- Flipping signs keeps each participant's spread, but needs errors that are not skewed.
- Shuffling participants keeps any skew, but needs the groups' spreads to be known.

A test uses both and reports the larger p, so it holds where either condition does.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtri, stdtrit

from nipype_decoding.core.choices import MAX_PERMUTATIONS
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.orders import all_orders, count_orders

_LARGEST_T = 1e3  # Where everyone has the same value t is infinite; clusters need a height.


class Regressors(NamedTuple):
    """The columns of a model, with one row per participant."""

    tested: np.ndarray
    nuisance: np.ndarray
    groups: np.ndarray
    """Numbers from 0. Participants with different numbers may differ in spread."""
    is_mean: bool = False
    """The tested column is the intercept, which no shuffle would change."""

    @classmethod
    def of_one_group(cls, n_participants: int) -> Regressors:
        """The model of a one-sample test."""
        ones = np.ones((n_participants, 1))
        return cls(ones, ones[:, :0], np.zeros(n_participants, int), is_mean=True)

    @classmethod
    def of_two_groups(cls, n_first: int, n_second: int) -> Regressors:
        """The first participants less the others."""
        groups = np.repeat([0, 1], [n_first, n_second])
        return cls(0.5 - groups[:, None], np.ones((len(groups), 1)), groups)

    def basis(self) -> np.ndarray:
        """Orthonormal columns: first what only the tested columns explain, then the nuisance."""
        columns, triangle = np.linalg.qr(np.hstack([self.nuisance, self.tested]))
        # QR leaves the signs open, and the tested column must keep its direction.
        columns = columns * np.sign(np.diag(triangle))
        return np.roll(columns, self.tested.shape[1], axis=1)

    def kinds(self) -> np.ndarray:
        """Numbers that participants share where the model does not tell them apart."""
        return np.unique(np.hstack([self.nuisance, self.tested]), axis=0, return_inverse=True)[1]

    def variances(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Groups x tests of the variance around the whole model, and each group's degrees."""
        basis = self.basis()
        residuals = values - basis @ (basis.T @ values)
        members = np.eye(self.groups.max() + 1)[:, self.groups]
        # Each participant contributes one degree of freedom, less their leverage.
        degrees = members @ (1 - (basis**2).sum(axis=1))
        return members @ residuals**2 / degrees[:, None], degrees


@dataclass(frozen=True)
class Contrast:
    """A test as matrix products that give a partial correlation, with which t and F rise.

    The first draw is the data as they are, and the others are rearrangements.
    """

    weights: np.ndarray
    """Columns of the model's basis x draws x participants."""
    scaled: np.ndarray
    """Scores x participants x tests, with a sum of squares of 1 in each test. There are several
    scores only where a within-participant factor has more than two levels."""
    degrees: np.ndarray
    """The residual degrees of freedom of each test."""
    n_tested: int = 1
    stretches: np.ndarray | None = None
    """Draws x participants of the factor on each square, where that is not always 1."""

    @property
    def n_draws(self) -> int:
        """Counting the data as they are."""
        return self.weights.shape[1]

    @property
    def term_degrees(self) -> int:
        """1 for a t-test, and more for an F-test."""
        return self.n_tested * len(self.scaled)

    def correlations(
        self, draws: slice = slice(1), tests: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        """Draws x tests. Those of an F-test are multiple correlations, which have no sign."""
        scaled = self.scaled[:, :, tests]
        products = self.weights[:, None, draws] @ scaled
        if self.term_degrees == 1:
            explained = products[0, 0]
        else:
            explained = np.sqrt(_sum_of_squares(products[: self.n_tested]))
        if len(products) == self.n_tested:
            return explained  # The fast path: flips leave the sum of squares at 1.
        # A rearrangement has a part in the nuisance, which the partial correlation leaves out.
        total = 1.0
        if self.stretches is not None:
            total = self.stretches[draws] @ (scaled**2).sum(axis=0)
        left = total - _sum_of_squares(products[self.n_tested :])
        return explained / np.sqrt(np.maximum(left, 1e-12))

    def statistic(self) -> np.ndarray:
        """The observed t or F of each test."""
        t = t_value(self.correlations()[0], self.degrees)
        return t if self.term_degrees == 1 else t**2 / self.term_degrees

    def heights(self, correlations: np.ndarray) -> np.ndarray:
        """What clusters are made of: t, or F on the scale of a normal deviate."""
        t = np.clip(t_value(correlations, self.degrees), -_LARGEST_T, _LARGEST_T)
        return t if self.term_degrees == 1 else self._deviates(t**2 / self.term_degrees)

    def critical_heights(self, p: float) -> np.ndarray:
        """Each test's height at the uncorrected, one-sided `p`."""
        degrees, of_test = np.unique(self.degrees, return_inverse=True)
        if self.term_degrees == 1:
            return stdtrit(degrees, 1 - p)[of_test]
        return self._deviates(fdtri(self.term_degrees, degrees, 1 - p)[of_test])

    def _deviates(self, f: np.ndarray) -> np.ndarray:
        """The cube root of a chi-square is nearly normal. Any rising function would be valid."""
        above = 2 / (9 * self.term_degrees)
        below = 2 / (9 * self.degrees)
        root = np.cbrt(f)
        return ((1 - below) * root - (1 - above)) / np.sqrt(below * root**2 + above)


def _sum_of_squares(products: np.ndarray) -> np.ndarray:
    return np.einsum("csdt,csdt->dt", products, products)


def t_value(correlation: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The t of a partial correlation. It is infinite where there is no spread."""
    spread = 1 - correlation**2
    with np.errstate(divide="ignore"):
        return correlation * np.sqrt(degrees / np.where(spread > 1e-14, spread, 0))


def check_count(n_permutations: int) -> None:
    """Refuse an impossible number of permutations."""
    if not 1 <= n_permutations <= MAX_PERMUTATIONS:
        raise InputError(f"n_permutations must be from 1 to {MAX_PERMUTATIONS:,}.")


def sign_flips(n_participants: int, n_permutations: int, seed: int) -> np.ndarray:
    """Flips x participants of +1 and -1, the first being no flip. All there are, where few."""
    check_count(n_permutations)
    if 2**n_participants <= n_permutations:
        # The binary digits of each number say who is flipped.
        flipped = np.arange(2**n_participants)[:, None] >> np.arange(n_participants) & 1
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(n_permutations, n_participants))
        flipped[0] = 0
    return 1.0 - 2.0 * flipped


def one_sample(effects: np.ndarray, n_permutations: int, seed: int) -> Contrast:
    """Participants x tests against zero, by sign flips. NaN is absent."""
    counts = np.isfinite(effects).sum(axis=0)
    effects = np.nan_to_num(effects)
    # So scaled, the sum over participants is the correlation with a constant.
    norms = np.sqrt(counts * (effects**2).sum(axis=0))
    flips = sign_flips(len(effects), n_permutations, seed)
    scaled = effects / np.where(norms > 0, norms, 1)
    return Contrast(flips[None], scaled[None], np.maximum(counts - 1, 1))


def moderated(contrast: Contrast, effects: np.ndarray, map_of_test: np.ndarray) -> Contrast:
    """The same `one_sample` test, with each map's typical variance added to every voxel's own.

    Distinctness has no ceiling, so people differ most where it is highest, and a plain t stays
    small there. Meanwhile a voxel whose few values happen to agree sets a high threshold for all.
    Equal parts of both variances cure that, and still allow for the skew of distinctness. Squares
    do not change with signs, so the flips remain exact.
    """
    squares = pd.Series(np.nanmean(effects**2, axis=0))
    typical = squares.groupby(map_of_test).transform("median")
    shrinking = np.sqrt(squares / (squares + typical)).fillna(0).to_numpy()
    return replace(contrast, scaled=contrast.scaled * shrinking)


def rearrange(
    scores: np.ndarray, model: Regressors, n_permutations: int, seed: int, equal_spread: bool
) -> list[Contrast]:
    """Each way to test the model on scores x participants x tests.

    With `equal_spread`, a term other than the mean is tested by plain shuffles alone.
    """
    if model.is_mean and not model.nuisance.size and len(scores) == 1:
        return [one_sample(scores[0], n_permutations, seed)]
    n_scores, n_participants, n_tests = scores.shape
    spreads = np.ones(n_participants) if equal_spread else _spreads(scores, model)
    # Noisy participants count less toward the nuisance, or their errors would seep into everyone's.
    fit = model.nuisance @ np.linalg.pinv(model.nuisance / spreads[:, None]) / spreads
    residuals = scores - fit @ scores
    norms = np.sqrt((residuals**2).sum(axis=(0, 1)))

    # Nothing but rounding is left there, and an infinite norm makes it zero.
    is_constant = norms <= 1e-12 * np.abs(scores).max(axis=(0, 1))
    scaled = residuals / np.where(is_constant, np.inf, norms)

    basis = model.basis()
    degrees = np.full(n_tests, n_scores * (n_participants - basis.shape[1]))
    n_tested = model.tested.shape[1]
    contrasts = []
    if model.is_mean or not equal_spread:
        flips = sign_flips(n_participants, n_permutations, seed)
        contrasts.append(Contrast(basis.T[:, None] * flips, scaled, degrees, n_tested))
    if not model.is_mean:
        places = _shuffles(model.kinds(), n_permutations, seed)
        factors = spreads[places] / spreads  # A residual takes on the spread of its new place.
        weights = basis.T[:, places] * factors
        contrasts.append(Contrast(weights, scaled, degrees, n_tested, factors**2))
    return contrasts


def _spreads(scores: np.ndarray, model: Regressors) -> np.ndarray:
    """The relative SD of each participant's group, over all tests."""
    variances, _ = model.variances(np.hstack(list(scores)))
    totals = variances.sum(axis=0)
    shares = (variances / np.where(totals > 0, totals, 1)).mean(axis=1)
    return np.sqrt(shares + 1e-4)[model.groups]  # A group at ceiling has no spread at all.


def _shuffles(kinds: np.ndarray, n_permutations: int, seed: int) -> np.ndarray:
    """Draws x participants: the row of the model that each one takes. All there are, where few."""
    check_count(n_permutations)
    if count_orders(kinds) <= n_permutations:
        # Participants of one kind have the same row, so the first stands for all.
        first_of_kind = np.unique(kinds, return_index=True)[1]
        return first_of_kind[all_orders(kinds)]
    places = np.tile(np.arange(len(kinds)), (n_permutations, 1))
    places[1:] = np.random.default_rng(seed).permuted(places[1:], axis=1)
    return places
