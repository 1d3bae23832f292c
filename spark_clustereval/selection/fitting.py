"""Fitting an MLlib estimator several times, on copies of the caller's columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError
from spark_clustereval.features.progress import working
from spark_clustereval.inputs.columns import find, names_in, weight_column
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.inputs.vectors import check_features, resolve_features
from spark_clustereval.options import LabelOptions, SilhouetteOptions

_PARAMS = {"features_col": "featuresCol", "distance": "distanceMeasure", "weight_col": "weightCol"}
_COLUMNS = ("featuresCol", "predictionCol", "probabilityCol")


class Stages(NamedTuple):
    """Holds the estimator that clusters, and the stages of a Pipeline that come before it."""

    clusterer: Any
    # None if the estimator is no Pipeline.
    before: list[Any] | None

    @classmethod
    def of(cls, estimator: Any) -> Stages:
        from pyspark.ml import Estimator, Pipeline

        last: Any
        *before, last = (
            (estimator.getStages() or [estimator])
            if isinstance(estimator, Pipeline)
            else [estimator]
        )
        if not (
            isinstance(last, Estimator) and last.hasParam("predictionCol") and last.hasParam("k")
        ):
            raise InputError(
                "estimator must be an MLlib KMeans, BisectingKMeans or GaussianMixture, or a "
                "Pipeline that ends in one."
            )
        return cls(last, before if isinstance(estimator, Pipeline) else None)

    def prepare(self, df: DataFrame) -> tuple[DataFrame, list[Any]]:
        """Fit the earlier stages once, and return the rows that they make, and their models."""
        from pyspark.ml import Pipeline

        if not self.before:
            return df, []
        model = Pipeline(stages=self.before).fit(df)
        return model.transform(df), model.stages

    def whole_model(self, prepared: list[Any], model: Any) -> Any:
        from pyspark.ml import PipelineModel

        return PipelineModel([*prepared, model]) if prepared or self.before is not None else model

    @property
    def name(self) -> str:
        """The clusterer's name as the sweep job spells it, such as bisecting_kmeans."""
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self.clusterer).__name__).lower()

    @property
    def settings(self) -> dict[str, Any]:
        """The clusterer's own settings, by the names of our options."""
        values = {param.name: value for param, value in self.clusterer.extractParamMap().items()}
        if not self.clusterer.isSet("featuresCol"):
            # MLlib's default is ours too, and is no choice that could conflict with the caller's.
            values.pop("featuresCol", None)
        return {option: values[param] for option, param in _PARAMS.items() if values.get(param)}


def conflicts(own: Mapping[str, Any], used: Mapping[str, Any], unweighted: bool) -> Iterator[str]:
    for option in ("features_col", "weight_col"):
        if option in own and own[option].lower() != str(used[option]).lower():
            yield (
                f"The models were fitted and scored with {option}={used[option]!r}, not with the "
                f"estimator's {_PARAMS[option]}, {own[option]!r}."
            )
    if unweighted and "weight_col" in own:
        yield f"The scores are weighted by the estimator's weightCol, {own['weight_col']!r}."
    if used["scale"]:
        yield "The models were fitted on the features as they are, and scored on standardised ones."
    fitted = own.get("distance", "euclidean")
    if used["distance"] not in (fitted, f"sq{fitted}"):
        yield (
            f"The models were fitted by {fitted} distance, but the silhouette uses "
            f"{used['distance']} distance."
        )


class Fitter:
    """Checks the rows once, because MLlib answers bad ones with a stack trace, and fits on them.

    Args:
        taken: Further names that no added column may have.
    """

    def __init__(
        self,
        df: DataFrame,
        stages: Stages,
        options: LabelOptions,
        silhouette: SilhouetteOptions,
        taken: Iterable[str | None] = (),
    ) -> None:
        from pyspark.ml.functions import array_to_vector

        self._estimator = stages.clusterer
        self._silhouette = silhouette
        names = [str(name) for name in (*df.columns, *taken)]
        # More underscores than any name starts with, so that added columns replace none.
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
        features = resolve_features(df, silhouette.features_col)
        self._assembled = f"{self._prefix}features"
        # The clustering that puts every row together.
        self.one_cluster = f"{self._prefix}one"
        unfitted = options.replace(cluster_col=self.one_cluster, label_col=None, noise_label=[])
        df = df.withColumn(self.one_cluster, F.lit(0))
        check_rows(count_rows(df, unfitted), unfitted)
        cosine = silhouette.cosine or stages.settings.get("distance") == "cosine"
        valid = F.lit(True) if silhouette.invalid_features == "error" else ~features.invalid(cosine)
        check_features(df.where(valid), features, cosine)
        self._unfit = df.where(~valid).drop(self.one_cluster)
        self.unfit_rows = 0 if silhouette.invalid_features == "error" else self._unfit.count()
        if self.unfit_rows and (df := df.where(valid)).isEmpty():
            raise InputError(
                f"No row is left to fit: all {self.unfit_rows:,} have invalid features."
            )
        # MLlib finds a column only by its exact name, so it gets copies.
        vector = (
            array_to_vector(features.values)
            if features.indices is None
            else find(df, features.name, "features_col").column
        )
        copies = {"featuresCol": vector}
        if options.weight_col is not None:
            copies["weightCol"] = weight_column(df, options.weight_col)
        self._columns = {name: self._prefix + name for name in (*copies, "probabilityCol")}
        self._df = df.withColumns({self._columns[name]: copy for name, copy in copies.items()})
        self._fits = 0
        self._parts = features.parts

    def fit(
        self, what: str, settings: Mapping[str, Any], chosen: Column | None = None
    ) -> tuple[str, Any]:
        """Fit on the chosen rows and predict all. Return the new column's name and the model."""
        estimator = self._estimator
        self._fits = self._fits + 1
        column = f"{self._prefix}fit{self._fits}"
        given = {**self._columns, **settings, "predictionCol": column}.items()
        params = {estimator.getParam(name): v for name, v in given if estimator.hasParam(name)}
        rows = self._df if chosen is None else self._df.where(chosen)
        if chosen is not None and rows.isEmpty():
            raise InputError(f"The subsample of {what} has no row. Raise fraction.")
        with working(f"Fitting {what}", self._silhouette.progress):
            model = estimator.fit(rows, params)
        # A lazy prediction goes on reading its model's settings, so it gets a copy.
        self._df = model.copy().transform(self._df).drop(self._columns["probabilityCol"])
        # The caller's model reads and writes the caller's own columns.
        own = {name: estimator.getOrDefault(name) for name in _COLUMNS if estimator.hasParam(name)}
        if self._parts:
            own["featuresCol"] = self._assembled
        else:
            (own["featuresCol"],) = names_in(self._silhouette.features_col)
        for name, value in own.items():
            model.set(model.getParam(name), value)
        return column, model

    def assembling_stages(self) -> list[Any]:
        """Return the stage that a model needs before it, if the features are plain columns."""
        from pyspark.ml.feature import VectorAssembler

        if not self._parts:
            return []
        return [VectorAssembler(inputCols=list(self._parts), outputCol=self._assembled)]

    def rows(self) -> DataFrame:
        """Return every row with each fit's column, which is null where the features are invalid."""
        df = self._df.drop(*self._columns.values())
        return df.unionByName(self._unfit, allowMissingColumns=True) if self.unfit_rows else df
