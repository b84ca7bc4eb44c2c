"""Where another program keeps a participant's betas, and what each one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.patterns import Patterns
from nipype_decoding.core.spaces import Grid


@dataclass(frozen=True, kw_only=True)
class Listing:
    """All that is known of some betas before their voxels are read."""

    program: str
    """Who wrote them, for the methods text."""
    samples: pd.DataFrame
    space: Grid
    """The voxels to read: those of a mask, or the whole grid."""
    read: Callable[[], np.ndarray]
    """Gives samples x voxels of `space`."""
    files: Sequence[Path]
    variances: Sequence[Path] = ()
    """Images of the residual variance: one for all samples, or one for each."""

    def load(self, normalize: bool = True) -> Patterns:
        """The betas where all have a value; with `normalize`, in units of the residual SD."""
        values = self.read()
        if normalize and self.variances:
            read = {path: self.space.read(path)[0] for path in set(self.variances)}
            variances = np.array([read[path] for path in self.variances])
            values = values / np.sqrt(np.where(variances > 0, variances, np.nan))
        # Programs mark the background with NaN or with zero.
        inside = np.isfinite(values).all(axis=0) & values.any(axis=0)
        if not inside.any():
            raise InputError(f"{self.files[0]}: no voxel has a value in every beta.")
        return Patterns(values.compress(inside, axis=1), self.samples, self.space.subset(inside))


def with_table(samples: pd.DataFrame, table: pd.DataFrame | None, source: Any) -> pd.DataFrame:
    """Add the user's columns: by ``condition``, where that is how the table is keyed, or by row."""
    if table is None:
        return samples
    if len(table) == len(samples):
        kept = samples.drop(columns=[name for name in table if name in samples])
        return pd.concat([kept, table.reset_index(drop=True)], axis="columns")
    if "condition" in table and "condition" in samples and table["condition"].is_unique:
        extra = table.drop(
            columns=[name for name in samples if name != "condition"], errors="ignore"
        )
        return samples.merge(extra, how="left", on="condition")
    raise InputError(
        f"{source} holds {len(samples)} betas, and their table has {len(table)} rows. Give one row "
        "per beta in the same order, or one row per 'condition'."
    )


def existing_image(path: Path) -> Path | None:
    """The image of that name, which may have been compressed since."""
    names = [path, path.with_name(path.name + ".gz")]
    return next((name for name in names if name.is_file()), None)
