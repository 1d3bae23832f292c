"""Finding the partner of a drawn item by its place in a cluster, without listing any pairs.

An item has a new cluster of a items, and an old or baseline cluster of b items, and n items are in
both. A partner is any other item of either cluster. Its kind is "both", "new" or "old", by which of
the two clusters it is in.
"""

from __future__ import annotations

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.inputs.item_ids import item_id
from spark_clustereval.inputs.keys import key_of, text_of
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.sharing import local_table
from spark_clustereval.options import LabelOptions
from spark_clustereval.worker.rows.blocks import ALONE, POOLED


def placed_items(df: DataFrame, options: LabelOptions, baseline_col: str | None) -> DataFrame:
    """Return each item's `id`, its `new` and `old` cluster, and the sizes n, a and b.

    `new_place` and `old_place` number the item within each of its clusters, from 1. The n items
    that share both clusters stand together there, from `new_start` and from `old_start` on.
    """
    ids = item_id(df, options.id_col)
    id_text = text_of(ids.column, ids.type)
    alone = F.concat(F.lit(ALONE), id_text)
    if_none = {"singletons": alone, "one_cluster": F.lit(POOLED)}.get(
        options.unclustered_with_labels, F.lit(None)
    )

    def keys(name: str, option: str) -> Column:
        return F.coalesce(key_of(cluster_field(df, options, name, option)), if_none)

    old = alone if baseline_col is None else keys(baseline_col, "baseline_col")
    new = keys(options.cluster_col, "cluster_col")
    items = df.select(id_text.alias("id"), new.alias("new"), old.alias("old")).dropna()
    columns = {"n": F.count("*").over(Window.partitionBy("new", "old"))}
    for side, other, size in (("new", "old", "a"), ("old", "new", "b")):
        cluster = Window.partitionBy(side)
        columns[size] = F.count("*").over(cluster)
        columns[f"{side}_place"] = F.row_number().over(cluster.orderBy(other, "id"))
        columns[f"{side}_start"] = F.rank().over(cluster.orderBy(other))
    return items.withColumns(columns)


def partner_place(item: Row, number: int) -> tuple[str, str, int]:
    """Return where an item's partner stands: "new" or "old", the cluster, and the place in it.

    `item` is a row of `placed_items` with a `kind` of partner. `number` picks one of the partners
    of that kind, counted from 0.
    """
    if item.kind == "both":
        place = item.new_start + number
        if place >= item.new_place:
            # An item is not its own partner.
            place += 1
        return "new", item.new, place
    # The items that share both clusters with this item are partners of the other kind.
    skipped = item.n if number + 1 >= item[f"{item.kind}_start"] else 0
    return item.kind, item[item.kind], number + 1 + skipped


def ids_at(items: DataFrame, places: set[tuple[str, str, int]]) -> dict[tuple[str, str, int], str]:
    """Return the id of the item at each of the places that `partner_place` gave."""
    kinds = {"side": T.StringType(), "cluster": T.StringType(), "place": T.IntegerType()}
    wanted = local_table(items.sparkSession, sorted(places), kinds)
    sides = (
        f"named_struct('side', '{side}', 'cluster', {side}, 'place', {side}_place)"
        for side in ("new", "old")
    )
    listed = items.selectExpr("id", f"inline(array({', '.join(sides)}))")
    rows = listed.join(F.broadcast(wanted), list(kinds)).select(*kinds, "id").collect()
    return {(side, cluster, place): id_ for side, cluster, place, id_ in rows}
