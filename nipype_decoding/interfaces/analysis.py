"""The three stages of every analysis: any source, any method, and any steps of the group."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, TraitedSpec, traits

from nipype_decoding.core.analyses.activation import average_over, neighborhood_sizes, region_map
from nipype_decoding.core.errors import InputError, collecting_warnings, warn
from nipype_decoding.core.neighborhoods import Neighborhoods
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid
from nipype_decoding.core.storage import load_patterns, sibling
from nipype_decoding.interfaces.base import (
    PatternsOutputSpec,
    Stage,
    StageInputSpec,
    file,
    files,
    part,
    parts,
    text,
    texts,
    threads,
)
from nipype_decoding.interfaces.runs import RunPortsSpec
from nipype_decoding.io.outputs import (
    Output,
    is_table,
    merge_metadata,
    metadata_beside,
    write_outputs,
)
from nipype_decoding.methods import Given, Method
from nipype_decoding.sources.base import Made, Source
from nipype_decoding.sources.localizer import Localizer
from nipype_decoding.steps import Members, Step


class _MakePatternsInputSpec(RunPortsSpec, StageInputSpec):
    sources = parts(
        Source, "such as FirstLevel; all must read the same files in the same way", mandatory=True
    )
    in_files = traits.List(
        traits.Either(file(""), Directory(exists=True)), desc="existing betas, or epochs"
    )
    table_file = file("the labels of existing betas")
    with_noise = traits.Bool(
        True, usedefault=True, desc="keep the noise estimate that whitening needs"
    )
    num_threads = threads()

    def _files_of(self, item: Any) -> list[Path]:
        return item.files_behind(self.get_traitsfree())


class _MakePatternsOutputSpec(TraitedSpec):
    patterns_files = traits.List(
        traits.Either(None, file("")),
        desc="for each source, its patterns; None where no trial is usable",
    )
    source_files = traits.List(files(""), desc="for each source, its tables and mean responses")


class MakePatterns(Stage):
    """Make the patterns of one or more sources, reading each file once.

    >>> from nipype_decoding import FirstLevel
    >>> stage = MakePatterns(sources=[FirstLevel("rule"), FirstLevel("stimulus", n_bins=8)])
    >>> [source.sets for source in stage.inputs.sources]
    [[], ['bin']]
    """

    input_spec = _MakePatternsInputSpec
    output_spec = _MakePatternsOutputSpec

    def _run(self) -> None:
        sources = list(self.inputs.sources)
        ports = self._given(*sources[0].ports)
        # Any one source can make them all, since they read the same files.
        everything = sources[0].make(
            sources, ports, self.inputs.with_noise, self.inputs.num_threads
        )
        self._results.update(patterns_files=[], source_files=[])
        for number, (source, made) in enumerate(zip(sources, everything, strict=True)):
            name = f"patterns_{number}"
            path = None if made.patterns is None else save_made(source, made, self._folder / name)
            self._results["patterns_files"].append(path)
            self._results["source_files"].append(write_outputs(made.outputs, self._folder, name))


def save_made(source: Source, made: Made, stem: Path) -> Path:
    """Save the patterns. Their methods text and warnings travel with them, to every result."""
    metadata: dict[str, Any] = {"Methods": {"Patterns": list(source.describe())}}
    for output in made.outputs:
        remarks = {
            key: output.metadata[key] for key in ("Methods", "Warnings") if key in output.metadata
        }
        metadata = merge_metadata(metadata, remarks)
    return Output(made.patterns, metadata=metadata).write(stem)


class _AnalyzeInputSpec(StageInputSpec):
    in_file = traits.Either(
        None, file(""), mandatory=True, desc="patterns, with their table beside them"
    )
    method = part(Method, "such as Decoding", mandatory=True)
    over = part(Neighborhoods, "such as Spheres or Regions", mandatory=True)
    source_files = files("from MakePatterns, for methods that need mean responses or behavior")
    lookup_file = file("from ResolveWarp, to warp regions from a template")
    localizer_file = file("the t-maps from which a Localizer chooses its regions")
    with_sizes = traits.Bool(
        desc="also give the neighborhoods' sizes, and the regions' mean responses"
    )
    optional = traits.Bool(desc="give nothing, and no error, where the trials do not allow it")
    is_checked = traits.Bool(desc="the method has been checked against these samples already")
    num_threads = threads()


class _AnalyzeOutputSpec(PatternsOutputSpec):
    output_files = files("every result and table, for SaveResults")


class Analyze(Stage):
    """Apply any method to patterns, in any neighborhoods.

    >>> import numpy as np
    >>> from nipype_decoding import Decoding, WholeBrain
    >>> table = {"run": [1, 1, 2, 2, 3, 3], "rule": list("ABABAB")}
    >>> path = Patterns(np.tile(np.eye(2), (3, 1)), table).save("betas")
    >>> done = Analyze(in_file=path, method=Decoding("rule"), over=WholeBrain()).run()
    >>> Patterns.load(done.outputs.out_file).select(statistic="accuracy").values
    array([[1.]])
    """

    input_spec = _AnalyzeInputSpec
    output_spec = _AnalyzeOutputSpec

    def _run(self) -> None:
        self._results["output_files"] = []
        inputs = self.inputs
        method = self.inputs.method
        # The source found no usable trial.
        if not inputs.in_file:
            if inputs.optional:
                return
            raise InputError("The inclusion rules have left no pattern. See the table of trials.")
        with collecting_warnings() as warnings:
            given, masks = self._gather()
            if not self._is_possible(given):
                return
            outputs = [*method.run(given), *masks, *self._sizes(given)]
        described = {"Methods": {"Analysis": list(method.describe(given))}, "Warnings": warnings}
        # The patterns' own methods and warnings come first, as in a methods section.
        metadata = merge_metadata(metadata_beside(inputs.in_file), described)
        paths = write_outputs(
            (output.adding(metadata) for output in outputs), self._folder, "result"
        )
        self._results.update(
            output_files=paths, out_file=paths[0], samples_file=sibling(paths[0], ".tsv")
        )

    def _gather(self) -> tuple[Given, list[Output]]:
        """What the method works on, and the masks of a localizer's regions."""
        inputs = self.inputs
        masks = []

        # Regions of a template are warped to this participant.
        over = (
            replace(inputs.over, lookup=inputs.lookup_file) if inputs.lookup_file else inputs.over
        )

        # From here on, a localizer's regions are regions like any others.
        if isinstance(over, Localizer) and inputs.localizer_file:
            masks.append(Output(over.choose(Patterns.load(inputs.localizer_file))))
            over = over.as_regions(masks[0].content)
        paths = list(inputs.source_files or ())

        # The only image among a source's files holds its mean responses.
        images = [path for path in paths if not path.endswith(".tsv")]
        confusions = [path for path in paths if is_table(path, "confusions")]
        given = Given(
            patterns=load_patterns(inputs.in_file, sibling(inputs.in_file, ".tsv")),
            over=over,
            tables={"confusions": Output.read(confusions[0]).content} if confusions else {},
            effects=Patterns.load(images[0]) if images else None,
            num_threads=inputs.num_threads,
        )
        return given, masks if inputs.with_sizes else []

    def _is_possible(self, given: Given) -> bool:
        # Checking builds every split, which is slow for a large design.
        if self.inputs.is_checked and not self.inputs.optional:
            return True
        try:
            self.inputs.method.check(given)
        except InputError as error:
            if not self.inputs.optional:
                raise
            warn(str(error))
            return False
        return True

    def _sizes(self, given: Given) -> list[Output]:
        is_in_brain = isinstance(given.patterns.space, Grid) and not self.inputs.method.gives_maps
        if not (self.inputs.with_sizes and is_in_brain):
            return []
        outputs = [Output(neighborhood_sizes(given.patterns, given.over))]
        # The report sets each region's activation beside its information, and draws where it lies.
        if not given.over.gives_maps:
            outputs += [Output(average_over(given.effects, given.over))] if given.effects else []
            outputs.append(Output(region_map(given.patterns, given.over)))
        return outputs


class _AnalyzeGroupInputSpec(StageInputSpec):
    in_files = traits.List(
        traits.Either(file(""), files("")),
        mandatory=True,
        desc="for each participant, a result or a list of them",
    )
    steps = parts(Step, "such as Test or TimeCourses", mandatory=True)
    participant_labels = texts("without 'sub-' (default: 1, 2, ...)")
    participants_file = file("table with a participant_id and the columns that a model names")
    name = text("of the analysis")
    related_files = traits.Dict(
        traits.Str,
        traits.Dict(traits.Str, files("")),
        desc="other analyses' results, by name and participant",
    )
    lookup_files = files("from ResolveWarp, to warp maps to a template")
    lookup_labels = texts("whose they are (default: participant_labels)")
    num_threads = threads()


class _AnalyzeGroupOutputSpec(TraitedSpec):
    result_files = files("each test's maps or regions")
    samples_files = files("their tables")
    output_files = traits.List(files(""), desc="for each step, every result and table")


class AnalyzeGroup(Stage):
    """Warp and smooth the participants' results of one analysis, and take them through its steps.

    >>> from nipype_decoding import Test
    >>> labels = {"statistic": ["accuracy"], "chance": 0.5}
    >>> paths = [Patterns([[0.6 + i / 100]], labels).save(f"sub-{i}") for i in range(6)]
    >>> done = AnalyzeGroup(in_files=paths, steps=[Test()]).run()
    >>> Patterns.load(done.outputs.result_files[0]).select(statistic="p").values
    array([[0.015625]])
    """

    input_spec = _AnalyzeGroupInputSpec
    output_spec = _AnalyzeGroupOutputSpec

    def _run(self) -> None:
        members = self._members()
        self._results.update(output_files=[], result_files=[])
        for number, step in enumerate(self.inputs.steps):
            with collecting_warnings() as warnings:
                outputs = list(step.run(members))
            noted = [output.adding({"Warnings": warnings}) for output in outputs]
            paths = write_outputs(noted, self._folder, f"step{number}")
            self._results["output_files"].append(paths)
            # An output with a suffix is a plain table. The others are tests.
            self._results["result_files"] += [
                path for path, output in zip(paths, outputs, strict=True) if not output.suffix
            ]
        self._results["samples_files"] = [
            sibling(path, ".tsv") for path in self._results["result_files"]
        ]

    def _members(self) -> Members:
        inputs = self.inputs
        lists = [entry if isinstance(entry, list) else [entry] for entry in inputs.in_files]
        labels = list(inputs.participant_labels or map(str, range(1, len(lists) + 1)))
        if len(set(labels)) != len(lists):
            raise InputError(
                f"There are {len(lists)} participants' results, and {len(set(labels))} labels."
            )
        shared = {
            "lookups": dict(
                zip(inputs.lookup_labels or labels, inputs.lookup_files or (), strict=False)
            ),
            "participants_file": inputs.participants_file or None,
            "num_threads": inputs.num_threads,
        }
        related = {
            name: Members(entry, name=name, **shared)
            for name, entry in (inputs.related_files or {}).items()
        }
        return Members(
            dict(zip(labels, lists, strict=True)), related=related, **shared, **self._given("name")
        )
