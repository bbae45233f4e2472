"""The audit log. Each event is written in the same transaction as its change."""

import re
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy import ColumnElement, select, true

from quartermaster.model.accounts import Account, AuditEvent
from quartermaster.store.agreements.tables import agreements
from quartermaster.store.precompiled import Precompiled
from quartermaster.store.tables import SERIAL, Repository, UtcTime, metadata

audit = sa.Table(
    "audit_events",
    metadata,
    sa.Column("id", SERIAL, primary_key=True),
    sa.Column("at", UtcTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("project", sa.Text, nullable=False, server_default=""),
    sa.Index("audit_events_by_subject", "subject"),
)

_ADD = Precompiled(audit.insert().inline())


class AuditRepository(Repository):
    def add(
        self,
        actor: Account | str,
        action: str,
        subject: str,
        detail: str = "",
        at: datetime | None = None,
    ) -> None:
        """Record an event. Given a caller, it names the person and the project acted for."""
        project = ""
        if isinstance(actor, Account):
            project = "" if actor.name == actor.actor else actor.name
            actor = actor.actor
        event = AuditEvent(at or datetime.now(UTC), actor, action, subject, detail, project)
        _ADD.write(self._connection, [vars(event)])

    def latest(
        self, limit: int, since: datetime | None, actor: str | None, subject: str | None
    ) -> list[AuditEvent]:
        """Return the last `limit` matching events, oldest first. `actor` may be a project."""
        return self._latest(
            limit, since, actor, true() if subject is None else audit.c.subject == subject
        )

    def about(
        self, limit: int, since: datetime | None, actor: str | None, name: str
    ) -> list[AuditEvent]:
        """Like `latest`, for a key, a user, a pool with its windows, or agreements' id or name."""
        event = audit.alias().c
        # A cancelled window is no longer stored. Only the log's "8 of compute …" has its pool.
        windows = select(event.subject).where(
            event.action.startswith("maintenance.") | event.action.startswith("health."),
            event.detail.regexp_match(f"^[^ ]+ of {re.escape(name)} "),
        )
        wanted: ColumnElement[bool] = (audit.c.subject == name) | audit.c.subject.in_(windows)
        # A user or a pool wins over an agreement's id or name, since tenants choose those.
        if not self._latest(1, None, None, wanted):
            row = agreements.c
            keys = select(row.key).where((row.agreement_id == name) | (row.name == name))
            wanted = audit.c.subject.in_(keys)
        return self._latest(limit, since, actor, wanted)

    def _latest(
        self, limit: int, since: datetime | None, actor: str | None, wanted: ColumnElement[bool]
    ) -> list[AuditEvent]:
        query = select(*(column for column in audit.c if column is not audit.c.id)).where(wanted)
        if actor is not None:
            query = query.where((audit.c.actor == actor) | (audit.c.project == actor))
        query = query if since is None else query.where(audit.c.at >= since)
        rows = self._connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
        return [AuditEvent(*row) for row in rows][::-1]
