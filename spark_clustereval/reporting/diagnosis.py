"""The section of a report that shows where one clustering goes wrong."""

from __future__ import annotations

import math

from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.profiles import (
    catch_alls,
    is_surely_negative,
    overlap_of,
    worst_profiles,
)
from spark_clustereval.features.state import FeatureState
from spark_clustereval.labels.highlights import WORST
from spark_clustereval.labels.state import LabelState
from spark_clustereval.reporting import answers, distinctness, feature_traits, findings
from spark_clustereval.reporting.advice import advise, halves_to_show
from spark_clustereval.reporting.card_sources import Extras, cards_of
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.example_tables import ExampleRows, WithRecords
from spark_clustereval.reporting.faults import Faults, first_rows
from spark_clustereval.reporting.maps import maps_of_rows
from spark_clustereval.reporting.page import Finding, Section, Table, all_scores
from spark_clustereval.reporting.plots import Plots
from spark_clustereval.reporting.sections import of_scores, stability_parts
from spark_clustereval.reporting.wording import counted
from spark_clustereval.results.scores import Scores, with_entries
from spark_clustereval.results.stability import stability_scores


def diagnose(
    scores: Scores, labels: LabelState, features: FeatureState | None, seed: int, extras: Extras
) -> Section:
    """Return a report's whole section on one clustering: scores, errors, advice and clusters.

    `features` is None if the evaluation has no features. `seed` fixes the samples that are drawn.
    """
    options = labels.options
    breakdown = extras.options
    if extras.stability is not None:
        scores = with_entries(scores, stability_scores(extras.stability))
    is_by_sql = features is not None and features.options.engine == "sql"
    if is_by_sql:
        features = None
    # A single cluster has no silhouette, and may still fall into two.
    is_one_cluster = "silhouette" in scores and scores["n_clusters"] == 1
    features_to_advise_on = features
    if math.isnan(scores.get("silhouette", math.nan)):
        features = None
        if not is_one_cluster:
            features_to_advise_on = None
    overlap = None if features is None else overlap_of(features)
    section = of_scores(options.cluster_col, scores, options, overlap)
    if is_by_sql:
        section.findings.append("Pictures of the features need engine='numpy'.")
    faults = Faults.of(scores, labels, seed) if answers.has_bcubed(scores) else None
    cards = cards_of(scores, labels, features, faults, extras)
    plots = Plots(labels, features, seed, cards.name)
    tables: list[Table | WithRecords] = []
    if faults is None:
        section.answer += answers.of_clusters(scores, cards)
    else:
        section.answer += answers.of_worst_place(
            scores, options, faults.classes, faults.clusters, cards
        )
        section.findings += findings.of_classes(faults.classes, scores["n_classes"])
        section.findings += findings.of_merges(faults.merges, cards.name)
        section.figures += [plots.contingency(), plots.class_scores()]
        tables += faults.tables(scores, labels)
        section.leading_tables = len(tables)
    if features is not None:
        tables += _with_features(section, scores, features, cards, is_verdict=faults is None)
        section.findings += feature_traits.of_dominant_feature(features)
    if extras.stability is not None:
        sentences, unstable = stability_parts(extras.stability, most=WORST - 1)
        section.findings = [*dict.fromkeys([*section.findings, *sentences])]
        tables.append(unstable)
    # With labels, the exact merges say more than the shapes can.
    if faults is not None:
        features_to_advise_on = None
    halved = None
    if features_to_advise_on is not None:
        halved = halves_to_show(features_to_advise_on, scores["n_clusters"])
    rows = ExampleRows(tables, cards, labels, features, breakdown, halved)
    section.tables = [*rows.tables, all_scores(scores)]
    if features_to_advise_on is not None:
        advice = advise(features_to_advise_on, cards, rows, scores["n_clusters"])
        section.answer.append(advice.sentence)
        section.findings = [*advice.findings, *section.findings]
        section.tables = [*advice.tables, *section.tables]
        section.leading_tables = len(advice.tables)
    section.tables.insert(section.leading_tables, cards.overview())
    section.leading_tables += 1
    if features is not None:
        section.figures += maps_of_rows(plots, features, breakdown.projection, cards, rows.plotted)
        section.figures.append(plots.silhouette())
    section.figures.append(plots.cluster_sizes())
    section.clusters = list(cards.by_id.values())
    section.clusters_remark = cards.remark
    section.clusters_remark += rows.remark
    return section


def _with_features(
    section: Section, scores: Scores, features: FeatureState, cards: Cards, is_verdict: bool
) -> list[Table | WithRecords]:
    """Add findings on the clusters of lowest silhouette to `section`, and return their table.

    `is_verdict` says that no labels judge the clusters, so the first screen names any catch-alls.
    """
    if scores["n_clusters"] > MAX_COMPARED_CLUSTERS:
        section.findings.append(
            f"With more than {MAX_COMPARED_CLUSTERS:,} clusters, the report does not list those of "
            "lowest silhouette, and looks for no catch-all. cluster_profiles lists them, but "
            "compares the rows with every cluster."
        )
        return []
    worst = worst_profiles(features)
    _add_catch_alls(section, features, cards, is_verdict)
    section.findings += findings.of_profiles(worst, cards.name)
    remark = (
        "The negative share is that of rows closer to another cluster, on average. A tight cluster "
        "is often the nearest in that sense, even if its topic differs."
    )
    columns = "cluster silhouette size negative_share nearest_cluster method"
    if features.options.has_centroids:
        remark += " The spread is the mean distance to the centroid."
        columns = "cluster silhouette size negative_share nearest_cluster spread method"
    if scores.get("singleton_share", 0) > 0:
        remark += " Clusters of one item are not listed."
    title = distinctness.LOWEST
    return [first_rows(title, remark, worst, columns, "cluster_profiles", total=len(worst))]


def _add_catch_alls(
    section: Section, features: FeatureState, cards: Cards, is_verdict: bool
) -> None:
    """Name the catch-alls in the findings, on their cards, and perhaps on the first screen.

    Without any, the first screen names the weakest cluster if its silhouette is negative.
    """
    named, unjudged = catch_alls(features)
    if unjudged:
        section.findings.append(
            f"For {counted(unjudged, 'cluster')} of negative silhouette, the sample has too few "
            "rows to tell a catch-all."
        )
    negative = [row.cluster for row in worst_profiles(features) if is_surely_negative(row)]
    if named:
        section.findings.append(distinctness.catch_all_evidence(named, cards.name))
        sentence = distinctness.of_catch_alls(named, cards.name)
    elif negative:
        sentence = distinctness.of_weakest(negative[0], cards.name)
    else:
        return
    for catch_all in named:
        if card := cards.by_id.get(catch_all.key[1:]):
            card.facts["verdict"] = "a catch-all"
    if is_verdict:
        # It joins the paragraph on the largest clusters, since a phone's screen holds only three.
        text = f"{section.answer[-1]} {sentence}"
        section.answer[-1] = Finding(text, sentence.evidence, sentence.cluster)
