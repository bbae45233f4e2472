"""Stored tickets. Each keeps its hold in a negotiation of its own, whose key nobody is told."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Column, Connection, ForeignKey, Index, Table, Text, literal, select

from quartermaster.model.time.instants import to_instant
from quartermaster.store.tables import metadata, negotiations, proposals

tickets = Table(
    "tickets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, ForeignKey("negotiations.key"), nullable=False),
    Column("keeper", Text, ForeignKey("negotiations.key"), nullable=False),
    Column("proposal", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Index("tickets_by_source", "source", unique=True),
    Index("tickets_by_keeper", "keeper", unique=True),
)


@dataclass(frozen=True)
class StoredTicket:
    """What the site keeps of a ticket."""

    id: str
    # The keys of the negotiation that made the offer, and of the one that keeps its hold.
    source: str
    keeper: str
    proposal: str
    holder: str


class TicketRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, stub: StoredTicket, now: datetime) -> None:
        """The keeper takes over the source's record of holding, with only this hold still live."""
        self._connection.execute(tickets.insert(), vars(stub))
        copied = [column for column in proposals.c if column is not proposals.c.negotiation]
        held = select(literal(stub.keeper), *copied).where(
            proposals.c.negotiation == stub.source, proposals.c.held_until.is_not(None)
        )
        self._connection.execute(
            proposals.insert().from_select([proposals.c.negotiation, *copied], held)
        )
        others = proposals.update().where(
            proposals.c.negotiation == stub.keeper,
            proposals.c.id != stub.proposal,
            proposals.c.held_until > to_instant(now),
        )
        self._connection.execute(others.values(held_until=to_instant(now)))

    def made_from(self, source: str) -> StoredTicket | None:
        row = self._connection.execute(select(tickets).where(tickets.c.source == source)).first()
        return StoredTicket(**row._asdict()) if row else None

    def lock(self, id: str) -> StoredTicket | None:
        """Those who redeem one ticket take turns from here."""
        query = select(tickets).where(tickets.c.id == id).with_for_update()
        row = self._connection.execute(query).first()
        return StoredTicket(**row._asdict()) if row else None

    def hand_over(self, stub: StoredTicket, tenant: str) -> None:
        keeper = negotiations.update().where(negotiations.c.key == stub.keeper)
        self._connection.execute(keeper.values(tenant=tenant))
