"""Fitting an MLlib estimator several times, on copies of the caller's columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, rows_phrase
from spark_clustereval.features.progress import working
from spark_clustereval.inputs.columns import find, names_in, weight_column
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.inputs.vectors import Features, check_features, resolve_features
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.selection.estimators import Stages

_COLUMN_PARAMS = ("featuresCol", "predictionCol", "probabilityCol")


class Fit(NamedTuple):
    """One fitted model, and the column of `Fitter.rows` that holds its clusters."""

    column: str
    model: Any


class Fitter:
    """Fits one estimator several times on the same rows, and adds a column for each fit.

    The rows are checked once beforehand, because MLlib answers bad ones with a stack trace.

    Args:
        taken: Names that no added column may have, besides those of `df`.

    Attributes:
        one_cluster: The column that puts every row into one cluster, which is the fit for k = 1.
        unfit_rows: How many rows the models do not see, because their features are invalid.
    """

    def __init__(
        self,
        df: DataFrame,
        stages: Stages,
        options: LabelOptions,
        silhouette: SilhouetteOptions,
        taken: Iterable[str | None] = (),
    ) -> None:
        self._estimator = stages.clusterer
        self._silhouette = silhouette
        self._prefix = _unused_prefix([*df.columns, *taken])
        self._assembled = f"{self._prefix}features"
        self.one_cluster = f"{self._prefix}one"
        self._fits = 0
        features = resolve_features(df, silhouette.features_col)
        self._feature_cols = features.parts

        df = df.withColumn(self.one_cluster, F.lit(0))
        unfitted = options.replace(cluster_col=self.one_cluster, label_col=None, noise_label=[])
        check_rows(count_rows(df, unfitted), unfitted)

        cosine = silhouette.cosine or stages.settings.distance == "cosine"
        drops_invalid = silhouette.invalid_features != "error"
        valid = ~features.invalid(cosine) if drops_invalid else F.lit(True)
        check_features(df.where(valid), features, cosine)
        self._unfit = df.where(~valid).drop(self.one_cluster)
        self.unfit_rows = self._unfit.count() if drops_invalid else 0
        if self.unfit_rows:
            df = df.where(valid)
            if df.isEmpty():
                raise InputError(
                    f"No row is left to fit: all {self.unfit_rows:,} have invalid features."
                )

        # MLlib finds a column only by its exact name, so it gets copies.
        copies = {"featuresCol": _as_vectors(df, features)}
        if options.weight_col is not None:
            copies["weightCol"] = weight_column(df, options.weight_col)
        self._columns = {name: self._prefix + name for name in (*copies, "probabilityCol")}
        self._df = df.withColumns({self._columns[name]: copy for name, copy in copies.items()})

    def fit(self, title: str, settings: Mapping[str, Any], subsample: Column | None = None) -> Fit:
        """Fit a model with these values of its params, and predict every row's cluster.

        `title` names the fit in messages. With `subsample`, the model sees only the rows that meet
        that condition.
        """
        estimator = self._estimator
        self._fits += 1
        column = f"{self._prefix}fit{self._fits}"
        values = {**self._columns, **settings, "predictionCol": column}
        params = {
            estimator.getParam(name): value
            for name, value in values.items()
            if estimator.hasParam(name)
        }
        rows = self._df
        if subsample is not None:
            rows = rows.where(subsample)
            if rows.isEmpty():
                raise InputError(f"The subsample of {title} has no row. Raise fraction.")
        with working(f"Fitting {title}", self._silhouette.progress):
            model = estimator.fit(rows, params)
        # A lazy prediction goes on reading its model's settings, so it gets a copy.
        self._df = model.copy().transform(self._df).drop(self._columns["probabilityCol"])
        self._point_at_callers_columns(model)
        return Fit(column, model)

    def assembling_stages(self) -> list[Any]:
        """Return a list with the VectorAssembler that a model needs to read plain numeric columns.

        The list is empty if the features are one column of vectors or arrays.
        """
        from pyspark.ml.feature import VectorAssembler

        if not self._feature_cols:
            return []
        return [VectorAssembler(inputCols=list(self._feature_cols), outputCol=self._assembled)]

    def rows(self) -> DataFrame:
        """Return every row with each fit's column, which is null where the features are invalid."""
        df = self._df.drop(*self._columns.values())
        if not self.unfit_rows:
            return df
        return df.unionByName(self._unfit, allowMissingColumns=True)

    def cautions(self) -> list[str]:
        """Return a warning that counts the rows with invalid features, if there are any."""
        if not self.unfit_rows:
            return []
        return [
            f"The models give no cluster to {rows_phrase(self.unfit_rows)} with invalid features."
        ]

    def _point_at_callers_columns(self, model: Any) -> None:
        """Make a model read and write the caller's columns, in place of our copies."""
        estimator = self._estimator
        columns = {
            name: estimator.getOrDefault(name)
            for name in _COLUMN_PARAMS
            if estimator.hasParam(name)
        }
        if self._feature_cols:
            columns["featuresCol"] = self._assembled
        else:
            (columns["featuresCol"],) = names_in(self._silhouette.features_col)
        for name, column in columns.items():
            model.set(model.getParam(name), column)


def _unused_prefix(names: Iterable[str | None]) -> str:
    """Return more underscores than any name starts with, so that added columns replace none."""
    most = max(len(name) - len(name.lstrip("_")) for name in map(str, names))
    return "_" * (most + 1)


def _as_vectors(df: DataFrame, features: Features) -> Column:
    """Return the features as a column of ML vectors."""
    from pyspark.ml.functions import array_to_vector

    if features.indices is None:
        return array_to_vector(features.values)
    return find(df, features.name, "features_col").column
