"""Take in what each part wants now, and what its tenant owes."""

from quartermaster.model.delivery.bursts import (
    BurstState,
    PartKey,
)
from quartermaster.model.delivery.tracking import round_amount
from quartermaster.services.delivery.bursts.step import BurstStep
from quartermaster.services.delivery.running_parts import RunningPart


def take_in_demand(step: BurstStep) -> None:
    """Account up to now for each part whose demand or terms have changed, or that is due."""
    acquisitions = step.records.allotments.acquisitions.in_pool(step.pool.name)
    uncertain = (key for key, part in step.running.items() if part.width)
    for key in dict.fromkeys([*step.before, *uncertain]):
        old, part = step.before.get(key), step.running.get(key)
        asked = step.asked if step.asked and step.asked.key == key else None
        demand = _measured(step, key, old, part)
        acquired = part.acquired(acquisitions.get(key), step.time) if part else 0
        demand["acquired"] = asked.acquired if asked else acquired
        if old is None:
            is_due = bool(step.is_self_service or demand["measured"] or acquired)
        else:
            is_due = (
                old.due <= step.now
                or old.stamp != step.view.stamp_of(key.agreement)
                or any(getattr(old, name) != value for name, value in demand.items())
                or bool(old.measured and step.measurement and not step.is_unbroken)
            )
        if is_due or asked:
            state = step.account(key).state
            if old is None:
                # What it acquired before the site kept these accounts, it already holds.
                state.granted = state.served = acquired
            vars(state).update(demand)
            if asked:
                state.refused, state.is_stated = asked.refused, True


def _measured(
    step: BurstStep, key: PartKey, old: BurstState | None, part: RunningPart | None
) -> dict[str, float]:
    measurement, measured, used = step.measurement, 0.0, 0.0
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


def settle_debts(step: BurstStep) -> None:
    """Allowance that was used early and not earned comes out of the tenant's other parts."""
    debts = step.shared.debts
    for account in list(step.accounts.values()):
        if account.overdraft:
            tenant = account.state.tenant
            debts[tenant] = debts.get(tenant, 0) + account.overdraft
            for key in step.running.keys() & step.before.keys():
                if step.before[key].tenant == tenant:
                    step.account(key)
    running = step.accounts.keys() & step.running.keys()
    for key in sorted(running, key=lambda key: (step.running[key].created_at, key)):
        account, state = step.accounts[key], step.states[key]
        if (rest := account.allowance.repay(step.now, debts.pop(state.tenant, 0))) > 1e-3:
            debts[state.tenant] = rest
        state.assured = round_amount(min(account.status().height, step.running[key].width))
