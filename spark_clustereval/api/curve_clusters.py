"""The clusters of a threshold curve at one threshold, for its report and its stored run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.evaluation import EvaluationStates
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.inputs.examples import ShownColumns, Texts, by_piece, lookup_of_ids
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.labels.kinds import Labels
from spark_clustereval.options import (
    CurveArguments,
    EvaluationArguments,
    LabelOptions,
    PairOptions,
)
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.example_errors import ExampleError, example_errors
from spark_clustereval.pairs.link_errors import LinkErrors, by_fields, count_link_errors
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.rules import rules_of
from spark_clustereval.pairs.stored_clusters import stored_clusters
from spark_clustereval.pairs.suspects import ClusterLinks, links_of_cluster, ranked_suspects
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.spark.lineage import Lineage, StagingPlace


@contextmanager
def clusters_of_curve(
    df: DataFrame,
    pairs: DataFrame,
    options: CurveArguments,
    threshold: float,
    staging: StagingPlace = None,
) -> Iterator[ClustersOfCurve]:
    """Yield the clusters at a threshold, and remove their temporary tables afterwards.

    A run passes its `staging`. It reads the tables later, so it also removes them itself.
    """
    lineage = Lineage(df.sparkSession, staging or options.staging)
    try:
        yield ClustersOfCurve(df, pairs, options, threshold, lineage)
    finally:
        if staging is None:
            lineage.close()


class ClustersOfCurve:
    """Holds the clusters of a curve's pairs and rules at one threshold, to look into them."""

    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        options: CurveArguments,
        threshold: float,
        lineage: Lineage,
    ) -> None:
        if options.design:
            # Most rows have no label, so what a cut does to F1 is not known.
            options = options.replace(
                label_col=None, truth=None, design=None, draws_col=None, population=None
            )
        self.threshold = threshold
        self._pairs = pairs
        self._options = options
        self._columns = PairOptions.of(options)
        self._lineage = lineage
        items = _named_columns(df, options)
        self._cluster_col = free_name("cluster", items)
        links = Links(items, pairs, options.id_col, self._columns, threshold)
        rules = rules_of(items, options)
        self._df = lineage.cut(with_components(links, self._cluster_col, lineage, rules=rules))

    def rows(self) -> DataFrame:
        """Return each record's `id` and `cluster`, as the table `clusters` stores them."""
        return stored_clusters(self._df, self._options.id_col, self._cluster_col)

    def link_errors(self, by: Sequence[str] = ()) -> LinkErrors:
        """Return the counts of `ce.link_errors` for these clusters, which must have labels."""
        # The curve has made sure already that the score points the right way.
        higher_is_closer = self._columns.higher_is_closer is not False
        columns = self._columns.replace(higher_is_closer=higher_is_closer)
        return count_link_errors(self._labels, self._pairs, columns, self.threshold, by)

    def example_errors(self, by: Sequence[str] = ()) -> list[ExampleError]:
        """Return a few of the wrong pairs behind each count of `link_errors`."""
        links = Links(self._shown, self._pairs, self._options.id_col, self._columns, self.threshold)
        links.check_keys()
        fields = by_fields(self._pairs, by)
        return example_errors(links, self._labels.options, fields, self.shown_columns)

    @cached_property
    def shown_columns(self) -> ShownColumns:
        """The columns that a report shows of a record. Each but the cluster an option names."""
        options = self._options
        ids = [*names_in(options.id_col), *names_in(options.label_col), self._cluster_col]
        return ShownColumns(self._shown, [*ids, *self._details], ids)

    def members(self, clusters: Sequence[str], rooms: Sequence[int]) -> list[list[Texts]]:
        """Return up to `rooms` records of each cluster, whose id is given as text.

        They cover as many classes as they can. Without labels, they cover the values that may
        conflict.
        """
        options = self._options
        telling = names_in(options.label_col) or names_in(options.conflict_cols)
        piece = F.xxhash64(
            F.lit(0), *(find(self._shown, name, "column").column for name in telling)
        )
        lookup = lookup_of_ids(find(self._shown, self._cluster_col, "cluster_col"), clusters)
        lookup = lookup._replace(piece=piece, rooms=rooms)
        fetched = self.shown_columns.fetch([], lookup, uncut=[piece.cast("string")])
        return [[row[:-1] for row in by_piece(rows, -1)] for rows in fetched]

    def records(self, ids: Sequence[str]) -> dict[str, list[Texts]]:
        """Return the record of each id, which is given as text, as a list of one row."""
        ids = list(dict.fromkeys(ids))
        lookup = lookup_of_ids(item_id(self._shown, self._options.id_col), ids)
        return dict(zip(ids, self.shown_columns.fetch([], lookup), strict=True))

    def weak_links(self) -> DataFrame:
        """Return the table of `ce.weak_links` for these clusters."""
        bridges = bridges_in_clusters(self._labels, self._pairs, self._columns, self.threshold)
        return self._lineage.cut(bridges)

    @cached_property
    def suspects(self) -> DataFrame:
        """The table of `ce.suspect_clusters` for these clusters."""
        conflicts = names_in(self._options.conflict_cols)
        suspects = ranked_suspects(self._links, self._rows, conflicts, self._options.one_per)
        return self._lineage.cut(suspects)

    def graph(self, cluster: object) -> ClusterLinks:
        """Return one cluster's records and the scored pairs between them, for a drawing."""
        links = self._links
        drawn = links_of_cluster(links, self._rows, cluster, self._details)
        return drawn._replace(cutoff=links.score.cutoff(self.threshold))

    @property
    def _details(self) -> list[str]:
        """The names of the columns that the caller wants to see, or to have checked."""
        options = self._options
        names = [
            *names_in(options.show_cols),
            *names_in(options.conflict_cols),
            *names_in(options.one_per),
        ]
        return list(dict.fromkeys(names))

    @property
    def _shown(self) -> DataFrame:
        """The records with their clusters, and with their labels if those are known."""
        return self._df if self._options.label_col is None else self._labels.matched.df

    @cached_property
    def _labels(self) -> Labels:
        # The clusters are named by the items' ids, which mark no noise.
        arguments = EvaluationArguments.of(self._options).replace(
            cluster_col=self._cluster_col, noise_label=[], staging=None
        )
        return EvaluationStates.without_scores(self._df, arguments).labels

    @property
    def _rows(self) -> LabelOptions:
        return LabelOptions(cluster_col=self._cluster_col, noise_label=[])

    @property
    def _links(self) -> Links:
        return Links.of_all_scores(self._df, self._pairs, self._options.id_col, self._columns)


def _named_columns(df: DataFrame, options: CurveArguments) -> DataFrame:
    """Return the columns of `df` that the options name, each once, so that no other is staged."""
    label_col = options.label_col if options.truth is None else None
    names = [
        *names_in(label_col),
        *names_in(options.id_col),
        *names_in(options.component_col),
        *names_in(options.one_per),
        *names_in(options.conflict_cols),
        *names_in(options.show_cols),
    ]
    distinct = {name.lower(): name for name in names}.values()
    return df.select(*(find(df, name, "column").column.alias(name) for name in distinct))
