"""The report of a stored run: its verdicts, its result, its trend and its options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from spark_clustereval.reporting.failures import Evidence, explaining_failure
from spark_clustereval.reporting.gates import box_of, deciding_verdicts
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.trends import of_trends
from spark_clustereval.results.verdicts import Verdict
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.history.trend import read_trends
from spark_clustereval.runs.redaction import options_to_show

# A report lists a flag that is off only if that changes the scores.
_SHOWN_WHEN_FALSE = ("include_self", "higher_is_closer")
_USUAL_FILE_SETTINGS = {"encoding": "UTF-8", "escape": '"'}


def page_of_run(
    contents: RunContents,
    verdicts: Sequence[Verdict],
    options: Mapping[str, Any],
    earlier: EarlierRuns,
    stored: StoredRows,
) -> Report:
    """Return the page of the run `earlier.judged`, with no password or filter of its options."""
    run = earlier.judged
    parameter_name = contents.parameter_name
    trends = read_trends(contents.measurements, deciding_verdicts(verdicts), stored, earlier)
    sections = contents.sections
    if not run.passed:
        evidence = Evidence(
            job=run.job,
            is_grouped="per_group" in contents.tables,
            parameter_name=parameter_name,
            verdicts=verdicts,
            trends=trends,
            positions=contents.positions,
            losses=contents.losses,
        )
        sections = explaining_failure(sections, evidence)
    if trends:
        sections = [*sections, of_trends(trends, parameter_name, stands_first=not run.passed)]
    options = options_to_show(options)
    listed = {name: value for name, value in options.items() if _is_worth_listing(name, options)}
    listed["run_id"] = run.id
    title = ": ".join([run.dataset, *(section.title for section in contents.sections[:1])])
    page = render(title, sections, listed, box_of(verdicts, parameter_name))
    return Report(contents.secrets.strip(page))


def _is_worth_listing(name: str, options: Mapping[str, Any]) -> bool:
    role, _, setting = name.rpartition("_")
    if setting in _USUAL_FILE_SETTINGS:
        return bool(options[role]) and options[name] != _USUAL_FILE_SETTINGS[setting]
    return options[name] is not False or name in _SHOWN_WHEN_FALSE
