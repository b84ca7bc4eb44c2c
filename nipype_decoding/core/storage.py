"""Patterns on disk: their values, a table of samples, and a sidecar that describes the table."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, concerning
from nipype_decoding.core.files import atomically, read_json, write_json
from nipype_decoding.core.images import count_volumes, load_image
from nipype_decoding.core.patterns import Patterns, value_column
from nipype_decoding.core.samples import MEAN_COLUMNS, describe_samples, read_samples
from nipype_decoding.core.spaces import Features, Grid, Surface, Volume
from nipype_decoding.core.spaces.surface_files import describe_surface, is_surface
from nipype_decoding.core.tables import FilePath, column, numbers, write_table

_MATRIX = ".npy"
_TABLE = ".tsv"
_SENSORS = "SensorPositions"
_EXTENSIONS = (Surface.extension, Volume.extension, _MATRIX, _TABLE)


def usual_extension(patterns: Patterns) -> str:
    """An image for maps, a table for regions' results, and else a NumPy matrix."""
    if isinstance(patterns.space, Grid):
        return patterns.space.extension
    return _TABLE if "statistic" in patterns.samples else _MATRIX


def sibling(path: FilePath, ending: str) -> Path:
    """The file that has `path`'s name, with `ending` in place of its extension."""
    name = Path(path).name
    # Path.suffix would take only the last part of ".nii.gz".
    extension = next(filter(name.endswith, _EXTENSIONS), Path(path).suffix)
    return Path(path).with_name(name.removesuffix(extension) + ending)


def save_patterns(
    patterns: Patterns, path: FilePath, metadata: Mapping[str, Any] | None = None
) -> list[Path]:
    """Write the files of `Patterns.save`, with `metadata` in the sidecar. The values come first."""
    path = _with_extension(patterns, Path(path))
    sidecar = dict(metadata or {}) | describe_samples(patterns.samples, patterns.roles)

    # First plan every file, and then write them.
    writers: dict[Path, Callable[[Path], None]] = {}
    if path.suffix == _TABLE:
        writers[path] = partial(write_table, patterns.to_table())
    else:
        writers[path] = partial(_write_values, patterns.space, patterns.values)
        writers[sibling(path, _TABLE)] = partial(write_table, patterns.samples)
    if path.suffix == _MATRIX and isinstance(patterns.space, Features):
        sidecar["Features"] = list(patterns.space.names)
    sidecar |= describe_sensors(patterns.space)
    if patterns.noise is not None:
        # As a matrix, because a thousand compressed volumes are slow to write and to read.
        noise_path = sibling(path, f"_noise{_MATRIX}")
        writers[noise_path] = partial(_write_matrix, _noise_to_save(patterns))
        sidecar["NoiseFile"] = noise_path.name
    writers[sibling(path, ".json")] = partial(write_json, sidecar)
    for destination, write in writers.items():
        with atomically(destination) as draft:
            write(draft)
    return list(writers)


def describe_sensors(space: Grid | Features) -> dict[str, Any]:
    """The entry of a sidecar that keeps the sensors' positions, if there are any."""
    positions = getattr(space, "positions", None)
    if positions is None:
        return {}
    cells = positions.astype(object)
    # JSON has no NaN.
    cells[np.isnan(positions)] = None
    return {_SENSORS: cells.tolist()}


def _features(names: Any, path: FilePath) -> Features:
    sidecar = sibling(path, ".json")
    positions = read_json(sidecar).get(_SENSORS) if sidecar.is_file() else None
    return Features(tuple(names), positions=positions and np.array(positions, float))


def _with_extension(patterns: Patterns, path: Path) -> Path:
    usual = usual_extension(patterns)
    allowed = (usual,) if isinstance(patterns.space, Grid) else (_TABLE, _MATRIX)
    if path.name.endswith(allowed):
        return path
    if path.name.endswith((*_EXTENSIONS, ".nii")):
        raise InputError(f"{path}: these patterns are saved as {' or '.join(allowed)}.")
    return path.with_name(path.name + usual)


def _noise_to_save(patterns: Patterns) -> np.ndarray:
    """A voxel that has no value is background once it is in an image, so its noise goes too."""
    assert patterns.noise is not None
    present = np.isfinite(patterns.values).any(axis=0)
    if present.all() or not isinstance(patterns.space, Grid):
        return patterns.noise
    return patterns.noise.compress(present, axis=1)


def _write_values(space: Grid | Features, values: np.ndarray, path: Path) -> None:
    if isinstance(space, Grid):
        space.write(values, path)
    else:
        _write_matrix(values, path)


def _write_matrix(values: np.ndarray, path: Path) -> None:
    with path.open("wb") as stream:
        np.save(stream, values, allow_pickle=False)


def load_patterns(path: FilePath, samples: FilePath | None = None) -> Patterns:
    """Read what `save_patterns` wrote, or any image. Without `samples`, volumes are numbered."""
    if Path(path).suffix == _TABLE:
        return _with_noise(_load_regions(path), path)
    if Path(path).suffix == _MATRIX:
        names = read_json(sibling(path, ".json"))["Features"]
        values = np.load(path, allow_pickle=False)
        patterns = Patterns(values, samples or sibling(path, _TABLE), _features(names, path))
        return _with_noise(patterns, path)
    table = samples or pd.DataFrame({"volume": range(count_maps(path))})
    read = Patterns.from_surface if is_surface(path) else Patterns.from_image
    return _with_noise(read(path, table), path)


def _with_noise(patterns: Patterns, path: FilePath) -> Patterns:
    sidecar = sibling(path, ".json")
    name = read_json(sidecar).get("NoiseFile") if sidecar.is_file() else None
    if not name:
        return patterns
    try:
        noise = np.load(sidecar.with_name(name), allow_pickle=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{sidecar} names a noise estimate that cannot be read ({error}). Copy {name} along "
            "with the patterns."
        ) from None
    with concerning(sidecar.with_name(name)):
        return patterns.replace(noise=noise)


def _load_regions(path: FilePath) -> Patterns:
    table, roles = read_samples(path)
    with concerning(path):
        regions = column(table, "region").astype(str)
        names = regions.unique()
        # The table has a row per map and region, and the regions vary fastest.
        if not len(names) or list(regions) != list(names) * (len(table) // len(names)):
            raise InputError("every map must list the same regions in the same order.")
        value_name = value_column(table)
        values = numbers(table, value_name, allow_infinite=True).to_numpy()
    # So each map's labels stand in the row of its first region.
    rows = table.iloc[:: len(names)].drop(columns=["region", value_name])
    rows = rows.drop(columns=list(MEAN_COLUMNS), errors="ignore")
    return Patterns(values.reshape(-1, len(names)), rows, _features(names, path), roles=roles)


def count_maps(source: Any) -> int:
    """The number of volumes, or of maps on a surface."""
    return describe_surface(source)[0] if is_surface(source) else count_volumes(load_image(source))
