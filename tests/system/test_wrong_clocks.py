"""Real servers and commands under faketime."""

import shutil
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from quartermaster.model.billing.money import Bank, Funding
from quartermaster.model.billing.prices import Tariff
from quartermaster.model.settings import Settings
from quartermaster.services.billing.bank import books
from tests.support.parts import DAY, HOUR
from tests.support.processes import eventually, launched
from tests.support.settings import apply_settings
from tests.support.soap import Tenant, constant, interval, offer

pytestmark = pytest.mark.skipif(not shutil.which("faketime"), reason="faketime is not installed.")

QUARTERMASTER = sys.executable, "-m", "quartermaster"


def serving(url, shift=None):
    program = ("faketime", "-f", shift, *QUARTERMASTER) if shift else QUARTERMASTER
    return launched("--database", url, "--workers", 1, program=program)


def book(server, nodes, days_ahead):
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + days_ahead * DAY
    times = {"start": start.isoformat(), "end": (start + 8 * HOUR).isoformat()}
    return Tenant(server.url).send(offer(interval(constant(nodes)), **times))


def test_a_clock_a_month_ahead_frees_and_settles_nothing(any_site, site_url):
    bank = Bank(funding=Funding(amount=Decimal(1000), every=DAY))
    tariff = Tariff(currency="EUR", rates={"compute": Decimal(1)}, bank=bank)
    apply_settings(any_site, Settings(tariff=tariff))
    with serving(site_url) as right:
        assert book(right, 10, days_ahead=2).status == 200
        with serving(site_url, "+30d") as wrong:
            assert "a running server has" in book(wrong, 1, days_ahead=40).description
            right.kill()
            # Alone, it cannot know that the site was not off for a month.
            eventually(lambda: book(wrong, 1, days_ahead=40).status == 200, seconds=20)
            balances = [*QUARTERMASTER, "bank", "balances", "--database", site_url]
            subprocess.run(["faketime", "-f", "+30d", *balances], check=True)

    with serving(site_url) as right:
        assert book(right, 10, days_ahead=2).code == "NoCapacity"
        assert book(right, 10, days_ahead=3).status == 200
    assert books(any_site) == {"funds": -1000, "available": 832, "revenue": 168}
