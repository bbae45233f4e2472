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
    """A leg of a co-reservation that is not yet all booked or all released."""

    # Of the broker's agreement, which exists only once it is decided.
    key: str
    agreement_id: str
    tenant: str
    peer: str
    parts: tuple[str, ...]
    step: str
    # When the duty next turns to it, at the latest.
    due_at: datetime
    problem: str | None


def peer_status(site: Site, now: datetime) -> list[PeerStatus]:
    """From the stored records; no peer is asked."""
    errand = BrokerContext(site, now)
    return [
        PeerStatus(name=name, url=errand.peers[name].url, **vars(record))
        for name, record in sorted(errand.records.items())
    ]


def unsettled(site: Site) -> list[Unsettled]:
    with site.reading() as records:
        legs = [leg for leg in records.sub_agreements.unsettled() if not leg.absent]
    return [
        Unsettled(
            key=leg.booking,
            agreement_id=leg.agreement_id,
            tenant=leg.tenant,
            peer=leg.peer,
            parts=tuple(part.name for part in leg.parts),
            # A booked leg is here because its agreement was ended or renewed.
            step="updating" if leg.step is Step.BOOKED else leg.step.value,
            due_at=leg.due_at,
            problem=leg.problem,
        )
        for leg in sorted(legs, key=lambda leg: (leg.tenant, leg.agreement_id, leg.peer))
    ]
