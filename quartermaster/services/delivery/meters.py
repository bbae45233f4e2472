"""Turn a meter's series into the readings of a pool's running parts, and keep its health."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from quartermaster.market.auction import whole_units
from quartermaster.model.accounts import account_name
from quartermaster.model.delivery.bursts import BurstState, PartKey, Reading, split_reading
from quartermaster.model.delivery.meters import (
    MeterAnswer,
    MeterError,
    MeterHealth,
    PrometheusMeter,
)
from quartermaster.model.pools import Pool
from quartermaster.model.time.instants import to_time
from quartermaster.model.units import conversion
from quartermaster.services.capacity.free_capacity import auction_size
from quartermaster.services.delivery.running_parts import PoolView
from quartermaster.services.site import Site
from quartermaster.store.database import Repositories

# The values of the meter's labels on one series.
_Owner = tuple[str, ...]

# Demand of over this many times the pool's capacity is taken for a mistake, such as in its units.
_MOST_TIMES_CAPACITY = 10
# With no answer for this much longer than its interval, no server is polling a meter.
_SILENCE = timedelta(minutes=1)


def readings_from(
    site: Site, pool_name: str, meter: PrometheusMeter, answer: MeterAnswer, now: datetime
) -> dict[PartKey, Reading]:
    """Share each series among its owner's running parts. Raises MeterError if one is unusable."""
    view = site.view_of(pool_name, PoolView)
    with site.snapshot() as records:
        pool = next((pool for pool in records.pools.all() if pool.name == pool_name), None)
        if pool is None:
            return {}
        setup = records.settings.get().enforcement.get(pool_name)
        identities = {**(setup.measured_names() if setup else {}), **meter.identities}
        documents = records.bursts.documents(pool_name)
        with view.lock:
            running, states = view.running(records, pool, now), view.states(documents)
        won = Counter() if meter.agreement_label else _won_by_bids(records, pool, identities, now)
    parts = defaultdict[_Owner, list[PartKey]](list)
    for key, part in sorted(running.items()):
        tenant = part.schedule.agreement.tenant
        owner: _Owner = key if meter.agreement_label else (identities.get(tenant, tenant),)
        parts[owner[: len(meter.labels)]].append(key)
    readings: dict[PartKey, Reading] = {}
    for owner, demand in _demands(pool, meter, answer, parts).items():
        bounds = []
        for key in parts[owner]:
            floor, width = running[key].level.floor, running[key].width
            bounds.append((floor, floor + (states[key].assured if key in states else width)))
        shares = split_reading(Reading(max(demand - won[owner], 0)), bounds)
        readings.update(zip(parts[owner], shares, strict=True))
    stated = {key for key, state in states.items() if state.is_stated}
    if not readings and any(part.width and key not in stated for key, part in running.items()):
        raise MeterError(
            f"No series belongs to a running part. Check the exporter, and the values of "
            f'{" and ".join(meter.labels)}. If idle tenants have no series, set absent = "idle".'
        )
    if setup is None:
        return readings
    return {
        key: _up_to_grant(reading.demand, running[key].level.floor, states.get(key))
        for key, reading in readings.items()
    }


def _demands(
    pool: Pool, meter: PrometheusMeter, answer: MeterAnswer, owners: Collection[_Owner]
) -> dict[_Owner, float]:
    """Return the demand of these owners, in the pool's units. Others' series are ignored."""
    labels, values = meter.labels, defaultdict[_Owner, list[float]](list)
    for series in answer.series:
        values[tuple(series.labels.get(label, "") for label in labels)].append(series.value)
    if not meter.agreement_label:
        # A value that is no valid user name also stands for the account that was named after it.
        for (value,) in sorted(values.keys() - owners):
            if value:
                values.setdefault((account_name(value),), values[value,])
    cure = f"Write the query like sum by ({', '.join(labels)}) (...)."
    if values and not any(map(all, values)):
        raise MeterError(f"No series has a value for {' and '.join(labels)}. {cure}")
    scale = float(conversion(meter.units, pool.units))
    demands = dict.fromkeys(owners, 0.0) if meter.absent == "idle" and answer.is_complete else {}
    for owner in sorted(values.keys() & owners):
        name = ", ".join(f'{label}="{value}"' for label, value in zip(labels, owner, strict=True))
        demands[owner] = demand = values[owner][0] * scale
        if len(values[owner]) > 1:
            raise MeterError(f"Several series have {name}. {cure}")
        if not demand >= 0:
            raise MeterError(f"The series with {name} is negative or not a number.")
        if demand > _MOST_TIMES_CAPACITY * pool.capacity:
            raise MeterError(
                f"The series with {name} is over {_MOST_TIMES_CAPACITY} times the pool's "
                "capacity. Check the meter's units."
            )
    return demands


def _won_by_bids(
    records: Repositories, pool: Pool, identities: Mapping[str, str], now: datetime
) -> Counter[_Owner]:
    """Return what each identity has from the auction, which is no burst of its leases."""
    won = Counter[_Owner]()
    if size := auction_size(records, pool, now):
        for key, amount in whole_units(records.bids.counting(pool.name, now), size).items():
            if bid := records.agreements.get(key, now):
                won[identities.get(bid.tenant, bid.tenant),] += amount
    return won


def _up_to_grant(demand: float, floor: float, state: BurstState | None) -> Reading:
    """Behind a back end nobody uses more than it was granted, so the rest waits."""
    used = min(demand, floor + (state.granted if state else 0))
    return Reading(used, demand - used)


def record_problem(site: Site, pool: str, problem: str | None) -> bool:
    """Store why the last poll failed, or None. Return whether that is a change."""
    with site.reading() as records:
        if records.bursts.of_pool(pool)[1].meter_problem == problem:
            return False
    with site.writing() as records:
        records.pools.lock([pool])
        if pool not in records.settings.get().meters:
            return False
        revision, shared = records.bursts.of_pool(pool)
        shared.meter_problem = problem
        records.bursts.put(pool, revision, shared, {})
        records.commit()
    return True


def meter_health(site: Site, now: datetime) -> dict[str, MeterHealth]:
    """Return the health of each meter, by pool."""
    found = {}
    with site.reading() as records:
        for pool, meter in sorted(records.settings.get().meters.items()):
            shared = records.bursts.of_pool(pool)[1]
            checked_at, problem = to_time(shared.seen_at), shared.meter_problem
            if problem is None and now - checked_at > meter.every + _SILENCE:
                problem = "No server is polling this meter. Run `quartermaster serve`."
            found[pool] = MeterHealth(checked_at if shared.seen_at else None, problem)
    return found
