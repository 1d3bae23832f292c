"""Naming the clusters and the new topics of drift, in the way that a summary names clusters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.descriptions.describing import described_fields
from spark_clustereval.descriptions.given_names import given_names, require_some_match
from spark_clustereval.descriptions.samples import draw_sample
from spark_clustereval.drift.details import RowsToName
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.options import BreakdownOptions, DriftArguments, LabelOptions
from spark_clustereval.reporting.naming import describe
from spark_clustereval.results.drift import Description, Drift, details_of


def require_describable(df: DataFrame, options: DriftArguments) -> None:
    """Refuse a `text_col` or `cols` that can describe nothing, without reading any row."""
    if options.text_col is not None or options.cols:
        described_fields(df, LabelOptions.of(options), BreakdownOptions.of(options))


def descriptions_of(named: RowsToName, options: DriftArguments) -> dict[str, Description]:
    """Describe clusters or topics by `text_col` and `cols`, from one scan of their rows."""
    rows = named.rows
    sample = draw_sample(
        rows,
        find(rows, named.id_col, "cluster_col"),
        named.sizes,
        text=None if options.text_col is None else find(rows, options.text_col, "text_col"),
        fields=described_fields(rows, LabelOptions.of(options), BreakdownOptions.of(options)),
    )
    return {
        id_: Description(each.name or None, each.words, each.traits, each.lines)
        for id_, each in describe(sample, sizes=named.sizes).items()
    }


def with_names(result: Drift, names: Mapping[Any, str] | DataFrame | None) -> Drift:
    """Return the result with the caller's names for the ids in its column `cluster`."""
    if names is None:
        return result
    clusters = result.clusters.select("cluster").dropna()
    given = given_names(clusters.sparkSession, names, clusters.schema["cluster"].dataType)
    ids = {row.cluster for row in with_text_ids(clusters, "cluster").collect()}
    require_some_match(given, ids)
    details = details_of(result)
    descriptions = dict(details.descriptions)
    for id_ in ids & given.keys():
        descriptions[id_] = details.description(id_)._replace(name=given[id_])
    return replace(result, _details=details._replace(descriptions=descriptions))
