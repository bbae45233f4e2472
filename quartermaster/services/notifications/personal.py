"""Queueing a notice for the people whom it concerns."""

from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement
from quartermaster.model.notices import MAIL, Contact, NoticeKind, PersonalNotice
from quartermaster.store.database import Repositories
from quartermaster.store.notifications.personal import Destination


def tell(
    records: Repositories,
    agreement: Agreement,
    kind: NoticeKind,
    headline: str,
    text: str,
    now: datetime,
    *,
    once: str | None = None,
) -> None:
    """Queue a notice for the tenant's people, or for operators if it is of their kind.

    Call it in the change's transaction. Times in `text` that `format_time` or `describe_span`
    wrote reach each reader in their own zone. Notices with the same agreement, kind and `once`
    are queued only the first time.
    """
    if not records.settings.get().notices.routes:
        return
    if once is None or records.personal_outbox.is_first(occasion(agreement.key, kind, once), now):
        notice = PersonalNotice(
            kind=kind,
            at=now,
            tenant=agreement.tenant,
            agreement_key=agreement.key,
            title=agreement.name or agreement.agreement_id,
            headline=headline,
            text=text,
        )
        records.personal_outbox.add(sorted(readers(records, kind, agreement.tenant)), notice)


def occasion(agreement_key: str, kind: NoticeKind, once: str) -> str:
    return f"{agreement_key} {kind} {once}"


def readers(records: Repositories, kind: NoticeKind, tenant: str) -> dict[Destination, Contact]:
    """Return where such a notice goes now, each with a person who wants it there."""
    settings = records.settings.get().notices
    if kind.is_for_operators:
        people = records.contacts.of_operators()
    else:
        people = records.contacts.of_people([tenant])
    found: dict[Destination, Contact] = {}
    for contact in (each for each in people if kind not in each.off):
        if contact.address and settings.mail and settings.mail.serves(contact.address):
            found[Destination(MAIL, contact.person)] = contact
        if contact.channel and (channel := settings.channels.get(contact.channel)):
            if kind.is_for_operators or tenant in channel.tenants:
                found.setdefault(Destination(contact.channel), contact)
    return found
