"""Which values mean "no cluster" or "no label". Every function and job decides that here.

Such a value becomes null. Whether that reading is sound depends on the column's other values, so
each row also gets a `Sign`. The scan that counts the rows gathers the signs with `bit_or`, and
`require_clear_clusters` and `require_clear_labels` then refuse a column that is ambiguous.

`cluster_field` and `label_field` take a table and the options, and return the column with those
nulls. `policies.ItemColumns` gathers both for `labels.cells`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, atomic_or_struct, parts_of
from spark_clustereval.inputs.countries import COUNTRY_CODES
from spark_clustereval.inputs.named_ids import named_tests
from spark_clustereval.inputs.spelling import merged_spelling
from spark_clustereval.options import LabelOptions, NoiseLabel

# scikit-learn, HDBSCAN and BERTopic give these ids to the rows that they leave out.
NOISE_IDS = (-1, -2, -3)
# What pandas, R, spreadsheets and SQL exports write in place of a missing value.
_TEXTS = ("NaN", "nan", "None", "NULL", "null", "<NA>", "NA", "N/A", "#N/A")
# Among numbers, many more texts can only stand for a missing value.
NUMBER_GAP = (
    r"(?i)^(#?n/?a|n\.a\.|<na>|null|none|nil|missing|\\N|[-.?\u2013\u2014]+|#[a-z/0]+[!?])$"
)


class Sign:
    """The kinds of value that a column of ids may hold, as bits."""

    # Null, NaN, blank, or a struct with such a field.
    MISSING = 1
    # Named in `noise_label` or `missing_label`. Where one is given, no further sign is looked for.
    NAMED = 2
    MINUS_ONE = 4
    MINUS_TWO_OR_THREE = 8
    BELOW_NOISE = 16
    ONE = 32
    OTHER = 64
    IN_A_STRUCT = 128
    # BERTopic's name for its outliers, such as -1_the_of.
    OUTLIER_NAME = 256
    # A noise id as a spreadsheet saves it in the format 000, such as -001.
    PADDED = 512
    # Each of `_TEXTS` has a bit of its own, from this one up.
    FIRST_TEXT = 1024

    DEFAULT_NOISE = MINUS_ONE | MINUS_TWO_OR_THREE
    NOISE = NAMED | DEFAULT_NOISE


# The signs of two columns share one number, with the second column's multiplied by this.
_SECOND = Sign.FIRST_TEXT << len(_TEXTS)


def cluster_field(
    df: DataFrame, options: LabelOptions, name: str | None = None, option: str = "cluster_col"
) -> Field:
    """Return the ids in `cluster_col`, or in the column `name`, with null for "no cluster"."""
    raw = atomic_or_struct(df, options.cluster_col if name is None else name, option)
    return as_clusters(raw, options)


def label_field(df: DataFrame, options: LabelOptions) -> Field:
    """Return the labels in `label_col`, with null for every value that means "no label"."""
    return as_labels(atomic_or_struct(df, str(options.label_col), "label_col"), options)


def check_id_columns(df: DataFrame, options: LabelOptions) -> None:
    """Raise for an unusable cluster or label column, without building its Spark expression."""
    clusters = atomic_or_struct(df, options.cluster_col, "cluster_col")
    named_tests(clusters, options.noise_label, "noise_label")
    if options.label_col is not None:
        labels = atomic_or_struct(df, options.label_col, "label_col")
        named_tests(labels, options.missing_label, "missing_label")


def as_clusters(raw: Field, options: LabelOptions) -> Field:
    """Return raw cluster ids with null for every value that means "no cluster"."""
    if options.noise_label is None and isinstance(raw.type, T.NumericType | T.StringType):
        return _without(raw, NOISE_IDS, "noise_label")
    return _without(raw, options.noise_label, "noise_label")


def as_labels(raw: Field, options: LabelOptions) -> Field:
    """Return raw labels with null for every value that means "no label".

    If `label_spelling` is "merge", labels that differ only in spelling are also made equal.
    """
    labels = _without(raw, options.missing_label, "missing_label")
    return merged_spelling(labels) if options.label_spelling == "merge" else labels


def without_missing(raw: Field) -> Field:
    """Return the ids with null in place of NaN, blank text, and a struct with such a field."""
    return _without(raw, None, "")


def has_content(text: Column) -> Column:
    """Test for a text that is not blank. For a null, the result is null."""
    return F.call_function("ltrim", F.lit(" \t\n\v\f\r"), text) != ""


def is_placeholder(text: Column) -> Column:
    """Test for a text that may be a real value, or may stand for a missing one."""
    # The length spares most texts the comparisons.
    return (F.octet_length(text) <= max(map(len, _TEXTS))) & text.isin(*_TEXTS)


def is_country_code(text: Column) -> Column:
    """Test for a country's code. In a column of features that has only those, NA is Namibia."""
    # A list for `isin` would take a call to the JVM for each code.
    is_listed = F.lit(f" {COUNTRY_CODES}").contains(F.concat(F.lit(" "), text, F.lit(" ")))
    return (F.octet_length(text) == 2) & is_listed


def cluster_signs(raw: Field, options: LabelOptions) -> Column:
    """Return the bits of `Sign` that say what kind of value each raw cluster id is."""
    return _signs(raw, options.noise_label, "noise_label")


def label_signs(raw: Field, options: LabelOptions) -> Column:
    """Return the bits of `Sign` that say what kind of value each raw label is."""
    return _signs(raw, options.missing_label, "missing_label")


def row_signs(df: DataFrame, options: LabelOptions) -> Column:
    """Return the `Sign` bits of each row's cluster and label, packed by `joined_signs`."""
    clusters = cluster_signs(atomic_or_struct(df, options.cluster_col, "cluster_col"), options)
    if options.label_col is None:
        return clusters
    labels = label_signs(atomic_or_struct(df, options.label_col, "label_col"), options)
    return joined_signs(clusters, labels)


def signs_above_one(options: LabelOptions) -> int:
    """Return the `row_signs` of an ordinary row, whose cluster and label are numbers above 1.

    It holds only for ids that `noise_label` and `missing_label` do not name.
    """
    signs = Sign.OTHER if options.noise_label is None else 0
    if options.label_col is not None and options.missing_label is None:
        signs += Sign.OTHER * _SECOND
    return signs


def joined_signs(first: Column, second: Column) -> Column:
    """Pack the `Sign` bits of two columns into one number, which `split_signs` unpacks."""
    return first + second.cast("long") * _SECOND


def split_signs(signs: int | None) -> tuple[int, int]:
    """Return the `Sign` bits of the two columns that `joined_signs` packed into one number."""
    second, first = divmod(signs or 0, _SECOND)
    return first, second


def signs_of_set(members: Column, sign_of: Callable[[Column], Column]) -> Column:
    """Return the `Sign` bits of all ids in an array.

    `MISSING` is set only if every id is missing.
    """
    signs = F.aggregate(members, F.lit(0), lambda bits, member: bits.bitwiseOR(sign_of(member)))
    present = F.exists(members, lambda member: sign_of(member).bitwiseAND(Sign.MISSING) == 0)
    return F.when(present, signs.bitwiseAND(~Sign.MISSING)).otherwise(Sign.MISSING)


def require_clear_clusters(signs: int, column: str) -> None:
    """Refuse a column of clusters in which some value may or may not mean "no cluster"."""
    kinds = {"-1": Sign.MINUS_ONE, "-2 or -3": Sign.MINUS_TWO_OR_THREE}
    noise = " and ".join(text for text, sign in kinds.items() if signs & sign)
    texts = _texts_in(signs)
    if texts:
        cause = f"holds the text {' and '.join(map(repr, texts))}"
    elif signs & Sign.OUTLIER_NAME:
        cause = "holds a name that begins with -1_, as BERTopic's outliers have"
        texts = ["-1_..."]
    elif signs & Sign.PADDED:
        cause = "holds -1 with leading zeros, such as -001"
        texts = ["-001"]
    elif noise and signs & Sign.IN_A_STRUCT:
        cause = f"holds {noise} in a field of its struct"
    elif noise and signs & Sign.BELOW_NOISE:
        cause = f"holds {noise} beside ids below -3"
    elif signs & ~Sign.MISSING == Sign.MINUS_ONE | Sign.ONE:
        cause = "holds only -1 and 1"
    else:
        return
    numbers = []
    if signs & Sign.MINUS_ONE:
        numbers.append(-1)
    if signs & Sign.MINUS_TWO_OR_THREE:
        numbers += [-2, -3]
    raise InputError(
        f"Column {column!r} {cause}, so it is not clear which rows have no cluster. Set "
        f'{option_text("noise_label")} to the values that mean "no cluster", as in '
        f"{option_text('noise_label', [*texts, *numbers])}, or "
        f"{option_text('noise_label', [])} if every value is a real cluster."
    )


def require_clear_labels(signs: int, column: str) -> None:
    """Refuse a column of labels in which some value may or may not mean "no label"."""
    doubtful: list[object] = [*_texts_in(signs)]
    two_classes = signs & ~Sign.MISSING == Sign.MINUS_ONE | Sign.ONE
    if signs & Sign.MINUS_ONE and not two_classes:
        doubtful.append(-1)
    if signs & Sign.PADDED:
        doubtful.append("-001")
    if doubtful:
        raise InputError(
            f"Column {column!r} holds {' and '.join(map(repr, doubtful))}, which may be a real "
            'class or may mean "no label". If it means no label, set '
            f"{option_text('missing_label', doubtful)}, and {option_text('unlabelled')} to 'drop', "
            "'no_credit' or 'singletons'. If every value is a real class, set "
            f"{option_text('missing_label', [])}."
        )


def _texts_in(signs: int) -> list[str]:
    """Return the placeholder texts, such as "NULL", whose bits are set in `signs`."""
    return [text for place, text in enumerate(_TEXTS) if signs & Sign.FIRST_TEXT << place]


def _without(raw: Field, named: NoiseLabel, option: str) -> Field:
    """Return the ids with null for missing values, and for the `named` values of `option`."""
    none = _any([*map(is_missing, parts_of(raw)), *named_tests(raw, named, option)])
    return raw._replace(column=F.when(none, None).otherwise(raw.column))


def _signs(raw: Field, named: NoiseLabel, option: str) -> Column:
    """Return the `Sign` bits that say what kind of value each id is.

    `named` holds the values that the caller gave in `option` to mean "no cluster" or "no label".
    Unless it is None, only the bits `NAMED` and `MISSING` are set.
    """
    if named is not None:
        missing = F.when(_any(map(is_missing, parts_of(raw))), Sign.MISSING).otherwise(0)
        tests = named_tests(raw, named, option)
        return F.when(_any(tests), Sign.NAMED).otherwise(missing) if tests else missing
    signs = [_sign_of_value(part) for part in parts_of(raw)]
    if isinstance(raw.type, T.StructType):
        signs.append(F.lit(Sign.IN_A_STRUCT))
    return reduce(lambda first, second: first.bitwiseOR(second), signs)


def _sign_of_value(part: Field) -> Column:
    sign = F.when(is_missing(part), Sign.MISSING)
    if isinstance(part.type, T.NumericType):
        number = part.column
        sign = sign.when(number > 1, Sign.OTHER).when(number == 1, Sign.ONE)
        sign = sign.when(number == -1, Sign.MINUS_ONE).when(number < -3, Sign.BELOW_NOISE)
        sign = sign.when(number.isin(-2, -3), Sign.MINUS_TWO_OR_THREE)
    elif isinstance(part.type, T.StringType):
        text = part.column.cast(T.StringType())
        negative = (
            F.when(text.isin("-1", "-1.0"), Sign.MINUS_ONE)
            .when(text.isin("-2", "-2.0", "-3", "-3.0"), Sign.MINUS_TWO_OR_THREE)
            .when(text.startswith("-1_"), Sign.OUTLIER_NAME)
            .when(text.rlike("^-0+1$"), Sign.PADDED)
            .when(text.rlike(r"^-([4-9]|[1-9]\d+)(\.\d+)?$"), Sign.BELOW_NOISE)
            .otherwise(Sign.OTHER)
        )
        # The cheap tests come first, and settle nearly every id.
        sign = sign.when(text.startswith("-"), negative)
        sign = sign.when(F.octet_length(text) > 4, Sign.OTHER).when(text.isin("1", "1.0"), Sign.ONE)
        for place, placeholder in enumerate(_TEXTS):
            sign = sign.when(text == placeholder, Sign.FIRST_TEXT << place)
    return sign.otherwise(Sign.OTHER)


def _any(tests: Iterable[Column]) -> Column:
    return reduce(operator.or_, tests)


def is_missing(part: Field) -> Column:
    """Test a value that is no struct for null, NaN or a blank text."""
    if isinstance(part.type, T.FloatType | T.DoubleType):
        return part.column.isNull() | F.isnan(part.column)
    if isinstance(part.type, T.StringType):
        text = part.column.cast(T.StringType())
        # The first letter spares nearly every id the trimming.
        return text.isNull() | ((text < "!") & ~has_content(text))
    return part.column.isNull()
