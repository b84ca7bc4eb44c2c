"""Interfaces to BIDS folders. They always run, because Nipype cannot tell when a folder changes."""

from nipype.interfaces.base import Directory, TraitedSpec, traits

from nipype_decoding.core.files import read_json
from nipype_decoding.core.tables import read_table
from nipype_decoding.interfaces.base import (
    PatternsInputSpec,
    Stage,
    StageInputSpec,
    file,
    files,
    text,
    texts,
)
from nipype_decoding.interfaces.runs import RunPortsSpec
from nipype_decoding.io.derivatives import (
    as_results,
    list_results,
    owner_of,
    save_result,
    save_table,
)
from nipype_decoding.io.layout import find_runs
from nipype_decoding.io.outputs import Output, merge_metadata, metadata_beside
from nipype_decoding.io.replacing import find_outdated, remove_drafts, replace_part
from nipype_decoding.io.runs import as_ports


class _CollectRunsInputSpec(StageInputSpec):
    bids_dir = Directory(exists=True, mandatory=True, resolve=True, desc="the raw BIDS dataset")
    fmriprep_dir = Directory(exists=True, resolve=True, desc="default: derivatives/fmriprep")
    participant_label = text("without 'sub-'", mandatory=True)
    task = traits.Either(
        traits.Str, traits.List(traits.Str), desc="one or several (default: the only one)"
    )
    excluded = texts("runs to leave out, as in 'run-3'")
    space = text(
        "as in 'T1w', 'fsaverage5' or 'MNI152NLin6Asym:res-2'; default: the template, or else T1w"
    )
    mesh_files = files("for a surface: the left and the right midthickness (default: fMRIPrep's)")


class CollectRuns(Stage):
    """Find one participant's runs, and pair their files by BIDS entities.

    The outputs have the names of `EstimateBetas`' inputs.

    >>> CollectRuns(bids_dir=".", participant_label="01", task="switch").inputs.task
    'switch'
    """

    input_spec = _CollectRunsInputSpec
    output_spec = RunPortsSpec
    _always_run = True

    def _run(self) -> None:
        options = self._given("task", "space", "fmriprep_dir", "mesh_files", "excluded")
        participant = find_runs(self.inputs.bids_dir, self.inputs.participant_label, **options)
        self._results.update(as_ports(participant))


class _SaveDerivativeInputSpec(PatternsInputSpec):
    output_dir = Directory(mandatory=True, desc="root of the derivative dataset")
    entities = traits.Dict(
        traits.Str,
        traits.Str,
        mandatory=True,
        desc="parts of the name, in order; no 'sub' for a group",
    )
    suffix = text("save in_file as a plain table with this suffix, not as maps or regions")
    statistics = texts("save these only (default: all)")
    metadata = traits.Dict(traits.Str, usedefault=True, desc="content of the sidecar")
    metadata_file = file("JSON with more content for the sidecar")


class _FilesOutputSpec(TraitedSpec):
    out_files = files("files in the derivative dataset")


class SaveDerivative(Stage):
    """Write results atomically under BIDS names, one file per statistic, each with its sidecar.

    >>> save = SaveDerivative(output_dir="out", entities={"sub": "01", "desc": "rule"})
    >>> save.inputs.entities["desc"]
    'rule'
    """

    input_spec = _SaveDerivativeInputSpec
    output_spec = _FilesOutputSpec
    _always_run = True

    def _run(self) -> None:
        inputs = self.inputs
        metadata = merge_metadata(metadata_beside(inputs.in_file), inputs.metadata)
        if inputs.metadata_file:
            metadata |= read_json(inputs.metadata_file)
        place = inputs.output_dir, dict(inputs.entities)
        if inputs.suffix:
            written = save_table(read_table(inputs.in_file), *place, inputs.suffix, metadata)
        else:
            patterns = self._load()
            chosen = (
                patterns.select(statistic=list(inputs.statistics))
                if inputs.statistics
                else patterns
            )
            written = save_result(chosen, *place, metadata)
        self._results["out_files"] = written


class _SaveResultsInputSpec(StageInputSpec):
    in_files = traits.List(
        files(""), mandatory=True, desc="for each part, the files that a stage gave"
    )
    parts = traits.List(
        traits.Dict(traits.Str),
        mandatory=True,
        desc="for each part, its Name, Part, Settings and Inputs",
    )
    output_dir = Directory(mandatory=True, desc="root of the derivative dataset")
    entities = traits.Dict(
        traits.Str, traits.Str, mandatory=True, desc="parts of the names, but for 'desc'"
    )
    overwrite = traits.Bool(
        False, usedefault=True, desc="replace results of other settings or data"
    )


class SaveResults(Stage):
    """Save each part of an analysis as a whole, and remove what is left of it from earlier inputs.

    >>> SaveResults(in_files=[], parts=[], output_dir="out", entities={}).run().outputs.out_files
    []
    """

    input_spec = _SaveResultsInputSpec
    output_spec = _FilesOutputSpec
    _always_run = True

    def _run(self) -> None:
        inputs = self.inputs
        self._results["out_files"] = []
        for paths, metadata in zip(inputs.in_files, inputs.parts, strict=True):
            place = inputs.output_dir, dict(inputs.entities)
            self._results["out_files"] += replace_part(
                map(Output.read, paths), *place, dict(metadata), inputs.overwrite
            )


class _CollectResultsInputSpec(StageInputSpec):
    output_dir = Directory(mandatory=True, desc="root of the derivative dataset")
    participant_label = text("without 'sub-'; leave unset for the group")
    group_label = text("for a group whose results are kept apart")
    also = files("files to list as well; connect those that must be written first")
    obsolete = texts("paths of earlier results to remove, unless they are in 'also'")


class _CollectResultsOutputSpec(_FilesOutputSpec):
    notices = texts("a sentence on each analysis that is left out, because its inputs have changed")


class CollectResults(Stage):
    """List all results of a participant or the group, so that a report covers earlier runs too.

    >>> CollectResults(output_dir="no_results_yet").run().outputs.out_files
    []
    """

    input_spec = _CollectResultsInputSpec
    output_spec = _CollectResultsOutputSpec
    _always_run = True

    def _run(self) -> None:
        inputs = self.inputs
        owner = owner_of({"group": inputs.group_label or ""})
        owner = f"sub-{inputs.participant_label}" if inputs.participant_label else owner
        kept = list(inputs.also or ())

        # A file that was written again has the path of the one that it replaces.
        for result in as_results(path for path in inputs.obsolete or () if path not in kept):
            result.remove()
        # A command that was killed may have left half-written files.
        remove_drafts(inputs.output_dir, owner)
        earlier = [
            result
            for result in list_results(inputs.output_dir, owner)
            if result.files[0] not in kept
        ]

        # Results of other runs of the command are shown only while their inputs are unchanged.
        outdated = find_outdated(earlier)
        found = [path for result in earlier if result not in outdated for path in result.files]
        self._results["out_files"] = list(dict.fromkeys([*kept, *found]))
        self._results["notices"] = [
            f"An earlier result of '{title}' is not shown, as its inputs have changed. Run it "
            "again."
            for title in dict.fromkeys(result.metadata["Title"] for result in outdated)
        ]
