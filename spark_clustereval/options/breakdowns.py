"""The options of the tables that break a score down, and of the report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from spark_clustereval.declaring import Arguments, CheckedOptions, Option, number, whole_number
from spark_clustereval.options.projection import ProjectionArguments

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame


class SliceArguments(Arguments):
    """The option of `per_slice`."""

    slice_col: Annotated[str | None, Option("BCubed is given for each value of this column.")] = (
        None
    )


class SuspectArguments(Arguments):
    """The option of `suspect_labels`."""

    min_purity: Annotated[
        float,
        Option(
            "A label is suspect only if at least this share of the cluster's other items agree "
            "on another label.",
            parse=float,
            check=number("above 0 and at most 1", lambda share: 0 < share <= 1),
        ),
    ] = 0.9


class MergeArguments(Arguments):
    """The options of `merge_candidates`."""

    limit: Annotated[
        int,
        Option(
            "The most rows to list of merge_candidates, and to store of a comparison's splits "
            "and merges.",
            parse=int,
            check=whole_number(1, 10000000),
        ),
    ] = 1000
    clusters_per_class: Annotated[
        int,
        Option(
            "Two clusters are a candidate for merging if both are among this many largest pieces "
            "of some class.",
            parse=int,
            check=whole_number(2, 1000),
        ),
    ] = 20


class ReferenceArguments(Arguments):
    """The option of `silhouette_samples`."""

    reference_size: Annotated[
        int,
        Option(
            "Where the rows' silhouettes are not exact, about this many weighted rows stand for "
            "each larger cluster.",
            parse=int,
            check=whole_number(50, 100000),
        ),
    ] = 512


class ExampleArguments(ReferenceArguments):
    """The options of `cluster_examples`."""

    examples: Annotated[
        int,
        Option(
            "How many typical and how many worst rows each cluster gives.",
            parse=int,
            check=whole_number(1, 1000),
        ),
    ] = 3


class DescriptionArguments(Arguments):
    """The options of `describe_clusters`."""

    text_col: Annotated[
        str | None,
        Option("The column of text, or of arrays of words, whose words describe the clusters."),
    ] = None
    cols: Annotated[
        Sequence[str] | None,
        Option(
            "The columns of numbers and categories that describe the clusters. Without these and "
            "without text_col, describe_clusters in Python takes every plain column but the ids.",
            parse=list,
        ),
    ] = None
    top: Annotated[
        int,
        Option(
            "How many terms, how many numbers and how many categories describe each cluster.",
            parse=int,
            check=whole_number(1, 1000),
        ),
    ] = 10
    min_count: Annotated[
        int,
        Option(
            "A term must be seen this often in the whole table, and a category this often in a "
            "cluster.",
            parse=int,
            check=whole_number(1, 10**12),
        ),
    ] = 5


class NameArguments(Arguments):
    """The names that the caller gives the clusters."""

    names: Annotated[
        "Mapping[Any, str] | DataFrame | None",
        Option(
            "Your own names for the clusters: a dict from id to name, or a DataFrame with the "
            "columns cluster and name. A cluster that it lacks is named as usual.",
            parse=None,
        ),
    ] = None


class SummaryArguments(DescriptionArguments, NameArguments):
    """The options of `cluster_summary`."""


class ShownArguments(Arguments):
    """Which of the caller's columns may be shown or stored."""

    show_cols: Annotated[
        Sequence[str] | None,
        Option(
            "The columns whose values a report's example rows and a stored table by row may "
            "show. A column that no option names is shown nowhere.",
            parse=list,
        ),
    ] = None


class ContentArguments(SummaryArguments, ProjectionArguments, ShownArguments):
    """The options that say what a report shows."""

    stability_cols: Annotated[
        Sequence[str] | None,
        Option(
            "The columns of other runs of the same clustering, to see which clusters come back.",
            parse=list,
        ),
    ] = None


class ReportArguments(ContentArguments):
    """What a report shows, and its heading."""

    title: Annotated[
        str | None,
        Option("The heading of the page. By default it names what the page is about.", parse=None),
    ] = None


class BreakdownArguments(
    SliceArguments, SuspectArguments, MergeArguments, ExampleArguments, ContentArguments
):
    """The options of every breakdown, and of the report."""


class BreakdownOptions(BreakdownArguments, CheckedOptions):
    """The checked options of every breakdown, and of the report."""

    row_columns: Annotated[
        Sequence["Column"],
        Option(
            "For a table by row that a run stores, the only columns to keep of each input row. "
            "No caller gives this.",
            parse=None,
        ),
    ] = ()
