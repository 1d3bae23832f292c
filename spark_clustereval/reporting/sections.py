"""A report's sections on scores alone and on stability, and checks for the packages it needs."""

from __future__ import annotations

import importlib.util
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
from spark_clustereval.reporting.wording import shown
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
    clusters = f"of {shown(scores['n_clusters'])} clusters"
    cards = [
        Card("Adjusted Rand", shown(scores["adjusted_rand"]), runs),
        Card("Dissolved", shown(scores["n_dissolved"]), clusters),
    ]
    sentences, table = stability_parts(result)
    *cautions, summary = sentences
    return Section("Stability", cards, cautions, [], [table], answer=[summary])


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
    if scores["n_clusters"] > most:
        remark += f" Only the first {most} are shown."
    table = table_of("Least stable clusters", remark, rows, result.clusters.columns)
    sentence = (
        f"Over {scores['n_runs']:.0f} runs, the clusterings agree with an adjusted Rand index of "
        f"{shown(scores['adjusted_rand'])}, and {scores['n_dissolved']:,.0f} of the "
        f"{scores['n_clusters']:,.0f} clusters dissolve."
    )
    return [*cautions_of(scores), Finding(sentence, table.title)], table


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
