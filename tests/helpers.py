"""Small data sets and independent references that several test modules use."""

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.svm import SVC

from nipype_decoding import Patterns


def design(n_runs, classes, repeats=1, **crossed):
    """One row per run, class (``label``), repeat and level of each crossed column."""
    levels = {"run": range(n_runs), **crossed, "repeat": range(repeats), "label": list(classes)}
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


def noise_volume(samples, shape=(9, 9, 9), affine=None, seed=0):
    """White-noise patterns that fill a small grid."""
    data = np.random.default_rng(seed).standard_normal((*shape, len(samples)))
    affine = np.diag([3.0, 3, 3, 1]) if affine is None else affine
    return Patterns.from_image(nib.Nifti1Image(data, affine), samples)


def tight_svc(**options):
    """libsvm at about the tightest tolerance that its single-precision kernel lets it reach."""
    return SVC(kernel="linear", C=1, tol=1e-6, max_iter=2_000_000, **options)


def libsvm_decisions(values, samples, target="label"):
    """Leave-one-run-out decision values as samples x pairs, positive for a pair's second class."""
    labels, runs = samples[target].to_numpy(), samples["run"].to_numpy()
    n_classes = len(set(labels))
    decisions = np.empty((len(labels), n_classes * (n_classes - 1) // 2))
    for run in set(runs):
        model = tight_svc(decision_function_shape="ovo")
        model.fit(values[runs != run], labels[runs != run])
        found = model.decision_function(values[runs == run])
        decisions[runs == run] = found[:, None] if n_classes == 2 else -found
    return decisions


def by_sample(result):
    """The output of `decision_values` at its first location, as samples x pairs."""
    order = np.argsort(result.samples["sample"].to_numpy(), kind="stable")
    return result.values[order, 0].reshape(result.samples["sample"].nunique(), -1)
