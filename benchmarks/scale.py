"""Memory of the largest inputs, and the time to prepare a large study.

Usage: python benchmarks/scale.py [warp|streaming|study ...]
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["NIPYPE_NO_ET"] = "1"

import numpy as np
import pandas as pd
from workloads import as_mask, seconds, whole_brain

from nipype_decoding import Patterns, group_test, resolve_warp
from nipype_decoding.core.spaces import Volume
from nipype_decoding.simulate import TASK_SET, brain, simulate_study
from nipype_decoding.simulate.anatomy import Anatomy
from nipype_decoding.workflows import init_task_set_wf


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def write_warp(folder: Path) -> None:
    template = Volume(np.ones((193, 229, 193), bool), whole_brain(1).affine)
    Anatomy.random(template, np.random.default_rng(0)).write(folder / "xfm.h5")


def warp(folder: Path) -> str:
    subprocess.run([sys.executable, __file__, "write_warp", folder], check=True)
    elapsed = seconds(lambda: resolve_warp(folder / "xfm.h5", as_mask(whole_brain(2))), 1)
    return f"A 1 mm warp onto a 2 mm grid: {elapsed:.1f} s, {peak_gb():.2f} GB"


def streaming(folder: Path) -> str:
    space, rng = whole_brain(), np.random.default_rng(0)
    table = pd.DataFrame(
        {"bin": np.repeat(range(8), 100), "permutation": list(range(100)) * 8, "chance": 0.5}
    )
    people = (Patterns(rng.random((800, len(space)), np.float32), table, space) for _ in range(30))
    elapsed = seconds(lambda: group_test(people, method="prevalence"), 1)
    return (
        f"Prevalence of 30 participants x 100 permutations x 8 bins: {elapsed:.0f} s, "
        f"{peak_gb():.2f} GB"
    )


def study(folder: Path) -> str:
    root, lines = simulate_study(folder / "study", TASK_SET, n_participants=1, space=brain(12)), []
    options = {"bids_dir": root, "output_dir": folder / "out", "targets": ["rule"]}
    init_task_set_wf(**options)
    for count in (5, 50, 500):
        for path in [*root.glob("sub-01/func/*"), *root.glob("derivatives/fmriprep/sub-01/func/*")]:
            for i in range(2, count + 1):
                link = Path(str(path).replace("sub-01", f"sub-{i:02d}"))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.exists() or link.symlink_to(path)
        start = time.process_time()
        init_task_set_wf(**options, participant_labels=["03"])
        single = time.process_time() - start
        start = time.process_time()
        init_task_set_wf(**options)
        every = time.process_time() - start
        lines.append(f"Preparing {count} participants: {every:.1f} s of CPU; one: {single:.2f} s")
    return "\n".join(lines)


if __name__ == "__main__":
    if sys.argv[1:2] == ["write_warp"]:
        write_warp(Path(sys.argv[2]))
    elif len(sys.argv) == 2:
        with TemporaryDirectory() as scratch:
            print(
                {"warp": warp, "streaming": streaming, "study": study}[sys.argv[1]](Path(scratch))
            )
    else:  # Each in a process of its own, since peak memory only ever rises.
        for name in sys.argv[1:] or ["warp", "streaming", "study"]:
            subprocess.run([sys.executable, __file__, name], check=True)
