"""The check that every public call passes first. Each message gives the line to write instead."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any

from pyspark.sql import types as T

from spark_clustereval.errors import InputError
from spark_clustereval.options import OPTIONS

# What scikit-learn and MLlib call our options, in snake case, and our distances.
_OTHER_NAMES = {
    "prediction_col": "cluster_col",
    "labels_pred": "cluster_col",
    "labels_true": "label_col",
    "feature_cols": "features_col",
    "sample_weight": "weight_col",
    "distance_measure": "distance",
    "random_state": "seed",
}
_OTHER_DISTANCES = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "squaredEuclidean": "sqeuclidean",
}
_FROM_ARRAYS = (
    'df = spark.createDataFrame(pd.DataFrame({"prediction": clusters, "label": labels, '
    '"features": X.tolist()}))'
)


def check_call(
    name: str, signature: Signature, positional: Sequence[Any], named: Mapping[str, Any]
) -> None:
    """Raise a TypeError for a call of the wrong shape, and an InputError for a wrong argument."""
    parameters = signature.parameters
    for keyword, value in named.items():
        _check_keyword(name, parameters, keyword, value)
    leading = [p.name for p in parameters.values() if p.kind != p.KEYWORD_ONLY]
    arguments = dict(zip(leading, positional, strict=False)) | dict(named)
    for keyword, value in arguments.items():
        if value is not parameters[keyword].default:
            _check_argument(name, parameters[keyword], value, leading)
    surplus = positional[len(leading) :]
    if surplus:
        shown = [keyword for keyword in leading if keyword != "self"]
        shown += _as_keywords(surplus, parameters, arguments)
        shown += [f"{keyword}={_shown(value, keyword)}" for keyword, value in named.items()]
        raise TypeError(f"{name}() takes its options by name, as in {name}({', '.join(shown)}).")
    required = [p.name for p in parameters.values() if p.default is p.empty]
    missing = [keyword for keyword in required if keyword not in arguments]
    if missing:
        shown = [
            keyword if keyword in leading else f"{keyword}=..."
            for keyword in required
            if keyword != "self"
        ]
        raise TypeError(f"{name}() needs {' and '.join(missing)}: {name}({', '.join(shown)}).")


def _check_keyword(name: str, known: Mapping[str, Parameter], keyword: str, value: Any) -> None:
    """Refuse a keyword that the function lacks, and a distance that is given as a metric."""
    distance = _distance_in(value) if "distance" in known else None
    line = f"distance={distance!r}"
    if keyword in known:
        if distance and keyword in ("metric", "metrics"):
            raise InputError(f"{keyword} names a score, such as 'silhouette'. Write {line}.")
        return
    snake_case = re.sub("(?<=[a-z])(?=[A-Z])", "_", keyword).lower()
    meant = _OTHER_NAMES.get(snake_case, snake_case)
    close = difflib.get_close_matches(meant, known, 1)
    if distance and not meant.endswith("_col"):
        hint = f" Did you mean 'distance'? Write {line}."
    elif close:
        hint = f" Did you mean {close[0]!r}? Write {close[0]}={_shown(value, close[0])}."
    else:
        hint = f" help({name}) lists the options."
    raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}.{hint}")


def _distance_in(value: Any) -> str | None:
    """Return our name of the distance that a value names, or None if it names none."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return None
    distance = _OTHER_DISTANCES.get(value, value)
    return distance if distance in OPTIONS["distance"].choices else None


def _check_argument(name: str, parameter: Parameter, value: Any, leading: Sequence[str]) -> None:
    """Refuse a value that is not the session, table or column name that its parameter takes."""
    keyword = parameter.name
    if keyword == "spark":
        if not hasattr(type(value), "createDataFrame"):
            raise InputError(
                f"The first argument must be a SparkSession; got {_kind_of(value)}. Write "
                f"{name}({', '.join(leading)}, ...)."
            )
    elif keyword == "names" and not hasattr(type(value), "columns"):
        if not isinstance(value, Mapping):
            raise InputError(
                f"names must be a dict, as in names={{0: 'Shoes'}}, or a Spark DataFrame with the "
                f"columns cluster and name; got {_kind_of(value)}."
            )
    elif _takes_a_table(parameter) or (keyword == "result" and hasattr(type(value), "columns")):
        # A report also takes our results, and tells those apart itself.
        if keyword != "subject" or _package_of(value) != "spark_clustereval":
            _require_table(name, keyword, value)
    elif keyword.endswith(("_col", "cols")):
        _require_names(keyword, value)


def _takes_a_table(parameter: Parameter) -> bool:
    return "DataFrame" in str(parameter.annotation)


def _is_table(value: Any) -> bool:
    # In Spark 3.5, the DataFrames of Spark Connect are of an unrelated class.
    return isinstance(getattr(value, "schema", None), T.StructType)


def _require_table(name: str, keyword: str, value: Any) -> None:
    if not _is_table(value):
        raise InputError(
            f"A Spark DataFrame is needed as {keyword}, not {_kind_of(value)}. "
            f"{_how_to_convert(value, 'df' if keyword == 'subject' else keyword)}"
        )
    if value.isStreaming:
        raise InputError(
            f"{keyword} is a streaming DataFrame, and {name} needs all the rows at once. Read the "
            "table with spark.read in place of spark.readStream, or call it on each batch: "
            f"{keyword}.writeStream.foreachBatch(lambda batch, _: {name}(...)).start()."
        )


def _how_to_convert(value: Any, table: str) -> str:
    """Return the advice for a value that was given as the DataFrame of the parameter `table`."""
    package = _package_of(value)
    kind = type(value)
    if value is None or isinstance(value, str) or hasattr(kind, "__fspath__"):
        return f"Load one first: {table} = spark.table(name), or spark.read.parquet(path)."
    if package == "spark_clustereval":
        return "Pass the rows that it was made from. For an Evaluation, call its own method."
    if hasattr(kind, "to_spark"):
        return f"Convert a pandas-on-Spark frame: {table} = {table}.to_spark()."
    if package == "splink":
        return (
            f"On Splink's Spark backend, write {table} = {table}.as_spark_dataframe(). On another, "
            f"write {table} = spark.createDataFrame({table}.as_pandas_dataframe())."
        )
    if package == "pyspark":
        if hasattr(kind, "fit"):
            return f"Pass the rows with their clusters: {table} = model.fit(rows).transform(rows)."
        if hasattr(kind, "transform") and hasattr(kind, "params"):
            return f"Pass the rows with their clusters: {table} = model.transform(rows)."
        if hasattr(kind, "predictions"):
            return f"Pass the rows with their clusters: {table} = summary.predictions."
        return "Pass the whole table, and name its columns in options such as cluster_col."
    if hasattr(kind, "fit"):
        source = "labels_" if hasattr(value, "labels_") else "predict(X)"
        return f"Put clusters = model.{source} into a table: {_FROM_ARRAYS}."
    if package == "pandas" and kind.__name__ == "DataFrame":
        return f"Convert it: {table} = spark.createDataFrame({table})."
    if hasattr(kind, "to_pandas") and hasattr(kind, "columns"):
        return f"Convert it: {table} = spark.createDataFrame({table}.to_pandas())."
    return f"Put those arrays that you have into a table, and name its columns: {_FROM_ARRAYS}."


def _require_names(keyword: str, value: Any) -> None:
    """Refuse a column's values, or an expression, in place of its name."""
    names = value if isinstance(value, list | tuple) else [value]
    for name in names:
        if _package_of(name) == "pyspark" and hasattr(type(name), "alias"):
            raise InputError(
                f"{keyword} takes a column's name, not a Column. Write {keyword}='name', after "
                "df = df.withColumn('name', expression) if it is computed."
            )
    # An array may hold the names of several columns.
    if getattr(value, "ndim", 0) and not keyword.endswith("cols"):
        raise InputError(
            f"{keyword} takes a column's name or a list of names, not {_kind_of(value)}. Put the "
            f"values into the table, and write {keyword}='name'."
        )


def _as_keywords(
    values: Sequence[Any], parameters: Mapping[str, Parameter], arguments: Mapping[str, Any]
) -> list[str]:
    """Return `option=value` for each positional value, with a guess at the option it was for."""
    free = [name for name in parameters if name not in arguments]
    required = [name for name in free if parameters[name].default is Parameter.empty]
    table = next(filter(_is_table, arguments.values()), None)
    keywords: list[str] = []
    for value in values:
        if _is_table(value):
            likely = [*required, "baseline", "truth", "registry"]
        else:
            likely = [*_by_its_name(value, table), *required, "cluster_col", "baseline_col"]
            likely += ["label_col", "features_col"]
        fitting = [
            name
            for name in likely
            if name in free and _takes_a_table(parameters[name]) == _is_table(value)
        ]
        if not fitting:
            return [*keywords, "..."]
        name = fitting[0]
        free.remove(name)
        keywords.append(f"{name}={_shown(value, name)}")
    return keywords


def _by_its_name(value: Any, table: Any) -> list[str]:
    """Return the options that a column of this name is likely to be meant for."""
    if not isinstance(value, str):
        return ["features_col"] if isinstance(value, list) else []
    kinds = {} if table is None else {field.name: field.dataType for field in table.schema}
    if isinstance(kinds.get(value), T.ArrayType | T.UserDefinedType):
        return ["features_col"]
    return [_OTHER_NAMES.get(f"{value}_col", f"{value}_col")]


def _shown(value: Any, keyword: str) -> str:
    """Spell a value in a line of code. A path may hold a password, and so is never shown."""
    if _is_table(value):
        return keyword
    is_plain = isinstance(value, str | int | float | list)
    if is_plain and re.fullmatch(r"[\w .,'\[\]-]{1,60}", repr(value)):
        return repr(value)
    return "..."


def _package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _kind_of(value: Any) -> str:
    """Return a value's type in words, such as "a pandas DataFrame"."""
    if value is None:
        return "None"
    return f"a {_package_of(value)} {type(value).__name__}".replace("a builtins ", "a ")
