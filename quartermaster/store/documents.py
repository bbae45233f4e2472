"""Values as the JSON that the database holds.

The model's field names are part of this format: a new field needs a default, and a renamed one
needs a migration.
"""

import hashlib
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from quartermaster.model.agreements import Offer
from quartermaster.model.parts import Part
from quartermaster.model.pools import Pool

Value = TypeVar("Value")


class Format(Generic[Value]):
    def __init__(self, adapter: TypeAdapter[Value]) -> None:
        self._adapter = adapter

    def write(self, value: Value) -> str:
        return self._adapter.dump_json(value).decode()

    def read(self, text: str) -> Value:
        return self._adapter.validate_json(text)


POOL = Format(TypeAdapter(Pool))
PART = Format(TypeAdapter(Part))
PARTS = Format(TypeAdapter(tuple[Part, ...]))
_OFFER = TypeAdapter(Offer)


def digest(offer: Offer) -> str:
    """Equal for equal offers. Defaults are left out, so that a new field changes no old digest."""
    kinds = "".join(interval.quantity.kind for part in offer.parts for interval in part.intervals)
    text = _OFFER.dump_json(offer, exclude_defaults=True)
    return hashlib.sha256(text + kinds.encode()).hexdigest()
