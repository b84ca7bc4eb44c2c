"""A Nipype workflow that ends, and says why, when a worker is killed or the user interrupts."""

import gc
import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from getpass import getuser
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Workflow
from nipype.pipeline.plugins.multiproc import MultiProcPlugin, process_initializer, run_node

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.threads import available_threads


class StudyWorkflow(Workflow):
    """An ordinary `Workflow`, configured so that a rerun resumes."""

    def __init__(self, name: str, base_dir: Path, parts: Sequence[Any]) -> None:
        super().__init__(name, base_dir=str(base_dir))
        self.config["execution"] = {
            "remove_unnecessary_outputs": False,
            "crashfile_format": "txt",
            "crashdump_dir": str(base_dir / "crashes"),
            "poll_sleep_duration": 0.05,
        }
        self.add_nodes(list(parts))

    def run(
        self, plugin: Any = None, plugin_args: dict | None = None, updatehash: bool = False
    ) -> Any:
        """As `Workflow.run`."""
        with _interruptible(dict(plugin_args or {})) as arguments:
            if plugin == "MultiProc":
                plugin = SurvivingMultiProc({"n_procs": available_threads()} | arguments)
            elif plugin in ("SLURM", "SLURMGraph"):
                self._prepare_slurm()
            return super().run(plugin, arguments, updatehash)

    def _prepare_slurm(self) -> None:
        if not re.fullmatch(r"[\w./+@,=:-]+", self.base_dir):
            raise InputError(
                f"Nipype's Slurm plugins pass {self.base_dir} to a shell without quoting it. "
                "Choose a --work-dir without spaces or special characters."
            )
        os.environ.setdefault("LOGNAME", getuser())  # They name jobs by it.
        self.config["execution"]["poll_sleep_duration"] = 2


@contextmanager
def _interruptible(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Nipype takes Ctrl-C inside a node for that node's failure, and starts the next."""
    interrupted, report = threading.Event(), arguments.get("status_callback")

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def check(node: Any, status: str) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        if report:
            report(node, status)

    in_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, interrupt) if in_main else None
    try:
        yield arguments | {"status_callback": check}
    finally:
        if in_main:
            signal.signal(signal.SIGINT, previous)


class SurvivingMultiProc(MultiProcPlugin):
    """MultiProc with one pool per worker.

    A worker that dies breaks its pool, and Nipype then waits forever. Here it fails its own node.
    """

    def __init__(self, plugin_args: dict[str, Any] | None = None) -> None:
        super().__init__(plugin_args=plugin_args)
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[int, tuple[ProcessPoolExecutor, Any]] = {}

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        gc.freeze()  # The scheduler collects garbage on every round, over all that is imported.
        try:
            return super().run(*arguments, **keywords)
        finally:
            gc.unfreeze()

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        self._taskid += 1
        while True:
            context = multiprocessing.get_context(self.plugin_args.get("mp_context"))
            pool = (
                self._idle.pop()
                if self._idle
                else ProcessPoolExecutor(1, context, process_initializer, (self._cwd,))
            )
            try:
                self._busy[self._taskid] = (
                    pool,
                    pool.submit(run_node, node, updatehash, self._taskid),
                )
                return self._taskid
            except BrokenProcessPool:
                pool.shutdown()

    def _get_result(self, taskid: int) -> dict[str, Any] | None:
        future = self._busy[taskid][1]
        if not future.done():
            return None
        if not (error := future.exception()):
            return future.result()
        cause = (
            "its worker process was killed, perhaps for lack of memory"
            if isinstance(error, BrokenProcessPool)
            else error
        )
        return {
            "result": None,
            "traceback": [f"RuntimeError: {cause}. Run again to resume.\n"],
            "taskid": taskid,
        }

    def _clear_task(self, taskid: int) -> None:
        self._idle.append(self._busy.pop(taskid)[0])

    def _report_crash(self, node: Any, result: dict[str, Any] | None = None) -> Any:
        if (
            result and result["result"] is None
        ):  # Nipype would look for a result that was never saved.
            folder = Path(node.config["execution"]["crashdump_dir"])
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"crash-{node.fullname}.txt"
            path.write_text(f"Node: {node.fullname}\n{''.join(result['traceback'])}")
            return str(path)
        return super()._report_crash(node, result)

    def _postrun_check(self) -> None:
        for pool in (self.pool, *self._idle):
            pool.shutdown()
