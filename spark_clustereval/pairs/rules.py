"""The rules that overrule the scores: people's decisions, and one record for each value."""

from __future__ import annotations

from typing import NamedTuple, get_args

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.declaring import Arguments
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.columns import Field, find, free_name, has_column, id_field, names_in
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
from spark_clustereval.pairs.contradictions import refuse_contradictions
from spark_clustereval.pairs.judged import JudgedPairs
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.match_columns import EMPTY
from spark_clustereval.spark.lineage import Lineage

# The decisions are checked against each other on the driver.
MAX_DECISIONS = 1_000_000
_SHEET_ENDS = ("id_l", "id_r")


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
    answer = find(decisions, answers.match_col, "match_col").column
    decisions = decisions.where(~F.lower(F.trim(answer.cast("string"))).isin(*EMPTY))
    if decisions.isEmpty():
        return None
    if _has_ends_of_a_sheet(decisions, id_col, ends):
        decisions, ends = _with_ids_in_parts(df, decisions, id_col)
    judged = JudgedPairs(df, decisions, id_col, ends, answers.match_col, answers.missing_records)
    if judged.counts.answered > MAX_DECISIONS:
        raise InputError(
            f"{judged.counts.answered:,} pairs have an answer, where the limit is "
            f"{MAX_DECISIONS:,}. Give the matches that a program found as scored pairs."
        )
    return judged


def _has_ends_of_a_sheet(decisions: DataFrame, id_col: IdCol, ends: PairOptions) -> bool:
    """Tell whether the decisions hold each whole id in `id_l` or `id_r`, as a review sheet does."""
    if not all(has_column(decisions, name) for name in _SHEET_ENDS):
        return False
    named = [*names_in(ends.left_col), *names_in(ends.right_col)]
    if tuple(named) != _SHEET_ENDS:
        return not all(has_column(decisions, name) for name in named)
    # With an id of several parts, Splink's names may include these two.
    of_splink = [f"{name}_{side}" for name in names_in(id_col) for side in "lr"]
    return len(of_splink) == 2 or not all(has_column(decisions, name) for name in of_splink)


def _with_ids_in_parts(
    df: DataFrame, decisions: DataFrame, id_col: IdCol
) -> tuple[DataFrame, PairOptions]:
    """Add a column for each part of a sheet's two ids, and return the names of those columns."""
    kind = item_id(df, id_col).type
    parts = len(names_in(id_col))
    names: dict[str, list[str]] = {}
    for end in _SHEET_ENDS:
        ids = _as_type(find(decisions, end, "decisions"), kind)
        if parts == 1:
            columns = [ids.column]
        elif isinstance(ids.type, T.StructType) and len(ids.type) == parts:
            columns = [ids.column.getField(name) for name in ids.type.names]
        else:
            raise InputError(
                f"Column {end!r} is {ids.type.simpleString()}, but {option_text('id_col')} names "
                f"{parts} columns. Name the ends as in the scored pairs, or give each as a struct."
            )
        names[end] = [free_name(f"{end}_{place}", decisions) for place in range(parts)]
        decisions = decisions.withColumns(dict(zip(names[end], columns, strict=True)))
    return decisions, PairOptions(left_col=names["id_l"], right_col=names["id_r"])


def _as_type(ids: Field, kind: T.DataType) -> Field:
    """Return the ids that a stored run wrote as text in their own type, as `storable` undone."""
    # Text and whole numbers are matched as in any table of pairs.
    if not isinstance(ids.type, T.StringType) or isinstance(kind, T.StringType | T.IntegralType):
        return ids
    if isinstance(kind, T.StructType):
        return Field(ids.name, F.from_json(ids.column, kind), kind)
    if isinstance(kind, T.BinaryType):
        return Field(ids.name, F.unhex(ids.column), kind)
    return Field(ids.name, F.expr(f"try_cast({ids.name} AS {kind.simpleString()})"), kind)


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
