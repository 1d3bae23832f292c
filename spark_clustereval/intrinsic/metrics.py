"""Every score without labels: which passes a table needs, and what is read off them."""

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
from spark_clustereval.intrinsic.points import PointTable, Surveyed
from spark_clustereval.intrinsic.resident import ClusterSums, second_pass
from spark_clustereval.kernels.dispersion import Totals, davies_bouldin_terms, totals_of
from spark_clustereval.kernels.intervals import Estimate
from spark_clustereval.kernels.neighbours import CLOSED_FORMS
from spark_clustereval.kernels.rounds import first_round_size
from spark_clustereval.kernels.survey import Survey
from spark_clustereval.scores import FRACTIONAL, NO_CREDIT, Score, undefined

SILHOUETTES = ("silhouette", "silhouette_macro")
DISPERSION = ("davies_bouldin", "calinski_harabasz", "sse")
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
    if several and clusterings[0].unclustered in ("drop", "no_credit"):
        # Each drops other rows.
        return one_by_one()
    table = PointTable(df, clusterings, geometry)
    surveyed = table.survey(dispersion=any(name in wanted for name in DISPERSION))
    if several and not shares_passes(surveyed.survey, geometry):
        return one_by_one()
    possible = set(wanted) - set(SILHOUETTES if surveyed.fractional else ())
    if is_resident(surveyed.survey, geometry):
        found = _from_resident(table, surveyed.survey, possible)
    else:
        found = [_from_partitions(table, surveyed.survey, possible)]
    results = [_finished(each, table, surveyed, index) for index, each in enumerate(found)]
    return [{n: s for n, s in each.items() if n in wanted or is_count(n)} for each in results]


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
    if silhouette and not shared and _degenerate(totals[0]) is None:
        found[0].scores.update(_exact_silhouettes(table, survey, totals[0]))
    return found


def _resident_silhouettes(
    sums: ClusterSums, survey: Survey, geometry: Geometry
) -> dict[str, Score]:
    if sums.sampled is None:
        means = (sums.moments.weights, sums.moments.copies)
        return _exact([np.average(sums.proxy_means, weights=each) for each in means], geometry)
    mean, macro, sample, _ = sums.sampled
    return _estimated(mean, macro, len(sample.values), survey.rows, geometry)


def _from_partitions(table: PointTable, survey: Survey, wanted: set[str]) -> _Found:
    geometry, scores = table.geometry, {}
    silhouette = not wanted.isdisjoint(SILHOUETTES)
    sample = silhouette and not is_exact(survey, geometry)
    if not sample:
        totals, _ = partitioned.tally(table)
        sample = silhouette and not is_exact(survey, geometry, totals.clusters)
    if sample:
        _require_distinct_ids(survey, geometry)
        in_its_space, estimates = partitioned.sample_silhouette(table, survey)
        totals = totals if geometry.cosine else in_its_space
        scores = _estimated(*estimates, survey.rows, geometry)
    if _degenerate(totals) is None:
        if silhouette and not sample:
            scores = _exact_silhouettes(table, survey, totals)
        if "davies_bouldin" in wanted:
            scores["davies_bouldin"] = _davies_bouldin(table, survey, totals)
    return _Found(totals, scores)


def _davies_bouldin(table: PointTable, survey: Survey, totals: Totals) -> Score:
    if totals.clusters > MAX_COMPARED_CLUSTERS:
        return TOO_MANY_CLUSTERS
    clusters = partitioned.cluster_scores(table, survey, totals.clusters, compare=True)
    total = clusters.agg(F.sum(F.col("davies_bouldin_term") * F.col("copies"))).collect()[0][0]
    return Score(total / totals.clusters)


def _exact_silhouettes(table: PointTable, survey: Survey, totals: Totals) -> dict[str, Score]:
    weighted = F.col("weight") * F.col("silhouette")
    sums = F.sum(weighted), F.sum(weighted / F.col("size")), F.count("*")
    by_row, by_cluster, rows = partitioned.row_scores(table, survey).agg(*sums).collect()[0]
    if rows != survey.rows:
        raise table.changed()
    return _exact([by_row / totals.weight, by_cluster / totals.clusters], table.geometry)


def _exact(values: Sequence[float], geometry: Geometry) -> dict[str, Score]:
    method = f"exact, {geometry.distance}"
    return {name: Score(v, method=method) for name, v in zip(SILHOUETTES, values, strict=True)}


def _estimated(
    mean: Estimate, macro: Estimate, size: int, rows: int, geometry: Geometry
) -> dict[str, Score]:
    if size == rows:
        return _exact([mean.value, macro.value], geometry)
    note = f"sampled {size:,} of {rows:,} rows"
    notes = [note, note]
    if mean.half_width > geometry.tolerance:
        limit = "max_sample_size" if size >= geometry.max_sample_size else "the sample's memory"
        notes[0] += f"; {limit} stopped it at ±{mean.half_width:.2g}, short of the tolerance"
    scores = {"n_sampled": Score(size)}
    for name, (value, half_width), text in zip(SILHOUETTES, (mean, macro), notes, strict=True):
        low, value, high = np.clip([value - half_width, value, value + half_width], -1, 1).tolist()
        scores[name] = Score(value, (low, high), f"sampled, {geometry.distance}", text)
    return scores


def _degenerate(totals: Totals) -> Score | None:
    if totals.clusters < 2:
        return undefined("there is only one cluster")
    if totals.singletons == totals.weight:
        return undefined("every item is alone in its cluster")
    return None


def _finished(found: _Found, table: PointTable, surveyed: Surveyed, index: int) -> dict[str, Score]:
    totals, rows, counts = found.totals, table.clusterings[index], surveyed.counts[index]
    scores = found.scores | {
        "sse": Score(totals.within),
        "n_clusters": Score(totals.clusters),
        "largest_cluster_share": Score(min(1.0, totals.largest / totals.weight)),
        "singleton_share": Score(totals.singletons / totals.weight),
    }
    why = _degenerate(totals)
    if why is not None:
        scores |= dict.fromkeys((*SILHOUETTES, "davies_bouldin", "calinski_harabasz"), why)
    else:
        scores["calinski_harabasz"] = Score(totals.calinski_harabasz())
    if surveyed.fractional:
        scores |= dict.fromkeys((*SILHOUETTES, "calinski_harabasz", "singleton_share"), FRACTIONAL)
    if rows.unclustered == "no_credit" and counts.unclustered:
        scores |= dict.fromkeys((*SILHOUETTES, *DISPERSION), NO_CREDIT)
    if rows.weight_col is not None:
        scores["total_weight"] = Score(totals.weight)
    return scores | rows.count_scores(counts)
