"""Making an evaluation's section of a report, for each kind of truth and of clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spark_clustereval.descriptions.given_names import require_named_cluster
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.examples import shown_columns
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.reporting.group_records import GroupRecords
from spark_clustereval.reporting.groups import of_groups
from spark_clustereval.reporting.memberships import of_memberships
from spark_clustereval.reporting.page import Section
from spark_clustereval.reporting.sections import require_projection

if TYPE_CHECKING:
    from spark_clustereval.evaluation.states import EvaluationStates


def report_section(states: EvaluationStates, options: BreakdownOptions) -> Section:
    """Return the section of a report that shows one evaluation."""
    if states.groups is not None:
        records = GroupRecords(states.reported_labels, states.groups.features, options)
        return of_groups(states.scores(), states.groups.with_costs, states.label_options, records)
    if isinstance(states.labels, Memberships):
        return of_memberships(states.scores(), states.labels)
    return _section_of_one_clustering(states, options)


def _section_of_one_clustering(states: EvaluationStates, options: BreakdownOptions) -> Section:
    """Return the full section, with charts, of a table in which each item has one cluster."""
    # This imports Matplotlib, which is an extra.
    from spark_clustereval.reporting.card_sources import Extras
    from spark_clustereval.reporting.diagnosis import diagnose

    require_projection(options.projection)
    labels = states.reported_labels
    states.check_description(options)
    shown_columns(labels.matched.df, labels.options, options)

    states.prepare([], report=True)
    names = states.given_names(options)
    require_named_cluster(labels.cells.frame, names)
    other_runs = names_in(options.stability_cols)
    stability = states.stability(*other_runs) if other_runs else None
    extras = Extras(options, states.describer(options), names, stability)
    scores = states.scores_with_chance()
    return diagnose(scores, labels, states.features, states.feature_options.seed, extras)
