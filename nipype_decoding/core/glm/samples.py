"""The table that describes a model's patterns, and the roles of its columns.

The model's own columns give way to the user's: where the events have a column ``trial``, the
model's is ``trial_``.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.folds import assign_folds
from nipype_decoding.core.glm.design import BIN, EVENT, FRAME, N_TRIALS, Design
from nipype_decoding.core.glm.entities import EVENTS_PREFIX
from nipype_decoding.core.glm.inclusion import RUN
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.trials import RESPONSE_TIME, frame_offsets
from nipype_decoding.core.roles import RUN_GROUP, Roles, free_name
from nipype_decoding.core.tables import column, plain


class SampleTable(NamedTuple):
    """The patterns to come."""

    samples: pd.DataFrame
    roles: Roles
    positions: np.ndarray
    """The row of `samples` that each estimate adds to, with the runs' estimates end to end."""


def describe_estimates(
    runs: Sequence[Run],
    designs: Sequence[Design],
    kept: Sequence[np.ndarray],
    model: Model,
    entity_columns: Sequence[str],
) -> SampleTable:
    """One pattern for each `kept` estimate of each run."""
    shared = [*entity_columns, *filter(None, [model.fold_column])]
    parts = [
        _labels(run, design, model, shared)[wanted]
        for run, design, wanted in zip(runs, designs, kept, strict=True)
    ]
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)

    # The columns that come from the events, as against the model's bracketed ones.
    users = [
        name for name in table if name not in (RUN, EVENT, N_TRIALS, BIN, FRAME, RESPONSE_TIME)
    ]

    added = {}
    roles: dict = {"scans": (free_name("run", users),), "fold": model.fold_column}
    if model.per_trial:
        added[free_name("response_time", users)] = table[RESPONSE_TIME]
        roles |= {"trial": free_name("trial", users), "onset": "onset"}
        added[roles["trial"]] = table[EVENT]
    else:
        added[free_name("n_trials", users)] = table[N_TRIALS]
    if model.n_bins:
        width = frame_offsets(runs[0], model)[1].shape[1]
        roles |= {"bin": model.bin_column, "time": free_name("time", users)}
        added[roles["bin"]] = table[BIN]
        # A bin's time is its middle.
        added[roles["time"]] = ((table[BIN] + width / 2) * runs[0].repetition_time).round(6)
    if model.samples == "spatiotemporal":
        roles["lag"] = free_name("lag", users)
        added[roles["lag"]] = table[FRAME]
    elif model.samples == "volumes":
        added[free_name("volume", users)] = table[FRAME]
    samples = pd.concat([table[RUN].rename(roles["scans"][0]), table[users]], axis="columns")
    return SampleTable(samples.assign(**added), Roles(**roles), np.arange(len(samples)))


def _labels(run: Run, design: Design, model: Model, shared: Sequence[str]) -> pd.DataFrame:
    """A run's estimates, with the columns of their events. A single trial keeps all of them."""
    positions = design.samples[EVENT].to_numpy()
    events = run.events.iloc[positions]
    extra = {name: column(events, name).to_numpy() for name in shared}
    if model.per_trial:
        named = set(map(plain, [*model.conditions, *shared]))
        extra[RESPONSE_TIME] = design.trials[RESPONSE_TIME].to_numpy()[positions]
        for name in events:
            if plain(name) in named or plain(name) == "responsetime":
                continue  # The reaction times come from the model, in seconds.
            # These would otherwise be taken for the scan or the time axis.
            is_taken = plain(name) in ("run", "bin", "time")
            extra[EVENTS_PREFIX + name if is_taken else name] = events[name].to_numpy()
    extra = {name: values for name, values in extra.items() if name not in design.samples}
    # A trial is known by its row in the events file.
    return design.samples.assign(**{RUN: run.name, EVENT: events.index}, **extra)


def pool_exemplars(estimates: SampleTable, used: pd.DataFrame, model: Model) -> SampleTable:
    """One pattern per exemplar and group of runs; or as published, per exemplar over all runs.

    Patterns from the same runs share noise. With two groups of runs, one trains while the other
    tests, and the tested exemplars are left out of training as well.
    """
    assert model.within
    table = estimates.samples
    (run_column,) = estimates.roles.scans
    _require_one_class(used, model)
    groups = _group_runs(table[run_column], table[model.within])
    has_groups = model.samples == "exemplar" and groups.nunique() > 1
    group_column = free_name(RUN_GROUP, table)
    count_column = free_name("n_trials", model.conditions)
    keys = [*model.conditions, *filter(None, [estimates.roles.bin, estimates.roles.time])]
    if has_groups:
        table = table.assign(**{group_column: groups})
        keys.insert(0, group_column)
    patterns = table.groupby(keys)
    samples = patterns[count_column].sum().reset_index()

    times = used.groupby(model.conditions)[RESPONSE_TIME].median()
    samples = samples.join(times.rename(free_name("response_time", samples)), on=model.conditions)
    # In order of first showing, so that folds do not depend on how exemplars are spelled.
    shown = used.drop_duplicates(model.within).set_index(model.within, drop=False)
    classes = shown[model.target] if model.class_columns else pd.Series(0, shown.index)
    fold_column = free_name("fold", samples)
    samples[fold_column] = samples[model.within].map(pd.Series(assign_folds(classes), shown.index))
    roles = Roles(
        scans=(group_column,) if has_groups else (),
        fold=fold_column,
        exemplar=model.within,
        bin=estimates.roles.bin,
        time=estimates.roles.time,
    )
    return SampleTable(samples, roles, patterns.ngroup().to_numpy())


def _require_one_class(used: pd.DataFrame, model: Model) -> None:
    counts = used.groupby(model.within)[model.target].nunique()
    mixed = counts.index[counts > 1]
    if len(mixed):
        raise InputError(f"the exemplars {listing(mixed)} have more than one class. Give each one.")


def _group_runs(runs: pd.Series, exemplars: pd.Series) -> pd.Series:
    """Number each row's group of runs from 1.

    Runs that share exemplars stay together if that leaves several groups. Otherwise the odd and
    the even runs are the two groups.
    """
    run_codes = pd.factorize(runs)[0]
    shows = pd.crosstab(run_codes, exemplars.to_numpy()).to_numpy() > 0
    # Two runs are linked if they show a common exemplar.
    n_groups, group_of_run = connected_components(shows @ shows.T)
    return pd.Series((group_of_run[run_codes] if n_groups > 1 else run_codes % 2) + 1, runs.index)
