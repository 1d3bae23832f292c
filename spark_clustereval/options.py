"""Every option, declared once with its type, default, check and help.

A public function takes one of these TypedDicts as `**options`. The text below each field is its
help. The functions' signatures and docstrings, the jobs' flags and config keys, and the Spark ML
params are all made from these declarations. Inside the library, the checked options travel in the
groups at the end of this file.
"""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args

from spark_clustereval.declaring import Option, OptionGroup, declared_in, number, whole_number
from spark_clustereval.definitions import DISTANCES, Metric
from spark_clustereval.errors import InputError, option_text

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

NoiseLabel = int | float | str | Sequence[int | float | str] | None
IdCol = str | Sequence[str]
FeaturesCol = str | Sequence[str]
Unclustered = Literal["error", "singletons", "one_cluster", "drop", "no_credit"]
Unlabelled = Literal["error", "singletons", "drop", "no_credit"]
LabelSpelling = Literal["error", "merge", "exact"]
InvalidFeatures = Literal["error", "drop"]
Distance = Literal["euclidean", "sqeuclidean", "cosine", "manhattan", "gower", "hamming", "jaccard"]
Method = Literal["auto", "exact", "sampled"]
Engine = Literal["numpy", "sql"]
Scale = Literal["standard"] | None
Projection = Literal["pca", "tsne"]
Design = Literal["uniform", "by_size"]
Match = Literal["id", "centroid"]
Format = Literal["parquet", "delta", "iceberg"]
Place = str | PathLike[str]

# method="auto" is exact up to this many rows, which is 400 million pairs.
MAX_AUTO_EXACT_ROWS = 20_000
DEFAULT_SAMPLE_SIZE = 20_000
MAX_SAMPLE_SIZE = 200_000
PLOTTED_ROWS = 4000

require_seed = number("a 64-bit whole number", lambda seed: abs(seed) < 2**63, Integral)


def moment(value: date | str) -> datetime:
    """Read a date or a time, or its text in ISO 8601, as a time in UTC."""
    try:
        found = datetime.fromisoformat(re.sub("Z$", "+00:00", str(value)))
    except ValueError:
        raise InputError(
            f"{option_text('as_of')} must be a date or a time in ISO 8601; got {value!r}."
        ) from None
    return found.astimezone(timezone.utc) if found.tzinfo else found.replace(tzinfo=timezone.utc)


def _every_metric(_: Metric) -> bool:
    return True


def _with_labels(metric: Metric) -> bool:
    return metric.needs == "labels"


def _with_features(metric: Metric) -> bool:
    return metric.needs in ("features", "drift")


class ItemArguments(TypedDict, total=False):
    id_col: Annotated[IdCol | None, Option(None, list)]
    """The column of unique ids, or several columns that are an id together. A separate truth is
    joined by it, and with it a seed gives the same sample on any partitioning."""
    unclustered: Annotated[
        Unclustered | None, Option(None, choices=get_args(Unclustered), affects=_every_metric)
    ]
    """What to do with rows that have no cluster. By default, a noise row is a cluster of its own in
    the scores with labels, except that all noise is one cluster in NMI and the other scores of
    information. It scores 0 in the silhouette, and a null, NaN or blank cluster is refused.
    To treat both kinds alike: refuse them (error), make each a cluster of its own
    (singletons), pool them (one_cluster), leave them out (drop), or count them with a score of zero
    (no_credit)."""


class ClusterArguments(ItemArguments, total=False):
    cluster_col: Annotated[str, Option("prediction")]
    """The column that holds each row's cluster."""
    noise_label: Annotated[NoiseLabel, Option(None, list, affects=_every_metric)]
    """The cluster ids that mark noise, which is rows that the clustering gave up on. By default
    they are -1, -2 and -3. An empty list says that every id is a real cluster."""


class RowArguments(ClusterArguments, total=False):
    weight_col: Annotated[str | None, Option(None, affects=_every_metric)]
    """The column that holds each row's weight. A whole weight acts as that many repeated rows."""
    group_col: Annotated[IdCol | None, Option(None, list, affects=_every_metric)]
    """The column, or several, that divides the table into separate clusterings, such as one for
    each name, query or tenant. Cluster ids and labels then mean nothing across groups, and no row
    is compared with a row of another group."""
    group_spelling: Annotated[
        LabelSpelling, Option("error", choices=get_args(LabelSpelling), affects=_every_metric)
    ]
    """What to do with groups that differ only in letter case, Unicode form, outer spaces or a
    closing full stop: refuse them (error), score them as one group (merge), or as different groups
    (exact)."""


class TruthArguments(TypedDict, total=False):
    label_col: Annotated[str | None, Option(None, affects=_with_labels)]
    """The column that holds each row's true class."""
    truth: Annotated["DataFrame | None", Option(None, parse=None)]
    """A separate DataFrame that holds the labels. It is joined by id_col."""
    truth_id_col: Annotated[IdCol | None, Option(None, parse=None)]
    """The truth's id columns, if they are not named as in the input."""
    unlabelled: Annotated[
        Unlabelled, Option("error", choices=get_args(Unlabelled), affects=_with_labels)
    ]
    """What to do with rows that have no label: refuse them (error), make each a class of its own
    (singletons), leave them out (drop), or count them in their cluster with a score of zero
    (no_credit)."""
    missing_label: Annotated[NoiseLabel, Option(None, list, affects=_with_labels)]
    """The labels that mean "no label", as null, NaN and blank always do. An empty list says that
    every other value is a real class. By default, -1 and texts such as NA are refused as
    ambiguous."""
    label_spelling: Annotated[
        LabelSpelling, Option("error", choices=get_args(LabelSpelling), affects=_with_labels)
    ]
    """What to do with labels that differ only in letter case, Unicode form, outer spaces or a
    closing full stop: refuse them (error), score them as one class (merge), or as different classes
    (exact)."""


class LabelArguments(RowArguments, TruthArguments, total=False):
    min_class_size: Annotated[
        float,
        Option(1, float, check=number("at least 1", lambda size: size >= 1), affects=_with_labels),
    ]
    """Rows of classes smaller than this are left out, and their wrong merges with them."""
    beta: Annotated[
        float,
        Option(
            1.0,
            float,
            check=number("a positive number", lambda beta: 0 < beta < math.inf),
            affects=lambda metric: metric.name == "bcubed_fbeta",
        ),
    ]
    """A value other than 1 adds bcubed_fbeta, in which recall counts beta times as much as
    precision."""
    include_self: Annotated[
        bool, Option(True, bool, affects=lambda metric: metric.name.startswith("bcubed_"))
    ]
    """Whether BCubed counts an item among its own neighbours. If not, an item that has no others
    scores 1."""


class SeedArguments(TypedDict, total=False):
    seed: Annotated[int, Option(0, int, check=require_seed)]
    """The random seed for the samples."""


class FeatureArguments(SeedArguments, total=False):
    features_col: Annotated[FeaturesCol | None, Option(None, affects=_with_features)]
    """The features: a column of arrays or ML vectors, or a list of numeric columns. Under gower
    and hamming the columns may also hold text, and under jaccard the arrays hold tokens."""
    category_cols: Annotated[Sequence[str] | None, Option(None, list, affects=_with_features)]
    """The features whose values are categories just as they are written, though they look like
    numbers, dates or missing values: postcodes, versions, or the region NA. Under jaccard, the
    column of arrays whose values are tokens."""
    distance: Annotated[
        Distance,
        Option(
            "euclidean",
            choices=tuple(DISTANCES),
            affects=lambda metric: (
                "silhouette" in metric.name or metric.name == "dbcv" or metric.needs == "drift"
            ),
        ),
    ]
    """The silhouette's distance. Use the one that the clustering used. MLlib's default is
    sqeuclidean. For columns of numbers and categories there is gower, for categories alone hamming,
    and for sets jaccard."""
    scale: Annotated[Scale, Option(None, choices=("standard",), affects=_with_features)]
    """With standard, each feature is scaled to a mean of 0 and a standard deviation of 1 before it
    is scored, so that none dominates the distances. That costs one more scan."""
    method: Annotated[Method, Option("auto", choices=get_args(Method))]
    """Whether the silhouette is exact or sampled. With auto it is exact up to 20,000 rows, for
    cosine and squared Euclidean distance, and wherever a sample would save no time. The result
    tells which ran."""
    tolerance: Annotated[
        float, Option(0.002, float, check=number("above 0", lambda tolerance: tolerance > 0))
    ]
    """Sampling stops when the silhouette's 95% interval is within this of the estimate."""
    max_sample_size: Annotated[
        int, Option(DEFAULT_SAMPLE_SIZE, int, check=whole_number(10, MAX_SAMPLE_SIZE))
    ]
    """The most rows that a second pass compares with the whole table, where the silhouette needs
    one. If that stops it early, its note says so."""
    invalid_features: Annotated[
        InvalidFeatures, Option("error", choices=get_args(InvalidFeatures), affects=_with_features)
    ]
    """What to do with rows whose features are null, NaN or infinite, or a zero vector under cosine
    distance: refuse them (error), or leave them out and count them (drop)."""
    engine: Annotated[Engine, Option("numpy", choices=get_args(Engine))]
    """What computes the silhouette. The engine sql needs no NumPy or pyarrow on the executors, but
    is much slower and less precise."""
    progress: Annotated[bool, Option(True, bool)]
    """Whether work that takes more than 15 seconds reports on stderr."""


class DesignArguments(TypedDict, total=False):
    design: Annotated[Design | None, Option(None, choices=get_args(Design))]
    """How the labelled classes were chosen: each as likely as any other (uniform), or as the
    classes of randomly drawn items (by_size)."""
    draws_col: Annotated[str | None, Option(None)]
    """With the design by_size, the column that says how often each class was drawn."""
    population: Annotated["DataFrame | None", Option(None, parse=None)]
    """With a design, a DataFrame of the ids that existed when the sample was labelled, in columns
    named as in id_col. Later records, which nobody could label, are left out and counted, and so
    are deleted ones."""


class MembershipArguments(TypedDict, total=False):
    membership_col: Annotated[str | None, Option(None, affects=_every_metric)]
    """The column of soft memberships: ML vectors, arrays, or maps from cluster to membership."""
    threshold: Annotated[
        float | None,
        Option(
            None,
            float,
            check=number("above 0", lambda threshold: threshold > 0),
            affects=_every_metric,
        ),
    ]
    """With this, the memberships at or above it are scored as an item's set of clusters."""


class OverlapArguments(TypedDict, total=False):
    overlapping: Annotated[bool, Option(False, bool)]
    """Whether an item may have several clusters and labels: as arrays, or in several rows that
    share an id_col."""


class KindArguments(DesignArguments, MembershipArguments, OverlapArguments):
    """The options that say which kind of truth and of clusters an evaluation has."""


class MetricArguments(TypedDict, total=False):
    metrics: Annotated[Sequence[str] | None, Option(None, list)]
    """The metrics to compute. By default, all that the columns allow, except the few that cost work
    of their own."""


class StagingArguments(TypedDict, total=False):
    staging: Annotated[Place | None, Option(None, parse=None)]
    """A folder, or a schema that exists, for temporary tables: the cluster-by-class counts where
    they are too many for the driver, or the steps of work on pairs. A folder is a Path, or a text
    with a slash."""


class EvaluationArguments(
    LabelArguments, FeatureArguments, KindArguments, MetricArguments, StagingArguments
):
    """The options of an evaluation."""


class SliceArguments(TypedDict, total=False):
    slice_col: Annotated[str | None, Option(None)]
    """BCubed is given for each value of this column."""


class SuspectArguments(TypedDict, total=False):
    min_purity: Annotated[
        float,
        Option(0.9, float, check=number("above 0 and at most 1", lambda share: 0 < share <= 1)),
    ]
    """A label is suspect only if at least this share of the cluster's other items agree on another
    label."""


class MergeArguments(TypedDict, total=False):
    limit: Annotated[int, Option(1000, int, check=whole_number(1, 10000000))]
    """The most rows to list of merge_candidates, and to store of a comparison's splits and
    merges."""
    clusters_per_class: Annotated[int, Option(20, int, check=whole_number(2, 1000))]
    """Two clusters are a candidate for merging if both are among this many largest pieces of some
    class."""


class ReferenceArguments(TypedDict, total=False):
    reference_size: Annotated[int, Option(512, int, check=whole_number(50, 100000))]
    """Where the rows' silhouettes are not exact, about this many weighted rows stand for each
    larger cluster."""


class ExampleArguments(ReferenceArguments, total=False):
    examples: Annotated[int, Option(3, int, check=whole_number(1, 1000))]
    """How many typical and how many worst rows each cluster gives."""


class DescriptionArguments(TypedDict, total=False):
    text_col: Annotated[str | None, Option(None)]
    """The column of text, or of arrays of words, whose words describe the clusters."""
    cols: Annotated[Sequence[str] | None, Option(None, list)]
    """The columns of numbers and categories that describe the clusters. Without these and without
    text_col, describe_clusters in Python takes every plain column but the ids."""
    top: Annotated[int, Option(10, int, check=whole_number(1, 1000))]
    """How many terms, how many numbers and how many categories describe each cluster."""
    min_count: Annotated[int, Option(5, int, check=whole_number(1, 10**12))]
    """A term must be seen this often in the whole table, and a category this often in a cluster."""


class ProjectionArguments(TypedDict, total=False):
    projection: Annotated[Projection, Option("pca", choices=get_args(Projection))]
    """How rows are placed in a picture: by their principal components (pca), or by t-SNE (tsne),
    which keeps neighbours together and suits embeddings. That needs scikit-learn."""


class ShownArguments(TypedDict, total=False):
    show_cols: Annotated[Sequence[str] | None, Option(None, list)]
    """The columns whose values a report's example rows and a stored table by row may show. A column
    that no option names is shown nowhere."""


class ContentArguments(DescriptionArguments, ProjectionArguments, ShownArguments, total=False):
    """The options that say what a report shows."""

    stability_cols: Annotated[Sequence[str] | None, Option(None, list)]
    """The columns of other runs of the same clustering, to see which clusters come back."""


class ReportArguments(ContentArguments, total=False):
    title: Annotated[str, Option("Clustering report", parse=None)]
    """The heading of the page."""


class BreakdownArguments(
    SliceArguments, SuspectArguments, MergeArguments, ExampleArguments, ContentArguments
):
    """The options of every breakdown, and of the report."""


class SampleArguments(TypedDict, total=False):
    sample_size: Annotated[int, Option(PLOTTED_ROWS, parse=None)]
    """The most rows to draw."""


class GridArguments(SampleArguments, total=False):
    color_col: Annotated[str | None, Option(None, parse=None)]
    """The column to colour the rows by, such as the clusters or the labels."""
    dimensions: Annotated[Sequence[int | str] | None, Option(None, parse=None)]
    """The features to show, by position or by their name in features_col."""


class ScatterArguments(GridArguments, ProjectionArguments, total=False):
    components: Annotated[int, Option(2, parse=None)]
    """Without dimensions, this many principal components are shown: 2 or 3."""


class ComparisonArguments(TypedDict, total=False):
    baseline_col: Annotated[str | None, Option(None)]
    """The column that holds each row's earlier cluster. In a baseline table, it is named like
    cluster_col by default."""
    baseline: Annotated["DataFrame | None", Option(None, parse=None)]
    """A separate DataFrame that holds the earlier run. It is joined by id_col."""
    baseline_id_col: Annotated[IdCol | None, Option(None, parse=None)]
    """The baseline's id columns, if they are not named as in the input."""
    min_overlap: Annotated[
        float, Option(0.5, float, check=number("from 0 to 1", lambda share: 0 <= share <= 1))
    ]
    """A comparison is refused unless at least this share of each run's rows is in the other run
    too."""


class DriftArguments(TypedDict, total=False):
    match: Annotated[
        Match, Option("id", choices=get_args(Match), affects=lambda metric: metric.needs == "drift")
    ]
    """How the clusters of the two tables are paired: by their ids (id), or one to one by their
    nearest centroids (centroid), for a model that was fitted again."""


class SweepArguments(TypedDict, total=False):
    assignments: Annotated["DataFrame | None", Option(None, parse=None)]
    """A separate DataFrame that holds the cluster columns. It is joined by id_col."""
    assignments_id_col: Annotated[IdCol | None, Option(None, parse=None)]
    """The assignments' id columns, if they are not named as in the input."""
    metric: Annotated[str | None, Option(None)]
    """The score to recommend by, in place of the elbow. It is bcubed_f1 by default where there are
    labels, and either no features or named clusterings."""
    parameter_name: Annotated[str, Option("k")]
    """What the numbers of cluster_cols are called, or the estimator's param that ks are values
    of."""


class EndArguments(TypedDict, total=False):
    left_col: Annotated[IdCol, Option("id_l", list)]
    """The pairs' column that holds the first item's id."""
    right_col: Annotated[IdCol, Option("id_r", list)]
    """The pairs' column that holds the second item's id."""


class PairArguments(EndArguments, total=False):
    score_col: Annotated[str | None, Option("score")]
    """The pairs' column that holds the score. None says that every pair is a match."""
    higher_is_closer: Annotated[bool | None, Option(None, bool, affects=_every_metric)]
    """Whether a higher score means more alike. Give False for a distance: a pair then links at or
    below the threshold. By default, higher is closer, and a score whose name or labels show it to
    be a distance is refused."""
    component_col: Annotated[str | None, Option(None)]
    """A column of the items that groups them so that no link leaves a group, such as a blocking
    key. It changes no result. On more pairs than one task takes, it saves the rounds that find such
    groups."""


class MatchArguments(TypedDict, total=False):
    match_col: Annotated[str, Option("match", parse=None)]
    """The column that says whether each judged pair is a match: yes or no, y or n, true or false,
    or 1 or 0, in any case. Splink's clerical_match_score is a match from 0.5 up. A pair with an
    empty answer is left out and counted."""


class ConflictArguments(TypedDict, total=False):
    conflict_cols: Annotated[Sequence[str] | None, Option(None, list)]
    """The columns of which an entity has one value, such as a birth date. A cluster that has
    several is among the first suspects."""


class CurveArguments(
    ItemArguments,
    TruthArguments,
    DesignArguments,
    PairArguments,
    MatchArguments,
    ConflictArguments,
    ShownArguments,
    StagingArguments,
    total=False,
):
    judged: Annotated["DataFrame | None", Option(None, parse=None)]
    """In place of labels, pairs that people judged, with their ids named as in the scored pairs and
    their answers in match_col."""


class PlaceArguments(TypedDict, total=False):
    output: Annotated[Place | None, Option(None)]
    """The folder that holds the result tables."""
    schema: Annotated[str | None, Option(None, parse=None)]
    """The catalog schema that holds the result tables, in place of a folder."""


class OutputArguments(PlaceArguments, total=False):
    output_format: Annotated[Format | None, Option(None, choices=get_args(Format))]
    """The format of the tables. By default, it is that of the tables already there. New ones are
    delta on Databricks' catalog, iceberg in an Iceberg catalog, and otherwise parquet."""
    single_writer: Annotated[bool, Option(False, bool)]
    """Say that no two runs are ever written to this output at once. Delta on S3 needs that, or a
    log store for several writers."""


class RunArguments(OutputArguments, total=False):
    dataset: Annotated[str | None, Option(None)]
    """The name that trends and gates group runs by. A job that has none belongs with the runs that
    read the same path or table."""
    run_id: Annotated[str | None, Option(None)]
    """The run's id. Writing an id again replaces that run. By default, it is new."""
    as_of: Annotated[date | str | None, Option(None, moment)]
    """The time that the run stands for, such as 2026-05-01 or 2026-05-01T03:00+02:00; in UTC if it
    has no offset. Only runs up to then are baselines. By default it is now, or the time of the run
    that is replaced."""
    gates: Annotated[str | Sequence[str] | None, Option(None, list)]
    """Demands that the run must meet, such as 'purity >= 0.8' and 'purity drop <= 0.01'."""
    reference_run: Annotated[str | None, Option(None)]
    """Measure the gates' drops and rises from the run of this id, not from the last good one."""
    new_baseline: Annotated[bool, Option(False, bool)]
    """Skip the drop and rise gates this once, and measure later runs from this one. Give it on the
    first run, or to accept a drop. A config file may not hold it."""
    trial: Annotated[bool, Option(False, bool)]
    """Store this run, but never use it as the baseline of a gate."""
    report: Annotated[bool | Place | None, Option(None)]
    """Write an HTML report to this path on the driver. In Python, True makes the report without
    writing it."""
    store_report: Annotated[bool, Option(False, bool)]
    """Keep the HTML report in the table `report`."""


class TableArguments(BreakdownArguments, total=False):
    """The options that say what a run stores besides its metrics."""

    tables: Annotated[str | Sequence[str] | None, Option(None, list)]
    """The further tables to store: an evaluation's breakdowns, such as per_class; a comparison's
    id_map and moved_items; or a threshold curve's suspect_clusters."""
    weak_links: Annotated[float | None, Option(None, float)]
    """With a threshold curve, also store the table weak_links, of the clusters at this
    threshold."""


class LabelOptions(OptionGroup):
    """The columns that describe an item, the policies for rows that lack one, and BCubed's form."""

    declared = declared_in(LabelArguments)
    # A DataFrame travels beside the options.
    del declared["truth"]

    @property
    def unclustered_with_labels(self) -> Unclustered:
        """The policy that counts of rows follow: the scores with labels, and comparisons."""
        return self.unclustered or "singletons"

    @property
    def unclustered_with_features(self) -> Unclustered:
        return self.unclustered or "no_credit"

    @property
    def is_grouped(self) -> bool:
        return self.group_col not in (None, [], ())

    @property
    def group_keys(self) -> list[str]:
        """The columns within which the ids of a table of cells count: `group_id`, or none."""
        return ["group_id"] if self.is_grouped else []

    @property
    def has_singletons(self) -> bool:
        return "singletons" in (self.unclustered_with_labels, self.unlabelled)


class SilhouetteOptions(OptionGroup):
    """The features, and how the silhouette is computed from them."""

    declared = declared_in(FeatureArguments)

    def _check(self) -> None:
        # Without features none of these is used, whatever it is.
        if self.features_col is not None:
            super()._check()
            if self.category_cols and self.has_centroids:
                raise InputError(
                    f"{option_text('category_cols')} needs a distance that takes categories, such "
                    f"as {option_text('distance', 'gower')}."
                )
            for name, value in {"scale": "standard", "engine": "sql"}.items():
                if getattr(self, name) == value and not self.has_centroids:
                    raise InputError(
                        f"{option_text(name, value)} is for numeric features, and does not go with "
                        f"{option_text('distance', self.distance)}. Leave "
                        f"{option_text(name)} out."
                    )

    @property
    def has_centroids(self) -> bool:
        return DISTANCES[self.distance].has_centroids

    @property
    def cosine(self) -> bool:
        """Whether rows are scaled to length 1 before distances are taken."""
        return DISTANCES[self.distance].on_unit_sphere


class KindOptions(OptionGroup):
    declared = declared_in(KindArguments)


class BreakdownOptions(OptionGroup):
    # A stored table by row keeps only the Spark columns in `row_columns` of each input row.
    declared = declared_in(BreakdownArguments) | {"row_columns": Option(())}


class ComparisonOptions(OptionGroup):
    declared = declared_in(ComparisonArguments)


class PairOptions(OptionGroup):
    declared = declared_in(PairArguments)


OPTIONS = declared_in(
    EvaluationArguments,
    ReportArguments,
    ScatterArguments,
    ComparisonArguments,
    DriftArguments,
    SweepArguments,
    CurveArguments,
    RunArguments,
    TableArguments,
)


def recordable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a run or a report records, as values that JSON can hold.

    That leaves out the DataFrames, and `staging`, which changes no result and may hold a password.
    """

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple | set | range):
            return [plain(each) for each in value]
        return value.tolist() if hasattr(value, "tolist") else value

    left_out = ("truth", "baseline", "assignments", "population", "judged", "registry", "staging")
    return {name: plain(value) for name, value in options.items() if name not in left_out}
