"""What a run stores of each kind of result."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.definitions import SWEEP_RESULTS
from spark_clustereval.entity_ids.assignment import Assignment
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.columns import find, has_column, quoted
from spark_clustereval.inputs.groups import group_columns
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.log import log, phase
from spark_clustereval.options import LabelOptions, recordable
from spark_clustereval.pairs.judged import JudgedScores
from spark_clustereval.reporting.pairs import of_curve, of_review, of_weak_links
from spark_clustereval.reporting.sections import SECTIONS, section_of
from spark_clustereval.results.comparison import Comparison, table_sizes
from spark_clustereval.results.drift import Drift
from spark_clustereval.results.scores import Score, Scores, score_of
from spark_clustereval.results.stability import Stability, stability_scores
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.sweep_ranking import INDICES
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.review.estimates import ReviewScores, unanswered
from spark_clustereval.review.labelling import LabellingSample
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.evaluations import add_evaluations

# A DataFrame is a sample that waits for its review.
Result = (
    Evaluation
    | Sequence[Evaluation]
    | Comparison
    | Drift
    | Assignment
    | LabellingSample
    | Sweep
    | ThresholdCurve
    | Stability
    | Scores
    | DataFrame
)


class StorableResult(NamedTuple):
    # The name under which runs of this kind are each other's baselines.
    job: str
    # What the result was made with.
    options: Mapping[str, Any]
    # Adds the result to a run, and returns it as text.
    add_to: Callable[[RunContents], str]
    # A sample for review has no score yet that a gate could judge.
    awaits_answers: bool = False


def storable_result(result: Any) -> StorableResult:
    if isinstance(result, Evaluation):
        result = [result]
    elif hasattr(type(result), "columns") and has_column(result, "n_pairs"):
        result = unanswered(result)
    if isinstance(result, list | tuple) and {type(each) for each in result} == {Evaluation}:
        options = recordable(result[0].options)
        options["cluster_col"] = [each.options.cluster_col for each in result]
        return StorableResult(
            "evaluate", options, lambda contents: add_evaluations(contents, result)
        )
    if type(result) not in _KINDS:
        raise InputError(
            "write_run takes an Evaluation, or a list of them, or the result of compare, drift, "
            "sweep, threshold_curve, stability, score_pairs, assign_ids, sample_for_review or "
            f"estimate_from_review; got a {type(result).__name__}. Other scores do not say what "
            "they measured, so give the Evaluation itself."
        )
    job, add = _KINDS[type(result)]

    def add_to(contents: RunContents) -> str:
        if contents.wants_report and type(result) in SECTIONS and job != "thresholds":
            # A curve's section shares its clusters with the curve's tables, and is made with them.
            contents.sections.append(section_of(result, contents.options.get("show_cols")))
        add(contents, result)
        return str(result)

    unanswered_sample = isinstance(result, ReviewScores) and not result["n_reviewed"]
    waits = unanswered_sample or isinstance(result, LabellingSample)
    return StorableResult(job, recordable(result.options), add_to, waits)


def _add_comparison(contents: RunContents, result: Comparison) -> None:
    options = result.options
    limit = contents.options["limit"]
    name = column = options.baseline_col or options.cluster_col
    if options.has_baseline_table:
        name = _baseline_name(contents, column)
    scope = {"clustering": options.cluster_col, "baseline": name}
    contents.add_scores(result.scores, options.cluster_col, baseline=name)
    for table in {"id_map", "per_group"}.intersection(contents.planned):
        contents.add_table(table, result._tables.stored(table), **scope)
    if "moved_items" in contents.planned:
        moved = result.moved_items
        groups = LabelOptions.of(options)
        # The clusters of a baseline table are the last column, whatever they are called there.
        earlier = moved.columns[-1] if options.has_baseline_table else column
        moved = moved.select(
            item_id(moved, options.id_col).column.alias("id"),
            find(moved, options.cluster_col, "cluster_col").column.alias("cluster"),
            find(moved, earlier, "baseline_col").column.alias("baseline_cluster"),
            *(column.alias(key) for key, column in group_columns(moved, groups).items()),
        )
        contents.add_table("moved_items", moved, **scope)
    for table, total in table_sizes(result.scores).items():
        contents.add_table(table, result._tables.first(table, limit), **scope)
        if total > limit:
            cut = (
                f"The table {table} holds only the {limit:,} largest of {total:,}. Raise "
                f"{option_text('limit')} to store them all."
            )
            log.warning(cut)
            for section in contents.sections:
                section.findings.append(cut)


def _baseline_name(contents: RunContents, column: str) -> str:
    source = contents.options.get("baseline") or contents.options.get("baseline_table")
    return f"{source or 'baseline'}: {column}"


def _add_drift(contents: RunContents, result: Drift) -> None:
    name = result.options.cluster_col
    baseline = _baseline_name(contents, result.options.baseline_col or name)
    contents.add_scores(result.scores, name, baseline=baseline)
    contents.add_table("drift", result.clusters, clustering=name, baseline=baseline)


def _add_sweep(contents: RunContents, result: Sweep) -> None:
    names = dict(entry.split("=", 1) for entry in result.options.cluster_cols or ())
    for k, scores in result.scores.items():
        if isinstance(k, str):
            contents.add_scores(scores, k)
        else:
            contents.add_scores(
                scores, names.get(str(k)) or str(result.options.estimator), parameter=k
            )
    values = [result.recommended]
    if "sse" in next(iter(result.scores.values())):
        values += [result.elbow, result.elbow_clarity, result.indices_agree]
        values += map(result.best, INDICES)
    choices = {
        # A name is no number, so the note holds it.
        name: Score(math.nan, None, "sweep", v)
        if v is None or isinstance(v, str)
        else Score(v, method="sweep")
        for name, v in zip(SWEEP_RESULTS, values, strict=False)
    }
    choices["recommended_k"] = choices["recommended_k"]._replace(note=" ".join(result.notes))
    contents.add_scores(Scores(choices), "sweep")


def _add_curve(contents: RunContents, curve: ThresholdCurve) -> None:
    name = str(curve.options.score_col)
    cutting = contents.options["weak_links"]
    for each, scores in curve.scores.items():
        contents.add_scores(scores, name, parameter=each)
    choices = {}
    if (metric := curve.main_metric) and (best := curve.best()) is not None:
        choices["best_threshold"] = Score(best, method="curve", note=" ".join(curve.notes))
        choices[f"best_{metric}"] = score_of(curve.scores[best], metric)
    if curve.choice is not None:
        chosen = math.nan if curve.choice.threshold is None else curve.choice.threshold
        choices["chosen_threshold"] = Score(chosen, method="curve", note=curve.choice.text)
    contents.add_scores(Scores(choices), name)
    threshold = curve.threshold_in_use if cutting is None else cutting
    has_table = "suspect_clusters" in contents.planned
    if has_table and threshold is None:
        raise InputError(
            "The table suspect_clusters is of one threshold, and this curve has no best one. Give "
            f"a single threshold, or name it with {option_text('weak_links')}."
        )
    if (has_table or cutting is not None) and curve.clusters_at is None:
        raise InputError("A curve that was pickled no longer has its pairs, and so no clusters.")
    if (
        threshold is None
        or curve.clusters_at is None
        or not (contents.wants_report or has_table or cutting is not None)
    ):
        contents.sections += [of_curve(curve)] if contents.wants_report else []
        return
    with (
        phase("Looking into the clusters"),
        curve.clusters_at(threshold, contents.staging) as found,
    ):
        if has_table:
            contents.add_table(
                "suspect_clusters", found.suspects, clustering=name, parameter=threshold
            )
        if contents.wants_report:
            contents.sections.append(of_curve(curve, found))
        if cutting is not None:
            links = found.weak_links()
            contents.add_table("weak_links", links, clustering=name, parameter=threshold)
            contents.sections += [of_weak_links(links, threshold)] if contents.wants_report else []


def _add_judged_pairs(contents: RunContents, scores: JudgedScores) -> None:
    contents.add_scores(scores, scores.options.cluster_col)
    contents.add_table("wrong_pairs", scores.wrong, clustering=scores.options.cluster_col)


def _add_assignment(contents: RunContents, result: Assignment) -> None:
    options = result.options
    rows = result.rows
    name = options.cluster_col
    contents.add_scores(result.scores, name)
    contents.continued_registry = options.earlier_runs
    ids = rows.select(
        item_id(rows, options.id_col).column.alias("id"),
        find(rows, name, "cluster_col").column.alias("cluster"),
        quoted(options.output_col).alias("entity_id"),
    )
    contents.add_table("entity_ids", ids, clustering=name)
    contents.add_table("id_events", result.events, clustering=name)
    contents.add_table("id_registry", result.registry)


def _add_labelling(contents: RunContents, sample: LabellingSample) -> None:
    contents.add_scores(
        Scores({"n_unanswered": Score(len(sample.draws))}), sample.options.cluster_col
    )
    contents.add_rows("labelling_draws", (draw._asdict() for draw in sample.draws))
    contents.add_table("labelling_population", sample.population)


def _add_stability(contents: RunContents, result: Stability) -> None:
    name = result.options.cluster_col
    contents.add_scores(Scores(stability_scores(result)), name)
    contents.add_table("stability", result.clusters, clustering=name)


def _add_review(contents: RunContents, scores: ReviewScores) -> None:
    contents.add_scores(scores, scores.options.cluster_col, scores.options.baseline_col)
    contents.add_rows("review_pairs", [pair | {"pair": pair["code"]} for pair in scores.pairs])
    if contents.wants_report and scores["n_reviewed"]:
        contents.sections.append(of_review(scores, scores.pairs))


_KINDS: dict[type, tuple[str, Callable[[RunContents, Any], None]]] = {
    Comparison: ("compare", _add_comparison),
    Drift: ("drift", _add_drift),
    Sweep: ("sweep", _add_sweep),
    ThresholdCurve: ("thresholds", _add_curve),
    Stability: ("stability", _add_stability),
    ReviewScores: ("review", _add_review),
    LabellingSample: ("review", _add_labelling),
    JudgedScores: ("score_pairs", _add_judged_pairs),
    Assignment: ("assign_ids", _add_assignment),
}
