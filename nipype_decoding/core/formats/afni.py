"""AFNI: a stats bucket from 3dDeconvolve or 3dREMLfit, read by its sub-bricks' labels."""

import re
import shlex
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.formats.listing import Listing
from nipype_decoding.core.images import files_of_image, load_image
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath

_AFNI_EXTENSION = 4
_BETA = re.compile(r"(.+?)(?<!_GLT)#(\d+)_Coef")


def list_afni(buckets: FilePath | Sequence[FilePath], matrix: FilePath | None = None) -> Listing:
    """One sample per ``_Coef`` sub-brick. Several buckets are one run each.

    A single bucket's runs come from its design `matrix`: by default the ``.xmat.1D`` file beside it
    that has the same regressors. Each regressor belongs to the run in which it is largest.
    """
    paths = [Path(buckets)] if isinstance(buckets, str | PathLike) else list(map(Path, buckets))
    tables = [_betas(path) for path in paths]
    files = [file for path in paths for file in files_of_image(path)]
    if len(paths) > 1:
        tables = [table.assign(run=run) for run, table in enumerate(tables, start=1)]
    else:
        candidates = [Path(matrix)] if matrix else sorted(paths[0].parent.glob("*.xmat.1D"))
        for candidate in candidates:
            runs = _runs_of_regressors(candidate, tables[0])
            if runs is not None:
                tables[0] = tables[0].assign(run=runs)
                files.append(candidate)
                break
    space = Volume.grid_of(paths[0])
    samples = pd.concat(tables, ignore_index=True)
    return Listing(
        program="AFNI",
        samples=samples[[name for name in ("run", "condition", "repeat") if name in samples]],
        space=space,
        read=lambda: np.vstack(
            [space.read(path)[table.index] for path, table in zip(paths, tables, strict=True)]
        ),
        files=files,
    )


def has_labels(path: FilePath) -> bool:
    """Whether an image is an AFNI bucket with betas in it."""
    return any(map(_BETA.fullmatch, _labels(Path(path))))


def _labels(path: Path) -> list[str]:
    header = load_image(path).header
    if hasattr(header, "get_volume_labels"):
        return header.get_volume_labels() or []
    for extension in getattr(header, "extensions", ()):
        if extension.get_code() == _AFNI_EXTENSION:
            # In a NIfTI file the labels stand in AFNI's XML extension, parted by tildes.
            text = extension.get_content().decode(errors="replace")
            found = re.search(r'atr_name="BRICK_LABS"\s*>(.*?)</AFNI_atr>', text, re.DOTALL)
            # A long value is cut into several quoted parts.
            return "".join(re.findall(r'"([^"]*)"', found[1])).split("~") if found else []
    return []


def _betas(path: Path) -> pd.DataFrame:
    """The ``condition`` and ``repeat`` of each beta, by its position in the bucket."""
    matches = {i: _BETA.fullmatch(label) for i, label in enumerate(_labels(path))}
    rows = {i: (match[1], int(match[2])) for i, match in matches.items() if match}
    if not rows:
        raise InputError(f"{path} has no sub-brick with a label such as face#0_Coef.")
    return pd.DataFrame.from_dict(rows, orient="index", columns=["condition", "repeat"])


def _runs_of_regressors(path: Path, betas: pd.DataFrame) -> np.ndarray | None:
    """None unless this matrix has all the betas' regressors, each within one run."""
    header = dict(re.findall(r'^#\s+(\w+)\s*=\s*(".*")\s*$', path.read_text(), re.MULTILINE))
    header = {name: shlex.split(value)[0] for name, value in header.items() if value != '""'}
    columns = pd.Index(label.strip() for label in header.get("ColumnLabels", "").split(";"))
    wanted = betas["condition"] + "#" + betas["repeat"].astype(str)
    if not wanted.isin(columns).all() or not {"RunStart", "GoodList"} <= set(header):
        return None

    # The matrix has no rows for censored volumes. GoodList names the others, as in 0..40,43..99.
    spans = [list(map(int, part.split(".."))) for part in header["GoodList"].split(",")]
    volumes = np.concatenate([np.arange(span[0], span[-1] + 1) for span in spans])
    run_of_row = np.searchsorted(list(map(int, header["RunStart"].split(","))), volumes, "right")
    energies = np.loadtxt(path, ndmin=2)[:, [list(columns).index(name) for name in wanted]] ** 2
    by_run = pd.DataFrame(energies).groupby(run_of_row).sum()
    return by_run.idxmax().to_numpy() if (by_run.max() >= 0.99 * by_run.sum()).all() else None
