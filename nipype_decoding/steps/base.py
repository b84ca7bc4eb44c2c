"""What every step of the group level shares: the procedure of its tests."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

from nipype_decoding.core.choices import ALPHA, GROUP_METHODS, TWO_STEP_METHODS
from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.group.tests import group_test, smallest_p, too_few
from nipype_decoding.core.parts import Part
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.statistics import describe, tag_of
from nipype_decoding.io.outputs import Output
from nipype_decoding.steps import wording
from nipype_decoding.steps.members import PLAIN, Members


@dataclass(frozen=True, kw_only=True)
class Step(Part, ABC):
    """Something that the group level does with an analysis's results.

    Parameters
    ----------
    method, n_permutations, cluster_threshold_p, min_coverage, equal_spread, seed
        As in `group_test`.
    smoothing_fwhm_mm
        Maps are smoothed by this much first, within their mask.
    """

    method: str = "max-t"
    n_permutations: int = 5000
    cluster_threshold_p: float = 0.001
    min_coverage: float | None = None
    equal_spread: bool = False
    seed: int = 0
    smoothing_fwhm_mm: float = 6.0

    def __post_init__(self) -> None:
        if self.method not in GROUP_METHODS:
            raise InputError(f"method takes {listing(GROUP_METHODS)}, not '{self.method}'.")

    @property
    def name(self) -> str:
        """Tells it from the analysis's other steps."""
        return self.kind

    @abstractmethod
    def run(self, members: Members) -> Iterable[Output]:
        """Its results."""

    def related(self) -> Sequence[str]:
        """The names of the other analyses that it reads."""
        return ()

    def columns(self) -> Sequence[str]:
        """The names that it looks for in the table of participants."""
        return ()

    def procedure(self) -> dict[str, Any]:
        """Its fields of this class alone, to give to another step."""
        return {field.name: getattr(self, field.name) for field in fields(Step)}

    def cautions(self, n_participants: int) -> Iterator[str]:
        """Say so where too few participants leave little or nothing to find."""
        smallest = smallest_p(self.method, n_participants, self.n_permutations)
        if smallest > ALPHA:
            yield too_few(n_participants, smallest)
        # The FDR passes the smallest p only where a large enough share of the map reaches it.
        elif self.method == "signed-rank" and smallest / ALPHA > 0.005:
            yield (
                f"With {n_participants} participants the signed-rank test passes the FDR only for "
                f"an effect in {smallest / ALPHA:.1%} of a map or more. Consider cluster-mass."
            )

    def results(self, members: Members, statistic: str) -> list[Patterns]:
        """Everyone's, smoothed."""
        return list(members.of(statistic, self.smoothing_fwhm_mm).values())

    def method_for(self, members: Members, statistic: str) -> str:
        """A two-step test gives way to max-t for a statistic that was not permuted."""
        if self.method not in TWO_STEP_METHODS or members.has(_null_of(statistic)):
            return self.method
        if not any(members.has(_null_of(name)) for name in members.tested()):
            raise InputError(
                f"The {self.method} test needs each participant's permutation maps. Run the "
                f"participants with --group-method {self.method}, or choose another method."
            )
        return "max-t"

    def against_chance(
        self, members: Members, statistic: str, chance: float | None = None
    ) -> Patterns:
        """The test of one statistic. The steps of an analysis share it."""
        # The key holds all that the test depends on.
        key = repr([statistic, chance, self.procedure()])
        if key not in members.tests:
            method = self.method_for(members, statistic)
            results: Iterable[Patterns]
            if method in TWO_STEP_METHODS:
                # Permutation maps and exemplars' maps are too many to hold, so they are streamed.
                results = members.stream(_null_of(statistic), self.smoothing_fwhm_mm)
            elif self.is_over_exemplars(members, statistic):
                results = members.stream("rhoPart", self.smoothing_fwhm_mm)
            else:
                results = self.results(members, statistic)
            alternative = describe(statistic).alternative
            members.tests[key] = self._test(
                results, members, method=method, alternative=alternative, chance=chance
            )
        return members.tests[key]

    def is_over_exemplars(self, members: Members, statistic: str) -> bool:
        """Whether the test is over stimuli too. The published, signed-rank one is not."""
        # Each of these tests has a null of its own, which knows nothing of exemplars.
        is_own_null = self.method in ("signed-rank", *TWO_STEP_METHODS)
        return statistic == "rho" and members.has("rhoPart") and not is_own_null

    def contrast_method(self, is_paired: bool) -> str:
        """Participants' own permutations are no null for a difference, and ranks need pairs."""
        if self.method in TWO_STEP_METHODS:
            return "max-t"
        return "t-fdr" if self.method == "signed-rank" and not is_paired else self.method

    def _test(self, results: Any, members: Members, **options: Any) -> Patterns:
        shared: dict[str, Any] = dict(self.procedure(), num_threads=members.num_threads)
        # The maps were smoothed as they were read.
        del shared["smoothing_fwhm_mm"]
        return group_test(results, **(shared | options))

    def output(
        self,
        content: Any,
        members: Members,
        statistic: str,
        sentences: Iterable[str],
        *,
        tag: str = "",
        suffix: str = "",
        **metadata: Any,
    ) -> Output:
        """A result about `statistic`, with its methods text."""
        prepared = []
        if members.are_maps(statistic) and self.smoothing_fwhm_mm:
            prepared.append(wording.SMOOTHED.format(self.smoothing_fwhm_mm))
        described = {"Measure": statistic, "Methods": {"Group": [*prepared, *sentences]}}
        return Output(content, suffix, tag, described | metadata)


def _null_of(statistic: str) -> str:
    # Another program's maps hold their permutations among themselves.
    return PLAIN if statistic == PLAIN else f"null{tag_of(statistic)}"
