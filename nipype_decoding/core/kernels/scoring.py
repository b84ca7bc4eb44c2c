"""From held-out decision values to predictions and scores."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel
from nipype_decoding.core.kernels.lanes import WIDTH, aligned_zeros, get, put, where

_TIE = 1e-12  # Equal patterns in different folds or rows may round differently.


@kernel
def vote(decisions: np.ndarray, n_classes: int, weigh_ties: bool) -> np.ndarray:
    """Predict by one-against-one votes, as groups x tests x `WIDTH` class numbers.

    Tied votes go to the larger sum of decision values, or without `weigh_ties` to the first class.
    """
    predicted = np.empty((len(decisions), decisions.shape[1], WIDTH))
    tallies = aligned_zeros(2, n_classes)
    votes = tallies[0]
    sums = tallies[1]
    for group in range(len(decisions)):
        for test in range(decisions.shape[1]):
            for i in range(n_classes):
                put(votes, i, 0.0)
                put(sums, i, 0.0)
            pair = 0
            for i in range(n_classes):
                for j in range(i + 1, n_classes):
                    decision = get(decisions, group, test, pair)
                    put(votes, i, get(votes, i) + where(decision < 0.0, 1.0, 0.0))
                    put(votes, j, get(votes, j) + where(decision < 0.0, 0.0, 1.0))
                    if weigh_ties:
                        put(sums, i, get(sums, i) - decision)
                        put(sums, j, get(sums, j) + decision)
                    pair += 1
            # The class with the most votes, found without a branch so that all lanes go together.
            most = get(votes, 0)
            largest = get(sums, 0)
            winner = most * 0.0
            for i in range(1, n_classes):
                count = get(votes, i)
                total = get(sums, i)
                wins = (count > most) | ((count >= most) & (total > largest))
                most = where(wins, count, most)
                largest = where(wins, total, largest)
                winner = where(wins, i, winner)
            put(predicted, group, test, winner)
    return predicted


@kernel
def tally(
    predicted: np.ndarray, entries: np.ndarray, weights: np.ndarray, n_cells: int
) -> np.ndarray:
    """For each entry (test, class, cell), add its weight where that class is predicted."""
    totals = np.zeros((n_cells, len(predicted), WIDTH))
    for group in range(len(predicted)):
        for i in range(len(entries)):
            guess = get(predicted, group, entries[i, 0])
            sought = entries[i, 1]
            cell = entries[i, 2]
            # Lanes have no test for equality, so two comparisons stand in.
            hit = where((guess >= sought) & (guess <= sought), weights[i], 0.0)
            put(totals, cell, group, get(totals, cell, group) + hit)
    return totals.reshape(n_cells, len(predicted) * WIDTH)


@kernel
def count_below(
    decisions: np.ndarray, pair: int, tests: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Tests x neighborhoods: how many `others` have a smaller decision value, ties counting half.

    Among the tests themselves that is a rank; against another class, an area under the ROC curve.
    """
    counts = np.zeros((len(tests), len(decisions), WIDTH))
    for group in range(len(decisions)):
        for i, test in enumerate(tests):
            value = get(decisions, group, test, pair)
            total = get(counts, i, group)
            for other in others:
                gap = value - get(decisions, group, other, pair)
                total += where(gap > _TIE, 1.0, where(gap < -_TIE, 0.0, 0.5))
            put(counts, i, group, total)
    return counts.reshape(len(tests), len(decisions) * WIDTH)
