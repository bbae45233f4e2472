"""Searching the audit log by what people call things."""

from datetime import datetime

from quartermaster.model.accounts import AuditEvent
from quartermaster.services.site import Site


def search_audit_log(
    site: Site, limit: int, *, since: datetime | None, actor: str | None, subject: str | None
) -> list[AuditEvent]:
    """Return the latest events that match, oldest first.

    The subject is a user, a pool with its maintenance, or an agreement's name, id, key or address.
    """
    with site.reading() as records:
        if subject is None:
            return records.audit.latest(limit, since, actor, None)
        if "/services/Agreement/" in subject:
            subject = subject.strip().rstrip("/").rpartition("/")[2]
        return records.audit.about(limit, since, actor, subject)
