"""Graphs that fit one task: links between items, and cells between clusters and classes.

An item is a record to be clustered, and a link is a scored pair of items. A class is the items that
share a true label, and a cell is the items that share both a cluster and a class. Links are held as
parallel arrays `left`, `right` and `scores`, whose ends are positions among the items.
"""
