"""A tenant's filter and rank, in the Common Expression Language (CEL), without its loops."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta

from quartermaster.model.errors import InvalidOffer, did_you_mean

# With no loops and no regular expressions, this bounds the cost too.
LONGEST = 500
_LOOP = re.compile(r"\b(all|exists\w*|map|filter|transform\w*|opt\w*Map)\s*(\(|//)")
_FUNCTIONS = (
    *("contains", "startsWith", "endsWith", "size", "int", "double", "string"),
    *("timestamp", "duration", "getHours", "getMinutes", "getDayOfWeek", "getDate"),
)
_TYPES = (
    "Write numbers in arithmetic with a point (price / 2.0), a time like "
    'timestamp("2040-01-02T09:00:00Z"), and an attribute that is a number like '
    "double(attributes.gpus)."
)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What an expression sees: one part of an offer, with the price of the whole."""

    price: float
    changed: bool
    part: str
    site: str
    pool: str
    start: datetime
    end: datetime
    wait: float
    hours: float
    quantity: float
    assurance: float
    attributes: Mapping[str, str]


_FIELDS = [field.name for field in fields(Facts)]
_SAMPLE = Facts(
    price=1.0,
    changed=False,
    part="main",
    site="north",
    pool="compute",
    start=datetime(2040, 1, 2, 9, tzinfo=UTC),
    end=datetime(2040, 1, 2, 10, tzinfo=UTC),
    wait=1.0,
    hours=1.0,
    quantity=1.0,
    assurance=0.99,
    attributes={},
)


class _Expression:
    """A compiled expression. Raises InvalidOffer for a mistake that a sample shows."""

    role: str

    def __init__(self, source: str) -> None:
        # Slow to load, and most requests have no expression.
        from cel.cel import compile as compile_cel

        if len(source) > LONGEST:
            raise self._mistake(f"has {len(source)} characters; the limit is {LONGEST}.")
        if loop := _LOOP.search(source):
            raise self._mistake(f'has the loop "{loop[1]}", and loops are not allowed.')
        try:
            self._program = compile_cel(source.strip())
        except ValueError as error:
            cause = re.search(
                r"ERROR: <input>:(\d+):(\d+): (.*?)( expecting .*)?$", str(error), re.M
            )
            where = f" at line {cause[1]}, column {cause[2]}: {cause[3]:.120}" if cause else ""
            raise self._mistake(
                f"is not valid CEL{where}. Write it like price < 10.0 && site == 'north'."
            ) from None
        self._check_names()
        # Any word might name an attribute, and a missing one would hide what is done with it.
        sample = replace(_SAMPLE, attributes=dict.fromkeys(re.findall(r"[\w-]+", source), "1"))
        value = self._value(sample, strict="attributes" not in self._program.variables())
        if value is not None:
            self._read(value)

    def _check_names(self) -> None:
        for name in self._program.variables():
            if name not in _FIELDS:
                hint = did_you_mean(name, _FIELDS) or " Put text in quotes."
                raise self._mistake(f'has the unknown field "{name}".{hint}')
        for name in self._program.functions():
            # The names of operators start with a sign.
            if name[0].isalpha() and name not in _FUNCTIONS:
                raise self._mistake(
                    f'has the unknown function "{name}". The functions are has, '
                    f"{', '.join(_FUNCTIONS)}."
                )

    def _value(self, facts: Facts, *, strict: bool = False) -> object:
        """Evaluate the expression. Return None if it has no value, as for a missing attribute."""
        try:
            return self._program.execute({**vars(facts), "attributes": dict(facts.attributes)})
        except TypeError:
            raise self._mistake(f"mixes values of different types. {_TYPES}") from None
        except (LookupError, ArithmeticError, RuntimeError, ValueError) as error:
            if strict:
                raise self._mistake(
                    f"cannot be worked out: {str(error).rstrip('.'):.200}."
                ) from None
            return None

    def _read(self, value: object) -> object:
        raise NotImplementedError

    def _mistake(self, cause: str) -> InvalidOffer:
        return InvalidOffer(f"The {self.role} {cause} The fields are {', '.join(_FIELDS)}.")


class Filter(_Expression):
    role = "filter"

    def passes(self, facts: Facts) -> bool:
        value = self._value(facts)
        return value is not None and self._read(value)

    def _read(self, value: object) -> bool:
        if not isinstance(value, bool):
            raise self._mistake("must be true or false, like price < 10.0.")
        return value


class Rank(_Expression):
    role = "rank"

    def of(self, facts: Facts) -> tuple[bool, tuple[float, ...]]:
        """Return a sort key: lowest first, and last what has no value."""
        value = self._value(facts)
        return (True, ()) if value is None else (False, self._read(value))

    def _read(self, value: object) -> tuple[float, ...]:
        return tuple(map(self._number, value if isinstance(value, list) else [value]))

    def _number(self, value: object) -> float:
        match value:
            case datetime():
                return value.timestamp()
            case timedelta():
                return value.total_seconds()
            case int() | float():
                return math.inf if math.isnan(value) else value
        raise self._mistake(
            "must be a number, a time, true or false, or a list of those, like [changed, price]."
        )
