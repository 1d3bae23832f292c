"""The caller's table as the executors see it, and the first pass over it."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import InputError
from spark_clustereval.features.costs import Shape
from spark_clustereval.features.progress import working
from spark_clustereval.inputs.categories import coded_features, within_ranges
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.columns import Field, find, names_in, weight_column
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import cluster_field, label_field, row_signs
from spark_clustereval.inputs.policies import RowCounts, check_rows, nothing_left
from spark_clustereval.inputs.scaling import standardised
from spark_clustereval.inputs.sharing import driver_table, shuffled_once
from spark_clustereval.inputs.vectors import Features, check_features, resolve_features
from spark_clustereval.options import MAX_AUTO_EXACT_ROWS, LabelOptions, SilhouetteOptions
from spark_clustereval.spark.executors import Batches, fold, pairwise, partition_number
from spark_clustereval.worker.advice.references import Sizes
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
from spark_clustereval.worker.rows.blocks import ALONE, NAMED, POOLED, Block
from spark_clustereval.worker.rows.cluster_groups import ClusterGroup, cluster_groups
from spark_clustereval.worker.rows.decoding import INVALID, Decoder, Tally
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
# The signs of a row's cluster and label lie in these low bits, and those of its features above.
ID_SIGN_BITS = 40

State = TypeVar("State")
_Partial = tuple[Tally, bool, FeatureSummary | None]


class FirstPass(NamedTuple):
    summary: FeatureSummary
    counts: list[RowCounts]
    fractional: bool


class OnlyNoise(InputError):
    """No row has a cluster. That is a result for the scores, and an error for a table or a plot."""

    def __init__(self, message: str, counts: RowCounts | None = None) -> None:
        super().__init__(message)
        self.counts = counts or RowCounts(0)


def sample_capacity(options: SilhouetteOptions) -> int:
    """Return how many rows the priority sample may hold: more where it may give the mean alone."""
    by_references = options.distance == "euclidean" or options.method == "sampled"
    rows = SAMPLED_ROWS if by_references and options.has_centroids else MAX_AUTO_EXACT_ROWS
    return max(rows, options.max_sample_size)


class FeatureTable:
    """Holds features with one or more clusterings, which differ only in their cluster column."""

    # The rows that agree in this column are scored in one task.
    shuffle_key = "key0"

    def __init__(
        self, df: DataFrame, clusterings: Sequence[LabelOptions], options: SilhouetteOptions
    ) -> None:
        self.df = df
        self.clusterings = list(clusterings)
        self.options = options
        self.clustering = self.clusterings[0]
        self._raw_features = (
            resolve_features(df, options.features_col)
            if options.has_centroids
            else coded_features(df, options)
        )
        self.ids = [cluster_field(df, each) for each in clusterings]
        self._raw_weight = weight_column(df, self.clustering.weight_col).cast("double")
        self._priority = self.priority().alias("priority")
        # Known once the first pass has counted the rows.
        self._all_weigh_one = False
        self._filled_partitions = math.inf

    @cached_property
    def features(self) -> Features:
        if self.options.distance == "gower":
            with self.working("Finding the ranges of the features"):
                return within_ranges(self.df, self._raw_features, self._raw_weight)
        if self.options.scale is None:
            return self._raw_features
        with self.working("Standardising the features"):
            return standardised(self.df, self._raw_features, self._raw_weight, self.options.cosine)

    @cached_property
    def weight(self) -> Column:
        """Each row's weight. It is negative for a row that is left out, as `INVALID` explains."""
        weight = self._raw_weight
        if self.leaves_out_unclustered:
            unclustered = functools.reduce(operator.or_, (f.column.isNull() for f in self.ids))
            weight = F.when(unclustered & (weight > 0), -weight).otherwise(weight)
        if self.options.invalid_features == "drop":
            invalid = (weight > 0) & self.features.invalid(self.options.cosine)
            weight = F.when(invalid, float(INVALID)).otherwise(weight)
        return weight

    @property
    def leaves_out_unclustered(self) -> bool:
        return self.clustering.unclustered_with_features in ("drop", "no_credit")

    @cached_property
    def _keys_and_features(self) -> list[Column]:
        keys = (self._sent_key(field).alias(f"key{index}") for index, field in enumerate(self.ids))
        return [*keys, *self.features.columns()]

    @property
    def _columns(self) -> list[Column]:
        # Every column that a pass sends to Python adds to its time.
        weights = [] if self._all_weigh_one else [self.weight.alias("weight")]
        return [*self._keys_and_features, *weights]

    @property
    def _with_priority(self) -> list[Column]:
        return [*self._columns, self._priority]

    def _sent_key(self, field: Field) -> Column:
        """Return the cluster column as it is sent to the executors.

        Integers travel faster as they are, and the decoder spells them as `key` does.
        """
        return field.column if self._travels_plain(field) else self.key(field)

    def _travels_plain(self, field: Field) -> bool:
        is_integer = isinstance(field.type, T.IntegralType)
        return is_integer and self.clustering.unclustered != "singletons"

    def key(self, field: Field) -> Column:
        if self.clustering.unclustered == "singletons":
            return F.coalesce(key_of(field), F.concat(F.lit(ALONE), self.features.fingerprint()))
        return F.coalesce(key_of(field), F.lit(POOLED))

    def priority(self, stream: int = 0) -> Column:
        """Return a seeded uniform number for each row. Different streams are independent."""
        seed = int(self.options.seed)
        if not names_in(self.clustering.id_col):
            # Spark adds the partition's number to the seed, so neighbouring seeds must lie apart.
            return F.rand((seed * 0x9E3779B97F4A7C15 + stream * 2**40) % 2**62)
        identity = (find(self.df, n, "id_col").column for n in names_in(self.clustering.id_col))
        hashed = F.xxhash64(F.lit(seed), *identity, *([F.lit(stream)] if stream else []))
        return (hashed.bitwiseAND(2**63 - 1) + 0.5) / float(2**63)

    def working(self, what: str) -> AbstractContextManager[None]:
        return working(what, self.options.progress)

    def decoder(self) -> Callable[..., Decoder]:
        return functools.partial(Decoder, len(self.ids), DISTANCES[self.options.distance])

    def rows(self, drawing: bool, *more: Column) -> DataFrame:
        """Return the rows for a later pass. If `drawing`, they have priorities of their own."""
        priority = [self.priority(stream=1).alias("priority")] if drawing else []
        return self.df.select(*self._columns, *priority, *more)

    def _below(self, rows: DataFrame, limits: Limits, unlisted: float) -> DataFrame:
        """Leave out, before they reach Python, the rows whose priorities are above the limits.

        `unlisted` is the limit of a cluster that has none.
        """
        names = rows.columns
        limit = F.lit(limits.cutoff)
        for index, by_key in enumerate(limits.by_cluster):
            listed = [(key, min(float(each), 1e300)) for key, each in by_key.items()]
            schema = f"listed{index} string, limit{index} double"
            table = F.broadcast(driver_table(self.df.sparkSession, listed, schema))
            rows = rows.join(table, self._key_of_sent(index) == F.col(f"listed{index}"), "left")
            limit = F.greatest(limit, F.coalesce(f"limit{index}", F.lit(unlisted)))
        weight = F.col("weight") if "weight" in names else F.lit(1)
        # The workers divide by the weight, which rounds differently.
        is_below = F.col("priority") <= weight * limit * (1 + 1e-12)
        return rows.where((weight > 0) & is_below).select(*names)

    def _key_of_sent(self, index: int) -> Column:
        field = self.ids[index]
        sent = F.col(f"key{index}")
        if not self._travels_plain(field):
            return sent
        return F.coalesce(F.concat(F.lit(NAMED), sent.cast("string")), F.lit(POOLED))

    def _sample_of(self, rows: DataFrame, size: SampleSize, cutoff: float) -> PrioritySample:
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
        """Return the rows of these clusters whose priorities are below their clusters' limits."""
        return self._below(self.rows(drawing=True), Limits(0.0, [limits]), unlisted=0.0)

    def first_rows_of_clusters(self, limits: dict[str, float], count: int) -> Block:
        """Return up to `count` of those rows for each cluster, in order of priority."""
        with self.working("Drawing rows of each cluster"):
            rows = self.rows_of_clusters(limits)
            return self._sample_of(rows, SampleSize(0, 0, count), 0.0).block

    def sum_distances(self, plan: DistanceSumsPlan, summary: FeatureSummary) -> DistanceSums:
        """Run a later pass, and check that it saw the rows that the first one saw."""
        shape = Shape.of(summary)
        wanted = plan.wanted
        queries = 0 if plan.queries is None else plan.queries.shape[0]
        work = queries * shape.against_rows
        if wanted.every_row:
            work += shape.rows * shape.against_centroids
        rows = self.rows(drawing=wanted.drawn > 0)
        if not plan.needs_every_row:
            rows = self._below(rows, Limits(float(plan.rates().max()), []), unlisted=0.0)
        if tasks := shape.fewer_tasks(work):
            rows = rows.repartition(tasks)
        against = f"{queries:,} of them" if queries else "the centroids"
        with self.working(f"Comparing {summary.rows:,} rows with {against}"):
            sums = self.fold(rows, functools.partial(sum_distances, plan=plan), DistanceSums.merged)
        expected = np.concatenate([each.rows for each in plan.moments])
        if not (sums.rows == expected if plan.needs_every_row else sums.rows <= expected).all():
            raise self.changed()
        return sums

    def fold(
        self,
        rows: DataFrame,
        summarise: Callable[[Iterable[Block]], State],
        merge: Callable[[State, State], State],
    ) -> State:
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
        keys = self.df.where(self.weight > 0).select(self.key(self.ids[0]))
        return keys.distinct().count()

    def cluster_sizes(self) -> Sizes:
        """Count the rows of each cluster key, where the first pass did not keep that."""
        rows = self.df.select(self.key(self.ids[0]).alias("key"), self.weight.alias("weight"))
        sums = rows.where("weight > 0").groupBy("key").agg(F.count("*"), F.sum("weight"))
        keys, counts, weights = zip(*sorted(sums.collect()), strict=True)
        return Sizes(list(keys), np.array(counts), np.array(weights))

    def by_cluster(self, carried: DataFrame | None = None) -> DataFrame:
        """Return each cluster in one partition, in an order that a retried task repeats."""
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

    def carrying(self, kept: Sequence[Column]) -> DataFrame:
        """Shuffle by cluster with the `kept` columns in a struct, so that one scan serves both."""
        scored = self.weight > 0
        added = {"row": F.struct(*kept), "key": self.key(self.ids[0]), "scored": scored}
        added["is_noise"] = (self.weight < 0) & (self.weight > float(INVALID))
        named = (column.alias(name) for name, column in added.items())
        return shuffled_once(self.df.select(*self._for_shuffle(), *named), self.shuffle_key)

    def _for_shuffle(self) -> list[Column]:
        return [*self._with_priority, self.features.fingerprint().alias("tag")]

    def group_reader(self, unit: bool) -> Callable[[Batches], Iterable[ClusterGroup]]:
        """Return a function that reads `by_cluster` on an executor, as groups of clusters.

        If `unit`, it scales the rows to length 1.
        """
        decoder = self.decoder()

        def read(batches: Batches) -> Iterable[ClusterGroup]:
            blocks = decoder().blocks(batches)
            return cluster_groups(block.on_unit_sphere() if unit else block for block in blocks)

        return read

    def first_pass(self, dispersion: bool, tagged: bool) -> FirstPass:
        """Count the rows, gather the clusters' moments and draw the priority sample.

        It raises for bad input, so later passes need not. If `tagged`, each row of the sample
        carries its label.
        """
        options = self.options
        decoder = self.decoder()
        far_rows = options.distance == "euclidean" and len(self.ids) == 1
        plan = FirstPassPlan(
            sample_capacity(options), MAX_BROADCAST_CLUSTERS, options.cosine, dispersion, far_rows
        )

        def summarise(batches: Batches) -> _Partial:
            reader = decoder()
            found = summarise_blocks(reader.blocks(batches), plan, partition_number())
            return reader.tally, reader.faulty, found

        merge = functools.partial(_merge_partials, plan=plan)
        with self.working("First pass over the features"), self.features.refusing_too_wide():
            columns = self._with_priority
            if tagged and self.clustering.label_col is not None:
                label = label_field(self.df, self.clustering)
                columns = [*columns, F.coalesce(key_of(label), F.lit(POOLED)).alias("tag")]
            partial = fold(self.df.select(*columns, *self.signs()), summarise, merge)
        tally, faulty, found = partial or (decoder().tally, False, None)
        counts = self.checked_counts(tally, faulty)
        if found is None:
            raise self.nothing_left(counts[0])
        self.require_clear_features(int(tally.signs[0]))
        if found.lacks_sampled_rows:
            found = self._with_whole_sample(found, self.df.select(*columns), plan)
        self._filled_partitions = found.partitions
        self._all_weigh_one = found.rows == counts[0].rows and self.clustering.weight_col is None
        return FirstPass(found, counts, bool(tally.counts[3]))

    def _with_whole_sample(
        self, summary: FeatureSummary, rows: DataFrame, plan: FirstPassPlan
    ) -> FeatureSummary:
        """Draw the sample again, because very uneven partitions sent too little of it.

        The rows that are missing can only lower the limits of the sample that was found.
        """
        found = summary.priority_sample
        size = SampleSize(plan.capacity, MAX_SAMPLE_VALUES, found.per_cluster)
        with self.working("Drawing the sample from uneven partitions"):
            rows = self._below(rows, found.limits(), unlisted=math.inf)
            sample = self._sample_of(rows, size, found.cutoff)
        if sample.complete and sample.block.rows != summary.rows:
            raise self.changed()
        return summary._replace(priority_sample=sample, sent_up_to=None)

    def signs(self) -> list[Column]:
        """Return the columns from which a first pass learns whether the input is ambiguous."""
        signs = [row_signs(self.df, each.replace(label_col=None)) for each in self.clusterings]
        if doubts := self._raw_features.doubts:
            signs[0] += F.shiftleft(doubts.signs.cast("long"), ID_SIGN_BITS)
        return [column.alias(f"signs{index}") for index, column in enumerate(signs)]

    def require_clear_features(self, signs: int) -> None:
        """Refuse features that would be misread, given the `bit_or` of the column signs0."""
        if doubts := self._raw_features.doubts:
            doubts.refuse(signs >> ID_SIGN_BITS)

    def checked_counts(self, tally: Tally, faulty: bool) -> list[RowCounts]:
        """Raise for the bad rows that a first pass found, or return each clustering's counts."""
        if faulty:
            check_features(self.df.where(self.weight > 0), self.features, self.options.cosine)
            raise self.changed()
        rows, bad_weight, zero_weight, _, invalid, *unclustered = tally.counts.tolist()
        common = RowCounts(rows, 0, 0, bad_weight, zero_weight, invalid)
        common = common._replace(unclustered_weight=tally.unclustered_weight)
        counts = [
            common._replace(unclustered=missing).with_signs(seen)
            for missing, seen in zip(unclustered, tally.signs.tolist(), strict=True)
        ]
        for clustering, count in zip(self.clusterings, counts, strict=True):
            check_rows(count, clustering)
        return counts

    def nothing_left(self, counts: RowCounts) -> InputError:
        error = nothing_left(counts, self.clustering)
        scores_noise = self.clustering.unclustered_with_features == "no_credit"
        if counts.unclustered_weight and (scores_noise or self.clusterings[1:]):
            return OnlyNoise(str(error), counts)
        return error

    def changed(self) -> InputError:
        return changed(self.clustering.cluster_col, self.features.name)


def _merge_partials(partials: Iterator[_Partial], plan: FirstPassPlan) -> _Partial:
    tallies = []
    faulty = False
    widths = set()
    merger = SummaryMerger(plan)
    for counts, bad, found in partials:
        tallies.append(counts)
        widths |= {found.priority_sample.block.points.shape[1]} if found else set()
        faulty = faulty or bad or len(widths) > 1
        if found and not faulty:
            merger.add(found)
        # Its centroids may be large, and the next one is about to be loaded.
        del found
    return functools.reduce(Tally.merged, tallies), faulty, None if faulty else merger.summary()
