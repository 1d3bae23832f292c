"""The words that set a cluster apart, by class-based TF-IDF."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.descriptions.function_words import FUNCTION_WORDS
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.sharing import shuffled_once

# A term describes a cluster only if it is this many times as common there as in the other rows.
MIN_LIFT = 2
# Clusters on one topic hide each other's terms from that test. So a term that a few of them share
# describes them too, if it is this many times as common there as in the remaining clusters.
MIN_SHARED_LIFT = 10
MAX_SHARING_CLUSTERS = 5
_OVER_TERM = "OVER (PARTITION BY value)"
_OVER_CLUSTER = "OVER (PARTITION BY cluster)"
# What `min_count` applies to. Weights that are shares of 1 must not make every value rare.
SEEN = "sum(greatest(weight, 1)) AS seen"
_LETTERS = r"\p{L}\p{M}\p{N}_"
# Sinhala, Persian, Mongolian and others spell with these invisible characters inside a word.
_JOINERS = r"\u200c\u200d\u180e"
_WORD = rf"[\p{{L}}\p{{N}}_](?:[{_LETTERS}{_JOINERS}]*[{_LETTERS}])?"
# Soft hyphens, marks of direction, word joiners and variation selectors change no word.
_TYPOGRAPHY = r"[\u00ad\u061c\u200e\u200f\u2060\ufeff\ufe00-\ufe0f\x{e0100}-\x{e01ef}]"
_UNSPACED = r"[\p{IsHan}\p{IsHiragana}\p{IsKatakana}ー\p{IsThai}\p{IsLao}\p{IsKhmer}\p{IsMyanmar}]"
# Each two neighbouring characters, or one that stands alone.
_PAIRS = rf"(?=({_UNSPACED}{{2}}|(?<!{_UNSPACED}){_UNSPACED}))"


def words_of(field: Field) -> Column:
    """Return each row's lower-cased words. Scripts without spaces give pairs of characters."""
    kind = field.type
    if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.StringType):
        words = F.array_compact(field.column.cast("array<string>"))
        return F.transform(words, lambda word: F.lower(word))
    if not isinstance(kind, T.StringType):
        raise InputError(
            f"Column {field.name!r} ({option_text('text_col')}) must hold text or arrays of words, "
            f"not {kind.simpleString()}."
        )
    text = F.lower(field.column.cast(T.StringType()))
    without_typography = F.regexp_replace(text, _TYPOGRAPHY, "")
    spaced = F.regexp_extract_all(
        F.regexp_replace(without_typography, _UNSPACED, " "), F.lit(_WORD), 0
    )
    mixed = F.concat(spaced, F.regexp_extract_all(without_typography, F.lit(_PAIRS), 1))
    # Most text is ASCII, for which a much simpler pattern gives the same words.
    ascii_words = F.regexp_extract_all(text, F.lit("[a-z0-9_]+"), 0)
    return F.when(F.octet_length(text) == F.length(text), ascii_words).otherwise(mixed)


def term_scores(items: DataFrame, min_count: int) -> DataFrame:
    """Score the words that set each cluster apart, from rows of `cluster`, `weight` and `words`.

    The score is the term's share of the cluster's words, times ln(1 + the mean words of a cluster ÷
    the term's count in the whole table). A term that occurs under `min_count` times in the table is
    left out, and so is one that is about as common in the other clusters. Function words count
    among a cluster's words, but are not listed.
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
        F.sum("count").alias("count"), F.max("total").alias("total"), F.sum("seen").alias("seen")
    )
    counts = shuffled_once(counts, "cluster")
    by_cluster = counts.groupBy("cluster").agg(
        F.sum("count").alias("words"), F.sum("seen").alias("seen")
    )
    whole_table = by_cluster.selectExpr(
        "sum(words) AS all_words", "avg(words) AS mean_words", "sum(seen) AS all_seen_words"
    )
    terms = counts.selectExpr(
        "*", f"sum(count) {_OVER_CLUSTER} AS words", f"sum(seen) {_OVER_CLUSTER} AS seen_words"
    ).crossJoin(F.broadcast(whole_table))
    terms = terms.where("value IS NOT NULL").selectExpr(
        "*", "count / words AS in_cluster", "total / all_words AS overall"
    )
    terms = _describing(terms, min_count).where(~F.col("value").isin(*sorted(FUNCTION_WORDS)))
    return terms.selectExpr(
        "cluster",
        "value",
        "in_cluster",
        "overall",
        "in_cluster * ln(1 + mean_words / total) AS score",
    )


def _describing(terms: DataFrame, min_count: int) -> DataFrame:
    """Keep the rows of `terms` whose word sets its cluster apart.

    Such a word is `MIN_LIFT` times as common in the cluster as in all other rows. A word that a few
    clusters on one topic share is kept too, if it is `MIN_SHARED_LIFT` times as common there as in
    the remaining clusters.
    """
    lifted = f"double(count) * (all_words - words) >= {MIN_LIFT}D * (total - count) * words"
    # These clusters use the term. The others are the remaining ones.
    terms = terms.where(f"{MIN_LIFT} * in_cluster >= overall").selectExpr(
        "*",
        f"{lifted} AS distinctive",
        f"count(*) {_OVER_TERM} AS users",
        f"total - sum(count) {_OVER_TERM} AS remaining_count",
        f"all_words - sum(words) {_OVER_TERM} AS remaining_words",
        f"all_seen_words - sum(seen_words) {_OVER_TERM} AS remaining_seen",
    )
    # A term's absence means something only where there are enough words to expect it.
    shared = (
        f"users > 1 AND in_cluster * remaining_seen >= {max(1, int(min_count))} "
        f"AND in_cluster * remaining_words >= {MIN_SHARED_LIFT} * remaining_count"
    )
    terms = terms.selectExpr("*", f"{shared} AS shared").where("distinctive OR shared")
    terms = terms.selectExpr(
        "*",
        f"sum(IF(shared, 0, in_cluster)) {_OVER_CLUSTER} AS own_share",
        f"sum(IF(shared, in_cluster, 0)) {_OVER_CLUSTER} AS shared_share",
    )
    # Clusters that have many unshared terms, or are many, share a language rather than a topic.
    on_one_topic = f"users <= {MAX_SHARING_CLUSTERS} AND shared_share >= 2 * own_share"
    return terms.where(f"distinctive OR own_share = 0 OR ({on_one_topic})")
