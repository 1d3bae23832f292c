"""Reads the items and the links that a task receives, which may be more than memory holds.

A group is the rows with one `group_id`, and is solved on its own. A row is an item if its `other`
is null, and otherwise a link from `key` to `other`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.group_chunks import group_chunks, owners_of
from spark_clustereval.worker.rows.spool import scratch_file

_ROWS_A_CHUNK = 50_000
_LINKS_AT_ONCE = 2**20
_LINK = np.dtype([("left", "i8"), ("right", "i8"), ("score", "f8")])


class Part:
    """The items and links of one or more values of `group_id`, with all the rows of each.

    The items are in memory, in the order of their keys. The links wait on the executor's disk.
    """

    def __init__(self, pieces: Iterable[pa.RecordBatch]) -> None:
        # The rows without a key or a score, the repeated keys, and the links to unknown items.
        self.faults = 0
        self._spool = scratch_file(2**24)
        keys = bytearray()
        sizes = bytearray()
        labels = []
        owners = None
        for piece in pieces:
            self.faults += piece["key"].null_count
            if piece["key"].null_count:
                piece = piece.filter(piece["key"].is_valid())
            is_link = np.asarray(piece["other"].is_valid())
            if is_link.any():
                self._add_links(piece if is_link.all() else piece.filter(pa.array(is_link)))
            if not is_link.all():
                items = piece.filter(pa.array(~is_link))
                keys += np.asarray(items["key"]).data
                if "label" in items.schema.names:
                    labels.append(items["label"])
                    sizes += np.asarray(items["size"]).astype(np.int32).data
                # Only a part of one piece can hold several groups.
                owners = owners_of(items)
                self.group_ids = items["group_id"].unique()
        self.keys = np.frombuffer(keys, np.int64)
        several = owners is not None and owners[-1] > 0
        order = np.argsort(self.keys) if labels or several else np.empty(0, int)
        self.keys.sort()
        self.faults += int(np.count_nonzero(self.keys[1:] == self.keys[:-1]))
        # Each item's position in `group_ids`, or None if there is only one group.
        self.owners = owners[order] if several and owners is not None else None
        # These three are as in `Graph`, or None without labels.
        self.classes = None
        self.labels = None
        self.class_sizes = None
        if labels:
            classes, self.labels = numbered(pa.chunked_array(labels))
            self.classes = classes[order]
            self.class_sizes = np.frombuffer(sizes, np.int32)[order]
        del labels
        # Arrow would otherwise keep this memory for itself.
        pa.default_memory_pool().release_unused()

    def _add_links(self, links: pa.RecordBatch) -> None:
        rows = np.zeros(len(links), _LINK)
        rows["left"] = np.asarray(links["key"])
        rows["right"] = np.asarray(links["other"])
        if "score" in links.schema.names:
            rows["score"] = np.asarray(links["score"])
        self._spool.write(rows.data)

    def positions(self, keys: Array) -> Array:
        """Return the position of each key among the items, or -1 if no item has it."""
        if not len(self.keys):
            return np.full(len(keys), -1, np.int32)
        # In order, the searches stay in the processor's cache.
        order = np.argsort(keys)
        positions = np.empty(len(keys), np.int32)
        wanted = keys[order]
        places = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        positions[order] = np.where(self.keys[places] == wanted, places, -1)
        return positions

    def links(self, cutoff: float = -np.inf) -> Iterator[tuple[Array, Array, Array]]:
        """Yield `left`, `right` and `scores` of the links that score at least `cutoff`, in batches.

        Only links between two different items of one group are kept. This can be called only once,
        and `faults` is complete only after the last batch.
        """
        with self._spool as spool:
            spool.seek(0)
            while True:
                data = spool.read(_LINKS_AT_ONCE * _LINK.itemsize)
                if not data:
                    return
                rows = np.frombuffer(data, _LINK)
                left = self.positions(rows["left"])
                right = self.positions(rows["right"])
                sound = (left >= 0) & (right >= 0) & ~np.isnan(rows["score"])
                self.faults += len(rows) - int(np.count_nonzero(sound))
                kept = sound & (left != right) & (rows["score"] >= cutoff)
                if self.owners is not None:
                    kept &= self.owners[left] == self.owners[right]
                yield left[kept], right[kept], rows["score"][kept]


def numbered(*columns: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """Return a code for each value of the columns laid end to end, and the distinct values.

    A code is a position among the distinct values, or -1 for a null.
    """
    joined = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    if pa.types.is_string(joined.type):
        joined = joined.cast(pa.large_string())
    encoded = joined.combine_chunks().dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def parts_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Part]:
    """Yield a few whole groups at a time, from rows that are sorted by `group_id`."""
    return map(Part, group_chunks(batches, _ROWS_A_CHUNK))
