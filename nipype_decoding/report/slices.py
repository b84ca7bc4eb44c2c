"""Figures of maps of voxels."""

import os
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import map_coordinates

from nipype_decoding.core.group.peaks import find_clusters
from nipype_decoding.core.images import load_image, read_volume
from nipype_decoding.core.spaces import Volume
from nipype_decoding.report.canvas import montage_axis

_ANATOMY_MM = 1.5
_TEMPLATE = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def draw_slices(
    space: Volume,
    shown: np.ndarray,
    names: list[str],
    colors: dict[str, Any],
    ax: Any,
    *,
    strength: np.ndarray,
    background: Any,
    wide: bool = False,
    beneath: np.ndarray | None = None,
    opacity: np.ndarray | None = None,
) -> tuple[Figure, Any]:
    """Maps x features, sliced where `strength` peaks. Maps are rows, or if `wide` columns."""
    # Everything is turned so that the axes run to the right, the front and the top.
    orientation = nib.orientations.io_orientation(space.affine)
    affine = space.affine @ nib.orientations.inv_ornt_aff(orientation, space.mask.shape)
    mask = nib.orientations.apply_orientation(space.mask, orientation)

    # The slices are cropped to the brain, with a small margin.
    box = tuple(
        slice(max(indices.min() - 2, 0), indices.max() + 3) for indices in np.nonzero(mask)[:2]
    )
    peaks = _peak_slices(strength, space, affine)
    slices = _choose_slices(
        peaks, np.nonzero(mask)[2], 4 if wide else 7, int(5 / nib.affines.voxel_sizes(affine)[2])
    )

    def arrange(tiles: np.ndarray) -> np.ndarray:
        """Slices x maps x left-right x back-front, as one picture."""
        tiles = (tiles[::-1] if wide else tiles.swapaxes(0, 1))[..., ::-1]
        return tiles.transpose(0, 3, 1, 2).reshape(len(tiles) * tiles.shape[3], -1)

    def picture(values: np.ndarray) -> np.ndarray:
        grids = nib.orientations.apply_orientation(
            np.asarray(space.to_image(values).dataobj), orientation
        )
        return arrange(grids[box][:, :, slices].transpose(2, 3, 0, 1))

    # All slices form one picture, which draws far faster than an axis for each.
    anatomy = np.array([_anatomy(mask, affine, box, z, background) for z in slices])
    anatomy = arrange(np.repeat(anatomy[:, None], len(shown), axis=1))
    heights = [
        f"z = {nib.affines.apply_affine(affine, [*np.array(mask.shape[:2]) / 2, z])[2]:.0f}"
        for z in slices
    ]
    columns, rows = (names, heights[::-1]) if wide else (heights, names)
    sizes = nib.affines.voxel_sizes(affine)[:2] * mask[box].shape[:2]
    figure, axis = montage_axis(columns, rows, sizes[1] / sizes[0], ax)
    extent = (0, len(columns), len(rows), 0)
    options: dict[str, Any] = {
        "extent": extent,
        "aspect": sizes[1] / sizes[0],
        "interpolation": "none",
    }
    axis.imshow(
        np.where(anatomy > 0.05, anatomy, np.nan), cmap="gray", vmin=-0.3, vmax=1.1, **options
    )
    if beneath is not None:
        axis.imshow(
            picture(np.tile(beneath, (len(shown), 1))), cmap="Greens", vmin=0, vmax=2, **options
        )
    image = axis.imshow(picture(shown), **colors, **options)
    if background and opacity is not None:
        # An array of alphas is lost in SVG files, unless it is part of the pixels' colors.
        pixels = image.to_rgba(image.get_array())
        pixels[..., 3] *= np.nan_to_num(picture(opacity))
        image.set_data(pixels)
    return figure, image


def _peak_slices(strength: np.ndarray, space: Volume, affine: np.ndarray) -> list[int]:
    known = np.isfinite(strength)
    if not known.any():
        return []
    # A thresholded map has its clusters already. Of a full one, the top percent is taken.
    marked = known if known.mean() < 0.2 else strength >= np.nanquantile(strength, 0.99)
    peaks = find_clusters(strength, marked, space)[["x", "y", "z"]].to_numpy(float)
    return list(np.rint(nib.affines.apply_affine(np.linalg.inv(affine), peaks)[:, 2]).astype(int))


def _choose_slices(peaks: list[int], heights: np.ndarray, count: int, gap: int) -> list[int]:
    """Those of the peaks first, then whichever lie farthest from the ones already chosen."""
    chosen: list[int] = []
    areas = np.bincount(heights)
    # A slice with hardly any brain in it would show nothing.
    for peak in (peak for peak in peaks if areas[peak] > 0.05 * areas.max()):
        if len(chosen) < count and all(abs(peak - other) > gap for other in chosen):
            chosen.append(peak)
    others = np.arange(int(np.quantile(heights, 0.06)), int(np.quantile(heights, 0.97)) + 1)
    chosen = chosen or [int(np.median(heights))]
    while len(chosen) < count:
        gaps = np.abs(others[:, None] - chosen).min(axis=1)
        if not gaps.any():
            break
        chosen.append(others[gaps.argmax()])
    return sorted(chosen)


def _anatomy(
    mask: np.ndarray, affine: np.ndarray, box: tuple, z: int, background: Any
) -> np.ndarray:
    if background is None:
        return mask[box][:, :, z] * 0.85
    sizes = mask[box].shape[:2]
    # The anatomy is sampled more finely than the map, at the centers of its own pixels.
    zoom = int(np.ceil(nib.affines.voxel_sizes(affine)[0] / _ANATOMY_MM))
    steps = [
        part.start - 0.5 + (np.arange(n * zoom) + 0.5) / zoom
        for part, n in zip(box, sizes, strict=True)
    ]
    points = np.stack(np.meshgrid(*steps, [z], indexing="ij"), axis=-1)[:, :, 0]
    voxels = nib.affines.apply_affine(np.linalg.inv(background.affine) @ affine, points)
    return map_coordinates(np.asarray(background.dataobj), np.moveaxis(voxels, -1, 0), order=1)


def choose_background(bg_img: Any, mni: bool) -> Any:
    """An anatomical image with values from 0 to 1, or None."""
    if bg_img is not None:
        return _scaled(bg_img)
    return _template() if mni else None


@lru_cache(1)
def _scaled(source: Any) -> Any:
    image = nib.load(source) if isinstance(source, str | os.PathLike) else source
    values = np.nan_to_num(nib.squeeze_image(image).get_fdata(dtype=np.float32))
    # A few very bright voxels, such as vessels, must not darken all the rest.
    brightest = np.percentile(values[::3, ::3, ::3], 99.5)
    return nib.Nifti1Image((values / max(brightest, 1e-12)).clip(0, 1), image.affine)


@cache
def _template() -> Any:
    """The MNI template that comes with nilearn."""
    # Importing nilearn would take as long as drawing a whole report, so its file is looked up.
    package = find_spec("nilearn")
    assert package and package.origin
    path = Path(package.origin).parent / _TEMPLATE
    if not path.exists():
        from nilearn.datasets import MNI152_FILE_PATH

        path = MNI152_FILE_PATH
    values = read_volume(path).astype(np.float32)
    values /= values.max()
    return nib.Nifti1Image(values, load_image(path).affine)
