"""A part's requirements on a pool's attributes, and zone rules between parts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from quartermaster.model.errors import InvalidOffer
from quartermaster.model.limits import check_label
from quartermaster.model.units import conversion

ZONE = "zone"


@dataclass(frozen=True)
class Requirement:
    """A test of one attribute of a pool. Amounts are written like "256 GiB" or "8"."""

    attribute: str
    value: str
    test: Literal["equals", "atLeast", "atMost"] = "equals"

    def __post_init__(self) -> None:
        check_label(self.attribute, "The name of an attribute")
        check_label(self.value, f'The value of the attribute "{self.attribute}"')
        if self.test != "equals" and _amount(self.value) is None:
            raise InvalidOffer(
                f'The attribute "{self.attribute}" must be {self.test} "{self.value}", which is '
                'no amount. Write it like "8" or "256 GiB".'
            )

    def __str__(self) -> str:
        sign = {"equals": "=", "atLeast": ">=", "atMost": "<="}[self.test]
        return f"{self.attribute} {sign} {self.value}"

    def is_met_by(self, attributes: Mapping[str, str]) -> bool:
        offered = attributes.get(self.attribute)
        if offered is None:
            return False
        asked, has = _amount(self.value), _amount(offered)
        if asked is None or has is None:
            return self.test == "equals" and offered.casefold() == self.value.casefold()
        try:
            wanted = asked[0] * conversion(asked[1] or None, has[1])
        except InvalidOffer:
            return False
        ordered = {"equals": False, "atLeast": has[0] > wanted, "atMost": has[0] < wanted}
        return ordered[self.test] or math.isclose(has[0], wanted)


def _amount(text: str) -> tuple[float, str] | None:
    units = text.strip().lstrip("0123456789.")
    try:
        return float(text.strip().removesuffix(units)), units.strip()
    except ValueError:
        return None


@dataclass(frozen=True)
class ZoneRule:
    """The named parts go to pools whose `zone` attributes are all the same, or all different."""

    relation: Literal["same", "different"]
    parts: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.parts)) != len(self.parts) or len(self.parts) < 2:
            raise InvalidOffer("A zone rule must name two or more parts, each once.")

    def __str__(self) -> str:
        where = "the same zone" if self.relation == "same" else "different zones"
        return f"{' and '.join(self.parts)} in {where}"

    def allows(self, zones: Mapping[str, str | None]) -> bool:
        """Whether the parts placed so far obey it. A pool without a zone never does."""
        used = [zones[name] for name in self.parts if name in zones]
        obeys = len(set(used)) <= 1 if self.relation == "same" else len(set(used)) == len(used)
        return None not in used and obeys
