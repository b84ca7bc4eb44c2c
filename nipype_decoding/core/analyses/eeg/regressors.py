"""fMRI regressors from the amplitudes of EEG components."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.eeg.behavior import amplitudes_of
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm.design import RT_REGRESSOR, Design, check_estimable, make_design
from nipype_decoding.core.glm.linear import decompose
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.regressors import canonical
from nipype_decoding.core.glm.trials import ROLE, USED
from nipype_decoding.core.tables import column, has_column, same_labels


class Regressors(NamedTuple):
    """What `component_designs` gives."""

    designs: dict[int, Design]
    """By the run's position, for the runs that have amplitudes. Samples are ``regressor``s."""
    collinearity: pd.DataFrame
    """Each ``regressor``'s ``r`` with each ``other``, and its ``vif``, averaged over runs."""
    notes: list[str]
    warnings: list[str]


def match_trials(
    trials: pd.DataFrame, runs: Sequence[Run], target: str, identifier: str
) -> list[pd.Series]:
    """For each run, the row of `trials` that belongs to each event; NaN for a rejected epoch.

    Identifiers that start again in each run need the run under ``run`` in `trials`.
    """
    events = _events(runs, [identifier, target]).dropna(subset=target)
    with concerning("the EEG trials"):
        ours, theirs = same_labels(column(trials, identifier), events[identifier])
        keys = [pd.DataFrame({"id": ours}), pd.DataFrame({"id": theirs})]
        # Identifiers that start again in each run are matched together with the run.
        if keys[1].duplicated().any() and has_column(trials, "run"):
            keys[0]["run"], keys[1]["run"] = same_labels(column(trials, "run"), events["(run)"])
            if not keys[0]["run"].isin(keys[1]["run"]).all():
                keys[0]["run"], keys[1]["run"] = _by_entities(trials, runs, events)

    # One text per trial, as in "12 of run 3", serves for matching and for messages.
    names = [table.fillna("n/a").astype(str).agg(" of run ".join, axis="columns") for table in keys]
    for key_table, named, source in zip(keys, names, ("EEG trials", "events"), strict=True):
        bad = key_table.duplicated() | key_table.isna().any(axis="columns")
        if bad.any():
            raise InputError(
                f"the {source}' '{identifier}' is missing or repeated "
                f"({listing(named[bad], 3)}). Give each trial its own, or "
                "add the column 'run' to the epochs' metadata."
            )
    positions = pd.Index(names[1]).get_indexer(names[0])
    if positions.min() < 0:
        raise InputError(
            f"the EEG trials with '{identifier}' {listing(names[0][positions < 0], 5)} have "
            "no fMRI event. Check the identifiers, or drop those epochs."
        )

    # Identifiers that are shifted by one still match. The classes then give them away.
    unlike = np.not_equal(*same_labels(column(trials, target), events[target].iloc[positions]))
    if unlike.any():
        raise InputError(
            f"{unlike.sum()} trials have another '{target}' in the EEG than in the events, such as "
            f"'{identifier}' {listing(names[0][unlike], 3)}. The identifiers are out of step."
        )
    rows = pd.Series(trials.index, events.index[positions])
    return [rows[rows.index.get_level_values(0) == i].droplevel(0) for i in range(len(runs))]


def _by_entities(
    trials: pd.DataFrame, runs: Sequence[Run], events: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Both tables' runs, where the fMRI runs' names also hold a session."""
    entities = pd.DataFrame([run.entities for run in runs]).iloc[events.index.get_level_values(0)]
    ours, theirs = same_labels(column(trials, "run"), entities.get("run", events["(run)"]))
    session = next((name for name in ("session", "ses") if has_column(trials, name)), None)
    if session and "ses" in entities:
        sessions = same_labels(column(trials, session), entities["ses"])
        return ours + ", session " + sessions[0], theirs + ", session " + sessions[1]
    return ours, theirs


def _events(runs: Sequence[Run], names: Sequence[str]) -> pd.DataFrame:
    tables = []
    for run in runs:
        with concerning(run.source):
            tables.append(
                pd.DataFrame({name: column(run.events, name) for name in names}).assign(
                    **{"(run)": run.name}
                )
            )
    return pd.concat(tables, keys=range(len(runs)))


def _by_condition(
    amplitudes: pd.DataFrame, trials: pd.DataFrame, runs: Sequence[Run], conditions: Sequence[str]
) -> list[pd.DataFrame]:
    events = _events(runs, conditions).dropna()
    with concerning("the EEG trials"):
        sides = zip(
            *(same_labels(column(trials, name), events[name]) for name in conditions), strict=True
        )
    ours, theirs = (
        pd.Index([", ".join(map(str, row)) for row in zip(*side, strict=True)]) for side in sides
    )
    lacking = theirs.difference(ours)
    if len(lacking):
        raise InputError(
            f"the events' condition {listing(lacking)} has no EEG trial; those have "
            f"{listing(ours.unique())}."
        )
    heights = amplitudes.groupby(ours).mean().loc[theirs].set_axis(events.index)
    return [heights[heights.index.get_level_values(0) == i].droplevel(0) for i in range(len(runs))]


def component_designs(
    trials: pd.DataFrame,
    runs: Sequence[Run],
    target: str,
    *,
    identifier: str = "trial",
    conditions: Sequence[str] = (),
    strength: str | None = None,
    evidence: bool = False,
    timing: pd.DataFrame | None = None,
    high_pass_s: float = 128.0,
) -> Regressors:
    """Designs with a regressor per component, beside the unmodulated events and reaction time.

    Parameters
    ----------
    trials
        From `Discriminant.trials_with`.
    runs, target
        The fMRI runs, and the column of the two classes.
    identifier
        For simultaneous recordings: the column that names each trial, here and in the events. Each
        class, and each `strength` in it, has its own unmodulated regressor, so that a component
        explains only what varies from trial to trial. A rejected epoch counts as average.
    conditions
        For separate recordings instead: each event gets the mean amplitude of the EEG trials that
        are alike in these columns.
    evidence
        Sign each amplitude toward its trial's own class.
    timing
        Each ``component``'s middle ``time`` and ``duration``. Its regressor then lies there, and
        not on the whole event.
    high_pass_s
        The shortest period that counts as drift.

    Returns
    -------
    Regressors
        The ``designs`` by run, their ``collinearity``, ``notes`` and ``warnings``.
    """
    amplitudes = amplitudes_of(trials, target, evidence)
    if conditions:
        # The EEG was recorded apart, so each event gets the mean amplitude of its condition.
        heights = _by_condition(amplitudes, trials, runs, conditions)
        model = Model("(events)")
        runs = [
            replace(
                run, events=run.events.assign(**{model.target: pd.Series("trials", of_run.index)})
            )
            for run, of_run in zip(runs, heights, strict=True)
        ]
    else:
        heights = [
            amplitudes.loc[rows].set_axis(rows.index)
            for rows in match_trials(trials, runs, target, identifier)
        ]
        model = Model(target, within=strength)
    timed = all(run.response_times is not None and run.response_times.nunique() > 1 for run in runs)
    model = replace(model, rt_model="additive" if timed else "none")

    # One unit for all runs, so that their betas can be averaged.
    spread = pd.concat(heights).std().replace(0, 1)
    designs = {}
    warnings = []
    rt_spread = pd.concat([run.response_times for run in runs]).std() if timed else 1.0
    for i, (run, of_run) in enumerate(zip(runs, heights, strict=True)):
        # After centering, such a run has fewer values than it has regressors.
        if len(of_run) <= amplitudes.shape[1]:
            warnings.append(
                f"{Path(run.source).name} has {len(of_run)} EEG trials, and is left out."
            )
            continue
        designs[i] = _design(run, model, of_run / spread, rt_spread, timing, high_pass_s)
    if not designs:
        raise InputError(" ".join(["No run has enough EEG trials.", *warnings]))
    if not timed:
        warnings.append(
            "Not every run has reaction times, so a component may stand in for them. See "
            "--rt-column."
        )
    total = sum(int((design.trials[ROLE] == USED).sum()) for design in designs.values())
    note = (
        f"{sum(len(heights[i]) for i in designs)} fMRI events got an amplitude, and {total} were "
        "modeled as trials."
    )
    tables = pd.concat(map(_collinearity, designs.values()))
    return Regressors(
        designs,
        tables.groupby(["regressor", "other"], sort=False, as_index=False).mean(),
        [note],
        warnings,
    )


def _design(
    run: Run,
    model: Model,
    heights: pd.DataFrame,
    rt_spread: float,
    timing: pd.DataFrame | None,
    high_pass_s: float,
) -> Design:
    base = make_design(run, model, high_pass_s)
    # Per standard deviation, as the components are, so that their maps can be compared.
    base.matrix.loc[:, base.matrix.columns == RT_REGRESSOR] /= rt_spread
    heights = heights.reindex(run.events.index).where(base.trials[ROLE] == USED)

    # Centered within conditions, so that a regressor holds only what varies from trial to trial.
    heights -= heights.groupby([base.trials[name] for name in model.conditions]).transform("mean")
    heights = heights.fillna(0).round(12)
    modulated = pd.DataFrame(
        {name: _responses(run, name, timing) @ heights[name].to_numpy() for name in heights}
    )
    matrix = pd.concat([modulated, base.matrix], axis="columns")
    timed = base.matrix.columns == RT_REGRESSOR

    # The components and the reaction time get maps. The events themselves do not.
    wanted = np.r_[np.ones(modulated.shape[1], bool), timed]
    samples = pd.DataFrame({"regressor": [*modulated, *["response time"] * timed.any().item()]})
    design = Design(matrix, samples, base.trials, np.eye(len(wanted))[wanted])
    with concerning(run.source):
        check_estimable(design, np.ones(len(samples), bool))
    return design


def _responses(run: Run, component: str, timing: pd.DataFrame | None) -> np.ndarray:
    """Volumes x events."""
    onsets = run.events["onset"].to_numpy()
    if timing is None:
        return canonical(onsets, run.events["duration"].to_numpy(), run.frame_times)
    middle, length = timing.set_index("component").loc[component, ["time", "duration"]]
    durations = np.full(len(onsets), length)
    return canonical(onsets + middle - length / 2, durations, run.frame_times)


def _collinearity(design: Design) -> pd.DataFrame:
    """Among the regressors of interest, once all others are taken out; the VIF is against all."""
    matrix = design.matrix.to_numpy()
    wanted = design.weights.any(axis=0)
    basis = decompose(matrix[:, ~wanted])[0]
    of_interest = matrix[:, wanted]
    left = of_interest - basis @ (basis.T @ of_interest)

    # A regressor's variance, over what is left of it once all others are regressed out.
    inflation = np.diag(np.linalg.inv(left.T @ left)) * of_interest.var(axis=0) * len(of_interest)
    names = design.samples["regressor"].to_numpy()
    table = pd.MultiIndex.from_product([names, names], names=["regressor", "other"]).to_frame(
        index=False
    )
    return table.assign(r=np.ravel(np.corrcoef(left.T)), vif=inflation.repeat(len(names)))
