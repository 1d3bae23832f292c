"""What a comparison's page says of the groups that got better, got worse, or changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Row
from pyspark.sql import functions as F

from spark_clustereval.labels.comparison_tables import ChangeTables
from spark_clustereval.reporting.group_spread import (
    Spread,
    first_groups,
    group_cells,
    group_phrase,
    signed,
)
from spark_clustereval.reporting.page import Finding, Section, Table
from spark_clustereval.reporting.wording import counted, fixed, shown
from spark_clustereval.results.scores import Scores

_COSTLIEST = 15
_STEEPEST = 5
_MEAN = "bcubed_f1_group_mean_change"
_CHANGE = "bcubed_f1_change"
_TITLES = {
    "worse": "Groups that got worse",
    "steepest": "Groups whose F1 fell furthest",
    "better": "Groups that got better",
    "changed": "Groups that changed most",
}
_WITH_LABELS = {
    _CHANGE: "change in F1",
    "bcubed_f1": "new F1",
    "bcubed_precision_change": "change in precision",
    "bcubed_recall_change": "change in recall",
    "n_rows": "rows",
}
_WITHOUT_LABELS = {
    "jaccard_distance": "Jaccard distance",
    "split_rate": "split rate",
    "merge_rate": "merge rate",
    "n_rows": "rows",
}


class ChangedGroups:
    """Lists the groups whose change weighs most, which is their items times the change.

    Without a change in F1, they are listed by how far their clusters moved.
    """

    def __init__(self, scores: Scores, tables: ChangeTables) -> None:
        assert tables.groups is not None
        self._scores = scores
        self._options = tables.options
        self._table = table = tables.groups.with_costs
        self._interval = scores.interval(_MEAN) if _MEAN in scores else None
        if self._interval is None:
            moved = F.expr("weight * jaccard_distance")
            lists = {"changed": (table.where("jaccard_distance > 0"), moved, _COSTLIEST)}
        else:
            change = F.col(_CHANGE)
            gain = F.col("labelled_weight") * change
            lists = {"worse": (table.where(change < 0), -gain, _COSTLIEST)}
            if scores["n_groups_worse"] > _COSTLIEST:
                lists["steepest"] = (table.where(change < 0), -change, _STEEPEST)
            lists["better"] = (table.where(change > 0), gain, _COSTLIEST)
        self._listed = first_groups(lists)

    @property
    def directions(self) -> dict[str, int]:
        """For each listed group, -1 if it got worse, 1 if it got better, and 0 if not known."""
        signs = {"worse": -1, "steepest": -1, "better": 1, "changed": 0}
        return {row.key: signs[name] for name, rows in self._listed.items() for row in rows}

    def add_to(self, section: Section, records: Mapping[str, Sequence[Table]]) -> None:
        """Add the lists, with these records beneath each group, and the sentences on them."""
        tables = [self._list(name, rows, records) for name, rows in self._listed.items()]
        section.tables = [*tables, *section.tables]
        if self._interval is None:
            for first in self._listed["changed"][:1]:
                sentence = (
                    f"For its size and its Jaccard distance of {shown(first.jaccard_distance)}, "
                    f"no group adds more to the change than {self._named(first)}."
                )
                section.answer.append(Finding(sentence, _TITLES["changed"]))
            return
        scores = self._scores
        sentence = (
            f"Of {counted(scores['n_groups'], 'group')}, {scores['n_groups_better']:,.0f} got "
            f"better and {scores['n_groups_worse']:,.0f} worse."
        )
        for first in self._listed["worse"][:1]:
            sentence += (
                f" The costliest drop, {signed(first[_CHANGE])}, is in {self._named(first)}."
            )
        evidence = next((table.title for table in tables if table.has_rows), None)
        section.answer.append(Finding(sentence, evidence))
        title = "Change in BCubed F1 by group"
        spread = Spread(self._table, _CHANGE, scores[_MEAN], 0, F.lit(0))
        section.figures += spread.figures(title, "change in BCubed F1", "unchanged")
        if evidence:
            section.findings.append(Finding(_mean_change(scores, self._interval), title))

    def _named(self, group: Row) -> str:
        return f"{group_phrase(group, self._options)} ({counted(group.n_rows, 'row')})"

    def _list(
        self, name: str, rows: Sequence[Row], records: Mapping[str, Sequence[Table]]
    ) -> Table:
        headings = _WITHOUT_LABELS if name == "changed" else _WITH_LABELS
        columns: dict[str, list[Any]] = {}
        for column, heading in headings.items():
            if column in self._table.columns:
                values = [row[column] for row in rows]
                if column.endswith("_change"):
                    values = [None if value is None else signed(value) for value in values]
                columns[heading] = values
        remark = "They are ranked by their items times the change. per_group has all groups."
        total = None
        if name != "changed":
            total = int(self._scores["n_groups_better" if name == "better" else "n_groups_worse"])
        return Table(
            _TITLES[name],
            "" if name == "steepest" else remark,
            group_cells(rows, columns, self._options),
            records=[records[row.key] for row in rows],
            total=total,
        )


def _mean_change(scores: Scores, interval: tuple[float, float]) -> str:
    """Return the sentences on the groups' mean change, and on how sure it is."""
    low, high = interval
    change = fixed(scores[_MEAN], 4, "+")
    gained = scores["n_groups_better"]
    lost = scores["n_groups_worse"]
    if low <= 0 <= high and bool(gained) != bool(lost):
        return (
            f"The new clustering is {'better' if gained else 'worse'} in {gained + lost:,.0f} of "
            f"{counted(scores['n_groups'], 'group')} and {'worse' if gained else 'better'} in "
            f"none, and a group's BCubed F1 changed by {change} on average. That is too few to "
            "tell how it would do on other groups."
        )
    return (
        f"A group's BCubed F1 changed by {change} on average (95%: {fixed(low, 4, '+')} to "
        f"{fixed(high, 4, '+')})."
    )
