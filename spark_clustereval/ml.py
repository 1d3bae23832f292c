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

from spark_clustereval.api.evaluations import evaluate
from spark_clustereval.definitions import GROUP_MEAN, METRICS, base_metric
from spark_clustereval.errors import InputError, require_choice, rows_phrase
from spark_clustereval.options import OPTIONS, LabelOptions, SilhouetteOptions
from spark_clustereval.results.scores import score_of
from spark_clustereval.spark.folders import remove_folder

__all__ = ["BCubedEvaluator", "SilhouetteEvaluator"]


def _param_of(option: str) -> str:
    """Return an option's name in Spark ML's spelling, such as weightCol."""
    first, *rest = ("prediction_col" if option == "cluster_col" else option).split("_")
    return first + "".join(word.title() for word in rest)


class _Writer(DefaultParamsWriter):
    def _handleOverwrite(self, path: str) -> None:
        # Spark's own needs a JVM in this process, which Spark Connect lacks.
        remove_folder(self.sparkSession, path)


class _ScoreEvaluator(Evaluator, DefaultParamsReadable, DefaultParamsWritable):  # type: ignore[type-arg]
    _needs: ClassVar[str]
    # The defaults that differ from the options' own.
    _defaults: ClassVar[dict[str, str]]
    _options: ClassVar[list[str]]

    def __init__(self, **params: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        declared = {_param_of(name): OPTIONS[name] for name in self._options}
        helps = {name: each.help for name, each in declared.items()}
        for name, text in (helps | {"metricName": "The metric to return."}).items():
            setattr(self, name, Param(self, name, text))
        # Spark lists the params once, which was before these were added.
        self._params = None
        defaults = {name: each.default for name, each in declared.items()} | self._defaults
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

    def write(self) -> MLWriter:
        return _Writer(self)

    def isLargerBetter(self) -> bool:
        return bool(METRICS[base_metric(self._metric())].larger_is_better)

    def _metric(self) -> str:
        return self._checked(self.getOrDefault("metricName"))

    def _checked(self, name: str) -> str:
        known = [
            n
            for n, m in METRICS.items()
            if m.needs == self._needs and m.larger_is_better is not None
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
        if not math.isnan(score.value):
            if score.flattered:
                raise InputError(
                    f"{metric} can improve when a model gives up on more rows, and this one has "
                    f"noise in {rows_phrase(scores['n_unclustered'])}. Choose another metricName, "
                    "or set unclustered to say how noise counts."
                )
            # A tuner must not prefer a model for its noise.
            return scores[metric] - (score.discount or 0.0)
        # Spark's tuners would pick a NaN as the best.
        warnings.warn(f"{metric} is {scores.note(metric)}; it ranks last.", stacklevel=2)
        return -math.inf if self.isLargerBetter() else math.inf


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
    _options: ClassVar = [
        *(
            "cluster_col",
            "id_col",
            "weight_col",
            "group_col",
            "group_spelling",
            "noise_label",
            "unclustered",
        ),
        *SilhouetteOptions.declared,
    ]
