"""Inner loops over pairs of conditions."""

import numpy as np

from nipype_decoding.core.kernels.compiler import kernel


@kernel
def squared_distances(products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Neighborhoods x pairs in SciPy's condensed order, each divided by its entry of `sizes`."""
    count, n, _ = products.shape
    distances = np.empty((count, n * (n - 1) // 2))
    squares = np.empty(n)
    for k in range(count):
        first = 0
        scale = 1 / sizes[k]
        for i in range(n):
            squares[i] = products[k, i, i]
        for i in range(n - 1):
            row = distances[k, first:]
            others = squares[i + 1 :]
            between = products[k, i, i + 1 :]
            for j in range(len(others)):
                row[j] = (squares[i] + others[j] - 2 * between[j]) * scale
            first += len(others)
    return distances


@kernel
def average_ranks(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row's ranks from its sorting `order`. Ties share their mean rank."""
    ranks = np.empty(values.shape)
    n = values.shape[1]
    for row in range(len(values)):
        first = 0
        while first < n:
            # Find the end of this run of equal values.
            last = first + 1
            while last < n and values[row, order[row, last]] == values[row, order[row, first]]:
                last += 1
            for i in range(first, last):
                ranks[row, order[row, i]] = (first + last + 1) / 2
            first = last
    return ranks


@kernel
def kendall_tau_a(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row: concordant less discordant pairs, over all pairs. Ties count as neither.

    The values are taken in the order of `second`. A Fenwick tree over the ranks in `first` counts
    how many of those taken so far lie below and above each new one.
    """
    count, n = first.shape
    taus = np.full(count, np.nan)
    for row in range(count):
        if np.isnan(first[row].sum() + second[row].sum()):
            continue
        order = np.argsort(second[row])
        ascending = np.sort(first[row])
        lowest = np.searchsorted(ascending, first[row])
        highest = np.searchsorted(ascending, first[row], "right")
        tree = np.zeros(n + 1, np.int64)
        balance = start = 0
        # Values tied in `second` are all counted before any of them enters the tree.
        while start < n:
            end = start
            while end < n and second[row, order[end]] == second[row, order[start]]:
                item = order[end]
                balance += _taken(tree, lowest[item]) - (start - _taken(tree, highest[item]))
                end += 1
            for item in order[start:end]:
                node = lowest[item] + 1
                while node <= n:
                    tree[node] += 1
                    # The lowest set bit is the step to the next node that covers this one.
                    node += node & -node
            start = end
        taus[row] = balance / (n * (n - 1) / 2)
    return taus


@kernel
def _taken(tree: np.ndarray, rank: int) -> int:
    total = 0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
