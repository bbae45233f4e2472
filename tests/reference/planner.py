"""Does it fit? Visit every instant up to a horizon at which any level changes.

`booked` is a collection of Booking. The caller picks a horizon past which nothing new happens.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from quartermaster.model.parts import Part
from tests.reference import demand
from tests.reference.calendars import level_at, settings


@dataclass(frozen=True)
class Booking:
    part: Part
    tenant: str = "alice"


@dataclass(frozen=True)
class Lack:
    start: datetime
    short_by: Fraction


def demand_at(pool, booked, instant):
    levels = [(b.tenant, b.part.group, level_at(b.part, instant)) for b in booked]
    return demand.total(pool, [level for level in levels if level[2] is not None])


def probability_at(pool, booked, instant):
    return demand.probability_met(pool, demand_at(pool, booked, instant))


def room_at(pool, booked, instant):
    """The largest constant that still fits; below zero, the capacity that is lacking."""
    return _room(pool, demand_at(pool, booked, instant))


def worst_lack(pool, booked, offered, horizon):
    """The earliest instant at which `offered` lacks most; None if it fits."""
    worst = None
    for instant, interval, others in _situations(booked, offered.part, horizon):
        if demand.distribution(interval.quantity, pool) == demand.NOTHING:
            continue
        own = (offered.tenant, offered.part.group, interval.quantity)
        short_by = -_room(pool, demand.total(pool, [*others, own]))
        if short_by > (worst.short_by if worst else 0):
            worst = Lack(instant, short_by)
    return worst


def fits(pool, booked, offered, horizon):
    return worst_lack(pool, booked, offered, horizon) is None


def largest_constants(pool, booked, part, horizon):
    """By offset, the largest constant (in the pool's units) that fits wherever it is in force.

    An interval that never takes effect is left out.
    """
    largest = {}
    for _, interval, others in _situations(booked, part, horizon):
        room = max(0, _room(pool, demand.total(pool, others)))
        largest[interval.offset] = min(room, largest.get(interval.offset, room))
    return largest


def _room(pool, total):
    return demand.exact(pool.capacity) - demand.needed_capacity(pool, total)


def _situations(booked, part, horizon):
    """Each mix of levels that `part` meets: (its first instant, own interval, others' levels)."""
    booked = list(booked)
    parts = [part, *(booking.part for booking in booked)]
    changes = defaultdict(list)
    for index, each in enumerate(parts):
        for instant, interval in settings(each, horizon):
            changes[instant].append((index, interval))
        if each.end is not None and each.end < horizon:
            changes[each.end].append((index, None))

    in_force, seen = {}, set()
    for instant in sorted(changes):
        for index, interval in changes[instant]:
            in_force[index] = interval
        if in_force.get(0) is None:
            continue
        mix = tuple((index, interval.offset) for index, interval in in_force.items() if interval)
        if mix not in seen:
            seen.add(mix)
            others = [
                (booking.tenant, booking.part.group, in_force[index].quantity)
                for index, booking in enumerate(booked, start=1)
                if in_force.get(index)
            ]
            yield instant, in_force[0], others
