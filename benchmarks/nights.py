"""Nights of lasting ids, good and bad, stored under the gates of conf/assign_ids.yaml.

`python -m benchmarks.nights` simulates 30 of them, and raises at the first broken promise.
"""

from __future__ import annotations

import itertools
import random
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow.parquet as pq
import yaml
from pyspark.sql import SparkSession

import spark_clustereval as ce
from spark_clustereval.errors import Interfered
from tests.support.sessions import INTERPRETED, SETTINGS

GATES = yaml.safe_load((Path(__file__).parents[1] / "conf/assign_ids.yaml").read_text())["gates"]
# Each kind of bad night, and the metric whose gate must stop it.
BAD_NIGHTS = {
    "missing source": "missing_record_share",
    "unlinked arrivals": "arrival_link_share",
    "giant cluster": "largest_cluster_size",
    "shattered clusters": "changed_id_share",
}
_EVENTFUL = {
    1: "first",
    4: "wrong merge",
    7: "repair",
    9: "missing source",
    12: "unlinked arrivals",
    13: "unlinked arrivals",
    15: "two writers",
    17: "giant cluster",
    20: "erasure",
    21: "missing source",
    24: "shattered clusters",
    27: "two writers",
}
THIRTY_NIGHTS = [_EVENTFUL.get(number, "ordinary") for number in range(1, 31)]
SOURCES = ("crm", "shop", "web")
# A cluster for each record.
Clusters = dict[str, str]


class Night(NamedTuple):
    number: int
    kind: str
    # The metrics whose gates failed.
    stopped_by: list[str]
    # How many files of the output hold an erased record's id, once there has been an erasure.
    files_with_erased_ids: int | None


class Customers:
    """The truth: which person each record is of. It also plays a matcher that errs when told to."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._numbers = itertools.count()
        self.person_of: dict[str, str] = {}
        self._merged: dict[str, str] = {}
        for _ in range(200):
            self._add_person(self._random.randint(1, 3))

    def clusters_tonight(self, kind: str, published: set[str]) -> Clusters:
        """Let a day pass, and return what the matcher makes of the records.

        `published` has the records of the last good night. All others are arrivals.
        """
        self._let_a_day_pass()
        if kind == "wrong merge":
            # The stranger has more records than the customer, and so is the larger heir.
            people = list(self.person_of.values())
            customer = next(person for person in people if people.count(person) == 1)
            self._merged = {self._add_person(3): customer}
        elif kind == "repair":
            self._merged = {}
        clusters = {}
        for position, (record, person) in enumerate(self.person_of.items()):
            if kind == "missing source" and record.startswith("shop"):
                continue
            clusters[record] = self._merged.get(person, person)
            if kind == "giant cluster" and position < 60:
                clusters[record] = "giant"
            elif kind == "shattered clusters" or (
                kind == "unlinked arrivals" and record not in published
            ):
                clusters[record] = record
        return clusters

    def erase_somebody(self) -> list[str]:
        """Remove a customer of long standing who has several records, and return those."""
        people = list(self.person_of.values())
        person = next(each for each in people if people.count(each) > 1)
        records = [record for record, owner in self.person_of.items() if owner == person]
        for record in records:
            del self.person_of[record]
        return records

    def add_latecomer(self) -> Clusters:
        person = self._add_person(1)
        return {record: person for record, owner in self.person_of.items() if owner == person}

    @property
    def wrongly_merged(self) -> set[str]:
        """The people who are in somebody else's cluster."""
        return set(self._merged)

    def _let_a_day_pass(self) -> None:
        # The two people of a wrong merge stay as they are, so that there is something to repair.
        spared = {*self._merged, *self._merged.values()}
        records = [record for record, person in self.person_of.items() if person not in spared]
        chosen = self._random.sample(records, 14)
        for record in chosen[:12]:
            self._add_record(self.person_of[record])
        for record in chosen[12:]:
            del self.person_of[record]
        for _ in range(self._random.randint(5, 10)):
            self._add_person(1)

    def _add_person(self, n_records: int) -> str:
        person = f"person {next(self._numbers)}"
        for _ in range(n_records):
            self._add_record(person)
        return person

    def _add_record(self, person: str) -> None:
        self.person_of[f"{self._random.choice(SOURCES)}:{next(self._numbers):05}"] = person


class Pipeline:
    """The nightly job, which continues the stored registry."""

    def __init__(self, spark: SparkSession, output: Path, keep_runs: int) -> None:
        self._spark = spark
        self._output = output
        self._keep_runs = keep_runs

    def assign(self, clusters: Clusters, is_first: bool, erased: Sequence[str]) -> ce.Assignment:
        spark = self._spark
        rows = spark.createDataFrame(pd.DataFrame(clusters.items(), columns=["id", "prediction"]))
        registry = None
        if not is_first:
            registry = ce.read_registry(spark, output=self._output, dataset="people")
        forget = spark.createDataFrame(pd.DataFrame({"id": erased})) if erased else None
        return ce.assign_ids(rows.coalesce(1), id_col="id", registry=registry, forget=forget)

    def store(self, result: ce.Assignment, run_id: str, is_first: bool = False) -> list[str]:
        """Store the run, and return the metrics whose gates failed."""
        try:
            ce.write_run(
                self._spark,
                result,
                output=self._output,
                dataset="people",
                run_id=run_id,
                gates=GATES,
                new_baseline=is_first,
                keep_runs=self._keep_runs,
            )
        except ce.GatesFailed as failure:
            return [verdict.metric for verdict in failure.verdicts if verdict.passed is False]
        return []

    def race(self, results: dict[str, ce.Assignment]) -> str:
        """Store runs at once, and return the id of the one that succeeds, if need be on a retry."""

        def succeeds(run_id: str) -> bool:
            try:
                stopped_by = self.store(results[run_id], run_id)
            except Interfered:
                return False
            _require(not stopped_by, f"The good run {run_id} was stopped by {stopped_by}.")
            return True

        with ThreadPoolExecutor() as pool:
            winners = list(itertools.compress(results, list(pool.map(succeeds, results))))
        if not winners:
            winners = list(filter(succeeds, results))
        _require(len(winners) == 1, f"Of two writers, these succeeded: {winners}.")
        return winners[0]

    def published_ids(self, run_id: str) -> dict[str, str]:
        table = pq.read_table(self._output / "entity_ids", filters=[("run_id", "=", run_id)])
        return dict(zip(table["id"].to_pylist(), table["entity_id"].to_pylist(), strict=True))

    def count_files_with(self, records: Sequence[str]) -> int:
        """Search every column of every file of the output, the hidden ones included."""
        count = 0
        for path in filter(Path.is_file, self._output.rglob("*")):
            text = str(path.read_bytes())
            if path.suffix == ".parquet":
                text += str(pq.ParquetFile(path).read().to_pydict())
            count += any(record in text for record in records)
        return count


def simulate(
    spark: SparkSession, output: Path, kinds: Sequence[str], keep_runs: int, seed: int = 0
) -> Iterator[Night]:
    """Run a night of each of these kinds, and raise an AssertionError if a promise is broken."""
    customers = Customers(seed)
    pipeline = Pipeline(spark, output, keep_runs)
    owner_of: dict[str, str] = {}
    published: dict[str, str] = {}
    erased: list[str] = []
    good_nights_since_erasure = 0
    for number, kind in enumerate(kinds, 1):
        run_id = f"night {number}"
        is_first = number == 1
        erased_tonight = customers.erase_somebody() if kind == "erasure" else []
        clusters = customers.clusters_tonight(kind, set(published))
        result = pipeline.assign(clusters, is_first, erased_tonight)
        stopped_by = []
        if kind == "two writers":
            other = pipeline.assign(clusters | customers.add_latecomer(), is_first, [])
            run_id = pipeline.race({run_id: result, f"{run_id} again": other})
        else:
            stopped_by = pipeline.store(result, run_id, is_first)

        if kind in BAD_NIGHTS:
            _require(BAD_NIGHTS[kind] in stopped_by, f"{run_id}, {kind}, failed only {stopped_by}.")
        else:
            _require(not stopped_by, f"{run_id}, {kind}, was stopped by {stopped_by}.")
            published = pipeline.published_ids(run_id)
            _require(published.keys() >= clusters.keys(), f"{run_id} left records without an id.")
            _require_own_ids(published, customers, owner_of)
            good_nights_since_erasure += 1

        if erased_tonight:
            erased = erased_tonight
            good_nights_since_erasure = 0
        n_files = None
        if erased:
            n_files = pipeline.count_files_with(erased)
            is_due = good_nights_since_erasure >= keep_runs
            _require((n_files == 0) == is_due, f"After {run_id}, {n_files} files have erased ids.")
        yield Night(number, kind, stopped_by, n_files)


def _require_own_ids(ids: dict[str, str], customers: Customers, owner_of: dict[str, str]) -> None:
    """Demand that no id has gone to another person, and that nobody has had two."""
    for record, entity_id in ids.items():
        person = customers.person_of[record]
        if person not in customers.wrongly_merged:
            owner = owner_of.setdefault(entity_id, person)
            _require(owner == person, f"The id of {owner} has gone to {person}.")
    _require(len(set(owner_of.values())) == len(owner_of), "Somebody's id has changed.")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def thirty_nights() -> None:
    """Run with the tests' settings, which suit tiny tables."""
    settings = SETTINGS | INTERPRETED | {"spark.sql.shuffle.partitions": "1"}
    builder = SparkSession.builder.master("local[2]").config("spark.log.level", "ERROR")
    spark = builder.config(map=settings).getOrCreate()
    print("| Night | Kind | Stopped by | Files with erased ids |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for night in simulate(spark, Path(folder), THIRTY_NIGHTS, keep_runs=3):
            files = "" if night.files_with_erased_ids is None else night.files_with_erased_ids
            stopped_by = ", ".join(night.stopped_by)
            print(f"| {night.number} | {night.kind} | {stopped_by} | {files} |", flush=True)


if __name__ == "__main__":
    thirty_nights()
