"""Every public call, with the columns that it reads.

A call's name is its function's, and then its form after a colon.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl import load_workbook
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import spark_clustereval as ce
from benchmarks.harness import drain
from spark_clustereval.options import PlaceArguments
from spark_clustereval.runs.history.printing import history_tables
from spark_clustereval.runs.store.opening import open_destination

ALL_DIRECTIONS = ("rows", "clusters", "partitions")
# Entities have as many clusters as their rows make.
ROWS_AND_PARTITIONS = ("rows", "partitions")
# A sample of the default size would hide among the metrics that each task returns.
DRAWS = 2000


class Given(NamedTuple):
    spark: SparkSession
    df: DataFrame
    pairs: DataFrame | None
    # An empty folder.
    folder: Path
    # What the call's `prepare` returned.
    prepared: Any = None

    @property
    def output(self) -> str:
        return str(self.folder / "runs")

    @property
    def sheet(self) -> Path:
        return self.folder / "sheet.xlsx"


class Input(NamedTuple):
    table: str
    columns: Sequence[str]
    # The options that name those columns.
    options: dict[str, Any]
    pair_columns: Sequence[str] = ()
    directions: Sequence[str] = ALL_DIRECTIONS

    def plus(self, *columns: str, **options: Any) -> Input:
        return self._replace(columns=[*self.columns, *columns], options=self.options | options)


class Call(NamedTuple):
    name: str
    input: Input
    run: Callable[[Given], Any]
    # Work that must come first, and is not counted.
    prepare: Callable[[Given], Any] | None = None


CLUSTERS = Input("points", ["prediction"], {})
LABELS = CLUSTERS.plus("label", label_col="label")
FEATURES = CLUSTERS.plus("features", features_col="features")
COSINE = FEATURES.plus(distance="cosine")
GOWER = CLUSTERS.plus("x", "y", "kind", features_col=["x", "y", "kind"], distance="gower")
BOTH = FEATURES.plus("label", label_col="label")
RECORDS = Input("records", ["id", "prediction"], {"id_col": "id"}, directions=ROWS_AND_PARTITIONS)
ENTITIES = RECORDS.plus("label", label_col="label")
SCORED_PAIRS = RECORDS._replace(pair_columns=["id_l", "id_r", "score"])
JUDGED_PAIRS = RECORDS.plus(match_col="match")._replace(pair_columns=["id_l", "id_r", "match"])
UNCLUSTERED_PAIRS = SCORED_PAIRS._replace(columns=["id"])
# What reads stored runs or a sample's answers never sees the table.
STORED = LABELS._replace(directions=())
ANSWERED = RECORDS.plus("name")._replace(directions=())

_LAZY_TABLES = {
    ce.Assignment: ["rows", "registry", "events"],
    ce.Comparison: ["merges", "splits", "id_map", "moved_items"],
    ce.Drift: ["clusters"],
    ce.Stability: ["clusters"],
}


def finish(result: Any) -> None:
    """Compute every lazy table of a result."""
    if isinstance(result, DataFrame):
        drain(result)
    for name in _LAZY_TABLES.get(type(result), []):
        drain(getattr(result, name))


def _plain(name: str, input: Input, **options: Any) -> Call:
    function = getattr(ce, name.partition(":")[0])

    def run(given: Given) -> Any:
        pairs = {} if given.pairs is None else {"pairs": given.pairs}
        return function(given.df, **pairs, **input.options, **options)

    return Call(name, input, run)


def _by_distance(name: str) -> list[Call]:
    forms = {name: FEATURES, f"{name}:cosine": COSINE, f"{name}:gower": GOWER}
    return [_plain(form, input) for form, input in forms.items()]


def _plots(form: str, input: Input, names: Sequence[str]) -> Call:
    def run(given: Given) -> None:
        with ce.Evaluation(given.df, **input.options) as evaluation:
            for name in names:
                getattr(evaluation.plots, name)()

    return Call(f"plots:{form}", input, run)


def _write_run(given: Given, input: Input = STORED) -> None:
    with ce.Evaluation(given.df, **input.options) as evaluation:
        ce.write_run(given.spark, evaluation, output=given.output, dataset="d")


def _history(given: Given) -> None:
    """Do what the command `history` does, but for printing."""
    output = open_destination(given.spark, PlaceArguments(output=given.output), "read")
    list(history_tables(output, "d", None, 30))


def _registry(given: Given) -> DataFrame:
    path = str(given.folder / "registry")
    ce.assign_ids(given.df, id_col="id", cluster_col="previous").registry.write.parquet(path)
    return given.spark.read.parquet(path)


def _store_ids(given: Given) -> None:
    ids = ce.assign_ids(given.df, id_col="id")
    ce.write_run(given.spark, ids, output=given.output, dataset="d")


def _review_sample(given: Given) -> DataFrame:
    return ce.sample_for_review(given.df, id_col="id").localCheckpoint()


def _write_review_sheet(given: Given) -> None:
    ce.write_review_sheet(
        given.prepared, given.sheet, records=given.df, id_col="id", show_cols=["name"]
    )


def _write_labelling_sheet(given: Given) -> None:
    ce.write_labelling_sheet(
        given.df, given.sheet, id_col="id", show_cols=["name"], output=given.output, dataset="d"
    )


def _answered_review_sheet(given: Given) -> DataFrame:
    sample = _review_sample(given)
    _write_review_sheet(given._replace(prepared=sample))
    _answer_yes(given.sheet)
    return sample


def _answered_labelling_sheet(given: Given) -> None:
    _write_labelling_sheet(given)
    _answer_yes(given.sheet)


def _answer_yes(path: Path) -> None:
    book = load_workbook(path)
    for _, answer, role, *_ in book.active.iter_rows(min_row=2):
        if role.value != "add a record":
            answer.value = "yes"
    book.save(path)


CALLS = [
    *_by_distance("silhouette"),
    *_by_distance("evaluate"),
    *_by_distance("cluster_profiles"),
    *_by_distance("silhouette_samples"),
    *_by_distance("report"),
    _plain("cluster_examples", FEATURES),
    _plain("misplaced_rows", FEATURES),
    _plain("similar_clusters", FEATURES),
    _plain("split_candidates", FEATURES),
    _plain("per_group:features", FEATURES.plus("group", group_col="group")),
    _plain("sweep", FEATURES.plus("previous"), cluster_cols={1: "prediction", 2: "previous"}),
    Call(
        "drift",
        FEATURES,
        lambda given: ce.drift(given.df, baseline=given.df, features_col="features"),
    ),
    Call(
        "SilhouetteEvaluator",
        FEATURES,
        lambda given: ce.ml.SilhouetteEvaluator().evaluate(given.df),
    ),
    _plots("features", FEATURES, ["points", "pairs", "silhouette"]),
    Call("write_run", BOTH, lambda given: _write_run(given, BOTH)),
    _plain("evaluate:labels", LABELS),
    _plain("report:labels", LABELS),
    _plain("bcubed", LABELS),
    _plain("contingency", LABELS),
    _plain("per_class", LABELS),
    _plain("per_cluster", LABELS),
    _plain("per_item", LABELS),
    _plain("per_group", LABELS.plus("group", group_col="group")),
    _plain("per_slice", LABELS.plus("kind", slice_col="kind")),
    _plain("merge_candidates", LABELS),
    _plain("suspect_labels", LABELS),
    _plain("compare", CLUSTERS.plus("previous", baseline_col="previous")),
    _plain("stability", CLUSTERS.plus("previous"), cluster_cols=["prediction", "previous"]),
    _plain(
        "describe_clusters", CLUSTERS.plus("text", "x", "kind", text_col="text"), cols=["x", "kind"]
    ),
    _plain(
        "cluster_summary", CLUSTERS.plus("text", "x", "kind", text_col="text"), cols=["x", "kind"]
    ),
    _plain(
        "overlapping_bcubed",
        Input("points", ["topics", "tags"], {"cluster_col": "topics", "label_col": "tags"}),
    ),
    _plain(
        "soft_bcubed", Input("points", ["membership", "label"], {"membership_col": "membership"})
    ),
    Call("BCubedEvaluator", LABELS, lambda given: ce.ml.BCubedEvaluator().evaluate(given.df)),
    _plots("labels", LABELS, ["contingency", "class_scores", "cluster_sizes"]),
    _plain("evaluate:entities", ENTITIES),
    _plain("report:entities", ENTITIES),
    _plain("compare:entities", RECORDS.plus("previous", baseline_col="previous")),
    _plain("estimate_from_sample", RECORDS.plus("sampled", label_col="sampled"), design="uniform"),
    Call(
        "join_truth",
        ENTITIES,
        lambda given: ce.join_truth(
            given.df.drop("label"), truth=given.df.drop("prediction"), id_col="id"
        ),
    ),
    _plain("clusters_from_pairs", UNCLUSTERED_PAIRS, threshold=0.5),
    _plain("threshold_curve", UNCLUSTERED_PAIRS.plus("label", label_col="label")),
    _plain("weak_links", SCORED_PAIRS, threshold=0.5),
    _plain("suspect_clusters", SCORED_PAIRS),
    _plain("link_errors", SCORED_PAIRS.plus("label", label_col="label"), threshold=0.5),
    _plain("score_pairs", JUDGED_PAIRS),
    _plain("wrong_pairs", JUDGED_PAIRS),
    Call(
        "plots:cluster_graph",
        SCORED_PAIRS,
        lambda given: ce.plots.cluster_graph(given.df, pairs=given.pairs, id_col="id", cluster=5),
    ),
    Call(
        "assign_ids",
        RECORDS.plus("previous"),
        lambda given: ce.assign_ids(given.df, id_col="id", registry=given.prepared),
        _registry,
    ),
    _plain("sample_for_labelling", CLUSTERS.plus("id", id_col="id"), size=DRAWS),
    _plain("sample_for_review", CLUSTERS.plus("id", id_col="id"), size=DRAWS),
    Call("write_review_sheet", RECORDS.plus("name"), _write_review_sheet, _review_sample),
    Call("write_labelling_sheet", RECORDS.plus("name"), _write_labelling_sheet),
    Call(
        "read_labelling_sheet",
        RECORDS.plus("name"),
        lambda given: ce.read_labelling_sheet(
            given.df, given.sheet, id_col="id", output=given.output
        ),
        _answered_labelling_sheet,
    ),
    Call(
        "read_review_sheet",
        ANSWERED,
        lambda given: ce.read_review_sheet(given.spark, given.sheet, sample=given.prepared),
        _answered_review_sheet,
    ),
    Call(
        "estimate_from_review",
        ANSWERED,
        lambda given: ce.estimate_from_review(given.prepared.withColumn("match", F.lit(True))),
        _review_sample,
    ),
    Call(
        "read_registry",
        RECORDS,
        lambda given: ce.read_registry(given.spark, output=given.output, dataset="d"),
        _store_ids,
    ),
    Call(
        "read_runs",
        STORED,
        lambda given: ce.read_runs(given.spark, output=given.output),
        _write_run,
    ),
    Call(
        "repair_runs",
        STORED,
        lambda given: ce.repair_runs(given.spark, output=given.output),
        _write_run,
    ),
    Call("history", STORED, _history, _write_run),
]
BY_NAME = {call.name: call for call in CALLS}
