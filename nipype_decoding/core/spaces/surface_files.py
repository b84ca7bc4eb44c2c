"""GIFTI and CIFTI files. A pair of GIFTI files is read as if it were one CIFTI file."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.images import name_of, reading

SurfaceLike = Any
"""A CIFTI image or its path; or the paths of a left and a right hemisphere's files."""
CORTICES = ("CIFTI_STRUCTURE_CORTEX_LEFT", "CIFTI_STRUCTURE_CORTEX_RIGHT")
_CIFTI = (".dscalar.nii", ".dtseries.nii", ".dlabel.nii")
_HEMISPHERE = (".gii", ".annot")


class Cifti(NamedTuple):
    """An image, and what its columns are."""

    image: Any
    axis: BrainModelAxis


def is_surface(source: Any) -> bool:
    """Whether it is `SurfaceLike`, or half of a pair."""
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, str | Path):
        return str(first).endswith(_CIFTI + _HEMISPHERE)
    return isinstance(first, nib.Cifti2Image)


def open_cifti(source: SurfaceLike) -> Cifti | None:
    """The file, or None for a pair of hemispheres."""
    if (
        isinstance(source, list | tuple)
        and len(source) == 2
        and all(str(path).endswith(_HEMISPHERE) for path in source)
    ):
        return None
    if not isinstance(source, nib.Cifti2Image) and not str(source).endswith(_CIFTI):
        raise InputError(
            f"{name_of(source)}: give one CIFTI file, or the left and the right hemisphere."
        )
    with reading(source):
        if isinstance(source, nib.Cifti2Image):
            return _with_axis(source)
        status = Path(source).stat()
        # The inode and the time are part of the cache's key, so a changed file is read again.
        return _load_cifti(Path(source).absolute(), status.st_ino, status.st_mtime_ns)


@lru_cache(2)
def _load_cifti(path: Path, *version: int) -> Cifti:
    """Parsing the header takes far longer than reading the values, so it is done once."""
    return _with_axis(nib.Cifti2Image.load(path, mmap=False))


def _with_axis(image: Any) -> Cifti:
    axis = image.header.get_axis(1)
    if not isinstance(axis, BrainModelAxis):
        raise ValueError("its columns are no vertices or voxels")
    return Cifti(image, axis)


def describe_surface(source: SurfaceLike) -> tuple[int, BrainModelAxis]:
    """The number of maps and what their columns are, from headers alone."""
    cifti = open_cifti(source)
    if cifti:
        return cifti.image.shape[0], cifti.axis
    (n_maps, n_left), (n_others, n_right) = map(_shape, source)
    if n_maps != n_others:
        raise InputError(
            f"{source[0]} has {n_maps} maps and {source[1]} has {n_others}. Fetch both again."
        )
    return n_maps, hemispheres_axis(n_left, n_right)


@cache
def hemispheres_axis(n_left: int, n_right: int) -> BrainModelAxis:
    """Every vertex of both hemispheres."""
    left, right = (
        BrainModelAxis.from_surface(np.arange(n), n, name)
        for n, name in zip((n_left, n_right), CORTICES, strict=True)
    )
    return left + right


def _shape(path: Any) -> tuple[int, int]:
    if str(path).endswith(".annot"):
        return 1, len(read_annotation(path)[0])
    # nibabel would decode the whole series to tell its length.
    with reading(path), Path(path).open("rb") as file:
        tags = (element for _, element in iterparse(file, ["start"]))
        count = int(next(tags).attrib["NumberOfDataArrays"])
        first: dict = next((tag.attrib for tag in tags if tag.tag == "DataArray"), {})
        return count * int(first.get("Dim1", 1)), int(first["Dim0"])


def read_surface(source: SurfaceLike) -> np.ndarray:
    """Maps x columns."""
    cifti = open_cifti(source)
    if cifti:
        with reading(source):
            return np.asanyarray(cifti.image.dataobj)
    halves = []
    for path, side in zip(source, ("Left", "Right"), strict=True):
        with reading(path):
            image = nib.load(path)
        # Programs name the hemisphere in the file's metadata, or in that of its first array.
        meta = {**image.darrays[0].meta, **image.meta}
        other_side = "CortexRight" if side == "Left" else "CortexLeft"
        if meta.get("AnatomicalStructurePrimary") == other_side:
            raise InputError(
                f"{path} is not the {side.lower()} hemisphere. Give the left one first."
            )
        halves.append(np.vstack([array.data.T for array in image.darrays]))
    return np.hstack(halves)


def read_parcels(source: SurfaceLike) -> tuple[np.ndarray, dict[int, str]]:
    """One number per column, and the names that the file gives to those in use.

    Each of a pair of files numbers its own parcels, so those of the right come after the left's.
    """
    cifti = open_cifti(source)
    if cifti:
        labels = read_surface(source)
        axis = cifti.image.header.get_axis(0)
        if len(labels) != 1:
            raise InputError(f"{name_of(source)} has {len(labels)} maps. Give one of parcels.")
        names = {key: name for key, (name, _) in getattr(axis, "label", [{}])[0].items()}
        return labels[0], {key: name for key, name in names.items() if key and key in labels}
    (left, left_names), (right, right_names) = map(read_annotation, source)
    # The right hemisphere's numbers follow on from the left one's.
    shift = int(left.max())
    # Names get their side only where both hemispheres use the same ones.
    shared = {*left_names.values()} & {*right_names.values()}
    names = {key: f"left {name}" if shared else name for key, name in left_names.items()}
    names |= {key + shift: f"right {name}" if shared else name for key, name in right_names.items()}
    return np.r_[left, np.where(right > 0, right + shift, 0)], names


def read_annotation(path: Any) -> tuple[np.ndarray, dict[int, str]]:
    """One hemisphere's value at each vertex, and the names of the parcels in use, if any."""
    with reading(path):
        if str(path).endswith(".annot"):
            labels, _, listed = nib.freesurfer.read_annot(path)
            names = {key: name.decode() for key, name in enumerate(listed)}
        else:
            image = nib.load(path)
            labels = image.darrays[0].data
            names = image.labeltable.get_labels_as_dict()
    if not names and not str(path).endswith(".label.gii"):
        return labels, {}
    used = np.unique(labels[labels > 0]).astype(int).tolist()
    # FreeSurfer marks unlabeled vertices with -1.
    return np.maximum(labels, 0), {key: names.get(key) or str(key) for key in used}
