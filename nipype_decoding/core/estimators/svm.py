"""Support vector machines. The linear one is the default classifier."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.estimators.base import (
    Fitter,
    Recipe,
    class_pairs,
    class_weights,
    fold_groups,
    held_out_scales,
    numbered_folds,
    to_lanes,
)
from nipype_decoding.core.grams import BlockData
from nipype_decoding.core.kernels.lanes import WIDTH
from nipype_decoding.core.kernels.problems import DISTANCE, PLAIN, SCALE_FREE, Problems
from nipype_decoding.core.kernels.relabeled import MAX_SHARED_ROWS, solve_families
from nipype_decoding.core.kernels.scoring import vote
from nipype_decoding.core.kernels.svm import fill_decisions
from nipype_decoding.core.splits import Partition

TOO_EXTREME = (
    "The patterns' scales are too extreme for the SVM to reach its optimum in double precision. "
    "Divide each feature by its noise level."
)


class _Problem(NamedTuple):
    """One two-class fit; see `Problems`."""

    rows: np.ndarray
    mirrors: np.ndarray
    signs: np.ndarray
    bounds: np.ndarray
    first_test: int
    end_of_tests: int
    pair: int
    fold: int


class _Solver:
    """Every two-class fit of a partition, solved on any matrices of products between its rows."""

    def __init__(self, partition: Partition, c: float, kind: int, mirrored: bool) -> None:
        problems = list(_two_class_problems(partition, c, mirrored))
        most_shared_rows = 0 if kind == DISTANCE else MAX_SHARED_ROWS
        problems, families, repeats = _in_families(problems, partition.tests, most_shared_rows)
        # Compiled code takes flat arrays, so the problems' fields are laid end to end.
        rows, mirrors, signs, bounds, *outputs = zip(*problems, strict=True)
        trains = [fold.train for fold in partition.folds]
        self._problems = Problems(
            starts=np.cumsum([0, *map(len, rows)]),
            rows=np.concatenate(rows),
            mirrors=np.concatenate(mirrors),
            signs=np.concatenate(signs),
            bounds=np.concatenate(bounds),
            outputs=np.ascontiguousarray(np.transpose(outputs)),
            train_starts=np.cumsum([0, *map(len, trains)]),
            train_rows=np.concatenate(trains),
            test_rows=partition.tests,
            kind=kind,
            families=families,
            repeats=repeats,
        )
        self._n_pairs = len(class_pairs(len(partition.classes)))
        self.cost = sum(500 + len(members) ** 3 for members in rows)

    def new_multipliers(self) -> np.ndarray:
        """Where `solve` keeps each solution, as the start for the next neighborhood."""
        return np.zeros(len(self._problems.rows))

    def solve(self, grams: np.ndarray, sizes: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Decision values, as groups x tests x pairs x lanes."""
        problems = self._problems
        n_groups = -(-len(grams) // WIDTH)
        values = np.empty((n_groups, len(problems.test_rows), self._n_pairs, WIDTH))
        # The idle lanes of the last group are never written, and must not hold NaN.
        values[-1, :, :, (len(grams) - 1) % WIDTH + 1 :] = 0
        done = np.zeros((n_groups, len(problems.outputs)), np.uint8)
        # Permutations go first to the solver that shares work among them.
        if len(problems.families) > 1:
            solve_families(to_lanes(grams), problems, (0,) * problems.starts[1], done, values)
        if not fill_decisions(grams, sizes, problems, multipliers, done, values):
            raise InputError(TOO_EXTREME)
        return values


class LinearSVM(Fitter):
    """The exact linear SVM, one class against another, on one Gram matrix.

    Where patterns are centered, classes are weighted equally. Where they are not, the result is
    libsvm's throughout, its rule for tied votes included.
    """

    needs_features = False

    def __init__(
        self, partition: Partition, penalty: float | None, distances: bool = False
    ) -> None:
        self._partition = partition
        kind = SCALE_FREE if partition.is_centered else PLAIN
        self._solver = _Solver(
            partition, penalty or 1.0, DISTANCE if distances else kind, _is_mirrored(partition)
        )
        self.block_size = int(2e8 // self._solver.cost)

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        multipliers = self._solver.new_multipliers()
        batches = [self._solver.solve(grams, sizes, multipliers) for grams, sizes in data.batches()]
        values = batches[0] if len(batches) == 1 else np.concatenate(batches)
        return vote(values, len(self._partition.classes), self._partition.is_centered), values


class GaussianSVM(Fitter):
    """The SVM with a Gaussian kernel, whose width is scikit-learn's ``gamma="scale"``."""

    def __init__(self, partition: Partition, penalty: float | None) -> None:
        self._partition = partition
        self._groups = fold_groups(partition)
        self._solvers = [
            _Solver(replace(partition, folds=group.folds), penalty or 1.0, PLAIN, mirrored=False)
            for group in self._groups
        ]
        self.needs_features = not partition.is_centered
        self.block_size = int(2e8 // sum(solver.cost for solver in self._solvers))

    def held_out(self, data: BlockData, decisions: bool) -> tuple[np.ndarray, np.ndarray]:
        n_classes = len(self._partition.classes)
        shape = (-(-len(data) // WIDTH), len(self._partition.tests), len(class_pairs(n_classes)))
        values = np.empty((*shape, WIDTH))
        multipliers = [solver.new_multipliers() for solver in self._solvers]
        sums = data.sums() if self.needs_features else np.zeros((len(data), data.tiles.n_rows))
        first = 0
        for grams, sizes in data.batches():
            for group, solver, start in zip(self._groups, self._solvers, multipliers, strict=True):
                kernels = self._kernels(grams, sums[first : first + len(grams)], sizes, group.folds)
                # A Gaussian kernel has as many dimensions as there are rows.
                solved = solver.solve(kernels, np.full_like(sizes, grams.shape[1]), start)
                values[first // WIDTH : first // WIDTH + len(solved), group.tests] = solved
            first += len(grams)
        return vote(values, n_classes, self._partition.is_centered), values

    def _kernels(
        self, grams: np.ndarray, sums: np.ndarray, sizes: np.ndarray, folds: Sequence[Any]
    ) -> np.ndarray:
        fold = folds[0]
        squares = np.einsum("bii->bi", grams)
        # The number of features times the variance of all training values, which is 1 / gamma.
        spread = squares[:, fold.train].mean(axis=1) - sums[:, fold.train].mean(axis=1) ** 2 / sizes
        scales = np.ones_like(squares)
        if self._partition.is_centered:
            scales[:, fold.test] = held_out_scales(squares, fold)
        scales /= np.sqrt(np.where(spread > 0, spread, 1))[:, None]
        squares = squares * scales**2

        # Minus the squared distance is twice the product, less both squared lengths.
        exponents = grams * (2 * scales[:, :, None])
        exponents *= scales[:, None]
        exponents -= squares[:, :, None]
        exponents -= squares[:, None]
        return np.exp(exponents, out=exponents)


def _is_mirrored(partition: Partition) -> bool:
    """Centering a run of two patterns makes each the mirror image of the other."""
    groups = partition.groups
    if groups is None or partition.pools is not None or len(partition.classes) != 2:
        return False
    # Counting the classes as 1 and 2, a run that trains with one of each sums to 3.
    return (np.bincount(groups) == 2).all() and all(
        np.isin(np.bincount(groups[fold.train], 1 + fold.labels[fold.train]), (0, 3)).all()
        for fold in partition.folds
    )


def _two_class_problems(partition: Partition, c: float, mirrored: bool) -> Iterator[_Problem]:
    n_classes = len(partition.classes)
    for number, (tests, fold) in enumerate(numbered_folds(partition)):
        labels = fold.labels[fold.train]
        if mirrored:
            assert partition.groups is not None
            # The second class's rows come first, and then their mirror images in the same order of
            # runs.
            order = np.lexsort((partition.groups[fold.train], labels == 0))
            rows, mirrors = fold.train[order].reshape(2, -1)
            ones = np.ones(len(rows))
            yield _Problem(rows, mirrors, ones, 2 * c * ones, tests.start, tests.stop, 0, number)
            continue
        bounds = c * class_weights(labels) if partition.is_centered else np.full(len(labels), c)
        for pair, (first, second) in enumerate(class_pairs(n_classes)):
            in_pair = (labels == first) | (labels == second)
            signs = np.where(labels[in_pair] == second, 1.0, -1.0)
            rows = fold.train[in_pair]
            no_mirrors = np.full(len(rows), -1)
            yield _Problem(
                rows, no_mirrors, signs, bounds[in_pair], tests.start, tests.stop, pair, number
            )


def _in_families(
    problems: list[_Problem], tests: np.ndarray, most_rows: int
) -> tuple[list[_Problem], np.ndarray, np.ndarray]:
    """Put first those of one size that differ in their signs alone; see `Problems`."""
    found: dict[tuple, dict[bytes, list[_Problem]]] = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        tested = tests[problem.first_test : problem.end_of_tests]
        # A labeling and its opposite have the same solution but for the sign.
        labeling = problem.signs * problem.signs[0]
        found[problem.rows.tobytes(), tested.tobytes()][labeling.tobytes()].append(problem)
    shared: list[_Problem] = []
    others: list[_Problem] = []
    families = [0]
    repeats = []
    for family in found.values():
        members = [problem for alike in family.values() for problem in alike]
        size = len(members[0].rows)
        # The kernel is compiled for one size, which is that of the first family.
        fits = size == len(shared[0].rows) if shared else size <= most_rows
        if len(members) < 3 or members[0].mirrors[0] >= 0 or not fits:
            others += members
            continue
        shared += members
        families.append(len(shared))
        for first, *alike in family.values():
            repeats += [0, *(first.signs[0] * problem.signs[0] for problem in alike)]
    return shared + others, np.array(families), np.array(repeats, np.int64)


def _classifier_twin(kernel: str, penalty: float | None, balanced: bool) -> Any:
    from nipype_decoding.core.estimators.twins import SvmTwin

    return SvmTwin(kernel, penalty or 1.0, balanced)


SVM = Recipe(
    name="svm",
    words=(
        "A linear support vector machine ({penalty}, one class against another; Cortes and "
        "Vapnik, 1995)"
    ),
    fitter=LinearSVM,
    twin=partial(_classifier_twin, "linear"),
)
RBF = Recipe(
    name="rbf",
    words="A support vector machine with a Gaussian kernel ({penalty}; Cortes and Vapnik, 1995)",
    is_linear=False,
    fitter=GaussianSVM,
    twin=partial(_classifier_twin, "rbf"),
)
