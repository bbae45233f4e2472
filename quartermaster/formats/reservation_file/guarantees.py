"""Guarantees as a tenant writes them, in flags or under [guarantees] in a reservation file."""

import re
from datetime import timedelta
from decimal import Decimal

from quartermaster.formats.parsing.times import parse_length
from quartermaster.formats.toml import Section, Typed
from quartermaster.model.delivery.guarantees import (
    Availability,
    Guarantee,
    Months,
    Penalty,
    StartDelay,
)
from quartermaster.model.errors import InvalidOffer

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_SHARE = re.compile(rf"{_NUMBER}\s*(%?)")
_PENALTY = re.compile(rf"{_NUMBER}\s*(?!per\b)([a-z]+)?(?:\s*(?:\bper\b|/)\s*(.+))?", re.I)
_COUNTED = re.compile(r"(\d{1,9})\s*(month|occurrence)s?", re.I)


class GuaranteeSection(Section):
    min_availability: Typed | None = None
    max_start_delay: Typed | None = None
    penalty: Typed | None = None

    def guarantees(self) -> list[Guarantee]:
        objectives: dict[str, Availability | StartDelay] = {}
        if self.min_availability is not None:
            objectives["availability"] = Availability(_share(self.min_availability))
        if self.max_start_delay is not None:
            delay = parse_length(self.max_start_delay, "The start delay")
            objectives["start-delay"] = StartDelay(delay)
        penalty = None if self.penalty is None else _penalty(self.penalty)
        if penalty and not objectives:
            raise InvalidOffer(
                "A penalty needs a guarantee. Add a minimum availability or a maximum start delay."
            )
        return [Guarantee(name, goal, penalty=penalty) for name, goal in objectives.items()]


def _share(text: str) -> float:
    if not (match := _SHARE.fullmatch(text.strip())):
        raise InvalidOffer(
            f"The availability {text[:80]!r} is not understood. Write 0.999 or 99.9%."
        )
    return float(Decimal(match[1]) / (100 if match[2] else 1))


def _penalty(text: str) -> Penalty:
    if not (match := _PENALTY.fullmatch(text.strip())):
        raise InvalidOffer(
            f"The penalty {text[:80]!r} is not understood. Write it like 50, '12.50 EUR' or "
            "'50 EUR per 7d', with no thousands separator."
        )
    amount, currency, interval = match.groups()
    return Penalty(Decimal(amount), currency, _interval(interval) if interval else Penalty.interval)


def _interval(text: str) -> timedelta | Months | int:
    if text.isalpha():
        text = f"1 {text}"
    if counted := _COUNTED.fullmatch(text):
        return Months(int(counted[1])) if counted[2].lower() == "month" else int(counted[1])
    return parse_length(text, "The penalty's interval")
