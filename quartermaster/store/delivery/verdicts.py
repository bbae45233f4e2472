"""How far each guarantee has been judged, and the credits that violations have earned."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, func, literal, select

from quartermaster.model.delivery.guarantees import Credit, Verdict
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.documents import VERDICT
from quartermaster.store.tables import Repository, UtcTime, metadata

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("term", sa.Text, primary_key=True),
    # Counts changes, so that a judge who worked from an older row writes nothing.
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("open_since", UtcTime, nullable=False),
    # When the agreement was first ended. Its own ended_at moves if it is then destroyed.
    sa.Column("stopped_at", UtcTime),
    # Null once nothing is left to judge.
    sa.Column("due_at", UtcTime),
    sa.Column("document", sa.Text, nullable=False),
    sa.Index("verdicts_by_due_time", "due_at"),
)

credits = sa.Table(
    "credits",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("at", UtcTime, primary_key=True),
    sa.Column("term", sa.Text, primary_key=True),
    # As text, since SQLite has no exact decimals.
    sa.Column("amount", sa.Text, nullable=False),
    sa.Column("currency", sa.Text, nullable=False),
    sa.Index("credits_by_time", "at"),
)

# A verdict stays open this long after its end, in case a renewal was under way just then.
AFTERMATH = timedelta(seconds=30)
_VERDICTS_AT_ONCE = 1000
_LATELY = timedelta(minutes=10)


@dataclass(frozen=True)
class OpenVerdict:
    """One guarantee of one agreement. All before `open_since` has been judged."""

    agreement: str
    revision: int
    open_since: datetime
    stopped_at: datetime | None
    verdict: Verdict


class VerdictRepository(Repository):
    def open(self, key: str, terms: Iterable[str], now: datetime) -> None:
        """Start judging the guarantees that are new, and make the others due again."""
        self._make_due(key, now)
        known = self.of(key)
        row = {"agreement": key, "revision": 0, "open_since": now, "due_at": now}
        if rows := [
            row | {"term": term, "document": VERDICT.write(Verdict(term=term))}
            for term in terms
            if term not in known
        ]:
            self._connection.execute(verdicts.insert(), rows)

    def stop(self, key: str, now: datetime) -> None:
        first = func.coalesce(verdicts.c.stopped_at, literal(now, UtcTime))
        self._make_due(key, now, stopped_at=first)

    def of(self, key: str) -> dict[str, Verdict]:
        rows = self._connection.execute(select(verdicts).where(verdicts.c.agreement == key))
        return {row.term: VERDICT.read(row.document) for row in rows}

    def due(self, now: datetime) -> list[OpenVerdict]:
        waiting = select(verdicts).where(verdicts.c.due_at <= now).order_by(verdicts.c.due_at)
        # A termination time can be brought forward, past the time for which a verdict waits.
        ended = select(agreements.c.key).where(
            agreements.c.termination_time.between(now - _LATELY, now)
        )
        cut_short = select(verdicts).where(
            verdicts.c.agreement.in_(ended), verdicts.c.due_at > now + AFTERMATH
        )
        return [
            _open_verdict(row)
            for query in (waiting, cut_short)
            for row in self._connection.execute(query.limit(_VERDICTS_AT_ONCE))
        ]

    def advance(self, judged: OpenVerdict, due_at: datetime | None) -> bool:
        """Store the next revision. Return False if another server has done so."""
        update = verdicts.update().where(
            verdicts.c.agreement == judged.agreement,
            verdicts.c.term == judged.verdict.term,
            verdicts.c.revision == judged.revision - 1,
        )
        values = {"revision": judged.revision, "open_since": judged.open_since, "due_at": due_at}
        document = {"document": VERDICT.write(judged.verdict)}
        return bool(self._connection.execute(update, values | document).rowcount)

    def add_credit(self, credit: Credit) -> None:
        row = {name: getattr(credit, name) for name in ("agreement", "at", "term", "currency")}
        self._connection.execute(credits.insert(), row | {"amount": f"{credit.amount:f}"})

    def credited_after(self, tenant: str, time: datetime, currency: str) -> Decimal:
        query = (
            select(credits.c.amount)
            .join(agreements)
            .where(
                agreements.c.tenant == tenant, credits.c.at > time, credits.c.currency == currency
            )
        )
        return sum(map(Decimal, self._connection.scalars(query)), Decimal(0))

    def credits(self, since: datetime, until: datetime) -> list[Credit]:
        """Return the credits from `since` on and before `until`, oldest first."""
        query = (
            select(credits, agreements.c.tenant)
            .join(agreements)
            .where(credits.c.at >= since, credits.c.at < until)
            .order_by(credits.c.at, credits.c.agreement, credits.c.term)
        )
        rows = self._connection.execute(query)
        return [replace(Credit(**row._asdict()), amount=Decimal(row.amount)) for row in rows]

    def _make_due(self, key: str, now: datetime, **values: object) -> None:
        update = verdicts.update().where(verdicts.c.agreement == key)
        self._connection.execute(
            update.values(revision=verdicts.c.revision + 1, due_at=now, **values)
        )


def _open_verdict(row: Row[Any]) -> OpenVerdict:
    verdict = VERDICT.read(row.document)
    return OpenVerdict(row.agreement, row.revision, row.open_since, row.stopped_at, verdict)
