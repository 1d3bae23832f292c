"""Labels that differ only in letter case, Unicode form, outer spaces or a closing full stop."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any, cast

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field
from spark_clustereval.options import LabelOptions

# Up to so many classes are all checked. Of more, a sample of at least the second number is.
CHECKED_CLASSES, SAMPLED_CLASSES = 10_000, 2000
# Spark has no Unicode forms, so the hash skips the letters that have several, and odd spaces.
_OF_SEVERAL_FORMS = r"\P{M}\p{M}+|[\p{IsLatin}\p{Z}&&[^\p{ASCII}]]"


def _plain_speller() -> Callable[[str], str]:
    """Return a local function, which goes to the executors by value."""
    return lambda label: unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".")


def merged_spelling(labels: Field) -> Field:
    """Return labels of text in one spelling. The executors need pandas and pyarrow for it."""
    if not isinstance(labels.type, T.StringType):
        return labels
    plain = _plain_speller()

    def respell(batch):  # type: ignore[no-untyped-def]
        return batch.map({label: plain(label) for label in batch.dropna().unique()}).astype(object)

    merged = _on_batches(respell, "string")(labels.column.cast(T.StringType()))
    return Field(labels.name, merged, T.StringType())


def merged_members(keys: Column) -> Column:
    """Do the same for arrays of keys, each of which is one mark and then a label."""
    plain = _plain_speller()

    def respell(batch):  # type: ignore[no-untyped-def]
        spelt = {key: key[0] + plain(key[1:]) for key in batch.explode().dropna().unique()}
        return batch.map(lambda each: [spelt[key] for key in each])

    return _on_batches(respell, "array<string>")(keys)


def _on_batches(function: Callable[[Any], Any], kind: str) -> Callable[[Column], Column]:
    return cast(Any, F).pandas_udf(function, kind)


def checks_spelling(kind: T.DataType, options: LabelOptions) -> bool:
    is_text = options.label_col is not None and isinstance(kind, T.StringType)
    return is_text and options.label_spelling == "error"


def with_sampled_spelling(classes: DataFrame, label: str) -> DataFrame:
    """Add `spelling` to a table with a row for each class: its label if it is to be checked.

    The number of classes is not known yet, so a class's chance falls with its place in the table.
    The draw goes by a hash that look-alikes share, so those with a low hash are all in the sample.
    If the table has `group_id`, the label comes after a hash of that and a space.
    """
    text = F.col(label).cast(T.StringType())
    is_ascii = F.octet_length(text) == F.length(text)
    letters = F.when(is_ascii, text).otherwise(F.regexp_replace(text, _OF_SEVERAL_FORMS, ""))
    plain = [F.btrim(F.lower(letters), F.lit(" .\t\r\n"))]
    if "group_id" in classes.columns:
        group = F.xxhash64("group_id").cast("string")
        plain, text = [*plain, group], F.concat(group, F.lit(" "), text)
    draw = F.xxhash64(*plain) / 2.0**64 + 0.5
    # The number holds the partition in its high bits, and the row within it in the low 33.
    place = F.expr(f"((row_number & {2**33 - 1}) + 1D) * (shiftright(row_number, 33) + 1)")
    checked = (place <= CHECKED_CLASSES) | (draw * place < SAMPLED_CLASSES)
    numbered = classes.withColumn("row_number", F.monotonically_increasing_id())
    return numbered.withColumn("spelling", F.when(checked, text)).drop("row_number")


def lookalikes(labels: Iterable[str], by_group: bool = False) -> tuple[str, str] | None:
    """Find two labels that are one when spelt plainly. If `by_group`, each follows its group."""
    distinct = [text.split(" ", 1) if by_group else ["", text] for text in sorted(set(labels))]
    keeps_case, plain = _look_generated({label for _, label in distinct}), _plain_speller()
    seen: dict[object, str] = {}
    for group, label in distinct:
        case = keeps_case and tuple(map(str.isupper, filter(str.isalpha, label)))
        key = (group, plain(label), case)
        if key in seen:
            return seen[key], label
        seen[key] = label
    return None


def _look_generated(labels: Collection[str]) -> bool:
    """Tell whether the labels are codes such as a3Xf, among which case tells two apart."""
    with_digits = sum(any(map(str.isdigit, label)) for label in labels)
    one_word = not any(" " in label for label in labels)
    return len(set(map(len, labels))) == 1 and one_word and 3 * with_digits > len(labels)


def refuse_lookalikes(pair: tuple[str, str], column: str) -> InputError:
    # Letters that look the same can be told apart only by their escapes.
    shown = ascii if len({unicodedata.normalize("NFKC", each) for each in pair}) < 2 else repr
    return InputError(
        f"Column {column!r} holds both {shown(pair[0])} and {shown(pair[1])}. Set "
        f"{option_text('label_spelling', 'merge')} if labels that differ only in letter case, "
        "Unicode form, outer spaces or a closing full stop are one class, or "
        f"{option_text('label_spelling', 'exact')} if they are not."
    )
