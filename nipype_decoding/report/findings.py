"""One plain sentence on each result."""

import numpy as np

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.spaces import Features, Grid
from nipype_decoding.report.estimates import Estimate
from nipype_decoding.report.labels import chance_of, describe_maps

_DIRECTIONS = {"greater": 1, "less": -1}


def state_finding(estimate: Estimate) -> str:
    """Where the effect is strongest, how large and how sure it is, and in how many people."""
    values = estimate.values
    p = estimate.p
    strength = _strength(estimate.leader)
    if np.isnan(strength).all():
        return f"There is no {estimate.words} to show."
    significant = np.zeros(strength.shape, bool) if p is None else p.values <= ALPHA

    # The sentence is about the strongest significant place, or else the one nearest to being so.
    if significant.any():
        strength = np.where(significant, strength, np.nan)
    elif p is not None and np.isfinite(p.values).any():
        strength = np.where(p.values == np.nanmin(p.values), strength, np.nan)

    # From a flat position to a map and a place.
    row, feature = divmod(int(np.nanargmax(strength)), strength.shape[1])

    details = []
    if estimate.interval:
        low, high = estimate.interval.values[[row, len(values) + row], feature]
        details += [f"95% CI {_number(low, estimate)} to {_number(high, estimate)}"]
    if chance_of(values)[row, 0]:
        details.append(f"chance {_number(chance_of(values)[row, 0], estimate)}")
    if p is not None:
        name = estimate.describe_p().removeprefix("the ")
        details.append(f"{name} = {p.values[row, feature]:.2g}")
    people = estimate.result.metadata.get("Participants", ())
    details += [f"{len(people)} participants"] if people else []

    place = ", ".join(filter(None, [_place(values.space, feature), _set_of(estimate, row)]))
    effect = f"{estimate.words} {_number(values.values[row, feature], estimate)}"
    effect += f" ({'; '.join(details)})" if details else ""

    # With a single value there was nothing to choose among.
    is_chosen = strength.size > 1
    # A tested finding names distinctness along with its p.
    basis = " by distinctness" if p is None and estimate.leader is not estimate else ""
    where = f"strongest{basis} {place}" if is_chosen else place
    return f"{_verdict(estimate, significant)}; {where}: {effect}."


def _strength(estimate: Estimate) -> np.ndarray:
    effects = estimate.values.values - chance_of(estimate.values)
    direction = _DIRECTIONS.get(str(estimate.alternative))
    return direction * effects if direction else np.abs(effects)


def _verdict(estimate: Estimate, significant: np.ndarray) -> str:
    space = estimate.values.space
    if estimate.p is None:
        return "Not tested"
    if len(space) == 1:
        return "Significant" if significant.any() else "Not significant"
    unit = "regions"
    if isinstance(space, Grid):
        unit = space.unit
    elif space.positions is not None:
        unit = "sensors"
    count = significant.any(axis=0).sum()
    return f"Significant in {f'{count:,}' if count else 'none'} of {len(space):,} {unit}"


def _place(space: Grid | Features, feature: int) -> str:
    if isinstance(space, Features):
        return f"in {space.names[feature]}"
    return "at ({:.0f}, {:.0f}, {:.0f}) mm".format(*space.coordinates_mm[feature].round() + 0.0)


def _set_of(estimate: Estimate, row: int) -> str:
    return describe_maps(estimate.values.samples)[row]


def _number(value: float, estimate: Estimate) -> str:
    return f"{value:.1%}" if estimate.is_share else f"{value:.3g}"
