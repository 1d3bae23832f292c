"""A report on a clustering, a comparison or a sweep."""

from __future__ import annotations

import importlib.util
import inspect
from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import evaluate
from spark_clustereval.extrinsic.comparison import Comparison, table_sizes
from spark_clustereval.frames.keys import text_of
from spark_clustereval.frames.matching import match_truth
from spark_clustereval.frames.policies import Rows
from spark_clustereval.reporting import comparison_findings, findings
from spark_clustereval.reporting.page import (
    Card,
    Report,
    Section,
    Table,
    all_scores,
    headline_cards,
    render,
    shown,
    table_of,
)
from spark_clustereval.scores import Scores, cautions_of
from spark_clustereval.verdict import Sweep, sweep_cells


def report(
    subject: DataFrame | Comparison | Sweep, *, title: str = "Clustering report", **options: Any
) -> Report:
    """One HTML page that works offline, as a string. It needs the extra `plot`.

    For a DataFrame, `options` are those of `evaluate`.

    >>> Path("report.html").write_text(report(df, label_col="species", features_col="features"))
    """
    require_plot_extra()
    if isinstance(subject, Comparison | Sweep):
        if options:
            raise InputError(f"A report on a finished result takes no {', '.join(options)}.")
        section = of_sweep(subject) if isinstance(subject, Sweep) else of_comparison(subject)
        return render(title, [section], {})
    bound = inspect.signature(evaluate).bind(subject, **options)
    bound.apply_defaults()
    used = {name: value for name, value in bound.kwargs.items() if name != "truth"}
    scores, labelled, renamed = evaluate(subject, **options), subject, {}
    if options.get("truth") is not None:
        columns = (used[name] for name in ("id_col", "label_col", "weight_col", "truth_id_col"))
        matched = match_truth(subject, options["truth"], *columns)
        labelled, renamed = matched.df, {"label_col": matched.column(used["label_col"])}
    return render(title, [of_clustering(subject, labelled, scores, used | renamed)], used)


def require_plot_extra() -> None:
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise InputError("A report needs Matplotlib and Jinja2: install spark-clustereval[plot].")


def of_clustering(
    df: DataFrame, labelled: DataFrame, scores: Scores, options: Mapping[str, Any]
) -> Section:
    from spark_clustereval.reporting.diagnosis import diagnose

    return diagnose(df, labelled, scores, options)


def of_scores(name: str, scores: Scores, rows: Rows) -> Section:
    sentences = [*cautions_of(scores), *findings.of_scores(scores, rows)]
    return Section(
        f"Clusters in “{name}”", headline_cards(scores, rows), sentences, [], [all_scores(scores)]
    )


def of_comparison(comparison: Comparison) -> Section:
    def largest(name: str, total: int) -> Table:
        table: DataFrame = getattr(comparison, name)
        ids = {
            f.name: text_of(F.col(f.name), f.dataType) for f in (table.schema[0], table.schema[3])
        }
        remark = "Moved items are those outside the main piece."
        remark += f" These are the 10 largest of {total:,}." * (total > 10)
        return table_of(
            f"Largest {name}", remark, table.limit(10).withColumns(ids).collect(), table.columns
        )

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
    from spark_clustereval.reporting.sweep_plots import curves

    ks = {"Recommended k": sweep.recommended, "Elbow": sweep.elbow}
    ks |= {"Best silhouette": sweep.best("silhouette")}
    ks |= {"Best Calinski-Harabasz": sweep.best("calinski_harabasz")}
    cards = [Card(name, "none" if k is None else f"{k:g}") for name, k in ks.items()]
    table = Table("Scores by k", "", sweep_cells(sweep))
    return Section("Choosing k", cards, list(sweep.notes), [curves(sweep)], [table])
