"""Measures how well a figure of the rows shows their clusters, from the dots that it draws."""

import numpy as np
from sklearn.neighbors import NearestNeighbors


def dots_of(figure):
    """Return each cluster's dots in the figure's pixels, after checking that they are drawn."""
    figure.draw_without_rendering()
    (axes,) = figure.axes
    drawn = np.vstack([dots.get_offsets() for dots in axes.collections])
    linked = np.vstack([spot.points for spot in figure.hotspots])
    assert sorted(drawn.tolist()) == sorted(linked.tolist())
    return {spot.cluster: axes.transData.transform(spot.points) for spot in figure.hotspots}


def share_among_own(dots):
    """Return the share of the dots that have most of their 10 nearest dots in their cluster."""
    clusters = np.repeat(range(len(dots)), [len(each) for each in dots.values()])
    search = NearestNeighbors(n_neighbors=10).fit(np.vstack(list(dots.values())))
    nearest = search.kneighbors(return_distance=False)
    return ((clusters[nearest] == clusters[:, None]).sum(axis=1) > 5).mean()


def share_kept_near(dots, nearest):
    """Return how often a cluster's `nearest` is among the five whose mean dots are closest."""
    ids = np.array(list(dots))
    search = NearestNeighbors(n_neighbors=5).fit([each.mean(axis=0) for each in dots.values()])
    closest = ids[search.kneighbors(return_distance=False)]
    return np.mean([nearest[id_] in five for id_, five in zip(ids, closest, strict=True)])


def nearest_centroids(points, clusters):
    """Return, for each cluster, the cluster with the nearest centroid. Both ids are text."""
    ids = np.unique(clusters)
    search = NearestNeighbors(n_neighbors=1).fit([points[clusters == i].mean(axis=0) for i in ids])
    nearest = ids[search.kneighbors(return_distance=False)[:, 0]]
    return dict(zip(map(str, ids), map(str, nearest), strict=True))
