"""The words that set a cluster apart, by class-based TF-IDF."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.sharing import shuffled_once

# A term describes a cluster only if it is this many times as common there as in the other rows.
MIN_LIFT = 2
# What `min_count` applies to. Weights that are shares of 1 must not make every value rare.
SEEN = "sum(greatest(weight, 1)) AS seen"
_LETTER = r"[\p{L}\p{M}\p{N}_]"
_UNSPACED = r"[\p{IsHan}\p{IsHiragana}\p{IsKatakana}ー\p{IsThai}\p{IsLao}\p{IsKhmer}\p{IsMyanmar}]"
# Each two neighbouring characters, or one that stands alone.
_PAIRS = rf"(?=({_UNSPACED}{{2}}|(?<!{_UNSPACED}){_UNSPACED}))"


def words_of(field: Field) -> Column:
    """Return each row's lower-cased words. Scripts without spaces give pairs of characters."""
    kind = field.type
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
        return F.transform(
            F.array_compact(field.column.cast("array<string>")), lambda word: F.lower(word)
        )
    if not isinstance(kind, T.StringType):
        raise InputError(
            f"Column {field.name!r} (text_col) must hold text or arrays of words, not "
            f"{kind.simpleString()}."
        )
    text = F.lower(field.column.cast(T.StringType()))
    spaced = F.regexp_extract_all(F.regexp_replace(text, _UNSPACED, " "), F.lit(f"{_LETTER}+"), 0)
    mixed = F.concat(spaced, F.regexp_extract_all(text, F.lit(_PAIRS), 1))
    # Most text is ASCII, for which a much simpler pattern gives the same words.
    plain = F.regexp_extract_all(text, F.lit("[a-z0-9_]+"), 0)
    return F.when(F.octet_length(text) == F.length(text), plain).otherwise(mixed)


def term_scores(items: DataFrame, min_count: int) -> DataFrame:
    """Score the terms of rows with `cluster`, `weight` and `words`.

    The score is the term's share of the cluster's words, times ln(1 + the mean words of a cluster
    ÷ the term's count in the whole table).
    """
    # For a plain explode, Spark would add a filter that finds every row's words a second time.
    words = items.select("cluster", "weight", F.explode_outer("words").alias("value"))
    words = words.where("value IS NOT NULL")
    counts = words.groupBy("value", "cluster").agg(F.sum("weight").alias("count"), F.expr(SEEN))
    counts = counts.selectExpr(
        "*",
        "sum(count) OVER (PARTITION BY value) AS total",
        "sum(seen) OVER (PARTITION BY value) AS all_seen",
    )
    # The rare terms count only among their cluster's words.
    counts = counts.withColumn("value", F.when(F.col("all_seen") >= min_count, F.col("value")))
    counts = counts.groupBy("cluster", "value").agg(
        F.sum("count").alias("count"), F.max("total").alias("total")
    )
    counts = shuffled_once(counts, "cluster")
    by_cluster = counts.groupBy("cluster").agg(F.sum("count").alias("words"))
    whole = by_cluster.selectExpr("sum(words) AS all_words", "avg(words) AS mean_words")
    terms = counts.selectExpr("*", "sum(count) OVER (PARTITION BY cluster) AS words").crossJoin(
        F.broadcast(whole)
    )
    distinctive = f"double(count) * (all_words - words) >= {MIN_LIFT}D * (total - count) * words"
    return terms.where(f"value IS NOT NULL AND {distinctive}").selectExpr(
        "cluster",
        "value",
        "count / words AS in_cluster",
        "total / all_words AS overall",
        "count / words * ln(1 + mean_words / total) AS score",
    )
