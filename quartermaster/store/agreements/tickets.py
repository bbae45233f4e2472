"""Stored tickets. Each keeps its hold in a negotiation of its own, whose key nobody is told."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import literal, select

from quartermaster.model.time.instants import to_instant
from quartermaster.store.agreements.negotiations import negotiations, proposals
from quartermaster.store.tables import Repository, metadata

tickets = sa.Table(
    "tickets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, sa.ForeignKey("negotiations.key"), nullable=False),
    sa.Column("keeper", sa.Text, sa.ForeignKey("negotiations.key"), nullable=False),
    sa.Column("proposal", sa.Text, nullable=False),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Index("tickets_by_source", "source", unique=True),
    sa.Index("tickets_by_keeper", "keeper", unique=True),
)


@dataclass(frozen=True)
class StoredTicket:
    id: str
    # The keys of the negotiation that made the offer, and of the one that keeps its hold.
    source: str
    keeper: str
    proposal: str
    holder: str


class TicketRepository(Repository):
    def add(self, ticket: StoredTicket, now: datetime) -> None:
        """Store a ticket. Copy the source's holds to the keeper, and end all but the ticket's."""
        self._connection.execute(tickets.insert(), vars(ticket))
        copied = [column for column in proposals.c if column is not proposals.c.negotiation]
        held = select(literal(ticket.keeper), *copied).where(
            proposals.c.negotiation == ticket.source, proposals.c.held_until.is_not(None)
        )
        self._connection.execute(
            proposals.insert().from_select([proposals.c.negotiation, *copied], held)
        )
        others = proposals.update().where(
            proposals.c.negotiation == ticket.keeper,
            proposals.c.id != ticket.proposal,
            proposals.c.held_until > to_instant(now),
        )
        self._connection.execute(others.values(held_until=to_instant(now)))

    def made_from(self, source: str) -> StoredTicket | None:
        row = self._connection.execute(select(tickets).where(tickets.c.source == source)).first()
        return StoredTicket(**row._asdict()) if row else None

    def lock(self, id: str) -> StoredTicket | None:
        """Lock and return a ticket, so that attempts to redeem it take turns."""
        query = select(tickets).where(tickets.c.id == id).with_for_update()
        row = self._connection.execute(query).first()
        return StoredTicket(**row._asdict()) if row else None

    def hand_over(self, ticket: StoredTicket, tenant: str) -> None:
        keeper = negotiations.update().where(negotiations.c.key == ticket.keeper)
        self._connection.execute(keeper.values(tenant=tenant))
