"""Filling the clusters' cards from the states of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from spark_clustereval.features.limits import MAX_COMPARED_CLUSTERS
from spark_clustereval.features.profiles import worst_profiles
from spark_clustereval.features.state import FeatureState
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions
from spark_clustereval.reporting.cards import Cards
from spark_clustereval.reporting.describer import Describer
from spark_clustereval.reporting.faults import Faults
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability


class Extras(NamedTuple):
    """Holds what a report shows only on request."""

    options: BreakdownOptions
    describer: Describer
    # The names that the caller gave, by the clusters' ids.
    names: Mapping[str, str]
    stability: Stability | None


def cards_of(
    scores: Scores,
    labels: LabelState,
    features: FeatureState | None,
    faults: Faults | None,
    extras: Extras,
) -> Cards:
    """Return the report's panels, each of which describes one cluster.

    The panels also give the clusters the names that the rest of the page calls them by.
    """
    profiled = features is not None and scores["n_clusters"] <= MAX_COMPARED_CLUSTERS
    profiles = worst_profiles(features) if features and profiled else []
    scored = faults is not None and scores.interval("bcubed_f1") is None
    cards = Cards(labels, profiles, faults.mentioned if faults else [], scored)
    cards.describe(extras.describer, extras.names)
    if extras.stability is not None:
        cards.add_stability(extras.stability)
    return cards
