"""The sites' offers behind each acceptable offer that a broker has made."""

from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Column, Connection, ForeignKey, Table, Text, select

from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.store.documents import Format
from quartermaster.store.tables import metadata

# As the name of a site: the broker's own pools.
HOME = ""


@dataclass(frozen=True)
class PeerOffer:
    """One site's offer, under the id that it has there, with the tenant's own names put back."""

    site: str
    proposal: Proposal
    # The key of the negotiation at the peer.
    negotiation: str = ""
    # For a change, the version of the broker's agreement that it changes.
    version: int | None = None


passed_offers = Table(
    "passed_offers",
    metadata,
    Column("negotiation", Text, ForeignKey("negotiations.key"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("document", Text, nullable=False),
)

_TENDERS = Format(TypeAdapter(tuple[PeerOffer, ...]))


class ForwardedOfferRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, negotiation: str, id: str, tenders: tuple[PeerOffer, ...]) -> None:
        row = {"negotiation": negotiation, "id": id, "document": _TENDERS.write(tenders)}
        self._connection.execute(passed_offers.insert(), row)

    def of(self, negotiation: str) -> dict[str, tuple[PeerOffer, ...]]:
        """By the id of the broker's offer."""
        query = select(passed_offers).where(passed_offers.c.negotiation == negotiation)
        return {row.id: _TENDERS.read(row.document) for row in self._connection.execute(query)}

    def remove(self, negotiation: str, only: str | None = None) -> None:
        delete = passed_offers.delete().where(passed_offers.c.negotiation == negotiation)
        self._connection.execute(delete.where(passed_offers.c.id == only) if only else delete)
