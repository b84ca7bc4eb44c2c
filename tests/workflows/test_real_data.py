"""Haxby et al. (2001), one slice of one participant."""

import nibabel as nib
import numpy as np
import pytest
from helpers import by_sample, libsvm_decisions, load_result, run_command, tight_svc
from nilearn.decoding import SearchLight
from scipy import stats
from sklearn.model_selection import LeaveOneGroupOut

from nipype_decoding import Spheres, decision_values, decode, permutation_test
from nipype_decoding.core.storage import load_patterns
from nipype_decoding.interfaces import CollectRuns, EstimateBetas

pytestmark = pytest.mark.slow

OPTIONS = ["participant", "--task", "objects", "--target", "trial_type"]


@pytest.fixture
def haxby(real_data):
    return real_data / "haxby2001"


@pytest.fixture
def betas(haxby):
    runs = CollectRuns(bids_dir=haxby, participant_label="1").run().outputs.get()
    outputs = EstimateBetas(targets=["trial_type"], noise_model="ols", **runs).run().outputs
    return load_patterns(outputs.betas_files[0], outputs.samples_files[0])


def test_default_settings_classify_at_least_90_of_96(haxby, tmp_path):
    assert run_command(haxby, tmp_path, *OPTIONS, "--atlas", haxby / "slice_mask.nii.gz") == 0
    assert round(96 * load_result(tmp_path, "*accuracy_regions.tsv").values[0, 0]) >= 90


def test_information_follows_the_blocks_in_time(haxby, tmp_path):
    assert run_command(haxby, tmp_path, *OPTIONS, "--pipeline", "task-set") == 0
    peaks = load_result(tmp_path, "*accuracy_statmap.nii.gz").values.max(axis=1)
    brain = load_result(tmp_path, "*trialtype_stat-accuracy_regions.tsv").values[:, 0]
    beyond_chance = stats.binom.isf(0.001, 96, 1 / 8) / 96
    assert brain[0] < beyond_chance < min(brain[2:].min(), peaks[2:].min())


def test_decision_values_equal_libsvm(betas):
    ours = by_sample(decision_values(betas, "trial_type", center=False, whiten=False))
    expected = libsvm_decisions(betas.values.astype(float), betas.samples, "trial_type")
    np.testing.assert_allclose(ours, expected, atol=1e-4)
    plain = decode(betas, "trial_type", center=False, whiten=False)
    assert round(96 * plain.values[0, 0]) == 77  # As nilearn.


def test_the_searchlight_equals_nilearns(betas, haxby):
    centers = np.zeros(betas.space.mask.shape, "u1")
    centers[tuple(betas.space.voxels[::5].T)] = 1
    peer = SearchLight(
        haxby / "slice_mask.nii.gz",
        process_mask_img=nib.Nifti1Image(centers, betas.space.affine),
        radius=8,
        estimator=tight_svc(),
        cv=LeaveOneGroupOut(),
        scoring="accuracy",
    )
    image = betas.space.to_image(betas.values, np.float32(0))
    peer.fit(image, betas.samples["trial_type"].to_numpy(), betas.samples["run"].to_numpy())
    ours = (
        decode(betas, "trial_type", over=Spheres(radius_mm=8), center=False, whiten=False)
        .to_image()
        .get_fdata()
    )
    np.testing.assert_allclose(ours[centers > 0, 0], peer.scores_[centers > 0], atol=1e-6)


def test_shrinkage_lda_classifies_at_least_88_of_96(betas):
    assert round(96 * decode(betas, "trial_type", estimator="lda").values[0, 0]) >= 88


def test_faces_against_houses_has_200_significant_voxels(betas):
    pair = betas.select(trial_type=["face", "house"])
    options = {"over": Spheres(radius_voxels=3), "measure": "distinctness", "n_permutations": 200}
    assert (permutation_test(pair, "trial_type", **options).values <= 0.05).sum() >= 200
