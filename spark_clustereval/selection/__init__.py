"""Choosing among several clusterings of the same rows."""
