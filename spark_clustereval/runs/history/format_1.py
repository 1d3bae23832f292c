"""Whether today's defaults would have changed a value that was stored in format 1.

Those releases scored doubtful rows and wrote a caution beside the value. The cautions are stored
data, so the texts here never change.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from spark_clustereval.definitions import SWEEP_RESULTS
from spark_clustereval.errors import option_text

_AS_CLUSTER = "scored as a real cluster"
_AS_CLASS = "scored as a real class"
_SPELLINGS = "scored as different classes"
_REPEATS = "likely drawn twice"
_LEFT_OUT = "left out of the comparison"
_THIN_SAMPLE = "are the only ones of their cluster"
# A pattern for Spark, which finds each of those with the values that it is about.
CAUTIONS = "|".join(
    [
        f"holds '[^']*'( and '[^']*')*, ({_AS_CLUSTER}|{_AS_CLASS})",
        *(_SPELLINGS, _REPEATS, _LEFT_OUT, _THIN_SAMPLE),
    ]
)

Settings = Mapping[str, Any]


def _noted(then: Settings, caution: str) -> bool:
    return any(caution in each for each in then["cautions"])


def _values(then: Settings, caution: str) -> set[str]:
    found = " ".join(each for each in then["cautions"] if each.endswith(caution))
    return {value.removesuffix(".0") for value in re.findall("'([^']*)'", found)}


def had_no_noise_ids(then: Settings) -> bool:
    """Tell whether the run is known to have scored none of -1, -2 and -3 as a cluster."""
    return then["format_version"] == 1 and not _values(then, _AS_CLUSTER)


def dropped_only_absent_rows(then: Settings) -> bool:
    """Tell whether a comparison's "drop", which was the default, did what the default does now."""
    if (then["format_version"], then["job"], then["unclustered"]) != (1, "compare", "drop"):
        return False
    return not (then["noise_label"] and _noted(then, _LEFT_OUT))


def changed_defaults(
    metric: str, defining: Collection[str], then: Settings, now: Settings
) -> list[str]:
    """Say what the earlier run did that this one would not. `defining` names the options."""
    if then["format_version"] > 1 or now["format_version"] == 1:
        return []
    found = []
    if "noise_label" in defining:
        # A review's answers are scored under the options of the run that drew their pairs.
        noise = None if now["job"] == "review" else now["noise_label"]
        found += _no_longer_groups(_values(then, _AS_CLUSTER), noise, "cluster")
        if then["job"] == "compare" and now.get("min_overlap") is None and _shared_little(then):
            found.append("it compared under half of the rows")
    if "label_col" in defining:
        found += _of_labels(metric, then, now)
    if metric == "dbcv" and now["distance"] != "euclidean":
        found.append(f"its DBCV was Euclidean, whatever {option_text('distance')} said")
    if metric == "dbcv" and _noted(then, _THIN_SAMPLE):
        found.append("its DBCV came from a sample that left many clusters a single row")
    if metric in SWEEP_RESULTS and then["counts"].get("n_unclustered"):
        found.append("it ranked the clusterings without counting their noise")
    return found


def _no_longer_groups(values: set[str], meaning_none: list[str] | None, kind: str) -> list[str]:
    """If an option lists the values that mean none, all others but a blank are still groups."""
    if meaning_none is not None:
        values = values & {"", *meaning_none}
    listed = " and ".join(map(repr, sorted(values)))
    return [f"it scored {listed} as a real {kind}"] if values else []


def _shared_little(then: Settings) -> bool:
    counts = then["counts"]
    absent = max(counts.get("n_added", 0), counts.get("n_removed", 0))
    return bool(absent > counts.get("n_compared", absent))


def _of_labels(metric: str, then: Settings, now: Settings) -> list[str]:
    # Those two are still classes, and so is -1 beside 1.
    values = _values(then, _AS_CLASS) - {"-2", "-3"}
    if then["counts"].get("n_classes") == 2 and now["missing_label"] is None:
        values -= {"-1"}
    found = _no_longer_groups(values, now["missing_label"], "class")
    if _noted(then, _SPELLINGS) and now.get("label_spelling") != "exact":
        found.append("it scored two spellings of a label as different classes")
    if _noted(then, _REPEATS):
        found.append("its estimate was biased by classes that were drawn twice")
    if then.get("truth_pairs"):
        if then.get("design") or metric == "n_unlabelled":
            found.append("it took every record in no pair for a class of its own")
        if now.get("truth_where") and not then.get("truth_where"):
            found.append("it took every pair of the truth for a match")
    return found
