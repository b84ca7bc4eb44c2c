"""Is there an effect in the group?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nipype_decoding.core.choices import (
    ALPHA,
    ALTERNATIVES,
    FDR_METHODS,
    GROUP_METHODS,
    TWO_STEP_METHODS,
)
from nipype_decoding.core.errors import InputError, listing, warn
from nipype_decoding.core.group import resampling
from nipype_decoding.core.group.cohort import Cohort, join_targets, line_up
from nipype_decoding.core.group.estimates import bayes_factors, estimate
from nipype_decoding.core.group.linear import Regressors, moderated, rearrange
from nipype_decoding.core.group.models import Question, ask
from nipype_decoding.core.group.ranks import adjust_fdr, signed_rank
from nipype_decoding.core.group.stimuli import BY_STIMULUS, average_stimuli, stimulus_effects
from nipype_decoding.core.group.two_step import two_step_test
from nipype_decoding.core.orders import count_orders
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Features, Grid, Space
from nipype_decoding.core.tables import FilePath, read_table

Statistics = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class _Procedure:
    method: str
    alternative: str
    equal_spread: bool
    n_permutations: int
    cluster_threshold_p: float
    seed: int
    num_threads: int | None

    @property
    def sign(self) -> int:
        return -1 if self.alternative == "less" else 1

    @property
    def two_sided(self) -> bool:
        return self.alternative == "two-sided"


def group_test(
    results: Iterable[Patterns] | Mapping[str, Iterable[Patterns]],
    *,
    chance: float | None = None,
    method: str = "max-t",
    alternative: str | None = None,
    versus: Iterable[Patterns] | None = None,
    paired: bool = False,
    design: pd.DataFrame | FilePath | None = None,
    formula: str | None = None,
    term: str | None = None,
    equal_spread: bool = False,
    stimuli: str | None = None,
    n_permutations: int = 5000,
    cluster_threshold_p: float = 0.001,
    min_coverage: float | None = None,
    seed: int = 0,
    num_threads: int | None = None,
) -> Patterns:
    """Test participants' maps or regions, with a correction over all of them.

    Parameters
    ----------
    results
        One `Patterns` per participant. A map is tested if at least half of them have it. To
        correct over several targets, give such a list for each, by name and in the same order.
    chance
        The value that means no effect. By default, the results' ``chance`` column.
    method
        ``max-t``, ``cluster-mass`` and ``tfce`` permute, and control the family-wise error;
        clusters extend over voxels, sensors and time bins. ``t-fdr`` and ``signed-rank`` control
        the false discovery rate within each set, over its bins.
        ``stelzer`` and ``prevalence`` need the ``null`` maps
        of `permutation_test`, and read `results` one at a time. ``allefeld`` is ``prevalence`` as
        published, which claims a majority too often where an effect is widespread.
    alternative
        ``greater``, ``less`` or ``two-sided``. By default a formula's terms are two-sided, and
        everything else is ``greater``.
    versus, paired
        Test the difference from these results: of the same participants in the same order if
        `paired`, or else of another group.
    design
        A table with one row per result. Rows with the same ``participant_id`` are repeated
        measures. A missing value leaves that participant out, with a warning.
    formula, term
        A model such as ``"~ group * visibility + age"``, and its term to test, such as
        ``"group:visibility"`` or ``"intercept"``. Names are columns of `design`, labels of the
        results' maps, or ``region``. Numbers in `design` are covariates, unless written as
        ``C(site)``. A term of one column gives ``t``, and any other ``F``.
    equal_spread
        Assume that groups vary alike, and only shuffle participants. Where a smaller group varies
        more, most null studies then give a false result.
    stimuli
        A column, where results hold one map per stimulus. Their mean must then be significant
        over stimuli as well as over participants. It is ``exemplar`` for the statistic ``rhoPart``.
    n_permutations
        Where no more than this exist, all are used.
    cluster_threshold_p
        The uncorrected p that forms clusters, for ``cluster-mass`` and ``stelzer``.
    min_coverage
        The share of participants who must have a value at a location: by default all for voxels
        and half for regions. Models of several groups or covariates, and two-step tests, need all.
    seed, num_threads
        Of the permutations. Results do not depend on the number of threads.

    Returns
    -------
    Patterns
        Each map once per ``statistic``: the corrected ``p``, the ``mean`` (of a term, its
        coefficient), and ``t`` or what else the method gives. Regions also get ``se``, ``ci_low``,
        ``ci_high`` and the Bayes factor ``bf10``. NaN where nothing was tested.

    Examples
    --------
    >>> table = pd.DataFrame({"group": ["control", "patient"] * 8, "age": range(20, 36)})
    >>> values = np.random.default_rng(0).normal(0.6, 0.02, (16, 1, 2))
    >>> values[1::2, :, 0] += 0.1
    >>> results = [Patterns(rows, pd.DataFrame({"chance": [0.5]})) for rows in values]
    >>> test = group_test(results, design=table, formula="~ group + age", term="group")
    >>> test.select(statistic="p").values <= 0.05
    array([[ True, False]])
    """
    if method not in GROUP_METHODS or alternative not in (None, *ALTERNATIVES):
        raise InputError(
            f"method takes {listing(GROUP_METHODS)}, and alternative {listing(ALTERNATIVES)}."
        )
    if formula is None and (design is not None or term is not None):
        raise InputError("A design and a term need a formula, such as formula='~ group + age'.")
    if formula is not None and versus is not None:
        raise InputError("Give either versus or a formula.")
    procedure = _Procedure(
        method=method,
        alternative=alternative or "greater",
        equal_spread=equal_spread,
        n_permutations=n_permutations,
        cluster_threshold_p=cluster_threshold_p,
        seed=seed,
        num_threads=num_threads,
    )
    results = join_targets(results) if isinstance(results, Mapping) else results
    if method in TWO_STEP_METHODS:
        if versus is not None or procedure.two_sided or formula or stimuli:
            raise InputError(
                f"'{method}' is a one-sided test of one group against its own permutations."
            )
        return _two_steps(results, chance, procedure)

    results, by_stimulus = _split_stimuli(results, stimuli)

    # Each way to ask becomes the same kind of question.
    if formula is not None:
        table = design if design is None or isinstance(design, pd.DataFrame) else read_table(design)
        question = ask(results, table, formula, term, chance)
    elif versus is not None:
        question = _difference(results, _split_stimuli(versus, stimuli)[0], paired)
    else:
        question = Question.of(line_up(results, chance))
    if alternative is None and not question.is_directed:
        procedure = replace(procedure, alternative="two-sided")
    is_plain_mean = versus is None and question.is_directed
    return _answer(question, procedure, min_coverage, by_stimulus if is_plain_mean else None)


def smallest_p(
    method: str,
    n_participants: int,
    n_permutations: int,
    two_sided: bool = False,
    model: Regressors | None = None,
) -> float:
    """The lowest p-value that a test of this many participants can give."""
    # The number of distinct rearrangements. In a two-sided test, the mirror image ties with the
    # truth.
    orders = 2**n_participants
    mirrored = two_sided
    if model is not None and not model.is_mean:
        # Participants with equal regressors can be swapped without any change, which leaves fewer
        # orders.
        kinds = model.kinds()
        if count_orders(kinds) < orders:
            orders = count_orders(kinds)
            mirrored = two_sided and len(set(np.bincount(kinds))) == 1
    if method in FDR_METHODS:
        return 0.0 if method == "t-fdr" else (1 + mirrored) / orders
    if method in TWO_STEP_METHODS or orders > n_permutations:
        return 1 / n_permutations
    return (1 + mirrored) / orders


def too_few(n_participants: int, smallest: float) -> str:
    """The warning for a test that cannot reject."""
    return (
        f"With {n_participants} participants no p can be below {smallest:.3g}, so no group result "
        "can be significant."
    )


def _two_steps(
    results: Iterable[Patterns], chance: float | None, procedure: _Procedure
) -> Patterns:
    cohort, statistics, count = two_step_test(
        results,
        procedure.method,
        chance=chance,
        sign=procedure.sign,
        n_permutations=procedure.n_permutations,
        threshold_p=procedure.cluster_threshold_p,
        seed=procedure.seed,
        num_threads=procedure.num_threads,
    )
    tested = np.isfinite(statistics["p"])
    sizes = _effect_sizes(Question.of(cohort), tested, procedure)
    return _as_patterns(cohort, statistics | _as_maps(sizes, tested), count, 1 / count)


def _split_stimuli(
    results: Iterable[Patterns], stimuli: str | None
) -> tuple[list[Patterns], Patterns | None]:
    # The results may be read lazily, so only the first is looked at.
    remaining = iter(results)
    first = next(remaining, None)
    if first is None:
        return [], None
    if stimuli is None and set(first.samples.get("statistic", [None])) <= set(BY_STIMULUS):
        stimuli = "exemplar"
    if stimuli is None:
        return [first, *remaining], None
    return average_stimuli(chain([first], remaining), stimuli)


def _difference(results: list[Patterns], versus: list[Patterns], paired: bool) -> Question:
    if min(len(results), len(versus)) < 2 or (paired and len(results) != len(versus)):
        raise InputError(
            f"There are {len(results)} results against {len(versus)}. Each side needs two or more, "
            "and a paired test as many on both."
        )
    # Chance cancels in a difference.
    both = line_up([*results, *versus], 0.0)
    if not paired:
        return Question.of(both, Regressors.of_two_groups(len(results), len(versus)))
    first, second = np.split(both.values, 2)
    return Question.of(both._replace(values=first - second))


def _answer(
    question: Question,
    procedure: _Procedure,
    min_coverage: float | None,
    by_stimulus: Patterns | None,
) -> Patterns:
    cohort = question.cohort
    model = question.model
    # A term with several columns, such as a factor of three levels, has an F and no t.
    is_f = len(question.scores) * model.tested.shape[1] > 1
    is_one_sample = model.is_mean and not model.nuisance.size and not is_f
    if procedure.method == "signed-rank" and not is_one_sample:
        raise InputError("The signed-rank test needs one group or pairs. Use 't-fdr' or 'max-t'.")
    if is_f and procedure.method in FDR_METHODS:
        raise InputError("A term of several columns has no t. Use max-t, cluster-mass or tfce.")
    count = len(cohort.values)
    two_sided = procedure.two_sided or is_f
    smallest = smallest_p(procedure.method, count, procedure.n_permutations, two_sided, model)
    if smallest > ALPHA:
        warn(too_few(count, smallest))
    if is_f:
        procedure = replace(procedure, alternative="greater")  # F is large in any direction.

    # A model needs every participant at a location. A plain mean can do with those who are there.
    tested = cohort.coverage(min_coverage if is_one_sample else 1.0)
    statistics, n_draws = _test(question.scores[:, :, tested], model, cohort, tested, procedure)
    if by_stimulus is not None:
        # The same test over stimuli. An effect must pass both, so the larger p counts.
        effects = stimulus_effects(by_stimulus, cohort, tested)
        one_group = Regressors.of_one_group(len(effects))
        over_stimuli, _ = _test(effects[None], one_group, cohort, tested, procedure)
        statistics["pParticipants"] = statistics["p"]
        statistics["pStimuli"] = over_stimuli["p"]
        for name in {"p", "pUncorrected"} & set(statistics):
            statistics[name] = np.maximum(statistics[name], over_stimuli[name])
        if procedure.method in FDR_METHODS:
            statistics["p"] = _adjust_sets(statistics["pUncorrected"], cohort, tested)
    if not is_f:
        statistics |= _effect_sizes(question, tested, procedure)
    return _as_patterns(cohort, _as_maps(statistics, tested), n_draws, smallest)


def _test(
    scores: np.ndarray, model: Regressors, cohort: Cohort, tested: np.ndarray, procedure: _Procedure
) -> tuple[Statistics, int]:
    """The statistics of scores x participants x tests, and the number of permutations."""
    if procedure.method in FDR_METHODS:
        t, uncorrected = _uncorrected(scores[0], model, procedure)
        p = _adjust_sets(uncorrected, cohort, tested)
        return {"t": t, "p": p, "pUncorrected": uncorrected}, 1
    two_sided = procedure.two_sided
    num_threads = procedure.num_threads

    # With the sign applied, large values speak for the effect on whichever side it is expected.
    contrasts = rearrange(
        procedure.sign * scores,
        model,
        n_permutations=procedure.n_permutations,
        seed=procedure.seed,
        equal_spread=procedure.equal_spread,
    )
    first = contrasts[0]
    statistics = {"t" if first.term_degrees == 1 else "F": procedure.sign * first.statistic()}
    thresholds = first.critical_heights(procedure.cluster_threshold_p / (1 + two_sided))
    scorer = resampling.choose_scorer(procedure.method, cohort, tested, thresholds)
    is_one_sample = model.is_mean and not model.nuisance.size and len(scores) == 1
    if (
        scorer is None
        and is_one_sample
        and is_moderated(cohort.space, cohort.maps.get("statistic", ()))
    ):
        contrasts = [moderated(first, scores[0], np.nonzero(tested)[0])]

    # Flips and shuffles each give a p, and the larger one counts.
    statistics["p"] = np.zeros(scores.shape[2])
    for contrast in contrasts:
        if scorer is None:
            p = resampling.max_t(contrast, two_sided, num_threads)
        else:
            statistics["score"], p = resampling.max_score(contrast, scorer, two_sided, num_threads)
        statistics["p"] = np.maximum(statistics["p"], p)
    return statistics, min(contrast.n_draws for contrast in contrasts)


def is_moderated(space: Space, statistics: Iterable[str]) -> bool:
    """Whether max-t pools variances. Only a searchlight's locations are alike in their noise."""
    return isinstance(space, Grid) and set(statistics) == {"distinctness"}


def _uncorrected(
    scores: np.ndarray, model: Regressors, procedure: _Procedure
) -> tuple[np.ndarray, np.ndarray]:
    effect = estimate(scores, model, procedure.equal_spread)
    sides = (1, -1) if procedure.two_sided else (procedure.sign,)
    if procedure.method == "signed-rank":
        tails = [signed_rank(side * scores) for side in sides]
    else:
        tails = [stdtr(effect.degrees, -side * effect.t) for side in sides]
    # A two-sided p is twice the smaller tail.
    return effect.t, np.minimum(1, len(tails) * np.min(tails, axis=0))


def _adjust_sets(uncorrected: np.ndarray, cohort: Cohort, tested: np.ndarray) -> np.ndarray:
    # The two directions of a difference are one family, and so are targets that were joined.
    sets = [name for name in set_columns(cohort.maps) if name not in ("contrast", "target")]
    map_of_test = np.nonzero(tested)[0]
    p = np.empty(len(uncorrected))
    for rows in group_rows(cohort.maps, sets):
        family = np.isin(map_of_test, rows)
        p[family] = adjust_fdr(uncorrected[family])
    return p


def _effect_sizes(question: Question, tested: np.ndarray, procedure: _Procedure) -> Statistics:
    effect = estimate(question.scores[0][:, tested], question.model, procedure.equal_spread)
    chance = question.cohort.maps["chance"].to_numpy()[np.nonzero(tested)[0]]
    # Maps get the mean alone, since each further statistic would be another image.
    if not isinstance(question.cohort.space, Features):
        return {"mean": chance + effect.value}
    low, high = effect.interval()
    return {
        "mean": chance + effect.value,
        "se": effect.se,
        "ci_low": chance + low,
        "ci_high": chance + high,
        "bf10": bayes_factors(effect, procedure.alternative),
    }


def _as_maps(statistics: Statistics, tested: np.ndarray) -> Statistics:
    maps = {name: np.full(tested.shape, np.nan) for name in statistics}
    for name, values in statistics.items():
        maps[name][tested] = values
    return maps


def _as_patterns(cohort: Cohort, statistics: Statistics, count: int, smallest: float) -> Patterns:
    present = np.isfinite(cohort.values).any(axis=2).sum(axis=0)
    labels = cohort.maps
    if "statistic" in labels and labels["statistic"].nunique() > 1:
        # The column `statistic` is about to name the test's own maps.
        labels = labels.assign(measure=labels["statistic"])
    labels = labels.assign(n_participants=present, n_permutations=count, smallest_p=smallest)
    samples = pd.concat([labels.assign(statistic=name) for name in statistics])
    return Patterns(np.vstack(list(statistics.values())), samples, cohort.space)
