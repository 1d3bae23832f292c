"""Letting several evaluations of one table scan it together."""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.evaluation.public_class import Evaluation
from spark_clustereval.evaluation.states import EvaluationStates
from spark_clustereval.features.state import shared_states
from spark_clustereval.options import recordable


def share_passes(evaluations: Sequence[Evaluation], only_scores: bool = True) -> bool:
    """Let evaluations that differ only in their cluster column do their common work once.

    They share the join of a truth. If only scores will be asked for, they also share their passes
    over the features. If the evaluations differ in more, nothing is shared and the result is False.
    """
    all_states = [evaluation.states for evaluation in evaluations]
    first, *others = all_states
    if not all(_differ_only_in_clusters(first, other) for other in others):
        return False
    # With overlapping clusters, the join gathers an item's rows and keeps only one cluster column.
    if not first.options.overlapping:
        for other in others:
            other.labels.join = first.labels.join
    if only_scores and first.scores_need_features and first.groups is None:
        _share_features(all_states)
    return True


def _differ_only_in_clusters(first: EvaluationStates, other: EvaluationStates) -> bool:
    if other.df is not first.df or other.options.truth is not first.options.truth:
        return False
    on_first_column = other.options.replace(cluster_col=first.options.cluster_col)
    return recordable(on_first_column) == recordable(first.options)


def _share_features(all_states: Sequence[EvaluationStates]) -> None:
    """Give the evaluations one state of the features, unless one of them has begun its passes."""
    if any(states.features and states.features.has_started for states in all_states):
        return
    first = all_states[0]
    columns = [states.input_options for states in all_states]
    clusterings = shared_states(first.df, columns, first.feature_options, first.metrics)
    for states, clustering in zip(all_states, clusterings, strict=True):
        states.clustering = clustering
