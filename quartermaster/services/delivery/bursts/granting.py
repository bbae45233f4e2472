"""Give each running part its burst, from the room that the floors leave."""

import math
from decimal import Decimal

import numpy as np

from quartermaster.model.delivery.bursts import (
    PartKey,
)
from quartermaster.planner.bursts.grants import (
    BurstRequest,
    Grant,
    Room,
    at_most,
    grant_bursts,
    still_waiting,
)
from quartermaster.services.billing import best_effort
from quartermaster.services.capacity.free_capacity import FreeCapacity, auction_size, even_share
from quartermaster.services.delivery.bursts.notices import warn
from quartermaster.services.delivery.bursts.step import CHECK_EVERY, DELAY, BurstStep


def grant(step: BurstStep) -> None:
    for key in step.running.keys() & step.states.keys():
        if _needs_check(step, key):
            _check_funds_and_quotas(step, key)
    states = {key: state for key, state in step.states.items() if key in step.running}
    active = [key for key, state in states.items() if state.wanted or state.refused]
    active.sort(key=lambda k: (step.running[k].created_at, k))
    lends = any(
        s.assured < (step.running[key].width if step.is_self_service else s.wanted)
        for key, s in states.items()
    )
    grants, spare = dict[PartKey, Grant](), 0.0
    if active or lends:
        requests = [_request(step, key) for key in active]
        found, spare = grant_bursts(_room(step), requests)
        grants = dict(zip(active, found, strict=True))
    step.lasting = {key: grant.lasting for key, grant in grants.items()}
    for key in states:
        _apply(step, key, grants.get(key, Grant()), spare)


def _room(step: BurstStep) -> Room:
    pool, now = step.pool, step.time
    free = FreeCapacity(pool, step.records.maintenance.current(now), now)
    free.take(auction_size(step.records, pool, now), even_share(pool))
    for part in step.running.values():
        free.take(part.level.floor, part.each)
    soon = step.totals.between(step.now, step.now + step.grace + DELAY)
    unassured = math.fsum(
        step.running[key].width - state.assured
        for key, state in step.states.items()
        if key in step.running
    )
    reserved = np.minimum(soon.needs, np.maximum(soon.peaks - unassured, soon.floors)).max()
    left: dict[str | None, float] = {None: pool.capacity - soon.floors.max()}
    for name, size in pool.dimensions.items():
        floor = step.view.highest_floor(step.records, pool, now, soon.end, name)
        left[name] = size.capacity - floor
    return Room(free.left, left, pool.capacity - reserved)


def _request(step: BurstStep, key: PartKey) -> BurstRequest:
    state = step.states[key]
    if state.used > state.served and key in step.accounts and step.is_self_service:
        state.unseen = max(step.seen_at, step.now - DELAY), step.now + DELAY
    first, last = state.unseen or (0, 0)
    senior = math.fsum(
        part.level.floor
        for part in (step.running.values() if state.unseen else ())
        if first < part.agreed_at <= last and part.schedule.agreement.key != key.agreement
    )
    return BurstRequest(
        wanted=state.wanted,
        assured=min(state.wanted, state.assured),
        held=step.held(state),
        known=state.served,
        senior=senior,
        may_borrow=state.barred is None,
        in_grace=step.now < (state.reclaim_at or step.now + step.grace),
        priority=step.settings.priorities.get(state.tenant, 0),
        waiting=state.waiting,
        each=state.each,
    )


def _needs_check(step: BurstStep, key: PartKey) -> bool:
    """Whether to check funds and quotas: for more best effort at once, and otherwise when due."""
    state, old = step.states[key], step.before.get(key)
    beyond = state.wanted - state.assured
    if beyond <= 0 and not state.barred:
        return False
    is_asked = step.asked is not None and step.asked.key == key
    before = old.wanted - old.assured if old else 0
    has_changed = beyond != before if state.barred else beyond > before
    return is_asked or has_changed or state.checked_at + CHECK_EVERY <= step.now


def _check_funds_and_quotas(step: BurstStep, key: PartKey) -> None:
    state = step.account(key).state
    own = {k: each for k, each in step.states.items() if each.tenant == state.tenant}
    amount = math.fsum(max(each.wanted - each.assured, 0) for each in own.values())
    if state.wanted <= state.assured:
        if not step.is_self_service:
            state.barred = None
            return
        # It could take best effort by itself, so the bar stays until it can afford that.
        amount += max(step.running[key].width - state.assured, 0)
    unbilled = sum((each.unbilled for each in own.values()), Decimal(0))
    for other in own.keys() & step.accounts.keys():
        unbilled += step.changes.cost_of(step.records, other, step.accounts[other])
    refusal = best_effort.refusal(
        step.records, step.pool, state.tenant, amount, unbilled, step.time
    )
    if refusal:
        step.refusals[key] = refusal
    state.barred, state.checked_at = str(refusal) if refusal else None, step.now


def _apply(step: BurstStep, key: PartKey, grant: Grant, spare: float) -> None:
    state, width = step.states[key], step.running[key].width
    held, granted, refused = step.held(state), grant.amount, state.refused
    if step.is_self_service and granted < min(held, state.assured):
        refused = max(refused, held)
    if min(refused, state.assured) <= max(grant.reach, granted) and held <= granted:
        refused = 0
    served = min(granted, held) if step.is_self_service else granted
    if step.setup is None:
        served = max(served, state.used)
    elif step.measurement and key in step.measurement.lacking:
        served = min(served, max(step.measurement.lacking[key] - state.floor, state.used))
    limit = granted
    if step.is_self_service and held <= granted and not refused:
        limit = max(at_most(width, max(state.assured, granted) + (0 if state.barred else spare)), 0)
    assured = min(max(state.wanted, refused), state.assured)
    outcome = {
        "granted": granted,
        "served": served,
        "refused": refused,
        "limit": limit,
        "owed": assured if granted < assured else 0,
        # Only assured demand queues, or waiting for best effort would earn a place ahead of others.
        "waiting": still_waiting(state.waiting, granted, assured, step.now),
    }
    is_threatened = grant.lasting < granted
    if (
        key in step.accounts
        or any(getattr(state, name) != value for name, value in outcome.items())
        or (is_threatened and state.reclaim_at is None)
        or (state.reclaim_at and not is_threatened and state.best_effort)
    ):
        account = step.account(key)
        was_taken = granted < min(held, max(account.state.granted, account.state.served))
        if granted > account.state.granted and step.granted_on is None:
            step.granted_on = step.records.pools.version(step.pool.name)
        vars(account.state).update(outcome)
        warn(step, key, account, grant, held, was_taken and bool(step.setup or state.acquired))
