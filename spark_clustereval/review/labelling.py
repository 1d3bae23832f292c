"""Random records for a person to find the whole entities of, and the truth that this gives."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.item_ids import record_text
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.options import LabellingRecord, LabelOptions
from spark_clustereval.review.sampling import rows_to_label
from spark_clustereval.worker.graphs.graph import components

# A sheet proposes up to so many other records of a drawn record's cluster.
MAX_CANDIDATES = 50


class Draw(NamedTuple):
    """A drawn record: its code in the sheet, its id as text, and how often it was drawn."""

    code: str
    record: str
    draws: int


class LabellingSample(NamedTuple):
    """The records that were drawn for a labelling sheet, and the ids of all that could be."""

    draws: list[Draw]
    # By code: the drawn record and then its candidates, each with its shown values.
    records: dict[str, list[tuple[str, list[str | None]]]]
    # The column `record` of every row.
    population: DataFrame
    options: LabellingRecord

    def __str__(self) -> str:
        return f"{self.options.size:,} draws gave {len(self.draws):,} different records to label."


def draw_entities(
    df: DataFrame, options: LabelOptions, show_cols: Sequence[str], recorded: LabellingRecord
) -> LabellingSample:
    """Draw random records, each with up to `MAX_CANDIDATES` other records of its cluster.

    Those others are the candidates that a person marks as the same entity or not. `recorded` has
    the `size` and the `seed`, and is kept for a stored run to record.
    """
    check_rows(count_rows(df, options), options)
    shown = F.array(*(find(df, name, "show_cols").column.cast("string") for name in show_cols))
    rows = df.select(
        record_text(df, options.id_col).alias("record"),
        cluster_field(df, options).column.alias("cluster"),
        shown.alias("shown"),
    )
    drawn = rows_to_label(rows, "record", recorded.size, recorded.seed)
    collected = drawn.select("record", "draws", "shown").collect()
    # Seeded, and unrelated to the ids, so that a person who stops early leaves a random sample.
    collected.sort(
        key=lambda row: hashlib.sha256(f"{recorded.seed} {row.record}".encode()).digest()
    )
    # The same draws get the same codes, and any other sample gets other codes.
    contents = [(row.record, row.draws) for row in collected]
    name = hashlib.sha256(repr(contents).encode()).hexdigest()[:10]
    draws = []
    records = {}
    for number, row in enumerate(collected, 1):
        code = f"d{name}-{number}"
        draws.append(Draw(code, row.record, row.draws))
        records[code] = [(row.record, row.shown)]
    # Rows are ranked before they meet the draws, so that a giant cluster is not copied for each.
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
    return LabellingSample(draws, records, rows.select("record"), recorded)


def entities_of(members: Mapping[Draw, Sequence[str]]) -> list[tuple[str, str, int]]:
    """Return each labelled record's id, a name for its entity, and how often that was drawn.

    `members` holds the records that a person put into the entity of each drawn record. Two draws
    that share a record are one entity, which was drawn as often as both together.
    """
    numbers: dict[str, int] = {}
    links = []
    for draw, records in members.items():
        drawn_number = numbers.setdefault(draw.record, len(numbers))
        for record in (draw.record, *records):
            links.append([drawn_number, numbers.setdefault(record, len(numbers))])
    component_of = components(len(numbers), *np.array(links).T).tolist()
    entity_of = {record: component_of[number] for record, number in numbers.items()}
    draws: dict[int, int] = defaultdict(int)
    for draw in members:
        draws[entity_of[draw.record]] += draw.draws
    return [(record, f"entity {entity}", draws[entity]) for record, entity in entity_of.items()]
