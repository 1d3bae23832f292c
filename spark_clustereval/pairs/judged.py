"""Scoring clusters against pairs that people judged to be a match or not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, same_column
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.options import IdCol, LabelOptions, PairOptions
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.results.scores import Score, Scores, cautioned, undefined
from spark_clustereval.worker.graphs.kruskal import Judged

# A curve sends the judged pairs to every task.
MAX_JUDGED_PAIRS = 1_000_000
_SPLINK = "clerical_match_score"
_MAX_ANSWERS = 1000
_CAUTION = (
    "These scores describe the judged pairs, not the table: they depend on how those pairs were "
    "chosen. For the table's own precision, use sample_for_review."
)


class JudgedCounts(NamedTuple):
    # The different pairs that have an answer, and those of them that are a match.
    answered: int
    matches: int
    unanswered: int

    def scores(self, joined: int, joined_matches: int) -> dict[str, Score]:
        """Take the answered pairs that are in one cluster, and the matches among those."""
        shares = {
            "judged_precision": (joined_matches, joined, "no judged pair is in one cluster"),
            "judged_recall": (joined_matches, self.matches, "no pair was judged a match"),
            "judged_f1": (
                2 * joined_matches,
                joined + self.matches,
                "there is neither kind of pair",
            ),
        }
        found = {n: Score(a / b) if b else undefined(why) for n, (a, b, why) in shares.items()}
        counts = {
            "n_true_positives": joined_matches,
            "n_false_positives": joined - joined_matches,
            "n_false_negatives": self.matches - joined_matches,
            "n_true_negatives": self.answered - self.matches - joined + joined_matches,
            "n_unanswered": self.unanswered,
        }
        return cautioned(found, [_CAUTION]) | {name: Score(n) for name, n in counts.items()}


class JudgedPairs:
    """Making one checks the pairs. A repeated pair counts once, and a self-pair not at all."""

    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        id_col: IdCol | None,
        ends: PairOptions,
        match_col: str,
    ) -> None:
        ends = PairOptions(left_col=ends.left_col, right_col=ends.right_col, score_col=None)
        self.links = Links(df, pairs, id_col, ends, None)
        answer = _answers(pairs, match_col)
        self.links.check()
        given = self.links.pairs({"match": answer}).where("key != other")
        keys = F.least("key", "other").alias("key"), F.greatest("key", "other").alias("other")
        self.answered = given.groupBy(*keys).agg(
            F.max("match").alias("match"), F.min("match").alias("least")
        )
        totals = (
            "count(match)",
            "count_if(match)",
            "count_if(match IS NULL)",
            "count_if(match != least)",
        )
        *counts, conflicts = self.answered.selectExpr(*totals).collect()[0]
        self.counts = JudgedCounts(*counts)
        if conflicts:
            ((left, right),) = (
                self.beside_items(self.answered.where("match != least"))
                .select("id_l", "id_r")
                .take(1)
            )
            raise InputError(
                f"Column {match_col!r} ({option_text('match_col')}) says both yes and no of "
                f"{conflicts:,} pairs, such as ({left}, {right}). Settle each of them."
            )
        if not self.counts.answered:
            raise InputError(
                f"No pair of two items has an answer in column {match_col!r} "
                f"({option_text('match_col')})."
            )
        self.answered = self.answered.dropna(subset="match").drop("least")

    def beside_items(self, pairs: DataFrame, **columns: Column) -> DataFrame:
        """Add each end's `id`, and these columns of it, with _l or _r after their names."""
        for end, side in (("key", "l"), ("other", "r")):
            own = (
                c.alias(f"{n}_{side}") for n, c in {"id": self.links.ids.column, **columns}.items()
            )
            pairs = pairs.join(self.links.items(*own).withColumnRenamed("key", end), end)
        return pairs

    def for_tasks(self, key: Column) -> Judged:
        """Return the answered pairs with their ends as this key of the items."""
        if self.counts.answered > MAX_JUDGED_PAIRS:
            raise InputError(f"A curve takes up to {MAX_JUDGED_PAIRS:,} judged pairs.")
        rows = self.beside_items(self.answered, own=key).selectExpr(
            "own_l", "own_r", "bigint(match)"
        )
        left, right, is_match = np.array(rows.collect(), np.int64).T
        return Judged(left, right, is_match.astype(bool))


def _answers(pairs: DataFrame, match_col: str) -> Column:
    text = find(pairs, match_col, f"{option_text('match_col')}, in the pairs").column.cast("string")
    given = pairs.select(text.alias("answer")).dropna().distinct()
    values = [row.answer for row in given.take(_MAX_ANSWERS + 1)]
    read = {value: _answer(value, match_col) for value in sorted(values)}
    if len(values) > _MAX_ANSWERS:
        raise InputError(
            f"Column {match_col!r} has over {_MAX_ANSWERS:,} different answers. Round them."
        )
    yes, no = (
        [value for value, answer in read.items() if answer is each] for each in (True, False)
    )
    return F.when(text.isin(yes), True).when(text.isin(no), False)


def _answer(text: str, match_col: str) -> bool | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = np.nan
    # Splink's labels are degrees, which it reads as a match from one half up.
    if number in (0, 1) or (0 < number < 1 and same_column(match_col, _SPLINK)):
        return number >= 0.5
    return parse_answer(text, f"A row of column {match_col!r} ({option_text('match_col')})")


class JudgedScores(Scores):
    """Scores that also hold the wrong pairs, so that a run can store both."""

    def __init__(
        self, scores: Mapping[str, Score], wrong: DataFrame, options: Mapping[str, Any]
    ) -> None:
        super().__init__(scores)
        self.wrong = wrong
        self.options = options

    def __reduce__(self) -> tuple[Any, ...]:
        # A DataFrame cannot be pickled.
        return Scores, (self._entries,)


def judge_clusters(
    judged: JudgedPairs, options: LabelOptions, given: Mapping[str, Any]
) -> JudgedScores:
    df = judged.links.df
    check_rows(counts := count_rows(df, options), options)
    pairs = judged.beside_items(judged.answered, cluster=cluster_field(df, options).column)
    # A row without a cluster is alone, unless the policy pools such rows.
    pools = options.unclustered == "one_cluster"
    joined = "cluster_l <=> cluster_r" if pools else "coalesce(cluster_l = cluster_r, false)"
    pairs = pairs.selectExpr("*", f"{joined} AS joined")
    totals = pairs.selectExpr("count_if(joined)", "count_if(joined AND match)").collect()[0]
    scores = judged.counts.scores(*totals) | {"n_rows": Score(counts.rows)}
    scores |= {"n_unclustered": Score(counts.unclustered)}
    in_order = (
        f"IF(id_l < id_r, {name}_{a}, {name}_{b}) AS {name}_{a}"
        for name in ("id", "cluster")
        for a, b in ("lr", "rl")
    )
    fault = "IF(match, 'wrongly split', 'wrongly merged') AS fault"
    wrong = pairs.where("match != joined").selectExpr(*in_order, "match AS is_match", fault)
    return JudgedScores(scores, wrong.orderBy("is_match", "id_l", "id_r"), given)
