"""Checking a run's options before any row is read, and naming the tables that it will write."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from spark_clustereval.declaring import declared_in
from spark_clustereval.definitions import GROUP_MEAN, STORED_BREAKDOWNS, WITHOUT_GROUPS
from spark_clustereval.errors import InputError, option_text, require_choice
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.options import (
    BreakdownArguments,
    BreakdownOptions,
    LabelOptions,
    TableArguments,
)
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.reporting.sections import require_plot_extra, require_projection
from spark_clustereval.results.gates import parse_gates
from spark_clustereval.runs.report_file import check_report_path

# The tables that each kind of run always writes, and the options that ask it for more.
_ALWAYS = {
    "compare": ["splits", "merges"],
    "review": ["review_pairs"],
    "stability": ["stability"],
    "drift": ["drift"],
    "score_pairs": ["wrong_pairs"],
    "assign_ids": ["entity_ids", "id_events", "id_registry"],
}
_ASKING = {
    "evaluate": {"tables", *declared_in(BreakdownArguments)},
    "compare": {"tables", "limit", "show_cols"},
    "thresholds": {"weak_links", "tables", "show_cols", "best", "best_where"},
    "review": {"show_cols"},
}
_WITH_GROUPS = ("evaluate", "compare")
_OF_THE_CLUSTERS = ("tables", "slice_col", "text_col", "cols", "show_cols", "stability_cols")


def planned_tables(job: str, options: Mapping[str, Any]) -> list[str]:
    """Return the tables besides `runs` and `metrics`, or raise if the options cannot be met."""
    if options["new_baseline"] and options["trial"]:
        raise InputError(
            f"A trial is never a baseline. Give only one of {option_text('new_baseline', True)} "
            f"and {option_text('trial', True)}."
        )
    if options["report"] or options["store_report"]:
        require_plot_extra()
    if isinstance(options["report"], str):
        check_report_path(options["report"])
    for name, declared in declared_in(TableArguments).items():
        if (
            name not in _ASKING.get(job, ())
            and options.get(name, declared.default) != declared.default
        ):
            raise InputError(f"A run of {job} takes no {option_text(name)}.")
    require_projection(BreakdownOptions.of(options).projection)
    tables = [*_ALWAYS.get(job, ()), *names_in(options.get("tables"))]
    groups = LabelOptions(group_col=options.get("group_col"))
    if "per_group" in tables and not groups.is_grouped:
        raise InputError(f"The table per_group needs {option_text('group_col')}.")
    if job not in _WITH_GROUPS:
        refuse_groups(groups, f"The job {job}")
    if job == "evaluate":
        tables = _of_an_evaluation(tables, options)
    for table in names_in(options.get("tables")) if job == "compare" else ():
        require_choice(
            f"Each of {option_text('tables')}", table, ("id_map", "moved_items", "per_group")
        )
        if table == "moved_items" and not options["id_col"]:
            raise InputError(f"The table moved_items needs {option_text('id_col')}.")
    for table in names_in(options.get("tables")) if job == "thresholds" else ():
        require_choice(f"Each of {option_text('tables')}", table, ("suspect_clusters",))
    if options.get("weak_links") is not None:
        require_threshold("weak_links", options["weak_links"])
        tables.append("weak_links")
    gates = parse_gates(options["gates"])
    for gate in gates:
        if (gate.each or GROUP_MEAN in gate.metric) and not groups.is_grouped:
            lack = (
                f"needs {option_text('group_col')}"
                if job in _WITH_GROUPS
                else f"is for groups, which {job} lacks"
            )
            raise InputError(f"The gate {gate.text!r} {lack}.")
    asked = {"per_group": groups.is_grouped, "gates": gates, "report": options["store_report"]}
    return list(dict.fromkeys([*tables, *(name for name, each in asked.items() if each)]))


def _of_an_evaluation(tables: list[str], options: Mapping[str, Any]) -> list[str]:
    for kind in ("membership_col", "overlapping"):
        for name in _OF_THE_CLUSTERS if options[kind] else ():
            if options[name]:
                raise InputError(f"{option_text(name)} does not go with {option_text(kind)}.")
    if options["slice_col"] and not options["label_col"]:
        raise InputError(f"{option_text('slice_col')} needs {option_text('label_col')}.")
    for name in tables:
        if name != "per_group":
            _require_breakdown(name, options)
    for name in ("text_col", "cols", "stability_cols"):
        if options[name]:
            refuse_groups(LabelOptions(group_col=options["group_col"]), option_text(name))
    describes = options["text_col"] or options["cols"]
    asked = {"describe_clusters": describes, "stability": options["stability_cols"]}
    return [*tables, *(name for name, each in asked.items() if each)]


def _require_breakdown(name: str, options: Mapping[str, Any]) -> None:
    require_choice(f"Each of {option_text('tables')}", name, STORED_BREAKDOWNS)
    needs = STORED_BREAKDOWNS[name].needs
    if name in WITHOUT_GROUPS:
        refuse_groups(LabelOptions(group_col=options["group_col"]), f"The table {name}")
    if needs == "labels" and not options["label_col"]:
        raise InputError(f"The table {name} needs {option_text('label_col')}.")
    if STORED_BREAKDOWNS[name].per_row and not (options["id_col"] or options["show_cols"]):
        raise InputError(
            f"The table {name} has a row for each item, and needs {option_text('id_col')} or "
            f"{option_text('show_cols')} to say which. It stores no column that you do not name."
        )
    if name == "describe_clusters" and not (options["text_col"] or options["cols"]):
        raise InputError(
            f"The table describe_clusters needs {option_text('text_col')} or "
            f"{option_text('cols')}. It stores no values of a column that you do not name."
        )
    if name == "merge_candidates" and options["design"]:
        raise InputError(f"The table merge_candidates does not go with {option_text('design')}.")
    has_features = options["features_col"] or options.get("feature_cols")
    if needs == "features" and (not has_features or options["engine"] == "sql"):
        raise InputError(f"The table {name} needs features, and the engine numpy.")
