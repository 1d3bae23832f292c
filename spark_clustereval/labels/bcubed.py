"""BCubed (Bagga and Baldwin, 1998) in SQL, for the items of one cell, cluster or class.

An item's precision is n / a: the share of its cluster that has its label. Its recall is n / b: the
share of its class that is in its cluster. The two mirror each other, so each formula is written
once, for a group that is either a cluster or a class. The columns are those of `cells`.

The F1 of a whole clustering is not computed here. `histograms` sums the items' precision and
recall, and `worker.labels.bcubed.bcubed_f1` takes the harmonic mean of their means.
"""

from __future__ import annotations

from spark_clustereval.labels.cells import CREDITED

# The weight of a group's items that can earn anything.
EARNING = f"sum(IF({CREDITED}, double(mass), 0))"


def _peers(size: str, include_self: bool) -> str:
    """Return SQL for the number of items that an item is compared with, in a set of this size."""
    return size if include_self else f"({size} - 1)"


def item_score(side: str, include_self: bool) -> str:
    """Return SQL for the "precision" or the "recall" of each item of a cell.

    It is zero for rows under "no_credit", and null for rows that are left out.
    """
    size, counts = {"precision": ("a", "in_cluster"), "recall": ("b", "in_class")}[side]
    share = _share(_peers("n", include_self), size, "1D", include_self)
    return f"CASE WHEN {CREDITED} THEN {share} WHEN {counts} THEN 0D END"


def matches(include_self: bool) -> str:
    """Return SQL for a cell's pairs of items: the pairs that share both a cluster and a class."""
    return f"IF({CREDITED}, double(mass) * {_peers('n', include_self)}, 0)"


def group_score(size: str, include_self: bool) -> str:
    """Return SQL for the sum of a cluster's precisions, or of a class's recalls.

    All items of a group divide by the same size, so this needs no pass that puts the size on each
    cell. It reads the group's sum of `matches` as `matched`, and its `earning`.
    """
    return _share("matched", size, "earning", include_self)


def _share(shared: str, size: str, if_alone: str, include_self: bool) -> str:
    """Return SQL for `shared` over an item's peers, or `if_alone` if the item has no peer."""
    share = f"{shared} / {_peers(size, include_self)}"
    return share if include_self else f"IF({size} > 1, {share}, {if_alone})"


def f1_sql(precision: str, recall: str) -> str:
    """Return SQL for the harmonic mean of a precision and a recall, or 0 if both are 0."""
    return (
        f"IF({precision} + {recall} = 0, 0D, 2 * {precision} * {recall} / ({precision} + {recall}))"
    )
