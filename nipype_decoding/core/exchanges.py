"""Which labels a permutation may exchange.

A permutation is fair only if it resembles the true labeling in all that the noise can tell apart.

- Trials swap labels within their run. All rows of one trial, or of one exemplar, go together.
- Where a run or a person has one label, whole runs or people swap.
- Neighboring trials share noise. If their classes also follow an order, that order is kept: blocks
  swap whole, and any other sequence is shifted in a circle.
"""

from collections.abc import Sequence
from itertools import permutations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.orders import all_orders, count_orders
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.core.roles import Roles, level_codes
from nipype_decoding.core.splits import Partition

_CLEAR = 3.0  # Standard errors.
_N_PROBED_FEATURES = 2000
_MOST_RENAMED_CLASSES = 4


class Exchanges(NamedTuple):
    """The relabelings of one partition."""

    units: np.ndarray
    """For each row, the unit whose label it takes. Units are numbered stratum by stratum."""
    strata: list[np.ndarray]
    """The true labels of the units that may swap with one another."""
    sequences: list[np.ndarray] | None = None
    """Where the order must be kept: each stratum's allowed sequences, the true one first."""
    n_fixed: int = 0
    """So many strata rest, where permuting them too would only rename the classes."""

    @property
    def n_relabelings(self) -> int:
        """How many there are."""
        if self.sequences is not None:
            return prod(map(len, self.sequences))
        return prod(map(count_orders, self.strata[self.n_fixed :]))

    def every(self, rng: np.random.Generator) -> np.ndarray:
        """Relabelings x rows. The first is the truth, and the others are in random order."""
        # Every combination of one order from each stratum.
        options = self.sequences or [
            labels[None] if position < self.n_fixed else all_orders(labels)
            for position, labels in enumerate(self.strata)
        ]
        drawn = np.array([np.concatenate(choice) for choice in product(*options)])
        rng.shuffle(drawn[1:])
        return drawn[:, self.units]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random relabelings x rows. The first is the truth."""
        if self.sequences is None:
            parts = [rng.permuted(np.tile(labels, (count, 1)), axis=1) for labels in self.strata]
        else:
            parts = [options[rng.integers(len(options), size=count)] for options in self.sequences]
        drawn = np.hstack(parts)
        drawn[0] = np.concatenate(self.strata)
        return drawn[:, self.units]


def find_exchanges(
    samples: pd.DataFrame, roles: Roles, partition: Partition, values: np.ndarray
) -> Exchanges:
    """What may be exchanged among a partition's rows, which `samples` and `values` hold."""
    labels = partition.folds[0].labels
    scans = partition.held_out if partition.scans is None else partition.scans

    # The label belongs to a stimulus, a run or a person.
    if roles.exemplar:
        return _between(level_codes(samples, [roles.exemplar]), partition, labels)
    if _is_constant_within(scans, labels):
        return _between(scans, partition, labels)

    # Otherwise trials swap, within their run and their side of a cross-classification.
    strata = scans * (partition.sides.max() + 1) + partition.sides
    if roles.trial:
        trials = level_codes(samples, [roles.trial])
    else:  # The rows of one beta differ in their bin alone.
        bins = level_codes(samples, filter(None, [roles.bin]))
        repeats = pd.Series(labels).groupby([strata, labels, bins]).cumcount().to_numpy()
        trials = pd.factorize(repeats * (labels.max() + 1) + labels)[0]

    # A unit is a trial with all its rows. Units are numbered in the order of their onsets.
    order = samples[roles.onset].to_numpy(float) if roles.onset else np.arange(len(labels))
    table = pd.DataFrame({"stratum": strata, "trial": trials, "order": order})
    table["order"] = table.groupby(["stratum", "trial"])["order"].transform("min")
    units = table.groupby(["stratum", "order", "trial"]).ngroup().to_numpy()
    first_rows = np.unique(units, return_index=True)[1]
    members = group_rows(table.iloc[first_rows], ["stratum"])
    sequences = [labels[first_rows[positions]] for positions in members]

    # An order of the classes matters only where the noise has one too.
    if _is_ordered(sequences, partition.continuous):
        probe = values[first_rows, :: max(1, values.shape[1] // _N_PROBED_FEATURES)]
        parts = [probe[positions] for positions in members]
        # A table without times may merely be sorted by class. The noise then tells.
        if roles.onset or roles.trial or _neighbors_share_noise(parts, sequences):
            return _keeping_order(units, sequences, partition.continuous)
    # Renaming the classes changes no accuracy, so with one unit per class one stratum can rest.
    n_classes = len(partition.classes)
    is_symmetric = all(len(part) == len(set(part)) == n_classes for part in sequences)
    return Exchanges(units, sequences, n_fixed=int(is_symmetric and not partition.continuous))


def _is_constant_within(groups: np.ndarray, labels: np.ndarray) -> bool:
    return bool(pd.Series(labels).groupby(groups).nunique().max() == 1)


def _between(wholes: np.ndarray, partition: Partition, labels: np.ndarray) -> Exchanges:
    """Runs, people or exemplars swap labels with those that are held out along with them."""
    # A stratum is the first fold in which a row is tested.
    tested_in = np.full(len(labels), -1)
    for number, fold in reversed(list(enumerate(partition.folds))):
        tested_in[fold.test] = number
    strata = pd.Series(tested_in).groupby(wholes).transform("min").to_numpy()
    table = pd.DataFrame({"stratum": strata, "whole": wholes})
    units = table.groupby(["stratum", "whole"]).ngroup().to_numpy()
    first_rows = np.unique(units, return_index=True)[1]
    members = group_rows(table.iloc[first_rows], ["stratum"])
    exchanges = Exchanges(units, [labels[first_rows[positions]] for positions in members])
    if exchanges.n_relabelings == 1:
        raise InputError(
            "No labels can be exchanged: each held-out group has one class. Use LeaveOut, which "
            "holds out groups of all classes together, or a splitter that does."
        )
    return exchanges


def _likeness(sequences: Sequence[np.ndarray], continuous: bool) -> float:
    """By how many standard errors neighbors share their class more often than by chance."""
    excess = variance = 0.0
    for sequence in sequences:
        # Numbers count as high or low.
        labels = (sequence > np.median(sequence)).astype(int) if continuous else sequence
        n = len(labels)
        if n < 4:
            continue
        counts = np.bincount(labels).astype(float)
        # The chances that two, three, or two and two given places hold the same class.
        pairs = counts * (counts - 1)
        two = pairs.sum() / (n * (n - 1))
        three = (pairs * (counts - 2)).sum() / (n * (n - 1) * (n - 2))
        ways = pairs.sum() ** 2 - (pairs * (4 * counts - 6)).sum()
        four = ways / (n * (n - 1) * (n - 2) * (n - 3))
        # The mean and the variance of the count of alike neighbors, over all orders of these
        # labels.
        mean = (n - 1) * two
        excess += np.count_nonzero(labels[1:] == labels[:-1]) - mean
        variance += mean + 2 * (n - 2) * three + (n - 2) * (n - 3) * four - mean**2
    return excess / np.sqrt(variance) if variance > 1e-9 else 0.0


def come_in_blocks(sequences: Sequence[np.ndarray]) -> bool:
    """Whether neighboring trials clearly tend to share their class. Each run has a sequence."""
    return _likeness(sequences, continuous=False) > _CLEAR


def _is_ordered(sequences: Sequence[np.ndarray], continuous: bool) -> bool:
    return abs(_likeness(sequences, continuous)) > _CLEAR


def _neighbors_share_noise(parts: Sequence[np.ndarray], sequences: Sequence[np.ndarray]) -> bool:
    """Whether rows one or two apart correlate, once each class's mean in the run is removed."""
    all_residuals = []
    all_counts = []
    for values, labels in zip(parts, sequences, strict=True):
        table = pd.DataFrame(np.nan_to_num(values, posinf=0, neginf=0), dtype=float)
        # Numbers that never recur would leave no residual, so they count as one class.
        classes = labels if len(set(labels)) <= len(labels) / 2 else 0 * labels
        all_residuals.append((table - table.groupby(classes).transform("mean")).to_numpy())
        all_counts.append((classes, np.bincount(classes)[classes]))
    # Every feature counts alike, whatever its unit.
    spread = np.vstack(all_residuals).std(axis=0).clip(1e-300)
    for lag in (1, 2):
        excesses = []
        for residuals, (classes, counts) in zip(all_residuals, all_counts, strict=True):
            scores = residuals / spread
            variance = (scores**2).mean() / max((1 - 1 / counts).mean(), 1e-9)
            # Removing a class's mean makes its members correlate negatively, even in white noise.
            expected = -variance * (classes[lag:] == classes[:-lag]) / counts[lag:]
            excesses.append((scores[lag:] * scores[:-lag]).mean(axis=1) - expected)
        excess = np.concatenate(excesses)
        if abs(excess.mean()) * np.sqrt(len(excess)) > _CLEAR * excess.std():
            return True
    return False


def _keeping_order(units: np.ndarray, sequences: list[np.ndarray], continuous: bool) -> Exchanges:
    # Classes come in blocks, so each block becomes one unit.
    if _likeness(sequences, continuous) > 0:
        blocks = _number_blocks(sequences)
        sequences = [
            sequence[np.unique(numbers, return_index=True)[1]]
            for sequence, numbers in zip(sequences, blocks, strict=True)
        ]
        # The blocks of all strata are numbered through.
        offsets = np.cumsum([0, *map(len, sequences[:-1])])
        numbered = [numbers + offset for numbers, offset in zip(blocks, offsets, strict=True)]
        units = np.concatenate(numbered)[units]
        if not _is_ordered(sequences, continuous):
            return Exchanges(units, sequences)
    # What still has an order, such as blocks that alternate, can only be shifted.
    return Exchanges(units, sequences, [_shifts(labels, continuous) for labels in sequences])


def _number_blocks(sequences: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each trial's block. A stretch of one class that is twice the usual length is two blocks."""
    # The lengths of the stretches between two changes of class.
    stretches = [np.diff(np.flatnonzero(np.r_[1, np.diff(labels), 1])) for labels in sequences]
    # A low percentile, because blocks of one class that meet make a stretch longer.
    usual = np.percentile(np.concatenate(stretches), 25)
    numbered = []
    for lengths in stretches:
        pieces = [
            np.array_split(range(length), max(1, round(length / usual))) for length in lengths
        ]
        sizes = [len(block) for blocks in pieces for block in blocks]
        numbered.append(np.repeat(np.arange(len(sizes)), sizes))
    return numbered


def _shifts(labels: np.ndarray, continuous: bool) -> np.ndarray:
    """Every circular shift, also with equally common classes renamed. The true one comes first."""
    counts = np.bincount(labels)
    namings = [np.arange(len(counts))]
    if not continuous and len(counts) <= _MOST_RENAMED_CLASSES:
        orders = map(np.array, permutations(range(len(counts))))
        namings = [order for order in orders if np.abs(counts[order] - counts).max() <= 1]
    shifted = [np.roll(naming[labels], step) for naming in namings for step in range(len(labels))]
    # A periodic sequence gives some shifts twice, and each must count once.
    return np.array(list({sequence.tobytes(): sequence for sequence in shifted}.values()))
