"""Stored negotiations, each with its whole tree of offers."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy import bindparam, func, select

from quartermaster.model.agreements.negotiations import Negotiation, Proposal
from quartermaster.model.time.instants import MICROSECOND, to_instant
from quartermaster.store.documents import PROPOSAL
from quartermaster.store.tables import Repository, UtcTime, metadata

negotiations = sa.Table(
    "negotiations",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("expires_at", UtcTime, nullable=False),
    sa.Column("agreement", sa.Text),
    sa.Column("rounds", sa.Integer, nullable=False),
    sa.Column("committed", sa.Text),
    sa.Column("commit_id", sa.Text),
    sa.Index("negotiations_by_tenant", "tenant", "expires_at"),
)

proposals = sa.Table(
    "proposals",
    metadata,
    sa.Column("negotiation", sa.Text, sa.ForeignKey("negotiations.key"), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("round", sa.Integer, nullable=False),
    sa.Column("place", sa.Integer, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    # These two are microseconds since 1970, so that any database can add up their differences.
    sa.Column("made_at", sa.BigInteger, nullable=False),
    # When its hold ends or ended. Null if it held nothing, or if the negotiation led to a deal.
    sa.Column("held_until", sa.BigInteger),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("proposals_by_hold", "tenant", "held_until", "made_at"),
)

_THIS = negotiations.c.key == bindparam("of")
_GET, _UPDATE = select(negotiations).where(_THIS), negotiations.update().where(_THIS)
_ADD = negotiations.insert()
_OPEN = select(func.count()).where(
    negotiations.c.tenant == bindparam("tenant"),
    negotiations.c.expires_at > bindparam("now"),
    negotiations.c.committed.is_(None),
)
_IN_IT = proposals.c.negotiation == bindparam("of")
_TREE = select(proposals.c.document).where(_IN_IT).order_by(proposals.c.round, proposals.c.place)
_ONE = select(proposals.c.document).where(_IN_IT, proposals.c.id == bindparam("id"))
_PROPOSE = proposals.insert()
_RECENT = proposals.c.tenant == bindparam("tenant"), proposals.c.held_until > bindparam("since")
_HOLDS = (
    select(proposals.c.made_at, proposals.c.held_until)
    .where(*_RECENT)
    .distinct()
    .order_by(proposals.c.made_at)
)
_HOLDING = select(
    func.count(), func.coalesce(func.sum(proposals.c.held_until - proposals.c.made_at), 0)
).where(*_RECENT)
_END_HOLDS = proposals.update().where(_IN_IT, proposals.c.held_until > bindparam("now"))


class NegotiationRepository(Repository):
    def add(self, negotiation: Negotiation) -> None:
        self._connection.execute(_ADD, vars(negotiation))

    def get(self, key: str) -> Negotiation | None:
        row = self._connection.execute(_GET, {"of": key}).first()
        return Negotiation(**row._asdict()) if row else None

    def open_count(self, tenant: str, now: datetime) -> int:
        return self._connection.execute(_OPEN, {"tenant": tenant, "now": now}).scalar_one()

    def tree(self, key: str) -> list[Proposal]:
        return list(map(PROPOSAL.read, self._connection.scalars(_TREE, {"of": key})))

    def proposal(self, key: str, id: str) -> Proposal | None:
        document = self._connection.scalar(_ONE, {"of": key, "id": id})
        return PROPOSAL.read(document) if document else None

    def add_round(self, negotiation: Negotiation, made: Sequence[Proposal], now: datetime) -> None:
        key, number = negotiation.key, negotiation.rounds + 1
        rows = [
            {
                "negotiation": key,
                "id": p.id,
                "round": number,
                "place": place,
                "made_at": to_instant(now),
                "tenant": negotiation.tenant,
                "document": PROPOSAL.write(p),
                "held_until": to_instant(p.expires_at) if p.by_site and p.expires_at else None,
            }
            for place, p in enumerate(made)
        ]
        self._connection.execute(_PROPOSE, rows)
        self._connection.execute(_UPDATE, {"of": key, "rounds": number})

    def live_holds(self, tenant: str, now: datetime) -> int:
        live = {"tenant": tenant, "since": to_instant(now)}
        return int(self._connection.execute(_HOLDING, live).one()[0])

    def held_idly(self, tenant: str, since: datetime, now: datetime, at_least: timedelta) -> bool:
        """Return whether the tenant held capacity for this long in the span without booking."""
        counted_to, last, enough = to_instant(since), to_instant(now), at_least // MICROSECOND
        recent = {"tenant": tenant, "since": counted_to}
        if self._connection.execute(_HOLDING, recent).one()[1] < enough:
            return False
        idle = 0
        for start, end in self._connection.execute(_HOLDS, recent):
            idle += max(min(end, last) - max(start, counted_to), 0)
            counted_to = max(counted_to, end)
        return idle >= enough

    def end_holds(self, key: str, now: datetime, only: str | None = None) -> None:
        update = _END_HOLDS if only is None else _END_HOLDS.where(proposals.c.id == only)
        self._connection.execute(
            update, {"of": key, "now": to_instant(now), "held_until": to_instant(now)}
        )

    def terminate(self, key: str, now: datetime) -> None:
        self.end_holds(key, now)
        self._connection.execute(_UPDATE, {"of": key, "expires_at": now})

    def commit(self, key: str, proposal: str, commit_id: str | None) -> None:
        self._connection.execute(proposals.update().where(_IN_IT), {"of": key, "held_until": None})
        self._connection.execute(
            _UPDATE, {"of": key, "committed": proposal, "commit_id": commit_id}
        )
