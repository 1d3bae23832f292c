"""The rules that overrule the scores: people's decisions, and one record for each value."""

from __future__ import annotations

from typing import NamedTuple, get_args

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.declaring import Arguments
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.columns import Field, find, has_column, id_field
from spark_clustereval.inputs.item_ids import id_parts, item_id
from spark_clustereval.inputs.keys import compact_key
from spark_clustereval.log import log
from spark_clustereval.options import (
    IdCol,
    MatchArguments,
    PairOptions,
    RuleArguments,
)
from spark_clustereval.options.pairs import MissingRecords
from spark_clustereval.pairs.column_names import answer_name, end_names, judged_ends
from spark_clustereval.pairs.contradictions import refuse_contradictions
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.match_columns import EMPTY
from spark_clustereval.spark.lineage import Lineage

# The decisions are checked against each other on the driver.
MAX_DECISIONS = 1_000_000
_SHEET_ENDS = ["id_l", "id_r"]


class Rules(NamedTuple):
    """Holds the decisions that have an answer, and the column of `one_per`. Either may be None."""

    decisions: JudgedPairs | None
    one_per: Field | None

    @property
    def matches(self) -> int:
        """The number of pairs that were judged yes."""
        return 0 if self.decisions is None else self.decisions.counts.matches

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence on the decisions that were left out, if any were."""
        left_out = self.decisions and self.decisions.counts.without_record
        if not left_out:
            return ()
        return (f"A record is gone in {left_out:,} of the decisions, which were left out.",)

    def decided(self, links: Links, lineage: Lineage) -> DataFrame | None:
        """Return the decisions as `key`, `other` and `match`, or raise if they cannot all hold.

        The keys are those of `links`, which must have been checked.
        """
        if self.decisions is None:
            return None
        decided = lineage.cut(_with_keys_of(links, self.decisions, self.one_per))
        refuse_contradictions(decided, links, self.one_per)
        return decided

    def refuse_as_truth(self, judged: JudgedPairs, links: Links) -> None:
        """Raise if some of the pairs that the clusters are scored against are also decisions."""
        if self.decisions is None:
            return
        scored = _with_keys_of(links, judged).select("key", "other")
        shared = scored.join(_with_keys_of(links, self.decisions), ["key", "other"], "left_semi")
        count = shared.count()
        if count:
            raise InputError(
                f"{option_text('judged')} and {option_text('decisions')} share {count:,} of their "
                "pairs. The clusters obey the decisions, so those pairs would be right at every "
                "threshold. Score against pairs that were not applied, or leave out "
                f"{option_text('decisions')}."
            )


def rules_of(df: DataFrame, options: Arguments) -> Rules | None:
    """Check and return the rules that a call's options give, or None if they give none.

    `df` must have the id columns, and the column that `one_per` names.
    """
    given = RuleArguments.of(options)
    answers = MatchArguments.of(options)
    require_choice("missing_records", answers.missing_records, get_args(MissingRecords))
    one_per = None if given.one_per is None else id_field(df, given.one_per, "one_per")
    decisions = None
    if given.decisions is not None:
        # Where every caller must give it, `id_col` is an argument and not an option.
        id_col = vars(options)["id_col"]
        id_parts(df, id_col)
        try:
            decisions = _answered(df, given.decisions, id_col, PairOptions.of(options), answers)
        except InputError as error:
            raise InputError(f"In {option_text('decisions')}: {error}") from None
    if decisions is None and one_per is None:
        return None
    rules = Rules(decisions, one_per)
    for note in rules.notes:
        log.warning(note)
    return rules


def _answered(
    df: DataFrame, decisions: DataFrame, id_col: IdCol, ends: PairOptions, answers: MatchArguments
) -> JudgedPairs | None:
    """Read the decisions that have an answer as judged pairs, or return None if none has one."""
    answer = find(decisions, answer_name(decisions, answers.match_col), "match_col").column
    decisions = decisions.where(~F.lower(F.trim(answer.cast("string"))).isin(*EMPTY))
    if decisions.isEmpty():
        return None
    if end_names(judged_ends(decisions, id_col, ends)) == _SHEET_ENDS:
        kind = item_id(df, id_col).type
        typed = {
            end: _as_type(find(decisions, end, "decisions"), kind)
            for end in _SHEET_ENDS
            if has_column(decisions, end)
        }
        if typed:
            decisions = decisions.withColumns(typed)
    judged = JudgedPairs(df, decisions, id_col, ends, answers.match_col, answers.missing_records)
    if judged.counts.answered > MAX_DECISIONS:
        raise InputError(
            f"{judged.counts.answered:,} pairs have an answer, where the limit is "
            f"{MAX_DECISIONS:,}. Give the matches that a program found as scored pairs."
        )
    return judged


def _as_type(ids: Field, kind: T.DataType) -> Column:
    """Return ids in the records' type, if they are the text that a stored run has for them."""
    # Text and whole numbers are matched as in any table of pairs.
    if not isinstance(ids.type, T.StringType) or isinstance(kind, T.StringType | T.IntegralType):
        return ids.column
    if isinstance(kind, T.StructType):
        return F.from_json(ids.column, kind)
    if isinstance(kind, T.BinaryType):
        return F.unhex(ids.column)
    return F.expr(f"try_cast({ids.name} AS {kind.simpleString()})")


def _with_keys_of(links: Links, judged: JudgedPairs, one_per: Field | None = None) -> DataFrame:
    """Return the answered pairs under the keys of `links`, from one scan of the records.

    The columns are `key` and `other`, of which `key` is the smaller, `match`, and the two records'
    values of `one_per` in `value` and `other_value`.
    """
    ends = judged.answered.selectExpr("*", "explode(array(key, other)) AS end")
    value = F.lit(None).cast("long") if one_per is None else one_per.column
    records = links.df.select(
        judged.links.key.alias("end"), links.key.alias("linked"), value.alias("value")
    )
    if judged.counts.answered <= MAX_DECISIONS:
        ends = F.broadcast(ends)
    ends = records.join(ends, "end")
    if one_per is not None:
        ends = ends.withColumn("value", compact_key(one_per._replace(column=F.col("value"))))
    record = F.struct("linked", "value")
    pairs = ends.groupBy("key", "other", "match").agg(
        F.min(record).alias("one"), F.max(record).alias("two")
    )
    return pairs.selectExpr(
        "one.linked AS key",
        "two.linked AS other",
        "match",
        "one.value AS value",
        "two.value AS other_value",
    )
