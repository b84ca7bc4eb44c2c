"""FSL: first-level FEAT folders, one per run."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from nipype_decoding.core.errors import InputError, warn
from nipype_decoding.core.formats.listing import Listing, existing_image
from nipype_decoding.core.spaces import Volume
from nipype_decoding.core.tables import FilePath

_FIR_BASIS = "6"
_OTHER_BASES = ("4", "5", "7")
_LARGEST_MISALIGNMENT = 0.5
"""Of the runs' matrices to standard space, in the units of their entries (mm, for shifts)."""


def list_feat(folders: FilePath | Sequence[FilePath]) -> Listing:
    """One sample per run and explanatory variable; without ``design.fsf``, per contrast.

    FEAT leaves each run in its own space. ``reg_standard`` is read where it exists.
    """
    paths = [Path(folders)] if isinstance(folders, str | PathLike) else list(map(Path, folders))
    rows = []
    images = []
    variances = []
    others = []
    for run, folder in enumerate(paths, start=1):
        found = _estimates(folder)
        stats = found[0][1].parent
        variance = existing_image(stats / "sigmasquareds.nii")
        rows += [{"run": run, **labels} for labels, _ in found]
        images += [image for _, image in found]
        variances += [variance] * len(found)
        others += [path for path in (folder / "design.fsf", folder / "design.con") if path.exists()]
    if not any("reg_standard" in image.parts for image in images):
        _require_one_space(paths)
    space = Volume.grid_of(images[0])
    known = [variance for variance in variances if variance]
    return Listing(
        program="FSL's FEAT",
        samples=_with_trial_types(pd.DataFrame(rows)),
        space=space,
        read=lambda: _inside_all_runs(np.vstack([space.read(image) for image in images])),
        files=[*others, *images, *dict.fromkeys(known)],
        variances=known if len(known) == len(images) else [],
    )


def _estimates(folder: Path) -> list[tuple[dict, Path]]:
    """The labels and the image of each estimate in one folder."""
    if not (folder / "stats").is_dir():
        raise InputError(f"{folder} has no folder 'stats'. Give first-level .feat folders.")
    # Estimates in standard space are preferred, since only they line up across runs.
    stats = folder / "reg_standard" / "stats"
    if not stats.is_dir():
        stats = folder / "stats"
    named: list[tuple[dict, str]] = []
    if (folder / "design.fsf").is_file() and existing_image(stats / "pe1.nii"):
        named = _variables(folder / "design.fsf")
    elif (folder / "design.con").is_file():
        text = (folder / "design.con").read_text()
        contrasts = re.findall(r"^/ContrastName(\d+)\s+(.*?)\s*$", text, re.MULTILINE)
        named = [({"condition": name.strip('"')}, f"cope{number}") for number, name in contrasts]
    images = [existing_image(stats / f"{stem}.nii") for _, stem in named]
    if not named or None in images:
        raise InputError(f"{stats} lacks the estimates that design.fsf or design.con name.")
    return [(labels, image) for (labels, _), image in zip(named, images, strict=True) if image]


def _variables(design: Path) -> list[tuple[dict, str]]:
    """Each variable's first estimate. Derivatives and further basis functions follow it."""
    settings = dict(
        re.findall(r'^set fmri\((\w+)\) "?(.*?)"?\s*$', design.read_text(), re.MULTILINE)
    )
    named = []
    # Estimates are numbered through all variables, with their derivatives and basis functions.
    number = 1
    for variable in range(1, int(settings["evs_orig"]) + 1):
        title = settings.get(f"evtitle{variable}") or f"EV{variable}"
        convolution = settings.get(f"convolve{variable}")
        count = 1 + int(settings.get(f"deriv_yn{variable}", 0))
        if convolution in (_FIR_BASIS, *_OTHER_BASES):
            count = int(settings[f"basisfnum{variable}"])
        if convolution == _FIR_BASIS:
            width_s = float(settings[f"basisfwidth{variable}"]) / count
            for step in range(count):
                labels = {"condition": title, "bin": step, "time": (step + 0.5) * width_s}
                named.append((labels, f"pe{number + step}"))
        elif settings.get(f"shape{variable}") != "10":  # That shape is an empty variable.
            named.append(({"condition": title}, f"pe{number}"))
        number += count
    return named


def _with_trial_types(samples: pd.DataFrame) -> pd.DataFrame:
    """Single trials are named as in ``face_0001``. Their ``trial_type`` is that less its number."""
    stems = samples["condition"].str.extract(r"^(.+?)[_\- ]?\d+$")[0]
    return samples.assign(trial_type=stems) if stems.notna().all() else samples


def _require_one_space(folders: Sequence[Path]) -> None:
    files = [folder / "reg" / "example_func2standard.mat" for folder in folders]
    matrices = [np.loadtxt(path) for path in files if path.is_file()]
    if len(matrices) > 1 and np.ptp(matrices, axis=0).max() > _LARGEST_MISALIGNMENT:
        warn(
            f"The runs in {folders[0].parent} lie in spaces of their own, so their voxels do not "
            "quite match. Run featregapply on each, which writes reg_standard."
        )


def _inside_all_runs(values: np.ndarray) -> np.ndarray:
    """FSL writes zero outside each run's mask."""
    return np.where(values == 0, np.nan, values)
