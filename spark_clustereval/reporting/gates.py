"""What the box at the top of a stored run's page says of its gates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Verdicts(NamedTuple):
    """The outcomes of a job's gates, in sentences."""

    failed: Sequence[str] = ()
    not_judged: Sequence[str] = ()
    passed: Sequence[str] = ()
