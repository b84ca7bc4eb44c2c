"""GLMsingle: single-trial betas in an HDF5 or MAT file, without labels or an affine."""

from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.formats.listing import Listing
from nipype_decoding.core.images import ImageLike, name_of
from nipype_decoding.core.paths import is_path
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath

ENDINGS = (".hdf5", ".h5", ".mat", ".npy")
_PYTHON_NAME = "betasmd"
_MATLAB_NAME = "modelmd"


def list_glmsingle(path: FilePath, mask: ImageLike | None) -> Listing:
    """One sample per trial, in the order of their onsets. `mask` gives the grid."""
    path = Path(path)
    if path.suffix == ".npy":
        raise InputError(
            f"{path} is a pickle, which can run code when it is opened, and so is not read. Run "
            "GLMsingle with the option wanthdf5=1, and give the .hdf5 file."
        )
    *grid, n_trials = _open(path, whole=False)
    if mask is None:
        space = Volume(np.ones([*grid, 1, 1][:3], bool), np.eye(4))
    else:
        space = Volume.from_masks([mask])
    # GLMsingle may have been given the voxels of the mask alone, as one long axis.
    is_masked = grid == [len(space)] or grid == [len(space), 1, 1]
    if tuple([*grid, 1, 1][:3]) != space.mask.shape and not is_masked:
        raise InputError(
            f"The betas in {path} have the shape {tuple(grid)}, and {name_of(mask)} has "
            f"{space.mask.shape}. Give a mask on the grid of the series."
        )

    def read() -> np.ndarray:
        betas = np.asarray(_open(path, whole=True), np.float32).reshape(-1, n_trials)
        return np.ascontiguousarray((betas if len(betas) == len(space) else betas[space.sites]).T)

    return Listing(
        program="GLMsingle (Prince et al., 2022)",
        samples=pd.DataFrame(index=range(n_trials)),
        space=space,
        read=read,
        files=[path, *([Path(mask)] if is_path(mask) else [])],  # type: ignore[arg-type]
    )


def _open(path: Path, whole: bool) -> np.ndarray:
    """The betas with the trials last; or, if not `whole`, their shape."""
    import h5py
    from scipy.io import loadmat, whosmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                if _PYTHON_NAME in file:
                    return file[_PYTHON_NAME][()] if whole else file[_PYTHON_NAME].shape
                # MATLAB stores its axes in reverse.
                return file[_MATLAB_NAME][()].T if whole else file[_MATLAB_NAME].shape[::-1]
        if whole:
            return loadmat(path, variable_names=[_MATLAB_NAME])[_MATLAB_NAME]
        return {name: shape for name, shape, _ in whosmat(path)}[_MATLAB_NAME]
    except Exception as error:  # SciPy and h5py share no type of error for a damaged file.
        raise InputError(
            f"{path} cannot be read as GLMsingle's output of type B, C or D ({error!r})."
        ) from None
