"""The sections of a report on scores alone, on a comparison and on a sweep."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from typing import Any, get_args

from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.options import LabelOptions, Projection
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.reporting import comparison_findings, findings
from spark_clustereval.reporting.drift import of_drift
from spark_clustereval.reporting.groups import add_group_changes
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    headline_cards,
    shown,
    table_of,
)
from spark_clustereval.reporting.pairs import of_assignment, of_curve, of_judged_pairs
from spark_clustereval.results.assignment import Assignment
from spark_clustereval.results.comparison import Comparison, table_sizes
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep, is_named, key_text, parameter_of, sweep_cells
from spark_clustereval.results.threshold_curve import ThresholdCurve


def require_plot_extra() -> None:
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise InputError("A report needs Matplotlib and Jinja2: install spark-clustereval[plot].")


def require_projection(projection: str) -> None:
    require_choice("projection", projection, get_args(Projection))
    if projection == "tsne" and importlib.util.find_spec("sklearn") is None:
        raise InputError("projection='tsne' needs scikit-learn: install spark-clustereval[tsne].")


def of_stability(result: Stability) -> Section:
    scores = result.scores
    cards = [
        Card("Adjusted Rand", shown(scores["adjusted_rand"]), f"over {scores['n_runs']:.0f} runs")
    ]
    cards += [
        Card(
            "Dissolved", shown(scores["n_dissolved"]), f"of {shown(scores['n_clusters'])} clusters"
        )
    ]
    sentences, table = stability_parts(result)
    return Section("Stability", cards, sentences, [], [table])


def stability_parts(result: Stability, most: int = 50) -> tuple[list[str], Table]:
    scores, rows = result.scores, with_text_ids(result.clusters.limit(most), "cluster").collect()
    remark = (
        "How alike each cluster is to its best match in the other runs, from 0 to 1. Up to 0.5 "
        "it has dissolved, and from 0.75 it is stable."
    )
    if scores["n_clusters"] > most:
        remark += f" Only the first {most} are shown."
    table = table_of("Least stable clusters", remark, rows, result.clusters.columns)
    sentence = (
        f"Over {scores['n_runs']:.0f} runs, the clusterings agree with an adjusted Rand index of "
        f"{shown(scores['adjusted_rand'])}, and {scores['n_dissolved']:,.0f} of the "
        f"{scores['n_clusters']:,.0f} clusters dissolve."
    )
    return [*cautions_of(scores), Finding(sentence, table.title)], table


def of_scores(name: str, scores: Scores, options: LabelOptions) -> Section:
    sentences = [*cautions_of(scores), *findings.of_scores(scores, options)]
    return Section(
        f"Clusters in “{name}”",
        headline_cards(scores, options),
        sentences,
        [],
        [all_scores(scores)],
    )


def of_comparison(comparison: Comparison) -> Section:
    options = LabelOptions(group_col=comparison.options["group_col"])

    def largest(name: str, total: int) -> Table:
        table = comparison._tables.stored(name)
        if options.is_grouped:
            table = table.withColumn("group_id", F.col("group_id").cast("string"))
        texts = with_text_ids(table.limit(10), table.columns[-5], table.columns[-2])
        remark = "Moved items are those outside the main piece."
        if total > 10:
            remark += f" These are the 10 largest of {total:,}."
        return table_of(f"Largest {name}", remark, texts.collect(), table.columns)

    scores = comparison.scores
    tables = [largest(*each) for each in table_sizes(scores).items()]
    sentences = [*cautions_of(scores), *comparison_findings.of_comparison(scores)]
    cards = [card for card in headline_cards(scores) if card.name not in ("Rows", "Clusters")]
    cards += [
        Card("Rows compared", shown(scores["n_compared"]), f"of {shown(scores['n_rows'])}"),
        Card("Clusters", shown(scores["n_clusters"]), "of the rows compared"),
    ]
    section = Section("What changed", cards, sentences, [], [*tables, all_scores(scores)])
    if options.is_grouped:
        add_group_changes(section, scores, comparison._tables.stored("per_group"), options)
    return section


def of_sweep(sweep: Sweep) -> Section:
    from spark_clustereval.reporting.charts.sweep_charts import curves

    parameter, first = parameter_of(sweep), next(iter(sweep.scores.values()))
    ks = {f"Recommended {parameter}": sweep.recommended}
    if "sse" in first:
        ks |= {} if is_named(sweep) else {"Elbow": sweep.elbow}
        ks |= {"Best silhouette": sweep.best("silhouette")}
        ks |= {"Best Calinski-Harabasz": sweep.best("calinski_harabasz")}
    cards = [Card(name, "none" if k is None else key_text(k)) for name, k in ks.items()]
    table = Table(f"Scores by {parameter}", "", sweep_cells(sweep))
    title = "Choosing a clustering" if is_named(sweep) else f"Choosing {parameter}"
    return Section(title, cards, list(sweep.notes), [curves(sweep)], [table])


# How a report shows each kind of finished result.
SECTIONS: dict[type, Callable[[Any], Section]] = {
    Comparison: of_comparison,
    Drift: of_drift,
    Sweep: of_sweep,
    ThresholdCurve: of_curve,
    JudgedScores: of_judged_pairs,
    Assignment: of_assignment,
    Stability: of_stability,
}
