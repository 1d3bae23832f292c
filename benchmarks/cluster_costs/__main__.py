"""python -m benchmarks.cluster_costs [NAME ...] counts what the public calls would cost a cluster.

A name is a call's, or `shuffled_tables` or `merged_states`. Without names, it counts every call.
Shuffles are not compressed, and `AS_ON_A_CLUSTER` in tests/support/event_log.py makes Spark plan
these small tables as it would plan large ones.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

import spark_clustereval as ce
from benchmarks.cluster_costs.calls import BY_NAME
from benchmarks.cluster_costs.focused import merged_states, shuffled_tables
from benchmarks.cluster_costs.growth import BASE, print_growth
from benchmarks.evaluation import release
from tests.support.sessions import QUICK_WORKERS, SETTINGS

FOCUSED = {case.__name__: case for case in (shuffled_tables, merged_states)}


def session() -> SparkSession:
    """Start Spark with the tests' settings, which suit short queries, but with whole batches."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = SETTINGS | QUICK_WORKERS | {"spark.log.level": "ERROR"}
    del settings["spark.sql.execution.arrow.maxRecordsPerBatch"]
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster_costs", description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BY_NAME))
    parser.add_argument("--rows", type=int, default=BASE.rows, help="the base table's rows")
    parser.add_argument("--release", help=f"a commit to count, for {' and '.join(FOCUSED)}")
    arguments = parser.parse_args()
    if not set(arguments.names) <= {*BY_NAME, *FOCUSED}:
        parser.error(f"The names are: {', '.join([*FOCUSED, *BY_NAME])}")
    calls = [BY_NAME[name] for name in arguments.names if name in BY_NAME]
    if calls and arguments.release:
        parser.error(f"--release is only for {' and '.join(FOCUSED)}.")

    spark = session()
    package = release(arguments.release) if arguments.release else ce
    with tempfile.TemporaryDirectory() as folder:
        if calls:
            print_growth(spark, calls, BASE._replace(rows=arguments.rows), Path(folder))
        for name, case in FOCUSED.items():
            if name in arguments.names:
                print()
                case(spark, package, Path(folder))


if __name__ == "__main__":
    main()
