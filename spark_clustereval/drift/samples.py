"""A uniform sample of each table, and example rows of its clusters, drawn in the second scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.drift.carried_columns import CLUSTERS_WITH_EXAMPLES, CarriedColumns
from spark_clustereval.drift.first_scan import Census
from spark_clustereval.features.table import FeatureTable
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.examples import ROWS_A_CASE
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.results.drift import Texts
from spark_clustereval.worker.arrays import Points
from spark_clustereval.worker.drift.drawn_rows import DrawPlan, joined_pieces, usable_points
from spark_clustereval.worker.drift.new_topics import SAMPLED_ROWS
from spark_clustereval.worker.rows.blocks import NAMED, POOLED
from spark_clustereval.worker.sampling.priority_sample import MAX_SAMPLE_VALUES

# A cluster gives this many example rows on average, and so none once in 160,000 times.
_EXPECTED_EXAMPLES = 12


class Sample(NamedTuple):
    """Holds a uniform sample of a table, and example rows by the key of their cluster.

    `points`, `keys`, `shown` and `described` have an entry for each drawn row that has usable
    features. `drawn` counts the others too, and `population` is the rows that were drawn from.
    """

    population: int
    drawn: int
    points: Points | None
    keys: list[str]
    shown: list[Texts]
    described: list[Texts]
    examples: dict[str, list[Texts]]


class Sampler:
    """Adds to one table's second scan what drawing its sample takes, and reads that sample."""

    def __init__(
        self, census: Census, baseline: Census, carried: CarriedColumns, with_noise: bool
    ) -> None:
        assert census.table is not None
        assert baseline.moments is not None
        self.table: FeatureTable = census.table
        self._census = census
        self._carried = carried
        self._width = baseline.moments.centroids.shape[1]
        self._noise = census.counts.unclustered if with_noise else 0
        self._population = round(census.sizes.sum()) + self._noise
        # An input that is all noise has shown no features yet.
        values_a_row = max(census.values_a_row, baseline.values_a_row, 1)
        self._size = min(SAMPLED_ROWS, int(MAX_SAMPLE_VALUES / values_a_row))
        rate = np.inf if self._population <= self._size else self._size / self._population
        has_ids = bool(names_in(self.table.clustering.id_col))
        self.plan = DrawPlan(rate, with_noise, skips_copies=has_ids and rate < 1)

    def rows(self) -> DataFrame:
        """Return the rows of the scan, with their priorities and what the drawn ones carry."""
        carried = self._carried
        more = [self._priority().alias("priority")]
        if carried.shown:
            more.append(self.table.key(self.table.ids[0]).alias("key"))
            more.append(carried.shown_texts().alias("shown"))
        if carried.described:
            more.append(carried.described_texts().alias("described"))
        rows = self.table.rows(False, *more)
        priority = F.col("priority")
        if carried.described:
            rows = rows.withColumn(
                "described", F.when(priority < self.plan.rate, F.col("described"))
            )
        if carried.shown:
            rows = rows.join(F.broadcast(self._example_rates()), "key", "left")
            is_shown = priority < F.greatest("rate", F.lit(self.plan.rate))
            rows = rows.withColumn("shown", F.when(is_shown, F.col("shown"))).drop("key", "rate")
        return rows

    def _priority(self) -> Column:
        """Return a uniform number for each row, which depends on no partitioning if it need not.

        A hash of the features alone would draw all equal rows together or none of them. So without
        ids, it serves only to order a table that is taken whole.
        """
        table = self.table
        if self.plan.rate > 1:
            return _uniform(table.features.values)
        if not self.plan.skips_copies:
            return table.priority()
        # The features tell apart the rows that share an id.
        ids = item_id(table.df, table.clustering.id_col).column
        return F.when(ids.isNull(), F.rand(0)).otherwise(_uniform(ids, table.features.values))

    def _example_rates(self) -> DataFrame:
        """Return the priority below which a row is an example, for each cluster that has any."""
        census = self._census
        largest = np.argsort(-census.sizes, kind="stable")[:CLUSTERS_WITH_EXAMPLES]
        sizes = {census.keys[place]: census.sizes[place] for place in largest}
        if self._noise:
            sizes[POOLED] = self._noise
        rates = [(key, float(_EXPECTED_EXAMPLES / size)) for key, size in sizes.items()]
        return driver_table(self.table.df.sparkSession, rates, "key string, rate double")

    def read(self, pieces: Sequence[bytes]) -> Sample:
        """Return the sample, given what each task of the scan set aside."""
        if not pieces:
            return Sample(self._population, 0, None, [], [], [], {})
        rows = joined_pieces(pieces, self.plan)
        below_rate = np.count_nonzero(rows.column("priority").to_numpy() < self.plan.rate)
        drawn = rows.slice(0, min(below_rate, self._size))
        usable, points = usable_points(drawn, self.table.decoder(), self._width)
        sampled = drawn.take(usable)
        examples: dict[str, list[Texts]] = {}
        if self._carried.shown:
            for key, texts in zip(_keys_of(rows), _texts_of(rows, "shown"), strict=True):
                of_cluster = examples.setdefault(key, [])
                if len(of_cluster) < ROWS_A_CASE and texts not in of_cluster:
                    of_cluster.append(texts)
        shown = _texts_of(sampled, "shown")
        described = _texts_of(sampled, "described")
        return Sample(
            self._population, len(drawn), points, _keys_of(sampled), shown, described, examples
        )


def _uniform(*columns: Column) -> Column:
    """Return a hash of the columns, as a number between 0 and 1."""
    return (F.xxhash64(*columns).bitwiseAND(2**63 - 1) + 0.5) / float(2**63)


def _keys_of(rows: pa.Table) -> list[str]:
    """Return each row's cluster key. Integer ids come from Spark as they are."""
    column = rows.column("key0")
    if not pa.types.is_integer(column.type):
        return list(column.to_pylist())
    return [POOLED if id_ is None else f"{NAMED}{id_}" for id_ in column.to_pylist()]


def _texts_of(rows: pa.Table, name: str) -> list[Texts]:
    if name not in rows.column_names:
        return [[] for _ in range(len(rows))]
    # Spark's texts need not be valid UTF-8, least of all those that were binary.
    lists = rows.column(name).cast(pa.list_(pa.binary())).to_pylist()
    return [
        [None if text is None else text.decode(errors="replace") for text in texts]
        for texts in lists
    ]
