"""Whether a metric of two runs measures the same thing. Gates, trends and `history` ask here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from spark_clustereval.definitions import (
    CURVE_RESULTS,
    FLATTERED_BY_NOISE,
    METRICS,
    OF_INFORMATION,
    SILHOUETTES,
    SWEEP_RESULTS,
    base_metric,
)
from spark_clustereval.errors import option_text
from spark_clustereval.options import OPTIONS
from spark_clustereval.runs.history import format_1 as earlier_releases
from spark_clustereval.runs.history.changed_meanings import (
    FIRST_RELEASE,
    changed_meanings,
    release_of,
)
from spark_clustereval.runs.store.tables import FORMAT_VERSION
from spark_clustereval.version import __version__

# A run's options, and under "counts" and "cautions" what it found in its rows.
Settings = Mapping[str, Any]

# What a run stands for if it lacks the option.
_DEFAULTS = {name: each.default for name, each in OPTIONS.items() if each.affects} | {
    "overlapping": False,
    "unclustered": None,
    "label_spelling": "error",
}
_POLICIES = ("unclustered", "unlabelled", "invalid_features", "label_spelling", "group_spelling")
_COLUMNS = ("label_col", "weight_col", "membership_col", "baseline_col")
_FILTERS = ("input_where", "truth_where", "baseline_where", "assignments_where", "pairs_where")
_NOISE_IDS = {"-1", "-2", "-3"}
# Without --missing-label these are refused, so a run that finished had none of them.
_DOUBTFUL_LABELS = {"NaN", "None", "NULL", "NA", "-1", ""}

_MEMBERS = {"noise_label", "membership_col", "threshold", "overlapping", "baseline_col"}
# Rows are counted before any policy applies. Under a design, only the sample has labels.
_COUNTS = {
    "n_rows": {"overlapping"},
    "n_only_in_input": {"overlapping"},
    "n_only_in_truth": {"overlapping"},
    "n_zero_weight": {"overlapping", "weight_col"},
    "n_unclustered": _MEMBERS,
    "noise_share": _MEMBERS,
    "n_unlabelled": {"overlapping", "label_col", "missing_label", "baseline_col", "sampled_truth"},
}


def settings_of(
    job: str,
    options: Mapping[str, Any],
    format_version: int = FORMAT_VERSION,
    version: str = __version__,
) -> Settings:
    """Normalise a run's options, so that equal meanings compare equal whichever release ran."""
    given = {key: value for key, value in options.items() if value not in (None, [], ())}
    settings: dict[str, Any] = _DEFAULTS | given
    settings |= {"job": job, "format_version": format_version, "counts": {}, "cautions": ()}
    settings["release"] = release_of(version)
    for key in ("noise_label", "missing_label"):
        settings[key] = _ids(options.get(key))
    if format_version == 1:
        settings["unclustered"] = given.get("unclustered", "drop" if job == "compare" else "error")
        settings["noise_label"] = settings["noise_label"] or []
        if "truth_pairs" in given:
            settings["unlabelled"] = "singletons"
    if job in ("compare", "drift"):
        settings["baseline_col"] = given.get("baseline_col") or given.get("cluster_col")
    if job == "review":
        # Answers are the truth of every review, and its sample fixed which rows count.
        settings |= dict.fromkeys(_POLICIES, "error") | {"baseline_col": None}
    if job in ("review", "thresholds"):
        # Neither scores a column of clusters.
        settings["noise_label"] = []
    if "design" in given:
        # Both designs estimate the score that complete labels would give, whatever the policy.
        settings |= {"unlabelled": "estimated by --design", "sampled_truth": True}
    if settings.get("higher_is_closer"):
        # True only lifts a check.
        settings["higher_is_closer"] = None
    settings |= {key: settings[key].lower() for key in _COLUMNS if settings.get(key)}
    features = _listed(given.get("features_col") or given.get("feature_cols", []))
    settings["features_col"] = sorted(name.lower() for name in features)
    categories = sorted(name.lower() for name in _listed(given.get("category_cols", [])))
    settings["category_cols"] = categories or None
    settings["group_col"] = [name.lower() for name in _listed(given.get("group_col", []))]
    for key in ("ks", "thresholds"):
        settings[key] = sorted(set(_listed(given.get(key, []))))
    # A job may leave out the k of a column whose name tells it.
    entries = _listed(given.get("cluster_cols", []))
    settings["cluster_cols"] = sorted({entry.split("=", 1)[-1] for entry in entries})
    return settings


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _ids(value: Any) -> list[str] | None:
    if value is None:
        return None
    return sorted({re.sub(r"^(-?\d+)\.0$", r"\1", str(each)) for each in _listed(value)})


def _measured(metric: str, settings: Settings) -> str:
    """Return the score from which a change, a best value or a recommendation is taken."""
    name = base_metric(metric)
    if name in CURVE_RESULTS:
        return "judged_f1" if name == "best_judged_f1" else "bcubed_f1"
    if name == "recommended_k":
        usual = "silhouette" if settings["features_col"] or not settings["label_col"] else None
        return str(settings.get("metric") or usual or "bcubed_f1")
    if name in SWEEP_RESULTS:
        return "silhouette" if name in ("indices_agree", "best_k_silhouette") else "sse"
    return name


def defining_options(metric: str, settings: Settings, sliced: bool = False) -> set[str]:
    """Return the names of the settings on which the metric's meaning depends."""
    name = _measured(metric, settings)
    if name not in METRICS:
        # A later release stored it, so any option may matter.
        return {key for key, each in OPTIONS.items() if each.affects} | _MEMBERS
    if metric in CURVE_RESULTS:
        return defining_options(name, settings) | {"thresholds"}
    if metric in SWEEP_RESULTS:
        return defining_options(name, settings) | {"estimator", "ks", "cluster_cols", "metric"}
    if name in _COUNTS and not sliced:
        return _COUNTS[name]
    # A slice's size counts only the rows that were scored with labels.
    entry = METRICS[name]._replace(needs="labels") if sliced else METRICS[name]
    keys = {key for key, each in OPTIONS.items() if each.affects and each.affects(entry)}
    return keys | _MEMBERS | ({"sampled_truth"} if name == "n_classes" else set())


def conflicts(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences between two runs that give the metric another meaning."""
    keys = defining_options(metric, now, sliced)
    name = _measured(metric, now)
    if changed := earlier_releases.changed_defaults(metric, keys, then, now):
        return _of_an_earlier_release(changed)
    apart = (
        key
        for key in sorted(keys)
        if then.get(key) != now.get(key)
        and not (_stands_for(key, name, then, now) or _stands_for(key, name, now, then))
    )
    changed = changed_meanings(metric, name, sliced, then, now)
    return _differences(apart, then, now) + _of_an_earlier_release(changed)


def _of_an_earlier_release(changes: list[str]) -> list[str]:
    return [f"it is of an earlier release, and {' and '.join(changes)}"] if changes else []


def _stands_for(key: str, metric: str, run: Settings, other: Settings) -> bool:
    """Tell whether the run would have given the same value under the other's setting."""
    had_none = run["counts"].get("n_unclustered") == 0 and run["job"] != "compare"
    if key in _POLICIES and run[key] == "error":
        # It finished, so it had no row for a policy to act on.
        return True
    if key == "unclustered":
        if run[key] is not None:
            return other[key] is None and earlier_releases.dropped_only_absent_rows(run)
        return had_none or (run["job"] != "compare" and other[key] == _default_policy(metric, run))
    if key == "noise_label":
        own, wanted = (_NOISE_IDS if s[key] is None else set(s[key]) for s in (run, other))
        unseen = _NOISE_IDS if earlier_releases.had_no_noise_ids(run) else set()
        return wanted <= own | unseen and (had_none or own <= wanted)
    if key == "missing_label":
        return run[key] is None and set(other[key]) <= _DOUBTFUL_LABELS
    return False


def _default_policy(metric: str, run: Settings) -> str | None:
    """Return the policy that treats noise as the run's default did, for this metric."""
    if metric in OF_INFORMATION and run["release"] > FIRST_RELEASE:
        return "one_cluster"
    if metric in FLATTERED_BY_NOISE:
        return "drop"
    if metric in SILHOUETTES:
        return "no_credit"
    return "singletons" if metric in METRICS and METRICS[metric].needs == "labels" else None


def caveats(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences in settings that keep the meaning but may select other rows."""
    # A filter may hold personal data, so its text stays in `runs`.
    filters = [f"{option_text(key)} differs" for key in _FILTERS if then.get(key) != now.get(key)]
    keys = defining_options(metric, now, sliced)
    policies = [key for key in _POLICIES if key in keys and None not in (then[key], now[key])]
    return filters + _differences(["truth", "truth_table", *policies], then, now)


def _differences(keys: Iterable[str], then: Settings, now: Settings) -> list[str]:
    def named(key: str) -> str:
        return f"the use of {option_text('design')}" if key == "sampled_truth" else option_text(key)

    def shown(key: str, settings: Settings) -> str:
        value = settings.get(key)
        if value == [] and key in ("noise_label", "missing_label"):
            return "none"
        return "not set" if value in (None, []) else repr(value)

    return [
        f"{named(key)} was {shown(key, then)} and is now {shown(key, now)}"
        for key in keys
        if then.get(key) != now.get(key)
    ]
