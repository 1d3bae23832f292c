"""Keeping to the records that existed when a sample was labelled."""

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
    """Return the rows of `df` whose id `other` has too, or with "left_anti" those that it lacks."""
    own = id_parts(df, ids)
    theirs = id_parts(other, their_ids, f"{option_text('id_col')}, in {role}")
    if len(own) != len(theirs):
        raise InputError(f"The ids of {role} must have as many columns as {option_text('id_col')}.")
    keys = [common_keys(*both) for both in zip(own, theirs, strict=True)]
    names = [free_name(f"_id{place}", df) for place in range(len(keys))]
    known = other.select(*(key[1].alias(name) for key, name in zip(keys, names, strict=True)))
    return df.join(
        known, [key[0] == F.col(name) for key, name in zip(keys, names, strict=True)], how
    )


def population_counts(df: DataFrame, population: DataFrame, id_col: IdCol) -> dict[str, Score]:
    """Count the records that only one of the two has, and raise if they share none."""
    keys = [
        common_keys(*both)
        for both in zip(
            id_parts(df, id_col),
            id_parts(population, id_col, f"{option_text('id_col')}, in population"),
            strict=True,
        )
    ]
    sides = (
        table.select(
            F.struct(*(key[side].alias(f"k{i}") for i, key in enumerate(keys))).alias("key"),
            F.lit(side).alias("side"),
        )
        for side, table in enumerate((df, population))
    )
    by_key = (
        next(sides)
        .union(next(sides))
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
    """Do as `match_truth` does. With a population, labelled records may have been deleted since."""
    if kind.population is None:
        return match_truth(df, truth, options, kind.draws_col)
    counts = population_counts(df, kind.population, options.id_col)
    ids = options.id_col
    if truth is not None:
        theirs = options.truth_id_col or ids
        # Only what the population had can have been deleted. Any other unknown id is still refused.
        deleted = among(kind.population, ids, df, ids, "the input", "left_anti")
        truth = among(truth, theirs, deleted, ids, "population", "left_anti")
    matched = match_truth(df, truth, options, kind.draws_col)
    if only_in_truth := matched.counts.get("n_only_in_truth", Score(0)).value:
        raise InputError(
            f"The truth has {only_in_truth:,.0f} ids that neither the input nor population has. "
            "Check how they are spelt."
        )
    return matched._replace(counts=matched.counts | counts)
