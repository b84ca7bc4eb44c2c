"""Refusing work that cannot fit, before it starts."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.threads import available_threads


def available_gb() -> float:
    """The machine's memory, or less in a container or a Slurm job."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf.
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # The file says "max" where there is no limit.
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    # Slurm grants memory either per node or per CPU.
    per_cpu_mb = int(os.environ.get("SLURM_MEM_PER_CPU") or 0)
    n_cpus = int(os.environ.get("SLURM_CPUS_ON_NODE") or available_threads())
    allotted_mb = int(os.environ.get("SLURM_MEM_PER_NODE") or per_cpu_mb * n_cpus)
    if allotted_mb:
        limits.append(allotted_mb * 2**20)
    return min(limits) / 1e9


def require_memory(needed_gb: float, work: str, remedy: str) -> None:
    """Refuse `work` that needs more than there is."""
    limit = available_gb()
    if needed_gb > limit:
        raise InputError(
            f"{work} needs about {needed_gb:.1f} GB, and there are {limit:.1f} GB. {remedy}"
        )


def require_fitting_memory(n_rows: Sequence[int], n_features: int, n_at_once: int = 1) -> None:
    """For sets of this many patterns: all laid out, one being copied, and its matrices."""
    needed_gb = 8e-9 * (
        n_features * (sum(n_rows) + max(n_rows)) + (3 + n_at_once) * max(n_rows) ** 2
    )
    work = f"An analysis of {sum(n_rows):,} patterns of {n_features:,} features"
    require_memory(needed_gb, work, "Use a smaller mask, or fewer patterns.")
