"""The options of the functions that work on scored or judged pairs of items."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from spark_clustereval.declaring import Arguments, CheckedOptions, Option, every_metric
from spark_clustereval.options.breakdowns import (
    ShownArguments,
)
from spark_clustereval.options.evaluations import StagingArguments
from spark_clustereval.options.kinds import DesignArguments
from spark_clustereval.options.labels import TruthArguments
from spark_clustereval.options.link_rules import RuleArguments
from spark_clustereval.options.rows import IdCol, ItemArguments

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MissingRecords = Literal["error", "drop"]


class EndArguments(Arguments):
    """The columns that hold the ids at the two ends of a pair."""

    left_col: Annotated[
        IdCol,
        Option(
            "The pairs' column that holds the first item's id. Without a column id_l, it is "
            "id_col's name followed by _l, as in Splink.",
            parse=list,
        ),
    ] = "id_l"
    right_col: Annotated[
        IdCol,
        Option(
            "The pairs' column that holds the second item's id. Without a column id_r, it is "
            "id_col's name followed by _r, as in Splink.",
            parse=list,
        ),
    ] = "id_r"


class PairArguments(EndArguments):
    """The columns of scored pairs, and what their scores mean."""

    score_col: Annotated[
        str | None,
        Option(
            "The pairs' column that holds the score. Without a column score, it is Splink's "
            "match_probability. None says that every pair is a match."
        ),
    ] = "score"
    higher_is_closer: Annotated[
        bool | None,
        Option(
            "Whether a higher score means more alike. Give False for a distance: a pair then "
            "links at or below the threshold. By default, higher is closer, and a score whose "
            "name or labels show it to be a distance is refused.",
            parse=bool,
            affects=every_metric,
        ),
    ] = None
    component_col: Annotated[
        str | None,
        Option(
            "A column of the items that groups them so that no link leaves a group, such as a "
            "blocking key. It changes no result. On more pairs than one task takes, it saves the "
            "rounds that find such groups."
        ),
    ] = None


class PairOptions(PairArguments, CheckedOptions):
    """The checked columns of scored pairs, and what their scores mean."""

    # True for a call that takes a person's verdicts and was given none, and so would ignore any
    # that stand beside the scores.
    refuses_verdicts: bool = False

    @classmethod
    def of(cls, *sources: Arguments | Mapping[str, Any]) -> "PairOptions":
        values = {name: value for source in sources for name, value in source.items()}
        has_verdicts = any(values.get(name) is not None for name in ("decisions", "judged"))
        refuses_verdicts = "decisions" in values and not has_verdicts
        return super().of(values).replace(refuses_verdicts=refuses_verdicts)


class MatchArguments(Arguments):
    """Where the answers on judged pairs are, and what to do if a pair's record is gone."""

    match_col: Annotated[
        str,
        Option(
            "The column that says whether each judged pair is a match: yes or no, y or n, true "
            "or false, or 1 or 0, in any case. Splink's clerical_match_score is a match from 0.5 "
            "up, and is read if there is no column match. A pair with an empty answer is left out "
            "and counted.",
            parse=None,
        ),
    ] = "match"
    missing_records: Annotated[
        MissingRecords,
        Option(
            "What to do with judged pairs of which a record is gone: refuse them (error), or leave "
            "them out and count them in n_pairs_without_record (drop).",
            choices=get_args(MissingRecords),
        ),
    ] = "error"


class ConflictArguments(Arguments):
    """Which values must agree within an entity."""

    conflict_cols: Annotated[
        Sequence[str] | None,
        Option(
            "The columns of which an entity has one value, such as a birth date. A cluster that "
            "has several is among the first suspects.",
            parse=list,
        ),
    ] = None


class CurveArguments(
    ItemArguments,
    TruthArguments,
    DesignArguments,
    PairArguments,
    MatchArguments,
    RuleArguments,
    ConflictArguments,
    ShownArguments,
    StagingArguments,
):
    """The options of a threshold curve."""

    judged: Annotated[
        "DataFrame | None",
        Option(
            "In place of labels, pairs that people judged, with their ids named as in the scored "
            "pairs, as id_l and id_r, or as in Splink, and their answers in match_col.",
            parse=None,
        ),
    ] = None


class ChoiceArguments(Arguments):
    """How a report or a stored run chooses one threshold of a curve."""

    best: Annotated[
        str | None, Option("The metric to choose a threshold by. By default it is F1.")
    ] = None
    best_where: Annotated[
        str | Sequence[str] | None,
        Option("What that threshold must meet, as in 'bcubed_precision >= 0.99'.", parse=list),
    ] = None
