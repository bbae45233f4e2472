"""The sites' offers behind each acceptable offer that a broker has made."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import select

from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, metadata

# The site name that stands for the broker's own pools.
LOCAL_SITE = ""


@dataclass(frozen=True)
class PeerOffer:
    """One site's offer, under the id that it has there, with the tenant's own names put back."""

    site: str
    proposal: Proposal
    # The key of the negotiation at the peer.
    negotiation: str = ""
    # For a change, the version of the broker's agreement that it changes.
    version: int | None = None
    # And from when the site's new price counts.
    made_at: datetime | None = None


forwarded_offers = sa.Table(
    "passed_offers",
    metadata,
    sa.Column("negotiation", sa.Text, sa.ForeignKey("negotiations.key"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)

_OFFERS = JsonFormat(TypeAdapter(tuple[PeerOffer, ...]))


class ForwardedOfferRepository(Repository):
    def add(self, negotiation: str, id: str, offers: tuple[PeerOffer, ...]) -> None:
        row = {"negotiation": negotiation, "id": id, "document": _OFFERS.write(offers)}
        self._connection.execute(forwarded_offers.insert(), row)

    def of(self, negotiation: str) -> dict[str, tuple[PeerOffer, ...]]:
        """Return the sites' offers in a negotiation, by the id of the broker's offer."""
        query = select(forwarded_offers).where(forwarded_offers.c.negotiation == negotiation)
        return {row.id: _OFFERS.read(row.document) for row in self._connection.execute(query)}

    def remove(self, negotiation: str, only: str | None = None) -> None:
        delete = forwarded_offers.delete().where(forwarded_offers.c.negotiation == negotiation)
        self._connection.execute(delete.where(forwarded_offers.c.id == only) if only else delete)
