"""Values as the JSON that the database holds.

The model's field names are part of this format: a new field needs a default, and a renamed one
needs a migration.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.choices import Foreign
from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.agreements.parts import Part, Term
from quartermaster.model.agreements.requirements import ZoneRule
from quartermaster.model.billing.prices import Price
from quartermaster.model.delivery.guarantees import Verdict
from quartermaster.model.notifications import AddressedNotice, Decision, Endpoint
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings

Value = TypeVar("Value")


class JsonFormat(Generic[Value]):
    def __init__(self, adapter: TypeAdapter[Value]) -> None:
        self._adapter = adapter

    def write(self, value: Value) -> str:
        return self._adapter.dump_json(value).decode()

    def read(self, text: str) -> Value:
        return self._adapter.validate_json(text)


@dataclass(frozen=True)
class Terms:
    parts: tuple[Part, ...]
    ignored: tuple[Part, ...]
    zone_rules: tuple[ZoneRule, ...]
    foreign: tuple[Foreign, ...]
    price: Price | None = None
    bid: Price | None = None
    sites: Mapping[str, str] = field(default_factory=dict)


POOL = JsonFormat(TypeAdapter(Pool))
PART = JsonFormat(TypeAdapter(Part))
TERMS = JsonFormat(TypeAdapter(Terms))
PROPOSAL = JsonFormat(TypeAdapter(Proposal))
SETTINGS = JsonFormat(TypeAdapter(Settings))
ENDPOINT = JsonFormat(TypeAdapter(Endpoint))
DECISION = JsonFormat(TypeAdapter(Decision))
NOTICE = JsonFormat(TypeAdapter(AddressedNotice))
VERDICT = JsonFormat(TypeAdapter(Verdict))
_OFFER = TypeAdapter(Offer)
OFFER = JsonFormat(_OFFER)
# A guarantee only repeats what its Foreign says, at any depth of choices.
_IN_OPTION: dict[str, Any] = {"foreign": {"__all__": {"guarantee"}}}
_IN_OPTION["choices"] = {"__all__": {"options": {"__all__": _IN_OPTION}}}
_UNDIGESTED: dict[str, Any] = _IN_OPTION | {
    "foreign": {"__all__": {"xml", "guarantee"}},
    "names_template": True,
}


def digest(offer: Offer) -> str:
    """Return a hash of the offer. Defaults are left out, so a new field changes no old digest."""
    kinds = "".join(
        level.quantity.kind for part in offer.tree.every_part() for level in part.levels
    )
    if moving := [(p.trend, p.spikes) for p in offer.tree.every_part() if p.from_now]:
        tree = offer.tree.with_each(_at_any_time)
        offer, kinds = replace(offer, parts=tree.parts, choices=tree.choices), f"{kinds}{moving}"
    text = _OFFER.dump_json(offer, exclude_defaults=True, exclude=_UNDIGESTED)
    return hashlib.sha256(text + kinds.encode()).hexdigest()


def _at_any_time(part: Part) -> Part:
    """Take out the time at which a part from now was asked for, so that a repeat is equal.

    Its trend and spikes would be invalid at the other start, so they are hashed apart.
    """
    if not part.from_now:
        return part
    start = datetime.min.replace(tzinfo=UTC)
    end = start + (part.end - part.start) if part.end and Term.END in part.from_now else part.end
    return replace(part, start=start, end=end, trend=None, spikes=())
