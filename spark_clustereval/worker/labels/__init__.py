"""The scores with labels, as formulas that serve one clustering or many at once.

A class is the items that share a true label, and a cell is the items that share both a cluster and
a class. Every score is a formula of `LabelTotals`, whose fields are numbers for one clustering and
arrays for many.
"""
