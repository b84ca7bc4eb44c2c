"""JSON, and writing files so that none is ever half there."""

import filecmp
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nipype_decoding.core.errors import InputError
from nipype_decoding.core.tables import FilePath


def read_json(path: FilePath) -> dict[str, Any]:
    """Read a sidecar."""
    try:
        content = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON ({error}). Fetch or mend it.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object, in braces.")
    return content


def write_json(content: Any, path: FilePath) -> None:
    """Write a sidecar."""
    Path(path).write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Give a hidden file to write, which then becomes `path`.

    An identical file is left alone, so that its time stamp makes no later stage run again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # In the same folder, because a rename is atomic only within one file system.
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        if not (path.is_file() and filecmp.cmp(draft, path, shallow=False)):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
