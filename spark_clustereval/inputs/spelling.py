"""Labels or groups that differ only in letter case, Unicode form, outer spaces or a full stop."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import zip_longest
from typing import Any, cast

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.inputs.columns import Field, fields_of, parts_of
from spark_clustereval.options import LabelOptions

# Up to so many classes or groups are all checked. Of more, at least the second number are.
CHECKED_CLASSES = 10_000
SAMPLED_CLASSES = 2000
# Spark has no Unicode forms, so the hash skips the letters that have several, and odd spaces.
_OF_SEVERAL_FORMS = r"\P{M}\p{M}+|[\p{IsLatin}\p{Z}&&[^\p{ASCII}]]"
# Stands between the texts of a group that has several columns.
_BETWEEN_PARTS = "\x1f"
# At some position, generated ids have at least so many different letters in each case.
_LETTERS_OF_A_CASE = 10


def _plain_speller() -> Callable[[str], str]:
    """Return a function that normalises a label's case, Unicode form, outer spaces and full stop.

    The function is local, so that it is pickled for the executors with its code and not by name.
    """
    return lambda label: unicodedata.normalize("NFKC", label).casefold().strip().removesuffix(".")


def merged_spelling(labels: Field) -> Field:
    """Return text labels in a normal form, so that "Cat." and "cat" become equal.

    Labels of other types are returned unchanged. The executors need pandas and pyarrow for it.
    """
    if not isinstance(labels.type, T.StringType):
        return labels
    plain = _plain_speller()

    def respell(batch):  # type: ignore[no-untyped-def]
        return batch.map({label: plain(label) for label in batch.dropna().unique()}).astype(object)

    merged = _on_batches(respell, "string")(labels.column.cast(T.StringType()))
    return Field(labels.name, merged, T.StringType())


def merged_members(keys: Column) -> Column:
    """Normalise the spelling of the labels in a column of arrays, as `merged_spelling` does.

    Each element is a one-character prefix, which is kept, and then a label.
    """
    plain = _plain_speller()

    def respell(batch):  # type: ignore[no-untyped-def]
        spelt = {key: key[0] + plain(key[1:]) for key in batch.explode().dropna().unique()}
        return batch.map(lambda members: [spelt[key] for key in members])

    return _on_batches(respell, "array<string>")(keys)


def _on_batches(function: Callable[[Any], Any], kind: str) -> Callable[[Column], Column]:
    return cast(Any, F).pandas_udf(function, kind)


def merged_parts(ids: Field) -> Field:
    """Apply `merged_spelling` to the ids, or to every text field of ids that are structs.

    A null struct becomes a struct of nulls.
    """
    if not isinstance(ids.type, T.StructType):
        return merged_spelling(ids)
    parts = [merged_parts(part) for part in fields_of(ids)]
    whole = F.struct(*(part.column.alias(part.name) for part in parts))
    return Field(
        ids.name, whole, T.StructType([T.StructField(field.name, field.type) for field in parts])
    )


def checks_spelling(kind: T.DataType, options: LabelOptions) -> bool:
    """Tell whether labels of this type must be checked for look-alikes, such as "Cat" and "cat"."""
    is_text = options.label_col is not None and isinstance(kind, T.StringType)
    return is_text and options.label_spelling == "error"


def checks_group_spelling(group: Field, options: LabelOptions) -> bool:
    """Tell whether the groups' ids must be checked for look-alikes, such as "UK" and "uk"."""
    has_text = any(isinstance(part.type, T.StringType) for part in parts_of(group))
    return has_text and options.group_spelling == "error"


def with_sampled_spelling(classes: DataFrame, label: str) -> DataFrame:
    """Add the column `spelling` to a table with a row for each class, for `lookalikes` to check.

    It holds the class's label for a sample of the classes (see `_with_sample`), and null for the
    rest. If the table has `group_id`, a hash of the group and a space come before the label.
    """
    scope = F.xxhash64("group_id") if "group_id" in classes.columns else None
    return _with_sample(classes, [F.col(label)], scope)


def with_sampled_groups(groups: DataFrame, group: Field) -> DataFrame:
    """Add the column `spelling` to a table with a row for each group, for `require_one_spelling`.

    It holds the group's id as text for a sample of the groups, and null for the rest.
    """
    parts = parts_of(group)
    texts = [part.column for part in parts if isinstance(part.type, T.StringType)]
    others = [part.column for part in parts if not isinstance(part.type, T.StringType)]
    return _with_sample(groups, texts, F.xxhash64(F.lit(0), *others))


def _with_sample(table: DataFrame, parts: Sequence[Column], scope: Column | None) -> DataFrame:
    """Add the column `spelling`: the id's text in a sample of the rows, and null in the others.

    An id consists of the texts in `parts`. Ids count as look-alikes only within one `scope`.

    The number of ids is not known yet, so an id's chance falls with its place in the table. The
    draw goes by a hash that look-alikes share, so those with a low hash are all in the sample.
    """
    texts = [part.cast(T.StringType()) for part in parts]
    plain = [_roughly_plain(text) for text in texts]
    spelling = F.array_join(F.array(*texts), _BETWEEN_PARTS) if len(texts) > 1 else texts[0]
    if scope is not None:
        plain.append(scope)
        spelling = F.concat(scope.cast("string"), F.lit(" "), spelling)
    draw = F.xxhash64(*plain) / 2.0**64 + 0.5
    # The number holds the partition in its high bits, and the row within it in the low 33.
    place = F.expr(f"((row_number & {2**33 - 1}) + 1D) * (shiftright(row_number, 33) + 1)")
    checked = (place <= CHECKED_CLASSES) | (draw * place < SAMPLED_CLASSES)
    numbered = table.withColumn("row_number", F.monotonically_increasing_id())
    return numbered.withColumn("spelling", F.when(checked, spelling)).drop("row_number")


def _roughly_plain(text: Column) -> Column:
    """Return a simplified text that look-alikes share, for use in the sample's hash."""
    is_ascii = F.octet_length(text) == F.length(text)
    letters = F.when(is_ascii, text).otherwise(F.regexp_replace(text, _OF_SEVERAL_FORMS, ""))
    return F.btrim(F.lower(letters), F.lit(" .\t\r\n"))


def lookalikes(ids: Iterable[str], scoped: bool = False) -> tuple[str, str] | None:
    """Return two ids that differ only in spelling, or None.

    If `scoped`, each id begins with a scope and a space, and is compared only within that scope.
    """
    distinct = [text.split(" ", 1) if scoped else ["", text] for text in sorted(set(ids))]
    columns = zip_longest(*(text.split(_BETWEEN_PARTS) for _, text in distinct), fillvalue="")
    keeps_case = [_look_generated(set(column)) for column in columns]
    plain = _plain_speller()
    seen: dict[object, str] = {}
    for scope, text in distinct:
        parts = text.split(_BETWEEN_PARTS)
        cases = (_cases(part) for part, keeps in zip(parts, keeps_case, strict=False) if keeps)
        key = (scope, *map(plain, parts), *cases)
        shown = ", ".join(parts)
        if key in seen:
            return seen[key], shown
        seen[key] = shown
    return None


def _cases(text: str) -> tuple[bool, ...]:
    return tuple(letter.isupper() for letter in text if letter.isalpha())


def _look_generated(texts: Collection[str]) -> bool:
    """Tell whether the texts look like generated ids, as in base64, where "aB" is not "Ab".

    Codes that people type, such as Q1 or Type1, are in capitals, in small letters or capitalised,
    even where two sources disagree. In generated ones, any letter may have either case.
    """
    if len(set(map(len, texts))) != 1 or any(" " in text for text in texts):
        return False
    irregular = sum(any(cases[1:]) and not all(cases) for cases in map(_cases, texts))
    # Of the codes of two letters or digits, a sixth are like aB.
    if irregular < len(texts) / 10:
        return False
    return any(
        min(sum(map(str.isupper, letters)), sum(map(str.islower, letters))) >= _LETTERS_OF_A_CASE
        for letters in map(set, zip(*texts, strict=True))
    )


def require_one_spelling(sampled_groups: Iterable[str], column: str) -> None:
    """Raise if two of the groups that `with_sampled_groups` sampled differ only in spelling."""
    pair = lookalikes(sampled_groups, scoped=True)
    if pair:
        raise refuse_lookalikes(pair, column, "group_spelling", "group")


def refuse_lookalikes(
    pair: tuple[str, str], column: str, option: str = "label_spelling", noun: str = "class"
) -> InputError:
    """Return the error for two texts of a column that differ only in spelling."""
    # Letters that look the same can be told apart only by their escapes.
    shown = ascii if len({unicodedata.normalize("NFKC", text) for text in pair}) < 2 else repr
    return InputError(
        f"Column {column!r} holds both {shown(pair[0])} and {shown(pair[1])}. Set "
        f"{option_text(option, 'merge')} if texts that differ only in letter case, Unicode form, "
        f"outer spaces or a closing full stop are one {noun}, or {option_text(option, 'exact')} if "
        "they are not."
    )
