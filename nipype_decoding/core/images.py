"""NIfTI images: read a few volumes at a time, with errors that name the file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.tables import FilePath

Image = Any
"""A nibabel image."""
ImageLike = Any
"""A nibabel image or the path of one."""

_VOXELS_PER_READ = 2**21
_MAX_VOLUMES = 32_767
_FILE_PAIRS = ((".hdr", ".img"), (".HEAD", ".BRIK", ".BRIK.gz"))
_DAMAGE: Any = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    SyntaxError,
    ExpatError,
    zlib.error,
    isal_zlib.error,
    nib.filebasedimages.ImageFileError,
    nib.spatialimages.HeaderDataError,
)


def name_of(image: ImageLike) -> str:
    """How a message refers to an image."""
    if isinstance(image, nib.filebasedimages.FileBasedImage):
        return image.get_filename() or "the image"
    return str(image[0] if isinstance(image, list | tuple) else image)


def files_of_image(path: FilePath) -> list[Path]:
    """The path, and the other half of an image that is kept as a header and its data."""
    for header, *data in _FILE_PAIRS:
        for ending in (header, *data):
            if str(path).endswith(ending):
                stem = str(path).removesuffix(ending)
                present = [Path(stem + other) for other in data if Path(stem + other).exists()]
                return [Path(stem + header), *present]
    return [Path(path)]


@contextmanager
def reading(image: ImageLike) -> Iterator[None]:
    """Turn a failure to read `image` into an error that names it."""
    try:
        yield
    except _DAMAGE as error:
        path = Path(name_of(image))
        if not path.exists():
            cause = "does not exist, or is a link without content. Check the path, or fetch it."
        else:
            cause = f"is truncated, damaged or not an image ({error}). Copy it again."
        raise InputError(f"{path} {cause}") from None


def load_image(image: ImageLike) -> Image:
    """Open an image and read its header only."""
    if isinstance(image, nib.spatialimages.SpatialImage):
        return image
    if not isinstance(image, str | PathLike):
        raise InputError(
            f"Give a nibabel image or its path, not a {type(image).__name__}. An array becomes an "
            "image with nibabel.Nifti1Image(array, affine)."
        )
    with reading(image):
        return nib.load(image)


def count_volumes(image: Image) -> int:
    """1 for a 3D image. AFNI keeps its volumes on the fifth axis."""
    return int(np.prod(image.shape[3:]))


def iter_volumes(source: ImageLike) -> Iterator[np.ndarray]:
    """Yield consecutive volumes x voxels arrays, voxels in the file's (Fortran) order."""
    image = load_image(source)
    shape = (int(np.prod(image.shape[:3])), count_volumes(image))
    # A few volumes at a time keep the memory small, however long the run.
    step = max(1, _VOXELS_PER_READ // shape[0])
    with reading(source):
        if image is source or not str(source).endswith(".nii.gz"):
            yield np.asanyarray(image.dataobj).reshape(shape, order="F").T
            return
        # isal inflates more than twice as fast as the zlib that nibabel would use.
        with igzip.open(source) as stream:
            proxy = image.dataobj
            layout = (shape, proxy.dtype, proxy.offset, proxy.slope, proxy.inter)
            data = nib.arrayproxy.ArrayProxy(stream, layout, mmap=False)
            for first in range(0, shape[1], step):
                yield data[:, first : first + step].T
            stream.read()  # The checksum is at the end.


def read_volume(source: ImageLike) -> np.ndarray:
    """The values of a mask or an atlas."""
    image = load_image(source)
    if image.ndim < 3 or count_volumes(image) != 1:
        raise InputError(f"{name_of(source)} has shape {image.shape}. Give one 3D volume.")
    (values,) = iter_volumes(source)
    return values.reshape(image.shape[:3], order="F")


def write_volumes(parts: Iterator[Image], count: int, path: FilePath) -> None:
    """Write 4D images end to end as one ``.nii.gz`` of `count` volumes."""
    if count > _MAX_VOLUMES:
        raise InputError(f"{count:,} maps exceed the {_MAX_VOLUMES:,} that a NIfTI file holds.")
    first = next(parts)
    first.update_header()
    # One header announces all the volumes, which then follow as raw bytes.
    header = first.header.copy()
    header.set_data_shape((*first.shape[:3], count))
    header.set_slope_inter(1, 0)
    with _compressed(path) as stream:
        header.write_to(stream)
        for part in chain([first], parts):
            stream.write(np.asarray(part.dataobj).tobytes("F"))


@contextmanager
def _compressed(path: FilePath) -> Iterator[Any]:
    """Without a name or a time in it, so that the bytes depend on the content alone."""
    # At isal's levels 1 and 2 they also depend, rarely, on the compressor's address in memory.
    with Path(path).open("wb") as file, igzip.IGzipFile("", "wb", 3, file, mtime=0) as stream:
        yield stream


def write_image(image: Image, path: FilePath) -> None:
    """Write a ``.nii.gz`` file."""
    with _compressed(path) as stream:
        image.to_stream(stream)
