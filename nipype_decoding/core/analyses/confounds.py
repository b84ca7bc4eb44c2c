"""Trial-wise confounds, such as reaction time or motion (Snoek et al. 2019)."""

import numpy as np
import pandas as pd

from nipype_decoding.core.choices import CONTROLS
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.roles import level_codes
from nipype_decoding.core.splits import Fold, held_out_units
from nipype_decoding.core.tables import numbers

_CALIPER_SD = 0.1


def prepare_control(patterns: Patterns, target: str, confound: str, control: str) -> Patterns:
    """The samples that have a value of the confound; for ``match``, those that were matched."""
    if control not in CONTROLS:
        raise InputError(f"control takes {listing(CONTROLS)}, not '{control}'.")
    is_known = numbers(patterns.samples, confound).notna().to_numpy()
    if numbers(patterns.samples, confound).nunique() < 2:
        raise InputError(f"'{confound}' must differ between samples. Are these single trials?")
    patterns = patterns if is_known.all() else patterns.take(is_known)
    return _matched(patterns, target, confound) if control == "match" else patterns


def _matched(patterns: Patterns, target: str, confound: str) -> Patterns:
    """Within each run, give every trial of the rarest class a close partner in each other one."""
    from scipy.optimize import linear_sum_assignment

    samples = patterns.samples
    values = numbers(samples, confound).to_numpy()

    # The largest gap that still counts as a match.
    caliper = _CALIPER_SD * values.std()
    labels = level_codes(samples, [target])
    strata = pd.DataFrame(
        {
            "unit": held_out_units(samples, patterns.roles),
            "bin": level_codes(samples, filter(None, [patterns.roles.bin])),
        }
    )
    kept = []
    for rows in group_rows(strata, ["unit", "bin"]):
        anchors, *others = sorted((rows[labels[rows] == c] for c in np.unique(labels)), key=len)
        sets = [anchors]
        for candidates in others:
            gaps = np.abs(values[anchors, None] - values[candidates])
            # Capping the gaps keeps hopeless pairs from distorting the good ones.
            sets.append(candidates[linear_sum_assignment(np.minimum(gaps, caliper))[1]])
        members = np.array(sets)
        # An anchor stays only if all its partners are close.
        kept.append(members[:, (np.abs(values[members] - values[anchors]) < caliper).all(axis=0)])
    rows = np.sort(np.concatenate(kept, axis=None))
    if not len(rows):
        raise InputError(f"No trials of different classes have a similar '{confound}' to match.")
    return patterns.take(rows)


def regression_weights(confound: np.ndarray, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    """Two vectors over the rows: patterns lose the first times the second's product with them.

    The slope comes from the training rows alone. Fitted to all rows, it would push noise below
    chance.
    """
    centered = confound - confound[fold.train].mean()
    slope = np.zeros(len(confound))
    slope[fold.train] = centered[fold.train] / max((centered[fold.train] ** 2).sum(), 1e-300)
    return centered, slope
