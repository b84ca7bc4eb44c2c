"""Stable patterns from a design that is nearly singular.

When trials follow one another without gaps, some differences between their betas are almost the
same as drift, and least squares fills them with noise that swamps all the others. Those differences
are shrunk, as ridge regression would. Three things keep this from creating an effect: it looks at
the design alone, it leaves the response that all conditions share as it is, and it never mixes time
bins or sets that are analyzed separately.
"""

from typing import NamedTuple

import numpy as np

from nipype_decoding.core.glm.design import BIN, Design
from nipype_decoding.core.glm.linear import decompose
from nipype_decoding.core.glm.model import Model
from nipype_decoding.core.patterns import group_rows

MAX_INFLATION = 10.0
"""A difference is shrunk if the other regressors multiply its variance by more than this."""


class Shrinkage(NamedTuple):
    """What is taken from some of a run's betas."""

    rows: np.ndarray
    contrasts: np.ndarray
    """Differences x rows: measures each badly determined difference."""
    loadings: np.ndarray
    """Rows x differences: how much of each to take from each row."""

    def apply(self, betas: np.ndarray) -> None:
        """Shrink samples x voxels in place."""
        differences = self.contrasts.astype(betas.dtype) @ betas[self.rows]
        betas[self.rows] -= self.loadings.astype(betas.dtype) @ differences


def find_shrinkages(design: Design, model: Model, wanted: np.ndarray) -> list[Shrinkage]:
    """One `Shrinkage` for each set of the `wanted` samples that needs it. Most need none."""
    if design.energies is None or not model.stabilize or model.samples == "exemplar-t":
        return []
    # Samples x independent sources of noise, so that its square is the samples' covariance.
    if callable(design.readout):
        sources = design.readout(0.0)
    else:
        sources = design.weights @ decompose(design.matrix.to_numpy())[1]
    positions = np.flatnonzero(wanted)
    sets = group_rows(design.samples.iloc[positions], [*model.levels, BIN])
    found = [
        _shrinkage(rows, sources[rows] @ sources[rows].T, design.energies[rows])
        for rows in (positions[members] for members in sets)
    ]
    return [shrinkage for shrinkage in found if len(shrinkage.contrasts)]


def _shrinkage(rows: np.ndarray, covariance: np.ndarray, energies: np.ndarray) -> Shrinkage:
    # The best estimate of the shared response weighs each beta by its precision.
    ridge = np.diag(1e-9 * np.diag(covariance))
    precisions = np.linalg.solve(covariance + ridge, np.ones(len(rows)))
    less_shared = np.eye(len(rows)) - precisions / precisions.sum()
    # In these units a difference has a variance of 1, were its regressors alone in the model.
    scales = np.sqrt(energies)[:, None]
    departures = scales * less_shared
    inflations, directions = np.linalg.eigh(departures @ covariance @ departures.T)
    is_inflated = inflations > MAX_INFLATION
    # What is kept of a difference falls as its inflation rises, from all of it at the limit.
    shares_taken = 1 - MAX_INFLATION / inflations[is_inflated]
    return Shrinkage(
        rows=rows,
        contrasts=directions[:, is_inflated].T @ departures,
        loadings=directions[:, is_inflated] * shares_taken / scales,
    )
