"""The few sums that every score with labels is a formula of, and how histograms give them.

Spark reduces a table to histograms of the sizes of its classes, clusters and cells. A record is one
row of those histograms: it stands for all the classes, clusters or cells of one size. Its `side`
tells which histogram it belongs to, and its `mass` is their total weight.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_clustereval.results.cluster_sizes import ClusterSizes
from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.labels.expected_mutual_info import expected_information
from spark_clustereval.worker.labels.histogram_records import Records, as_integers

# The sides. `ALL_CLUSTERS` includes rows that only the scores with labels leave out. `LONE_CLASSES`
# are the classes of one that rows without a label make. `LISTED` records are single cells, which
# are kept with their ids.
CLASSES = 0
CLUSTERS = 1
ALL_CLUSTERS = 2
LONE_CLASSES = 3
LISTED = 4
ENTITIES = 5
# The clusters of one that rows without a cluster make, and each class's total of such rows.
LONE_CLUSTERS = 6
NOISE_OF_CLASSES = 7
# The side of a cell is `CELLS` plus these bits, which tell the faults of its rows.
CELLS = 64
UNSCORED = 1
UNCLUSTERED = 4
UNLABELLED = 8
SMALL = 16
# The bits from this one up hold the cell's `signs`.
SIGNS = 2**7
# The totals that take a query of their own, and arrive as records of the side ENTITIES.
OF_ENTITIES = (
    "resolved_precision",
    "resolved_recall",
    "matched_items",
    "matched_likeness",
    "too_many_cells",
    "too_tangled",
)
# These mean nothing for several clusterings taken together. The other totals add up, or are maxima.
OF_ONE_CLUSTERING = (
    "apart_pairs",
    "cluster_entropy",
    "class_entropy",
    "cell_entropy",
    "expected_information",
    "entropy_clusters",
    "entropy_cells",
)


class TotalsPlan(NamedTuple):
    """The options that decide how histograms are added up to `LabelTotals`."""

    # By default, noise is not counted among the clusters. It is scored as singletons, except in
    # the entropies, where it is one cluster.
    noise_is_no_cluster: bool
    # The bits of the faults whose rows count on one side only, under "no_credit".
    uncredited: int
    beta: float
    # Whether to work out the information that chance would give, which takes time.
    with_chance: bool
    include_self: bool = True


class LabelTotals(NamedTuple):
    """The sums that the scores with labels are computed from.

    Each field is a number for one clustering, or an array with a number for each of many.
    """

    # Rows: all of them, and those with each fault.
    rows: Any
    unclustered: Any
    unlabelled: Any
    small_class_rows: Any
    bad_weight: Any
    zero_weight: Any
    fractional: Any
    uncredited: Any
    signs: Any
    # The rows of the table of cells.
    n_cells: Any
    # The weight of the items that have a precision, that have a recall, and that have both.
    clustered: Any
    labelled: Any
    credited: Any
    # The part of `clustered` that is noise, under the default policy.
    scored_noise: Any
    # The number of clusters and classes that are scored, and of the cells in which they meet.
    clusters: Any
    classes: Any
    cells: Any
    largest_class: Any
    # Sums over the items.
    precision: Any
    recall: Any
    top: Any
    purity: Any
    # What doing nothing would give: the recall of singletons, and the precision of one cluster.
    singletons_recall: Any
    one_cluster_precision: Any
    # Sums over the classes.
    precision_macro: Any
    recall_macro: Any
    f1_macro: Any
    top_macro: Any
    # Pairs of items: together on both sides, in a cluster only, in a class only, and on neither.
    right_pairs: Any
    wrong_pairs: Any
    missed_pairs: Any
    apart_pairs: Any
    # The clusters and the cells that the entropies are of, in which noise may be one cluster.
    entropy_clusters: Any
    entropy_cells: Any
    cluster_entropy: Any
    class_entropy: Any
    cell_entropy: Any
    expected_information: Any
    # The fields of `sizes`. They include the rows that only the scores with labels leave out.
    real_clusters: Any
    singletons: Any
    largest: Any
    weight: Any
    noise: Any
    # LEA's sums over the items, the weights of two best matchings, and what stopped those.
    resolved_precision: Any
    resolved_recall: Any
    matched_items: Any
    matched_likeness: Any
    too_many_cells: Any
    too_tangled: Any
    beta: float

    @property
    def sizes(self) -> ClusterSizes:
        return ClusterSizes(
            self.real_clusters, self.singletons, self.largest, self.weight, self.noise
        )

    @property
    def counts(self) -> LabelTotals:
        """This object itself, so that a formula can read `counts.rows` from it.

        The state of the scores from features has its counts of rows under that name too.
        """
        return self

    @property
    def identical(self) -> Any:
        """Whether the clusters and the classes are the same partition."""
        return (self.clusters == self.cells) & (self.classes == self.cells) & (self.uncredited == 0)

    def share(self, part: Any, whole: Any) -> Array:
        """Return `part / whole`, guarded against rounding.

        The share is never above 1, and is exactly 1 if the clusters are the classes.
        """
        return np.where(self.identical, 1.0, np.minimum(1.0, quotient(part, whole, np.nan)))

    def only(self) -> LabelTotals:
        """Return the totals of a single clustering with plain numbers in place of arrays."""
        return LabelTotals(*(np.asarray(field).item() for field in self))


def _with_noise_as_one_cluster(everything: Records) -> tuple[Records, Records]:
    """Return the clusters and the cells, with all noise in one cluster.

    As singletons, noise rows would tell their classes exactly, and so would count as information.
    """
    side = everything["side"].astype(np.int64)
    lone = everything.where(side == LONE_CLUSTERS)
    clusters = everything.where(side == CLUSTERS).with_parts(lone.total(lone.masses))
    # A noise row without a label is a class of its own, so it remains a cell of its own.
    is_merged = side & (UNCLUSTERED | UNLABELLED) == UNCLUSTERED
    is_kept = (side >= CELLS) & (side & UNSCORED == 0) & ~is_merged
    return clusters, everything.where(is_kept | (side == NOISE_OF_CLASSES))


def totals_of(table: pa.Table | pa.RecordBatch, owners: Array, plan: TotalsPlan) -> LabelTotals:
    """Add the rows of the size histograms in `table` up to the totals behind the scores.

    `owners` gives the number of each row's clustering, in rising order. Each total is an array with
    a value for each clustering.
    """
    columns = {
        name: np.nan_to_num(np.asarray(table[name], dtype=float))
        for name in table.schema.names
        if name not in ("group_id", "listed", "spelling")
    }
    everything = Records(columns, owners, int(owners.max(initial=0)) + 1)
    side = everything["side"].astype(np.int64)
    named = everything.where(side == CLASSES)
    lone = everything.where(side == LONE_CLASSES)
    classes = everything.where((side == CLASSES) | (side == LONE_CLASSES))
    is_cluster = (side == CLUSTERS) | (side == LONE_CLUSTERS)
    clusters = everything.where(is_cluster)
    all_cells = everything.where(side >= CELLS)
    faults = side[side >= CELLS]
    cells = all_cells.where(faults & UNSCORED == 0)
    has_all = everything.total(side == ALL_CLUSTERS)[owners] > 0
    sized = everything.where(np.where(has_all, side == ALL_CLUSTERS, is_cluster))
    noise = all_cells.where((faults & UNCLUSTERED > 0) & plan.noise_is_no_cluster)
    entities = everything.where(side == ENTITIES)

    def rows_with(fault: int) -> Array:
        """Count the rows whose cells have any of the bits of `fault`."""
        return all_cells.total(all_cells["rows"] * (faults & fault > 0))

    def alone(among: Records) -> Array:
        """Return the total weight of the clusters or classes of size 1 among these records."""
        return among.total(among["mass"] * (among["size"] == 1))

    credited = cells.total(cells.masses)
    fractional = all_cells.total("fractional")
    # Python's integers keep the counts of pairs exact at any size.
    whole = np.int64 if all_cells.total("mass").max() < 2**31 else object
    predicted = clusters.pairs(whole)
    true = classes.pairs(whole)
    shared = cells.pairs(whole)
    items = as_integers(np.rint(credited), whole)
    uncredited = rows_with(plan.uncredited)
    entropy_clusters = clusters
    entropy_cells = cells
    if plan.noise_is_no_cluster:
        entropy_clusters, entropy_cells = _with_noise_as_one_cluster(everything)
    chance = np.full(everything.count, np.nan)
    if plan.with_chance:
        has_chance = fractional + uncredited == 0
        first = entropy_clusters.where(has_chance[entropy_clusters.owners])
        second = classes.where(has_chance[classes.owners])
        chance = expected_information(first.histograms(), second.histograms(), everything.count)
    # An item that is alone in its class has a recall of 1, unless it earns nothing at all.
    earning = lone.total("earning")
    lone_classes = lone.total(lone.copies)
    labelled = classes.total(classes.masses)
    if plan.include_self:
        singletons_recall = classes.total(classes.copies)
        squares = classes.total(classes.masses * classes["size"])
        one_cluster_precision = quotient(squares, labelled, 0)
    else:
        singletons_recall = alone(classes)
        peers = quotient(2 * true.astype(float), labelled - 1, 0)
        # The only item of a group has a precision of 1.
        one_cluster_precision = np.where(labelled == 1, 1.0, peers)
    return LabelTotals(
        rows=all_cells.total("rows"),
        unclustered=rows_with(UNCLUSTERED),
        unlabelled=rows_with(UNLABELLED),
        small_class_rows=rows_with(SMALL),
        bad_weight=all_cells.total("bad_weight"),
        zero_weight=all_cells.total("zero_weight"),
        fractional=fractional,
        uncredited=uncredited,
        signs=all_cells.reduced(np.bitwise_or, faults // SIGNS),
        n_cells=all_cells.total("matched"),
        clustered=clusters.total(clusters.masses),
        labelled=labelled,
        credited=credited,
        scored_noise=everything.where(side == LONE_CLUSTERS).total("mass"),
        clusters=clusters.total(clusters.copies),
        classes=classes.total(classes.copies),
        cells=cells.total(cells.copies),
        largest_class=classes.reduced(np.maximum, classes["size"]),
        precision=classes.total("precision"),
        recall=named.total("recall") + earning,
        top=named.total("top") + earning,
        purity=clusters.total("matched"),
        singletons_recall=singletons_recall,
        one_cluster_precision=one_cluster_precision,
        precision_macro=named.total("precision_macro") + lone.total("lone_precision"),
        recall_macro=named.total("recall_macro") + lone_classes,
        f1_macro=named.total("f1_macro") + lone.total("lone_f1"),
        top_macro=named.total("top_macro") + lone_classes,
        right_pairs=shared.astype(float),
        wrong_pairs=(predicted - shared).astype(float),
        missed_pairs=(true - shared).astype(float),
        apart_pairs=(items * (items - 1) // 2 - predicted - true + shared).astype(float),
        entropy_clusters=entropy_clusters.total(entropy_clusters.copies),
        entropy_cells=entropy_cells.total(entropy_cells.copies),
        cluster_entropy=entropy_clusters.entropy(),
        class_entropy=classes.entropy(),
        cell_entropy=entropy_cells.entropy(),
        expected_information=chance,
        real_clusters=sized.total(sized.copies) - noise.total(noise.copies),
        singletons=alone(sized) - alone(noise),
        largest=sized.reduced(np.maximum, np.maximum(sized["largest"], sized["size"])),
        weight=sized.total("mass") - noise.total("mass"),
        noise=noise.total("mass"),
        **{name: entities.total(name) for name in OF_ENTITIES},
        beta=plan.beta,
    )
