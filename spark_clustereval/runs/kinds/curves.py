"""What a run stores of a threshold curve, and of the clusters at one of its thresholds."""

from __future__ import annotations

import json
import math
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.log import phase
from spark_clustereval.options import EvaluationArguments, TableOptions
from spark_clustereval.pairs.link_errors import LinkErrors
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.suspects import of_weak_links
from spark_clustereval.reporting.threshold_advice import plain_threshold
from spark_clustereval.reporting.thresholds import of_curve
from spark_clustereval.results.scores import Score, Scores, score_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, with_choice
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind

# The tables that look into the clusters at one threshold.
_OF_ONE_THRESHOLD = ("suspect_clusters", "link_errors", "weak_links")


def _further_tables(asked: TableOptions, made_with: EvaluationArguments) -> list[str]:
    has_all_labels = made_with.label_col is not None and made_with.design is None
    if "link_errors" in names_in(asked.tables) and not has_all_labels:
        raise InputError(
            f"The table link_errors needs every record's class, in {option_text('label_col')}. "
            "Judged pairs and a sample of the classes do not tell how many pairs are missed."
        )
    if asked.by and "link_errors" not in names_in(asked.tables):
        raise InputError(f"{option_text('by')} needs {option_text('tables', ['link_errors'])}.")
    if asked.weak_links is None:
        return []
    require_threshold("weak_links", asked.weak_links)
    return ["weak_links"]


def _add_curve(contents: RunContents, curve: ThresholdCurve) -> None:
    with phase("Choosing the threshold"):
        curve = with_choice(curve, contents.options.best, contents.options.best_where)
    clustering = str(curve.options.score_col)
    for threshold, scores in curve.scores.items():
        contents.add_scores(scores, clustering, parameter=threshold)
    contents.add_scores(_choices(curve), clustering)
    contents.parameter_name = "threshold"
    contents.printed.append(str(curve))
    _add_clusters(contents, curve, clustering)


def _choices(curve: ThresholdCurve) -> Scores:
    """Return the best threshold with its F1, and the threshold that `best_where` chose."""
    choices = {}
    metric = curve.main_metric
    if metric is not None and (best := curve.best()) is not None:
        choices["best_threshold"] = Score(best, method="curve", note=" ".join(curve.notes))
        choices[f"best_{metric}"] = score_of(curve.scores[best], metric)
    if curve.choice is not None:
        chosen = math.nan if curve.choice.threshold is None else curve.choice.threshold
        choices["chosen_threshold"] = Score(chosen, method="curve", note=curve.choice.text)
    return Scores(choices)


def _add_clusters(contents: RunContents, curve: ThresholdCurve, clustering: str) -> None:
    """Add the tables and sections that need the clusters, which are made once for a threshold."""
    stored_at = _threshold_to_store(contents, curve)
    examined_at = _threshold_to_examine(contents, curve)
    if contents.wants_report and examined_at is None:
        contents.sections.append(of_curve(curve))
    thresholds = [threshold for threshold in (examined_at, stored_at) if threshold is not None]
    for threshold in dict.fromkeys(thresholds):
        if curve.clusters_at is None:
            raise InputError(
                "A curve that was pickled no longer has its pairs, and so no clusters."
            )
        with (
            phase("Looking into the clusters"),
            curve.clusters_at(threshold, contents.staging) as clusters,
        ):
            if threshold == stored_at:
                rows = clusters.rows()
                contents.add_table("clusters", rows, clustering=clustering, parameter=threshold)
            if threshold == examined_at:
                _examine(contents, curve, clusters, clustering)


def _threshold_to_store(contents: RunContents, curve: ThresholdCurve) -> float | None:
    """Return the threshold of the table `clusters`, or None if the run has no such table.

    Other programs take these clusters, so `weak_links` does not move them.
    """
    if "clusters" not in contents.planned_tables:
        return None
    if curve.threshold_in_use is not None:
        return curve.threshold_in_use
    why = curve.choice.text if curve.choice else "This curve has no best one."
    raise InputError(
        f"The table clusters is of one threshold. {why} Give a single one in "
        f"{option_text('thresholds')}."
    )


def _threshold_to_examine(contents: RunContents, curve: ThresholdCurve) -> float | None:
    """Return the threshold at which tables or the report look into the clusters, if any do."""
    threshold = contents.options.weak_links
    if threshold is None:
        threshold = curve.threshold_in_use
    tables = [table for table in _OF_ONE_THRESHOLD if table in contents.planned_tables]
    if not tables:
        return threshold if contents.wants_report and curve.clusters_at is not None else None
    if threshold is None:
        raise InputError(
            f"The table {tables[0]} is of one threshold, and this curve has no best one. Give "
            f"a single threshold, or name it with {option_text('weak_links')}."
        )
    return threshold


def _examine(contents: RunContents, curve: ThresholdCurve, clusters: Any, clustering: str) -> None:
    """Add the tables and sections that look into a result of `curve.clusters_at`."""
    threshold = clusters.threshold
    constants = {"clustering": clustering, "parameter": threshold}
    if "suspect_clusters" in contents.planned_tables:
        contents.add_table("suspect_clusters", clusters.suspects, **constants)
    errors = None
    if "link_errors" in contents.planned_tables:
        errors = clusters.link_errors(names_in(contents.options.by))
        contents.add_table("link_errors", _stored_errors(contents, errors), **constants)
    if contents.wants_report:
        contents.sections.append(of_curve(curve, clusters, errors))
    if "weak_links" in contents.planned_tables:
        links = clusters.weak_links()
        contents.add_table("weak_links", links, **constants)
        if contents.wants_report:
            contents.sections.append(
                of_weak_links(links, clusters, plain_threshold(curve, threshold))
            )


def _stored_errors(contents: RunContents, errors: LinkErrors) -> DataFrame:
    """Return the counts with the values of `by` as one JSON object, which is null if all are."""
    rows = []
    for cause, values, n_pairs in errors.counts:
        by_values = None
        if any(value is not None for value in values):
            by_values = json.dumps(dict(zip(errors.by, values, strict=True)), ensure_ascii=False)
        rows.append((cause, by_values, n_pairs))
    return driver_table(contents.spark, rows, "cause string, by_values string, n_pairs bigint")


def _section(curve: ThresholdCurve, options: TableOptions) -> Section:
    return of_curve(with_choice(curve, options.best, options.best_where))


THRESHOLDS = Kind(
    job="thresholds",
    result_types=(ThresholdCurve,),
    add=_add_curve,
    optional_tables=("clusters", "link_errors", "suspect_clusters"),
    further_tables=_further_tables,
    options=("tables", "by", "weak_links", "show_cols", "best", "best_where"),
    section=_section,
    section_options=("best", "best_where"),
)
