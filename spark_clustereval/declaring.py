"""How an option is declared, and how a group of options is held once it has been checked."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from spark_clustereval.definitions import Metric
from spark_clustereval.errors import InputError, option_text, require_choice, require_count

Check = Callable[[str, Any], None]
Group = TypeVar("Group", bound="OptionGroup")


class Option(NamedTuple):
    """What is known about one option, apart from its name and its type."""

    default: Any
    # Converts a flag's text; `list` splits it at commas. With None, the option has no such flag.
    parse: Callable[[str], Any] | None = str
    choices: Sequence[str] = ()
    check: Check | None = None
    # Tells whether the option changes what a metric means, so that no gate compares across it.
    affects: Callable[[Metric], bool] | None = None
    # `declared_in` takes it from the text below the field.
    help: str = ""


def declared_in(*arguments: type) -> dict[str, Option]:
    """Return the options of TypedDicts whose fields are `Annotated[type, Option(...)]`."""
    fields = (field for each in arguments for field in each.__annotations__.items())
    return {name: kind.__metadata__[0]._replace(help=_helps()[name]) for name, kind in fields}


@cache
def _helps() -> dict[str, str]:
    """Read the text below each field. Editors show it, but Python does not keep it."""
    source = resources.files("spark_clustereval").joinpath("options.py").read_text("utf-8")
    found = re.findall(
        r'^    (\w+): Annotated(?:(?!Annotated).)*?"""(.*?)"""', source, re.MULTILINE | re.DOTALL
    )
    return {name: " ".join(text.split()) for name, text in found}


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def require_known(names: Collection[str], known: Collection[str], function: str) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}.{hint}")


def whole_number(low: int, high: int) -> Check:
    return lambda name, value: require_count(name, value, low, high)


def number(demand: str, holds: Callable[[Any], bool], kind: type = Real) -> Check:
    def check(name: str, value: Any) -> None:
        if not (isinstance(value, kind) and holds(value)):
            raise InputError(f"{option_text(name)} must be {demand}; got {value!r}.")

    return check


class OptionGroup:
    """Holds checked options as attributes, with the defaults for those that were not given."""

    declared: ClassVar[dict[str, Option]]

    def __init__(self, **given: Any) -> None:
        require_known(given, self.declared, type(self).__name__)
        vars(self).update({name: each.default for name, each in self.declared.items()} | given)
        self._check()

    @classmethod
    def of(cls: type[Group], options: Mapping[str, Any]) -> Group:
        """Pick this group's options out of more."""
        return cls(**{name: options[name] for name in cls.declared if name in options})

    def replace(self: Group, **changes: Any) -> Group:
        return type(self)(**dict(self.items()) | changes)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in self.declared)

    def _check(self) -> None:
        for name, value in self.items():
            declared = self.declared[name]
            if value is None and declared.default is None:
                continue
            if declared.choices:
                require_choice(name, value, declared.choices)
            if declared.check:
                declared.check(name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
