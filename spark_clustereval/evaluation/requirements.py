"""Which options a table or a report needs. A job checks these too, before Spark has started."""

from __future__ import annotations

from spark_clustereval.definitions import BREAKDOWNS, WITHOUT_GROUPS
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.labels.kinds import refuse_memberships
from spark_clustereval.options import (
    OPTIONS,
    BreakdownOptions,
    EvaluationArguments,
    LabelOptions,
    ReportArguments,
)


def require_breakdown(name: str, options: EvaluationArguments) -> None:
    """Refuse a table, such as `per_class`, that an evaluation with these options cannot give."""
    rows = LabelOptions.of(options)
    if name == "per_group":
        if not rows.is_grouped:
            raise InputError(f"per_group needs {option_text('group_col')}.")
        return
    if options.membership_col or options.overlapping:
        refuse_memberships()
    if name in WITHOUT_GROUPS:
        refuse_groups(rows, name)
    needs = BREAKDOWNS[name].needs
    if needs == "labels" and options.label_col is None:
        raise InputError(f"{name} needs {option_text('label_col')}.")
    if needs == "features" and options.features_col is None:
        raise InputError(f"{name} needs {option_text('features_col')}.")
    if needs == "features" and options.engine == "sql":
        raise InputError(f"Tables and plots of the features need {option_text('engine', 'numpy')}.")
    if name == "merge_candidates" and options.design:
        raise InputError(
            f"merge_candidates does not go with {option_text('design')}: what a merge does to the "
            "unlabelled rows is not known."
        )


def require_report_content(content: BreakdownOptions, options: EvaluationArguments) -> None:
    """Refuse the options of a report that this kind of clustering does not support.

    `text_col`, `cols`, `names` and `stability_cols` do not go with `group_col`. Those four and
    `show_cols` do not go with soft or overlapping clusters.
    """
    asked = {
        "text_col": content.text_col,
        "cols": content.cols,
        "names": content.names is not None,
        "stability_cols": content.stability_cols,
    }
    has_memberships = options.membership_col or options.overlapping
    if has_memberships and (content.show_cols or any(asked.values())):
        refuse_memberships()
    for name, value in asked.items():
        if value:
            refuse_groups(LabelOptions.of(options), option_text(name))


def refuse_unused_content(content: ReportArguments, options: EvaluationArguments) -> None:
    """Refuse the options of a report that would change nothing on this evaluation's page.

    A stored run is not asked this, since its tables may use them.
    """
    is_grouped = LabelOptions.of(options).is_grouped
    if content.projection is not None:
        lead = f"{option_text('projection')} places the rows on the map of their features"
        if options.features_col is None:
            raise InputError(f"{lead}, so it needs {option_text('features_col')}.")
        if is_grouped:
            raise InputError(f"{lead}, and a report with {option_text('group_col')} has no map.")
        if options.engine == "sql":
            raise InputError(f"{lead}, which needs {option_text('engine', 'numpy')}.")
        if options.metrics is not None and "silhouette" not in names_in(options.metrics):
            raise InputError(f"{lead}, which needs silhouette among {option_text('metrics')}.")
    describes = content.text_col or content.cols or (options.features_col and not is_grouped)
    for name in ("top", "min_count"):
        if getattr(content, name) != OPTIONS[name].default and not describes:
            raise InputError(
                f"{option_text(name)} chooses the words and traits that describe the clusters. It "
                f"needs {option_text('text_col')} or {option_text('cols')}, and does not go with "
                f"{option_text('group_col')}."
            )
