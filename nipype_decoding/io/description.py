"""The files at the top of the output folder, which make it a BIDS dataset."""

from collections.abc import Mapping
from pathlib import Path

from nipype_decoding import __version__
from nipype_decoding.core.errors import InputError
from nipype_decoding.core.files import atomically, read_json, write_json
from nipype_decoding.core.tables import FilePath

NAME = "nipype_decoding"
SIMULATOR = f"{NAME}.simulate"
# BIDS has no rules yet for statistical maps, so like fMRIPrep we ask the validator to skip them.
_IGNORED = ("*.html", "*.bib", "group*", "figures", "sub-*/func/*_desc-*")
_PYBIDS = {
    "name": NAME,
    "entities": [{"name": "stat", "pattern": "_stat-([a-zA-Z0-9]+)"}],
    "default_path_patterns": [],
}


def describe_dataset(output_dir: Path, links: Mapping[str, str]) -> None:
    """Write them. `links` are the paths from here to the datasets that the sidecars' URIs name."""
    check_output_dir(output_dir)
    path = output_dir / "dataset_description.json"
    earlier = read_json(path) if path.exists() else {}

    # What a user added to the file, such as authors, is kept.
    description = {"Name": "Multivariate decoding", "BIDSVersion": "1.10.0"} | earlier
    description |= {
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": NAME, "Version": __version__}],
        "DatasetLinks": {**earlier.get("DatasetLinks", {}), **links},
    }
    if description == earlier:
        return
    with atomically(output_dir / "code" / "pybids.json") as draft:
        write_json(_PYBIDS, draft)
    with atomically(output_dir / ".bidsignore") as draft:
        draft.write_text("\n".join(_IGNORED) + "\n")
    with atomically(path) as draft:
        write_json(description, draft)


def check_output_dir(output_dir: Path) -> None:
    """Refuse to write into a dataset that something else made."""
    if output_dir.is_file():
        raise InputError(f"{output_dir} is a file. Give a folder for the results.")
    if (output_dir / "dataset_description.json").exists() and not _made_by(NAME, output_dir):
        raise InputError(f"{output_dir} holds another dataset. Give a folder of its own.")


def is_simulated(bids_dir: FilePath) -> bool:
    """Whether the simulator wrote this study, to its end."""
    return _made_by(SIMULATOR, Path(bids_dir))


def _made_by(name: str, dataset: Path) -> bool:
    path = dataset / "dataset_description.json"
    makers = read_json(path).get("GeneratedBy", []) if path.exists() else []
    return any(isinstance(maker, dict) and maker.get("Name") == name for maker in makers)
