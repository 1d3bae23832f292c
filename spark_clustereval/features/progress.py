"""Telling the user that long work is going on, and what an exact run will cost."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spark_clustereval.features.costs import pair_seconds

QUIET_SECONDS = 15.0


@contextmanager
def working(what: str, shown: bool) -> Iterator[None]:
    """Report on stderr how long the block has been running, if it is slow and `shown`.

    The lines are plain text, which terminals, notebooks and job logs all show.
    """
    done = threading.Event()
    start = time.monotonic()

    def report(state: str) -> None:
        print(f"{what}: {state} {time.monotonic() - start:,.0f} s", file=sys.stderr, flush=True)

    def beat() -> None:
        while True:
            elapsed = time.monotonic() - start
            pause = max(QUIET_SECONDS, min(300, elapsed / 2))
            if done.wait(pause):
                return
            report("running for")

    if shown:
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    if shown and time.monotonic() - start > QUIET_SECONDS:
        report("done in")


def announce(text: str) -> None:
    """Print a line on stderr at once, for a step of work that is always long."""
    print(text, file=sys.stderr, flush=True)


def warn_of_cost(pairs: float, values_a_row: float) -> None:
    """Log a warning if comparing so many pairs of rows takes an hour of one core, or more."""
    hours = pairs * pair_seconds(values_a_row) / 3600
    if hours >= 1:
        logging.getLogger("spark_clustereval").warning(
            f"This compares up to {pairs:.1e} pairs of rows: about {hours:,.0f} core-hours, less "
            "where clusters lie apart. silhouette(method='sampled') needs a few passes instead."
        )
