"""Tables with a row for each input row, with values computed for its cluster and its label.

In come the rows of a `LabelState` and its cells (the counts for each pair of a cluster and a
label), which are joined by cluster and label. Out goes a lazy table, which `kinds.Labels.breakdown`
returns.
"""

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
    """Return each input row with its BCubed precision and recall."""
    include_self = state.options.include_self
    added = {f"bcubed_{side}": item_score(side, include_self) for side in ("precision", "recall")}
    kept = kept_columns(state.matched.df, breakdown.row_columns, added)
    cells = state.cells.frame
    state.require_whole_weights()
    return _joined(state, cells, kept, added, "left")


@computes
def suspect_labels(state: LabelState, breakdown: BreakdownOptions) -> DataFrame:
    """Return the rows whose label differs from the main label of a nearly pure cluster.

    A cluster is nearly pure if at least `min_purity` of its other items have the main label.
    """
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
    """Join each input row to the row of `cells` for its cluster and label, by the join type `how`.

    The result has the input's `kept` columns, and the `added` SQL expressions over `cells`.
    """
    df = state.matched.df
    options = state.options
    keys = cell_keys(df, options)
    if state.known_contingency is None:
        # The query would count the cells and read the rows in scans of their own.
        require_stable(df, [*keys.values(), ItemColumns.of(df, options).weight], state.changed())
    counts = state.check()
    # A join that lets nulls match takes longer, and most tables have none.
    has_nulls = counts.unclustered > 0 or counts.unlabelled > 0
    if not has_nulls:
        keys.pop("piece", None)
    aliases = {name: free_name(f"_cell_{name}", df) for name in (*keys, *added)}
    expressions = {name: name for name in keys} | added
    cell_values = cells.selectExpr(
        *(f"{sql} AS {aliases[name]}" for name, sql in expressions.items())
    )
    equal = (
        key.eqNullSafe(F.col(aliases[name])) if has_nulls else key == F.col(aliases[name])
        for name, key in keys.items()
    )
    cluster = F.col(aliases["cluster"])
    label = F.col(aliases["label"])
    same_hash = cell_hash(df, keys["cluster"], keys["label"]) == cell_hash(
        cell_values, cluster, label
    )
    condition: Column = reduce(lambda first, second: first & second, equal, same_hash)
    lost = keys["cluster"].isNotNull() & keys["label"].isNotNull() & cluster.isNull()
    values = (
        unless_lost(lost, F.col(aliases[column]), state.changed()).alias(column) for column in added
    )
    return df.join(cell_values, condition, how).select(*kept, *values)
