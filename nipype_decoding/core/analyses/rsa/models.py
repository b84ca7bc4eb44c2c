"""Model RDMs, in the forms that users have them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import num_obs_y, squareform

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import by_label

Models = Mapping[str, Any]
"""By name: a square DataFrame labeled by condition; a square or condensed array in the order of the
sorted labels; or a Series with each condition's category (same or different) or number (absolute
difference). A pair that is NaN in any model is left out of all."""


def model_vectors(models: Models, pairs: pd.DataFrame) -> np.ndarray:
    """Models x the `pairs` of conditions."""
    names = pd.Index(pd.unique(pairs[["first", "second"]].to_numpy().ravel())).astype(str)
    first, second = (names.get_indexer(pairs[side].astype(str)) for side in ("first", "second"))
    vectors = np.empty((len(models), len(pairs)))
    is_numbers = names.str.fullmatch(r"-?\d+(\.\d*)?").all()
    has_array = any(not isinstance(model, pd.Series | pd.DataFrame) for model in models.values())
    # As text, 10 sorts before 2, which a user's array would hardly follow.
    if has_array and is_numbers and not names.astype(float).is_monotonic_increasing:
        raise InputError(
            f"The conditions are text, and sort as {listing(names)}. An array does not say if it "
            "follows that order. Give a DataFrame labeled by condition."
        )
    for vector, (name, model) in zip(vectors, models.items(), strict=True):
        with concerning(f"the model '{name}'"):
            vector[:] = _square(model, names)[first, second]
    return vectors


def _square(model: Any, names: pd.Index) -> np.ndarray:
    if isinstance(model, pd.Series):
        values = by_label(model, names).to_numpy()
        if pd.api.types.is_numeric_dtype(model):
            return np.abs(np.subtract.outer(*[values.astype(float)] * 2))
        codes = pd.factorize(values)[0]
        # A missing category has the code -1, and leaves its pairs out.
        return np.where(np.minimum.outer(codes, codes) < 0, np.nan, codes[:, None] != codes)
    if isinstance(model, pd.DataFrame):
        model = by_label(by_label(model, names).T, names).T
    matrix = np.asarray(model, float)
    if matrix.shape == (len(names) * (len(names) - 1) // 2,):
        return squareform(matrix, checks=False)
    if matrix.shape != (len(names),) * 2:
        raise InputError(f"its shape is {matrix.shape}, but there are {len(names)} conditions.")
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)  # One triangle will do.
    if not np.allclose(matrix, matrix.T, 1e-4, 0, equal_nan=True):
        raise InputError("it is not symmetric. Fill both triangles alike, or leave one empty.")
    between = matrix[~np.eye(len(matrix), dtype=bool)]
    with_itself = np.diag(matrix).min()
    if with_itself > np.fmin.reduce(between) and with_itself >= np.fmax.reduce(between):
        raise InputError(
            "its diagonal holds its largest values, as similarities do. Give dissimilarities."
        )
    return matrix


def as_rdms(matrices: Models, conditions: Any = None) -> Patterns:
    """RDMs from elsewhere, as `dissimilarities` would give them for regions with these names.

    Parameters
    ----------
    matrices
        Square matrices, by the name of their region.
    conditions
        The labels of their rows. By default those of the first matrix, or numbers.

    Returns
    -------
    Patterns
        Pairs of conditions x regions.

    Examples
    --------
    >>> as_rdms({"it": [[0, 2], [2, 0]]}, ["face", "house"]).values
    array([[2.]])
    """
    first = next(iter(matrices.values()))
    if conditions is None and isinstance(first, pd.DataFrame):
        conditions = first.index
    elif conditions is None:
        conditions = range(len(first) if np.ndim(first) == 2 else num_obs_y(first))
    rows, columns = (
        np.asarray(conditions)[indices] for indices in np.triu_indices(len(conditions), 1)
    )
    pairs = pd.DataFrame({"first": rows, "second": columns, "statistic": "dissimilarity"})
    return Patterns(model_vectors(matrices, pairs).T, pairs, Features(tuple(matrices)))
