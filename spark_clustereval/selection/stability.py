"""Clustering the same rows several times, to see which clusters come back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.documentation import documented_with
from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.labels.stability import MAX_RUNS, stability_of
from spark_clustereval.options import (
    FeaturesCol,
    IdCol,
    InvalidFeatures,
    LabelOptions,
    NoiseLabel,
    SilhouetteOptions,
)
from spark_clustereval.results.stability import Stability
from spark_clustereval.scores import Scores, cautioned, score_of
from spark_clustereval.selection.fitting import Fitter, Stages


@documented_with(
    cluster_cols=(
        "The columns of runs that exist, in place of an estimator. `clusters` describes the first."
    ),
    estimator=(
        "An MLlib KMeans, BisectingKMeans or GaussianMixture, or a Pipeline that ends in one."
    ),
    runs="How many times the estimator is fitted, each time with a seed of its own.",
    fraction="The share of the rows that each fit sees. Every model then predicts all rows.",
)
def stability(
    df: DataFrame,
    *,
    estimator: Any = None,
    features_col: FeaturesCol | None = None,
    runs: int = 5,
    fraction: float = 0.8,
    seed: int = 0,
    cluster_cols: Sequence[str] | None = None,
    id_col: IdCol | None = None,
    weight_col: str | None = None,
    noise_label: NoiseLabel = None,
    unclustered: Literal["error", "singletons", "one_cluster", "drop"] | None = None,
    invalid_features: InvalidFeatures = "error",
    progress: bool = True,
) -> Stability:
    """Tell whether the same clusters come back under another seed or subsample, and which dissolve.

    Give either `estimator`, or `cluster_cols`.

    >>> result = ce.stability(df, estimator=KMeans(k=8), features_col="features")
    >>> result.scores["adjusted_rand"]
    >>> result.clusters.show(5)
    """
    if (estimator is None) == (cluster_cols is None):
        raise InputError("Give either estimator or cluster_cols.")
    options = LabelOptions(
        id_col=id_col, weight_col=weight_col, noise_label=noise_label, unclustered=unclustered
    )
    if cluster_cols is not None:
        return stability_of(df, options, names_in(cluster_cols))
    require_count("runs", runs, 2, MAX_RUNS)
    if not (isinstance(fraction, Real) and 0 < fraction <= 1):
        raise InputError(f"fraction must be above 0 and at most 1; got {fraction!r}.")
    stages = Stages.of(estimator)
    own = stages.settings
    options = replace(
        options,
        weight_col=weight_col or own.get("weight_col"),
        noise_label=[],
        unclustered="drop",
    )
    features = SilhouetteOptions(
        features_col=own.get("features_col", "features") if features_col is None else features_col,
        seed=seed,
        invalid_features=invalid_features,
        progress=progress,
    )
    df, _ = stages.prepare(df)
    fitter, columns = Fitter(df, stages, options, features), []
    for run in range(runs):
        # Spark adds the partition's number to a seed, so neighbouring seeds must lie apart.
        own_seed = (int(seed) * MAX_RUNS + run + 1) * 0x9E3779B97F4A7C15 % 2**62
        chance = F.rand(own_seed)
        if id_col is not None:
            chance = (
                F.xxhash64(F.lit(own_seed), item_id(df, id_col).column).bitwiseAND(2**52 - 1)
                / 2.0**52
            )
        settings = {"seed": own_seed % 2**31}
        columns.append(
            fitter.fit(f"run {run + 1} of {runs}", settings, chance < float(fraction))[0]
        )
    found = stability_of(fitter.rows(), options, columns, checked=True)
    left_out = [
        f"The models give no cluster to {rows_phrase(fitter.unfit_rows)} with invalid features."
    ]
    entries = {name: score_of(found.scores, name) for name in found.scores}
    return replace(found, scores=Scores(cautioned(entries, left_out * bool(fitter.unfit_rows))))
