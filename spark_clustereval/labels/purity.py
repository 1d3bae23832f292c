"""The scores that match each cluster with its main class, or each class with its main cluster."""

from __future__ import annotations

from spark_clustereval.labels.contingency import Contingency, group_count, total_mass
from spark_clustereval.registry import computes


@computes
def purity(state: Contingency) -> float:
    return state.share("purity", total_mass(state.classes))


@computes
def inverse_purity(state: Contingency) -> float:
    return state.share("top", total_mass(state.classes))


@computes
def best_cluster_recall_macro(state: Contingency) -> float:
    return state.share("top_macro", group_count(state.classes))
