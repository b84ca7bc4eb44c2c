"""Rough estimates of memory and time, from what is known before any voxel is read."""

from collections.abc import Sequence
from typing import NamedTuple

from nipype_decoding.core.glm.betas import MAX_NOISE_FRAMES
from nipype_decoding.core.memory import require_memory
from nipype_decoding.core.patterns import group_rows
from nipype_decoding.methods import Given
from nipype_decoding.sources.base import Preview
from nipype_decoding.study.analysis import Analysis
from nipype_decoding.study.options.shared import Execution

BASE_GB = 0.6
"""Python with the libraries loaded."""
WARP_GB = 1.5

# For one core, fitted to the SVM searchlights of the benchmarks. Other methods may differ tenfold.
_PRODUCTS_PER_SECOND = 2.5e10
_FITS_PER_SECOND = 5e9
_SECONDS_PER_NODE = 0.5


class Cost(NamedTuple):
    """Of one node."""

    memory_gb: float
    seconds: float


def cost_of_sources(previews: Sequence[Preview], with_noise: bool, num_threads: int) -> Cost:
    """The runs being read, and the patterns being gathered."""
    n_rows = sum(len(preview.samples) + MAX_NOISE_FRAMES // 2 * with_noise for preview in previews)
    # Four bytes a value, in about three copies at the peak.
    gathered_gb = 12e-9 * len(previews[0].space) * n_rows
    reading_gb = previews[0].reading_gb * min(num_threads, 4)
    seconds = previews[0].reading_s * (1 + len(previews) / 4) / num_threads
    return Cost(reading_gb + gathered_gb, seconds + _SECONDS_PER_NODE)


def cost_of_analysis(
    analysis: Analysis, given: Given, n_features: int, sizes: tuple[int, int], num_threads: int
) -> Cost:
    """`sizes` are the number of neighborhoods, and of features in a large one."""
    work = analysis.method.workload(given)
    samples = given.patterns.samples
    n_sets = len(group_rows(samples, given.sets(getattr(analysis.source, "by", ()))))
    per_set = len(samples) / n_sets
    n_locations, size = sizes

    # Memory goes to the patterns' copies, the permutation maps, and each thread's Gram matrices.
    kept_maps = 3 * n_sets * work.kept_maps * n_locations
    n_rows = 6 * len(samples) * work.copies + MAX_NOISE_FRAMES * analysis.method.whiten
    memory_gb = 0.3 + 4e-9 * (n_features * n_rows + kept_maps) + 32e-9 * num_threads * per_set**2

    # Whitening factorizes one matrix per neighborhood, of the voxels or the frames, whichever are
    # fewer.
    side = min(size, MAX_NOISE_FRAMES)
    whitening = analysis.method.whiten * (side**3 / 3 + side * size * len(samples))
    products = whitening + n_sets * work.copies * size * per_set**2

    # A fit solves linear systems in the samples, so it grows with their cube.
    fits = n_sets * work.passes * per_set**3
    seconds = n_locations * (products / _PRODUCTS_PER_SECOND + fits / _FITS_PER_SECOND)
    return Cost(memory_gb, seconds / num_threads + _SECONDS_PER_NODE)


def check_memory(execution: Execution, needed_gb: float) -> None:
    """Slurm's jobs get what they ask for, wherever the command itself runs."""
    if not execution.plugin.startswith("SLURM") and not execution.dry_run:
        remedy = "Use a coarser space, fewer --nprocs, or a larger machine."
        require_memory(BASE_GB + needed_gb, "The analysis", remedy)


def in_words(seconds: float) -> str:
    """A rough duration."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
