"""What a run stores of drift from earlier rows."""

from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import EvaluationArguments, TableOptions
from spark_clustereval.reporting.drift import of_drift
from spark_clustereval.reporting.drift_names import with_names
from spark_clustereval.results.drift import Drift
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.kinds.kind import Kind

# These columns are read while drift is measured, so a finished result cannot be given others.
_COLUMN_OPTIONS = ("text_col", "cols", "show_cols")


def _table_of_features(_: TableOptions, made_with: EvaluationArguments) -> list[str]:
    return [] if made_with.features_col is None else ["new_topics"]


def _add_drift(contents: RunContents, result: Drift) -> None:
    for name in _COLUMN_OPTIONS:
        asked = names_in(getattr(contents.options, name))
        if asked and asked != names_in(getattr(result.options, name)):
            raise InputError(f"Give {option_text(name)} to drift, which reads those columns.")
    result = with_names(result, contents.options.names)
    clustering = result.options.cluster_col
    baseline = contents.baseline_name(result.options.baseline_col or clustering)
    contents.add_scores(result.scores, clustering, baseline=baseline)
    contents.add_table("drift", result.clusters, clustering=clustering, baseline=baseline)
    if "new_topics" in contents.planned_tables:
        topics = _stored_topics(result)
        contents.add_table("new_topics", topics, clustering=clustering, baseline=baseline)
    contents.printed.append(str(result))
    if contents.wants_report:
        contents.sections.append(of_drift(result))


def _stored_topics(result: Drift) -> DataFrame:
    """Return the new topics with their examples as JSON.

    As in every stored table, a row shows only `id_col` and `show_cols`. The text of `text_col` may
    be personal, and naming it asks only for words.
    """
    options = result.options
    allowed = [name.lower() for name in (*names_in(options.id_col), *names_in(options.show_cols))]
    if not allowed:
        return result.new_topics.drop("examples")
    examples = F.transform(
        "examples", lambda row: F.map_filter(row, lambda name, _: F.lower(name).isin(allowed))
    )
    return result.new_topics.withColumn("examples", F.to_json(examples))


DRIFT = Kind(
    job="drift",
    result_types=(Drift,),
    add=_add_drift,
    tables=("drift",),
    further_tables=_table_of_features,
    options=(*_COLUMN_OPTIONS, "names"),
    section=lambda result, options: of_drift(with_names(result, options.names)),
    section_options=("names",),
)
