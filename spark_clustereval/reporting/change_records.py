"""The two queries behind a comparison's merges and splits: their verdicts, and their records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.groups import group_field
from spark_clustereval.inputs.keys import from_text, with_text_ids
from spark_clustereval.inputs.sharing import shuffled_once
from spark_clustereval.labels.comparison_pairs import change_cells, change_keys, judged_cells
from spark_clustereval.labels.comparison_tables import ChangeTables
from spark_clustereval.reporting.group_records import position_among, texts_of

_PIECES = 4
_LABELS_A_PIECE = 2
_CHANGES_A_GROUP = 3
_FACTS = ("size", "moved", "judged", "matching", "verdict")


def tally_and_largest(tables: ChangeTables, count: int) -> tuple[list[Row], list[Row]]:
    """Return, from one scan, how many changes each `kind` and `verdict` has, and their largest.

    A change is a merge or a split. Its ids are texts.
    """
    keys = change_keys(tables)
    cells = judged_cells(tables, change_cells(tables, tables.rows))
    changes = cells.groupBy(*keys).agg(*(F.max(name).alias(name) for name in _FACTS))
    changes = shuffled_once(changes, "size", *keys)
    tally = changes.groupBy("kind", "verdict").agg(F.count("*").alias("changes"))
    order = Window.partitionBy("kind", "verdict").orderBy(F.desc("moved"), *keys)
    largest = changes.withColumn("rank", F.row_number().over(order)).where(f"rank <= {count}")
    largest = with_text_ids(largest, *tables.options.group_keys, "merged", "split")
    rows = largest.unionByName(tally, allowMissingColumns=True).collect()
    listed = sorted((row for row in rows if row.rank), key=lambda row: (-row.moved, row.rank))
    return [row for row in rows if not row.rank], listed


def listed_cells(
    tables: ChangeTables,
    changes: Sequence[Row],
    directions: Mapping[str, int],
    columns: Sequence[Column],
) -> list[Row]:
    """Return, from one scan, the main cells of these changes and of a few in each of some groups.

    A cell has its change's position in `changes` as `change`. For a group of `directions`, it has
    the group's position as `group`, and as `place` the rank of its change among those that moved
    most pairs in that direction. `examples` holds `columns` for up to two of the cell's rows.
    """
    options = tables.options
    rows = tables.rows
    new, old = tables.runs
    group = group_field(rows, options) if options.is_grouped else None

    def position(merged: Column, split: Column, group_id: Column, by_kind: bool) -> Column:
        places = []
        for place, change in enumerate(changes):
            if change.kind == "merges":
                is_it = merged.eqNullSafe(from_text(F.lit(change.merged).cast("string"), new.type))
            else:
                is_it = split.eqNullSafe(from_text(F.lit(change.split).cast("string"), old.type))
            if group is not None:
                is_it &= group_id == from_text(F.lit(change.group_id), group.type)
            if by_kind:
                is_it &= F.col("kind") == change.kind
            places.append(F.when(is_it, place))
        return F.coalesce(*places)

    group_id = F.lit(None) if group is None else group.column
    is_needed = position(new.column, old.column, group_id, by_kind=False).isNotNull()
    if group is not None:
        is_needed |= position_among(group, list(directions)).isNotNull()
    cells = change_cells(tables, rows.where(is_needed), texts_of(columns))
    change = position(F.col("merged"), F.col("split"), F.col("group_id"), by_kind=True)
    in_group = F.lit(None).cast("int")
    if group is not None:
        in_group = position_among(find(cells, "group_id", "group_col"), list(directions))
    # The filter on the rows leaves parts of other clusters, which must not be judged.
    cells = cells.withColumns({"change": change, "group": in_group})
    cells = judged_cells(tables, cells.where("change IS NOT NULL OR `group` IS NOT NULL"))
    cells = _main_cells(cells, change_keys(tables))
    place = F.lit(None).cast("int")
    if directions:
        place = F.when(F.col("group").isNotNull(), _place_in_group(tables, directions))
    cells = cells.withColumn("place", place).withColumn(
        "place", F.expr(f"IF(place <= {_CHANGES_A_GROUP}, place, NULL)")
    )
    cells = with_text_ids(cells.where("change IS NOT NULL OR place IS NOT NULL"), "new", "old")
    kept = ("change", "group", "place", "kind", "new", "old", "piece", "piece_size", "cell")
    found = cells.select(*kept, *_FACTS, "mass", "examples").collect()
    return sorted(found, key=lambda cell: (cell.piece, cell.cell))


def _main_cells(cells: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Keep the largest cells of each change's largest pieces. Those with labels come first."""
    piece = Window.partitionBy(*keys, "new", "old")
    cells = cells.withColumns(
        {
            "piece_size": F.sum("mass").over(piece),
            "lacks_labels": F.min(F.isnull("truth")).over(piece),
            "cell": F.row_number().over(piece.orderBy(F.isnull("truth"), F.desc("mass"), "truth")),
        }
    )
    order = Window.partitionBy(*keys).orderBy("lacks_labels", F.desc("piece_size"), "new", "old")
    cells = cells.withColumn("piece", F.dense_rank().over(order))
    return cells.where(f"piece <= {_PIECES} AND cell <= {_LABELS_A_PIECE}")


def _place_in_group(tables: ChangeTables, directions: Mapping[str, int]) -> Column:
    """Rank a group's changes by their right pairs less their wrong ones, or the other way round."""
    direction = F.array(*map(F.lit, directions.values()))[F.col("group")]
    gain = F.expr("(2 * matching - judged) * IF(kind = 'merges', 1, -1)")
    order: list[Column | str] = [F.desc("moved"), *change_keys(tables)]
    by_gain = (direction * gain).desc()
    return F.dense_rank().over(Window.partitionBy("group_id").orderBy(by_gain, *order))
