"""Removing what a run adds to all of its patterns.

Where all runs hold the classes in the same shares, that is the run's mean pattern. Elsewhere the
mean also holds part of the effect, so the offset is estimated beside the classes' means. Either
way it comes from the run and those held out with it alone. Nothing passes between training and
test, so noise stays at chance.
"""

from typing import NamedTuple

import numpy as np

_LARGEST_SHARE_GAP = 0.1
"""If a run's shares differ by no more from the overall ones, its plain mean is off by at most this
part of the distance between the classes. That costs at most about half a point of accuracy."""


class CenteringPlan(NamedTuple):
    """Which rows lose the same offset, and which rows it is estimated from."""

    groups: np.ndarray
    """Rows with the same number share an offset."""
    pools: np.ndarray | None
    """Rows with the same number are fitted together. None where plain means will do."""


def plan_centering(
    scans: np.ndarray, units: np.ndarray, sides: np.ndarray, codes: np.ndarray, continuous: bool
) -> CenteringPlan:
    """Decide how to center, from the design alone.

    Parameters
    ----------
    scans, units
        Each row's scan, and the group in which it is held out, numbered from 0.
    sides
        Sides x rows: which rows belong to each training or test set. Each is centered apart.
    codes
        Each row's class, from 0. Rows with a negative code have none.
    continuous
        Whether the classes are really the values of a number.

    Returns
    -------
    CenteringPlan
    """
    # Rows are of one kind if they are on the same sides.
    kinds = np.unique(sides.T, axis=0, return_inverse=True)[1]
    groups = _crossed(scans, kinds)
    if continuous:
        # A run with a single value would lose it, so it is centered with those held out with it.
        n_values = len(np.unique(_crossed(groups, codes + 1)))
        return CenteringPlan(
            groups if n_values > groups.max() + 1 else _crossed(units, kinds), None
        )
    # A pool is the groups that are held out together.
    pools = _crossed(_first_in_group(units, groups), kinds)
    # Centered alone, a run of one class would lose the effect. It is centered with its partners,
    # or, if it has none, with all the other runs.
    for wider in (pools, kinds):
        is_merged = np.isin(wider, wider[_is_stranded(groups, pools, codes)])
        # Merged rows all get the code 0 within their wider group. The others keep a code apart.
        groups = _crossed(wider, np.where(is_merged, 0, groups + 1))
        pools = _crossed(wider, np.where(is_merged, 0, pools + 1))
    return CenteringPlan(groups, None if _shares_agree(groups, codes) else pools)


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the combinations of two codes from 0."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _first_in_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values[np.unique(groups, return_index=True)[1]][groups]


def _class_counts(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Groups x classes."""
    counts = np.zeros((groups.max() + 1, codes.max() + 1))
    np.add.at(counts, (groups[codes >= 0], codes[codes >= 0]), 1)
    return counts


def _is_stranded(groups: np.ndarray, pools: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Mark the rows whose class meets no other class in any group of their pool."""
    is_mixed = np.count_nonzero(_class_counts(groups, codes), axis=1) > 1
    cells = _crossed(pools, codes + 1)
    return (codes >= 0) & ~np.isin(cells, cells[is_mixed[groups]])


def _shares_agree(groups: np.ndarray, codes: np.ndarray) -> bool:
    counts = _class_counts(groups, codes)
    counts = counts[counts.any(axis=1)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    # The share of a group's rows that would have to change class to match the average.
    gaps = np.abs(shares - shares.mean(axis=0)).sum(axis=1) / 2
    return bool(gaps.max() <= _LARGEST_SHARE_GAP + 1e-12)


def offset_weights(groups: np.ndarray, pools: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The weights that give each group's offset from the patterns.

    In each pool, the mean pattern of each class in each group is fitted as the group's offset plus
    the class's effect, and the effects add up to zero. For a run that holds every class and is
    held out alone, the offset is therefore the mean of its classes' means.

    Parameters
    ----------
    groups, pools
        As in `CenteringPlan`.
    labels
        Each row's class.

    Returns
    -------
    numpy.ndarray
        Groups x rows.
    """
    # A cell is one class in one group.
    cells = _crossed(groups, labels + 1)
    _, first_rows, counts = np.unique(cells, return_index=True, return_counts=True)
    weights = np.zeros((groups.max() + 1, len(first_rows)))
    for pool in np.unique(pools):
        pool_cells = np.flatnonzero(pools[first_rows] == pool)
        cell_groups = groups[first_rows[pool_cells]]
        cell_classes = labels[first_rows[pool_cells]]
        members = np.unique(cell_groups)
        in_group = cell_groups[:, None] == members
        # To begin with, a group's offset is the mean of its cells.
        averaging = in_group.T / in_group.sum(axis=0)[:, None]
        if len(members) > 1:
            in_class = cell_classes[:, None] == np.unique(cell_classes)
            # The classes' effects are estimated from differences within groups, and taken out of
            # those means.
            within_groups = in_class - in_group @ (averaging @ in_class)
            class_effects = np.linalg.pinv(within_groups, rtol=1e-9)
            averaging = averaging - averaging @ in_class @ class_effects
        weights[np.ix_(members, pool_cells)] = averaging
    # A cell's weight is spread evenly over its rows.
    return weights[:, cells] / counts[cells]
