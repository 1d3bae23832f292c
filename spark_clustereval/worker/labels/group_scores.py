"""Tells when a score with labels is undefined, and scores many groups' clusterings in one task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from spark_clustereval.definitions import METRICS, OF_DOING_NOTHING, Metric
from spark_clustereval.worker.arrays import Array, run_starts

# Importing these modules registers their metrics.
from spark_clustereval.worker.labels import bcubed, entities, information, pair_counting, purity  # noqa: F401
from spark_clustereval.worker.labels.totals import LabelTotals, TotalsPlan, totals_of
from spark_clustereval.worker.rows.group_chunks import group_chunks, owners_of

MATCHED = ("matched_accuracy", "ceaf_e_precision", "ceaf_e_recall", "ceaf_e_f1")
# The only scores that have a standard meaning for rows under "no_credit".
_OF_THE_CONLL_SCORER = (
    "bcubed_precision",
    "bcubed_recall",
    "bcubed_f1",
    "bcubed_fbeta",
    *OF_DOING_NOTHING,
    *(name for name in METRICS if name.startswith(("muc_", "ceaf_", "lea_"))),
)
_RECORDS_A_CHUNK = 2**16


def obstacles(metric: Metric, include_self: bool) -> list[str]:
    """Return the fields of `LabelTotals` that must be 0 for the metric to be defined.

    The main cause comes first.
    """
    causes = []
    if metric.name.startswith("bcubed_") and not include_self:
        causes.append("fractional")
    if metric.needs == "labels" and metric.name not in _OF_THE_CONLL_SCORER:
        causes.append("uncredited")
    if metric.whole_weights:
        causes.append("fractional")
    if metric.name in MATCHED:
        causes += ["too_many_cells", "too_tangled"]
    return causes


def score_groups(
    batches: Iterable[pa.RecordBatch],
    plan: TotalsPlan,
    formulas: Mapping[str, tuple[Callable[[LabelTotals], Any], list[str]]],
    fields: list[str],
) -> Iterator[pa.RecordBatch]:
    """Turn the records of size histograms, sorted by `group_id`, into a row for each group.

    The row has the group's id, the labels that were sampled to check their spelling, these `fields`
    of its `LabelTotals`, and the value of each metric. `formulas` maps a metric's name to its
    function and its `obstacles`.
    """
    for chunk in group_chunks(batches, _RECORDS_A_CHUNK):
        records = pa.Table.from_batches(list(chunk))
        owners = owners_of(records)
        totals = totals_of(records, owners, plan)
        columns = [records["group_id"].take(run_starts(owners)).combine_chunks()]
        columns.append(_spellings(records, owners))
        columns += [pa.array(getattr(totals, field)) for field in fields]
        for name, (formula, causes) in formulas.items():
            columns.append(_of_each_group(name, formula, causes, totals))
        yield pa.RecordBatch.from_arrays(columns, list(map(str, range(len(columns)))))


def _of_each_group(
    name: str, formula: Callable[[LabelTotals], Any], causes: list[str], totals: LabelTotals
) -> pa.Array:
    """Return the metric's value for each group, or null where it is undefined.

    That is where the group has nothing to score, or a field of `totals` named in `causes` is not 0.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.asarray(formula(totals), float)
    if name == "noise_share":
        return pa.array(values)
    is_empty = (totals.clusters == 0) | (totals.classes == 0)
    if name in _OF_THE_CONLL_SCORER:
        # Under "no_credit" a group may have only classes, or only clusters. It earns 0 on that
        # side, and so in F.
        values = np.where(is_empty, 0.0, values)
        sides = {"precision": totals.clusters, "recall": totals.classes}
        is_empty = sides.get(name.rpartition("_")[2], totals.clusters + totals.classes) == 0
    blocked = np.any([is_empty, *(getattr(totals, cause) > 0 for cause in causes)], axis=0)
    return pa.array(values, mask=blocked)


def _spellings(records: pa.Table, owners: Array) -> pa.Array:
    """Return, for each group, the list of labels that were sampled to check their spelling."""
    texts = pa.array([], pa.string())
    drawn = np.zeros(len(owners), bool)
    if "spelling" in records.schema.names:
        texts = records["spelling"].combine_chunks().cast(pa.string())
        drawn = np.asarray(texts.is_valid())
        texts = texts.drop_null()
    bounds = owners[drawn].searchsorted(np.arange(owners[-1] + 2))
    return pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), texts)
