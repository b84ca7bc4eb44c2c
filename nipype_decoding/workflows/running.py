"""Running a study for the command line: progress in plain words, failures without tracebacks."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from nipype.pipeline.engine import Workflow

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.threads import available_threads
from nipype_decoding.settings import Settings
from nipype_decoding.workflows import decoding, task_set
from nipype_decoding.workflows.study import init_study_wf

logger = logging.getLogger("nipype_decoding")
_PIPELINES = {"decoding": decoding.PIPELINE, "task-set": task_set.PIPELINE}


def run_study(settings: Settings) -> bool:
    """Run one level, carrying on past participants that fail. Return whether none did."""
    settings = replace(settings, num_threads=settings.num_threads or available_threads())
    skipped: list[InputError] = []

    def skip(error: InputError) -> None:
        skipped.append(error)
        logger.error("%s", error)

    name = f"{settings.pipeline.replace('-', '_')}_wf"
    workflow = init_study_wf(_PIPELINES[settings.pipeline], settings, name, skip)
    if not workflow.list_node_names():
        return False
    finished = _run(workflow)
    if skipped:
        logger.error("%d participants were skipped, for the reasons given above.", len(skipped))
    return finished and not skipped


def _run(workflow: Workflow) -> bool:
    crashes = Path(workflow.config["execution"]["crashdump_dir"])
    crashes.mkdir(parents=True, exist_ok=True)
    workflow.config["execution"]["crashdump_dir"] = folder = mkdtemp(dir=crashes)
    nipype_logger = logging.getLogger("nipype.workflow")
    level = nipype_logger.level
    nipype_logger.setLevel(logging.CRITICAL)
    try:
        workflow.run("Linear", plugin_args={"status_callback": _announce})
    except RuntimeError as error:
        for failure in [_explain(path) for path in sorted(Path(folder).iterdir())] or [error]:
            logger.error("%s", failure)
        return False
    finally:
        nipype_logger.setLevel(level)
    Path(folder).rmdir()
    return True


def _announce(node: Any, status: str) -> None:
    if node.name == "betas" and status == "start":
        logger.info("Analyzing %s", _owner(node.fullname))
    if node.name == "save_report" and status == "end":
        logger.info("Report: %s", node.inputs.out_file)


def _owner(text: str) -> str:
    found = re.search(r"\.sub_([^_.]+)_", text)
    return f"sub-{found[1]}" if found else "the group"


def _explain(crash_file: Path) -> str:
    """The last error in Nipype's crash file, which is the one that the stage raised."""
    text = crash_file.read_text()
    errors = re.findall(r"^\s*([\w.]+(?:Error|Exception)): (.+)$", text, re.MULTILINE)
    owner = _owner(text.partition("\n")[0])
    kind, message = errors[-1] if errors else ("", "it failed")
    if kind.endswith("InputError"):
        return f"{owner}: {message}"
    return f"{owner}: {kind}: {message} (details: {crash_file})"
