"""Takes an MLlib estimator or Pipeline apart, and reads its features, distance and weights."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError
from spark_clustereval.options import Distance


class EstimatorSettings(NamedTuple):
    """The estimator's params that are also this library's options. Each is None if not set."""

    features_col: str | None = None
    distance: Distance | None = None
    weight_col: str | None = None


class Stages(NamedTuple):
    """Holds the estimator that clusters, and the stages of a Pipeline that come before it."""

    clusterer: Any
    # None if the estimator is no Pipeline.
    before: list[Any] | None

    @classmethod
    def of(cls, estimator: Any) -> Stages:
        """Split an estimator or a Pipeline into its last stage and those before it.

        Raise unless the last stage is an estimator with the params `k` and `predictionCol`.
        """
        from pyspark.ml import Estimator, Pipeline

        clusterer: Any = estimator
        before = None
        if isinstance(estimator, Pipeline) and estimator.getStages():
            *before, clusterer = estimator.getStages()
        is_estimator = isinstance(clusterer, Estimator)
        if not (is_estimator and clusterer.hasParam("predictionCol") and clusterer.hasParam("k")):
            raise InputError(
                "estimator must be an MLlib KMeans, BisectingKMeans or GaussianMixture, or a "
                "Pipeline that ends in one."
            )
        return cls(clusterer, before)

    def prepare(self, df: DataFrame) -> tuple[DataFrame, list[Any]]:
        """Fit the stages before the clusterer, and return the transformed rows and the models."""
        from pyspark.ml import Pipeline

        if not self.before:
            return df, []
        model = Pipeline(stages=self.before).fit(df)
        return model.transform(df), model.stages

    def whole_model(self, earlier_models: list[Any], model: Any) -> Any:
        """Return the clusterer's model, in a PipelineModel if other stages belong before it."""
        from pyspark.ml import PipelineModel

        if not earlier_models and self.before is None:
            return model
        return PipelineModel([*earlier_models, model])

    @property
    def name(self) -> str:
        """The clusterer's name as the sweep job spells it, such as bisecting_kmeans."""
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", type(self.clusterer).__name__).lower()

    @property
    def settings(self) -> EstimatorSettings:
        params = self.clusterer.extractParamMap()
        values = {param.name: value for param, value in params.items() if value}
        if not self.clusterer.isSet("featuresCol"):
            # MLlib's default is ours too, and is no choice that could conflict with the caller's.
            values.pop("featuresCol", None)
        return EstimatorSettings(
            features_col=values.get("featuresCol"),
            distance=values.get("distanceMeasure"),
            weight_col=values.get("weightCol"),
        )
