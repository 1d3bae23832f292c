"""Opening the output that the options name, and telling whether it is safe to write to."""

from __future__ import annotations

from typing import get_args

from pyspark.sql import SparkSession

from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.options import Format, OutputArguments, PlaceArguments
from spark_clustereval.runs.redaction import without_credentials
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.in_folder import DeltaFolder, ParquetFolder
from spark_clustereval.runs.store.in_schema import CatalogSchema, is_databricks
from spark_clustereval.spark.failures import explained
from spark_clustereval.spark.folders import is_delta, literal_path
from spark_clustereval.spark.settings import setting

_S3 = ("s3", "s3a", "s3n")
_LOG_STORES_FOR_ONE_DRIVER = ("S3SingleDriverLogStore", "HDFSLogStore", "LocalLogStore")


def open_destination(spark: SparkSession, options: PlaceArguments, action: str) -> Destination:
    """Return the output that the options name. An error says "Cannot", and then the `action`."""
    if bool(options.output) == bool(options.schema):
        raise InputError("Give either output or schema.")
    folder = str(options.output) if options.output else None
    if folder:
        title = option_text("output", without_credentials(folder))
    else:
        title = option_text("schema", options.schema)
    format = options.output_format if isinstance(options, OutputArguments) else None
    if format is not None:
        require_choice("output_format", format, get_args(Format))
    with explained(f"Cannot {action} {title}"):
        destination = destination_of(spark, folder, options.schema, format)
    destination.title = title
    return destination


def destination_of(
    spark: SparkSession, folder: str | None, schema: str | None, format: str | None = None
) -> Destination:
    """Return the folder or the schema. Without a format, it keeps the one that its tables have."""
    if not folder:
        return CatalogSchema(spark, str(schema), format)
    if format == "iceberg":
        raise InputError(
            f"Iceberg tables need a catalog. Give {option_text('schema')}, not "
            f"{option_text('output')}."
        )
    folder = folder.rstrip("/")
    if format == "delta" or (format is None and is_delta(spark, literal_path(f"{folder}/runs"))):
        return DeltaFolder(spark, folder, "delta")
    return ParquetFolder(spark, folder, "parquet")


def require_safe_commits(destination: Destination, single_writer: bool) -> None:
    """Refuse Delta on S3 where two jobs could overwrite each other's commits.

    Open-source Delta orders the commits to S3 only within one driver, unless it has a log store
    for several.
    """
    if single_writer or is_databricks():
        return
    scheme = (destination.delta_location() or "").partition(":")[0].lower()
    if scheme not in _S3:
        return
    scheme_setting = f"spark.delta.logStore.{scheme}.impl"
    for key in (scheme_setting, "spark.delta.logStore.class"):
        log_store = setting(destination.spark, key)
        if log_store and not log_store.endswith(_LOG_STORES_FOR_ONE_DRIVER):
            return
    raise InputError(
        "Delta on S3 can lose a run if two jobs write to this output at once. If only one ever "
        f"does at a time, give {option_text('single_writer', True)}. Otherwise set "
        f"{scheme_setting} to io.delta.storage.S3DynamoDBLogStore."
    )
