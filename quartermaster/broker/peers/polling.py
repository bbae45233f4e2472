"""One call to each peer for its list of agreements, to find the legs that need a full read."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from weakref import WeakKeyDictionary

from quartermaster.broker.context import BrokerContext
from quartermaster.broker.coreservation.monitoring import CHECK_EVERY
from quartermaster.broker.coreservation.steps import falls_short
from quartermaster.broker.peers.client import PeerClient
from quartermaster.model.agreements.agreement import State, Summary, end_of
from quartermaster.services.site import Site
from quartermaster.store.broker.sub_agreements import SubAgreement

_CALLED_AT: WeakKeyDictionary[Site, datetime] = WeakKeyDictionary()


def poll_peers(site: Site, now: datetime) -> None:
    """Makes due each leg that its peer does not list as it was agreed. The rest cost no write."""
    if site in _CALLED_AT and abs(now - _CALLED_AT[site]) < CHECK_EVERY:
        return
    _CALLED_AT[site] = now
    with site.reading() as records:
        # A leg with a change under way has its own time, and its request must find it untouched.
        legs = [leg for leg in records.sub_agreements.resting(now) if leg.change is None]
    outcomes = BrokerContext(site, now).ask({leg.peer: PeerClient.summaries for leg in legs})
    # Without a list, the reads tell a silent peer from one whose list is too long.
    listed = {
        (peer, summary.key): summary
        for peer, outcome in outcomes.items()
        if isinstance(outcome, list)
        for summary in outcome
    }
    doubted = [leg for leg in legs if not _agrees(leg, listed.get((leg.peer, leg.key or "")))]
    _make_due(site, doubted, now)


def _agrees(leg: SubAgreement, summary: Summary | None) -> bool:
    return (
        summary is not None
        and summary.state is (State.PENDING if leg.pending else State.OBSERVED)
        and not summary.degraded
        and set(summary.pools) == {part.pool for part in leg.parts}
        and summary.start == min(part.start for part in leg.parts)
        and summary.end == end_of(leg.parts)
        and not falls_short(summary.termination_time, leg, leg.until)
    )


def _make_due(site: Site, legs: Sequence[SubAgreement], now: datetime) -> None:
    tenant_of = attrgetter("tenant")
    for tenant, own in groupby(sorted(legs, key=tenant_of), tenant_of):
        with site.transaction(now, tenant) as work:
            for leg in own:
                if work.records.sub_agreements.get(leg.id) == leg:
                    work.records.sub_agreements.put(replace(leg, due_at=now))
            work.commit()
