"""What the operator can see of a broker's peers and of its log."""

from dataclasses import dataclass
from datetime import datetime

from quartermaster.broker.context import BrokerContext
from quartermaster.model.peers import PeerRecord
from quartermaster.services.site import Site
from quartermaster.store.broker.sub_agreements import Step


@dataclass(frozen=True, kw_only=True)
class PeerStatus(PeerRecord):
    name: str
    url: str


@dataclass(frozen=True, kw_only=True)
class Unsettled:
    """A sub-agreement of a co-reservation that is not yet all booked or all released."""

    # Of the broker's agreement, which exists only once it is decided.
    key: str
    agreement_id: str
    tenant: str
    peer: str
    parts: tuple[str, ...]
    step: str
    # When the recovery task next turns to it, at the latest.
    due_at: datetime
    problem: str | None


def peer_status(site: Site, now: datetime) -> list[PeerStatus]:
    """Return each peer's stored record. No peer is asked."""
    context = BrokerContext(site, now)
    return [
        PeerStatus(name=name, url=context.peers[name].url, **vars(record))
        for name, record in sorted(context.records.items())
    ]


def unsettled(site: Site) -> list[Unsettled]:
    with site.reading() as records:
        subs = [sub for sub in records.sub_agreements.unsettled() if not sub.absent]
    return [
        Unsettled(
            key=sub.booking,
            agreement_id=sub.agreement_id,
            tenant=sub.tenant,
            peer=sub.peer,
            parts=tuple(part.name for part in sub.parts),
            # A booked sub-agreement is here because its agreement was ended or renewed.
            step="updating" if sub.step is Step.BOOKED else sub.step.value,
            due_at=sub.due_at,
            problem=sub.problem,
        )
        for sub in sorted(subs, key=lambda sub: (sub.tenant, sub.agreement_id, sub.peer))
    ]
