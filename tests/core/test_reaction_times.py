"""The three RT models, on the real events and reaction times of DMCC55B with simulated BOLD."""

import numpy as np
import pytest
from helpers import many_regions
from scipy import stats

from nipype_decoding import decode
from nipype_decoding.core.glm.fit import fit_run
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.glm.plan import plan_model
from nipype_decoding.core.glm.regressors import canonical
from nipype_decoding.io.events import read_events, response_times

MODELS, N_REGIONS, SIZE = ("none", "additive", "modulating"), 12, 30


def rt_gaps(runs):
    return [
        run.response_times.groupby(run.events["trial_cue"]).mean().diff().iloc[-1] for run in runs
    ]


@pytest.fixture(scope="module")
def people(real_data):
    """Everyone whose rules differ in RT by 20 ms or more, in the same direction in both runs."""
    found = []
    for folder in sorted(real_data.glob("dmcc55b_task_switching/sub-*")):
        tables = [read_events(path, {}, 780) for path in sorted(folder.rglob("*_events.tsv"))]
        empty = tables[0].iloc[:0, :0].reindex(range(650))
        runs = [
            Run(str(i), each, empty, 1.2, response_times=response_times(each, "response_time", {}))
            for i, each in enumerate(tables)
        ]
        if np.prod(gaps := rt_gaps(runs)) > 0 and min(np.abs(gaps)) > 0.02:
            found.append(runs)
    directions = [np.sign(rt_gaps(runs)[0]) for runs in found]
    assert min(directions.count(1), directions.count(-1)) >= 5
    return found


def accuracies(people, truth):
    """Per RT model, each person's mean accuracy over independent regions."""
    results = {name: [] for name in MODELS}
    for seed, runs in enumerate(people):
        rng = np.random.default_rng(seed)
        weights, codes = rng.standard_normal((2, N_REGIONS * SIZE))
        plans, fits = [plan_model(runs, Model("trial_cue", rt_model=name)) for name in MODELS], []
        for i, run in enumerate(runs):
            onsets, times = run.events["onset"].to_numpy(), run.response_times.fillna(0).to_numpy()
            fixed = canonical(onsets, run.events["duration"].to_numpy(), run.frame_times)
            signal = {
                "additive": np.outer(fixed @ times, 3 * weights),
                "modulating": np.outer(
                    canonical(onsets, times, run.frame_times) @ (times > 0), 25 * weights
                ),
                "rule": np.outer(fixed @ (run.events["trial_cue"] == "AttendLetter"), 0.3 * codes),
            }[truth]
            fits.append(
                fit_run(
                    1000 + signal + rng.standard_normal(signal.shape),
                    [plan.designs[i] for plan in plans],
                )
            )
        for name, plan, own in zip(MODELS, plans, zip(*fits, strict=True), strict=True):
            patterns, regions = many_regions(
                np.vstack([fit.betas / fit.noise_sd for fit in own]), plan.samples, SIZE
            )
            results[name].append(decode(patterns, "trial_cue", over=regions).values.mean())
    return results


@pytest.mark.slow
@pytest.mark.parametrize("truth", ["additive", "modulating"])
def test_rt_alone_decodes_until_the_matching_model_removes_it(people, truth):
    results = accuracies(people, truth)
    assert np.mean(results["none"]) > 0.7
    assert stats.ttest_1samp(results[truth], 0.5).pvalue > 0.05
    assert np.mean(results[truth]) == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
def test_a_true_rule_code_survives_all_three_models(people):
    assert min(map(np.mean, accuracies(people, "rule").values())) > 0.9


def test_plans_warn_where_rt_differs(people):
    runs = max(people, key=lambda runs: abs(sum(rt_gaps(runs))))
    assert "Reaction times differ" in plan_model(runs, Model("trial_cue")).warnings[0]
    assert plan_model(runs, Model("trial_cue", rt_model="additive")).warnings == []
