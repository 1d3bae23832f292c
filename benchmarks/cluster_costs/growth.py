"""How each call's costs grow with ten times the rows, the clusters and the partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import SparkSession

from benchmarks.cluster_costs.calls import ALL_DIRECTIONS, Call
from benchmarks.cluster_costs.measuring import Measured, bytes_text, measure
from benchmarks.cluster_costs.tables import Shape, Tables

# Just past the tables with features that the driver holds whole.
BASE = Shape(rows=50_000, clusters=10, partitions=2)
GROWTH = 10
# Fewer bytes than this say nothing about a large table.
FEW_BYTES = 100_000


class Figure(NamedTuple):
    name: str
    of: Callable[[Measured], float]
    text: Callable[[float], str]
    # A rise of up to this much is ignored.
    slack: float
    # The most that the job needs it to grow, in the directions in which it has a bound.
    allowed: Mapping[str, float]

    def exceeds(self, base: Measured, grown: Measured, factor: float) -> bool:
        return self.of(grown) > factor * self.of(base) + self.slack


_CONSTANT = dict.fromkeys(ALL_DIRECTIONS, 1)
JOBS = Figure("jobs", lambda m: m.costs.jobs, str, 0, _CONSTANT)
# A look at the first rows reads one batch, which is part of a scan.
SCANS = Figure("scans", lambda m: m.costs.scans, "{:.1f}".format, 0.5, _CONSTANT)
SHUFFLED = Figure(
    "shuffled",
    lambda m: m.costs.shuffled,
    bytes_text,
    FEW_BYTES,
    dict.fromkeys(ALL_DIRECTIONS, 1.2 * GROWTH),
)
RECEIVED = Figure("one task", lambda m: m.costs.received, bytes_text, FEW_BYTES, {})
# A partition of the base table is too small to fill a sample, so states may still double.
UNSPREAD = Figure("unspread", lambda m: m.costs.unspread, bytes_text, FEW_BYTES, {"rows": 3})
TO_DRIVER = Figure(
    "driver",
    lambda m: m.costs.to_driver,
    bytes_text,
    FEW_BYTES,
    {"rows": 2, "clusters": 1.2 * GROWTH, "partitions": 2},
)
CLOSURE = Figure(
    "closure",
    lambda m: m.largest_closure,
    bytes_text,
    FEW_BYTES,
    {"rows": 2, "clusters": 1.2 * GROWTH, "partitions": 2},
)
FIGURES = [JOBS, SCANS, SHUFFLED, RECEIVED, UNSPREAD, TO_DRIVER, CLOSURE]


def print_growth(spark: SparkSession, calls: Sequence[Call], base: Shape, folder: Path) -> None:
    """Print a row for each call, and then whatever grows faster than the job needs."""
    base_tables = Tables(base, folder)
    grown_tables = {
        direction: Tables(base._replace(**{direction: GROWTH * getattr(base, direction)}), folder)
        for direction in ALL_DIRECTIONS
    }
    headings = ["call", *(figure.name for figure in FIGURES), "tables shuffled"]
    headings += [f"{GROWTH} × {direction}" for direction in ALL_DIRECTIONS]
    print(f"{base.rows:,} rows, {base.clusters} clusters, {base.partitions} partitions\n")
    _print_row(headings)
    _print_row(["---"] * len(headings))
    faults = []
    for call in calls:
        first = measure(spark, call, base_tables)
        cells = [f"`{call.name}`", *(figure.text(figure.of(first)) for figure in FIGURES)]
        cells.append(f"{first.tables_shuffled:.2f}")
        for direction in ALL_DIRECTIONS:
            if direction not in call.input.directions:
                cells.append("does not apply")
                continue
            grown = measure(spark, call, grown_tables[direction])
            cells.append(", ".join(_changes(first, grown)))
            faults += [
                f"`{call.name}`, {GROWTH} × {direction}: {fault}"
                for fault in too_fast(first, grown, direction)
            ]
        _print_row(cells)
    print(f"\nCosts that grow faster than the job needs: {len(faults)}\n")
    for fault in faults:
        print(f"- {fault}")


def too_fast(base: Measured, grown: Measured, direction: str) -> Iterator[str]:
    for figure in FIGURES:
        if direction in figure.allowed and figure.exceeds(base, grown, figure.allowed[direction]):
            before = figure.text(figure.of(base))
            yield f"{figure.name} from {before} to {figure.text(figure.of(grown))}"


def _changes(base: Measured, grown: Measured) -> Iterator[str]:
    """Yield the new value of each figure that has grown."""
    for figure in FIGURES:
        if figure.exceeds(base, grown, 1 if figure in (JOBS, SCANS) else 1.5):
            yield f"{figure.name} {figure.text(figure.of(grown))}"


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
