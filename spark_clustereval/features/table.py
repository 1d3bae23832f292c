"""The passes over the caller's table: the first one, and the later ones that score or draw rows.

A row's priority is a seeded uniform number divided by its weight, so the rows of lowest priority
are a random sample.

A cluster key is a cluster's id as text, behind a mark of its kind. Rows without a cluster have keys
too: see `FeatureColumns.key`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.feature_columns import FeatureColumns
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import label_field
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.inputs.sharing import driver_table
from spark_clustereval.inputs.vectors import check_features
from spark_clustereval.options import MAX_AUTO_EXACT_ROWS, LabelOptions, SilhouetteOptions
from spark_clustereval.spark.executors import Batches, fold, pairwise, partition_number
from spark_clustereval.worker.advice.cluster_rows import Sizes
from spark_clustereval.worker.passes.distance_sums import (
    DistanceSums,
    DistanceSumsPlan,
    sum_distances,
)
from spark_clustereval.worker.passes.first_pass import (
    MAX_BROADCAST_CLUSTERS,
    FeatureSummary,
    FirstPassPlan,
    SummaryMerger,
    summarise_blocks,
)
from spark_clustereval.worker.rows.blocks import POOLED, Block
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup, cluster_groups
from spark_clustereval.worker.rows.decoding import Tally
from spark_clustereval.worker.sampling.priority_sample import (
    MAX_SAMPLE_VALUES,
    Limits,
    PrioritySample,
    SampleSize,
    merged_samples,
    sample_of,
)

# Enough for the default tolerance where the rows' silhouettes have a deviation of 0.2.
SAMPLED_ROWS = 45_000

State = TypeVar("State")
_Partial = tuple[Tally, bool, FeatureSummary | None]


class FirstPass(NamedTuple):
    """Holds the first pass's summary, and each clustering's counts of rows.

    `fractional` says whether any weight is not a whole number.
    """

    summary: FeatureSummary
    counts: list[RowCounts]
    fractional: bool


class OnlyNoise(InputError):
    """No row has a cluster. The scores catch this and are undefined; tables and plots raise it."""

    def __init__(self, message: str, counts: RowCounts | None = None) -> None:
        super().__init__(message)
        self.counts = counts or RowCounts(0)


def sample_capacity(options: SilhouetteOptions) -> int:
    """Return how many rows the first pass's sample may hold.

    It holds more where the mean silhouette may be estimated from it without a second pass.
    """
    by_references = options.distance == "euclidean" or options.method == "sampled"
    rows = SAMPLED_ROWS if by_references and options.has_centroids else MAX_AUTO_EXACT_ROWS
    return max(rows, options.max_sample_size)


class FeatureTable(FeatureColumns):
    """Runs the passes over features with one or more clusterings of the same rows."""

    def __init__(
        self, df: DataFrame, clusterings: Sequence[LabelOptions], options: SilhouetteOptions
    ) -> None:
        super().__init__(df, clusterings, options)
        # Known once the first pass has run.
        self._filled_partitions = math.inf

    def _below(self, rows: DataFrame, limits: Limits, unlisted: float) -> DataFrame:
        """Sample `rows` in Spark, by keeping those whose priority is at most their limit.

        A row's priority is a seeded uniform number divided by its weight, so the rows of lowest
        priority are a random sample. A row's limit is the greater of `limits.cutoff` and its
        clusters' limits. `unlisted` is the limit of a cluster that `limits` does not list.
        """
        names = rows.columns
        limit = F.lit(limits.cutoff)
        for index, by_key in enumerate(limits.by_cluster):
            listed = [(key, min(float(bound), 1e300)) for key, bound in by_key.items()]
            schema = f"listed{index} string, limit{index} double"
            table = F.broadcast(driver_table(self.df.sparkSession, listed, schema))
            rows = rows.join(table, self._key_of_sent(index) == F.col(f"listed{index}"), "left")
            limit = F.greatest(limit, F.coalesce(f"limit{index}", F.lit(unlisted)))
        weight = F.col("weight") if "weight" in names else F.lit(1)
        # The workers divide by the weight, which rounds differently.
        is_below = F.col("priority") <= weight * limit * (1 + 1e-12)
        return rows.where((weight > 0) & is_below).select(*names)

    def _sample_of(self, rows: DataFrame, size: SampleSize, cutoff: float) -> PrioritySample:
        """Return the rows with the lowest priorities, as many as `size` allows, from one scan."""
        decoder = self.decoder()
        sample = fold(
            rows,
            lambda batches: sample_of(decoder().blocks(batches), size, cutoff),
            functools.partial(merged_samples, size=size),
            self._filled_partitions,
        )
        if sample is None:
            raise self.changed()
        return sample

    def rows_of_clusters(self, limits: dict[str, float]) -> DataFrame:
        """Return a lazy random sample of the clusters whose keys are in `limits`.

        A row is kept if its sampling priority is at most its cluster's limit.
        """
        return self._below(self.rows(drawing=True), Limits(0.0, [limits]), unlisted=0.0)

    def first_rows_of_clusters(self, limits: dict[str, float], count: int) -> Block:
        """Collect each cluster's `count` rows of lowest priority in `rows_of_clusters`."""
        with self.working("Drawing rows of each cluster"):
            rows = self.rows_of_clusters(limits)
            return self._sample_of(rows, SampleSize(0, 0, count), 0.0).block

    def sum_distances(self, plan: DistanceSumsPlan, summary: FeatureSummary) -> DistanceSums:
        """Run a pass that adds up the distances that `plan` asks for.

        It raises if the clusters' row counts do not agree with the first pass, as the input has
        then changed.
        """
        shape = Shape.of(summary)
        wanted = plan.wanted
        queries = 0 if plan.queries is None else plan.queries.shape[0]
        work = queries * shape.against_rows
        if wanted.every_row:
            work += shape.rows * shape.against_centroids
        rows = self.rows(drawing=wanted.drawn > 0)
        if not plan.needs_every_row:
            rows = self._below(rows, Limits(float(plan.rates().max()), []), unlisted=0.0)
        tasks = shape.fewer_tasks(work)
        if tasks is not None:
            rows = rows.repartition(tasks)
        against = f"{queries:,} of them" if queries else "the centroids"
        with self.working(f"Comparing {summary.rows:,} rows with {against}"):
            sums = self.fold(rows, functools.partial(sum_distances, plan=plan), DistanceSums.merged)
        expected = np.concatenate([moments.rows for moments in plan.moments])
        as_expected = sums.rows == expected if plan.needs_every_row else sums.rows <= expected
        if not as_expected.all():
            raise self.changed()
        return sums

    def fold(
        self,
        rows: DataFrame,
        summarise: Callable[[Iterable[Block]], State],
        merge: Callable[[State, State], State],
    ) -> State:
        """Scan `rows`: each task applies `summarise` to its blocks, and the results are merged."""
        decoder = self.decoder()

        def summarise_any(batches: Batches) -> State | None:
            blocks = decoder().blocks(batches)
            first = next(blocks, None)
            return None if first is None else summarise(itertools.chain([first], blocks))

        state = fold(rows, summarise_any, pairwise(merge), self._filled_partitions)
        if state is None:
            raise self.changed()
        return state

    def count_clusters(self) -> int:
        """Return the number of cluster keys, from a scan."""
        keys = self.df.where(self.weight > 0).select(self.key(self.ids[0]))
        return keys.distinct().count()

    def sizes_by_key(self) -> DataFrame:
        """Return a lazy table with each cluster `key`, its number of rows and its weight."""
        rows = self.df.select(self.key(self.ids[0]).alias("key"), self.weight.alias("weight"))
        return rows.where("weight > 0").groupBy("key").agg(F.count("*"), F.sum("weight"))

    def cluster_sizes(self) -> Sizes:
        """Return the size of each cluster key, in the order of the keys, from a scan."""
        keys, counts, weights = zip(*sorted(self.sizes_by_key().collect()), strict=True)
        return Sizes(list(keys), np.array(counts), np.array(weights))

    def by_cluster(self, carried: DataFrame | None = None) -> DataFrame:
        """Return the rows with each cluster in one partition, in an order that a retry repeats.

        Pass the result of `carrying` as `carried` to reuse its shuffle.
        """
        if carried is None:
            frame = self.df.select(*self._for_shuffle())
            if self.leaves_out_unclustered and not self._all_weigh_one:
                # They have one key, and would all go to one task.
                frame = frame.where("weight > 0")
            frame = frame.repartition("key0")
        else:
            frame = carried.drop("row", "key", "scored", "is_noise")
        ties = ["weight"] if "weight" in frame.columns else []
        return frame.sortWithinPartitions("key0", "tag", *ties, "priority")

    def group_reader(self, unit: bool) -> Callable[[Batches], Iterable[ClusterGroup]]:
        """Return a function that reads a partition of `by_cluster`, a few whole clusters at a time.

        If `unit`, it scales the rows to length 1.
        """
        decoder = self.decoder()

        def read(batches: Batches) -> Iterable[ClusterGroup]:
            blocks = decoder().blocks(batches)
            return cluster_groups(block.on_unit_sphere() if unit else block for block in blocks)

        return read

    def first_pass(self, dispersion: bool, tagged: bool) -> FirstPass:
        """Count the rows, gather the clusters' moments, and draw a random sample for the driver.

        It raises for bad input, so later passes need not. Under cosine, `dispersion` also gathers
        the moments of the rows before they are scaled to length 1. If `tagged`, each sampled row
        carries its true label, if the table has one.
        """
        options = self.options
        decoder = self.decoder()
        far_rows = options.distance == "euclidean" and len(self.ids) == 1
        plan = FirstPassPlan(
            sample_capacity(options), MAX_BROADCAST_CLUSTERS, options.cosine, dispersion, far_rows
        )

        def summarise(batches: Batches) -> _Partial:
            reader = decoder()
            summary = summarise_blocks(reader.blocks(batches), plan, partition_number())
            return reader.tally, reader.faulty, summary

        merge = functools.partial(_merge_partials, plan=plan)
        with self.working("First pass over the features"), self.features.refusing_too_wide():
            columns = self._with_priority
            if tagged and self.clustering.label_col is not None:
                label = label_field(self.df, self.clustering)
                columns = [*columns, F.coalesce(key_of(label), F.lit(POOLED)).alias("tag")]
            partial = fold(self.df.select(*columns, *self.signs()), summarise, merge)
        if partial is None:
            partial = (decoder().tally, False, None)
        tally, faulty, summary = partial
        counts = self.checked_counts(tally, faulty)
        if summary is None:
            raise self.nothing_left(counts[0])
        self.require_clear_features(int(tally.signs[0]))
        if summary.lacks_sampled_rows:
            summary = self._with_whole_sample(summary, self.df.select(*columns), plan)
        self._filled_partitions = summary.partitions
        self._all_weigh_one = summary.rows == counts[0].rows and self.clustering.weight_col is None
        _, _, _, fractional_weights, *_ = tally.counts.tolist()
        return FirstPass(summary, counts, bool(fractional_weights))

    def _with_whole_sample(
        self, summary: FeatureSummary, rows: DataFrame, plan: FirstPassPlan
    ) -> FeatureSummary:
        """Return `summary` with its sample drawn again, by one more scan.

        Each task of the first pass sends only a share of the sample, which falls short if
        partitions are very uneven. The missing rows have priorities within the limits of the
        incomplete sample, so the scan keeps only such rows.
        """
        incomplete = summary.priority_sample
        size = SampleSize(plan.capacity, MAX_SAMPLE_VALUES, incomplete.per_cluster)
        with self.working("Drawing the sample from uneven partitions"):
            rows = self._below(rows, incomplete.limits(), unlisted=math.inf)
            sample = self._sample_of(rows, size, incomplete.cutoff)
        if sample.complete and sample.block.rows != summary.rows:
            raise self.changed()
        return summary._replace(priority_sample=sample, sent_up_to=None)

    def checked_counts(self, tally: Tally, faulty: bool) -> list[RowCounts]:
        """Raise for the bad rows that a first pass found, or return each clustering's counts."""
        if faulty:
            check_features(self.df.where(self.weight > 0), self.features, self.options.cosine)
            raise self.changed()
        rows, bad_weight, zero_weight, _, invalid, *unclustered = tally.counts.tolist()
        common = RowCounts(rows, 0, 0, bad_weight, zero_weight, invalid)
        common = common._replace(unclustered_weight=tally.unclustered_weight)
        counts = [
            common._replace(unclustered=missing).with_signs(signs)
            for missing, signs in zip(unclustered, tally.signs.tolist(), strict=True)
        ]
        for clustering, count in zip(self.clusterings, counts, strict=True):
            check_rows(count, clustering)
        return counts

    def nothing_left(self, counts: RowCounts) -> InputError:
        """Return the error for a table in which the policies leave no row to score."""
        error = nothing_left(counts, self.clustering)
        scores_noise = self.clustering.unclustered_with_features == "no_credit"
        if counts.unclustered_weight and (scores_noise or len(self.clusterings) > 1):
            return OnlyNoise(str(error), counts)
        return error


def _merge_partials(partials: Iterator[_Partial], plan: FirstPassPlan) -> _Partial:
    """Merge the tasks' results of a first pass: counts, whether features were bad, and summary.

    Features also count as bad if their width differs between tasks. The summary is then None.
    """
    tallies = []
    faulty = False
    widths = set()
    merger = SummaryMerger(plan)
    for task_tally, is_faulty, task_summary in partials:
        tallies.append(task_tally)
        if task_summary is not None:
            widths.add(task_summary.priority_sample.block.points.shape[1])
        faulty = faulty or is_faulty or len(widths) > 1
        if task_summary is not None and not faulty:
            merger.add(task_summary)
        # Its centroids may be large, and the next one is about to be loaded.
        del task_summary
    tally = functools.reduce(Tally.merged, tallies)
    summary = None if faulty else merger.summary()
    return tally, faulty, summary
