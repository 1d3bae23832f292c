"""Telling the failures that the input causes from those of the cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from spark_clustereval.errors import InputError

_JOB_FAILED = "org.apache.spark.SparkException"
# The classes of SQLSTATE for bad data, an unsupported feature, and a bad name or missing right.
_STATES_OF_THE_INPUT = ("22", "0A", "3F", "42")
# These name the fault themselves, whatever a client library threw beneath them.
_OF_THE_INPUT = (
    "FAILED_READ_FILE.FILE_NOT_EXIST",
    "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH",
    "java.nio.file.AccessDeniedException",
    "org.apache.hadoop.fs.FileAlreadyExistsException",
    "org.apache.hadoop.fs.ParentNotDirectoryException",
    "org.apache.hadoop.fs.UnsupportedFileSystemException",
    "org.apache.hadoop.fs.s3a.UnknownStoreException",
    "org.apache.hadoop.security.AccessControlException",
    "org.apache.iceberg.exceptions.Forbidden",
    "org.apache.iceberg.exceptions.NoSuch",
    "org.apache.iceberg.exceptions.Validation",
)
# Inside a task, these may be about Spark's own temporary files or classes.
_OF_THE_INPUT_ON_THE_DRIVER = (
    "java.io.FileNotFoundException",
    "java.lang.ClassNotFoundException",
    "java.lang.IllegalArgumentException",
    "java.lang.NumberFormatException",
    "java.lang.UnsupportedOperationException",
    "java.net.URISyntaxException",
)
# What these throw of their own accord is about the bytes or the path that they were given.
_READERS = (
    "com.fasterxml.jackson.",
    "com.univocity.",
    "java.io.UnsupportedEncodingException",
    "java.nio.charset.",
    "java.util.zip.",
    "org.apache.hadoop.fs.ChecksumException",
    "org.apache.hadoop.fs.ChecksumFileSystem",
    "org.apache.hadoop.io.compress.",
    "org.apache.orc.",
    "org.apache.parquet.",
    "org.apache.spark.sql.catalyst.",
    "org.apache.spark.sql.execution.datasources.SchemaColumnConvertNotSupportedException",
    "org.xerial.snappy.",
    "shaded.parquet.",
)
# These count wherever they stand, since a reader may run out of memory too.
_OF_THE_CLUSTER = ("INTERNAL_ERROR", "SPARK_JOB_CANCELLED", "java.lang.OutOfMemoryError")
_SPARKS_OWN = ("getErrorClass", "getSqlState")
_JAVA_CLASSES = {
    "AnalysisException": "org.apache.spark.sql.AnalysisException",
    "ParseException": "org.apache.spark.sql.catalyst.parser.ParseException",
    "IllegalArgumentException": "java.lang.IllegalArgumentException",
}


class Cause(NamedTuple):
    """One link in the chain of a Java exception. What is not known is empty."""

    java_class: str
    error_class: str = ""
    sql_state: str = ""
    # Parquet throws a plain RuntimeException, which only the class that threw it tells.
    thrown_by: str = ""


def causes_of(error: Exception) -> list[Cause]:
    """List an error of Spark and its causes, outermost first."""
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    if cause is None:
        return _causes_over_connect(error)
    causes = []
    while cause is not None:
        methods = dir(cause)
        told = (name in methods and getattr(cause, name)() for name in _SPARKS_OWN)
        causes.append(Cause(cause.getClass().getName(), *(each or "" for each in told)))
        last = cause
        cause = cause.getCause()
        if cause is None and len(stack := last.getStackTrace()):
            causes[-1] = causes[-1]._replace(thrown_by=stack[0].getClassName())
    return causes


def _causes_over_connect(error: Exception) -> list[Cause]:
    """Connect sends the causes only as the text of a Java stack trace."""
    if not type(error).__module__.startswith(("pyspark", "delta")):
        return []
    message, _, stack = str(error).partition("JVM stacktrace:\n")
    first, *others = re.split(r"^Caused by: ", stack or message, flags=re.M)
    found = [_cause_in(first), *map(_cause_in, others)]
    # Spark 4 renamed the first of these.
    told = (
        getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None),
        getattr(error, "getSqlState", None),
    )
    error_class, state = (method and method() for method in told)
    spelt = _cause_in(message.partition("\n")[0])
    found[0] = Cause(
        found[0].java_class or _JAVA_CLASSES.get(type(error).__name__, ""),
        error_class or spelt.error_class,
        state or spelt.sql_state,
        found[0].thrown_by,
    )
    return found


def _cause_in(text: str) -> Cause:
    patterns = (
        r"\A\(?([a-z]\w*\.[\w.$]+)",
        r"\A.*?\[([A-Z]+_[A-Z_.]+)\]",
        r"SQLSTATE: (\w{5})",
        r"^\s+at (?:[\w.]+/)?([\w.$]+)\.",
    )
    return Cause(*((m[1] if (m := re.search(each, text, re.M)) else "") for each in patterns))


def kinds_of(error: Exception) -> list[str]:
    """List the Java classes and Spark error classes of an error and its causes, outermost first."""
    return _kinds(causes_of(error))


def _kinds(causes: Sequence[Cause]) -> list[str]:
    named = (kind for each in causes for kind in (each.java_class, each.error_class))
    return [kind for kind in (*named, *(each.thrown_by for each in causes[-1:])) if kind]


def has_kind(error: Exception, *prefixes: str) -> bool:
    return any(kind.startswith(prefixes) for kind in kinds_of(error))


def is_bad_input(error: Exception) -> bool:
    """Tell whether the input is known to have caused the error, so that a retry cannot help.

    The innermost cause decides, because Spark wraps whatever interrupts a read in FAILED_READ_FILE,
    and whatever a metastore throws in an AnalysisException.
    """
    causes = causes_of(error)
    kinds = _kinds(causes)
    if not kinds or any(kind.startswith(_OF_THE_CLUSTER) for kind in kinds):
        return False
    root = causes[-1]
    in_a_task = causes[0].java_class == _JOB_FAILED and not causes[0].sql_state
    in_a_task |= any(kind.startswith("FAILED_READ_FILE") for kind in kinds)
    return (
        any(kind.startswith(_OF_THE_INPUT) for kind in kinds)
        or root.sql_state.startswith(_STATES_OF_THE_INPUT)
        or root.error_class.endswith("CANNOT_READ_FILE_FOOTER")
        or root.java_class.endswith("AnalysisException")
        or any(each.startswith(_READERS) for each in (root.java_class, root.thrown_by))
        or (not in_a_task and root.java_class.startswith(_OF_THE_INPUT_ON_THE_DRIVER))
    )


def is_parser_error(error: Exception) -> bool:
    """Tell whether the CSV parser rejected the text itself.

    The parser also wraps failures to read or unpack the bytes, and those do not count.
    """
    return has_kind(error, "com.univocity.") and not has_kind(error, "java.io.", "java.util.zip.")


def cause_of(error: Exception) -> str:
    """Return the line of a Spark error that says what is wrong, without the stack."""
    text = str(error).partition("JVM stacktrace:")[0].strip()
    causes = re.findall(r"^(?:Caused by)?: (?:[\w.$]+: )?(.+)", text, re.MULTILINE)
    cause = (causes[-1] if causes else text.partition("\n")[0]).partition(" SQLSTATE")[0]
    # At a space, because half of a URI would hide a password from the redaction.
    return cause if len(cause) <= 500 else cause[:500].rpartition(" ")[0]


@contextmanager
def explained(what: str, advice: str = "", only_parsing: bool = False) -> Iterator[None]:
    """Turn a failure that the input causes into an InputError, and let others through."""
    try:
        yield
    except Exception as error:
        if not is_bad_input(error) or (only_parsing and not is_parser_error(error)):
            raise
        raise InputError(f"{what}: {cause_of(error).rstrip('.')}. {advice}".strip()) from None


def message_of(error: Exception, *classes: str) -> str:
    """Return the line of one of these error classes, which names the file or the value."""
    found = re.search(rf"\[({'|'.join(classes)}).*", str(error))
    return found[0].partition(" SQLSTATE")[0] if found else cause_of(error)


@contextmanager
def unlogged_errors() -> Iterator[None]:
    """Silence Spark's log of errors in SQL conditions.

    Spark 4 logs each with its stack, even one that is expected.
    """
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        yield
        return
    logger = PySparkLogger.getLogger("SQLQueryContextLogger")
    disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = disabled
