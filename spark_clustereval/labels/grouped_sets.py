"""The scores of overlapping clusters, for a table that holds one clustering for each group."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import GROUP_MEAN
from spark_clustereval.inputs.columns import count_if, ratio
from spark_clustereval.inputs.group_table import GroupTable
from spark_clustereval.inputs.groups import group_field
from spark_clustereval.labels.kinds import Memberships
from spark_clustereval.labels.overlapping.set_scores import (
    METHOD,
    TOTALS,
    ScoredSets,
    f_scores,
    scored_sets,
    scores_of_totals,
)
from spark_clustereval.labels.overlapping.sets import cluster_sets
from spark_clustereval.results.discounts import discounted, discounts_over_groups
from spark_clustereval.results.scores import Score, entries_of, with_noise_share


class GroupedSets(Memberships):
    """Overlapping BCubed for each group of `group_col`, and for all groups taken together.

    Every item has a set of clusters and a set of labels. Equal ids in different groups are
    unrelated.
    """

    @property
    def metrics(self) -> list[str]:
        """The metrics that are columns of the groups' table."""
        return ["bcubed_precision", "bcubed_recall", *f_scores(self.caller_options)]

    @cached_property
    def table(self) -> GroupTable:
        """The scores and counts of each group."""
        kind = group_field(self.matched.df, self.options).type
        columns = ["n_rows", "n_unclustered", "n_unlabelled", *self.metrics]
        totals = {name: f"sum({name})" for name in TOTALS}
        totals |= discounts_over_groups(self.metrics, self.options)
        lost = (f"coalesce({side}_weight - {side}_earned, 0)" for side in ("precision", "recall"))
        rows = self._scored_groups().withColumn("bcubed_f1_loss", F.expr(" + ".join(lost)))
        return GroupTable(
            rows,
            kind,
            columns,
            self.metrics,
            totals,
            self.staging,
            self.options,
            ["bcubed_f1_loss"],
        )

    def scores(self, wanted: Collection[str]) -> dict[str, Score]:
        totals = [self.table.aggregates[name] for name in TOTALS]
        pooled = entries_of(scores_of_totals(totals, self._sets.counts, self.options))
        scores = {}
        for name, score in pooled.items():
            scores[name] = score
            if name in self.metrics:
                mean = self.table.mean(name)
                scores[name + GROUP_MEAN] = mean._replace(method=METHOD, cautions=score.cautions)
        scores = discounted(with_noise_share(scores), self.options, self.table.aggregates)
        return scores | {"n_groups": Score(self.table.n_groups)} | self.matched.counts

    @cached_property
    def _sets(self) -> ScoredSets:
        df = self.matched.df
        with self.matched.explaining_gaps():
            return scored_sets(df, self.options, cluster_sets(df, self.options))

    def _scored_groups(self) -> DataFrame:
        """Return a lazy row for each group, with its counts of rows, its totals and its scores."""
        counts = self._sets.items.groupBy("group_id").agg(
            F.count("*").alias("n_rows"),
            count_if(F.size("clusters") == 0).alias("n_unclustered"),
            count_if(F.size("classes") == 0).alias("n_unlabelled"),
        )
        scores = {}
        for side in ("precision", "recall"):
            mean = ratio(F.col(f"{side}_earned"), F.col(f"{side}_weight"))
            scores[f"bcubed_{side}"] = F.when(mean > 1, 1.0).otherwise(mean)
        precision, recall = scores.values()
        # Under "no_credit" a group may have only classes, or only clusters. It earns an F of 0.
        nothing = F.when(F.coalesce(precision, recall).isNotNull(), 0.0)
        for name, beta in f_scores(self.options).items():
            score = ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)
            scores[name] = F.coalesce(score, nothing)
        return counts.join(self._sets.totals, "group_id", "left").withColumns(scores)
