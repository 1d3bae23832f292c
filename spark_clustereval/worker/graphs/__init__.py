"""Graphs that fit one task: links between items, and cells between clusters and classes."""
