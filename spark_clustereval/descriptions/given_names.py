"""Reading and checking the names that a caller gives the clusters."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.keys import text_of, with_text_ids
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.spark.first_rows import first_rows

MAX_NAMES = 100_000
MAX_NAME_LENGTH = 200

_Entry = tuple[str | None, str | None]


def given_names(
    spark: SparkSession, names: Mapping[Any, str] | DataFrame | None, id_type: T.DataType
) -> dict[str, str]:
    """Return the caller's names by the clusters' ids, as `text_of` spells ids of `id_type`.

    A null or blank name gives none.
    """
    if names is None:
        return {}
    entries = _of_dict(names) if isinstance(names, Mapping) else _of_table(names)
    if len(entries) > MAX_NAMES:
        raise InputError(
            f"{option_text('names')} takes up to {MAX_NAMES:,} names. Give those of the clusters "
            "that a reader will look at, and join the rest to cluster_summary yourself."
        )
    given: dict[str, str] = {}
    for id_, text in _respelt(spark, entries, id_type):
        name = (text or "").strip()
        if not name:
            continue
        if id_ is None:
            raise InputError(
                f"{option_text('names')} has the name {name[:60]!r} without a cluster."
            )
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(
                f"{option_text('names')} gives cluster {id_!r} a name of {len(name):,} characters, "
                f"and the limit is {MAX_NAME_LENGTH}."
            )
        if given.setdefault(id_, name) != name:
            raise InputError(
                f"{option_text('names')} gives cluster {id_!r} two names: {given[id_]!r} and "
                f"{name!r}. Keep one."
            )
    return given


def require_some_match(given: Mapping[str, str], ids: Collection[str]) -> None:
    """Refuse names of which none is for one of these clusters, as they are another model's."""
    if given and ids and given.keys().isdisjoint(ids):
        raise InputError(
            f"{option_text('names')} fits no cluster. It has ids such as {min(given)!r}, and the "
            f"clusters have ids such as {min(ids)!r}."
        )


def require_named_cluster(table: DataFrame, given: Mapping[str, str]) -> None:
    """Do as `require_some_match`, for the ids in the column `cluster` of a table of any size."""
    if not given:
        return
    clusters = with_text_ids(table.select("cluster").dropna(), "cluster")
    named = [(id_, True) for id_ in given]
    ids = driver_table(table.sparkSession, named, "cluster string, has_name boolean")
    marked = clusters.join(F.broadcast(ids), "cluster", "left")
    first = first_rows(marked, [F.desc("has_name"), "cluster"], 1).collect()
    require_some_match(given, [row.cluster for row in first])


def _of_dict(names: Mapping[Any, str]) -> list[_Entry]:
    for id_, name in names.items():
        if not isinstance(name, str | None):
            raise InputError(
                f"{option_text('names')} must map each cluster's id to a text, and has a value of "
                f"type {type(name).__name__} for {id_!r}."
            )
    return [(None if id_ is None else str(id_), name) for id_, name in names.items()]


def _of_table(names: DataFrame) -> list[_Entry]:
    cluster, name = (find(names, column, option_text("names")) for column in ("cluster", "name"))
    if not isinstance(name.type, T.StringType):
        raise InputError(
            f"Column 'name' ({option_text('names')}) must hold text, not "
            f"{name.type.simpleString()}."
        )
    rows = names.select(text_of(cluster.column, cluster.type), name.column).distinct()
    entries = [(id_, text) for id_, text in rows.limit(MAX_NAMES + 1).collect()]
    return sorted(entries, key=str)


def _respelt(spark: SparkSession, entries: list[_Entry], id_type: T.DataType) -> list[_Entry]:
    """Spell the ids as the clusters' own type does, in which 1, 1.0 and "1" may be one id."""
    if not isinstance(id_type, T.NumericType | T.BooleanType | T.DateType):
        return entries
    # pandas and spreadsheets make 1.0 of a whole number, which Spark will not cast back.
    texts = [(id_ and re.sub(r"\.0*$", "", id_.strip()), name) for id_, name in entries]
    table = driver_table(spark, texts, "cluster string, name string")
    typed = text_of(F.expr(f"try_cast(cluster AS {id_type.simpleString()})"), id_type)
    rows = table.select("cluster", typed, "name").collect()
    for id_, respelt, _ in rows:
        if id_ is not None and respelt is None:
            raise InputError(
                f"{option_text('names')} has the id {id_[:60]!r}, but the clusters' ids are of "
                f"type {id_type.simpleString()}."
            )
    return [(respelt, name) for _, respelt, name in rows]
