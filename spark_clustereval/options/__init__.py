"""Every option, declared once with its type, default, check and help.

An option is a field of a frozen dataclass. The functions' signatures and docstrings, the jobs'
flags and config keys, and the Spark ML params are all made from these fields.

A class named `...Arguments` holds values as the caller gave them. A class named `...Options` checks
its values when it is made, as by `LabelOptions.of(arguments)`, and is what the computing code gets.
A class named `...Record` is what a finished result keeps of its options.
"""

from spark_clustereval.declaring import declared_in
from spark_clustereval.options.breakdowns import (
    BreakdownArguments,
    BreakdownOptions,
    ContentArguments,
    DescriptionArguments,
    ExampleArguments,
    MergeArguments,
    NameArguments,
    ReferenceArguments,
    ReportArguments,
    ShownArguments,
    SliceArguments,
    SummaryArguments,
    SuspectArguments,
)
from spark_clustereval.options.comparisons import (
    ComparisonArguments,
    ComparisonOptions,
    DriftArguments,
    Match,
    SweepArguments,
)
from spark_clustereval.options.entity_ids import EntityIdArguments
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
from spark_clustereval.options.link_rules import OnePerArguments, RuleArguments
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
from spark_clustereval.options.projection import Projection, ProjectionArguments
from spark_clustereval.options.records import (
    AssignmentRecord,
    ComparisonRecord,
    CurveRecord,
    DriftRecord,
    JudgedRecord,
    LabellingRecord,
    Record,
    ReviewRecord,
    SweepRecord,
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
    RepairOptions,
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
    "AssignmentRecord",
    "BreakdownArguments",
    "BreakdownOptions",
    "ChoiceArguments",
    "ClusterArguments",
    "ComparisonArguments",
    "ComparisonOptions",
    "ComparisonRecord",
    "ConflictArguments",
    "ContentArguments",
    "CurveArguments",
    "CurveRecord",
    "DescriptionArguments",
    "Design",
    "DesignArguments",
    "Distance",
    "DriftArguments",
    "DriftRecord",
    "EndArguments",
    "Engine",
    "EntityIdArguments",
    "EvaluationArguments",
    "ExampleArguments",
    "FeatureArguments",
    "FeaturesCol",
    "Format",
    "GridArguments",
    "IdCol",
    "InvalidFeatures",
    "ItemArguments",
    "JudgedRecord",
    "KindArguments",
    "KindOptions",
    "LabelArguments",
    "LabelOptions",
    "LabelSpelling",
    "LabellingRecord",
    "Match",
    "MatchArguments",
    "MembershipArguments",
    "MergeArguments",
    "Method",
    "MetricArguments",
    "NameArguments",
    "NoiseLabel",
    "OnePerArguments",
    "OutputArguments",
    "OverlapArguments",
    "PairArguments",
    "PairOptions",
    "Place",
    "PlaceArguments",
    "Projection",
    "ProjectionArguments",
    "Record",
    "ReferenceArguments",
    "RepairOptions",
    "ReportArguments",
    "ReviewRecord",
    "RowArguments",
    "RuleArguments",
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
    "SummaryArguments",
    "SuspectArguments",
    "SweepArguments",
    "SweepRecord",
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
    EntityIdArguments,
    RepairOptions,
    RunArguments,
    TableArguments,
)
