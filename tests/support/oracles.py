"""Slow, literal definitions of the metrics, and small tables to try them on."""

from fractions import Fraction
from itertools import combinations

import bcubed
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics


def groups_of(text):
    """ "ab c" puts the items a and b in group 0, and c in group 1."""
    return {item: index for index, group in enumerate(text.split()) for item in group}


def partitions(spark, classes, clusters):
    label, cluster = groups_of(classes), groups_of(clusters)
    rows = [(item, cluster.get(item), label.get(item)) for item in sorted({*label, *cluster})]
    return table(spark, rows, "id string, prediction int, label int")


def table(spark, rows, schema):
    return spark.createDataFrame(rows, schema)


def labelled(spark, clusters, labels, **columns):
    return spark.createDataFrame(pd.DataFrame({"prediction": clusters, "label": labels, **columns}))


def points_table(spark, points, clusters, **columns):
    points = np.asarray(points, dtype=float).reshape(len(clusters), -1)
    frame = pd.DataFrame({"id": range(len(points)), "prediction": clusters, **columns})
    return spark.createDataFrame(frame.assign(features=points.tolist()))


def blobs(seed, rows, width=3, clusters=4, apart=2.0):
    rng = np.random.default_rng(seed)
    cluster = rng.integers(0, clusters, rows)
    centres = apart * rng.standard_normal((clusters, width))
    return centres[cluster] + rng.standard_normal((rows, width)), cluster


def item_bcubed(clusters, labels, include_self=True):
    """Each item's precision and recall, as fractions."""
    items = list(zip(clusters, labels, strict=True))
    skip = 0 if include_self else 1

    def share(item, side):
        peers = sum(other[side] == item[side] for other in items) - skip
        return Fraction(items.count(item) - skip, peers) if peers else Fraction(1)

    return [share(item, 0) for item in items], [share(item, 1) for item in items]


def muc_score(groups, others):
    """Vilain's definition: each group loses a link for every further piece that it is cut into."""
    members = [others[groups == group] for group in set(groups)]
    needed = sum(len(each) - 1 for each in members)
    return sum(len(each) - len(set(each)) for each in members) / needed if needed else 1.0


def trivial_f1(labels, include_self=True, groups=None):
    """Score all singletons, and one cluster in each group, item by item."""
    groups = [0] * len(labels) if groups is None else list(groups)
    classes = list(zip(groups, labels, strict=True))
    sides = (item_bcubed(each, classes, include_self) for each in (range(len(labels)), groups))
    means = ((sum(p) / len(p), sum(r) / len(r)) for p, r in sides)
    return float(max(2 * p * r / (p + r) for p, r in means))


def label_metrics(clusters, labels, include_self=True):
    clusters, labels = np.asarray(clusters), np.asarray(labels)
    precision, recall = (np.array(v, float) for v in item_bcubed(clusters, labels, include_self))
    by_class = np.array(
        [(precision[labels == c].mean(), recall[labels == c].mean()) for c in set(labels)]
    )
    cells = metrics.cluster.contingency_matrix(labels, clusters)
    (_, merged), (split, shared) = metrics.pair_confusion_matrix(labels, clusters)
    mutual = metrics.mutual_info_score
    p, r = precision.mean(), recall.mean()
    muc = muc_score(clusters, labels), muc_score(labels, clusters)
    trivial = trivial_f1(labels.tolist(), include_self)
    return {
        "bcubed_f1_trivial": trivial,
        "bcubed_f1_adjusted": (2 * p * r / (p + r) - trivial) / (1 - trivial or np.nan),
        "muc_precision": muc[0],
        "muc_recall": muc[1],
        "muc_f1": 2 * muc[0] * muc[1] / sum(muc) if sum(muc) else 0,
        "bcubed_precision": p,
        "bcubed_recall": r,
        "bcubed_f1": 2 * p * r / (p + r),
        "bcubed_precision_macro": by_class[:, 0].mean(),
        "bcubed_recall_macro": by_class[:, 1].mean(),
        "bcubed_f1_macro": np.mean([2 * x * y / (x + y) if x + y else 0 for x, y in by_class]),
        "best_cluster_recall_macro": (cells.max(axis=1) / cells.sum(axis=1)).mean(),
        "purity": cells.max(axis=0).sum() / len(labels),
        "inverse_purity": cells.max(axis=1).sum() / len(labels),
        "pairwise_precision": shared / (shared + merged),
        "pairwise_recall": shared / (shared + split),
        "pairwise_f1": 2 * shared / (2 * shared + merged + split),
        "rand": metrics.rand_score(labels, clusters),
        "adjusted_rand": metrics.adjusted_rand_score(labels, clusters),
        "fowlkes_mallows": metrics.fowlkes_mallows_score(labels, clusters),
        "mutual_info": mutual(labels, clusters),
        "normalized_mutual_info": metrics.normalized_mutual_info_score(labels, clusters),
        "adjusted_mutual_info": metrics.adjusted_mutual_info_score(labels, clusters),
        "homogeneity": metrics.homogeneity_score(labels, clusters),
        "completeness": metrics.completeness_score(labels, clusters),
        "v_measure": metrics.v_measure_score(labels, clusters),
        "variation_of_information": mutual(labels, labels)
        + mutual(clusters, clusters)
        - 2 * mutual(labels, clusters),
        "n_classes": len(cells),
    }


def entity_metrics(clusters, classes):
    """CEAF, LEA and the matched accuracy, from two lists of sets of items."""

    def best(similarity):
        weights = np.array([[similarity(one, other) for other in classes] for one in clusters])
        return weights[linear_sum_assignment(-weights)].sum()

    def links(group):
        return set(combinations(sorted(group), 2)) or {(*group, *group)}

    def lea(groups, others):
        theirs = set().union(*map(links, others))
        resolved = sum(len(each) * len(links(each) & theirs) / len(links(each)) for each in groups)
        return resolved / sum(map(len, groups))

    dice = best(lambda one, other: 2 * len(one & other) / (len(one) + len(other)))
    sides = {"ceaf_e": (dice / len(clusters), dice / len(classes))}
    sides["lea"] = lea(clusters, classes), lea(classes, clusters)
    return {"matched_accuracy": best(lambda a, b: len(a & b)) / sum(map(len, classes))} | {
        f"{kind}_{name}": value
        for kind, (p, r) in sides.items()
        for name, value in {"precision": p, "recall": r, "f1": 2 * p * r / (p + r or 1)}.items()
    }


def row_silhouettes(points, clusters, distance="euclidean"):
    """From direct differences, which do not cancel: a, b, the nearest cluster, the silhouette."""
    points = np.asarray(points, dtype=float).reshape(len(clusters), -1)
    names, own, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    distances = cdist(points, points, {"manhattan": "cityblock"}.get(distance, distance))
    np.fill_diagonal(distances, 0)
    sums = distances @ np.eye(len(names))[own]
    rows = np.arange(len(own))
    a = sums[rows, own] / np.maximum(sizes[own] - 1, 1)
    sums[rows, own] = np.inf
    b, nearest = (sums / sizes).min(axis=1), names[(sums / sizes).argmin(axis=1)]
    scored = (sizes[own] > 1) & (np.maximum(a, b) > 0)
    s = np.divide(b - a, np.maximum(a, b), out=np.zeros(len(a)), where=scored)
    return pd.DataFrame({"cluster": clusters, "a": a, "b": b, "nearest": nearest, "s": s})


def feature_metrics(points, clusters, distance="euclidean"):
    rows = row_silhouettes(points, clusters, distance)
    members = [points[clusters == c] for c in set(clusters)]
    centroids = np.array([each.mean(axis=0) for each in members])
    spreads = np.array([cdist(x, [c]).mean() for x, c in zip(members, centroids, strict=True)])
    gaps = cdist(centroids, centroids) + np.diag(np.full(len(members), np.inf))
    return {
        "silhouette": rows.s.mean(),
        "silhouette_macro": rows.groupby("cluster").s.mean().mean(),
        "davies_bouldin": ((spreads[:, None] + spreads) / gaps).max(axis=1).mean(),
        "calinski_harabasz": metrics.calinski_harabasz_score(points, clusters),
        "sse": sum(((each - each.mean(axis=0)) ** 2).sum() for each in members),
        "n_clusters": len(members),
    }


def assert_scores(scores, expected, rel=1e-9):
    expected = {name: float(value) for name, value in expected.items()}
    found = {name: scores[name] for name in expected}
    wrong = {
        name: (found[name], value)
        for name, value in expected.items()
        if not np.isclose(found[name], value, rtol=rel, atol=1e-12, equal_nan=True)
    }
    assert not wrong, f"(found, expected): {wrong}"


def overlapping_metrics(clusters, labels):
    """From python-bcubed."""
    sides = [dict(enumerate(map(set, sets))) for sets in (clusters, labels)]
    return {"bcubed_precision": bcubed.precision(*sides), "bcubed_recall": bcubed.recall(*sides)}


def noisy_labels(seed, rows=60, classes=6, clusters=9):
    rng = np.random.default_rng(seed)
    label = rng.integers(0, classes, rows)
    return np.where(rng.random(rows) < 0.5, label, rng.integers(0, clusters, rows)), label
