"""Running the jobs in the tests' own SparkSession."""

import pytest

from spark_clustereval.cli.main import main
from spark_clustereval.declaring import flag_of


def run(job, **options):
    main([job, *(f"{flag_of(key)}={value}" for key, value in options.items())])


def fails(capsys, job, code=2, **options):
    """The message of a job that must fail."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        run(job, **options)
    assert stop.value.code == code
    return capsys.readouterr().err.rpartition("error: ")[2]


def metric_values(spark, output, where="slice_col IS NULL"):
    rows = spark.read.parquet(f"{output}/metrics").where(where).collect()
    values = {row.metric: row.value for row in rows}
    assert len(values) == len(rows)
    return values
