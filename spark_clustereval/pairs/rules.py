"""The rules that overrule the scores."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.options.link_rules import RuleArguments


class Rules(NamedTuple):
    options: RuleArguments


def rules_of(df: DataFrame, options: RuleArguments) -> Rules | None:
    """Return the rules that a call's options give, or None if they give none.

    `df` must have the id columns, and the column that `one_per` names.
    """
    if options.decisions is None and options.one_per is None:
        return None
    return Rules(options)
