"""The sections of a report on scores alone, on a comparison and on a sweep."""

from __future__ import annotations

import importlib.util

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting import comparison_findings, findings
from spark_clustereval.reporting.page import (
    Card,
    Section,
    Table,
    all_scores,
    headline_cards,
    shown,
    table_of,
)
from spark_clustereval.results.comparison import Comparison, table_sizes
from spark_clustereval.results.sweep import Sweep, sweep_cells
from spark_clustereval.scores import Scores, cautions_of


def require_plot_extra() -> None:
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise InputError("A report needs Matplotlib and Jinja2: install spark-clustereval[plot].")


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
    def largest(name: str, total: int) -> Table:
        table: DataFrame = getattr(comparison, name)
        texts = with_text_ids(table.limit(10), table.columns[0], table.columns[3])
        remark = "Moved items are those outside the main piece."
        remark += f" These are the 10 largest of {total:,}." * (total > 10)
        return table_of(f"Largest {name}", remark, texts.collect(), table.columns)

    scores = comparison.scores
    tables = [largest(*each) for each in table_sizes(scores).items()]
    sentences = [*cautions_of(scores), *comparison_findings.of_comparison(scores)]
    cards = [card for card in headline_cards(scores) if card.name not in ("Rows", "Clusters")]
    cards += [
        Card("Rows compared", shown(scores["n_compared"]), f"of {shown(scores['n_rows'])}"),
        Card("Clusters", shown(scores["n_clusters"]), "of the rows compared"),
    ]
    return Section("What changed", cards, sentences, [], [*tables, all_scores(scores)])


def of_sweep(sweep: Sweep) -> Section:
    from spark_clustereval.reporting.charts.sweep_charts import curves

    ks = {"Recommended k": sweep.recommended, "Elbow": sweep.elbow}
    ks |= {"Best silhouette": sweep.best("silhouette")}
    ks |= {"Best Calinski-Harabasz": sweep.best("calinski_harabasz")}
    cards = [Card(name, "none" if k is None else f"{k:g}") for name, k in ks.items()]
    table = Table("Scores by k", "", sweep_cells(sweep))
    return Section("Choosing k", cards, list(sweep.notes), [curves(sweep)], [table])
