"""The linear algebra that designs and fits share."""

import numpy as np

_RANK_TOLERANCE = 1e-7


def decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An orthonormal basis of the design, the map from its coordinates to betas, and which betas
    are estimable. Columns are scaled first, so that units do not decide the rank."""
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    left, sizes, right = np.linalg.svd(matrix / norms, full_matrices=False)
    rank = np.count_nonzero(sizes > _RANK_TOLERANCE * sizes[0])
    # A beta is estimable if its unit vector lies in the design's row space.
    estimable = (right[:rank] ** 2).sum(axis=0) > 1 - 1e-6
    return left[:, :rank], right[:rank].T / sizes[:rank] / norms[:, None], estimable


def new_columns(candidates: np.ndarray, present: np.ndarray, least_share: float) -> np.ndarray:
    """Mark each candidate of whose length more than `least_share` is in no column before it."""
    basis = decompose(present)[0]
    left = candidates - basis @ (basis.T @ candidates)
    least_lengths = least_share * np.linalg.norm(candidates, axis=0)
    is_new = np.zeros(candidates.shape[1], bool)
    for index, least_length in enumerate(least_lengths):
        length = np.linalg.norm(left[:, index])
        if length > max(least_length, 1e-6):
            is_new[index] = True
            # Later candidates must be new beside this one too.
            direction = left[:, index] / length
            left[:, index + 1 :] -= np.outer(direction, direction @ left[:, index + 1 :])
    return is_new


def separate_fits(
    matrix: np.ndarray, trials: np.ndarray, own: np.ndarray, rho: float
) -> np.ndarray:
    """Least squares separate (Mumford et al. 2012), as one samples x frames matrix of weights.

    `trials` is frames x trials x bins, and `own` is trials x bins: the columns of `matrix` that
    hold the trial among its class. Giving a trial its own regressors adds just those to the shared
    design, so its beta is its class's plus what they explain of the rest (Frisch-Waugh-Lovell).
    """
    matrix = _whiten(matrix, rho)
    trials = _whiten(trials, rho)
    basis, to_betas, _ = decompose(matrix)

    # What the shared design leaves of each trial's regressors.
    left = trials - np.tensordot(basis, np.tensordot(basis.T, trials, 1), 1)
    trials = trials.transpose(1, 0, 2)
    left = left.transpose(1, 2, 0)
    sizes, axes = np.linalg.eigh(left @ left.mT)
    # A class's only trial adds nothing to its class's regressors.
    inverses = 1 / np.where(sizes > 1e-10 * (trials**2).sum(axis=(1, 2))[:, None], sizes, np.inf)
    extra = (axes * inverses[:, None]) @ axes.mT @ left
    shared = (to_betas @ basis.T)[own]
    weights = (shared + extra - shared @ trials @ extra).reshape(-1, len(matrix))

    # The whitening goes into the weights, which then apply to the raw series.
    weights[:, :-1] -= rho * weights[:, 1:]
    return weights


def _whiten(columns: np.ndarray, rho: float) -> np.ndarray:
    whitened = columns.astype(float)
    whitened[1:] -= rho * columns[:-1]
    return whitened


def cleaned_frames(nuisance: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Weights that average each row of `frames`, once the `nuisance` columns are regressed out."""
    basis = decompose(nuisance)[0]
    weights = np.zeros((len(frames), len(nuisance)))
    np.put_along_axis(weights, frames, 1 / frames.shape[1], axis=1)
    return weights - weights @ basis @ basis.T
