"""M/EEG on the common engine, against MNE and on real recordings."""

import mne
import numpy as np
import pandas as pd
import pytest
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit

import nipype_decoding as nd
from nipype_decoding import LeaveOut, Patterns, Regions

BY_TIME = LeaveOut(by="bin")


def as_epochs(data, metadata, rate_hz=50, start_s=0.0):
    info = mne.create_info(data.shape[1], rate_hz, "eeg")
    return mne.EpochsArray(data, info, tmin=start_s, metadata=metadata, verbose="error")


def muse(real_data, name):
    arrays = np.load(real_data / f"muse_eeg_epochs/{name}.npz")
    table = pd.read_table(real_data / f"muse_eeg_epochs/{name}.tsv")
    return as_epochs(arrays["epochs"], table, 64, arrays["times"][0])


def eeglab(real_data):
    raw = mne.io.read_raw_eeglab(real_data / "eeglab_tutorial_eeg/eeglab_data.set", verbose="error")
    events, names = mne.events_from_annotations(raw, verbose="error")
    epochs = mne.Epochs(raw, events, names, -0.1, 0.4, decim=4, preload=True, verbose="error")
    epochs.metadata = pd.DataFrame({"label": epochs.events[:, 2]})
    return epochs


@pytest.mark.parametrize("recording", ["P300", "N170", "eeglab"])
@pytest.mark.parametrize("is_across", [False, True], ids=["sliding", "generalizing"])
def test_scores_equal_mnes(real_data, recording, is_across):
    epochs = (
        eeglab(real_data)
        if recording == "eeglab"
        else muse(real_data, recording).decimate(3, verbose="error")
    )
    patterns = Patterns.from_epochs(epochs)
    folds = patterns.select(bin=0).samples[patterns.roles.held_out[0]]
    data = patterns.values.reshape(len(epochs), len(epochs.times), -1).swapaxes(1, 2)
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
    peer = (GeneralizingEstimator if is_across else SlidingEstimator)(
        model, "roc_auc", verbose="error"
    )
    expected = cross_val_multiscore(
        peer, data, epochs.metadata["label"], cv=PredefinedSplit(folds), verbose="error"
    )
    splits = LeaveOut(train="bin", test="bin") if is_across else BY_TIME
    options = {"center": False, "whiten": False, "measures": ["auc"]}
    ours = nd.decode(patterns, "label", splits=splits, estimator=model, **options)
    np.testing.assert_allclose(ours.values[:, 0], expected.mean(axis=0).ravel(), atol=1e-9)


@pytest.mark.slow
def test_the_real_p300_is_significant_and_its_baseline_is_not(real_data):
    patterns = Patterns.from_epochs(muse(real_data, "P300"))
    options = {"splits": BY_TIME, "measure": "distinctness", "n_permutations": 200}
    test = nd.permutation_test(patterns, "label", **options)
    p = pd.Series(test.values[:, 0], test.samples["time"])
    assert p.loc[0.25:0.45].min() <= 0.01 and p.loc[:0.1].min() > 0.05


def test_a_lasting_code_generalizes_and_a_changed_one_does_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"label": rng.permutation(list("abc") * 50)})
    data = rng.standard_normal((150, 12, 12))
    codes = pd.factorize(table["label"])[0]
    for times in (slice(3, 7), slice(8, 11)):
        data[:, :, times] += rng.standard_normal((3, 12, 1))[codes]
    patterns = Patterns.from_epochs(as_epochs(data, table))
    splits, measures = LeaveOut(train="bin", test="bin"), ["accuracy", "distinctness"]
    result = nd.decode(patterns, "label", splits=splits, estimator="lda", measures=measures)
    accuracy = result.select(statistic="accuracy").values.reshape(12, 12)
    assert accuracy[3:7, 3:7].min() > 0.8 and accuracy[8:11, 8:11].min() > 0.8
    assert accuracy[3:7, 8:11].max() < 0.7
    assert accuracy[:3].mean() == pytest.approx(1 / 3, abs=0.03)
    sliding = nd.decode(patterns, "label", splits=BY_TIME, estimator="lda")
    np.testing.assert_allclose(np.diag(accuracy), sliding.values[:, 0], atol=1e-9)


def test_fusion_finds_each_regions_real_geometry_at_its_planted_time(real_data):
    arrays, rng = np.load(real_data / "cichy92_fmri_rdms/rdms.npz"), np.random.default_rng(0)
    table = pd.DataFrame({"run": np.repeat(range(3), 92), "image": np.tile(range(92), 3)})

    def embed(rdms):
        """Patterns with the mean of these RDMs, by classical scaling."""
        centering = np.eye(92) - 1 / 92
        sizes, axes = np.linalg.eigh(-centering @ rdms.mean(axis=0) @ centering / 2)
        patterns = (axes * np.sqrt(sizes.clip(0)))[:, -20:]
        return np.tile(patterns / patterns.std(), (3, 1))

    # Other people's RDMs make the two recordings.
    voxels = np.hstack([embed(arrays[name][:8]) for name in ("EVC", "IT")])
    fmri = Patterns(voxels + 0.3 * rng.standard_normal(voxels.shape), table)
    over = Regions(np.repeat([1, 2], 20), ["EVC", "IT"])
    data = rng.standard_normal((276, 20, 8))
    data[:, :, 2] += embed(arrays["EVC"][8:])
    data[:, :, 5] += embed(arrays["IT"][8:])
    courses = nd.dissimilarities(Patterns.from_epochs(as_epochs(data, table)), "image", by="bin")
    fit = nd.fuse(courses, nd.dissimilarities(fmri, "image", over=over)).values
    assert fit.argmax(axis=0).tolist() == [2, 5] and fit.max(axis=0).min() > 0.2
    assert np.abs(np.delete(fit, [2, 5], axis=0)).max() < 0.08
    np.testing.assert_allclose(nd.fuse(courses, fmri, "image", over=over).values, fit, atol=1e-4)


def test_the_activation_pattern_is_largest_when_there_is_information():
    table = pd.DataFrame({"run": np.repeat(range(4), 200), "bin": [0, 1] * 400})
    table["label"] = np.tile([0, 0, 1, 1], 200)
    values = np.random.default_rng(0).standard_normal((800, 4))
    values += 2.0 * (table["bin"] * table["label"]).to_numpy()[:, None]
    maps = nd.weight_maps(Patterns(values, table), "label", by="bin", estimator="lda")
    noise, signal = np.linalg.norm(maps.select(statistic="pattern").values, axis=1)
    # Per SD of the output, a pattern's length is the data's SD along it.
    assert noise == pytest.approx(1, abs=0.15) and signal == pytest.approx(5**0.5, abs=0.15)
