"""CreateAgreement over SOAP beside `scontrol create reservation`, with the same load in both."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from getpass import getuser
from http.client import HTTPConnection
from itertools import count, islice
from random import Random
from statistics import median, quantiles
from subprocess import DEVNULL
from time import perf_counter
from urllib.parse import urlsplit

from benchmarks.bookings import message_of, post
from benchmarks.reporting import is_quick_run, report
from benchmarks.sites import new_site
from quartermaster.model.agreements.agreement import Offer, State
from quartermaster.model.pools import Pool
from quartermaster.server.ports.calls import AGREEMENT_PATH
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.agreements.queries import list_agreements, read_agreement
from quartermaster.services.site import Site
from quartermaster.wire.agreement.creation import write_create
from tests.support.parts import ALICE, DAY, HOUR, MINUTE, daily
from tests.support.processes import running_server
from tests.support.slurm import RunningSlurm, running_slurm
from tests.support.soap import DESTROY, envelope

NODES = 256
POOL = Pool("compute", NODES, "nodes")
CLIENTS = 8
SLURM, NAMED = "scontrol", "scontrol, told which idle node to take"
KEPT, FRESH = "SOAP, kept-alive connection", "SOAP, fresh connection"


@dataclass(frozen=True)
class Reservation:
    """One node at the same time every day, without end."""

    name: str
    start: datetime
    length: timedelta

    def offer(self) -> Offer:
        opens = self.start.hour + self.start.minute / 60
        part = replace(daily(1, opens, opens + self.length / HOUR), start=self.start)
        return Offer((part,), agreement_id=self.name)

    def message(self) -> bytes:
        return message_of(write_create(self.offer()))

    def fields(self) -> dict[str, str]:
        """Return the fields as scontrol both takes and shows them."""
        return {
            "ReservationName": self.name,
            "StartTime": f"{self.start:%Y-%m-%dT%H:%M:%S}",
            "EndTime": f"{self.start + self.length:%Y-%m-%dT%H:%M:%S}",
            "Flags": "DAILY",
            "Users": getuser(),
        }

    def command(self, node: int | None = None) -> list[str]:
        """Return scontrol's arguments. Without a node Slurm must find room, as the site does."""
        where = f"Nodes=node{node}" if node else "NodeCnt=1"
        return ["create", "reservation", where, *map("=".join, self.fields().items())]


@dataclass(frozen=True)
class Comparison:
    slurm: RunningSlurm
    site: Site
    host: str
    live: list[Reservation]

    def connection(self) -> closing[HTTPConnection]:
        connection = HTTPConnection(self.host, timeout=60)
        connection.connect()
        return closing(connection)

    def post_afresh(self, message: bytes) -> None:
        with self.connection() as connection:
            post(connection, message)

    def one_by_one(self, batch: list[Reservation], random: Random) -> Iterator[tuple[str, float]]:
        """Time each way in shuffled turns, because Slurm saves its state after it answers."""
        copies = [replace(each, name=f"{each.name}-copy") for each in batch]
        with self.connection() as kept:
            for each, copy, idle_node in zip(batch, copies, count(NODES, -1)):
                turns = [
                    (SLURM, partial(self.slurm.scontrol, *each.command())),
                    (NAMED, partial(self.slurm.scontrol, *copy.command(idle_node))),
                    (KEPT, partial(post, kept, each.message())),
                    (FRESH, partial(self.post_afresh, copy.message())),
                ]
                random.shuffle(turns)
                yield from ((way, _timed(call)) for way, call in turns)
        self.check_and_undo(batch + copies)

    def at_once(self, batch: list[Reservation]) -> Iterator[tuple[str, float, list[float]]]:
        """Yield, for each side, the seconds of the whole concurrent batch and of each request."""
        sides = {
            SLURM: [partial(self.slurm.scontrol, *each.command()) for each in batch],
            FRESH: [partial(self.post_afresh, each.message()) for each in batch],
        }
        with ThreadPoolExecutor(CLIENTS) as clients:
            for way, calls in sides.items():
                began = perf_counter()
                seconds = list(clients.map(_timed, calls))
                yield way, perf_counter() - began, seconds
        self.check_and_undo(batch)

    def check(self, asked: list[Reservation]) -> list[str]:
        """Read both sides back, as Slurm can give less than asked. Return the agreement keys."""
        now, shown = datetime.now(UTC), self.slurm.reservations()
        summaries = list_agreements(self.site, ALICE, now)
        keys = {each.agreement_id: each.key for each in summaries if each.state is State.OBSERVED}
        for side, held in [("Slurm", shown), ("Quartermaster", keys)]:
            if odd := held.keys() ^ {each.name for each in self.live + asked}:
                raise SystemExit(f"{side} has {len(odd)} missing or left over, such as {min(odd)}.")
        for each in asked:
            made = shown[each.name]
            # Slurm adds this flag to a reservation that names its nodes.
            made["Flags"] = made["Flags"].removesuffix(",SPEC_NODES")
            if not (each.fields() | {"NodeCnt": "1"}).items() <= made.items():
                raise SystemExit(f"Slurm made {made} of {each}.")
            parts = read_agreement(self.site, ALICE, keys[each.name], now).parts
            if parts != each.offer().parts:
                raise SystemExit(f"Quartermaster made {parts} of {each}.")
        return [keys[each.name] for each in asked]

    def check_and_undo(self, asked: list[Reservation]) -> None:
        """Check the batch and delete it, so that every batch meets the same load."""
        keys = self.check(asked)
        self.slurm.scontrol(script="".join(f"delete ReservationName={r.name}\n" for r in asked))
        with self.connection() as connection:
            for key in keys:
                post(connection, envelope(DESTROY).encode(), AGREEMENT_PATH + key)


def _reservations(random: Random) -> Iterator[Reservation]:
    """Yield reservations that start in one week, as Slurm looks no further for clashes."""
    first = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + 2 * DAY
    for number in count():
        quarters = random.randint(1, 4)
        start = first + random.randrange(6) * DAY + random.randrange(96 - quarters) * 15 * MINUTE
        yield Reservation(f"r{number}", start, quarters * 15 * MINUTE)


def _fill(slurm: RunningSlurm, site: Site, live: list[Reservation]) -> None:
    script = "".join(_on_named_nodes(live))
    with ThreadPoolExecutor(1) as background:
        filling = background.submit(slurm.scontrol, script=script)
        for each in live:
            create_agreement(site, ALICE, each.offer(), datetime.now(UTC))
        filling.result()


def _on_named_nodes(live: list[Reservation]) -> Iterator[str]:
    """Yield scontrol lines that name their nodes. Left to choose, Slurm takes minutes to fill."""
    free_from = [timedelta(0)] * NODES
    for each in sorted(live, key=lambda each: each.start.time()):
        opens = each.start.hour * HOUR + each.start.minute * MINUTE
        node = next(node for node, free in enumerate(free_from) if free <= opens)
        free_from[node] = opens + each.length
        yield " ".join(each.command(node + 1)) + "\n"


def _timed(call: Callable[[], object]) -> float:
    began = perf_counter()
    call()
    return perf_counter() - began


def _median_and_p99(seconds: list[float]) -> str:
    p99 = quantiles(seconds, n=100, method="inclusive")[-1]
    return f"median {1000 * median(seconds):.1f} ms, p99 {1000 * p99:.1f} ms"


def _compare(
    comparison: Comparison, batches: list[list[Reservation]], random: Random
) -> dict[str, str]:
    alone, together, elapsed = defaultdict(list), defaultdict(list), defaultdict(float)
    for batch in batches:
        for way, seconds in comparison.one_by_one(batch, random):
            alone[way].append(seconds)
        # New names, or the site would take them for retries.
        for way, whole, each in comparison.at_once(
            [replace(r, name=f"{r.name}-crowd") for r in batch]
        ):
            elapsed[way] += whole
            together[way] += each
    figures = {
        "Live daily reservations in each": f"{len(comparison.live)} on {NODES} nodes",
        "Requests timed for each line": str(len(alone[SLURM])),
    }
    figures |= {way: _median_and_p99(alone[way]) for way in (SLURM, NAMED, KEPT, FRESH)}
    for way in (KEPT, FRESH):
        ratio = median(alone[way]) / median(alone[SLURM])
        figures[f"Median over scontrol's: {way}"] = f"{ratio:.2f} (target: at most 0.15)"
    for way, times in together.items():
        rate = len(times) / elapsed[way]
        figures[f"{CLIENTS} clients: {way}"] = f"{rate:.0f} a second, {_median_and_p99(times)}"
    return figures


def main() -> None:
    # 5,000 reservations fill half the pool.
    reservations, batches, size = (50, 1, CLIENTS) if is_quick_run(__doc__) else (5000, 5, 48)
    random = Random(1)
    stream = _reservations(random)
    live, warm_up = list(islice(stream, reservations)), list(islice(stream, CLIENTS))
    with running_slurm(NODES) as slurm, new_site(POOL) as (site, folder):
        _fill(slurm, site, live)
        with running_server(folder, stderr=DEVNULL) as server:
            comparison = Comparison(slurm, site, urlsplit(server.url).netloc, live)
            comparison.check(live)
            _compare(comparison, [warm_up], random)
            report(
                _compare(comparison, [list(islice(stream, size)) for _ in range(batches)], random)
            )


if __name__ == "__main__":
    main()
