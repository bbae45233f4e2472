"""Units that convert into each other. Any other word, like `nodes`, converts only to itself."""

import re
from decimal import Decimal
from fractions import Fraction

from quartermaster.model.errors import InvalidOffer

_PREFIXES = {
    "": 1,
    "K": 1000,
    **{letter: 1000**power for power, letter in enumerate("kMGTPE", start=1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)},
}
# Letter case matters here: a Gb is an eighth of a GB.
_BASES = {
    "B": ("data", 8),
    "b": ("data", 1),
    "bit": ("data", 1),
    "B/s": ("data rate", 8),
    "b/s": ("data rate", 1),
    "bit/s": ("data rate", 1),
    "bps": ("data rate", 1),
    "W": ("power", 1),
    "Hz": ("frequency", 1),
}
_SIZES = {
    prefix + base: (dimension, scale * size)
    for prefix, scale in _PREFIXES.items()
    for base, (dimension, size) in _BASES.items()
} | {
    "byte": ("data", 8),
    "core": ("processors", 1000),
    "millicore": ("processors", 1),
}


def _measure(units: str) -> tuple[str, int]:
    word = units.strip().lower().removesuffix("s")
    return _SIZES.get(units.strip()) or (_SIZES.get(word) if len(word) > 3 else None) or (word, 1)


def conversion(units: str | None, pool_units: str) -> Fraction:
    """Return how many of the pool's units make one of `units`."""
    if units is None or units == pool_units:
        return Fraction(1)
    dimension, size = _measure(units)
    pool_dimension, pool_size = _measure(pool_units)
    if dimension != pool_dimension:
        raise InvalidOffer(
            f'The units "{units}" do not convert to the pool\'s units, "{pool_units}". '
            "Leave the units out, or use ones of the same kind (letter case counts: GiB, Gbit/s)."
        )
    return Fraction(size, pool_size)


def format_amount(value: float) -> str:
    return f"{value:.15g}"


def describe_number(value: float) -> str:
    """Write a number for people: at most two decimals or, below 1, three digits."""
    rounded = round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")
    return f"{Decimal(format_amount(rounded + 0.0)):f}"


def describe_amount(amount: float, units: str) -> str:
    """Write an amount with its units: "1 node" and "2 nodes", but "1 Gbit/s" and "1 Mbps"."""
    return with_units(describe_number(amount), units)


def format_with_units(amount: float, units: str) -> str:
    """Like `describe_amount`, but with the digits of `format_amount`."""
    return with_units(format_amount(amount), units)


def with_units(number: str, units: str) -> str:
    """Add units to a number that is written already, in the singular after 1."""
    return f"{number} {_singular(units) if number == '1' else units}"


def _singular(units: str) -> str:
    if not re.fullmatch(r"[\w -]*[A-Za-z]{2}(?<!bp)(?<!op)(?<![su])s", units):
        return units
    return re.sub("(?<=[^aeiou])ies$", "ys", units)[:-1]
