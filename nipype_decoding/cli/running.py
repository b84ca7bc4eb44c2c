"""From flags to a study, and running it: progress in plain words, failures without tracebacks."""

import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import atomically
from nipype_decoding.core.threads import available_threads
from nipype_decoding.io.derivatives import list_results
from nipype_decoding.study.analysis import Study
from nipype_decoding.study.files import format_study, read_study
from nipype_decoding.study.options import every_option, split_options
from nipype_decoding.study.options.base import flag_of
from nipype_decoding.study.options.files import format_options, read_options, read_toml
from nipype_decoding.study.options.pipelines import MapsOptions, PipelineOptions
from nipype_decoding.study.options.shared import Execution
from nipype_decoding.study.presets import group_level, preset_study
from nipype_decoding.study.presets.building import changed
from nipype_decoding.study.tasks import plan_maps
from nipype_decoding.workflows.execution import Owned, StudyWorkflow
from nipype_decoding.workflows.study import group_part, participant_parts

logger = logging.getLogger("nipype_decoding")


class Request(NamedTuple):
    """What the command is asked to do."""

    study: Study
    pipeline: str
    """Or ``study``, for a study file."""
    options: PipelineOptions
    settings: str
    """The TOML that repeats it."""


def run_command(arguments: dict[str, Any]) -> bool:
    """Check everyone, then run those who pass, past any failure. Return whether all finished."""
    level = arguments.pop("level")
    request = _request(arguments, level)
    execution = request.study.execution
    threads = execution.num_threads or available_threads()
    # Under MultiProc the CPUs go to nodes side by side.
    per_node = {"Linear": threads, "MultiProc": 1}.get(execution.plugin, execution.num_threads or 1)
    study = replace(request.study, execution=replace(execution, num_threads=per_node))

    # A participant who fails the checks is named and skipped.
    parts = []
    n_skipped = 0
    for part in _parts(study, request.options, level):
        if isinstance(part, InputError):
            logger.error("%s", part)
            n_skipped += 1
        else:
            parts.append(part)
    if execution.dry_run:
        logger.info(
            "Dry run: %d ready, %d with problems. Nothing was written.", len(parts), n_skipped
        )
        return not n_skipped

    # One at a time, so that each participant is finished before the next starts.
    batches = [[part] for part in parts] if execution.plugin == "Linear" else [parts]
    finished = [_run(study, request.pipeline, batch, threads) for batch in batches if batch]
    if any(finished):
        # The settings are saved so that --config can repeat the run.
        name = "_".join(filter(None, [request.pipeline, level, study.group.label]))
        with atomically(study.output_path / "code" / f"{name}.toml") as draft:
            draft.write_text(request.settings, "utf-8")
        if execution.plugin == "SLURMGraph":
            logger.info("The jobs are submitted; follow them with squeue.")
    if n_skipped and parts:
        logger.error("Participants skipped, for the reasons given above: %d.", n_skipped)
    return all(finished) and not n_skipped


def _request(arguments: dict[str, Any], level: str) -> Request:
    folders = {name: arguments.pop(name) for name in ("bids_dir", "output_dir")}
    code_dir = Path(folders["output_dir"], "code").absolute()
    path = arguments.pop("config", None)
    content = read_toml(path) if path else {}

    # One flag reads both kinds of file: a study's analyses, or a pipeline's options.
    if "analysis" in content:
        return _from_study_file(read_study(path, **folders), arguments, code_dir)

    # Flags win over the file.
    given = (read_options(content, path) if path else {}) | arguments
    pipeline = given.pop("pipeline", "decoding")
    options, execution = split_options(pipeline, given)
    study = preset_study(pipeline, options, level=level, execution=execution, **folders)
    return Request(study, pipeline, options, format_options(pipeline, options, code_dir))


def _from_study_file(study: Study, arguments: dict[str, Any], code_dir: Path) -> Request:
    # Beside a study file, flags say only whom to run, how, and what the group level does.
    allowed = {field.name for field in (*fields(PipelineOptions), *fields(Execution))}
    for name in set(arguments) - allowed:
        flag = flag_of(every_option()[name]) if name in every_option() else name
        raise InputError(f"With a study file, --{flag} goes into that file's analyses.")
    # This pipeline has those options, and none that describes an analysis.
    options, execution = split_options("maps", arguments)
    chosen = {"task": options.task or None, "space": options.space}
    analyses = [
        replace(
            analysis,
            source=changed(
                analysis.source, {name: value for name, value in chosen.items() if value}
            ),
        )
        for analysis in study.analyses
    ]
    study = replace(
        study,
        analyses=analyses,
        fmriprep_dir=options.fmriprep_dir or study.fmriprep_dir,
        participants=options.participant_labels,
        group=group_level(options),
        execution=execution,
    )
    return Request(study, "study", PipelineOptions(), format_study(study, code_dir))


def _parts(study: Study, options: PipelineOptions, level: str) -> Iterator[Owned | InputError]:
    if isinstance(options, MapsOptions):
        if level != "group":
            raise InputError("The maps pipeline runs at the group level.")
        yield group_part(study, plan_maps(study, options))
    elif level == "group":
        yield group_part(study)
    else:
        yield from participant_parts(study)


def _run(study: Study, pipeline: str, parts: Sequence[Owned], threads: int) -> bool:
    plugin = study.execution.plugin
    if plugin.startswith("SLURM") and not shutil.which("sbatch"):
        raise InputError(f"--plugin {plugin} needs Slurm's sbatch, which is not on the PATH.")
    workflow = StudyWorkflow(f"{pipeline.replace('-', '_')}_wf", study, parts)
    crashes = Path(workflow.config["execution"]["crashdump_dir"])
    crashes.mkdir(parents=True, exist_ok=True)

    # A fresh folder, so that only this run's crashes are explained.
    folder = workflow.config["execution"]["crashdump_dir"] = mkdtemp(dir=crashes)
    arguments = {
        "status_callback": _announce,
        "n_procs": threads,
        "sbatch_args": study.execution.sbatch_args,
    }
    try:
        with _quiet_nipype():
            workflow.run(plugin, arguments)
    except (RuntimeError, OSError) as error:
        # Nipype's own error only says that a node failed. The crash files say why.
        failures = [_explain(path) for path in sorted(Path(folder).iterdir())]
        for failure in failures or [str(error)]:
            logger.error("%s", failure)
        return False

    # That plugin returns once the jobs are submitted, when there is nothing to read yet.
    if plugin != "SLURMGraph":
        Path(folder).rmdir()
        for part in parts:
            _repeat_warnings(study, part)
    return True


@contextmanager
def _quiet_nipype() -> Iterator[None]:
    """It logs each node, and a failed one leaves the process in that node's folder."""
    levels = {
        name: logging.getLogger(name).level for name in ("nipype.workflow", "nipype.interface")
    }
    start = Path.cwd()
    for name in levels:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        os.chdir(start)
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def _repeat_warnings(study: Study, part: Owned) -> None:
    """Show those that only the data themselves brought out."""
    results = list_results(study.output_path, part.owner)
    names = {analysis.name for analysis in study.analyses}
    current = [result for result in results if not names or result.metadata.get("Name") in names]
    for text in dict.fromkeys(
        text for result in current for text in result.metadata.get("Warnings", ())
    ):
        if text not in part.warnings:
            logger.warning("%s: %s", part.owner, text)


def _announce(node: Any, status: str) -> None:
    owner = _owner(node.fullname)
    # The node's workflow is named as in "rule_statmap_wf".
    analysis = node.fullname.split(".")[-2].split("_")[:2]
    if status == "start" and node.name == "betas":
        logger.info("Analyzing %s: making patterns", owner)
    if status == "start" and node.name in ("analyze", "group"):
        logger.info(
            "Analyzing %s: %s (%s)", owner, analysis[0], analysis[-1].replace("statmap", "maps")
        )
    if status == "end" and node.name == "save_report":
        logger.info("Report: %s", node.inputs.out_file)


def _owner(text: str) -> str:
    found = re.search(r"\.sub_([^_.]+)_wf", text)
    return f"sub-{found[1]}" if found else "the group"


def _explain(crash_file: Path) -> str:
    """The last error in Nipype's crash file, which is the one that the stage raised."""
    text = crash_file.read_text(errors="replace")
    errors = re.findall(r"^\s*([\w.]+(?:Error|Exception)): (.+)$", text, re.MULTILINE)
    owner = _owner(text.partition("\n")[0])
    kind, message = (
        errors[-1] if errors else ("Error", "it failed, and left no record. Is the disk full?")
    )
    # A mistake in the input needs no traceback.
    if kind.endswith("InputError"):
        return f"{owner}: {message}"
    return f"{owner}: {kind}: {message} (details: {crash_file})"
