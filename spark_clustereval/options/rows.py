"""The options that say which columns describe a row, and what to do if it has no cluster."""

from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, Option, every_metric

NoiseLabel = int | float | str | Sequence[int | float | str] | None
IdCol = str | Sequence[str]
Unclustered = Literal["error", "singletons", "one_cluster", "drop", "no_credit"]
LabelSpelling = Literal["error", "merge", "exact"]


class ItemArguments(Arguments):
    """The rows' ids, and the policy for rows that have no cluster."""

    id_col: Annotated[
        IdCol | None,
        Option(
            "The column of unique ids, or several columns that are an id together. A separate "
            "truth is joined by it, and with it a seed gives the same sample on any "
            "partitioning.",
            parse=list,
        ),
    ] = None
    unclustered: Annotated[
        Unclustered | None,
        Option(
            "What to do with rows that have no cluster. By default, a noise row is a cluster of "
            "its own in the scores with labels, except that all noise is one cluster in NMI and "
            "the other scores of information. It scores 0 in the silhouette, and a null, NaN or "
            "blank cluster is refused. To treat both kinds alike: refuse them (error), make each "
            "a cluster of its own (singletons), pool them (one_cluster), leave them out (drop), "
            "or count them with a score of zero (no_credit).",
            choices=get_args(Unclustered),
            affects=every_metric,
        ),
    ] = None


class ClusterArguments(ItemArguments):
    """The rows' ids and clusters, and which cluster ids mark noise."""

    cluster_col: Annotated[str, Option("The column that holds each row's cluster.")] = "prediction"
    noise_label: Annotated[
        NoiseLabel,
        Option(
            "The cluster ids that mark noise, which is rows that the clustering gave up on. By "
            "default they are -1, -2 and -3. An empty list says that every id is a real cluster.",
            parse=list,
            affects=every_metric,
        ),
    ] = None


class RowArguments(ClusterArguments):
    """The rows' ids, clusters, weights and groups."""

    weight_col: Annotated[
        str | None,
        Option(
            "The column that holds each row's weight. A whole weight acts as that many repeated "
            "rows.",
            affects=every_metric,
        ),
    ] = None
    group_col: Annotated[
        IdCol | None,
        Option(
            "The column, or several, that divides the table into separate clusterings, such as "
            "one for each name, query or tenant. Cluster ids and labels then mean nothing across "
            "groups, and no row is compared with a row of another group.",
            parse=list,
            affects=every_metric,
        ),
    ] = None
    group_spelling: Annotated[
        LabelSpelling,
        Option(
            "What to do with groups that differ only in letter case, Unicode form, outer spaces "
            "or a closing full stop: refuse them (error), score them as one group (merge), or as "
            "different groups (exact).",
            choices=get_args(LabelSpelling),
            affects=every_metric,
        ),
    ] = "error"
