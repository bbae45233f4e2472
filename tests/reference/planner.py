"""Does it fit? Visit every instant up to a horizon at which any level changes.

`booked` is a collection of Booking. The caller picks a horizon past which nothing new happens.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction

from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Constant
from tests.reference import demand
from tests.reference.demand import Scaled
from tests.reference.deviations import merged


@dataclass(frozen=True)
class Booking:
    part: Part
    tenant: str = "alice"
    # What one unit of the part takes of the dimension in question.
    factor: Fraction = 1


@dataclass(frozen=True)
class Lack:
    start: datetime
    short_by: Fraction


def demand_at(pool, booked, instant):
    changes = list(merged([b.part for b in booked], instant + timedelta(microseconds=1)))
    return demand.total(pool, _levels(booked, changes[-1][1]) if changes else [])


def in_dimension(pool, booked, name):
    """The pool and the bookings as that dimension sees them. None is the main one."""
    if name is None:
        return pool, list(booked)
    size, nothing = pool.dimensions[name], Constant(0)
    shares = [(booking, booking.part.each.get(name, nothing)) for booking in booked]
    return replace(pool, capacity=size.capacity), [
        replace(booking, factor=demand.exact(share.value) * demand.scale(share.units, size))
        for booking, share in shares
    ]


def probability_at(pool, booked, instant):
    return demand.probability_met(pool, demand_at(pool, booked, instant))


def room_at(pool, booked, instant):
    """The largest constant that still fits; below zero, the capacity that is lacking."""
    return _room(pool, demand_at(pool, booked, instant))


def worst_lack(pool, booked, offered, horizon):
    """The earliest instant at which `offered` lacks most; None if it fits."""
    worst = None
    for instant, _, own, others in _situations(booked, offered, horizon):
        if demand.total(pool, own) == demand.NOTHING:
            continue
        short_by = -_room(pool, demand.total(pool, [*others, *own]))
        if short_by > (worst.short_by if worst else 0):
            worst = Lack(instant, short_by)
    return worst


def fits(pool, booked, offered, horizon):
    views = (in_dimension(pool, [offered, *booked], name) for name in (None, *pool.dimensions))
    return not any(worst_lack(view, others, own, horizon) for view, (own, *others) in views)


def largest_constants(pool, booked, part, horizon):
    """By offset, the largest constant (in the pool's units) that fits wherever it is in force.

    An interval that never takes effect is left out.
    """
    largest = {}
    for _, interval, _, others in _situations(booked, Booking(part), horizon):
        room = max(0, _room(pool, demand.total(pool, others)))
        largest[interval.offset] = min(room, largest.get(interval.offset, room))
    return largest


def _room(pool, total):
    return demand.exact(pool.capacity) - demand.needed_capacity(pool, total)


def _levels(booked, in_force):
    return [
        (booking.tenant, booking.part.group, Scaled(quantity, booking.factor))
        for booking, (_, quantities) in zip(booked, in_force, strict=True)
        for quantity in quantities
    ]


def _situations(booked, offered, horizon):
    """Each mix that `offered` meets: (first instant, its interval, its levels, others' levels)."""
    booked, seen = list(booked), set()
    for instant, mix in merged([booking.part for booking in (offered, *booked)], horizon):
        interval, quantities = mix[0]
        if quantities and mix not in seen:
            seen.add(mix)
            yield instant, interval, _levels([offered], mix[:1]), _levels(booked, mix[1:])
