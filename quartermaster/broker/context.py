"""The state of one request at a broker: which peers it may ask, and for how long."""

import hmac
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from threading import Thread
from time import monotonic
from typing import TypeVar

# Python 3.11's own has one lock for all instances, so requests would wait for each other.
from werkzeug.utils import cached_property

from quartermaster.broker.peers.client import PeerClient, exchange
from quartermaster.broker.selection.budgets import without_funds_shown
from quartermaster.client.transport import shipped_wsdl
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.parts import Part
from quartermaster.model.errors import QuartermasterError, Unavailable
from quartermaster.model.log_events import LogEvent
from quartermaster.model.peers import Peer, PeerRecord
from quartermaster.planner.placement.matching import mismatch
from quartermaster.services.site import Site
from quartermaster.services.site_service import RequestContext
from quartermaster.services.worker_slots import yield_worker_slot
from quartermaster.wire.terms.brokering import Route

log = logging.getLogger(__name__)

Value = TypeVar("Value")
RecordUpdate = Callable[[PeerRecord], PeerRecord]

# A request asks, holds and commits, and may have to try a second site.
_DEADLINES = 5
# No step takes all the time that is left, since there are more steps and a reply to come.
_SHARE = 0.6
# Of a peer's latest time in its mean.
_WEIGHT = 0.2
_CROWDED = "Too many requests are waiting for other sites. Try again later."


class BrokerContext(RequestContext):
    """Calls peers within a request's time limit, and keeps their records."""

    def __init__(self, site: Site, now: datetime, route: Route | None = None) -> None:
        super().__init__(site, now)
        self._route = route
        self.passed = route.passed if route else ()
        self._began = monotonic()

    @cached_property
    def peers(self) -> Mapping[str, Peer]:
        """The peers that may be asked for something new: none in a loop or at a chain's end."""
        peers = self.settings.brokering.peers
        if peers and self.passed and (len(self.passed) >= self._depth or self._id in self.passed):
            return {}
        return peers

    @cached_property
    def records(self) -> dict[str, PeerRecord]:
        with self.site.reading() as records:
            stored = records.sub_agreements.peers.all()
        return {name: stored.get(name, PeerRecord()) for name in self.settings.brokering.peers}

    @property
    def present(self) -> datetime:
        """The current time. `now` is when the request came."""
        return self.now + timedelta(seconds=monotonic() - self._began)

    @property
    def deadline(self) -> timedelta:
        return self.settings.brokering.deadline

    def remaining_timeout(self) -> float:
        """Return the seconds that the next step may take."""
        deadline = self.deadline.total_seconds()
        whole = min(self._route.seconds if self._route else float("inf"), deadline * _DEADLINES)
        return max(min(deadline, (self._began + whole - monotonic()) * _SHARE), 0)

    def is_local(self, part: Part) -> bool:
        if part.pool is not None:
            return part.pool in self.own_pools
        return any(mismatch(part, pool) is None for pool in self.own_pools.values())

    def needs_peers(self, offer: Offer) -> bool:
        return bool(self.peers) and not all(map(self.is_local, offer.tree.every_part()))

    def alias(self, *words: str) -> str:
        """Return a stable pseudonym for these words, from which they cannot be recovered."""
        return hmac.digest(self._secret.encode(), repr(words).encode(), "sha256").hex()[:16]

    def ask(
        self,
        tasks: Mapping[str, Callable[[PeerClient], Value]],
        *,
        counts: bool = False,
        former: bool = False,
    ) -> dict[str, Value | QuartermasterError]:
        """Run each peer's task in parallel. One that fails or is late gives Unavailable.

        The peer's record keeps the cause. A task runs in a thread that may outlive the request,
        so it must not use the database. With `former`, peers that were removed are called too.
        """
        if tasks and not yield_worker_slot():
            log.warning(LogEvent("peer_slots_full", peers=",".join(sorted(tasks))))
            return dict.fromkeys(tasks, Unavailable(_CROWDED))
        timeout, updates = self.remaining_timeout(), dict[str, RecordUpdate]()
        found = self._run(tasks, timeout, timeout, former=former)
        # A caller that leaves too little time must not spoil a peer's record.
        is_fair = timeout * 10 >= self.deadline.total_seconds()
        late = Unavailable(f"It did not answer in time ({timeout:.3g} s)."), timeout
        outcomes: dict[str, Value | QuartermasterError] = {}
        for name in tasks:
            outcome, seconds = found.get(name, late)
            problem = None
            if isinstance(outcome, Unavailable):
                problem, outcome = str(outcome), peers_unavailable(name)
                log.warning(LogEvent("peer_set_aside", peer=name, reason=problem))
            elif isinstance(outcome, QuartermasterError):
                outcome = without_funds_shown(name, outcome)
            if is_fair and (counts or problem):
                updates[name] = partial(_updated, problem, seconds if counts else None, self.now)
            outcomes[name] = outcome
        self.update_records(updates)
        return outcomes

    def send(self, tasks: Mapping[str, Callable[[PeerClient], object]], wait: bool = True) -> None:
        """Like `ask`, but the request waits only briefly, or not at all. The tasks carry on."""
        waits = wait and tasks and yield_worker_slot()
        brief = min(self.remaining_timeout() / 4, 1) if waits else 0
        self._run(tasks, self.deadline.total_seconds(), brief)

    def update_records(self, updates: Mapping[str, RecordUpdate]) -> None:
        if updates:
            with self.site.writing() as records:
                records.sub_agreements.peers.lock()
                stored = records.sub_agreements.peers.all()
                for name, update in updates.items():
                    record = stored.get(name, PeerRecord())
                    records.sub_agreements.peers.put(name, update(record))
                records.commit()

    def _run(
        self,
        tasks: Mapping[str, Callable[[PeerClient], Value]],
        seconds: float,
        wait: float,
        *,
        former: bool = False,
    ) -> dict[str, tuple[Value | QuartermasterError, float]]:
        if not tasks:
            return {}
        # Once, here, rather than in every thread.
        shipped_wsdl()
        route = Route((*self.passed, self._id), self._depth, seconds)
        peers, began = self.settings.brokering.peers, monotonic()
        if former and tasks.keys() - peers.keys():
            with self.site.reading() as records:
                peers = records.sub_agreements.peers.former() | dict(peers)
        found: dict[str, tuple[Value | QuartermasterError, float]] = {}

        def run(name: str) -> None:
            gone = Unavailable("It is no longer among the peers of the site file.")
            outcome = exchange(peers[name], route, tasks[name]) if name in peers else gone
            found[name] = outcome, monotonic() - began

        threads = [Thread(target=run, args=(n,), name=f"peer/{n}", daemon=True) for n in tasks]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(began + wait - monotonic(), 0))
        return dict(found)

    @property
    def _depth(self) -> int:
        own = self.settings.brokering.depth
        return min(own, self._route.depth) if self._route else own

    @property
    def _id(self) -> str:
        return self.alias("site")

    @cached_property
    def _secret(self) -> str:
        with self.site.reading() as records:
            if secret := records.sub_agreements.peers.secret():
                return secret
        with self.site.writing() as records:
            secret = records.sub_agreements.peers.lock()
            records.commit()
        return secret


def peers_unavailable(*names: str) -> Unavailable:
    """Return the error for the tenant. It omits the cause, which may name hosts and files."""
    listed = ", ".join(f'"{name}"' for name in sorted(names))
    return Unavailable(f"No usable answer came in time from {listed}. Try again later.")


def _updated(
    problem: str | None, seconds: float | None, now: datetime, record: PeerRecord
) -> PeerRecord:
    if problem:
        record = replace(record, problem=problem, problem_at=now)
    if seconds is None:
        return record
    record = replace(record, asked=record.asked + 1)
    if problem:
        return record
    mean = record.seconds + _WEIGHT * (seconds - record.seconds) if record.seconds else seconds
    return replace(record, answered=record.answered + 1, seconds=mean)
