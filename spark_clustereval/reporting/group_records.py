"""The records that open beneath a listed group, chosen so that its errors show."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from spark_clustereval.definitions import METRICS
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.features.groups.breakdowns import rows_with_silhouettes
from spark_clustereval.features.groups.state import GroupedFeatures
from spark_clustereval.inputs.columns import Field, has_column, names_in, weight_column
from spark_clustereval.inputs.examples import MAX_LENGTH, Lookup, ShownColumns, shown_columns
from spark_clustereval.inputs.groups import group_field
from spark_clustereval.inputs.keys import from_text, with_text_ids
from spark_clustereval.labels.bcubed import item_score
from spark_clustereval.labels.cells import apply_policies, cell_keys, with_sizes
from spark_clustereval.labels.grouped import GroupedLabels
from spark_clustereval.labels.kinds import Labels, Memberships
from spark_clustereval.options import BreakdownOptions, LabelOptions
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.page import Table
from spark_clustereval.reporting.wording import clipped, shown

# A group shows so many clusters and so many classes, and each of them so many of its cells.
_FAULTS = 2
_CELLS = 3
_WORST_FITTING = 8


def position_among(ids: Field, keys: Sequence[str]) -> Column:
    """Return the position of a row's id among ids that `text_of` has spelt, or else null."""
    places = (
        F.when(ids.column == from_text(F.lit(key), ids.type), place)
        for place, key in enumerate(keys)
    )
    return F.coalesce(*places, F.lit(None).cast("int"))


def texts_of(columns: Sequence[Column]) -> Column:
    """Return the columns as one array of texts, each cut just past the length that is shown."""
    cut = (F.substring(column.cast("string"), 1, MAX_LENGTH + 1) for column in columns)
    return F.array(*cut).cast("array<string>")


class GroupRecords:
    """Fetches a few records of each listed group, in one scan for each metric that has a list."""

    def __init__(
        self, labels: Labels, features: GroupedFeatures | None, asked: BreakdownOptions
    ) -> None:
        """Refuse a wrong `show_cols` now, before the groups are scored."""
        self._labels = labels
        self._features = features
        self._asked = asked
        self._columns = _columns_of(labels.matched.df, labels.options, asked)
        self.names_the_rows = bool(labels.options.id_col or asked.show_cols)

    @property
    def how_to_name_the_rows(self) -> str:
        """The sentence for a page whose records have only their clusters and labels."""
        options = option_text("id_col")
        if not isinstance(self._labels, Memberships):
            options += f" or {option_text('show_cols')}"
        return f"To tell which records a group opens to, give {options}."

    def of(self, metric: str, keys: Sequence[str]) -> dict[str, list[Table]]:
        """Return the tables of records for each group, by its id as `text_of` spells it."""
        keys = list(dict.fromkeys(keys))
        if not keys:
            return {}
        if METRICS[metric].needs == "labels" and isinstance(self._labels, GroupedLabels):
            tables = self._with_errors(keys)
        elif self._features is not None and _has_row_silhouettes(self._features):
            tables = self._worst_fitting(self._features, keys)
        else:
            tables = self._any_rows(keys)
        return dict(zip(keys, tables, strict=True))

    def _with_errors(self, keys: Sequence[str]) -> list[list[Table]]:
        """Return each group's clusters that lose most precision, and classes most recall."""
        df = self._labels.matched.df
        options = self._labels.options
        columns = cell_keys(df, options)
        columns["group_id"] = position_among(group_field(df, options), keys)
        items = df.select(
            *(column.alias(name) for name, column in columns.items()),
            weight_column(df, options.weight_col).alias("weight"),
            texts_of(self._columns.columns).alias("texts"),
        )
        cells = (
            items.where("group_id IS NOT NULL AND weight > 0")
            .groupBy(*columns)
            .agg(
                F.sum("weight").alias("mass"),
                F.expr("array_distinct(array(min(texts), max(texts))) AS examples"),
            )
        )
        cells = with_sizes(
            apply_policies(cells.repartition("group_id"), options), options, "a", "b"
        )
        cells = cells.where("in_cluster OR in_class")
        for side, key, other in (("precision", "cluster", "label"), ("recall", "label", "cluster")):
            lost = F.expr(f"mass * (1 - {item_score(side, options.include_self)})")
            cells = _with_places(cells, lost, key, other)
        listed = with_text_ids(cells, "cluster", "label").where(
            "cluster_place IS NOT NULL OR label_place IS NOT NULL"
        )
        rows = listed.select(
            "group_id", "cluster", "label", "cluster_place", "label_place", "mass", "examples"
        ).collect()
        by_group = ([row for row in rows if row.group_id == place] for place in range(len(keys)))
        return [[*self._faults(own, "cluster"), *self._faults(own, "label")] for own in by_group]

    def _faults(self, cells: Sequence[Row], key: str) -> list[Table]:
        """Return a table for each cluster, or each label, among the listed cells of one group."""
        place = f"{key}_place"
        tables: dict[int, Table] = {}
        lines: dict[int, list[list[str]]] = {}
        for cell in sorted((cell for cell in cells if cell[place]), key=lambda cell: cell[place]):
            fault, _ = cell[place]
            if fault not in tables:
                lines[fault] = [[*self._columns, "items with this cluster and label"]]
                tables[fault] = Table(_title(key, cell[key]), "", lines[fault])
            examples = map(self._columns.rounded, cell.examples)
            lines[fault] += [[*cells_of_row(row), shown(cell.mass)] for row in examples]
        return list(tables.values())

    def _worst_fitting(self, features: GroupedFeatures, keys: Sequence[str]) -> list[list[Table]]:
        """Return the rows of each group that have the lowest silhouettes."""
        # A separate truth is not among the columns that the features' pass reads.
        df = features.rows.input
        options = features.rows.clustering
        wanted = [name for name in self._asked.show_cols or () if has_column(df, name)]
        columns = _columns_of(df, options, self._asked.replace(show_cols=wanted))
        place = position_among(features.rows.group, keys)
        kept = [place.alias("place"), texts_of(columns.columns).alias("texts")]
        chosen = features.of_groups(place.isNotNull())
        scored = rows_with_silhouettes(chosen, kept, self._asked.reference_size)
        scored = scored.select("row.*", "silhouette", "nearest_cluster")
        order = Window.partitionBy("place").orderBy(F.asc_nulls_last("silhouette"), "texts")
        ranked = with_text_ids(scored, "nearest_cluster").withColumn(
            "rank", F.row_number().over(order)
        )
        lines = [[[*columns, "silhouette", "nearest other cluster"]] for _ in keys]
        for row in sorted(
            ranked.where(f"rank <= {_WORST_FITTING}").collect(), key=lambda row: row.rank
        ):
            fit = [shown(row.silhouette), shown(row.nearest_cluster)]
            lines[row.place].append([*cells_of_row(columns.rounded(row.texts)), *fit])
        return [[Table("The rows that fit their cluster worst", "", cells)] for cells in lines]

    def _any_rows(self, keys: Sequence[str]) -> list[list[Table]]:
        """Return arbitrary rows, for the scores that put no blame on single rows."""
        df = self._labels.matched.df
        place = position_among(group_field(df, self._labels.options), keys)
        lookup = Lookup(range(len(keys)), lambda rows, name: rows.withColumn(name, place))
        examples = self._columns.fetch([], lookup)
        header = list(self._columns)
        return [
            [Table("Some rows of the group", "", [header, *map(cells_of_row, rows)])]
            for rows in examples
        ]


def _columns_of(df: DataFrame, options: LabelOptions, asked: BreakdownOptions) -> ShownColumns:
    ids = [*names_in(options.id_col), *names_in(options.label_col), options.cluster_col]
    return ShownColumns(df, list(shown_columns(df, options, asked)), ids)


def _has_row_silhouettes(features: GroupedFeatures) -> bool:
    try:
        features.require_fit_for_tables("silhouette_samples")
    except InputError:
        return False
    return True


def _with_places(cells: DataFrame, lost: Column, key: str, other: str) -> DataFrame:
    """Add `<key>_place`, which is null unless the cell is listed for its cluster or its label.

    It holds two ranks: of that cluster or label by the sum of `lost`, and of the cell within it.
    """
    within = Window.partitionBy("group_id", key)
    cells = cells.withColumn("lost", F.round(F.sum(lost).over(within), 9))
    fault = F.dense_rank().over(Window.partitionBy("group_id").orderBy(F.desc("lost"), key))
    cell = F.row_number().over(within.orderBy(F.desc("mass"), other))
    cells = cells.withColumns({"fault": fault, "cell": cell})
    is_listed = f"lost > 0 AND fault <= {_FAULTS} AND cell <= {_CELLS}"
    return cells.withColumn(f"{key}_place", F.expr(f"IF({is_listed}, array(fault, cell), NULL)"))


def _title(key: str, name: str | None) -> str:
    if name is None:
        return "Rows without a cluster" if key == "cluster" else "Rows without a label"
    name = clipped(shown(name), 60)
    if key == "cluster":
        return f"Cluster “{name}” loses precision: its rows do not all share a label"
    return f"Class “{name}” loses recall: its rows do not all share a cluster"
