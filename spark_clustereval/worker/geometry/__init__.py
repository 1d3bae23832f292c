"""The formulas that score features: distances, cluster moments, dispersion and the silhouette.

These words recur. A query is a row that is being scored. A reference is a row or a centroid that
queries are measured against. A tile is a part of the matrix of distances, with the shape
(references, some queries). A key is a cluster's id as text, and a code is a position in a list of
keys. A row's compactness is its mean distance to the other rows of its cluster, and its separation
is its mean distance to the nearest other cluster. A cluster's spread is the mean distance from its
rows to its centroid.
"""
