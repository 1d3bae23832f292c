"""Every score without labels: which passes a table needs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.catalog import is_count
from spark_clustereval.errors import InputError
from spark_clustereval.frames.policies import Rows
from spark_clustereval.intrinsic import partitioned
from spark_clustereval.intrinsic.options import MAX_AUTO_EXACT_ROWS, Geometry
from spark_clustereval.intrinsic.points import PointTable
from spark_clustereval.intrinsic.resident import ClusterSums, second_pass
from spark_clustereval.intrinsic.results import (
    DISPERSION,
    SILHOUETTES,
    Shape,
    completed,
    degenerate,
    estimated_scores,
    exact_scores,
)
from spark_clustereval.intrinsic.sql_engine import sql_scores
from spark_clustereval.kernels.dispersion import Totals, davies_bouldin_terms, totals_of
from spark_clustereval.kernels.neighbours import CLOSED_FORMS
from spark_clustereval.kernels.rounds import first_round_size
from spark_clustereval.kernels.survey import Survey
from spark_clustereval.scores import Score, undefined

# Work that grows with the square of the clusters, or with rows times clusters, stops here.
MAX_COMPARED_CLUSTERS = 20_000
TOO_MANY_CLUSTERS = undefined(
    f"it compares every two clusters, and there are more than {MAX_COMPARED_CLUSTERS:,}"
)


class _Found(NamedTuple):
    totals: Totals
    scores: dict[str, Score]


def feature_scores(
    df: DataFrame, clusterings: Sequence[Rows], geometry: Geometry, wanted: Collection[str]
) -> list[dict[str, Score]]:
    """For each clustering, the wanted metrics that features allow, and the counts."""
    clusterings = [replace(rows, label_col=None) for rows in clusterings]

    def one_by_one() -> list[dict[str, Score]]:
        return [feature_scores(df, [rows], geometry, wanted)[0] for rows in clusterings]

    several = len(clusterings) > 1
    # Each would drop other rows.
    dropping = clusterings[0].unclustered in ("drop", "no_credit")
    if several and (dropping or geometry.engine == "sql"):
        return one_by_one()
    table = PointTable(df, clusterings, geometry)
    if geometry.engine == "sql":
        return [_only(wanted, sql_scores(table, not set(wanted).isdisjoint(SILHOUETTES)))]
    surveyed = table.survey(
        dispersion=any(name in wanted for name in DISPERSION),
        sampling=geometry.distance not in CLOSED_FORMS,
    )
    if several and not shares_passes(surveyed.survey, geometry):
        return one_by_one()
    possible = set(wanted) - set(SILHOUETTES if surveyed.fractional else ())
    if is_resident(surveyed.survey, geometry):
        found = _from_resident(table, surveyed.survey, possible)
    else:
        found = [_from_partitions(table, surveyed.survey, possible)]
    for totals, scores in found:
        scores["sse"] = Score(totals.within)
        if degenerate(_shape(totals)) is None:
            scores["calinski_harabasz"] = Score(totals.calinski_harabasz())
    results = [
        completed(scores, _shape(totals), rows, counts, surveyed.fractional, geometry)
        for (totals, scores), rows, counts in zip(found, clusterings, surveyed.counts, strict=True)
    ]
    return [_only(wanted, each) for each in results]


def _only(wanted: Collection[str], scores: dict[str, Score]) -> dict[str, Score]:
    return {name: score for name, score in scores.items() if name in wanted or is_count(name)}


def _shape(totals: Totals) -> Shape:
    return Shape(totals.clusters, totals.singletons, totals.largest, totals.weight)


def is_exact(survey: Survey, geometry: Geometry, clusters: float = 0) -> bool:
    if geometry.distance in CLOSED_FORMS and clusters <= MAX_COMPARED_CLUSTERS:
        return True
    if geometry.method == "auto":
        return survey.rows <= MAX_AUTO_EXACT_ROWS
    return geometry.method == "exact"


def is_resident(survey: Survey, geometry: Geometry) -> bool:
    if survey.moments is None:
        return False
    # A sample by cluster needs two rows of each.
    clusters = max(len(each.keys) for each in survey.moments)
    return is_exact(survey, geometry) or 2 * clusters <= geometry.max_sample_size


def shares_passes(survey: Survey, geometry: Geometry) -> bool:
    """Whether the second pass gives the silhouette, with no cross-join of all rows after it."""
    needs_grid = is_exact(survey, geometry) and geometry.distance not in CLOSED_FORMS
    return is_resident(survey, geometry) and (survey.reserve.complete or not needs_grid)


def sample_sizes(table: PointTable, survey: Survey) -> tuple[int, int]:
    """How many rows the second pass scores against all rows: at first, and at most."""
    geometry = table.geometry
    clusters = max(len(each.keys) for each in survey.moments or ())
    if geometry.distance in CLOSED_FORMS or clusters < 2 or not shares_passes(survey, geometry):
        return 0, 0
    if is_exact(survey, geometry):
        return survey.rows, survey.rows
    _require_distinct_ids(survey, geometry)
    return first_round_size(survey.rows, clusters), geometry.max_sample_size


def _require_distinct_ids(survey: Survey, geometry: Geometry) -> None:
    repeats = np.count_nonzero(np.diff(survey.reserve.block.priorities) == 0)
    if geometry.id_col is not None and (repeats or not survey.reserve.block.rows):
        raise InputError(
            f"Column {geometry.id_col!r} (id_col) repeats an id, or is null, in at least "
            f"{repeats + 1:,} rows. Sampling needs one id a row; correct it, or omit id_col."
        )


def _from_resident(table: PointTable, survey: Survey, wanted: set[str]) -> list[_Found]:
    assert survey.moments is not None
    totals = [totals_of(each) for each in survey.raw_moments or survey.moments]
    geometry, silhouette = table.geometry, not wanted.isdisjoint(SILHOUETTES)
    shared = silhouette and shares_passes(survey, geometry)
    found = [_Found(each, {}) for each in totals]
    if shared or "davies_bouldin" in wanted:
        sizes = sample_sizes(table, survey) if shared else (0, 0)
        for (_, scores), sums in zip(found, second_pass(table, survey, *sizes), strict=True):
            raw, spreads = sums.raw_moments, sums.spreads
            terms = davies_bouldin_terms(raw, spreads, [(raw, spreads)])
            scores["davies_bouldin"] = Score(np.average(terms, weights=raw.copies))
            if shared:
                scores |= _resident_silhouettes(sums, survey, geometry)
    if silhouette and not shared and degenerate(_shape(totals[0])) is None:
        found[0].scores.update(_exact_silhouettes(table, survey, totals[0]))
    return found


def _resident_silhouettes(
    sums: ClusterSums, survey: Survey, geometry: Geometry
) -> dict[str, Score]:
    if sums.sampled is None:
        means = (sums.moments.weights, sums.moments.copies)
        return exact_scores(
            [np.average(sums.proxy_means, weights=each) for each in means], geometry
        )
    mean, macro, sample, _ = sums.sampled
    return estimated_scores(mean, macro, len(sample.values), survey.rows, geometry)


def _from_partitions(table: PointTable, survey: Survey, wanted: set[str]) -> _Found:
    geometry, scores = table.geometry, {}
    silhouette = not wanted.isdisjoint(SILHOUETTES)
    sample = silhouette and not is_exact(survey, geometry)
    if not sample:
        totals, _ = partitioned.tally(table)
        sample = silhouette and not is_exact(survey, geometry, totals.clusters)
    if sample:
        if geometry.distance in CLOSED_FORMS:
            # Only now is it known that the clusters are too many for the closed form.
            survey = table.survey(dispersion=False).survey
        _require_distinct_ids(survey, geometry)
        in_its_space, estimates = partitioned.sample_silhouette(table, survey)
        totals = totals if geometry.cosine else in_its_space
        scores = estimated_scores(*estimates, survey.rows, geometry)
    if degenerate(_shape(totals)) is None:
        if silhouette and not sample:
            scores = _exact_silhouettes(table, survey, totals)
        if "davies_bouldin" in wanted:
            scores["davies_bouldin"] = _davies_bouldin(table, survey, totals)
    return _Found(totals, scores)


def _davies_bouldin(table: PointTable, survey: Survey, totals: Totals) -> Score:
    if totals.clusters > MAX_COMPARED_CLUSTERS:
        return TOO_MANY_CLUSTERS
    clusters = partitioned.cluster_scores(table, survey, totals.clusters, compare=True)
    with table.working(f"Comparing {totals.clusters:,.0f} clusters"):
        total = clusters.agg(F.sum(F.col("davies_bouldin_term") * F.col("copies"))).collect()[0][0]
    return Score(total / totals.clusters)


def _exact_silhouettes(table: PointTable, survey: Survey, totals: Totals) -> dict[str, Score]:
    weighted = F.col("weight") * F.col("silhouette")
    sums = F.sum(weighted), F.sum(weighted / F.col("size")), F.count("*")
    with table.working(f"Scoring each of {survey.rows:,} rows exactly"):
        by_row, by_cluster, rows = partitioned.row_scores(table, survey).agg(*sums).collect()[0]
    if rows != survey.rows:
        raise table.changed()
    return exact_scores([by_row / totals.weight, by_cluster / totals.clusters], table.geometry)
