"""Whether the clusters of a fitted model still fit new rows."""
