"""The options that each kind of result was made with, which its report and its stored run read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from spark_clustereval.declaring import Arguments, Option, SomeArguments
from spark_clustereval.options.breakdowns import ShownArguments
from spark_clustereval.options.comparisons import (
    ComparisonArguments,
    DriftArguments,
    SweepArguments,
)
from spark_clustereval.options.entity_ids import EntityIdArguments
from spark_clustereval.options.evaluations import EvaluationArguments
from spark_clustereval.options.features import FeatureArguments, SeedArguments
from spark_clustereval.options.labels import LabelArguments
from spark_clustereval.options.pairs import CurveArguments, EndArguments, MatchArguments
from spark_clustereval.options.rows import ClusterArguments
from spark_clustereval.options.stored_form import recordable


class Record(Arguments):
    """Holds the options of a finished result. It has no DataFrame, so the result can be pickled.

    A field that a subclass adds is stored with a run as the options are, but no caller gives it.
    """

    @classmethod
    def of(cls: type[SomeArguments], *sources: Arguments | Mapping[str, Any]) -> SomeArguments:
        """Copy the options from a call's arguments. DataFrames and `staging` become None."""
        values: dict[str, Any] = {}
        for source in sources:
            values |= recordable(source)
        return cls(**{name: values[name] for name in cls.declared if name in values})


class ComparisonRecord(EvaluationArguments, ComparisonArguments, Record):
    """The options of a `Comparison`."""

    has_baseline_table: Annotated[bool, Option("Whether the baseline had its own table.")] = False


class DriftRecord(DriftArguments, Record):
    """The options of a `Drift`."""


class SweepRecord(LabelArguments, FeatureArguments, SweepArguments, Record):
    """The options of a `Sweep`. It has either `cluster_cols`, or `estimator` and `ks`."""

    cluster_cols: Annotated[list[str] | None, Option("Each column, as `<k>=<name>`.")] = None
    estimator: Annotated[str | None, Option("The estimator's name, such as kmeans.")] = None
    ks: Annotated[list[float] | None, Option("The values that were fitted.")] = None

    not_taken = ("cluster_col", "engine", "assignments_id_col")

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield the options, without those of the other way to get the clusterings."""
        for name, value in super().items():
            if value is not None or name not in ("cluster_cols", "estimator", "ks"):
                yield name, value


class CurveRecord(CurveArguments, Record):
    """The options of a `ThresholdCurve`."""

    thresholds: Annotated[list[float] | None, Option("The thresholds that were asked for.")] = None


class JudgedRecord(ClusterArguments, EndArguments, MatchArguments, Record):
    """The options of the result of `score_pairs`."""


class AssignmentRecord(ClusterArguments, EntityIdArguments, Record):
    """The options of an `Assignment`."""

    output_col: Annotated[str, Option("The column of entity ids.")] = "entity_id"
    earlier_runs: Annotated[int, Option("How many runs the registry had seen before.")] = 0
    parent: Annotated[str | None, Option("The fingerprint of the registry that was given.")] = None
    has_forget: Annotated[bool, Option("Whether the call was given records to forget.")] = False


class LabellingRecord(ClusterArguments, SeedArguments, ShownArguments, Record):
    """The options of a sample of records whose whole entities a person labels."""

    size: Annotated[int, Option("The number of draws.")] = 0
    columns: Annotated[Sequence[str], Option("The sheet's columns: the ids, then show_cols.")] = ()


class ReviewRecord(Record):
    """The clusterings that a reviewed sample of pairs was drawn from."""

    cluster_col: Annotated[str, Option("The column of the reviewed clustering.")] = "prediction"
    baseline_col: Annotated[str | None, Option("The column of the earlier clustering.")] = None
