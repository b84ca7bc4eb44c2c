"""Taking a trial's overall strength out of its pattern, for distance to bound."""

import numpy as np

from nipype_decoding.core.kernels.compiler import inner, kernel
from nipype_decoding.core.kernels.lanes import WIDTH, get, put


@kernel
def fill_remainders(
    tiles: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    runs: np.ndarray,
    remainders: np.ndarray,
) -> None:
    """Fill rows x the neighborhoods' features, end to end. `runs` numbers each row's run.

    In `tiles` the runs' means follow the rows. A row loses its share of its run's mean, and that
    share is measured along the other runs' means. A plain projection on one noisy mean would leave
    the same remainder in training and test rows, and so a bias.
    """
    n_runs = runs.max() + 1
    for at in range(len(starts) - 1):
        members = features[starts[at] : starts[at + 1]]
        means = np.empty((n_runs, len(members)))
        for run in range(n_runs):
            _read_row(tiles, len(runs) + run, members, means[run])
        common = means.sum(axis=0)
        others = common - means

        # Where runs hardly agree there is no common response, and the quotient would add noise.
        agreements = np.empty(n_runs)
        for run in range(n_runs):
            least = 0.5 * np.sqrt(_dot(means[run], means[run]) * _dot(others[run], others[run]))
            agreements[run] = max(_dot(means[run], others[run]), least + 1e-300)
        common_square = max(_dot(common, common), 1e-300)

        for number, run in enumerate(runs):
            row = remainders[number, starts[at] : starts[at + 1]]
            _read_row(tiles, number, members, row)
            _subtract(row, _dot(row, others[run]) / agreements[run], means[run])
            # Little is left along the common response, and a classifier would magnify that little.
            _subtract(row, _dot(row, common) / common_square, common)
            if len(members) == 1:  # A single voxel has nothing but its amplitude.
                row[0] = 0.0


@inner
def _read_row(tiles: np.ndarray, row: int, members: np.ndarray, values: np.ndarray) -> None:
    for k, feature in enumerate(members):
        put(values, k, get(tiles, row // WIDTH, feature, row % WIDTH))


@inner
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@inner
def _subtract(values: np.ndarray, share: float, others: np.ndarray) -> None:
    for k in range(len(values)):
        values[k] -= share * others[k]
