"""The flags that the jobs share."""

from __future__ import annotations

from typing import Any

from pyspark.sql import SparkSession

from spark_clustereval.app.destinations import FORMATS, Destination, destination_of
from spark_clustereval.app.parser import AddFlag, Options, Parser, moment
from spark_clustereval.app.redaction import without_credentials
from spark_clustereval.app.source import Source, explained
from spark_clustereval.options import LabelOptions, SilhouetteOptions


def add_source(parser: Parser, role: str, what: str) -> AddFlag:
    """Add the flags that say where one of a job's tables is, and how to read it."""
    flag = parser.add_flags_under(f"reading {what}")
    flag(f"--{role}", f"The file, folder or glob that holds {what}.", metavar="PATH")
    flag(
        f"--{role}-table", "The catalog table that holds them, in place of a path.", metavar="NAME"
    )
    if role not in ("input", "pairs"):
        flag(
            f"--{role}-id-col",
            "This table's id columns, if they are not named as in --id-col.",
            list,
        )
    formats = ("parquet", "orc", "json", "csv", "delta", "iceberg")
    flag(
        f"--{role}-format",
        "The format. By default, it follows from the file names.",
        choices=formats,
    )
    flag(
        f"--{role}-version",
        "Read a Delta or Iceberg table as it was at this version, snapshot id, tag or time."
        + " Without a path or table of its own, this is a version of the input."
        * (role != "input"),
        metavar="VERSION",
    )
    flag(f"--{role}-where", "Only rows that meet this SQL condition are read.", metavar="SQL")
    flag(
        f"--{role}-encoding",
        "The text encoding of CSV and JSON files.",
        default="UTF-8",
        metavar="NAME",
    )
    flag(
        f"--{role}-separator",
        "The separator of CSV files. By default, it follows from the header.",
        metavar="CHAR",
    )
    flag(f"--{role}-decimal", "The decimal mark of CSV files.", choices=(".", ","), metavar="MARK")
    flag(
        f"--{role}-escape",
        "The character before a quote inside a quoted CSV value. Spark's own writer uses a "
        "backslash.",
        default='"',
        metavar="CHAR",
    )
    flag(f"--{role}-null", "Texts in CSV files that mean a missing value, such as NA,NaN.", list)
    return flag


def source_of(options: Options, role: str) -> Source | None:
    names = ("format", "where", "encoding", "separator", "decimal", "null", "escape", "version")
    settings = {name: getattr(options, f"{role}_{name}") for name in names}
    path, table = getattr(options, role), getattr(options, f"{role}_table")
    if path is None and table is None:
        if settings["version"] is None:
            return None
        path, table, settings["format"] = options.input, options.input_table, options.input_format
    return Source(path, table, role=role, **settings)


def sources_of(options: Options) -> list[Source]:
    roles = [key.removesuffix("_table") for key in vars(options) if key.endswith("_table")]
    return [source for role in roles if (source := source_of(options, role))]


def check_truth(options: Options, parser: Parser) -> None:
    """Check the flags of a separate truth, and name the labels that its pairs will make."""
    given = source_of(options, "truth") is not None
    if options.truth_pairs:
        if not (given and options.id_col):
            parser.error("--truth-pairs needs --truth and --id-col")
        if len(options.truth_pairs) != 2 * len(options.id_col) or options.truth_id_col:
            parser.error("--truth-pairs names the columns of both ids, in place of --truth-id-col")
        options.label_col = options.label_col or "true_class"
    if given and not (options.id_col and options.label_col):
        parser.error("--truth needs --id-col and --label-col")


def add_label_options(parser: Parser, *left_out: str, **defaults: Any) -> None:
    flag = add_source(parser, "truth", "the labels, if they are not in the input")
    flag(
        "--truth-pairs",
        "The truth lists the pairs that match, with their ids in these two columns. Their "
        "connected components are the classes. A row in no pair has no label.",
        list,
        metavar="LEFT,RIGHT",
    )
    # Each job has its own flag for the clusters, and the truth's ids are among its source's flags.
    parser.add_options(
        "scoring with labels", LabelOptions, ("cluster_col", "truth_id_col", *left_out), defaults
    )


def add_silhouette_options(parser: Parser, *left_out: str) -> None:
    flag = parser.add_options(
        "scoring with features", SilhouetteOptions, ("features_col", *left_out)
    )
    flag("--features-col", "The column that holds the features, as arrays or ML vectors.")
    flag("--feature-cols", "Numeric columns that are the features, in place of that one.", list)


def label_options(options: Options, cluster_col: str) -> LabelOptions:
    return LabelOptions.of(vars(options) | {"cluster_col": cluster_col})


def silhouette_options(options: Options) -> SilhouetteOptions:
    features = options.features_col or options.feature_cols
    return SilhouetteOptions.of(vars(options) | {"features_col": features})


def add_destination(parser: Parser, title: str) -> AddFlag:
    flag = parser.add_flags_under(title)
    flag("--output", "The folder that holds the result tables.", metavar="DIR")
    flag(
        "--output-schema",
        "The catalog schema that holds them, in place of a folder.",
        metavar="NAME",
    )
    flag(
        "--output-format",
        "The format of the tables. By default, it is that of the tables already there. New ones "
        "are delta on Databricks' catalog, iceberg in an Iceberg catalog, and otherwise parquet.",
        choices=FORMATS,
    )
    return flag


def destination_flag(options: Options) -> str:
    """Return the output as the user named it, for messages."""
    if options.output:
        return f"--output {without_credentials(options.output)}"
    return f"--output-schema {options.output_schema}"


def open_destination(spark: SparkSession, options: Options, action: str) -> Destination:
    with explained(f"Cannot {action} {destination_flag(options)}"):
        return destination_of(spark, options.output, options.output_schema, options.output_format)


def add_single_writer(flag: AddFlag) -> None:
    flag(
        "--single-writer",
        "Say that no two jobs ever write to this output at once. Delta on S3 needs that, or a log "
        "store for several writers.",
        bool,
        default=False,
    )


def add_output_options(parser: Parser) -> None:
    flag = add_destination(parser, "writing the results")
    add_single_writer(flag)
    flag(
        "--gates",
        "Demands that the run must meet, such as 'purity >= 0.8, purity drop <= 0.01'.",
        list,
    )
    flag(
        "--reference-run",
        "Measure the gates' drops and rises from the run of this id, not from the last good one.",
        metavar="ID",
    )
    flag(
        "--new-baseline",
        "Skip the drop and rise gates this once, and measure later runs from this one. Give it "
        "on the first run, or to accept a drop. A config file may not hold it.",
        bool,
        default=False,
    )
    flag(
        "--as-of",
        "The time that the run stands for, such as 2026-05-01 or 2026-05-01T03:00+02:00; in UTC "
        "if it has no offset. Only runs up to then are baselines. By default it is now, or the "
        "time of the run that is replaced.",
        moment,
        metavar="TIME",
    )
    flag("--run-id", "The run's id. Writing an id again replaces that run. By default, it is new.")
    flag(
        "--trial",
        "Store this run, but never use it as the baseline of a gate.",
        bool,
        default=False,
    )
    flag(
        "--dataset",
        "The name that trends and gates group runs by. Without it, runs belong together only if "
        "they read the same path or table.",
    )
    flag("--report", "Write an HTML report to this path on the driver.", metavar="FILE")
    flag("--store-report", "Keep the HTML report in the table `report`.", bool, default=False)
