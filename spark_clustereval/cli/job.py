"""One invocation of a job: the tables that its flags name, and the run that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_clustereval.cli.flags import output_of, source_of, sources_of
from spark_clustereval.cli.parser import Options
from spark_clustereval.cli.truth_pairs import truth_of_pairs
from spark_clustereval.declaring import Arguments, declared_in
from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import InputError
from spark_clustereval.inputs.columns import find, has_column, names_in, same_column
from spark_clustereval.log import phase
from spark_clustereval.runs.kinds import KINDS, Result, with_kind
from spark_clustereval.runs.planning import plan_run
from spark_clustereval.runs.store.destinations import Destination
from spark_clustereval.runs.store.input_paths import InputPlace
from spark_clustereval.runs.store.opening import open_destination
from spark_clustereval.runs.writer import Inputs, RunWriter
from spark_clustereval.sources.csv.numbers import TextAmongNumbers
from spark_clustereval.sources.reading import Reader

# The options whose columns may be in the input or in a table that is joined to it.
_JOINABLE = ("weight_col", "draws_col", "group_col", "slice_col", "text_col", "show_cols", "cols")


class Job(Inputs):
    """Reads the tables that a job's flags name, and stores the job's result as a run."""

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
        self._open_run().contents.name_clusters(self._read_names())
        return df

    def read_rows(self, role: str, cluster_cols: Sequence[str]) -> DataFrame:
        """Read a table of clustered rows, with the features and whatever else the flags name."""
        source = source_of(self.options, role)
        assert source is not None
        features = self._named("features_col", "feature_cols")
        distance = vars(self.options).get("distance") or "euclidean"
        # Under a distance that takes categories, a feature may be a number or a text.
        mixed = [] if DISTANCES[distance].has_centroids else features
        numbers = self._named("weight_col", "draws_col")
        vectors = self._named("membership_col")
        if not mixed:
            numbers += self._named("feature_cols")
            vectors = self._named("features_col") + vectors

        has_truth = "truth" in self.options and source_of(self.options, "truth") is not None
        labels = [] if has_truth else self._named("label_col")
        described = self._named("cols")
        # A column that is described as well as shown keeps its numbers.
        shown = [name for name in self._named("show_cols") if name not in described]
        keys = self._named("id_col", "group_col", "slice_col", "text_col")
        ids = [name for name in (*cluster_cols, *labels, *keys, *shown) if name not in mixed]
        categories = self._named("category_cols")
        for name in mixed:
            if any(same_column(name, category) for category in categories):
                ids.append(name)

        needed = [*cluster_cols, *labels, *features, *self._named("id_col")]
        joinable = self._named(*_JOINABLE) if self._joins_a_table() else []
        try:
            with phase(f"Reading the {role}"):
                df = self.reader.read(
                    source,
                    ids=ids,
                    numbers=numbers,
                    vectors=vectors,
                    either=[*described, *mixed],
                    # Hamming's distance compares every kind of column alike.
                    mixed=[] if distance == "hamming" and len(mixed) > 1 else mixed,
                    optional=[name for name in joinable if name not in needed],
                )
        except TextAmongNumbers as error:
            if mixed or error.column not in features:
                raise
            raise InputError(f"{error} If it is a category, pass --distance gower.") from None
        # Looked up now, because after a join the other table's column of that name would be found.
        for name in (*cluster_cols, *self._named("membership_col")):
            find(df, name, f"of {source}")
        return df

    def read_beside(self, role: str, columns: Sequence[str]) -> DataFrame | None:
        """Read a table that joins the input by id, if the flags name one."""
        source = source_of(self.options, role)
        if source is None:
            return None
        id_cols = self._named(f"{role}_id_col") or self._named("id_col")
        needed = [*id_cols, *columns]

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
        """Return the flags' values for the options of `kinds`, as keywords for a public function.

        The truth and the population are read here, so they are DataFrames and no longer paths.
        """
        flags = vars(self.options)
        values = {name: flags[name] for name in declared_in(*kinds) if name in flags}
        if "features_col" in values:
            values["features_col"] = flags["features_col"] or flags["feature_cols"]
        if "truth" in values:
            values["truth"] = self._read_truth(df)
        if "population" in values:
            values["population"] = self.read_beside("population", [])
        return {name: value for name, value in values.items() if name not in without}

    @property
    def staging(self) -> Any:
        """The run's place for temporary tables, which the library takes as its `staging`."""
        return self._open_run().contents.staging

    def earlier_registry(self) -> DataFrame | None:
        return self._open_run().earlier_registry()

    def stored_runs(self) -> Destination:
        """Return the job's output, to read what earlier runs stored there."""
        return open_destination(self.spark, output_of(self.options), "read")

    def write(self, result: Result) -> None:
        """Print the result and store it as the job's run. Failed gates raise `GatesFailed`.

        An `Evaluation` is lazy, so its scores are computed here, in the `add` of its kind of run.
        """
        writer = self._open_run()
        kind, storable = with_kind(result)
        kind.add(writer.contents, storable)
        printed = "\n\n".join(writer.contents.printed)
        print(f"\n{printed}\n", flush=True)
        writer.write()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def places(self) -> list[InputPlace]:
        sources = sources_of(self.options)
        return [InputPlace(str(source), source.path, source.table) for source in sources]

    def pinned(self) -> dict[str, str]:
        return {f"{role}_version": version for role, version in self.reader.versions.items()}

    def require_unchanged(self) -> None:
        self.reader.require_unchanged()

    def _open_run(self) -> RunWriter:
        if self._writer is None:
            with phase("Checking the output"):
                plan = plan_run(KINDS[self.name], vars(self.options))
                self._writer = RunWriter(self.spark, plan, self)
        return self._writer

    def _joins_a_table(self) -> bool:
        """Tell whether a table is joined to the input by id, and brings its columns along."""
        roles = {source.role for source in sources_of(self.options)}
        if vars(self.options).get("truth_pairs"):
            roles.discard("truth")
        return any(f"{role}_id_col" in self.options for role in roles)

    def _named(self, *keys: str) -> list[str]:
        """Return the columns that these flags name. A flag that this job lacks names none."""
        return [name for key in keys for name in names_in(vars(self.options).get(key))]

    def _read_names(self) -> DataFrame | None:
        source = source_of(self.options, "names") if "names" in self.options else None
        if source is None:
            return None
        with phase("Reading the names"):
            return self.reader.read(source, ids=["cluster", "name"])

    def _read_truth(self, df: DataFrame) -> DataFrame | None:
        if vars(self.options).get("truth_match_col"):
            return None
        if self.options.truth_pairs:
            with phase("Reading the truth"):
                return truth_of_pairs(df, self.reader, self.options, self.staging)
        return self.read_beside("truth", self._named("label_col"))
