"""Flags, and config files that hold the same options."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

import yaml

from spark_clustereval.app.source import Source
from spark_clustereval.errors import InputError
from spark_clustereval.frames.policies import Rows, Unclustered, Unlabelled
from spark_clustereval.intrinsic.options import (
    DEFAULT_SAMPLE_SIZE,
    Distance,
    Engine,
    Geometry,
    InvalidFeatures,
    Method,
)

Options = argparse.Namespace
# A flag for one of a pair overrides the config's value for the other, too.
_ALTERNATIVES = [
    {"input", "input_table"},
    {"truth", "truth_table"},
    {"baseline", "baseline_table"},
    {"assignments", "assignments_table"},
    {"cluster_cols", "estimator"},
    {"cluster_cols", "ks"},
    {"output", "output_schema"},
    {"features_col", "feature_cols"},
]


class _ConfigLoader(yaml.BaseLoader):
    """Every scalar is read as text, like a flag: `run_id: 007` must not become 7."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [str(key.value).replace("-", "_") for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise yaml.YAMLError(f"the key {key!r} is there twice.")
        return super().construct_mapping(node, deep)


class Parser(argparse.ArgumentParser):
    def __init__(self, job: str, description: str | None) -> None:
        super().__init__(f"spark-clustereval {job}", description=description, allow_abbrev=False)
        # Otherwise a value such as -1,-2 would be taken for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")
        self.flag("--config", "YAML file of these options, as cluster_col: ...; flags win")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def flag(self, name: str, help: str, **settings: Any) -> None:
        if settings.get("default") not in (None, []):
            help += " (default: %(default)s)"
        self.add_argument(name, help=help, **settings)

    def list_flag(self, name: str, help: str, **settings: Any) -> None:
        """Values set off by commas. Given twice, it keeps both lists."""
        self.flag(name, help, **{"type": names, "action": "extend", **settings})

    def switch(self, name: str, help: str, default: bool) -> None:
        self.flag(name, help, type=boolean, nargs="?", const=True, default=default)

    def parse(self, arguments: Sequence[str]) -> Options:
        defaults = vars(self.parse_args([]))
        flags = self._given(arguments)
        stored = self._read_config(flags["config"], defaults) if "config" in flags else {}
        overridden = set().union(*(pair for pair in _ALTERNATIVES if pair & flags.keys()))
        options = defaults | {k: v for k, v in stored.items() if k not in overridden} | flags
        for pair in _ALTERNATIVES:
            if all(options.get(key) for key in pair):
                self.error(f"Give only one of {' and '.join(map(flag_of, sorted(pair)))}")
        return Options(**options)

    def _given(self, arguments: Sequence[str]) -> dict[str, Any]:
        unset = Options(**dict.fromkeys(vars(self.parse_args([]))))
        return {k: v for k, v in vars(self.parse_args(arguments, unset)).items() if v is not None}

    def _read_config(self, path: str, defaults: dict[str, Any]) -> dict[str, Any]:
        try:
            config = yaml.load(Path(path).read_bytes(), _ConfigLoader) or {}
        except (OSError, yaml.YAMLError) as error:
            raise InputError(f"Cannot read the config {path}: {error}") from None
        if not isinstance(config, dict):
            raise InputError(f"The config {path} must hold `key: value` lines.")
        values = {}
        for typed, value in config.items():
            key = typed.replace("-", "_")
            if key not in defaults or key == "config":
                raise InputError(
                    f"Unknown key {typed!r} in {path}. The keys are: {', '.join(sorted(defaults))}."
                )
            if value not in ("", "null", "~"):
                values[key] = self._convert(key, value, f"Key {typed!r} in {path}")
        return values

    def _convert(self, key: str, value: Any, where: str) -> Any:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise InputError(f"{where} must be a value or a list of values.")
        try:
            parsed = [self._given([f"{flag_of(key)}={item}"])[key] for item in items]
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if all(isinstance(each, list) for each in parsed):
            return [item for each in parsed for item in each] or None
        if isinstance(value, list):
            raise InputError(f"{where} takes one value, not a list.")
        return parsed[0]


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "false", "no"):
        raise ValueError(text)
    return text.lower() in ("true", "yes")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_source(parser: Parser, role: str, what: str) -> None:
    parser.flag(f"--{role}", f"file, folder or glob of {what}", metavar="PATH")
    parser.flag(f"--{role}-table", f"catalog table of {what}", metavar="NAME")
    if role != "input":
        parser.list_flag(f"--{role}-id-col", "its ids, if they are not named as in --id-col")
    formats = ("parquet", "orc", "json", "csv", "delta")
    parser.flag(f"--{role}-format", "by default, from the file names", choices=formats)
    parser.flag(f"--{role}-where", "SQL condition that keeps rows", metavar="SQL")
    parser.flag(f"--{role}-encoding", "of CSV and JSON", default="UTF-8", metavar="NAME")
    parser.flag(f"--{role}-separator", "of CSV; by default, from the header", metavar="CHAR")
    parser.flag(f"--{role}-decimal", "decimal mark of CSV", choices=(".", ","), metavar="MARK")
    escape = "character before a quote inside a quoted CSV value; Spark's own writer uses \\"
    parser.flag(f"--{role}-escape", escape, default='"', metavar="CHAR")
    parser.list_flag(f"--{role}-null", "CSV text that means missing, as NA,NaN", metavar="TEXT")


def source_of(options: Options, role: str) -> Source | None:
    path, table = getattr(options, role), getattr(options, f"{role}_table")
    if path is None and table is None:
        return None
    settings = ("format", "where", "encoding", "separator", "decimal", "null", "escape")
    return Source(path, table, role=role, **{n: getattr(options, f"{role}_{n}") for n in settings})


def sources_of(options: Options) -> list[Source]:
    roles = [key.removesuffix("_table") for key in vars(options) if key.endswith("_table")]
    return [source for role in roles if (source := source_of(options, role))]


def add_row_options(parser: Parser, unclustered: str = "error") -> None:
    add_source(parser, "truth", "the labels, joined by --id-col")
    parser.flag("--label-col", "column of true classes")
    parser.list_flag("--id-col", "column of unique ids, or several that are an id together")
    parser.flag("--weight-col", "column of weights; a whole weight is that many rows")
    noise = 'cluster values that mean "no cluster", such as -1 or -1,-2,-3'
    parser.list_flag("--noise-label", noise, type=lambda text: names(text) or [""])
    policies = {"unclustered": (Unclustered, unclustered), "unlabelled": (Unlabelled, "error")}
    for name, (policy, default) in policies.items():
        parser.flag(
            f"--{name}", f"what to do with {name} rows", choices=get_args(policy), default=default
        )
    parser.flag("--min-class-size", "remove the rows of smaller classes", type=float, default=1)
    parser.flag("--beta", "weight of recall in bcubed_fbeta", type=float, default=1.0)
    parser.switch("--include-self", "BCubed counts an item among its own neighbours", True)


def rows_of(options: Options, cluster_col: str) -> Rows:
    return Rows.of(vars(options) | {"cluster_col": cluster_col})


def add_feature_options(parser: Parser, engine: bool = True) -> None:
    parser.flag("--features-col", "column of arrays or ML vectors")
    parser.list_flag("--feature-cols", "numeric columns", metavar="A,B,C")
    parser.flag("--distance", "of the silhouette", choices=get_args(Distance), default="euclidean")
    parser.flag("--method", "of the silhouette", choices=get_args(Method), default="auto")
    parser.flag("--tolerance", "half-width of its 95%% interval", type=float, default=0.002)
    parser.flag("--max-sample-size", "most rows to sample", type=int, default=DEFAULT_SAMPLE_SIZE)
    parser.flag("--seed", "of the sample", type=int, default=0)
    invalid = "what to do with rows whose features cannot be scored"
    parser.flag("--invalid-features", invalid, choices=get_args(InvalidFeatures), default="error")
    if engine:
        parser.flag("--engine", "sql needs no NumPy", choices=get_args(Engine), default="numpy")
    parser.switch("--progress", "report on long passes", True)


def geometry_of(options: Options) -> Geometry | None:
    features = options.features_col or options.feature_cols
    return Geometry.of(vars(options) | {"features_col": features}) if features else None


def add_output_options(parser: Parser) -> None:
    parser.flag("--output", "folder of the result tables", metavar="DIR")
    parser.flag("--output-schema", "or a catalog schema for them", metavar="NAME")
    formats = ("parquet", "delta")
    parser.flag(
        "--output-format", "by default parquet; delta in a Databricks schema", choices=formats
    )
    parser.list_flag("--gates", "such as 'purity >= 0.8, purity drop <= 0.01'")
    parser.flag("--run-id", "writing an id again replaces that run; by default, a new one")
    parser.switch("--trial", "store this run, but never as the baseline of a gate", False)
    parser.flag("--dataset", "what trends group by; by default, the input's name")
    parser.flag("--report", "write an HTML page to this path on the driver", metavar="FILE")
    parser.switch("--store-report", "keep that page in the table `report`", False)
