"""Reading the settings of a SparkSession, on platforms that hide some of them."""

from __future__ import annotations

from pyspark.sql import SparkSession

# Databricks serverless raises this error for a key that it does not know, even with a default.
_HIDDEN = "CONFIG_NOT_AVAILABLE"


def setting(spark: SparkSession, key: str) -> str | None:
    """Return a Spark setting's value, or None if it has no value or the platform hides it.

    A setting that nobody has set has Spark's default, if Spark defines one. A platform that hides
    a setting also refuses to set it, so None always means that the user has not set it. Any other
    failure, such as a lost connection, is raised.
    """
    try:
        value = spark.conf.get(key, None)
        # Spark tells its default only to a call without one, which raises for an undefined key.
        if value is None and spark.conf.isModifiable(key):
            value = spark.conf.get(key)
    except Exception as error:
        if _HIDDEN not in str(error):
            raise
        return None
    return value
