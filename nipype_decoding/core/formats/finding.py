"""Telling from a path which program wrote the betas."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.formats import afni, feat, glmsingle, spm
from nipype_decoding.core.formats.listing import Listing, with_table
from nipype_decoding.core.images import files_of_image
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.patterns import Patterns, as_samples
from nipype_decoding.core.spaces import Grid, Surface, Volume
from nipype_decoding.core.spaces.surface_files import is_surface
from nipype_decoding.core.storage import count_maps, sibling
from nipype_decoding.core.tables import has_column


def list_betas(
    paths: Sequence[Path], table: Any = None, mask: Any = None, mesh: Any = None
) -> Listing:
    """SPM's, FEAT's, AFNI's or GLMsingle's betas, or any images, with the user's `table`."""
    first = paths[0]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
    if first.name == "SPM.mat" or (first / "SPM.mat").is_file():
        listing = _each_a_run([spm.list_spm(path) for path in paths])
    elif first.is_dir():
        listing = feat.list_feat(paths)
    elif first.suffix in glmsingle.ENDINGS:
        listing = glmsingle.list_glmsingle(first, mask)
    elif not is_surface(list(paths)) and afni.has_labels(first):
        listing = afni.list_afni(paths)
    else:
        listing = _list_images(paths, mesh)
    if table is None and listing.samples.columns.empty:
        # Plain images say nothing of themselves, so a table of the same name is looked for.
        table = sibling(first, ".tsv")
        if not table.is_file():
            raise InputError(
                f"{first} does not say what its betas are. Give a table with one row for each, "
                "and the columns 'run' and their labels."
            )
    return with_labels(listing, table)


def with_labels(listing: Listing, table: Any) -> Listing:
    """The listing, with the columns of the user's table in its samples."""
    if table is None:
        return listing
    samples = with_table(listing.samples, as_samples(table), listing.files[0])
    return replace(listing, samples=samples, files=[*listing.files, *filter(is_path, [table])])


def require_runs(listing: Listing) -> None:
    """Refuse betas that cannot be cross-validated."""
    if not has_column(listing.samples, "run") and not has_column(listing.samples, "fold"):
        raise InputError(
            f"{listing.files[0]} does not say which run each beta comes from. Give a table with a "
            "column 'run'. An AFNI bucket needs a beta per run or trial (-stim_times_IM), and its "
            ".xmat.1D file beside it."
        )


def refuse_copies(patterns: Patterns, source: object) -> None:
    """Refuse a beta that occurs twice, since one copy could train while the other tests."""
    # Some hundreds of voxels tell a copy. With very few, equal rows may be chance.
    probes = pd.DataFrame(patterns.values[:, :: max(1, len(patterns.space) // 500)])
    is_copy = probes.duplicated(keep=False).to_numpy()
    if len(patterns.space) > 10 and is_copy.any():
        first, second = np.flatnonzero(is_copy)[:2] + 1
        raise InputError(f"{source}: the betas {first} and {second} are copies. List each once.")


def _each_a_run(listings: list[Listing]) -> Listing:
    """Several models, as when each run was estimated alone."""
    if len(listings) == 1:
        return listings[0]
    space = listings[0].space
    for other in listings:
        if not space.matches(other.space):
            raise InputError(f"{other.files[0]} lies on another grid than {listings[0].files[0]}.")
        space = replace(space, mask=space.mask & other.space.mask)
    # Each model numbers its sessions from 1, so they are numbered on.
    offsets = np.cumsum([0, *(listing.samples["run"].max() for listing in listings)])
    tables = [
        listing.samples.assign(run=listing.samples["run"] + offset)
        for listing, offset in zip(listings, offsets, strict=False)
    ]
    variances = [path for part in listings for path in list(part.variances) * len(part.samples)]
    return Listing(
        program=listings[0].program,
        samples=pd.concat(tables, ignore_index=True),
        space=space,
        read=lambda: np.vstack([part.read()[:, space.mask[part.space.mask]] for part in listings]),
        files=[path for listing in listings for path in listing.files],
        variances=variances if all(listing.variances for listing in listings) else [],
    )


def _list_images(paths: Sequence[Path], mesh: Any) -> Listing:
    sources: list[Any] = list(paths)
    space: Grid
    if is_surface(sources):
        # GIFTI files are a pair of hemispheres, and are read as one.
        sources = [tuple(paths)] if paths[0].suffix == ".gii" else sources
        space = Surface.grid_of(sources[0], mesh)
    else:
        space = Volume.grid_of(paths[0])
    return Listing(
        program="another program",
        samples=pd.DataFrame(index=range(sum(map(count_maps, sources)))),
        space=space,
        read=lambda: np.vstack([space.read(source) for source in sources]),
        files=[file for path in paths for file in files_of_image(path)],
    )
