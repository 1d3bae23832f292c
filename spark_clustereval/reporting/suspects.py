"""The clusters and the links that a person should check first, each with its records."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.inputs.examples import Texts
from spark_clustereval.inputs.keys import with_text_ids
from spark_clustereval.pairs.tasks import TooManyLinks
from spark_clustereval.reporting.example_tables import cells_of_row
from spark_clustereval.reporting.page import Finding, Section, Table, table_of
from spark_clustereval.reporting.spread_rows import room_at
from spark_clustereval.reporting.wording import counted, plain_numbers, shown
from spark_clustereval.results.curve_notes import score_text

# So many suspect clusters are listed, and the first few of them are drawn.
_LISTED = 20
_DRAWN = 3
_SUSPECTS = "Clusters to check first"


def add_suspects(section: Section, clusters: Any, threshold: str) -> None:
    """Add the most doubtful clusters to a section: a sentence, a table and a few graphs.

    `clusters` is a result of a curve's `clusters_at`, and `threshold` is its threshold as shown.
    """
    from spark_clustereval.reporting.charts.graph_charts import draw_cluster_graph

    at = f"At the threshold {threshold}"
    try:
        suspects = clusters.suspects
    except TooManyLinks as error:
        section.findings.append(f"{at}, the suspect clusters cannot be listed. {error}")
        return
    totals = suspects.selectExpr("count(*)", "count(n_conflicts)", "count_if(n_conflicts > 0)")
    count, checked, conflicting = totals.collect()[0]
    if not count:
        return
    rows = with_text_ids(suspects.where(f"rank <= {_LISTED}"), "cluster").orderBy("rank").collect()
    first = f"Look first at cluster “{shown(rows[0].cluster)}”."
    section.findings.append(Finding(f"{at}, {of_suspects(count, conflicting)}. {first}", _SUSPECTS))
    cells = [row.asDict() for row in rows]
    for cluster in cells:
        for name in ("mean_score", "weakest_link"):
            cluster[name] = plain_numbers(score_text(cluster[name]))
    columns = suspects.columns
    if checked:
        remark = (
            "They are ranked without labels: by conflicts, and then by how loosely they hold "
            "together."
        )
    else:
        columns = [name for name in columns if name != "n_conflicts"]
        remark = (
            "They are ranked without labels, by how loosely they hold together. To check them for "
            "conflicting values, give conflict_cols."
        )
    members = clusters.members([row.cluster for row in rows], list(map(room_at, range(len(rows)))))
    records = [
        [_records_of_cluster(list(clusters.shown_columns), of_cluster, row.size)]
        for row, of_cluster in zip(rows, members, strict=True)
    ]
    table = table_of(_SUSPECTS, remark, cells, columns)
    section.tables.append(table._replace(records=records, total=count if count > _LISTED else None))
    section.figures += [draw_cluster_graph(clusters.graph(row.cluster)) for row in rows[:_DRAWN]]


def of_suspects(count: int, conflicting: int) -> str:
    """Say how many clusters have several records, and how many of them hold conflicting values."""
    text = f"{counted(count, 'cluster')} {'has' if count == 1 else 'have'} several records"
    if not conflicting:
        return text
    if count == 1:
        return f"{text}, and it holds conflicting values"
    verb = "holds" if conflicting == 1 else "hold"
    return f"{text}, and {conflicting:,} of them {verb} conflicting values"


def _records_of_cluster(names: Sequence[str], rows: Sequence[Texts], size: int) -> Table:
    remark = ""
    if size > len(rows):
        remark = f"These are {len(rows)} of its {size:,} records; {size - len(rows):,} left out."
    return Table("Its records", remark, [names, *map(cells_of_row, rows)], total=size)


def of_weak_links(links: DataFrame, clusters: Any, threshold: str, most: int = 20) -> Section:
    """Return the section on a table of `weak_links`, which lists up to `most` of them.

    `clusters` and `threshold` are as in `add_suspects`.
    """
    labelled = "f1_change" in links.columns
    helping = F.count(F.when(F.col("f1_change") > 0, 1)) if labelled else F.lit(0)
    count, helpful = links.agg(F.count("*"), helping).collect()[0]
    first = F.desc("f1_change") if labelled else F.least("size_l", "size_r").desc()
    listed = links.orderBy(first, "score", "id_l", "id_r").limit(most)
    cells = [row.asDict() for row in with_text_ids(listed, "id_l", "id_r", "cluster").collect()]
    for link in cells:
        if link["score"]:
            link["score"] = plain_numbers(score_text(link["score"]))
    by_id = clusters.records([link[end] for link in cells for end in ("id_l", "id_r")])
    records = []
    for link in cells:
        ends = [*by_id[link["id_l"]], *by_id[link["id_r"]]]
        header = list(clusters.shown_columns)
        records.append([Table("Its two records", "", [header, *map(cells_of_row, ends)])])
    remark = "The table weak_links has all." if count > most else ""
    table = table_of("Links to check first", remark, cells, links.columns)
    table = table._replace(records=records, total=count if count > most else None)
    sentences = of_bridges(count, helpful if labelled else None)
    return Section(f"Weak links at {threshold}", [], sentences, [], [table])


def of_bridges(count: int, helpful: int | None) -> list[str]:
    """Say how many links each hold a cluster together, and how many are worth cutting.

    `helpful` is None if there are no labels to tell.
    """
    holding = "all that holds two parts of a cluster together."
    if not count:
        return [f"No single link is {holding}"]
    if count == 1:
        sentences = [f"1 link is {holding}"]
        effect = "it would" if helpful else "it would not"
    else:
        sentences = [f"{count:,} links are each {holding}"]
        effect = {0: "none of them would", 1: "one of them would"}.get(
            helpful or 0, f"any one of {helpful or 0:,} of them would"
        )
    if helpful is not None:
        sentences.append(f"Cutting {effect} raise BCubed F1.")
    return sentences
