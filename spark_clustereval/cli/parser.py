"""Reading options from flags and from a config file, with argparse and PyYAML."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from spark_clustereval.cli.config_file import read_config_file
from spark_clustereval.declaring import Arguments, declared_in, flag_of
from spark_clustereval.errors import InputError, as_argument
from spark_clustereval.options import OPTIONS
from spark_clustereval.runs.redaction import without_credentials

# The values of a job's flags, after the config file has been read.
Options = argparse.Namespace
# Adds a flag to one section of the help. It takes the flag, its help, and the type of its value.
AddFlag = Callable[..., None]
# A flag for one of a pair overrides the config's value for the other, too.
_ALTERNATIVES = [
    {"input", "input_table"},
    {"truth", "truth_table"},
    {"baseline", "baseline_table"},
    {"pairs", "pairs_table"},
    {"decisions", "decisions_table"},
    {"forget", "forget_table"},
    {"population", "population_table"},
    {"names", "names_table"},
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


class Parser(argparse.ArgumentParser):
    """Parses one job's flags and config file, and raises an InputError in place of exiting."""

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
            of_kind = _KINDS.get(kind, {"type": kind})
            section.add_argument(name, help=help, **(of_kind | settings))

        return flag

    def add_options(
        self, title: str, *arguments: type[Arguments], without: Sequence[str] = ()
    ) -> AddFlag:
        """Start a section with a flag for each option in these classes."""
        flag = self.add_flags_under(title)
        self.add_declared(flag, *(name for name in declared_in(*arguments) if name not in without))
        return flag

    def add_declared(self, flag: AddFlag, *names: str) -> None:
        """Add the flags of these options as they are declared. Some options have no flag."""
        for name in names:
            option = OPTIONS[name]
            if option.parse is None:
                continue
            help = option.help
            settings = {"default": option.default, "choices": option.choices or None}
            if name in _LISTS_OF_IDS:
                help += " For an empty list, write none."
                settings["type"] = ids
            flag(flag_of(name), help, option.parse, **settings)

    def parse(self, arguments: Sequence[str]) -> Options:
        """Return every option's value: from its flag, or else the config file, or its default."""
        defaults = vars(self.parse_args([]))
        flags = self._given(arguments)
        config = self._read_config(flags["config"], defaults) if "config" in flags else {}
        for pair in _ALTERNATIVES:
            if pair & flags.keys():
                for key in pair:
                    config.pop(key, None)
        options = defaults | config | flags
        for pair in _ALTERNATIVES:
            if all(options.get(key) for key in pair):
                self.error(f"Give only one of {' and '.join(map(flag_of, sorted(pair)))}")
        return Options(**options)

    def _given(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Return the values of only those flags that the arguments hold."""
        # argparse fills in no default where the namespace has a value already, even None.
        unset = Options(**dict.fromkeys(vars(self.parse_args([]))))
        values = vars(self.parse_args(arguments, unset))
        return {key: value for key, value in values.items() if value is not None}

    def _read_config(self, path: str, defaults: dict[str, Any]) -> dict[str, Any]:
        """Return the config file's values, each converted and checked as its flag's would be."""
        values = {}
        for spelt_key, value in read_config_file(path).items():
            key = spelt_key.replace("-", "_")
            if key == "new_baseline":
                raise InputError(
                    f"The config {path} may not hold {spelt_key}, which would turn the drop and "
                    "rise gates off for every run. Give the flag --new-baseline, for one run."
                )
            if key not in defaults or key == "config":
                known = ", ".join(sorted(defaults.keys() - {"config", "new_baseline"}))
                raise InputError(f"Unknown key {spelt_key!r} in {path}. The keys are: {known}.")
            if value is not None and (value != "" or key in _LISTS_OF_IDS):
                values[key] = self._convert(key, value, f"Key {spelt_key!r} in {path}")
        return values

    def _convert(self, key: str, value: Any, where: str) -> Any:
        """Parse a config's text, or its list of texts, as the flag. `where` begins any error."""
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{where} must be a value or a list of values.")
        try:
            parsed = [self._given([f"{flag_of(key)}={text}"])[key] for text in texts]
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if all(isinstance(part, list) for part in parsed):
            items = [item for part in parsed for item in part]
            if not items and key not in _LISTS_OF_IDS:
                return None
            return items
        if isinstance(value, list):
            raise InputError(f"{where} takes one value, not a list.")
        return parsed[0]


def as_flag(options: Options, name: str, value: object) -> str:
    """Spell an option as a flag of the job that has these options, if that job has such a flag."""
    flags = vars(options)
    key = _RENAMED.get(name, name)
    if name == "features_col" and flags.get("feature_cols"):
        key = "feature_cols"
    has_decisions = flags.get("decisions") or flags.get("decisions_table")
    if name == "match_col" and has_decisions and not flags.get(key):
        key = "decisions_match_col"
    if key not in flags:
        return as_argument(name, value)
    if value is ... or value is True:
        return flag_of(key)
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or "none"
    elif value is False:
        value = "false"
    return f"{flag_of(key)} {shlex.quote(str(value))}"


# argparse puts the names of the next three functions into its errors.


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "false", "no"):
        raise ValueError(text)
    return text.lower() in ("true", "yes")


def names(text: str) -> list[str]:
    """Split a flag's text at its commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def ids(text: str) -> list[str]:
    """Split a list of ids at its commas. "none" is the empty list, and no text is the blank id."""
    if text.strip() == "none":
        return []
    return names(text) or [""]


# The settings of argparse for a switch and for a list.
_KINDS: dict[type, dict[str, Any]] = {
    bool: {"type": boolean, "nargs": "?", "const": True, "metavar": "true|false"},
    # Given twice, a flag keeps both lists.
    list: {"type": names, "action": "extend", "metavar": "A,B"},
}
