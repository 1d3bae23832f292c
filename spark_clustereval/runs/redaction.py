"""Keeping the credentials in a URI, and the values in a filter, out of what a job says."""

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
# A question mark alone belongs to a glob.
_QUERY = re.compile(r"[?;][\w.%-]+=\S*")
_SECRET_VALUE = re.compile(r"(?:sig|token|key|secret|pass|credential)[\w-]*=([^&;]+)", re.I)
_LITERAL = re.compile(r"'((?:[^'\\]|\\.)+)'|\"((?:[^\"\\]|\\.)+)\"|(\d{4,})")
# On its own, a shorter password cannot be told from the words of a message.
_SHORTEST = 6
_OTHER_PATHS = ("output", "config", "report", "sheet", "answers")


def without_credentials(text: str) -> str:
    """Remove the login and the query from a URI, or from each URI in a text."""
    return _QUERY.sub("", _LOGIN.sub("", text))


def _path_keys(options: Mapping[str, Any]) -> list[str]:
    paths = (key for key in options if f"{key}_table" in options or key in _OTHER_PATHS)
    return [key for key in paths if isinstance(options[key], str)]


def _filter_keys(options: Mapping[str, Any]) -> list[str]:
    # best_where holds gates, and no data.
    filters = [key for key in options if key.endswith("_where") and key != "best_where"]
    return [key for key in filters if options[key]]


def options_to_store(options: Mapping[str, Any]) -> dict[str, Any]:
    return {**options, **{key: without_credentials(options[key]) for key in _path_keys(options)}}


def options_to_show(options: Mapping[str, Any]) -> dict[str, Any]:
    filters = dict.fromkeys(_filter_keys(options), "given; its text is in runs.options")
    return options_to_store(options) | filters


def _spellings(texts: Iterable[str]) -> list[str]:
    """Return the texts as Spark, Hadoop and a page may write them, the longest first."""
    found = set()
    for text in texts:
        escaped = html.escape(text).replace("&#x27;", "&#39;").replace("&quot;", "&#34;")
        found |= {text, unquote(text), quote(text), quote(text, safe="/:@&=;+,"), escaped}
    return sorted(found, key=len, reverse=True)


class Secrets:
    """Knows what is secret in the options of one job, and finds it however it is quoted."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        paths = [options[key] for key in _path_keys(options)]
        logins = [login for path in paths for login in _LOGIN.findall(path)]
        queries = [query for path in paths for query in _QUERY.findall(path)]
        values = [login.removesuffix("@").split(":", 1)[-1] for login in logins]
        values += [value for query in queries for value in _SECRET_VALUE.findall(query)]
        self._logins = _spellings(logins)
        self._queries = _spellings(queries)
        self._values = _spellings(value for value in values if len(value) >= _SHORTEST)
        filters = [options[key] for key in _filter_keys(options)]
        literals = {"".join(groups) for each in filters for groups in _LITERAL.findall(each)}
        self._of_filters = sorted({*filters, *literals}, key=len, reverse=True)

    def strip(self, text: str) -> str:
        """Remove the logins and queries of the job's own URIs, and change nothing else."""
        for login in self._logins:
            text = text.replace(f"//{login}", "//")
        for query in self._queries:
            text = text.replace(query, "")
        return text

    def hide(self, message: str) -> str:
        """Also hide a password or a signature that stands alone, as in another program's error."""
        message = self.strip(message)
        for login in self._logins:
            message = message.replace(login, f"{HIDDEN}@")
        for value in self._values:
            message = message.replace(value, HIDDEN)
        return message

    def hide_filters(self, message: str) -> str:
        for text in self._of_filters:
            message = re.sub(rf"(?<![\w-]){re.escape(text)}(?!\w)", HIDDEN, message)
        return message


class RedactedError(RuntimeError):
    """Stands for an error whose text held a secret, and has the rest of its traceback."""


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
        # Only these quote a filter. Elsewhere, the same word may be the name of a column or a run.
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
