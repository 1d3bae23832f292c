"""The section of a report that shows where one clustering goes wrong."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.profiles import worst_profiles
from spark_clustereval.features.silhouette.strategy import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import Field, names_in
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
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions, Projection
from spark_clustereval.reporting import findings, shapes
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.example_tables import WITH_EXAMPLES, ExampleRows, Examples
from spark_clustereval.reporting.page import Finding, Section, Table, all_scores, clipped, table_of
from spark_clustereval.reporting.plots import Plots
from spark_clustereval.reporting.sections import of_scores, stability_parts
from spark_clustereval.results.scores import Scores, with_entries
from spark_clustereval.results.stability import Stability, stability_scores

_TOOLTIP_BYTES = 110


class Extras(NamedTuple):
    """Holds what a report shows only on request."""

    options: BreakdownOptions
    descriptions: DataFrame | None
    stability: Stability | None


def diagnose(
    scores: Scores, labels: LabelState, features: FeatureState | None, seed: int, extras: Extras
) -> Section:
    options, plots, asked = labels.options, Plots(labels, features, seed), extras.options
    if extras.stability is not None:
        scores = with_entries(scores, stability_scores(extras.stability))
    section = of_scores(options.cluster_col, scores, options)
    tables: list[Table | Examples] = []
    losing, estimated = [], "bcubed_f1" in scores and scores.interval("bcubed_f1") is not None
    if not math.isnan(scores.get("bcubed_f1", math.nan)):
        section.figures += [plots.contingency(), plots.class_scores()]
        tables += _with_labels(section, scores, labels, seed)
        losing = [row.cluster for row in worst_clusters(labels, estimated)]
    if features is not None and features.options.engine == "sql":
        section.findings.append("Pictures of the features need engine='numpy'.")
    if (
        features is None
        or features.options.engine == "sql"
        or math.isnan(scores.get("silhouette", math.nan))
    ):
        features = None
    profiled = features is not None and scores["n_clusters"] <= MAX_COMPARED_CLUSTERS
    cards = Cards(
        labels, worst_profiles(features) if features and profiled else [], losing, not estimated
    )
    if features is not None:
        tables += _with_features(section, scores, features)
        section.findings += shapes.of_dominant_feature(features)
        if not asked.cols:
            shapes.add_feature_traits(cards, features)
    if extras.descriptions is not None:
        cards.describe(extras.descriptions)
        section.findings = [_with_summary(each, cards) for each in section.findings]
    if extras.stability is not None:
        cards.add_stability(extras.stability)
        sentences, unstable = stability_parts(extras.stability, most=WORST - 1)
        section.findings, tables = (
            [*dict.fromkeys([*section.findings, *sentences])],
            [*tables, unstable],
        )
    # With labels, the exact merges above say more than the shapes can.
    if features is not None and "bcubed_f1" not in scores:
        sentences, candidates = shapes.splits_and_merges(features, cards)
        section.findings, tables = [*section.findings, *sentences], [*candidates, *tables]
    rows = ExampleRows(tables, cards, labels, features, asked)
    if features is not None:
        section.figures += [
            *_scatters(plots, features, asked.projection, cards, rows.plotted),
            plots.silhouette(),
        ]
    section.figures.append(plots.cluster_sizes())
    section.tables = [cards.overview(), *rows.tables, all_scores(scores)]
    section.clusters, section.clusters_remark = list(cards.by_id.values()), cards.remark
    if rows.plotted:
        section.clusters_remark += (
            " The rows come from the plotted sample: typical ones have a high silhouette, and "
            "borderline ones the lowest."
        )
    return section


def _with_summary(finding: str, cards: Cards) -> str:
    """Add to a finding about one cluster what that cluster holds."""
    if not isinstance(finding, Finding) or finding.cluster not in cards.by_id:
        return finding
    summary = cards.by_id[finding.cluster].summary
    text = f"{finding} What is in it: {summary}." if summary else finding
    return Finding(text, finding.evidence, finding.cluster)


def _scatters(
    plots: Plots,
    features: FeatureState,
    projection: Projection,
    cards: Cards,
    rows: Sequence[str | None],
) -> list[Any]:
    """Draw the rows by cluster, and by label if the input has it, with a text for each dot."""
    colors = [None, *names_in(features.table.clustering.label_col)]
    figures: list[Any] = [plots.points(color_col=each, projection=projection) for each in colors]
    codes, spots = plot_sample(features, PLOTTED_ROWS).block.codes[0], []
    for code, spot in enumerate(figures[0].hotspots):
        card = cards.by_id.get(spot.cluster)
        if not rows:
            spots.append(spot._replace(text=f"{spot.text}\n{card.summary if card else ''}".strip()))
            continue
        for point, row in zip(spot.points, np.flatnonzero(codes == code).tolist(), strict=True):
            spots.append(
                spot._replace(
                    points=[point], text=f"{spot.text}\n{_short(rows[row] or '')}".strip()
                )
            )
    figures[0].hotspots = spots
    for figure in figures[1:]:
        # Its groups are classes, which have no card.
        figure.hotspots = [spot._replace(cluster=None) for spot in figure.hotspots]
    return figures


def _short(text: str) -> str:
    """Clip a text by its size in the page, where a letter beyond ASCII takes eight bytes."""
    sizes = np.cumsum([1 if letter.isascii() else 8 for letter in text])
    return clipped(text, int((sizes <= _TOOLTIP_BYTES).sum()))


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
) -> list[Table | Examples]:
    options = labels.options
    cluster, label, _ = ItemColumns.of(labels.matched.df, options)
    assert label is not None
    estimated = scores.interval("bcubed_f1") is not None
    classes, clusters = class_highlights(labels, seed).worst, worst_clusters(labels, estimated)
    section.findings += findings.of_classes(classes, scores["n_classes"])
    unclustered = scores.get("n_unclustered", 0) and options.unclustered != "drop"
    unlabelled = scores.get("n_unlabelled", 0) and options.unlabelled != "drop"
    tables: list[Table | Examples] = [
        _first(
            "Classes that lose most recall",
            "Each is spread over several "
            f"clusters{', or has rows without one' if unclustered else ''}.",
            classes,
            "label size precision recall n_clusters main_cluster lost_recall_share",
            "per_class",
        ),
        Examples(
            "Example rows of those classes",
            "Rows outside their class's main cluster.",
            [
                _is(label, row.label) & ~_is(cluster, row.main_cluster)
                for row in classes[: WITH_EXAMPLES + 1]
            ],
        ),
        _first(
            "Clusters that lose most precision",
            "Each mixes a labelled class with other rows."
            if unlabelled
            else "Each mixes several classes.",
            clusters,
            "cluster size main_class main_class_share"
            + (" precision n_classes lost_precision_share" if (not estimated) else ""),
            "per_cluster",
        ),
        Examples(
            "Example rows of those clusters",
            "Rows that are not of their cluster's main class.",
            [
                _is(cluster, row.cluster) & ~_is(label, row.main_class)
                for row in clusters[: WITH_EXAMPLES + 1]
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
) -> list[Table | Examples]:
    if scores["n_clusters"] > MAX_COMPARED_CLUSTERS:
        section.findings.append(
            f"With more than {MAX_COMPARED_CLUSTERS:,} clusters, the report does not list those of "
            "lowest silhouette. cluster_profiles does, but compares the rows with every cluster."
        )
        return []
    worst = worst_profiles(features)
    section.findings += findings.of_profiles(worst)
    remark = (
        "The negative share is that of rows closer to another cluster, on average. A tight cluster "
        "is often the nearest in that sense, even if its topic differs. The spread is the mean "
        "distance to the centroid."
    )
    if scores.get("singleton_share", 0) > 0:
        remark += " Clusters of one item are not listed."
    columns = "cluster size silhouette negative_share nearest_cluster spread method"
    if not features.options.has_centroids:
        remark = remark.replace(" The spread is the mean distance to the centroid.", "")
        columns = columns.replace(" spread", "")
    return [_first("Clusters of lowest silhouette", remark, worst, columns, "cluster_profiles")]
