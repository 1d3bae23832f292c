"""Reading the pairs' scores: which way they point, and which of them reach a threshold."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import find, has_column, names_in, number_column
from spark_clustereval.options import PairOptions
from spark_clustereval.pairs.match_columns import other_fields, surveyed, words_of
from spark_clustereval.pairs.score_scales import Scale

_DISTANCE = re.compile(r"distance|dissimilar|divergence|dists?\b")
# These name a distance, unless another word says that it was turned into a similarity.
_MEASURE = re.compile(
    r"\b(hamming|levenshtein|(sq)?euclidean|manhattan|mahalanobis|cityblock|chebyshev|minkowski"
    r"|l[12])\b"
)
_SIMILARITY = re.compile(r"\b(sim|similarity|ratio|score|prob|probability|match)\b")


def _directions() -> str:
    """Return the advice on `higher_is_closer` that ends an error about a distance."""
    return (
        f"If a lower score means more alike, give {option_text('higher_is_closer', False)}: a pair "
        "then links at or below the threshold. If a higher score does, give "
        f"{option_text('higher_is_closer', True)}."
    )


def require_threshold(name: str, value: object) -> float:
    """Return a threshold as a float, or raise an error that names the option `name`."""
    if not isinstance(value, Real | Decimal) or isinstance(value, bool) or math.isnan(value):
        raise InputError(f"{option_text(name)} must be a number; got {value!r}.")
    return _as_written(value) if isinstance(value, np.float32) else float(value)


def _as_written(number: np.float32) -> float:
    """Return 0.7 for the 32-bit number that stands for it, which is really 0.699999988."""
    return float(str(number))


class PairScore(NamedTuple):
    """Turns scores into *closeness*, in which higher is always more alike, and back."""

    closeness: Column
    higher_is_closer: bool = True
    is_float32: bool = False
    is_integer: bool = False

    @classmethod
    def of(cls, pairs: DataFrame, options: PairOptions, has_threshold: bool) -> PairScore:
        """Check the pairs' column of scores, and return how to read it.

        Without a threshold every pair links, so the pairs must have no score and no verdict.
        """
        if not isinstance(options.higher_is_closer, bool | None):
            raise InputError(
                f"{option_text('higher_is_closer')} must be True, False or None; got "
                f"{options.higher_is_closer!r}."
            )
        name = options.score_col
        if not has_threshold:
            if name is not None:
                _require_unscored(pairs, name, options)
            return cls(F.lit(None).cast("double"))
        if name is None:
            raise InputError(
                "score_col=None says that every pair is a match, so no threshold applies. Name the "
                f"column that holds the scores in {option_text('score_col')}."
            )
        score = number_column(pairs, name, f"{option_text('score_col')}, in the pairs")
        if options.higher_is_closer is None and _names_a_distance(name):
            raise InputError(
                f"Column {name!r} ({option_text('score_col')}) is named as a distance. "
                f"{_directions()}"
            )
        higher = options.higher_is_closer is not False
        kind = find(pairs, name, "score_col").type
        is_float32 = isinstance(kind, T.FloatType)
        is_integer = isinstance(kind, T.IntegralType)
        closeness = score if higher else 0.0 - score
        return cls(F.when(~F.isnan(score), closeness), higher, is_float32, is_integer)

    def cutoff(self, threshold: float) -> float:
        """Return the least closeness at which a pair links under this threshold.

        A 32-bit score that prints as the threshold links, even if it is really a little lower.
        """
        cutoff = self._turned(threshold)
        if not self.is_float32:
            return cutoff
        with np.errstate(over="ignore"):
            nearest = np.float32(cutoff)
        return min(cutoff, float(nearest)) if _as_written(nearest) >= cutoff else cutoff

    def threshold(self, closeness: float) -> float:
        """Return the score of a pair that is this close."""
        if self.is_float32:
            closeness = _as_written(np.float32(closeness))
        return self._turned(closeness)

    def scale(self, name: str, loosest: float, closest: float) -> Scale:
        """Return the scale of the column `name`, from the range of its finite closeness."""
        lowest, highest = sorted([self.threshold(loosest), self.threshold(closest)])
        return Scale(name, lowest, highest, self.higher_is_closer, self.is_integer)

    def shown(self, closeness: Column) -> Column:
        """Return a column of closeness as the scores that the caller gave."""
        if self.is_float32:
            closeness = closeness.cast("float").cast("string").cast("double")
        return closeness if self.higher_is_closer else 0.0 - closeness

    def _turned(self, number: float) -> float:
        """Turn a score into a closeness, or back. A distance changes its sign."""
        # Unlike a minus sign, this never gives -0.0.
        return number if self.higher_is_closer else 0.0 - number


def _names_a_distance(name: str) -> bool:
    words = words_of(name)
    if _DISTANCE.search(words):
        return True
    return bool(_MEASURE.search(words)) and not _SIMILARITY.search(words)


def _require_unscored(pairs: DataFrame, score_col: str, options: PairOptions) -> None:
    """Refuse to link every pair if some column may say that not all of them match."""
    others = other_fields(pairs, [*names_in(options.left_col), *names_in(options.right_col)])
    if has_column(pairs, score_col):
        suspects = [score_col]
    else:
        suspects = [
            field.name for field in others if isinstance(field.type, T.NumericType | T.BooleanType)
        ]
    if not suspects:
        # Only columns of text are left, whose values take a scan.
        surveys = surveyed(pairs, others)
        suspects = [survey.name for survey in surveys if survey.doubts or survey.holds_numbers]
    if suspects:
        raise InputError(
            "There is no threshold, so every pair would link, but the pairs have what may be a "
            f"score or a verdict in {', '.join(map(repr, suspects[:5]))}. Give threshold, with "
            f"that column as {option_text('score_col')}. Or keep only the pairs that match, and "
            "give score_col=None."
        )


class Spread(NamedTuple):
    """Sums up the closeness of some pairs: either those within a class, or those across two."""

    pairs: int
    total: float
    squares: float
    lowest: float
    highest: float

    @staticmethod
    def aggregates(closeness: str, among: str) -> Sequence[str]:
        """Return SQL for each field of a `Spread`, over the pairs for which `among` is true."""
        value = f"IF({among} AND abs({closeness}) < 1e150, {closeness}, NULL)"
        forms = "count({})", "sum({})", "sum(pow({}, 2))", "min({})", "max({})"
        return [form.format(value) for form in forms]

    @property
    def mean(self) -> float:
        return self.total / self.pairs

    @property
    def variance(self) -> float:
        return max(0.0, self.squares - self.total * self.mean) / (self.pairs - 1)


def refuse_a_distance(score_col: str | None, true: Spread, false: Spread) -> None:
    """Raise if the pairs within a class, `true`, clearly score lower than the `false` pairs."""
    if min(true.pairs, false.pairs) < 2 or true.lowest >= false.highest:
        return
    gap = false.mean - true.mean
    # Half a deviation is a false pair above a true one 7 times in 10. Four errors rule out luck.
    large = gap > 0.5 * math.sqrt(true.variance + false.variance)
    sure = gap > 4 * math.sqrt(true.variance / true.pairs + false.variance / false.pairs)
    apart = true.highest < false.lowest and true.pairs + false.pairs >= 5
    if apart or (large and sure):
        raise InputError(
            f"Column {score_col!r} ({option_text('score_col')}) looks like a distance: it averages "
            f"{true.mean:.4g} over the {true.pairs:,} pairs of one class, and {false.mean:.4g} "
            f"over the {false.pairs:,} others. {_directions()}"
        )
