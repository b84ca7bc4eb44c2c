"""From a formula and a table of participants to the question that a group test answers.

Factors that vary within participants never enter the regression. Each participant's results are
first reduced to scores, such as the difference between two conditions. Those are independent
between participants, whatever the correlations among one participant's results.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from nipype_decoding.core.errors import InputError, listing, warn
from nipype_decoding.core.group.cohort import Cohort, line_up
from nipype_decoding.core.group.formula import Formula, Term
from nipype_decoding.core.group.linear import Regressors
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns, shared_labels
from nipype_decoding.core.spaces import Features
from nipype_decoding.core.tables import column, has_column, numbers

PARTICIPANT = "participant_id"
"""As in a BIDS participants.tsv."""
REGION = "region"
_FEWEST_FOR_A_SPREAD = 3


class Question(NamedTuple):
    """What a group test is asked."""

    cohort: Cohort
    """The participants' first score, with the maps' chance level added."""
    scores: np.ndarray
    """Scores x participants x maps x locations, each 0 where there is no effect."""
    model: Regressors
    is_directed: bool = True
    """Whether an effect is expected above zero, and not on either side."""

    @classmethod
    def of(cls, cohort: Cohort, model: Regressors | None = None) -> Question:
        """A question about the cohort's own values: by default, whether they exceed chance."""
        return cls(cohort, cohort.effects[None], model or Regressors.of_one_group(len(cohort[0])))


class _Variable(NamedTuple):
    """A column of the design, ready to multiply."""

    columns: np.ndarray
    levels: list
    """Empty for a covariate."""
    codes: np.ndarray


def ask(
    results: Sequence[Patterns],
    design: pd.DataFrame | None,
    formula_text: str,
    term_text: str | None,
    chance: float | None,
) -> Question:
    """The question that one term of a formula puts. `design` has one row per result."""
    formula = Formula.parse(formula_text)
    term = formula.find(term_text)
    design = pd.DataFrame(index=range(len(results))) if design is None else design
    if len(design) != len(results):
        raise InputError(
            f"The design has {len(design)} rows for {len(results)} results. Give one row per "
            "result, in the same order."
        )
    results, people = _one_result_each(results, design, formula)

    # A column describes participants if the design has it, and otherwise labels their maps.
    between = [name for name in formula.columns if has_column(people, name)]
    within = [name for name in formula.columns if name not in between]
    within_term = [name for name in term if name in within]
    between_term = tuple(name for name in term if name in between)
    if chance is None and term and "chance" not in results[0].samples:
        chance = 0.0  # It cancels in every term but the intercept.
    cohort = line_up(results, chance)
    if REGION in within and REGION not in cohort.maps:
        cohort = _regions_as_maps(cohort)
    unknown = [name for name in within if not has_column(cohort.maps, name)]
    if unknown:
        raise InputError(
            f"The formula names {listing(unknown)}, but the design has {listing(design, 30)} and "
            f"the results have {listing(set_columns(cohort.maps))}."
        )
    maps, scores, within_levels = _within_scores(cohort, within, within_term)

    table = read_design(people, between, formula)
    is_kept = _keep_complete(table, np.isfinite(scores).any(axis=(0, 2, 3)), within)
    variables = {name: _variable(table[name][is_kept]) for name in between}
    model = _regressors(formula, between_term, variables, int(is_kept.sum()))
    levels = within_levels | {name: variables[name].levels for name in between_term}
    if term:
        maps = maps.assign(chance=0.0, term=":".join(term), effect=_describe(term, levels))
    scores = scores[:, is_kept]

    # The cohort shows the first score, on the scale of the measure.
    values = scores[0] + maps["chance"].to_numpy()[:, None]
    return Question(Cohort(values, maps, cohort.space), scores, model, is_directed=not term)


def read_design(people: pd.DataFrame, names: Sequence[str], formula: Formula) -> pd.DataFrame:
    """The named columns, with covariates as numbers and everything else as labels."""
    table = pd.DataFrame(index=people.index)
    for name in names:
        cells = column(people, name)
        cells = cells.mask(cells.astype(str).str.strip().str.lower().isin(["", "n/a", "nan"]))
        # A column is a covariate if most of its cells read as numbers, decimal commas included.
        looks_numeric = cells.dropna().astype(str).str.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*")
        is_labeled = name in formula.categorical or isinstance(cells.dtype, pd.CategoricalDtype)
        if is_labeled or looks_numeric.mean() <= 0.5:
            table[name] = cells.astype("category")
        else:
            # One mistyped age is an error, and must not turn the ages into thirty groups.
            table[name] = numbers(cells.to_frame(name), name)
    return table


def missing_values(table: pd.DataFrame) -> list[str]:
    """A sentence for each participant whom a missing value leaves out of the model."""
    return [
        f"Participant {name} has no {listing(table.columns[row.isna()])}, and is left out of the "
        "group model."
        for name, row in table[table.isna().any(axis=1)].iterrows()
    ]


def _keep_complete(table: pd.DataFrame, has_scores: np.ndarray, within: list[str]) -> np.ndarray:
    for sentence in missing_values(table):
        warn(sentence)
    if not has_scores.all():
        warn(
            f"Participant {listing(table.index[~has_scores], 100)} lacks a level of "
            f"{listing(within)}, and is left out of the group model."
        )
    return has_scores & table.notna().all(axis=1).to_numpy()


def _one_result_each(
    results: Sequence[Patterns], design: pd.DataFrame, formula: Formula
) -> tuple[list[Patterns], pd.DataFrame]:
    """Join the results of each participant, and index the design by their names.

    Columns that vary within a participant, such as a session, become labels of the maps.
    """
    if not has_column(design, PARTICIPANT):
        is_unnamed = isinstance(design.index, pd.RangeIndex)
        names = [f"number {row + 1}" for row in range(len(design))] if is_unnamed else design.index
        design = design.assign(**{PARTICIPANT: names})
    design = design.reset_index(drop=True)
    names = column(design, PARTICIPANT)
    if names.isna().any():
        raise InputError(f"Row {names.isna().argmax() + 1} of the design has no '{PARTICIPANT}'.")
    used = [name for name in formula.columns if has_column(design, name)]

    # Those differ between one participant's results.
    varying = [name for name in used if column(design, name).groupby(names).nunique().max() > 1]
    labels = pd.DataFrame({name: column(design, name) for name in varying}, design.index)
    twice = labels.assign(**{PARTICIPANT: names}).duplicated()
    if twice.any():
        raise InputError(
            f"Participant {listing(names[twice].unique())} has several results that no column of "
            "the formula tells apart. Add that column, such as the session, or average them."
        )
    joined = []
    for rows in names.groupby(names, sort=False).indices.values():
        parts = [
            Patterns(
                results[row].values,
                results[row].samples.assign(**labels.iloc[row]),
                results[row].space,
            )
            for row in rows
        ]
        joined.append(parts[0] if len(parts) == 1 else Patterns.stack(parts))
    constant = design.drop(columns=[name for name in design if has_column(labels, name)])
    return joined, constant.groupby(names.to_numpy(), sort=False).first()


def _regions_as_maps(cohort: Cohort) -> Cohort:
    if not isinstance(cohort.space, Features):
        raise InputError(f"The formula names '{REGION}', but these results are maps.")
    names = cohort.space.names
    maps = cohort.maps.merge(pd.DataFrame({REGION: pd.Categorical(names, names)}), how="cross")
    # Each region becomes a map of one location, and so a level like any other.
    values = cohort.values.reshape(len(cohort.values), -1, 1)
    return Cohort(values, maps, Features(("all regions",)))


def _within_scores(
    cohort: Cohort, factors: list[str], tested: list[str]
) -> tuple[pd.DataFrame, np.ndarray, dict[str, list]]:
    """Contrast the `tested` factors and average the others. Returns maps, scores and levels."""
    if not factors:
        return cohort.maps, cohort.effects[None], {}
    variables = {name: _variable(column(cohort.maps, name).astype("category")) for name in factors}
    weights = _products([variables[name] for name in tested], len(cohort.maps))
    n_cells = np.prod([len(variable.levels) for variable in variables.values()])
    # So that a score is the mean of the cells, or the difference between two levels' means.
    weights /= n_cells * (weights**2).mean()

    dropped = [column(cohort.maps, name).name for name in factors]

    # A bin takes its time along.
    dropped += [name.replace("bin", "time") for name in dropped if name.endswith("bin")]
    others = cohort.maps.drop(columns=dropped, errors="ignore")
    sets = group_rows(others, [name for name in others if name != "chance"])
    if any(len(rows) != n_cells for rows in sets):
        raise InputError(f"The results need one map for each combination of {listing(factors)}.")
    effects = cohort.effects

    # c numbers the cells, s the scores, p the participants and l the locations.
    scores = [np.einsum("cs,pcl->spl", weights[rows], effects[:, rows]) for rows in sets]
    maps = shared_labels(others, sets).reset_index(drop=True)
    maps["chance"] = [others["chance"].iloc[rows].mean() for rows in sets]
    return maps, np.stack(scores, axis=2), {name: variables[name].levels for name in tested}


def _variable(cells: pd.Series) -> _Variable:
    """Centered columns, so that a main effect is the mean over the levels of other factors."""
    if cells.nunique() < 2:
        raise InputError(
            f"'{cells.name}' is {listing(cells.dropna().unique())} for everyone who is left, so it "
            "can explain nothing. Take it out of the formula."
        )
    codes, levels = pd.factorize(cells, sort=True)
    if len(levels) == 2:
        # Levels one unit apart make the coefficient their difference.
        return _Variable(codes[:, None] - 0.5, list(levels), codes)
    # Helmert contrasts are orthogonal and sum to zero.
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _Variable(helmert(len(levels)).T[codes], list(levels), codes)
    return _Variable((cells - cells.mean()).to_numpy()[:, None], [], np.zeros_like(codes))


def _products(variables: list[_Variable], n_rows: int) -> np.ndarray:
    """The columns of a term: each product of one column from every variable."""

    def cross(columns: np.ndarray, variable: _Variable) -> np.ndarray:
        return (columns[:, :, None] * variable.columns[:, None]).reshape(n_rows, -1)

    return reduce(cross, variables, np.ones((n_rows, 1)))


def _regressors(
    formula: Formula, tested: Term, variables: dict[str, _Variable], n_participants: int
) -> Regressors:
    # Terms with a factor within participants have gone into the scores already.
    terms = [term for term in formula.terms if set(term) <= set(variables)]
    widths = [np.prod([variables[name].columns.shape[1] for name in term]) for term in terms]
    if sum(widths) >= n_participants:
        raise InputError(
            f"The model has {sum(widths):.0f} parameters, too many for {n_participants} "
            "participants. Take terms out of the formula."
        )
    columns = {
        frozenset(term): _products([variables[name] for name in term], n_participants)
        for term in terms
    }
    whole = np.hstack(list(columns.values()))
    # Scaled first, so that a covariate's unit does not decide the rank.
    if np.linalg.matrix_rank(whole / np.abs(whole).max(axis=0).clip(1e-300)) < whole.shape[1]:
        raise InputError(
            f"The effects of {listing(variables)} cannot be told apart: one column follows from "
            "the others, or a combination of levels has no participant. Take a term out."
        )
    for name in tested:
        counts = np.bincount(variables[name].codes)
        if counts.min() < 2:
            lonely = variables[name].levels[counts.argmin()]
            raise InputError(f"Only one participant has {name} '{lonely}'. A group needs two.")
    return Regressors(
        tested=columns.pop(frozenset(tested)),
        nuisance=np.hstack([whole[:, :0], *columns.values()]),
        groups=_spread_groups(variables, tested, n_participants),
        is_mean=not tested,
    )


def _spread_groups(variables: dict[str, _Variable], tested: Term, count: int) -> np.ndarray:
    """The cells of the tested factors, split by each other factor that leaves enough in them."""
    groups = np.zeros(count, int)
    for name in [*tested, *variables]:
        # Each combination of a present group and a level gets a number.
        finer = np.unique(groups * count + variables[name].codes, return_inverse=True)[1]
        if np.bincount(finer).min() >= (2 if name in tested else _FEWEST_FOR_A_SPREAD):
            groups = finer
    return groups


def _describe(term: Term, levels: dict[str, list]) -> str:
    """What a positive effect means."""
    if any(len(levels[name]) > 2 for name in term):
        return "any difference"
    parts = [
        "{1} - {0}".format(*levels[name]) if levels[name] else f"slope on {name}" for name in term
    ]
    return parts[0] if len(parts) == 1 else " x ".join(f"({part})" for part in parts)
