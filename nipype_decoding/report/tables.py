"""Tables that summarize results."""

from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.analyses.activation import region_map
from nipype_decoding.core.choices import ALPHA
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.group.peaks import find_clusters, values_at
from nipype_decoding.core.neighborhoods import Regions
from nipype_decoding.core.patterns import Patterns, group_rows, set_columns
from nipype_decoding.core.spaces import Grid
from nipype_decoding.report.labels import chance_of, describe_maps, read_legend

_PEAKS_PER_CLUSTER = 3
_PEAKS_APART_MM = 8.0


def peak_table(
    maps: Patterns,
    p: Patterns | None = None,
    *,
    label: str = "accuracy",
    most: int | None = None,
    regions: Regions | Patterns | None = None,
) -> pd.DataFrame:
    """List each cluster's peak, and up to two lesser ones that lie 8 mm or more apart.

    Parameters
    ----------
    maps
        In a volume or on a surface. Each set has clusters of its own, over all of its times.
    p
        Clusters are of the significant voxels. Without it, they are of the most extreme percent.
    label
        What the values are.
    most
        Clusters per set. By default all significant ones, or else ten.
    regions
        An atlas, for the name of each peak's place; or a saved map of ``parcels``.

    Returns
    -------
    pandas.DataFrame
        A cluster's size and p stand in the row of its main peak.

    Examples
    --------
    >>> import nibabel as nib
    >>> values = np.full((9, 9, 9, 1), 0.5)
    >>> values[2, 3, 4] = 0.9
    >>> maps = Patterns.from_image(nib.Nifti1Image(values, np.eye(4)), {"chance": [0.5]})
    >>> peak_table(maps).loc[0, ["x (mm)", "y (mm)", "z (mm)"]].tolist()
    [2.0, 3.0, 4.0]
    """
    space = maps.space
    if not isinstance(space, Grid):
        raise InputError("These patterns are regions, which have no peaks. Use .to_table().")
    # For a correlation with reaction time, the effect is the negative one.
    strength = (maps.values - chance_of(maps)) * (-1 if label == "rho" else 1)
    places = _place_names(maps, regions) if regions is not None else None
    names = describe_maps(maps.samples)
    peaks = []
    for rows in group_rows(maps.samples, set_columns(maps.samples)):
        if np.isnan(strength[rows]).all():
            continue
        if p is None:
            marked = strength[rows] >= np.nanquantile(strength[rows], 0.99)
        else:
            marked = p.values[rows] <= ALPHA
        # A cluster may span times. Each voxel counts with its best one.
        heights = np.where(marked, np.abs(strength[rows]), -np.inf)
        clusters = find_clusters(heights, marked, space).head(most or (None if p else 10))
        for number, members in enumerate(clusters["members"], start=1):
            for rank, feature in enumerate(_local_peaks(heights.max(axis=0), members, space)):
                row = rows[heights[:, feature].argmax()]
                peak: dict[str, Any] = {"map": names[row]} if len(maps) > 1 else {}
                # Lesser peaks are lettered: 1, 1a, 1b.
                peak["cluster"] = f"{number}{'' if rank == 0 else 'abc'[rank - 1]}"
                coordinates = space.coordinates_mm[feature].round(1) + 0.0
                peak |= dict(zip(["x (mm)", "y (mm)", "z (mm)"], coordinates, strict=True))
                peak |= {} if places is None else {"region": places[feature]}
                peak[label] = maps.values[row, feature]
                if rank == 0:
                    peak[space.unit] = len(members)
                if rank == 0 and p is not None:
                    peak["smallest corrected p"] = np.nanmin(p.values[np.ix_(rows, members)])
                peaks.append(peak)
    return pd.DataFrame(peaks).astype({space.unit: "Int64"} if peaks else {})


def _local_peaks(heights: np.ndarray, members: np.ndarray, space: Grid) -> list[int]:
    """The highest members that no neighbor exceeds."""
    inside = np.zeros(len(space), bool)
    inside[members] = True
    members = np.flatnonzero(inside)
    neighbors = space.subset(inside).neighbors(corners=True)

    # A neighbor outside the cluster is -1, and never wins.
    around = np.where(neighbors >= 0, heights[members][neighbors], -np.inf)
    summits = members[heights[members] >= around.max(axis=1, initial=-np.inf)]
    chosen: list[int] = []
    for feature in summits[np.argsort(-heights[summits], kind="stable")]:
        gaps = np.linalg.norm(space.coordinates_mm[chosen] - space.coordinates_mm[feature], axis=1)
        if (gaps >= _PEAKS_APART_MM).all():
            chosen.append(feature)
        if len(chosen) == _PEAKS_PER_CLUSTER:
            break
    return chosen


def _place_names(maps: Patterns, regions: Regions | Patterns) -> np.ndarray:
    assert isinstance(maps.space, Grid)
    if isinstance(regions, Regions):
        # Regions are laid out over the features that vary, and here all of them count.
        varying = Patterns(np.tile([[0.0], [1.0]], len(maps.space)), {"row": [0, 1]}, maps.space)
        regions = region_map(varying, regions)
    numbers = pd.Series(values_at(regions, maps.space.sites)[0])
    return numbers.map(read_legend(regions)).to_numpy()


def region_table(
    values: Patterns, p: Patterns | None, label: str, **more: np.ndarray
) -> pd.DataFrame:
    """One row per map and region. `more` holds further columns, shaped like the values."""
    table = values.to_table(label)
    times = [name for name in ("time", "train_time", "test_time") if name in table]
    table = table.filter(["region", *set_columns(values.samples), *times, label, "chance"])
    table = table.assign(**{name: np.ravel(column) for name, column in more.items()})
    return table if p is None else table.assign(**{"corrected p": p.values.ravel()})


def best_rows(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """Of a `region_table`, each region's and set's strongest time; the strongest region first."""
    keys = [name for name in table.columns[: table.columns.get_loc(label)] if name != "time"]
    effects = table[label] - table.get("chance", 0)
    effects = effects if label in ("accuracy", "distinctness") else effects.abs()
    ranked = table.loc[effects.sort_values(ascending=False, kind="stable").index]
    return ranked.drop_duplicates(keys)
