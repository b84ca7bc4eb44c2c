"""Print the benchmarks as Markdown tables. All but the thread counts are on one thread.

Usage: python benchmarks/run.py [SECTION ...]

The sections are workloads (or workloads:AB), profiles, variations, features (or features:RSA),
start and scale.
"""

import compileall
import logging
import os
import sys
import warnings

os.environ["NIPYPE_NO_ET"] = "1"

import cliffs
import distance
import features
import first_level
import inference
import profiles
import scale
import searchlight
import start
import toolkit
import variations
from threadpoolctl import threadpool_limits
from workloads import print_header, print_row

import nipype_decoding

WORKLOADS = {
    name[-1].upper(): function
    for module in (searchlight, first_level, distance, inference, toolkit, cliffs)
    for name, function in vars(module).items()
    if name.startswith("workload_")
}


def print_ratios(rows) -> None:
    print_header("Workload", "Ours (s)", "Peer (s)", "Ratio", "Floor", "Goal", "Note")
    for row in rows:
        limits = [f"{round(each, 2):,}" if each else "" for each in (row.floor, row.goal)]
        print_row(row.workload, row.ours, row.peer, row.peer / row.ours, *limits, row.note)


SECTIONS = {
    "workloads": lambda letters: print_ratios(
        row for each in letters or sorted(WORKLOADS) for row in WORKLOADS[each]()
    ),
    "profiles": lambda _: profiles.main(),
    "variations": lambda _: print_ratios(variations.rows()),
    "features": features.main,
    "start": lambda _: start.main(),
    "scale": scale.main,
}

if __name__ == "__main__":
    logging.getLogger("nipype.workflow").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    # pip compiles what it installs, as it did the peers. An editable install may lack that.
    compileall.compile_dir(nipype_decoding.__path__[0], quiet=1)
    with threadpool_limits(1):
        for argument in sys.argv[1:] or SECTIONS:
            name, _, choice = argument.partition(":")
            SECTIONS[name](choice)
