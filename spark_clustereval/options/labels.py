"""The options of the scores that compare clusters with true labels."""

import math
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from spark_clustereval.declaring import (
    Arguments,
    CheckedOptions,
    Option,
    metrics_with_labels,
    number,
)
from spark_clustereval.options.rows import (
    IdCol,
    LabelSpelling,
    NoiseLabel,
    RowArguments,
    Unclustered,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Unlabelled = Literal["error", "singletons", "drop", "no_credit"]


class _LabelColumn(Arguments):
    """Where the labels are."""

    label_col: Annotated[
        str | None,
        Option("The column that holds each row's true class.", affects=metrics_with_labels),
    ] = None


class _SeparateTruth(Arguments):
    """The table of labels, which is a class apart because `LabelOptions` must not hold it."""

    truth: Annotated[
        "DataFrame | None",
        Option("A separate DataFrame that holds the labels. It is joined by id_col.", parse=None),
    ] = None


class _TruthRules(Arguments):
    """How labels are joined and read."""

    truth_id_col: Annotated[
        IdCol | None,
        Option("The truth's id columns, if they are not named as in the input.", parse=None),
    ] = None
    unlabelled: Annotated[
        Unlabelled,
        Option(
            "What to do with rows that have no label: refuse them (error), make each a class of "
            "its own (singletons), leave them out (drop), or count them in their cluster with a "
            "score of zero (no_credit).",
            choices=get_args(Unlabelled),
            affects=metrics_with_labels,
        ),
    ] = "error"
    missing_label: Annotated[
        NoiseLabel,
        Option(
            'The labels that mean "no label", as null, NaN and blank always do. An empty list '
            "says that every other value is a real class. By default, -1 and texts such as NA "
            "are refused as ambiguous.",
            parse=list,
            affects=metrics_with_labels,
        ),
    ] = None
    label_spelling: Annotated[
        LabelSpelling,
        Option(
            "What to do with labels that differ only in letter case, Unicode form, outer spaces "
            "or a closing full stop: refuse them (error), score them as one class (merge), or as "
            "different classes (exact).",
            choices=get_args(LabelSpelling),
            affects=metrics_with_labels,
        ),
    ] = "error"


class _ScoringRules(Arguments):
    """Which classes count, and which form of BCubed is computed."""

    min_class_size: Annotated[
        float,
        Option(
            "Rows of classes smaller than this are left out, and their wrong merges with them.",
            parse=float,
            check=number("at least 1", lambda size: size >= 1),
            affects=metrics_with_labels,
        ),
    ] = 1
    beta: Annotated[
        float,
        Option(
            "A value other than 1 adds bcubed_fbeta, in which recall counts beta times as much "
            "as precision.",
            parse=float,
            check=number("a positive number", lambda beta: 0 < beta < math.inf),
            affects=lambda metric: metric.name == "bcubed_fbeta",
        ),
    ] = 1.0
    include_self: Annotated[
        bool,
        Option(
            "Whether BCubed counts an item among its own neighbours. If not, an item that has no "
            "others scores 1.",
            parse=bool,
            affects=lambda metric: metric.name.startswith("bcubed_"),
        ),
    ] = True


class TruthArguments(_LabelColumn, _SeparateTruth, _TruthRules):
    """The labels, and the policies for labels that are missing or misspelt."""


class LabelArguments(RowArguments, TruthArguments, _ScoringRules):
    """Everything that a function which scores against labels takes."""


class LabelOptions(RowArguments, _LabelColumn, _TruthRules, _ScoringRules, CheckedOptions):
    """The columns that describe an item, the policies for rows that lack one, and BCubed's form.

    These are the checked `LabelArguments` without the DataFrame `truth`, so they can be pickled.
    """

    @property
    def unclustered_with_labels(self) -> Unclustered:
        """The policy for rows without a cluster in the scores with labels and in comparisons."""
        return self.unclustered or "singletons"

    @property
    def unclustered_with_features(self) -> Unclustered:
        """The policy for rows without a cluster in the scores from features."""
        return self.unclustered or "no_credit"

    @property
    def is_grouped(self) -> bool:
        return self.group_col not in (None, [], ())

    @property
    def group_keys(self) -> list[str]:
        """The columns that tell the groups apart in a table of cells: `group_id`, or none."""
        return ["group_id"] if self.is_grouped else []

    @property
    def has_singletons(self) -> bool:
        """Whether a policy makes a row without a cluster or a label a cluster or class of one."""
        return "singletons" in (self.unclustered_with_labels, self.unlabelled)
