"""One step off the default path: whitening, single trials, other estimators and permutations."""

from collections.abc import Iterator

import mne
import numpy as np
import pandas as pd
import rsatoolbox
from mne.decoding import GeneralizingEstimator, cross_val_multiscore
from searchlight import SPHERES, Around, Sampled, nilearn_seconds, ours_seconds, sample_spheres
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from workloads import (
    ONE_THREAD,
    Row,
    command,
    python,
    scratch,
    seconds,
    simulated,
    smooth_patterns,
    with_threads,
)

from nipype_decoding import Estimator, LeaveOut, Patterns, decode, permutation_test

LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2)


def sampled_seconds(patterns: Patterns, step: int, **options) -> float:
    """For work of many minutes: one run of spheres in every `step`, scaled."""
    ours_seconds(patterns, 1, over=Sampled(SPHERES, 4000), **options)  # Loads the compiled code.
    return step * ours_seconds(patterns, 1, over=Sampled(SPHERES, step), **options)


def clumped_seconds(patterns: Patterns, **options) -> float:
    """For work that neighboring spheres share: one octant of the brain, scaled."""
    ours_seconds(patterns, 1, over=Around(SPHERES, np.arange(16)), **options)  # Compiles.
    voxels = patterns.space.voxels
    in_octant = (voxels < np.median(voxels, axis=0)).all(axis=1)
    over = Around(SPHERES, np.flatnonzero(in_octant))
    return ours_seconds(patterns, 1, over=over, **options) / in_octant.mean()


def workload_l() -> Iterator[Row]:
    patterns = smooth_patterns(3, 6).replace(noise=smooth_patterns(1, 1000, seed=1).values)
    spheres, labels = sample_spheres(patterns, 30), patterns.samples.to_dict("list")

    def theirs() -> None:
        for voxels in spheres:
            precision = rsatoolbox.data.noise.prec_from_residuals(patterns.noise[:, voxels])
            data = rsatoolbox.data.Dataset(patterns.values[:, voxels], obs_descriptors=labels)
            rsatoolbox.rdm.calc_rdm(data, "crossnobis", "label", precision, "run")

    peer = seconds(theirs, 1) / len(spheres) * len(patterns.space)
    measures = ["accuracy", "distinctness"]
    ours_seconds(patterns, 1, over=Around(SPHERES, np.arange(16)), measures=measures)
    ours, note = with_threads(
        lambda n: ours_seconds(patterns, 1, measures=measures, num_threads=n), 1
    )
    yield Row("L. B, whitened by 1,000 frames", ours, peer, 250, 500, note)


def workload_m() -> Iterator[Row]:
    patterns = smooth_patterns(2, 6, 36)
    peer = nilearn_seconds(patterns, 30, estimator=LinearDiscriminantAnalysis("lsqr", "auto"))
    for name in ("lda", "ridge"):
        ours = clumped_seconds(patterns, estimator=name)
        yield Row(f"M. 432 trials, {name}, beside scikit-learn's LDA", ours, peer, 40, 100)
    peer = nilearn_seconds(patterns, 30, estimator=Ridge())
    yield Row("M. The same ridge, beside scikit-learn's", ours, peer)


def workload_n() -> Iterator[Row]:
    patterns, over = smooth_patterns(2, 5, 14), Sampled(SPHERES, 100)
    for name, options in {"LDA": {"estimator": "lda"}, "distinctness": {}}.items():
        measure = "accuracy" if options else "distinctness"

        def permute(options=options, measure=measure) -> None:
            permutation_test(
                patterns,
                "label",
                over=over,
                measure=measure,
                n_permutations=200,
                **options,
                **ONE_THREAD,
            )

        permutation_test(
            patterns.take_features(np.arange(69765) < 9), "label", measure=measure, **options
        )
        once = sampled_seconds(patterns, 5, measures=[measure], **options)
        yield Row(
            f"N. 200 permutations of 140 trials, {name}",
            100 * seconds(permute, 1),
            200 * once,
            15,
            50,
        )


def workload_o() -> Iterator[Row]:
    patterns = smooth_patterns(3, 6)
    for penalty in (0.1, 0.001):
        ours = ours_seconds(patterns, estimator=Estimator("svm", penalty=penalty))
        peer = nilearn_seconds(patterns, 200, estimator=SVC(kernel="linear", C=penalty))
        yield Row(f"O. B with C = {penalty}", ours, peer, 500, 1500)


def workload_p() -> Iterator[Row]:
    patterns = smooth_patterns(3, 6)
    peers = {"logistic": make_pipeline(StandardScaler(), LogisticRegression()), "rbf": SVC()}
    for name, peer in peers.items():
        ours = sampled_seconds(patterns, 2, estimator=name)
        yield Row(
            f"P. B with {name}", ours, nilearn_seconds(patterns, 100, estimator=peer), 50, 300
        )


def workload_q() -> Iterator[Row]:
    data = np.random.default_rng(0).standard_normal((300, 64, 200))
    table = pd.DataFrame({"label": np.arange(300) % 2, "run": np.arange(300) // 60})
    epochs = mne.EpochsArray(data, mne.create_info(64, 250, "eeg"), metadata=table, verbose="error")
    peer, folds = GeneralizingEstimator(LDA, verbose="error"), PredefinedSplit(table["run"])
    theirs = seconds(
        lambda: cross_val_multiscore(peer, data, np.arange(300) % 2, cv=folds, verbose="error"), 1
    )
    patterns, splits = Patterns.from_epochs(epochs), LeaveOut(train="bin", test="bin")
    ours = seconds(lambda: decode(patterns, "label", splits=splits, estimator="lda", **ONE_THREAD))
    yield Row("Q. Generalization, 300 trials x 200 times", ours, theirs, 10, 25)


def workload_r() -> Iterator[Row]:
    study, imports = (
        simulated("visibility", 12),
        "import nipype, nilearn.glm, nilearn.plotting, matplotlib.pyplot",
    )
    options = ["participant", "--target", "button", "--radius-voxels", 1, "--nprocs", 1]
    ours = seconds(lambda: command(study, scratch(), *options))
    yield Row(
        "R. A tiny participant, to the report",
        ours,
        seconds(lambda: python("-c", imports)),
        0.65,
        1,
    )


def workload_s() -> Iterator[Row]:
    patterns = smooth_patterns(8, 8, 8)
    ours = sampled_seconds(patterns, 100)
    yield Row("S. 8 classes, 512 betas", ours, nilearn_seconds(patterns, 20), 20, 100)
