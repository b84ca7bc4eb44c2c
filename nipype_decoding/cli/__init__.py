"""The ``nipype-decoding`` command, a BIDS App."""

import atexit
import gc
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nipype_decoding.cli.parser import make_parser, parse_arguments
from nipype_decoding.core.errors import InputError

__all__ = ["main", "make_parser"]

logger = logging.getLogger("nipype_decoding")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    arguments = parse_arguments(argv)
    handler = logging.StreamHandler()
    handler.setFormatter(_Plain())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        # What a user must know is logged. A library's warnings would only hide it.
        with warnings.catch_warnings(action="ignore"):
            with _lasting_objects():
                from nipype_decoding.cli.running import run_command  # Slow; --help must not wait.

            return 0 if run_command(arguments) else 1
    except (InputError, OSError) as error:
        logger.error("%s", error)
        return 1
    except KeyboardInterrupt:
        logger.error("Interrupted. Run the same command again to resume.")
        return 130
    finally:
        logger.removeHandler(handler)


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """Keep the garbage collector away from what is imported, which is a tenth of a short run."""
    if "nipype" in sys.modules:  # The command is a guest in another program, or runs again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)  # Nor need it search everything once more at the exit.


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return "\n".join(level + line for line in record.getMessage().splitlines())
