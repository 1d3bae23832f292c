"""One invocation of a job: the tables that its flags name, and the run that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.cli.flags import source_of, sources_of
from spark_clustereval.cli.parser import Options
from spark_clustereval.cli.truth_pairs import truth_of_pairs
from spark_clustereval.declaring import Arguments, declared_in
from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, has_column, names_in, same_column
from spark_clustereval.log import phase
from spark_clustereval.runs.recording import Result, storable_result
from spark_clustereval.runs.store.input_paths import Input
from spark_clustereval.runs.writer import Inputs, RunWriter
from spark_clustereval.sources.csv.numbers import TextAmongNumbers
from spark_clustereval.sources.reading import Reader

# The options whose columns may be in the input or in a table that is joined to it.
_JOINABLE = ("weight_col", "draws_col", "group_col", "slice_col", "text_col", "show_cols", "cols")


class Job(Inputs):
    def __init__(self, spark: SparkSession, name: str, options: Options) -> None:
        self.spark = spark
        self.name = name
        self.options = options
        self.reader = Reader(spark)
        self._writer: RunWriter | None = None
        # The columns that the input lacks, and that a joined table may have.
        self._lacking: list[str] = []

    def read_input(self, cluster_cols: Sequence[str]) -> DataFrame:
        """Read the input, and then make sure that the run can be stored, before any work."""
        df = self.read_rows("input", cluster_cols)
        self._lacking = [name for name in self._named(*_JOINABLE) if not has_column(df, name)]
        self._open_run()
        return df

    def read_rows(self, role: str, cluster_cols: Sequence[str]) -> DataFrame:
        """Read a table of clustered rows, with the features and whatever else the flags name."""
        named = self._named
        source = source_of(self.options, role)
        assert source is not None
        has_truth = "truth" in self.options and source_of(self.options, "truth") is not None
        labels = [] if has_truth else named("label_col")
        # A column that is described as well keeps its numbers.
        shown = [name for name in named("show_cols") if name not in named("cols")]
        distance = vars(self.options).get("distance") or "euclidean"
        features = named("features_col", "feature_cols")
        mixed = [] if DISTANCES[distance].has_centroids else features
        numbers = [*named("weight_col", "draws_col"), *([] if mixed else named("feature_cols"))]
        categories = [n for n in mixed if any(same_column(n, c) for c in named("category_cols"))]
        needed = [*cluster_cols, *labels, *features, *named("id_col")]
        joinable = named(*_JOINABLE) if self._joins_a_table() else []
        ids = [
            *cluster_cols,
            *labels,
            *named("id_col", "group_col", "slice_col", "text_col"),
            *shown,
        ]
        try:
            with phase(f"Reading the {role}"):
                df = self.reader.read(
                    source,
                    ids=[*(name for name in ids if name not in mixed), *categories],
                    numbers=numbers,
                    vectors=[*([] if mixed else named("features_col")), *named("membership_col")],
                    either=[*named("cols"), *mixed],
                    # Hamming's distance compares every kind of column alike.
                    mixed=[] if distance == "hamming" and mixed[1:] else mixed,
                    optional=[name for name in joinable if name not in needed],
                )
        except TextAmongNumbers as error:
            if mixed or error.column not in features:
                raise
            raise InputError(f"{error} If it is a category, pass --distance gower.") from None
        # Looked up now, because after a join the other table's column of that name would be found.
        for name in (*cluster_cols, *named("membership_col")):
            find(df, name, f"of {source}")
        return df

    def read_beside(self, role: str, columns: Sequence[str]) -> DataFrame | None:
        """Read a table that joins the input by id, if the flags name one."""
        if (source := source_of(self.options, role)) is None:
            return None
        needed = [*(self._named(f"{role}_id_col") or self._named("id_col")), *columns]

        def lacking(*keys: str) -> list[str]:
            return [name for name in self._named(*keys) if name in self._lacking]

        described = lacking("cols")
        shown = [name for name in lacking("show_cols") if name not in described]
        ids = [*needed, *self._named("group_col"), *lacking("slice_col", "text_col"), *shown]
        # The truth's draws count even if the input has a column of that name.
        draws = self._named("draws_col") if role == "truth" else []
        with phase(f"Reading the {role}"):
            return self.reader.read(
                source,
                ids=ids,
                numbers=[*lacking("weight_col"), *draws],
                either=described,
                optional=[name for name in self._named(*_JOINABLE) if name not in needed],
            )

    def arguments(
        self, df: DataFrame, *kinds: type[Arguments], without: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Return these of the flags as the library's arguments, with the truth read."""
        flags = vars(self.options)
        found = {name: flags[name] for name in declared_in(*kinds).keys() & flags.keys()}
        if "features_col" in found:
            found["features_col"] = flags["features_col"] or flags["feature_cols"]
        if "truth" in found:
            found["truth"] = self._read_truth(df)
        if "population" in found:
            found["population"] = self.read_beside("population", [])
        return {name: value for name, value in found.items() if name not in without}

    @property
    def staging(self) -> Any:
        """The run's place for temporary tables, which the library takes as its `staging`."""
        return self._open_run().contents.staging

    def earlier_registry(self) -> DataFrame | None:
        return self._open_run().earlier_registry()

    def write(self, result: Result) -> None:
        self._open_run().write(
            storable_result(result), lambda text: print(f"\n{text}\n", flush=True)
        )

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def places(self) -> list[Input]:
        return [(str(each), each.path, each.table) for each in sources_of(self.options)]

    def pinned(self) -> dict[str, str]:
        return {f"{role}_version": version for role, version in self.reader.versions.items()}

    def require_unchanged(self) -> None:
        self.reader.require_unchanged()

    def _open_run(self) -> RunWriter:
        if self._writer is None:
            with phase("Checking the output"):
                self._writer = RunWriter(self.spark, self.name, vars(self.options), self)
        return self._writer

    def _joins_a_table(self) -> bool:
        """Tell whether a table is joined to the input by id, and brings its columns along."""
        roles = {source.role for source in sources_of(self.options)}
        if vars(self.options).get("truth_pairs"):
            roles.discard("truth")
        return any(f"{role}_id_col" in self.options for role in roles)

    def _named(self, *keys: str) -> list[str]:
        return [name for key in keys for name in names_in(vars(self.options).get(key))]

    def _read_truth(self, df: DataFrame) -> DataFrame | None:
        if vars(self.options).get("truth_match_col"):
            return None
        if self.options.truth_pairs:
            with phase("Reading the truth"):
                return truth_of_pairs(df, self.reader, self.options, self.staging)
        return self.read_beside("truth", self._named("label_col"))
