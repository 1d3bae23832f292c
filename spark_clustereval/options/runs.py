"""The options that say where a run is stored, how it is judged, and which tables it has."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from numbers import Real
from typing import Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, CheckedOptions, Option, whole_number
from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options.breakdowns import (
    BreakdownArguments,
)
from spark_clustereval.options.evaluations import Place
from spark_clustereval.options.pairs import (
    ChoiceArguments,
)

Format = Literal["parquet", "delta", "iceberg"]


def moment(value: date | str) -> datetime:
    """Read a date or a time, or its text in ISO 8601, as a time in UTC."""
    try:
        time = datetime.fromisoformat(re.sub("Z$", "+00:00", str(value)))
    except ValueError:
        raise InputError(
            f"{option_text('as_of')} must be a date or a time in ISO 8601; got {value!r}."
        ) from None
    if time.tzinfo is None:
        return time.replace(tzinfo=timezone.utc)
    return time.astimezone(timezone.utc)


def _require_duration(name: str, value: object) -> None:
    hours = value / timedelta(hours=1) if isinstance(value, timedelta) else value
    # Ten years, so that no date is out of range.
    if isinstance(hours, bool) or not isinstance(hours, Real) or not 0 <= float(hours) <= 87_600:
        raise InputError(
            f"{option_text(name)} must be a number of hours from 0 to 87,600; got {value!r}."
        )


class PlaceArguments(Arguments):
    """Where the result tables are."""

    output: Annotated[Place | None, Option("The folder that holds the result tables.")] = None
    schema: Annotated[
        str | None,
        Option(
            "The catalog schema that holds the result tables, in place of a folder.", parse=None
        ),
    ] = None


class OutputArguments(PlaceArguments):
    """Where the result tables are, and how they are written."""

    output_format: Annotated[
        Format | None,
        Option(
            "The format of the tables. By default, it is that of the tables already there. New "
            "ones are delta on Databricks' catalog, iceberg in an Iceberg catalog, and otherwise "
            "parquet.",
            choices=get_args(Format),
        ),
    ] = None
    single_writer: Annotated[
        bool,
        Option(
            "Say that no two runs are ever written to this output at once. Delta on S3 needs "
            "that, or a log store for several writers.",
            parse=bool,
        ),
    ] = False


class PatienceArguments(Arguments):
    """When a job that has not finished is taken for dead."""

    older_than: Annotated[
        float | timedelta,
        Option(
            "A job that began more than this many hours ago, and has not finished, is taken for "
            "dead. Keep it longer than any job takes. In Python it may be a timedelta.",
            parse=float,
            check=_require_duration,
        ),
    ] = 24

    @property
    def longest_job(self) -> timedelta:
        if isinstance(self.older_than, timedelta):
            return self.older_than
        return timedelta(hours=float(self.older_than))


class RepairOptions(OutputArguments, PatienceArguments, CheckedOptions):
    """The checked options of a repair."""


class RunArguments(OutputArguments, PatienceArguments):
    """A run's place, its name and time, its gates and its report."""

    dataset: Annotated[
        str | None,
        Option(
            "The name that trends and gates group runs by. A job that has none belongs with the "
            "runs that read the same path or table."
        ),
    ] = None
    run_id: Annotated[
        str | None,
        Option("The run's id. Writing an id again replaces that run. By default, it is new."),
    ] = None
    as_of: Annotated[
        date | str | None,
        Option(
            "The time that the run stands for, such as 2026-05-01 or 2026-05-01T03:00+02:00; in "
            "UTC if it has no offset. Only runs up to then are baselines. By default it is now, "
            "or the time of the run that is replaced.",
            parse=moment,
        ),
    ] = None
    gates: Annotated[
        str | Sequence[str] | None,
        Option(
            "Demands that the run must meet, such as 'purity >= 0.8' and 'purity drop <= 0.01'.",
            parse=list,
        ),
    ] = None
    reference_run: Annotated[
        str | None,
        Option(
            "Measure the gates' drops and rises from the run of this id, not from the last good "
            "one."
        ),
    ] = None
    new_baseline: Annotated[
        bool,
        Option(
            "Skip the drop and rise gates this once, and measure later runs from this one. Give "
            "it on the first run, or to accept a drop. A config file may not hold it.",
            parse=bool,
        ),
    ] = False
    trial: Annotated[
        bool, Option("Store this run, but never use it as the baseline of a gate.", parse=bool)
    ] = False
    report: Annotated[
        bool | Place | None,
        Option(
            "Write an HTML report to this path on the driver. In Python, True makes the report "
            "without writing it."
        ),
    ] = None
    store_report: Annotated[
        bool, Option("Keep the HTML report in the table `report`.", parse=bool)
    ] = False
    keep_runs: Annotated[
        int | None,
        Option(
            "Prune the runs of this job and dataset that are older than this many good ones. They "
            "keep their metrics, gates and groups, and lose their other tables. By default nothing "
            "is removed.",
            parse=int,
            check=whole_number(1, 10_000),
        ),
    ] = None


class RunOptions(RunArguments, CheckedOptions):
    """The checked options of a run's place, its name and time, its gates and its report."""


class TableArguments(BreakdownArguments, ChoiceArguments):
    """The options that say what a run stores besides its metrics."""

    tables: Annotated[
        str | Sequence[str] | None,
        Option(
            "The further tables to store: an evaluation's breakdowns, such as per_class; a "
            "comparison's id_map and moved_items; or a threshold curve's clusters, link_errors "
            "and suspect_clusters.",
            parse=list,
        ),
    ] = None
    by: Annotated[
        str | Sequence[str] | None,
        Option(
            "Columns of the pairs that divide the table link_errors, such as Splink's match_key.",
            parse=list,
        ),
    ] = None
    weak_links: Annotated[
        float | None,
        Option(
            "With a threshold curve, also store the table weak_links, of the clusters at this "
            "threshold.",
            parse=float,
        ),
    ] = None


class TableOptions(TableArguments, CheckedOptions):
    """The checked options that say what a run stores besides its metrics."""
