"""Decide who has what above the floors of one pool, and hold each part to its declaration.

The reconciler, the meter and Acquire all come through here. A step reads one view of the
database, and `BurstChanges` writes its outcome in one transaction. So a crash loses at most a
step that had no effect, and the next one accounts for the same time again.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property

import numpy as np

from quartermaster.model.delivery.bursts import (
    POLLING_DELAY,
    BurstState,
    Headroom,
    PartKey,
    Reading,
)
from quartermaster.model.delivery.enforcement import SlurmSetup
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.errors import QuartermasterError
from quartermaster.model.notifications import Event
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import HOUR, MICROSECOND, NEVER, SECOND, to_instant, to_time
from quartermaster.model.time.text import format_time
from quartermaster.model.units import format_amount
from quartermaster.planner.bursts.grants import BurstRequest, Grant, Room, at_most, grant_bursts
from quartermaster.planner.bursts.protection import sum_bursts
from quartermaster.planner.timeline.scanning import DemandTotals
from quartermaster.services.billing import best_effort
from quartermaster.services.capacity.free_capacity import FreeCapacity, auction_size, even_share
from quartermaster.services.delivery.burst_accounts import BurstAccount
from quartermaster.services.delivery.burst_changes import BurstChanges
from quartermaster.services.delivery.running_parts import PoolView, RunningPart
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories
from quartermaster.store.delivery.bursts import STATE

_DELAY, _CHECK_EVERY = POLLING_DELAY // MICROSECOND, best_effort.CHECK_EVERY // MICROSECOND
# An answer of a back end or a meter stands for at most this long.
_FRESH_FOR = 310 * SECOND
# A part's demand is stored when it changes, and otherwise once in each such slot.
_SAMPLE_EVERY = 300 * SECOND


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


def pools_with_bursts(site: Site) -> list[str]:
    """Name the pools whose bursts neither a reconciler nor a meter keeps up to date."""
    with site.reading() as records:
        settings = records.settings.get()
        return sorted(records.bursts.pools() - {*settings.enforcement, *settings.meters})


def update_bursts(
    site: Site, pool_name: str, now: datetime, measurement: Measurement | None = None
) -> "BurstStep | None":
    """Run one step for a pool. It takes the pool's lock only to write. None if the pool is gone."""
    view = site.view_of(pool_name, PoolView)

    def decide(records: Repositories) -> BurstStep | None:
        pool = next((pool for pool in records.pools.all() if pool.name == pool_name), None)
        return BurstStep(records, view, pool, now, measurement) if pool else None

    with site.snapshot() as records:
        step = decide(records)
    if step and (step.changes.is_needed or step.changes.samples):
        with site.writing() as records:
            records.pools.lock([pool_name])
            if records.bursts.of_pool(pool_name)[0] != step.changes.revision:
                step = decide(records)
            if step:
                step.changes.write(records)
                records.commit()
    if step:
        step.remember()
    return step


class BurstStep:
    """One decision for one pool. It writes nothing."""

    def __init__(
        self,
        records: Repositories,
        view: PoolView,
        pool: Pool,
        now: datetime,
        measurement: Measurement | None = None,
        asked: Asked | None = None,
    ) -> None:
        self._records, self._view, self._pool, self._asked = records, view, pool, asked
        self._settings = records.settings.get()
        self._setup = self._settings.enforcement.get(pool.name)
        self._self_service = bool(self._setup and self._setup.is_self_service)
        self._has_source = bool(self._setup) or pool.name in self._settings.meters
        self._time, self._now, self._grace = now, to_instant(now), pool.grace // MICROSECOND
        revision, self._shared = records.bursts.of_pool(pool.name)
        self._seen_at = self._shared.seen_at
        if measurement is None and not (self._has_source and self._is_fresh(self._seen_at)):
            measurement = Measurement(None, from_back_end=bool(self._setup)) if revision else None
        self._measurement = measurement
        self._documents = records.bursts.documents(pool.name)
        self._accounts: dict[PartKey, BurstAccount] = {}
        self.changes = BurstChanges(pool, now, revision, self._shared)
        # Why funds or a quota bar each part's best effort, where this step has checked.
        self.refusals: dict[PartKey, QuartermasterError] = {}
        with view.lock:
            last = view.measured_at
            self._is_unbroken = last is not None and last >= self._seen_at and self._is_fresh(last)
            self._running = view.running(records, pool, now)
            self._before = view.states(self._documents)
            self.states = dict(self._before)
            self._take_in_demand()
            self._settle_debts()
            self._grant()
            self._note_measured_time()
            self.headroom = self._headroom() if self._self_service else []
            self._finish()

    def remember(self) -> None:
        """Once the step is committed, keep in this process what the next one builds on."""
        if measurement := self._measurement:
            with self._view.lock:
                answered = measurement.readings is not None
                self._view.measured_at = self._now if answered else None
                slot, old = self._now // _SAMPLE_EVERY, self._view.sampled
                new = {key: (slot, reading) for key, reading in self.changes.samples.items()}
                self._view.sampled = {
                    key: each
                    for key in measurement.readings or ()
                    if (each := new.get(key) or old.get(key))
                }

    def _is_fresh(self, instant: int) -> bool:
        return self._now - instant <= _FRESH_FOR

    def _take_in_demand(self) -> None:
        """Account up to now for each part whose demand or terms have changed, or that is due."""
        acquisitions = self._records.allotments.acquisitions.in_pool(self._pool.name)
        uncertain = (key for key, part in self._running.items() if part.width)
        for key in dict.fromkeys([*self._before, *uncertain]):
            old, part = self._before.get(key), self._running.get(key)
            asked = self._asked if self._asked and self._asked.key == key else None
            demand = self._measured(key, old, part)
            acquired = part.acquired(acquisitions.get(key), self._time) if part else 0
            demand["acquired"] = asked.acquired if asked else acquired
            if old is None:
                is_due = bool(self._self_service or demand["measured"] or acquired)
            else:
                is_due = (
                    old.due <= self._now
                    or old.stamp != self._view.stamp_of(key.agreement)
                    or any(getattr(old, name) != value for name, value in demand.items())
                    or bool(old.measured and self._measurement and not self._is_unbroken)
                )
            if is_due or asked:
                state = self._account(key).state
                if old is None:
                    # What it acquired before the site kept these accounts, it already holds.
                    state.granted = state.served = acquired
                was_wanted = state.wanted
                vars(state).update(demand)
                if asked:
                    state.refused, state.is_stated = asked.refused, True
                if state.wanted > was_wanted <= state.granted:
                    state.waiting_since = self._now

    def _measured(
        self, key: PartKey, old: BurstState | None, part: RunningPart | None
    ) -> dict[str, float]:
        measurement, measured, used = self._measurement, 0.0, 0.0
        is_silent = measurement is not None and measurement.readings is None
        if measurement and measurement.readings is not None:
            if reading := measurement.readings.get(key):
                measured, used = reading.demand, reading.used
        elif old and old.measured and (measurement is None or measurement.from_back_end):
            # A back end that does not answer is taken to run what it ran.
            measured, used = old.floor + old.measured, old.floor + old.used
        floor, width = (part.level.floor, part.width) if part else (0, 0)
        measured, used = (round_amount(min(max(n - floor, 0), width)) for n in (measured, used))
        is_stale = bool(measured) and (is_silent or bool(old and old.is_stale and not measurement))
        return {"measured": measured, "used": used, "is_stale": is_stale}

    def _account(self, key: PartKey) -> BurstAccount:
        """Return the part's account, brought up to now with the demand that it had so far."""
        if key in self._accounts:
            return self._accounts[key]
        part, document = self._running.get(key), self._documents.get(key)
        state = STATE.read(document) if document else None
        since = state.at if state else self._now
        agreement, history, ended = self._view.history(self._records, key, since, self._time)
        state = state or BurstState(tenant=agreement.tenant, at=self._now)
        account = self._accounts[key] = BurstAccount(state, history)
        self.states[key], stamp = state, self._view.stamp_of(key.agreement)
        if part and state.stamp != stamp and part.has_run_since(to_time(state.at), self._time):
            # A change or a renewal has lengthened the period.
            state.period_end = max(state.period_end, self._now + 1)
        self._advance(key, account)
        account.owed_until = min(account.owed_until, to_instant(ended))
        if part is None or state.period_end <= self._now:
            state.granted = state.served = state.refused = state.assured = state.limit = 0
            state.reclaim_at, state.unseen, state.is_stated = None, None, False
        state.stamp, state.protected = stamp, []
        state.due = min(self._now + 12 * HOUR, to_instant(agreement.termination_time))
        if part:
            state.floor, state.each = part.level.floor, part.each
            state.period_end = to_instant(part.period_end)
        elif ended:
            self.changes.ended.add(key)
            state.due = self._now + HOUR
        else:
            # Only an agreement that has begun shows its changes by its stamp.
            starts = self._view.next_change(key.agreement) if stamp else self._now + _CHECK_EVERY
            state.due, state.period_end = min(state.due, starts), 0
        self.changes.agreements[key.agreement] = agreement
        return account

    def _advance(self, key: PartKey, account: BurstAccount) -> None:
        """Time that nobody measured is charged only as far as both of its ends bear it out."""
        state, measurement = account.state, self._measurement
        measured = 0 if state.is_stale else state.measured
        readings = measurement.readings if measurement else None
        if measured and measurement and not (self._is_unbroken and readings is not None):
            known = max(self._seen_at, (self._is_unbroken and self._view.measured_at) or 0)
            reading = readings.get(key) if readings and measurement.from_back_end else None
            if reading and reading.fell_at:
                known = max(known, to_instant(reading.fell_at))
            account.advance(min(known, self._now), measured)
            measured = min(measured, max(reading.used - state.floor, 0)) if reading else 0
        account.advance(self._now, measured)

    def _settle_debts(self) -> None:
        """Allowance that was used early and not earned comes out of the tenant's other parts."""
        debts = self._shared.debts
        for account in list(self._accounts.values()):
            if account.overdraft:
                tenant = account.state.tenant
                debts[tenant] = debts.get(tenant, 0) + account.overdraft
                for key in self._running.keys() & self._before.keys():
                    if self._before[key].tenant == tenant:
                        self._account(key)
        for key, account in sorted(self._accounts.items()):
            state = account.state
            if part := self._running.get(key):
                if (rest := account.allowance.repay(self._now, debts.pop(state.tenant, 0))) > 1e-3:
                    debts[state.tenant] = rest
                state.assured = round_amount(min(account.status().height, part.width))

    def _grant(self) -> None:
        states = {key: state for key, state in self.states.items() if key in self._running}
        active = [key for key, state in states.items() if state.wanted or state.refused]
        active.sort(key=lambda key: (states[key].waiting_since, key))
        lends = any(
            s.assured < (self._running[key].width if self._self_service else s.wanted)
            for key, s in states.items()
        )
        grants, spare = dict[PartKey, Grant](), 0.0
        if active or lends:
            requests = [self._request(key) for key in active]
            found, spare = grant_bursts(self._room(), requests)
            grants = dict(zip(active, found, strict=True))
        self.lasting = {key: grant.lasting for key, grant in grants.items()}
        for key in states:
            self._apply(key, grants.get(key, Grant()), spare)

    @cached_property
    def _totals(self) -> DemandTotals:
        lead = self._setup.lead_time // MICROSECOND if isinstance(self._setup, SlurmSetup) else 0
        until = self._now + max(self._grace + _DELAY, lead)
        return self._view.totals(self._records, self._pool, self._time, until)

    def _room(self) -> Room:
        pool, now = self._pool, self._time
        free = FreeCapacity(pool, self._records.maintenance.current(now), now)
        free.take(auction_size(self._records, pool, now), even_share(pool))
        for part in self._running.values():
            free.take(part.level.floor, part.each)
        soon = self._totals.between(self._now, self._now + self._grace + _DELAY)
        unassured = math.fsum(
            self._running[key].width - state.assured
            for key, state in self.states.items()
            if key in self._running
        )
        reserved = np.minimum(soon.needs, np.maximum(soon.peaks - unassured, soon.floors)).max()
        return Room(free.left, pool.capacity - soon.floors.max(), pool.capacity - reserved)

    def _held(self, state: BurstState) -> float:
        kept = state.acquired if self._self_service else state.wanted
        return max(state.used, min(state.granted, kept))

    def _request(self, key: PartKey) -> BurstRequest:
        state = self.states[key]
        if state.used > state.served and key in self._accounts and self._self_service:
            state.unseen = max(self._seen_at, self._now - _DELAY), self._now + _DELAY
        is_asked = self._asked is not None and self._asked.key == key
        if state.wanted > state.assured and (
            is_asked or state.checked_at + _CHECK_EVERY <= self._now
        ):
            state = self._check_funds_and_quotas(key)
        first, last = state.unseen or (0, 0)
        senior = math.fsum(
            part.level.floor
            for part in (self._running.values() if state.unseen else ())
            if first < part.agreed_at <= last and part.schedule.agreement.key != key.agreement
        )
        return BurstRequest(
            wanted=state.wanted,
            assured=min(state.wanted, state.assured),
            held=self._held(state),
            known=state.served,
            senior=senior,
            may_borrow=state.barred is None,
            in_grace=self._now < (state.reclaim_at or self._now + self._grace),
            priority=self._settings.priorities.get(state.tenant, 0),
            each=state.each,
        )

    def _check_funds_and_quotas(self, key: PartKey) -> BurstState:
        state = self._account(key).state
        own = {k: each for k, each in self.states.items() if each.tenant == state.tenant}
        amount = math.fsum(max(each.wanted - each.assured, 0) for each in own.values())
        unbilled = sum((each.unbilled for each in own.values()), Decimal(0))
        for other in own.keys() & self._accounts.keys():
            unbilled += self.changes.cost_of(self._records, other, self._accounts[other])
        refusal = best_effort.refusal(
            self._records, self._pool, state.tenant, amount, unbilled, self._time
        )
        if refusal:
            self.refusals[key] = refusal
        state.barred, state.checked_at = str(refusal) if refusal else None, self._now
        return state

    def _apply(self, key: PartKey, grant: Grant, spare: float) -> None:
        state, width = self.states[key], self._running[key].width
        held, granted, refused = self._held(state), grant.amount, state.refused
        if self._self_service and granted < min(held, state.assured):
            refused = max(refused, held)
        if min(refused, state.assured) <= max(grant.reach, granted) and held <= granted:
            refused = 0
        served = min(granted, held) if self._self_service else granted
        if self._setup is None:
            served = max(served, state.used)
        elif self._measurement and key in self._measurement.lacking:
            served = min(served, max(self._measurement.lacking[key] - state.floor, state.used))
        limit = granted
        if self._self_service and held <= granted and not refused:
            is_barred = state.barred and self._now < state.checked_at + _CHECK_EVERY
            limit = max(
                at_most(width, max(state.assured, granted) + (0 if is_barred else spare)), 0
            )
        assured = min(max(state.wanted, refused), state.assured)
        outcome = {
            "granted": granted,
            "served": served,
            "refused": refused,
            "limit": limit,
            "owed": assured if granted < assured else 0,
        }
        is_threatened = grant.lasting < granted
        if (
            key in self._accounts
            or any(getattr(state, name) != value for name, value in outcome.items())
            or (is_threatened and state.reclaim_at is None)
            or (state.reclaim_at and not is_threatened and state.best_effort)
        ):
            account = self._account(key)
            was_taken = granted < min(held, max(account.state.granted, account.state.served))
            vars(account.state).update(outcome)
            self._warn(key, account, grant, held, was_taken and bool(self._setup or state.acquired))

    def _warn(
        self, key: PartKey, account: BurstAccount, grant: Grant, held: float, was_taken: bool
    ) -> None:
        """Tell the tenant a grace ahead of what it may lose, and set when to look again."""
        state, status, now = account.state, account.status(), self._now
        runs_out = status.until if status.runs_out and state.wanted else NEVER

        def amount(burst: float) -> str:
            return f"{format_amount(round_amount(state.floor + burst))} {self._pool.units}"

        why = state.barred or "The pool needs the room."
        if was_taken:
            news = f"was cut back to {amount(state.granted)}. {why}"
            self.changes.tell(key, Event.RECLAIM, news)
        if state.reclaim_at is None and grant.lasting < grant.amount:
            state.reclaim_at = now + self._grace
            when = format_time(to_time(state.reclaim_at))
            news = f"may be cut back to {amount(grant.lasting)} from {when}. {why}"
            self.changes.tell(key, Event.RECLAIM, news)
        elif state.reclaim_at is None and runs_out <= now + self._grace:
            state.reclaim_at = now + self._grace
            news = (
                f"runs out of allowance for {amount(min(state.wanted, state.assured))} at "
                f"{format_time(to_time(runs_out))}. From then on, what is above the rest of its "
                "allowance is best effort: it costs the pool's price, and can be taken back."
            )
            self.changes.tell(key, Event.ALLOWANCE_LOW, news)
        elif grant.lasting >= grant.amount >= held and runs_out > now + self._grace:
            state.reclaim_at = None
        if not state.used:
            state.unseen = None
        if state.wanted <= state.granted:
            state.waiting_since = NEVER
        state.protected = account.protected(status)
        moments = [status.until, runs_out - self._grace, state.reclaim_at or 0]
        moments += [to_instant(self._running[key].level.end)]
        if state.wanted > state.assured or state.barred:
            moments.append(state.checked_at + _CHECK_EVERY)
        state.due = min(state.due, *(moment for moment in moments if moment > now))

    def _note_measured_time(self) -> None:
        measurement, shared, now = self._measurement, self._shared, self._now
        readings = measurement.readings if measurement else None
        if measurement is None and self._has_source:
            return
        stated = {key for key, state in self.states.items() if state.is_stated}
        uncertain = {key for key, part in self._running.items() if part.width}
        if not self._has_source:
            is_whole = bool(uncertain) and uncertain <= stated
            end = now if is_whole or not uncertain else None
        elif measurement and readings is not None:
            is_whole = measurement.from_back_end or uncertain <= {*readings, *stated}
            end = now if self._is_unbroken else None
            slot = now // _SAMPLE_EVERY
            self.changes.samples = {
                key: sample
                for key, reading in readings.items()
                if (part := self._running.get(key))
                if self._view.sampled.get(key) != (slot, sample := _sample(reading, part))
            }
        else:
            is_whole, end = False, self._view.measured_at if self._is_unbroken else None
        since = shared.measured_since
        if since is not None and end is not None:
            self.changes.span = since, end
        if since is None or end is None or not is_whole:
            shared.measured_since = now if is_whole else None
        if readings is not None or is_whole:
            shared.seen_at = now
        is_due = shared.seen_at - self._seen_at >= _DELAY
        self.changes.is_needed |= is_due or shared.measured_since != since

    def _headroom(self) -> list[Headroom]:
        """Return what the assurance needs above the floors, and now also the widest burst."""
        states = [state for key, state in self.states.items() if key in self._running]
        if not (states or isinstance(self._setup, SlurmSetup)):
            return []
        totals, soon = self._totals, self._now + self._grace + _DELAY
        assured = math.fsum(min(state.granted, state.assured) for state in states)
        lent = math.fsum(state.granted for state in states) - assured
        starts = np.union1d(totals.starts, [soon] if soon < totals.end else totals.starts)
        at = totals.starts.searchsorted(starts, "right") - 1
        least = max([assured, *(state.assured for state in states)]) * (starts < soon)
        amounts = np.maximum(totals.needs[at] - totals.floors[at], least) + lent * (starts < soon)
        amounts = np.minimum(amounts, self._pool.capacity - totals.floors[at])
        # What was acquired is in its own allotment.
        amounts -= math.fsum(min(state.acquired, state.granted) for state in states)
        amounts = np.maximum(amounts, 0).round(9)
        differs = np.diff(amounts, prepend=-1) != 0
        times = [*map(to_time, starts[differs]), to_time(totals.end)]
        return list(map(Headroom, times, times[1:], amounts[differs].tolist()))

    def _finish(self) -> None:
        for key, account in self._accounts.items():
            if key not in self._running:
                account.state.owed = 0
            self.changes.add(self._records, key, account, self._before.get(key))
        if self._accounts:
            sums = sum_bursts(self.states.values())
            self._shared.protected, self._shared.best_effort = sums.protected, sums.best_effort
        if self._asked:
            self.changes.bill_now.add(self._asked.key)


def _sample(reading: Reading, part: RunningPart) -> Reading:
    """Waiting work counts only up to the peak, or a long queue would read as overuse."""
    return Reading(reading.used, max(min(reading.demand, part.level.peak) - reading.used, 0))
