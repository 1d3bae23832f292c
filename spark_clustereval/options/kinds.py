"""The options for a truth that is a sample, for soft clusters, and for overlapping ones."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, CheckedOptions, Option, every_metric, number

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Design = Literal["uniform", "by_size"]


class DesignArguments(Arguments):
    """How a truth that covers only a sample of the classes was drawn."""

    design: Annotated[
        Design | None,
        Option(
            "How the labelled classes were chosen: each as likely as any other (uniform), or as "
            "the classes of randomly drawn items (by_size).",
            choices=get_args(Design),
        ),
    ] = None
    draws_col: Annotated[
        str | None,
        Option("With the design by_size, the column that says how often each class was drawn."),
    ] = None
    population: Annotated[
        "DataFrame | None",
        Option(
            "With a design, a DataFrame of the ids that existed when the sample was labelled, in "
            "columns named as in id_col. Later records, which nobody could label, are left out "
            "and counted, and so are deleted ones.",
            parse=None,
        ),
    ] = None


class MembershipArguments(Arguments):
    """Soft clusters, to each of which an item belongs by a degree."""

    membership_col: Annotated[
        str | None,
        Option(
            "The column of soft memberships: ML vectors, arrays, or maps from cluster to "
            "membership.",
            affects=every_metric,
        ),
    ] = None
    threshold: Annotated[
        float | None,
        Option(
            "With this, the memberships at or above it are scored as an item's set of clusters.",
            parse=float,
            check=number("above 0", lambda threshold: threshold > 0),
            affects=every_metric,
        ),
    ] = None


class OverlapArguments(Arguments):
    """Overlapping clusters and classes."""

    overlapping: Annotated[
        bool,
        Option(
            "Whether an item may have several clusters and labels: as arrays, or in several rows "
            "that share an id_col.",
            parse=bool,
        ),
    ] = False


class KindArguments(DesignArguments, MembershipArguments, OverlapArguments):
    """The options that say which kind of truth and of clusters an evaluation has."""


class KindOptions(KindArguments, CheckedOptions):
    """The checked options that say which kind of truth and of clusters an evaluation has."""
