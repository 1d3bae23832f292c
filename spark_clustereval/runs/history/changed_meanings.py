"""The metrics whose meaning a release changed, and the earlier runs that each change touched.

A run is judged by the version that it stored, by its options and by what it found in its rows. Its
value is compared with a later one only if the change cannot have touched it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from spark_clustereval.definitions import (
    DISCOUNTED_BY_NOISE,
    GROUP_MEAN,
    METRICS,
    OF_INFORMATION,
    SILHOUETTES,
)

Settings = Mapping[str, Any]
Release = tuple[int, ...]

FIRST_RELEASE: Release = (0, 1, 0)
# Version 0.1.0 stored these words beside a group mean that left groups out.
SKIPPED_GROUPS = "groups that have a value, out of"


class Value(NamedTuple):
    """A stored value that might serve as a baseline.

    Attributes:
        metric: Its own name, such as "purity_group_mean_change".
        measured: The score that it is taken from, such as "purity".
        sliced: Whether it is the value of a slice.
        earlier: The settings of the run that stored it.
        later: The settings of the run of a later release that it would be compared with.
    """

    metric: str
    measured: str
    sliced: bool
    earlier: Settings
    later: Settings

    @property
    def may_have_noise(self) -> bool:
        # A comparison counts the unclustered rows of only one of its two runs.
        return self.earlier["job"] == "compare" or self.earlier["counts"].get("n_unclustered") != 0

    @property
    def may_skip_groups(self) -> bool:
        if not self.earlier["group_col"]:
            return False
        return self.earlier["job"] == "compare" or SKIPPED_GROUPS in self.earlier["cautions"]


class Change(NamedTuple):
    release: Release
    # What a touched run did, as the end of a sentence about it.
    reason: str
    touches: Callable[[Value], bool]


def release_of(version: str) -> Release:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def _scored_noise_as_singletons(value: Value) -> bool:
    if value.measured not in OF_INFORMATION or value.earlier["unclustered"] is not None:
        return False
    return value.may_have_noise and value.later["unclustered"] != "singletons"


def _lacks_its_share_of_noise(value: Value) -> bool:
    if value.measured not in DISCOUNTED_BY_NOISE:
        return False
    if value.earlier["unclustered"] is not None or value.later["unclustered"] is not None:
        # Under a policy, gates take the values as they are.
        return False
    needs_weight = value.earlier.get("weight_col") and not value.earlier["features_col"]
    drops_rows = value.earlier["unlabelled"] == "drop" or value.earlier["min_class_size"] > 1
    return value.may_have_noise and bool(value.sliced or needs_weight or drops_rows)


def _left_groups_out(value: Value) -> bool:
    if not value.may_skip_groups:
        return False
    if value.measured in SILHOUETTES:
        return True
    if GROUP_MEAN not in value.metric and value.metric not in ("n_groups_better", "n_groups_worse"):
        return False
    policies = {value.earlier["unclustered"], value.earlier["unlabelled"]}
    if value.measured == "noise_share":
        return True
    return "no_credit" in policies and METRICS[value.measured].needs != "features"


def _missed_spellings_of_labels(value: Value) -> bool:
    if value.earlier["label_spelling"] != "error" or value.later["label_spelling"] != "merge":
        return False
    return value.sliced or METRICS[value.measured].needs == "labels"


def _missed_spellings_of_groups(value: Value) -> bool:
    return bool(value.earlier["group_col"]) and value.later["group_spelling"] == "merge"


def _scored_blanks_as_categories(value: Value) -> bool:
    if value.earlier["distance"] not in ("gower", "hamming"):
        return False
    # In these files, a blank has always been a missing value.
    file_format = value.earlier.get("input_format") or value.earlier.get("input", "")
    return value.measured in SILHOUETTES and not file_format.lower().endswith(("csv", "xlsx"))


def _chose_k_by_another_rule(value: Value) -> bool:
    if value.metric in ("elbow_k", "elbow_clarity"):
        return value.earlier["counts"].get("n_unclustered") != 0
    if value.metric != "recommended_k":
        return False
    if METRICS[value.measured].needs == "labels":
        return value.may_have_noise
    return not value.earlier.get("metric")


CHANGES = [
    Change((0, 2, 0), "it scored noise as singletons here", _scored_noise_as_singletons),
    Change((0, 2, 0), "it did not store this value's share of noise", _lacks_its_share_of_noise),
    Change((0, 2, 0), "it left out the groups that gave up", _left_groups_out),
    Change((0, 2, 0), "it let some labels that look alike pass", _missed_spellings_of_labels),
    Change((0, 2, 0), "it let groups that look alike pass", _missed_spellings_of_groups),
    Change((0, 2, 0), "it chose k by another rule", _chose_k_by_another_rule),
    Change((0, 2, 0), "it scored a blank text as a category", _scored_blanks_as_categories),
    Change(
        (0, 2, 0),
        "it tested each cluster's drift in another way",
        lambda value: value.metric == "n_drifted_clusters",
    ),
    Change(
        (0, 2, 0),
        "it took chance from Gaussian or uniform rows",
        lambda value: value.measured == "silhouette_chance",
    ),
]


def changed_meanings(
    metric: str, measured: str, sliced: bool, one: Settings, other: Settings
) -> list[str]:
    """Say what the run of the earlier release did that the other would not."""
    # A backfill may put the run of the later release first.
    earlier, later = sorted((one, other), key=lambda settings: settings["release"])
    if measured not in METRICS:
        return []
    value = Value(metric, measured, sliced, earlier, later)
    return [
        change.reason
        for change in CHANGES
        if earlier["release"] < change.release <= later["release"] and change.touches(value)
    ]
