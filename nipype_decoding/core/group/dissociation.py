"""Do two regions hold information under opposite conditions?

Significant here and not there is no dissociation, and neither is an interaction alone: two regions
that differ only in sensitivity also interact. A double dissociation needs the crossover.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.group import linear, resampling
from nipype_decoding.core.group.cohort import Cohort, line_up
from nipype_decoding.core.group.peaks import values_at
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.kernels.resampling import in_lanes, peaks_of_others
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features, Grid
from nipype_decoding.core.tables import column
from nipype_decoding.core.threads import threaded_map

DOUBLE = "double dissociation"
SINGLE = "interaction without crossover"
NONE = "no dissociation"
_MAX_PAIRS = 45


class Dissociation(NamedTuple):
    """The result of `dissociation`."""

    tests: pd.DataFrame
    """Per pair of regions: the interaction, its simple effects and the ``verdict``."""
    cells: pd.DataFrame
    """Each participant's statistic, and ``activation`` if given, per region and level."""


def dissociation(
    results: Sequence[Patterns],
    by: str,
    activations: Sequence[Patterns] | None = None,
    *,
    n_permutations: int = 5000,
    seed: int = 0,
    num_threads: int | None = None,
) -> Dissociation:
    """Test the region x level interaction and its simple effects, by two-sided sign flips.

    Parameters
    ----------
    results
        Per participant, one map or row of regions for each of the two levels of `by`. Regions must
        come from other data; all pairs are tested, with the correction for that. Of maps, each
        participant is read where the others' difference peaks, in either direction.
    activations
        Mean responses of the same kind, for the same tests as a univariate control.
    n_permutations, seed, num_threads
        As in `group_test`.

    Returns
    -------
    Dissociation
        The tests with their verdicts, and each participant's values.
    """
    cohort = line_up(results)
    measure = str(cohort.maps.get("statistic", pd.Series(["accuracy"])).iloc[0])
    levels = list(column(cohort.maps, by))
    if len(levels) != 2 or levels[0] == levels[1]:
        raise InputError(
            f"A dissociation needs one map for each of two levels of '{by}', not {listing(levels)}."
        )

    # Only participants with both levels can show an interaction.
    complete = np.flatnonzero(np.isfinite(cohort.values).any(axis=2).all(axis=1))
    if len(complete) < 2:
        raise InputError(f"Fewer than two participants have both levels of '{by}'.")
    cohort = cohort._replace(values=cohort.values[complete])

    # For maps: p-values that allow for the choice of the peaks.
    known = None
    # Put in the order of the levels, as the information is.
    means = [activations[i].average([by]) for i in complete.tolist()] if activations else []
    means = [
        Patterns.stack([activation.select(**{by: level}) for level in levels])
        for activation in means
    ]
    if isinstance(cohort.space, Grid):
        # Maps have no regions, so the two opposite peaks stand in for them.
        regions = [f"peak of {a} > {b}" for a, b in (levels, levels[::-1])]
        voxels, known = _select(
            cohort, linear.sign_flips(len(complete), n_permutations, seed), num_threads
        )
        measures = {measure: np.take_along_axis(cohort.values, voxels[:, None], axis=2)}
        controls = [
            values_at(activation, cohort.space.sites[chosen])
            for activation, chosen in zip(means, voxels, strict=False)
        ]
    else:
        regions = list(cohort.space.names)
        measures = {measure: cohort.values}
        controls = [_by_name(activation, regions) for activation in means]
    if len(regions) < 2:
        raise InputError("A dissociation needs two regions or more.")
    measures |= {"activation": np.array(controls)} if controls else {}
    chance = cohort.maps["chance"].to_numpy()[:, None]

    # The univariate control gets the same tests, around zero.
    tables = [
        _tests(
            values - chance * (name == measure),
            regions,
            levels,
            n_permutations,
            seed,
            known if name == measure else None,
        ).assign(measure=name)
        for name, values in measures.items()
    ]
    cells = pd.MultiIndex.from_product(
        [complete, levels, regions], names=["participant", by, "region"]
    ).to_frame(index=False)
    cells = cells.assign(
        **{name: values.ravel() for name, values in measures.items()}, chance=chance[0, 0]
    )
    return Dissociation(pd.concat(tables, ignore_index=True), cells)


def _by_name(means: Patterns, regions: list[str]) -> np.ndarray:
    assert isinstance(means.space, Features)
    return pd.DataFrame(means.values, columns=means.space.names).reindex(columns=regions).to_numpy()


def _select(
    cohort: Cohort, flips: np.ndarray, num_threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each participant's two voxels, and p-values of their level effects and of the interaction.

    Leaving one out makes each value unbiased, but not independent of the others. So every sign
    flip chooses the voxels anew.
    """
    # A peak is sought only where everyone has a value.
    shared = np.flatnonzero(np.isfinite(cohort.values).all(axis=(0, 1)))
    contrasts = (cohort.values[:, 0] - cohort.values[:, 1])[:, shared]
    lanes = in_lanes(contrasts, np.nan)
    n = len(contrasts)

    def choose(signs: np.ndarray) -> np.ndarray:
        heights, groups = peaks_of_others(lanes, signs)
        # The kernel finds a peak in each lane, of which the highest counts.
        best = heights.argmax(axis=1)
        return (groups[np.arange(2 * n), best].astype(int) * WIDTH + best).reshape(2, n)

    chosen = np.array(list(threaded_map(choose, flips, num_threads)))

    # Draws x participants of the flipped contrast at the chosen voxels.
    first, second = (flips * contrasts[np.arange(n), chosen[:, side]] for side in (0, 1))
    t = np.array(
        [
            linear.one_sample(side_values.T, 1, 0).statistic()
            for side_values in (first, -second, first - second)
        ]
    )

    # The first draw is the true data. Ties count against it.
    one_sided = (t >= t[:, :1] - 1e-9).mean(axis=1)

    # The simple effects count both sides. The interaction's direction was set by the choice.
    return shared[chosen[0].T], np.minimum(1, one_sided * [2, 2, 1])


def _tests(
    effects: np.ndarray,
    regions: list[str],
    levels: list,
    n_permutations: int,
    seed: int,
    known: np.ndarray | None,
) -> pd.DataFrame:
    """`effects` is participants x 2 levels x regions. Each kind of test is its own family."""

    def family(values: np.ndarray) -> pd.DataFrame:
        usable = np.isfinite(values).sum(axis=0) >= max(2, len(values) / 2)
        # Rounded, so that differences of equal accuracies are exactly zero.
        contrast = linear.one_sample(values[:, usable].round(9), n_permutations, seed)
        found = {
            "difference": np.nanmean(values[:, usable], axis=0),
            "t": contrast.statistic(),
            "p": resampling.max_t(contrast, True, 1),
        }
        return pd.DataFrame(found, np.flatnonzero(usable)).reindex(range(len(usable)))

    pairs = np.array(list(combinations(range(len(regions)), 2)))
    between = effects[:, :, pairs[:, 0]] - effects[:, :, pairs[:, 1]]
    within = family(effects[:, 0] - effects[:, 1])
    interactions = family(between[:, 0] - between[:, 1])
    at_level = [family(between[:, i]) for i in (0, 1)]
    present = [family(effects[:, i]) for i in (0, 1)]
    if known is not None:
        within["p"] = known[:2]
        interactions["p"] = known[2]
    rows = []

    # The correction covers all pairs, though only the strongest are listed.
    for i in sorted(interactions["t"].abs().nlargest(_MAX_PAIRS).index):
        a, b = pairs[i]
        # A crossover: the regions favor opposite levels, both significantly, and each is above
        # chance at the level that it favors.
        favored = [int(within["difference"][region] < 0) for region in (a, b)]
        holds = [present[level].loc[region] for level, region in zip(favored, (a, b), strict=True)]
        crossover = (
            favored[0] != favored[1]
            and (within["p"][[a, b]] <= ALPHA).all()
            and all(region["p"] <= ALPHA and region["t"] > 0 for region in holds)
        )
        verdict = (DOUBLE if crossover else SINGLE) if interactions["p"][i] <= ALPHA else NONE
        tests = {"interaction": interactions.loc[i]}
        tests |= {
            f"{levels[0]} - {levels[1]} in {regions[region]}": within.loc[region]
            for region in (a, b)
        }
        tests |= {f"{regions[a]} - {regions[b]} at {levels[j]}": at_level[j].loc[i] for j in (0, 1)}
        pair = {"region_a": regions[a], "region_b": regions[b], "verdict": verdict}
        rows += [pair | {"effect": name, **values} for name, values in tests.items()]
    return pd.DataFrame(rows)
