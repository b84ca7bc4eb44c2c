"""What a new process waits for: imports, compilation and drawing."""

import os

from workloads import command, print_header, print_row, python, scratch, seconds, simulated

from nipype_decoding.io.derivatives import list_results
from nipype_decoding.report.page import render_report

_FIRST_USE = """
import nibabel, numpy, pandas
from nipype_decoding import *
table = pandas.DataFrame({"run": numpy.repeat(range(6), 3), "label": list("abc") * 6})
image = nibabel.Nifti1Image(numpy.random.default_rng(0).random((4, 4, 4, 18)), numpy.eye(4))
betas, over = Patterns.from_image(image, table), Spheres(radius_voxels=2)
decode(betas, "label", over=over)
"""
_THE_REST = """
permutation_test(betas, "label", over=over)
decode(betas, "label", estimator="lda", measures=["auc"])
dissimilarities(betas, "label")
for method in ("tfce", "cluster-mass", "signed-rank"):
    group_test([betas] * 6, chance=0, method=method, n_permutations=9)
"""


def main() -> None:
    print_header("In a new process", "Seconds")
    print_row("`--help`", command("--help")[0])
    for name in ("from nipype_decoding import decode", "import nipype_decoding.workflows"):
        print_row(f"`{name}`", python("-c", name)[0])
    empty = os.environ | {"NUMBA_CACHE_DIR": str(scratch())}
    print_row("The first searchlight ever, which compiles", python("-c", _FIRST_USE, env=empty)[0])
    print_row("The same, from the cache", python("-c", _FIRST_USE, env=empty)[0])
    print_row(
        "Compiling for permutations, LDA, RSA and group tests too",
        python("-c", _FIRST_USE + _THE_REST, env=empty)[0],
    )
    options = "--pipeline", "task-set", "--target", "rule", "stimulus", "response"
    command(simulated("task-set"), out := scratch(), "participant", *options)
    results = list_results(out, "sub-01")
    print_row(
        "Drawing H's report, once matplotlib is loaded",
        seconds(lambda: render_report(results, "")),
    )
