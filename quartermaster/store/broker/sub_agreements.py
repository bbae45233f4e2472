"""A broker's log: each agreement that it has, may have or must give up at a peer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, select

from quartermaster.model.agreements.negotiations import Proposal
from quartermaster.model.agreements.parts import Part
from quartermaster.model.billing.prices import Price
from quartermaster.model.peers import Preference
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.broker.forwarded_offers import ForwardedOfferRepository, PeerOffer
from quartermaster.store.broker.peers import PeerRepository
from quartermaster.store.documents import JsonFormat
from quartermaster.store.tables import Repository, UtcTime, metadata


class Step(StrEnum):
    # Nothing is decided, and whatever the peer has is short-lived.
    HOLDING = "holding"
    COMMITTING = "committing"
    BOOKED = "booked"
    # The peer no longer keeps it as it was agreed.
    LOST = "lost"
    RELEASING = "releasing"


@dataclass(frozen=True)
class Amendment:
    """A change being committed: the broker's offer, and the site's offer (`tender`) behind it."""

    negotiation: str
    commit_id: str | None
    proposal: Proposal
    tender: PeerOffer
    # The person who asked for it.
    actor: str | None = None


@dataclass(frozen=True, kw_only=True)
class SubAgreement:
    # Its AgreementId at the peer.
    id: str
    # The key that the broker's agreement has, or will have once it is decided.
    booking: str
    tenant: str
    agreement_id: str
    peer: str
    step: Step
    # Before then, the recovery task leaves it alone.
    due_at: datetime
    parts: tuple[Part, ...]
    # When the peer drops it unless it is committed.
    held_until: datetime
    # Of the peer's agreement.
    key: str | None = None
    version: int = 1
    sites: Mapping[str, str] = field(default_factory=dict, hash=False)
    # In the peer's currency.
    price: Price | None = None
    preference: Preference | None = None
    # It waits for an approval at the peer.
    pending: bool = False
    decided: bool = False
    # A commit was acknowledged, of this sub-agreement or of the one that it replaces.
    confirmed: bool = False
    # The termination time that the peer was last given.
    until: datetime | None = None
    # The peer was searched for it in vain, so only a request that is still under way can make it.
    absent: bool = False
    # A change that the peer may have made.
    change: Amendment | None = None
    problem: str | None = None
    silent_since: datetime | None = None

    @property
    def names(self) -> set[str]:
        return {part.name for part in self.parts}


# No foreign key: a row is there before its agreement, and must outlast it until it is released.
subs = sa.Table(
    "legs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("booking", sa.Text, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("agreement_id", sa.Text, nullable=False),
    sa.Column("step", sa.Text, nullable=False),
    sa.Column("due_at", UtcTime, nullable=False),
    sa.Column("until", UtcTime),
    sa.Column("problem", sa.Text),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("legs_by_booking", "booking"),
    sa.Index("legs_by_agreement_id", "tenant", "agreement_id"),
    sa.Index("legs_by_due_time", "due_at"),
)

_SUB_AGREEMENT = JsonFormat(TypeAdapter(SubAgreement))
_AT_ONCE = 200
# The broker's agreement has ended or been renewed, and the peer has not been told yet.
_OUT_OF_SYNC = (subs.c.step == Step.BOOKED) & select(agreements).where(
    agreements.c.key == subs.c.booking,
    agreements.c.ended_at.is_not(None)
    | agreements.c.termination_time.is_distinct_from(subs.c.until),
).exists()


class SubAgreementRepository(Repository):
    """Writers hold the lock of the sub-agreement's tenant."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.peers, self.offers = PeerRepository(connection), ForwardedOfferRepository(connection)

    def put(self, sub: SubAgreement) -> None:
        row = {c.name: getattr(sub, c.name) for c in subs.c if c.name != "document"}
        self.remove(sub.id)
        self._connection.execute(subs.insert(), row | {"document": _SUB_AGREEMENT.write(sub)})

    def remove(self, id: str) -> None:
        self._connection.execute(subs.delete().where(subs.c.id == id))

    def get(self, id: str) -> SubAgreement | None:
        return next(iter(self._where(subs.c.id == id)), None)

    def of(self, booking: str) -> list[SubAgreement]:
        """Return the sub-agreements that make up the broker's agreement now."""
        others = Step.HOLDING, Step.RELEASING
        return self._where((subs.c.booking == booking) & subs.c.step.not_in(others))

    def at(self, peer: str) -> list[SubAgreement]:
        """Return the sub-agreements that a peer keeps for the broker's agreements."""
        kept = self._where(subs.c.step.in_((Step.COMMITTING, Step.BOOKED)))
        return [sub for sub in kept if sub.peer == peer]

    def undecided(self, tenant: str, agreement_id: str) -> list[SubAgreement]:
        same = (subs.c.tenant == tenant) & (subs.c.agreement_id == agreement_id)
        return self._where(same & (subs.c.step == Step.HOLDING))

    def unsettled(self) -> list[SubAgreement]:
        return self._where((subs.c.step != Step.BOOKED) | _OUT_OF_SYNC)

    def due(self, now: datetime) -> list[SubAgreement]:
        """Return the sub-agreements that need attention, with routine checks last."""
        is_due = (subs.c.due_at <= now) | (subs.c.problem.is_(None) & _OUT_OF_SYNC)
        can_wait = subs.c.step.in_((Step.BOOKED, Step.LOST)) & ~_OUT_OF_SYNC
        query = select(subs.c.document).where(is_due).order_by(can_wait, subs.c.due_at)
        return list(map(_SUB_AGREEMENT.read, self._connection.scalars(query.limit(_AT_ONCE))))

    def resting(self, now: datetime) -> list[SubAgreement]:
        """Return the booked sub-agreements that have no problem and are not yet due."""
        is_well = (subs.c.step == Step.BOOKED) & subs.c.problem.is_(None)
        return self._where(is_well & (subs.c.due_at > now))

    def any(self) -> bool:
        return self._connection.scalar(select(subs.c.id).limit(1)) is not None

    def _where(self, condition: ColumnElement[bool]) -> list[SubAgreement]:
        query = select(subs.c.document).where(condition).order_by(subs.c.id)
        return list(map(_SUB_AGREEMENT.read, self._connection.scalars(query)))
