"""Clustering the same rows several times, to see which clusters come back."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.labels.stability import MAX_RUNS, stability_of
from spark_clustereval.options import (
    FeatureArguments,
    IdCol,
    LabelOptions,
    RowArguments,
    SilhouetteOptions,
)
from spark_clustereval.results.scores import Scores, cautioned, entries_of
from spark_clustereval.results.stability import Stability
from spark_clustereval.selection.estimators import Stages
from spark_clustereval.selection.fitting import Fitter
from spark_clustereval.signatures import public_with

_FOR_FITTING = ("features_col", "seed", "invalid_features", "progress")
# 2^64 divided by the golden ratio. Its multiples are spread evenly.
_SEED_STEP = 0x9E3779B97F4A7C15


class _Stability(RowArguments, FeatureArguments):
    estimator: Any = None
    runs: int = 5
    fraction: float = 0.8
    cluster_cols: Sequence[str] | None = None

    not_taken = ("cluster_col", *FeatureArguments.declared.keys() - _FOR_FITTING)


@public_with(
    _Stability,
    cluster_cols=(
        "The columns of runs that exist, in place of an estimator. `clusters` describes the first."
    ),
    estimator=(
        "An MLlib KMeans, BisectingKMeans or GaussianMixture, or a Pipeline that ends in one."
    ),
    runs="How many times the estimator is fitted, each time with a seed of its own.",
    fraction="The share of the rows that each fit sees. Every model then predicts all rows.",
)
def stability(df: DataFrame, options: _Stability) -> Stability:
    """Tell whether the same clusters come back under another seed or subsample, and which dissolve.

    Give either `estimator`, or `cluster_cols`.

    >>> result = ce.stability(df, estimator=KMeans(k=8), features_col="features")
    >>> result.scores["adjusted_rand"]
    >>> result.clusters.show(5)
    """
    if (options.estimator is None) == (options.cluster_cols is None):
        raise InputError("Give either estimator or cluster_cols.")
    rows = LabelOptions.of(options)
    refuse_groups(rows, "stability")
    if options.cluster_cols is not None:
        return stability_of(df, rows, names_in(options.cluster_cols))
    require_count("runs", options.runs, 2, MAX_RUNS)
    if not (isinstance(options.fraction, Real) and 0 < options.fraction <= 1):
        raise InputError(f"fraction must be above 0 and at most 1; got {options.fraction!r}.")
    return _stability_of_fits(df, rows, options)


def _stability_of_fits(df: DataFrame, rows: LabelOptions, options: _Stability) -> Stability:
    """Fit the estimator on several random subsamples, and compare the models' clusters of all rows.

    Each fit has its own seed, which follows from `options.seed`.
    """
    stages = Stages.of(options.estimator)
    settings = stages.settings
    rows = rows.replace(weight_col=rows.weight_col or settings.weight_col)
    recorded = rows.replace(cluster_col=stages.name)
    # A model makes no noise. It gives no cluster only to the rows whose features are invalid.
    rows = rows.replace(noise_label=[], unclustered="drop")
    features_col = options.features_col or settings.features_col or "features"
    features = SilhouetteOptions.of(options.replace(features_col=features_col))
    df, _models = stages.prepare(df)
    fitter = Fitter(df, stages, rows, features)
    columns = []
    for run in range(1, options.runs + 1):
        # Spark adds the partition's number to a seed, so neighbouring seeds must lie apart.
        seed = (int(options.seed) * MAX_RUNS + run) * _SEED_STEP % 2**62
        subsample = _uniform_draw(df, options.id_col, seed) < float(options.fraction)
        fit = fitter.fit(f"run {run} of {options.runs}", {"seed": seed % 2**31}, subsample)
        columns.append(fit.column)
    result = stability_of(fitter.rows(), rows, columns, checked=True)
    scores = cautioned(entries_of(result.scores), fitter.cautions())
    return Stability(Scores(scores), result.clusters, recorded)


def _uniform_draw(df: DataFrame, id_col: IdCol | None, seed: int) -> Column:
    """Return a random number from 0 to 1 for each row.

    With `id_col` it is a hash of the id and the seed, and so does not depend on the partitioning.
    """
    if id_col is None:
        return F.rand(seed)
    hashed = F.xxhash64(F.lit(seed), item_id(df, id_col).column)
    return hashed.bitwiseAND(2**52 - 1) / 2.0**52
