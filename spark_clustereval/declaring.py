"""How an option is declared, and the two base classes of the dataclasses that hold options."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    TypeVar,
    cast,
    get_args,
    get_origin,
)

from spark_clustereval.definitions import Metric
from spark_clustereval.errors import InputError, option_text, require_choice, require_count

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:
    # Python 3.10 lacks this mark, which only type checkers read.
    def dataclass_transform(**_: bool) -> Callable[[type], type]:
        return lambda cls: cls


# Takes an option's name and its value, and raises an InputError if the value is wrong.
Check = Callable[[str, Any], None]
SomeArguments = TypeVar("SomeArguments", bound="Arguments")


class Option(NamedTuple):
    """Declares a field as an option: `seed: Annotated[int, Option("The seed.", int)] = 0`."""

    help: str
    # Converts a flag's text; `list` splits it at commas. With None, the option has no such flag.
    parse: Callable[[str], Any] | None = str
    choices: Sequence[str] = ()
    check: Check | None = None
    # Tells whether the option changes what a metric means, so that no gate compares across it.
    affects: Callable[[Metric], bool] | None = None
    # This is copied from the field when its class is made.
    default: Any = None


def fields_of(arguments: type[Arguments]) -> dict[str, dataclasses.Field[Any]]:
    """Return the fields that a caller may give, in the order in which a signature lists them.

    The arguments that are not options come first. Then come the options of the bases, from left to
    right, which is the opposite of a dataclass's order.
    """
    by_name = {field.name: field for field in dataclasses.fields(cast(Any, arguments))}
    taken = by_name.keys() - arguments.not_taken
    names = [name for name in _annotated_names(arguments) if name in taken]
    names.sort(key=lambda name: _option_of(by_name[name]) is not None)
    return {name: by_name[name] for name in names}


def _option_of(field: dataclasses.Field[Any]) -> Option | None:
    if get_origin(field.type) is not Annotated:
        return None
    _type, option = get_args(field.type)
    return option._replace(default=field.default)


def _annotated_names(cls: type) -> Iterator[str]:
    for base in cls.__bases__:
        yield from _annotated_names(base)
    yield from inspect.get_annotations(cls)


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class Arguments:
    """Holds keyword arguments as given. Every subclass is a frozen, keyword-only dataclass.

    A field that is annotated with an `Option` is an option, and means the same in every function.
    Any other field is an argument of one function alone, which `of` and `items` pass over.
    A module that declares options must not postpone its annotations with `__future__`.
    """

    # The options that a subclass inherits but that its function does not take. They keep their
    # defaults, and appear in no signature and no stored run.
    not_taken: ClassVar[Collection[str]] = ()
    # The declaration of each option of the class, in the order of a signature.
    declared: ClassVar[Mapping[str, Option]]

    def __init_subclass__(cls) -> None:
        # A value may be a list or a Spark column, which cannot be hashed or compared.
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)
        declared = {}
        for name, field in fields_of(cls).items():
            option = _option_of(field)
            if option is not None:
                declared[name] = option
        cls.declared = declared

    @classmethod
    def of(cls: type[SomeArguments], *sources: Arguments | Mapping[str, Any]) -> SomeArguments:
        """Pick this class's options from other arguments, or from a job's flags.

        An option that no source has gets its default.
        """
        values = {name: value for source in sources for name, value in source.items()}
        return cls(**{name: values[name] for name in cls.declared if name in values})

    @property
    def replace(self: SomeArguments) -> type[SomeArguments]:
        """Call this with some fields by name, to get a copy in which they have the new values.

        It has the type of the class, so that mypy checks the names and values as a constructor's.
        """
        return cast("type[SomeArguments]", partial(dataclasses.replace, cast(Any, self)))

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield each option's name and value, in the order of a signature."""
        for name in self.declared:
            yield name, getattr(self, name)


class CheckedOptions(Arguments):
    """Holds options whose values have passed the checks that their declarations name."""

    def __post_init__(self) -> None:
        for name, option in self.declared.items():
            value = getattr(self, name)
            if value is None and option.default is None:
                continue
            if option.choices:
                require_choice(name, value, option.choices)
            if option.check:
                option.check(name, value)


def declared_in(*classes: type[Arguments]) -> dict[str, Option]:
    """Return the declarations of the options that these classes hold, by name."""
    options: dict[str, Option] = {}
    for arguments in classes:
        options |= arguments.declared
    return options


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def whole_number(low: int, high: int) -> Check:
    """Return a check that a value is a whole number from `low` to `high`."""
    return lambda name, value: require_count(name, value, low, high)


def number(demand: str, holds: Callable[[Any], bool], kind: type = Real) -> Check:
    """Return a check that a value is a number for which `holds` is true.

    `demand` says the same in words, and completes the error's "must be ...".
    """

    def check(name: str, value: Any) -> None:
        if not (isinstance(value, kind) and holds(value)):
            raise InputError(f"{option_text(name)} must be {demand}; got {value!r}.")

    return check


# The usual values of `Option.affects`.


def every_metric(_: Metric) -> bool:
    return True


def metrics_with_labels(metric: Metric) -> bool:
    return metric.needs == "labels"


def metrics_with_features(metric: Metric) -> bool:
    return metric.needs in ("features", "drift")
