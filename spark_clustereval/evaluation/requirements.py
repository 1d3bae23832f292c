"""Which options a table or a report needs. A job checks these too, before Spark has started."""

from __future__ import annotations

from spark_clustereval.definitions import BREAKDOWNS, WITHOUT_GROUPS
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.groups import refuse_groups
from spark_clustereval.labels.kinds import refuse_memberships
from spark_clustereval.options import BreakdownOptions, EvaluationArguments, LabelOptions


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
