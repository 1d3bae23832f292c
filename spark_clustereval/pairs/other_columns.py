"""The pairs' columns that no option names, but that would make the clusters wrong if ignored."""

from __future__ import annotations

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import count_if, names_in, same_column
from spark_clustereval.options import IdCol, PairOptions
from spark_clustereval.pairs.column_names import SPLINK_SOURCE, end_names, splink_ends
from spark_clustereval.pairs.match_columns import (
    Survey,
    names_a_verdict,
    other_fields,
    refuse_verdicts,
    survey_counts,
)


class OtherColumns:
    """Finds verdicts beside the score, and Splink's sources where the ids need them.

    It has no scan of its own: `check` takes the values of `aggregates` from the pairs' first scan.
    """

    def __init__(
        self, pairs: DataFrame, id_col: IdCol | None, options: PairOptions, is_scored: bool
    ) -> None:
        self._id_col = id_col
        fields = other_fields(pairs, [*end_names(options), *names_in(options.score_col)])
        self._verdicts = []
        if is_scored and options.refuses_verdicts:
            self._verdicts = [field for field in fields if names_a_verdict(field.name)]
        self._sources = [
            field.column.cast("string")
            for name in end_names(splink_ends(SPLINK_SOURCE))
            for field in fields
            if same_column(field.name, name)
        ]

    @property
    def has_unused_source(self) -> bool:
        """Whether the pairs name each record's source as Splink does, and the ids leave it out."""
        return len(self._sources) == 2

    def aggregates(self, has_equal_ids: Column) -> list[Column]:
        across_sources = F.lit(False)
        if self.has_unused_source:
            left, right = self._sources
            across_sources = left != right
        return [count_if(across_sources & has_equal_ids), *map(survey_counts, self._verdicts)]

    def check(self, shared_ids: int, *verdict_counts: list[int]) -> None:
        if shared_ids:
            raise InputError(
                f"In {shared_ids:,} of the pairs, records of two sources have the same id. "
                f"{self.source_advice()} If equal ids do mean one record, drop those two columns."
            )
        counted = zip(self._verdicts, verdict_counts, strict=True)
        refuse_verdicts([Survey(field.name, *counts) for field, counts in counted])

    def source_advice(self) -> str:
        whole_id = [SPLINK_SOURCE, *names_in(self._id_col)]
        return (
            f"The pairs have {SPLINK_SOURCE}_l and {SPLINK_SOURCE}_r, so make the records' column "
            f"{SPLINK_SOURCE} a part of the id, with {option_text('id_col', whole_id)}."
        )
