"""Giving a run's clusters ids that last from run to run."""

from __future__ import annotations

import hashlib
import json

from pyspark.sql import DataFrame

from spark_clustereval.entity_ids import registry as registries
from spark_clustereval.entity_ids import succession
from spark_clustereval.entity_ids.assignment import EVENTS, Assignment
from spark_clustereval.entity_ids.changes import Changes, changes_of, events_of, outcomes_of
from spark_clustereval.entity_ids.records import (
    members_of,
    records_to_forget,
    side_by_side,
    with_entity_ids,
)
from spark_clustereval.entity_ids.survey import (
    Survey,
    check_existing_ids,
    check_input,
    check_registry,
    survey_of,
)
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import has_column
from spark_clustereval.inputs.policies import row_cautions
from spark_clustereval.options import AssignmentRecord, LabelOptions
from spark_clustereval.results.scores import Score, Scores, cautioned
from spark_clustereval.spark.lineage import Lineage


def lasting_ids(
    df: DataFrame,
    registry: DataFrame | None,
    forget: DataFrame | None,
    recorded: AssignmentRecord,
    lineage: Lineage,
) -> Assignment:
    """Give each cluster an entity id, and return the ids with the new registry and the events.

    `registry` is the result of the run before, or None the first time. `forget` has the records
    that are to leave it, and `recorded` the call's options.
    """
    options = LabelOptions.of(recorded)
    output_col = recorded.output_col
    if not isinstance(output_col, str) or not output_col or has_column(df, output_col):
        raise InputError(
            f"output_col must be a name that df does not have yet; got {output_col!r}."
        )
    forgotten = None if forget is None else records_to_forget(forget, options.id_col)
    earlier = None if registry is None else registries.opened(registry)
    # Only a first run reads the existing ids.
    existing_id_col = recorded.existing_id_col if registry is None else None
    input_rows = members_of(df, options, existing_id_col)

    # Computed once, so that every step below sees the same clusters.
    members = lineage.cut(input_rows)
    if earlier is None:
        earlier = registries.of_existing_ids(members)
    records = lineage.cut(side_by_side(members, earlier, forgotten))
    survey = survey_of(records, input_rows)
    check_input(survey, df, options)
    if registry is not None:
        check_registry(survey, recorded.namespace, recorded.existing_id_col)
    elif existing_id_col is not None:
        check_existing_ids(survey, existing_id_col)
    earlier_runs = survey.run or 0
    namespace = survey.namespace or recorded.namespace

    cells = succession.with_heirs(succession.cells_of(records), existing_id_col is not None)
    cells = succession.with_given_ids(cells, earlier_runs + 1, _salt(namespace, survey))
    outcomes = lineage.cut(outcomes_of(cells))
    changes = changes_of(outcomes, is_first_run=registry is None)
    remembered = records.where("source = 'registry'")
    if survey.forgotten:
        remembered = succession.without_forgotten(records, outcomes)
    if earlier_runs and survey.last_records and not changes.known:
        raise _unknown_records(members, remembered, options)

    # A run that repeats the latest one takes no place among those that are remembered.
    is_rerun = bool(earlier_runs) and not (changes.moved or changes.came_or_went)
    run = earlier_runs if is_rerun else earlier_runs + 1
    assigned = _assigned(members, outcomes)
    after = lineage.cut_for_result(registries.advanced(remembered, assigned, is_rerun))
    events = lineage.cut_for_result(events_of(outcomes))
    lineage.keep_only(after, events)
    parent = None if registry is None else survey.fingerprint
    return Assignment(
        rows=with_entity_ids(df, options, after, output_col),
        registry=registries.to_store(after, run, namespace, parent),
        events=events,
        scores=_scores(survey, changes, run, options),
        options=recorded.replace(earlier_runs=earlier_runs, parent=parent, namespace=namespace),
        forgotten=forgotten,
    )


def _salt(namespace: str | None, survey: Survey) -> str:
    """Return the text that enters every new id, besides the run's number and a record."""
    # Adopted ids may come from another registry, which made its ids as this one does. A new id
    # that depends on all of them equals none of them.
    adopted = survey.fingerprint if survey.has_adopted_ids else None
    if namespace is None and adopted is None:
        return ""
    return hashlib.sha256(json.dumps([namespace, adopted]).encode()).hexdigest() + " "


def _assigned(members: DataFrame, outcomes: DataFrame) -> DataFrame:
    """Return each clustered record with its `cluster`, `entity_id` and `born`."""
    entities = outcomes.where("event IS NOT NULL")
    entities = entities.selectExpr("cluster", "given_id AS entity_id", "given_born AS born")
    # Only one side comes from the registry. With both, the join would square Spark's estimate of
    # its size, which a checkpoint keeps, in every run that continues the run before.
    return members.select("record", "cluster").join(entities, "cluster")


def _scores(survey: Survey, changes: Changes, run: int, options: LabelOptions) -> Scores:
    values = {
        "changed_id_share": changes.moved / max(changes.known, 1),
        "largest_cluster_size": changes.largest_cluster,
        "n_rows": survey.rows,
        "n_unclustered": survey.unclustered,
        "n_entities": sum(
            changes.events[name] for name in ("kept", "new", "split_from", "revived")
        ),
        "n_registry_runs": run,
        **{metric: changes.events[name] for name, metric in EVENTS.items()},
    }
    scores = {name: Score(value) for name, value in values.items()}
    note = None
    if survey.forgotten:
        note = f"forgotten records do not count, and this run forgot {survey.forgotten:,}"
    scores["missing_record_share"] = Score(survey.missing / max(survey.last_records, 1), note=note)
    if changes.arrivals:
        scores["arrival_link_share"] = Score(changes.linked_arrivals / changes.arrivals)
    else:
        # An undefined value would fail a gate, though nothing is wrong.
        scores["arrival_link_share"] = Score(1.0, note="no record is new, so none lacks a link")
    return Scores(cautioned(scores, row_cautions(survey.counts, options)))


def _unknown_records(members: DataFrame, earlier: DataFrame, options: LabelOptions) -> InputError:
    in_input = ", ".join(repr(row.record) for row in members.take(3))
    in_registry = ", ".join(repr(row.record) for row in earlier.take(3))
    return InputError(
        f"No id of column {options.id_col!r} ({option_text('id_col')}) is in the registry, so "
        f"every entity would lose its id. The input has {in_input}, and the registry "
        f"{in_registry}. Check how they are spelt."
    )
