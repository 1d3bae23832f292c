"""The options of an evaluation as a whole."""

from collections.abc import Sequence
from os import PathLike
from typing import Annotated

from spark_clustereval.declaring import Arguments, Option
from spark_clustereval.options.features import (
    FeatureArguments,
)
from spark_clustereval.options.kinds import KindArguments
from spark_clustereval.options.labels import LabelArguments

Place = str | PathLike[str]


class MetricArguments(Arguments):
    """Which metrics to compute."""

    metrics: Annotated[
        Sequence[str] | None,
        Option(
            "The metrics to compute. By default, all that the columns allow, except the few that "
            "cost work of their own.",
            parse=list,
        ),
    ] = None


class StagingArguments(Arguments):
    """Where temporary tables go."""

    staging: Annotated[
        Place | None,
        Option(
            "A folder, or a schema that exists, for temporary tables: the cluster-by-class "
            "counts where they are too many for the driver, or the steps of work on pairs. A "
            "folder is a Path, or a text with a slash.",
            parse=None,
        ),
    ] = None


class EvaluationArguments(
    LabelArguments, FeatureArguments, KindArguments, MetricArguments, StagingArguments
):
    """Everything that an `Evaluation` takes."""
