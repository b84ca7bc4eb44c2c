"""Telling whether a file's content has changed. Copying a file leaves its fingerprint as it is."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from nipype_decoding.core.parts import as_record
from nipype_decoding.core.paths import map_paths
from nipype_decoding.core.tables import FilePath

_LARGE_BYTES = 2**24
_END_BYTES = 2**20
Roots = Mapping[str, FilePath]
"""The folder of each dataset that BIDS URIs name. The output folder's name is empty."""


def fingerprint(path: FilePath) -> str:
    """A hash of a file's content."""
    status = Path(path).stat()
    # The size and the times are the cache's key, so an edited file is hashed again.
    return _digest(Path(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=100_000)
def _digest(path: Path, size: int, *times: int) -> str:
    with path.open("rb") as file:
        if size <= _LARGE_BYTES or path.suffix != ".gz":
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        # gzip ends with a checksum of all that it holds, so a large series need not be read.
        start = file.read(_END_BYTES)
        file.seek(-_END_BYTES, os.SEEK_END)
        return hashlib.sha256(start + str(size).encode() + file.read()).hexdigest()[:16]


def name_and_content(path: str) -> str:
    """What stands for a path among a result's settings. Where the file lies does not matter."""
    if not Path(path).is_file():
        return Path(path).name
    return f"{Path(path).name} (SHA-256 {fingerprint(path)})"


def record_settings(part: Any) -> dict[str, Any]:
    """What a result depends on in a part of its analysis, with `name_and_content` for paths."""
    paths: dict[str, str] = {}
    # The copy is dropped. This only collects which texts are paths.
    part.with_paths(lambda path: paths.setdefault(path, path))
    record = as_record(part)
    for name in getattr(part, "incidental", ()):
        record.pop(name, None)
    return as_record(
        map_paths(lambda text: name_and_content(text) if text in paths else text, record)
    )


def as_uri(path: FilePath, roots: Roots) -> str:
    """The BIDS URI within the innermost dataset, or else a path from the first one."""
    relative = {name: Path(os.path.relpath(path, root)) for name, root in roots.items()}
    inside = [name for name, from_root in relative.items() if ".." not in from_root.parts]
    name = min(inside, key=lambda name: len(relative[name].parts), default=next(iter(roots)))
    return f"bids:{name}:{relative[name].as_posix()}"


def from_uri(uri: str, roots: Roots) -> Path:
    """The file that `as_uri` named."""
    _, name, path = uri.split(":", 2)
    return Path(os.path.normpath(Path(roots[name], path)))


def record_inputs(paths: Iterable[FilePath], roots: Roots) -> dict[str, str]:
    """Each file's fingerprint, by its URI."""
    return {as_uri(path, roots): fingerprint(path) for path in paths}


class Changes(NamedTuple):
    """What has become of a result's inputs."""

    edited: list[Path]
    gone: list[Path]


def find_changes(inputs: Mapping[str, str], roots: Roots) -> Changes:
    """Compare `record_inputs` with the files as they are now."""
    paths = {from_uri(uri, roots): digest for uri, digest in inputs.items()}
    gone = [path for path in paths if not path.is_file()]
    edited = [path for path in paths if path.is_file() and fingerprint(path) != paths[path]]
    return Changes(edited, gone)
