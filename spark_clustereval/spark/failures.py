"""Telling the failures that the input causes from those of the cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from spark_clustereval.errors import InputError

_JOB_FAILED = "org.apache.spark.SparkException"
# The classes of SQLSTATE for bad data, an unsupported feature, and a bad name or missing right.
_STATES_OF_THE_INPUT = ("22", "0A", "3F", "42")
# These blame the input anywhere in a chain of causes, whatever a client library threw beneath them.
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
# An error that originates in one of these readers is about the bytes or the path that it was given.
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
# These blame the cluster anywhere in a chain of causes, since a reader may run out of memory too.
_OF_THE_CLUSTER = ("INTERNAL_ERROR", "SPARK_JOB_CANCELLED", "java.lang.OutOfMemoryError")
# The Java class behind each of these Python exceptions, for when Spark Connect sends no stack.
_JAVA_CLASSES = {
    "AnalysisException": "org.apache.spark.sql.AnalysisException",
    "ParseException": "org.apache.spark.sql.catalyst.parser.ParseException",
    "IllegalArgumentException": "java.lang.IllegalArgumentException",
}
_MAX_CAUSE_CHARACTERS = 500


class Cause(NamedTuple):
    """One link in the chain of a Java exception. A field that is not known is empty."""

    java_class: str
    error_class: str = ""
    sql_state: str = ""
    # The class that threw the exception. Nothing else identifies Parquet's plain RuntimeException.
    thrown_by: str = ""


def causes_of(error: Exception) -> list[Cause]:
    """List an error of Spark and its causes, outermost first."""
    exception = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    if exception is None:
        return _causes_over_connect(error)
    causes = []
    while exception is not None:
        cause = _cause_from_java(exception)
        inner_exception = exception.getCause()
        if inner_exception is None:
            stack = exception.getStackTrace()
            if len(stack) > 0:
                cause = cause._replace(thrown_by=stack[0].getClassName())
        causes.append(cause)
        exception = inner_exception
    return causes


def _cause_from_java(exception: Any) -> Cause:
    # Only Spark's exceptions have an error class and a SQLSTATE.
    methods = dir(exception)
    error_class = exception.getErrorClass() if "getErrorClass" in methods else None
    sql_state = exception.getSqlState() if "getSqlState" in methods else None
    return Cause(exception.getClass().getName(), error_class or "", sql_state or "")


def _causes_over_connect(error: Exception) -> list[Cause]:
    """List the causes of an error from Spark Connect, which sends them only as a stack's text."""
    if not type(error).__module__.startswith(("pyspark", "delta")):
        return []
    message, _, stack = str(error).partition("JVM stacktrace:\n")
    sections = re.split(r"^Caused by: ", stack or message, flags=re.M)
    in_stack, *inner_causes = map(_cause_from_text, sections)
    in_message = _cause_from_text(message.partition("\n")[0])
    # Spark 4 renamed getErrorClass to getCondition.
    get_error_class = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    get_sql_state = getattr(error, "getSqlState", None)
    error_class = get_error_class() if get_error_class else None
    sql_state = get_sql_state() if get_sql_state else None
    outermost = Cause(
        java_class=in_stack.java_class or _JAVA_CLASSES.get(type(error).__name__, ""),
        error_class=error_class or in_message.error_class,
        sql_state=sql_state or in_message.sql_state,
        thrown_by=in_stack.thrown_by,
    )
    return [outermost, *inner_causes]


def _cause_from_text(text: str) -> Cause:
    """Parse the section of a Java stack trace that describes one exception."""

    def first_match(pattern: str) -> str:
        match = re.search(pattern, text, re.M)
        return match[1] if match else ""

    return Cause(
        java_class=first_match(r"\A\(?([a-z]\w*\.[\w.$]+)"),
        error_class=first_match(r"\A.*?\[([A-Z]+_[A-Z_.]+)\]"),
        sql_state=first_match(r"SQLSTATE: (\w{5})"),
        thrown_by=first_match(r"^\s+at (?:[\w.]+/)?([\w.$]+)\."),
    )


def kinds_of(error: Exception) -> list[str]:
    """List the Java classes and Spark error classes of an error and its causes, outermost first.

    The class that threw the innermost cause comes last.
    """
    return _kinds(causes_of(error))


def _kinds(causes: Sequence[Cause]) -> list[str]:
    kinds = []
    for cause in causes:
        kinds += [cause.java_class, cause.error_class]
    if causes:
        kinds.append(causes[-1].thrown_by)
    return [kind for kind in kinds if kind]


def has_kind(error: Exception, *prefixes: str) -> bool:
    """Tell whether a Java class or error class in the error's chain begins with some prefix."""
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
    outermost = causes[0]
    job_failed = outermost.java_class == _JOB_FAILED and not outermost.sql_state
    in_a_task = job_failed or any(kind.startswith("FAILED_READ_FILE") for kind in kinds)
    return (
        any(kind.startswith(_OF_THE_INPUT) for kind in kinds)
        or root.sql_state.startswith(_STATES_OF_THE_INPUT)
        or root.error_class.endswith("CANNOT_READ_FILE_FOOTER")
        or root.java_class.endswith("AnalysisException")
        or root.java_class.startswith(_READERS)
        or root.thrown_by.startswith(_READERS)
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
    line = causes[-1] if causes else text.partition("\n")[0]
    cause = line.partition(" SQLSTATE")[0]
    if len(cause) <= _MAX_CAUSE_CHARACTERS:
        return cause
    # Cut at a space, because half of a URI would hide a password from the redaction.
    return cause[:_MAX_CAUSE_CHARACTERS].rpartition(" ")[0]


@contextmanager
def explained(what: str, advice: str = "", only_parsing: bool = False) -> Iterator[None]:
    """Turn a failure that the input causes into an InputError, and let others through.

    The message is `what` failed, then Spark's reason, then the `advice`. With `only_parsing`, only
    an error of the CSV parser is turned.
    """
    try:
        yield
    except Exception as error:
        if not is_bad_input(error) or (only_parsing and not is_parser_error(error)):
            raise
        raise InputError(f"{what}: {cause_of(error).rstrip('.')}. {advice}".strip()) from None


def message_of(error: Exception, *classes: str) -> str:
    """Return the line of a Spark error that reports one of the error classes, or else its cause.

    Such a line names the file or the value that is at fault.
    """
    line = re.search(rf"\[({'|'.join(classes)}).*", str(error))
    return line[0].partition(" SQLSTATE")[0] if line else cause_of(error)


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
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled
