"""How one kind of run is described."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from spark_clustereval.options import EvaluationArguments, TableOptions
from spark_clustereval.reporting.page import Section
from spark_clustereval.runs.contents import RunContents


@dataclass(frozen=True)
class Kind:
    """Says which metrics, tables and sections the results of one job have.

    Attributes:
        job: The name in the table `runs`. Only runs of one job are each other's baselines.
        result_types: The types of the results that are of this kind.
        add: Computes a result's metrics, tables and sections, and adds them to a run's contents.
        tables: The tables that every run writes, besides `runs` and `metrics`.
        optional_tables: The tables that the option `tables` may name.
        further_tables: Names the tables that other options ask for, and refuses options that
            cannot be met. Its second argument holds the options that the result is made with.
        options: The names of the `TableOptions` that a run takes.
        has_groups: Whether `group_col` may be given, which adds the table `per_group`.
        section: Makes the page of a finished result for `ce.report`, if there is such a page.
        section_options: The names of the `TableOptions` that this page takes.
    """

    job: str
    result_types: tuple[type, ...]
    add: Callable[[RunContents, Any], None]
    tables: Sequence[str] = ()
    optional_tables: Sequence[str] = ()
    further_tables: Callable[[TableOptions, EvaluationArguments], list[str]] | None = None
    options: Sequence[str] = ()
    has_groups: bool = False
    section: Callable[[Any, TableOptions], Section] | None = None
    section_options: Sequence[str] = ()
