"""Evaluators for `pyspark.ml`: CrossValidator, TrainValidationSplit, saving and loading."""

from __future__ import annotations

import inspect
import math
import re
import warnings
from typing import Any, ClassVar

import numpy as np
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.param import Param
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from spark_clustereval.catalog import METRICS
from spark_clustereval.errors import require_choice
from spark_clustereval.evaluation import evaluate

__all__ = ["BCubedEvaluator", "SilhouetteEvaluator"]


def _option_of(param: str) -> str:
    return re.sub("([A-Z])", r"_\1", param).lower()


class _ScoreEvaluator(Evaluator, DefaultParamsReadable, DefaultParamsWritable):  # type: ignore[type-arg]
    _needs: ClassVar[str]
    _defaults: ClassVar[dict[str, str]]
    # Arguments of `evaluate`, in Spark ML's spelling. Unset, they keep its defaults.
    _options: ClassVar[str]

    def __init__(self, **params: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        defaults = {"predictionCol": "prediction", **self._defaults}
        arguments = inspect.signature(evaluate).parameters
        for name in ("weightCol", "noiseLabel", "unclustered", *self._options.split()):
            defaults[name] = arguments[_option_of(name)].default
        for name in defaults:
            setattr(self, name, Param(self, name, "see spark_clustereval.evaluate"))
        # Spark lists the params once, which was before these were added.
        self._params = None
        self._setDefault(**{name: v for name, v in defaults.items() if v is not None})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Any:
        for name in params:
            require_choice("A parameter", name, [param.name for param in self.params])
        if "metricName" in params:
            self._checked(params["metricName"])
        # Params are saved as JSON, which has no NumPy numbers.
        self._set(**{n: v.item() if isinstance(v, np.generic) else v for n, v in params.items()})
        return self

    def __getattr__(self, name: str) -> Any:
        """Spark ML's accessors, such as `setLabelCol` and `getMetricName`."""
        param = name[3:4].lower() + name[4:]
        if name[:3] not in ("get", "set") or not isinstance(vars(self).get(param), Param):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        if name[:3] == "get":
            return lambda: self.getOrDefault(param) if self.isDefined(param) else None
        return lambda value: self.setParams(**{param: value})

    def isLargerBetter(self) -> bool:
        return bool(METRICS[self._metric()].larger_is_better)

    def _metric(self) -> str:
        return self._checked(self.getOrDefault("metricName"))

    def _checked(self, name: str) -> str:
        known = [
            n
            for n, m in METRICS.items()
            if m.needs == self._needs and m.larger_is_better is not None
        ]
        require_choice("metricName", name, known)
        return name

    def _evaluate(self, dataset: DataFrame) -> float:
        options = {_option_of(param.name): v for param, v in self.extractParamMap().items()}
        options["cluster_col"], metric = options.pop("prediction_col"), options.pop("metric_name")
        scores = evaluate(dataset, metrics=[self._metric()], **options)
        if not math.isnan(scores[metric]):
            return scores[metric]
        # Spark's tuners would pick a NaN as the best.
        warnings.warn(f"{metric} is {scores.note(metric)}; it ranks last.", stacklevel=2)
        return -math.inf if self.isLargerBetter() else math.inf


class BCubedEvaluator(_ScoreEvaluator):
    """Any score with labels as `metricName`; by default `bcubed_f1`.

    The other params are `predictionCol`, `labelCol`, `weightCol`, `noiseLabel`, `unclustered`,
    `unlabelled`, `beta`, `includeSelf` and `minClassSize`.
    """

    _needs = "labels"
    _defaults: ClassVar = {"metricName": "bcubed_f1", "labelCol": "label"}
    _options = "unlabelled beta includeSelf minClassSize"


class SilhouetteEvaluator(_ScoreEvaluator):
    """Any score without labels as `metricName`; by default the Euclidean `silhouette`.

    The other params are `predictionCol`, `featuresCol`, `weightCol`, `noiseLabel`, `unclustered`,
    `distance`, `method`, `tolerance`, `maxSampleSize`, `seed`, `idCol`, `invalidFeatures`,
    `engine` and `progress`.
    """

    _needs = "features"
    _defaults: ClassVar = {"metricName": "silhouette", "featuresCol": "features"}
    _options = "distance method tolerance maxSampleSize seed idCol invalidFeatures engine progress"
