"""Giving a public function the signature, defaults and help of the options that it takes."""

from __future__ import annotations

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any, TypeVar, cast

from spark_clustereval.call_checks import check_call
from spark_clustereval.declaring import declared_in
from spark_clustereval.options import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])
# As a default, it says that the caller must give the option.
REQUIRED = Parameter.empty

_HELP = {name: declared.help for name, declared in OPTIONS.items()} | {
    "df": "A Spark DataFrame with one row for each item.",
    "pairs": "A DataFrame of scored pairs. Their order, self-pairs and repeats do not matter: of a "
    "repeated pair, the closest score counts.",
    "spark": "The SparkSession.",
}


def public(function: Function) -> Function:
    """Complete a function's signature and docstring from the options' declarations.

    If it takes `**options: Unpack[SomeArguments]`, then `help` and a notebook's completion show
    each of those by name, any other name is refused, and `options` arrives with the defaults.
    """
    return public_with()(function)


def public_with(
    defaults: Mapping[str, Any] = {}, without: Collection[str] = (), **helps: str
) -> Callable[[Function], Function]:
    """Do as `public` does, with other defaults, without some options, or with further help."""

    def complete(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        options = []
        texts = dict(_HELP)
        if "options" in signature.parameters:
            arguments = _unpacked(function)
            for name, declared in declared_in(arguments).items():
                texts[name] = declared.help
                if name not in without:
                    default = defaults.get(name, declared.default)
                    kind = arguments.__annotations__[name].__origin__
                    options.append(
                        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
                    )
        whole = signature.replace(parameters=[*own, *options])

        @functools.wraps(function)
        def with_defaults(*positional: Any, **given: Any) -> Any:
            check_call(_as_called(function), whole, positional, given)
            return function(*positional, **{p.name: p.default for p in options} | given)

        vars(with_defaults)["__signature__"] = whole
        with_defaults.__doc__ = _with_args(function.__doc__ or "", whole, texts | helps)
        return cast(Function, with_defaults)

    return complete


def _as_called(function: Callable[..., Any]) -> str:
    """Return the function's name as the manual's examples write it."""
    owner, _, method = function.__qualname__.partition(".")
    if method in ("", "__init__"):
        return f"ce.plots.{owner}" if function.__module__.endswith(".plots") else f"ce.{owner}"
    return f"ev.plots.{method}" if owner == "Plots" else f"ev.{method}"


def _unpacked(function: Callable[..., Any]) -> type:
    # Python 3.10 has no Unpack, so the annotation stays text.
    (name,) = re.findall(r"Unpack\[(\w+)\]", function.__annotations__["options"])
    return function.__globals__[name]


def _with_args(docstring: str, signature: inspect.Signature, helps: Mapping[str, str]) -> str:
    """Put a section "Args" before the docstring's example."""
    text, mark, example = inspect.cleandoc(docstring).partition(">>>")
    lines = [
        textwrap.fill(
            f"{name}: {helps[name]}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name in signature.parameters
        if name != "self"
    ]
    example = textwrap.indent(mark + example, " " * 4)
    return "\n".join([text.rstrip(), "", "Args:", *lines, "", "Example:", example])
