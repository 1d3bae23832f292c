"""Tables that show where the scores with labels are lost."""

# Importing these modules registers their breakdowns.
from spark_clustereval.labels.breakdowns import bcubed_tables, items, merges  # noqa: F401
