"""A few of the wrong pairs of each cause, with their records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.examples import ROWS_A_CASE, ShownColumns, Texts, cut_text
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.options import LabelOptions
from spark_clustereval.pairs.link_errors import labelled_items, with_causes
from spark_clustereval.pairs.links import Links


class ExampleError(NamedTuple):
    """Holds a missed or wrongly merged pair. `cause` and `values` are as in `CauseCount`."""

    cause: str
    values: tuple[str | None, ...]
    # None if the pair was never scored.
    score: float | None
    records: list[Texts]


def example_errors(
    links: Links, options: LabelOptions, by: Sequence[Field], shown: ShownColumns
) -> list[ExampleError]:
    """Return up to `ROWS_A_CASE` wrong pairs for each cause and each value of the columns `by`.

    Pairs without a score are too many to list, so only a few of each class and cluster are tried.
    A cause may therefore have no example.
    """
    values = {f"by{place}": field.column for place, field in enumerate(by)}
    items = labelled_items(links, options).where("counts")
    cells = items.groupBy("cluster", "label").agg(
        F.min("key").alias("first"), F.max("key").alias("last")
    )
    pairs = links.pairs(values)
    for shared in ("cluster", "label"):
        pairs = pairs.unionByName(_neighbours(cells, shared), allowMissingColumns=True)
    causes = with_causes(links, pairs, options, list(values))
    in_cause = Window.partitionBy("cause", *values).orderBy(F.xxhash64("low", "high"))
    picked = causes.withColumn("rank", F.row_number().over(in_cause))
    ends = with_text_ids(picked.where(f"rank <= {ROWS_A_CASE}"), *values).select(
        "cause", *values, "rank", "score", F.explode(F.array("low", "high")).alias("key")
    )
    texts = F.array(*map(cut_text, shown.columns)).alias("texts")
    rows = links.items(texts).join(F.broadcast(ends), "key").collect()
    examples: dict[tuple[object, ...], ExampleError] = {}
    for row in sorted(rows, key=lambda row: (row.rank, row.key)):
        of_by = tuple(row[name] for name in values)
        score = None if row.score is None else links.score.threshold(row.score)
        example = ExampleError(row.cause, of_by, score, [])
        example = examples.setdefault((row.cause, of_by, row.rank), example)
        example.records.append(shown.rounded(row.texts))
    return list(examples.values())


def _neighbours(cells: DataFrame, shared: str) -> DataFrame:
    """Pair two items of each cell with two of the next cell that has the same value of `shared`."""
    in_order = Window.partitionBy(shared).orderBy("first")
    ends = cells.where(F.col(shared).isNotNull()).select(
        F.array("first", "last").alias("own"),
        F.lead(F.array("first", "last")).over(in_order).alias("next"),
    )
    by_key = ends.select(F.explode("own").alias("key"), "next")
    return by_key.select("key", F.explode("next").alias("other"))
