"""Tables that show where the scores with labels are lost.

Each function takes a `LabelState` and returns a lazy DataFrame. `@computes` registers it under its
name, by which `kinds.Labels.breakdown` finds it for `Evaluation` to return or `runs` to store.
"""

# Importing these modules registers their breakdowns.
from spark_clustereval.labels.breakdowns import bcubed_tables, items, merges  # noqa: F401
