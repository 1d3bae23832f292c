"""Keeping the credentials in a URI, and the values in a filter, out of logs, errors and reports."""

from __future__ import annotations

import html
import logging
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

from spark_clustereval.errors import InputError
from spark_clustereval.log import log

HIDDEN = "***"
# A password may hold a slash or an at sign, but digits before a slash are a port. In Azure's URIs,
# a name without a password is the container.
_LOGIN = re.compile(
    r"(?<=://)(?:[^/\s:]*:(?!\d*/)[^@\s]*@(?:[^/\s]*@)?"
    r"|(?<!abfs://)(?<!abfss://)(?<!wasb://)(?<!wasbs://)[^/\s]*@)",
    re.IGNORECASE,
)
# A query needs a `name=`, because a question mark alone is a wildcard in a path.
_QUERY = re.compile(r"[?;][\w.%-]+=\S*")
_SECRET_VALUE = re.compile(r"(?:sig|token|key|secret|pass|credential)[\w-]*=([^&;]+)", re.I)
# A filter's values: a text in single or double quotes, or a number of four digits or more.
_LITERAL = re.compile(r"'((?:[^'\\]|\\.)+)'|\"((?:[^\"\\]|\\.)+)\"|(\d{4,})")
# On its own, a shorter password cannot be told from the words of a message.
_SHORTEST_SECRET = 6
# The options that hold a path but have no `..._table` counterpart.
_OTHER_PATHS = ("output", "config", "report", "sheet", "answers")


def without_credentials(text: str) -> str:
    """Remove the login and the query from a URI, or from each URI in a text."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def _path_keys(options: Mapping[str, Any]) -> list[str]:
    """Return the names of the options that hold a path or a URI."""
    keys = [key for key in options if f"{key}_table" in options or key in _OTHER_PATHS]
    return [key for key in keys if isinstance(options[key], str)]


def _filter_keys(options: Mapping[str, Any]) -> list[str]:
    """Return the names of the options that hold a SQL filter on rows."""
    # best_where holds gates, and no data.
    keys = [key for key in options if key.endswith("_where") and key != "best_where"]
    return [key for key in keys if options[key]]


def options_to_store(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options without the credentials in their paths."""
    stored = dict(options)
    for key in _path_keys(options):
        stored[key] = without_credentials(options[key])
    return stored


def options_to_show(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for a report: without credentials, and without the text of any filter."""
    shown = options_to_store(options)
    for key in _filter_keys(options):
        shown[key] = "given; its text is in runs.options"
    return shown


def _spellings(texts: Iterable[str]) -> list[str]:
    """Return the texts as Spark, Hadoop and an HTML page may write them, the longest first."""
    spellings = set()
    for text in texts:
        escaped = html.escape(text).replace("&#x27;", "&#39;").replace("&quot;", "&#34;")
        spellings |= {text, unquote(text), quote(text), quote(text, safe="/:@&=;+,"), escaped}
    return sorted(spellings, key=len, reverse=True)


def _password_of(login: str) -> str:
    """Return the password of "user:password@", or the token of "token@"."""
    return login.removesuffix("@").split(":", 1)[-1]


def _filters_and_their_values(options: Mapping[str, Any]) -> list[str]:
    """Return the text of each filter and of each value in it, the longest first."""
    texts = set()
    for key in _filter_keys(options):
        texts.add(options[key])
        for groups in _LITERAL.findall(options[key]):
            # Only one of the pattern's groups matches, and the others are empty.
            texts.add("".join(groups))
    return sorted(texts, key=len, reverse=True)


class Secrets:
    """Knows what is secret in the options of one job, and finds it however it is quoted."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        logins: list[str] = []
        queries: list[str] = []
        for key in _path_keys(options):
            logins += _LOGIN.findall(options[key])
            queries += _QUERY.findall(options[key])
        values = [_password_of(login) for login in logins]
        for query in queries:
            values += _SECRET_VALUE.findall(query)
        self._logins = _spellings(logins)
        self._queries = _spellings(queries)
        self._values = _spellings(value for value in values if len(value) >= _SHORTEST_SECRET)
        self._filter_texts = _filters_and_their_values(options)

    def strip(self, text: str) -> str:
        """Remove the logins and queries of the URIs in the options, and change nothing else."""
        for login in self._logins:
            text = text.replace(f"//{login}", "//")
        for query in self._queries:
            text = text.replace(query, "")
        return text

    def hide(self, message: str) -> str:
        """Do what `strip` does, and also hide a password or a signature outside its URI.

        The error of another program may quote one in this way.
        """
        message = self.strip(message)
        for login in self._logins:
            message = message.replace(login, f"{HIDDEN}@")
        for value in self._values:
            message = message.replace(value, HIDDEN)
        return message

    def hide_filters(self, message: str) -> str:
        """Hide each filter, and each of its values, wherever it stands as a whole word."""
        for text in self._filter_texts:
            message = re.sub(rf"(?<![\w-]){re.escape(text)}(?!\w)", HIDDEN, message)
        return message


class RedactedError(RuntimeError):
    """Replaces an error whose text held a secret. Its message is the traceback, secrets hidden."""


@contextmanager
def keeping_secrets(options: Mapping[str, Any]) -> Iterator[None]:
    """Hide the options' secrets in the log, and in any error that leaves the block."""
    secrets = Secrets(options)

    def hide_in(record: logging.LogRecord) -> bool:
        record.msg = secrets.hide(record.getMessage())
        record.args = None
        return True

    log.addFilter(hide_in)
    try:
        yield
    except InputError as error:
        message = secrets.hide(str(error))
        # Only an error about a filter or a cast quotes a filter's values. In any other message,
        # the same word may be the name of a column or a run.
        if re.search(r"--\w+-where|CAST_INVALID_INPUT", message):
            message = secrets.hide_filters(message)
        error.args = (message,)
        raise error from None
    except Exception as error:
        text = "".join(traceback.format_exception(error))
        hidden = secrets.hide(text)
        if type(error).__module__.startswith(("pyspark", "py4j")):
            hidden = secrets.hide_filters(hidden)
        if hidden == text:
            raise
        raise RedactedError(hidden) from None
    finally:
        log.removeFilter(hide_in)
