"""What the classifier makes of each held-out trial."""

from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.decoding import BY_RUN, EVERYWHERE
from nipype_decoding.core.analyses.fitting import cross_validate
from nipype_decoding.core.analyses.measures import Measure, Outcome, held_out_samples, unit_length
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.estimators.base import class_pairs, from_lanes
from nipype_decoding.core.estimators.choice import predicts_numbers
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.roles import free_name
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.splits import Partition, as_splits

_LARGEST_R = 0.999


def trial_evidence(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    splits: Any = BY_RUN,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    num_threads: int | None = None,
) -> pd.DataFrame:
    """Each held-out sample's prediction and evidence in each region, as one tidy table.

    Rows that only test may have another class, or none. With ``LeaveOut(train=..., test=...)`` a
    classifier of perceived stimuli is thus applied to imagery, or to unlabeled volumes.

    Parameters
    ----------
    patterns, target, over, splits, center, whiten, estimator, num_threads
        As in `decode`. `over` must give regions.

    Returns
    -------
    pandas.DataFrame
        ``region``, every column of the samples, the ``held_out`` fold and what was ``predicted``.
        For classes also ``evidence_<class>``, the mean decision value in that class's favor, and
        ``evidence``, which is that of the sample's own class.

    Examples
    --------
    >>> table = {"run": np.repeat(range(4), 2), "rule": ["A", "B"] * 4}
    >>> values = np.random.default_rng(0).standard_normal((8, 50)) + [[2], [0]] * 4
    >>> trial_evidence(Patterns(values, table), "rule")["predicted"].tolist()[:2]
    ['A', 'B']
    """
    if over.gives_maps:
        raise InputError("A table of trials needs regions. For a searchlight use decision_values.")
    partitions = as_splits(splits).partitions(
        patterns.samples,
        target,
        center,
        predicts_numbers(estimator),
        roles=patterns.roles,
        open_tests=True,
    )
    job = cross_validate(patterns, partitions, [_outputs], over, estimator, whiten=whiten)
    found = job.run(num_threads)
    assert isinstance(found.space, Features)
    # The partitions' maps lie one below the other.
    ends = np.cumsum([len(_outputs(partition).maps) for partition in partitions])
    tables = [
        _tidy(values, partition, patterns.samples, found.space.names)
        for values, partition in zip(np.split(found.values, ends[:-1]), partitions, strict=True)
    ]
    return pd.concat(tables, ignore_index=True)


def _toward_classes(n_classes: int) -> np.ndarray:
    """Classes x pairs: averages the decision values in each class's favor."""
    weights = np.zeros((n_classes, len(class_pairs(n_classes))))
    for pair, (first, second) in enumerate(class_pairs(n_classes)):
        weights[[first, second], pair] = -1, 1
    return weights / (n_classes - 1)


def _outputs(partition: Partition) -> Measure:
    """Per test, its prediction and then the evidence for each class."""
    n_classes = 0 if partition.continuous else len(partition.classes)
    weights = _toward_classes(n_classes) if n_classes else np.empty((0, 1))

    def compute(outcome: Outcome) -> np.ndarray:
        predicted = from_lanes(outcome.predicted)[:, None]
        evidence = weights @ from_lanes(outcome.decisions)
        return np.concatenate([predicted, evidence], axis=1).reshape(-1, predicted.shape[2])

    maps = pd.DataFrame({"output": range(len(partition.tests) * (1 + n_classes))})
    return Measure(maps, compute, needs_decisions=True)


def _tidy(
    values: np.ndarray, partition: Partition, samples: pd.DataFrame, regions: tuple[str, ...]
) -> pd.DataFrame:
    tests = held_out_samples(partition)
    # Empty regions get no rows. The others get one per test.
    is_filled = np.isfinite(values).any(axis=0)
    outputs = values[:, is_filled].T.reshape(is_filled.sum() * len(tests), -1)
    repeated = np.tile(np.arange(len(tests)), is_filled.sum())
    tests = tests.iloc[repeated].reset_index(drop=True)
    results: dict[str, Any] = {
        "region": np.repeat(np.array(regions)[is_filled], len(partition.tests))
    }
    sides = partition.maps.filter(regex="^(train_|pair$)").iloc[tests["map"]]
    results |= {name: sides[name].to_numpy() for name in sides}
    results["held_out"] = tests["fold"] + 1
    if partition.continuous:
        results["predicted"] = outputs[:, 0]
    else:
        results["predicted"] = partition.classes[outputs[:, 0].astype(int)]
        labels = tests["label"].to_numpy()
        # Evidence is that for the sample's own class, if it has one.
        results["evidence"] = np.where(
            labels >= 0, outputs[np.arange(len(labels)), 1 + labels], np.nan
        )
        results |= {
            f"evidence_{name}": outputs[:, 1 + i] for i, name in enumerate(partition.classes)
        }
    users = samples.iloc[partition.rows[partition.tests[repeated]]].reset_index(drop=True)

    # The user's columns give way where a name is taken.
    users = users.rename(columns=lambda name: free_name(name, results))
    table = pd.DataFrame(results)
    return pd.concat([table[["region"]], users, table.drop(columns="region")], axis="columns")


def users_column(name: str) -> str:
    """What a column of the samples is called in the table of `trial_evidence`."""
    return free_name(name, ["region", "held_out", "predicted", "evidence"])


def fold_accuracies(evidence: pd.DataFrame, target: str, sets: list[str]) -> pd.DataFrame:
    """Balanced accuracy per region, set and ``held_out`` fold, from `trial_evidence`."""
    names = ["region", *map(users_column, sets), *evidence.filter(regex="^(train_|pair$)")]
    scored = evidence[evidence["evidence"].notna()]
    keys = [scored[name].rename(free_name(name, ["accuracy"])) for name in dict.fromkeys(names)]
    keys.append(scored["held_out"])
    classes = scored[users_column(target)]
    hits = (scored["predicted"] == classes).rename("accuracy")
    # First each class's recall, and then their mean.
    recalls = hits.groupby([*keys, classes], sort=False).mean()
    return recalls.groupby(level=list(range(len(keys))), sort=False).mean().reset_index()


def connectivity(
    patterns: Patterns,
    target: str,
    *,
    over: Neighborhoods,
    seeds: Neighborhoods | None = None,
    splits: Any = BY_RUN,
    center: bool = True,
    whiten: bool = True,
    estimator: Any = None,
    num_threads: int | None = None,
) -> Patterns:
    """Informational connectivity: do two places hold more evidence on the same trials?

    Evidence is taken toward each trial's own class, less the mean of that class in its fold. Two
    regions that merely both decode are therefore not connected. Places that share voxels or noise
    are, so a searchlight is always high around its seed.

    Parameters
    ----------
    patterns, target, over, splits, center, whiten, estimator, num_threads
        As in `decode`. The patterns must be single trials.
    seeds
        The regions to correlate with. By default those of `over`, each with each other one.

    Returns
    -------
    Patterns
        Fisher's z of the ``connectivity`` with each ``seed``.
    """
    seeds = seeds or over
    if seeds.gives_maps:
        raise InputError("Connectivity with a searchlight needs seed regions.")
    partitions = as_splits(splits).partitions(
        patterns.samples, target, center, roles=patterns.roles
    )

    # A first pass gives the seeds' evidence, and a second one correlates every place with it.
    at_seeds = cross_validate(patterns, partitions, [_fluctuation], seeds, estimator, whiten=whiten)
    found = at_seeds.run(num_threads)
    assert isinstance(found.space, Features)
    names = found.space.names
    ends = np.cumsum([len(partition.tests) for partition in partitions])
    courses = dict(zip(map(id, partitions), np.split(found.values, ends[:-1]), strict=True))

    def correlate(partition: Partition) -> Measure:
        fluctuation = _fluctuation(partition)
        members = group_rows(held_out_samples(partition), ["map"])
        at_seed = courses[id(partition)]

        def compute(outcome: Outcome) -> np.ndarray:
            values = fluctuation.compute(outcome)
            r = [unit_length(at_seed[rows], 0).T @ unit_length(values[rows], 0) for rows in members]
            return np.arctanh(np.clip(np.vstack(r), -_LARGEST_R, _LARGEST_R))

        maps = partition.maps.assign(statistic="connectivity", chance=0.0)
        seed_names = pd.DataFrame({"seed": names})
        return Measure(maps.merge(seed_names, how="cross"), compute, needs_decisions=True)

    job = cross_validate(patterns, partitions, [correlate], over, estimator, whiten=whiten)
    result = job.run(num_threads)
    if isinstance(result.space, Features):
        # A seed's correlation with itself is no finding.
        result.values[result.samples[["seed"]].to_numpy() == np.array(result.space.names)] = np.nan
    return result


def _fluctuation(partition: Partition) -> Measure:
    tests = held_out_samples(partition)
    cells = group_rows(tests, ["fold", "map", "label"])
    if max(map(len, cells)) < 3:
        raise InputError(
            f"Connectivity needs single trials: three or more of {listing(partition.classes)} in "
            "a run."
        )
    weights = _toward_classes(len(partition.classes))[tests["label"]]

    def compute(outcome: Outcome) -> np.ndarray:
        evidence = np.einsum("tp,tpl->tl", weights, from_lanes(outcome.decisions))
        for rows in cells:
            evidence[rows] -= evidence[rows].mean(axis=0)
        return evidence

    return Measure(tests, compute, needs_decisions=True)
