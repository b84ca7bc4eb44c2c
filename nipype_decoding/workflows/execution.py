"""A Nipype workflow that waits its turn, and ends cleanly when a worker or the user stops it."""

import gc
import hashlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from nipype.pipeline.engine import Workflow
from nipype.pipeline.plugins.multiproc import MultiProcPlugin, process_initializer, run_node

from nipype_decoding.core.memory import available_gb
from nipype_decoding.core.threads import available_threads
from nipype_decoding.study.analysis import Study
from nipype_decoding.workflows.slurm import check_requests, explaining_silence, reporting_rejections

logger = logging.getLogger("nipype_decoding")

_STOPPING = (signal.SIGINT, signal.SIGTERM)


class Owned(NamedTuple):
    """The graph of one participant or group."""

    owner: str
    """As in ``sub-01``."""
    workflow: Workflow
    warnings: Sequence[str]
    """Those that were given before the run."""


class StudyWorkflow(Workflow):
    """An ordinary `Workflow`, configured so that a rerun resumes."""

    def __init__(self, name: str, study: Study, parts: Sequence[Owned]) -> None:
        work_dir = Path(study.execution.work_dir or study.output_path / ".work")
        # Nipype's cache holds absolute paths, so a folder that was moved must start afresh.
        place = hashlib.sha256(os.fsencode(work_dir.resolve())).hexdigest()[:8]
        super().__init__(name, base_dir=str(work_dir / place))
        self.config["execution"] = {
            "remove_unnecessary_outputs": False,
            "crashfile_format": "txt",
            "crashdump_dir": str(work_dir / "crashes"),
            "poll_sleep_duration": 0.05,
        }
        folders = dict.fromkeys([study.output_path.resolve(), work_dir.resolve()])
        # Sorted, so that two commands never each hold a lock that the other waits for.
        self._locks = sorted(folder / ".locks" / part.owner for folder in folders for part in parts)
        self.add_nodes([part.workflow for part in parts])

    def run(
        self, plugin: Any = None, plugin_args: dict | None = None, updatehash: bool = False
    ) -> Any:
        """As `Workflow.run`."""
        with ExitStack() as stack:
            arguments = stack.enter_context(_interruptible(dict(plugin_args or {})))
            if plugin == "MultiProc":
                limits = {
                    "n_procs": available_threads(),
                    "memory_gb": available_gb(),
                    "raise_insufficient": False,
                    # A fork has the libraries loaded, and does not run the user's script again.
                    "mp_context": "fork" if sys.platform == "linux" else None,
                }
                plugin = SurvivingMultiProc(limits | arguments)
            elif plugin in ("SLURM", "SLURMGraph"):
                self._prepare_slurm(arguments.get("sbatch_args", ""))
                is_graph = plugin == "SLURMGraph"
                stack.enter_context(reporting_rejections() if is_graph else explaining_silence())
            for path in self._locks:
                stack.enter_context(_holding(path))
            return super().run(plugin, arguments, updatehash)

    def _prepare_slurm(self, sbatch_args: str) -> None:
        nodes = (self.get_node(name) for name in self.list_node_names())
        requests = (node.plugin_args.get("sbatch_args", "") for node in nodes)
        check_requests(self.base_dir, sbatch_args, requests)
        self.config["execution"]["poll_sleep_duration"] = 2


@contextmanager
def _holding(path: Path) -> Iterator[None]:
    """Two commands on one participant would otherwise save each other's results."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another command that is working on %s.", path.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _interruptible(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Nipype takes Ctrl-C inside a node for that node's failure, and starts the next."""
    # Not an Event: a second signal would wait for ever for the lock that the first one holds.
    is_interrupted = False
    report = arguments.get("status_callback")

    def interrupt(*_: Any) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    def check(node: Any, status: str) -> None:
        if is_interrupted:
            raise KeyboardInterrupt
        if report:
            report(node, status)

    # Python lets only the main thread handle signals.
    in_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, interrupt) for number in _STOPPING if in_main}
    try:
        yield arguments | {"status_callback": check}
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python would swallow an interrupt that lands in the middle of a fork, and print its trace."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _start_worker(folder: str) -> None:
    """The command stops its workers; and where it is killed outright, they follow."""
    process_initializer(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)
    parent = multiprocessing.parent_process()

    def follow() -> None:
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


class SurvivingMultiProc(MultiProcPlugin):
    """MultiProc with one pool per worker.

    A worker that dies breaks its pool, and Nipype then waits forever. Here it fails its own node.
    """

    def __init__(self, plugin_args: dict[str, Any] | None = None) -> None:
        super().__init__(plugin_args=plugin_args)
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[int, tuple[ProcessPoolExecutor, Any]] = {}

    def run(self, *arguments: Any, **keywords: Any) -> Any:
        others = set(multiprocessing.active_children())
        gc.freeze()  # The scheduler collects garbage on every round, over all that is imported.
        try:
            return super().run(*arguments, **keywords)
        except KeyboardInterrupt:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise
        finally:
            gc.unfreeze()

    def _submit_job(self, node: Any, updatehash: bool = False) -> int:
        self._taskid += 1
        # An idle worker may have died meanwhile. It is then discarded, and the next one tried.
        while True:
            context = multiprocessing.get_context(self.plugin_args.get("mp_context"))
            pool = (
                self._idle.pop()
                if self._idle
                else ProcessPoolExecutor(1, context, _start_worker, (self._cwd,))
            )
            try:
                with _signals_held():
                    future = pool.submit(run_node, node, updatehash, self._taskid)
                self._busy[self._taskid] = pool, future
                return self._taskid
            except BrokenProcessPool:
                pool.shutdown()

    def _get_result(self, taskid: int) -> dict[str, Any] | None:
        future = self._busy[taskid][1]
        if not future.done():
            return None
        error = future.exception()
        if not error:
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
        # Nipype would look for a result that was never saved.
        if result and result["result"] is None:
            folder = Path(node.config["execution"]["crashdump_dir"])
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"crash-{node.fullname}.txt"
            path.write_text(f"Node: {node.fullname}\n{''.join(result['traceback'])}")
            return str(path)
        return super()._report_crash(node, result)

    def _postrun_check(self) -> None:
        for pool in (self.pool, *self._idle):
            pool.shutdown()
