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
from spark_clustereval.extrinsic.comparison import Comparison
from spark_clustereval.frames.keys import text_of
from spark_clustereval.frames.matching import match_truth
from spark_clustereval.reporting import comparison_findings, findings
from spark_clustereval.reporting.page import (
    Card,
    Report,
    Section,
    Table,
    all_scores,
    headline_cards,
    render,
    table_of,
)
from spark_clustereval.scores import Scores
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
    scores, labelled = evaluate(subject, **options), subject
    if options.get("truth") is not None:
        columns = used["id_col"], used["label_col"], used["weight_col"]
        labelled = match_truth(subject, options["truth"], *columns).df
    return render(title, [of_clustering(subject, labelled, scores, used)], used)


def require_plot_extra() -> None:
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise InputError("A report needs Matplotlib and Jinja2: install spark-clustereval[plot].")


def of_clustering(
    df: DataFrame, labelled: DataFrame, scores: Scores, options: Mapping[str, Any]
) -> Section:
    from spark_clustereval.reporting.diagnosis import diagnose

    return diagnose(df, labelled, scores, options)


def of_scores(name: str, scores: Scores) -> Section:
    sentences = list(findings.of_scores(scores))
    return Section(
        f"Clusters in “{name}”", headline_cards(scores), sentences, [], [all_scores(scores)]
    )


def of_comparison(comparison: Comparison) -> Section:
    def largest(title: str, table: DataFrame) -> Table:
        ids = {
            f.name: text_of(F.col(f.name), f.dataType) for f in (table.schema[0], table.schema[3])
        }
        remark = "Moved items are those outside the main piece."
        return table_of(title, remark, table.limit(10).withColumns(ids).collect(), table.columns)

    scores = comparison.scores
    tables = [
        largest("Largest splits", comparison.splits),
        largest("Largest merges", comparison.merges),
    ]
    sentences = list(comparison_findings.of_comparison(scores))
    return Section(
        "What changed", headline_cards(scores), sentences, [], [*tables, all_scores(scores)]
    )


def of_sweep(sweep: Sweep) -> Section:
    from spark_clustereval.reporting.sweep_plots import curves

    ks = {"Recommended k": sweep.recommended, "Elbow": sweep.elbow}
    ks |= {"Best silhouette": sweep.best("silhouette")}
    ks |= {"Best Calinski-Harabasz": sweep.best("calinski_harabasz")}
    cards = [Card(name, "none" if k is None else f"{k:g}") for name, k in ks.items()]
    table = Table("Scores by k", "", sweep_cells(sweep))
    return Section("Choosing k", cards, list(sweep.notes), [curves(sweep)], [table])
