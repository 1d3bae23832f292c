"""Reading a job's YAML config file, with every value left as text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from spark_clustereval.errors import InputError
from spark_clustereval.runs.redaction import without_credentials


def read_config_file(path: str) -> dict[str, Any]:
    """Return the file's keys as they are spelt there, with their values. An empty one is None."""
    try:
        config = yaml.load(Path(path).read_bytes(), _ConfigLoader) or {}
    except yaml.MarkedYAMLError as error:
        # The error's text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(
            f"Cannot read the config {path}: {error.problem}, in line {line}."
        ) from None
    except (OSError, yaml.YAMLError) as error:
        # The text of an OSError repeats the path, in a spelling that hides its login.
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read the config {without_credentials(path)}: {cause}") from None
    if not isinstance(config, dict):
        raise InputError(f"The config {path} must hold `key: value` lines.")
    return config


class _ConfigLoader(yaml.BaseLoader):
    """Loads YAML with every scalar as text, like a flag, and refuses a repeated key.

    Otherwise `run_id: 007` would become 7.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        spelt_keys = [str(key.value) for key, _ in node.value]
        keys = [key.replace("-", "_") for key in spelt_keys]
        for key in keys:
            if keys.count(key) > 1:
                raise yaml.YAMLError(f"the key {key!r} is there twice.")
        node.value = [(key, value) for key, value in node.value if not _is_null(value)]
        return dict.fromkeys(spelt_keys) | super().construct_mapping(node, deep)


def _is_null(node: yaml.Node) -> bool:
    # In quotes, which are a node's style, these words are texts like any other.
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value in ("", "null", "~")
