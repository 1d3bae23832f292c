"""The metrics whose meaning a release changed, and the earlier runs that each change touched.

A change touches a stored value if the later release might have given another value for the same
rows. The run's version, options and counts of rows tell whether it does. A touched value is not
compared with a value of the later release.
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


class StoredValue(NamedTuple):
    """A stored value that might serve as a baseline.

    Attributes:
        metric: Its full name, such as "purity_group_mean_change".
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
        """Whether the earlier run may have had unclustered rows."""
        # A comparison counts the unclustered rows of only one of its two runs.
        if self.earlier["job"] == "compare":
            return True
        return bool(self.earlier["counts"].get("n_unclustered") != 0)

    @property
    def may_skip_groups(self) -> bool:
        """Whether the earlier run may have left some groups out of a mean over groups."""
        if not self.earlier["group_col"]:
            return False
        return self.earlier["job"] == "compare" or SKIPPED_GROUPS in self.earlier["cautions"]


class Change(NamedTuple):
    """A change to the meaning of some metrics.

    Attributes:
        release: The first release with the new meaning.
        reason: What a touched run did, as the end of a sentence about the run.
        touches: Tells whether the change may have altered a stored value.
    """

    release: Release
    reason: str
    touches: Callable[[StoredValue], bool]


def release_of(version: str) -> Release:
    """Return the first three numbers of a version, such as (0, 2, 0) for "0.2.0.dev1"."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def _scored_noise_as_singletons(value: StoredValue) -> bool:
    if value.measured not in OF_INFORMATION or value.earlier["unclustered"] is not None:
        return False
    return value.may_have_noise and value.later["unclustered"] != "singletons"


def _lacks_its_share_of_noise(value: StoredValue) -> bool:
    if value.measured not in DISCOUNTED_BY_NOISE:
        return False
    if value.earlier["unclustered"] is not None or value.later["unclustered"] is not None:
        # Under a policy, gates take the values as they are.
        return False
    earlier = value.earlier
    needs_weight = earlier.get("weight_col") and not earlier["features_col"]
    drops_rows = earlier["unlabelled"] == "drop" or earlier["min_class_size"] > 1
    return value.may_have_noise and bool(value.sliced or needs_weight or drops_rows)


def _left_groups_out(value: StoredValue) -> bool:
    if not value.may_skip_groups:
        return False
    if value.measured in SILHOUETTES:
        return True
    is_group_mean = GROUP_MEAN in value.metric
    is_count_of_groups = value.metric in ("n_groups_better", "n_groups_worse")
    if not (is_group_mean or is_count_of_groups):
        return False
    if value.measured == "noise_share":
        return True
    policies = {value.earlier["unclustered"], value.earlier["unlabelled"]}
    return "no_credit" in policies and METRICS[value.measured].needs != "features"


def _missed_spellings_of_labels(value: StoredValue) -> bool:
    if value.earlier["label_spelling"] != "error" or value.later["label_spelling"] != "merge":
        return False
    return value.sliced or METRICS[value.measured].needs == "labels"


def _missed_spellings_of_groups(value: StoredValue) -> bool:
    return bool(value.earlier["group_col"]) and value.later["group_spelling"] == "merge"


def _scored_blanks_as_categories(value: StoredValue) -> bool:
    if value.earlier["distance"] not in ("gower", "hamming"):
        return False
    if value.measured not in SILHOUETTES:
        return False
    # In CSV and Excel files, a blank has always been a missing value.
    format_or_path = value.earlier.get("input_format") or value.earlier.get("input", "")
    return not format_or_path.lower().endswith(("csv", "xlsx"))


def _chose_k_by_another_rule(value: StoredValue) -> bool:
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
    """Return the reason of each change between two runs' releases that touches this metric.

    `one` and `other` are the settings of the runs, in either order. `StoredValue` describes the
    other arguments.
    """
    # A backfill may put the run of the later release first.
    earlier, later = sorted((one, other), key=lambda settings: settings["release"])
    if measured not in METRICS:
        return []
    value = StoredValue(metric, measured, sliced, earlier, later)
    reasons = []
    for change in CHANGES:
        came_between = earlier["release"] < change.release <= later["release"]
        if came_between and change.touches(value):
            reasons.append(change.reason)
    return reasons
