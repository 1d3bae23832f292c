"""Every option, declared once with its type, default, check and help.

An option is a field of a frozen dataclass. The functions' signatures and docstrings, the jobs'
flags and config keys, and the Spark ML params are all made from these fields.

A class named `...Arguments` holds values as the caller gave them. A class named `...Options` checks
its values when it is made, as by `LabelOptions.of(arguments)`, and is what the computing code gets.
"""

from spark_clustereval.declaring import declared_in
from spark_clustereval.options.breakdowns import (
    BreakdownArguments,
    BreakdownOptions,
    ContentArguments,
    DescriptionArguments,
    ExampleArguments,
    MergeArguments,
    Projection,
    ProjectionArguments,
    ReferenceArguments,
    ReportArguments,
    ShownArguments,
    SliceArguments,
    SuspectArguments,
)
from spark_clustereval.options.comparisons import (
    ComparisonArguments,
    ComparisonOptions,
    DriftArguments,
    Match,
    SweepArguments,
)
from spark_clustereval.options.evaluations import (
    EvaluationArguments,
    MetricArguments,
    Place,
    StagingArguments,
)
from spark_clustereval.options.features import (
    DEFAULT_SAMPLE_SIZE,
    MAX_AUTO_EXACT_ROWS,
    MAX_SAMPLE_SIZE,
    Distance,
    Engine,
    FeatureArguments,
    FeaturesCol,
    InvalidFeatures,
    Method,
    Scale,
    SeedArguments,
    SilhouetteOptions,
    require_seed,
)
from spark_clustereval.options.kinds import (
    Design,
    DesignArguments,
    KindArguments,
    KindOptions,
    MembershipArguments,
    OverlapArguments,
)
from spark_clustereval.options.labels import (
    LabelArguments,
    LabelOptions,
    TruthArguments,
    Unlabelled,
)
from spark_clustereval.options.pairs import (
    ChoiceArguments,
    ConflictArguments,
    CurveArguments,
    EndArguments,
    MatchArguments,
    PairArguments,
    PairOptions,
)
from spark_clustereval.options.plots import (
    PLOTTED_ROWS,
    GridArguments,
    SampleArguments,
    ScatterArguments,
)
from spark_clustereval.options.rows import (
    ClusterArguments,
    IdCol,
    ItemArguments,
    LabelSpelling,
    NoiseLabel,
    RowArguments,
    Unclustered,
)
from spark_clustereval.options.runs import (
    Format,
    OutputArguments,
    PlaceArguments,
    RunArguments,
    RunOptions,
    TableArguments,
    TableOptions,
    moment,
)
from spark_clustereval.options.stored_form import recordable

__all__ = [
    "DEFAULT_SAMPLE_SIZE",
    "MAX_AUTO_EXACT_ROWS",
    "MAX_SAMPLE_SIZE",
    "OPTIONS",
    "PLOTTED_ROWS",
    "BreakdownArguments",
    "BreakdownOptions",
    "ChoiceArguments",
    "ClusterArguments",
    "ComparisonArguments",
    "ComparisonOptions",
    "ConflictArguments",
    "ContentArguments",
    "CurveArguments",
    "DescriptionArguments",
    "Design",
    "DesignArguments",
    "Distance",
    "DriftArguments",
    "EndArguments",
    "Engine",
    "EvaluationArguments",
    "ExampleArguments",
    "FeatureArguments",
    "FeaturesCol",
    "Format",
    "GridArguments",
    "IdCol",
    "InvalidFeatures",
    "ItemArguments",
    "KindArguments",
    "KindOptions",
    "LabelArguments",
    "LabelOptions",
    "LabelSpelling",
    "Match",
    "MatchArguments",
    "MembershipArguments",
    "MergeArguments",
    "Method",
    "MetricArguments",
    "NoiseLabel",
    "OutputArguments",
    "OverlapArguments",
    "PairArguments",
    "PairOptions",
    "Place",
    "PlaceArguments",
    "Projection",
    "ProjectionArguments",
    "ReferenceArguments",
    "ReportArguments",
    "RowArguments",
    "RunArguments",
    "RunOptions",
    "SampleArguments",
    "Scale",
    "ScatterArguments",
    "SeedArguments",
    "ShownArguments",
    "SilhouetteOptions",
    "SliceArguments",
    "StagingArguments",
    "SuspectArguments",
    "SweepArguments",
    "TableArguments",
    "TableOptions",
    "TruthArguments",
    "Unclustered",
    "Unlabelled",
    "moment",
    "recordable",
    "require_seed",
]

# The declaration of every option that a caller can give, by its name.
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
