import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from nipype_decoding import InputError, Patterns, resolve_warp, warp, warp_atlas
from nipype_decoding.core.spaces import Volume
from nipype_decoding.simulate.anatomy import Anatomy

ONE_MAP = pd.DataFrame({"chance": [0.5]})


@pytest.fixture(scope="module")
def ants(real_data):
    folder = real_data / "ants_warp"
    return folder, resolve_warp(next(folder.glob("*.h5")), folder / "expected.nii.gz")


def test_warping_reproduces_ants(ants):
    folder, lookup = ants
    grid = Volume.grid_of(folder / "moving.nii.gz")
    warped = warp(Patterns(grid.read(folder / "moving.nii.gz"), ONE_MAP, grid), lookup).to_image()
    inner = (slice(4, -4),) * 3
    ours, theirs = (
        np.nan_to_num(warped.get_fdata()[..., 0][inner]),
        nib.load(folder / "expected.nii.gz").get_fdata()[inner],
    )
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.999


def test_chance_stays_chance_up_to_the_edge_and_the_mask_moves_with_an_atlas(ants):
    folder, lookup = ants
    grid = Volume.grid_of(folder / "moving.nii.gz")
    ball = grid.subset(np.linalg.norm(grid.voxels - grid.voxels.mean(axis=0), axis=1) < 9)
    warped = warp(Patterns(np.full((1, len(ball)), 0.5), ONE_MAP, ball), lookup)
    np.testing.assert_allclose(warped.values, 0.5)
    labels = warp_atlas(nib.Nifti1Image(ball.mask * 7.0, ball.affine), lookup).get_fdata()[..., 0]
    assert set(np.unique(labels)) == {0, 7}
    assert (
        2 * (labels[warped.space.mask] == 7).sum() / ((labels == 7).sum() + len(warped.space))
        > 0.95
    )


def test_a_grid_may_reach_beyond_the_warps_own_lattice(tmp_path):
    template = Volume(np.ones((12, 12, 12), bool), np.diag([4.0, 4, 4, 1]))
    (anatomy := Anatomy.random(template, np.random.default_rng(0))).write(tmp_path / "xfm.h5")
    wider = nib.Nifti1Image(
        np.ones((20, 20, 20)), nib.affines.from_matvec(4 * np.eye(3), [-16] * 3)
    )
    lookup = resolve_warp(tmp_path / "xfm.h5", wider)
    points = lookup.space.coordinates_mm
    inside = ((points > 0) & (points < 44)).all(axis=1)
    errors = np.linalg.norm(anatomy.to_template(lookup.values.T) - points, axis=1)
    assert errors[inside].max() < 0.01 and errors.max() < 10


def test_a_broken_transform_is_named(ants, tmp_path):
    (tmp_path / "xfm.h5").write_text("nothing")
    with pytest.raises(InputError, match=r"xfm\.h5 cannot be read"):
        resolve_warp(tmp_path / "xfm.h5", ants[0] / "expected.nii.gz")
