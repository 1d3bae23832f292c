"""Whether a metric of two runs measures the same thing, going by the runs' options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from spark_clustereval.app.parser import flag_of
from spark_clustereval.options import OPTIONS
from spark_clustereval.registry import CURVE_RESULTS, METRICS, SWEEP_RESULTS

Settings = Mapping[str, Any]

# What a run stands for if it lacks the option. A released default never changes.
_DEFAULTS = {name: each.default for name, each in OPTIONS.items() if each.affects} | {
    "overlapping": False
}
_POLICIES = ("unclustered", "unlabelled", "invalid_features")
_COLUMNS = ("label_col", "weight_col", "membership_col", "baseline_col")
_FILTERS = ("input_where", "truth_where", "baseline_where", "assignments_where", "pairs_where")

_MEMBERS = {"noise_label", "membership_col", "threshold", "overlapping", "baseline_col"}
# Rows are counted before any policy applies. Under a design, only the sample has labels.
_COUNTS = {
    "n_rows": {"overlapping"},
    "n_only_in_input": {"overlapping"},
    "n_only_in_truth": {"overlapping"},
    "n_zero_weight": {"overlapping", "weight_col"},
    "n_unclustered": _MEMBERS,
    "noise_share": _MEMBERS,
    "n_unlabelled": {"overlapping", "label_col", "baseline_col", "sampled_truth"},
}
_NAMES = {
    "features_col": "--features-col or --feature-cols",
    "sampled_truth": "the use of --design",
}


def settings_of(job: str, options: Mapping[str, Any]) -> Settings:
    """Normalise a run's options, so that equal meanings compare equal whichever release ran."""
    given = {key: value for key, value in options.items() if value not in (None, [])}
    settings: dict[str, Any] = _DEFAULTS | given
    if job == "compare":
        settings["unclustered"] = given.get("unclustered", "drop")
        settings["baseline_col"] = given.get("baseline_col") or given.get("cluster_col")
    if job == "review":
        # Answers are the truth of every review, and its sample fixed which rows count.
        settings |= dict.fromkeys(_POLICIES, "error") | {"baseline_col": None}
        given.pop("noise_label", None)
    if "design" in given:
        # Both designs estimate the score that complete labels would give, whatever the policy.
        settings |= {"unlabelled": "estimated by --design", "sampled_truth": True}
    settings |= {key: settings[key].lower() for key in _COLUMNS if settings.get(key)}
    features = _listed(given.get("features_col") or given.get("feature_cols", []))
    settings["features_col"] = sorted(name.lower() for name in features)
    for key in ("noise_label", "ks", "cluster_cols"):
        settings[key] = sorted(set(_listed(given.get(key, []))))
    return settings


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def defining_options(metric: str, sliced: bool = False) -> set[str]:
    """Return the names of the settings on which the metric's meaning depends."""
    name = metric.removesuffix("_change")
    if name in CURVE_RESULTS:
        return defining_options("bcubed_f1") | {"thresholds"}
    if name in SWEEP_RESULTS:
        by_silhouette = name in ("recommended_k", "indices_agree", "best_k_silhouette")
        return defining_options("silhouette" if by_silhouette else "sse") | {
            "estimator",
            "ks",
            "cluster_cols",
            "metric",
        }
    if name in _COUNTS and not sliced:
        return _COUNTS[name]
    # A slice's size counts only the rows that were scored with labels.
    entry = METRICS[name]._replace(needs="labels") if sliced else METRICS[name]
    keys = {key for key, each in OPTIONS.items() if each.affects and each.affects(entry)}
    return keys | _MEMBERS | ({"sampled_truth"} if name == "n_classes" else set())


def conflicts(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences in settings that give the metric another meaning."""
    # A run that finished under "error" had no such row, so any policy would have given its values.
    idle = {key for key in _POLICIES if "error" in (then[key], now[key])}
    return _differences(sorted(defining_options(metric, sliced) - idle), then, now)


def caveats(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences in settings that keep the meaning but may select other rows."""
    policies = [key for key in _POLICIES if key in defining_options(metric, sliced)]
    return _differences([*_FILTERS, "truth", "truth_table", *policies], then, now)


def _differences(keys: Iterable[str], then: Settings, now: Settings) -> list[str]:
    def shown(value: Any) -> str:
        return "not set" if value in (None, []) else repr(value)

    return [
        f"{_NAMES.get(key, flag_of(key))} was {shown(then.get(key))} and is now "
        f"{shown(now.get(key))}"
        for key in keys
        if then.get(key) != now.get(key)
    ]
