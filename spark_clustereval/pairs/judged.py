"""Scoring clusters against pairs that people judged to be a match or not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.columns import find, same_column
from spark_clustereval.inputs.missing_ids import cluster_field
from spark_clustereval.inputs.policies import check_rows, count_rows
from spark_clustereval.options import IdCol, JudgedRecord, LabelOptions, PairOptions
from spark_clustereval.options.pairs import MissingRecords
from spark_clustereval.pairs.column_names import SPLINK_ANSWER, answer_name, judged_ends
from spark_clustereval.pairs.links import Links, smaller_id_first
from spark_clustereval.pairs.match_columns import parse_answer
from spark_clustereval.results.scores import Score, Scores, cautioned, undefined
from spark_clustereval.worker.graphs.kruskal import Judged

# A curve sends the judged pairs to every task.
MAX_JUDGED_PAIRS = 1_000_000
_MAX_ANSWERS = 1000
_CAUTION = (
    "These scores describe the judged pairs, not the table: they depend on how those pairs were "
    "chosen. For the table's own precision, use sample_for_review."
)


class JudgedCounts(NamedTuple):
    """Counts the distinct judged pairs: the answered, the matches among them, and the rest."""

    answered: int
    matches: int
    unanswered: int
    # The pairs that were left out since a record is gone, or None if such pairs are refused.
    without_record: int | None = None

    @property
    def left_out(self) -> dict[str, Score]:
        """The metric `n_pairs_without_record`, if the caller let such pairs be left out."""
        if self.without_record is None:
            return {}
        return {"n_pairs_without_record": Score(self.without_record)}

    def scores(self, joined: int, joined_matches: int) -> dict[str, Score]:
        """Return the judged scores and counts of one clustering.

        `joined` counts the answered pairs whose items share a cluster, and `joined_matches` the
        matches among them.
        """
        shares = {
            "judged_precision": _share(joined_matches, joined, "no judged pair is in one cluster"),
            "judged_recall": _share(joined_matches, self.matches, "no pair was judged a match"),
            "judged_f1": _share(
                2 * joined_matches, joined + self.matches, "there is neither kind of pair"
            ),
        }
        counts = {
            "n_true_positives": joined_matches,
            "n_false_positives": joined - joined_matches,
            "n_false_negatives": self.matches - joined_matches,
            "n_true_negatives": self.answered - self.matches - joined + joined_matches,
            "n_unanswered": self.unanswered,
        }
        count_scores = {name: Score(count) for name, count in counts.items()}
        return cautioned(shares, [_CAUTION]) | count_scores | self.left_out


def _share(part: int, whole: int, why_undefined: str) -> Score:
    return Score(part / whole) if whole else undefined(why_undefined)


class JudgedPairs:
    """Pairs that people judged, which the constructor checks and counts.

    A repeated pair counts once, and a pair of an item with itself not at all. `answered` has the
    `key`, `other` and `match` of each pair with an answer, and with both its records.
    """

    def __init__(
        self,
        df: DataFrame,
        pairs: DataFrame,
        id_col: IdCol | None,
        ends: PairOptions,
        match_col: str,
        missing_records: MissingRecords = "error",
    ) -> None:
        require_choice("missing_records", missing_records, get_args(MissingRecords))
        self.links = Links(df, pairs, id_col, judged_ends(pairs, id_col, ends), None)
        match_col = answer_name(pairs, match_col)
        answer = answers_in(pairs, match_col)
        _, has_unknown_ids = self.links.check_items()
        answers = self.links.pairs({"match": answer}).where("key != other")
        without_record = 0 if missing_records == "drop" else None
        if has_unknown_ids:
            without_record = self._count_without_record(missing_records)
            for end in ("key", "other"):
                answers = answers.join(self.links.items().toDF(end), end, "left_semi")
        keys = F.least("key", "other").alias("key"), F.greatest("key", "other").alias("other")
        self.answered = answers.groupBy(*keys).agg(
            F.max("match").alias("match"), F.min("match").alias("least")
        )
        totals = (
            "count(match)",
            "count_if(match)",
            "count_if(match IS NULL)",
            "count_if(match != least)",
        )
        answered, matches, unanswered, conflicts = self.answered.selectExpr(*totals).collect()[0]
        self.counts = JudgedCounts(answered, matches, unanswered, without_record)
        if conflicts:
            conflicting = self.beside_items(self.answered.where("match != least"))
            left, right = conflicting.select("id_l", "id_r").take(1)[0]
            raise InputError(
                f"Column {match_col!r} ({option_text('match_col')}) says both yes and no of "
                f"{conflicts:,} pairs, such as ({left}, {right}). Settle each of them."
            )
        if without_record and not answered:
            raise self.links.unknown_ids(
                self.links.without_item(),
                "No pair with an answer is left, so check how the ids are spelt.",
            )
        if not answered:
            raise InputError(
                f"No pair of two items has an answer in column {match_col!r} "
                f"({option_text('match_col')})."
            )
        self.answered = self.answered.dropna(subset="match").drop("least")

    def _count_without_record(self, missing_records: MissingRecords) -> int:
        """Count the distinct pairs of which a record is gone, or refuse them."""
        pairs = self.links.without_item()
        # A null is no record that was deleted, but a fault of the table.
        with_null = pairs.where("has_null")
        if not with_null.isEmpty():
            raise self.links.unknown_ids(with_null, "Correct or filter the pairs with a null id.")
        if missing_records == "error":
            raise self.links.unknown_ids(
                pairs,
                "If those records were deleted since the pairs were judged, give "
                f"{option_text('missing_records', 'drop')} to leave the pairs out and count them. "
                "Otherwise check how the ids are spelt.",
            )
        both_ids = F.array_sort(F.array("spelt_l", "spelt_r"))
        return pairs.where("spelt_l != spelt_r").select(both_ids).distinct().count()

    def beside_items(self, pairs: DataFrame, **columns: Column) -> DataFrame:
        """Add the `id` and the given columns of both items of each pair, ending in _l and _r."""
        columns = {"id": self.links.ids.column, **columns}
        for end, side in (("key", "l"), ("other", "r")):
            suffixed = [column.alias(f"{name}_{side}") for name, column in columns.items()]
            pairs = pairs.join(self.links.items(*suffixed).withColumnRenamed("key", end), end)
        return pairs

    def for_tasks(self, key: Column) -> Judged:
        """Return the answered pairs as arrays, in which each item is its value of `key`."""
        if self.counts.answered > MAX_JUDGED_PAIRS:
            raise InputError(f"A curve takes up to {MAX_JUDGED_PAIRS:,} judged pairs.")
        pairs = self.beside_items(self.answered, task_key=key)
        rows = pairs.selectExpr("task_key_l", "task_key_r", "bigint(match)")
        left, right, is_match = np.array(rows.collect(), np.int64).T
        return Judged(left, right, is_match.astype(bool))


def answers_in(pairs: DataFrame, match_col: str) -> Column:
    """Return a column that is true for a match, false for a non-match and null for no answer.

    The distinct answers are read on the driver, so that one that cannot be understood is refused.
    """
    text = find(pairs, match_col, f"{option_text('match_col')}, in the pairs").column.cast("string")
    distinct = pairs.select(text.alias("answer")).dropna().distinct()
    values = [row.answer for row in distinct.take(_MAX_ANSWERS + 1)]
    answers = {value: _answer(value, match_col) for value in sorted(values)}
    if len(values) > _MAX_ANSWERS:
        raise InputError(
            f"Column {match_col!r} has over {_MAX_ANSWERS:,} different answers. Round them."
        )
    yes = [value for value, answer in answers.items() if answer is True]
    no = [value for value, answer in answers.items() if answer is False]
    return F.when(text.isin(yes), True).when(text.isin(no), False)


def _answer(text: str, match_col: str) -> bool | None:
    """Return whether an answer in text or as a number says "match", or None if it is empty."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = np.nan
    # Splink's labels are degrees, which it reads as a match from one half up.
    if number in (0, 1) or (0 < number < 1 and same_column(match_col, SPLINK_ANSWER)):
        return number >= 0.5
    return parse_answer(text, f"A row of column {match_col!r} ({option_text('match_col')})")


class JudgedScores(Scores):
    """Scores that also hold the wrong pairs, so that a run can store both."""

    def __init__(
        self, scores: Mapping[str, Score], wrong: DataFrame, options: JudgedRecord
    ) -> None:
        super().__init__(scores)
        self.wrong = wrong
        self.options = options

    def __reduce__(self) -> tuple[Any, ...]:
        # A DataFrame cannot be pickled.
        return Scores, (self._entries,)


def judge_clusters(
    judged: JudgedPairs, options: LabelOptions, recorded_options: JudgedRecord
) -> JudgedScores:
    """Return a clustering's scores on the judged pairs, with the pairs that it has wrong."""
    df = judged.links.df
    counts = count_rows(df, options)
    check_rows(counts, options)
    pairs = judged.beside_items(judged.answered, cluster=cluster_field(df, options).column)
    # A row without a cluster is alone, unless the policy pools such rows.
    pools = options.unclustered == "one_cluster"
    joined = "cluster_l <=> cluster_r" if pools else "coalesce(cluster_l = cluster_r, false)"
    pairs = pairs.selectExpr("*", f"{joined} AS joined")
    totals = pairs.selectExpr("count_if(joined)", "count_if(joined AND match)").collect()[0]
    scores = judged.counts.scores(*totals) | {"n_rows": Score(counts.rows)}
    scores |= {"n_unclustered": Score(counts.unclustered)}
    in_order = [*smaller_id_first("id"), *smaller_id_first("cluster")]
    fault = "IF(match, 'wrongly split', 'wrongly merged') AS fault"
    wrong = pairs.where("match != joined").selectExpr(*in_order, "match AS is_match", fault)
    return JudgedScores(scores, wrong.orderBy("is_match", "id_l", "id_r"), recorded_options)
