"""Reading options from flags and from a config file, with argparse and PyYAML."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from spark_clustereval.declaring import Arguments, declared_in, flag_of
from spark_clustereval.errors import InputError, as_argument
from spark_clustereval.options import OPTIONS
from spark_clustereval.runs.redaction import without_credentials

Options = argparse.Namespace
AddFlag = Callable[..., None]
# A flag for one of a pair overrides the config's value for the other, too.
_ALTERNATIVES = [
    {"input", "input_table"},
    {"truth", "truth_table"},
    {"baseline", "baseline_table"},
    {"pairs", "pairs_table"},
    {"population", "population_table"},
    {"sheet", "answers"},
    {"assignments", "assignments_table"},
    {"cluster_cols", "estimator"},
    {"cluster_cols", "ks"},
    {"output", "output_schema"},
    {"features_col", "feature_cols"},
]
# For these, an empty list differs from none given, and an empty text is a value.
_LISTS_OF_IDS = ("noise_label", "missing_label")
# The options that a job takes under another name than Python does.
_RENAMED = {
    "schema": "output_schema",
    "encoding": "answers_encoding",
    "match_col": "truth_match_col",
}


class _ConfigLoader(yaml.BaseLoader):
    """Loads YAML with every scalar as text, like a flag, and refuses a repeated key.

    Otherwise `run_id: 007` would become 7.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        typed = [str(key.value) for key, _ in node.value]
        keys = [key.replace("-", "_") for key in typed]
        for key in keys:
            if keys.count(key) > 1:
                raise yaml.YAMLError(f"the key {key!r} is there twice.")
        # In quotes, these words are texts like any other.
        node.value = [
            (key, value)
            for key, value in node.value
            if not isinstance(value, yaml.ScalarNode)
            or value.style
            or value.value not in ("", "null", "~")
        ]
        return dict.fromkeys(typed) | super().construct_mapping(node, deep)


class Parser(argparse.ArgumentParser):
    def __init__(self, job: str, description: str | None) -> None:
        super().__init__(f"spark-clustereval {job}", description=description, allow_abbrev=False)
        # Otherwise a value such as -1,-2 would be taken for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")
        self.add_argument(
            "--config",
            metavar="FILE",
            help="A YAML file of these options, as in `cluster_col: kmeans`. Flags win over it.",
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{without_credentials(message)}. See `{self.prog} --help`.")

    def add_flags_under(self, title: str) -> AddFlag:
        """Start a section of the help, and return a function that adds a flag to it."""
        section = self.add_argument_group(title)

        def flag(name: str, help: str, kind: Any = str, **settings: Any) -> None:
            help = help.replace("%", "%%")
            if settings.get("default") is not None:
                help += " The default is %(default)s."
            section.add_argument(name, help=help, **_KINDS.get(kind, {"type": kind}) | settings)

        return flag

    def add_options(
        self, title: str, *arguments: type[Arguments], without: Sequence[str] = ()
    ) -> AddFlag:
        """Start a section with a flag for each of the library's own options in these classes."""
        flag = self.add_flags_under(title)
        self.add_declared(flag, *(name for name in declared_in(*arguments) if name not in without))
        return flag

    def add_declared(self, flag: AddFlag, *names: str) -> None:
        for name in names:
            declared = OPTIONS[name]
            more = {}
            if declared.parse is None:
                continue
            help = declared.help
            choices = declared.choices or None
            if name in _LISTS_OF_IDS:
                help = f"{help} For an empty list, write none."
                more = {"type": ids}
            flag(
                flag_of(name),
                help,
                declared.parse,
                default=declared.default,
                choices=choices,
                **more,
            )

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
        except yaml.MarkedYAMLError as error:
            # Its own text quotes the line, which may hold a password.
            line = error.problem_mark.line + 1 if error.problem_mark else "?"
            raise InputError(
                f"Cannot read the config {path}: {error.problem}, in line {line}."
            ) from None
        except (OSError, yaml.YAMLError) as error:
            # The text of an OSError repeats the path, in a spelling that hides its login.
            cause = getattr(error, "strerror", error)
            raise InputError(
                f"Cannot read the config {without_credentials(path)}: {cause}"
            ) from None
        if not isinstance(config, dict):
            raise InputError(f"The config {path} must hold `key: value` lines.")
        values = {}
        for typed, value in config.items():
            key = typed.replace("-", "_")
            if key == "new_baseline":
                raise InputError(
                    f"The config {path} may not hold {typed}, which would turn the drop and rise "
                    "gates off for every run. Give the flag --new-baseline, for one run."
                )
            if key not in defaults or key == "config":
                known = ", ".join(sorted(defaults.keys() - {"config", "new_baseline"}))
                raise InputError(f"Unknown key {typed!r} in {path}. The keys are: {known}.")
            if value is not None and (value != "" or key in _LISTS_OF_IDS):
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
            listed = [item for each in parsed for item in each]
            return listed if listed or key in _LISTS_OF_IDS else None
        if isinstance(value, list):
            raise InputError(f"{where} takes one value, not a list.")
        return parsed[0]


def as_flag(options: Options, name: str, value: object) -> str:
    """Spell an option as a flag of the job that has these options, if that job has such a flag."""
    flags = vars(options)
    key = _RENAMED.get(name, name)
    if name == "features_col" and flags.get("feature_cols"):
        key = "feature_cols"
    if key not in flags:
        return as_argument(name, value)
    if value is ... or value is True:
        return flag_of(key)
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or "none"
    return f"{flag_of(key)} {'false' if value is False else shlex.quote(str(value))}"


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "false", "no"):
        raise ValueError(text)
    return text.lower() in ("true", "yes")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def ids(text: str) -> list[str]:
    return [] if text.strip() == "none" else names(text) or [""]


_KINDS: dict[type, dict[str, Any]] = {
    bool: {"type": boolean, "nargs": "?", "const": True, "metavar": "true|false"},
    # Given twice, a flag keeps both lists.
    list: {"type": names, "action": "extend", "metavar": "A,B"},
}
