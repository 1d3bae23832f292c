"""Run keys, which partition every stored table.

A key is "r" and 32 hexadecimal digits, so it is safe in any path or query and is never read back as
a number. The first 16 digits are a hash of the run id, and the rest are random. So each attempt to
store a run has a key of its own, and the attempts of one id share a prefix. Formats 1 and 2 used 32
digits of the same hash, and their keys have that prefix too.
"""

from __future__ import annotations

import hashlib
import re
import secrets
from datetime import datetime, timezone

RUN_KEY = "r[0-9a-f]{32}"
# No run has this key, and its folder sorts before all others.
FIRST_KEY = "r" + "0" * 32
PREFIX_LENGTH = 17


def prefix_of(run_id: str) -> str:
    """Return the text with which every key of this run id begins."""
    return ("r" + hashlib.sha256(run_id.encode()).hexdigest())[:PREFIX_LENGTH]


def new_key(run_id: str) -> str:
    return prefix_of(run_id) + secrets.token_hex(8)


def staging_name(key: str, began: datetime) -> str:
    """Name an attempt's temporary tables. The time tells whether its job can still be alive."""
    return f"{key}e{int(began.timestamp())}"


def staged_since(name: str) -> datetime | None:
    """Return when the job of a staging place or a claim began, or None for an earlier format."""
    match = re.fullmatch(rf"{RUN_KEY}e(\d+)(c[0-9a-f]+)?", name)
    if match is None:
        return None
    return datetime.fromtimestamp(int(match[1]), timezone.utc)
