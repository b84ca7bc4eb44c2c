"""Patterns from fMRI runs, through a first-level model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.behavior import confusion_matrices, summarize_choices
from nipype_decoding.core.errors import InputError, concerning, in_prose, try_each
from nipype_decoding.core.glm.betas import Estimates, estimate_betas
from nipype_decoding.core.glm.design import design_table
from nipype_decoding.core.glm.labels import matches
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.plan import Plan, plan_model
from nipype_decoding.core.glm.quality import describe_runs
from nipype_decoding.core.parts import as_record
from nipype_decoding.core.samples import result_name
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.tables import column
from nipype_decoding.io.outputs import Output
from nipype_decoding.sources.base import Made, Ports, Preview
from nipype_decoding.sources.runs import FromRuns, reading_costs

_WINDOW = "the volumes from {start:g} to {end:g} s after each onset, cleaned of confounds and drift"
_SAMPLE_WORDS = {
    "run-wise": "For each target, one pattern was estimated per {kind} and run.",
    "exemplar": "Each exemplar's estimates were averaged within independent groups of runs.",
    "exemplar-t": "Each exemplar's pattern was its fixed-effects t-value over all runs.",
    "lsa": (
        "Each trial's pattern came from one model with a regressor per trial (Mumford et al., "
        "2012)."
    ),
    "lss": "Each trial's pattern came from a model of its own (Mumford et al., 2012).",
    "volumes": f"Patterns were {_WINDOW}.",
    "window": f"Each pattern was the mean of {_WINDOW}.",
    "spatiotemporal": f"Each pattern joined {_WINDOW}.",
}


@dataclass(frozen=True, kw_only=True)
class FirstLevel(FromRuns, Model):
    """A first-level model of fMRI runs.

    Parameters
    ----------
    normalize
        Divide the estimates by each voxel's residual standard deviation.
    choice
        The column of what the participant chose, where the target is what was shown. Their hit
        rates and confusions are then saved too.
    save_patterns
        Save the patterns beside the results.
    **others
        Those of `Model`, such as `target` and `n_bins`, and of `FromRuns`, such as `task`.

    Examples
    --------
    >>> FirstLevel("rule", task="switch", n_bins=8).sets
    ['bin']
    """

    normalize: bool = True
    choice: str | None = None
    save_patterns: bool = False

    kind = "first-level"

    def __post_init__(self) -> None:
        Model.__post_init__(self)
        self.check_reading()

    def batch(self) -> Any:
        return as_record([self.kind, self.reading(), self.normalize])

    @classmethod
    def preview(cls, sources: Sequence[Self], ports: Ports) -> list[Preview]:
        runs, space, _ = sources[0].load(ports)
        return try_each(lambda source: source._preview(runs, space), sources)

    def _preview(self, runs: list[Run], space: Grid) -> Preview:
        plan = plan_model(runs, self, self.high_pass_s)
        # No usable trial is not an error yet: the study may leave this participant out.
        why_empty = ""
        try:
            plan.require_samples()
        except InputError as error:
            why_empty = str(error)
        untimed = [run for run in plan.runs if run.response_times is None]
        return Preview(
            samples=plan.samples,
            roles=plan.roles,
            space=space,
            summary=_summary_line(plan),
            tables=self._behavior(runs),
            warnings=plan.warnings,
            why_empty=why_empty,
            why_no_times=f"{untimed[0].source}: {untimed[0].why_no_times}" if untimed else "",
            **reading_costs(runs, space),
        )

    @classmethod
    def make(
        cls, sources: Sequence[Self], ports: Ports, with_noise: bool, num_threads: int
    ) -> list[Made]:
        first = sources[0]
        runs, space, series = first.load(ports)
        plans = try_each(lambda source: plan_model(runs, source, source.high_pass_s), sources)
        # A model without samples gets no estimates, and still reports why.
        estimates = estimate_betas(
            series,
            [plan for plan in plans if len(plan.samples)],
            space,
            noise_model=first.noise_model,
            normalize=first.normalize,
            with_noise=with_noise,
            num_threads=num_threads,
        )
        return [
            source._made(plan, estimates.pop(0) if len(plan.samples) else None, runs, space)
            for source, plan in zip(sources, plans, strict=True)
        ]

    def _made(self, plan: Plan, estimates: Estimates | None, runs: list[Run], space: Grid) -> Made:
        designs = {run.name: design for run, design in zip(plan.runs, plan.designs, strict=True)}
        summary = {
            "Runs": {run.name: _describe_run(run) for run in runs},
            "Notes": plan.notes,
            "Warnings": plan.warnings + (estimates.warnings if estimates else []),
            "VoxelsInMasks": len(space),
            "VoxelsUsed": len(estimates.betas.space if estimates else space),
        }
        outputs = [
            Output(plan.trials, "trials", metadata=summary),
            Output(design_table(designs), "design"),
            Output(describe_runs(plan), "quality"),
        ]
        if len(plan.checks):
            outputs.append(Output(plan.checks, "checks"))
        for suffix, table in self._behavior(runs).items():
            outputs.append(Output(table, suffix, metadata={"Title": "behavior"}))
        if estimates is None:
            return Made(None, outputs)
        outputs.append(Output(estimates.effects))
        # The noise frames would make the file many times larger.
        if self.save_patterns:
            outputs.append(Output(estimates.betas.replace(noise=None).assign(statistic="patterns")))
        return Made(estimates.betas, outputs)

    def _behavior(self, runs: Sequence[Run]) -> dict[str, pd.DataFrame]:
        if not self.choice:
            return {}
        tables = []
        for run in runs:
            with concerning(run.source):
                kept = [
                    matches(column(run.events, name), patterns)
                    for name, patterns in self.keep.items()
                ]
                events = run.events[np.all(kept, axis=0)] if kept else run.events
                columns = {name: column(events, name) for name in (self.target, self.choice)}
                columns |= {result_name(name): column(events, name) for name in self.by}
                tables.append(pd.DataFrame(columns))
        events = pd.concat(tables, ignore_index=True)
        arguments = events, self.target, self.choice, list(map(result_name, self.by))
        return {
            "behavior": summarize_choices(*arguments),
            "confusions": confusion_matrices(*arguments),
        }

    def describe(self) -> Iterator[str]:
        start, end = self.window_s
        kind = "value" if self.target_kind == "number" else self.target_kind
        yield _SAMPLE_WORDS[self.samples].format(start=start, end=end, kind=kind)
        yield from self._describe_response()
        yield from self._describe_trials()
        yield from self.describe_noise()
        if self.modulators:
            yield f"{in_prose(self.modulators)} each scaled one more regressor."
        if self.rt_model == "additive":
            yield (
                "The additive RT model had one more regressor, whose height was the reaction time "
                "(Woolgar et al., 2014)."
            )
        if self.rt_model == "modulating":
            yield (
                "In the modulating RT model each trial lasted its reaction time (Woolgar et al., "
                "2014)."
            )
            if self.fixed_response:
                yield "Unlike there, all classes also shared a regressor of fixed duration."
        if self.normalize and self.samples != "exemplar-t":
            yield "Estimates were divided by each voxel's residual standard deviation."

    def _describe_response(self) -> Iterator[str]:
        if self.has_bins:
            span = f"{self.n_bins} bins" if self.n_bins else f"{self.fir_s:g} s of bins"
            yield (
                f"Responses were estimated in {span} of one repetition time, without assuming "
                "their shape (Bode, 2010)."
            )
        elif not self.reads_volumes:
            shape = "SPM's" if self.hrf == "spm" else "Glover's"
            more = ["", " and its temporal derivative", " and two of its derivatives"]
            yield (
                f"Events were convolved with {shape} canonical "
                f"response{more[self.hrf_derivatives]}."
            )

    def _describe_trials(self) -> Iterator[str]:
        if self.correct_only:
            yield "Where the events marked errors, only correct trials were used."
        for name, values in self.keep.items():
            yield f"Only trials with {name} equal to {in_prose(values, 'or')} were used."
        for name, values in self.classes.items():
            yield f"The class {name} pooled {in_prose(values)}."
        if self.min_class_ratio:
            yield (
                f"Runs whose rarest class had under {self.min_class_ratio:.0%} of the commonest "
                "one's trials were dropped, as were participants who lost more than half their "
                "runs."
            )
        if self.max_motion_mm:
            yield (
                f"Runs with a mean framewise displacement above {self.max_motion_mm:g} mm were "
                "dropped."
            )
        if self.exclude_runs:
            yield f"The runs {in_prose(self.exclude_runs)} were left out."
        if self.n_folds:
            yield (
                f"Each run was cut into {self.n_folds} stretches, which were fitted apart; trials "
                f"in the last {self.gap_s:g} s of a stretch gave no pattern."
            )


def _describe_run(run: Run) -> dict[str, Any]:
    return {
        "RepetitionTime": run.repetition_time,
        "StartTime": run.start_time,
        "Volumes": len(run.confounds),
        "Confounds": list(map(str, run.confounds)),
    }


def _summary_line(plan: Plan) -> str:
    used = plan.trials[plan.trials["excluded"].isna()]
    # After the run come the levels, and then the class.
    keys = list(used.columns[1 : 1 + len(plan.model.levels) + bool(plan.model.class_columns)])
    counts = used.groupby(keys or ["run"], as_index=False)["n_trials"].sum()
    parts = [f"{'/'.join(map(str, row[:-1]))} {row[-1]}" for row in counts.to_numpy()]
    return (
        f"{len(plan.samples)} patterns from {used['run'].nunique()} runs; "
        f"trials: {', '.join(parts) or 'none'}"
    )
