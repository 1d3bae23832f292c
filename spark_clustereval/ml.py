"""Evaluators for `pyspark.ml`: CrossValidator, TrainValidationSplit, saving and loading."""

from __future__ import annotations

import math
import warnings
from typing import Any, ClassVar

import numpy as np
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLWriter,
)
from pyspark.sql import DataFrame

from spark_clustereval.api.scores import evaluate
from spark_clustereval.declaring import declared_in
from spark_clustereval.definitions import GROUP_MEAN, METRICS, base_metric
from spark_clustereval.errors import InputError, require_choice, rows_phrase
from spark_clustereval.options import OPTIONS, LabelOptions, RowArguments, SilhouetteOptions
from spark_clustereval.results.scores import score_of
from spark_clustereval.spark.folders import remove_folder

__all__ = ["BCubedEvaluator", "SilhouetteEvaluator"]


def _param_of(option: str) -> str:
    """Return an option's name in Spark ML's spelling, such as weightCol."""
    if option == "cluster_col":
        return "predictionCol"
    first, *rest = option.split("_")
    return first + "".join(word.title() for word in rest)


class _Writer(DefaultParamsWriter):
    def _handleOverwrite(self, path: str) -> None:
        # Spark's method needs a JVM in this process, which Spark Connect lacks.
        remove_folder(self.sparkSession, path)


class _ScoreEvaluator(Evaluator, DefaultParamsReadable, DefaultParamsWritable):  # type: ignore[type-arg]
    """An evaluator that has a param for each of some options, and returns one metric."""

    # Its metrics are those that need this: "labels" or "features".
    _needs: ClassVar[str]
    # The defaults of `metricName`, and of the params that differ from their options' defaults.
    _defaults: ClassVar[dict[str, str]]
    # The options of `evaluate` that are params.
    _options: ClassVar[list[str]]

    def __init__(self, **params: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        defaults = {}
        for name in self._options:
            param = _param_of(name)
            option = OPTIONS[name]
            setattr(self, param, Param(self, param, option.help))
            if option.default is not None:
                defaults[param] = option.default
        self.metricName: Param[str] = Param(self, "metricName", "The metric to return.")
        # Spark lists the params once, which was before these were added.
        self._params = None
        self._setDefault(**defaults | self._defaults)
        self.setParams(**params)

    def setParams(self, **params: Any) -> Any:
        for name in params:
            require_choice("A parameter", name, [param.name for param in self.params])
        if "metricName" in params:
            self._checked(params["metricName"])
        for name, value in params.items():
            # Params are saved as JSON, which has no NumPy numbers.
            if isinstance(value, np.generic):
                params[name] = value.item()
        self._set(**params)
        return self

    def __getattr__(self, name: str) -> Any:
        """Return one of Spark ML's accessors, such as `setLabelCol` and `getMetricName`."""
        verb = name[:3]
        param = name[3:4].lower() + name[4:]
        if verb not in ("get", "set") or not isinstance(vars(self).get(param), Param):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if verb == "get":
            return lambda: self.getOrDefault(param) if self.isDefined(param) else None
        return lambda value: self.setParams(**{param: value})

    def write(self) -> MLWriter:
        return _Writer(self)

    def isLargerBetter(self) -> bool:
        return bool(METRICS[base_metric(self._metric())].larger_is_better)

    def _metric(self) -> str:
        return self._checked(self.getOrDefault("metricName"))

    def _checked(self, name: str) -> str:
        """Return the name if it is that of a metric which this evaluator can rank models by."""
        known = [
            metric.name
            for metric in METRICS.values()
            if metric.needs == self._needs and metric.larger_is_better is not None
        ]
        require_choice("metricName", str(name).removesuffix(GROUP_MEAN), known)
        return name

    def _evaluate(self, dataset: DataFrame) -> float:
        values = {param.name: value for param, value in self.extractParamMap().items()}
        options = {
            name: values[_param_of(name)] for name in self._options if _param_of(name) in values
        }
        metric = self._metric()
        scores = evaluate(dataset, metrics=[metric], **options)
        if metric not in scores:
            raise InputError(f"With groupCol, set metricName to '{metric}{GROUP_MEAN}'.")
        score = score_of(scores, metric)
        if math.isnan(score.value):
            # Spark's tuners would pick a NaN as the best.
            warnings.warn(f"{metric} is {scores.note(metric)}; it ranks last.", stacklevel=2)
            return -math.inf if self.isLargerBetter() else math.inf
        if score.flattered:
            raise InputError(
                f"{metric} can improve when a model gives up on more rows, and this one has "
                f"noise in {rows_phrase(scores['n_unclustered'])}. Choose another metricName, "
                "or set unclustered to say how noise counts."
            )
        # A tuner must not prefer a model for its noise.
        return scores[metric] - (score.discount or 0.0)


class BCubedEvaluator(_ScoreEvaluator):
    """Gives a Spark ML tuner any score with labels as `metricName`, by default `bcubed_f1`.

    The other params are the options of `evaluate` in Spark's spelling, such as `predictionCol` and
    `minClassSize`. `explainParams()` lists them. Unless `unclustered` is set, the precisions,
    purity, homogeneity and completeness are multiplied by the share of the rows that are not noise.

    >>> BCubedEvaluator(labelCol="category", metricName="adjusted_rand").evaluate(df)
    """

    _needs = "labels"
    _defaults: ClassVar = {"metricName": "bcubed_f1", "labelCol": "label"}
    _options: ClassVar = [name for name in LabelOptions.declared if not name.endswith("id_col")]


class SilhouetteEvaluator(_ScoreEvaluator):
    """Gives a Spark ML tuner any score from features as `metricName`, by default `silhouette`.

    The other params are the options of `evaluate` in Spark's spelling, such as `featuresCol` and
    `maxSampleSize`. `explainParams()` lists them. The default distance is Euclidean.

    >>> SilhouetteEvaluator(distance="cosine").evaluate(df)
    """

    _needs = "features"
    _defaults: ClassVar = {"metricName": "silhouette", "featuresCol": "features"}
    _options: ClassVar = list(declared_in(RowArguments, SilhouetteOptions))
