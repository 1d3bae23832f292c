"""Refusing the options that a page does not use, with a word on where each belongs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from spark_clustereval.api.comparisons import compare
from spark_clustereval.api.curves import threshold_curve
from spark_clustereval.api.drift import drift
from spark_clustereval.api.entity_ids import assign_ids
from spark_clustereval.api.judged_pairs import score_pairs
from spark_clustereval.declaring import Arguments
from spark_clustereval.errors import InputError
from spark_clustereval.options import (
    OPTIONS,
    ChoiceArguments,
    EvaluationArguments,
    FeatureArguments,
)
from spark_clustereval.reporting.wording import joined
from spark_clustereval.runs.kinds.kind import Kind
from spark_clustereval.selection.stability import stability
from spark_clustereval.selection.sweep import sweep

# The function that makes the result of each kind of run.
_MAKERS: dict[str, Callable[..., Any]] = {
    "compare": compare,
    "drift": drift,
    "sweep": sweep,
    "stability": stability,
    "thresholds": threshold_curve,
    "score_pairs": score_pairs,
    "assign_ids": assign_ids,
}
_ONLY_FOR_CURVES = "Only a report on the result of threshold_curve chooses a threshold."
# The options that do nothing without a column.
_NEEDING = {
    "features_col": set(FeatureArguments.declared) - {"seed", "progress"},
    "label_col": {
        "unlabelled",
        "missing_label",
        "label_spelling",
        "min_class_size",
        "beta",
        "include_self",
    },
}


def refuse_unused_by_result(kind: Kind, options: Arguments) -> None:
    """Refuse the options that the page on a finished result does not read."""
    taken = ("title", *kind.section_options)
    refused = [name for name in _changed(options) if name not in taken]
    if not refused:
        return
    maker = _MAKERS[kind.job]
    of_maker = [name for name in refused if name in inspect.signature(maker).parameters]
    of_curves = [name for name in refused if name in ChoiceArguments.declared]
    of_tables = [name for name in refused if name not in (*of_maker, *of_curves)]
    sentences = [f"A report on a finished result takes no {', '.join(refused)}."]
    if of_maker:
        sentences.append(
            f"{maker.__name__} takes {joined(of_maker)}, and the report shows what it found."
        )
    if of_curves:
        sentences.append(_ONLY_FOR_CURVES)
    if of_tables:
        sentences.append(f"A report on a DataFrame takes {joined(of_tables)}.")
    sentences.append(f"This report takes only {joined(taken)}.")
    raise InputError(" ".join(sentences))


def refuse_unused_by_table(options: EvaluationArguments) -> None:
    """Refuse the options of a report on a DataFrame that none of its columns gives a use."""
    changed = _changed(options)
    refused = [name for name in changed if name in ChoiceArguments.declared]
    if refused:
        raise InputError(
            f"A report on a DataFrame takes no {', '.join(refused)}. {_ONLY_FOR_CURVES}"
        )
    for column, needing in _NEEDING.items():
        refused = [name for name in changed if name in needing]
        if refused and getattr(options, column) is None:
            raise InputError(f"A report has a use for {joined(refused)} only with {column}.")


def _changed(options: Arguments) -> list[str]:
    """Return the names of the options that do not have their defaults."""
    return [name for name, value in options.items() if value != OPTIONS[name].default]
