"""Why a clustering has pairs of items wrong: what the matcher's scores say of each such pair.

The cells tell how many pairs are missed and how many are wrongly merged. Only the scored pairs are
looked at, and the errors that they do not account for are the pairs without a score. So a giant
cluster or class costs no more than its scored pairs do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, find, same_column, without_variants
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.inputs.missing_ids import cluster_field, label_field
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.labels.cells import apply_policies
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import LabelOptions, PairOptions
from spark_clustereval.pairs.links import Links

CAUSES_OF_MISSED = ("never_scored", "scored_too_low", "kept_apart")
CAUSES_OF_WRONG = ("wrong_link", "joined_through_others")
CAUSES = (*CAUSES_OF_MISSED, *CAUSES_OF_WRONG)
# The counts come to the driver.
MAX_ROWS = 10_000
# In place of a cause, this marks a pair with an id that no item has.
_UNKNOWN = "unknown"


class CauseCount(NamedTuple):
    cause: str
    # The pairs' value in each column of `by`, as `text_of` spells it.
    values: tuple[str | None, ...]
    n_pairs: int


class LinkErrors(NamedTuple):
    """Holds the number of pairs of each cause, in the order of `CAUSES` and the largest first."""

    counts: Sequence[CauseCount]
    # The name and type of each column of `by`.
    by: Mapping[str, T.DataType]

    @property
    def by_cause(self) -> dict[str, int]:
        """The number of pairs of each cause, over all values of `by`."""
        totals = dict.fromkeys(CAUSES, 0)
        for count in self.counts:
            totals[count.cause] += count.n_pairs
        return totals

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return the table of `link_errors`."""
        rows = [(count.cause, *count.values, count.n_pairs) for count in self.counts]
        return local_table(
            spark, rows, {"cause": T.StringType(), **self.by, "n_pairs": T.LongType()}
        )


def count_link_errors(
    labels: LabelState,
    pairs: DataFrame,
    columns: PairOptions,
    threshold: float | None,
    by: Sequence[str],
) -> LinkErrors:
    """Count the missed and the wrongly merged pairs of a labelled clustering, by their cause."""
    fields = by_fields(pairs, by)
    df = labels.matched.df
    links = Links(df, pairs, labels.options.id_col, columns, threshold)
    links.counts  # noqa: B018
    # `Links.check` would shuffle both ends of every pair. The joins below find unknown ids anyway.
    links.check_keys()
    totals = labels.contingency.totals
    if totals.uncredited:
        raise InputError(
            "Under the policy no_credit, it is not defined which pairs of a row without a label or "
            f"a cluster are wrong. Set {option_text('unlabelled')} or {option_text('unclustered')} "
            "to 'singletons' or 'drop' instead."
        )
    links.require_similarity(df, labels.options)
    scored = _count_scored(links, labels.options, fields)
    if any(count.cause == _UNKNOWN for count in scored):
        # This names the ids, unless the input gives other rows each time that it is read.
        links.check()
        raise labels.changed()
    missed = int(totals.missed_pairs) - _total(scored, CAUSES_OF_MISSED)
    wrong = int(totals.wrong_pairs) - _total(scored, CAUSES_OF_WRONG)
    if min(missed, wrong) < 0:
        raise labels.changed()
    unscored = {"never_scored": missed, "joined_through_others": wrong}
    counts = _with_unscored(scored, unscored, len(fields))
    return LinkErrors(counts, {field.name: field.type for field in fields})


def by_fields(pairs: DataFrame, by: Sequence[str]) -> list[Field]:
    """Return the pairs' columns that `by` names, or raise if they cannot divide the counts."""
    fields: list[Field] = []
    for name in by:
        field = without_variants(find(pairs, name, f"{option_text('by')}, in the pairs"), "by")
        if not isinstance(field.type, T.AtomicType):
            raise InputError(
                f"Column {name!r} ({option_text('by')}) must hold one plain value for each pair, "
                f"not {field.type.simpleString()}."
            )
        taken = ["cause", "n_pairs", *(earlier.name for earlier in fields)]
        if any(same_column(field.name, other) for other in taken):
            raise InputError(
                f"The result would have two columns {name!r}. In {option_text('by')}, name each "
                "column once, and none that is called cause or n_pairs."
            )
        fields.append(field)
    return fields


def _count_scored(links: Links, options: LabelOptions, by: Sequence[Field]) -> list[CauseCount]:
    """Count the distinct scored pairs that the clustering has wrong, by cause and by `by`."""
    values = {f"by{place}": field.column for place, field in enumerate(by)}
    causes = with_causes(links, links.pairs(values), options, list(values))
    counted = causes.groupBy("cause", *values).count()
    # In one partition, the limit needs no further rounds of tasks.
    rows = with_text_ids(counted, *values).coalesce(1).take(MAX_ROWS + 1)
    if len(rows) > MAX_ROWS:
        raise InputError(
            f"The columns of {option_text('by')} divide the errors into over {MAX_ROWS:,} rows. "
            "Name columns with few values, such as the blocking rule, or round them first."
        )
    return [CauseCount(row[0], tuple(row[1:-1]), row[-1]) for row in rows]


def with_causes(
    links: Links, pairs: DataFrame, options: LabelOptions, values: Sequence[str]
) -> DataFrame:
    """Return each distinct wrong pair as `low`, `high`, `score`, `cause` and the columns `values`.

    `pairs` is like `links.pairs()`. Under a threshold, a null score says that a pair has none.
    """
    errors = _scored_errors(pairs, labelled_items(links, options), options)
    # Repeats are removed only now, when most pairs are gone, and so need no shuffle of them all.
    by_pair = errors.groupBy(
        F.least("key", "other").alias("low"), F.greatest("key", "other").alias("high"), "fault"
    )
    if values:
        # Of equally close repeats the smallest values count, whatever the order of the rows.
        is_unscored = F.isnull("score").alias("is_unscored")
        closest = F.min(F.struct(is_unscored, (-F.col("score")).alias("distance"), *values))
        distinct = by_pair.agg(F.max("score").alias("score"), closest.alias("closest"))
        distinct = distinct.select("low", "high", "fault", "score", "closest.*")
    else:
        distinct = by_pair.agg(F.max("score").alias("score"))
    # Without a threshold there are no scores, and every pair links.
    reaches = F.coalesce(F.col("score") >= links.cutoff, F.lit(not links.is_scored))
    is_missed = F.col("fault") == "missed"
    cause = (
        F.when(F.col("fault") == _UNKNOWN, _UNKNOWN)
        .when(is_missed & reaches, "kept_apart")
        .when(is_missed & F.isnull("score"), "never_scored")
        .when(is_missed, "scored_too_low")
        .when(reaches, "wrong_link")
        .otherwise("joined_through_others")
    )
    return distinct.select("low", "high", "score", cause.alias("cause"), *values)


def labelled_items(links: Links, options: LabelOptions) -> DataFrame:
    """Return each item's `key`, `cluster` and `label`, and whether the policies let it count."""
    items = links.items(
        cluster_field(links.df, options).column.alias("cluster"),
        label_field(links.df, options).column.alias("label"),
        # The policies are written for cells, and each item is a cell of one.
        F.lit(1).alias("mass"),
        F.lit(1).alias("piece"),
    )
    return apply_policies(items, options).selectExpr(
        "key", "cluster", "label", "in_cluster AND in_class AS counts"
    )


def _scored_errors(pairs: DataFrame, items: DataFrame, options: LabelOptions) -> DataFrame:
    """Return the pairs that are missed, wrongly merged or of an unknown id, as `fault` says."""
    for end, side in (("key", "l"), ("other", "r")):
        ends = items.toDF(end, f"cluster_{side}", f"label_{side}", f"counts_{side}")
        pairs = pairs.join(ends, end, "left")
    together = "coalesce(cluster_l = cluster_r, false)"
    if options.unclustered == "one_cluster":
        together = "cluster_l <=> cluster_r"
    same_class = "coalesce(label_l = label_r, false)"
    fault = f"""CASE
        WHEN counts_l IS NULL OR counts_r IS NULL THEN '{_UNKNOWN}'
        WHEN key = other OR NOT (counts_l AND counts_r) THEN NULL
        WHEN {same_class} AND NOT ({together}) THEN 'missed'
        WHEN ({together}) AND NOT {same_class} THEN 'wrong'
    END"""
    return pairs.withColumn("fault", F.expr(fault)).where("fault IS NOT NULL")


def _total(counts: Sequence[CauseCount], causes: Sequence[str]) -> int:
    return sum(count.n_pairs for count in counts if count.cause in causes)


def _with_unscored(
    scored: Sequence[CauseCount], unscored: Mapping[str, int], width: int
) -> list[CauseCount]:
    """Add the pairs that have no score, and so no values, and a 0 for a cause without pairs."""
    no_values = (None,) * width
    totals = Counter({(count.cause, count.values): count.n_pairs for count in scored})
    for cause in CAUSES:
        if unscored.get(cause) or not _total(scored, [cause]):
            totals[cause, no_values] += unscored.get(cause, 0)
    counts = [CauseCount(cause, values, n_pairs) for (cause, values), n_pairs in totals.items()]
    return sorted(
        counts, key=lambda count: (CAUSES.index(count.cause), -count.n_pairs, repr(count.values))
    )
