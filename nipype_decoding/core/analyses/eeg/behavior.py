"""Do a component's amplitudes account for the participant's choices?

Each function takes the table of `Discriminant.trials_with`. A trial is correct where its `choice`
equals its `target`; without `choice`, by a column named correct, accuracy or response_accuracy.
"""

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from nipype_decoding.core.analyses.eeg.discriminant import AMPLITUDE
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.glm.trials import find_correctness, is_correct
from nipype_decoding.core.tables import column, has_column, numbers, same_labels

_FEWEST_TRIALS = 10
_SLOWEST_RESPONSE_S = 60


def amplitudes_of(trials: pd.DataFrame, target: str, evidence: bool) -> pd.DataFrame:
    """Trials x components. As `evidence`, an amplitude is positive toward its trial's own class."""
    names = [name for name in trials if str(name).startswith(AMPLITUDE)]
    if not names:
        raise InputError(f"no column starts with '{AMPLITUDE}'. Use Discriminant.trials_with.")
    table = pd.DataFrame({name.removeprefix(AMPLITUDE): numbers(trials, name) for name in names})
    if not evidence:
        return table
    # Times 1 for the positive class, and -1 for the other.
    return table.mul(2 * _is_positive(trials, target) - 1, axis="index")


def _is_positive(trials: pd.DataFrame, target: str) -> pd.Series:
    # In a file 10 is text and sorts before 9, so the discriminant names its positive class.
    labels = column(trials, target)
    return labels == (trials["positive"] if "positive" in trials else labels.max())


def _responses(
    trials: pd.DataFrame, target: str, choice: str | None, strength: str | None
) -> pd.DataFrame:
    """Each trial's ``class`` and ``strength``, and ``correct``, which is NaN for a miss."""
    if choice:
        answers = column(trials, choice).dropna()
        correct = pd.Series(
            np.equal(*same_labels(answers, column(trials, target)[answers.index])), answers.index
        )
        if not correct.any():
            raise InputError(
                f"column '{choice}' has {listing(answers.unique())}. Give it the labels of "
                f"'{target}'."
            )
    elif find_correctness(trials):
        correct = is_correct(column(trials, find_correctness(trials)).dropna())
    else:
        raise InputError("there is no column 'correct'. Name the column of choices with --choice.")
    levels = numbers(trials, strength) if strength else 1.0
    return pd.DataFrame(
        {
            "class": _is_positive(trials, target),
            "strength": levels,
            "correct": correct.astype(float),
        },
        trials.index,
    )


def _area(values: pd.Series, higher: pd.Series, cells: list[pd.Series]) -> tuple[float, float]:
    """Area under the ROC curve over the pairs within each cell, and its z under the null."""
    ranks = values.groupby(cells).rank().where(higher, 0).groupby(cells).sum()
    n = values.groupby(cells).size()
    n_higher = higher.groupby(cells).sum()
    pairs = n_higher * (n - n_higher)
    if not pairs.sum():
        return np.nan, np.nan
    # Mann and Whitney's U: the pairs in which the higher class has the higher value.
    wins = (ranks - n_higher * (n_higher + 1) / 2).sum()
    return wins / pairs.sum(), (wins - pairs.sum() / 2) / np.sqrt((pairs * (n + 1)).sum() / 12)


def weibull(strength: np.ndarray, threshold: float, slope: float) -> np.ndarray:
    """The share correct of two alternatives. It is 0.816 at the threshold."""
    return 1 - 0.5 * np.exp(-((strength / threshold) ** slope))


def _fit_weibull(points: pd.DataFrame) -> dict[str, float]:
    from scipy.optimize import minimize  # Slow to import, and every command loads this file.

    x, y, n = points.dropna()[["strength", "performance", "n_trials"]].to_numpy(float).T
    if np.count_nonzero(x) < 2:
        return {"threshold": np.nan, "slope": np.nan}

    # The binomial likelihood. Fitting logarithms keeps both parameters positive.
    def loss(logs: np.ndarray) -> float:
        fitted = weibull(x, *np.exp(logs)).clip(max=1 - 1e-9)
        return -(n * (y * np.log(fitted) + (1 - y) * np.log(1 - fitted))).sum()

    limits = np.log([(x[x > 0].min() / 10, x.max() * 10), (0.2, 20)])
    # The likelihood has local optima, so every strength serves as a start.
    fits = (minimize(loss, np.log([start, 2]), bounds=limits) for start in x[x > 0])
    threshold, slope = np.exp(min(fits, key=lambda fit: fit.fun).x)
    return {"threshold": threshold, "slope": slope}


def psychometrics(
    trials: pd.DataFrame, target: str, strength: str, choice: str | None = None
) -> pd.DataFrame:
    """The ``performance`` at each ``strength`` of the stimulus, with a Weibull fit.

    For the ``source`` ``behavior`` that is the share correct, and for a component its AUC. Several
    components also give the curve of their summed amplitudes, as in ``early+late``.

    Parameters
    ----------
    trials
        From `Discriminant.trials_with`.
    target
        The column of the classes.
    choice
        The column of the chosen classes. Without it, a column such as ``correct`` is read.
    strength
        The column of the stimulus's strength.

    Returns
    -------
    pandas.DataFrame
        One row per source and strength, with the fit's ``threshold`` and ``slope``.
    """

    table = _responses(trials, target, choice, strength)
    if not 2 <= table["strength"].nunique() <= 50 or table["strength"].min() < 0:
        raise InputError(
            f"column '{strength}' needs from 2 to 50 levels of 0 or more, without a sign for "
            "the class."
        )
    table["fold"] = column(trials, "fold") if has_column(trials, "fold") else 1
    levels = table.groupby("strength")
    curves = {"behavior": levels["correct"].agg(performance="mean", n_trials="count").reset_index()}
    amplitudes = amplitudes_of(trials, target, False)
    if amplitudes.shape[1] > 1:
        # Amplitudes are log odds, so their sum weighs each component by its evidence.
        amplitudes["+".join(amplitudes)] = amplitudes.sum(axis=1, skipna=False)
    for name, values in amplitudes.items():
        # Trials are compared within their fold, since each fold's amplitudes come from another fit.
        rows = [
            (
                level,
                _area(values[at_level.index], at_level["class"], [at_level["fold"]])[0],
                len(at_level),
            )
            for level, at_level in levels
        ]
        curves[name] = pd.DataFrame(rows, columns=["strength", "performance", "n_trials"])
    fitted = {name: points.assign(**_fit_weibull(points)) for name, points in curves.items()}
    return pd.concat(fitted, names=["source"]).reset_index(level=0).reset_index(drop=True)


def choice_probabilities(
    trials: pd.DataFrame, target: str, choice: str | None = None, strength: str | None = None
) -> pd.DataFrame:
    """How well each component tells the choice among trials of the same class and strength.

    Chance is 0.5 (Britten et al. 1996). ``p`` is one-sided, from a stratified rank-sum test.

    Parameters
    ----------
    trials, target, choice, strength
        As in `psychometrics`.

    Returns
    -------
    pandas.DataFrame
        Each ``component``'s ``choice_probability`` and ``p``.
    """
    table = _responses(trials, target, choice, strength).dropna()
    rows = []
    for name, values in amplitudes_of(trials, target, True).loc[table.index].items():
        area, z = _area(values, table["correct"] == 1, [table["class"], table["strength"]])
        rows.append((name, area, ndtr(-z)))
    return pd.DataFrame(rows, columns=["component", "choice_probability", "p"])


def drift_rates(
    trials: pd.DataFrame,
    target: str,
    choice: str | None = None,
    strength: str | None = None,
    rt_column: str = "response_time",
) -> pd.DataFrame:
    """`ez_diffusion` at each strength, for the ``low`` and ``high`` ``half`` of each component.

    Trials are split at the median evidence for their own class, among those of the same stimulus.

    Parameters
    ----------
    trials, target, choice, strength
        As in `psychometrics`.
    rt_column
        The column of reaction times, in seconds.

    Returns
    -------
    pandas.DataFrame
        The ``drift``, ``boundary`` and ``nondecision_s`` of each cell.
    """
    times = numbers(trials, rt_column)
    if times.median() > _SLOWEST_RESPONSE_S:
        raise InputError(
            f"column '{rt_column}' is typically {times.median():g}. Give it in seconds."
        )
    table = (
        _responses(trials, target, choice, strength).assign(time=times.where(times > 0)).dropna()
    )
    rows = []
    for name, values in amplitudes_of(trials, target, True).loc[table.index].items():
        # Split within class and strength, so that the halves saw the same stimuli.
        high = values > values.groupby([table["class"], table["strength"]]).transform("median")
        halves = high.map({False: "low", True: "high"})
        for (level, half), cell in table.groupby(["strength", halves]):
            labels = {"component": name, "strength": level, "half": half, "n_trials": len(cell)}
            rows.append(labels | ez_diffusion(cell["correct"].to_numpy(), cell["time"].to_numpy()))
    return pd.DataFrame(rows)


def ez_diffusion(correct: np.ndarray, times: np.ndarray) -> dict[str, float]:
    """``drift``, ``boundary`` and ``nondecision_s`` in closed form, for noise of SD 1.

    Wagenmakers, van der Maas and Grasman (2007). A share correct of 0, 0.5 or 1 is moved by half
    a trial. As there, the mean and variance are those of the correct trials' times. Fewer than 10
    trials give NaN.
    """
    n = len(times)
    times = times[correct == 1]
    if n < _FEWEST_TRIALS or len(times) < 2 or not np.ptp(times):
        return dict.fromkeys(["drift", "boundary", "nondecision_s"], np.nan)
    # The equations fail at a share of 0, one half or 1, so those move by half a trial.
    share = np.clip(correct.sum() + 0.5 * (correct.sum() == n / 2), 0.5, n - 0.5) / n
    odds = logit(share)
    # The paper's equations, solved for the drift, and then for the mean time spent deciding.
    drift = (
        np.sign(odds)
        * (odds * (odds * share * (share - 1) + share - 0.5) / times.var(ddof=1)) ** 0.25
    )
    deciding = odds / (2 * drift**2) * (2 * share - 1)
    return {"drift": drift, "boundary": odds / drift, "nondecision_s": times.mean() - deciding}


def relate_to_behavior(
    trials: pd.DataFrame, target: str, choice: str | None, strength: str | None, rt_column: str
) -> dict[str, pd.DataFrame]:
    """The ``choices``, and the ``curves`` and ``drifts`` where the columns allow them."""
    tables = {"choices": choice_probabilities(trials, target, choice, strength)}
    if strength:
        tables["curves"] = psychometrics(trials, target, strength, choice)
    if has_column(trials, rt_column):
        tables["drifts"] = drift_rates(trials, target, choice, strength, rt_column)
    return tables
