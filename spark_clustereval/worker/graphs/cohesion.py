"""How well the scored pairs hold each cluster together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.graphs.forests import Clusters
from spark_clustereval.worker.graphs.graph import whole_graph
from spark_clustereval.worker.graphs.parts import parts_of

COHESION = "size long, mean_score double, weakest_link double"


def cohesion(batches: Iterable[pa.RecordBatch], lowest: float) -> Iterator[pa.RecordBatch]:
    """Yield the id and the columns of `COHESION` for each cluster of several items.

    `group_id` names the cluster. The mean score is over all its pairs, and the weakest link is the
    lowest score in its maximum spanning tree. A pair without a score counts as `lowest`.
    """
    for part in parts_of(batches):
        graph = whole_graph(part)
        count = len(part.group_ids)
        owners = np.zeros(len(part.keys), int) if part.owners is None else part.owners
        sizes = np.bincount(owners)
        link_owners = owners[graph.left]
        pairs = np.maximum(sizes * (sizes - 1) / 2, 1)
        unscored = pairs - np.bincount(link_owners, minlength=count)
        totals = (
            np.bincount(link_owners, graph.scores, count) + np.where(unscored, lowest, 0) * unscored
        )
        forest = Clusters(len(part.keys)).link(graph.left, graph.right, in_order=True)
        weakest = np.full(count, np.inf)
        np.minimum.at(weakest, link_owners[forest], graph.scores[forest])
        weakest[np.bincount(link_owners[forest], minlength=count) < sizes - 1] = lowest
        columns = [part.group_ids, *map(pa.array, (sizes, totals / pairs, weakest))]
        yield pa.record_batch(columns, list("abcd")).filter(pa.array(sizes > 1))
