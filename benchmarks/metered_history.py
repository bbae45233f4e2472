"""What metering stores for a part in a year, and how long a month's report takes."""

import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from http.client import HTTPConnection
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from subprocess import DEVNULL
from time import perf_counter
from urllib.parse import urlsplit

import numpy as np

from benchmarks.bookings import random_spans
from benchmarks.metered_sites import BURSTY, book_running_parts, noisy_demand, timed_booking
from benchmarks.sites import new_site
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.delivery.bursts import PartKey, Reading
from quartermaster.model.delivery.meters import PrometheusMeter
from quartermaster.model.delivery.usage_steps import SAMPLE_STEP, UsageSource, UsageSteps
from quartermaster.model.pools import Pool
from quartermaster.model.settings import Settings
from quartermaster.model.time.instants import to_instant
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.delivery.bursts import Measurement, update_bursts
from quartermaster.services.delivery.report import delivery_report
from quartermaster.services.site import Site
from quartermaster.services.usage.roll_up import roll_up
from quartermaster.store.usage.series import SeriesKey, chunks
from tests.support.parts import ALICE, DAY, MINUTE, MONDAY, once
from tests.support.processes import running_server
from tests.support.settings import apply_settings

_STEP, _STEPS_A_DAY = 5 * MINUTE, 288
_TARIFF = Tariff(currency="EUR", rates={"compute": Decimal("0.12")})
# Its allowance is too short to assure anything.
_GREEDY = Pmf(((2, 0.999999), (8, 0.000001)))
_FILE_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_ALL_BUT_SAMPLES = "SELECT sum(pgsize) FROM dbstat WHERE name NOT LIKE '%usage_readings%'"


def growth(sample_days: int, account_days: int, parts: int) -> dict[str, str]:
    # Sizes do not depend on load, so these can run side by side.
    with ProcessPoolExecutor(2, get_context("spawn")) as workers:
        sampling = workers.submit(_sample_bytes, sample_days)
        cases = {
            name: workers.submit(_account_bytes, quantity, account_days, parts)
            for name, quantity in {"always best effort": _GREEDY, "noisy demand": BURSTY}.items()
        }
    samples, figures = sampling.result() * 365 / sample_days, {}
    for name, case in cases.items():
        rest = case.result() * 365 / account_days / parts
        figures[f"Growth for a part in a year, {name}"] = (
            f"{(samples + rest) / 2**20:.2f} MiB, of which samples {samples / 2**20:.2f} "
            "(target: at most 1)"
        )
    return figures


def _sample_bytes(days: int) -> int:
    """Return how much the file grows by one part's readings, which are rolled up each day."""
    random = Random(1)
    with new_site(Pool("compute", 8, "nodes")) as (site, folder):
        (key,) = book_running_parts(site, 1, MONDAY, days * DAY)
        before = _measure(folder, _FILE_SIZE)
        for midnight in (MONDAY + day * DAY for day in range(days)):
            with site.writing() as records:
                for nth in range(_STEPS_A_DAY):
                    at, reading = to_instant(midnight + nth * _STEP), Reading(noisy_demand(random))
                    records.usage.put_readings("compute", at, {key: reading})
                records.bursts.put_span("compute", MONDAY, midnight + DAY)
                records.commit()
            roll_up(site, midnight + DAY)
        return _measure(folder, _FILE_SIZE) - before


def _account_bytes(quantity: Pmf, days: int, parts: int) -> int:
    """Return how much all but the samples grow, once charges have reached their slowest rhythm."""
    random, warm_up = Random(1), min(days, 2)
    bank = Bank(funding=Funding(amount=Decimal(1_000_000), every=30 * DAY))
    # No server runs, so nothing polls this meter.
    meters = {"compute": PrometheusMeter(url="http://127.0.0.1", query="demand")}
    with new_site(Pool("compute", 8 * parts, "nodes")) as (site, folder):
        apply_settings(site, Settings(tariff=replace(_TARIFF, bank=bank), meters=meters))
        keys = book_running_parts(site, parts, MONDAY, 365 * DAY, quantity)
        for nth in range((warm_up + days) * _STEPS_A_DAY + 1):
            demands = (
                random.uniform(3, 8) if quantity == _GREEDY else noisy_demand(random) for _ in keys
            )
            readings = dict(zip(keys, map(Reading, demands), strict=True))
            update_bursts(site, "compute", MONDAY + nth * _STEP, Measurement(readings))
            if nth == warm_up * _STEPS_A_DAY:
                before = _measure(folder, _ALL_BUT_SAMPLES)
        if quantity == _GREEDY and not _measure(folder, "SELECT count(*) FROM best_effort"):
            raise SystemExit("No best effort was recorded.")
        return _measure(folder, _ALL_BUT_SAMPLES) - before


def _measure(folder: Path, query: str) -> int:
    (path,) = folder.glob("*.db")
    with closing(sqlite3.connect(path)) as database:
        return int(database.execute(query).fetchone()[0])


def report_time(parts: int, bookings: int) -> dict[str, str]:
    end = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start, spans = end - 30 * DAY, random_spans(Random(1))
    reports, over_soap, in_process = [], [], []
    with new_site(Pool("compute", 4 * parts + 24, "nodes", correlation=0)) as (site, folder):
        apply_settings(site, Settings(tariff=_TARIFF))
        _store_month(site, book_running_parts(site, parts, start, 60 * DAY), start, end)
        with (
            running_server(folder, "--workers", 1, stderr=DEVNULL) as server,
            closing(HTTPConnection(urlsplit(server.url).netloc, timeout=120)) as connection,
        ):
            # In turns, so that other load falls on all alike.
            for _ in range(3):
                reports.append(_timed_report(site, start, end, parts))
                connection.close()  # The server may have dropped it meanwhile.
                over_soap += [timed_booking(connection, *s) for s in islice(spans, bookings)]
                in_process += [_timed_use_case(site, *span) for span in islice(spans, bookings)]
    took = median(reports)
    return {
        f"A month's report on {parts} parts": f"{took:.2f} s (target: under 500 bookings)",
        **{
            f"  in bookings {how}": f"{took / median(each):.0f}, at {1000 * median(each):.1f} ms"
            for how, each in {"over SOAP": over_soap, "in process": in_process}.items()
        },
    }


def _store_month(site: Site, keys: list[PartKey], start: datetime, end: datetime) -> None:
    """Store noisy demand for every five minutes, as the roll-up leaves it."""
    starts, random = np.arange(to_instant(start), to_instant(end), SAMPLE_STEP), Random(1)
    demands, choose = [noisy_demand(random) for _ in starts], np.random.default_rng(1).permutation
    with site.writing() as records:
        for some in chunks(keys, 50):
            usage = {
                SeriesKey(*key, "compute"): UsageSteps.of(
                    starts, starts + SAMPLE_STEP, choose(demands), UsageSource.LIVE
                )
                for key in some
            }
            records.usage.days.put(UsageSource.LIVE, usage)
        records.bursts.put_span("compute", start, end)
        records.commit()


def _timed_report(site: Site, start: datetime, end: datetime, parts: int) -> float:
    began = perf_counter()
    (pool,) = delivery_report(site, start, end, None, datetime.now(UTC)).pools
    if (pool.part_count, round(pool.coverage, 6)) != (parts, 1):
        raise SystemExit(f"The report has {pool.part_count} parts, and covers {pool.coverage}.")
    return perf_counter() - began


def _timed_use_case(site: Site, start: datetime, end: datetime) -> float:
    offer, began = Offer((replace(once(6), start=start, end=end),)), perf_counter()
    create_agreement(site, ALICE, offer, datetime.now(UTC))
    return perf_counter() - began
