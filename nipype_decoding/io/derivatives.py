"""The output folder: a BIDS derivative dataset."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from nipype_decoding import __version__
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import atomically, read_json, write_json
from nipype_decoding.core.patterns import Patterns, as_samples
from nipype_decoding.core.samples import MEAN_COLUMNS, describe_samples
from nipype_decoding.core.spaces import Grid, Surface, Volume
from nipype_decoding.core.storage import describe_sensors, load_patterns
from nipype_decoding.core.tables import FilePath, write_table
from nipype_decoding.io import format1
from nipype_decoding.io.description import NAME, describe_dataset
from nipype_decoding.io.names import Entities, join_entities

FORMAT_VERSION = 2
_LIBRARIES = ("nipype", "nibabel", "numba", "numpy", "scipy", "pandas", "scikit-learn", "nilearn")


@dataclass(frozen=True)
class Result:
    """The files that share one stem: a sidecar, a table and, for maps, an image."""

    sidecar: Path
    table: Path
    image: Path | None

    @cached_property
    def entities(self) -> Entities:
        """The parts of the name."""
        *pairs, suffix = self.sidecar.stem.split("_")
        return dict(pair.split("-", 1) for pair in pairs if "-" in pair) | {"suffix": suffix}

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The content of the sidecar, in today's format."""
        content = read_json(self.sidecar)
        written_in = content.get("FormatVersion", FORMAT_VERSION)
        if written_in > FORMAT_VERSION:
            raise InputError(f"{self.sidecar} was written by a later release. Upgrade {NAME}.")
        return format1.upgrade(content, self.entities) if written_in == 1 else content

    @cached_property
    def chance(self) -> float:
        """The chance level of the first map; 0 where it has none."""
        return self.frame().get("chance", [0])[0]

    @property
    def roots(self) -> dict[str, Path]:
        """The folder of each dataset that its inputs were in. The output folder's name is empty."""
        # A participant's files are in sub-01/func, and a group's one level higher.
        output_dir = self.sidecar.parents[2 if "sub" in self.entities else 1]
        links = {"": ".", **self.metadata.get("DatasetLinks", {})}
        return {name: Path(os.path.normpath(output_dir / link)) for name, link in links.items()}

    @property
    def path(self) -> Path:
        """The file that holds the values."""
        return self.image or self.table

    @property
    def files(self) -> list[str]:
        """All of them, the sidecar first."""
        return [str(path) for path in (self.sidecar, self.table, self.image) if path]

    def patterns(self) -> Patterns:
        """The maps or regions."""
        return load_patterns(self.path, self.table)

    def frame(self) -> pd.DataFrame:
        """The table."""
        return as_samples(self.table)

    def remove(self) -> None:
        """Delete its files. Without its sidecar it no longer counts, so that goes first."""
        for path in self.files:
            Path(path).unlink(missing_ok=True)


def owner_of(entities: Entities) -> str:
    """``sub-01``, ``group`` or ``group-young``: the name of a folder, and of its report."""
    if "sub" in entities:
        return f"sub-{entities['sub']}"
    return f"group-{entities['group']}" if entities.get("group") else "group"


def folder_of(output_dir: FilePath, owner: str) -> Path:
    """Where a participant's or a group's results go."""
    return Path(output_dir, owner, "func" if owner.startswith("sub-") else "").absolute()


def list_results(output_dir: FilePath, owner: str) -> list[Result]:
    """Every finished result of a participant or of a group."""
    # Hidden files are drafts, or the file manager's.
    return as_results(sorted(folder_of(output_dir, owner).glob("[!.]*")))


def as_results(files: Iterable[FilePath]) -> list[Result]:
    """Group files by stem. The sidecar is written last, so a result without one is unfinished."""
    by_name = {path.name: path for path in map(Path, files)}
    results = []
    for stem in (name.removesuffix(".json") for name in by_name if name.endswith(".json")):
        image = by_name.get(stem + Volume.extension) or by_name.get(stem + Surface.extension)
        # A map needs its image, and nothing else has one.
        if f"{stem}.tsv" in by_name and bool(image) == stem.endswith("_statmap"):
            results.append(Result(by_name[f"{stem}.json"], by_name[f"{stem}.tsv"], image))
    return results


def having(results: Iterable[Result], **entities: Any) -> list[Result]:
    """The results whose names have these entities. None stands for one that is absent."""
    return [
        result
        for result in results
        if all(result.entities.get(key) == value for key, value in entities.items())
    ]


def save_result(
    patterns: Patterns, output_dir: FilePath, entities: Entities, metadata: Mapping[str, Any]
) -> list[Path]:
    """Write each statistic in `patterns` as a ``statmap`` or as ``regions``."""
    if "statistic" not in patterns.samples:
        raise InputError("Results are named by their 'statistic' column, which these lack.")
    written = []
    present = list(patterns.samples["statistic"].unique())
    # A mean's standard error and interval are columns of its table, and not files of their own.
    beside_mean = [name for name in MEAN_COLUMNS if name in present]
    for statistic in (name for name in present if name not in beside_mean):
        part = patterns.select(statistic=statistic)
        # Columns that belong to other statistics are empty here.
        part = part.replace(samples=part.samples.dropna(axis="columns", how="all"))
        writers: dict[str, Callable[[Path], None]] = {}
        if isinstance(part.space, Grid):
            suffix = "statmap"
            writers[part.space.extension] = partial(part.space.write, part.values)
            writers[".tsv"] = partial(write_table, part.samples)
        else:
            suffix = "regions"
            table = part.to_table()
            for name in beside_mean if statistic == "mean" else ():
                table[name] = patterns.select(statistic=name).values.ravel()
            writers[".tsv"] = partial(write_table, table)
        sidecar = {**metadata, **describe_sensors(part.space)}
        if statistic == "patterns":  # These are analyzed further, so their columns' roles matter.
            sidecar |= describe_samples(part.samples, part.roles)
        written += _save(writers, output_dir, entities | {"stat": statistic}, suffix, sidecar)
    return written


def save_table(
    table: pd.DataFrame,
    output_dir: FilePath,
    entities: Entities,
    suffix: str,
    metadata: Mapping[str, Any],
) -> list[Path]:
    """Write a plain table with its sidecar."""
    return _save({".tsv": partial(write_table, table)}, output_dir, entities, suffix, metadata)


def _save(
    writers: Mapping[str, Callable[[Path], None]],
    output_dir: FilePath,
    entities: Entities,
    suffix: str,
    metadata: Mapping[str, Any],
) -> list[Path]:
    for text in (*entities, *entities.values(), suffix):
        if not re.fullmatch("[a-zA-Z0-9+]+", str(text)):
            raise InputError(f"'{text}' cannot be part of a BIDS name. Use letters and digits.")
    describe_dataset(Path(output_dir), metadata.get("DatasetLinks", {}))
    # A group's label names its folder, and BIDS has no entity for it.
    named = {key: value for key, value in entities.items() if key != "group"}
    stem = folder_of(output_dir, owner_of(entities)) / f"{join_entities(named)}_{suffix}"
    sidecar = Path(f"{stem}.json")
    content = {**metadata, "FormatVersion": FORMAT_VERSION, "Versions": _versions()}
    # The sidecar's draft is moved into place last, when this block ends.
    with atomically(sidecar) as sidecar_draft:
        write_json(content, sidecar_draft)
        if sidecar.exists() and sidecar.read_bytes() != sidecar_draft.read_bytes():
            sidecar.unlink()  # If the run dies now, new values must not pass for the old settings.
        for extension, write in writers.items():
            with atomically(Path(f"{stem}{extension}")) as draft:
                write(draft)
    return [*(Path(f"{stem}{extension}") for extension in writers), sidecar]


@cache
def _versions() -> dict[str, str]:
    return {NAME: __version__} | {name: version(name) for name in _LIBRARIES}
