"""The new topics and example rows as a result holds them, and the rows that give them names."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.drift.carried_columns import CarriedColumns
from spark_clustereval.drift.samples import Sample
from spark_clustereval.drift.topics import FoundTopic
from spark_clustereval.inputs.columns import Field, free_name
from spark_clustereval.inputs.examples import MAX_LENGTH
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.sharing import driver_table, local_table
from spark_clustereval.results.drift import NOISE, DriftDetails, NewTopic, Texts

# A topic is named by what sets this many of its rows apart from as many of the baseline's.
_DESCRIBED_ROWS = 1000


class Side(NamedTuple):
    """Holds one of the two tables, with the `listed_id` of each of its cluster keys."""

    df: DataFrame
    cluster: Field
    carried: CarriedColumns
    listed_ids: Mapping[str, str]


class RowsToName(NamedTuple):
    """Holds a lazy table of `text_col` and `cols`, with a cluster's or a topic's id in `id_col`.

    The ids in `sizes` are to be named, and have at least so many rows. The rest are compared with.
    """

    rows: DataFrame
    id_col: str
    sizes: Mapping[str, float]


def new_topics_of(
    found: Sequence[FoundTopic], sample: Sample, now: Side, before: Side
) -> list[NewTopic]:
    """Number the topics, and scale their sizes from the input's `sample` to the whole input."""
    topics = []
    for number, topic in enumerate(found, 1):
        count = len(topic.rows)
        assigned = {now.listed_ids[key]: rows / count for key, rows in topic.assigned.most_common()}
        numbered = NewTopic(
            number=number,
            size=round(topic.share * sample.population),
            share=topic.share,
            sampled_rows=count,
            nearest_id=topic.nearest[1:],
            nearest=before.listed_ids[topic.nearest],
            assigned=assigned,
            examples=topic.examples,
            described=[sample.described[row] for row in topic.rows],
        )
        topics.append(numbered)
    return topics


def examples_of(
    now: Side,
    of_input: Mapping[str, list[Texts]],
    before: Side,
    of_baseline: Mapping[str, list[Texts]],
) -> dict[str, list[Texts]]:
    """Return example rows by `listed_id`: the input's, or the baseline's for an emptied cluster."""
    in_input = set(now.listed_ids.values()) - {NOISE}
    examples = {}
    for key, rows in of_baseline.items():
        if before.listed_ids[key] not in in_input:
            examples[before.listed_ids[key]] = rows
    return examples | {now.listed_ids[key]: rows for key, rows in of_input.items()}


def rows_of_clusters(now: Side, before: Side, sizes: Mapping[str, float]) -> RowsToName:
    """Return the rows that name the clusters in `sizes`, which is by `listed_id`.

    They are the baseline's rows, so that a name says what the model meant and stays the same every
    night. A new topic would otherwise rename the cluster that took it in. Only a cluster that the
    baseline lacks is named by its rows in the input.
    """
    known = set(before.listed_ids.values())
    new = {key: id_ for key, id_ in now.listed_ids.items() if id_ not in known}
    id_col = free_name("_cluster", now.df)
    rows = _with_listed_ids(before, id_col)
    if new:
        rows = rows.union(_with_listed_ids(now._replace(listed_ids=new), id_col))
    return RowsToName(rows, id_col, sizes)


def _with_listed_ids(side: Side, id_col: str) -> DataFrame:
    """Return the described columns of the rows whose cluster is in `side.listed_ids`."""
    key = f"{id_col}_key"
    ids = driver_table(
        side.df.sparkSession, list(side.listed_ids.items()), f"{key} string, {id_col} string"
    )
    described = (field.column.alias(field.name) for field in side.carried.described)
    rows = side.df.select(key_of(side.cluster).alias(key), *described)
    return rows.join(F.broadcast(ids), key).drop(key)


def rows_of_topics(
    topics: Sequence[NewTopic], baseline: Sample, now: Side, before: Side
) -> RowsToName:
    """Return sampled rows of each topic, and of the baseline to compare them with."""
    id_col = free_name("_topic", now.df)

    def table_of(side: Side, groups: Mapping[str, Sequence[Texts]]) -> DataFrame:
        columns: dict[str, T.DataType] = {id_col: T.StringType()}
        columns |= {field.name: field.type for field in side.carried.described}
        rows = [[id_, *row] for id_, group in groups.items() for row in group[:_DESCRIBED_ROWS]]
        return local_table(side.df.sparkSession, rows, columns)

    described = {topic.id: topic.described for topic in topics}
    both = table_of(now, described).union(table_of(before, {"baseline": baseline.described}))
    sizes = {topic.id: min(topic.sampled_rows, _DESCRIBED_ROWS) for topic in topics}
    return RowsToName(both, id_col, sizes)


def table_of_topics(spark: SparkSession, details: DriftDetails, id_type: T.DataType) -> DataFrame:
    """Return `Drift.new_topics`. `id_type` is the type of the baseline's cluster ids."""
    columns = {
        "topic": T.IntegerType(),
        "name": T.StringType(),
        "size": T.LongType(),
        "share": T.DoubleType(),
        "sampled_rows": T.LongType(),
        "nearest_cluster": id_type,
        "noise_share": T.DoubleType(),
        "words": T.StringType(),
        "traits": T.StringType(),
        "examples": T.ArrayType(T.MapType(T.StringType(), T.StringType())),
    }
    rows = []
    for topic in details.topics:
        name, words, traits, _ = details.description(topic.id)
        examples = [
            dict(zip(details.shown_columns, map(_clipped, row), strict=True))
            for row in topic.examples
        ]
        sizes = [topic.size, topic.share, topic.sampled_rows]
        place = [topic.nearest_id, topic.assigned.get(NOISE, 0.0)]
        # `local_table` reads a list from the JSON that `text_of` gives.
        listed = json.dumps({"id": examples})
        rows.append([topic.number, name, *sizes, *place, words, traits, listed])
    return local_table(spark, rows, columns)


def _clipped(text: str | None) -> str | None:
    if text is None or len(text) <= MAX_LENGTH:
        return text
    return text[:MAX_LENGTH] + "…"
