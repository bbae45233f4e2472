"""Who did what. An event is written in the transaction of its change, so neither stands alone."""

from datetime import UTC, datetime

from sqlalchemy import Connection, select

from quartermaster.model.accounts import AuditEvent
from quartermaster.store.tables import audit

_ADD = audit.insert()


class AuditRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(
        self, actor: str, action: str, subject: str, detail: str = "", at: datetime | None = None
    ) -> None:
        self._connection.execute(
            _ADD, vars(AuditEvent(at or datetime.now(UTC), actor, action, subject, detail))
        )

    def latest(
        self, limit: int, since: datetime | None, actor: str | None, subject: str | None
    ) -> list[AuditEvent]:
        """Oldest first."""
        query = select(*(column for column in audit.c if column is not audit.c.id))
        for column, value in ((audit.c.actor, actor), (audit.c.subject, subject)):
            query = query if value is None else query.where(column == value)
        query = query if since is None else query.where(audit.c.at >= since)
        rows = self._connection.execute(query.order_by(audit.c.id.desc()).limit(limit))
        return [AuditEvent(*row) for row in rows][::-1]
