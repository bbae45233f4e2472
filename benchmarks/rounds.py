"""What a round of counter-offers costs beside a plain admission, over SOAP on a busy pool."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from random import Random
from statistics import mean, median, quantiles
from subprocess import DEVNULL
from time import perf_counter
from urllib.parse import urlsplit

from benchmarks.bookings import message_of, post
from benchmarks.sites import fullness, new_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.negotiations import Proposal, Stance
from quartermaster.model.agreements.parts import Part
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.agreements.shortfalls import NoCapacity
from quartermaster.model.pools import Pool
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.ledger_cache import ledger_from
from quartermaster.services.site import Site
from quartermaster.wire.agreement.creation import write_create
from quartermaster.wire.documents import parse
from quartermaster.wire.elements import Element, new
from quartermaster.wire.namespaces import WSA, WSAG_NEG
from quartermaster.wire.negotiation.messages import read_reply, write_initiate, write_negotiate
from tests.support.parts import ALICE, DAY, daily, once
from tests.support.processes import running_server
from tests.support.soap import TERMINATE, envelope

POOL = Pool("compute", 128, "nodes", assurance=0.99, correlation=0)
RESERVATIONS_A_DAY = 40
WARM_UP = 10


def round_cost(reservations: int, pairs: int) -> dict[str, str]:
    # The server reads the real clock.
    first = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + 7 * DAY
    days = reservations // RESERVATIONS_A_DAY
    requests = _requests(Random(1), first, days)
    with new_site(POOL) as (site, folder):
        series = sum(part.recurrence == "DAILY" for part in _fill(site, requests, reservations))
        full = fullness(site, POOL, first, days, datetime.now(UTC))
        fitting, refused = _fitting_and_refused(site, requests, WARM_UP + pairs)
        measured = list(_measure(folder, fitting, refused))[WARM_UP:]
    admissions, rounds, holds = zip(*measured, strict=True)
    rounds = [seconds for seconds, held in zip(rounds, holds, strict=True) if held]
    return {
        "Live reservations": f"{reservations} ({series} daily series); pool {full:.0%} full",
        "Plain admission": _spread(admissions),
        "Round with counter-offers": _spread(rounds),
        "Holds in such a round": f"{mean(filter(None, holds)):.1f}",
        "Median round over median admission": f"{median(rounds) / median(admissions):.2f}",
    }


def _requests(random: Random, first: datetime, days: int) -> Iterator[Part]:
    while True:
        nodes, hour, hours = random.randint(1, 16), random.randrange(24), random.randint(1, 12)
        amount = Pmf(((nodes // 2, 0.8), (nodes, 0.2))) if random.random() < 0.2 else nodes
        if random.random() < 0.05:
            part = daily(amount, hour, min(hour + hours, 24), days=random.randint(3, 14))
        else:
            part = once(amount, hour, hour + hours)
        shift = ((first - part.start).days + random.randint(1, days)) * DAY
        yield replace(part, start=part.start + shift, end=part.end + shift)


def _fill(site: Site, requests: Iterator[Part], reservations: int) -> list[Part]:
    booked: list[Part] = []
    while len(booked) < reservations:
        with suppress(NoCapacity):
            offer = Offer((next(requests),))
            booked += create_agreement(site, ALICE, offer, datetime.now(UTC)).parts
    return booked


def _fitting_and_refused(
    site: Site, requests: Iterator[Part], each: int
) -> tuple[list[Part], list[Part]]:
    """Return the next requests that fit, and the next that do not."""
    with site.reading() as records:
        ledger = ledger_from(records, POOL)
    fitting = islice((p for p in requests if not ledger.shortfall(p, ALICE.name)), each)
    refused = islice((p for p in requests if ledger.shortfall(p, ALICE.name)), each)
    return list(fitting), list(refused)


def _measure(
    folder: Path, fitting: list[Part], refused: list[Part]
) -> Iterator[tuple[float, float, int]]:
    """Yield for each pair the seconds of the admission and of the round, and the round's holds.

    Both are undone off the clock, so every request meets the same ledger.
    """
    creations = [message_of(write_create(Offer((part,)))) for part in fitting]
    proposals = (
        Proposal(id="asked", counter_to=POOL.name, stance=Stance.SOLICITED, offer=Offer((part,)))
        for part in refused
    )
    asks = [message_of(write_negotiate([proposal])) for proposal in proposals]
    initiate = message_of(write_initiate(None, None))
    terminate = message_of(new(WSAG_NEG("TerminateInput")))
    with (
        running_server(folder, "--workers", 1, stderr=DEVNULL) as server,
        closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection,
    ):
        for creation, ask in zip(creations, asks, strict=True):
            admission, created = _timed_post(connection, "/services/AgreementFactory", creation)
            _timed_post(connection, _path_in(created), envelope(TERMINATE).encode())
            negotiation = _path_in(
                _timed_post(connection, "/services/NegotiationFactory", initiate)[1]
            )
            seconds, reply = _timed_post(connection, negotiation, ask)
            _timed_post(connection, negotiation, terminate)
            answers = read_reply(reply).proposals
            yield admission, seconds, sum(bool(a.changes and a.expires_at) for a in answers)


def _timed_post(connection: HTTPConnection, path: str, message: bytes) -> tuple[float, Element]:
    began = perf_counter()
    document = post(connection, message, path)
    return perf_counter() - began, parse(document).find("{*}Body")[0]


def _path_in(reply: Element) -> str:
    return urlsplit(reply.findtext(f".//{WSA('Address')}")).path


def _spread(seconds: list[float]) -> str:
    middle, high = 1000 * median(seconds), 1000 * quantiles(seconds, n=20, method="inclusive")[-1]
    return f"median {middle:.1f} ms, 95th percentile {high:.1f} ms, {len(seconds)} timed"
