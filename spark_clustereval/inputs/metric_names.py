"""Which metrics the given columns allow, and which of them the caller wants."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from spark_clustereval.definitions import GROUP_MEAN, METRICS, NOT_BY_GROUP
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import LabelOptions


def default_metrics(options: LabelOptions, features: bool) -> set[str]:
    """Return the metrics computed when none is named.

    `features` says whether there are features.
    """
    return {name for name in _allowed_metrics(options, features) if not METRICS[name].on_request}


def _allowed_metrics(options: LabelOptions, features: bool) -> set[str]:
    """Return every metric that the given columns allow."""
    available = {"clusters": True, "labels": options.label_col is not None, "features": features}
    names = {name for name, metric in METRICS.items() if available.get(metric.needs)}
    if options.beta == 1:
        names.discard("bcubed_fbeta")
    return names


def wanted_metrics(
    metrics: Sequence[str] | None, options: LabelOptions, features: bool
) -> set[str]:
    """Return the names in `metrics` as a set, or the default metrics if it is None.

    Raise for a metric that is unknown, or that the options and the columns do not allow. `features`
    says whether there are features.
    """
    allowed = _allowed_metrics(options, features)
    if metrics is None:
        return default_metrics(options, features)
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if options.is_grouped:
        names = [str(name).removesuffix(GROUP_MEAN) for name in names]
    for name in names:
        if str(name).endswith(GROUP_MEAN):
            raise InputError(f"The metric {name!r} needs {option_text('group_col')}.")
        if options.is_grouped and name in NOT_BY_GROUP:
            raise InputError(f"The metric {name!r} does not go with {option_text('group_col')}.")
        if name not in METRICS:
            close = difflib.get_close_matches(str(name), METRICS) or METRICS
            raise InputError(f"metrics names an unknown metric, {name!r}. Try: {', '.join(close)}.")
        if name not in allowed:
            needs = {"labels": "label_col", "features": "features_col", "baseline": "compare"}
            needs |= {"review": "estimate_from_review", "runs": "stability", "drift": "drift"}
            needs |= {"judged": "score_pairs", "ids": "assign_ids"}
            lacks_beta = name == "bcubed_fbeta" and options.label_col is not None
            lacking = "a beta other than 1" if lacks_beta else needs[METRICS[name].needs]
            raise InputError(f"The metric {name!r} needs {lacking}.")
    return set(names)
