"""Nipype's Slurm plugins ignore the exit status of ``sbatch``. This makes a rejection an error."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from getpass import getuser
from pathlib import Path
from tempfile import TemporaryDirectory

from nipype_decoding.core.errors import InputError

# bash reads this before Nipype's script of submissions, which then stops at the first rejection.
_STRICT = """unset BASH_ENV
set -eo pipefail
exec 2>{messages}
trap "touch {rejected}" ERR
"""


def check_requests(work_dir: str, shared_arguments: str, node_arguments: Iterable[str]) -> None:
    """Ask Slurm whether it would take each kind of job, before any is submitted."""
    if not re.fullmatch(r"[\w./+@,=:-]+", work_dir):
        raise InputError(
            f"Nipype's Slurm plugins pass {work_dir} to a shell without quoting it. "
            "Choose a --work-dir without spaces or special characters."
        )
    os.environ.setdefault("LOGNAME", getuser())  # The plugins name jobs by it.
    for arguments in sorted(set(node_arguments)):
        request = shlex.split(f"{shared_arguments} {arguments}")
        # --test-only validates the request and queues nothing.
        command = ["sbatch", "--test-only", *request, "--wrap=true"]
        answer = subprocess.run(command, capture_output=True, text=True)
        if answer.returncode:
            raise InputError(
                f"Slurm rejects jobs with '{shlex.join(request)}': {answer.stderr.strip()} "
                "Change --sbatch-args or --nprocs."
            )


@contextmanager
def reporting_rejections() -> Iterator[None]:
    """For a job that is rejected all the same, as when a user's queue is full."""
    previous = os.environ.get("BASH_ENV")
    with TemporaryDirectory() as folder:
        script, messages, rejected = (Path(folder, name) for name in ("strict", "said", "rejected"))
        paths = {"messages": shlex.quote(str(messages)), "rejected": shlex.quote(str(rejected))}
        script.write_text(_STRICT.format(**paths))
        # Nipype starts bash itself, so this variable is the only way to set its options.
        os.environ["BASH_ENV"] = str(script)
        try:
            yield
        finally:
            del os.environ["BASH_ENV"]
            os.environ.update({"BASH_ENV": previous} if previous else {})
        if rejected.exists():
            raise RuntimeError(f"Slurm rejected a job: {messages.read_text().strip()}")


@contextmanager
def explaining_silence() -> Iterator[None]:
    """The plugin that waits for its jobs looks for a job's number in an empty answer."""
    try:
        yield
    except IndexError as error:
        raise RuntimeError("Slurm rejected a job. Is your queue full? Run again later.") from error
