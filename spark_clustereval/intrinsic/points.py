"""The caller's table as kernels see it, and the first pass over it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.frames.changes import changed
from spark_clustereval.frames.columns import Field, find, id_field, names_in
from spark_clustereval.frames.features import check_features, resolve_features
from spark_clustereval.frames.keys import key_of
from spark_clustereval.frames.placeholders import PLACEHOLDERS
from spark_clustereval.frames.policies import RowCounts, Rows
from spark_clustereval.frames.workers import Batches, fold
from spark_clustereval.intrinsic.options import MAX_AUTO_EXACT_ROWS, Geometry
from spark_clustereval.intrinsic.progress import working
from spark_clustereval.kernels.blocks import ALONE, NAMED, POOLED, Block
from spark_clustereval.kernels.decoding import DROPPED, INVALID, Decoder
from spark_clustereval.kernels.runs import Run, runs
from spark_clustereval.kernels.survey import (
    MAX_RESIDENT_CLUSTERS,
    Survey,
    SurveyPlan,
    merge_surveys,
    survey,
)

State = TypeVar("State")
_Partial = tuple[list[int], bool, Survey | None]


class Surveyed(NamedTuple):
    survey: Survey
    counts: list[RowCounts]
    fractional: bool


def reserve_capacity(geometry: Geometry) -> int:
    """Enough for the largest sample, and to finish a small table on the driver in one pass."""
    return max(MAX_AUTO_EXACT_ROWS, geometry.max_sample_size)


class PointTable:
    """Features with one or more clusterings, which differ only in their cluster column."""

    def __init__(self, df: DataFrame, clusterings: Sequence[Rows], geometry: Geometry) -> None:
        self.df, self.clusterings, self.geometry = df, list(clusterings), geometry
        self.rows = self.clusterings[0]
        self.features = resolve_features(df, geometry.features_col)
        self.ids = [id_field(df, c.cluster_col, "cluster_col", c.noise_label) for c in clusterings]
        self.weight = self.rows.weight(df).cast("double")
        dropping = self.rows.unclustered in ("drop", "no_credit")
        if dropping:
            left_out = self.ids[0].column.isNull() & (self.weight > 0)
            self.weight = F.when(left_out, DROPPED).otherwise(self.weight)
        if geometry.invalid_features == "drop":
            invalid = (self.weight > 0) & self.features.invalid(geometry.cosine)
            self.weight, dropping = F.when(invalid, INVALID).otherwise(self.weight), True
        # Every column that a pass sends to Python adds to its time.
        self._columns = [
            *(self._sent_key(field).alias(f"key{index}") for index, field in enumerate(self.ids)),
            *self.features.columns(),
            *([self.weight.alias("weight")] if dropping or self.rows.weight_col else []),
        ]
        self._with_priority = [*self._columns, self.priority().alias("priority")]

    def _sent_key(self, field: Field) -> Column:
        """Integers travel faster as they are, and the decoder spells them as `key` does."""
        plain = isinstance(field.type, T.IntegralType) and self.rows.unclustered != "singletons"
        return field.column if plain else self.key(field)

    def key(self, field: Field) -> Column:
        if self.rows.unclustered == "singletons":
            return F.coalesce(key_of(field), F.concat(F.lit(ALONE), self.features.fingerprint()))
        return F.coalesce(key_of(field), F.lit(POOLED))

    def priority(self) -> Column:
        seed = int(self.geometry.seed)
        if not names_in(self.geometry.id_col):
            # Spark adds the partition's number to the seed, so neighbouring seeds must lie apart.
            return F.rand((seed * 0x9E3779B97F4A7C15) % 2**62)
        identity = (find(self.df, n, "id_col").column for n in names_in(self.geometry.id_col))
        return (F.xxhash64(F.lit(seed), *identity).bitwiseAND(2**63 - 1) + 0.5) / float(2**63)

    def working(self, what: str) -> AbstractContextManager[None]:
        return working(what, self.geometry.progress)

    def decoder(self) -> Callable[..., Decoder]:
        return functools.partial(Decoder, len(self.ids), self.geometry.cosine)

    def fold(
        self, summarise: Callable[[Iterable[Block]], State], merge: Callable[[State, State], State]
    ) -> State:
        decoder = self.decoder()
        frame = self.df.select(*self._columns)
        state = fold(frame, lambda batches: summarise(decoder().blocks(batches)), merge)
        if state is None:
            raise self.changed()
        return state

    def by_cluster(self) -> DataFrame:
        """Each cluster in one partition, in an order that a retried task repeats."""
        frame = self.df.select(
            *self._with_priority, self.features.fingerprint().alias("fingerprint")
        )
        ties = ["weight"] if "weight" in frame.columns else []
        return frame.repartition("key0").sortWithinPartitions(
            "key0", "fingerprint", *ties, "priority"
        )

    def run_reader(self, unit: bool) -> Callable[[Batches], Iterable[Run]]:
        """Reads `by_cluster` on an executor, with the rows scaled to length 1 if `unit`."""
        decoder = self.decoder()

        def read(batches: Batches) -> Iterable[Run]:
            blocks = decoder().blocks(batches)
            return runs(block.on_unit_sphere() if unit else block for block in blocks)

        return read

    def survey(self, dispersion: bool, sampling: bool = True) -> Surveyed:
        """The first pass. It raises for bad input, so later passes need not."""
        geometry, decoder = self.geometry, self.decoder()
        capacity, watched = reserve_capacity(geometry), [NAMED + text for text in PLACEHOLDERS]
        plan = SurveyPlan(capacity, MAX_RESIDENT_CLUSTERS, geometry.cosine, dispersion, sampling)

        def summarise(batches: Batches) -> _Partial:
            reader = decoder(watched=watched)
            found = survey(reader.blocks(batches), plan)
            return reader.counts.tolist(), reader.faulty, found

        merge = functools.partial(_merge_partials, plan=plan)
        with self.working("First pass over the features"), self.features.refusing_too_wide():
            columns = self._with_priority if sampling else self._columns
            partial = fold(self.df.select(*columns), summarise, merge)
        tally, faulty, found = partial or (decoder(watched=watched).counts.tolist(), False, None)
        if faulty:
            check_features(self.df.where(self.weight > 0), self.features, geometry.cosine)
            raise self.changed()
        rows, bad_weight, zero_weight, fractional, invalid, *rest = tally
        unclustered, seen = rest[: len(self.ids)], iter(rest[len(self.ids) :])
        odd = [tuple(text for text in PLACEHOLDERS if next(seen)) for _ in self.ids]
        counts = [
            RowCounts(rows, missing, 0, bad_weight, zero_weight, invalid, odd_clusters)
            for missing, odd_clusters in zip(unclustered, odd, strict=True)
        ]
        for clustering, count in zip(self.clusterings, counts, strict=True):
            clustering.check(count)
        if found is None:
            raise self.rows.nothing_left(counts[0])
        return Surveyed(found, counts, fractional > 0)

    def survey_for_table(self) -> Survey:
        """A table has no place for a note, so what makes a score undefined is an error here."""
        found, counts, fractional = self.survey(dispersion=True)
        if fractional:
            raise InputError(
                f"The silhouette counts rows, but column {self.rows.weight_col!r} holds fractions."
            )
        if self.rows.unclustered == "no_credit" and counts[0].unclustered:
            raise InputError("The silhouette has no meaning under unclustered='no_credit'.")
        return found

    def changed(self) -> InputError:
        return changed(self.rows.cluster_col, self.features.name)


def _merge_partials(first: _Partial, second: _Partial, plan: SurveyPlan) -> _Partial:
    counts = [one + other for one, other in zip(first[0], second[0], strict=True)]
    surveys = [found for _, _, found in (first, second) if found is not None]
    widths = {found.reserve.block.points.shape[1] for found in surveys}
    if first[1] or second[1] or len(widths) > 1:
        return counts, True, None
    if len(surveys) < 2:
        return counts, False, surveys[0] if surveys else None
    return counts, False, merge_surveys(surveys, plan)
