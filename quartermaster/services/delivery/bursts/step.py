"""What one step over a pool's bursts has read, and the accounts that it brings up to now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from quartermaster.model.delivery.bursts import (
    POLLING_DELAY,
    BurstState,
    Headroom,
    PartKey,
    Reading,
)
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, MICROSECOND, SECOND, to_instant, to_time
from quartermaster.planner.bursts.protection import sum_bursts
from quartermaster.planner.timeline.scanning import DemandTotals
from quartermaster.services.billing import best_effort
from quartermaster.services.delivery.bursts.accounts import BurstAccount
from quartermaster.services.delivery.bursts.changes import BurstChanges
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.bursts import STATE

DELAY, CHECK_EVERY = POLLING_DELAY // MICROSECOND, best_effort.CHECK_EVERY // MICROSECOND
# An answer of a back end or a meter stands for at most this long.
_FRESH_FOR = 310 * SECOND
# A part's demand is stored when it changes, and otherwise once in each such slot.
SAMPLE_EVERY = 300 * SECOND


@dataclass(frozen=True)
class Measurement:
    """What a pool's back end or meter has just said."""

    # None if it did not answer.
    readings: Mapping[PartKey, Reading] | None
    # A back end knows of all demand, since nobody gets anything without it.
    from_back_end: bool = False
    # What the back end delivers, for parts that get less than it was asked for.
    lacking: Mapping[PartKey, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Asked:
    """A tenant's Acquire or Release: what the part now has acquired, and what it was refused."""

    key: PartKey
    acquired: float
    refused: float = 0


class BurstStep:
    """Its users hold the view's lock until it is finished."""

    def __init__(
        self,
        records: Repositories,
        view: PoolView,
        pool: Pool,
        now: datetime,
        measurement: Measurement | None = None,
        asked: Asked | None = None,
    ) -> None:
        self.records, self.view, self.pool, self.asked = records, view, pool, asked
        self.settings = records.settings.get()
        self.setup = self.settings.enforcement.get(pool.name)
        self.is_self_service = bool(self.setup and self.setup.is_self_service)
        self.has_source = bool(self.setup) or pool.name in self.settings.meters
        self.time, self.now, self.grace = now, to_instant(now), pool.grace // MICROSECOND
        revision, self.shared = records.bursts.of_pool(pool.name)
        self.seen_at = self.shared.seen_at
        if measurement is None and not (self.has_source and self._is_fresh(self.seen_at)):
            measurement = Measurement(None, from_back_end=bool(self.setup)) if revision else None
        self.measurement = measurement
        self.documents = records.bursts.documents(pool.name)
        self.accounts: dict[PartKey, BurstAccount] = {}
        self.changes = BurstChanges(pool, now, revision, self.shared)
        # Why funds or a quota bar each part's best effort, where this step has checked.
        self.refusals: dict[PartKey, QuartermasterError] = {}
        last = view.measured_at
        self.is_unbroken = last is not None and last >= self.seen_at and self._is_fresh(last)
        self.running = view.running(records, pool, now)
        self.before = view.states(self.documents)
        self.states = dict(self.before)
        # What each part that wants a burst would have without a grace.
        self.lasting: dict[PartKey, float] = {}
        self.headroom: list[Headroom] = []
        # The ledger's version, if the step has given anybody more.
        self.granted_on: int | None = None

    def is_outdated(self, records: Repositories) -> bool:
        """Whether another step has come between, or a booking that did not see a new grant."""
        name = self.pool.name
        return records.bursts.of_pool(name)[0] != self.changes.revision or (
            self.granted_on is not None and records.pools.version(name) != self.granted_on
        )

    def remember(self) -> None:
        """Once the step is committed, keep in this process what the next one builds on."""
        if measurement := self.measurement:
            with self.view.lock:
                answered = measurement.readings is not None
                self.view.measured_at = self.now if answered else None
                slot, old = self.now // SAMPLE_EVERY, self.view.sampled
                new = {key: (slot, reading) for key, reading in self.changes.samples.items()}
                self.view.sampled = {
                    key: each
                    for key in measurement.readings or ()
                    if (each := new.get(key) or old.get(key))
                }

    def account(self, key: PartKey) -> BurstAccount:
        """Return the part's account, brought up to now with the demand that it had so far."""
        if key in self.accounts:
            return self.accounts[key]
        part, document = self.running.get(key), self.documents.get(key)
        state = STATE.read(document) if document else None
        since = state.at if state else self.now
        agreement, history, ended = self.view.history(self.records, key, since, self.time)
        account = self.accounts[key] = BurstAccount(
            state or BurstState(tenant=agreement.tenant, at=self.now), history, self.pool.assurance
        )
        if state is None:
            account.credit_recent_past()
        state = account.state
        self.states[key], stamp = state, self.view.stamp_of(key.agreement)
        if part and state.stamp != stamp and part.has_run_since(to_time(state.at), self.time):
            # A change or a renewal has lengthened the period.
            state.period_end = max(state.period_end, self.now + 1)
        self._advance(key, account)
        account.owed_until = min(account.owed_until, to_instant(ended))
        if part is None or state.period_end <= self.now:
            state.granted = state.served = state.refused = state.assured = state.limit = 0
            state.waiting = []
            state.reclaim_at, state.unseen, state.is_stated = None, None, False
        state.stamp, state.protected = stamp, []
        state.due = min(self.now + 12 * HOUR, to_instant(agreement.termination_time))
        if part:
            state.floor, state.each = part.level.floor, part.each
            state.period_end = to_instant(part.period_end)
        elif ended:
            self.changes.ended.add(key)
            account.charge_unpaid(to_instant(ended))
            state.due = self.now + HOUR
        else:
            # Only an agreement that has begun shows its changes by its stamp.
            starts = self.view.next_change(key.agreement) if stamp else self.now + CHECK_EVERY
            state.due, state.period_end = min(state.due, starts), 0
        self.changes.agreements[key.agreement] = agreement
        return account

    def held(self, state: BurstState) -> float:
        """Return what a part has above its floor, and would notice losing."""
        kept = state.acquired if self.is_self_service else state.wanted
        return max(state.used, min(state.granted, kept))

    @cached_property
    def totals(self) -> DemandTotals:
        lead = self.setup.lead_time // MICROSECOND if isinstance(self.setup, SlurmSetup) else 0
        until = self.now + max(self.grace + DELAY, lead)
        return self.view.totals(self.records, self.pool, self.time, until)

    def finish(self) -> None:
        for key, account in self.accounts.items():
            if key not in self.running:
                account.state.owed = 0
            self.changes.add(self.records, key, account, self.before.get(key))
        if self.accounts:
            sums = sum_bursts(self.states.values())
            self.shared.protected, self.shared.best_effort = sums.protected, sums.best_effort
        if self.asked:
            self.changes.bill_now.add(self.asked.key)

    def _is_fresh(self, instant: int) -> bool:
        return self.now - instant <= _FRESH_FOR

    def _advance(self, key: PartKey, account: BurstAccount) -> None:
        """Time that nobody measured is charged only as far as both of its ends bear it out."""
        state, measurement = account.state, self.measurement
        measured = 0 if state.is_stale else state.measured
        readings = measurement.readings if measurement else None
        if measured and measurement and not (self.is_unbroken and readings is not None):
            known = max(self.seen_at, (self.is_unbroken and self.view.measured_at) or 0)
            reading = readings.get(key) if readings and measurement.from_back_end else None
            if reading and reading.fell_at:
                known = max(known, to_instant(reading.fell_at))
            account.advance(min(known, self.now), measured)
            measured = min(measured, max(reading.used - state.floor, 0)) if reading else 0
        account.advance(self.now, measured)
