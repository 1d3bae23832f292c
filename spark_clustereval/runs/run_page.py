"""The report of a stored run: its verdicts, its result, its trend and its options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from spark_clustereval.reporting.gates import Verdicts
from spark_clustereval.reporting.page import Report
from spark_clustereval.reporting.rendering import render
from spark_clustereval.results.verdicts import Verdict, sentences
from spark_clustereval.runs.contents import RunContents
from spark_clustereval.runs.history.earlier_runs import EarlierRuns, StoredRows
from spark_clustereval.runs.history.trend import trend_sections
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
    sections = [*contents.sections, *trend_sections(contents.measurements, stored, earlier)]
    options = options_to_show(options)
    listed = {name: value for name, value in options.items() if _is_worth_listing(name, options)}
    listed["run_id"] = run.id
    title = f"Clustering report: {run.dataset}"
    page = render(title, sections, listed, _by_outcome(verdicts, contents.parameter_name))
    return Report(contents.secrets.strip(page))


def _is_worth_listing(name: str, options: Mapping[str, Any]) -> bool:
    role, _, setting = name.rpartition("_")
    if setting in _USUAL_FILE_SETTINGS:
        return bool(options[role]) and options[name] != _USUAL_FILE_SETTINGS[setting]
    return options[name] is not False or name in _SHOWN_WHEN_FALSE


def _by_outcome(verdicts: Sequence[Verdict], parameter_name: str) -> Verdicts | None:
    lines = sentences(verdicts, parameter_name)
    if not lines:
        return None
    failed = [text for passed, text in lines if passed is False]
    not_judged = [text for passed, text in lines if passed is None]
    passing = [text for passed, text in lines if passed]
    return Verdicts(failed, not_judged, passing)
