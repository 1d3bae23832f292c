"""BCubed (Bagga and Baldwin, 1998) in SQL, for the items of one cell, cluster or class.

A cell is the n items that share a cluster, of size a, and a class, of size b. An item's precision
is n / a: the share of its cluster that has its label. Its recall is n / b: the share of its class
that is in its cluster. The two mirror each other, so each formula is written once, for a group that
is either a cluster or a class. The columns are those of `cells`.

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
    """Return SQL for the "precision" or the "recall" of each item of a cell, as `side` says.

    It is 0 for a row that the policy "no_credit" counts on this side although it lacks its other
    id, and null for a row that does not count on this side.
    """
    size, counts = {"precision": ("a", "in_cluster"), "recall": ("b", "in_class")}[side]
    share = _share(_peers("n", include_self), size, "1D", include_self)
    return f"CASE WHEN {CREDITED} THEN {share} WHEN {counts} THEN 0D END"


def matches(include_self: bool) -> str:
    """Return SQL for the number of ordered pairs of items in a cell, which share cluster and class.

    With `include_self`, each item is also paired with itself.
    """
    return f"IF({CREDITED}, double(mass) * {_peers('n', include_self)}, 0)"


def group_score(size: str, include_self: bool) -> str:
    """Return SQL for the sum of the precisions in a cluster, or of the recalls in a class.

    `size` is SQL for the size of that cluster or class. All its items divide by it, so this needs
    no pass that puts the size on each cell. The query must have the columns `matched` and
    `earning`: the sum of `matches`, and `EARNING`, over the cells of the cluster or class.
    """
    return _share("matched", size, "earning", include_self)


def _share(shared: str, size: str, if_alone: str, include_self: bool) -> str:
    """Return SQL that divides `shared` by the number of items that an item is compared with.

    That is `size`, less 1 without `include_self`. If no item is left, the result is `if_alone`.
    """
    share = f"{shared} / {_peers(size, include_self)}"
    return share if include_self else f"IF({size} > 1, {share}, {if_alone})"


def f1_sql(precision: str, recall: str) -> str:
    """Return SQL for the harmonic mean of a precision and a recall, or 0 if both are 0."""
    return (
        f"IF({precision} + {recall} = 0, 0D, 2 * {precision} * {recall} / ({precision} + {recall}))"
    )
