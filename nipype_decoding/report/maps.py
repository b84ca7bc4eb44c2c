"""Figures of brain maps."""

import warnings
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from nibabel.affines import apply_affine

from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.peaks import values_at
from nipype_decoding.core.group.smoothing import smooth
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Surface, Volume
from nipype_decoding.core.spaces.mesh import BUNDLED
from nipype_decoding.report.canvas import (
    COLORS,
    PAGE_WIDTH,
    add_colorbar,
    axis_label,
    diverging,
    note_omitted,
    short,
    styled,
)
from nipype_decoding.report.labels import chance_of, describe_maps, read_legend
from nipype_decoding.report.slices import choose_background, draw_slices
from nipype_decoding.report.surfaces import draw_surfaces

_MOST_ROWS = 8
_MOST_TIMES = 14
_MOST_IN_LEGEND = 12


@styled
def plot_maps(
    maps: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "accuracy",
    mni: bool = False,
    under: Patterns | None = None,
    bg_img: Any = None,
    ax: Any = None,
    title: str | None = None,
    cmap: Any = None,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """Draw axial slices through the strongest peaks, or four views of the inflated cortex.

    Parameters
    ----------
    maps
        In a volume, whose left is drawn on the left; or on a surface.
    p
        Their p-values. Only significant voxels are then drawn.
    label
        What the values are.
    mni, bg_img
        Draw on the MNI template, or on this anatomical image. By default on the mask.
    under
        Other p-values, whose significant voxels are drawn beneath in green.
    ax, title, cmap, vmin, vmax
        The axes to draw in, a heading, and the colors with their limits.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import nibabel as nib
    >>> image = nib.Nifti1Image(np.random.default_rng(0).random((9, 9, 9, 1)), np.eye(4))
    >>> maps = Patterns.from_image(image, {"chance": [0.5]})
    >>> plot_maps(maps, cmap="viridis").axes[1].get_ylabel()
    'accuracy'
    """
    # Many times go from left to right. A few maps go one below the other.
    is_over_time = len(maps) > 3 and "time" in maps.samples
    values = thresholded(maps, p)
    chance = float(chance_of(maps).mean())
    rows = strongest_rows(values - chance, _MOST_TIMES if is_over_time else _MOST_ROWS)
    shown = values[rows]
    given = {"cmap": cmap, "vmin": vmin, "vmax": vmax}
    colors = colors_of(shown[np.isfinite(shown)], chance, p is not None)
    colors |= {name: value for name, value in given.items() if value is not None}
    beneath = None
    if under is not None and isinstance(maps.space, Volume):
        is_marked = (values_at(under, maps.space.sites) <= ALPHA).any(axis=0)
        beneath = np.where(is_marked, 1, np.nan)
    figure, image = _draw(
        maps.take(rows).replace(values=shown),
        colors,
        ax,
        strength=shown - chance if p is None else np.abs(shown - chance),
        wide=is_over_time,
        background=choose_background(bg_img, mni),
        beneath=beneath,
        opacity=None if p is not None else opacity_of(shown, chance, colors["vmax"]),
    )
    if np.isfinite(shown).any():
        add_colorbar(image, [ax or figure.axes[0]], label)
    if title:
        figure.suptitle(title)
    note_omitted(figure, len(rows), len(maps), "maps, the strongest")
    return figure


def strongest_rows(effects: np.ndarray, most: int) -> np.ndarray:
    """The positions of the maps with the highest peaks, in their own order."""
    peaks = np.nan_to_num(np.abs(effects)).max(axis=1)
    return np.sort(np.argsort(-peaks, kind="stable")[:most])


def _draw(maps: Patterns, colors: dict[str, Any], ax: Any, **slicing: Any) -> tuple[Figure, Any]:
    names = [short(name, 40).replace(", ", "\n") for name in describe_maps(maps.samples)]
    if isinstance(maps.space, Surface):
        return draw_surfaces(maps.space, maps.values, names, colors, ax)
    if isinstance(maps.space, Volume):
        return draw_slices(maps.space, maps.values, names, colors, ax, **slicing)
    raise InputError("These patterns are regions. Use plot_regions.")


@styled
def plot_labels(maps: Patterns, *, mni: bool = False, bg_img: Any = None) -> Figure:
    """Maps of whole numbers, such as regions or preferred classes, which a ``legend`` names."""
    names = read_legend(maps)
    palette = COLORS if len(names) <= len(COLORS) else colormaps["tab20"].colors  # type: ignore[attr-defined]
    by_number = [palette[number % len(palette)] for number in range(max(names))]

    # Each whole number then lies in the middle of its color's range.
    colors = {"cmap": ListedColormap(by_number), "vmin": 0.5, "vmax": max(names) + 0.5}
    values = np.where(maps.values > 0, maps.values, np.nan)
    # Slices should pass through the middle of the labels.
    depth = smooth(maps.replace(values=(maps.values > 0).astype(float)), 12.0).values
    strength = np.where(maps.values > 0, depth, np.nan)
    background = choose_background(bg_img, mni)
    figure, _ = _draw(
        maps.replace(values=values), colors, None, strength=strength, background=background
    )
    if len(names) <= _MOST_IN_LEGEND:
        handles = [Patch(color=by_number[key - 1], label=short(names[key])) for key in names]
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(names) // 4))
        figure.legend(handles=handles, loc="outside lower center", ncols=4, fontsize=7)
    return figure


def summarize_significant(maps: Patterns, p: Patterns) -> Patterns:
    """One map of each voxel's strongest significant value."""
    # -1 loses to any significant effect.
    effects = np.where(p.values <= ALPHA, np.abs(maps.values - chance_of(maps)), -1)
    best = np.take_along_axis(maps.values, effects.argmax(axis=0)[None], axis=0)
    values = np.where(effects.max(axis=0) >= 0, best, np.nan)
    return Patterns(values, {"chance": [chance_of(maps).mean()]}, maps.space)


@styled
def plot_glass(summary: Patterns, label: str) -> Figure:
    """nilearn's glass brain of one thresholded map in MNI space."""
    from nilearn.plotting import plot_glass_brain  # Two seconds to import.

    assert isinstance(summary.space, Volume)
    chance = float(chance_of(summary)[0, 0])
    effects = summary.values - chance
    colors = colors_of(summary.values[np.isfinite(summary.values)], chance, is_thresholded=True)
    figure = Figure((PAGE_WIDTH, 1.9))
    with warnings.catch_warnings(action="ignore"):
        plot_glass_brain(
            summary.space.to_image(np.nan_to_num(effects), np.float32(0)).slicer[..., 0],
            display_mode="lyrz",
            figure=figure,
            axes=figure.add_axes((0, 0, 0.9, 1), frame_on=False),
            colorbar=False,
            plot_abs=False,
            threshold=1e-12,
            resampling_interpolation="nearest",
            cmap=colors["cmap"],
            vmin=colors["vmin"] - chance,
            vmax=colors["vmax"] - chance,
        )

    # nilearn drew the effects about zero, so the color bar is made apart, in the real unit.
    scale = ScalarMappable(Normalize(colors["vmin"], colors["vmax"]), colors["cmap"])
    bar = figure.colorbar(
        scale, cax=figure.add_axes((0.905, 0.15, 0.012, 0.7)), label=axis_label(label)
    )
    heavy: list[Any] = [bar.solids, *figure.findobj(PathPatch)]
    for artist in heavy:  # The outlines would take 300 kB.
        artist.set_rasterized(True)
    return figure


def project_to_cortex(summary: Patterns) -> Patterns:
    """An MNI volume's values at fsaverage5's vertices. The two spaces agree to a few mm."""
    assert isinstance(summary.space, Volume)
    cortex = Surface.from_mesh(BUNDLED)
    voxels = apply_affine(np.linalg.inv(summary.space.affine), cortex.coordinates_mm)
    # Each vertex takes the value of the nearest voxel.
    features = summary.space.features_at(np.rint(voxels).astype(int))
    values = np.where(features >= 0, summary.values[:, features], np.nan)
    return Patterns(values, summary.samples, cortex)


def colors_of(values: np.ndarray, chance: float, is_thresholded: bool) -> dict[str, Any]:
    """Warm colors for significant values above chance, cool ones below, and otherwise both."""
    colors = diverging(values, chance)
    if is_thresholded and (values >= chance).all():
        return colors | {"cmap": "autumn", "vmin": chance}
    if is_thresholded and (values <= chance).all():
        return colors | {"cmap": "cool_r", "vmax": chance}
    return colors


def thresholded(maps: Patterns, p: Patterns | None) -> np.ndarray:
    """The maps' values, with NaN where they are not significant."""
    return maps.values if p is None else np.where(p.values <= ALPHA, maps.values, np.nan)


def opacity_of(values: np.ndarray, chance: float, highest: float) -> np.ndarray:
    """In a map without a threshold, the anatomy shows through where values are near chance."""
    return np.clip(1.8 * np.abs(values - chance) / (highest - chance), 0, 1)
