"""Running work on threads. Kernels release the GIL, and threads are safe in Nipype's workers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from nipype_decoding.core.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)  # Finding the loaded libraries takes milliseconds.


def available_threads() -> int:
    """The CPUs that this process may use, which on a cluster is fewer than the host has."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Slurm does not always bind a job to its CPUs.
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(count or 1, int(allotted or count or 1))


def threaded_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], num_threads: int | None
) -> Iterator[Result]:
    """Yield results in order. Few jobs are queued, so an error or Ctrl-C stops the work soon."""
    num_threads = available_threads() if num_threads is None else num_threads
    if num_threads < 1:
        raise InputError(f"num_threads must be at least 1, not {num_threads}.")
    with _libraries().limit(limits=1):
        if num_threads == 1:
            yield from map(function, jobs)
            return
        with ThreadPoolExecutor(num_threads) as pool:
            queue: deque[Future[Result]] = deque()
            for job in jobs:
                queue.append(pool.submit(function, job))
                if len(queue) > 2 * num_threads:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()
