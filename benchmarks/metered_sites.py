"""Running parts with uncertain demand, for the benchmarks of metering."""

from dataclasses import replace
from datetime import datetime, timedelta
from http.client import HTTPConnection
from random import Random
from time import perf_counter

from benchmarks.bookings import post
from quartermaster.model.accounts import Account
from quartermaster.model.agreements.agreement import Offer
from quartermaster.model.agreements.quantities import Pmf
from quartermaster.model.delivery.bursts import PartKey
from quartermaster.services.accounts.management import add_account
from quartermaster.services.agreements.booking import create_agreement
from quartermaster.services.site import Site
from tests.support import PASSWORD, soap
from tests.support.parts import once

BURSTY = Pmf(((2, 0.9), (8, 0.1)))
_PARTS_FOR_EACH_TENANT = 50


def book_running_parts(
    site: Site, count: int, now: datetime, length: timedelta, quantity: Pmf = BURSTY
) -> list[PartKey]:
    """Book agreements of one part each, which start now."""
    part, keys = replace(once(quantity), start=now, end=now + length), []
    for nth in range(count):
        tenant = f"tenant{nth // _PARTS_FOR_EACH_TENANT}"
        if not nth % _PARTS_FOR_EACH_TENANT:
            add_account(site, tenant, PASSWORD)
        agreement = create_agreement(site, Account(tenant), Offer((part,)), now)
        keys.append(PartKey(agreement.key, part.name))
    return keys


def noisy_demand(random: Random) -> float:
    """Draw a demand that keeps to `BURSTY`, and hardly ever repeats."""
    return random.uniform(2, 8) if random.random() < 0.08 else random.uniform(0, 2)


def timed_booking(connection: HTTPConnection, start: datetime, end: datetime) -> float:
    """Book 6 nodes over SOAP, and return the seconds that it took."""
    offer = soap.offer(start=start.isoformat(), end=end.isoformat())
    message, began = soap.envelope(offer).encode(), perf_counter()
    if b"CreatedAgreementEPR" not in (document := post(connection, message)):
        raise SystemExit(f"A booking was refused: {document.decode()}")
    return perf_counter() - began
