"""The jobs' log."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("spark_clustereval")


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Log that a step of a job begins, and then how long it took."""
    log.info("%s ...", name)
    start = time.monotonic()
    yield
    log.info("%s took %.1f s", name, time.monotonic() - start)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show the log on stderr inside the block, and leave the logger as it was afterwards."""
    handler = logging.StreamHandler()
    level = log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
