"""Giving a public function the signature, defaults and help of the options that it takes."""

from __future__ import annotations

import functools
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import MISSING
from inspect import Parameter, Signature
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from spark_clustereval.call_checks import check_call
from spark_clustereval.declaring import Arguments, fields_of
from spark_clustereval.options import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])
Keywords = ParamSpec("Keywords")
Held = TypeVar("Held", bound=Arguments)
Held_co = TypeVar("Held_co", bound=Arguments, covariant=True)
First = TypeVar("First")
Second = TypeVar("Second")
Result = TypeVar("Result")

# As a default, this says that the caller must give the option.
REQUIRED = Parameter.empty

_HELP = {name: option.help for name, option in OPTIONS.items()} | {
    "df": "A Spark DataFrame with one row for each item.",
    "pairs": "A DataFrame of scored pairs. Their order, self-pairs and repeats do not matter: of a "
    "repeated pair, the closest score counts.",
    "spark": "The SparkSession.",
}


class TakingKeywords(Protocol[Keywords, Held_co]):
    """Tells type checkers that a function's last parameter becomes the keywords of a dataclass."""

    @overload
    def __call__(
        self, function: Callable[[First, Held_co], Result], /
    ) -> Callable[Concatenate[First, Keywords], Result]: ...

    @overload
    def __call__(
        self, function: Callable[[First, Second, Held_co], Result], /
    ) -> Callable[Concatenate[First, Second, Keywords], Result]: ...


def public(**helps: str) -> Callable[[Function], Function]:
    """Make a function public whose definition spells out all its parameters.

    Its calls are checked, and its docstring gets a section "Args". `helps` has the texts of the
    parameters that are not options.
    """

    def complete(function: Function) -> Function:
        return cast(Function, _checked(function, inspect.signature(function), helps))

    return complete


def public_with(
    arguments: Callable[Keywords, Held], defaults: Mapping[str, Any] = {}, /, **helps: str
) -> TakingKeywords[Keywords, Held]:
    """Make a function public whose last parameter, `options`, is of the dataclass `arguments`.

    Callers give the dataclass's fields as keywords, and `help` and editors show each by name. The
    calls are checked, and the docstring gets a section "Args".

    Args:
        defaults: The defaults in which this function differs from the options' declarations.
        helps: The texts that differ from the declarations, and those of arguments that have none.
    """
    dataclass = cast("type[Arguments]", arguments)

    def complete(function: Callable[..., Any]) -> Callable[..., Any]:
        written = inspect.signature(function)
        *leading, _options = written.parameters.values()
        signature = written.replace(parameters=[*leading, *_keywords_of(dataclass, defaults)])

        @functools.wraps(function)
        def with_options(*positional: Any, **named: Any) -> Any:
            # A leading parameter, such as `df`, may be given by name too.
            by_name = {p.name: named.pop(p.name) for p in leading if p.name in named}
            options = dataclass(**{**defaults, **named})
            return function(*positional, **by_name, options=options)

        return _checked(with_options, signature, helps)

    return cast("TakingKeywords[Keywords, Held]", complete)


def _keywords_of(arguments: type[Arguments], defaults: Mapping[str, Any]) -> list[Parameter]:
    """Return a keyword-only parameter for each field of the dataclass."""
    options = arguments.declared
    keywords = []
    for name, field in fields_of(arguments).items():
        default = REQUIRED if field.default is MISSING else field.default
        annotation: Any = field.type
        if name in options:
            # Show the type without the `Option` beside it.
            annotation = annotation.__origin__
        default = defaults.get(name, default)
        keywords.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return keywords


def _checked(
    function: Callable[..., Any], signature: Signature, helps: Mapping[str, str]
) -> Callable[..., Any]:
    """Return a function that shows this signature, and that refuses a call which breaks it."""
    name = _as_called(function)

    @functools.wraps(function)
    def checking(*positional: Any, **named: Any) -> Any:
        check_call(name, signature, positional, named)
        return function(*positional, **named)

    vars(checking)["__signature__"] = signature
    checking.__doc__ = _with_args(function.__doc__ or "", signature, {**_HELP, **helps})
    return checking


def _as_called(function: Callable[..., Any]) -> str:
    """Return the function's name as the manual's examples write it."""
    owner, _, method = function.__qualname__.partition(".")
    if method not in ("", "__init__"):
        return f"ev.plots.{method}" if owner == "Plots" else f"ev.{method}"
    if function.__module__.endswith(".plots"):
        return f"ce.plots.{owner}"
    return f"ce.{owner}"


def _with_args(docstring: str, signature: Signature, helps: Mapping[str, str]) -> str:
    """Put a section "Args" before the docstring's example."""
    text, prompt, example = inspect.cleandoc(docstring).partition(">>>")
    lines = [
        textwrap.fill(
            f"{name}: {helps[name]}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name in signature.parameters
        if name != "self"
    ]
    example = textwrap.indent(prompt + example, " " * 4)
    return "\n".join([text.rstrip(), "", "Args:", *lines, "", "Example:", example])
