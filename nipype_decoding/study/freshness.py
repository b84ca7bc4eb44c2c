"""Whether a participant's result still follows from its inputs."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError, listing
from nipype_decoding.io.derivatives import Result
from nipype_decoding.io.fingerprints import find_changes, from_uri
from nipype_decoding.sources import SOURCES
from nipype_decoding.sources.base import Dataset
from nipype_decoding.study.analysis import Study
from nipype_decoding.study.loading import load_kind
from nipype_decoding.study.options.files import located


def roots_of(result: Result, study: Study) -> dict[str, Path]:
    """Where its inputs are now. Its own link finds an fMRIPrep folder that is not named."""
    roots = study.dataset.roots()
    linked = result.roots
    # A link that was recorded for another copy of the dataset serves only if nothing better exists.
    is_same_dataset = "raw" in linked and linked["raw"].resolve() == roots["raw"].resolve()
    is_unnamed = "preprocessed" in linked and not study.fmriprep_dir
    if is_unnamed and (is_same_dataset or not roots["preprocessed"].is_dir()):
        roots["preprocessed"] = linked["preprocessed"]
    return roots


class Freshness:
    """Checks results against the files as they are now, each set of inputs once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._seen: set[str] = set()
        self.warnings: dict[str, None] = {}

    def check(self, results: Iterable[Result]) -> None:
        """Refuse a result whose inputs have changed, and warn where they are gone."""
        for result in results:
            metadata = result.metadata
            owner = f"sub-{result.entities['sub']}"
            key = repr([owner, metadata["Inputs"]])
            if key in self._seen:
                continue
            self._seen.add(key)
            roots = roots_of(result, self._study)
            edited, gone = find_changes(metadata["Inputs"], roots)
            changed = edited or self._added(result, roots)
            if changed:
                raise InputError(
                    f"{owner}: '{metadata['Title']}' is out of date, as these inputs have "
                    f"changed or are new: {listing(changed, 3)}. Run that participant again."
                )
            if gone:
                text = (
                    f"{owner}: {len(gone)} inputs, such as {gone[0].name}, are gone and were not "
                    "checked."
                )
                self.warnings[text] = None

    def _added(self, result: Result, roots: dict[str, Path]) -> list[Any]:
        """The files that its source would read now, and did not then."""
        # Without the source's record, it cannot be asked for its files again.
        if "Source" not in result.metadata:
            return []
        known = {from_uri(uri, roots) for uri in result.metadata["Inputs"]}
        record = dict(result.metadata["Source"])
        if "bold" in repr(known):  # Left open then, they may be ambiguous by now.
            record = {"task": result.entities["task"], "space": result.metadata["Space"]} | record
        with suppress(InputError, OSError):  # Inputs that are gone get a warning instead.
            source = load_kind(SOURCES, record)
            source = source.with_paths(lambda path: located(path, self._study.output_path))
            found = source.find(
                Dataset(roots["raw"], roots["preprocessed"]), result.entities["sub"]
            )
            return [path for path in found.files if Path(os.path.normpath(path)) not in known]
        return []
