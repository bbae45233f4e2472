"""Polling each peer's list of agreements, to find the sub-agreements that need a full read."""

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
    """Mark as due each sub-agreement that its peer does not list as agreed."""
    if site in _CALLED_AT and abs(now - _CALLED_AT[site]) < CHECK_EVERY:
        return
    _CALLED_AT[site] = now
    with site.reading() as records:
        # One with a change under way has its own due time, and its request needs it untouched.
        subs = [sub for sub in records.sub_agreements.resting(now) if sub.change is None]
    outcomes = BrokerContext(site, now).ask({sub.peer: PeerClient.summaries for sub in subs})
    # Without a list, the reads tell a silent peer from one whose list is too long.
    listed = {
        (peer, summary.key): summary
        for peer, outcome in outcomes.items()
        if isinstance(outcome, list)
        for summary in outcome
    }
    doubted = [sub for sub in subs if not _agrees(sub, listed.get((sub.peer, sub.key or "")))]
    _make_due(site, doubted, now)


def _agrees(sub: SubAgreement, summary: Summary | None) -> bool:
    return (
        summary is not None
        and summary.state is (State.PENDING if sub.pending else State.OBSERVED)
        and not summary.degraded
        and set(summary.pools) == {part.pool for part in sub.parts}
        and summary.start == min(part.start for part in sub.parts)
        and summary.end == end_of(sub.parts)
        and not falls_short(summary.termination_time, sub, sub.until)
    )


def _make_due(site: Site, subs: Sequence[SubAgreement], now: datetime) -> None:
    tenant_of = attrgetter("tenant")
    for tenant, own in groupby(sorted(subs, key=tenant_of), tenant_of):
        with site.transaction(now, tenant) as work:
            for sub in own:
                if work.records.sub_agreements.get(sub.id) == sub:
                    work.records.sub_agreements.put(replace(sub, due_at=now))
            work.commit()
