"""Removing peers from a broker. Its recovery task then releases and rebooks what they have."""

from datetime import datetime

from quartermaster.model.agreements.degradations import Effect
from quartermaster.model.settings import Settings
from quartermaster.services.capacity.maintenance import displacing
from quartermaster.store.database import Repositories


def check_removed_peers(
    records: Repositories, new: Settings, now: datetime, *, displace: bool
) -> list[Effect]:
    """Return the parts at peers that the new settings lack. Any such part needs `displace`."""
    effects: list[Effect] = []
    for peer in sorted(records.settings.get().brokering.peers.keys() - new.brokering.peers.keys()):
        effects += (
            Effect(
                kind="degraded",
                tenant=sub.tenant,
                agreement=sub.booking,
                agreement_id=sub.agreement_id,
                part=part.name,
                pool=part.placed_in,
            )
            for sub in records.sub_agreements.at(peer)
            if (agreement := records.agreements.get(sub.booking, now))
            if agreement.state.holds_capacity
            for part in sub.parts
            if part.end is None or now < part.end
        )
        if effects and not displace:
            raise displacing(f'Removing the peer "{peer}" ends what is booked there.', effects)
    return effects


def remember_removed_peers(records: Repositories, new: Settings) -> None:
    """Keep how to reach the peers that the new settings lack, for releasing what they have."""
    for name, peer in records.settings.get().brokering.peers.items():
        if name not in new.brokering.peers:
            records.sub_agreements.peers.keep_former(name, peer)
