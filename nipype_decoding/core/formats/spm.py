"""SPM: an estimated ``SPM.mat`` with its beta images."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.formats.listing import Listing, existing_image
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath

_COLUMN = re.compile(r"Sn\((\d+)\) (.*)\*bf\((\d+)\)", re.DOTALL)
_MODULATED = re.compile(r".+x.+\^\d+", re.DOTALL)


class Model(NamedTuple):
    """The parts of an ``SPM.mat`` that say what each beta is."""

    columns: list[str]
    beta_names: list[str]
    """Empty if the model was not estimated."""
    basis: str
    bin_s: float


def list_spm(path: FilePath) -> Listing:
    """One sample per session and condition, and with an FIR basis per bin.

    Derivatives, parametric modulators and nuisance regressors give none.
    """
    path = Path(path, "SPM.mat") if Path(path).is_dir() else Path(path)
    model = read_model(path)
    if not model.beta_names:
        raise InputError(f"{path} has no betas. Estimate the model in SPM first.")
    samples = describe_columns(model)
    if samples.empty:
        raise InputError(f"{path} has no conditions. Is it a first-level model?")
    images = []
    for name in np.take(model.beta_names, samples.index):
        # The names may be paths on the computer that estimated the model, perhaps under Windows.
        image = existing_image(path.with_name(Path(name.replace("\\", "/")).name))
        if image is None:
            raise InputError(f"{name} is not beside {path}. Copy SPM's beta images along with it.")
        images.append(image)
    ending = ".img" if images[0].suffix == ".img" else ".nii"
    mask, variance = (existing_image(path.with_name(name + ending)) for name in ("mask", "ResMS"))
    space = Volume.from_masks([mask]) if mask else Volume.grid_of(images[0])
    return Listing(
        program="SPM",
        samples=samples.reset_index(drop=True),
        space=space,
        read=lambda: np.vstack([space.read(image) for image in images]),
        files=[path, *images, *filter(None, [mask, variance])],
        variances=[variance] if variance else [],
    )


def describe_columns(model: Model) -> pd.DataFrame:
    """The ``run`` and ``condition`` of the design's columns that give a sample, by position."""
    has_bins = "finite impulse" in model.basis.lower()
    rows = {}
    for position, name in enumerate(model.columns):
        match = _COLUMN.fullmatch(name)
        if match and not _MODULATED.fullmatch(match[2]) and (has_bins or match[3] == "1"):
            rows[position] = int(match[1]), match[2].strip(), int(match[3]) - 1
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["run", "condition", "bin"])
    if not has_bins:
        return table.drop(columns="bin")
    return table.assign(time=((table["bin"] + 0.5) * model.bin_s).round(6))


def read_model(path: Path) -> Model:
    """Read a MAT file of version 5 to 7, or of version 7.3, which is HDF5."""
    import h5py
    from scipy.io import loadmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                return _from_hdf5(file)
        spm = loadmat(path, variable_names=["SPM"], simplify_cells=True)["SPM"]
        betas = spm.get("Vbeta", [])
        return Model(
            columns=[str(name) for name in np.atleast_1d(spm["xX"]["name"])],
            beta_names=[beta["fname"] for beta in ([betas] if isinstance(betas, dict) else betas)],
            basis=str(spm["xBF"]["name"]),
            bin_s=float(spm["xBF"]["length"] / spm["xBF"]["order"]),
        )
    except Exception as error:  # SciPy and h5py share no type of error for a damaged file.
        raise InputError(f"{path} cannot be read as a first-level SPM.mat ({error!r}).") from None


def _from_hdf5(file: Any) -> Model:
    # Version 7.3 stores text as character codes, and cell arrays as references.
    def text(dataset: Any) -> str:
        return "".join(map(chr, np.ravel(dataset)))

    def texts(references: Any) -> list[str]:
        return [text(file[reference]) for reference in np.ravel(references)]

    spm = file["SPM"]
    basis = file["SPM/xBF"]
    return Model(
        columns=texts(spm["xX/name"]),
        beta_names=texts(spm["Vbeta/fname"]) if "Vbeta" in spm else [],
        basis=text(basis["name"]),
        bin_s=float(np.ravel(basis["length"])[0] / np.ravel(basis["order"])[0]),
    )
