"""Running work on threads. Kernels release the GIL, and threads are safe in Nipype's workers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from nipype_decoding.core.errors import InputError

_libraries = cache(ThreadpoolController)  # Finding the loaded libraries takes milliseconds.


def available_threads() -> int:
    """The CPUs that this process may use, which on a cluster is fewer than the host has."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Slurm does not always bind a job to its CPUs.
    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(count or 1, int(allotted or count or 1))


@contextmanager
def _own_threads(num_threads: int | None) -> Iterator[int]:
    """How many to use. Meanwhile BLAS gets one each."""
    num_threads = available_threads() if num_threads is None else num_threads
    if num_threads < 1:
        raise InputError(f"num_threads must be at least 1, not {num_threads}.")
    with _libraries().limit(limits=1):
        yield num_threads


def threaded_map[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], num_threads: int | None
) -> Iterator[Result]:
    """Yield results in order. Few jobs are queued, so an error or Ctrl-C stops the work soon."""
    with _own_threads(num_threads) as count:
        if count == 1:
            yield from map(function, jobs)
            return
        with ThreadPoolExecutor(count) as pool:
            queue: deque[Future[Result]] = deque()
            for job in jobs:
                queue.append(pool.submit(function, job))
                if len(queue) > 2 * count:
                    yield queue.popleft().result()
            while queue:
                yield queue.popleft().result()


def run_each(function: Callable[[int], object], jobs: range, num_threads: int | None) -> None:
    """Do short jobs in any order. The caller works too, since waking it for each costs time."""
    # All threads draw from this one iterator.
    waiting = iter(jobs)

    def work() -> None:
        try:
            for job in waiting:
                function(job)
        finally:
            deque(waiting, 0)  # Drained, so that an error or Ctrl-C stops the others.

    with _own_threads(num_threads) as count, ThreadPoolExecutor(count) as pool:
        helpers = [pool.submit(work) for _ in range(min(count, len(jobs)) - 1)]
        work()
        for helper in helpers:
            # This raises a helper's error in the caller.
            helper.result()
