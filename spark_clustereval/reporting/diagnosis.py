"""The section of a report that shows where one clustering goes wrong."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_clustereval.features.profiles import worst_profiles
from spark_clustereval.features.silhouette.strategy import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import Field
from spark_clustereval.inputs.examples import MAX_LENGTH, ROWS_A_CASE, example_rows, shown_columns
from spark_clustereval.inputs.keys import from_text
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.labels.highlights import (
    MERGES,
    WORST,
    best_merges,
    class_highlights,
    worst_clusters,
)
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting import findings
from spark_clustereval.reporting.page import Section, Table, all_scores, clipped, table_of
from spark_clustereval.reporting.plots import Plots
from spark_clustereval.reporting.sections import of_scores
from spark_clustereval.scores import Scores

_WITH_EXAMPLES = 4


class _Examples(NamedTuple):
    """Describes a table of example rows that are still to be fetched, all in one scan."""

    title: str
    remark: str
    cases: Sequence[Column]


def diagnose(
    scores: Scores, labels: LabelState, features: FeatureState | None, seed: int
) -> Section:
    options, plots = labels.options, Plots(labels, features, seed)
    section = of_scores(options.cluster_col, scores, options)
    tables: list[Table | _Examples] = []
    if not math.isnan(scores.get("bcubed_f1", math.nan)):
        section.figures += [plots.contingency(), plots.class_scores()]
        tables += _with_labels(section, scores, labels, seed)
    if features is not None and not math.isnan(scores.get("silhouette", math.nan)):
        if features.options.engine == "sql":
            section.findings.append("Pictures of the features need engine='numpy'.")
        else:
            colors = [None, *[features.table.clustering.label_col] * features.tagged]
            section.figures += [*(plots.points(color_col=c) for c in colors), plots.silhouette()]
            tables += _with_features(section, scores, features)
    section.figures.append(plots.cluster_sizes())
    section.tables = [*_with_example_rows(tables, labels), all_scores(scores)]
    return section


def _first(
    title: str, remark: str, rows: Sequence[Any], columns: str, source: str, most: int = WORST - 1
) -> Table:
    if len(rows) > most:
        remark += f" Only the first {most} are shown: {source} lists more."
    return table_of(title, remark, rows[:most], columns.split())


def _is(ids: Field, text: str | None) -> Column:
    return ids.column.eqNullSafe(from_text(F.lit(text).cast("string"), ids.type))


def _with_labels(
    section: Section, scores: Scores, labels: LabelState, seed: int
) -> list[Table | _Examples]:
    options = labels.options
    cluster, label, _ = ItemColumns.of(labels.matched.df, options)
    assert label is not None
    estimated = scores.interval("bcubed_f1") is not None
    classes, clusters = class_highlights(labels, seed).worst, worst_clusters(labels, estimated)
    section.findings += findings.of_classes(classes, scores["n_classes"])
    unclustered = scores.get("n_unclustered", 0) and options.unclustered != "drop"
    unlabelled = scores.get("n_unlabelled", 0) and options.unlabelled != "drop"
    tables: list[Table | _Examples] = [
        _first(
            "Classes that lose most recall",
            "Each is spread over several "
            f"clusters{', or has rows without one' * bool(unclustered)}.",
            classes,
            "label size precision recall n_clusters main_cluster lost_recall_share",
            "per_class",
        ),
        _Examples(
            "Example rows of those classes",
            "Rows outside their class's main cluster.",
            [
                _is(label, row.label) & ~_is(cluster, row.main_cluster)
                for row in classes[: _WITH_EXAMPLES + 1]
            ],
        ),
        _first(
            "Clusters that lose most precision",
            "Each mixes a labelled class with other rows."
            if unlabelled
            else "Each mixes several classes.",
            clusters,
            "cluster size main_class main_class_share"
            + " precision n_classes lost_precision_share" * (not estimated),
            "per_cluster",
        ),
        _Examples(
            "Example rows of those clusters",
            "Rows that are not of their cluster's main class.",
            [
                _is(cluster, row.cluster) & ~_is(label, row.main_class)
                for row in clusters[: _WITH_EXAMPLES + 1]
            ],
        ),
    ]
    if not estimated and options.include_self:
        merges = best_merges(labels)
        section.findings += findings.of_merges(merges)
        tables.append(
            _first(
                "Merges that would help",
                "The exact effect of each merge on its own.",
                merges,
                "cluster_a cluster_b label precision_change recall_change f1_change",
                "merge_candidates",
                MERGES - 1,
            )
        )
    return tables


def _with_features(
    section: Section, scores: Scores, features: FeatureState
) -> list[Table | _Examples]:
    if scores["n_clusters"] > MAX_COMPARED_CLUSTERS:
        section.findings.append(
            f"With more than {MAX_COMPARED_CLUSTERS:,} clusters, the report does not list those of "
            "lowest silhouette. cluster_profiles does, but compares the rows with every cluster."
        )
        return []
    worst, cluster = worst_profiles(features), features.table.ids[0]
    section.findings += findings.of_profiles(worst)
    remark = "The negative share is that of rows closer to another cluster."
    remark += " Clusters of one item are not listed." * (scores.get("singleton_share", 0) > 0)
    columns = "cluster size silhouette negative_share nearest_cluster spread method"
    cases = [_is(cluster, row.cluster) for row in worst[: _WITH_EXAMPLES + 1]]
    return [
        _first("Clusters of lowest silhouette", remark, worst, columns, "cluster_profiles"),
        _Examples("Example rows of low-silhouette clusters", "Picked at random.", cases),
    ]


def _with_example_rows(tables: Sequence[Table | _Examples], labels: LabelState) -> list[Table]:
    columns = shown_columns(labels.matched.df, labels.options)
    cases = [
        c for each in tables if isinstance(each, _Examples) for c in each.cases[:_WITH_EXAMPLES]
    ]
    found = iter(example_rows(labels.matched.df, list(columns.values()), cases))

    def filled(examples: _Examples) -> Table:
        rows = (row for _ in examples.cases[:_WITH_EXAMPLES] for row in next(found))
        cells = [["(none)" if t is None else clipped(t, MAX_LENGTH) for t in row] for row in rows]
        of = f"of the first {_WITH_EXAMPLES}" if examples.cases[_WITH_EXAMPLES:] else "one"
        remark = f"{examples.remark} Up to {ROWS_A_CASE} are shown for each {of}."
        return Table(examples.title, remark, [list(columns), *cells])

    return [filled(each) if isinstance(each, _Examples) else each for each in tables]
