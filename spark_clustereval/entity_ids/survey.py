"""The one aggregate that checks the input, the registry and the list to forget."""

from __future__ import annotations

from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.entity_ids import registry as registries
from spark_clustereval.entity_ids.records import CHANGING_INPUT, MEMBER
from spark_clustereval.errors import InputError, option_text, rows_phrase
from spark_clustereval.inputs.item_ids import count_unique_ids, item_id
from spark_clustereval.inputs.missing_ids import is_placeholder
from spark_clustereval.inputs.policies import RowCounts, check_rows
from spark_clustereval.options import LabelOptions


class Survey(NamedTuple):
    """Holds what the aggregate found. What it says of a registry is None if there is none."""

    rows: int
    unclustered: int
    signs: int | None
    # The rows whose id is null or repeated.
    bad_ids: int
    # The sums of the rows' hashes, in two reads of the input.
    input_digest: Decimal | None
    second_digest: Decimal | None

    registry_digest: Decimal | None
    first_run: int | None
    run: int | None
    version: int | None
    repeats: bool | None
    # The least and the greatest namespace, with "" for none.
    first_namespace: str | None
    namespace: str | None
    has_adopted_ids: bool | None
    # An existing id that may stand for a missing value.
    placeholder: str | None

    # The last run's records, and those of them that the input lacks. Neither counts the forgotten.
    last_records: int
    missing: int
    # The records that leave the registry.
    forgotten: int
    forgotten_in_input: int
    null_to_forget: int

    @property
    def counts(self) -> RowCounts:
        return RowCounts(self.rows, self.unclustered).with_signs(self.signs)

    @property
    def fingerprint(self) -> str:
        return registries.fingerprint_of(self.registry_digest)


def survey_of(records: DataFrame, second_read: DataFrame) -> Survey:
    """Aggregate the result of `side_by_side`, and the input's members as they are read again."""
    again = second_read.select(*MEMBER, F.lit("again").alias("source"))
    rows = records.unionByName(again, allowMissingColumns=True)
    is_live = "runs & 1 = 1 AND NOT is_forgotten"
    existing_id = F.when(F.col("run") == registries.ADOPTION, F.col("entity_id"))
    is_doubtful = is_placeholder(existing_id) | (existing_id == "-1")
    namespace = "IF(source = 'registry', coalesce(namespace, ''), NULL)"
    totals: dict[str, str | Column] = {
        "rows": "count_if(source = 'input')",
        "unclustered": "count_if(is_unclustered)",
        "signs": "bit_or(signs)",
        "bad_ids": "count_if(source = 'input' AND (record IS NULL OR input_rows > 1))",
        "input_digest": _digest("input", MEMBER),
        "second_digest": _digest("again", MEMBER),
        "registry_digest": _digest("registry", registries.CONTENT),
        "first_run": "min(run)",
        "run": "max(run)",
        "version": "max(registry_version)",
        "repeats": "bool_or(repeats)",
        "first_namespace": f"min({namespace})",
        "namespace": f"max({namespace})",
        "has_adopted_ids": f"bool_or(born = {registries.ADOPTION})",
        "placeholder": F.min(F.when(is_doubtful, existing_id)),
        "last_records": f"count_if({is_live})",
        "missing": f"count_if({is_live} AND input_rows = 0)",
        # A record is counted in the row of its latest run.
        "forgotten": "count_if(is_forgotten AND runs & present & -present != 0)",
        "forgotten_in_input": "count_if(is_forgotten AND source = 'input')",
        "null_to_forget": "count_if(source = 'forget' AND record IS NULL)",
    }
    columns = [
        (F.expr(total) if isinstance(total, str) else total).alias(f"total_{name}")
        for name, total in totals.items()
    ]
    return Survey(**dict(zip(totals, rows.agg(*columns).collect()[0], strict=True)))


def _digest(source: str, names: tuple[str, ...]) -> Column:
    return F.sum(F.when(F.col("source") == source, registries.row_digest(*names)))


def check_input(survey: Survey, df: DataFrame, options: LabelOptions) -> None:
    """Refuse an input with bad ids or clusters, or with records that are to be forgotten."""
    if survey.bad_ids or not survey.rows:
        # This raises with the cause, unless the input has changed meanwhile.
        count_unique_ids(df, item_id(df, options.id_col))
        raise InputError(CHANGING_INPUT)
    if survey.input_digest != survey.second_digest:
        raise InputError(CHANGING_INPUT)
    check_rows(survey.counts, options)
    if survey.null_to_forget:
        raise InputError(
            f"The id is null in {rows_phrase(survey.null_to_forget)} of {option_text('forget')}, "
            "so it is not clear which record is meant. Correct or filter them."
        )
    if survey.forgotten_in_input:
        # No example is given, because a log would keep it.
        raise InputError(
            f"{option_text('forget')} lists the id of {rows_phrase(survey.forgotten_in_input)} of "
            "the input, which this run would store again. Remove those records from the input "
            "before it is clustered, since they may also link others."
        )


def check_existing_ids(survey: Survey, existing_id_col: str) -> None:
    """Refuse a column of existing ids that has none, or in which a value may mean "no id"."""
    column = f"Column {existing_id_col!r} ({option_text('existing_id_col')})"
    if survey.run is None:
        raise InputError(
            f"{column} is null or blank in every row. To give every cluster a new id, leave the "
            "option out."
        )
    if survey.placeholder is not None:
        raise InputError(
            f'{column} holds {survey.placeholder!r}, which may mean "no id", but would become the '
            "id of a cluster. Put a null in its place."
        )


def check_registry(survey: Survey, namespace: str | None, existing_id_col: str | None) -> None:
    """Refuse a registry that is not whole, or that does not go with these options."""
    if survey.run is None:
        raise InputError("registry has 0 rows. To give every cluster a new id, leave registry out.")
    if (survey.version or 0) > registries.REGISTRY_VERSION:
        raise InputError("registry was written by a later release. Upgrade this one.")
    is_mixed = survey.first_run != survey.run or survey.first_namespace != survey.namespace
    if is_mixed or survey.repeats:
        raise InputError(
            "registry holds the rows of several runs, as it does if it was appended to. Give only "
            "the latest result's registry."
        )
    if survey.namespace and namespace not in (None, survey.namespace):
        raise InputError(
            f"The registry has the namespace {survey.namespace!r}, but the call has "
            f"{option_text('namespace', namespace)}. Check that this is the right registry, and "
            "leave the option out: a registry keeps its namespace."
        )
    if existing_id_col is not None and not survey.has_adopted_ids:
        raise InputError(
            f"{option_text('existing_id_col')} takes over ids only in a registry's first run, and "
            "this registry holds no id that it took over. Leave the option out, or begin a new "
            "registry with it."
        )
