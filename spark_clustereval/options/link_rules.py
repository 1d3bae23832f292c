"""The options that overrule a matcher's scores when its pairs are made into clusters."""

from typing import TYPE_CHECKING, Annotated

from spark_clustereval.declaring import Arguments, Option

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


# Neither option has `affects`. Rules change the clusters, as a new model does, and not what a
# metric means. So a drop gate compares across them, and catches a rule that does harm.
class OnePerArguments(Arguments):
    """Which records can never be the same entity."""

    one_per: Annotated[
        str | None,
        Option(
            "A column of the records, such as their source, of which each value is in an entity at "
            "most once. A null is no value."
        ),
    ] = None


class RuleArguments(OnePerArguments):
    """The rules that the clusters must obey, whatever the scores say."""

    decisions: Annotated[
        "DataFrame | None",
        Option(
            "Pairs that a person judged, with their answers in match_col. A yes always links, and "
            "two records that were judged no are never in one cluster.",
            parse=None,
        ),
    ] = None
