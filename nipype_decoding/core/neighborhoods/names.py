"""The names of regions: from a table of labels, or from the names of masks' files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from nipype_decoding.core.cells import read_text
from nipype_decoding.core.errors import InputError, concerning, listing
from nipype_decoding.core.paths import PARTICIPANT, is_path
from nipype_decoding.core.tables import column, numbers, read_table

MASK_ENDINGS = (".nii", ".nii.gz", ".img", ".HEAD", ".mgz", ".mgh", ".gii", ".label", ".annot")
_EXTENSION = (
    r"(\.(dscalar|dlabel|func|shape|label))?(\+(orig|tlrc))?"
    r"\.(nii|img|hdr|HEAD|BRIK|mgz|mgh|gii|label|annot)(\.gz)?$"
)
_BACKGROUND = {"background", "unknown", "none", "???"}
_FREESURFERS_FIRST = {0: "Unknown", 2: "Left-Cerebral-White-Matter"}


def name_for_file(path: str, participant: str | None) -> str:
    """A file's name, less its extension and whatever would differ between participants."""
    stem = re.sub(_EXTENSION, "", Path(path).name)
    name = re.sub(r"(^|_)(sub|space|tpl|res|den)-[a-zA-Z0-9{}]+", "", stem)
    name = re.sub(rf"[_.-]?{re.escape(PARTICIPANT)}", "", name)
    if participant and name == stem and PARTICIPANT in path:
        # In the participant's own folder, 07_ffa.nii is the region "ffa".
        name = re.sub(rf"^(sub|s)?{re.escape(participant)}[_.-]", "", name)
    return name.strip("_.-") or Path(path).parent.name


def name_numbers(names: Any, present: list[int], atlas: str, is_personal: bool) -> dict[int, str]:
    """The name of each region of an atlas, in the order of their numbers.

    Parameters
    ----------
    names
        A dictionary, a list, a table or its path; or None, to name regions by their numbers.
    present
        The numbers that the atlas holds.
    atlas
        How a message refers to the atlas.
    is_personal
        Whether the atlas is one participant's, who may lack any of the regions.
    """
    if names is None:
        return {number: str(number) for number in present}
    is_table = is_path(names) or isinstance(names, pd.DataFrame)
    table = read_names(names) if is_path(names) else names
    with concerning(names if is_path(names) else "The regions' names"):
        known = _as_dictionary(table, present)
        if _FREESURFERS_FIRST.items() <= known.items():
            # FreeSurfer's table lists the regions of all its atlases.
            known = {number: known[number] for number in present if number in known}
        _check_match(known, present, atlas, must_name_all=is_table, may_lack_many=is_personal)
    every = sorted({*present, *known} - {0})
    return {number: known.get(number, str(number)) for number in every}


def read_names(path: str) -> pd.DataFrame:
    """A table with ``index`` and ``name``, or a color table as FreeSurfer writes it."""
    if not path.lower().endswith((".txt", ".ctab", ".lut")):
        return read_table(path)
    with concerning(path):
        lines = enumerate(read_text(path).splitlines(), start=1)
    rows = {number: line.split("#")[0].split() for number, line in lines}
    rows = {number: cells for number, cells in rows.items() if cells}
    # Each line of a color table holds a number, a name, and red, green, blue and alpha.
    if not rows or not all(len(cells) == 6 and cells[0].isdigit() for cells in rows.values()):
        return read_table(path)
    return pd.DataFrame([cells[:2] for cells in rows.values()], list(rows), ["index", "name"])


def _as_dictionary(names: Any, present: list[int]) -> dict[int, str]:
    if isinstance(names, Mapping | pd.Series):
        names = pd.DataFrame(list(names.items()), columns=["index", "name"])
    if not isinstance(names, pd.DataFrame):
        return _in_order([str(name) for name in names], present)
    table = pd.DataFrame({"index": numbers(names, "index"), "name": column(names, "name")})
    table = table.dropna()
    for is_wrong, problem in (
        (table["index"] % 1 != 0, "is no whole number"),
        (table["index"].duplicated(), "is listed twice"),
    ):
        if is_wrong.any():
            raise InputError(
                f"row {is_wrong.idxmax()}: the index {table['index'][is_wrong].iloc[0]:g} "
                f"{problem}. Give each number of the atlas one row."
            )
    return {int(number): str(name) for number, name in table.itertuples(index=False)}


def _in_order(names: list[str], present: list[int]) -> dict[int, str]:
    if names and names[0].lower() in _BACKGROUND:
        names = names[1:]
    if len(names) != len(present):
        raise InputError(
            f"the list names {len(names)} regions, and the atlas has {len(present)}. Give a "
            "dictionary from each number to its name."
        )
    return dict(zip(present, names, strict=True))


def _check_match(
    known: dict[int, str], present: list[int], atlas: str, must_name_all: bool, may_lack_many: bool
) -> None:
    """Refuse names that are numbered otherwise than the atlas, or belong to another atlas."""
    regions = {number for number, name in known.items() if name.lower() not in _BACKGROUND}
    unnamed = sorted(set(present) - set(known))
    # Numbers without a name beside names without a number mean that the two are out of step.
    absent = sorted(regions - set(present))
    if unnamed and (must_name_all or absent):
        hint = "It counts from 0, which is the background. " if 0 in absent else ""
        raise InputError(
            f"there is no name for {listing(unnamed)} of {atlas}. {hint}Give each number of the "
            "atlas its name."
        )
    if 1 in present and known.get(1, "").lower() == "background":
        raise InputError(f"1 is called the background, which is 0 in {atlas}. Count from 0.")
    if len(absent) > 2 and 2 * len(absent) >= len(regions) and not may_lack_many:
        raise InputError(
            f"{len(absent)} of the {len(regions)} regions are not in {atlas}. Are these the names "
            "of another atlas, or of a finer version?"
        )
