"""How far a long job has come: as a bar on a terminal, and as lines in a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from tqdm import tqdm

logger = logging.getLogger("nipype_decoding.progress")
_SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def reporting_progress(total: int, progress: bool | None) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished locations. Any thread may call it."""
    started = last_line = time.monotonic()
    done = 0
    lock = Lock()

    def advance(count: int) -> None:
        nonlocal done, last_line
        with lock:
            done += count
            bar.update(count)
            now = time.monotonic()
            if now - last_line >= _SECONDS_BETWEEN_LINES and done < total:
                last_line = now
                left = tqdm.format_interval((now - started) * (total - done) / done)
                logger.info("  %d%% done, %s left", 100 * done // total, left)

    # With None, tqdm shows the bar on a terminal only. The delay spares short jobs a flicker.
    hidden = None if progress is None else not progress
    delay = 0.0 if progress else 0.5
    with tqdm(total=total, unit=" locations", disable=hidden, delay=delay, leave=False) as bar:
        yield advance
