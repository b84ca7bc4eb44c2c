"""Holding out runs that lack a class together with runs that have it.

On noise a classifier prefers some classes, and which ones depends on the runs that trained it. If
every fold tests every class, the preference gains in one class what it loses in the others. If
not, it shows: with one class per run, the held-out class is always the rarer one in training, and
noise scores far below chance.
"""

import numpy as np

_N_FOLDS_OF_SCORES = 5


def join_units(
    units: np.ndarray, codes: np.ndarray, sides: np.ndarray, center: bool, continuous: bool
) -> np.ndarray:
    """What is held out together, so that each fold can be scored on its own.

    Without centering the folds stay scikit-learn's, unless those would be far from chance.
    """
    is_unmixed = _has_one_class_each(units, codes)
    if not continuous:
        return covering_units(units, codes, sides) if center or is_unmixed else units
    if not is_unmixed:
        return units
    # One number per person: a correlation within each fold needs several people in it.
    value_of_unit = codes[np.unique(units, return_index=True)[1]]
    ranks = np.argsort(np.argsort(value_of_unit, kind="stable"), kind="stable")
    # People are dealt to folds by rank, so that every fold spans the range of the numbers.
    return (ranks % np.clip(len(ranks) // 3, 2, _N_FOLDS_OF_SCORES))[units]


def covering_units(units: np.ndarray, codes: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Join units that lack a class into as many groups as can be found that hold every class.

    Parameters
    ----------
    units
        Each row's run, or whatever else is held out whole, numbered from 0 in order.
    codes
        Each row's class, from 0. Rows with a negative code have none.
    sides
        Sides x rows: which rows belong to each training or test set. A group must hold every
        class on each side that it has rows of.

    Returns
    -------
    numpy.ndarray
        Each row's group, from 0. Where two groups cannot be made, `units` itself.

    Examples
    --------
    >>> runs, classes = np.arange(5), np.array([0, 1, 1, 0, 0])
    >>> covering_units(runs, classes, np.ones((1, 5), bool))
    array([0, 0, 1, 1, 0])
    """
    # Units x sides x classes: what each unit has a row of.
    holds = np.zeros((units.max() + 1, len(sides), codes.max() + 1), bool)
    side_numbers, rows = np.nonzero(sides & (codes >= 0))
    holds[units[rows], side_numbers, codes[rows]] = True
    needed = np.asarray(holds.any(axis=0))
    groups, left_over = _complete_groups(holds, needed)

    # Either joining would leave nothing to hold out, or every unit is complete already.
    if len(groups) < 2 or len(groups) == len(holds):
        return units

    # A leftover joins the smallest group to which it brings no side with a class missing.
    group_holds = np.array([holds[members].any(axis=0) for members in groups])
    for unit in left_over:
        spoiled = _missing(group_holds | holds[unit], needed).any(axis=(1, 2))
        sizes = np.where(spoiled, np.inf, [len(members) for members in groups])
        groups[int(sizes.argmin())].append(unit)

    # Groups keep the order of their first units.
    group_of_unit = np.empty(len(holds), np.intp)
    for number, members in enumerate(sorted(groups, key=min)):
        group_of_unit[members] = number
    return group_of_unit[units]


def _complete_groups(holds: np.ndarray, needed: np.ndarray) -> tuple[list[list[int]], list[int]]:
    """Groups of units that lack nothing, and the units for which no partners were left."""
    waiting = np.asarray(_missing(holds, needed).any(axis=(1, 2)))
    groups = [[unit] for unit in np.flatnonzero(~waiting).tolist()]
    left_over = []
    while waiting.any():
        # Start from the first unit that waits, and add whichever partner fills the most gaps.
        members = [int(waiting.argmax())]
        waiting[members] = False
        while True:
            missing = _missing(np.asarray(holds[members].any(axis=0)), needed)
            gains = holds[:, missing].sum(axis=1) * waiting
            if not gains.any():
                break
            members.append(int(gains.argmax()))
            waiting[members] = False
        if missing.any():
            left_over += members
        else:
            groups.append(members)
    return groups, left_over


def _missing(holds: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Sides x classes: what is absent from the sides of which there are any rows."""
    return needed & ~holds & holds.any(axis=-1, keepdims=True)


def _has_one_class_each(units: np.ndarray, codes: np.ndarray) -> bool:
    class_of_unit = np.empty(units.max() + 1, codes.dtype)
    # One of each unit's classes ends up here. It matches all rows only if there is no other.
    class_of_unit[units] = codes
    return bool((class_of_unit[units] == codes).all())
