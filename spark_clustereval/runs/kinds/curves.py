"""What a run stores of a threshold curve, and of the clusters at one of its thresholds."""

from __future__ import annotations

import math

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.log import phase
from spark_clustereval.options import EvaluationArguments, TableOptions
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.pairs import of_curve, of_weak_links
from spark_clustereval.results.scores import Score, Scores, score_of
from spark_clustereval.results.threshold_curve import ThresholdCurve, with_choice
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


def _further_tables(asked: TableOptions, _: EvaluationArguments) -> list[str]:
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
    if any(table in contents.planned_tables for table in ("suspect_clusters", "weak_links")):
        _add_clusters(contents, curve, clustering)
    elif contents.wants_report:
        if curve.clusters_at is None or curve.threshold_in_use is None:
            contents.sections.append(of_curve(curve))
        else:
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
    """Add the tables and sections that look into the clusters at one threshold, made once."""
    threshold = contents.options.weak_links
    if threshold is None:
        threshold = curve.threshold_in_use
    if threshold is None:
        raise InputError(
            "The table suspect_clusters is of one threshold, and this curve has no best one. Give "
            f"a single threshold, or name it with {option_text('weak_links')}."
        )
    if curve.clusters_at is None:
        raise InputError("A curve that was pickled no longer has its pairs, and so no clusters.")
    with (
        phase("Looking into the clusters"),
        curve.clusters_at(threshold, contents.staging) as clusters,
    ):
        if "suspect_clusters" in contents.planned_tables:
            suspects = clusters.suspects
            contents.add_table(
                "suspect_clusters", suspects, clustering=clustering, parameter=threshold
            )
        if contents.wants_report:
            contents.sections.append(of_curve(curve, clusters))
        if "weak_links" in contents.planned_tables:
            links = clusters.weak_links()
            contents.add_table("weak_links", links, clustering=clustering, parameter=threshold)
            if contents.wants_report:
                contents.sections.append(of_weak_links(links, threshold))


def _section(curve: ThresholdCurve, options: TableOptions) -> Section:
    return of_curve(with_choice(curve, options.best, options.best_where))


THRESHOLDS = Kind(
    job="thresholds",
    result_types=(ThresholdCurve,),
    add=_add_curve,
    optional_tables=("suspect_clusters",),
    further_tables=_further_tables,
    options=("tables", "weak_links", "show_cols", "best", "best_where"),
    section=_section,
    section_options=("best", "best_where"),
)
