"""The scores and tables from features, for a table that holds many clusterings."""
