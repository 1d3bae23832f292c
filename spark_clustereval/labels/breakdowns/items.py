"""The input's own rows, with what their cell says about them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.definitions import computes
from spark_clustereval.inputs.changes import require_stable, unless_lost
from spark_clustereval.inputs.columns import free_name, kept_columns
from spark_clustereval.inputs.policies import ItemColumns
from spark_clustereval.labels.bcubed import item_score
from spark_clustereval.labels.cells import CREDITED, cell_hash, cell_keys, largest, over_cluster
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import BreakdownOptions


@computes
def per_item(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    include_self = state.options.include_self
    added = {f"bcubed_{side}": item_score(side, include_self) for side in ("precision", "recall")}
    kept = kept_columns(state.matched.df, breakdown.row_columns, added)
    cells = state.cells.frame
    state.require_whole_weights()
    return _joined(state, cells, kept, added, "left")


@computes
def suspect_labels(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    purity = "top / (a - least(n, 1))"
    added = {"suggested_label": "main.id", "cluster_purity": purity, "cluster_size": "a"}
    kept = kept_columns(state.matched.df, breakdown.row_columns, added)
    main = f"{largest('n', 'label', CREDITED)} {over_cluster(state.options)} AS main"
    suspects = (
        # A singleton has no others, and the pool of unclustered rows is no evidence.
        state.cells.frame.where("cluster IS NOT NULL")
        .selectExpr("*", main)
        .where(f"IF({CREDITED} AND top > n, {purity} >= {float(breakdown.min_purity)}D, false)")
    )
    return _joined(state, suspects, kept, added, "inner")


def _joined(
    state: LabelState, cells: DataFrame, kept: Sequence[Column], added: dict[str, str], how: str
) -> DataFrame:
    """Return the `kept` columns of each row, and the `added` SQL expressions of its cell."""
    df = state.matched.df
    options = state.options
    keys = cell_keys(df, options)
    if state.known_contingency is None:
        # The query would count the cells and read the rows in scans of their own.
        require_stable(df, [*keys.values(), ItemColumns.of(df, options).weight], state.changed())
    counts = state.check()
    # A join that lets nulls match takes longer, and most tables have none.
    nulls = counts.unclustered or counts.unlabelled
    if not nulls:
        keys.pop("piece", None)
    theirs = {name: free_name(f"_cell_{name}", df) for name in (*keys, *added)}
    expressions = {name: name for name in keys} | added
    found = cells.selectExpr(*(f"{sql} AS {theirs[name]}" for name, sql in expressions.items()))
    equal = (
        key.eqNullSafe(F.col(theirs[name])) if nulls else key == F.col(theirs[name])
        for name, key in keys.items()
    )
    cluster = F.col(theirs["cluster"])
    label = F.col(theirs["label"])
    same_hash = cell_hash(df, keys["cluster"], keys["label"]) == cell_hash(found, cluster, label)
    condition: Column = reduce(lambda first, second: first & second, equal, same_hash)
    lost = keys["cluster"].isNotNull() & keys["label"].isNotNull() & cluster.isNull()
    values = (unless_lost(lost, F.col(theirs[n]), state.changed()).alias(n) for n in added)
    return df.join(found, condition, how).select(*kept, *values)
