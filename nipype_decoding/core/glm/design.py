"""One run's design matrix, checked before any image is read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm import regressors
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.trials import UNLABELED, USED, label_trials
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.core.tables import column, has_column

_RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Design:
    """A design matrix whose first columns give one beta for each row of `samples`."""

    matrix: pd.DataFrame
    samples: pd.DataFrame
    roles: pd.Series
    """What became of each event."""


def make_design(run: Run, model: Model, high_pass_s: float = 128.0) -> Design:
    """Regressors for the conditions, then other events, confounds, drift and a constant."""
    with concerning(run.source):
        labels, roles = label_trials(run, model)
    responses = _responses(run, model)
    used = (roles == USED).to_numpy()
    groups = group_rows(labels[used], model.conditions) if used.any() else []
    samples = labels[used].iloc[[rows[0] for rows in groups]]
    names = [", ".join(map(str, row)) for row in samples.to_numpy()]
    samples = samples.assign(n_trials=[len(rows) for rows in groups])
    samples.insert(0, "run", run.name)
    if model.n_bins:
        samples = samples.merge(pd.DataFrame({"bin": range(model.n_bins)}), how="cross")
        samples["time"] = ((samples["bin"] + 0.5) * run.repetition_time).round(6)

    events = dict(zip(names, (np.flatnonzero(used)[rows] for rows in groups), strict=True))
    for role in sorted(set(roles) - {USED, UNLABELED}):
        events[f"({role})"] = np.flatnonzero(roles == role)
    labeled = _summed(responses, events)
    others = _summed(responses, _unlabeled_kinds(run.events, roles))
    n_frames = len(run.confounds)
    # CompCor must go with fMRIPrep's own cosines, and two drift bases are nearly singular.
    has_drift = any(str(name).startswith("cosine") for name in run.confounds)
    drift = regressors.cosine_drift(n_frames, run.repetition_time, 0 if has_drift else high_pass_s)
    parts = [
        labeled,
        _without_aliases(others, labeled),
        run.confounds.reset_index(drop=True).astype(float),
        pd.DataFrame(drift).add_prefix("drift "),
        pd.DataFrame({"(constant)": np.ones(n_frames)}),
    ]
    return Design(pd.concat(parts, axis="columns"), samples.reset_index(drop=True), roles)


def _responses(run: Run, model: Model) -> np.ndarray:
    """Frames x events x bins, with one bin for the canonical response."""
    onsets, durations = run.events["onset"].to_numpy(), run.events["duration"].to_numpy()
    if model.n_bins:
        return regressors.fir(onsets, run.frame_times, run.repetition_time, model.n_bins)
    return regressors.canonical(onsets, durations, run.frame_times)[:, :, None]


def _summed(responses: np.ndarray, events: dict[str, np.ndarray]) -> pd.DataFrame:
    """One column per group of events and bin."""
    n_frames, _, n_bins = responses.shape
    sums = [responses[:, rows].sum(axis=1) for rows in events.values()]
    bins = [f", bin {k}" for k in range(n_bins)] if n_bins > 1 else [""]
    names = [name + each for name in events for each in bins]
    return pd.DataFrame(np.hstack([np.empty((n_frames, 0)), *sums]), columns=names)


def _unlabeled_kinds(events: pd.DataFrame, roles: pd.Series) -> dict[str, np.ndarray]:
    kinds = column(events, "trial_type") if has_column(events, "trial_type") else roles
    kinds = kinds.fillna(UNLABELED).astype(str).where(roles == UNLABELED)
    return {
        f"(other: {kind})": np.flatnonzero(kinds == kind)
        for kind in sorted(kinds.dropna().unique())
    }


def _without_aliases(others: pd.DataFrame, labeled: pd.DataFrame) -> pd.DataFrame:
    """Drop what the trials' own columns already span.

    A second row per trial at a fixed lag is part of the trial's time course, and would otherwise
    make every FIR design with such rows singular.
    """
    if others.empty or labeled.empty:
        return others
    basis = decompose(labeled.to_numpy())[0]
    left = others.to_numpy() - basis @ (basis.T @ others.to_numpy())
    return others.loc[:, np.linalg.norm(left, axis=0) > 1e-6 * np.linalg.norm(others, axis=0)]


def decompose(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An orthonormal basis of the design, the map from its coordinates to betas, and which betas
    are estimable. Columns are scaled first, so that units do not decide the rank."""
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    left, sizes, right = np.linalg.svd(matrix / norms, full_matrices=False)
    rank = np.count_nonzero(sizes > _RANK_TOLERANCE * sizes[0])
    estimable = (right[:rank] ** 2).sum(axis=0) > 1 - 1e-6
    return left[:, :rank], right[:rank].T / sizes[:rank] / norms[:, None], estimable


def check_estimable(design: Design, wanted: np.ndarray) -> None:
    """Refuse a design from which the `wanted` samples' betas cannot be told apart."""
    n_frames, n_columns = design.matrix.shape
    if n_columns >= n_frames:
        raise InputError(
            f"the design has {n_columns} regressors for {n_frames} volumes "
            f"({listing(design.matrix, 6)}). Use fewer conditions, bins or confounds."
        )
    estimable = decompose(design.matrix.to_numpy())[2]
    if not estimable[: len(wanted)][wanted].all():
        raise InputError(
            f"the design is singular: {listing(design.matrix.columns[~estimable], 20)} cannot be "
            "estimated separately. Conditions must not share all their onsets, and FIR bins need "
            "jitter or rest between trials; fewer bins may help."
        )
