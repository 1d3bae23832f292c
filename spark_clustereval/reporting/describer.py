"""Describes clusters from the states of an evaluation, for its summary and its report alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pyspark.sql import types as T

from spark_clustereval.descriptions.describing import compared_rows, described_fields
from spark_clustereval.descriptions.samples import (
    ClusterSample,
    Values,
    as_category,
    draw_sample,
    repeats_of,
)
from spark_clustereval.features.plot_sample import plot_sample
from spark_clustereval.features.state import FeatureState
from spark_clustereval.inputs.columns import Field, find, names_in, same_column
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PLOTTED_ROWS, BreakdownOptions
from spark_clustereval.reporting.naming import Description, describe
from spark_clustereval.worker.rows.blocks import NAMED, positions


class Describer:
    """Names and describes the clusters of one clustering.

    `text_col` and `cols` take one scan, which draws a sample of each cluster. Without `cols`, the
    features describe the clusters if they are named columns. Numeric ones are in the features'
    own sample. Under Gower's and Hamming's distance that holds only codes, so they need the scan.
    """

    def __init__(
        self, labels: LabelState, features: FeatureState | None, options: BreakdownOptions
    ) -> None:
        self._labels = labels
        self._features = features
        self._options = options
        self._samples: dict[frozenset[str], list[ClusterSample]] = {}

    def descriptions(self, rows: Sequence[Any], given: Mapping[str, str]) -> dict[str, Description]:
        """Describe the clusters of these `cluster_rows`. `given` has the caller's names."""
        sizes = {row.cluster: row.size for row in rows}
        classes = {}
        if self._labels.options.label_col is not None:
            for row in rows:
                if row.classes:
                    classes[row.cluster] = [(c.label, c.mass / row.size) for c in row.classes]
        ids = frozenset(sizes)
        if ids not in self._samples:
            self._samples[ids] = self._drawn(sizes) + self._of_features(sorted(ids)) if ids else []
        return describe(
            *self._samples[ids],
            sizes=sizes,
            classes=classes,
            given=given,
            classes_first=not self._options.cols,
            top=self._options.top,
            min_count=self._options.min_count,
        )

    @property
    def has_traits(self) -> bool:
        """Whether any column of numbers or categories describes the clusters."""
        return bool(self._fields or self._numeric_features)

    @cached_property
    def _fields(self) -> list[Field]:
        """The columns that the scan reads, besides the text."""
        df = self._labels.matched.df
        features = None if self._features is None else self._features.options
        categories = [] if features is None else names_in(features.category_cols)
        if self._options.cols:
            fields = described_fields(df, self._labels.options, self._options)
        elif features is not None and features.distance in ("gower", "hamming"):
            fields = [find(df, name, "features_col") for name in names_in(features.features_col)]
            fields = [field for field in fields if isinstance(field.type, T.AtomicType)]
            if features.distance == "hamming":
                categories = [field.name for field in fields]
        else:
            return []
        return [
            as_category(field) if any(same_column(field.name, c) for c in categories) else field
            for field in fields
        ]

    @property
    def _numeric_features(self) -> Sequence[str]:
        """The names of the features that describe the clusters without a scan."""
        state = self._features
        if state is None or self._options.cols or not state.options.has_centroids:
            return ()
        return state.table.features.parts

    def _drawn(self, sizes: Mapping[str, float]) -> list[ClusterSample]:
        text_col = self._options.text_col
        if text_col is None and not self._fields:
            return []
        df = self._labels.matched.df
        options = self._labels.options
        cluster, _, weight = ItemColumns.of(df, options)
        sample = draw_sample(
            compared_rows(df, options),
            cluster,
            sizes,
            weight=weight if options.weight_col else None,
            text=None if text_col is None else find(df, text_col, "text_col"),
            fields=self._fields,
            other_rows=self._labels.contingency.totals.clustered - sum(sizes.values()),
        )
        return [sample]

    def _of_features(self, ids: Sequence[str]) -> list[ClusterSample]:
        names = self._numeric_features
        if self._features is None or not names:
            return []
        plotted = plot_sample(self._features, PLOTTED_ROWS)
        block = plotted.block
        present = set(block.keys[0])
        ids = [id_ for id_ in ids if NAMED + id_ in present]
        codes = positions(block.keys[0], [NAMED + id_ for id_ in ids])[block.codes[0]]
        if self._features.options.scale:
            names = [f"standardised {name}" for name in names]
        points = block.points.astype(np.float64)
        sample = ClusterSample(
            ids,
            np.where(codes < 0, len(ids), codes),
            plotted.weights,
            repeats_of(block.weights),
            partial=set(ids) if block.rows < plotted.rows else (),
            columns=[Values(name, "number", points[:, place]) for place, name in enumerate(names)],
        )
        return [sample]
