"""One model over all of a participant's runs: designs, and which runs can be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm.design import Design, check_estimable, make_design
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.trials import FILTERED, OUTSIDE, USED, correctness_column
from nipype_decoding.core.patterns import group_rows, matching


@dataclass(frozen=True)
class Plan:
    """What will be fitted for one `Model`."""

    model: Model
    designs: list[Design]
    kept: list[np.ndarray]
    """For each run, which of its design's samples become betas."""
    trials: pd.DataFrame
    """Trials per run and condition. ``excluded`` gives the reason where they are not used."""
    notes: list[str]
    warnings: list[str]

    @property
    def samples(self) -> pd.DataFrame:
        """The table of the betas to come."""
        parts = [design.samples[kept] for design, kept in zip(self.designs, self.kept, strict=True)]
        return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def plan_model(runs: Sequence[Run], model: Model, high_pass_s: float = 128.0) -> Plan:
    """Build and check the designs. A run that lacks a class is dropped from the set concerned,
    and so is the whole set when that leaves fewer than half of the runs, or fewer than two."""
    if len(runs) < 2:
        raise InputError(
            f"There is only one run ({runs[0].source}). Decoding holds out whole runs, so it "
            "needs two or more."
        )
    if model.n_bins and np.ptp(times := [run.repetition_time for run in runs]) > 1e-4:
        raise InputError(
            f"FIR bins need one repetition time, but the runs have {listing(times)} s."
        )
    designs = [make_design(run, model, high_pass_s) for run in runs]
    trials = _count_trials(runs, designs, model)
    used = trials.loc[trials["excluded"].isna(), ["run", *model.by]]
    kept = [_rows_in(design.samples, used) for design in designs]
    for run, design, wanted in zip(runs, designs, kept, strict=True):
        if wanted.any():
            with concerning(f"{run.source}, model of '{model.target}'"):
                check_estimable(design, wanted)
    warnings = []
    for run, design in zip(runs, designs, strict=True):
        name = Path(run.source).name
        if count := (design.roles == OUTSIDE).sum():
            warnings.append(f"{name}: {count} trials lie outside the run and give no sample.")
        if count := run.events.attrs.get("duplicates"):
            warnings.append(f"{name}: {count} duplicate rows were dropped.")
    warnings += _exclusions(trials, model)
    return Plan(model, designs, kept, trials, _notes(runs, designs, model), warnings)


def _rows_in(samples: pd.DataFrame, allowed: pd.DataFrame) -> np.ndarray:
    keys = set(allowed.itertuples(index=False))
    return np.array([key in keys for key in samples[allowed.columns].itertuples(index=False)], bool)


def _count_trials(runs: Sequence[Run], designs: Sequence[Design], model: Model) -> pd.DataFrame:
    keys, classes = ["run", *model.conditions], model.conditions[len(model.by) :]
    if not any(len(design.samples) for design in designs):
        with concerning(f"the events of '{model.target}', such as {runs[0].source}"):
            matching(pd.concat([run.events for run in runs]), dict(model.keep))
            raise InputError("no trial is labeled, passes the filters and lies inside its run.")
    found = pd.concat([design.samples for design in designs if len(design.samples)])
    found = found.drop_duplicates(keys)[[*keys, "n_trials"]]
    if found[model.target].nunique() < 2:
        raise InputError(
            f"Column '{model.target}' holds only the class {listing(found[model.target].unique())} "
            f"in the trials used ({runs[0].source} and the other runs). Decoding needs two or more."
        )
    grid = pd.DataFrame({"run": [run.name for run in runs]})
    for names in filter(None, (list(model.by), classes)):
        grid = grid.merge(found[names].drop_duplicates().sort_values(names), how="cross")
    trials = grid.merge(found, how="left").fillna({"n_trials": 0}).astype({"n_trials": int})
    reasons = np.full(len(trials), None)
    for rows in group_rows(trials, ["run", *model.by]):
        reasons[rows] = _why_drop_run(trials.iloc[rows], classes[-1])
    for rows in group_rows(trials, model.by):
        usable = rows[pd.isna(reasons[rows])]
        left = trials["run"].iloc[usable].nunique()
        if left < max(2, len(runs) / 2):
            reasons[usable] = f"only {left} of {len(runs)} runs are usable"
    return trials.assign(excluded=reasons)


def _why_drop_run(trials: pd.DataFrame, name: str) -> str | None:
    missing = trials.loc[trials["n_trials"] == 0, name]
    return f"no trial of {name} {listing(missing)}" if len(missing) else None


def _exclusions(trials: pd.DataFrame, model: Model) -> list[str]:
    dropped = trials.dropna(subset="excluded").drop_duplicates(["run", *model.by])
    return [
        f"Run {row['run']} is left out of '{model.target}'"
        + "".join(f" at {name} '{row[name]}'" for name in model.by)
        + f": {row['excluded']}."
        for _, row in dropped.iterrows()
    ]


def _notes(runs: Sequence[Run], designs: Sequence[Design], model: Model) -> list[str]:
    roles = pd.concat([design.roles for design in designs]).value_counts()
    notes = [f"{roles.get(USED, 0)} trials were modeled by class."]
    if FILTERED in roles:
        notes.append(f"{roles[FILTERED]} trials were filtered out and modeled as a nuisance.")
    if model.correct_only:
        names = sorted({correctness_column(run.events, model) for run in runs})
        if len(names) > 1:
            raise InputError(
                f"Only some runs have the column '{names[-1]}'. Add it to all events files, or "
                "use every trial with --no-correct-only."
            )
        if names[0]:
            notes.append(f"Correct trials were told by the column '{names[0]}'.")
        elif not model.keep:
            notes.append("No column marks errors, so all trials were used.")
    return notes
