"""Steps that build on the test against chance."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.rsa.comparison import noise_ceiling
from nipype_decoding.core.analyses.rsa.inference import FEWEST_CONDITIONS, model_differences
from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError, warn
from nipype_decoding.core.group.dissociation import dissociation
from nipype_decoding.core.group.peaks import sample_sites
from nipype_decoding.core.group.ranks import region_shares
from nipype_decoding.core.group.timing import latencies, time_courses
from nipype_decoding.core.neighborhoods import Regions
from nipype_decoding.core.patterns import Patterns, set_columns
from nipype_decoding.core.samples import result_name
from nipype_decoding.core.statistics import describe, tag_of
from nipype_decoding.io.outputs import Output
from nipype_decoding.methods.similarity import ModelFiles
from nipype_decoding.steps.base import Step
from nipype_decoding.steps.members import Members
from nipype_decoding.steps.tests import compared

_MOST_OVERLAPPING = 3


@dataclass(frozen=True)
class TimeCourses(Step):
    """Mean time courses, onsets and peaks: of regions, or of a searchlight's significant clusters.

    Parameters
    ----------
    **procedure
        The fields of `Step`, for the test that says which are significant.

    Examples
    --------
    >>> TimeCourses(method="cluster-mass").name
    'time-courses'
    """

    kind = "time-courses"

    def run(self, members: Members) -> Iterator[Output]:
        leading = members.leading()
        p: Patterns | None = self.against_chance(members, leading).select(statistic="p")
        by_statistic = [self.results(members, name) for name in compared(members)]

        # One result per participant, which holds all the statistics.
        results = list(map(Patterns.stack, zip(*by_statistic, strict=True)))
        effects = list(members.of("effect").values()) if members.has("effect") else []
        tag = ""
        if p and members.are_maps(leading):
            # Maps have too many time courses to show, so each cluster is read at one voxel.
            chooser = self.results(members, leading)
            results = sample_sites(chooser, p, results)[1]
            effects = sample_sites(chooser, p, effects)[1] if effects else []
            tag = "Sites"
            p = None
        sentences = [
            f"The onset was when mean {leading} rose through half its peak, with intervals from "
            "2,000 resamples of the participants."
        ]
        tables = {
            "timecourses": time_courses(results, effects),
            "latencies": latencies(results, p, self.seed),
        }
        for suffix, table in tables.items():
            yield self.output(table, members, leading, sentences, tag=tag, suffix=suffix)


@dataclass(frozen=True)
class Dissociation(Step):
    """Test for a double dissociation between the two levels of `by`.

    Parameters
    ----------
    by
        A label of the results, such as ``visibility``.

    Examples
    --------
    >>> Dissociation("visibility").name
    'dissociation'
    """

    by: str

    kind = "dissociation"

    def run(self, members: Members) -> Iterator[Output]:
        by = result_name(self.by)
        leading = members.leading()
        counts = [result.samples[by].nunique() for result in self.results(members, leading)]
        if max(counts) > 2:
            raise InputError(
                f"A dissociation is between two levels of '{self.by}'. Choose them with --keep "
                f"{self.by}=A,B."
            )
        if counts.count(2) < 2:
            warn(f"Too few participants have two levels of '{self.by}' to compare them.")
            return
        draws: dict[str, Any] = {"n_permutations": self.n_permutations, "seed": self.seed}
        draws["num_threads"] = members.num_threads or 1
        effects = list(members.of("effect").values()) if members.has("effect") else None
        tests, cells = dissociation(self.results(members, leading), by, effects, **draws)
        if leading != "accuracy" and members.has("accuracy"):
            # The verdict rests on the linear measure. Accuracy is added because it is easier to
            # read.
            readable = dissociation(self.results(members, "accuracy"), by, **draws)
            tests = pd.concat([tests, readable.tests], ignore_index=True)
            cells = cells.drop(columns="chance").merge(readable.cells)

        # `dissociation` knows the participants by their positions.
        cells["participant"] = np.array(members.labels)[cells["participant"]]

        sentences = [
            "A double dissociation required an interaction of region and condition in "
            f"{leading}, significant effects of opposite sign in the two regions, and information "
            "above chance in each."
        ]
        if members.are_maps(leading):
            sentences.append(
                "Each participant was read where the other participants' difference peaked, and "
                "that choice was repeated for every sign flip."
            )
        for suffix, table in {"dissociation": tests, "cells": cells}.items():
            yield self.output(
                table, members, leading, sentences, suffix=suffix, Title="dissociation"
            )


@dataclass(frozen=True)
class Shares(Step):
    """Each region's share of a searchlight's significant voxels.

    Parameters
    ----------
    regions, n_bootstraps
        As in `region_shares`.

    Examples
    --------
    >>> Shares(Regions("atlas.nii.gz")).n_bootstraps
    10000
    """

    regions: Regions
    _: KW_ONLY
    n_bootstraps: int = 10_000

    kind = "shares"
    file_fields = ("regions",)

    def run(self, members: Members) -> Iterator[Output]:
        sentence = (
            "Regions' shares of significant voxels were recomputed for resamples of the "
            "participants."
        )
        for statistic in compared(members):
            table = region_shares(
                self.results(members, statistic),
                self.against_chance(members, statistic).select(statistic="p"),
                self.regions,
                alternative=describe(statistic).alternative or "greater",
                method=self.method,
                n_bootstraps=self.n_bootstraps,
                seed=self.seed,
                num_threads=members.num_threads,
            )
            tag = tag_of(statistic)
            yield self.output(table, members, statistic, [sentence], tag=tag, suffix="shares")


@dataclass(frozen=True)
class Ceiling(ModelFiles, Step):
    """The noise ceiling of each region's RDM, and the differences between models.

    Parameters
    ----------
    target, models, nuisance, comparison
        As in `Similarity`.

    Examples
    --------
    >>> Ceiling("image").comparison
    'spearman'
    """

    target: str

    kind = "ceiling"
    file_fields = ("models", "nuisance")

    def run(self, members: Members) -> Iterator[Output]:
        rdms = list(members.of("dissimilarity").values())
        arguments, _ = self.read_models(self.target)
        if self.comparison == "regression":  # Its weights have no upper bound.
            return
        sentence = (
            "The noise ceiling ran from each participant's fit to the others' mean to the fit to "
            "everyone's (Nili et al., 2014)."
        )
        yield self.output(noise_ceiling(rdms, **arguments), members, "dissimilarity", [sentence])
        # The last condition is never the first of a pair.
        n_conditions = rdms[0].samples["first"].nunique() + 1
        if len(arguments["models"]) > 1 and n_conditions >= FEWEST_CONDITIONS and not self.nuisance:
            table = model_differences(
                rdms, arguments["models"], method=self.comparison, seed=self.seed
            )
            sentence = "Models were compared over participants, and over resampled conditions too."
            yield self.output(table, members, "dissimilarity", [sentence], suffix="models")


@dataclass(frozen=True)
class SideBySide(Step):
    """Regions' means in several analyses, or where their maps' significant voxels overlap.

    Parameters
    ----------
    others
        The other analyses' names. Without any, the analysis's own sets are compared.

    Examples
    --------
    >>> SideBySide(["ruleRtAdditive"]).related()
    ['ruleRtAdditive']
    """

    others: Sequence[str] = ()

    kind = "side-by-side"

    def related(self) -> Sequence[str]:
        return self.others

    def run(self, members: Members) -> Iterator[Output]:
        analyses = [members, *(members.related[name] for name in self.others)]
        statistic = members.leading()
        if not members.are_maps(statistic):
            # A table is for reading, so it holds accuracy where there is one.
            statistic = members.tested()[0]
            table = pd.concat(self._means(analysis, statistic) for analysis in analyses)
            yield self.output(table, members, statistic, [], suffix="analyses")
            return
        tests = Patterns.stack(
            [
                self.against_chance(analysis, statistic)
                .select(statistic="p")
                .assign(analysis=analysis.name)
                for analysis in analyses
            ]
        )
        # Without other analyses, the sets of this one are laid over one another.
        keys = ["analysis"] if self.others else set_columns(tests.samples)[:1]
        # Above zero where a voxel is significant at any time.
        significant = tests.replace(values=tests.values <= ALPHA).average(keys)
        if 1 < len(significant) <= _MOST_OVERLAPPING:
            # Each map has a bit, so that their sum tells any combination apart.
            bits = 2 ** np.arange(len(significant))
            names = significant.samples[keys[0]]
            legend = "; ".join(f"{bit}: {name}" for bit, name in zip(bits, names, strict=True))
            labels = {"statistic": ["overlap"], "legend": legend}
            overlap = Patterns([bits @ (significant.values > 0)], labels, tests.space)
            yield self.output(overlap, members, statistic, [])

    def _means(self, members: Members, statistic: str) -> pd.DataFrame:
        test = self.against_chance(members, statistic)
        table = test.select(statistic="mean").to_table("mean").drop(columns="statistic")
        for name in ("se", "ci_low", "ci_high", "p"):
            table[name] = test.select(statistic=name).values.ravel()
        return table.assign(analysis=members.name)
