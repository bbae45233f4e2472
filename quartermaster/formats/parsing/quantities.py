"""Quantities as people type them: `4`, `1.5 TB`, `2..8`, `2:0.95, 8:0.05`, `normal(4, 1)`."""

import re
from contextlib import suppress
from dataclasses import fields
from typing import Literal

from quartermaster.model.agreements.parts import Follow
from quartermaster.model.agreements.quantities import (
    Constant,
    LogNormal,
    Normal,
    Pmf,
    Poisson,
    Quantity,
    Range,
    Uniform,
)
from quartermaster.model.errors import InvalidOffer
from quartermaster.model.units import format_amount

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_POINT = rf"{_NUMBER}\s*:\s*{_NUMBER}"
_PAIR = rf"\s*\(\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\)"
_FORMS = {
    Pmf: rf"{_POINT}(?:\s*,\s*{_POINT})*",
    Range: rf"{_NUMBER}\s*\.\.\s*{_NUMBER}",
    Normal: f"normal{_PAIR}",
    LogNormal: f"log-?normal{_PAIR}",
    Uniform: f"uniform{_PAIR}",
    Poisson: rf"poisson\s*\(\s*{_NUMBER}\s*\)",
    Constant: _NUMBER,
}


def parse_quantity(text: str) -> Quantity:
    for kind, form in _FORMS.items():
        if match := re.fullmatch(rf"((?>{form}))\s*([^\W\d][\w/ -]*)?", text.strip(), re.I):
            numbers = [float(n) for n in re.findall(_NUMBER, match[1].replace("..", " "))]
            values = (
                [tuple(zip(numbers[::2], numbers[1::2], strict=True))] if kind is Pmf else numbers
            )
            quantity: Quantity = kind(*values, units=match[2])
            return quantity
    raise InvalidOffer(
        f"The quantity {text[:80]!r} is not understood. Write it like 4, 1.5 TB, 2..8 (a range), "
        "2:0.95,8:0.05 (value:probability), normal(4,1), lognormal(4,1), uniform(2,6) or "
        "poisson(3), with no thousands separator."
    )


def parse_ceiling(text: str) -> Constant | Literal["off"]:
    """Read how far a part follows its usage: one amount, or "off"."""
    if text.strip().lower() == "off":
        return "off"
    with suppress(InvalidOffer):
        if isinstance(ceiling := parse_quantity(text), Constant) and ceiling.value:
            return ceiling
    raise InvalidOffer(
        f"{text[:80]!r} is no ceiling to follow usage up to. Give one amount above 0, like 16 or "
        '"2 TB", or "off".'
    )


def format_follow(follow: Follow) -> str:
    budget = "" if follow.budget is None else f", within {follow.budget:f} {follow.currency}"
    return f"its usage, up to {format_quantity(follow.ceiling)}{budget}"


def format_quantity(quantity: Quantity) -> str:
    match quantity:
        case Constant(value):
            text = format_amount(value)
        case Range(low, high):
            text = f"{format_amount(low)}..{format_amount(high)}"
        case Pmf(points):
            text = ", ".join(":".join(map(format_amount, point)) for point in points)
        case _:
            values = (getattr(quantity, f.name) for f in fields(quantity) if not f.kw_only)
            text = f"{quantity.kind}({', '.join(map(format_amount, values))})"
    return f"{text} {quantity.units}" if quantity.units else text
