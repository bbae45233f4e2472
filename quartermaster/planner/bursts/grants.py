"""Share what the floors leave of a pool among the parts that want more."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quartermaster.model.delivery.tracking import round_amount
from quartermaster.planner.overload.rationing import Claim, ration

# Of one part in the queue. Further rises share its last place, which bounds its state.
_PLACES = 16


@dataclass(frozen=True, kw_only=True)
class BurstRequest:
    """What one part wants. Amounts are above its floor, in the pool's units."""

    wanted: float
    # How much of that is within its allowance.
    assured: float
    # What it holds, and how much of that it held at the last decision.
    held: float = 0
    known: float = 0
    # How much of `held` it keeps even against floors, which were booked while it ran unseen.
    senior: float = 0
    # Whether its tenant's funds and quotas allow best effort.
    may_borrow: bool = True
    # Whether its best effort stays for now, unless assured demand needs the room.
    in_grace: bool = False
    priority: int = 0
    # Since when it has waited for each assured amount, ascending.
    waiting: Sequence[tuple[int, float]] = ()
    # What one unit takes of each other dimension.
    each: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Grant:
    amount: float = 0
    # What it would have without a grace, once the floors that are about to start have started.
    lasting: float = 0
    # The most that it could have if it asked, within its allowance.
    reach: float = 0


@dataclass(frozen=True)
class Room:
    """What is left above the floors."""

    # By dimension; None is the main capacity.
    now: Mapping[str | None, float]
    # The least that is left within the pool's grace.
    soon: Mapping[str | None, float]
    # How much of the main capacity no assured demand may need.
    spare: float = math.inf


def grant_bursts(room: Room, requests: Sequence[BurstRequest]) -> tuple[list[Grant], float]:
    """Return a grant for each request, and how much more best effort there is room for.

    Assured bursts that run come first, then those that wait: by priority, then oldest first, then
    in the order given. Parts that want more than their allowance get their assured bursts after
    that, in the same way. Best effort comes last, so it changes no assured grant.
    """
    count, left = len(requests), dict(room.now)
    soon = {name: room.soon.get(name, math.inf) for name in left}
    sizes = [
        {name: size for name in left if (size := each.each.get(name, 0) if name else 1)}
        for each in requests
    ]
    amounts, queue = [0.0] * count, sorted(range(count), key=lambda n: -requests[n].priority)

    def most(nth: int, within: Mapping[str | None, float] = left) -> float:
        return min(within[name] / size for name, size in sizes[nth].items())

    def give(nth: int, target: float, limit: float = math.inf) -> float:
        reached = at_most(target, amounts[nth] + max(min(limit, most(nth)), 0))
        return take(nth, max(reached - amounts[nth], 0))

    def take(nth: int, more: float) -> float:
        amounts[nth] = round_amount(amounts[nth] + more)
        for name, size in sizes[nth].items():
            left[name] -= more * size
            soon[name] -= more * size
        return more

    lost, reaches = [0.0] * count, [0.0] * count
    for is_beyond in (False, True):
        rank = [nth for nth in queue if (requests[nth].wanted > requests[nth].assured) == is_beyond]
        known, room_soon = [0.0] * count, dict(soon)
        for nth in rank:
            known[nth] = min(requests[nth].known, requests[nth].held, requests[nth].assured)
        shares, running = _shares(left, known, requests, sizes), [0.0] * count
        for nth in rank:
            take(nth, shares[nth])
        for nth in rank:
            target = min(requests[nth].held, requests[nth].assured)
            if target > known[nth]:
                give(nth, target)
            take(nth, min(requests[nth].senior, target - amounts[nth]))
            running[nth] = amounts[nth]
        lasting = _shares(room_soon, running, requests, sizes)
        turns = [
            (-requests[nth].priority, since, nth, min(amount, requests[nth].assured))
            for nth in rank
            for since, amount in (*requests[nth].waiting, (math.inf, math.inf))
        ]
        for _, _, nth, target in sorted(turns):
            give(nth, target, most(nth, soon))
        for nth in rank:
            lost[nth] = max(running[nth] - lasting[nth] - requests[nth].senior, 0)
            reaches[nth] = round_amount(amounts[nth] + max(min(most(nth), most(nth, soon)), 0))

    spare = min(room.spare, soon[None])
    # Best effort stands on top of the assured burst, so it waits until that is whole.
    borrowers = [nth for nth in queue if amounts[nth] >= round_amount(requests[nth].assured)]
    held = [min(each.held, each.wanted) for each in requests]
    for nth in borrowers:
        if requests[nth].may_borrow:
            spare -= give(nth, held[nth], min(spare, most(nth, soon)))
    for nth in borrowers:
        if requests[nth].in_grace:
            lost[nth] += (kept := give(nth, held[nth]))
            spare -= kept
    for nth in borrowers:
        if requests[nth].may_borrow:
            spare -= give(nth, requests[nth].wanted, min(spare, most(nth, soon)))
    grants = [Grant(has, round_amount(has - lost[n]), reaches[n]) for n, has in enumerate(amounts)]
    return grants, max(round_amount(min(spare, left[None])), 0)


def still_waiting(
    waiting: Sequence[tuple[int, float]], granted: float, assured: float, now: int
) -> list[tuple[int, float]]:
    """Update a part's places in the queue. Each rise of its assured demand joins at the back."""
    places: list[tuple[int, float]] = []
    for since, amount in (*waiting, (now, assured)):
        if (amount := min(amount, assured)) > (places[-1][1] if places else granted):
            places.append((since, amount))
    return [*places[:-1][: _PLACES - 1], *places[-1:]]


def at_most(wanted: float, limit: float) -> float:
    """Cap an amount. Whoever wants whole units, such as nodes, gets whole units."""
    if wanted <= (limit := round_amount(limit)):
        return wanted
    return math.floor(limit) if float(wanted).is_integer() else limit


def _shares(
    left: Mapping[str | None, float],
    amounts: Sequence[float],
    requests: Sequence[BurstRequest],
    sizes: Sequence[Mapping[str | None, float]],
) -> list[float]:
    """Cut amounts until they fit: lowest priority first, and equal priorities in proportion."""
    shares = list(amounts)
    for name, room in left.items():
        users = [(nth, each[name]) for nth, each in enumerate(sizes) if name in each]
        needs = [amounts[nth] * size for nth, size in users]
        if math.fsum(needs) > max(room, 0) * (1 + 1e-12):
            claims = [
                Claim(need, 0, need, requests[nth].priority)
                for need, (nth, _) in zip(needs, users, strict=True)
            ]
            for (nth, size), served in zip(users, ration(max(room, 0), claims), strict=True):
                shares[nth] = min(shares[nth], at_most(amounts[nth], served / size))
    return shares
