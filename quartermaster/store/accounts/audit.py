"""The audit log. Each event is written in the same transaction as its change."""

from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy import select

from quartermaster.model.accounts import Account, AuditEvent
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
        query = select(*(column for column in audit.c if column is not audit.c.id))
        if actor is not None:
            query = query.where((audit.c.actor == actor) | (audit.c.project == actor))
        query = query if subject is None else query.where(audit.c.subject == subject)
        query = query if since is None else query.where(audit.c.at >= since)
        rows = self._connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
        return [AuditEvent(*row) for row in rows][::-1]
