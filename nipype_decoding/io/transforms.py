"""Finding fMRIPrep's transforms between a participant's T1w space and a template."""

import re
from pathlib import Path

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.core.paths import entity_in
from nipype_decoding.io.layout import DEFAULT_SPACE, OWN_SPACES


def _anatomical(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(f"anat/{pattern}")) or sorted(folder.glob(f"ses-*/anat/{pattern}"))


def list_templates(folder: Path) -> list[str]:
    """The templates to which a participant was warped."""
    found = (
        re.search("_to-([^_]+)_", path.name)
        for path in _anatomical(folder, "*_from-T1w_to-*_xfm.h5")
    )
    return sorted({match[1] for match in found if match})


def choose_template(folder: Path, wanted: str | None) -> str:
    """The `wanted` template; by default fMRIPrep's own, or the only one."""
    templates = list_templates(folder)
    template = wanted or (templates[0] if len(templates) == 1 else DEFAULT_SPACE)
    if template not in templates:
        raise InputError(
            f"Maps in T1w space do not align across participants, and {folder}/anat has no "
            f"*_from-T1w_to-{template}_mode-image_xfm.h5 to warp them. Fetch it, or choose one of "
            f"{listing(templates)} with --template."
        )
    return template


def find_transform(folder: Path, source: str, target: str) -> str:
    """The file that resamples images in `source` space onto `target` space."""
    found = _anatomical(folder, f"*_from-{source}_to-{target}_mode-image_xfm.h5")
    if len(found) != 1 or not found[0].exists():
        raise InputError(
            f"{folder}/anat must hold one *_from-{source}_to-{target}_mode-image_xfm.h5, and has "
            f"{listing(path.name for path in found if path.exists())}. Fetch it, or decode in "
            "a template space."
        )
    return str(found[0])


def find_anatomy(folder: Path, space: str | None) -> str | None:
    """A participant's preprocessed T1w image in a space, if fMRIPrep left one."""
    wanted = None if space in OWN_SPACES else space
    for path in sorted(folder.glob("**/anat/*_desc-preproc_T1w.nii*")):
        if entity_in(path, "space") == wanted and path.is_file():
            return str(path)
    return None


def find_reference(folder: Path, template: str) -> str:
    """An image on the template's grid, so that none has to be downloaded."""
    # Transforms write a cohort as MNIInfant+2, and images as MNIInfant_cohort-2.
    name = f"*_space-{template.replace('+', '_cohort-')}_*.nii*"
    found = [
        path
        for path in [*_anatomical(folder, name), *sorted(folder.glob(f"**/func/{name}"))]
        if path.exists()
    ]
    if not found:
        raise InputError(
            f"{folder} has no image in {template} space to give the grid. Fetch its "
            "anatomical mask."
        )
    return str(found[0])
