"""One model over all of a participant's runs: designs, and which runs can be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.behavior import compare_classes
from nipype_decoding.core.choices import MAX_BINS
from nipype_decoding.core.errors import InputError, concerning, listing, try_each
from nipype_decoding.core.glm import cautions, inclusion, labels
from nipype_decoding.core.glm.copies import refuse_named_copies
from nipype_decoding.core.glm.design import Design, check_estimable, make_design
from nipype_decoding.core.glm.entities import with_entities
from nipype_decoding.core.glm.inclusion import COUNT, EXCLUDED, RUN
from nipype_decoding.core.glm.model import WHOLE_RUN, Model, Run
from nipype_decoding.core.glm.samples import describe_estimates, pool_exemplars
from nipype_decoding.core.glm.stretches import cut_run
from nipype_decoding.core.glm.trials import ERROR, OUTSIDE, RESPONSE_TIME, ROLE, USED, label_trials
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.core.roles import Roles, free_name
from nipype_decoding.core.tables import column, has_column


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What will be fitted for one `Model`."""

    model: Model
    runs: list[Run]
    """Those that are fitted. Where runs are cut into folds, each stretch is one."""
    images: list[int]
    """For each of `runs`, the position of its image."""
    designs: list[Design]
    samples: pd.DataFrame
    """The table of the patterns to come."""
    roles: Roles
    rows: list[np.ndarray]
    """For each run, the row of `samples` that each of its design's samples adds to, or -1."""
    counts: pd.DataFrame
    """From `count_trials`."""
    checks: pd.DataFrame
    """Whether reaction times and errors differ between the classes."""
    notes: list[str]
    warnings: list[str]

    @property
    def trials(self) -> pd.DataFrame:
        """Trials per run and condition. ``excluded`` gives the reason where they are not used."""
        names = {RUN: "run", COUNT: "n_trials", EXCLUDED: "excluded"}
        users = {name: free_name(name, names.values()) for name in self.counts}
        return self.counts.rename(columns=users | names)

    def require_samples(self) -> None:
        """Refuse a plan from which the inclusion rules have left nothing."""
        if self.samples.empty:
            reasons = " ".join(inclusion.describe_exclusions(self.counts, self.model))
            raise InputError(f"{reasons} Check the labels, or leave a rare class out with --keep.")

    def compares(self, first_image: int, second_image: int) -> bool:
        """Whether patterns from these two images meet in one analysis."""
        names = [
            {
                run.name
                for run, run_image in zip(self.runs, self.images, strict=True)
                if run_image == image
            }
            for image in (first_image, second_image)
        ]
        return any(used & names[0] and used & names[1] for used in _runs_of_sets(self))


def plan_model(runs: Sequence[Run], model: Model, high_pass_s: float = 128.0) -> Plan:
    """Build and check the designs, and apply the inclusion rules. No image is read."""
    runs, entity_columns = with_entities(runs, model)
    _check_labels(runs, model)

    # Which runs, or stretches of runs, are fitted.
    chosen, warnings = _choose_runs(runs, model)
    model = _with_bins(model, [runs[i] for i in chosen])
    pieces = try_each(lambda i: cut_run(runs[i], model), chosen)
    images = [i for i, stretches in zip(chosen, pieces, strict=True) for _ in stretches]
    runs = [stretch for stretches in pieces for stretch in stretches]
    if len(runs) < 2 and not model.pools_runs:
        raise InputError(
            f"There is only one run ({runs[0].source}), and decoding holds out whole runs. Cut it "
            "into folds with --n-folds, or by a column with --leave-out."
        )

    # The designs depend on the order of trials in all runs, so those are labeled first.
    tables = try_each(lambda run: _labeled(run, model), runs)
    repeats = cautions.order_repeats(tables, runs, model)
    in_blocks = cautions.has_blocks(tables, runs, model)
    designs = try_each(lambda run: make_design(run, model, high_pass_s, repeats, in_blocks), runs)
    tables = [
        design.trials.assign(**{RUN: run.name}) for run, design in zip(runs, designs, strict=True)
    ]
    events = pd.concat(tables, ignore_index=True)
    used = events[events[ROLE] == USED]
    _require_trials(designs, runs, model)

    # Which of the designs' samples have enough trials.
    counts = inclusion.count_trials(used, [run.name for run in runs], model)
    kept = try_each(
        lambda pair: _kept_samples(*pair, counts, model), zip(runs, designs, strict=True)
    )

    table = describe_estimates(runs, designs, kept, model, entity_columns)
    if model.pools_runs and len(table.samples):
        with concerning(f"the events of '{model.target}', such as {runs[0].source}"):
            table = pool_exemplars(table, used, model)
        if not table.roles.scans:
            warnings.append(cautions.SHARED_RUNS)

    # What the user should know.
    checks = _compare_behavior(events, model)
    for run, design in zip(runs, designs, strict=True):
        warnings += cautions.run_warnings(run, design)
    warnings += inclusion.describe_exclusions(counts, model)
    warnings += cautions.rt_warnings(checks, model)
    if repeats:
        warnings.append(cautions.SAME_ORDER.format(target=model.target))
    plan = Plan(
        model=model,
        runs=runs,
        images=images,
        designs=designs,
        samples=table.samples,
        roles=table.roles,
        rows=_rows_by_run(table.positions, kept),
        counts=counts,
        checks=checks,
        notes=cautions.describe_trials(runs, events[ROLE], model),
        warnings=list(dict.fromkeys(warnings)),
    )
    for names in _runs_of_sets(plan):
        refuse_named_copies([run for run in runs if run.name in names])
    return plan


def _runs_of_sets(plan: Plan) -> list[set[str]]:
    used = plan.counts[plan.counts[EXCLUDED].isna()]
    if used.empty:
        return []
    return [set(used[RUN].iloc[rows]) for rows in group_rows(used, plan.model.by)]


def _check_labels(runs: Sequence[Run], model: Model) -> None:
    """Refuse values that no row has, and labels that look like slips."""

    def gather(name: str) -> pd.Series:
        having = [run for run in runs if has_column(run.events, name)]
        # Each value is indexed by its file and row, for the messages.
        parts = [
            column(run.events, name).rename(lambda row, run=run: f"{run.source}, row {row}")
            for run in having
        ]
        return pd.concat(parts) if parts else pd.Series()

    with concerning(f"the events, such as {runs[0].source}"):
        for name, patterns in model.keep.items():
            values = gather(name)
            if values.empty:
                # No run has the column. This raises the usual error, which lists those that there
                # are.
                column(runs[0].events, name)
            labels.require_matches(values, name, patterns)
        if len(gather(model.target)):
            for patterns in model.classes.values():
                labels.require_matches(gather(model.target), model.target, patterns)
    for name in model.label_columns:
        values = gather(name).dropna()
        if name in model.keep:
            values = values[labels.matches(values, model.keep[name])]
        labels.check_spelling(values, name, model.case_sensitive)


def _choose_runs(runs: Sequence[Run], model: Model) -> tuple[list[int], list[str]]:
    """The positions of the runs to fit, and a warning for each that moved too much."""
    chosen = []
    warnings = []
    for position, run in enumerate(runs):
        # A run without any wanted trial is passed over, and is no error.
        is_unwanted = any(
            not labels.matches(column(run.events, name), patterns).any()
            for name, patterns in model.keep.items()
            if has_column(run.events, name)
        )
        if is_unwanted:
            continue
        if model.max_motion_mm and run.motion_mm is None:
            raise InputError(
                f"Run {run.name} has no framewise displacement among its confounds, so no limit "
                "on motion can be applied."
            )
        if model.max_motion_mm and run.motion_mm and run.motion_mm > model.max_motion_mm:
            warnings.append(
                f"Run {run.name} is left out: its mean framewise displacement is "
                f"{run.motion_mm:.2f} mm, above the limit of {model.max_motion_mm:g} mm."
            )
        else:
            chosen.append(position)
    if not chosen:
        raise InputError(" ".join(["No run is left to analyze. Check the filters.", *warnings]))
    return chosen, warnings


def _with_bins(model: Model, runs: Sequence[Run]) -> Model:
    times = [run.repetition_time for run in runs]
    if (model.has_bins or model.reads_volumes) and np.ptp(times) > 1e-4:
        raise InputError(
            f"Bins and windows need one repetition time, but the runs have {listing(times)} s."
        )
    if not model.fir_s:
        return model
    # The small margin keeps rounding from adding a bin.
    return replace(model, fir_s=None, n_bins=min(ceil(model.fir_s / times[0] - 1e-6), MAX_BINS))


def _labeled(run: Run, model: Model) -> pd.DataFrame:
    with concerning(run.source):
        return label_trials(run, model)


def _require_trials(designs: Sequence[Design], runs: Sequence[Run], model: Model) -> None:
    all_roles = [set(design.trials[ROLE]) for design in designs]
    for roles, run in zip(all_roles, runs, strict=True):
        # Most often the onsets count from the start of the session.
        if OUTSIDE in roles and USED not in roles and run.stretch == WHOLE_RUN:
            raise InputError(
                f"{run.source}: every trial lies outside the run, which ends at "
                f"{run.frame_times[-1]:.0f} s. Onsets must count from each run's own start. If "
                "they run on from one run to the next, give --cumulative-onsets."
            )
    if not any(USED in roles for roles in all_roles):
        raise InputError(
            f"the events of '{model.target}', such as {runs[0].source}: no trial is labeled and "
            "passes the filters."
        )


def _kept_samples(run: Run, design: Design, counts: pd.DataFrame, model: Model) -> np.ndarray:
    """Mark the samples that the inclusion rules allow, and check that they are estimable."""
    allowed = counts[(counts[RUN] == run.name) & counts[EXCLUDED].isna()]
    levels = set(map(tuple, allowed[model.levels].to_numpy()))
    kept = np.array([tuple(row) in levels for row in design.samples[model.levels].to_numpy()], bool)
    if kept.any():
        with concerning(f"{run.source}, model of '{model.target}'"):
            check_estimable(design, kept)
    return kept


def _rows_by_run(positions: np.ndarray, kept: Sequence[np.ndarray]) -> list[np.ndarray]:
    rows = np.full(sum(map(len, kept)), -1)
    rows[np.concatenate(kept)] = positions
    return np.split(rows, np.cumsum([len(marks) for marks in kept])[:-1])


def _compare_behavior(events: pd.DataFrame, model: Model) -> pd.DataFrame:
    trials = events.dropna(subset=model.conditions) if model.class_columns else events[:0]
    taken = ("measure", "class", "mean", "p", "response_time", "error", "(class)")
    # The user's columns must not collide with those of the resulting table.
    levels = {free_name(name, taken): trials[name] for name in model.levels}
    measures = {
        "(class)": trials[model.target],
        "response_time": trials[RESPONSE_TIME].where(trials[ROLE] == USED),
        "error": trials[ERROR],
    }
    return compare_classes(pd.DataFrame(levels | measures), "(class)", list(levels))
