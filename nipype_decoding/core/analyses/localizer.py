"""Regions from a separate localizer task."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.glm.design import Design, check_estimable, make_design
from nipype_decoding.core.glm.effects import fixed_effects
from nipype_decoding.core.glm.model import Model, Run
from nipype_decoding.core.images import ImageLike
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid

THRESHOLD_P = 0.001
MAX_VOXELS = 250


def contrast_designs(
    runs: Sequence[Run], column: str, contrasts: Sequence[str], high_pass_s: float = 128.0
) -> list[Design]:
    """Designs whose samples are contrasts such as ``objects>noise`` or ``faces+bodies>houses``."""
    designs = []
    for run in runs:
        design = make_design(run, Model(column), high_pass_s)
        classes = design.samples[column]
        with concerning(run.source):
            check_estimable(design, np.ones(len(classes), bool))
            of_classes = np.array([_class_weights(contrast, classes) for contrast in contrasts])
        samples = pd.DataFrame({"contrast": contrasts})
        designs.append(replace(design, weights=of_classes @ design.weights, samples=samples))
    return designs


def _class_weights(contrast: str, classes: pd.Series) -> pd.Series:
    """The mean of the classes on the left, less that of those on the right."""
    sides = [[name.strip() for name in side.split("+")] for side in contrast.split(">")]
    if len(sides) != 2 or not {*sides[0], *sides[1]} <= set(classes):
        raise InputError(
            f"the contrast '{contrast}' must read A>B, with A and B from {listing(classes)}."
        )
    left, right = sides
    return classes.isin(left) / len(left) - classes.isin(right) / len(right)


def localize(
    images: Sequence[ImageLike],
    designs: Sequence[Design],
    space: Grid,
    noise_model: str = "ar1",
    num_threads: int | None = None,
) -> Patterns:
    """Each contrast's t-map."""
    return fixed_effects(images, designs, space, noise_model, num_threads).select(statistic="t")


def strongest_voxels(
    t: np.ndarray, n_voxels: int = MAX_VOXELS, threshold_p: float = THRESHOLD_P
) -> np.ndarray:
    """Mark each contrast's strongest voxels among those that pass. Each is chosen on its own."""
    chosen = np.zeros(t.shape, bool)
    for marks, values in zip(chosen, np.nan_to_num(t), strict=True):
        # A first level has so many degrees of freedom that t is as good as normal.
        passing = np.flatnonzero(values > -ndtri(threshold_p))
        marks[passing[np.argsort(-values[passing])[:n_voxels]]] = True
    if not chosen.any():
        raise InputError(
            f"No voxel of the localizer reaches p < {threshold_p:g}. Check its contrasts, or "
            "use an atlas."
        )
    return chosen
