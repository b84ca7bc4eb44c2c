"""Ridge regression of many outputs, each with the penalty that its training runs choose."""

import numpy as np

from nipype_decoding.core.errors import InputError

_PENALTIES = np.logspace(-4, 3, 8)  # Times the mean eigenvalue of the standardized inputs.
_INNER_FOLDS = 5


def _components(centered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes (inputs x components), and the sum of squares along each."""
    # Both products have the same eigenvalues, so the smaller one is decomposed.
    is_tall = len(centered) >= centered.shape[1]
    sizes, axes = np.linalg.eigh(centered.T @ centered if is_tall else centered @ centered.T)
    kept = sizes > 1e-11 * sizes.max(initial=0)
    axes = axes[:, kept]
    sizes = sizes[kept]
    return axes if is_tall else centered.T @ axes / np.sqrt(sizes), sizes


class TunedRidge:
    """Ridge on standardized `inputs`, which are centered. Inner folds hold out whole `units`."""

    def __init__(self, inputs: np.ndarray, units: np.ndarray) -> None:
        folds = np.unique(units, return_inverse=True)[1] % _INNER_FOLDS
        if not folds.any():
            raise InputError(
                "Tuning holds out one of the training runs, so it needs three runs or more."
            )
        spread = inputs.std(axis=0)

        # A constant input gets the scale 0, and so drops out.
        self.scales = np.where(spread > 1e-12 * spread.max(), spread, 0)
        self._inverse_scales = 1 / np.where(self.scales > 0, self.scales, np.inf)
        self.axes, self._sizes = _components(inputs * self._inverse_scales)
        self._scores = scores = self.project(inputs)
        self.penalties = _PENALTIES * (self._sizes.mean() if len(self._sizes) else 1)
        self._inner = []
        for fold in range(folds.max() + 1):
            held_out = folds == fold
            axes, sizes = _components(scores[~held_out])
            # All that an inner fold needs of the inputs is prepared once, for every penalty and
            # output.
            readers = (scores[held_out] @ axes) / (sizes + self.penalties[:, None, None])
            self._inner.append((held_out, (scores[~held_out] @ axes).T, np.concatenate(readers)))

    def project(self, inputs: np.ndarray) -> np.ndarray:
        """Rows x components, which `fit`'s coefficients turn into predictions."""
        return inputs * self._inverse_scales @ self.axes

    def fit(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Components x centered `outputs` of coefficients, and each one's held-out mean square."""
        errors = np.zeros((len(self.penalties), outputs.shape[1]))
        for held_out, to_sums, readers in self._inner:
            guesses = (readers @ (to_sums @ outputs[~held_out])).reshape(
                len(errors), -1, outputs.shape[1]
            )
            guesses -= outputs[held_out]
            # Summed over the held-out rows r, for each penalty p and voxel v.
            errors += np.einsum("prv,prv->pv", guesses, guesses)
        best = self.penalties[errors.argmin(axis=0)]
        coefficients = self._scores.T @ outputs / (self._sizes[:, None] + best)
        return coefficients, errors.min(axis=0) / len(outputs)
