"""Every option, declared once with its type, default, check and help.

The jobs' flags and config keys, the Spark ML params and the docstrings' "Args" are all made from
these declarations. The public functions spell their arguments out, and a test holds them to these.
"""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from spark_clustereval.errors import InputError, require_choice, require_count
from spark_clustereval.registry import DISTANCES, METRICS, Metric

NoiseLabel = int | float | str | Sequence[int | float | str] | None
IdCol = str | Sequence[str]
FeaturesCol = str | Sequence[str]
Unclustered = Literal["error", "singletons", "one_cluster", "drop", "no_credit"]
Unlabelled = Literal["error", "singletons", "drop", "no_credit"]
LabelSpelling = Literal["error", "merge", "exact"]
InvalidFeatures = Literal["error", "drop"]
Distance = Literal["euclidean", "sqeuclidean", "cosine", "manhattan"]
Method = Literal["auto", "exact", "sampled"]
Engine = Literal["numpy", "sql"]
Scale = Literal["standard"] | None
Projection = Literal["pca", "tsne"]
Design = Literal["uniform", "by_size"]

# method="auto" is exact up to this many rows, which is 400 million pairs.
MAX_AUTO_EXACT_ROWS = 20_000
DEFAULT_SAMPLE_SIZE = 20_000
MAX_SAMPLE_SIZE = 200_000
PLOTTED_ROWS = 4000

Check = Callable[[str, Any], None]
Group = TypeVar("Group", bound="OptionGroup")


class Option(NamedTuple):
    """What is known about one option, apart from its name."""

    default: Any
    help: str
    # What a flag's text is converted to: str, int, float, bool, or list for texts with commas.
    type: type
    choices: Sequence[str]
    check: Check | None
    # Tells whether the option changes what a metric means, so that gates must not compare across
    # it.
    affects: Callable[[Metric], bool] | None


def option(
    default: Any,
    help: str,
    type: type = str,
    *,
    choices: Sequence[str] = (),
    check: Check | None = None,
    affects: Callable[[Metric], bool] | None = None,
) -> Any:
    """Declare a field of an `OptionGroup`."""
    declared = Option(default, help, type, choices, check, affects)
    return field(default=default, metadata={"option": declared})


def _count(low: int, high: int) -> Check:
    return lambda name, value: require_count(name, value, low, high)


def _number(demand: str, holds: Callable[[Any], bool], kind: type = Real) -> Check:
    def check(name: str, value: Any) -> None:
        if not (isinstance(value, kind) and holds(value)):
            raise InputError(f"{name} must be {demand}; got {value!r}.")

    return check


require_seed = _number("a 64-bit whole number", lambda seed: abs(seed) < 2**63, Integral)


def _every_metric(_: Metric) -> bool:
    return True


def _with_labels(metric: Metric) -> bool:
    return metric.needs == "labels"


def _with_features(metric: Metric) -> bool:
    return metric.needs == "features"


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """Options that are checked when the group is made."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}

    @classmethod
    def of(cls: type[Group], settings: Mapping[str, Any]) -> Group:
        """Take this group's options from a job's settings, and the defaults for the rest."""
        return cls(**{name: settings[name] for name in cls.declared() if name in settings})

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in self.declared())

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            value = getattr(self, name)
            if value is None and declared.default is None:
                continue
            if declared.choices:
                require_choice(name, value, declared.choices)
            if declared.check:
                declared.check(name, value)


@dataclass(frozen=True, kw_only=True)
class LabelOptions(OptionGroup):
    """The columns that describe an item, the policies for rows that lack one, and BCubed's form."""

    cluster_col: str = option("prediction", "The column that holds each row's cluster.")
    label_col: str | None = option(
        None, "The column that holds each row's true class.", affects=_with_labels
    )
    id_col: IdCol | None = option(
        None,
        "The column of unique ids, or several columns that are an id together. A separate truth "
        "is joined by it, and with it a seed gives the same sample on any partitioning.",
        list,
    )
    truth_id_col: IdCol | None = option(
        None, "The truth's id columns, if they are not named as in the input.", list
    )
    weight_col: str | None = option(
        None,
        "The column that holds each row's weight. A whole weight acts as that many repeated rows.",
        affects=_every_metric,
    )
    noise_label: NoiseLabel = option(
        None,
        "The cluster ids that mark noise, which is rows that the clustering gave up on. By default "
        "they are -1, -2 and -3. An empty list says that every id is a real cluster.",
        list,
        affects=_every_metric,
    )
    unclustered: Unclustered | None = option(
        None,
        "What to do with rows that have no cluster. By default, a noise row is a cluster of its "
        "own in the scores with labels and scores 0 in the silhouette, and a null, NaN or blank "
        "cluster is refused. To treat both kinds alike: refuse them (error), make each a cluster "
        "of its own (singletons), pool them (one_cluster), leave them out (drop), or count them "
        "with a score of zero (no_credit).",
        choices=get_args(Unclustered),
        affects=_every_metric,
    )
    missing_label: NoiseLabel = option(
        None,
        'The labels that mean "no label", as null, NaN and blank always do. An empty list says '
        "that every other value is a real class. By default, -1 and texts such as NA are refused "
        "as ambiguous.",
        list,
        affects=_with_labels,
    )
    label_spelling: LabelSpelling = option(
        "error",
        "What to do with labels that differ only in letter case, Unicode form, outer spaces or a "
        "closing full stop: refuse them (error), score them as one class (merge), or as different "
        "classes (exact).",
        choices=get_args(LabelSpelling),
        affects=_with_labels,
    )
    unlabelled: Unlabelled = option(
        "error",
        "What to do with rows that have no label: refuse them (error), make each a class of its "
        "own (singletons), leave them out (drop), or count them in their cluster with a score of "
        "zero (no_credit).",
        choices=get_args(Unlabelled),
        affects=_with_labels,
    )
    min_class_size: float = option(
        1,
        "Rows of classes smaller than this are left out, and their wrong merges with them.",
        float,
        check=_number("at least 1", lambda size: size >= 1),
        affects=_with_labels,
    )
    beta: float = option(
        1.0,
        "A value other than 1 adds bcubed_fbeta, in which recall counts beta times as much as "
        "precision.",
        float,
        check=_number("a positive number", lambda beta: 0 < beta < math.inf),
        affects=lambda metric: metric.name == "bcubed_fbeta",
    )
    include_self: bool = option(
        True,
        "Whether BCubed counts an item among its own neighbours. If not, an item that has no "
        "others scores 1.",
        bool,
        affects=lambda metric: metric.name.startswith("bcubed_"),
    )

    @property
    def unclustered_with_labels(self) -> Unclustered:
        """The policy that counts of rows follow: the scores with labels, and comparisons."""
        return self.unclustered or "singletons"

    @property
    def unclustered_with_features(self) -> Unclustered:
        return self.unclustered or "no_credit"

    @property
    def has_singletons(self) -> bool:
        return "singletons" in (self.unclustered_with_labels, self.unlabelled)


@dataclass(frozen=True, kw_only=True)
class SilhouetteOptions(OptionGroup):
    """The features, and how the silhouette is computed from them."""

    features_col: FeaturesCol | None = option(
        None,
        "The features: a column of arrays or ML vectors, or a list of numeric columns.",
        affects=_with_features,
    )
    distance: Distance = option(
        "euclidean",
        "The silhouette's distance. Use the one that the clustering used. MLlib's default is "
        "sqeuclidean.",
        choices=tuple(DISTANCES),
        affects=lambda metric: "silhouette" in metric.name,
    )
    scale: Scale = option(
        None,
        "With standard, each feature is scaled to a mean of 0 and a standard deviation of 1 before "
        "it is scored, so that none dominates the distances. That costs one more scan.",
        choices=("standard",),
        affects=_with_features,
    )
    method: Method = option(
        "auto",
        "Whether the silhouette is exact or sampled. With auto it is exact up to 20,000 rows, "
        "for cosine and squared Euclidean distance, and wherever a sample would save no time. "
        "The result tells which ran.",
        choices=get_args(Method),
    )
    tolerance: float = option(
        0.002,
        "Sampling stops when the silhouette's 95% interval is within this of the estimate.",
        float,
        check=_number("above 0", lambda tolerance: tolerance > 0),
    )
    max_sample_size: int = option(
        DEFAULT_SAMPLE_SIZE,
        "The most rows that the silhouette samples. If that stops it early, its note says so.",
        int,
        check=_count(10, MAX_SAMPLE_SIZE),
    )
    seed: int = option(
        0,
        "The random seed for the samples.",
        int,
        check=require_seed,
    )
    invalid_features: InvalidFeatures = option(
        "error",
        "What to do with rows whose features are null, NaN or infinite, or a zero vector under "
        "cosine distance: refuse them (error), or leave them out and count them (drop).",
        choices=get_args(InvalidFeatures),
        affects=_with_features,
    )
    engine: Engine = option(
        "numpy",
        "What computes the silhouette. The engine sql needs no NumPy or pyarrow on the executors, "
        "but is much slower and less precise.",
        choices=get_args(Engine),
    )
    progress: bool = option(
        True, "Whether work that takes more than 15 seconds reports on stderr.", bool
    )

    def __post_init__(self) -> None:
        # Without features none of these is used, whatever it is.
        if self.features_col is not None:
            super().__post_init__()

    @property
    def cosine(self) -> bool:
        """Whether rows are scaled to length 1 before distances are taken."""
        return DISTANCES[self.distance].on_unit_sphere


@dataclass(frozen=True, kw_only=True)
class BreakdownOptions(OptionGroup):
    """The options that belong to a single breakdown."""

    slice_col: str | None = option(None, "BCubed is given for each value of this column.")
    min_purity: float = option(
        0.9,
        "A label is suspect only if at least this share of the cluster's other items agree on "
        "another label.",
        float,
        check=_number("above 0 and at most 1", lambda share: 0 < share <= 1),
    )
    limit: int = option(
        1000, "The most pairs of clusters to list.", int, check=_count(1, 10_000_000)
    )
    clusters_per_class: int = option(
        20,
        "Two clusters are a candidate for merging if both are among this many largest pieces of "
        "some class.",
        int,
        check=_count(2, 1000),
    )
    examples: int = option(
        3,
        "How many typical and how many worst rows each cluster gives.",
        int,
        check=_count(1, 1000),
    )
    reference_size: int = option(
        512,
        "Where the rows' silhouettes are not exact, about this many weighted rows stand for each "
        "larger cluster.",
        int,
        check=_count(50, 100_000),
    )
    text_col: str | None = option(
        None, "The column of text, or of arrays of words, whose words describe the clusters."
    )
    cols: Sequence[str] | None = option(
        None,
        "The columns of numbers and categories that describe the clusters. Without these and "
        "without text_col, describe_clusters in Python takes every plain column but the ids.",
        list,
    )
    show_cols: Sequence[str] | None = option(
        None,
        "The columns whose values a report's example rows and a stored table by row may show. A "
        "column that no option names is shown nowhere.",
        list,
    )
    top: int = option(
        10,
        "How many terms, how many numbers and how many categories describe each cluster.",
        int,
        check=_count(1, 1000),
    )
    min_count: int = option(
        5,
        "A term must be seen this often in the whole table, and a category this often in a "
        "cluster.",
        int,
        check=_count(1, 10**12),
    )
    stability_cols: Sequence[str] | None = option(
        None,
        "The columns of other runs of the same clustering, to see which clusters come back.",
        list,
    )
    projection: Projection = option(
        "pca",
        "How rows are placed in a picture: by their principal components (pca), or by t-SNE "
        "(tsne), which keeps neighbours together and suits embeddings. That needs scikit-learn.",
        choices=get_args(Projection),
    )
    # Not an option of the user's: a job keeps only these Spark columns of each input row.
    row_columns: Sequence[Any] = ()


@dataclass(frozen=True, kw_only=True)
class VariantOptions(OptionGroup):
    """The options of BCubed for memberships, and for a truth that is known only for a sample."""

    membership_col: str | None = option(
        None,
        "The column of soft memberships: ML vectors, arrays, or maps from cluster to membership.",
        affects=_every_metric,
    )
    threshold: float | None = option(
        None,
        "With this, the memberships at or above it are scored as an item's set of clusters.",
        float,
        check=_number("above 0", lambda threshold: threshold > 0),
        affects=_every_metric,
    )
    design: Design | None = option(
        None,
        "How the labelled classes were chosen: each as likely as any other (uniform), or as the "
        "classes of randomly drawn items (by_size).",
        choices=get_args(Design),
    )
    draws_col: str | None = option(
        None, "With the design by_size, the column that says how often each class was drawn."
    )


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(OptionGroup):
    """The options of a comparison between two runs."""

    min_overlap: float = option(
        0.5,
        "A comparison is refused unless at least this share of each run's rows is in the other "
        "run too.",
        float,
        check=_number("from 0 to 1", lambda share: 0 <= share <= 1),
    )


@dataclass(frozen=True, kw_only=True)
class PairOptions(OptionGroup):
    """The columns of a table of scored pairs, and the groups in which they are solved."""

    left_col: IdCol = option("id_l", "The pairs' column that holds the first item's id.", list)
    right_col: IdCol = option("id_r", "The pairs' column that holds the second item's id.", list)
    score_col: str | None = option(
        "score", "The pairs' column that holds the score. None says that every pair is a match."
    )
    higher_is_closer: bool | None = option(
        None,
        "Whether a higher score means more alike. Give False for a distance: a pair then links at "
        "or below the threshold. By default, higher is closer, and a score whose name or labels "
        "show it to be a distance is refused.",
        bool,
        affects=_every_metric,
    )
    component_col: str | None = option(
        None,
        "A column of the items that groups them so that no link leaves a group, such as your own "
        "clusters at the loosest threshold. Each group is then solved in a task of its own.",
    )


GROUPS = (
    LabelOptions,
    SilhouetteOptions,
    BreakdownOptions,
    VariantOptions,
    ComparisonOptions,
    PairOptions,
)
OPTIONS = {name: declared for group in GROUPS for name, declared in group.declared().items()}


def default_metrics(options: LabelOptions, features: bool) -> set[str]:
    return {name for name in _allowed_metrics(options, features) if not METRICS[name].on_request}


def _allowed_metrics(options: LabelOptions, features: bool) -> set[str]:
    """Return every metric that the given columns allow."""
    given = {"clusters": True, "labels": options.label_col is not None, "features": features}
    names = {name for name, metric in METRICS.items() if given.get(metric.needs)}
    return names - ({"bcubed_fbeta"} if options.beta == 1 else set())


def wanted_metrics(
    metrics: Sequence[str] | None, options: LabelOptions, features: bool
) -> set[str]:
    """Check the metrics that the caller named, or return the default ones."""
    allowed = _allowed_metrics(options, features)
    if metrics is None:
        return default_metrics(options, features)
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    for name in names:
        if name not in METRICS:
            close = difflib.get_close_matches(str(name), METRICS) or METRICS
            raise InputError(f"metrics names an unknown metric, {name!r}. Try: {', '.join(close)}.")
        if name not in allowed:
            needs = {"labels": "label_col", "features": "features_col", "baseline": "compare"}
            needs |= {"review": "estimate_from_review", "runs": "stability"}
            lacks_beta = name == "bcubed_fbeta" and options.label_col is not None
            lacking = "a beta other than 1" if lacks_beta else needs[METRICS[name].needs]
            raise InputError(f"The metric {name!r} needs {lacking}.")
    return set(names)
