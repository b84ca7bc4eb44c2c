"""Decode betas from another program inside a Nipype workflow of your own.

Usage: python examples/own_workflow.py FOLDER [Linear|MultiProc]
"""

import os
import sys
from pathlib import Path

os.environ["NIPYPE_NO_ET"] = "1"

import nibabel as nib
import numpy as np
import pandas as pd
from nipype import Node, Workflow
from nipype.interfaces.io import DataSink

from nipype_decoding.interfaces import Decode, ImportBetas


def make_betas(folder: Path) -> tuple[list[Path], Path]:
    """Stand-ins for SPM's beta images: noise, with one corner that tells faces from houses."""
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"run": np.repeat(range(1, 7), 2), "category": ["face", "house"] * 6})
    patterns = {name: rng.standard_normal((5, 5, 5)) for name in ("face", "house")}
    paths = [folder / f"beta_{i + 1:04d}.nii" for i in samples.index]
    for path, category in zip(paths, samples["category"], strict=True):
        beta = rng.standard_normal((16, 16, 16))
        beta[:5, :5, :5] += patterns[category]
        nib.Nifti1Image(beta, np.diag([3, 3, 3, 1])).to_filename(path)
    samples.to_csv(folder / "samples.tsv", sep="\t", index=False)
    return paths, folder / "samples.tsv"


def main(folder: Path, plugin: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    beta_files, samples_file = make_betas(folder)

    betas = Node(ImportBetas(beta_files=beta_files, samples_file=samples_file), "betas")
    decode = Node(Decode(target="category", radius_mm=6), "decode")
    sink = Node(DataSink(base_directory=str(folder)), "sink")

    workflow = Workflow("my_lab", base_dir=str(folder / "work"))
    workflow.config["execution"]["poll_sleep_duration"] = 0.05
    workflow.connect(betas, "out_file", decode, "in_file")
    workflow.connect(betas, "samples_file", decode, "samples_file")
    workflow.connect(decode, "out_file", sink, "accuracy")
    workflow.run(plugin)
    print("Accuracy map:", folder / "accuracy" / "decoding.nii.gz")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2] if len(sys.argv) > 2 else "Linear")
