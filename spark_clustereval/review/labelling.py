"""Random records for a person to find the whole entities of, and the truth that this gives."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import record_text
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.options import LabelOptions
from spark_clustereval.review.sampling import rows_to_label
from spark_clustereval.worker.graphs.links import components

# A sheet proposes up to so many other records of a drawn record's cluster.
MAX_CANDIDATES = 50


class Draw(NamedTuple):
    code: str
    record: str
    draws: int


class LabellingSample(NamedTuple):
    draws: list[Draw]
    # By code: the drawn record and then its candidates, each with its shown values.
    records: dict[str, list[tuple[str, list[str | None]]]]
    # The column `record` of every row.
    population: DataFrame
    options: Mapping[str, Any]

    def __str__(self) -> str:
        return (
            f"{self.options['size']:,} draws gave {len(self.draws):,} different records to label."
        )


def draw_entities(
    df: DataFrame, options: LabelOptions, show_cols: Sequence[str], given: Mapping[str, Any]
) -> LabellingSample:
    check_rows(count_rows(df, options), options)
    shown = F.array(*(find(df, name, "show_cols").column.cast("string") for name in show_cols))
    rows = df.select(
        record_text(df, options.id_col).alias("record"),
        cluster_field(df, options).column.alias("cluster"),
        shown.alias("shown"),
    )
    drawn = rows_to_label(rows, "record", given["size"], given["seed"])
    own = drawn.select("record", "draws", "shown").collect()
    # Seeded, and unrelated to the ids, so that a person who stops early leaves a random sample.
    own.sort(key=lambda row: hashlib.sha256(f"{given['seed']} {row.record}".encode()).digest())
    name = hashlib.sha256(repr([row[:2] for row in own]).encode()).hexdigest()[:10]
    draws = [Draw(f"d{name}-{place}", row.record, row.draws) for place, row in enumerate(own, 1)]
    records = {draw.code: [(row.record, row.shown)] for draw, row in zip(draws, own, strict=True)}
    # Ranked before they meet the draws, so that a giant cluster is not copied for each of its own.
    of_draws = F.broadcast(drawn.selectExpr("record AS drawn", "cluster"))
    place = F.row_number().over(Window.partitionBy("cluster").orderBy("record"))
    listed = (
        rows.join(of_draws, "cluster", "left_semi")
        .withColumn("place", place)
        .where(f"place <= {MAX_CANDIDATES + 1}")
        .join(of_draws, "cluster")
        .where("record != drawn")
    )
    codes = {draw.record: draw.code for draw in draws}
    for row in sorted(listed.select("drawn", "place", "record", "shown").collect()):
        candidates = records[codes[row.drawn]]
        if len(candidates) <= MAX_CANDIDATES:
            candidates.append((row.record, row.shown))
    return LabellingSample(draws, records, rows.select("record"), given)


def entities_of(members: Mapping[Draw, Sequence[str]]) -> list[tuple[str, str, int]]:
    """Return each labelled record with its entity and that entity's draws.

    Two draws that share a record are one entity, which was drawn as often as both together.
    """
    numbers: dict[str, int] = {}
    ends = [
        [numbers.setdefault(each, len(numbers)) for each in (draw.record, record)]
        for draw, records in members.items()
        for record in (draw.record, *records)
    ]
    entity = components(len(numbers), *np.array(ends).T).tolist()
    draws: dict[int, int] = defaultdict(int)
    for draw in members:
        draws[entity[numbers[draw.record]]] += draw.draws
    return [(record, f"entity {entity[n]}", draws[entity[n]]) for record, n in numbers.items()]
