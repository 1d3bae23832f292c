"""The options that say where lasting ids come from."""

from typing import Annotated, Any

from spark_clustereval.declaring import Arguments, CheckedOptions, Option
from spark_clustereval.errors import InputError, option_text


def _require_text(name: str, value: Any) -> None:
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"{option_text(name)} must be a text that is not blank; got {value!r}.")


class EntityIdArguments(Arguments):
    """The ids that a new registry takes over, and what sets its own ids apart."""

    existing_id_col: Annotated[
        str | None,
        Option(
            "The column of the entity ids that the records have already, with null where they have "
            "none. In a registry's first run, a cluster takes the id that most of its records "
            "have, and each id goes to one cluster. Later runs ignore its values.",
            check=_require_text,
        ),
    ] = None
    namespace: Annotated[
        str | None,
        Option(
            "A text that enters every new id, so that two tables whose record ids coincide get "
            "different entity ids. The registry keeps it. A job's new registry takes the name of "
            "its dataset by default.",
            check=_require_text,
        ),
    ] = None


class EntityIdOptions(EntityIdArguments, CheckedOptions):
    """The same options, once they are checked."""
