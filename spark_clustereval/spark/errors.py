"""Telling the failures that the input causes from those of the cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from spark_clustereval.errors import InputError

_JOB_FAILED = "org.apache.spark.SparkException"
# Spark 3.5 gives no error class to what these throw inside a task.
_READERS = (
    "com.univocity.",
    "com.fasterxml.jackson.",
    "org.apache.orc.",
    "org.apache.parquet.",
    "org.apache.spark.sql.AnalysisException",
    "java.io.EOFException",
    "java.io.UnsupportedEncodingException",
    "java.nio.charset.",
    "java.util.zip.",
)
# These count even under FAILED_READ_FILE, in which Spark wraps whatever interrupts a read.
_OF_THE_CLUSTER = (
    "INTERNAL_ERROR",
    "SPARK_JOB_CANCELLED",
    "java.lang.OutOfMemoryError",
    "java.net.ConnectException",
    "java.net.Socket",
    "org.apache.spark.memory.",
    "org.apache.spark.shuffle.",
)


def kinds_of(error: Exception) -> list[str]:
    """List the Java classes and Spark error classes of an error and its causes, outermost first."""
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    if cause is None:
        return _kinds_over_connect(error)
    kinds = []
    while cause is not None:
        kinds.append(cause.getClass().getName())
        if "getErrorClass" in dir(cause):
            kinds.append(cause.getErrorClass())
        last, cause = cause, cause.getCause()
        if cause is None and len(stack := last.getStackTrace()):
            # Parquet throws a plain RuntimeException, which only the class that threw it tells.
            kinds.append(stack[0].getClassName())
    return [kind for kind in kinds if kind]


def _kinds_over_connect(error: Exception) -> list[str]:
    if not type(error).__module__.startswith(("pyspark", "delta")):
        return []
    # Connect sends the causes only as text, and on Spark 3.5 the error class too.
    text = str(error)
    java = re.findall(r"(?:\A\(|^JVM stacktrace:\n|^Caused by: )([\w$]+\.[\w.$]+)", text, re.M)
    condition = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    own = condition and condition()
    classes = [own] if own else re.findall(r"\[([A-Z]+_[A-Z_.]+)\]", text)
    if type(error).__name__ in ("AnalysisException", "ParseException", "IllegalArgumentException"):
        java.insert(0, type(error).__name__)
    return [*java, *classes]


def has_kind(error: Exception, *prefixes: str) -> bool:
    return any(kind.startswith(prefixes) for kind in kinds_of(error))


def is_bad_input(error: Exception) -> bool:
    """Tell whether the input caused the error, rather than the cluster.

    A job that loses its executors fails with no Spark error class, and a lost driver gives no Java
    class either.
    """
    kinds = kinds_of(error)
    if not kinds or any(kind.startswith(_OF_THE_CLUSTER) for kind in kinds):
        return False
    has_error_class = any(kind.isupper() for kind in kinds)
    return kinds[0] != _JOB_FAILED or has_error_class or has_kind(error, *_READERS)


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
    disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = disabled
