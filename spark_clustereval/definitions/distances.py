"""Every distance that the silhouette can use."""

from __future__ import annotations

from typing import NamedTuple


class Distance(NamedTuple):
    """Says which shortcuts a distance allows."""

    name: str
    # The mean distance to a cluster follows from its centroid and variance, so no pair is needed.
    closed_form: bool = False
    # Rows are scaled to length 1 before it is taken.
    on_unit_sphere: bool = False
    # If not, it compares categories or sets, and rows have no mean.
    has_centroids: bool = True


DISTANCES = {
    distance.name: distance
    for distance in (
        Distance("euclidean"),
        Distance("sqeuclidean", closed_form=True),
        Distance("cosine", closed_form=True, on_unit_sphere=True),
        Distance("manhattan"),
        Distance("gower", has_centroids=False),
        Distance("hamming", has_centroids=False),
        Distance("jaccard", has_centroids=False),
    )
}
