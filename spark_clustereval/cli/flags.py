"""The flags that the jobs share."""

from __future__ import annotations

from spark_clustereval.cli.parser import AddFlag, Options, Parser
from spark_clustereval.declaring import Arguments
from spark_clustereval.options import (
    OPTIONS,
    DesignArguments,
    FeatureArguments,
    OutputArguments,
    RunArguments,
)
from spark_clustereval.sources.source import Source

# Each is a flag of every table, such as --input-format, and a field of `Source`.
_SOURCE_SETTINGS = (
    "format",
    "where",
    "encoding",
    "separator",
    "decimal",
    "null",
    "escape",
    "version",
    "sheet",
)


def add_source(parser: Parser, role: str, what: str, is_joined: bool = True) -> AddFlag:
    """Add the flags that say where one of a job's tables is, and how to read it.

    `role` names the flags, as in --truth-format, and `what` names the table in their help. A table
    that `is_joined` to the input by id may name its id columns differently.
    """
    flag = parser.add_flags_under(f"reading {what}")
    flag(f"--{role}", f"The file, folder or glob that holds {what}.", metavar="PATH")
    flag(
        f"--{role}-table", "The catalog table that holds them, in place of a path.", metavar="NAME"
    )
    if is_joined and role not in ("input", "pairs"):
        flag(
            f"--{role}-id-col",
            "This table's id columns, if they are not named as in --id-col.",
            list,
        )
    formats = ("parquet", "orc", "json", "csv", "xlsx", "delta", "iceberg")
    flag(
        f"--{role}-format",
        "The format. By default, it follows from the file names.",
        choices=formats,
    )
    version_help = (
        "Read a Delta or Iceberg table as it was at this version, snapshot id, tag or time."
    )
    if role != "input":
        version_help += " Without a path or table of its own, this is a version of the input."
    flag(f"--{role}-version", version_help, metavar="VERSION")
    flag(f"--{role}-where", "Only rows that meet this SQL condition are read.", metavar="SQL")
    flag(
        f"--{role}-encoding",
        "The text encoding of CSV and JSON files.",
        default="UTF-8",
        metavar="NAME",
    )
    flag(
        f"--{role}-separator",
        "The separator of CSV files. By default, it follows from the header.",
        metavar="CHAR",
    )
    flag(f"--{role}-decimal", "The decimal mark of CSV files.", choices=(".", ","), metavar="MARK")
    flag(
        f"--{role}-escape",
        "The character before a quote inside a quoted CSV value. Spark's own writer uses a "
        "backslash.",
        default='"',
        metavar="CHAR",
    )
    flag(f"--{role}-null", "Texts in CSV files that mean a missing value, such as NA,NaN.", list)
    flag(f"--{role}-sheet", "The sheet of a workbook, if several have the columns.", metavar="NAME")
    return flag


def source_of(options: Options, role: str) -> Source | None:
    """Return where the table of this role is and how to read it, or None if no flag names it."""
    settings = {name: getattr(options, f"{role}_{name}") for name in _SOURCE_SETTINGS}
    path = getattr(options, role)
    table = getattr(options, f"{role}_table")
    if path is None and table is None:
        if settings["version"] is None:
            return None
        path = options.input
        table = options.input_table
        settings["format"] = options.input_format
    return Source(path, table, role=role, **settings)


def sources_of(options: Options) -> list[Source]:
    """Return every table that the flags name."""
    roles = [key.removesuffix("_table") for key in vars(options) if key.endswith("_table")]
    sources = [source_of(options, role) for role in roles]
    return [source for source in sources if source is not None]


def check_truth(options: Options, parser: Parser) -> None:
    """Check the flags of a separate truth, and name the labels that its pairs will make."""
    has_truth = source_of(options, "truth") is not None
    judged = vars(options).get("truth_match_col")
    if judged and (options.label_col or not options.truth_pairs):
        parser.error("--truth-match-col needs --truth-pairs, and takes the place of --label-col")
    if options.truth_pairs:
        if not (has_truth and options.id_col):
            parser.error("--truth-pairs needs --truth and --id-col")
        if len(options.truth_pairs) != 2 * len(options.id_col) or options.truth_id_col:
            parser.error("--truth-pairs names the columns of both ids, in place of --truth-id-col")
        if judged:
            return
        options.label_col = options.label_col or "true_class"
        # The classes are named by the rows' ids, which are neither placeholders nor misspelt.
        options.missing_label = []
        options.label_spelling = "exact"
    if has_truth and not (options.id_col and options.label_col):
        parser.error("--truth needs --id-col and --label-col")


def add_label_options(parser: Parser, *arguments: type[Arguments]) -> None:
    """Add the flags that read a separate truth, and those of the options in `arguments`."""
    flag = add_source(parser, "truth", "the labels, if they are not in the input")
    flag(
        "--truth-pairs",
        "The truth lists the pairs that match, with their ids in these two columns. Their "
        "connected components are the classes. A row in no pair has no label.",
        list,
        metavar="LEFT,RIGHT",
    )
    # Each job has its own flag for the clusters.
    parser.add_options("scoring with labels", *arguments, without=["cluster_col"])


def add_match_option(parser: Parser) -> None:
    flag = parser.add_flags_under("a truth of judged pairs")
    flag(
        "--truth-match-col",
        "With --truth-pairs, the column that says yes or no of each pair, or Splink's "
        "clerical_match_score. The scores are then of those pairs alone.",
    )


def add_design_options(parser: Parser) -> None:
    parser.add_options("a truth that is a sample", DesignArguments)
    add_population(parser)


def add_population(parser: Parser) -> None:
    add_source(
        parser, "population", "the ids that existed when the sample was labelled", is_joined=False
    )


def add_names(parser: Parser) -> None:
    """Add the flags of the table that names the clusters. `Job.read_input` reads it."""
    what = "your names for the clusters, in the columns cluster and name"
    add_source(parser, "names", what, is_joined=False)


def add_feature_options(parser: Parser, *without: str) -> AddFlag:
    title = "scoring with features"
    flag = parser.add_options(title, FeatureArguments, without=["features_col", *without])
    flag("--features-col", "The column that holds the features, as arrays or ML vectors.")
    flag("--feature-cols", "Plain columns that are the features, in place of that one.", list)
    return flag


def add_destination(parser: Parser, title: str) -> AddFlag:
    """Start a section of the help with the flags that say where the result tables are."""
    flag = parser.add_flags_under(title)
    parser.add_declared(flag, "output")
    flag("--output-schema", OPTIONS["schema"].help, metavar="NAME")
    parser.add_declared(flag, "output_format")
    return flag


def output_of(options: Options) -> OutputArguments:
    """Return the place that the flags of `add_destination` name."""
    return OutputArguments(
        output=options.output, schema=options.output_schema, output_format=options.output_format
    )


def add_output_options(parser: Parser) -> None:
    names = (name for name in RunArguments.declared if name not in ("output", "output_format"))
    parser.add_declared(add_destination(parser, "writing the results"), *names)
