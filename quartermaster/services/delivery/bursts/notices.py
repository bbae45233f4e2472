"""Warn a tenant before its allowance runs out, or its burst is taken back."""

from quartermaster.model.delivery.bursts import (
    PartKey,
)
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.model.notifications import Event
from quartermaster.model.time.instants import NEVER, to_instant, to_time
from quartermaster.model.time.text import format_time
from quartermaster.model.units import format_with_units
from quartermaster.planner.bursts.grants import Grant
from quartermaster.services.delivery.bursts.accounts import BurstAccount
from quartermaster.services.delivery.bursts.step import CHECK_EVERY, BurstStep


def warn(
    step: BurstStep, key: PartKey, account: BurstAccount, grant: Grant, held: float, was_taken: bool
) -> None:
    """Tell the tenant a grace ahead of what it may lose, and set when to look again."""
    state, status, now = account.state, account.status(), step.now
    runs_out = status.until if status.runs_out and state.wanted else NEVER

    def amount(burst: float) -> str:
        return format_with_units(round_amount(state.floor + burst), step.pool.units)

    why = state.barred or "The pool needs the room."
    if was_taken:
        news = f"was cut back to {amount(state.granted)}. {why}"
        step.changes.tell(key, Event.RECLAIM, news)
    if state.reclaim_at is None and grant.lasting < grant.amount:
        state.reclaim_at = now + step.grace
        when = format_time(to_time(state.reclaim_at))
        news = f"may be cut back to {amount(grant.lasting)} from {when}. {why}"
        step.changes.tell(key, Event.RECLAIM, news)
    elif state.reclaim_at is None and runs_out <= now + step.grace:
        state.reclaim_at = now + step.grace
        news = (
            f"runs out of allowance for {amount(min(state.wanted, state.assured))} at "
            f"{format_time(to_time(runs_out))}. From then on, what is above the rest of its "
            "allowance is best effort: it costs the pool's price, and can be taken back. "
            "While it wants more than its allowance, its whole burst yields to other tenants."
        )
        step.changes.tell(key, Event.ALLOWANCE_LOW, news)
    elif grant.lasting >= grant.amount >= held and runs_out > now + step.grace:
        state.reclaim_at = None
    if not state.used:
        state.unseen = None
    state.protected = account.protected(status)
    moments = [status.until, runs_out - step.grace, state.reclaim_at or 0]
    moments += [to_instant(step.running[key].level.end)]
    if state.wanted > state.assured or state.barred:
        moments.append(state.checked_at + CHECK_EVERY)
    state.due = min(state.due, *(moment for moment in moments if moment > now))
