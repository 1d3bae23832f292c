"""Whether a metric measures the same thing in two runs, so that its values can be compared.

Gates, trends and `history` all use this module. `settings_of` puts a run's options in a standard
form. `conflicts` lists the differences that forbid a comparison, and `caveats` lists the ones that
only deserve a note. `then` is always the baseline's settings, and `now` the current run's.
"""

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

# A run's options, with its counts of rows under "counts" and its warnings under "cautions".
Settings = Mapping[str, Any]

# The value that is assumed for an option that a run did not store.
_DEFAULTS = {name: each.default for name, each in OPTIONS.items() if each.affects} | {
    "overlapping": False,
    "unclustered": None,
    "label_spelling": "error",
}
_POLICIES = ("unclustered", "unlabelled", "invalid_features", "label_spelling", "group_spelling")
_COLUMNS = ("label_col", "weight_col", "membership_col", "baseline_col")
_FILTERS = ("input_where", "truth_where", "baseline_where", "assignments_where", "pairs_where")
_NOISE_IDS = {"-1", "-2", "-3"}
# Without --missing-label these labels are refused, so a run that finished had none of them.
_DOUBTFUL_LABELS = {"NaN", "None", "NULL", "NA", "-1", ""}

# The settings that decide which rows are in which cluster.
_MEMBERSHIP_SETTINGS = {"noise_label", "membership_col", "threshold", "overlapping", "baseline_col"}
# The settings on which each count of rows depends. Rows are counted before any policy applies.
# Under a sampling design, only the sample has labels.
_SETTINGS_OF_COUNTS = {
    "n_rows": {"overlapping"},
    "n_only_in_input": {"overlapping"},
    "n_only_in_truth": {"overlapping"},
    "n_zero_weight": {"overlapping", "weight_col"},
    "n_unclustered": _MEMBERSHIP_SETTINGS,
    "noise_share": _MEMBERSHIP_SETTINGS,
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
        settings[key] = _ids_as_text(options.get(key))
    if format_version == 1:
        settings |= _implied_by_format_1(job, given, settings["noise_label"])
    settings |= _implied_by_job(job, given)
    if "design" in given:
        # Both designs estimate the score that complete labels would give, whatever the policy.
        settings["unlabelled"] = "estimated by --design"
        settings["sampled_truth"] = True
    if settings.get("higher_is_closer"):
        # True only turns off a check, and so means the same as the default.
        settings["higher_is_closer"] = None
    for key in _COLUMNS:
        if settings.get(key):
            settings[key] = settings[key].lower()
    return settings | _normalised_lists(given)


def _implied_by_format_1(
    job: str, given: Mapping[str, Any], noise_ids: list[str] | None
) -> dict[str, Any]:
    """Return the settings whose defaults were different in the releases that wrote format 1."""
    default_policy = "drop" if job == "compare" else "error"
    implied = {
        "unclustered": given.get("unclustered", default_policy),
        "noise_label": noise_ids or [],
    }
    if "truth_pairs" in given:
        implied["unlabelled"] = "singletons"
    return implied


def _implied_by_job(job: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that follow from the kind of job."""
    implied: dict[str, Any] = {}
    if job in ("compare", "drift"):
        implied["baseline_col"] = given.get("baseline_col") or given.get("cluster_col")
    if job == "review":
        # Answers are the truth of every review, and its sample fixed which rows count.
        implied |= dict.fromkeys(_POLICIES, "error")
        implied["baseline_col"] = None
    if job in ("review", "thresholds"):
        # Neither job scores a column of clusters.
        implied["noise_label"] = []
    return implied


def _normalised_lists(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that hold several values, sorted wherever their order does not matter."""
    features = given.get("features_col") or given.get("feature_cols", [])
    categories = sorted(_lower_case_names(given.get("category_cols", [])))
    # An entry is "k=column", or only the column if its name tells the k.
    entries = _as_list(given.get("cluster_cols", []))
    return {
        "features_col": sorted(_lower_case_names(features)),
        "category_cols": categories or None,
        "group_col": _lower_case_names(given.get("group_col", [])),
        "ks": sorted(set(_as_list(given.get("ks", [])))),
        "thresholds": sorted(set(_as_list(given.get("thresholds", [])))),
        "cluster_cols": sorted({entry.split("=", 1)[-1] for entry in entries}),
    }


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [value]


def _lower_case_names(names: Any) -> list[str]:
    return [name.lower() for name in _as_list(names)]


def _ids_as_text(ids: Any) -> list[str] | None:
    """Return one id or several as sorted texts, in which -1.0 is the same id as -1."""
    if ids is None:
        return None
    return sorted({re.sub(r"^(-?\d+)\.0$", r"\1", str(each)) for each in _as_list(ids)})


def _underlying_score(metric: str, settings: Settings) -> str:
    """Return the score from which a change, a best value or a recommendation is taken."""
    name = base_metric(metric)
    if name in CURVE_RESULTS:
        return "judged_f1" if name == "best_judged_f1" else "bcubed_f1"
    if name == "recommended_k":
        if settings.get("metric"):
            return str(settings["metric"])
        if settings["features_col"] or not settings["label_col"]:
            return "silhouette"
        return "bcubed_f1"
    if name in SWEEP_RESULTS:
        return "silhouette" if name in ("indices_agree", "best_k_silhouette") else "sse"
    return name


def defining_options(metric: str, settings: Settings, sliced: bool = False) -> set[str]:
    """Return the names of the settings on which the metric's meaning depends."""
    score = _underlying_score(metric, settings)
    if score not in METRICS:
        # A later release stored this metric, so any option may matter.
        return {key for key, option in OPTIONS.items() if option.affects} | _MEMBERSHIP_SETTINGS
    if metric in CURVE_RESULTS:
        return defining_options(score, settings) | {"thresholds"}
    if metric in SWEEP_RESULTS:
        return defining_options(score, settings) | {"estimator", "ks", "cluster_cols", "metric"}
    if score in _SETTINGS_OF_COUNTS and not sliced:
        return _SETTINGS_OF_COUNTS[score]
    definition = METRICS[score]
    if sliced:
        # A slice's size counts only the rows that were scored with labels.
        definition = definition._replace(needs="labels")
    keys = {key for key, option in OPTIONS.items() if option.affects and option.affects(definition)}
    if score == "n_classes":
        keys.add("sampled_truth")
    return keys | _MEMBERSHIP_SETTINGS


def conflicts(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences between two runs that give the metric another meaning."""
    keys = defining_options(metric, now, sliced)
    score = _underlying_score(metric, now)
    changed_defaults = earlier_releases.changed_defaults(metric, keys, then, now)
    if changed_defaults:
        return _describe_release_changes(changed_defaults)
    conflicting = []
    for key in sorted(keys):
        if then.get(key) == now.get(key):
            continue
        if _same_value_under(key, score, then, now) or _same_value_under(key, score, now, then):
            continue
        conflicting.append(key)
    changes = changed_meanings(metric, score, sliced, then, now)
    return _describe_differences(conflicting, then, now) + _describe_release_changes(changes)


def _describe_release_changes(changes: list[str]) -> list[str]:
    """Join what an earlier release did differently into one conflict, or none if it is nothing."""
    if not changes:
        return []
    return [f"it is of an earlier release, and {' and '.join(changes)}"]


def _same_value_under(key: str, metric: str, run: Settings, other: Settings) -> bool:
    """Tell whether `run` would have given the same value with the setting `key` of `other`."""
    if key in _POLICIES and run[key] == "error":
        # The run finished, so it had no row for a policy to act on.
        return True
    if key == "unclustered":
        return _same_under_noise_policy(metric, run, other[key])
    if key == "noise_label":
        return _same_under_noise_ids(run, _noise_ids(other))
    if key == "missing_label":
        return run[key] is None and set(other[key]) <= _DOUBTFUL_LABELS
    return False


def _same_under_noise_policy(metric: str, run: Settings, policy: str | None) -> bool:
    """Tell whether the run would have given the same value with `unclustered=policy`."""
    if run["unclustered"] is not None:
        return policy is None and earlier_releases.dropped_only_absent_rows(run)
    if _had_no_noise(run):
        return True
    return run["job"] != "compare" and policy == _default_policy(metric, run)


def _same_under_noise_ids(run: Settings, other_ids: set[str]) -> bool:
    """Tell whether the same rows of the run would have been noise with `noise_label=other_ids`."""
    run_ids = _noise_ids(run)
    added_ids = other_ids - run_ids
    if earlier_releases.had_no_noise_ids(run):
        # No row had one of the usual ids of noise, so adding them changes nothing.
        added_ids -= _NOISE_IDS
    if added_ids:
        return False
    return _had_no_noise(run) or run_ids <= other_ids


def _noise_ids(run: Settings) -> set[str]:
    if run["noise_label"] is None:
        return _NOISE_IDS
    return set(run["noise_label"])


def _had_no_noise(run: Settings) -> bool:
    # A comparison counts the unclustered rows of only one of its two clusterings.
    return run["counts"].get("n_unclustered") == 0 and run["job"] != "compare"


def _default_policy(metric: str, run: Settings) -> str | None:
    """Return the policy that treats noise as the run's default did, for this metric."""
    if metric in OF_INFORMATION and run["release"] > FIRST_RELEASE:
        return "one_cluster"
    if metric in FLATTERED_BY_NOISE:
        return "drop"
    if metric in SILHOUETTES:
        return "no_credit"
    if metric in METRICS and METRICS[metric].needs == "labels":
        return "singletons"
    return None


def caveats(metric: str, then: Settings, now: Settings, sliced: bool = False) -> list[str]:
    """Describe the differences in settings that keep the meaning but may select other rows."""
    # A filter may hold personal data, so its text stays in the table `runs`.
    filters = [f"{option_text(key)} differs" for key in _FILTERS if then.get(key) != now.get(key)]
    keys = defining_options(metric, now, sliced)
    policies = [key for key in _POLICIES if key in keys and None not in (then[key], now[key])]
    return filters + _describe_differences(["truth", "truth_table", *policies], then, now)


def _describe_differences(keys: Iterable[str], then: Settings, now: Settings) -> list[str]:
    """Return a phrase for each of these settings that differs between the two runs."""
    return [
        f"{_setting_name(key)} was {_value_text(key, then)} and is now {_value_text(key, now)}"
        for key in keys
        if then.get(key) != now.get(key)
    ]


def _setting_name(key: str) -> str:
    if key == "sampled_truth":
        return f"the use of {option_text('design')}"
    return option_text(key)


def _value_text(key: str, settings: Settings) -> str:
    value = settings.get(key)
    if value == [] and key in ("noise_label", "missing_label"):
        return "none"
    if value in (None, []):
        return "not set"
    return repr(value)
