"""A folder or a schema for a job's tables, of the kind that the runtime has."""

import uuid

from pyspark.sql import functions as F

from spark_clustereval.runs.store.opening import destination_of
from tests.support.sessions import ICEBERG_CATALOG


class Place:
    def __init__(self, spark, runtime, folder=None):
        self.spark, self.in_catalog = spark, folder is None
        self.format = runtime if runtime in ("delta", "iceberg") else "parquet"
        if self.in_catalog:
            catalog = ICEBERG_CATALOG if runtime == "iceberg" else "spark_catalog"
            self.name = f"{catalog}.s{uuid.uuid4().hex}"
            spark.sql(f"CREATE SCHEMA {self.name}")
        else:
            self.name = f"{folder}/o u't"
        self.output = {"output_schema" if self.in_catalog else "output": self.name}
        self.options = self.output | {"output_format": self.format, "label_col": "label"}
        self.options["dataset"] = "d"
        # The same place, as Python's functions take it.
        self.keywords = {"schema" if self.in_catalog else "output": self.name}

    def source(self, name, df, mode="error"):
        writer = df.write.format(self.format).mode(mode)
        if self.in_catalog:
            self.save(name, df, mode)
            return {"input_table": f"{self.name}.{name}"}
        writer.save(f"{self.name}/{name}")
        return {"input": f"{self.name}/{name}"}

    def save(self, name, df, mode="error", partitions=()):
        table = f"{self.name}.{name}"
        if self.format != "iceberg":
            df.write.saveAsTable(table, self.format, mode, list(partitions) or None)
            return
        # That catalog refuses to create a table from a query.
        columns = ", ".join(f"`{column}` {kind}" for column, kind in df.dtypes)
        layout = f"PARTITIONED BY ({', '.join(partitions)})" if partitions else ""
        self.spark.sql(f"CREATE TABLE IF NOT EXISTS {table} ({columns}) USING iceberg {layout}")
        df.write.insertInto(table, overwrite=mode == "overwrite")

    def destination(self):
        return destination_of(self.spark, *map(self.output.get, ("output", "output_schema")))

    def read(self, table):
        if self.format == "iceberg":
            # Another driver may have written it.
            self.spark.catalog.refreshTable(f"{self.name}.{table}")
        if self.in_catalog:
            return self.spark.table(f"{self.name}.{table}")
        return self.spark.read.load(f"{self.name}/{table}", self.format)

    def finished(self, table, run_id):
        """A run's rows as a reader finds them who joins to `runs` on `run_id`, as releases did."""
        runs = self.read("runs").select("run_id")
        return self.read(table).join(runs.where(runs.run_id == run_id), "run_id")

    def counting(self, table, run_id):
        """A run's rows as a reader finds them who takes its latest row in `runs`."""
        runs = self.read("runs").where(F.col("run_id") == run_id)
        latest = runs.orderBy(F.desc("created_at"), F.desc("run_key")).limit(1)
        return self.read(table).join(latest.select("run_key"), "run_key")

    def leftovers(self):
        """The temporary tables, and the tables that have rows without a row in `runs`."""
        destination = self.destination()
        committed = self.read("runs").select("run_key")
        tables = set(destination.result_tables()) - {"runs", "run_index"}
        return destination.staging_names() | {
            table for table in tables if self.read(table).join(committed, "run_key", "anti").head()
        }
