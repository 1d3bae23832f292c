"""Clustering the same rows several times, to see which clusters come back."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, require_count, rows_phrase
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.labels.stability import MAX_RUNS, stability_of
from spark_clustereval.options import (
    FeatureArguments,
    LabelOptions,
    RowArguments,
    SilhouetteOptions,
)
from spark_clustereval.results.scores import Scores, cautioned, entries_of
from spark_clustereval.results.stability import Stability
from spark_clustereval.selection.fitting import Fitter, Stages
from spark_clustereval.signatures import public_with

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FOR_FITTING = ("features_col", "seed", "invalid_features", "progress")


class _StabilityArguments(RowArguments, FeatureArguments): ...


@public_with(
    without=("cluster_col", *SilhouetteOptions.declared.keys() - _FOR_FITTING),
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
    runs: int = 5,
    fraction: float = 0.8,
    cluster_cols: Sequence[str] | None = None,
    **options: Unpack[_StabilityArguments],
) -> Stability:
    """Tell whether the same clusters come back under another seed or subsample, and which dissolve.

    Give either `estimator`, or `cluster_cols`.

    >>> result = ce.stability(df, estimator=KMeans(k=8), features_col="features")
    >>> result.scores["adjusted_rand"]
    >>> result.clusters.show(5)
    """
    if (estimator is None) == (cluster_cols is None):
        raise InputError("Give either estimator or cluster_cols.")
    rows = LabelOptions.of(options)
    seed = options["seed"]
    id_col = options["id_col"]
    refuse_groups(rows, "stability")
    if cluster_cols is not None:
        return stability_of(df, rows, names_in(cluster_cols))
    require_count("runs", runs, 2, MAX_RUNS)
    if not (isinstance(fraction, Real) and 0 < fraction <= 1):
        raise InputError(f"fraction must be above 0 and at most 1; got {fraction!r}.")
    stages = Stages.of(estimator)
    own = stages.settings
    rows = rows.replace(weight_col=rows.weight_col or own.get("weight_col"))
    recorded = dict(rows.items(), cluster_col=stages.name)
    rows = rows.replace(noise_label=[], unclustered="drop")
    features_col = options["features_col"] or own.get("features_col", "features")
    features = SilhouetteOptions.of({**options, "features_col": features_col})
    df, _ = stages.prepare(df)
    fitter = Fitter(df, stages, rows, features)
    columns = []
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
    found = stability_of(fitter.rows(), rows, columns, checked=True)
    unfit = f"The models give no cluster to {rows_phrase(fitter.unfit_rows)} with invalid features."
    scores = cautioned(entries_of(found.scores), [unfit] if fitter.unfit_rows else [])
    return Stability(Scores(scores), found.clusters, recorded)
