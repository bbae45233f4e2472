"""Free capacity in a pool that only peers have."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise

from quartermaster.broker.context import BrokerContext, peers_unavailable
from quartermaster.broker.peers.client import PeerClient
from quartermaster.broker.peers.directory import Directory
from quartermaster.broker.selection.plans import at_site
from quartermaster.model.errors import InvalidOffer, QuartermasterError, Unavailable, unknown_pool
from quartermaster.model.pools import Vacancy
from quartermaster.model.units import conversion


def peer_availability(
    context: BrokerContext, pool: str, start: datetime, end: datetime
) -> list[Vacancy]:
    """Return, for each stretch of time, the most that fits at any one peer."""
    directory = Directory(context)

    def vacancies(name: str, client: PeerClient) -> list[tuple[Vacancy, str]]:
        units = [each.units for each in directory.fetch(name, client).pools if each.name == pool]
        return [(v, units[0]) for v in client.availability(pool, start, end)] if units else []

    outcomes = context.ask({name: partial(vacancies, name) for name in context.peers})
    pools = {each.name: each for each in directory.pools()}
    if not (found := [each for each in outcomes.values() if isinstance(each, list) and each]):
        failed = {n: e for n, e in outcomes.items() if isinstance(e, QuartermasterError)}
        for name, error in failed.items():
            if not isinstance(error, Unavailable):
                raise at_site(name, error)
        if failed and (pool in pools or any(directory.known(name) is None for name in failed)):
            raise peers_unavailable(*failed)
        raise unknown_pool(pool, pools)
    levels = []
    for each in found:
        with suppress(InvalidOffer):
            size = conversion(each[0][1], pools[pool].units)
            levels.append([replace(vacancy, free=vacancy.free * size) for vacancy, _ in each])
    return _highest(levels)


def _highest(levels: Sequence[Sequence[Vacancy]]) -> list[Vacancy]:
    starts = [[vacancy.start for vacancy in each] for each in levels]
    # Each site begins at its own present.
    first = max((each[0] for each in starts), default=None)
    times = {time for each in levels for v in each for time in (v.start, v.end)}
    merged: list[Vacancy] = []
    for start, end in pairwise(sorted(time for time in times if first and time >= first)):
        at = (each[bisect_right(its, start) - 1] for each, its in zip(levels, starts, strict=True))
        free = max((vacancy.free for vacancy in at if start < vacancy.end), default=0)
        if merged and merged[-1].free == free:
            start = merged.pop().start
        merged.append(Vacancy(start, end, free))
    return merged
