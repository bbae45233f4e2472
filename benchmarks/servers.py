"""Bookings a second for one and two servers on one PostgreSQL, and what limits them."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from itertools import cycle, islice, product
from random import Random
from statistics import mean
from subprocess import DEVNULL
from time import perf_counter
from unittest.mock import patch

from sqlalchemy import Engine, event

from benchmarks.bookings import Span, book_all, cpu_seconds, random_spans
from benchmarks.reporting import is_quick_run, report
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.pools import Pool
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.capacity.pools import apply_pools
from quartermaster.services.site import Site
from quartermaster.store.capacity.pools import PoolRepository
from quartermaster.store.engines.postgres_connection import PostgresConnection
from tests.support import PASSWORD, soap
from tests.support.parts import ALICE, once
from tests.support.postgres import Postgres, new_postgres
from tests.support.processes import RunningServer, launched

CLIENTS = 8
_LAYOUTS = {"separate pools": [f"pool{n}" for n in range(CLIENTS)], "one pool": ["hot"] * CLIENTS}


def _turn(
    postgres: Postgres, servers: list[RunningServer], pools: list[str], spans: list[Span]
) -> dict[str, float]:
    """Time these bookings: on the clock, and on the servers' and the database's processors."""
    offers = (
        soap.offer(start=start.isoformat(), end=end.isoformat(), pool=pool)
        for (start, end), pool in zip(spans, cycle(pools))
    )
    messages = [soap.envelope(offer).encode() for offer in offers]

    def processors() -> dict[str, float]:
        theirs = sum(cpu_seconds(server.process.pid) for server in servers)
        return {"servers": theirs, "database": cpu_seconds(postgres.pid)}

    before, began = processors(), perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(book_all, cycle(servers), (messages[n::CLIENTS] for n in range(CLIENTS))))
    elapsed = perf_counter() - began
    return {"clock": elapsed} | {side: spent - before[side] for side, spent in processors().items()}


def throughput(postgres: Postgres, random: Random, turns: int, size: int) -> dict[str, str]:
    cases, spans = list(product(_LAYOUTS, (1, 2))), random_spans(random)
    seconds: dict[tuple[str, int], Counter] = {case: Counter() for case in cases}
    with ExitStack() as stack:
        servers = [
            stack.enter_context(launched("--database", postgres.url, stderr=DEVNULL))
            for _ in range(2)
        ]
        for pools in _LAYOUTS.values():
            _turn(postgres, servers, pools, list(islice(spans, 4 * CLIENTS)))
        # In shuffled turns, so that other load and filling pools weigh on each case alike.
        for _ in range(turns):
            for layout, number in random.sample(cases, len(cases)):
                batch = list(islice(spans, size))
                spent = _turn(postgres, servers[:number], _LAYOUTS[layout], batch)
                seconds[layout, number].update(spent)
    figures, bookings = {}, turns * size
    for (layout, number), spent in seconds.items():
        figures[f"{layout.capitalize()}, servers: {number}"] = (
            f"{bookings / spent['clock']:.0f} a second "
            f"({seconds[cases[0]]['clock'] / spent['clock']:.2f} of the first); CPU for each: "
            f"servers {1e3 * spent['servers'] / bookings:.1f} ms, "
            f"database {1e3 * spent['database'] / bookings:.2f} ms"
        )
    return figures


def lock_time(url: str, random: Random, bookings: int) -> dict[str, str]:
    """Time a pool's lock. Two sites take turns, so each must catch up with the other's booking."""
    marks: dict[str, list[float]] = defaultdict(list)
    statements, lock, defer = 0, PoolRepository.lock, PostgresConnection.defer

    def counting(*_: object) -> None:
        nonlocal statements
        statements += 1

    def uncounted(connection: PostgresConnection, statement: str, parameters: object) -> None:
        """A deferred write travels with the next statement."""
        nonlocal statements
        statements -= 1
        defer(connection, statement, parameters)

    def timed_lock(pools: PoolRepository, names: list[str]) -> list[tuple[Pool, int]]:
        nonlocal statements
        locked, statements = lock(pools, names), 0
        marks["locked"].append(perf_counter())
        return locked

    with Site.open(url) as first, Site.open(url) as second, ExitStack() as stack:
        stack.enter_context(patch.object(PoolRepository, "lock", timed_lock))
        stack.enter_context(patch.object(PostgresConnection, "defer", uncounted))
        event.listen(Engine, "before_cursor_execute", counting)
        stack.callback(event.remove, Engine, "before_cursor_execute", counting)
        spans = islice(random_spans(random), bookings + 2)
        for site, (start, end) in zip(cycle([first, second]), spans):
            part = replace(once(6, pool="hot"), start=start, end=end)
            create_agreement(site, ALICE, Offer((part,)), datetime.now(UTC))
            marks["held"].append(perf_counter() - marks["locked"][-1])
            # And the COMMIT.
            marks["trips"].append(statements + 1)
    # The first booking of each loads its ledger.
    held, trips = (mean(marks[name][2:]) for name in ("held", "trips"))
    return {"A pool's lock is held for": f"{1e3 * held:.1f} ms, with {trips:.1f} round trips"}


def main() -> None:
    turns, size = (1, 2 * CLIENTS) if is_quick_run(__doc__) else (5, 400)
    random = Random(1)
    with new_postgres() as postgres:
        with Site.open(postgres.url) as site:
            names = {name for pools in _LAYOUTS.values() for name in pools}
            pools = [Pool(name, 1000, "nodes") for name in sorted(names)]
            apply_pools(site, pools, datetime.now(UTC))
            add_account(site, ALICE.name, PASSWORD)
        report(throughput(postgres, random, turns, size) | lock_time(postgres.url, random, size))


if __name__ == "__main__":
    main()
