"""Queueing a notice for the people whom it concerns."""

from datetime import datetime

from quartermaster.model.agreements.agreement import Agreement, State
from quartermaster.model.notices import MAIL, Contact, NoticeKind, PersonalNotice
from quartermaster.model.notifications import Event
from quartermaster.model.time.text import describe_span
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


def tell_of_event(
    records: Repositories, agreement: Agreement, event: Event, detail: str, now: datetime
) -> None:
    """Queue the notices of an event, if it is one that people need to read of."""
    # These come back with every occurrence of a series, or every burst.
    week, day = f"{now:%G-W%V}", str(now.date())
    match event:
        case Event.DEGRADED:
            tell(records, agreement, NoticeKind.DEGRADED, "is degraded", detail, now)
            tell(records, agreement, NoticeKind.AT_RISK, "is at risk", detail, now)
        case Event.RESTORED:
            tell(records, agreement, NoticeKind.DEGRADED, "is restored", detail, now)
        case Event.SHORTFALL:
            for kind in (NoticeKind.DEGRADED, NoticeKind.AT_RISK):
                tell(records, agreement, kind, "gets less than promised", detail, now, once=day)
        case Event.ALLOWANCE_LOW:
            headline = "is low on allowance"
            tell(records, agreement, NoticeKind.ALLOWANCE, headline, detail, now, once=week)


def tell_of_decision(records: Repositories, decided: Agreement, now: datetime) -> None:
    if decided.state is State.OBSERVED:
        headline, text = "was approved", describe_booking(decided)
    else:
        headline = "was rejected"
        text = f"The reason: {decided.reason}" if decided.reason else "No reason was given."
    tell(records, decided, NoticeKind.DECIDED, headline, text, now)


def describe_booking(agreement: Agreement) -> str:
    span = describe_span(agreement.start, agreement.end)
    return f"It is booked in {', '.join(agreement.pools)} {span}."


def occasion(agreement_key: str, kind: NoticeKind, once: str) -> str:
    return f"{agreement_key} {kind} {once}"


def readers(records: Repositories, kind: NoticeKind, tenant: str) -> dict[Destination, Contact]:
    """Return where such a notice goes now, each with a person who wants it there."""
    settings = records.settings.get().notices
    if kind.is_for_operators:
        people = records.contacts.of_operators()
    else:
        members = (each.user for each in records.memberships.of_project(tenant))
        people = records.contacts.of_people([tenant, *members])
    found: dict[Destination, Contact] = {}
    for contact in (each for each in people if kind not in each.off):
        if contact.address and settings.mail and settings.mail.serves(contact.address):
            found[Destination(MAIL, contact.person)] = contact
        channel = settings.channels.get(name := contact.channel or "")
        if channel and (kind.is_for_operators or tenant in channel.tenants):
            found.setdefault(Destination(name), contact)
    return found
