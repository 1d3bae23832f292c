"""The silhouette that chance would give: that of clustered rows which have no real groups.

A null is a model of such rows, fitted to a sample of the table. A draw is one table of rows from a
null. A trial makes a draw, clusters it, and takes the silhouette. Matrices of `points` have the
shape (rows, features).
"""
