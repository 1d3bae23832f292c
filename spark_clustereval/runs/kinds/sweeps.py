"""What a run stores of several clusterings of one table: of a sweep, and of their stability."""

from __future__ import annotations

import math
from itertools import product

from spark_clustereval.definitions import SWEEP_RESULTS
from spark_clustereval.descriptions.given_names import given_names, require_named_cluster
from spark_clustereval.options import TableOptions
from spark_clustereval.reporting.page import ClusterCard, Section
from spark_clustereval.reporting.sections import of_stability
from spark_clustereval.reporting.sweeps import of_sweep
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.results.stability import Stability, stability_scores
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.sweep_ranking import INDICES
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind


def _add_sweep(contents: RunContents, result: Sweep) -> None:
    columns = dict(entry.split("=", 1) for entry in result.options.cluster_cols or ())
    for k, scores in result.scores.items():
        if isinstance(k, str):
            # The user gave this clustering a name, and no number.
            contents.add_scores(scores, k)
        else:
            clustering = columns.get(str(k)) or str(result.options.estimator)
            contents.add_scores(scores, clustering, parameter=k)
    contents.add_scores(_choices(result), "sweep")
    contents.parameter_name = result.options.parameter_name
    contents.printed.append(str(result))
    if contents.wants_report:
        contents.sections.append(of_sweep(result))


def _choices(result: Sweep) -> Scores:
    """Return what the sweep recommends, and with features its elbow and each index's best k."""
    values = [result.recommended]
    if "sse" in next(iter(result.scores.values())):
        values += [result.elbow, result.elbow_clarity, result.indices_agree]
        values += map(result.best, INDICES)
    choices = {}
    for metric, value in zip(SWEEP_RESULTS, values, strict=False):
        if value is None or isinstance(value, str):
            # A name is no number, so the note holds it.
            choices[metric] = Score(math.nan, method="sweep", note=value)
        else:
            choices[metric] = Score(value, method="sweep")
    choices["recommended_k"] = choices["recommended_k"]._replace(note=" ".join(result.notes))
    return Scores(choices)


SWEEP = Kind(
    job="sweep", result_types=(Sweep,), add=_add_sweep, section=lambda result, _: of_sweep(result)
)


def _add_stability(contents: RunContents, result: Stability) -> None:
    clustering = result.options.cluster_col
    contents.add_scores(Scores(stability_scores(result)), clustering)
    contents.add_table("stability", result.clusters, clustering=clustering)
    contents.printed.append(str(result))
    if contents.wants_report:
        contents.sections.append(_stability_section(result, contents.options))


def _stability_section(result: Stability, options: TableOptions) -> Section:
    """Return the section on stability, with the caller's names beside the clusters' ids."""
    clusters = result.clusters
    given = given_names(clusters.sparkSession, options.names, clusters.schema["cluster"].dataType)
    require_named_cluster(clusters, given)
    section = of_stability(result)
    for place, table in enumerate(section.tables):
        cells = [list(row) for row in table.cells]
        for row, column in product(cells[1:], table.linked):
            if row[column] in given:
                row[column] = ClusterCard(row[column], 0, given[row[column]]).name
        section.tables[place] = table._replace(cells=cells)
    return section


STABILITY = Kind(
    job="stability",
    result_types=(Stability,),
    add=_add_stability,
    tables=("stability",),
    options=("names",),
    section=_stability_section,
    section_options=("names",),
)
