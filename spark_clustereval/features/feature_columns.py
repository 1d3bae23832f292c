"""The columns of the caller's table that are sent to the executors: keys, features and weights."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import InputError
from spark_clustereval.features.progress import working
from spark_clustereval.inputs.categories import coded_features, within_ranges
from spark_clustereval.inputs.changes import changed
from spark_clustereval.inputs.columns import Field, find, names_in, weight_column
from spark_clustereval.inputs.keys import key_of
from spark_clustereval.inputs.missing_ids import cluster_field, row_signs
from spark_clustereval.inputs.scaling import standardised
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.inputs.vectors import Features, resolve_features
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.worker.rows.blocks import ALONE, NAMED, POOLED
from spark_clustereval.worker.rows.decoding import INVALID, Decoder

# The signs of a row's cluster and label lie in these low bits, and those of its features above.
ID_SIGN_BITS = 40


class FeatureColumns:
    """Builds the columns that a pass reads, for features with one or more clusterings.

    The clusterings differ only in their cluster column. `ids` holds the cluster column of each,
    and `clustering` is the first, which gives the options that they share.
    """

    # The rows that agree in this column are scored in one task.
    shuffle_key = "key0"

    def __init__(
        self, df: DataFrame, clusterings: Sequence[LabelOptions], options: SilhouetteOptions
    ) -> None:
        self.df = df
        self.clusterings = list(clusterings)
        self.options = options
        self.clustering = self.clusterings[0]
        if options.has_centroids:
            self._raw_features = resolve_features(df, options.features_col)
        else:
            self._raw_features = coded_features(df, options)
        self.ids = [cluster_field(df, clustering) for clustering in clusterings]
        self._raw_weight = weight_column(df, self.clustering.weight_col).cast("double")
        self._priority = self.priority().alias("priority")
        # Known once the first pass has counted the rows.
        self._all_weigh_one = False

    @cached_property
    def features(self) -> Features:
        """The features, scaled as the options ask. Scaling takes a scan on first use."""
        if self.options.distance == "gower":
            with self.working("Finding the ranges of the features"):
                return within_ranges(self.df, self._raw_features, self._raw_weight)
        if self.options.scale is None:
            return self._raw_features
        with self.working("Standardising the features"):
            return standardised(self.df, self._raw_features, self._raw_weight, self.options.cosine)

    @cached_property
    def weight(self) -> Column:
        """Each row's weight, which also marks the rows that the passes leave out.

        A row that is left out for having no cluster has its weight negated. A row that is left out
        for invalid features has `INVALID`.
        """
        weight = self._raw_weight
        if self.leaves_out_unclustered:
            is_null = [field.column.isNull() for field in self.ids]
            unclustered = functools.reduce(operator.or_, is_null)
            weight = F.when(unclustered & (weight > 0), -weight).otherwise(weight)
        if self.options.invalid_features == "drop":
            invalid = (weight > 0) & self.features.invalid(self.options.cosine)
            weight = F.when(invalid, float(INVALID)).otherwise(weight)
        return weight

    @property
    def leaves_out_unclustered(self) -> bool:
        """Whether the rows without a cluster are left out of the passes."""
        return self.clustering.unclustered_with_features in ("drop", "no_credit")

    @cached_property
    def _keys_and_features(self) -> list[Column]:
        keys = (self._sent_key(field).alias(f"key{index}") for index, field in enumerate(self.ids))
        return [*keys, *self.features.columns()]

    @property
    def _columns(self) -> list[Column]:
        # Every column that a pass sends to Python adds to its time.
        if self._all_weigh_one:
            return list(self._keys_and_features)
        return [*self._keys_and_features, self.weight.alias("weight")]

    @property
    def _with_priority(self) -> list[Column]:
        return [*self._columns, self._priority]

    def _sent_key(self, field: Field) -> Column:
        """Return the cluster column as it is sent to the executors.

        Integer ids usually go unchanged, which is faster, and the executor turns them into the text
        that `key` gives. Other ids are sent as that text.
        """
        return field.column if self._travels_plain(field) else self.key(field)

    def _travels_plain(self, field: Field) -> bool:
        """Tell whether a cluster column is sent as it is, without being turned into keys."""
        is_integer = isinstance(field.type, T.IntegralType)
        return is_integer and self.clustering.unclustered != "singletons"

    def _key_of_sent(self, index: int) -> Column:
        """Return `key` for the clustering at `index`, from the column that `_sent_key` gave."""
        field = self.ids[index]
        sent = F.col(f"key{index}")
        if not self._travels_plain(field):
            return sent
        return F.coalesce(F.concat(F.lit(NAMED), sent.cast("string")), F.lit(POOLED))

    def key(self, field: Field) -> Column:
        """Return each row's cluster key: the character `NAMED`, then the cluster's id as text.

        Rows without a cluster share the key `POOLED`. If they count as singletons, their key is
        instead `ALONE` followed by a hash of their features, so only equal rows share one.
        """
        if self.clustering.unclustered == "singletons":
            return F.coalesce(key_of(field), F.concat(F.lit(ALONE), self.features.fingerprint()))
        return F.coalesce(key_of(field), F.lit(POOLED))

    def priority(self, stream: int = 0) -> Column:
        """Return a seeded uniform random number for each row. Each `stream` gives independent ones.

        Divided by the row's weight, this number is the priority by which rows are sampled. With
        `id_col` it is a hash of the row's id, and otherwise it depends on the partitioning.
        """
        seed = int(self.options.seed)
        if not names_in(self.clustering.id_col):
            # Spark adds the partition's number to the seed, so neighbouring seeds must lie apart.
            return F.rand((seed * 0x9E3779B97F4A7C15 + stream * 2**40) % 2**62)
        id_names = names_in(self.clustering.id_col)
        identity = [find(self.df, name, "id_col").column for name in id_names]
        if stream:
            identity.append(F.lit(stream))
        hashed = F.xxhash64(F.lit(seed), *identity)
        return (hashed.bitwiseAND(2**63 - 1) + 0.5) / float(2**63)

    def working(self, what: str) -> AbstractContextManager[None]:
        """Return a context that reports on slow work, if the options ask for progress."""
        return working(what, self.options.progress)

    def decoder(self) -> Callable[..., Decoder]:
        """Return a function, fit to be sent to a task, that makes a decoder of these columns."""
        return functools.partial(Decoder, len(self.ids), DISTANCES[self.options.distance])

    def rows(self, drawing: bool, *more: Column) -> DataFrame:
        """Return the rows for a later pass, with any `more` columns.

        If `drawing`, the rows get priorities that are independent of the first pass's.
        """
        priority = [self.priority(stream=1).alias("priority")] if drawing else []
        return self.df.select(*self._columns, *priority, *more)

    def carrying(self, kept: Sequence[Column]) -> DataFrame:
        """Return the rows shuffled by `shuffle_key`, with the `kept` columns in the struct `row`.

        One scan then serves both the scoring and the join of the scores to their rows. The result
        also has the cluster's `key`, and two flags: `scored` for a row of positive weight, and
        `is_noise` for a row that is left out because it has no cluster.
        """
        weight = self.weight
        is_noise = (weight < 0) & (weight > float(INVALID))
        rows = self.df.select(
            *self._for_shuffle(),
            F.struct(*kept).alias("row"),
            self.key(self.ids[0]).alias("key"),
            (weight > 0).alias("scored"),
            is_noise.alias("is_noise"),
        )
        return shuffled_once(rows, self.shuffle_key)

    def _for_shuffle(self) -> list[Column]:
        """Return the columns of a shuffled pass. `tag` is a hash of the row's features."""
        return [*self._with_priority, self.features.fingerprint().alias("tag")]

    def signs(self) -> list[Column]:
        """Return a column of bit flags for each clustering, named signs0, signs1 and so on.

        The flags mark values that might be misread, such as an id that may mean "no cluster". The
        first pass combines them over all rows, to decide whether to refuse the input. Column signs0
        also holds the flags of the features.
        """
        signs = [
            row_signs(self.df, clustering.replace(label_col=None))
            for clustering in self.clusterings
        ]
        doubts = self._raw_features.doubts
        if doubts:
            signs[0] += F.shiftleft(doubts.signs.cast("long"), ID_SIGN_BITS)
        return [column.alias(f"signs{index}") for index, column in enumerate(signs)]

    def require_clear_features(self, signs: int) -> None:
        """Raise if the features would be misread, given the bitwise OR of the column signs0."""
        doubts = self._raw_features.doubts
        if doubts:
            doubts.refuse(signs >> ID_SIGN_BITS)

    def changed(self) -> InputError:
        """Return the error for an input that gave different rows to two scans."""
        return changed(self.clustering.cluster_col, self.features.name)
