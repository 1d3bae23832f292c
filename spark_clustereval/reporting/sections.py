"""A report's sections on scores alone and on stability, and checks for the packages it needs."""

from __future__ import annotations

import importlib.util
import math
from typing import get_args

from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.features.profiles import Overlap
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.options import LabelOptions, Projection
from spark_clustereval.reporting import answers, findings
from spark_clustereval.reporting.page import (
    Card,
    Finding,
    Section,
    Table,
    all_scores,
    headline_cards,
    table_of,
)
from spark_clustereval.reporting.wording import counted, shown
from spark_clustereval.results.scores import Scores, cautions_of
from spark_clustereval.results.stability import Stability


def require_plot_extra() -> None:
    """Raise `InputError` unless the packages that a report needs are installed."""
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        raise InputError("A report needs Matplotlib and Jinja2: install spark-clustereval[plot].")


def require_projection(projection: str | None) -> None:
    """Raise `InputError` if a projection is unknown, or needs a package that is missing."""
    if projection is not None:
        require_choice("projection", projection, get_args(Projection))
    if projection == "tsne" and importlib.util.find_spec("sklearn") is None:
        raise InputError(
            f"{option_text('projection', 'tsne')} needs scikit-learn: install "
            "spark-clustereval[tsne]."
        )


def of_stability(result: Stability) -> Section:
    scores = result.scores
    runs = f"over {scores['n_runs']:.0f} runs"
    clusters = f"of {counted(scores['n_clusters'], 'cluster')}"
    cards = [
        Card("Adjusted Rand", shown(scores["adjusted_rand"]), runs),
        Card("Dissolved", shown(scores["n_dissolved"]), clusters),
    ]
    sentences, table = stability_parts(result)
    *cautions, summary = sentences
    answer = [summary, _after_stability(scores)]
    return Section("Stability", cards, cautions, [], [table], answer=answer)


def stability_parts(result: Stability, most: int = 50) -> tuple[list[str], Table]:
    """Return a report's sentences on stability, and a table of the least stable clusters.

    The sentences are any warnings about the input, and last a summary. The table has up to `most`
    rows.
    """
    scores = result.scores
    rows = with_text_ids(result.clusters.limit(most), "cluster").collect()
    remark = (
        "How alike each cluster is to its best match in the other runs, from 0 to 1. Up to 0.5 "
        "it has dissolved, and from 0.75 it is stable."
    )
    table = table_of("Least stable clusters", remark, rows, result.clusters.columns)
    table = table._replace(total=int(scores["n_clusters"]))
    return [*cautions_of(scores), Finding(_stability_summary(scores), table.title)], table


def _stability_summary(scores: Scores) -> str:
    agreement = scores["adjusted_rand"]
    runs = f"Over {scores['n_runs']:.0f} runs, the"
    if math.isnan(agreement):
        text = f"{runs} adjusted Rand index is undefined, since the weights are fractional"
    else:
        mean = "a mean" if scores["n_runs"] > 2 else "an"
        text = (
            f"{runs} clusterings have {mean} adjusted Rand index of {shown(agreement)}, where 1 "
            "is full agreement and chance scores 0"
        )
    dissolved = scores["n_dissolved"]
    amount = f"{dissolved:,.0f}" if dissolved else "none"
    verb = "dissolve" if dissolved > 1 else "dissolves"
    clusters = counted(scores["n_clusters"], "cluster")
    return f"{text}. Of the first run's {clusters}, {amount} {verb}."


def _after_stability(scores: Scores) -> str:
    """Return what it means for a cluster to dissolve, and what to do about those that do."""
    text = (
        "A cluster dissolves if it and its best match in another run share, on average, at most "
        "half of the rows that are in either."
    )
    if scores["n_dissolved"]:
        text += " Do not name or act on such a cluster, since another run may not find it."
    return text


def of_scores(
    name: str, scores: Scores, options: LabelOptions, overlap: Overlap | None = None
) -> Section:
    """Return the section that the scores give for the clustering in the column `name`."""
    answer = list(answers.of_scores(scores, options, overlap))
    sentences = [*cautions_of(scores), *findings.of_scores(scores, options, overlap)]
    section = Section(f"Clusters in “{name}”", headline_cards(scores, options), answer=answer)
    section.findings += [sentence for sentence in sentences if sentence not in answer]
    section.tables.append(all_scores(scores))
    return section
