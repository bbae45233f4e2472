"""Read TOML files, and check them key by key against their sections."""

import tomllib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from quartermaster.formats.parsing.times import parse_length
from quartermaster.model.errors import InvalidOffer, QuartermasterError, did_you_mean

_EXPECTED = {
    "float_type": "a number without quotes or units",
    "int_type": "a whole number without quotes",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "dict_type": "a table",
    "model_type": "a table",
    "list_type": "a list",
}


class Section(BaseModel):
    """A table in which every key is known and has its exact type."""

    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        known = cls.model_fields
        unknown = [key for key in table if key not in known] if isinstance(table, dict) else []
        for key in ("secret", "client_secret", "token", "password"):
            if key in unknown and f"{key}_file" in known:
                raise ValueError(f"Put the {key} in a file of its own, and name it in {key}_file.")
        if unknown:
            other = f" The keys are {', '.join(known)}."
            raise ValueError(
                " ".join(f"Unknown key {k!r}.{did_you_mean(k, known) or other}" for k in unknown)
            )
        return table


S = TypeVar("S", bound=Section)


def read_file(path: Path, layout: type[S], error: type[QuartermasterError]) -> S:
    return check_table(read_table(path, error), path, layout, error)


def read_table(path: Path, error: type[QuartermasterError]) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as cause:
        raise error(f"{path} cannot be read: {cause.strerror}.") from None
    except UnicodeDecodeError:
        raise error(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as cause:
        raise error(
            f"{path} is not valid TOML: {cause}. Write each key once, text in straight quotes, "
            "and numbers like 2048 or 0.99."
        ) from None


def check_table(
    table: dict[str, Any], path: Path, layout: type[S], error: type[QuartermasterError]
) -> S:
    try:
        return layout.model_validate(table)
    except ValidationError as cause:
        raise error("\n".join(f"{path}: {_describe(each)}" for each in cause.errors())) from None


def _describe(fault: Mapping[str, Any]) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    place = "".join(steps).removeprefix(".")
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    if expected := _EXPECTED.get(fault["type"]):
        return f"{place} must be {expected}, not {fault['input']!r:.80}."
    message: str = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _as_typed(value: object) -> object:
    # A table or a list stays as it is, to be refused.
    return value if isinstance(value, dict | list) else str(value)


def _length(value: object) -> timedelta:
    try:
        return parse_length(str(value), "The value")
    except InvalidOffer as error:
        raise ValueError(error) from None


Length = Annotated[timedelta, BeforeValidator(_length)]
# A TOML number or time is read like the same thing typed after a flag.
Typed = Annotated[str, BeforeValidator(_as_typed)]
# A list of one string needs no brackets.
Words = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
