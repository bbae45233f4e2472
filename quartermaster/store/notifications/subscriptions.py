"""Stored subscriptions, and which termination times each has been told of."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Row, Select, bindparam, exists, func, or_, select

from quartermaster.model.agreements.agreement import State
from quartermaster.model.notifications import Event, Subscription
from quartermaster.store.accounts.accounts import accounts
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.documents import ENDPOINT
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import Repository, UtcTime, metadata

subscriptions = sa.Table(
    "subscriptions",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, sa.ForeignKey("accounts.name"), nullable=False),
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key")),
    sa.Column("endpoint", sa.Text, nullable=False),
    sa.Column("events", sa.JSON, nullable=False),
    sa.Column("until", UtcTime, nullable=False),
    # Termination times up to here need no more telling.
    sa.Column("told_until", UtcTime, nullable=False),
    sa.Index("subscriptions_by_tenant", "tenant", "until"),
    sa.Index("subscriptions_by_agreement", "agreement"),
)

told = sa.Table(
    "told_terminations",
    metadata,
    sa.Column("agreement", sa.Text, sa.ForeignKey("agreements.key"), primary_key=True),
    sa.Column("subscription", sa.Text, sa.ForeignKey("subscriptions.key"), primary_key=True),
    sa.Column("termination_time", UtcTime, primary_key=True),
    # False: it was only warned.
    sa.Column("passed", sa.Boolean, primary_key=True),
    sa.Index("told_by_subscription", "subscription", "termination_time"),
)


_NOW = bindparam("now", type_=UtcTime)
_LIVE = subscriptions.c.until > _NOW
_LISTENING = (
    select(subscriptions)
    .join(accounts, accounts.c.name == subscriptions.c.tenant)
    .where(_LIVE, ~accounts.c.disabled)
)
_OF_ALL = subscriptions.c.agreement.is_(None)
_TO_AGREEMENT = Precompiled(
    _LISTENING.where(
        subscriptions.c.tenant == bindparam("tenant"),
        _OF_ALL | (subscriptions.c.agreement == bindparam("agreement")),
    )
)
_NOT_ENDED = agreements.c.state.in_([state.value for state in State if state.holds_capacity])
_TERMINATIONS_AT_ONCE = 200
# Far more than a transaction lasts, or than the clocks of two servers differ.
_MARGIN = timedelta(minutes=10)


@dataclass(frozen=True)
class Termination:
    """A termination time that is near or past, and a subscription not yet notified of it."""

    subscription: Subscription
    agreement: str
    time: datetime
    passed: bool


class SubscriptionRepository(Repository):
    def add(self, subscription: Subscription, now: datetime) -> None:
        row = {
            name: getattr(subscription, name) for name in ("key", "tenant", "agreement", "until")
        }
        documents = {
            "endpoint": ENDPOINT.write(subscription.to),
            "events": sorted(subscription.events),
        }
        self._connection.execute(subscriptions.insert(), row | documents | {"told_until": now})

    def get(self, key: str, now: datetime) -> Subscription | None:
        query = select(subscriptions).where(subscriptions.c.key == key, _LIVE)
        row = self._connection.execute(query, {"now": now}).first()
        return _subscription(row) if row else None

    def set_until(self, key: str, until: datetime) -> None:
        self._update(key, until=until)

    def cancel(self, key: str, now: datetime) -> None:
        """End a subscription. Its row stays a while, as a running transaction may refer to it."""
        self._update(key, until=now, events=[])

    def count(self, tenant: str, now: datetime) -> int:
        """Count the tenant's live subscriptions, except those to agreements that have ended."""
        time = agreements.c.termination_time
        query = (
            select(func.count())
            .select_from(subscriptions.outerjoin(agreements))
            .where(subscriptions.c.tenant == tenant, _LIVE)
            .where(_OF_ALL | (_NOT_ENDED & or_(time.is_(None), time > _NOW)))
        )
        return self._connection.execute(query, {"now": now}).scalar_one()

    def to_agreement(self, tenant: str, key: str, now: datetime) -> list[Subscription]:
        rows = _TO_AGREEMENT.run(self._connection, tenant=tenant, agreement=key, now=now)
        return list(map(_subscription, rows))

    def tenants_to_notify(self, now: datetime, horizon: datetime) -> list[str]:
        query = _unnotified(horizon).with_only_columns(subscriptions.c.tenant).distinct()
        return list(self._connection.scalars(query, {"now": now}))

    def unnotified(self, tenant: str, now: datetime, horizon: datetime) -> list[Termination]:
        """Return the first few terminations up to `horizon` that still need a notice."""
        query = _unnotified(horizon).where(subscriptions.c.tenant == tenant)
        query = query.order_by(agreements.c.termination_time).limit(_TERMINATIONS_AT_ONCE)
        return [
            Termination(_subscription(row), row.ending, row.time, row.time <= now)
            for row in self._connection.execute(query, {"now": now})
        ]

    def mark_notified(self, termination: Termination) -> None:
        row = {
            "agreement": termination.agreement,
            "subscription": termination.subscription.key,
            "termination_time": termination.time,
            "passed": termination.passed,
        }
        self._connection.execute(told.insert(), row)

    def stale(self, now: datetime) -> list[str]:
        query = select(subscriptions.c.key).where(subscriptions.c.told_until < now - 2 * _MARGIN)
        return list(self._connection.scalars(query.order_by(subscriptions.c.key)))

    def forget_notified(self, key: str, now: datetime) -> None:
        """Forget old notices, to keep the search short. Call it once all up to now are queued."""
        old = (told.c.subscription == key) & (told.c.termination_time <= now - _MARGIN)
        self._update(key, told_until=now - _MARGIN)
        self._connection.execute(told.delete().where(old))

    def remove_if_long_over(self, key: str, now: datetime) -> None:
        over = (subscriptions.c.key == key) & (subscriptions.c.until < now - _MARGIN)
        self._connection.execute(
            told.delete().where(told.c.subscription == key, exists().where(over))
        )
        self._connection.execute(subscriptions.delete().where(over))

    def _update(self, key: str, **values: object) -> None:
        self._connection.execute(subscriptions.update().where(subscriptions.c.key == key), values)


def _unnotified(horizon: datetime) -> Select[*tuple[Any, ...]]:
    time = agreements.c.termination_time
    heard = exists().where(
        told.c.agreement == agreements.c.key,
        told.c.subscription == subscriptions.c.key,
        told.c.termination_time == time,
        told.c.passed | (time > _NOW),
    )
    # Null when nobody subscribes. It lets the database read one short range of agreements.
    oldest = select(func.min(subscriptions.c.told_until)).where(_LIVE).correlate(None)
    near = select(agreements.c.key).where(time > oldest.scalar_subquery(), time <= horizon)
    concerns = _OF_ALL | (subscriptions.c.agreement == agreements.c.key)
    # The empty text keeps SQLite from reading all of a tenant's agreements through that index.
    owns = agreements.c.tenant.concat("") == subscriptions.c.tenant
    return (
        _LISTENING.add_columns(agreements.c.key.label("ending"), time.label("time"))
        .join(agreements, owns & concerns)
        .where(agreements.c.key.in_(near.correlate(None)), _NOT_ENDED)
        .where(time > subscriptions.c.told_until, ~heard)
    )


def _subscription(row: Row[*tuple[Any, ...]]) -> Subscription:
    return Subscription(
        key=row.key,
        tenant=row.tenant,
        agreement=row.agreement,
        to=ENDPOINT.read(row.endpoint),
        events=frozenset(map(Event, row.events)),
        until=row.until,
    )
