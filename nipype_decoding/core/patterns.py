"""The one data type: betas are patterns, and so are results."""

import dataclasses
import html
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.images import Image, ImageLike, iter_volumes, name_of
from nipype_decoding.core.roles import Roles
from nipype_decoding.core.samples import (
    NUMERIC_COLUMNS,
    TIME_COLUMNS,
    read_samples,
    saved_description,
)
from nipype_decoding.core.spaces import Features, Grid, Space, Surface, Volume
from nipype_decoding.core.spaces.surface_files import SurfaceLike, is_surface
from nipype_decoding.core.tables import FilePath, column


def as_samples(samples: Any) -> pd.DataFrame:
    """A samples table from a file, a DataFrame or a dict of columns."""
    if isinstance(samples, str | PathLike):
        return read_samples(samples)[0]
    try:
        return pd.DataFrame(samples).reset_index(drop=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"samples must be a table, with one row per pattern ({error}).") from None


class Patterns:
    """Samples x features, with a table that describes the samples.

    Parameters
    ----------
    values
        One row per sample (a beta, or a map of results), one column per feature.
    samples
        One row per sample: ``run`` and any label or covariate. A DataFrame, a dict of columns, or
        a TSV or CSV file.
    space
        What the features are. By default they are plain, numbered features.
    roles
        Which columns name the scan, the trial, the time bin and so on. By default those that
        `Roles.usual` finds, or those that were saved with the file.
    noise
        Frames x features of pure noise in the unit of `values`, such as a model's residuals.
        Analyses whiten by its covariance.

    Examples
    --------
    >>> betas = Patterns(np.eye(4), {"run": [1, 1, 2, 2], "rule": ["a", "b", "a", "b"]})
    >>> betas.roles.scans
    ('run',)
    >>> len(betas.select(rule="a"))
    2
    """

    def __init__(
        self,
        values: Any,
        samples: Any,
        space: Space | None = None,
        *,
        roles: Roles | None = None,
        noise: np.ndarray | None = None,
    ) -> None:
        self.values: np.ndarray = np.asarray(values)
        if self.values.dtype.kind != "f":
            self.values = self.values.astype(float)
        if self.values.ndim != 2:
            raise InputError(f"values must be samples x features, not {self.values.shape}.")
        is_file = isinstance(samples, str | PathLike)
        self.samples, saved_roles = (
            read_samples(samples) if is_file else (as_samples(samples), None)
        )

        # Roles given here win over those of a sidecar, and both over a guess from the names.
        self.roles: Roles = roles or saved_roles or Roles.usual(self.samples)
        self.noise = None if noise is None else np.asarray(noise)
        n_features = self.values.shape[1]

        # Without a space, features are known by their numbers.
        self.space = Features(tuple(map(str, range(n_features)))) if space is None else space
        self._check_shapes(str(samples) if is_file else "The samples table")
        if roles:
            roles.check(self.samples)

    def _check_shapes(self, table_name: str) -> None:
        n_samples, n_features = self.values.shape
        if len(self.samples) != n_samples:
            raise InputError(
                f"{table_name} has {len(self.samples)} rows, but there are {n_samples} patterns. "
                "Give one row per volume, in the same order."
            )
        if len(self.space) != n_features:
            raise InputError(f"The space has {len(self.space)} features and values {n_features}.")
        if self.noise is not None and self.noise.shape[1:] != (n_features,):
            raise InputError(
                f"noise must be frames x {n_features} features, not {self.noise.shape}."
            )

    @classmethod
    def load(cls, path: FilePath) -> Patterns:
        """Read what `save` wrote, or any result of a pipeline.

        Parameters
        ----------
        path
            The image, the ``.npy`` matrix, or the ``.tsv`` table of regions.

        Returns
        -------
        Patterns
            With the labels' types and order, the roles and the noise estimate as they were saved.
        """
        from nipype_decoding.core.storage import load_patterns, sibling

        return load_patterns(path, sibling(path, ".tsv"))

    def save(self, path: FilePath) -> Path:
        """Write the values, and beside them a ``.tsv`` table of samples and a ``.json`` sidecar.

        Parameters
        ----------
        path
            ``.nii.gz`` for voxels, ``.dscalar.nii`` for vertices, and for other features ``.npy``
            or, as one long table, ``.tsv``. A path without an extension gets the fitting one.

        Returns
        -------
        Path
            The file to give to `load`.
        """
        from nipype_decoding.core.storage import save_patterns

        return save_patterns(self, path)[0]

    @classmethod
    def from_image(
        cls,
        image: ImageLike | Sequence[ImageLike],
        samples: pd.DataFrame | FilePath,
        mask: ImageLike | None = None,
    ) -> Patterns:
        """Read a 4D image, or several images in order; paths or nibabel objects.

        Without a `mask`, the background is what is NaN in every volume, as SPM and this package
        write it. In images without any NaN it is what is always zero, as FSL and nilearn write it;
        but where the table has a ``statistic`` column, as results do, zero is a value.
        """
        images = list(image) if isinstance(image, list | tuple) else [image]
        if is_surface(images):
            raise InputError(f"{name_of(images)} holds vertices. Use Patterns.from_surface.")
        if mask is None:
            space = _foreground(images, keep_zeros=_zero_is_a_value(samples))
        else:
            space = Volume.from_masks([mask])
        parts = [space.read(source) for source in images]
        # Stacking a single part would copy it.
        return cls(parts[0] if len(parts) == 1 else np.vstack(parts), samples, space)

    @classmethod
    def from_surface(
        cls, source: SurfaceLike, samples: pd.DataFrame | FilePath, mesh: Any = None
    ) -> Patterns:
        """Read a CIFTI file, or a left and a right GIFTI file, as `from_image` reads volumes.

        `mesh` is ``"fsaverage5"``, or the left and the right midthickness ``.surf.gii`` file.
        """
        grid = Surface.grid_of(source, mesh)
        values = grid.read(source)
        inside = np.isfinite(values).any(axis=0)
        # A file without any NaN marks the medial wall with zeros.
        if inside.all() and not _zero_is_a_value(samples):
            inside = values.any(axis=0)
        return cls(values.compress(inside, axis=1), samples, grid.subset(inside))

    @classmethod
    def from_spm(cls, path: FilePath, samples: Any = None, normalize: bool = True) -> Patterns:
        """Read the betas of an estimated SPM model.

        Parameters
        ----------
        path
            ``SPM.mat``, in either MAT version, or its folder.
        samples
            More columns: a table with one row per beta, or one per ``condition``.
        normalize
            Divide by the root of ``ResMS``, if that image is there.

        Returns
        -------
        Patterns
            With ``run`` (the session, from 1) and ``condition``; for an FIR basis also ``bin`` and
            ``time``. Derivatives, modulators and nuisance regressors are left out.
        """
        from nipype_decoding.core.formats import finding, spm

        return finding.with_labels(spm.list_spm(path), samples).load(normalize)

    @classmethod
    def from_feat(cls, folders: Any, samples: Any = None, normalize: bool = True) -> Patterns:
        """Read the estimates of first-level FEAT folders.

        Parameters
        ----------
        folders
            One ``.feat`` folder, or a list with one per run.
        samples
            More columns: a table with one row per estimate, or one per ``condition``.
        normalize
            Divide by the root of ``sigmasquareds``, if that image is there.

        Returns
        -------
        Patterns
            With ``run`` and ``condition``, which is the name of a variable; or of a contrast, where
            there are only those. Names such as ``face_01`` also give a ``trial_type``.
        """
        from nipype_decoding.core.formats import feat, finding

        return finding.with_labels(feat.list_feat(folders), samples).load(normalize)

    @classmethod
    def from_afni(cls, path: Any, samples: Any = None, matrix: FilePath | None = None) -> Patterns:
        """Read the ``_Coef`` sub-bricks of an AFNI stats bucket.

        Parameters
        ----------
        path
            A ``.HEAD`` or NIfTI file, or a list with one per run.
        samples
            More columns: a table with one row per beta, or one per ``condition``.
        matrix
            The ``.xmat.1D`` file that tells each beta's run. By default one beside the bucket.

        Returns
        -------
        Patterns
            With ``condition``, ``repeat`` (the number after ``#``) and, where it is known, ``run``.
        """
        from nipype_decoding.core.formats import afni, finding

        return finding.with_labels(afni.list_afni(path, matrix), samples).load()

    @classmethod
    def from_glmsingle(cls, path: FilePath, samples: Any, mask: Any = None) -> Patterns:
        """Read GLMsingle's single-trial betas.

        Parameters
        ----------
        path
            An ``.hdf5`` or ``.mat`` file of type B, C or D. The ``.npy`` files are pickles, and are
            refused.
        samples
            A table with one row per trial, in order of onset: ``run`` and the labels.
        mask
            An image on the grid of the series. The file has no affine of its own.

        Returns
        -------
        Patterns
        """
        from nipype_decoding.core.formats import finding, glmsingle

        return finding.with_labels(glmsingle.list_glmsingle(path, mask), samples).load()

    @classmethod
    def from_epochs(
        cls, epochs: Any, window_s: float | None = None, step_s: float | None = None
    ) -> Patterns:
        """Take M/EEG epochs. Each type of sensor is divided by its SD over trials.

        Parameters
        ----------
        epochs
            MNE epochs, or a list with those of each run.
        window_s, step_s
            Average a sliding window of this length, moved by this step or else by its length. By
            default every sample stands alone.

        Returns
        -------
        Patterns
            A row per trial and time: the metadata's columns, the ``event`` name, ``epoch``, ``bin``
            (from 0) and ``time``. Without runs, five stretches of trials are each a ``fold``.
        """
        from nipype_decoding.core.analyses.eeg.epochs import epochs_as_patterns

        return epochs_as_patterns(epochs, window_s, step_s)

    @classmethod
    def stack(cls, parts: Sequence[Patterns]) -> Patterns:
        """The rows of all `parts`, on the features that they all have.

        Parts on different grids, or with no feature in common, are refused.
        """
        parts = _in_one_space(parts)
        # As objects, so that whole numbers stay whole where another part lacks the column.
        tables = [part.samples for part in parts]
        shared = set.intersection(*map(set, tables))
        samples = pd.concat(
            table.astype({name: object for name in table if name not in shared}) for table in tables
        )
        values = np.vstack([part.values for part in parts])
        return cls(
            values, samples, parts[0].space, roles=_joint_roles(parts), noise=_joint_noise(parts)
        )

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.values.shape))
        return f"<Patterns {shape} in {type(self.space).__name__}; {listing(self.samples)}>"

    def _repr_html_(self) -> str:
        """In a notebook: the size, the roles and the first samples."""
        roles = ", ".join(f"{role}: {name}" for role, name in vars(self.roles).items() if name)
        heading = f"{len(self):,} samples x {len(self.space):,} features"
        heading += f" in {type(self.space).__name__}" + (f" ({roles})" if roles else "")
        return f"<p><b>Patterns</b>: {html.escape(heading)}</p>{self.samples.to_html(max_rows=8)}"

    def plot(self, statistic: str | None = None, **options: Any) -> Any:
        """Draw a result in the figure that fits it: slices, points, curves or matrices.

        Parameters
        ----------
        statistic
            By default the group's mean, or else the first one. Its test is marked if it is here.
        **options
            Those of that figure's function in `nipype_decoding.report`, such as `ax` and `title`.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> result = Patterns([[0.8, 0.5]], {"statistic": ["accuracy"], "chance": 0.5})
        >>> result.plot().savefig("accuracy.svg")
        """
        from nipype_decoding.report.choosing import plot_result  # Only this needs matplotlib.

        return plot_result(self, statistic, **options)

    def take(self, rows: Any) -> Patterns:
        """The rows given by position or by a boolean mask."""
        rows = np.asarray(rows)
        return self.replace(values=self.values[rows], samples=self.samples.iloc[rows])

    def take_features(self, keep: np.ndarray) -> Patterns:
        """The features marked in the boolean mask `keep`."""
        if isinstance(self.space, Grid):
            space: Space = self.space.subset(keep)
        else:
            space = _pick_features(self.space, np.flatnonzero(keep))
        noise = None if self.noise is None else self.noise.compress(keep, axis=1)
        return self.replace(values=self.values.compress(keep, axis=1), space=space, noise=noise)

    def replace(self, **changes: Any) -> Patterns:
        """A copy with other ``values``, ``samples``, ``space``, ``roles`` or ``noise``."""
        samples = as_samples(changes.pop("samples", self.samples))
        # A role lapses when the new table lacks its column.
        kept: dict[str, Any] = {
            "values": self.values,
            "space": self.space,
            "roles": self.roles.within(samples),
            "noise": self.noise,
        }
        return Patterns(samples=samples, **(kept | changes))

    def assign(self, **columns: Any) -> Patterns:
        """A copy with more columns in its table, as in ``assign(participant="01")``."""
        samples = self.samples.assign(**columns)
        # Roles that were only guessed are guessed anew, since a new column may be a run or a
        # participant.
        declared = self.roles != Roles.usual(self.samples)
        return self.replace(samples=samples, roles=self.roles if declared else None)

    def with_roles(self, **roles: Any) -> Patterns:
        """A copy in which the named `Roles` are given to other columns."""
        return self.replace(roles=dataclasses.replace(self.roles, **roles))

    def select(self, **conditions: Any) -> Patterns:
        """The rows that match, as in ``select(statistic="p", bin=[2, 3])``."""
        return self.take(matching(self.samples, conditions))

    def average(self, by: Sequence[str] = ()) -> Patterns:
        """The mean row for each combination of the columns `by`, with the labels it shares."""
        groups = group_rows(self.samples, by)
        means = [self.values[rows].mean(axis=0, dtype=float) for rows in groups]
        return self.replace(values=means, samples=shared_labels(self.samples, groups))

    def to_image(self) -> Image:
        """A 4D NIfTI image (of a surface, CIFTI) with one map per row; NaN where not computed."""
        return self.space.to_image(self.values)

    def to_gifti(self) -> list[Image]:
        """A GIFTI image of each hemisphere, the left first."""
        if not isinstance(self.space, Surface):
            raise InputError("These patterns are not on a surface. Use .to_image() instead.")
        return self.space.to_gifti(self.values)

    def to_table(self, name: str | None = None) -> pd.DataFrame:
        """One line per row and region. The values' column is `name`, or named for the statistic."""
        if not isinstance(self.space, Features):
            raise InputError("These patterns are maps. Use .to_image() instead.")
        # Each sample's labels are repeated once per region.
        table = self.samples.loc[self.samples.index.repeat(len(self.space))].reset_index(drop=True)
        table.insert(0, name or value_column(self.samples), self.values.ravel())
        table.insert(0, "region", list(self.space.names) * len(self))
        return table


def _in_one_space(parts: Sequence[Patterns]) -> Sequence[Patterns]:
    """Cut all parts down to the features that they share, in the first one's order."""
    first = parts[0].space
    if all(part.space is first for part in parts):
        return parts
    if isinstance(first, Features) and all(isinstance(part.space, Features) for part in parts):
        return _on_shared_names(parts)
    # The voxels in every part's mask.
    shared = True
    for part in parts:
        if not (isinstance(first, Grid) and isinstance(part.space, Grid)):
            raise InputError("Maps cannot be stacked with regions or plain features.")
        if not first.matches(part.space):
            raise InputError("These patterns lie on different grids. Resample them to one.")
        shared = shared & part.space.mask
    if not np.any(shared):
        raise InputError("These patterns have no voxel or vertex in common.")
    # Each part marks the shared voxels among its own.
    return [part.take_features(shared[part.space.mask]) for part in parts]  # type: ignore[index,union-attr]


def _on_shared_names(parts: Sequence[Patterns]) -> Sequence[Patterns]:
    name_lists = [pd.Index(part.space.names) for part in parts]  # type: ignore[union-attr]
    first = name_lists[0]
    if all(names.equals(first) for names in name_lists):
        return parts
    if not all(names.sort_values().equals(first.sort_values()) for names in name_lists):
        other = next(names for names in name_lists if set(names) != set(first))
        raise InputError(
            f"These patterns have different features: {listing(first.symmetric_difference(other))} "
            "occurs in some only. Stack patterns of the same features."
        )
    # The names agree, but their order does not.
    aligned = []
    for part, names in zip(parts, name_lists, strict=True):
        order = names.get_indexer(first)
        noise = None if part.noise is None else part.noise[:, order]
        aligned.append(
            part.replace(values=part.values[:, order], space=parts[0].space, noise=noise)
        )
    return aligned


def _pick_features(space: Features, positions: np.ndarray) -> Features:
    members = tuple(space.members[i] for i in positions) if space.members else ()
    names = tuple(space.names[i] for i in positions)
    places = None if space.positions is None else space.positions[positions]
    return dataclasses.replace(space, names=names, members=members, positions=places)


def _joint_roles(parts: Sequence[Patterns]) -> Roles | None:
    """The roles that the parts declare. None leaves them to be found in the joint table."""
    declared = {part.roles for part in parts if part.roles != Roles.usual(part.samples)}
    if len(declared) > 1:
        raise InputError("These patterns give their columns different roles. Give them the same.")
    return declared.pop() if declared else None


def _joint_noise(parts: Sequence[Patterns]) -> np.ndarray | None:
    """The frames of all parts, each set of them once; None unless every part has some."""
    # Parts that were selected from one set of patterns share the very same array.
    estimates = {id(part.noise): part.noise for part in parts}
    frames = [noise for noise in estimates.values() if noise is not None]
    if len(frames) < len(estimates):
        return None
    return frames[0] if len(frames) == 1 else np.vstack(frames)


def value_column(samples: pd.DataFrame) -> str:
    """The name of the column that holds the values in `Patterns.to_table`."""
    statistics = set(samples.get("statistic", ()))
    return statistics.pop() if len(statistics) == 1 else "value"


def set_columns(samples: pd.DataFrame) -> list[str]:
    """The columns of a result that name its sets, time aside: a visibility, say, or a direction."""
    return [name for name in samples if name not in ("statistic", *NUMERIC_COLUMNS, *TIME_COLUMNS)]


def matching(samples: pd.DataFrame, conditions: dict[str, Any]) -> np.ndarray:
    """Mark the rows in which each named column has the given value, or one of a list."""
    chosen = np.ones(len(samples), bool)
    for name, given in conditions.items():
        values = column(samples, name)
        wanted = given if isinstance(given, list | tuple) else [given]
        for value in wanted:
            # Labels are compared as text too, so that 1 finds the "1" of a file.
            if not (values.isin([value]) | (values.astype(str) == str(value))).any():
                raise InputError(
                    f"no row has {name} = '{value}'. It takes {listing(values.dropna().unique())}."
                )
        chosen &= (values.isin(wanted) | values.astype(str).isin(map(str, wanted))).to_numpy()
    return chosen


def group_rows(samples: pd.DataFrame, by: Sequence[str]) -> list[np.ndarray]:
    """Row positions for each combination of the columns `by`, in sorted order."""
    if not by:
        return [np.arange(len(samples))]
    codes = samples.groupby([column(samples, name) for name in by], dropna=False).ngroup()
    # Sorting by group and cutting at the groups' sizes keeps the rows' order within each.
    order = np.argsort(codes.to_numpy(), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes))[:-1])


def shared_labels(samples: pd.DataFrame, groups: Sequence[np.ndarray]) -> pd.DataFrame:
    """One row per group, with the columns that vary within no group."""
    firsts = [rows[0] for rows in groups]
    members = samples.iloc[np.concatenate(list(groups))].reset_index(drop=True)
    # A column is shared if every row equals the first row of its group.
    first = samples.iloc[np.repeat(firsts, list(map(len, groups)))].reset_index(drop=True)
    return samples.iloc[firsts][[name for name in samples if members[name].equals(first[name])]]


def _zero_is_a_value(samples: Any) -> bool:
    """Results, and whatever `Patterns.save` wrote, mark their background with NaN alone."""
    was_saved = isinstance(samples, str | PathLike) and saved_description(samples) is not None
    return was_saved or "statistic" in as_samples(samples)


def _foreground(images: Sequence[ImageLike], keep_zeros: bool) -> Volume:
    grid = Volume.grid_of(images[0])
    # One pass collects both candidates, since only the end shows whether there was any NaN.
    finite, nonzero = np.zeros((2, grid.mask.size), bool)
    for image in images:
        grid.check_grid(image, name_of(images[0]))
        for volumes in iter_volumes(image):
            finite |= np.isfinite(volumes).any(axis=0)
            nonzero |= (volumes != 0).any(axis=0)
    inside = nonzero if finite.all() and not keep_zeros else finite
    return Volume(inside.reshape(grid.mask.shape, order="F"), grid.affine)
