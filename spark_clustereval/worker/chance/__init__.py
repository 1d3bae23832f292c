"""Rows without groups, drawn from a table's own rows, and the clusters that they get."""
