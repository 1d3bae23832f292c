"""Restricting a table to its population: the records that existed when a sample was labelled."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import free_name, names_in
from spark_clustereval.inputs.item_ids import id_parts
from spark_clustereval.inputs.truth import Matched, common_keys, match_truth
from spark_clustereval.options import IdCol, KindOptions, LabelOptions
from spark_clustereval.results.scores import Score


def among(
    df: DataFrame, ids: IdCol, other: DataFrame, their_ids: IdCol, role: str, how: str = "left_semi"
) -> DataFrame:
    """Return the rows of `df` whose id is in `other`, or with `how="left_anti"` is not.

    `role` names `other` in messages.
    """
    parts = id_parts(df, ids)
    other_parts = id_parts(other, their_ids, f"{option_text('id_col')}, in {role}")
    if len(parts) != len(other_parts):
        raise InputError(f"The ids of {role} must have as many columns as {option_text('id_col')}.")
    other_keys = []
    equal = []
    for place, (part, other_part) in enumerate(zip(parts, other_parts, strict=True)):
        key, other_key = common_keys(part, other_part)
        name = free_name(f"_id{place}", df)
        other_keys.append(other_key.alias(name))
        equal.append(key == F.col(name))
    return df.join(other.select(*other_keys), equal, how)


def population_counts(df: DataFrame, population: DataFrame, id_col: IdCol) -> dict[str, Score]:
    """Count the rows of `df` whose id `population` lacks, and the ids that only `population` has.

    These are the records added and deleted since the labelling. Raise if no id is in both.
    """
    keys = [
        common_keys(*both)
        for both in zip(
            id_parts(df, id_col),
            id_parts(population, id_col, f"{option_text('id_col')}, in population"),
            strict=True,
        )
    ]
    current, earlier = (
        table.select(
            F.struct(*(key[side].alias(f"k{i}") for i, key in enumerate(keys))).alias("key"),
            F.lit(side).alias("side"),
        )
        for side, table in enumerate((df, population))
    )
    by_key = (
        current.union(earlier)
        .groupBy("key")
        .agg(F.expr("count_if(side = 0) AS now"), F.expr("max(side) = 1 AS earlier"))
    )
    totals = "sum(IF(earlier, 0, now))", "count_if(now = 0)", "count_if(earlier AND now > 0)"
    later, deleted, shared = by_key.selectExpr(*totals).collect()[0]
    if not shared:
        raise InputError(
            f"No id of {', '.join(names_in(id_col))!r} ({option_text('id_col')}) is in "
            f"{option_text('population')}. Check how they are spelt."
        )
    return {"n_added_since_labelling": Score(later), "n_deleted_since_labelling": Score(deleted)}


def match_sampled_truth(
    df: DataFrame, truth: DataFrame | None, options: LabelOptions, kind: KindOptions
) -> Matched:
    """Join the labels as `match_truth` does, allowing for the option `population`.

    With a population, labels of records that have since been deleted are left out, and the records
    that were added or deleted are counted.
    """
    if kind.population is None:
        return match_truth(df, truth, options, kind.draws_col)
    ids = options.id_col
    assert ids is not None, "check_kind requires ids with a population."
    counts = population_counts(df, kind.population, ids)
    if truth is not None:
        truth_ids = options.truth_id_col or ids
        # Only what the population had can have been deleted. Any other unknown id is still refused.
        deleted = among(kind.population, ids, df, ids, "the input", "left_anti")
        truth = among(truth, truth_ids, deleted, ids, "population", "left_anti")
    matched = match_truth(df, truth, options, kind.draws_col)
    only_in_truth = matched.counts.get("n_only_in_truth", Score(0)).value
    if only_in_truth:
        raise InputError(
            f"The truth has {only_in_truth:,.0f} ids that neither the input nor population has. "
            "Check how they are spelt."
        )
    return matched._replace(counts=matched.counts | counts)
