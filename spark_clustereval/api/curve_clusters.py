"""The clusters of a threshold curve at one threshold, for its report and its stored run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.api.evaluations import evaluation_of
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.options import (
    LabelOptions,
    PairOptions,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.suspects import ClusterLinks, links_of_cluster, ranked_suspects
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.spark.lineage import Lineage, StagingPlace


@contextmanager
def clusters_of_curve(
    df: DataFrame,
    pairs: DataFrame,
    options: Mapping[str, Any],
    threshold: float,
    staging: StagingPlace = None,
) -> Iterator[ClustersOfCurve]:
    """A run that gives its own `staging` writes the tables later, and cleans up after that."""
    lineage = Lineage(df.sparkSession, staging or options["staging"])
    try:
        yield ClustersOfCurve(df, pairs, options, threshold, lineage)
    finally:
        if staging is None:
            lineage.close()


class ClustersOfCurve:
    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        options: Mapping[str, Any],
        threshold: float,
        lineage: Lineage,
    ) -> None:
        if options["design"]:
            # Most rows have no label, so what a cut does to F1 is not known.
            options = {
                **options,
                **dict.fromkeys(("label_col", "truth", "design", "draws_col", "population")),
            }
        own_labels = options["label_col"] if options["truth"] is None else None
        names = (
            own_labels,
            *(options[n] for n in ("id_col", "component_col", "conflict_cols", "show_cols")),
        )
        needed = {name.lower(): name for each in names for name in names_in(each)}.values()
        items = df.select(*(find(df, name, "column").column.alias(name) for name in needed))
        self._columns = PairOptions.of(options)
        name = free_name("cluster", items)
        links = Links(items, pairs, options["id_col"], self._columns, threshold)
        self._df = lineage.cut(with_components(links, name, lineage))
        self._pairs = pairs
        # The clusters are named by the items' ids, which mark no noise.
        self._options: dict[str, Any] = {
            **options,
            "cluster_col": name,
            "noise_label": [],
            "staging": None,
        }
        self.threshold = threshold
        self._lineage = lineage

    def weak_links(self) -> DataFrame:
        labels = evaluation_of(self._df, self._options, metrics=[]).label_state
        return self._lineage.cut(
            bridges_in_clusters(labels, self._pairs, self._columns, self.threshold)
        )

    @cached_property
    def suspects(self) -> DataFrame:
        conflicts = names_in(self._options["conflict_cols"])
        return self._lineage.cut(ranked_suspects(self._links, self._rows, conflicts))

    def graph(self, cluster: object) -> ClusterLinks:
        shown = [*names_in(self._options["show_cols"]), *names_in(self._options["conflict_cols"])]
        return links_of_cluster(self._links, self._rows, cluster, list(dict.fromkeys(shown)))

    @property
    def _rows(self) -> LabelOptions:
        return LabelOptions(cluster_col=self._options["cluster_col"], noise_label=[])

    @property
    def _links(self) -> Links:
        return Links.of_all_scores(self._df, self._pairs, self._options["id_col"], self._columns)
