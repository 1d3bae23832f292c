"""The section of a report that shows where one clustering goes wrong."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from matplotlib.figure import Figure
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.arguments import call
from spark_clustereval.errors import rows_phrase
from spark_clustereval.extrinsic.merging import merge_candidates
from spark_clustereval.extrinsic.tables import contingency, per_class, per_cluster
from spark_clustereval.frames.columns import find, id_field, names_in, quoted
from spark_clustereval.frames.keys import key_of
from spark_clustereval.frames.policies import Rows
from spark_clustereval.intrinsic.metrics import MAX_COMPARED_CLUSTERS
from spark_clustereval.intrinsic.options import Geometry
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.intrinsic.profiles import cluster_profiles
from spark_clustereval.intrinsic.shown import SHOWN_ROWS, draw, exact_silhouettes
from spark_clustereval.kernels.survey import Survey
from spark_clustereval.reporting import feature_plots, findings, label_plots
from spark_clustereval.reporting.page import (
    Section,
    Table,
    all_scores,
    clipped,
    headline_cards,
    table_of,
)
from spark_clustereval.scores import Scores, cautions_of
from spark_clustereval.selection import unused_prefix
from spark_clustereval.verdict import Coverage

_WORST, _WITH_EXAMPLES, _EXAMPLES, _EXAMPLE_COLUMNS = 8, 4, 3, 6
_MERGES, _EXAMPLE_LENGTH = 5, 120


def diagnose(
    df: DataFrame, labelled: DataFrame, scores: Scores, options: Mapping[str, Any]
) -> Section:
    """`options` are arguments of `evaluate`. `labelled` is `df` with any separate truth joined."""
    rows = Rows.of(options)
    title = f"Clusters in “{rows.cluster_col}”"
    section = Section(
        title,
        headline_cards(scores, rows),
        [*cautions_of(scores), *findings.of_scores(scores, rows)],
    )
    if not math.isnan(scores.get("bcubed_f1", math.nan)):
        _add_labels(section, _Items(labelled, options), scores)
    if not math.isnan(scores.get("silhouette", math.nan)):
        if options.get("engine") == "sql":
            section.findings.append("Pictures of the features need engine='numpy'.")
        else:
            items = _Items(df, {**options, "label_col": None})
            _add_features(section, items, scores, rows.label_col if labelled is df else None)
    section.figures.append(label_plots.size_histogram(labelled, rows))
    section.tables.append(all_scores(scores))
    return section


class _Items:
    """The rows with their ids as text, so that ids read on the driver can select rows again."""

    def __init__(self, df: DataFrame, options: Mapping[str, Any]) -> None:
        self.rows = rows = Rows.of(options)
        prefix = unused_prefix(df.columns)
        self.cluster_col, self.label_col = f"{prefix}cluster", f"{prefix}label"
        ids = {self.cluster_col: id_field(df, rows.cluster_col, "cluster_col", rows.noise_label)}
        if rows.label_col:
            ids[self.label_col] = id_field(df, rows.label_col, "label_col")
        self.df = df.withColumns(
            {name: F.substring(key_of(f), 2, 2**30) for name, f in ids.items()}
        )
        self.options: dict[str, Any] = {**options, "cluster_col": self.cluster_col}
        self.options |= {"label_col": rows.label_col and self.label_col, "noise_label": None}
        first = [
            name
            for name in (*names_in(options.get("id_col")), rows.label_col, rows.cluster_col)
            if name
        ]
        plain = {f.name: quoted(f.name) for f in df.schema if isinstance(f.dataType, T.AtomicType)}
        rest = {n: c for n, c in plain.items() if n.lower() not in map(str.lower, first)}
        named = {name: find(df, name, "column").column for name in first} | rest
        self.shown = dict(list(named.items())[:_EXAMPLE_COLUMNS])

    def worst(self, table: DataFrame, loss: str) -> list[Any]:
        """One row more than a table shows, to tell whether it is cut."""
        losing = table.where(F.col(loss) > 1e-15).dropna(subset=table.columns[0])
        return losing.orderBy(F.desc(loss), table.columns[0]).limit(_WORST + 1).collect()

    def examples(self, title: str, remark: str, conditions: Sequence[Column]) -> Table:
        cells = [list(self.shown)]
        if conditions:
            cases = (F.when(each, index) for index, each in enumerate(conditions[:_WITH_EXAMPLES]))
            strings = (column.cast("string") for column in self.shown.values())
            texts = F.array(*(F.substring(text, 1, _EXAMPLE_LENGTH + 1) for text in strings))
            found = self.df.select(reduce(F.coalesce, cases).alias("case"), texts.alias("texts"))
            rank = F.row_number().over(Window.partitionBy("case").orderBy(F.xxhash64("texts")))
            picked = found.dropna().withColumn("rank", rank).where(F.col("rank") <= _EXAMPLES)
            cells += [
                ["(none)" if t is None else clipped(t, _EXAMPLE_LENGTH) for t in row.texts]
                for row in picked.orderBy("case", "rank").collect()
            ]
        of = f"of the first {_WITH_EXAMPLES}" if conditions[_WITH_EXAMPLES:] else "one"
        return Table(title, f"{remark} Up to {_EXAMPLES} are shown for each {of}.", cells)


def _first(
    title: str,
    remark: str,
    rows: Sequence[Any],
    columns: Sequence[str],
    source: str,
    most: int = _WORST,
) -> Table:
    if len(rows) > most:
        remark += f" Only the first {most} are shown: {source} lists more."
    return table_of(title, remark, rows[:most], columns)


def _add_labels(section: Section, items: _Items, scores: Scores) -> None:
    df, options, rows = items.df, items.options, items.rows
    cluster, label = F.col(items.cluster_col), F.col(items.label_col)
    unclustered, unlabelled = scores.get("n_unclustered", 0), scores.get("n_unlabelled", 0)
    dropped = rows.unclustered == "drop" and unclustered > 0
    left_out = f"Left out: {rows_phrase(unclustered)} without a cluster." * dropped
    estimated = scores.interval("bcubed_f1") is not None
    if estimated:
        # The unlabelled rows are other classes' items: they count in the clusters' sizes.
        options = {**options, "unlabelled": "no_credit"}
    by_class = call(per_class, df, options)
    classes = items.worst(by_class, "lost_recall")
    by_cluster = call(per_cluster, df, options).where("n_classes > 0")
    if estimated:
        # Only the labelled items are known to lose anything.
        share = F.col("main_class_share")
        by_cluster = by_cluster.withColumn("lost_precision", F.col("size") * share * (1 - share))
    clusters = items.worst(by_cluster, "lost_precision")
    section.findings += findings.of_classes(classes, scores["n_classes"])
    section.figures += [
        label_plots.heat_map(call(contingency, df, options), left_out),
        label_plots.precision_against_recall(
            by_class, int(scores["n_classes"]), options.get("seed", 0)
        ),
    ]
    section.tables += [
        _first(
            "Classes that lose most recall",
            "Each is spread over several clusters"
            + (", or has rows without one." if unclustered and not dropped else "."),
            classes,
            [
                "label",
                "size",
                "precision",
                "recall",
                "n_clusters",
                "main_cluster",
                "lost_recall_share",
            ],
            "per_class",
        ),
        items.examples(
            "Example rows of those classes",
            "Rows outside their class's main cluster.",
            [(label == r.label) & ~cluster.eqNullSafe(r.main_cluster) for r in classes],
        ),
        _first(
            "Clusters that lose most precision",
            "Each mixes a labelled class with other rows."
            if estimated or (unlabelled and rows.unlabelled != "drop")
            else "Each mixes several classes.",
            clusters,
            ["cluster", "size", "main_class", "main_class_share"]
            + ["precision", "n_classes", "lost_precision_share"] * (not estimated),
            "per_cluster",
        ),
        items.examples(
            "Example rows of those clusters",
            "Rows that are not of their cluster's main class.",
            [(cluster == r.cluster) & ~label.eqNullSafe(r.main_class) for r in clusters],
        ),
    ]
    if not estimated and options.get("include_self", True):
        candidates = call(merge_candidates, df, options, limit=_MERGES + 1)
        merges = candidates.where("f1_change > 0").collect()
        section.findings += findings.of_merges(merges)
        columns = [
            "cluster_a",
            "cluster_b",
            "label",
            "precision_change",
            "recall_change",
            "f1_change",
        ]
        remark = "The exact effect of each merge on its own."
        section.tables.append(
            _first("Merges that would help", remark, merges, columns, "merge_candidates", _MERGES)
        )


def _scatter(table: PointTable, survey: Survey, by: str, left_out: str) -> Figure:
    sample = draw(survey, SHOWN_ROWS)
    return feature_plots.scatter(sample, by, table.geometry.features_col, None, 2, left_out)


def _add_features(section: Section, items: _Items, scores: Scores, label_col: str | None) -> None:
    geometry = Geometry.of(items.options)
    rows = replace(items.rows, cluster_col=items.cluster_col, noise_label=None)
    table = PointTable(items.df, [rows], geometry)
    survey = table.survey_for_table()
    coverage = Coverage.of(scores, rows.unclustered)
    unscored = coverage.rows - coverage.scored
    left_out = f"Left out, as in the scores: {rows_phrase(unscored)} more." * (unscored > 0)
    section.figures.append(_scatter(table, survey, items.rows.cluster_col, left_out))
    if label_col:
        classes = Rows(cluster_col=label_col, weight_col=rows.weight_col, unclustered="one_cluster")
        by_label = PointTable(items.df.where(table.weight > 0), [classes], geometry)
        section.figures.append(
            _scatter(by_label, by_label.survey(False).survey, label_col, left_out)
        )
    sample = draw(survey, SHOWN_ROWS)
    values = exact_silhouettes(table, sample)
    section.figures.append(
        feature_plots.silhouette_bands(sample, values, geometry.distance, left_out)
    )
    if scores["n_clusters"] > MAX_COMPARED_CLUSTERS:
        section.findings.append("With so many clusters, only cluster_profiles lists the worst.")
        return
    profiles = (
        call(cluster_profiles, items.df, items.options).where("size > 1").dropna(subset="cluster")
    )
    # All are needed, since the advice compares a cluster's spread with the others'.
    worst = sorted(profiles.collect(), key=lambda row: (row.silhouette, row.cluster))
    section.findings += findings.of_profiles(worst)
    columns = [
        "cluster",
        "size",
        "silhouette",
        "negative_share",
        "nearest_cluster",
        "spread",
        "method",
    ]
    remark = "The negative share is that of rows closer to another cluster."
    remark += " Clusters of one item are not listed." * (scores.get("singleton_share", 0) > 0)
    section.tables.append(
        _first("Clusters of lowest silhouette", remark, worst, columns, "cluster_profiles")
    )
    conditions = [F.col(items.cluster_col) == row.cluster for row in worst[:_WORST]]
    section.tables.append(
        items.examples("Example rows of low-silhouette clusters", "Picked at random.", conditions)
    )
