"""The data of the interactive viewers, which ``viewer.js`` draws.

A page holds its anatomy once and each map as a byte per voxel, so every map can have a viewer.
"""

import base64
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
from isal import isal_zlib
from matplotlib import colormaps

from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Volume
from nipype_decoding.report.labels import chance_of, describe_maps
from nipype_decoding.report.maps import colors_of, opacity_of, strongest_rows, thresholded
from nipype_decoding.report.slices import choose_background

MOST_MAPS = 36
_N_LEVELS = 255  # Level 0 stands for no value.
_ANATOMY_MM = 2
_MARGIN_MM = 8


class Viewer(NamedTuple):
    """What the script needs, as JSON."""

    maps: dict[str, Any]
    anatomy: dict[str, Any]


def view_maps(
    maps: Patterns, p: Patterns | None, *, label: str, mni: bool = False, bg_img: Any = None
) -> Viewer:
    """A viewer of up to `MOST_MAPS` maps, the strongest. With `p`, of their significant voxels."""
    space = maps.space
    assert isinstance(space, Volume)
    chance = float(chance_of(maps).mean())
    values = thresholded(maps, p)
    rows = strongest_rows(values - chance, MOST_MAPS)
    values = values[rows]
    colors = colors_of(values[np.isfinite(values)], chance, is_thresholded=p is not None)

    # Each value becomes one of the levels, and the page looks up that level's color and text.
    scale = np.linspace(colors["vmin"], colors["vmax"], _N_LEVELS)
    levels = np.rint((values - scale[0]) / (scale[1] - scale[0])) + 1
    grids = np.zeros((len(rows), *space.mask.shape), np.uint8)
    grids[:, space.mask] = np.nan_to_num(levels)
    palette = colormaps[colors["cmap"]](np.linspace(0, 1, _N_LEVELS), bytes=True)
    if p is None:
        palette[:, 3] = 255 * opacity_of(scale, chance, colors["vmax"])

    effects = np.nan_to_num(np.abs(values - chance))
    low = space.coordinates_mm.min(axis=0).round() - _MARGIN_MM
    high = space.coordinates_mm.max(axis=0).round() + _MARGIN_MM
    names = describe_maps(maps.samples)
    data = {
        "maps": _packed(grids, space.affine),
        "names": [names[row] for row in rows],
        "first": int(effects.max(axis=1).argmax()),
        "peaks_mm": space.coordinates_mm[effects.argmax(axis=1)].tolist(),
        "bounds_mm": [low.tolist(), high.tolist()],
        "label": label,
        "values": ["", *(f"{value:.2g}" for value in scale)],
        "colors": [[0, 0, 0, 0], *palette.tolist()],
    }
    return Viewer(data, _anatomy(space, choose_background(bg_img, mni)))


def _anatomy(space: Volume, background: Any) -> dict[str, Any]:
    if background is None:
        return _packed(space.mask * np.uint8(210), space.affine)
    sizes_mm = nib.affines.voxel_sizes(background.affine)
    steps = np.maximum(1, np.rint(_ANATOMY_MM / sizes_mm)).astype(int)
    brightness = np.asarray(background.dataobj)[:: steps[0], :: steps[1], :: steps[2]]
    # Thirty-two grays look like many more, and take half the room.
    grays = np.where(brightness > 0.05, 54 + 6 * np.rint(31 * brightness), 0)
    return _packed(grays.astype(np.uint8), background.affine @ np.diag([*steps, 1]))


def _packed(levels: np.ndarray, affine: np.ndarray) -> dict[str, Any]:
    # At isal's level 3 the bytes depend on the content alone.
    compressed = isal_zlib.compress(levels.tobytes("C"), 3)
    return {
        "shape": levels.shape[-3:],
        "to_voxel": np.linalg.inv(affine)[:3].tolist(),
        "data": base64.b64encode(compressed).decode(),
    }
