"""The types that the public functions return, other than `Scores` and DataFrames."""
