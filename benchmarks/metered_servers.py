"""A booking's time on servers that meter many running parts, against one that does not."""

import io
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from statistics import median, quantiles
from subprocess import DEVNULL
from time import monotonic, sleep
from urllib.parse import urlsplit

from werkzeug import Request, Response

from benchmarks.bookings import cpu_seconds, random_spans
from benchmarks.metered_sites import book_running_parts, noisy_demand, timed_booking
from benchmarks.sites import new_site
from examples.webhook_receiver import Receiver
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.model.delivery.enforcement import WebhookSetup
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.services.site import Site
from tests.support.enforcing import SECRET
from tests.support.processes import eventually, running_server
from tests.support.settings import apply_settings
from tests.support.threads import serving

# At the webhook, each part's demand changes this often on average.
CHANGE_SECONDS = 30
_POLL_EVERY = timedelta(seconds=5)

_Source = Callable[[Path, list[PartKey]], AbstractContextManager[Settings]]


class ChangingReceiver(Receiver):
    """The example webhook, whose allotments report a demand that keeps changing."""

    def __init__(self) -> None:
        super().__init__(SECRET)
        self._random, self._wanted, self._at = Random(1), dict[str, float](), monotonic()

    def report(self, data: dict[str, object]) -> tuple[str, dict[str, object]]:
        chance, self._at = (monotonic() - self._at) / CHANGE_SECONDS, monotonic()
        allotments = dict(self.allotments)
        for name in allotments:
            if name not in self._wanted or self._random.random() < chance:
                self._wanted[name] = noisy_demand(self._random)
        found = [each | {"demand": self._wanted[name]} for name, each in allotments.items()]
        return "200 OK", {"allotments": found}


@contextmanager
def _webhook(folder: Path, _: list[PartKey]) -> Iterator[Settings]:
    (secret := folder / "webhook.secret").write_text(SECRET)
    # The example prints each call.
    with serving(ChangingReceiver()) as url, redirect_stdout(io.StringIO()):
        yield Settings(enforcement={"compute": WebhookSetup(url=url, secret_file=str(secret))})


@contextmanager
def _meter(_: Path, keys: list[PartKey]) -> Iterator[Settings]:
    """Answer as Prometheus does, with a new demand for every part at each poll."""
    random = Random(1)

    @Request.application
    def prometheus(request: Request) -> Response:
        request.get_data()
        result = [
            {"metric": {"key": key.agreement}, "value": [time.time(), str(noisy_demand(random))]}
            for key in keys
        ]
        data = {"resultType": "vector", "result": result}
        return Response(json.dumps({"status": "success", "data": data}))

    with serving(prometheus) as url:
        meter = PrometheusMeter(url=url, query="demand", every=_POLL_EVERY, agreement_label="key")
        yield Settings(meters={"compute": meter})


@dataclass
class _Server:
    site: Site
    pid: int
    connection: HTTPConnection

    def metered_parts(self) -> int:
        with self.site.reading() as records:
            return len(records.usage.with_usage("compute", 0))


def _start(stack: ExitStack, parts: int, rounds: int, source: _Source | None) -> _Server:
    # Overbooked: the peaks are about twice the capacity.
    pool = Pool("compute", 4 * parts + 6 * rounds + 16, "nodes", correlation=0)
    site, folder = stack.enter_context(new_site(pool))
    keys = book_running_parts(site, parts, datetime.now(UTC), timedelta(days=30))
    if source:
        apply_settings(site, stack.enter_context(source(folder, keys)))
    server = stack.enter_context(running_server(folder, "--workers", 1, stderr=DEVNULL))
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=120)
    return _Server(site, server.process.pid, stack.enter_context(closing(connection)))


def booking_times(parts: int, rounds: int) -> dict[str, str]:
    figures = {}
    for name, source in {"webhook": _webhook, "meter": _meter}.items():
        with ExitStack() as stack:
            metered, plain = (_start(stack, parts, rounds, each) for each in (source, None))
            eventually(lambda server=metered: server.metered_parts() == parts, 180)
            figures |= _compare(name, plain, metered, rounds)
    return figures


def _compare(source: str, plain: _Server, metered: _Server, rounds: int) -> dict[str, str]:
    random, seconds = Random(1), defaultdict[tuple[str, bool], list[float]](list)
    later, before, began = random_spans(random), cpu_seconds(metered.pid), monotonic()
    for _ in range(rounds):
        soon = datetime.now(UTC) + timedelta(minutes=2)
        for when, span in {"soon": (soon, soon + timedelta(hours=1)), "later": next(later)}.items():
            for server in random.sample([plain, metered], 2):
                # So that bookings arrive at any point of the metering's cycle.
                sleep(random.uniform(0, 0.05))
                seconds[when, server is metered].append(timed_booking(server.connection, *span))
    busy = (cpu_seconds(metered.pid) - before) / (monotonic() - began)
    figures = {f"Server with a {source}: share of a core": f"{busy:.0%}"}
    for when in ("soon", "later"):
        without, with_ = seconds[when, False], seconds[when, True]
        figures[f"Booking that starts {when}, metered by a {source}"] = (
            f"{_spread(with_)} against {_spread(without)}: "
            f"{median(with_) / median(without):.2f} times (target: at most 1.2)"
        )
    return figures


def _spread(seconds: list[float]) -> str:
    return f"{1000 * median(seconds):.1f} ms (90%: {1000 * quantiles(seconds, n=10)[-1]:.0f})"
