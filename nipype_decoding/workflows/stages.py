"""The sub-workflows that every pipeline is built from. Building them touches no file."""

from collections.abc import Sequence

from nipype.pipeline.engine import Workflow

from nipype_decoding.core.errors import InputError
from nipype_decoding.interfaces import Analyze, AnalyzeGroup, MakePatterns
from nipype_decoding.sources import Source
from nipype_decoding.steps import Step, Test
from nipype_decoding.study.analysis import Analysis, name_sources, namer_of
from nipype_decoding.workflows.nodes import (
    gather,
    item,
    node_name,
    ports_node,
    present,
    working_node,
)


def init_patterns_wf(
    *,
    sources: Sequence[Source],
    with_noise: bool = True,
    num_threads: int = 1,
    memory_gb: float = 2.0,
    name: str = "patterns_wf",
) -> Workflow:
    """Make one participant's patterns.

    Parameters
    ----------
    sources
        Such as one `FirstLevel` per target. They must read the same files in the same way.
    with_noise
        Keep the noise estimate that whitening needs.
    num_threads, memory_gb, name
        What the node asks the scheduler for, and the workflow's name.

    Returns
    -------
    nipype.Workflow

    Notes
    -----
    inputnode
        bold_files, mask_files, events_files, confounds_files, repetition_times, start_times,
        and the sources' other ports, as `MakePatterns` has them.
    outputnode
        patterns_files, source_files

    Examples
    --------
    >>> from nipype_decoding import FirstLevel
    >>> init_patterns_wf(sources=[FirstLevel("rule")]).list_node_names()
    ['betas', 'inputnode', 'outputnode']
    """
    if len({repr([source.kind, source.batch()]) for source in sources}) != 1:
        raise InputError(
            "These sources read different files, or differ in their noise model. Give each its "
            "own workflow."
        )
    ports = sources[0].ports
    inputnode = ports_node("inputnode", ports)
    outputnode = ports_node("outputnode", ["patterns_files", "source_files"])
    stage = MakePatterns(sources=list(sources), with_noise=with_noise)
    betas = working_node(stage, "betas", memory_gb, num_threads)

    workflow = Workflow(name)
    workflow.connect([(inputnode, betas, [(port, port) for port in ports])])
    workflow.connect(betas, "patterns_files", outputnode, "patterns_files")
    workflow.connect(betas, "source_files", outputnode, "source_files")
    return workflow


def init_analysis_wf(
    *,
    analysis: Analysis,
    with_sizes: bool = False,
    num_threads: int = 1,
    memory_gb: float = 1.0,
    name: str = "analysis_wf",
) -> Workflow:
    """Apply an analysis's method to one participant's patterns.

    Parameters
    ----------
    analysis
        Its `method`, `over` and `optional` are used.
    with_sizes
        Also give the neighborhoods' sizes, and the regions' mean responses.
    num_threads, memory_gb, name
        What the node asks the scheduler for, and the workflow's name.

    Returns
    -------
    nipype.Workflow

    Notes
    -----
    inputnode
        patterns_file, source_files, lookup_file, localizer_file
    outputnode
        result_file, samples_file, output_files
    """
    inputnode = ports_node(
        "inputnode", ["patterns_file", "source_files", "lookup_file", "localizer_file"]
    )
    outputnode = ports_node("outputnode", ["result_file", "samples_file", "output_files"])
    stage = Analyze(
        method=analysis.method,
        over=analysis.over,
        optional=analysis.optional,
        with_sizes=with_sizes,
    )
    analyze = working_node(stage, "analyze", memory_gb, num_threads)

    workflow = Workflow(name)
    workflow.connect(inputnode, "patterns_file", analyze, "in_file")
    for port in ("source_files", "lookup_file", "localizer_file"):
        workflow.connect(inputnode, port, analyze, port)
    workflow.connect(analyze, "out_file", outputnode, "result_file")
    for port in ("samples_file", "output_files"):
        workflow.connect(analyze, port, outputnode, port)
    return workflow


def init_group_wf(
    *,
    steps: Sequence[Step] = (Test(),),
    num_threads: int = 1,
    memory_gb: float = 2.0,
    name: str = "group_wf",
) -> Workflow:
    """Smooth and test the participants' results of one analysis.

    Parameters
    ----------
    steps
        Such as ``[Test(), Test("~ group + age", term="group")]``.
    num_threads, memory_gb, name
        What the node asks the scheduler for, and the workflow's name.

    Returns
    -------
    nipype.Workflow
        The inputs have one item per participant, as a ``JoinNode`` gives them. Only
        ``result_files`` is required.

    Notes
    -----
    inputnode
        result_files, participant_labels, participants_file, lookup_files
    outputnode
        result_files, samples_files, output_files
    """
    described = ["participant_labels", "participants_file", "lookup_files"]
    outputs = ["result_files", "samples_files", "output_files"]
    inputnode = ports_node("inputnode", ["result_files", *described])
    outputnode = ports_node("outputnode", outputs)
    group = working_node(AnalyzeGroup(steps=list(steps)), "group", memory_gb, num_threads)

    workflow = Workflow(name)
    workflow.connect(inputnode, "result_files", group, "in_files")
    workflow.connect([(inputnode, group, [(port, port) for port in described])])
    workflow.connect([(group, outputnode, [(port, port) for port in outputs])])
    return workflow


def add_analyses(
    workflow: Workflow,
    analyses: Sequence[Analysis],
    num_threads: int,
    memory_gb: Sequence[float] | None = None,
) -> tuple[Workflow, list[Workflow]]:
    """Add the patterns of one batch, and the analyses below them. `memory_gb` is in that order."""
    memory_gb = memory_gb or [2.0] * (1 + len(analyses))
    namers = name_sources(analyses)
    patterns_wf = init_patterns_wf(
        sources=[namer.source for namer in namers],
        with_noise=any(analysis.method.whiten for analysis in analyses),
        num_threads=num_threads,
        memory_gb=memory_gb[0],
    )
    analysis_wfs = []
    for analysis, needed_gb in zip(analyses, memory_gb[1:], strict=True):
        namer = namer_of(analysis, namers)
        # Sizes are given once per source, by its first analysis that has neighborhoods.
        sized = (
            other.name
            for other in analyses
            if namer_of(other, namers) == namer and not other.method.gives_maps
        )
        analysis_wf = init_analysis_wf(
            analysis=analysis,
            with_sizes=analysis.name == next(sized, namer.name),
            num_threads=num_threads,
            memory_gb=needed_gb,
            name=node_name(analysis.name, analysis.part, "wf"),
        )
        # The patterns' outputs are lists with one item per source.
        position = namers.index(namer)
        for source, port in (("patterns_files", "patterns_file"), ("source_files", "source_files")):
            workflow.connect(
                patterns_wf,
                (f"outputnode.{source}", item, position),
                analysis_wf,
                f"inputnode.{port}",
            )
        analysis_wfs.append(analysis_wf)
    return patterns_wf, analysis_wfs


def init_participant_wf(
    *, analyses: Sequence[Analysis], num_threads: int = 1, name: str = "participant_wf"
) -> Workflow:
    """Run several analyses of one participant, on one pass over their files.

    Parameters
    ----------
    analyses
        Their sources must read the same files in the same way.
    num_threads, name
        For each node, and of the workflow.

    Returns
    -------
    nipype.Workflow
        ``result_files`` and ``samples_files`` are in step, with one pair per analysis.

    Notes
    -----
    inputnode
        bold_files, mask_files, events_files, confounds_files, repetition_times, start_times,
        and the sources' other ports, as `MakePatterns` has them.
    outputnode
        result_files, samples_files, patterns_files
    """
    workflow = Workflow(name)
    patterns_wf, analysis_wfs = add_analyses(workflow, analyses, num_threads)
    ports = analyses[0].source.ports
    inputnode = ports_node("inputnode", ports)
    outputnode = ports_node("outputnode", ["result_files", "samples_files", "patterns_files"])

    workflow.connect([(inputnode, patterns_wf, [(port, f"inputnode.{port}") for port in ports])])
    workflow.connect(
        patterns_wf, ("outputnode.patterns_files", present), outputnode, "patterns_files"
    )
    for port in ("result_file", "samples_file"):
        merged = gather(
            workflow,
            f"{port}s",
            [(analysis_wf, f"outputnode.{port}") for analysis_wf in analysis_wfs],
        )
        workflow.connect(merged, "out", outputnode, f"{port}s")
    return workflow
