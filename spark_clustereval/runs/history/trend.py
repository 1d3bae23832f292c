"""A run's gated and headline scores over the earlier runs that measured the same thing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import and_, or_

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from spark_clustereval.definitions import HEADLINES
from spark_clustereval.results.gates import Measurement, group_mean_of
from spark_clustereval.results.trend import Point, Subject, Trend
from spark_clustereval.results.verdicts import Verdict
from spark_clustereval.runs.history.comparability import conflicts
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows

MAX_RUNS = 60
# Passed gates and headline scores fill a figure up to _PANELS. Failed gates may take more.
_PANELS = 6
_FAILED_PANELS = 20
_OF_METRICS = ("metric", "clustering", "parameter", "slice_col", "slice")


def read_trends(
    values: Sequence[Measurement],
    verdicts: Sequence[Verdict],
    stored: StoredRows,
    earlier: EarlierRuns,
) -> dict[Subject, Trend]:
    """Return the trends to show, with those of failed gates first, if they have an earlier run.

    `values` are the judged run's scores of whole clusterings, and `verdicts` has the deciding
    verdict of each gate.
    """
    subjects = _subjects(values, verdicts)
    runs = [earlier.judged, *(run for run in earlier.runs if not run.settings.get("trial"))]
    comparable = {subject: _comparable_keys(subject, earlier) for subject in subjects}
    keys = {key for of_subject in comparable.values() for key in of_subject}
    if not keys:
        return {}
    rows = dict(_stored_values(subjects, {*keys, earlier.judged.key}, stored))
    trends = {}
    for subject in subjects:
        points = [
            Point(run.id, run.passed, *rows[subject, run.key])
            for run in reversed(runs)
            if (subject, run.key) in rows
            and (run is earlier.judged or run.key in comparable[subject])
        ]
        if len(points) > 1 and (subject, earlier.judged.key) in rows:
            of_subject = [verdict for verdict in verdicts if Subject.of(verdict) == subject]
            trends[subject] = Trend(points, of_subject)
    return trends


def _subjects(values: Sequence[Measurement], verdicts: Sequence[Verdict]) -> list[Subject]:
    valued = [verdict for verdict in verdicts if verdict.value is not None]
    failed = dict.fromkeys(Subject.of(verdict) for verdict in valued if verdict.passed is False)
    headlines = [
        Subject(metric, value.clustering)
        for metric in HEADLINES
        for value in values
        if value.metric == metric and value.parameter is None and value.value is not None
    ]
    subjects = dict.fromkeys([*failed, *map(Subject.of, valued), *headlines])
    return list(subjects)[: max(_PANELS, min(len(failed), _FAILED_PANELS))]


def _comparable_keys(subject: Subject, earlier: EarlierRuns) -> set[str]:
    """Return the keys of the latest runs that measured the subject as the judged run does."""
    metric = group_mean_of(subject.metric) if subject.is_group else subject.metric
    is_slice = subject.slice_col is not None and not subject.is_group
    keys = (
        run.key
        for run in earlier.runs
        if not run.settings.get("trial")
        and not conflicts(metric, run.settings, earlier.judged.settings, is_slice)
    )
    return set(islice(keys, MAX_RUNS))


def _stored_values(
    subjects: Sequence[Subject], keys: Collection[str], stored: StoredRows
) -> Iterator[tuple[tuple[Subject, str], Row]]:
    """Yield each subject and run's key that has a value, with that value and its interval."""
    of_metrics = [subject for subject in subjects if not subject.is_group]
    if of_metrics:
        rows = stored("metrics", keys).where(reduce(or_, map(_is_of, of_metrics)))
        rows = rows.where("value IS NOT NULL")
        value = F.struct("value", "ci_low", "ci_high")
        for *names, key, numbers in rows.select(*_OF_METRICS, "run_key", value).collect():
            yield (Subject(*names), key), numbers
    for subject in subjects:
        if subject.is_group:
            rows = stored("per_group", keys).where(F.col("clustering") == F.lit(subject.clustering))
            rows = rows.where(F.col("group_id").eqNullSafe(F.lit(subject.slice)))
            ends = [f"{subject.metric}_ci_{end}" for end in ("low", "high")]
            value = F.struct(subject.metric, *(end for end in ends if end in rows.columns))
            for key, numbers in (
                rows.dropna(subset=subject.metric).select("run_key", value).collect()
            ):
                yield (subject, key), numbers


def _is_of(subject: Subject) -> Column:
    """Return the condition that a row of the table `metrics` is of the subject."""
    return reduce(and_, (F.col(name).eqNullSafe(getattr(subject, name)) for name in _OF_METRICS))
