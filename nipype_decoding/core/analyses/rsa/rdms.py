"""Dissimilarities between conditions, in every neighborhood."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from nipype_decoding.core.analyses.decoding import EVERYWHERE
from nipype_decoding.core.analyses.rsa.whitening import ResidualCovariance
from nipype_decoding.core.choices import METRICS
from nipype_decoding.core.engine import Job, place
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.grams import Grams
from nipype_decoding.core.kernels.pairs import squared_distances
from nipype_decoding.core.memory import require_fitting_memory
from nipype_decoding.core.neighborhoods import Block, Neighborhoods
from nipype_decoding.core.patterns import Patterns, group_rows
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.splits import held_out_units, labeled, set_labels
from nipype_decoding.core.whitening import Noise, block_size

MAX_CONDITIONS = 2000


class Conditions(NamedTuple):
    """One set of samples, by condition and run."""

    rows: np.ndarray
    codes: np.ndarray
    runs: np.ndarray
    """All 0 where the metric does not cross-validate."""
    pairs: pd.DataFrame
    """The set's labels, and the ``first`` and ``second`` condition of each pair."""


class Summary(NamedTuple):
    """Labels for some maps, and how to get neighborhoods x maps from neighborhoods x pairs."""

    maps: pd.DataFrame
    compute: Callable[[np.ndarray], np.ndarray]


def dissimilarities(
    patterns: Patterns,
    condition: str,
    *,
    over: Neighborhoods = EVERYWHERE,
    metric: str = "crossnobis",
    by: str | Sequence[str] = (),
    whiten: bool = True,
    residuals: Patterns | None = None,
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Patterns:
    """The representational dissimilarity matrix (RDM) of each neighborhood.

    Parameters
    ----------
    patterns, over, num_threads, progress
        As in `decode`.
    condition
        The column of the conditions.
    by
        Columns whose levels are analyzed separately.
    metric
        ``crossnobis``: the squared distance per feature, cross-validated between runs, so that it
        is 0 on average where conditions do not differ (Walther et al. 2016). ``euclidean``: the
        squared distance per feature of the mean patterns. ``correlation``: 1 less their r.
    whiten
        Whiten the distances by ``patterns.noise``, as `decode` does. Correlations are left alone.
    residuals
        Frames x features to whiten by instead, exactly as rsatoolbox's ``shrinkage_diag`` does.

    Returns
    -------
    Patterns
        One row per pair (``first``, ``second``), in SciPy's condensed order of the sorted labels.
        Values have the precision of `patterns`.
    """
    sets = find_conditions(patterns.samples, condition, metric, by, patterns.roles)
    summaries = [Summary(conditions.pairs, lambda rdms: rdms) for conditions in sets]
    job = rdm_job(patterns, sets, summaries, over, metric, whiten, residuals)
    return job.run(num_threads, progress)


def find_conditions(
    samples: pd.DataFrame, condition: str, metric: str, by: str | Sequence[str], roles: Roles
) -> list[Conditions]:
    """Sort the samples, and refuse those that give no RDM."""
    if metric not in METRICS:
        raise InputError(f"metric takes {listing(METRICS)}, not '{metric}'.")
    by = [by] if isinstance(by, str) else list(by)
    crossed = metric == "crossnobis"
    sets = []
    labels = labeled(samples, condition)
    units = (
        pd.Series(held_out_units(samples, roles), samples.index)
        if crossed
        else pd.Series(0, samples.index)
    )
    for rows in group_rows(samples, by):
        codes, names = pd.factorize(labels.iloc[rows], sort=True)
        runs = pd.factorize(units.iloc[rows])[0]
        if not 2 <= len(names) <= MAX_CONDITIONS:
            raise InputError(
                f"'{condition}' has {len(names):,} levels; an RDM takes 2 to {MAX_CONDITIONS:,}."
            )
        lone = pd.Series(runs).groupby(codes).nunique().to_numpy() < 2
        if crossed and lone.any():
            raise InputError(
                f"Crossnobis compares runs, but {listing(names[lone])} of '{condition}' occur in "
                "one run only. Leave them out, or use the metric 'correlation'."
            )
        first, second = np.triu_indices(len(names), 1)
        pairs = pd.DataFrame(
            {
                **set_labels(samples.iloc[rows], by, roles),
                "first": names[first],
                "second": names[second],
            }
        )
        pairs = pairs.assign(statistic="dissimilarity", **({"chance": 0.0} if crossed else {}))
        sets.append(Conditions(rows, codes, runs, pairs))
    return sets


def rdm_job(
    patterns: Patterns,
    sets: Sequence[Conditions],
    summaries: Sequence[Summary],
    over: Neighborhoods,
    metric: str,
    whiten: bool,
    residuals: Patterns | None,
) -> Job:
    """Summarize each set's RDMs as they come, so that they need not all be kept."""
    if residuals is not None and metric == "correlation":
        raise InputError("Whitening applies to the metrics 'crossnobis' and 'euclidean'.")
    values, layout = place(patterns, over)
    noise: ResidualCovariance | Noise | None = None
    if residuals is not None:
        noise = ResidualCovariance(residuals, patterns.space, layout.usable)
    elif whiten and patterns.noise is not None and metric != "correlation":
        noise = Noise(patterns.noise, layout.usable)
    require_fitting_memory([len(entry.rows) for entry in sets], values.shape[1])
    makers = [_Rdms(values, entry, metric, noise) for entry in sets]
    maps = pd.concat([entry.maps for entry in summaries], ignore_index=True)

    def measure(block: Block) -> np.ndarray:
        parts = [
            np.concatenate([summary.compute(rdms) for rdms in maker.batches(block)]).T
            for maker, summary in zip(makers, summaries, strict=True)
        ]
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    size = block_size(len(patterns)) if noise else 2**19 // max(len(entry.pairs) for entry in sets)
    return Job(layout, maps, measure, size, values.dtype, is_compact=noise is not None)


class _Rdms:
    """Every metric is a distance in one matrix of products between the conditions.

    For crossnobis these are products between different runs. Turned so that the first run is the
    sum of all, they are that run's own products less the others'.
    """

    def __init__(
        self,
        values: np.ndarray,
        conditions: Conditions,
        metric: str,
        noise: ResidualCovariance | Noise | None,
    ) -> None:
        self._metric = metric
        self._noise = noise
        self._width = values.shape[1]
        self._n_runs = conditions.runs.max() + 1
        n = conditions.codes.max() + 1
        counts = np.zeros((self._n_runs, n))
        np.add.at(counts, (conditions.runs, conditions.codes), 1)
        present = (counts > 0) * 1.0
        turn = np.ones((1, 1))
        self._weights = 1.0
        if metric == "crossnobis":
            # An orthogonal turn of the runs, whose first row is their sum.
            turn = helmert(self._n_runs, full=True)
            turn[0] *= np.sqrt(self._n_runs - 1)
            # One over the number of pairs of different runs in which two conditions occur.
            self._weights = 1 / (np.outer(*[present.sum(axis=0)] * 2) - present.T @ present)
        # Conditions x turned runs x features.
        means = np.zeros((n + (metric == "correlation"), self._n_runs, self._width))
        for code, rows in enumerate(group_rows(pd.DataFrame({"code": conditions.codes}), ["code"])):
            means[code] = (
                turn[:, conditions.runs[rows]]
                / counts[conditions.runs[rows], code]
                @ values[conditions.rows[rows]]
            )
        if metric == "correlation":
            means -= means.mean(axis=2, keepdims=True)
            means[-1] = 1  # Its products are each pattern's sum.
        elif present.all():  # What the conditions share cancels, and would cost digits.
            means -= means.mean(axis=0)
        if isinstance(noise, Noise):
            self._means = noise.prepare(means.reshape(-1, self._width))
        elif noise:
            self._means = means.swapaxes(0, 1)
        else:
            self._grams = Grams(means.reshape(len(means), -1))

    def batches(self, block: Block) -> Iterator[np.ndarray]:
        """Neighborhoods x pairs, a few neighborhoods at a time."""
        first = 0
        sizes = np.diff(block.starts).astype(float)
        for products in self._products(block):
            batch_sizes = sizes[first : first + len(products)]
            first += len(products)
            if self._metric == "correlation":
                # Between patterns of length 1, half the squared distance is 1 - r.
                yield squared_distances(
                    _correlations(products, batch_sizes), np.full(len(batch_sizes), 2.0)
                )
            else:
                yield squared_distances(
                    np.multiply(products, self._weights, out=products), batch_sizes
                )

    def _products(self, block: Block) -> Iterator[np.ndarray]:
        if isinstance(self._noise, ResidualCovariance):
            for features in block.lists():
                means = self._means[:, :, features]
                divided = self._noise.divide(means.reshape(-1, len(features)), features)
                products = means @ divided.reshape(means.shape).mT
                yield products[:1] - products[1:].sum(axis=0)
        elif self._noise:
            whitened = self._noise.whiten(self._means, block, symmetric=False)
            for part in np.split(whitened, block.starts[1:-1], axis=1):
                means = part.reshape(-1, self._n_runs, part.shape[1])
                others = means[:, 1:].reshape(len(means), -1)
                yield (means[:, 0] @ means[:, 0].T - others @ others.T)[None].astype(float)
        elif self._n_runs == 1:
            yield from self._grams.batches(block)
        else:
            # The turned runs lie side by side, so all but the first count as further features.
            starts, features = block.repeated(self._n_runs - 1, self._width)
            rest = self._grams.batches(Block(starts, features + np.uint32(self._width)))
            for products, others in zip(self._grams.batches(block), rest, strict=True):
                yield np.subtract(products, others, out=products)


def _correlations(products: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """NaN for a pattern that is constant in its neighborhood."""
    sums = products[:, -1, :-1] / np.sqrt(sizes)[:, None]
    raw = products[:, :-1, :-1]
    # Taking out each pattern's mean over the neighborhood, in terms of products alone.
    centered = raw - sums[:, :, None] * sums[:, None]
    squares = np.einsum("bii->bi", centered)
    lengths = np.sqrt(np.where(squares > 1e-13 * np.einsum("bii->bi", raw), squares, np.nan))
    return centered / (lengths[:, :, None] * lengths[:, None])
