"""`Scores`, the result of every scoring function, and how it is printed."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spark_clustereval.definitions import GROUP_MEAN, METRICS, is_count
from spark_clustereval.results.gates import Measurement, OfGroups, check_bounds
from spark_clustereval.results.printed_metrics import about_the_rest, printed_metrics
from spark_clustereval.results.verdicts import Verdict

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

ROW_SCHEMA = (
    "metric string, value double, ci_low double, ci_high double, method string, note string"
)
MetricRow = tuple[str, float | None, float | None, float | None, str, str | None]


class Score(NamedTuple):
    """One metric's value, with its 95% interval if it is an estimate, its method and its note."""

    value: float
    interval: tuple[float, float] | None = None
    method: str = "exact"
    note: str | None = None
    # Sentences about the input that concern several scores alike, and so are shown once.
    cautions: tuple[str, ...] = ()
    # Whether noise improves the value by an unknown amount, while `unclustered` is not set.
    flattered: bool = False
    # What a gate takes off the value for such noise, or None if the noise does not concern it.
    discount: float | None = None


def undefined(why: str) -> Score:
    """Return a score of NaN, whose note says why the metric has no value."""
    return Score(math.nan, note=f"undefined: {why}")


FRACTIONAL = undefined("it counts rows or pairs, and the weights are fractional")
NO_CREDIT = undefined("it has no standard meaning for rows under 'no_credit'")


class Scores(Mapping[str, float]):
    """Maps each metric's name to its value, read-only. The scoring functions return it.

    An undefined value is NaN, and `note` says why. `interval` and `method` tell how exact a value
    is. A long result prints only its headline metrics; `dict(scores)` and `to_df` have them all.

    Args:
        entries: Each metric's value, with its interval, method and note.

    Example:
        >>> ce.evaluate(df, label_col="category")["bcubed_f1"]
    """

    __slots__ = ("_entries",)

    def __init__(self, entries: Mapping[str, Score]) -> None:
        position = {name: index for index, name in enumerate(METRICS)}
        names = sorted(entries, key=lambda name: (is_count(name), position.get(name, math.inf)))
        self._entries = {name: entries[name] for name in names}

    def __getitem__(self, name: str) -> float:
        return float(self._entry(name).value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def interval(self, name: str) -> tuple[float, float] | None:
        """Return a metric's 95% interval as (low, high), or None if its value is exact.

        Args:
            name: The name of a metric among these scores.

        Example:
            >>> scores.interval("silhouette")
        """
        return self._entry(name).interval

    def method(self, name: str) -> str:
        """Return how a metric was computed, such as "exact" or "sampled, euclidean".

        Args:
            name: The name of a metric among these scores.

        Example:
            >>> scores.method("silhouette")
        """
        return self._entry(name).method

    def note(self, name: str) -> str | None:
        """Return why a metric is undefined or what to know before trusting it, or else None.

        Args:
            name: The name of a metric among these scores.

        Example:
            >>> scores.note("silhouette")
        """
        entry = self._entry(name)
        if not entry.cautions:
            return entry.note or None
        sentences = [f"{entry.note}."] if entry.note else []
        return " ".join([*sentences, *entry.cautions])

    def check(self, *gates: str | Sequence[str]) -> list[Verdict]:
        """Raise `GatesFailed` unless these scores meet every gate, and return the verdicts.

        Nothing is stored. A gate on a drop or a rise needs earlier runs, and so `write_run`.

        Noise raises the precisions, purity, homogeneity and completeness, so a floor judges their
        value times the share of clustered rows. A ceiling on `noise_share` among the gates, or
        the option `unclustered`, lifts that.

        Args:
            gates: Floors and ceilings, such as "bcubed_f1 >= 0.8" and "noise_share <= 0.1". With
                `group_col`, "each bcubed_f1 >= 0.5" holds for every group that has a value.

        Example:
            >>> scores.check("bcubed_f1 >= 0.8")
        """
        entries = with_noise_share(self._entries)
        values = []
        for name, value, low, high, _, note in metric_rows(Scores(entries)):
            measurement = Measurement(name, value, low, high, note)
            values.append(with_noise_of(entries[name], measurement))
        return check_bounds(gates, values, self._of_groups())

    def _of_groups(self) -> OfGroups | None:
        """Return a function that finds the groups that decide an "each" gate, or None if none."""
        return None

    def to_df(self, spark: SparkSession) -> DataFrame:
        """Return a DataFrame with one row for each metric.

        The columns are `metric`, `value` (null if undefined), `ci_low`, `ci_high`, `method` and
        `note`.

        Args:
            spark: The session in which to create the DataFrame.

        Example:
            >>> scores.to_df(spark).show()
        """
        return spark.createDataFrame(metric_rows(self), ROW_SCHEMA)

    def __repr__(self) -> str:
        return scores_as_text(self, "scores")

    def _repr_html_(self) -> str:
        return scores_as_html(self, "scores")

    def _entry(self, name: str) -> Score:
        if name not in self._entries:
            if f"{name}{GROUP_MEAN}" in self._entries:
                raise KeyError(f"Over several groups, {name!r} has only a mean: {name}{GROUP_MEAN}")
            raise KeyError(f"{name!r} is not among these scores: {', '.join(self._entries)}")
        return self._entries[name]


def with_noise_share(scores: Mapping[str, Score]) -> dict[str, Score]:
    """Return the scores with `noise_share` added, if they have the counts that give it.

    A user accepts noise by putting a gate on that share, so it must be there to judge.
    """
    if "n_unclustered" not in scores or "n_rows" not in scores:
        return dict(scores)
    share = scores["n_unclustered"].value / scores["n_rows"].value
    return {"noise_share": Score(share), **scores}


def with_noise_of(score: Score, value: Measurement) -> Measurement:
    """Return `value` with the two fields of `score` that tell a gate what noise did to it.

    `discount` is the amount to take off the value. `flattered` says that noise improved the value
    by an unknown amount, so that no gate on it passes.
    """
    return value._replace(flattered=score.flattered, discount=score.discount)


def scores_as_text(scores: Scores, variable: str) -> str:
    """Return the scores as they are printed. `variable` is what the reader's code calls them."""
    cells, rest = _printed(scores, variable)
    lines = [f"Note: {text}" for text in cautions_of(scores)]
    lines.append(text_table(cells))
    if rest:
        lines.append(rest)
    return "\n".join(lines)


def scores_as_html(scores: Scores, variable: str) -> str:
    """Return the same as `scores_as_text`, for a notebook."""
    cells, rest = _printed(scores, variable)
    notes = "".join(f"<p>Note: {html.escape(text)}</p>" for text in cautions_of(scores))
    if notes:
        notes = f'<div class="tex2jax_ignore mathjax_ignore">{notes}</div>'
    footer = f"<p>{html.escape(rest)}</p>" if rest else ""
    return notes + html_table(cells) + footer


def _printed(scores: Scores, variable: str) -> tuple[list[list[str]], str]:
    """Return the rows to print, the header first, and the sentences on the other metrics."""
    entries = entries_of(scores)
    names = printed_metrics(entries)
    cells = score_cells(Scores({name: entries[name] for name in names}))
    return cells, about_the_rest(entries, names, variable)


def score_cells(scores: Scores, number: Callable[[float], str] | None = None) -> list[list[str]]:
    """Return the scores as rows of text, the header first. `number` formats each number."""
    number = number or format_number
    rows = [["metric", "value", "95% interval", "method", "note"]]
    for name, score in entries_of(scores).items():
        bounds = " to ".join(map(number, score.interval or ()))
        rows.append([name, number(score.value), bounds, score.method, score.note or ""])
    return rows


def cautions_of(*results: Scores) -> list[str]:
    """Return the warnings about the input that these scores carry, each once and in order."""
    cautions: list[str] = []
    for scores in results:
        for entry in entries_of(scores).values():
            cautions += entry.cautions
    return list(dict.fromkeys(cautions))


def cautioned(scores: Mapping[str, Score], cautions: Iterable[str]) -> dict[str, Score]:
    """Return the scores with these warnings about the input added to each, except the counts."""
    added = tuple(cautions)
    return {
        name: score if is_count(name) else score._replace(cautions=(*score.cautions, *added))
        for name, score in scores.items()
    }


def score_of(scores: Scores, name: str) -> Score:
    """Return one metric's `Score`, or raise a `KeyError` that lists the metrics there are."""
    return scores._entry(name)


def entries_of(scores: Scores) -> dict[str, Score]:
    """Return every metric's `Score` by name, in a new dictionary that the caller may change."""
    return dict(scores._entries)


def bounds_of(scores: Scores, name: str) -> tuple[float, float]:
    """Return a metric's interval. For an exact value, both ends are the value itself."""
    return scores.interval(name) or (scores[name], scores[name])


def with_entries(scores: Scores, more: Mapping[str, Score]) -> Scores:
    """Return new scores with `more` added, which replaces any score of the same name."""
    return Scores({**entries_of(scores), **more})


def metric_rows(scores: Scores) -> list[MetricRow]:
    """Return a row of `ROW_SCHEMA` for each metric, with None for an undefined value."""
    rows: list[MetricRow] = []
    for name, value in scores.items():
        low, high = scores.interval(name) or (None, None)
        stored = None if math.isnan(value) else value
        rows.append((name, stored, low, high, scores.method(name), scores.note(name)))
    return rows


def format_number(value: float) -> str:
    """Spell a whole or large number with commas, and any other with six significant digits."""
    if math.isnan(value):
        return "undefined"
    whole = math.isfinite(value) and (value == round(value) or abs(value) >= 1e5)
    return f"{value:,.0f}" if whole and abs(value) < 1e15 else f"{value:.6g}"


def with_half_width(scores: Scores, name: str) -> str:
    """Spell a metric's value, followed by ± half its interval's width if it is an estimate."""
    low, high = scores.interval(name) or (0, 0)
    text = format_number(scores[name])
    if high > low:
        text += f" ± {(high - low) / 2:.1g}"
    return text


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as aligned text, leaving out columns that are empty below the header row."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = []
    for column in columns:
        width = max(map(len, column))
        padded.append([cell.ljust(width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as an HTML table, with the first row as its header."""

    def line(cells: Sequence[str], tag: str) -> str:
        inner = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    # The classes stop Jupyter from typesetting a label such as $x$.
    return f'<table class="tex2jax_ignore mathjax_ignore">{line(rows[0], "th")}{body}</table>'
